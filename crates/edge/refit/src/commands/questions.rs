//! Questions on the terminal.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};

use crate::view;

pub async fn confirm(question: &str) -> Result<bool> {
    let answer = ask(&format!("{question} [y/N] "), "give --yes to go ahead, or --dry-run").await?;
    Ok(matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}

/// `advice` is for when there is no terminal.
pub async fn ask(question: &str, advice: &str) -> Result<String> {
    if !io::stdin().is_terminal() {
        bail!("there is no terminal to ask on, and nothing was changed; {advice}");
    }
    view::prompt(question);
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await?;
    Ok(answer.context("cannot read the answer")?.unwrap_or_default().trim().to_owned())
}
