//! Stopping a node at a chosen moment of its upgrade, so that a fault need not race it.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::node::Node;
use crate::tools::NEW;

/// Below the node's `/var`, where this host can reach it while the node is off or unplugged.
const FOLDER: &str = "holds";

#[derive(Clone, Copy, Debug)]
pub enum Moment {
    /// A step is ordered, and none of it is applied.
    StepStart,
    /// The old kubelet has stopped, and the next has not started. refit gives a restart two minutes.
    KubeletStart,
    /// The old API server has stopped, and the new one has not started. kubeadm gives that five minutes.
    NewApiServerStart,
}

/// The node waits at its [`Moment`] until this is released.
#[derive(Debug)]
pub struct Hold {
    closed: PathBuf,
    reached: PathBuf,
}

impl Hold {
    pub fn place(node: &Node, moment: Moment) -> Result<Self> {
        let folder = node.var().join(FOLDER);
        let closed = folder.join(format!("{moment:?}"));
        let hold = Self { reached: closed.with_extension("reached"), closed };
        fs::create_dir_all(&folder)?;
        fs::write(&hold.reached, "")?;
        fs::write(&hold.closed, "")?;

        let script = format!("cd /var/{FOLDER}; while [ -e {moment:?} ]; do echo >{moment:?}.reached; sleep 0.2; done");
        fs::write(hold.closed.with_extension("sh"), script)?;
        let wait = format!("/bin/sh /var/{FOLDER}/{moment:?}.sh");
        node.ssh(&match moment {
            Moment::StepStart => before_unit("refit-step", &wait),
            Moment::KubeletStart => before_unit("kubelet", &wait),
            Moment::NewApiServerStart => before_container(&format!("kube-apiserver:{NEW}"), &wait),
        })?;
        Ok(hold)
    }

    pub fn is_reached(&self) -> Result<bool> {
        Ok(fs::metadata(&self.reached)?.len() > 0)
    }

    pub fn release(self) -> Result<()> {
        Ok(fs::remove_file(self.closed)?)
    }
}

/// A shell command that makes systemd run `wait` before each start of `unit`.
fn before_unit(unit: &str, wait: &str) -> String {
    format!(
        "install -D -m 644 /dev/stdin /run/systemd/system/{unit}.service.d/hold.conf <<'END' && systemctl daemon-reload
[Service]
ExecStartPre={wait}
TimeoutStartSec=infinity
END"
    )
}

/// A shell command that makes containerd run `wait` before it creates a container of `image`, by shadowing runc.
fn before_container(image: &str, wait: &str) -> String {
    format!(
        r#"install /dev/stdin /usr/local/sbin/runc.new <<'END' && mv /usr/local/sbin/runc.new /usr/local/sbin/runc
#!/bin/sh
for argument; do
  if [ "$previous" = --bundle ] && grep -qF '{image}' "$argument/config.json"; then {wait}; fi
  previous=$argument
done
exec /usr/sbin/runc "$@"
END"#
    )
}
