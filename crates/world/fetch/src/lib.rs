//! Release artifacts, from a folder or a server.
