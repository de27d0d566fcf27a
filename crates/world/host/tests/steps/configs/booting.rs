use super::*;

const STAND_INS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../lab/standins");
const OWN_ARGUMENTS: &str = "ro quiet console=tty0";

fn with_grubby() -> Node {
    let node = Node::configurable();
    ["boot/arguments", "proc/cmdline"].iter().for_each(|path| node.put(path, OWN_ARGUMENTS));
    node.add_tool("grubby", &format!(r#"exec bash {STAND_INS}/grubby "$@""#));
    node.add_tool("boot", r#"cp "$ROOT/boot/arguments" "$ROOT/proc/cmdline""#);
    node
}

fn with_images(tool: &str) -> Node {
    let node = Node::configurable();
    let transport = if tool == "bootc" { "" } else { "ostree-image-signed:docker://" };
    node.put("deployments/booted", &format!("first\n{transport}example/os:old\n{OWN_ARGUMENTS}\n"));
    node.put("proc/cmdline", OWN_ARGUMENTS);
    node.put("run/ostree-booted", "");
    for name in [tool, "ostree", "boot"] {
        node.add_tool(name, &format!(r#"exec bash {STAND_INS}/image-host {name} "$@""#));
    }
    node
}

fn with_arguments(arguments: &str) -> Configuration {
    Configuration { kernel_arguments: arguments.split(' ').map(String::from).collect(), ..Configuration::default() }
}

fn with_image(image: &str) -> Configuration {
    Configuration { os_image: Some(image.to_owned()), ..Configuration::default() }
}

fn reboot() -> Op {
    Op::Reboot { unit: "kubelet".into(), within_seconds: 120 }
}

impl Node {
    fn command_line(&self) -> String {
        self.text("proc/cmdline").trim().to_owned()
    }

    fn image(&self) -> String {
        self.text("deployments/booted").lines().nth(1).unwrap().to_owned()
    }
}

#[test]
fn arguments_replace_the_old_configurations_and_leave_the_hosts_own() {
    for new_node in [with_grubby, || with_images("rpm-ostree")] {
        let node = new_node();
        node.commit(vec![configure(&with_arguments("console=ttyS0 size=1G pages=4 size=2M pages=8")), reboot()]);
        let first = format!("{OWN_ARGUMENTS} console=ttyS0 size=1G pages=4 size=2M pages=8");
        assert_eq!((node.command_line(), node.drifted()), (first.clone(), Vec::new()));

        node.revert(vec![configure(&with_arguments("nosmt")), node.failure(), reboot()]);
        node.boot();
        assert_eq!((node.command_line(), node.host.system.boots.get()), (first.clone(), 2));
        node.revert(vec![configure(&with_arguments("nosmt")), reboot(), node.failure()]);
        assert_eq!((node.command_line(), node.host.system.boots.get()), (first, 4));

        node.commit(vec![remove_all(), reboot()]);
        assert_eq!(node.command_line(), OWN_ARGUMENTS);
    }
}

#[test]
fn an_argument_that_was_removed_by_hand_is_drift_and_is_repaired() {
    let (node, to) = (with_grubby(), with_arguments("nosmt a=1"));
    node.commit(vec![configure(&to), reboot()]);
    node.put("boot/arguments", "ro a=1");
    node.boot();
    assert_says(&node.refusal(vec![configure(&to)]), "missing expected kernel arguments: [nosmt]");
    node.commit(vec![repair(&to), reboot()]);
    assert_eq!(node.command_line(), "ro nosmt a=1");
}

#[test]
fn a_boot_loader_that_heeds_nobody_costs_one_reboot_each_way() {
    let node = with_grubby();
    node.add_tool("boot", "");
    assert_says(&node.revert(vec![configure(&with_arguments("nosmt")), reboot()]), "missing expected kernel arguments");
    assert_eq!((node.text("boot/arguments").trim(), node.host.system.boots.get()), (OWN_ARGUMENTS, 2));
}

#[test]
fn an_image_is_downloaded_first_undone_with_no_network_and_left_for_the_original() {
    for tool in ["rpm-ostree", "bootc"] {
        let (node, to) = (with_images(tool), with_image("example/os:new"));
        let old = node.image();
        assert_eq!(node.stage(vec![configure(&to), reboot()]), Reply::Done);
        assert_says(&node.text("deployments/pulled"), "example/os:new");
        node.boot();
        assert_eq!(node.image(), old, "{tool}");
        node.revert(vec![configure(&to), node.failure(), reboot()]);
        node.boot();
        assert_eq!(node.image(), old, "{tool}");

        let cut_off = node.script("touch root/deployments/offline; false", Undo::RestoreFiles(Vec::new()), 0);
        node.revert(vec![configure(&to), reboot(), cut_off]);
        assert_eq!((node.image(), node.host.system.boots.get()), (old.clone(), 2 + 3), "{tool}");
        fs::remove_file(node.at("deployments/offline")).unwrap();

        node.commit(vec![configure(&to), reboot()]);
        assert_eq!((node.image(), node.drifted()), (old.replace(":old", ":new"), Vec::new()), "{tool}");
        node.commit(vec![remove_all(), reboot()]);
        assert_eq!(node.image(), old, "{tool}");
    }
}

#[test]
fn another_image_is_drift() {
    let node = with_images("rpm-ostree");
    node.commit(vec![configure(&with_image("example/os:old"))]);
    node.put("deployments/booted", "other\nostree-unverified-registry:example/os:other\nro\n");
    assert_eq!(
        node.audit().drift[0].message,
        r#"expected target osImageURL "example/os:old", have "example/os:other""#
    );
}

#[test]
fn what_the_host_cannot_boot_is_refused_by_name() {
    let refusal = |node: Node, to| node.refusal(vec![configure(&to), reboot()]);
    assert_says(&refusal(Node::configurable(), with_arguments("nosmt")), "need grubby or rpm-ostree");
    assert_says(&refusal(with_images("bootc"), with_arguments("nosmt")), "need grubby or rpm-ostree");
    assert_says(&refusal(with_grubby(), with_image("example/os:new")), "needs bootc or rpm-ostree");
    assert_says(&refusal(with_grubby(), with_arguments("a=b&c")), "grubby cannot set");
    assert_says(&refusal(with_images("bootc"), with_image("example/absent")), "cannot pull example/absent");
    let node = with_images("rpm-ostree");
    node.put("deployments/staged", "foreign\nexample/os:other\nro\n");
    assert_says(&refusal(node, with_arguments("nosmt")), "would start the snapshot foreign");
}
