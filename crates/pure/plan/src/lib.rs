//! The scheduler: what to do next, and why anything waits.
