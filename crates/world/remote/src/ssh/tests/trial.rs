use refit_model::{
    request::{Trial, TrialOutput},
    step::NewProgram,
};

use super::*;

/// Stands in for refit's host part, and answers with its folder, that folder's mode and the blob.
const HOST_PART: &str = r#"#!/bin/sh
case $2 in
  receive) cat >"$REFIT_STATE_DIR/blob" ;;
  serve)
    grep -q '"try"' && cd "$REFIT_STATE_DIR" || exit
    printf '{"reply": "tried", "stdout": "%s", "files": {}}' "$PWD $(stat -c %a .) $(cat blob)" ;;
esac
"#;

/// Its logins have their own `TMPDIR`.
fn scene(host_part: &str) -> (Server, Ssh, Trial) {
    let server = Server::start();
    fs::create_dir(server.path("tmp")).unwrap();
    server.program("login", &format!("export TMPDIR={}\n{}", server.path("tmp"), server.text_of("bin/login")));
    let digest = Digest::of(b"kubeadm");
    let options = Options {
        node_binaries: [(Arch::new(std::env::consts::ARCH), server.write("refit", host_part).into())].into(),
        ..Options::default()
    };
    let ssh = server.ssh_with("", options);
    ssh.provide([(digest, server.write("blob", "kubeadm").into())].into());
    let program = NewProgram::Blob(digest);
    (server, ssh, Trial { program, args: Vec::new(), hidden: Vec::new(), files: BTreeMap::new(), read: Vec::new() })
}

fn nothing_is_left(server: &Server) -> bool {
    fs::read_dir(server.path("tmp")).unwrap().count() == 0 && !Path::new(&server.path("state")).exists()
}

#[tokio::test]
async fn a_trial_runs_in_a_private_folder_and_leaves_nothing() {
    let (server, ssh, trial) = scene(HOST_PART);
    let TrialOutput { stdout, .. } = ssh.try_program("node", &trial).await.unwrap();
    assert!(stdout.starts_with(&server.path("tmp/refit-trial.")) && stdout.ends_with(" 700 kubeadm"), "{stdout}");
    assert!(nothing_is_left(&server));
}

#[tokio::test]
async fn a_folder_that_runs_no_programs_is_passed_over() {
    let (server, ssh, trial) = scene(HOST_PART);
    server.program("chmod", r#"case $2 in "$TMPDIR"/*) ;; *) exec /bin/chmod "$@" ;; esac"#);
    let stdout = ssh.try_program("node", &trial).await.unwrap().stdout;
    assert!(stdout.starts_with("/tmp/refit-trial."), "{stdout}");
    assert!(nothing_is_left(&server) && !Path::new(stdout.split(' ').next().unwrap()).exists());
}

#[tokio::test]
async fn a_folder_with_little_room_comes_last() {
    let (server, ssh, trial) = scene(HOST_PART);
    server.program("stat", r#"case $4 in "$TMPDIR") echo 1 ;; /*) echo 1073741824 ;; esac"#);
    assert!(ssh.try_program("node", &trial).await.unwrap().stdout.starts_with("/tmp/refit-trial."));
    server.program("stat", "echo 1");
    assert!(ssh.try_program("node", &trial).await.unwrap().stdout.starts_with(&server.path("tmp")));
}

#[tokio::test]
async fn a_trial_that_fails_leaves_nothing() {
    let (server, ssh, trial) = scene("#!/bin/sh\n[ \"$2\" != receive ] || { echo No space left >&2; exit 1; }");
    assert_eq!(ssh.try_program("node", &trial).await, Err(HostError::Failed("No space left".into())));
    assert!(nothing_is_left(&server));
}

#[tokio::test]
async fn a_trial_that_is_dropped_leaves_nothing() {
    let (server, ssh, trial) = scene("#!/bin/sh\n[ \"$2\" != receive ] || { touch ~/receiving; cat >/dev/null; }");
    ssh.provide([(trial.program.blob().unwrap(), "/dev/zero".into())].into());
    let receiving = server.path("receiving");
    tokio::select! {
        outcome = ssh.try_program("node", &trial) => panic!("{outcome:?}"),
        () = eventually("the blob is on its way", || Path::new(&receiving).exists()) => {}
    }
    eventually("the folder is gone", || nothing_is_left(&server)).await;
}
