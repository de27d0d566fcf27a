use std::os::unix::fs::symlink;

use refit_model::host::{Immutable, Init, Package, PackageManager, StaticPod};

use super::*;

const MANIFEST: &str = "
spec:
  containers:
  - command: [etcd, --name=a, '--initial-cluster=a=https://a:2380']
    args: [--v=2, 7]
    image: registry.example/etcd:3.6.4-0
    volumeMounts: [{name: data, mountPath: /data, subPath: a}, {name: scratch, mountPath: /tmp}]
  volumes:
  - {name: data, hostPath: {path: /var/lib/etcd}}
  - {name: scratch, emptyDir: {}}
";

fn programs(names: &[&str]) -> Probe {
    Probe { programs: names.iter().map(|name| name.to_string()).collect(), ..Probe::default() }
}

#[tokio::test]
async fn a_probe_tells_the_facts_and_leaves_nothing() {
    let server = Server::start();
    let manifest = server.write(AWKWARD, MANIFEST);
    let probe = Probe { manifests: vec![manifest.clone(), server.path("absent")], ..programs(&[AWKWARD, "cd"]) };
    let facts = server.ssh().probe("node", &probe).await.unwrap();

    assert_eq!(facts.arch, Arch::new(std::env::consts::ARCH));
    assert_eq!(facts.boot_id, fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap().trim());
    assert_eq!(facts.machine_id, fs::read_to_string("/etc/machine-id").unwrap_or_default().trim());
    assert_eq!(facts.init == Init::Systemd, Path::new("/run/systemd/system").is_dir());
    assert!(facts.free_bytes > 0 && !facts.programs.contains_key(AWKWARD));
    assert_eq!(facts.journal, Journal::default());
    let flags = [("name", "a"), ("initial-cluster", "a=https://a:2380"), ("v", "2")];
    let pod = StaticPod {
        image: "registry.example/etcd:3.6.4-0".into(),
        flags: flags.map(|(name, value)| (name.into(), value.into())).into(),
        mounts: [("/data".into(), "/var/lib/etcd/a".into())].into(),
    };
    assert_eq!(facts.manifests, [(manifest, pod)].into());
    assert!(!Path::new(&server.path("state")).exists());
}

#[tokio::test]
async fn a_program_is_what_its_unit_starts_unless_that_is_a_wrapper() {
    let server = Server::start();
    let real = server.write("opt dir/kubelet-1.33", "");
    let started = server.path("opt dir/kubelet");
    symlink(&real, &started).unwrap();
    server.program("kubelet", "");
    let on_path = server.program("wrapped", "");
    server.program("systemctl", &format!("echo 'ExecStart={{ path={started} ; argv[]={started} --path=x ; pid=0 }}'"));
    let found = server.ssh().probe("node", &programs(&["kubelet", "wrapped"])).await.unwrap().programs;
    assert_eq!((&found["kubelet"].path, &found["wrapped"].path), (&real, &on_path));
    assert_eq!(found["kubelet"].package, None);
}

#[tokio::test]
async fn a_read_only_usr_is_told_with_what_manages_it() {
    let server = Server::start();
    let facts = async || server.ssh().probe("node", &programs(&[])).await.unwrap();
    server.program("findmnt", "echo rw,errors=remount-ro");
    assert_eq!(facts().await.immutable, None);
    server.program("findmnt", "echo ro,relatime");
    assert_eq!(facts().await.immutable, Some(Immutable::ReadOnlyUsr));
    server.program("transactional-update", "");
    server.program("zypper", "");
    let found = facts().await;
    assert_eq!((found.immutable, found.has_rpm_front_end), (Some(Immutable::TransactionalUpdate), true));
}

#[tokio::test]
async fn a_pending_snapshot_and_whatever_may_reboot_the_host_are_told() {
    let server = Server::start();
    let facts = async || server.ssh().probe("node", &programs(&[])).await.unwrap();
    server.program("findmnt", "echo ro");
    server.program("transactional-update", "");
    server.program("systemctl", "case $2 in rebootmgr | transactional-update.timer) echo active; esac");
    server.program("rebootmgrctl", "echo Reboot strategy: best-effort");
    server.program("snapper", "printf '%s\\n' number,active,default 0,no,no 7,yes,no 8,no,yes");
    let found = facts().await;
    assert_eq!(found.pending_snapshot.as_deref(), Some("8"));
    assert_eq!(found.rebooters, ["rebootmgr", "transactional-update.timer"]);

    server.program("rebootmgrctl", "echo Reboot strategy: off");
    server.program("snapper", "printf '%s\\n' number,active,default 7,no,no 8,yes,yes");
    let found = facts().await;
    assert_eq!((found.pending_snapshot, found.rebooters), (None, vec!["transactional-update.timer".to_owned()]));
}

#[tokio::test]
async fn a_folder_that_exists_is_listed() {
    let server = Server::start();
    let names = [AWKWARD, ".hidden"];
    names.iter().for_each(|name| drop(server.write(&format!("full */{name}"), "")));
    fs::create_dir(server.path("empty")).unwrap();
    let probe = Probe { folders: ["full *", "empty", "absent"].map(|it| server.path(it)).into(), ..Probe::default() };
    let expected = [(server.path("full *"), names.map(String::from).into()), (server.path("empty"), vec![])];
    assert_eq!(server.ssh().probe("node", &probe).await.unwrap().folders, expected.into());
}

#[tokio::test]
async fn a_packaged_program_names_its_package() {
    let server = Server::start();
    server.program("kubeadm", "");
    server.program("rpm", "echo rpm kubeadm 1.33.4-150500.1.1");
    let found = server.ssh().probe("node", &programs(&["kubeadm", "sed", "find"])).await.unwrap().programs;
    let rpm = Package { manager: PackageManager::Rpm, name: "kubeadm".into(), version: "1.33.4-150500.1.1".into() };
    assert_eq!(found["kubeadm"].package, Some(rpm));
    server.program("rpm", "exit 1");
    server.program("apk", "echo \"$3 is owned by k3s-bin-1.33.4.1-r2\"");
    let apk = Package { manager: PackageManager::Apk, name: "k3s-bin".into(), version: "1.33.4.1-r2".into() };
    let on_alpine = server.ssh().probe("node", &programs(&["kubeadm"])).await.unwrap().programs;
    assert_eq!(on_alpine["kubeadm"].package, Some(apk));
    if Path::new("/etc/debian_version").exists() {
        // Debian 12 lists the first as /bin/sed, though it lies in /usr/bin.
        for (program, name) in [("sed", "sed"), ("find", "findutils")] {
            let package = found[program].package.as_ref().unwrap();
            assert_eq!((package.manager, package.name.as_str()), (PackageManager::Dpkg, name));
        }
    }
}

#[tokio::test]
async fn a_journal_is_read_and_one_that_is_damaged_or_newer_fails() {
    let server = Server::start();
    let ssh = server.ssh();
    let probe = async |journal: &str| {
        server.write("state/journal.json", journal);
        ssh.probe("node", &Probe::default()).await
    };
    let journal = Journal { epoch: 7, ..Journal::default() };
    assert_eq!(probe(&serde_json::to_string(&journal).unwrap()).await.unwrap().journal, journal);
    assert_fails(probe(r#"{"format": 99}"#).await, &["Failed", "journal.json", "use a newer refit"]);
    assert_fails(probe("\0\0").await, &["Failed", "journal.json"]);
}

#[tokio::test]
async fn a_manifest_that_is_not_one_fails_with_its_path() {
    let server = Server::start();
    let probe = Probe { manifests: vec![server.write("etcd.yaml", "password: hunter2")], ..Probe::default() };
    assert_fails(server.ssh().probe("node", &probe).await, &["Failed", "etcd.yaml is not a pod manifest"]);
}

#[tokio::test]
async fn a_small_file_is_read_and_a_large_one_fails_with_its_path() {
    let server = Server::start();
    let (ssh, small, empty) = (server.ssh(), server.write(AWKWARD, "a: b\n\n"), server.write("empty", ""));
    let probe = Probe { files: vec![small.clone(), empty.clone(), server.path("absent")], ..Probe::default() };
    let expected = [(small, "a: b\n\n".to_owned()), (empty, String::new())];
    assert_eq!(ssh.probe("node", &probe).await.unwrap().files, expected.into());
    let probe = Probe { files: vec![server.write("large", &"hunter2".repeat(1 << 18))], ..Probe::default() };
    assert_fails(ssh.probe("node", &probe).await, &["Failed", "large: it is not a file of at most 1 MiB"]);
}
