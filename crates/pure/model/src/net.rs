//! What the names of hosts mean.

use std::net::IpAddr;

/// For the host of a URL. No proxy is asked for such a one.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// For what an image's name has before its first slash, which may also be a user of the default registry.
pub fn is_registry(first_part: &str) -> bool {
    first_part.contains(['.', ':']) || first_part == "localhost"
}
