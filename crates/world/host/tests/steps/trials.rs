//! Programs that are given files, in a step and on trial.

use refit_model::request::{Trial, TrialOutput};

use super::*;

fn map(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn try_script(node: &Node, script: &str) -> Reply {
    try_hiding(node, script, Vec::new())
}

fn try_hiding(node: &Node, script: &str, hidden: Vec<String>) -> Reply {
    node.host.serve(Request::Try(Trial {
        program: NewProgram::Blob(node.blob(&format!("#!/bin/sh\nOUT=$2\n{script}"))),
        args: vec!["{scratch}/patches/one".into(), "{scratch}/out".into()],
        hidden,
        files: map(&[("patches/one", "patch")]),
        read: vec!["{scratch}/out".into(), node.path("kubelet"), node.path("absent")],
    }))
}

#[test]
fn a_trial_returns_its_output_and_files_and_leaves_no_scratch() {
    let node = Node::new();
    let reply = try_script(&node, "mkdir -p $OUT/deep; cp $1 $OUT/deep/copy; ln -s .. $OUT/loop; echo done");
    let files = map(&[("{scratch}/out/deep/copy", "patch"), (&node.path("kubelet"), "old")]);
    assert_eq!(reply, Reply::Tried(TrialOutput { stdout: "done\n".into(), files }));
    assert!(!Path::new(&node.path("state/trial")).exists());
}

#[test]
fn what_a_trial_writes_in_a_hidden_folder_is_lost() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("skipped: mounting takes root");
    }
    let node = Node::new();
    let (old, new) = (node.path("old"), node.path("new"));
    fs::create_dir(&old).unwrap();
    let reply = try_hiding(&node, &format!("touch {old}/litter {new}/litter && echo written"), vec![old, new.clone()]);
    assert!(matches!(&reply, Reply::Tried(output) if output.stdout == "written\n"), "{reply:?}");
    assert_eq!((node.names_in("old").len(), Path::new(&new).exists()), (0, false));
}

#[test]
fn a_trial_that_fails_or_writes_too_much_says_so_and_leaves_no_scratch() {
    let node = Node::new();
    assert!(error_of(try_script(&node, "echo error: bad patch >&2; exit 1")).ends_with("error: bad patch"));
    assert!(error_of(try_script(&node, "truncate -s 1G $OUT")).contains("too large"));
    assert!(!Path::new(&node.path("state/trial")).exists());
}

#[test]
fn a_program_finds_its_files_in_scratch_and_none_may_lie_outside() {
    let node = Node::new();
    let copy = |name| Op::Run {
        writes: Vec::new(),
        argv: vec!["cp".into(), format!("{{scratch}}/{name}"), node.path("copy")],
        files: map(&[(name, "settings")]),
        undo: Undo::Impossible,
        retry_within_seconds: 0,
    };
    assert!(error_of(node.stage(vec![copy("../config")])).contains("relative path"));
    assert_eq!(node.run(&order(vec![copy("config")])).state, StepState::Committed);
    assert_eq!(node.read("copy"), "settings");
    assert!(!Path::new(&node.path("state/scratch")).exists());
}
