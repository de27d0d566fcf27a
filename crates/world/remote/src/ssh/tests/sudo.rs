use super::*;

/// Asks as sudo does if there is a file `password`, and logs its arguments, environment and each answer.
const SUDO: &str = r#"
{ echo "$@"; env; } >>~/visible
while [ "$1" != -- ]; do
  case $1 in
    -n) [ ! -e ~/password ] || { echo 'sudo: a password is required' >&2; exit 1; } ;;
    -p) prompt=$2 ;;
  esac
  shift
done
shift
while [ -e ~/password ]; do
  printf %s "$prompt" >&2
  IFS= read -r answer || exit 1
  echo try >>~/tries
  [ "$answer" != "$(cat ~/password)" ] || break
  echo 'Sorry, try again.' >&2
done
exec "$@"
"#;

fn server_with_sudo(password: Option<&str>) -> Server {
    let server = Server::start();
    server.program("id", "echo 1000");
    server.program("sudo", SUDO);
    if let Some(password) = password {
        server.write("password", password);
    }
    server
}

fn with_password(password: &str) -> Options {
    Options { sudo_password: Some(Secret::new(password)), ..Options::default() }
}

async fn echo(ssh: &Ssh) -> Result<String, HostError> {
    let echoed = ssh.link("node")?.run(&Script::new("cat", [""; 0])?, &b"payload"[..], 1).await?;
    Ok(String::from_utf8(echoed).unwrap())
}

#[tokio::test]
async fn the_password_goes_to_the_prompt_and_nowhere_else() {
    for asked in [Some("hunter2 '$x"), None] {
        let server = server_with_sudo(asked);
        let options = with_password("hunter2 '$x\n");
        assert!(!format!("{options:?}").contains("hunter2"));
        assert_eq!(echo(&server.ssh_with("", options)).await.unwrap(), "payload");
        let visible = server.text_of("visible");
        assert!(visible.contains("-S") && !visible.contains("hunter2"));
    }
}

#[tokio::test]
async fn without_a_password_sudo_works_only_if_it_does_not_ask() {
    assert_eq!(echo(&server_with_sudo(None).ssh()).await.unwrap(), "payload");
    assert_fails(echo(&server_with_sudo(Some("hunter2")).ssh()).await, &["NoRoot(\"sudo: a password is required"]);
}

#[tokio::test]
async fn a_wrong_password_is_tried_once() {
    let server = server_with_sudo(Some("right"));
    let ssh = server.ssh_with("", with_password("hunter2"));
    for _ in 0..3 {
        assert_fails(echo(&ssh).await, &["NoRoot", "did not accept the password", "Sorry, try again"]);
    }
    assert_eq!(server.text_of("tries"), "try\n");
}

#[tokio::test]
async fn a_password_of_two_lines_is_never_sent() {
    let server = server_with_sudo(Some("first"));
    assert_fails(echo(&server.ssh_with("", with_password("first\nhunter2"))).await, &["NoRoot", "line break"]);
}

#[tokio::test]
async fn the_inventorys_password_wins_where_it_can_be_read() {
    let server = server_with_sudo(Some("right"));
    echo(&server.ssh_with("ansible_become_pass=right", with_password("wrong"))).await.unwrap();
    echo(&server.ssh_with("ansible_become_pass={{vaulted}}", with_password("right"))).await.unwrap();
    let ssh = server.ssh_with("ansible_become_pass={{vaulted}}", Options::default());
    assert_fails(echo(&ssh).await, &["NoRoot", "depends on vaulted"]);
}

#[tokio::test]
async fn another_become_method_matters_only_to_a_login_other_than_roots() {
    let server = server_with_sudo(None);
    let ssh = server.ssh_with("ansible_become_method=su", Options::default());
    assert_fails(echo(&ssh).await, &["NoRoot", "knows only sudo"]);
    server.program("id", "echo 0");
    echo(&ssh).await.unwrap();
    assert_eq!(server.text_of("visible"), "");
}
