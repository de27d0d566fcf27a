//! A unit's command line and variables, from `systemctl show` and its environment files.

use std::collections::BTreeMap;

use refit_model::host::Unit;

/// `None` if it starts nothing, as a unit that does not exist. The files outrank the unit's own variables.
pub fn parse(shown: &str, files: &str) -> Option<Unit> {
    let property = |name| shown.lines().find_map(|line| line.strip_prefix(name)).filter(|value| !value.is_empty());
    let (_, command) = property("ExecStart=")?.split_once("argv[]=")?;
    let command = command.split_once(" ; ignore_errors=").map_or(command, |(command, _)| command);

    let own = property("Environment=").and_then(shlex::split).unwrap_or_default();
    let files = files.replace(['\r', '\u{feff}'], "").replace("\\\n", "");
    let assignments = own.iter().map(String::as_str).chain(files.lines());
    let environment: BTreeMap<_, _> = assignments.filter_map(assignment).collect();

    // systemd shows no quotes of its own, so any that are left belong to a shell.
    let words = expand(command, &environment).replace(['"', '\'', '\\'], "");
    Some(Unit {
        words: words.split_whitespace().map(str::to_owned).collect(),
        environment,
        user: property("User=").map(str::to_owned),
        working_folder: property("WorkingDirectory=").map(|folder| folder.trim_start_matches(['!', '-']).to_owned()),
    })
}

fn assignment(line: &str) -> Option<(String, String)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim().trim_start_matches("export ");
    name.chars().all(is_of_a_name).then(|| (name.to_owned(), value.trim().trim_matches(['"', '\'']).to_owned()))
}

fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let braced = part.strip_prefix('{').and_then(|part| part.split_once('}'));
        let (name, rest) =
            braced.unwrap_or_else(|| part.split_at(part.find(|c| !is_of_a_name(c)).unwrap_or(part.len())));
        expanded.extend([variables.get(name).map_or("", String::as_str), rest]);
    }
    expanded
}

fn is_of_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_come_from_the_unit_and_its_files_also_within_a_shell() {
        let shown = "ExecStart={ path=/bin/bash ; argv[]=/bin/bash -c GOMAXPROCS=$(nproc) /usr/bin/etcd \
            --name=\"${ETCD_NAME}\" $MORE ; ignore_errors=no ; pid=0 }\nEnvironment=ETCD_NAME=own \"A=b c\"\nUser=etcd\n";
        let file = "\u{feff}ETCD_NAME=\"one\"\r\n\r\n#ETCD_NAME=two\r\n MORE = '--a=1 \\\r\n--b'\r\n";
        let unit = parse(shown, file).unwrap();
        assert_eq!(unit.words[3..], ["/usr/bin/etcd", "--name=one", "--a=1", "--b"]);
        assert_eq!((&*unit.environment["A"], unit.user.as_deref()), ("b c", Some("etcd")));
        assert_eq!(parse("Environment=\nUser=\n", ""), None);
    }
}
