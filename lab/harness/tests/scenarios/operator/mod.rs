//! The operator in the cluster, with only its own rights and no SSH.

mod helm;
mod pace;
mod plans;
mod pools;
mod release;
mod upgrade;

use std::fs::File;

use anyhow::Result;
use refit_lab::{Lab, NEW, Tethered};

/// Returns the server, and the operator's flag for it. The nodes get the images at once, as there is no registry for those.
fn serve_artifacts(lab: &Lab) -> Result<(Tethered, String)> {
    const ADDRESS: &str = "10.99.0.1:8080";
    let mut httpd = lab.command(&lab.artifacts().with_file_name("rootfs/tree/bin/busybox"))?;
    httpd.args(["httpd", "-f", "-p", ADDRESS, "-h"]).arg(lab.artifacts());
    let httpd = Tethered::spawn(&httpd, File::create(lab.run_dir().join("httpd.log"))?)?;
    for image in ["kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler"] {
        lab.import_image(&lab.artifacts().join(NEW).join("images").join(image).with_extension("tar"))?;
    }
    Ok((httpd, format!("--artifacts=http://{ADDRESS}")))
}
