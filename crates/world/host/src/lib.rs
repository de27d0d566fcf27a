//! The part that runs on a node: a step and its journal.
