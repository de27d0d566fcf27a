//! Ansible's INI format, which is INI only in its section headers.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use super::{
    error::{InventoryError, Place},
    layout::{ALL, Layout, UNGROUPED},
    text::is_blank_or_comment,
    vars::{Value, Var, Vars},
};

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Children,
    Vars,
}

pub fn parse(file: &Arc<Path>, text: &str) -> Result<Layout, InventoryError> {
    let mut layout = Layout::new();
    let (mut group, mut section) = (UNGROUPED, Section::Hosts);
    let mut declared = BTreeSet::from([ALL, UNGROUPED]);
    let mut with_vars = Vec::new();
    for (line, number) in text.lines().map(str::trim).zip(1..).filter(|(line, _)| !is_blank_or_comment(line)) {
        let place = Place::line(file, number);
        if let Some(header) = header(line, &place)? {
            (group, section) = header;
            layout.group_mut(group);
            if section == Section::Vars {
                with_vars.push((group, place));
            } else {
                declared.insert(group);
            }
            continue;
        }
        match section {
            Section::Hosts => {
                let (hosts, vars) = host_line(line, &place)?;
                layout.add_hosts(group, &hosts, vars, &place)?;
            }
            Section::Children => {
                let child = child_line(line, &place)?;
                layout.add_child(group, child, &place)?;
                declared.insert(child);
            }
            Section::Vars => {
                let missing = || place.error("a line in a vars section has no `=`", "write it as name=value");
                layout.group_mut(group).inline.extend([assignment(line, &place).ok_or_else(missing)?]);
            }
        }
    }
    // Ansible refuses this too: a misspelt name would silently lose its variables.
    if let Some((name, place)) = with_vars.iter().find(|(name, _)| !declared.contains(name)) {
        return Err(place.error(format!("there is no group {name:?}"), format!("correct the name, or add [{name}]")));
    }
    Ok(layout)
}

/// `None` also for a host line that starts with a bracket, such as `[a:c].example.com` or `[::1]:2222`.
fn header<'a>(line: &'a str, place: &Place) -> Result<Option<(&'a str, Section)>, InventoryError> {
    let Some((inside, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) else { return Ok(None) };
    if !is_blank_or_comment(rest) || inside.matches(':').count() > 1 {
        return Ok(None);
    }
    let (name, kind) = inside.split_once(':').unwrap_or((inside, "hosts"));
    match (name.trim(), kind.trim()) {
        (name, "hosts") if is_group_name(name) => Ok(Some((name, Section::Hosts))),
        (name, "children") if is_group_name(name) => Ok(Some((name, Section::Children))),
        (name, "vars") if is_group_name(name) => Ok(Some((name, Section::Vars))),
        _ => Err(place.error("this is not a section header", "write [name], [name:children] or [name:vars]")),
    }
}

fn is_group_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c.is_control() || "=:[]\"".contains(c))
}

fn child_line<'a>(line: &'a str, place: &Place) -> Result<&'a str, InventoryError> {
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if is_group_name(name) && is_blank_or_comment(rest) {
        return Ok(name);
    }
    Err(place.error("this is not a group name", "list one group a line under [name:children]"))
}

fn host_line(line: &str, place: &Place) -> Result<(String, Vars), InventoryError> {
    if line.contains('\u{a0}') {
        return Err(place.error("the line holds a no-break space", "type it again as a plain space"));
    }
    let words = shlex::split(line).ok_or_else(|| {
        place.error("a quote is not closed, or the line ends in a backslash", "keep a host on one line")
    })?;
    let mut words = words.into_iter().take_while(|word| !word.starts_with(';'));
    let hosts = words.next().unwrap_or_default();
    let vars = words.zip(2..).map(|(word, position)| {
        assignment(&word, place).ok_or_else(|| {
            let cause = format!("word {position} is not of the form name=value");
            place.error(cause, "leave no space around `=`, and quote a value that has spaces")
        })
    });
    Ok((hosts, vars.collect::<Result<_, _>>()?))
}

fn assignment(text: &str, place: &Place) -> Option<(String, Var)> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.trim().is_empty())?;
    let value = match value.trim() {
        "None" => Value::Null,
        value => Value::Text(python_string(value).as_deref().unwrap_or(value).into()),
    };
    Some((name.trim().to_owned(), Var { value, place: place.clone() }))
}

/// Ansible takes a value for a Python literal if it is one, and else as it stands.
fn python_string(value: &str) -> Option<String> {
    let mut chars = value.chars();
    let quote = chars.next().filter(|first| matches!(first, '"' | '\''))?;
    let mut text = String::new();
    loop {
        match chars.next()? {
            '\\' => match chars.next()? {
                'n' => text.push('\n'),
                't' => text.push('\t'),
                escaped @ ('\\' | '"' | '\'') => text.push(escaped),
                other => text.extend(['\\', other]),
            },
            c if c == quote => return is_blank_or_comment(chars.as_str()).then_some(text),
            c => text.push(c),
        }
    }
}
