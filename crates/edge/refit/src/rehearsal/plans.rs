//! Whether the images exist that system-upgrade-controller's Plans would run.

use futures::future::try_join_all;
use refit_cluster::Kube;
use refit_diagnose::rehearsal::{PlanImage, Seen};
use refit_engine::world::Cluster;
use refit_model::{dossier::ObjectId, gate::Objects};
use serde_json::Value;

/// `None` without Plans. If they cannot be read, the checks of the API have said so.
pub async fn images(cluster: &Kube) -> Seen<Vec<PlanImage>> {
    let all = Objects { resource: "plans.upgrade.cattle.io".to_owned(), namespace: None, name: None };
    let plans = cluster.read_objects(&all).await.ok().filter(|plans| !plans.is_empty())?;
    let asked = plans.iter().filter_map(|plan| Some((plan, image_of(plan)?))).map(async |(plan, image)| {
        let [namespace, name] = ["namespace", "name"].map(|key| plan["metadata"][key].as_str().unwrap_or_default());
        let exists = refit_fetch::has_image(&image).await?;
        Ok(PlanImage { plan: ObjectId::new("Plan", namespace, name), image, exists })
    });
    Some(try_join_all(asked).await)
}

/// `None` until its tag is known.
fn image_of(plan: &Value) -> Option<String> {
    let version = plan["status"]["latestVersion"].as_str().or(plan["spec"]["version"].as_str()).unwrap_or_default();
    let image = refit_suc::tagged(plan["spec"]["upgrade"]["image"].as_str()?, &version.replace('+', "-"));
    image.rsplit('/').next()?.contains([':', '@']).then_some(image)
}
