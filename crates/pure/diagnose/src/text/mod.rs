//! Reading and quoting what programs print, and writing commands.

pub mod error;
pub mod evidence;
pub mod phrase;
pub mod shell;
pub mod voice;
