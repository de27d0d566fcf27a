//! The plans of restores and of etcd's own upgrade, for hosts that the lab does not have.

#![allow(clippy::unwrap_used)]

use std::time::Duration;

use refit_distro::{
    Distribution,
    etcd_host::{EtcdHost, refusal_of_path, way_to},
    kubeadm::ETCD_MANIFEST,
    rancher::K3S,
    restore::{Part, Restore},
};
use refit_model::{
    Digest, Version,
    backup::DatastoreKind,
    etcd::SnapshotSummary,
    goal::Release,
    host::{HostFacts, Service, StaticPod, Unit},
    node::{CONTROL_PLANE_LABEL, Node},
    procedure::{Procedure, Request},
    step::{Op, Tool},
};

const CONFIG: &str = "/etc/rancher/k3s/config.yaml";

fn texts<T: FromIterator<(String, String)>>(pairs: &[(&str, &str)]) -> T {
    pairs.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect()
}

/// Its volume points elsewhere, as after a restore by Kubernetes' own guide.
fn static_pod(name: &str, tag: &str) -> EtcdHost {
    let peer = format!("https://{name}:2380");
    let pod = StaticPod {
        image: format!("mirror.invalid/etcd:{tag}"),
        flags: texts(&[
            ("name", name),
            ("data-dir", "/var/lib/etcd"),
            ("initial-advertise-peer-urls", &peer),
            ("listen-metrics-urls", "http://127.0.0.1:2381"),
        ]),
        mounts: texts(&[("/var/lib", "/wrong"), ("/var/lib/etcd", "/srv/from-backup"), ("/var/lib/etcd2", "/wrong")]),
    };
    EtcdHost::of(name, &HostFacts { manifests: [(ETCD_MANIFEST.to_owned(), pod)].into(), ..HostFacts::default() })
        .unwrap()
}

fn k3s_server(name: &str, command: &str, config: &str) -> Part {
    let service =
        Service { name: "k3s".into(), unit: "k3s.service".into(), role: "server".into(), ..Service::default() };
    let unit = Unit { words: command.split(' ').map(String::from).collect(), ..Unit::default() };
    let host = HostFacts {
        services: vec![service],
        units: [("k3s.service".to_owned(), unit)].into(),
        files: texts(&[(CONFIG, config), (&format!("{CONFIG}.d/50-moved.yaml"), "data-dir: /srv/k3s")]),
        folders: [(format!("{CONFIG}.d"), vec!["50-moved.yaml".to_owned()])].into(),
        ..HostFacts::default()
    };
    let labels = [(CONTROL_PLANE_LABEL, "")].into_iter().collect();
    K3S.part(&Node { name: name.to_owned(), labels, launch: K3S.launch(&host).unwrap(), ..Node::default() }, &host)
        .unwrap()
}

fn plan(servers: Vec<Part>, written_by: &str) -> Result<Procedure, String> {
    let cluster_version = Some(written_by.to_owned());
    Restore {
        id: "restore-1".to_owned(),
        request: Request { backup: String::new(), modified: None, fenced: Default::default(), with_etcd: None },
        datastore: DatastoreKind::Etcd,
        snapshot: Digest::of(b""),
        summary: &SnapshotSummary { revision: 7, entries: 1, hash: None, bytes: 1, cluster_version },
        bump: 100,
        servers,
        gone: vec!["fenced".to_owned()],
        with_etcd: None,
        rollback: None,
        patience: Duration::ZERO,
    }
    .plan()
}

fn outline(procedure: &Procedure) -> Vec<String> {
    let hosts = |steps: &[(String, _)]| steps.iter().map(|(host, _)| &**host).collect::<Vec<_>>().join(",");
    procedure.phases.iter().map(|phase| format!("{} {}", phase.name, hosts(&phase.steps))).collect()
}

#[test]
fn the_tool_is_the_running_images_and_the_data_is_where_its_volume_points() {
    let procedure = plan(vec![static_pod("a", "3.6.5-0").part(), static_pod("b", "3.6.5-0").part()], "3.6.0").unwrap();
    let Op::RestoreEtcd { tool, flags, folder, .. } = &procedure.phases[0].steps[1].1.ops[1] else { panic!() };
    assert_eq!(*tool, Tool::InImage { image: "mirror.invalid/etcd:3.6.5-0".into(), name: "etcdutl".into() });
    assert_eq!((&**folder, procedure.revision), ("/srv/from-backup/refit-staged", Some(107)));
    for flag in ["--name=b", "--initial-cluster=a=https://a:2380,b=https://b:2380", "--initial-cluster-token=restore-1"]
    {
        assert!(flags.iter().any(|it| it == flag), "{flags:?}");
    }
}

#[test]
fn the_revision_is_raised_on_all_members_or_on_none() {
    let procedure = plan(vec![static_pod("a", "3.5.16-0").part(), static_pod("b", "3.5.9-0").part()], "3.5.0").unwrap();
    assert!(procedure.revision.is_none() && !format!("{procedure:?}").contains("--bump-revision"));
}

#[test]
fn a_backup_of_a_newer_etcd_is_refused() {
    let error = plan(vec![static_pod("a", "3.5.16-0").part()], "3.6.0").unwrap_err();
    assert!(error.contains("--with-etcd 3.6"), "{error}");
}

#[test]
fn the_server_that_joins_nobody_is_the_one_that_is_reset() {
    let servers = || {
        vec![
            k3s_server("api", "/bin/k3s server --disable-etcd", "\u{feff}\"server\": https://b:6443\r\n"),
            k3s_server("a", "/bin/sh -c /bin/k3s server --server https://b:6443", ""),
            k3s_server("b", "/bin/k3s server", "server:\ncluster-init: true\ndata-dir: /outranked\n"),
        ]
    };
    let procedure = plan(servers(), "3.5.0").unwrap();
    assert_eq!(outline(&procedure), ["stage b", "stop api,a,b", "swap api,a,b", "start b", "join a,api"]);
    let expected = [("a", "/srv/k3s/server/db/etcd.before-restore-1"), ("b", "/srv/k3s/server/db/etcd-old-*")];
    assert_eq!(procedure.set_aside, texts(&expected));

    let error = plan([servers(), vec![k3s_server("c", "/bin/k3s server", "")]].concat(), "3.5.0").unwrap_err();
    assert!(error.contains("neither b nor c has a `server`"), "{error}");
}

#[test]
fn where_all_join_the_reset_goes_to_the_one_that_the_others_can_reach() {
    let joining = |targets: [&str; 2]| {
        let servers = ["a", "b"].into_iter().zip(targets);
        let servers = servers
            .map(|(name, target)| k3s_server(name, "/bin/k3s server", &format!("server: https://{target}:6443")));
        plan(servers.collect(), "3.5.0").map(|procedure| outline(&procedure).swap_remove(0))
    };
    assert_eq!(
        [joining(["b", "b"]), joining(["balancer", "fenced"])],
        [Ok("stage b".to_owned()), Ok("stage b".to_owned())]
    );
    assert!(joining(["fenced", "fenced"]).unwrap_err().contains("b: its `server` is a fenced host"));
}

#[test]
fn the_way_passes_each_minor_and_the_stop_before_3_6() {
    let way = |from: &str, to: &str| {
        let minors = way_to(&to.parse().unwrap(), &from.parse().unwrap()).unwrap();
        minors.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
    };
    assert_eq!([way("3.2.21", "3.5.16"), way("3.5.16", "3.6.5"), way("3.5.26", "3.6.5")], ["v3.3 v3.4", "v3.5", ""]);
    assert!(refusal_of_path(&[Version::new(3, 5, 16), Version::new(3, 6, 5)]).unwrap().contains("needs v3.5.26"));
    assert!(refusal_of_path(&[Version::new(3, 5, 1)]).unwrap().contains("can lose writes"));
    assert_eq!(refusal_of_path(&[Version::new(3, 5, 26), Version::new(3, 6, 5)]), None);
}

#[test]
fn a_static_pod_keeps_the_style_of_its_tag_and_is_marked_before_its_edit() {
    for (old, new) in [("3.5.26-0", "3.6.5-0"), ("v3.5.26", "v3.6.5")] {
        let release = Release::without_artifacts(Version::new(3, 6, 5));
        let ops = static_pod("a", old).upgrade(&release, true, Duration::ZERO).unwrap();
        let edit = format!("put mirror.invalid/etcd:{new} in {ETCD_MANIFEST}");
        assert_eq!((&ops[0], ops[2].to_string()), (&Op::PointOfNoReturn, edit));
    }
}
