//! A simulated cluster on a virtual clock.
