//! Real Chromium, driven over WebDriver. `lab/chromium.sh` installs it.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::light::free_ports;
use crate::process::{Run, Tethered};
use crate::wait::{wait_for, wait_until};

const PATIENCE: Duration = Duration::from_secs(120);
const OPTIONS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,1000",
];

/// By WebDriver's codes.
pub struct Key;

impl Key {
    pub const TAB: &str = "\u{e004}";
    pub const ENTER: &str = "\u{e007}";
    pub const END: &str = "\u{e010}";
    pub const RIGHT: &str = "\u{e014}";
    pub const DOWN: &str = "\u{e015}";
}

/// In the network namespace of the thread that uses it.
#[derive(Debug)]
pub struct Browser {
    session: String,
    _driver: Tethered,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Result<Self> {
        let (profile, [port]) = (tempfile::tempdir()?, free_ports()?);
        let mut driver = Command::new("chromedriver");
        driver.arg(format!("--port={port}")).env("HOME", profile.path()).env("TMPDIR", profile.path());
        let driver = Tethered::spawn(&driver, File::create(profile.path().join("log"))?)?;
        let address = format!("http://127.0.0.1:{port}");
        wait_until("chromedriver", PATIENCE, || Ok(call(&format!("{address}/status"), None).is_ok()))?;

        // Chromium's sandbox does not start for root.
        let args =
            Vec::from_iter(OPTIONS.into_iter().chain(rustix::process::geteuid().is_root().then_some("--no-sandbox")));
        let wanted = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "WARNING"}});
        let opened = call(&format!("{address}/session"), Some(json!({"capabilities": {"alwaysMatch": wanted}})))?;
        let session = format!("{address}/session/{}", opened["sessionId"].as_str().context("there is no session")?);
        let browser = Self { session, _driver: driver, _profile: profile };
        browser.go_to(url).map(|()| browser)
    }

    pub fn go_to(&self, url: &str) -> Result<()> {
        self.post("url", json!({"url": url})).map(drop)
    }

    /// The value of a JavaScript expression, once that is no promise.
    pub fn eval(&self, expression: &str) -> Result<Value> {
        self.post("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// What a person sees in the elements that match, a line or more for each.
    pub fn text(&self, selector: &str) -> Result<String> {
        let seen = format!("[...document.querySelectorAll({})].filter(it => it.checkVisibility())", json!(selector));
        Ok(self.eval(&format!("{seen}.map(it => it.innerText).join('\\n')"))?.as_str().unwrap_or_default().to_owned())
    }

    pub fn await_text(&self, selector: &str, phrase: &str) -> Result<String> {
        self.await_text_within(PATIENCE, selector, phrase)
    }

    pub fn await_text_within(&self, limit: Duration, selector: &str, phrase: &str) -> Result<String> {
        let found = || Ok(Some(self.text(selector)?).filter(|text| text.contains(phrase)));
        wait_for(&format!("`{phrase}` in {selector}"), limit, found)
            .with_context(|| format!("the page says:\n{}", self.text("body").unwrap_or_default()))
    }

    /// With the mouse, so it fails for what is hidden or covered. The page may draw the element anew meanwhile.
    pub fn click(&self, selector: &str) -> Result<()> {
        let click = || {
            let found = self.post("element", json!({"using": "css selector", "value": selector}))?;
            let id = found.as_object().and_then(|it| it.values().next()?.as_str()).context("it has no id")?;
            self.post(&format!("element/{id}/click"), json!({})).map(drop)
        };
        wait_until(&format!("a click on {selector}"), PATIENCE, || match click() {
            Err(error) if error.to_string().contains("stale element") => Ok(false),
            clicked => clicked.map(|()| true),
        })
    }

    /// Into whatever has the focus.
    pub fn press(&self, keys: &str) -> Result<()> {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.post("actions", json!({"actions": [keyboard]})).map(drop)
    }

    /// A command of the DevTools protocol.
    pub fn devtools(&self, command: &str, parameters: Value) -> Result<Value> {
        self.post("goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    /// The errors and warnings since the last call, breaches of the page's policy among them.
    pub fn complaints(&self) -> Result<Vec<String>> {
        let entries = self.post("se/log", json!({"type": "browser"}))?;
        Ok(entries.as_array().into_iter().flatten().map(|entry| entry["message"].to_string()).collect())
    }

    pub fn save_screenshot(&self, path: &Path) -> Result<()> {
        let image = call(&format!("{}/screenshot", self.session), None)?;
        fs::create_dir_all(path.parent().context("it has no folder")?)?;
        Ok(fs::write(path, BASE64_STANDARD.decode(image.as_str().context("there is no image")?)?)?)
    }

    fn post(&self, route: &str, body: Value) -> Result<Value> {
        call(&format!("{}/{route}", self.session), Some(body))
    }
}

fn call(url: &str, body: Option<Value>) -> Result<Value> {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--noproxy", "*", "--max-time", "120", url]);
    curl.args(body.iter().flat_map(|body| ["--data-raw".to_owned(), body.to_string()]));
    let mut answer: Value = serde_json::from_str(&curl.text()?)?;
    ensure!(answer["value"]["error"].is_null(), "{}", answer["value"]["message"]);
    Ok(answer["value"].take())
}
