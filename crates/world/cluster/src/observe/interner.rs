//! Sharing the text and the label sets that many objects repeat.

use std::collections::{BTreeMap, HashSet};

use refit_model::labels::{Labels, Shared};

/// A full table starts afresh, which costs only one more copy of each value that is still in use. Lists come sorted by
/// name, so the objects that have most in common arrive together.
const CAPACITY: usize = 1 << 14;

#[derive(Default)]
pub struct Interner {
    texts: HashSet<Shared>,
    label_sets: HashSet<Labels>,
}

impl Interner {
    pub fn text(&mut self, text: &str) -> Shared {
        self.texts.get(text).cloned().unwrap_or_else(|| remember(&mut self.texts, text.into()))
    }

    pub fn labels(&mut self, labels: &BTreeMap<String, String>) -> Labels {
        let labels: Labels = labels.iter().map(|(key, value)| (self.text(key), self.text(value))).collect();
        self.label_sets.get(&labels).cloned().unwrap_or_else(|| remember(&mut self.label_sets, labels))
    }
}

fn remember<T: Clone + Eq + std::hash::Hash>(table: &mut HashSet<T>, value: T) -> T {
    if table.len() >= CAPACITY {
        table.clear();
    }
    table.insert(value.clone());
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_text_is_shared_and_endless_new_text_is_let_go() {
        let mut interner = Interner::default();
        let first = interner.text("default");
        assert!(Shared::ptr_eq(&first, &interner.text("default")));
        for pod in 0..CAPACITY {
            interner.text(&pod.to_string());
        }
        assert_eq!(Shared::strong_count(&first), 1);
    }
}
