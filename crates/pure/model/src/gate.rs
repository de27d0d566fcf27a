//! A condition on objects in the cluster, which must hold before each node starts.

use std::{fmt, str::FromStr};

use serde_json::Value;

/// `RESOURCE/[NAMESPACE/]NAME:FIELD=VALUE`, such as `volumes.longhorn.io/longhorn-system/*:status.robustness!=degraded`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gate {
    pub objects: Objects,
    field: Vec<Segment>,
    /// With `!=`.
    negated: bool,
    /// Separated by `|`.
    values: Vec<String>,
    text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objects {
    /// As kubectl takes it: `deployments`, `cephcluster`, `volumes.longhorn.io`.
    pub resource: String,
    /// `None` for a cluster-scoped resource, or for all namespaces.
    pub namespace: Option<String>,
    /// `None` for all.
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Segment {
    Key(String),
    /// `[type=Ready]`: the first item of a list that has this value under this key.
    Item {
        key: String,
        value: String,
    },
}

#[derive(Debug, thiserror::Error)]
#[error(
    "expected RESOURCE/[NAMESPACE/]NAME:FIELD=VALUE, such as cephclusters/rook-ceph/*:status.ceph.health=HEALTH_OK"
)]
pub struct InvalidGate;

impl Gate {
    /// Why the gate is closed, given the objects that it names. No object is no proof, and neither is a missing field.
    pub fn obstacle(&self, objects: &[Value]) -> Option<String> {
        if objects.is_empty() {
            return Some("no such object exists".to_owned());
        }
        objects.iter().find_map(|object| {
            let name = object.pointer("/metadata/name").and_then(Value::as_str).unwrap_or_default();
            match self.field.iter().try_fold(object, |value, segment| segment.of(value)).and_then(scalar) {
                None => Some(format!("{name} has no such value")),
                Some(shown) => {
                    (self.values.contains(&shown) == self.negated).then(|| format!("{name} shows {shown:.100}"))
                }
            }
        })
    }
}

impl Segment {
    fn of<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => parent.get(key),
            Self::Item { key, value } => {
                parent.as_array()?.iter().find(|item| item.get(key).and_then(scalar).as_ref() == Some(value))
            }
        }
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

impl FromStr for Gate {
    type Err = InvalidGate;

    fn from_str(text: &str) -> Result<Self, InvalidGate> {
        parse(text.trim()).ok_or(InvalidGate)
    }
}

fn parse(text: &str) -> Option<Gate> {
    let (objects, condition) = text.split_once(':')?;
    let (field, rest) = parse_field(condition.strip_prefix('.').unwrap_or(condition))?;
    let (negated, values) = rest
        .strip_prefix("!=")
        .map(|values| (true, values))
        .or(rest.strip_prefix('=').map(|values| (false, values)))?;
    let values = values.split('|').map(|value| (!value.is_empty()).then(|| value.to_owned())).collect::<Option<_>>()?;
    Some(Gate { objects: parse_objects(objects)?, field, negated, values, text: text.to_owned() })
}

fn parse_objects(text: &str) -> Option<Objects> {
    // These go into a URL.
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    let one_or_all = |part: &str| if part == "*" { Some(None) } else { is_name(part).then(|| Some(part.to_owned())) };
    let (resource, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
        [resource, name] => (resource, "*", name),
        [resource, namespace, name] => (resource, namespace, name),
        _ => return None,
    };
    let resource = is_name(resource).then(|| resource.to_lowercase())?;
    Some(Objects { resource, namespace: one_or_all(namespace)?, name: one_or_all(name)? })
}

/// Returns the rest, from the operator on.
fn parse_field(mut rest: &str) -> Option<(Vec<Segment>, &str)> {
    let mut field = Vec::new();
    loop {
        let (key, after) = rest.split_at(rest.find(['.', '[', '=', '!']).filter(|end| *end > 0)?);
        field.push(Segment::Key(key.to_owned()));
        rest = after;
        if let Some(inside) = rest.strip_prefix('[') {
            let (choice, after) = inside.split_once(']')?;
            let (key, value) = choice.split_once('=')?;
            field.push(Segment::Item { key: key.to_owned(), value: value.to_owned() });
            rest = after;
        }
        match rest.strip_prefix('.') {
            Some(after) => rest = after,
            None => return Some((field, rest)),
        }
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn opens_only_if_every_object_shows_the_value() {
        let volume = |name, robustness, ready| {
            let conditions = json!([{"type": "Other", "status": "False"}, {"type": "Ready", "status": ready}]);
            json!({"metadata": {"name": name}, "status": {"robustness": robustness, "replicas": 3, "conditions": conditions}})
        };
        let volumes = [volume("a", "healthy", "True"), volume("b", "degraded", "True")];
        let obstacle = |condition: &str| format!("volumes/*:{condition}").parse::<Gate>().unwrap().obstacle(&volumes);

        assert_eq!(obstacle("status.robustness=healthy").unwrap(), "b shows degraded");
        assert_eq!(obstacle("status.robustness!=degraded|faulted").unwrap(), "b shows degraded");
        assert_eq!(obstacle("status.typo!=degraded").unwrap(), "a has no such value");
        for open in
            [".status.robustness=healthy|degraded", "status.conditions[type=Ready].status=True", "status.replicas=3"]
        {
            assert_eq!(obstacle(open), None, "{open}");
        }
        assert!("volumes/*:a=b".parse::<Gate>().unwrap().obstacle(&[]).is_some());
    }

    #[test]
    fn refuses_what_is_not_a_gate() {
        for text in [
            "",
            "pods",
            "pods/a",
            "pods/a:b",
            "pods/a:=c",
            "pods/a:b=",
            "pods:b=c",
            "pods/../a:b=c",
            "pods/a?x:b=c",
            "pods/a:b[c=d",
        ] {
            assert!(text.parse::<Gate>().is_err(), "{text}");
        }
    }
}
