//! Gets a release, and the keys that it must be signed with.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use refit_engine::world::ReadError;
use refit_fetch::{
    Access,
    release::{Bundle, PublicKey, pinned},
};
use refit_model::history::Accepted;
use refit_release::Payload;
use tokio::{task::spawn_blocking, time::timeout};

use crate::operator::Operator;

/// A ConfigMap and a Secret in the operator's namespace.
pub const KEYS: &str = "release-keys";
const LOGINS: &str = "release-pull-secret";
const DEADLINE: Duration = Duration::from_secs(240);

/// From the operator's own folder of releases, or else from the registry.
pub async fn fetch(operator: &Operator<'_>, image: &str) -> Result<Bundle, String> {
    let flags = &operator.args.releases;
    if let Some((shelf, image)) = flags.releases.clone().zip(Some(image.to_owned())) {
        let found =
            spawn_blocking(move || Bundle::on_shelf(&shelf, &image)).await.map_err(|error| error.to_string())?;
        if let Some(bundle) = found.map_err(|error| error.to_string())? {
            return Ok(bundle);
        }
    }
    let secret = operator.live.cluster.get(&operator.in_namespace("api/v1", "secrets"), LOGINS).await;
    let secret = secret.map_err(|error| error.to_string())?.unwrap_or_default();
    let logins = secret["data"][".dockerconfigjson"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    in_time(Bundle::pull(image, &Access { logins, ..flags.registries.access() })).await
}

/// The digest was verified when it was accepted.
pub async fn reload(operator: &Operator<'_>, accepted: &Accepted) -> Result<Payload, String> {
    let image = pinned(&accepted.image, &accepted.digest);
    let read = async { Payload::read(&fetch(operator, &image).await?.files).map_err(|error| error.to_string()) };
    read.await.map_err(|error| format!("the release {image} cannot be had: {error}"))
}

/// Whether a trusted key has signed it. That is an error if it has not, and there are such keys.
pub async fn verify(operator: &Operator<'_>, bundle: &Bundle) -> Result<Result<bool, String>, ReadError> {
    let Some(trusted) = operator.live.cluster.get(&operator.in_namespace("api/v1", "configmaps"), KEYS).await? else {
        return Ok(Ok(false));
    };
    let entries = Vec::from_iter(trusted["data"].as_object().into_iter().flatten());
    let verified = async {
        let mut keys = Vec::new();
        for (name, text) in &entries {
            let read = PublicKey::all_in(text.as_str().unwrap_or_default().as_bytes());
            keys.extend(read.map_err(|error| format!("{name} in ConfigMap {KEYS}: {error}"))?);
        }
        let names = Vec::from_iter(entries.iter().map(|(name, _)| name.as_str())).join(", ");
        match in_time(bundle.is_signed_by(&keys)).await? {
            true => Ok(true),
            false => Err(format!("unable to verify {} against keyrings: {names}", bundle.digest)),
        }
    };
    Ok(verified.await.map_err(|error: String| format!("The update cannot be verified: {error}")))
}

async fn in_time<T>(work: impl Future<Output = Result<T, refit_fetch::release::Error>>) -> Result<T, String> {
    let outcome =
        timeout(DEADLINE, work).await.map_err(|_| format!("the registry took over {} s", DEADLINE.as_secs()))?;
    outcome.map_err(|error| error.to_string())
}
