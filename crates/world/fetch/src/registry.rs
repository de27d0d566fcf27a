//! Asking an OCI registry, without a login, whether it has an image.

use refit_model::net::is_registry;
use reqwest::{
    StatusCode,
    header::{ACCEPT, AUTHORIZATION, WWW_AUTHENTICATE},
};
use serde_json::Value;

use crate::{address::Address, http::Http, oci::MANIFEST_TYPES};

/// The error says why that is not known.
pub async fn has_image(image: &str) -> Result<bool, String> {
    let manifest = manifest_of(image)?;
    let http = Http::new(&manifest).map_err(|error| error.to_string())?;
    let accept = (ACCEPT, MANIFEST_TYPES.join(", "));
    let (mut address, mut response) = http.ask(&manifest, std::slice::from_ref(&accept)).await?;
    let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok());
    if let Some(token_service) = challenge.and_then(|challenge| token_service(&address, challenge)) {
        let answer =
            http.read_small(&token_service).await.map_err(crate::FetchError::without_advice)?.unwrap_or_default();
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str()).unwrap_or_default();
        (address, response) = http.ask(&address, &[accept, (AUTHORIZATION, format!("Bearer {token}"))]).await?;
    }
    match response.status() {
        StatusCode::OK => Ok(true),
        StatusCode::NOT_FOUND => Ok(false),
        status => Err(format!("{address} answers {status}")),
    }
}

fn manifest_of(image: &str) -> Result<Address, String> {
    let (registry, rest) = match image.split_once('/') {
        Some(("docker.io", rest)) => (None, rest),
        Some((host, rest)) if is_registry(host) => (Some(host), rest),
        _ => (None, image),
    };
    let (tagged, digest) = rest.split_once('@').map_or((rest, None), |(tagged, digest)| (tagged, Some(digest)));
    let (name, tag) = tagged.split_once(':').unwrap_or((tagged, "latest"));
    let library = (registry.is_none() && !name.contains('/')).then_some("library");
    let host = registry.unwrap_or("registry-1.docker.io");
    let secure = Address::parse(&format!("https://{host}"))?;
    // As container runtimes do.
    let root = if secure.is_loopback() { Address::parse(&format!("http://{host}"))? } else { secure };
    Ok(root.join(["v2"].into_iter().chain(library).chain(name.split('/')).chain(["manifests", digest.unwrap_or(tag)])))
}

/// From `Bearer realm="URL",service="…",scope="…"`.
fn token_service(registry: &Address, challenge: &str) -> Option<Address> {
    let value = |key: &str| challenge.split_once(&format!("{key}=\""))?.1.split('"').next();
    let mut service = registry.follow(value("realm").filter(|_| challenge.starts_with("Bearer "))?)?;
    service
        .0
        .query_pairs_mut()
        .extend_pairs(["service", "scope"].into_iter().filter_map(|key| Some((key, value(key)?))));
    Some(service)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gets_the_defaults_that_a_runtime_gives_it() {
        for (image, manifest) in [
            ("alpine", "https://registry-1.docker.io/v2/library/alpine/manifests/latest"),
            ("docker.io/a/b:v1-k3s1", "https://registry-1.docker.io/v2/a/b/manifests/v1-k3s1"),
            ("r.invalid:5000/a:1@sha256:ff", "https://r.invalid:5000/v2/a/manifests/sha256:ff"),
        ] {
            assert_eq!(manifest_of(image).unwrap().to_string(), manifest);
        }
    }
}
