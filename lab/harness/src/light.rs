//! The light tier: a real control plane as plain processes on loopback, with no nodes and no root.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;
use tempfile::TempDir;

use crate::process::{Run, Tethered};
use crate::tools::{Tools, tools};
use crate::wait::wait_until;

const START_LIMIT: Duration = Duration::from_secs(180);

/// etcd and an API server at [`crate::OLD`], stopped on drop. Any number may run at once.
///
/// There are no kubelets. A test that needs them plays their part: it creates Nodes, writes pod status and finishes
/// deletions.
#[derive(Debug)]
pub struct Light {
    // Declared before `dir`, so that they stop before their files go.
    servers: Vec<Server>,
    dir: TempDir,
    etcd_url: String,
    tools: &'static Tools,
}

#[derive(Debug)]
struct Server {
    process: Tethered,
    log: PathBuf,
}

impl Light {
    /// Starts etcd and the API server. Without controllers, no namespace has the `default` ServiceAccount that
    /// admitting a pod needs, and nothing writes a disruption budget's status.
    pub fn start() -> Result<Self> {
        let tools = tools()?;
        let mut attempts_left = 5;
        loop {
            attempts_left -= 1;
            match Self::start_on_free_ports(tools) {
                // Another process may take a port between our choosing it and the server binding it.
                Err(error) if attempts_left > 0 && format!("{error:#}").contains("address already in use") => {}
                outcome => return outcome,
            }
        }
    }

    /// Starts the controller manager and the scheduler as well.
    pub fn start_with_controllers() -> Result<Self> {
        let mut light = Self::start()?;
        let controller = |program: &Path| {
            let mut command = Command::new(program);
            command.args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"]).arg(light.kubeconfig());
            command
        };
        let scheduler = controller(&light.tools.kube_scheduler);
        let mut manager = controller(&light.tools.kube_controller_manager);
        // Without kubelets, this controller would mark every Node NotReady.
        manager.arg("--controllers=*,-node-lifecycle-controller");
        manager.args(["--kube-api-qps=500", "--kube-api-burst=500"]);
        light.spawn("kube-controller-manager", &manager)?;
        light.spawn("kube-scheduler", &scheduler)?;
        light.wait_for_kubectl(&["get", "serviceaccount", "default"])?;
        Ok(light)
    }

    /// A kubeconfig for a cluster administrator.
    pub fn kubeconfig(&self) -> PathBuf {
        self.file("kubeconfig")
    }

    /// etcd's client URL, which is plain HTTP.
    pub fn etcd_url(&self) -> &str {
        &self.etcd_url
    }

    pub fn save_snapshot(&self, path: &Path) -> Result<()> {
        Command::new(&self.tools.etcdctl)
            .args(["--endpoints", &self.etcd_url, "snapshot", "save"])
            .arg(path)
            .text()
            .map(drop)
    }

    /// A service account's writes so far, each as `verb resource name`.
    pub fn writes_by(&self, account: &str) -> Result<Vec<String>> {
        let log = fs::read_to_string(self.file("audit.log"))?;
        let entries = log.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
        let describe = |it: serde_json::Value| {
            [&it["verb"], &it["objectRef"]["resource"], &it["objectRef"]["name"]]
                .map(|it| it.as_str().unwrap_or_default())
                .join(" ")
        };
        Ok(entries.filter(|entry| entry["user"]["username"] == account).map(describe).collect())
    }

    /// Runs kubectl and returns its stdout.
    pub fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.kubectl_command().args(args).text()
    }

    /// Applies a YAML or JSON manifest.
    pub fn apply(&self, manifest: &str) -> Result<()> {
        self.kubectl_command().args(["apply", "--filename=-"]).feed(manifest).map(drop)
    }

    fn start_on_free_ports(tools: &'static Tools) -> Result<Self> {
        let [api_port, client_port, peer_port] = free_ports()?;
        let dir = TempDir::with_prefix("refit-light-")?;
        let mut light = Self { servers: Vec::new(), dir, etcd_url: format!("http://127.0.0.1:{client_port}"), tools };
        light.write_credentials(api_port)?;
        light.spawn("etcd", &light.etcd(peer_port))?;
        light.spawn("kube-apiserver", &light.api_server(api_port))?;
        light.wait_for_kubectl(&["get", "--raw=/readyz"])?;
        light.wait_for_kubectl(&["get", "namespace", "default", "kube-system"])?;
        Ok(light)
    }

    fn write_credentials(&self, api_port: u16) -> Result<()> {
        let key = Command::new("openssl").args(["ecparam", "-genkey", "-noout", "-name", "prime256v1"]).text()?;
        fs::write(self.file("service-account.key"), key)?;
        let token = Command::new("openssl").args(["rand", "-hex", "16"]).text()?;
        fs::write(self.file("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
        let writes = json!({"level": "Metadata", "userGroups": ["system:serviceaccounts"], "verbs": ["create", "update", "patch", "delete"]});
        let audit = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [writes]});
        fs::write(self.file("audit.json"), audit.to_string())?;
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "light",
            "contexts": [{"name": "light", "context": {"cluster": "light", "user": "admin"}}],
            "clusters": [{"name": "light", "cluster": {
                "server": format!("https://127.0.0.1:{api_port}"),
                "certificate-authority": self.file("apiserver.crt"),
            }}],
            "users": [{"name": "admin", "user": {"token": token}}],
        });
        Ok(fs::write(self.kubeconfig(), kubeconfig.to_string())?)
    }

    fn etcd(&self, peer_port: u16) -> Command {
        let mut etcd = Command::new(&self.tools.etcd);
        etcd.arg("--unsafe-no-fsync").arg("--data-dir").arg(self.file("etcd"));
        etcd.arg(format!("--listen-peer-urls=http://127.0.0.1:{peer_port}"));
        etcd.args(["--listen-client-urls", &self.etcd_url, "--advertise-client-urls", &self.etcd_url]);
        etcd
    }

    fn api_server(&self, port: u16) -> Command {
        let mut server = Command::new(&self.tools.kube_apiserver);
        server.args(["--etcd-servers", &self.etcd_url]).arg(format!("--secure-port={port}"));
        server.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]);
        server.args(["--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/24"]);
        server.arg("--cert-dir").arg(self.dir.path()).arg("--token-auth-file").arg(self.file("tokens.csv"));
        server.args(["--service-account-issuer=light", "--allow-privileged=true"]);
        server
            .arg("--audit-policy-file")
            .arg(self.file("audit.json"))
            .arg("--audit-log-path")
            .arg(self.file("audit.log"));
        // So that there is an API to use which the next minor removes.
        server.arg("--runtime-config=admissionregistration.k8s.io/v1beta1=true");
        for flag in ["--service-account-key-file", "--service-account-signing-key-file"] {
            server.arg(flag).arg(self.file("service-account.key"));
        }
        server
    }

    fn spawn(&mut self, name: &str, command: &Command) -> Result<()> {
        let log = self.file(&format!("{name}.log"));
        self.servers.push(Server { process: Tethered::spawn(command, File::create(&log)?)?, log });
        Ok(())
    }

    fn wait_for_kubectl(&mut self, args: &[&str]) -> Result<()> {
        wait_until(&format!("`kubectl {}` to succeed", args.join(" ")), START_LIMIT, || {
            let succeeded = self.kubectl_command().arg("--request-timeout=5s").args(args).text().is_ok();
            for Server { process, log } in &mut self.servers {
                if let Some(status) = process.status()? {
                    bail!("a server ended with {status}. {} says:\n{}", log.display(), fs::read_to_string(&*log)?);
                }
            }
            Ok(succeeded)
        })
    }

    fn kubectl_command(&self) -> Command {
        let mut kubectl = Command::new(&self.tools.kubectl);
        kubectl.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.file("kubectl-cache"));
        kubectl
    }

    fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }
}

/// Distinct loopback ports that were free a moment ago.
pub fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let mut ports = [0; N];
    let mut held = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}
