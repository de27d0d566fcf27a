//! The `group_vars` and `host_vars` folders beside an inventory.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    error::{InventoryError, Place},
    layout::Layout,
    text,
    vars::FileVars,
    yaml_tree,
};

/// In the order in which Ansible looks for them. It reads only the first that exists.
const SUFFIXES: [&str; 4] = ["", ".yml", ".yaml", ".json"];
const MAX_FOLDER_DEPTH: usize = 8;

pub fn load(beside: &Path, layout: &mut Layout) -> Result<(), InventoryError> {
    load_folder(&beside.join("group_vars"), layout.groups.iter_mut().map(|(name, group)| (name, &mut group.files)))?;
    load_folder(&beside.join("host_vars"), layout.hosts.iter_mut().map(|(name, host)| (name, &mut host.files)))
}

fn load_folder<'a>(
    folder: &Path,
    owners: impl Iterator<Item = (&'a String, &'a mut FileVars)>,
) -> Result<(), InventoryError> {
    if !folder.is_dir() {
        return Ok(());
    }
    // Names are looked up in the listing, so that one such as `../x` leads nowhere.
    let listing = list(folder)?;
    for (name, into) in owners {
        let find = |suffix| {
            let wanted = format!("{name}{suffix}");
            listing.binary_search_by(|path| path.file_name().cmp(&Some(wanted.as_ref()))).ok()
        };
        if let Some(found) = SUFFIXES.iter().find_map(find) {
            load_path(&listing[found], 0, into)?;
        }
    }
    Ok(())
}

fn load_path(path: &Path, depth: usize, into: &mut FileVars) -> Result<(), InventoryError> {
    let file: Arc<Path> = path.into();
    if path.is_dir() {
        if depth == MAX_FOLDER_DEPTH {
            let cause = format!("folders nest more than {MAX_FOLDER_DEPTH} deep");
            return Err(Place::whole(&file).error(cause, "look for a link that points back up"));
        }
        return list(path)?
            .iter()
            .filter(|path| holds_vars(path))
            .try_for_each(|path| load_path(path, depth + 1, into));
    }
    let text = text::read(&file)?;
    if text::is_vault(&text) {
        into.vault = Some(Place::whole(&file));
    } else {
        into.vars.extend(yaml_tree::parse(&file, &text)?.vars()?);
    }
    Ok(())
}

/// Leaves out hidden files, editors' backups and notes.
fn holds_vars(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let suffix = name.rfind('.').map_or("", |dot| &name[dot..]);
    !name.starts_with('.') && !name.ends_with('~') && SUFFIXES.contains(&suffix)
}

fn list(folder: &Path) -> Result<Vec<PathBuf>, InventoryError> {
    let mut paths = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>())
        .map_err(|error| {
            Place::whole(&folder.into()).error(format!("cannot list it: {error}"), "check its permissions")
        })?;
    paths.sort();
    Ok(paths)
}
