//! Ansible's YAML format, also written as JSON, and what `ansible-inventory --list` prints.

use std::{path::Path, sync::Arc};

use super::{
    error::{InventoryError, Place},
    layout::{ALL, Layout},
    vars::{Value, Vars},
    yaml_tree::{self, Content, Node},
};

pub fn parse(file: &Arc<Path>, text: &str) -> Result<Layout, InventoryError> {
    let mut layout = Layout::new();
    let root = yaml_tree::parse(file, text)?;
    let (meta, groups): (Vec<_>, Vec<_>) = root.entries("an inventory")?.iter().partition(|top| &*top.key == "_meta");
    for group in groups {
        if &*group.key == "plugin" && matches!(group.value.content, Content::Scalar(_)) {
            let next_step = "export it with `ansible-inventory --list`, and give refit the result";
            return Err(group.place.error("refit runs no inventory plugin", next_step));
        }
        add_group(&mut layout, &group.key, Some(&group.value))?;
    }
    for meta in meta {
        for hostvars in meta.value.entries("_meta")?.iter().filter(|entry| &*entry.key == "hostvars") {
            add_hosts(&mut layout, ALL, &hostvars.value)?;
        }
    }
    Ok(layout)
}

fn add_group(layout: &mut Layout, name: &str, body: Option<&Node>) -> Result<(), InventoryError> {
    layout.group_mut(name);
    let Some(body) = body else { return Ok(()) };
    for entry in body.entries(&format!("the group {name:?}"))? {
        match &*entry.key {
            "hosts" => add_hosts(layout, name, &entry.value)?,
            "vars" => layout.group_mut(name).inline.extend(entry.value.vars()?),
            "children" => {
                for child in members(&entry.value)? {
                    layout.add_child(name, child.name, child.place)?;
                    add_group(layout, child.name, child.body)?;
                }
            }
            _ => {
                let cause = format!("the group {name:?} has a key that is none of hosts, children and vars");
                return Err(entry.place.error(cause, "indent it under one of them"));
            }
        }
    }
    Ok(())
}

fn add_hosts(layout: &mut Layout, group: &str, hosts: &Node) -> Result<(), InventoryError> {
    members(hosts)?.into_iter().try_for_each(|host| {
        let vars = host.body.map_or(Ok(Vars::new()), Node::vars)?;
        layout.add_hosts(group, host.name, vars, host.place)
    })
}

struct Member<'a> {
    name: &'a str,
    place: &'a Place,
    body: Option<&'a Node>,
}

/// Hosts and children come as a mapping, a list of names, or one name.
fn members<'a>(node: &'a Node) -> Result<Vec<Member<'a>>, InventoryError> {
    let bare_name = |node: &'a Node| match &node.content {
        Content::Scalar(Value::Text(name)) => Ok(Member { name, place: &node.place, body: None }),
        _ => Err(node.place.error("this is not a name", "write each as `name:`, without a dash")),
    };
    match &node.content {
        Content::Scalar(Value::Null) => Ok(Vec::new()),
        Content::Scalar(_) => Ok(vec![bare_name(node)?]),
        Content::List(items) => items.iter().map(bare_name).collect(),
        Content::Map(entries) => Ok(entries
            .iter()
            .map(|entry| Member { name: &entry.key, place: &entry.place, body: Some(&entry.value) })
            .collect()),
    }
}
