//! MachineConfigs on the pools master (cp1), infra (w1) and worker (w2), with real reboots.

use std::fs::{self, File};

use anyhow::Result;
use refit_lab::releases::{oc, registry};
use refit_lab::{Lab, Node, Operator, Prober, Run, Scenario, Shape, Tethered, Workload};
use serde_json::{Value, json};

use crate::scenario;
use crate::verdict::{assert_budget_kept, cordoned_nodes};

const API: &str = "machineconfiguration.openshift.io/v1";
const REGISTRY: &str = "10.99.0.1:5000";
const ROLES: [&str; 2] = ["master", "worker"];
const OLD_FILE: &str = "/etc/site.conf";
const NEW_FILE: &str = "/etc/greeter/conf.d/greeting";
const UNIT: &str = "[Service]\nExecStart=/bin/sleep infinity\n\
                    ExecReload=/bin/cp /etc/greeter/conf.d/greeting /run/greeted\n\
                    [Install]\nWantedBy=multi-user.target\n";

#[test]
#[ignore = "boots a lab"]
fn pools_roll_out_and_restore() -> Result<()> {
    scenario("pools_roll_out_and_restore", Shape::THREE_NODES, |scenario| {
        let (lab, run) = (&scenario.lab, scenario.lab.run_dir());
        let (program, args) = registry(&run.join("registry"), REGISTRY)?;
        let _registry = Tethered::spawn(lab.command(&program)?.args(args), File::create(run.join("registry.log"))?)?;
        let workload = Workload::deploy(lab)?;
        let site = Site::install(scenario, &["--apply-releases"], &["--plain-http", REGISTRY, "--drift-every=5s"])?;
        site.on_all(&format!("printf 'old\\r\\n\\0' >{OLD_FILE} && chown 12:34 {OLD_FILE} && chmod 640 {OLD_FILE}"))?;
        let originals = || {
            site.on_all(&format!("stat -c '%a %u %g' {OLD_FILE}; sha256sum {OLD_FILE}; find /etc -path '*greeter*'"))
        };
        let (before, first_boots, blank) = (originals()?, site.boots()?, site.await_updated(&[])?);
        site.says("get mcp", &["UPDATEDMACHINECOUNT", "rendered-infra-", "rendered-master-", "rendered-worker-"])?;
        site.says("adm upgrade status", &["The cluster is not updating"])?;

        let prober = Prober::start(&workload)?;
        site.release("1.0.0", ROLES.map(|role| site_config(role, "hello")))?;
        site.operator.await_condition("mcp/infra", "w1 is applying")?;
        site.says(
            "adm upgrade status",
            &["Target Version:  1.0.0", "= Worker Upgrade =", "infra", "w1", "Progressing"],
        )?;
        site.says("get mcp infra --no-headers", &[&blank[0], "False   True   False"])?;
        site.await_release("1.0.0")?;
        let (boots, greeting) = (site.boots()?, site.await_updated(&blank)?);
        assert!(boots.iter().zip(&first_boots).all(|(now, before)| now != before));
        let state = format!("cat {OLD_FILE} {NEW_FILE}; systemctl is-active greeter");
        assert_eq!(site.on_all(&state)?, ["newhelloactive"; 3]);
        workload.wait_until_whole()?;

        let pods = || lab.kubectl(&["get", "pods", "--selector=app=web", "--output=name"]);
        let (same_pods, reload) = (pods()?, json!([{"type": "Reload", "reload": {"serviceName": "greeter.service"}}]));
        site.tell_pools(json!({"nodeDisruptionPolicy": {"files": [{"path": "/etc/greeter", "actions": reload}]}}))?;
        site.release("1.0.1", ROLES.map(|role| site_config(role, "hi")))?;
        site.await_release("1.0.1")?;
        let reloaded = site.await_updated(&greeting)?;
        assert_eq!(site.on_all("cat /run/greeted")?, ["hi"; 3]);
        assert_eq!((site.boots()?, pods()?), (boots.clone(), same_pods));

        lab.node("w2")?.ssh(&format!("echo howdy >{NEW_FILE}; rm /run/greeted"))?;
        let said = site.operator.await_condition("mcp/worker", "NodeDegraded=True")?;
        assert!(said.contains("content mismatch for file") && said.contains(r"\n-hi\n+howdy"), "{said}");
        site.tell_pools(json!({"drift": "Repair"}))?;
        site.operator.await_condition("mcp/worker", "Updated=True")?;
        assert_eq!((site.on_all("cat /run/greeted")?, site.boots()?), (vec!["hi".to_owned(); 3], boots));

        let mut gone = ROLES.map(|role| site_config(role, "hi"));
        gone.iter_mut().for_each(|it| it["metadata"]["annotations"]["release.openshift.io/delete"] = "true".into());
        site.release("1.0.2", gone)?;
        site.await_release("1.0.2")?;
        assert_eq!((site.await_updated(&reloaded)?, originals()?), (blank, before));
        assert_eq!(cordoned_nodes(lab)?, [""; 0]);
        assert_budget_kept(prober)
    })
}

#[test]
#[ignore = "boots a lab"]
fn pools_stop_at_bad_configs() -> Result<()> {
    scenario("pools_stop_at_bad_configs", Shape::THREE_NODES, |scenario| {
        let (lab, site) = (&scenario.lab, Site::install(scenario, &[], &["--deadline=proof=60s"])?);
        let (blank, boots) = (site.await_updated(&[])?, site.boots()?);
        let apply = |name: &str, config: Value| {
            let configs = ROLES.map(|role| machine_config(name, role, config.clone()));
            lab.create(&json!({"apiVersion": "v1", "kind": "List", "items": configs}).to_string())
        };
        let withdraw = |name: &str| {
            lab.kubectl(&["delete", "mc", &format!("{name}-master"), &format!("{name}-worker")])?;
            site.operator.wait_for("the old configs", || Ok((site.updated()? == Some(blank.clone())).then_some(())))
        };

        site.on_all(
            "mkdir /etc/locked && mount --bind /etc/locked /etc/locked && mount -o remount,bind,ro /etc/locked",
        )?;
        apply("50-locked", json!({"storage": {"files": [file("/etc/locked/file", "text")]}}))?;
        for pool in ["infra", "master", "worker"] {
            site.operator.await_condition(&format!("mcp/{pool}"), "/etc/locked is mounted read-only")?;
        }
        let why: Value =
            serde_json::from_str(&scenario.refit(&["why", "--no-ssh", "--output=json"])?.exited(1)?.stdout)?;
        let findings = why["findings"].as_array().into_iter().flatten();
        let blockers = Vec::from_iter(findings.filter(|it| it["severity"] == "blocker").map(|it| &it["family"]));
        assert_eq!(blockers, ["host-not-writable"], "{why:#}");
        assert_eq!(site.count_cordons()?, 0);
        withdraw("50-locked")?;

        // A wider pool must not widen the first try.
        lab.kubectl(&["patch", "mcp/worker", "--type=merge", "--patch", r#"{"spec": {"maxUnavailable": 3}}"#])?;
        let dropin = json!({"name": "99-broken.conf", "contents": "[Service]\nExecStart=\nExecStart=/usr/bin/kubelet --no-such-flag\n"});
        apply("50-broken", json!({"systemd": {"units": [{"name": "kubelet.service", "dropins": [dropin]}]}}))?;
        let said = site.operator.await_condition("mcp/infra", "the config was undone")?;
        assert!(said.contains("no-such-flag"), "{said}");
        for pool in ["mcp/master", "mcp/worker"] {
            site.operator.await_condition(pool, "the same change has failed on w1, in pool infra")?;
        }
        site.operator.wait_for("w1 to be put back", || Ok(cordoned_nodes(lab)?.is_empty().then_some(())))?;
        lab.kubectl(&["wait", "node/w1", "--for=condition=Ready", "--timeout=60s"])?;
        assert_eq!(site.on_all("find /etc/systemd/system -name 99-broken.conf")?, [""; 3]);
        let have_rebooted = Vec::from_iter(site.boots()?.iter().zip(&boots).map(|(now, before)| now != before));
        assert_eq!((have_rebooted, site.count_cordons()?), (vec![false, true, false], 1));
        withdraw("50-broken")?;

        // The host cannot see this one: its kubelet is well, and a DaemonSet's pod is not.
        lab.create(include_str!("sensitive.yaml"))?;
        lab.kubectl(&["rollout", "status", "daemonset/sensitive", "--timeout=120s"])?;
        apply("50-poison", json!({"storage": {"files": [file("/etc/poison", "")]}}))?;
        let said = site.operator.await_condition("mcp/infra", "the config was undone")?;
        assert!(said.contains("pod default/sensitive-"), "{said}");
        site.operator.await_condition("mcp/infra", "w1 has failed; change the config")?;
        assert_eq!((site.on_all("find /etc -name poison")?, cordoned_nodes(lab)?), (vec![String::new(); 3], vec![]));
        withdraw("50-poison")
    })
}

fn machine_config(name: &str, role: &str, mut config: Value) -> Value {
    config["ignition"] = json!({"version": "3.2.0"});
    let metadata =
        json!({"name": format!("{name}-{role}"), "labels": {"machineconfiguration.openshift.io/role": role}});
    json!({"apiVersion": API, "kind": "MachineConfig", "metadata": metadata, "spec": {"config": config}})
}

fn file(path: &str, text: &str) -> Value {
    json!({"path": path, "contents": {"source": format!("data:,{text}")}})
}

fn site_config(role: &str, greeting: &str) -> Value {
    let unit = json!({"name": "greeter.service", "enabled": true, "contents": UNIT});
    let files = [file(OLD_FILE, "new"), file(NEW_FILE, greeting)];
    machine_config("50-site", role, json!({"storage": {"files": files}, "systemd": {"units": [unit]}}))
}

struct Site<'a> {
    scenario: &'a Scenario,
    lab: &'a Lab,
    operator: Operator<'a>,
}

impl<'a> Site<'a> {
    fn install(scenario: &'a Scenario, options: &[&str], flags: &[&str]) -> Result<Self> {
        let lab = &scenario.lab;
        let operator =
            Operator::install_with(lab, scenario.binary(), &[&["--openshift-api"], options].concat(), flags)?;
        lab.kubectl(&["label", "node/w1", "node-role.kubernetes.io/infra="])?;
        let roles =
            json!({"key": "machineconfiguration.openshift.io/role", "operator": "In", "values": ["worker", "infra"]});
        let spec = json!({
            "machineConfigSelector": {"matchExpressions": [roles]},
            "nodeSelector": {"matchLabels": {"node-role.kubernetes.io/infra": ""}},
        });
        let pool = json!({"apiVersion": API, "kind": "MachineConfigPool", "metadata": {"name": "infra"}, "spec": spec});
        lab.create(&pool.to_string())?;
        Ok(Self { scenario, lab, operator })
    }

    fn on_all(&self, command: &str) -> Result<Vec<String>> {
        self.lab.nodes().iter().map(|node| node.ssh(command)).collect()
    }

    fn boots(&self) -> Result<Vec<String>> {
        self.on_all("cat /proc/sys/kernel/random/boot_id")
    }

    /// Those that have ever been cordoned, by their kubelets' own Events.
    fn count_cordons(&self) -> Result<usize> {
        let events =
            self.lab.kubectl_json(&["get", "events", "--field-selector=reason=NodeNotSchedulable", "--output=json"])?;
        let was_cordoned = |node: &&Node| {
            events["items"].as_array().into_iter().flatten().any(|it| it["involvedObject"]["name"] == *node.name)
        };
        Ok(self.lab.nodes().iter().filter(was_cordoned).count())
    }

    /// Each pool's config, if all three are updated on their one node.
    fn updated(&self) -> Result<Option<Vec<String>>> {
        let each = r#"{range .items[*]}{.status.readyMachineCount} {.status.conditions[?(@.type=="Degraded")].status} {.spec.configuration.name} {.status.configuration.name}{"\n"}{end}"#;
        let pools = self.lab.kubectl(&["get", "mcp", &format!("--output=jsonpath={each}")]).unwrap_or_default();
        let configs = pools.lines().filter_map(|line| line.strip_prefix("1 False ")?.split_once(' '));
        let configs = Vec::from_iter(configs.filter(|(wanted, has)| wanted == has).map(|(_, has)| has.to_owned()));
        Ok((configs.len() == 3).then_some(configs))
    }

    fn await_updated(&self, from: &[String]) -> Result<Vec<String>> {
        self.operator
            .wait_for("the pools", || Ok(self.updated()?.filter(|now| now.iter().all(|it| !from.contains(it)))))
    }

    fn tell_pools(&self, own_fields: Value) -> Result<()> {
        let patch = json!({"spec": {"refit": own_fields}}).to_string();
        self.lab
            .kubectl(&["patch", "mcp/infra", "mcp/master", "mcp/worker", "--type=merge", "--patch", &patch])
            .map(drop)
    }

    /// However many spaces `oc` puts between its columns.
    fn says(&self, command: &str, phrases: &[&str]) -> Result<()> {
        let squeezed = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        let said = self.lab.command(&oc()?)?.args(command.split(' ')).text()?;
        eprintln!("$ oc {command}\n{said}");
        phrases.iter().for_each(|phrase| assert!(squeezed(&said).contains(&squeezed(phrase)), "no `{phrase}`"));
        Ok(())
    }

    fn release(&self, version: &str, configs: [Value; 2]) -> Result<()> {
        let (folder, image) = (self.lab.run_dir().join("manifests"), format!("{REGISTRY}/release:{version}"));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("0000_80_site_configs.yaml"), configs.map(|it| it.to_string()).join("\n---\n"))?;
        let manifests = format!("--manifests={}", folder.display());
        let new = ["release", "new", version, &manifests, "--push", &image, "--plain-http", REGISTRY];
        self.scenario.refit(&new)?.exited(0)?;
        let wish = json!({"spec": {"desiredUpdate": {"image": image}}}).to_string();
        self.lab.kubectl(&["patch", "clusterversion/version", "--type=merge", "--patch", &wish]).map(drop)
    }

    /// It is completed only when its pools are.
    fn await_release(&self, version: &str) -> Result<()> {
        let head = "--output=jsonpath={.status.history[0].version} {.status.history[0].state}";
        let head = || self.lab.kubectl(&["get", "clusterversion/version", head]).unwrap_or_default();
        self.operator.wait_for(version, || Ok((head() == format!("{version} Completed")).then_some(())))?;
        assert_eq!(cordoned_nodes(self.lab)?, [""; 0]);
        Ok(())
    }
}
