//! The channels of k3s and RKE2. Each is a URL that redirects to the page of the release that it offers.

use percent_encoding::percent_decode_str;
use refit_model::{Flavor, Version};
use reqwest::{StatusCode, header::HeaderName};

use crate::{FetchError, address::Address, http::Http};

/// `channel` is a URL, or a name on upstream's channel server.
pub async fn ask(flavor: Flavor, channel: &str) -> Result<Version, FetchError> {
    let address = locate(flavor, channel)?;
    let place = address.to_string();
    let Some(location) = Http::new(&address)?.redirect_of(&address).await? else {
        return Err(FetchError::NoChannel { place });
    };
    match last_segment(&location).and_then(|text| text.parse::<Version>().ok()) {
        Some(version) if version.flavor() == flavor => Ok(version),
        Some(offered) => Err(FetchError::WrongChannel { place, offered, wanted: flavor.to_string() }),
        None => Err(FetchError::NotAChannel { place }),
    }
}

/// The version that a Plan's channel offers, which may be any text: the end of the URL that a 302 leads to, or of one
/// that answers by itself. Other redirects mean that the channel has moved.
pub async fn latest_of_plan(channel: &str, cluster_id: &str, current: Option<&str>) -> Result<String, String> {
    const MAX_MOVES: usize = 5;
    let mut address = Address::parse(channel)?;
    let http = Http::new(&address).map_err(|error| error.to_string())?;
    let headers = [("x-suc-cluster-id", Some(cluster_id)), ("x-suc-latest-version", current)];
    let headers = Vec::from_iter(
        headers.into_iter().filter_map(|(name, it)| Some((HeaderName::from_static(name), it?.to_owned()))),
    );
    for _ in 0..MAX_MOVES {
        let (status, location) =
            http.ask_once(&address, &headers).await.map_err(|cause| format!("{address}: {cause}"))?;
        match (status, location) {
            (StatusCode::FOUND, Some(location)) => {
                return last_segment(&location).ok_or(format!("{address} names no version"));
            }
            (_, Some(location)) => {
                address = address.follow(&location).ok_or(format!("{address} redirects away from https"))?
            }
            _ if status.is_success() => {
                return last_segment(address.0.path()).ok_or(format!("{address} names no version"));
            }
            _ => return Err(format!("{address}: unexpected response: {status}")),
        }
    }
    Err(format!("the redirects of {address} do not end"))
}

fn locate(flavor: Flavor, channel: &str) -> Result<Address, FetchError> {
    let is_name = channel.starts_with(|c: char| c.is_ascii_alphanumeric())
        && channel.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'));
    let address = if is_name {
        Address::parse(&format!("https://update.{}.io/v1-release/channels/{channel}", flavor.program()))
    } else if channel.contains("://") {
        Address::parse(channel)
    } else {
        Err("this is neither".to_owned())
    };
    address.map_err(FetchError::InvalidChannel)
}

fn last_segment(location: &str) -> Option<String> {
    let path = percent_decode_str(location.split(['?', '#']).next()?).decode_utf8().ok()?;
    path.trim_end_matches('/').rsplit('/').next().filter(|segment| !segment.is_empty()).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_upstreams_and_cannot_leave_its_server() {
        let place = |flavor, name| locate(flavor, name).map(|address| address.to_string());
        assert_eq!(place(Flavor::K3s, "stable").unwrap(), "https://update.k3s.io/v1-release/channels/stable");
        assert_eq!(place(Flavor::Rke2, "v1.34").unwrap(), "https://update.rke2.io/v1-release/channels/v1.34");
        for name in ["", "..", "a/b", "a?secret", "a b", "me:secret@host/stable", "ftp://me:secret@host/stable"] {
            assert!(!place(Flavor::K3s, name).unwrap_err().to_string().contains("secret"), "{name}");
        }
    }
}
