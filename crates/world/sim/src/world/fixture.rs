//! The simulated API with no engine on it, for the suite that holds it to a real API server.

use std::{
    cell::RefCell,
    pin::pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use refit_engine::world::Cluster;
use refit_model::{
    Snapshot,
    pod::{Budget, ObjectName, Pod},
};

use super::{Pods, World};
use crate::{Faults, Origin, Timings, client::Client, sample};

pub struct Fixture {
    world: Rc<RefCell<World>>,
    client: Client,
}

impl Fixture {
    pub fn new(origin: Origin) -> Self {
        let world = Rc::new(RefCell::new(World::new(origin, &sample::goal(&[]), Timings::default(), 0)));
        Self { client: Client::new(world.clone(), Rc::default(), None), world }
    }

    /// Its calls end only within [`Self::run`].
    pub fn cluster(&self) -> &impl Cluster {
        &self.client
    }

    /// Moves the clock until `calls` has ended. `None` if an hour is not enough.
    pub fn run<T>(&self, calls: impl Future<Output = T>) -> Option<T> {
        let (mut calls, limit) = (pin!(calls), self.client.elapsed() + Duration::from_hours(1));
        loop {
            if let Poll::Ready(output) = calls.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return Some(output);
            }
            if !self.world.borrow_mut().advance(limit) {
                return None;
            }
        }
    }

    pub fn set_faults(&self, faults: Faults) {
        self.world.borrow_mut().faults = faults;
    }

    /// Gives it a new UID. Budgets that exist already do not count it.
    pub fn add_pod(&self, node: &str, pod: Pod) {
        let uid = format!("added-{}", self.world.borrow_mut().random.u64(..)).into();
        self.edit(|api| {
            Arc::make_mut(api.pods.entry(node.into()).or_default()).insert(pod.name.clone(), Pod { uid, ..pod });
        });
    }

    pub fn remove_pod(&self, name: &ObjectName) {
        self.edit(|api| api.pods.values_mut().for_each(|pods| drop(Arc::make_mut(pods).remove(name))));
    }

    pub fn add_budget(&self, name: ObjectName, budget: Budget) {
        self.edit(|api| drop(Arc::make_mut(&mut api.budgets).insert(name, budget)));
    }

    fn edit(&self, change: impl FnOnce(&mut Snapshot)) {
        let world = &mut *self.world.borrow_mut();
        change(&mut world.api);
        world.pods = Pods::new(&world.api);
    }
}
