//! The loop that observes, decides and acts.

// The engine runs on one thread, so its traits need no `Send` bounds.
#![allow(async_fn_in_trait)]

pub mod world;
