//! A folder of releases and graph data, and the refit that serves it.

use std::{
    fs::{self, File},
    process::{Child, Command},
    time::Duration,
};

use refit_lab::wait_for;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tempfile::TempDir;

pub struct Publisher(TempDir);

pub struct Server<'a> {
    publisher: &'a Publisher,
    child: Child,
    pub url: String,
}

impl Publisher {
    /// The releases are all in the channel `stable-1`, and each comes with those that it follows.
    pub fn of(releases: &[(&str, &[&str])]) -> Self {
        let publisher = Self(tempfile::tempdir().unwrap());
        releases.iter().for_each(|(version, previous)| publisher.release(version, previous));
        let versions: Vec<_> = releases.iter().map(|(version, _)| version).collect();
        publisher.write("data/channels/stable.yaml", json!({"name": "stable-1", "versions": versions}).to_string());
        publisher.write("data/version", "1.1.0\n");
        publisher
    }

    pub fn release(&self, version: &str, previous: &[&str]) {
        let metadata = json!({"kind": "cincinnati-metadata-v0", "version": version, "previous": previous});
        self.write(&format!("releases/{version}/release-manifests/release-metadata"), metadata.to_string());
    }

    /// On the edges into `to`. An empty query stands for Always.
    pub fn risk(&self, name: &str, to: &str, queries: &[&str]) {
        let rule = |query: &&str| match *query {
            "" => json!({"type": "Always"}),
            query => json!({"type": "PromQL", "promql": {"promql": query}}),
        };
        let rules: Vec<_> = queries.iter().map(rule).collect();
        let risk = json!({"to": to, "from": ".*", "name": name, "url": "https://example.com", "message": "Ouch\u{1b}[2J.", "matchingRules": rules});
        self.write(&format!("data/blocked-edges/{name}.yaml"), risk.to_string());
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    /// The exit code of `refit graph ARGS`, and all that it printed.
    pub fn run(&self, args: &str) -> (i32, String) {
        let output = self.command(args).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    pub fn serve(&self) -> Server<'_> {
        let mut command =
            self.command("serve --releases releases --data data --listen 127.0.0.1:0 --repository example.com/os");
        let child = command.stderr(File::create(self.path("log")).unwrap()).spawn().unwrap();
        let mut server = Server { publisher: self, child, url: String::new() };
        server.url = format!("http://{}/api/upgrades_info/v1/graph", server.awaits("listening on ", 1));
        server
    }

    fn command(&self, args: &str) -> Command {
        let mut refit = Command::new(env!("CARGO_BIN_EXE_refit"));
        refit.arg("graph").args(args.split(' ')).current_dir(&self.0).env_clear().env("HOME", self.0.path());
        refit
    }
}

impl Server<'_> {
    /// Waits until the log has `words` for the `nth` time, and returns the rest of that line.
    pub fn awaits(&self, words: &str, nth: usize) -> String {
        let rest = || Ok(self.log().split(words).nth(nth).and_then(|rest| Some(rest.split_once('\n')?.0.to_owned())));
        wait_for(words, Duration::from_secs(60), rest).unwrap_or_else(|error| panic!("{error}:\n{}", self.log()))
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.publisher.path("log")).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn exit_code(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
