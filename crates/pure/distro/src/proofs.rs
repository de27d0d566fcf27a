//! What a step asks after it has restarted a kubelet, on any distribution.

use std::time::Duration;

use refit_model::{
    Version,
    step::{BOOT_ID, Op, SCRATCH, Witness},
};

const READY: &str = r#".status.conditions[?(@.type=="Ready")]"#;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeProof {
    /// The one that runs the kubelet.
    pub unit: String,
    /// Each is an [`Op::Expect`].
    pub ops: Vec<Op>,
}

/// A kubectl on the host, and the credentials that it is to use.
pub(crate) struct Kubectl {
    pub path: String,
    pub kubeconfig: String,
}

impl Kubectl {
    pub fn get(&self, args: &[&str]) -> Vec<String> {
        let options = [
            format!("--kubeconfig={}", self.kubeconfig),
            format!("--cache-dir={SCRATCH}"),
            "--request-timeout=5s".to_owned(),
        ];
        [&*self.path, "get"].iter().chain(args).map(ToString::to_string).chain(options).collect()
    }

    /// A kubelet reports its version and its readiness in one write, so the old kubelet's Ready cannot pass for the
    /// new one's. The same write has the boot, for a step that `may_reboot` after the new kubelet has said Ready.
    pub fn node_ready(&self, node: &str, version: &Version, may_reboot: bool, within: Duration) -> Op {
        let (argv, text) = self.readiness(node, may_reboot);
        Op::Expect {
            what: "a Ready node".to_owned(),
            witness: Witness::Remote { argv },
            text: format!("{text} at {version}"),
            within_seconds: within.as_secs(),
        }
    }

    /// A configuration can cut a node off, so here silence counts against the step.
    pub fn node_ready_in_this_boot(&self, node: &str, within: Duration) -> Op {
        let (argv, text) = self.readiness(node, true);
        let (what, witness) = ("a Ready node".to_owned(), Witness::Local { argv });
        Op::Expect { what, witness, text, within_seconds: within.as_secs() }
    }

    /// `flags` lead to the host's own, where the credentials do not.
    pub fn api_server_ready(&self, flags: &[&str], within: Duration) -> Op {
        Op::Expect {
            what: "a ready API server".to_owned(),
            witness: Witness::Local { argv: self.get(&[&["--raw=/readyz"], flags].concat()) },
            text: "ok".to_owned(),
            within_seconds: within.as_secs(),
        }
    }

    /// The question, and how a good answer begins.
    fn readiness(&self, node: &str, in_this_boot: bool) -> (Vec<String>, String) {
        let boot = |id| if in_this_boot { format!("in boot {id}, ") } else { String::new() };
        let state = format!("Ready={{{READY}.status}} at {{.status.nodeInfo.kubeletVersion}}: {{{READY}.message}}");
        let output = format!("--output=jsonpath={}{state}", boot("{.status.nodeInfo.bootID}"));
        (self.get(&[&format!("node/{node}"), &output]), format!("{}Ready=True", boot(BOOT_ID)))
    }
}

pub(crate) fn kubelet_health(port: u16, within_seconds: u64) -> Op {
    Op::Expect {
        what: "the kubelet's health".to_owned(),
        witness: Witness::Loopback { port, path: "/healthz".to_owned() },
        text: "ok".to_owned(),
        within_seconds,
    }
}
