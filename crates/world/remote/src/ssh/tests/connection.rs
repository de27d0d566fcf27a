use rustix::process::{Pid, Signal, kill_process};
use tokio::net::TcpSocket;

use super::*;
use crate::Route;

#[tokio::test]
async fn an_unknown_host_key_is_refused_whatever_the_ssh_config_says() {
    let server = Server::start();
    server.write("known_hosts", "");
    assert_fails(reach(&server.ssh()).await, &["UntrustedKey", "host key is known for [127.0.0.1]"]);
    let lax = server.ssh_with("ansible_ssh_extra_args=-oStrictHostKeyChecking=no", Options::default());
    reach(&lax).await.unwrap();
}

#[tokio::test]
async fn a_changed_host_key_is_refused() {
    let server = Server::start();
    server.write("known_hosts", &format!("[127.0.0.1]:{} {}", server.port, server.text_of("user_key.pub")));
    assert_fails(reach(&server.ssh()).await, &["UntrustedKey", "has changed", "known_hosts:1"]);
}

#[tokio::test]
async fn a_key_that_is_not_authorized_is_a_refused_login() {
    let server = Server::with("AuthorizedKeysFile /dev/null");
    assert_fails(reach(&server.ssh()).await, &["LoginRefused", "Permission denied (publickey"]);
}

#[tokio::test]
async fn a_login_that_runs_no_command_is_refused_in_its_own_words() {
    let server = Server::start();
    server.program("login", "echo Please log in as ubuntu; exit 142");
    assert_fails(reach(&server.ssh()).await, &["LoginRefused", "Please log in as ubuntu"]);
}

#[tokio::test]
async fn a_closed_port_is_unreachable() {
    let server = Server::start();
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let ssh = server.ssh_with(&format!("ansible_port={}", closed.local_addr().unwrap().port()), Options::default());
    assert_fails(reach(&ssh).await, &["Unreachable", "Connection refused"]);
    assert_fails(ssh.read("other", "/dev/null").await, &["Unreachable", "the node other is not in this inventory"]);
}

#[tokio::test]
async fn a_connection_that_breaks_during_a_call_is_unreachable() {
    let server = Server::start();
    server.program("cat", "printf half; kill -9 $(cut -d ' ' -f 4 /proc/$PPID/stat)");
    let script = Script::new("cat; :", [""; 0]).unwrap();
    let ssh = server.ssh();
    assert_fails(ssh.link("node").unwrap().run(&script, tokio::io::empty(), 1).await, &["Unreachable", "broke"]);
}

#[test]
fn without_an_inventory_the_first_address_is_used_if_it_is_one() {
    let ssh = Ssh::new(Options::default()).unwrap();
    ssh.introduce("a", &["192.0.2.1".into(), "192.0.2.2".into()]);
    assert!(matches!(ssh.find("a").unwrap().1.route, Route::Ssh(target) if target.address == "192.0.2.1"));
    for address in ["-V", AWKWARD, "a;b"] {
        ssh.introduce("b", &[address.into()]);
        assert!(ssh.find("b").unwrap_err().contains("is not a host name or an address"));
    }
}

#[tokio::test]
async fn a_proxy_jump_carries_the_login() {
    for (settings, is_open) in [("", true), ("AllowTcpForwarding no", false)] {
        let (jump, node) = (Server::with(settings), Server::start());
        node.write("known_hosts", &(jump.known_host() + &node.known_host()));
        let config =
            format!("Host jump\nHostName 127.0.0.1\nPort {}\nIdentityFile {}\n", jump.port, jump.path("user_key"));
        node.write("ssh_config", &(node.text_of("ssh_config") + &config));
        let reached = reach(&node.ssh_with("ansible_ssh_extra_args='-o ProxyJump=jump'", Options::default())).await;
        if is_open {
            reached.unwrap();
        } else {
            assert_fails(reached, &["Unreachable", "stdio forwarding failed"]);
        }
    }
}

#[tokio::test]
async fn a_proxy_jump_with_an_unknown_key_fails_instead_of_prompting() {
    let (jump, node) = (Server::start(), Server::start());
    node.write("ssh_config", &format!("StrictHostKeyChecking ask\n{}", node.text_of("ssh_config")));
    let ssh = node.ssh_with(&format!("ansible_ssh_extra_args=-J127.0.0.1:{}", jump.port), Options::default());
    assert_fails(reach(&ssh).await, &["UntrustedKey", "jump host"]);
}

#[tokio::test]
async fn a_bastion_is_entered_with_its_own_key_and_has_its_host_key_checked() {
    let (bastion, node) = (Server::start(), Server::start());
    let ssh = || {
        ssh_for(node.folder.path(), &format!("{}\n{}", node.host("node"), bastion.host("bastion")), Options::default())
    };
    reach(&ssh()).await.unwrap();
    bastion.write("known_hosts", "");
    assert_fails(reach(&ssh()).await, &["UntrustedKey", &format!("[127.0.0.1]:{}", bastion.port)]);
}

#[tokio::test]
async fn more_calls_than_sshd_allows_sessions_share_one_connection() {
    let server = Server::start();
    server.program("cat", r#"printf %s "$SSH_CONNECTION""#);
    let ssh = server.ssh();
    let mut connections = futures::future::try_join_all((0..30).map(|_| ssh.read("node", "/"))).await.unwrap();
    connections.dedup();
    assert_eq!(connections.len(), 1);
}

#[tokio::test]
async fn a_master_that_is_killed_or_frozen_is_replaced() {
    let server = Server::start();
    let ssh = server.ssh();
    for signal in [Signal::KILL, Signal::STOP] {
        let socket = master_socket(&ssh).await;
        let mut check = std::process::Command::new("ssh");
        let said =
            check.args(["-F", "/dev/null", "-O", "check", "-S"]).arg(&socket).arg("master").output().unwrap().stderr;
        let pid: String = String::from_utf8(said).unwrap().chars().filter(char::is_ascii_digit).collect();
        let pid = Pid::from_raw(pid.parse().unwrap()).unwrap();
        kill_process(pid, signal).unwrap();
        let reached = reach(&ssh).await;
        if signal == Signal::STOP {
            kill_process(pid, Signal::KILL).unwrap();
        }
        reached.unwrap();
        assert_ne!(master_socket(&ssh).await, socket);
    }
}

#[tokio::test]
async fn dropping_a_call_ends_its_ssh_and_dropping_all_ends_the_master() {
    let server = Server::start();
    server.program("cat", "touch ~/begun; while echo . >&2; do sleep 0.1; done");
    let ssh = server.ssh();
    let folder = socket_folder(&master_socket(&ssh).await);
    tokio::select! {
        _ = reach(&ssh) => panic!("the call ended"),
        () = eventually("the call begins", || Path::new(&server.path("begun")).exists()) => {}
    }
    eventually("only the master is left", || processes_naming(&folder) == 1).await;
    drop(ssh);
    eventually("the master ends", || processes_naming(&folder) == 0).await;
    assert!(!Path::new(&folder).exists());
}
