//! A release that brings Kubernetes and a component which its probe kills, from a registry and a graph, through `oc`.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use refit_lab::releases::{key_pair, oc, registry};
use refit_lab::{NEW, OLD, Operator, Prober, Run, Scenario, Shape, Tethered, Workload};
use serde_json::{Value, json};

use super::serve_artifacts;
use crate::scenario;
use crate::verdict::{self, Baseline};

const VERSION: &str = "clusterversion/version";
const REGISTRY: &str = "10.99.0.1:5000";
const GRAPH: &str = "10.99.0.1:8081";
const A: &str = "1.0.0";
const B: &str = "1.0.1";
const C: &str = "1.0.2";

#[test]
#[ignore = "boots a lab"]
fn release_stalls_and_is_mended() -> Result<()> {
    scenario("release_stalls_and_is_mended", Shape::THREE_NODES, |scenario| {
        let (lab, run) = (&scenario.lab, scenario.lab.run_dir());
        let [key, public] = key_pair(&run, "team")?;
        let (program, args) = registry(&run.join("registry"), REGISTRY)?;
        let _registry = Tethered::spawn(lab.command(&program)?.args(args), File::create(run.join("registry.log"))?)?;
        let ((_httpd, artifacts), workload) = (serve_artifacts(lab)?, Workload::deploy(lab)?);
        let flags = [&*artifacts, "--resync=5s", "--plain-http", REGISTRY];
        let install = ["--openshift-api", "--apply-releases", "--release-key", &public];
        let operator = Operator::install_with(lab, scenario.binary(), &install, &flags)?;
        let first = publish(scenario, A, &[], OLD, 0, &key)?;
        publish(scenario, B, &[A], NEW, 20, &key)?;
        publish(scenario, C, &[A, B], NEW, 0, &key)?;
        let _graph = serve_graph(scenario)?;

        let oc = |line: &str| lab.command(&oc()?)?.args(line.split(' ')).text();
        let field = |path: &str| lab.kubectl(&["get", VERSION, &format!("--output=jsonpath={{.status.{path}}}")]);
        let await_field = |path: &str, wanted: &str| {
            operator.wait_for(&format!("{path} to be {wanted}"), || Ok(field(path).ok().filter(|it| it == wanted)))
        };
        let kubelets =
            || lab.kubectl(&["get", "nodes", "--output=jsonpath={.items[*].status.nodeInfo.kubeletVersion}"]);
        scenario.refit(&["upgrade", "--yes", "--to", A, "--to-image", &first])?.exited(0)?;
        let spec = json!({"spec": {"upstream": format!("http://{GRAPH}/graph"), "channel": "stable-1.0"}});
        lab.kubectl(&["patch", VERSION, "--type=merge", "--patch", &spec.to_string()])?;

        // Only a cluster that is still at A can see that edge go.
        let block = run.join("data/blocked-edges/b.yaml");
        await_field("availableUpdates[*].version", &format!("{C} {B}"))?;
        fs::write(&block, format!("to: {B}\nfrom: .*\n"))?;
        await_field("availableUpdates[*].version", C)?;
        assert!(oc(&format!("adm upgrade --to {B}")).is_err());
        fs::remove_file(block)?;
        await_field("availableUpdates[*].version", &format!("{C} {B}"))?;

        let (baseline, prober) = (Baseline::take(lab)?, Prober::start(&workload)?);
        oc(&format!("adm upgrade --to {B}"))?;
        operator.wait_for("the control plane", || Ok(field("refit.release.level").ok().filter(|it| it == "30")))?;
        let said = operator.await_condition(VERSION, "is killed by its liveness probe: the probe allows 9 s")?;
        assert!(said.contains(&format!("Unable to apply {B}")) && said.contains("Failing=True"), "{said}");
        assert_eq!(kubelets()?, format!("{NEW} {OLD} {OLD}"));

        let why: Value = serde_json::from_str(&scenario.refit(&["why", "--no-ssh", "--output=json"])?.stdout)?;
        assert_eq!(why["findings"][0]["rule"], "probe-kills");
        let remedies = why["findings"][0]["remedies"].as_array().context("there is no remedy")?;
        let commands = Vec::from_iter(remedies.iter().filter_map(|it| it["command"].as_str()));
        let [_logs, set_override, patch_probe, remove_override] = commands[..] else { panic!("{commands:?}") };
        let sh = |line: &str| lab.command(Path::new("sh"))?.args(["-c", line]).text();
        sh(set_override).and_then(|_| sh(patch_probe))?;
        operator.wait_for("the slow starter", || Ok(oc("get co machine-api").ok().filter(|it| it.contains(B))))?;
        operator.await_condition(VERSION, "waiting on the nodes")?;

        oc(&format!("adm upgrade --to {C} --allow-upgrade-with-warnings"))?;
        let said = operator.await_condition(
            VERSION,
            &format!("Working towards {C}: 5 of 7 done (71% complete), waiting on machine-api"),
        )?;
        assert!(said.contains("ReleaseAccepted=True") && said.contains("An override leaves"), "{said}");
        sh(remove_override)?;
        await_field("history[0].state", "Completed")?;
        assert_eq!(kubelets()?, [NEW; 3].join(" "));
        assert_eq!(field("history[*].version")?, format!("{C} {B} {A} {}", &OLD[1..]));
        assert_eq!(field("history[*].state")?, "Completed Partial Completed Completed");
        verdict::assert_budget_kept(prober)?;
        assert_eq!(verdict::cordoned_nodes(lab)?, [""; 0]);
        lab.nodes().iter().try_for_each(|node| verdict::assert_each_step_ran_once(node, &baseline))
    })
}

/// Returns its image.
fn publish(
    scenario: &Scenario,
    version: &str,
    previous: &[&str],
    kubernetes: &str,
    start: u8,
    key: &str,
) -> Result<String> {
    let (run, image) = (scenario.lab.run_dir(), format!("{REGISTRY}/release:{version}"));
    fs::create_dir_all(run.join("manifests"))?;
    let manifest = include_str!("machine-api.yaml").replace("$START", &start.to_string());
    fs::write(run.join("manifests/0000_30_machine-api_all.yaml"), manifest)?;
    let mut new = ["release", "new", version, "--kubernetes", kubernetes, "--push", &image, "--plain-http", REGISTRY]
        .map(String::from)
        .to_vec();
    new.extend([
        format!("--manifests={}/manifests", run.display()),
        format!("--dir={}/releases/{version}", run.display()),
    ]);
    new.extend(previous.iter().map(|it| format!("--previous={it}")));
    scenario.refit(&new)?.exited(0)?;
    scenario.refit(&["release", "sign", &image, "--key", key, "--plain-http", REGISTRY])?.exited(0)?;
    Ok(image)
}

fn serve_graph(scenario: &Scenario) -> Result<Tethered> {
    let (run, mut serve) = (scenario.lab.run_dir(), scenario.lab.command(scenario.binary())?);
    ["channels", "blocked-edges"].iter().try_for_each(|name| fs::create_dir_all(run.join("data").join(name)))?;
    fs::write(run.join("data/version"), "1.1.0")?;
    fs::write(
        run.join("data/channels/stable-1.0.yaml"),
        json!({"name": "stable-1.0", "versions": [A, B, C]}).to_string(),
    )?;
    serve.args(["graph", "serve", "--listen", GRAPH, "--repository", &format!("{REGISTRY}/release")]);
    serve.arg("--releases").arg(run.join("releases")).arg("--data").arg(run.join("data"));
    Tethered::spawn(&serve, File::create(run.join("graph.log"))?)
}
