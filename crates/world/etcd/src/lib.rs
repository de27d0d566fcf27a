//! etcd's protocol and its snapshot files.
