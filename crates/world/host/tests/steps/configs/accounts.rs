use super::*;

const KEYS: &str = "home/core/.ssh/authorized_keys.d/ignition";

fn with_account(node: &Node, keys: &str, hash: &str) -> Configuration {
    Configuration { ssh_keys: Some(node.blob(keys)), password_hash: Some(node.blob(hash)), ..Configuration::default() }
}

#[test]
fn keys_and_the_password_are_set_and_come_back() {
    for has_keys in [false, true] {
        let node = Node::configurable();
        if has_keys {
            node.put(KEYS, "original");
        }
        let (before, to) = (node.picture("root"), with_account(&node, "ssh-ed25519 new\n", "$6$new"));
        node.revert(vec![configure(&to), node.failure()]);
        assert_eq!(node.picture("root"), before);

        node.commit(vec![configure(&to)]);
        assert_eq!(node.text(KEYS), "ssh-ed25519 new\n");
        assert_says(&node.text("etc/shadow"), "core:$6$new:");
        let describe = |path: &str| fs::metadata(node.at(path)).map(|it| (it.uid(), it.mode() & 0o777)).unwrap();
        let core = describe("home/core").0;
        assert_eq!(describe(KEYS), (core, 0o600));
        assert!(has_keys || describe("home/core/.ssh") == (core, 0o700));

        node.put(KEYS, "ssh-ed25519 added\n");
        assert_eq!(node.drifted(), [Item::SshKeys]);
        node.commit(vec![repair(&Configuration::default())]);
        assert_eq!(node.picture("root"), before);
    }
}

#[test]
fn no_link_below_the_home_is_followed() {
    for link in ["home/core/.ssh", "home/core/.ssh/authorized_keys.d", KEYS] {
        let node = Node::configurable();
        fs::create_dir_all(Path::new(&node.at(link)).parent().unwrap()).unwrap();
        symlink(node.at(if link == KEYS { "etc/group" } else { "etc" }), node.at(link)).unwrap();
        let (before, ops) = (node.picture("root"), vec![configure(&with_account(&node, "key", "$6$new"))]);
        assert_says(&node.refusal(ops.clone()), &format!("{link} is a link"));
        assert_eq!((node.run_staged(ops).state, node.picture("root")), (StepState::Reverted, before));
    }
}

#[test]
fn keys_that_would_not_work_are_refused_unless_the_configuration_sees_to_it() {
    let node = Node::configurable();
    let (mut to, good) = (with_account(&node, "key", "$6$new"), node.text("etc/ssh/sshd_config"));
    node.put("etc/ssh/sshd_config", "AuthorizedKeysFile .ssh/authorized_keys\n");
    assert_says(&node.refusal(vec![configure(&to)]), "sshd would not read");
    to.paths = node.with_files(&[("etc/ssh/sshd_config", "Port 22\n")]).paths;
    assert_says(&node.revert(vec![configure(&to)]), "sshd would not read");
    to.paths = node.with_files(&[("etc/ssh/sshd_config", &good)]).paths;
    node.commit(vec![configure(&to)]);

    let other = with_account(&node, "other", "$6$new");
    fs::set_permissions(node.at("home/core/.ssh"), Permissions::from_mode(0o777)).unwrap();
    assert_says(&node.refusal(vec![configure(&other)]), "sshd would ignore keys");
    node.put("etc/passwd", "");
    assert_says(&node.refusal(vec![configure(&other)]), "this host has no user core");
}

#[test]
fn a_hash_is_in_no_error_and_cannot_reach_another_user() {
    let node = Node::configurable();
    assert_says(&node.refusal(vec![configure(&with_account(&node, "", "x\nroot:y"))]), "holds a colon");
    let error = node.revert(vec![configure(&with_account(&node, "", "$6$refused"))]);
    assert_says(&error, "cannot set the password of core: chpasswd failed");
    assert!(!error.contains("$6$"), "{error}");
}
