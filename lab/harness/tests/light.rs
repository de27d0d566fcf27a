//! The light tier itself.
#![cfg(target_os = "linux")]

use std::net::TcpStream;

use anyhow::Result;
use refit_lab::{Light, OLD};

#[test]
fn two_control_planes_run_apart_and_stop_on_drop() -> Result<()> {
    let (plain, full) = (Light::start()?, Light::start_with_controllers()?);
    assert!(plain.kubectl(&["version"])?.contains(&format!("Server Version: {OLD}")));

    full.apply(r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "only-here"}}"#)?;
    let find = ["get", "configmap/only-here", "serviceaccount/default", "--ignore-not-found", "--output=name"];
    assert_eq!(full.kubectl(&find)?, "configmap/only-here\nserviceaccount/default");
    assert_eq!(plain.kubectl(&find)?, "");

    let etcd = plain.etcd_url().trim_start_matches("http://").to_owned();
    assert!(TcpStream::connect(&etcd).is_ok());
    drop(plain);
    assert!(TcpStream::connect(&etcd).is_err());
    Ok(())
}
