//! Where a release's files come from.

use clap::{Args, ValueHint};
use refit_fetch::Source;
use refit_model::Flavor;

#[derive(Args)]
pub struct ArtifactArgs {
    /// Where programs and images come from [default: the distribution's own releases]
    #[arg(long, value_name = "DIR|URL", value_hint = ValueHint::DirPath, value_parser = SourceParser)]
    artifacts: Option<Source>,
}

impl ArtifactArgs {
    pub fn source(&self, flavor: Flavor) -> Source {
        self.artifacts.clone().unwrap_or_else(|| Source::upstream(flavor))
    }

    pub fn source_of_etcd(&self) -> Source {
        self.artifacts.clone().unwrap_or_else(Source::upstream_of_etcd)
    }
}

/// clap's own error would quote the value, and a URL may hold a password.
#[derive(Clone)]
struct SourceParser;

impl clap::builder::TypedValueParser for SourceParser {
    type Value = Source;

    fn parse_ref(
        &self,
        _: &clap::Command,
        _: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<Source, clap::Error> {
        let invalid =
            |error| clap::Error::raw(clap::error::ErrorKind::ValueValidation, format!("--artifacts: {error}\n"));
        value.to_string_lossy().parse().map_err(invalid)
    }
}
