mod formats;
mod matching;
mod properties;
mod variables;

use std::fs;

use super::*;

fn parse(text: &str) -> Result<Inventory, InventoryError> {
    Inventory::parse(&Path::new("hosts").into(), text)
}

/// Reads the file `hosts` among `files`.
fn read(files: &[(&str, &[u8])]) -> Result<Inventory, InventoryError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    Inventory::read(folder.path().join("hosts"))
}

fn target(inventory: &Inventory, host: &str) -> SshTarget {
    match inventory.login(host).unwrap().route {
        Route::Ssh(target) => target,
        Route::Local => panic!("{host} is local"),
    }
}

#[track_caller]
fn assert_says(error: &InventoryError, expected: &str) {
    let message = error.to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    assert!(!message.contains("hunter2"), "{message:?} shows the password");
}
