//! The rules that turn a snapshot into findings.
