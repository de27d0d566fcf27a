//! From files and releases to graphs, and from graphs to offers and ways.
#![allow(clippy::unwrap_used)]

mod building;
mod fixture;
mod linting;
mod offers;
mod real_data;
mod ways;
