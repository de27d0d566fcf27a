//! The options that protect an upgrade and are not in its goal. Whoever continues it, or undoes it, should give them too.

use anyhow::{Result, ensure};
use refit_model::{goal::Goal, pace::Scope, policy::Policy};

use crate::{
    cli::{HookArgs, PolicyArgs, Reach},
    view,
};

const ENCRYPTION: &str = "--encrypt-to";
/// A rollback heeds none of these.
const OF_PACE: [&str; 4] = ["--window", "--canaries", "--order-by or --by-zone", "a choice of nodes"];

/// By their flags.
pub struct Safeguards(pub Vec<String>);

impl Safeguards {
    pub fn given(hooks: &HookArgs, reach: &Reach, policy: &PolicyArgs) -> Self {
        let Policy { gates, pace, .. } = policy.policy();
        let given = [
            ("--before-node", hooks.before_node.is_some()),
            ("--after-node", hooks.after_node.is_some()),
            (ENCRYPTION, !reach.backups.encrypt_to.is_empty()),
            ("--gate", !gates.is_empty()),
            ("--gate-query", !policy.watch.gate_query.is_empty()),
        ];
        let of_pace =
            [!pace.windows.is_empty(), pace.canaries > 0, !pace.order_by.is_empty(), pace.scope != Scope::All];
        let given = given.into_iter().chain(OF_PACE.into_iter().zip(of_pace));
        Self(given.filter(|(_, given)| *given).map(|(flag, _)| flag.to_owned()).collect())
    }

    /// Warns of those that are missing. A backup in the clear could not be taken back, so that is an error.
    pub fn hold_against(&self, goal: &Goal, may_back_up: bool) -> Result<()> {
        for flag in goal.safeguards.iter().filter(|flag| !self.0.contains(flag)) {
            match flag.as_str() {
                ENCRYPTION => ensure!(
                    !may_back_up,
                    "the upgrade began with {flag}; give it again, or the next backup would be in the clear"
                ),
                pace if goal.undoes.is_some() && OF_PACE.contains(&pace) => {}
                _ => view::warning(&format!("this upgrade began with {flag}, and goes on without it")),
            }
        }
        Ok(())
    }
}
