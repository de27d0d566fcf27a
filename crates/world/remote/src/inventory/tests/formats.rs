use super::*;

const INI: &str = r#"# Zürich
[control]
cp[1:2] ansible_user="ops" # the first two
[workers] ; comment
w1:2222 ansible_host=192.0.2.7 note='two words'

[cluster:children]
control  # comment
workers
[cluster:vars]
ansible_ssh_common_args = '-o ProxyJump=jump -o "SetEnv A=b"'
ansible_user=admin # comment
"#;

const YAML: &str = r#"# Zürich
cluster:
  vars:
    ansible_ssh_common_args: >
      -o ProxyJump=jump
      -o "SetEnv A=b"
    ansible_user: admin
  children:
    control:
      hosts:
        cp1: &ops {ansible_user: ops}
        cp2:
          <<: *ops
    workers:
      hosts:
        w1:2222:
          ansible_host: 192.0.2.7
          labels: [a, {b: c}]
"#;

const EXPORTED: &str = r#"{
  "_meta": {"hostvars": {"w1": {"ansible_host": "192.0.2.7", "ansible_port": 2222}}},
  "all": {"children": ["ungrouped", "cluster"]},
  "cluster": {"children": ["control", "workers"],
    "vars": {"ansible_user": "admin", "ansible_ssh_common_args": "-o ProxyJump=jump -o 'SetEnv A=b'"}},
  "control": {"hosts": ["cp1", "cp2"], "vars": {"ansible_user": "ops"}},
  "workers": {"hosts": ["w1"]}
}"#;

#[test]
fn every_format_and_encoding_gives_the_same_hosts() {
    for text in [INI, YAML, EXPORTED] {
        let marked = format!("\u{feff}{text}");
        let encodings: [Vec<u8>; 7] = [
            text.into(),
            marked.clone().into(),
            text.replace('\n', "  \r\n\r\n").into(),
            text.chars().map(|c| c as u8).collect(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ];
        for bytes in encodings {
            let inventory = read(&[("hosts", &bytes)]).unwrap();
            assert_eq!(inventory.group("cluster"), ["cp1", "cp2", "w1"]);
            assert_eq!(inventory.group("workers"), ["w1"]);
            assert_eq!(target(&inventory, "cp2").user.unwrap(), "ops");
            let expected = SshTarget {
                address: "192.0.2.7".into(),
                port: Some(2222),
                user: Some("admin".into()),
                args: ["-o", "ProxyJump=jump", "-o", "SetEnv A=b"].map(String::from).into(),
                ..SshTarget::default()
            };
            assert_eq!(target(&inventory, "w1"), expected);
        }
    }
}

#[test]
fn patterns_expand_to_names_and_a_port() {
    for (pattern, names, port) in [
        ("n[8:10]", "n8 n9 n10", None),
        ("n[08:10].lan:22", "n08.lan n09.lan n10.lan", Some(22)),
        ("n[1:6:2]", "n1 n3 n5", None),
        ("n[:1]", "n0 n1", None),
        ("[a:b]-[1:2]", "a-1 a-2 b-1 b-2", None),
        ("192.0.2.[1:2]", "192.0.2.1 192.0.2.2", None),
        ("2001:db8::1", "2001:db8::1", None),
        ("2001:db8::", "2001:db8::", None),
        ("2001:db8::[a:b]", "2001:db8::a 2001:db8::b", None),
        ("[2001:db8::1]:2222", "2001:db8::1", Some(2222)),
    ] {
        let inventory = parse(pattern).unwrap();
        let hosts = inventory.host_names();
        assert_eq!((hosts.join(" ").as_str(), target(&inventory, &hosts[0]).port), (names, port), "{pattern}");
    }
}

#[test]
fn a_malformed_inventory_names_its_line_and_cause_and_no_password() {
    for (text, expected) in [
        ("", "hosts: it names no hosts"),
        ("[a]\n# n1", "hosts: it names no hosts"),
        ("#!/bin/sh", "dynamic inventory"),
        ("plugin: aws_ec2", "hosts:1: refit runs no inventory plugin"),
        ("$ANSIBLE_VAULT;1.1;AES256\n00", "Ansible Vault"),
        ("n1\n[workers\nn2", "hosts:2: a bracket has no partner"),
        ("[a:kids]", "hosts:1: this is not a section header"),
        ("n1\n[wrkers:vars]\na=b", "hosts:2: there is no group \"wrkers\""),
        ("n1\n[a:children]\nb c", "hosts:3: this is not a group name"),
        ("n1\n[a:children]\nb\n[b:children]\na", "hosts:3: the group \"a\" contains itself"),
        ("n1\n[all:vars]\nansible_become_pass hunter2", "hosts:3: a line in a vars section has no `=`"),
        ("[all]\nansible_become_pass=hunter2", "hosts:2: a variable stands where a host should"),
        ("n1 ansible_become_pass='hunter2", "hosts:1: a quote is not closed"),
        ("n1 ansible_become_pass=my hunter2", "hosts:1: word 3 is not of the form name=value"),
        ("n1\u{a0}ansible_user=a", "hosts:1: the line holds a no-break space"),
        ("n1:ssh", "hosts:1: what follows the colon is not a port"),
        ("n[3:1]", "ends before it begins"),
        ("n[1:3:0]", "stride above 0"),
        ("n[01:100]", "equal length"),
        ("n[1:c]", "two numbers or two letters"),
        ("n[0:18446744073709551615]", "more than 100000 hosts"),
        ("n[1:999][1:999]", "more than 100000 hosts"),
        ("all:\n  vars:\n    ansible_become_pass: hunter2: x", "hosts:3: this is not valid YAML"),
        ("all:\n  vars:\n    ansible_become_pass: *hunter2", "hosts:3: this is not valid YAML"),
        ("all:\n  n1:", "hosts:2: the group \"all\" has a key that is none of"),
        ("all:\n  hosts:\n    n1: hunter2", "hosts:3: variables must be a mapping"),
        ("all:\n  hosts: n1\n---\nall:", "hosts:4: a second YAML document"),
        ("all: &a\n  children: *a", "hosts:2: an alias refers to what contains it"),
    ] {
        assert_says(&parse(text).unwrap_err(), expected);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let chain = |step: fn(usize) -> String, count| (0..count).map(step).collect::<String>();
    let downward = chain(|n| format!("[g{n:04}:children]\ng{:04}\n", n + 1), 5000) + "[g5000]\nn1";
    let upward = chain(|n| format!("[g{:04}:children]\ng{n:04}\n", n + 1), 5000) + "[g0000]\nn1";
    let aliases = chain(|n| format!("a{m}: &a{m} [*a{n}, *a{n}, *a{n}, *a{n}]\n", m = n + 1), 30);
    assert_says(&parse(&downward).unwrap_err(), "nest more than 32 deep");
    assert_says(&parse(&upward).unwrap_err(), "nest more than 32 deep");
    assert_says(&parse(&format!("a0: &a0 x\n{aliases}")).unwrap_err(), "more than 1000000 items");
    assert_says(&parse(&format!("a:\n {}x", "- ".repeat(200))).unwrap_err(), "nests more than 100 deep");
    assert_says(&read(&[("hosts", &vec![b'#'; (16 << 20) + 1])]).unwrap_err(), "larger than 16 MiB");
    assert_says(&read(&[("hosts", b"\x7fELF\0\0")]).unwrap_err(), "not a text file");
    assert_says(&read(&[("hosts/hosts.ini", b"n1")]).unwrap_err(), "this is a folder");
    assert_says(&read(&[]).unwrap_err(), "cannot read it");
}

#[test]
#[ignore = "needs REFIT_DATA, a folder with real inventories under inventories/"]
fn real_inventories_are_read_and_the_notes_beside_them_are_refused() {
    let data = std::env::var_os("REFIT_DATA").expect("REFIT_DATA is not set");
    let mut pending = vec![Path::new(&data).join("inventories")];
    let mut hosts = 0;
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let name = path.file_name().unwrap().to_string_lossy();
        let is_note = name.starts_with("LICENSE") || name.ends_with(".md") || name.ends_with(".txt");
        match Inventory::read(&path) {
            Ok(inventory) => {
                assert!(!is_note, "{name} passed for an inventory");
                for host in inventory.host_names() {
                    hosts += 1;
                    if let Err(error) = inventory.login(&host) {
                        assert_says(&error, "use ssh or local");
                    }
                }
            }
            Err(_) if is_note => {}
            Err(error) => assert_says(&error, "names no hosts"),
        }
    }
    assert!(hosts > 0);
}
