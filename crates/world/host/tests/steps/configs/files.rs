use refit_model::rehearsal::Rehearsal;

use super::*;

/// A file with all kinds of attributes, and a link to it.
fn with_originals() -> Node {
    let node = Node::configurable();
    node.put("etc/file", "original");
    rustix::fs::setxattr(node.at("etc/file"), "user.note", b"kept", rustix::fs::XattrFlags::empty()).ok();
    fs::set_permissions(node.at("etc/file"), Permissions::from_mode(0o4710)).unwrap();
    symlink("file", node.at("etc/link")).unwrap();
    node
}

#[test]
fn originals_come_back_after_any_number_of_configurations() {
    let node = with_originals();
    let before = node.picture("root");
    let files = |content| node.with_files(&[("etc/file", content), ("etc/link", "no link"), ("opt/a/b/new", content)]);
    let inode = || fs::metadata(node.at("etc/link")).unwrap().ino();

    node.commit(vec![configure(&files("first"))]);
    let (new, core) = (fs::metadata(node.at("opt/a/b/new")).unwrap(), fs::metadata(node.at("home/core")).unwrap());
    assert_eq!((new.uid(), new.gid(), new.mode() & 0o7777), (core.uid(), core.gid(), 0o644));
    assert_eq!(fs::metadata(node.at("opt/a")).unwrap().mode() & 0o7777, 0o755);
    let unchanged = inode();
    node.commit(vec![configure(&files("second"))]);
    assert_eq!((node.text("etc/file").as_str(), inode()), ("second", unchanged));
    assert_eq!(node.audit(), Audit { configuration: files("second"), ..Audit::default() });

    node.commit(vec![remove_all()]);
    assert_eq!(node.picture("root"), before);
    assert_eq!(node.names_in("state/machine/originals"), [""; 0]);
}

#[test]
fn a_file_cannot_move_to_its_other_name() {
    let node = with_originals();
    symlink("../etc", node.at("usr/etc")).unwrap();
    node.commit(vec![configure(&node.with_files(&[("etc/file", "new")]))]);
    assert_says(&node.refusal(vec![configure(&node.with_files(&[("usr/etc/file", "new")]))]), "are one file here");
}

#[test]
fn a_config_under_which_the_host_keeps_rebooting_is_undone() {
    let node = with_originals();
    let ops = vec![configure(&node.with_files(&[("etc/file", "watchdog")])), Op::Linger { seconds: 60 }];
    assert_eq!(node.stage(ops.clone()), Reply::Done);
    let (order, boots) = (order(ops), &node.host.system.boots);
    node.start(&order);
    while node.host.journal().unwrap().active().is_some() {
        assert!(boots.replace(boots.get() + 1) < 10, "it reboots for ever");
        let mut runner = Runner::new(&node.host).unwrap();
        for _ in 0..5 {
            runner.advance(&node.host).unwrap();
        }
    }
    assert_says(node.host.journal().unwrap().steps[&order.step.id].error.as_ref().unwrap(), "keeps rebooting");
    assert_eq!(node.text("etc/file"), "original");
}

#[test]
fn a_folder_that_refit_has_made_stays_once_it_holds_something_else() {
    let node = Node::configurable();
    node.commit(vec![configure(&node.with_files(&[("opt/a/new", "")]))]);
    node.put("opt/other", "");
    node.commit(vec![remove_all()]);
    assert_eq!(node.names_in("root/opt"), ["other"]);
}

#[test]
fn a_later_failure_brings_back_the_host_and_its_record() {
    let node = with_originals();
    let first = node.with_files(&[("etc/file", "first"), ("opt/first/new", "")]);
    let second = node.with_files(&[("etc/link", "second"), ("opt/second/new", "")]);
    for to in [first, second] {
        let before = (node.picture("root"), node.picture("state/machine"));
        node.revert(vec![configure(&to), node.failure()]);
        assert_eq!((node.picture("root"), node.picture("state/machine")), before);
        node.commit(vec![configure(&to)]);
    }
}

#[test]
fn a_host_with_another_configuration_than_the_plan_assumes_is_refused() {
    let node = Node::configurable();
    let (first, second) = (node.with_files(&[("etc/a", "1")]), node.with_files(&[("etc/a", "2")]));
    let from_nothing = |to: &Configuration| {
        vec![Op::Configure { to: to.clone(), from: Some(Configuration::default().fingerprint()), repairs: false }]
    };
    node.commit(from_nothing(&first));
    node.commit(from_nothing(&first));
    assert_says(&node.refusal(from_nothing(&second)), "this host has rendered, which is not what the plan");
    assert_says(&node.run_staged(from_nothing(&second)).error.unwrap(), "not what the plan");
    assert_eq!(node.text("etc/a"), "1");
}

#[test]
fn drift_is_refused_until_it_is_repaired_and_only_public_text_is_shown() {
    let node = Node::configurable();
    let names = ["etc/public", "etc/secret", "etc/hidden", "closed/file", "etc/large", "etc/mode", "etc/gone"];
    let mut to = node.with_files(&names.map(|name| (name, "managed")));
    to.paths.insert(node.at("etc/secret"), node.file("managed", 0o600));
    node.commit(vec![configure(&to)]);
    names[..4].iter().for_each(|name| node.put(name, "edited"));
    node.put("etc/large", &"x".repeat((64 << 10) + 1));
    for (name, mode) in [("etc/secret", 0o644), ("etc/hidden", 0o600), ("closed", 0o700), ("etc/mode", 0o666)] {
        fs::set_permissions(node.at(name), Permissions::from_mode(mode)).unwrap();
    }
    fs::remove_file(node.at("etc/gone")).unwrap();
    node.put("run/machine-config-daemon-force", "");

    let audit = node.audit();
    assert_eq!((audit.drift.len(), audit.forced), (names.len(), true));
    let shown: Vec<_> = audit.drift.into_iter().filter_map(|drift| Some((drift.item, drift.found?))).collect();
    assert_eq!(shown, [(Item::Path(node.at("etc/public")), "edited".to_owned())]);
    assert_says(
        &node.refusal(vec![configure(&to)]),
        &format!("content mismatch for file {:?}", node.at("closed/file")),
    );

    node.commit(vec![repair(&to)]);
    assert_eq!(node.audit(), Audit { configuration: to, ..Audit::default() });
}

#[test]
fn what_cannot_be_written_is_refused_by_name() {
    let node = with_originals();
    let refusal = |path: &str| node.refusal(vec![configure(&node.with_files(&[(path, "")]))]);
    assert_says(&refusal("etc/ssh"), "etc/ssh: a folder is in the way");
    assert_says(&refusal("etc/file/below"), "etc/file, which is no folder, is in the way");
    assert_says(&refusal("etc/../escape"), "give an absolute path");
    assert_says(&refusal("etc/systemd/system/refit-step.service.d/off.conf"), "is refit's own");
    let nested = node.with_files(&[("new", ""), ("new/below", "")]);
    assert_says(&node.refusal(vec![configure(&nested)]), "the configuration's own");

    let owned =
        Managed::File { content: node.blob(""), mode: 0o644, user: Owner::Name("ghost".into()), group: Owner::Id(0) };
    let to = Configuration { paths: [(node.at("etc/new"), owned)].into(), ..Configuration::default() };
    assert_says(&node.refusal(vec![configure(&to)]), "this host has no user ghost");
    fs::remove_dir(node.at("run/systemd/system")).unwrap();
    assert_says(&refusal("etc/new"), "needs systemd");
}

#[test]
fn an_unwritable_path_has_one_error_whichever_folders_exist() {
    let node = Node::configurable();
    node.put("locked/other", "");
    let chattr =
        |flag| Command::new("chattr").args(["-R", flag, &node.at("locked")]).status().is_ok_and(|it| it.success());
    if !chattr("+i") {
        return eprintln!("nothing can be made immutable here, so that goes untested");
    }
    let reply = node.stage(vec![configure(&node.with_files(&[("locked/a/b", "")]))]);
    assert!(chattr("-i"));
    let expected = format!("cannot change {}: {} has the immutable flag", node.at("locked/a/b"), node.at("locked"));
    assert_eq!(error_of(reply), expected);
}

#[test]
fn a_rehearsal_reads_the_hosts_record_and_finds_every_obstacle() {
    let mut node = Node::configurable();
    node.commit(vec![configure(&node.with_files(&[("etc/a", "managed")]))]);
    node.put("etc/a", "edited");
    let steps = vec![order(vec![configure(&node.with_files(&[("etc/ssh", "")]))]).step];
    let rehearsal = Rehearsal { steps, state_dir: node.path("state"), ..Rehearsal::default() };
    node.host.state_dir = node.path("visit").into();
    let Reply::Rehearsed(found) = node.host.serve(Request::Rehearse(rehearsal)) else { panic!("it was not rehearsed") };
    assert_eq!(found.obstacles.len(), 2, "{found:?}");
    assert_says(&found.obstacles[1].error, "content mismatch");
}

#[test]
fn with_selinux_each_new_file_and_folder_is_labelled() {
    let node = Node::configurable();
    node.put("sys/fs/selinux/enforce", "1");
    let to = node.with_files(&[("opt/new", "")]);
    assert_says(&node.refusal(vec![configure(&to)]), "needs restorecon");
    node.add_tool("restorecon", r#"echo "${2#"$ROOT"}" >>"$ROOT/labelled""#);
    node.commit(vec![configure(&to)]);
    assert_eq!(node.text("labelled"), "/opt\n/opt/new\n");
}
