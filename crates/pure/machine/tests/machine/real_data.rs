//! The configs of a real OpenShift cluster, and what its own operator rendered from them.

use std::{env, fs, path::PathBuf};

use refit_machine::{Pool, Rendered, render};
use refit_model::machine::Configuration;
use serde_json::Value;

fn objects(plural: &str) -> Vec<Value> {
    let folder = PathBuf::from(env::var_os("REFIT_DATA").unwrap()).join("insights/archive/config").join(plural);
    let read = |path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    fs::read_dir(folder).unwrap().map(|entry| read(entry.unwrap().path())).collect()
}

#[test]
#[ignore = "needs REFIT_DATA"]
fn the_merge_agrees_with_the_machine_config_operators() {
    let (configs, pools) = (objects("machineconfigs"), objects("machineconfigpools"));
    assert_eq!(pools.len(), 2);
    for pool in pools.iter().map(|pool| Pool::read(pool).unwrap()) {
        let prefix = format!("rendered-{}-", pool.name);
        let theirs = configs.iter().find(|it| it["metadata"]["name"].as_str().unwrap().starts_with(&prefix));
        let theirs = Rendered::read(theirs.unwrap()).unwrap().configuration;
        assert!(theirs.paths.len() > 10);
        let ours = render(&pool, &configs).unwrap().configuration;
        assert_eq!(Configuration { name: theirs.name.clone(), ..ours }, theirs);
    }
}
