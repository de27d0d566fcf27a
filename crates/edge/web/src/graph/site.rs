//! What is being served.

use std::sync::{
    Arc, PoisonError, RwLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use refit_graph::Catalog;

use super::edition::Edition;

/// It always has a good graph, and a request sees all of one edition.
pub struct Site {
    edition: RwLock<Arc<Edition>>,
    is_stale: AtomicBool,
}

impl Site {
    pub fn new(catalog: Catalog) -> Self {
        Self { edition: RwLock::new(Arc::new(Edition::new(catalog))), is_stale: AtomicBool::new(false) }
    }

    pub(crate) fn edition(&self) -> Arc<Edition> {
        Arc::clone(&self.edition.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn publish(&self, catalog: Catalog) {
        *self.edition.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(Edition::new(catalog));
        self.is_stale.store(false, Relaxed);
    }

    pub(crate) fn mark_stale(&self) {
        self.is_stale.store(true, Relaxed);
    }

    /// Whether the last reload has failed.
    pub(crate) fn is_stale(&self) -> bool {
        self.is_stale.load(Relaxed)
    }
}
