//! Servers for the tests to talk to.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Command,
    sync::LazyLock,
};

use anyhow::{Context, Result, anyhow};
use refit_cluster::Kube;
use refit_lab::{Light, Tethered, free_ports, tools};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::support::{Admin, connect};

/// Shared by all tests, each of which keeps to objects of its own.
pub fn light() -> Result<&'static Light> {
    static LIGHT: LazyLock<Result<Light>> = LazyLock::new(|| {
        let light = Light::start()?;
        light.kubectl(&["create", "serviceaccount", "default"])?;
        Ok(light)
    });
    LIGHT.as_ref().map_err(|error| anyhow!("{error:#}"))
}

pub async fn admin_and_kube() -> Result<(Admin, Kube)> {
    let kubeconfig = light()?.kubeconfig();
    Ok((Admin::new(&kubeconfig)?, connect(&kubeconfig).await?))
}

fn kubeconfig() -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(light()?.kubeconfig())?)?)
}

pub fn api_port() -> Result<u16> {
    let server: http::Uri =
        serde_json::from_value::<String>(kubeconfig()?["clusters"][0]["cluster"]["server"].take())?.parse()?;
    server.port_u16().context("the kubeconfig names no port")
}

/// Connects with the shared cluster's kubeconfig, after `edit` has had its `cluster` and its `user`.
pub async fn connect_edited(edit: impl FnOnce(&mut Value, &mut Value)) -> Result<Kube> {
    let mut config = kubeconfig()?;
    let mut user = config["users"][0]["user"].take();
    edit(&mut config["clusters"][0]["cluster"], &mut user);
    config["users"][0]["user"] = user;
    let file = NamedTempFile::new()?;
    fs::write(&file, config.to_string())?;
    connect(file.path()).await
}

pub async fn connect_to_port(port: u16) -> Result<Kube> {
    connect_edited(|cluster, _| cluster["server"] = json!(format!("https://127.0.0.1:{port}"))).await
}

/// A second API server on the shared cluster's etcd, which a test may stop and start.
pub struct SpareServer {
    pub port: u16,
    process: Option<Tethered>,
}

impl SpareServer {
    pub fn stopped() -> Result<Self> {
        let [port] = free_ports()?;
        Ok(Self { port, process: None })
    }

    pub fn start(&mut self) -> Result<()> {
        let light = light()?;
        let file = |name: &str| -> PathBuf { light.kubeconfig().with_file_name(name) };
        let mut server = Command::new(&tools()?.kube_apiserver);
        server.args(["--etcd-servers", light.etcd_url()]).arg(format!("--secure-port={}", self.port));
        server.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]);
        server.args(["--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/24"]);
        server.arg("--cert-dir").arg(file("")).arg("--token-auth-file").arg(file("tokens.csv"));
        server.arg("--service-account-issuer=light");
        for flag in ["--service-account-key-file", "--service-account-signing-key-file"] {
            server.arg(flag).arg(file("service-account.key"));
        }
        self.process = Some(Tethered::spawn(&server, File::create(file("spare.log"))?)?);
        Ok(())
    }

    pub fn kill(&mut self) {
        self.process = None;
    }
}

/// A load balancer in front of the shared cluster.
pub struct Balancer {
    pub port: u16,
    forgetting: watch::Sender<()>,
}

impl Balancer {
    pub async fn start() -> Result<Self> {
        let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").await?, api_port()?);
        let balancer = Self { port: listener.local_addr()?.port(), forgetting: watch::Sender::default() };
        let forgetting = balancer.forgetting.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, upstream, forgetting.subscribe()));
            }
        });
        Ok(balancer)
    }

    /// The connections that are open now stay open, and never carry another byte.
    pub fn forget_connections(&self) {
        self.forgetting.send_replace(());
    }
}

async fn relay(mut client: TcpStream, upstream: u16, mut forgotten: watch::Receiver<()>) -> Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", upstream)).await?;
    tokio::select! {
        biased;
        _ = forgotten.changed() => std::future::pending().await,
        _ = copy_bidirectional(&mut client, &mut server) => Ok(()),
    }
}

/// For states that a real server passes through too quickly: `answer` gives the code and body for a GET's path.
pub async fn connect_to_mock(answer: fn(&str) -> (u16, String)) -> Result<Kube> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let server = format!("http://{}", listener.local_addr()?);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(answer_once(client, answer));
        }
    });
    connect_edited(|cluster, _| cluster["server"] = json!(server)).await
}

async fn answer_once(mut client: TcpStream, answer: fn(&str) -> (u16, String)) -> Result<()> {
    let mut lines = BufReader::new(&mut client).lines();
    let request = lines.next_line().await?.context("no request")?;
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let (code, body) = answer(request.split(' ').nth(1).context("no path")?);
    let head = format!("HTTP/1.1 {code} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
    Ok(client.write_all((head + &body).as_bytes()).await?)
}
