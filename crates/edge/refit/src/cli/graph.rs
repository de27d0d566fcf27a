//! `refit graph`

use std::{net::SocketAddr, path::PathBuf};

use clap::{Args, Subcommand};
use refit_fetch::release::LOCAL_REPOSITORY;
use refit_graph::{DEFAULT_ARCHITECTURE, parse_version};
use semver::Version;

#[derive(Subcommand)]
pub enum GraphCommand {
    /// Serve the graph by the Cincinnati protocol; it reloads when the files change, and on SIGHUP
    Serve(GraphServeArgs),
    /// Find mistakes in graph data, also those that Cincinnati passes over in silence
    #[command(after_help = "Exit codes: 0 no mistakes, or only warnings; 1 mistakes; 2 could not run.")]
    Lint(GraphLintArgs),
    /// Give the fewest hops between two versions that avoid all risks, or the risks that stand in the way
    Path(GraphPathArgs),
}

#[derive(Args)]
pub struct GraphServeArgs {
    /// A folder of releases, as `refit release new --dir` writes them
    #[arg(long, value_name = "DIR")]
    pub releases: PathBuf,
    /// A folder with channels/ and blocked-edges/
    #[arg(long, value_name = "DIR")]
    pub data: PathBuf,
    /// Where to listen; it speaks plain HTTP, and asks for no login
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// Where clusters pull these releases from
    #[arg(long, value_name = "NAME", default_value = LOCAL_REPOSITORY)]
    pub repository: String,
}

#[derive(Args)]
pub struct GraphLintArgs {
    /// A folder with channels/ and blocked-edges/
    #[arg(long, value_name = "DIR")]
    pub data: PathBuf,
    /// Also check the data against this folder of releases
    #[arg(long, value_name = "DIR")]
    pub releases: Option<PathBuf>,
    /// Exit with 1 on warnings too
    #[arg(long)]
    pub strict: bool,
}

#[derive(Args)]
pub struct GraphPathArgs {
    /// A graph server, or a file with its answer
    #[arg(long, value_name = "FILE|URL")]
    pub graph: String,
    /// The version to start at
    #[arg(long, value_name = "VERSION", value_parser = parse_version)]
    pub from: Version,
    /// The version to reach
    #[arg(long, value_name = "VERSION", value_parser = parse_version)]
    pub to: Version,
    /// Keep to this channel; a server needs one, here or in its URL
    #[arg(long, value_name = "NAME")]
    pub channel: Option<String>,
    #[arg(long, value_name = "NAME", help = format!("Keep to this architecture [default: {DEFAULT_ARCHITECTURE}]"))]
    pub arch: Option<String>,
}
