//! Risks, and what they mean for one cluster.

use serde::{Deserialize, Serialize};

use crate::failure::shortened;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Risk {
    pub url: String,
    pub name: String,
    pub message: String,
    /// A chain of fallbacks: the first that can be evaluated decides.
    pub matching_rules: Vec<MatchingRule>,
}

/// Open, since a server may know types that this client does not.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MatchingRule {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promql: Option<PromQl>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PromQl {
    #[serde(default)]
    pub promql: String,
}

/// The condition `Recommended`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recommendation {
    /// `None` is Unknown.
    pub status: Option<bool>,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Test<'a> {
    Always,
    Query(&'a str),
}

impl MatchingRule {
    /// An error says why no client can use the rule.
    pub(crate) fn test(&self) -> Result<Test<'_>, String> {
        match (self.kind.as_str(), &self.promql) {
            ("Always", None) => Ok(Test::Always),
            ("Always", Some(_)) => Err("a rule of type Always takes no `promql`".to_owned()),
            ("PromQL", Some(PromQl { promql })) if !promql.trim().is_empty() => Ok(Test::Query(promql)),
            ("PromQL", _) => Err("a rule of type PromQL needs a query in `promql.promql`".to_owned()),
            (other, _) => Err(format!("the rule type {other:?} is neither Always nor PromQL")),
        }
    }
}

impl Risk {
    pub(crate) fn tests(&self) -> impl Iterator<Item = Test<'_>> {
        self.matching_rules.iter().filter_map(|rule| rule.test().ok())
    }

    /// Whether the name can be a condition's reason.
    pub(crate) fn has_valid_name(&self) -> bool {
        self.name.starts_with(|c: char| c.is_ascii_alphabetic())
            && !self.name.ends_with([',', ':'])
            && self.name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | ',' | ':'))
    }

    fn applies(&self, answer: &impl Fn(&str) -> Result<bool, String>) -> Result<bool, String> {
        let mut causes = Vec::new();
        for test in self.tests() {
            let Test::Query(query) = test else { return Ok(true) };
            match answer(query) {
                Ok(applies) => return Ok(applies),
                Err(cause) => causes.push(cause),
            }
        }
        causes.dedup();
        Err(shortened(&causes.join("; ")))
    }

    /// What speaks against an update with this risk, if anything does.
    fn objection(&self, answer: &impl Fn(&str) -> Result<bool, String>) -> Option<Recommendation> {
        let Self { url, name, message, .. } = self;
        match self.applies(answer) {
            Ok(false) => None,
            Ok(true) => {
                let reason = if self.has_valid_name() { name } else { "ExposedToRisks" };
                Some(Recommendation::new(Some(false), reason, format!("{message} {url}")))
            }
            Err(cause) => {
                let message = format!(
                    "Could not evaluate exposure to update risk {name} ({cause})\n  \
                     {name} description: {message}\n  {name} URL: {url}"
                );
                Some(Recommendation::new(None, "EvaluationFailed", message))
            }
        }
    }
}

impl Recommendation {
    pub(crate) fn given(risks: &[Risk], answer: &impl Fn(&str) -> Result<bool, String>) -> Self {
        risks.iter().filter_map(|risk| risk.objection(answer)).reduce(Self::and).unwrap_or_else(|| {
            let message =
                "The update is recommended, because none of the conditional update risks apply to this cluster.";
            Self::new(Some(true), "NotExposedToRisks", message.to_owned())
        })
    }

    fn new(status: Option<bool>, reason: &str, message: String) -> Self {
        Self { status, reason: reason.to_owned(), message }
    }

    /// Of two objections, a known one outweighs an unknown one.
    fn and(mut self, other: Self) -> Self {
        self.status = self.status.or(other.status);
        if self.status.is_some() {
            self.reason = "MultipleReasons".to_owned();
        }
        self.message.extend(["\n\n", &other.message]);
        self
    }
}
