//! An sshd with its own keys and config, whose logins are noisy and find the test's programs first on their path.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    process::{Child, Command, Stdio},
    thread,
};

use tempfile::TempDir;

use super::{Options, Ssh, ssh_for};

pub struct Server {
    pub folder: TempDir,
    pub port: u16,
    sshd: Child,
}

impl Server {
    pub fn start() -> Self {
        Self::with("")
    }

    pub fn with(settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let at = folder.path().display();
        for key in ["host_key", "user_key"] {
            let mut keygen = Command::new("ssh-keygen");
            assert!(
                keygen
                    .args(["-q", "-t", "ed25519", "-N", "", "-f", &format!("{at}/{key}")])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let config = format!(
            "{settings}\nListenAddress 127.0.0.1\nHostKey {at}/host_key\nAuthorizedKeysFile {at}/user_key.pub\n\
             PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\n\
             Banner {at}/banner\nSetEnv HOME={at}\nForceCommand {at}/bin/login\n"
        );
        fs::write(folder.path().join("sshd_config"), config).unwrap();
        fs::create_dir(folder.path().join("bin")).unwrap();
        if rustix::process::geteuid().is_root() {
            // As root, sshd insists on the empty folder that its service would make.
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let (port, sshd) = (0..5).find_map(|_| listen(&format!("{at}/sshd_config"))).expect("sshd does not start");
        let client = format!(
            "UserKnownHostsFile {at}/known_hosts\nGlobalKnownHostsFile /dev/null\nIdentityFile {at}/no_key\n\
             IdentityAgent none\nStrictHostKeyChecking no\n"
        );
        let login = format!(
            "PATH={at}/bin:/usr/bin:/bin\nprintf 'Welcome\\0'\necho 'a warning from a profile' >&2\n\
             sh -c \"$SSH_ORIGINAL_COMMAND\"\nstatus=$?\necho Goodbye\nexit $status"
        );
        let server = Self { folder, port, sshd };
        server.write("ssh_config", &client);
        server.write("known_hosts", &server.known_host());
        server.write("banner", "Authorized use only\n");
        server.program("login", &login);
        server.program("id", "echo 0");
        server
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, content: &str) -> String {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self.path(name)
    }

    pub fn text_of(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn program(&self, name: &str, body: &str) -> String {
        let path = self.write(&format!("bin/{name}"), &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn known_host(&self) -> String {
        format!("[127.0.0.1]:{} {}", self.port, self.text_of("host_key.pub"))
    }

    /// Its line in an inventory.
    pub fn host(&self, name: &str) -> String {
        let (key, config) = (self.path("user_key"), self.path("ssh_config"));
        format!(
            "{name}:{} ansible_host=127.0.0.1 ansible_private_key_file={key} ansible_ssh_common_args='-F {config}'",
            self.port
        )
    }

    /// Knows this server as `node`, with further variables.
    pub fn ssh_with(&self, vars: &str, options: Options) -> Ssh {
        ssh_for(self.folder.path(), &format!("{} {vars}", self.host("node")), options)
    }

    pub fn ssh(&self) -> Ssh {
        self.ssh_with("", Options::default())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.sshd.kill();
        let _ = self.sshd.wait();
    }
}

/// `None` if something else took the port first.
fn listen(config: &str) -> Option<(u16, Child)> {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut sshd = Command::new("/usr/sbin/sshd")
        .args(["-D", "-e", "-f", config, "-p", &port.to_string()])
        .stderr(Stdio::piped())
        .spawn()
        .expect("these tests need /usr/sbin/sshd; install openssh-server");
    let mut log = BufReader::new(sshd.stderr.take().unwrap()).lines().map_while(Result::ok);
    if log.by_ref().inspect(|line| eprintln!("sshd: {line}")).any(|line| line.contains("Server listening")) {
        thread::spawn(move || log.for_each(|line| eprintln!("sshd: {line}")));
        return Some((port, sshd));
    }
    sshd.wait().unwrap();
    None
}
