//! What a request's headers ask for.

use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{ACCEPT, ACCEPT_ENCODING, IF_NONE_MATCH},
};

pub const JSON: &str = "application/json";
const CINCINNATI_V1: &str = "application/vnd.redhat.cincinnati.v1+json";

/// `None` if no type is acceptable. The protocol compares the whole value, and knows no lists or parameters.
pub fn content_type(headers: &HeaderMap) -> Option<&'static str> {
    match headers.get(ACCEPT).map_or(Ok(CINCINNATI_V1), HeaderValue::to_str).ok()? {
        CINCINNATI_V1 => Some(CINCINNATI_V1),
        JSON | "application/*" | "*/*" | "*" => Some(JSON),
        _ => None,
    }
}

pub fn takes_gzip(headers: &HeaderMap) -> bool {
    let verdict_on = |coding: &str| {
        items(headers, ACCEPT_ENCODING).find_map(|item| {
            let (name, weight) = item.split_once(';').unwrap_or((item, ""));
            let is_refused = weight.split_once('=').is_some_and(|(_, number)| number.trim().parse() == Ok(0.0));
            name.trim().eq_ignore_ascii_case(coding).then_some(!is_refused)
        })
    };
    verdict_on("gzip").or_else(|| verdict_on("*")).unwrap_or(false)
}

/// A proxy may have weakened the tag.
pub fn has_already(headers: &HeaderMap, etag: &HeaderValue) -> bool {
    items(headers, IF_NONE_MATCH).any(|item| item == "*" || item.trim_start_matches("W/") == etag)
}

fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}
