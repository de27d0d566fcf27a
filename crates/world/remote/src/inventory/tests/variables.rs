use super::*;
use crate::Secret;

const VAULT: &[u8] = b"$ANSIBLE_VAULT;1.1;AES256\n3031\n";

fn password(inventory: &Inventory, host: &str) -> Result<Option<Secret>, InventoryError> {
    match inventory.login(host).unwrap().sudo {
        Sudo::Allowed { password } => password,
        Sudo::RuledOut(error) => Err(error),
    }
}

#[test]
fn each_level_overrides_those_before_it() {
    let levels = [
        ("hosts", "[all:vars]\nansible_user="),
        ("hosts", "[z_parent:vars]\nansible_user="),
        ("hosts", "[child:vars]\nansible_user="),
        ("hosts", "[sibling:vars]\nansible_user="),
        ("hosts", "[a_sibling:vars]\nansible_group_priority=2\nansible_user="),
        ("group_vars/all/one.yml", "ansible_user: "),
        ("group_vars/all/two/deeper", "ansible_user: "),
        ("group_vars/z_parent.yaml", "ansible_user: "),
        ("group_vars/child", "ansible_user: "),
        ("hosts", "[child]\nn1 ansible_user="),
        ("host_vars/n1.yml", "ansible_user: "),
    ];
    let mut hosts =
        "[child]\nn1\n[sibling]\nn1\n[a_sibling]\nn1\n[z_parent:children]\nchild\nsibling\na_sibling\n".to_owned();
    let mut files = vec![("group_vars/all/zz.yml~", "{".to_owned()), ("group_vars/unused.yml", "{".to_owned())];
    for (level, (file, text)) in levels.into_iter().enumerate() {
        let text = format!("{text}u{level}\n");
        if file == "hosts" {
            hosts.insert_str(0, &text);
            hosts.push_str("[all]\n");
        } else {
            files.push((file, text));
        }
        let mut all: Vec<_> = files.iter().map(|(file, text)| (*file, text.as_bytes())).collect();
        all.push(("hosts", hosts.as_bytes()));
        assert_eq!(target(&read(&all).unwrap(), "n1").user, Some(format!("u{level}")), "{file}");
    }
}

#[test]
fn old_aliases_and_references_resolve() {
    let inventory = parse(
        "n1.lan ansible_ssh_host='{{ inventory_hostname_short }}.{{zone}}' ansible_ssh_port=23 ansible_port=24
         [all:vars]
         zone={{ site }}.example
         site=east
         unused={{ lookup('env', 'X') }}
         ansible_ssh_user=old
         ansible_private_key_file=~/.ssh/id
         ansible_ssh_extra_args=-C\u{a0}-x
         ansible_ssh_common_args=-4
         ansible_sudo_pass=hunter2 #1",
    )
    .unwrap();
    let expected = SshTarget {
        address: "n1.east.example".into(),
        port: Some(23),
        user: Some("old".into()),
        key_file: Some(std::env::home_dir().unwrap().join(".ssh/id")),
        args: vec!["-4".into(), "-C".into(), "-x".into()],
        bastion: None,
    };
    assert_eq!(target(&inventory, "n1.lan"), expected);
    assert_eq!(password(&inventory, "n1.lan"), Ok(Some(Secret::new("hunter2 #1"))));
    assert!(!format!("{inventory:?} {:?}", inventory.login("n1.lan")).contains("hunter2"));
}

#[test]
fn a_yaml_password_keeps_its_spelling() {
    for (written, meant) in [("007", "007"), ("no", "no"), ("'null'", "null"), ("!unsafe '{{x}}'", "{{x}}")] {
        let inventory = parse(&format!("all:\n  hosts:\n    n1:\n      ansible_become_password: {written}")).unwrap();
        assert_eq!(password(&inventory, "n1"), Ok(Some(Secret::new(meant))));
    }
}

#[test]
fn a_faulty_variable_fails_only_its_own_host() {
    for (vars, expected) in [
        ("ansible_connection=docker", "hosts:2: ansible_connection is \"docker\""),
        ("ansible_port=70000", "hosts:2: ansible_port is not a port"),
        ("ansible_host=-oProxyCommand", "is not a host name"),
        ("ansible_host='a$(b)'", "is not a host name"),
        ("ansible_host=a:22", "any port as ansible_port"),
        ("ansible_user='a b'", "is not a user name"),
        ("ansible_user='{{ a | upper }}'", "ansible_user of bad is a template"),
        ("ansible_user={{a}}", "depends on a, which the inventory does not define"),
        ("ansible_user={{a}} a={{ansible_user}}", "refers to itself"),
        ("ansible_ssh_common_args='-o ProxyCommand=ssh jump'", "whole ssh options"),
        ("ansible_ssh_common_args='-C -o'", "whole ssh options"),
    ] {
        let inventory = parse(&format!("good\nbad {vars}")).unwrap();
        assert!(inventory.login("good").is_ok());
        assert_says(&inventory.login("bad").unwrap_err(), expected);
    }
}

#[test]
fn vaults_matter_only_to_what_depends_on_them() {
    let inventory = read(&[
        ("hosts", b"plain\nin-file ansible_become_pass={{vault_pass}}\ninline ansible_user={{token}}"),
        ("group_vars/all/vault.yml", VAULT),
        ("group_vars/all/vars.yml", b"token: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  3031\n"),
    ])
    .unwrap();
    assert_eq!(password(&inventory, "plain"), Ok(None));
    assert_says(&password(&inventory, "in-file").unwrap_err(), "vault.yml, a file encrypted with Ansible Vault");
    assert_says(&inventory.login("inline").unwrap_err(), "depends on token, which is encrypted with Ansible Vault");
}

#[test]
fn another_become_method_or_none_rules_sudo_out() {
    let inventory = parse("a ansible_become_method=su\nb ansible_become=False\nc ansible_become=yes").unwrap();
    assert_says(&password(&inventory, "a").unwrap_err(), "hosts:1: ansible_become_method is \"su\"");
    assert_says(&password(&inventory, "b").unwrap_err(), "hosts:2: ansible_become is false");
    assert_eq!(password(&inventory, "c"), Ok(None));
}

#[test]
fn a_bastion_serves_the_hosts_that_name_no_jump_host() {
    let inventory = parse("a\nb ansible_ssh_common_args='-J other'\nbastion ansible_host=192.0.2.1").unwrap();
    assert_eq!(inventory.host_names(), ["a", "b"]);
    assert_eq!(target(&inventory, "a").bastion.unwrap().address, "192.0.2.1");
    assert_eq!(target(&inventory, "b").bastion, None);
}

#[test]
fn hosts_whose_arguments_relax_key_checks_are_listed() {
    let inventory = parse(
        r#"default
           strict ansible_ssh_common_args=-oStrictHostKeyChecking=yes ansible_ssh_extra_args=-oStrictHostKeyChecking=no
           off ansible_ssh_common_args='-o StrictHostKeyChecking=no'
           new ansible_ssh_extra_args='-o "stricthostkeychecking accept-new"'"#,
    );
    assert_eq!(inventory.unwrap().hosts_with_unchecked_keys(), ["off", "new"]);
}
