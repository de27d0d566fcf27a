//! Labels and label selectors.

use std::sync::Arc;

/// Text that many objects repeat, such as a namespace, and so can share.
pub type Shared = Arc<str>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Arc<[(Shared, Shared)]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| **name == *key).map(|(_, value)| &**value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn with(&self, key: &str, value: &str) -> Self {
        self.0.iter().filter(|(name, _)| **name != *key).cloned().chain([(key.into(), value.into())]).collect()
    }
}

impl<K: Into<Shared>, V: Into<Shared>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

/// All of its requirements must hold, so an empty one selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(pub Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Requirement {
    In { key: String, values: Vec<String> },
    NotIn { key: String, values: Vec<String> },
    Exists { key: String },
    DoesNotExist { key: String },
}

impl Requirement {
    pub fn equals(key: &str, value: &str) -> Self {
        Self::In { key: key.to_owned(), values: vec![value.to_owned()] }
    }

    /// `None` for an operator that there is not.
    pub fn new(key: String, operator: &str, values: Vec<String>) -> Option<Self> {
        match operator {
            "In" => Some(Self::In { key, values }),
            "NotIn" => Some(Self::NotIn { key, values }),
            "Exists" => Some(Self::Exists { key }),
            "DoesNotExist" => Some(Self::DoesNotExist { key }),
            _ => None,
        }
    }
}

impl Selector {
    /// The keys that it allows only certain values of. An index can answer these without a scan.
    pub fn choices(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.0.iter().filter_map(|requirement| match requirement {
            Requirement::In { key, values } => Some((key.as_str(), values.as_slice())),
            _ => None,
        })
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        let has_one_of =
            |key: &str, values: &[String]| labels.get(key).is_some_and(|value| values.iter().any(|one| one == value));
        self.0.iter().all(|requirement| match requirement {
            Requirement::In { key, values } => has_one_of(key, values),
            Requirement::NotIn { key, values } => !has_one_of(key, values),
            Requirement::Exists { key } => labels.get(key).is_some(),
            Requirement::DoesNotExist { key } => labels.get(key).is_none(),
        })
    }
}
