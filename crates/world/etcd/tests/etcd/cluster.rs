//! Real etcd with mutual TLS on loopback, and a way in that leads to this machine.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use refit_lab::{Run, Tethered, free_ports, tools, wait_until};
use refit_model::{
    etcd::{ClientFiles, EtcdEndpoint},
    host::HostError,
};
use refit_remote::WayIn;
use tempfile::TempDir;
use tokio::net::{TcpStream, UnixStream};

pub const PATIENCE: Duration = Duration::from_secs(90);
pub const SEC1: &str = "ecparam -name prime256v1 -genkey -noout";

#[derive(Default)]
pub struct Loopback {
    dials: AtomicUsize,
    reads: AtomicUsize,
}

impl Loopback {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn dials_and_reads(&self) -> (usize, usize) {
        (self.dials.load(Ordering::SeqCst), self.reads.load(Ordering::SeqCst))
    }
}

impl WayIn for Loopback {
    fn dial<'a>(&'a self, _: &'a str, address: &'a str, port: u16) -> BoxFuture<'a, Result<UnixStream, HostError>> {
        self.dials.fetch_add(1, Ordering::SeqCst);
        async move {
            let mut tcp = TcpStream::connect((address, port)).await.map_err(|e| HostError::Failed(e.to_string()))?;
            let (near, mut far) = UnixStream::pair().unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut far, &mut tcp).await });
            Ok(near)
        }
        .boxed()
    }

    fn read<'a>(&'a self, _: &'a str, path: &'a str) -> BoxFuture<'a, Result<Vec<u8>, HostError>> {
        self.reads.fetch_add(1, Ordering::SeqCst);
        async move { fs::read(path).map_err(|error| HostError::Failed(error.to_string())) }.boxed()
    }
}

/// A CA, and certificates that serve both servers and clients on loopback.
pub struct Pki(TempDir);

impl Pki {
    pub fn new() -> Self {
        let pki = Self(TempDir::new().unwrap());
        let extensions = "[req]\ndistinguished_name=dn\n[dn]\n\
            [ca]\nbasicConstraints=critical,CA:TRUE\nkeyUsage=keyCertSign\n\
            [leaf]\nsubjectAltName=IP:127.0.0.1,IP:::1\nextendedKeyUsage=serverAuth,clientAuth\n";
        fs::write(pki.path("openssl.cnf"), extensions).unwrap();
        fs::write(pki.path("ca.key"), pki.openssl(SEC1)).unwrap();
        pki.openssl("req -config openssl.cnf -x509 -new -sha256 -extensions ca -subj /CN=ca -key ca.key -out ca.crt");
        pki.issue("server", SEC1);
        pki.issue("client", SEC1);
        pki
    }

    /// `generate` is the openssl command that prints the key.
    pub fn issue(&self, name: &str, generate: &str) {
        fs::write(self.path(&format!("{name}.key")), self.openssl(generate)).unwrap();
        self.openssl(&format!("req -config openssl.cnf -new -subj /CN={name} -key {name}.key -out {name}.csr"));
        self.openssl(&format!(
            "x509 -req -sha256 -in {name}.csr -CA ca.crt -CAkey ca.key -CAcreateserial \
             -extfile openssl.cnf -extensions leaf -out {name}.crt"
        ));
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn endpoint(&self, address: &str, port: u16) -> EtcdEndpoint {
        let [ca, certificate, key] = ["ca.crt", "client.crt", "client.key"].map(|name| self.path(name));
        EtcdEndpoint {
            host: "cp-1".into(),
            address: address.into(),
            port,
            tls: Some(ClientFiles { ca, certificate, key }),
        }
    }

    fn openssl(&self, arguments: &str) -> String {
        Command::new("openssl").args(arguments.split(' ')).current_dir(self.0.path()).text().unwrap() + "\n"
    }
}

pub struct Cluster {
    running: Vec<Option<Tethered>>,
    /// Each member's client port and peer port.
    ports: Vec<[u16; 2]>,
    /// As in a URL.
    address: &'static str,
    flags: Vec<&'static str>,
    pub pki: Pki,
    data: TempDir,
}

impl Cluster {
    pub fn of(members: usize) -> Self {
        Self::start(members, "127.0.0.1", &[])
    }

    pub fn start(members: usize, address: &'static str, flags: &[&'static str]) -> Self {
        let mut cluster = Self {
            running: (0..members).map(|_| None).collect(),
            ports: free_ports::<6>().unwrap().as_chunks().0[..members].to_vec(),
            address,
            flags: flags.to_vec(),
            pki: Pki::new(),
            data: TempDir::new().unwrap(),
        };
        (0..members).for_each(|member| cluster.launch(member));
        (0..members).for_each(|member| cluster.wait_for_health(member));
        cluster
    }

    pub fn launch(&mut self, member: usize) {
        let peers: Vec<_> = (0..self.ports.len()).map(|peer| format!("m{peer}={}", self.peer_url(peer))).collect();
        let (client_url, peer_url) = (self.client_url(member), self.peer_url(member));
        let mut etcd = Command::new(&tools().unwrap().etcd);
        etcd.args(["--name", &format!("m{member}"), "--initial-cluster", &peers.join(",")])
            .args(["--listen-client-urls", &client_url, "--advertise-client-urls", &client_url])
            .args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url])
            .args(["--cert-file", &self.pki.path("server.crt"), "--key-file", &self.pki.path("server.key")])
            .args(["--trusted-ca-file", &self.pki.path("ca.crt"), "--client-cert-auth", "--data-dir"])
            .arg(self.data_dir(member))
            .args(&self.flags);
        let log = File::create(self.scratch(&format!("m{member}.log"))).unwrap();
        self.running[member] = Some(Tethered::spawn(&etcd, log).unwrap());
    }

    /// Of a lone member, which need not be healthy.
    pub fn restarted_with(mut self, flag: &'static str) -> Self {
        self.kill(0);
        self.flags.push(flag);
        self.launch(0);
        wait_until("etcd to answer", PATIENCE, || Ok(self.etcdctl(0).args(["get", "key"]).text().is_ok())).unwrap();
        self
    }

    pub fn kill(&mut self, member: usize) {
        self.running[member] = None;
    }

    pub fn wait_for_health(&self, member: usize) {
        let healthy = || Ok(self.etcdctl(member).args(["endpoint", "health"]).text().is_ok());
        wait_until("etcd to be healthy", PATIENCE, healthy).unwrap();
    }

    /// Replaces the data of a lone member by what etcdutl restores from `snapshot`.
    pub fn restore(&mut self, snapshot: &Path) {
        self.kill(0);
        fs::remove_dir_all(self.data_dir(0)).unwrap();
        let peer_url = self.peer_url(0);
        let mut etcdutl = Command::new(&tools().unwrap().etcdutl);
        etcdutl.args(["snapshot", "restore"]).arg(snapshot).arg("--data-dir").arg(self.data_dir(0));
        etcdutl.args(["--name", "m0", "--initial-cluster", &format!("m0={peer_url}")]);
        etcdutl.args(["--initial-advertise-peer-urls", &peer_url]).text().unwrap();
        self.launch(0);
        self.wait_for_health(0);
    }

    /// Enough for branch pages, overflow pages and a deletion.
    pub fn fill(&self) {
        let puts: String = (0..100).map(|n| format!("put /registry/pods/{n} {}\n", "x".repeat(n * 9 + 1))).collect();
        self.etcdctl(0).arg("txn").feed(&format!("\n{puts}\n\n")).unwrap();
        self.etcdctl(0).args(["put", "/registry/large"]).feed(&"y".repeat(300_000)).unwrap();
        self.etcdctl(0).args(["del", "/registry/pods/7"]).text().unwrap();
    }

    pub fn etcdctl(&self, member: usize) -> Command {
        let mut etcdctl = Command::new(&tools().unwrap().etcdctl);
        etcdctl.args(["--endpoints", &self.client_url(member), "--cacert", &self.pki.path("ca.crt")]);
        etcdctl.args(["--cert", &self.pki.path("server.crt"), "--key", &self.pki.path("server.key")]);
        etcdctl
    }

    pub fn endpoint(&self, member: usize) -> EtcdEndpoint {
        self.pki.endpoint(self.address.trim_matches(['[', ']']), self.ports[member][0])
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.data.path().join(name)
    }

    pub fn data_dir(&self, member: usize) -> PathBuf {
        self.scratch(&format!("m{member}"))
    }

    fn client_url(&self, member: usize) -> String {
        format!("https://{}:{}", self.address, self.ports[member][0])
    }

    fn peer_url(&self, member: usize) -> String {
        format!("http://127.0.0.1:{}", self.ports[member][1])
    }
}
