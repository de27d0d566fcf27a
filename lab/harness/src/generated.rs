//! Pages of the manual that are made from the code.

use std::{env, fs};

use crate::paths::repository;

/// Panics unless the file in the checkout has that content. With `REFIT_BLESS` set, it is given it.
pub fn assert_current(file: &str, content: &str) {
    let path = repository().join(file);
    if env::var_os("REFIT_BLESS").is_some() {
        assert!(fs::write(&path, content).is_ok(), "cannot write {file}");
    }
    assert!(fs::read_to_string(path).is_ok_and(|it| it == content), "{file} is out of date: set REFIT_BLESS=1");
}
