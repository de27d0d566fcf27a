//! Which pods must leave a node, and what their budgets allow.
