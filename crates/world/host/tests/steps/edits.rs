//! Editing a file in place.

use super::*;

fn edit(node: &Node, from: &str, to: &str) -> Op {
    Op::EditFile { path: node.path("manifest"), from: from.into(), to: to.into() }
}

#[test]
fn an_edit_that_is_repeated_changes_the_file_once_and_keeps_its_mode() {
    let node = Node::new();
    fs::write(node.path("manifest"), "image: etcd:3.5.2\n").unwrap();
    fs::set_permissions(node.path("manifest"), Permissions::from_mode(0o640)).unwrap();
    let entry = node.run(&order(vec![edit(&node, "3.5.2", "3.5.26"); 2]));
    assert_eq!((entry.state, node.read("manifest").as_str()), (StepState::Committed, "image: etcd:3.5.26\n"));
    assert_eq!(fs::metadata(node.path("manifest")).unwrap().mode() & 0o777, 0o640);
}

#[test]
fn a_later_failure_takes_an_edit_back() {
    let node = Node::new();
    fs::write(node.path("manifest"), "old").unwrap();
    let entry = node.run(&order(vec![edit(&node, "old", "new"), node.replace("kubelet", "broken"), restart()]));
    assert_eq!((entry.state, node.read("manifest").as_str()), (StepState::Reverted, "old"));
}

#[test]
fn staging_refuses_an_edit_whose_text_is_absent_or_ambiguous() {
    let node = Node::new();
    fs::write(node.path("manifest"), "a b b").unwrap();
    assert!(error_of(node.stage(vec![edit(&node, "x", "y")])).contains("\"x\" 0 times"));
    assert!(error_of(node.stage(vec![edit(&node, "b", "y")])).contains("\"b\" 2 times"));
    assert_eq!(node.stage(vec![edit(&node, "x", "a"), edit(&node, "a", "c"), edit(&node, "c", "d")]), Reply::Done);
    assert_eq!(node.read("manifest"), "a b b");
}
