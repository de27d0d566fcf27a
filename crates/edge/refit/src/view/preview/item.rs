//! How one item of a configuration changes, without its secrets.

use refit_machine::{Refusal, Rendered};
use refit_model::{
    Digest,
    machine::{Configuration, Enablement, Item, Managed, Owner},
    text::printable,
};
use serde::Serialize;

use crate::view::{
    diff::changed_lines,
    page::{ADDED, FAINT, Page, REMOVED, Render, STRONG},
};

/// Comparing takes time by the square of the lines.
const MAX_COMPARED_BYTES: usize = 128 << 10;
const READABLE_BY_ALL: u32 = 0o004;
/// Parts of paths that are secret whatever the file's mode. A folder may be all that guards it.
const SECRET_PLACES: [&str; 5] = ["/root/", "/.ssh/", "authorized_keys", "/etc/shadow", "/var/lib/kubelet/config.json"];

#[derive(Serialize)]
pub struct ItemDiff {
    item: String,
    summary: String,
    /// Each starts with `-` or `+`.
    lines: Vec<String>,
    /// Why a changed content has no lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    hidden: Option<&'static str>,
}

impl ItemDiff {
    pub fn new(item: &Item, from: Option<&Rendered>, to: &Rendered) -> Self {
        let nothing = Configuration::default();
        let sides = [from.map_or(&nothing, |it| &it.configuration), &to.configuration];
        let of_lines = |[old, new]: [Vec<String>; 2]| {
            let text = |lines: &[String]| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
            (presence([!old.is_empty(), !new.is_empty()]), compared([text(&old).as_bytes(), text(&new).as_bytes()]))
        };
        let (summary, lines) = match item {
            Item::Path(path) => {
                let managed = sides.map(|side| side.paths.get(path));
                let content = |digest| to.content(digest).or_else(|| from?.content(digest)).unwrap_or_default();
                (summary_of_path(managed), lines_of_path(path, managed, content))
            }
            Item::Unit(name) => (enablement(sides[1].units.get(name)).to_owned(), Ok(Vec::new())),
            Item::SshKeys => (presence(sides.map(|side| side.ssh_keys.is_some())), Err("it is secret")),
            Item::PasswordHash => (presence(sides.map(|side| side.password_hash.is_some())), Err("it is secret")),
            Item::KernelArguments => of_lines(sides.map(|side| side.kernel_arguments.clone())),
            Item::OsImage => of_lines(sides.map(|side| Vec::from_iter(side.os_image.clone()))),
        };
        Self {
            item: item.to_string(),
            summary,
            hidden: lines.as_ref().err().copied(),
            lines: lines.unwrap_or_default(),
        }
    }

    pub fn of_field(Refusal { config, field, .. }: &Refusal) -> Self {
        Self { item: format!("{field} of {config}"), summary: "changed".to_owned(), lines: Vec::new(), hidden: None }
    }
}

fn presence(is_there: [bool; 2]) -> String {
    match is_there {
        [false, _] => "added",
        [true, false] => "removed",
        [true, true] => "changed",
    }
    .to_owned()
}

fn enablement(new: Option<&Enablement>) -> &'static str {
    match new {
        Some(Enablement::Enabled) => "enabled",
        Some(Enablement::Disabled) => "disabled",
        Some(Enablement::Preset) => "enabled or not, as the host's presets say",
        None => "no longer enabled or disabled by a config",
    }
}

fn summary_of_path(managed: [Option<&Managed>; 2]) -> String {
    let owner = |owner: &Owner| match owner {
        Owner::Id(0) => "root".to_owned(),
        Owner::Id(id) => id.to_string(),
        Owner::Name(name) => name.clone(),
    };
    let described = |managed: &Managed| match managed {
        Managed::File { mode, user, group, .. } => format!("{mode:04o} {}:{}", owner(user), owner(group)),
        Managed::Masked => "masked".to_owned(),
    };
    match managed.map(|side| side.map(described)) {
        [_, None] => "removed, or put back as the host had it".to_owned(),
        [None, Some(new)] => format!("added, {new}"),
        [Some(old), Some(new)] if old == new => "changed".to_owned(),
        [Some(old), Some(new)] => format!("changed, from {old} to {new}"),
    }
}

fn lines_of_path<'a>(
    path: &str,
    managed: [Option<&Managed>; 2],
    content: impl Fn(Digest) -> &'a [u8],
) -> Result<Vec<String>, &'static str> {
    let files = managed.map(|side| match side {
        Some(Managed::File { content: digest, mode, .. }) => (content(*digest), *mode),
        Some(Managed::Masked) | None => (&[][..], READABLE_BY_ALL),
    });
    match files.map(|(bytes, _)| bytes) {
        [old, new] if old == new => Ok(Vec::new()),
        _ if files.iter().any(|(_, mode)| mode & READABLE_BY_ALL == 0) => Err("not everyone may read it"),
        _ if SECRET_PLACES.iter().any(|place| path.contains(place)) => Err("it is secret"),
        contents => compared(contents),
    }
}

fn compared(contents: [&[u8]; 2]) -> Result<Vec<String>, &'static str> {
    if contents.iter().any(|bytes| bytes.len() > MAX_COMPARED_BYTES) {
        return Err("it is too large");
    }
    match contents.map(|bytes| str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))) {
        [Some(old), Some(new)] if [old, new].iter().any(|text| text.contains("PRIVATE KEY")) => Err("it is secret"),
        [Some(old), Some(new)] => Ok(changed_lines(old, new).iter().map(|line| printable(line).into()).collect()),
        _ => Err("it is not text"),
    }
}

impl Render for ItemDiff {
    fn render(&self, page: &mut Page) {
        page.text("  ").styled(STRONG, &self.item).line(format!(": {}", self.summary));
        for line in &self.lines {
            page.text("  ").styled(if line.starts_with('+') { ADDED } else { REMOVED }, line).end();
        }
        if let Some(reason) = self.hidden {
            page.text("  ").styled(FAINT, format!("(the content is not shown: {reason})")).end();
        }
    }
}
