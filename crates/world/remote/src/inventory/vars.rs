//! Variables as they are written. They have no `Debug`, since any of them may be a password.

use std::{collections::BTreeMap, sync::Arc};

use super::error::Place;

pub type Vars = BTreeMap<String, Var>;

#[derive(Clone)]
pub struct Var {
    pub value: Value,
    pub place: Place,
}

#[derive(Clone)]
pub enum Value {
    Null,
    /// May hold templates.
    Text(Arc<str>),
    /// Tagged `!unsafe`: braces in it are only braces.
    Verbatim(Arc<str>),
    /// Tagged `!vault`.
    Encrypted,
    /// A list or a mapping, which no connection variable is.
    Collection,
}

/// What `group_vars` or `host_vars` holds for one name.
#[derive(Clone, Default)]
pub struct FileVars {
    pub vars: Vars,
    /// A file that is encrypted as a whole, and so may define anything.
    pub vault: Option<Place>,
}
