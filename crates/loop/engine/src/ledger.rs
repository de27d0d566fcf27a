//! An engine's hold on the ledger.

use refit_model::{Snapshot, ledger::Ledger, node::Revision};

use crate::{
    Outcome,
    setback::Setback,
    world::{Stored, Versioned},
};

/// Gives out the ledger only as this engine last wrote it. A read alone proves nothing, since it may be stale.
pub(crate) struct LedgerHold {
    engine: String,
    /// The epoch that this engine has bid for, whether or not the write is known to have landed.
    epoch: Option<u64>,
    /// Whether a write under that epoch is known to have landed.
    established: bool,
    ledger: Ledger,
    /// `None` until a write succeeds, and again after any that does not.
    confirmed: Option<Revision>,
}

impl LedgerHold {
    pub fn new(holder: &str, now: jiff::Timestamp) -> Self {
        let engine = format!("{holder} since {now}");
        Self { engine, epoch: None, established: false, ledger: Ledger::default(), confirmed: None }
    }

    pub fn get(&self) -> &Ledger {
        &self.ledger
    }

    /// Takes the ledger over, or takes in what others have written to it since.
    pub async fn sync(&mut self, store: &impl Stored<Ledger>) -> Result<(), Setback> {
        let stored = store.load().await?;
        if self.confirmed.is_some() && stored.as_ref().is_some_and(|stored| stored.value.serial <= self.ledger.serial) {
            return Ok(());
        }
        let (mut ledger, revision) = match stored {
            Some(Versioned { value, revision }) => (value, Some(revision)),
            // If it was deleted, what this engine knows is the best there is.
            None => (self.ledger.clone(), None),
        };
        let epoch = match self.epoch {
            Some(own) if ledger.engine == self.engine => own.max(ledger.epoch),
            Some(own) if self.established && ledger.epoch >= own => return Err(Setback::Final(Outcome::Displaced)),
            Some(own) if self.established => own,
            _ => ledger.epoch.saturating_add(1),
        };
        self.epoch = Some(epoch);
        ledger.epoch = epoch;
        ledger.engine.clone_from(&self.engine);
        self.write(store, ledger, revision).await
    }

    /// Stores `next`, unless it is what is stored already.
    pub async fn commit(&mut self, store: &impl Stored<Ledger>, next: Ledger) -> Result<(), Setback> {
        match self.confirmed.clone() {
            None => Err(Setback::Raced),
            Some(_) if next == self.ledger => Ok(()),
            revision => self.write(store, next, revision).await,
        }
    }

    /// Stores the ledger as `change` leaves it.
    pub async fn amend(
        &mut self,
        store: &impl Stored<Ledger>,
        change: impl FnOnce(&mut Ledger),
    ) -> Result<(), Setback> {
        let mut next = self.ledger.clone();
        change(&mut next);
        self.commit(store, next).await
    }

    /// A ledger that was deleted or restored may be behind the hosts, which would then refuse every order.
    pub async fn outrank_hosts(&mut self, store: &impl Stored<Ledger>, snapshot: &Snapshot) -> Result<(), Setback> {
        let highest = snapshot.hosts.values().flatten().map(|facts| facts.journal.epoch).max().unwrap_or(0);
        if highest <= self.ledger.epoch {
            return Ok(());
        }
        self.amend(store, |ledger| ledger.epoch = highest.saturating_add(1)).await
    }

    async fn write(
        &mut self,
        store: &impl Stored<Ledger>,
        mut next: Ledger,
        expected: Option<Revision>,
    ) -> Result<(), Setback> {
        self.confirmed = None;
        next.serial = next.serial.saturating_add(1);
        self.confirmed = Some(store.save(&next, expected.as_ref()).await.or_setback("the ledger")?);
        self.established = true;
        self.epoch = Some(next.epoch);
        self.ledger = next;
        Ok(())
    }
}

/// A write whose reply was lost may have added it already.
pub(crate) fn add_once<T: Clone + PartialEq>(list: &mut Vec<T>, item: &T) {
    if !list.contains(item) {
        list.push(item.clone());
    }
}
