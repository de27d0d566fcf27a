use std::{env, process::Command};

use super::{super::bundle::running_executable, *};
use crate::check_node_binary;

/// Prints which files it has mapped, and its environment as a child sees it.
const PROGRAM: &str = r#"
#include <stdlib.h>
int status(void);
int main(void) { return system("cat /proc/$PPID/maps; env") + status(); }
"#;

fn this_arch() -> Arch {
    Arch::new(env::consts::ARCH)
}

/// It finds its library beside itself, and so runs nowhere else.
fn build_program(server: &Server) -> PathBuf {
    server.write("build/main.c", PROGRAM);
    server.write("build/status.c", "int status(void) { return 0; }");
    for args in ["-shared -fPIC -o libstatus.so status.c", "-o refit main.c -L. -lstatus -Wl,-rpath,$ORIGIN"] {
        assert!(Command::new("cc").args(args.split(' ')).current_dir(server.path("build")).status().unwrap().success());
    }
    server.path("build/refit").into()
}

async fn install(server: &Server, binary: NodeBinary) -> Result<(), HostError> {
    let ssh = Ssh { node_binaries: [(this_arch(), binary)].into(), ..server.ssh() };
    ssh.install_node_binary(&*ssh.link("node")?).await
}

fn run_installed(server: &Server) -> String {
    let output = Command::new(server.path("state/bin/refit")).arg("--help").env_clear().output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn a_host_that_lacks_a_library_gets_the_loader_and_all_libraries() {
    let server = Server::start();
    let program = build_program(&server);
    assert_fails(install(&server, NodeBinary::new(program.clone())).await, &["libstatus.so", "does not run"]);

    install(&server, NodeBinary::running(program.clone())).await.unwrap();
    let (shown, bundles) = (run_installed(&server), server.path("state/lib"));
    for file in ["/ld.so", "/libc.so.6", "/libstatus.so", "/refit"] {
        assert!(shown.lines().any(|line| line.contains(&bundles) && line.ends_with(file)), "{file}: {shown}");
    }
    assert!(!shown.contains("LD_LIBRARY_PATH"));

    let bundle = fs::read_dir(&bundles).unwrap().next().unwrap().unwrap().path();
    fs::write(bundle.join("libstatus.so"), "damaged").unwrap();
    install(&server, NodeBinary::running(program)).await.unwrap();
    run_installed(&server);
}

#[tokio::test]
async fn the_running_executable_goes_alone_where_it_runs_and_also_runs_from_its_bundle() {
    let (server, this) = (Server::start(), env::current_exe().unwrap());
    install(&server, NodeBinary::new(this.clone())).await.unwrap();
    assert!(!Path::new(&server.path("state/lib")).exists());

    let running = running_executable(&this).unwrap();
    assert!(running.starts_with("/proc") && running_executable(Path::new("/bin/sh")).is_none());
    // A static build has none.
    if let Some(bundle) = bundle::Bundle::of(&running).unwrap() {
        let ssh = server.ssh();
        bundle.complete(&ssh.link("node").unwrap(), &ssh.state_dir).await.unwrap();
        let wrapper = server.write("wrapper", &bundle.wrapper(&ssh.state_dir));
        assert!(Command::new("sh").args([&wrapper, "--help"]).output().unwrap().status.success());
    }
}

#[tokio::test]
async fn a_binary_for_another_machine_is_refused_before_anything_is_sent() {
    let server = Server::start();
    let s390x = PathBuf::from(server.write("s390x", "\x7fELF\x02\x02\0\0\0\0\0\0\0\0\0\0\0\x02\0\x16"));
    check_node_binary(&Arch::new("s390x"), &s390x).unwrap();
    assert_fails(install(&server, NodeBinary::new(s390x)).await, &["is built for s390x, not", "--node-binary"]);
    for content in ["", "\x7fELF\x02\x01", "some other kind of file"] {
        let binary = NodeBinary::new(server.write("other", content).into());
        assert_fails(install(&server, binary).await, &["is not a program for Linux"]);
    }
    assert!(!Path::new(&server.path("state")).exists());
}
