use refit_model::step::Witness;

use super::*;

const OWN: &str = "etc/systemd/system/own.service";
const WANTS: &str = "root/etc/systemd/system/multi-user.target.wants";
const DEFINITION: &str =
    "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\nAlias=other.service\nAlso=idle.service\n";

fn restart(unit: &str) -> Op {
    Op::Refresh { what: Refresh::Restart(unit.into()) }
}

fn reload(unit: &str) -> Op {
    Op::Refresh { what: Refresh::Reload(unit.into()) }
}

fn commands(node: &Node) -> Vec<String> {
    node.host.system.calls.take().into_iter().filter(|call| call.ends_with(".service")).collect()
}

#[test]
fn enablement_and_masks_come_back_with_aliases_companions_and_links_made_by_hand() {
    let node = Node::configurable();
    fs::create_dir(node.at("etc/systemd/system/odd.target.wants")).unwrap();
    symlink("/usr/lib/systemd/system/vendor.service", node.at("etc/systemd/system/odd.target.wants/vendor.service"))
        .unwrap();
    node.put("etc/systemd/system/local.service", DEFINITION);
    let mut to = node.with_files(&[(OWN, DEFINITION)]);
    to.paths.insert(node.at("etc/systemd/system/local.service"), Managed::Masked);
    let units = [
        ("own.service", Enablement::Enabled),
        ("vendor.service", Enablement::Disabled),
        ("local.service", Enablement::Preset),
        ("absent.service", Enablement::Disabled),
    ];
    to.units = units.map(|(unit, enablement)| (unit.to_owned(), enablement)).into();
    let before = node.picture("root");

    node.revert(vec![configure(&to), node.failure()]);
    assert_eq!(node.picture("root"), before);

    node.commit(vec![configure(&to)]);
    assert_eq!(node.names_in(WANTS), ["idle.service", "own.service"]);
    assert_eq!(fs::read_link(node.at("etc/systemd/system/local.service")).unwrap(), Path::new("/dev/null"));
    assert!(!Path::new(&node.at("etc/systemd/system/odd.target.wants")).exists());
    let configured = node.picture("root");
    node.revert(vec![remove_all(), node.failure()]);
    assert_eq!(node.picture("root"), configured);

    fs::remove_file(node.path(&format!("{WANTS}/own.service"))).unwrap();
    ["other", "local"]
        .iter()
        .for_each(|it| fs::remove_file(node.at(&format!("etc/systemd/system/{it}.service"))).unwrap());
    assert_eq!(
        node.drifted(),
        [Item::Path(node.at("etc/systemd/system/local.service")), Item::Unit("own.service".into())]
    );
    node.commit(vec![repair(&to)]);
    assert_eq!(node.picture("root"), configured);

    node.commit(vec![remove_all()]);
    assert_eq!((node.picture("root"), commands(&node)), (before, Vec::new()));
}

#[test]
fn a_unit_that_cannot_be_enabled_or_refreshed_is_refused_by_name() {
    let node = Node::configurable();
    let mut to = Configuration { units: [("absent.service".into(), Enablement::Enabled)].into(), ..Default::default() };
    assert_says(&node.refusal(vec![configure(&to)]), "no unit absent.service");
    to.paths.insert(node.at("etc/systemd/system/absent.service"), Managed::Masked);
    assert_says(&node.refusal(vec![configure(&to)]), "absent.service, which is masked");
    assert_says(&node.refusal(vec![restart("own.service")]), "no unit own.service");
    assert_says(&node.refusal(vec![reload("once.service")]), "cannot reload once.service: it has no ExecReload");
    assert_says(&node.refusal(vec![reload("idle.service")]), "cannot reload idle.service: it is not running");
}

#[test]
fn only_a_long_running_unit_must_stay_up_and_undo_refreshes_it_again() {
    let node = Node::configurable();
    let breaking =
        Configuration { paths: [(node.path("kubelet"), node.file("broken", 0o644))].into(), ..Default::default() };
    let error = node.revert(vec![configure(&breaking), restart("once.service"), restart("vendor.service")]);
    assert_says(&error, "vendor.service did not stay up after its restart: unknown flag");
    assert_eq!(commands(&node), ["Restart once.service", "Restart vendor.service"].repeat(2));

    assert_says(
        &node.revert(vec![configure(&breaking), reload("vendor.service")]),
        "vendor.service failed: unknown flag",
    );
    assert_eq!(commands(&node), ["Reload vendor.service"; 2]);
}

#[test]
fn a_unit_that_goes_with_its_files_or_was_not_running_is_stopped() {
    let node = Node::configurable();
    let to = node.with_files(&[(OWN, DEFINITION)]);
    node.revert(vec![configure(&to), restart("own.service"), restart("idle.service"), node.failure()]);
    assert_eq!(commands(&node)[2..], ["Stop own.service", "Stop idle.service"]);

    node.commit(vec![configure(&to)]);
    node.commit(vec![remove_all(), restart("own.service")]);
    assert_eq!(commands(&node), ["Stop own.service"]);
}

#[test]
fn an_answer_from_an_earlier_boot_is_no_proof() {
    let node = Node::configurable();
    let argv = vec!["echo".to_owned(), "Ready in boot-0".to_owned()];
    let text = "Ready in {boot-id}".to_owned();
    let ready = Op::Expect { what: "it".into(), witness: Witness::Local { argv }, text, within_seconds: 1 };
    node.commit(vec![ready.clone()]);
    node.host.system.boots.set(1);
    assert_says(&node.revert(vec![ready]), "Ready in boot-0");
}
