//! One engine's way to the world, on which calls take time, replies get lost, and the engine may die.

mod cluster;
mod desk;
mod etcd;
mod hosts;
mod store;

use std::{
    cell::{Cell, RefCell},
    future::{pending, poll_fn},
    rc::Rc,
    task::Poll,
    time::Duration,
};

pub use desk::Desk;
use jiff::{SignedDuration, Timestamp};
use refit_engine::world::Clock;
pub use store::Shelf;

use crate::{Interruption, Mishap, Moment, trace::Fact, world::World};

const LATENCY: Duration = Duration::from_millis(10);
/// A write that was given up on lands within this many milliseconds, if ever.
const MAX_DELAY_MILLIS: u64 = 10_000;
const NO_REPLY: &str = "the connection broke before a reply came";

pub struct Client {
    world: Rc<RefCell<World>>,
    shelf: Rc<RefCell<Shelf>>,
    interruption: Option<Interruption>,
    pub writes: Cell<usize>,
    pub crashed: Cell<bool>,
    pub frozen_until: Cell<Duration>,
    /// How far its clock is ahead.
    pub skew: Cell<SignedDuration>,
}

impl Client {
    pub fn new(world: Rc<RefCell<World>>, shelf: Rc<RefCell<Shelf>>, interruption: Option<Interruption>) -> Self {
        Self {
            world,
            shelf,
            interruption,
            writes: Cell::new(0),
            crashed: Cell::new(false),
            frozen_until: Cell::default(),
            skew: Cell::default(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.world.borrow().elapsed()
    }

    pub fn note(&self, fact: Fact) {
        self.world.borrow_mut().note(fact);
    }

    async fn pass(&self, duration: Duration) {
        let (until, mut waker_set) = (self.elapsed().saturating_add(duration), false);
        poll_fn(|context| {
            let left = until.saturating_sub(self.elapsed());
            // A dead engine's other calls, polled in the same turn, must get no further either.
            if left.is_zero() && !self.crashed.get() {
                return Poll::Ready(());
            }
            if !std::mem::replace(&mut waker_set, true) {
                let waker = context.waker().clone();
                self.world.borrow_mut().after(left, move |_| waker.wake());
            }
            Poll::Pending
        })
        .await;
    }

    async fn read<T>(&self, call: impl FnOnce(&mut World) -> T) -> T {
        self.pass(LATENCY).await;
        call(&mut self.world.borrow_mut())
    }

    /// A write whose reply cannot get lost.
    async fn write<T>(&self, effect: impl FnOnce(&mut World) -> T) -> T {
        self.pass(LATENCY).await;
        let number = self.writes.get() + 1;
        self.writes.set(number);
        self.interrupt(number, Moment::Before).await;
        let result = effect(&mut self.world.borrow_mut());
        self.interrupt(number, Moment::After).await;
        result
    }

    /// A write over the network. `None` if no reply came.
    async fn send<T>(&self, effect: impl FnOnce(&mut World) -> T + 'static) -> Option<T> {
        self.write(|world| {
            if !world.by_chance(world.faults.lost_reply) {
                return Some(effect(world));
            }
            let delays = [None, Some(0), Some(world.random.u64(..MAX_DELAY_MILLIS))];
            if let Some(millis) = world.random.choice(delays).flatten() {
                world.after(Duration::from_millis(millis), |world| drop(effect(world)));
            }
            None
        })
        .await
    }

    async fn interrupt(&self, write: usize, moment: Moment) {
        match self.interruption.filter(|it| it.write == write && it.moment == moment).map(|it| it.mishap) {
            None => {}
            Some(Mishap::Crash) => {
                self.crashed.set(true);
                pending::<()>().await;
            }
            Some(Mishap::Freeze(duration)) => {
                self.frozen_until.set(self.elapsed().saturating_add(duration));
                self.pass(duration).await;
                self.note(Fact::EngineWatching);
            }
        }
    }
}

impl Clock for Client {
    fn now(&self) -> Timestamp {
        self.world.borrow().now().checked_add(self.skew.get()).unwrap_or(Timestamp::MAX)
    }

    fn uptime(&self) -> SignedDuration {
        self.elapsed().try_into().unwrap_or(SignedDuration::MAX)
    }

    async fn sleep(&self, duration: SignedDuration) {
        self.pass(duration.try_into().unwrap_or_default()).await;
    }
}
