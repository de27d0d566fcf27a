//! docs/resources.md, made from the definitions and the roles that are installed.

use refit_cluster::Group;
use serde_json::Value;

use super::manifests::{definitions, kind_of, operator, title_of};

const PREFACE: &str = "# Resources

Made from what `refit install` applies; `REFIT_BLESS=1 cargo test --workspace` writes it anew. With `--openshift-api`, the kinds of
`refit.dev` are served in OpenShift's groups instead. A field marked * is required. [operator.md](operator.md),
[releases.md](releases.md), [machines.md](machines.md) and [plans.md](plans.md) say how they are used.
";

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(text).collect()
}

fn type_of(schema: &Value) -> String {
    match text(&schema["type"]) {
        "array" => format!("list of {}", type_of(&schema["items"])),
        "" => "integer or string".to_owned(),
        _ if schema["enum"].is_array() => texts(&schema["enum"]).join(" or "),
        plain => plain.to_owned(),
    }
}

/// `seen` has the objects that have been spelt out, with their paths.
fn rows<'a>(schema: &'a Value, path: &str, seen: &mut Vec<(&'a Value, String)>) -> String {
    let mut table = String::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let (inner, brackets) = if field["items"].is_object() { (&field["items"], "[]") } else { (field, "") };
        let (own, star) =
            (format!("{path}{name}"), if texts(&schema["required"]).contains(&&**name) { " *" } else { "" });
        let like = seen
            .iter()
            .find(|(fields, _)| *fields == &inner["properties"])
            .map(|(_, it)| format!(" The fields are those of `{it}`."));
        let meaning = format!("{}{}", text(&field["description"]), like.as_deref().unwrap_or_default());
        table += &format!("| `{own}`{star} | {} | {} |\n", type_of(field), meaning.trim());
        if like.is_none() && inner["properties"].is_object() {
            seen.push((&inner["properties"], own.clone()));
            table += &rows(inner, &format!("{own}{brackets}."), seen);
        }
    }
    table
}

fn rights(role: &Value) -> String {
    let rows = role["rules"].as_array().into_iter().flatten().map(|rule| {
        let groups =
            Vec::from_iter(texts(&rule["apiGroups"]).into_iter().map(|it| if it.is_empty() { "core" } else { it }));
        let resources = [texts(&rule["resources"]), texts(&rule["nonResourceURLs"])].concat();
        let cells = [groups, resources, texts(&rule["resourceNames"]), texts(&rule["verbs"])].map(|it| it.join(", "));
        format!("| {} |\n", cells.join(" | "))
    });
    format!(
        "\n### {}\n\n| groups | resources | only these names | verbs |\n|---|---|---|---|\n{}",
        title_of(role),
        String::from_iter(rows)
    )
}

#[test]
fn the_page_of_resources_is_current() {
    let mut page = PREFACE.to_owned();
    for definition in definitions(Group::Refit).unwrap() {
        let (spec, version) = (&definition["spec"], &definition["spec"]["versions"][0]);
        let schema = &version["schema"]["openAPIV3Schema"];
        let [kind, group, version, scope, about] =
            [&spec["names"]["kind"], &spec["group"], &version["name"], &spec["scope"], &schema["description"]]
                .map(text);
        page += &format!(
            "\n## {kind}\n\n`{group}/{version}`, scope {scope}. {about}\n\n| field | type | meaning |\n|---|---|---|\n"
        );
        page += &rows(schema, "", &mut Vec::new());
    }
    page += "\n## Roles\n\nAll but `refit-jobs` are the operator's. [security.md](security.md#the-operator) gives the reasons.\n";
    page.extend(operator("system-upgrade").unwrap().iter().filter(|it| kind_of(it).ends_with("Role")).map(rights));
    refit_lab::assert_current("docs/resources.md", &page);
}
