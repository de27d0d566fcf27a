//! A pause that is kept on a host, where it outlasts an outage of the API and a restore.

use refit_model::host::HostError;

use super::{Ssh, link::promptly, script::Script};

impl Ssh {
    /// Durably sets what [`refit_model::host::HostFacts::held`] shows. Needs no refit on the host.
    pub async fn set_hold(&self, host: &str, held: bool) -> Result<(), HostError> {
        let change = if held { "set" } else { "clear" };
        let script = Script::new(include_str!("scripts/hold.sh"), [&self.state_dir, change])?;
        let link = self.link(host)?;
        link.prepare().await?;
        promptly(link.run(&script, tokio::io::empty(), 1)).await.map(drop)
    }
}
