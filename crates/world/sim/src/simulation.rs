//! Runs engines against a world: the executor, and the handles by which a test meddles.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    pin::pin,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use futures::{FutureExt, future::LocalBoxFuture};
use jiff::SignedDuration;
use refit_engine::{
    Engine, Event, InterventionError, Outcome, Setup, ShiftSource, intervene, with_lease, work_a_shift, world,
};
use refit_model::{backup::Record, control::Intervention, etcd::EtcdView, goal::Goal, pod::Controller, policy::Policy};

use crate::{
    Defect, Faults, Interruption, Origin, Timings, Upset,
    client::{Client, Desk, Shelf},
    trace::{Fact, Trace},
    world::World,
};

/// Longer than any API server's restart.
const LONG_HINDRANCE: Duration = Duration::from_secs(45);

pub struct Simulation<'a> {
    world: Rc<RefCell<World>>,
    engines: Vec<Process<'a>>,
    /// By holder. Each starts with the backups that the origin's ledger lists.
    shelves: BTreeMap<String, Rc<RefCell<Shelf>>>,
    earlier_backups: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EngineId(usize);

/// Why [`Simulation::run`] has returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Outcome(Outcome),
    Crashed,
    /// It has just frozen. Running it again goes on past that.
    Frozen,
    OutOfTime,
}

struct Process<'a> {
    client: Rc<Client>,
    woken: Arc<Woken>,
    life: Life<'a>,
}

enum Life<'a> {
    Running(LocalBoxFuture<'a, Outcome>),
    Ended(Ending),
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<'a> Simulation<'a> {
    /// `goal` tells the versions of the artifacts that engines may install.
    pub fn new(origin: Origin, goal: &Goal, timings: Timings, seed: u64) -> Self {
        let earlier_backups = origin.ledger.iter().flat_map(|it| &it.backups).map(|it| it.name.clone()).collect();
        let world = Rc::new(RefCell::new(World::new(origin, goal, timings, seed)));
        Self { world, engines: Vec::new(), shelves: BTreeMap::new(), earlier_backups }
    }

    /// Starts an engine beside any others, with the store of its holder's earlier engines.
    ///
    /// `report` gets its events, each with the time since the simulation began.
    pub fn start(
        &mut self,
        setup: Setup,
        interruption: Option<Interruption>,
        report: impl Fn(Duration, Event) + 'a,
    ) -> EngineId {
        let holder = setup.holder.clone();
        self.spawn(&holder, interruption, report, async move |client, report| {
            Engine::new(parts(client), setup, report).run().await
        })
    }

    /// The same for one shift of an operator. It ends as [`Outcome::Halfway`] once nothing moves.
    pub fn start_shift<S: ShiftSource>(
        &mut self,
        holder: &'a str,
        policy: Policy,
        interruption: Option<Interruption>,
        source: impl FnOnce(Desk) -> S + 'a,
    ) -> EngineId {
        self.spawn(
            holder,
            interruption,
            |_, _| {},
            async move |client, report| {
                let mut source = source(Desk(client.clone()));
                let shift = work_a_shift(parts(client), holder, &policy, &mut source, report);
                match with_lease(&**client, &**client, holder, report, shift).await {
                    Some(Outcome::Completed) => Outcome::Halfway,
                    outcome => outcome.unwrap_or(Outcome::Displaced),
                }
            },
        )
    }

    fn spawn(
        &mut self,
        holder: &str,
        interruption: Option<Interruption>,
        report: impl Fn(Duration, Event) + 'a,
        work: impl AsyncFnOnce(&Rc<Client>, &dyn Fn(Event)) -> Outcome + 'a,
    ) -> EngineId {
        self.world.borrow_mut().note(Fact::EngineWatching);
        let client = Rc::new(Client::new(self.world.clone(), self.shelf(holder), interruption));
        let own = client.clone();
        let future = async move {
            let hindered = RefCell::new(None);
            let report = |event| {
                let now = own.elapsed();
                match event {
                    Event::Hindered { .. } if now - *hindered.borrow_mut().get_or_insert(now) > LONG_HINDRANCE => {
                        own.note(Fact::EngineHindered)
                    }
                    Event::Recovered => _ = hindered.take(),
                    _ => {}
                }
                report(now, event)
            };
            work(&own, &report).await
        };
        let woken = Arc::new(Woken(AtomicBool::new(true)));
        self.engines.push(Process { client, woken, life: Life::Running(future.boxed_local()) });
        EngineId(self.engines.len() - 1)
    }

    /// From now on, engines of `holder` use the store of `owner`, as with one backup folder on a network.
    pub fn share_store(&mut self, owner: &str, holder: &str) {
        let shelf = self.shelf(owner);
        self.shelves.insert(holder.to_owned(), shelf);
    }

    fn shelf(&mut self, holder: &str) -> Rc<RefCell<Shelf>> {
        let new_shelf = || Rc::new(RefCell::new(Shelf { backups: self.earlier_backups.clone(), record: None }));
        self.shelves.entry(holder.to_owned()).or_insert_with(new_shelf).clone()
    }

    /// Runs the world and all engines until this one ends or freezes, for at most `patience` of virtual time.
    pub fn run(&mut self, EngineId(index): EngineId, patience: Duration) -> Ending {
        let limit = self.elapsed().saturating_add(patience);
        let frozen_until = |engines: &[Process<'_>]| engines.get(index).map(|it| it.client.frozen_until.get());
        let before = frozen_until(&self.engines);
        loop {
            self.engines.iter_mut().for_each(|engine| engine.poll(&self.world));
            if let Some(Process { life: Life::Ended(ending), .. }) = self.engines.get(index) {
                return ending.clone();
            }
            if frozen_until(&self.engines) != before {
                return Ending::Frozen;
            }
            if !self.world.borrow_mut().advance(limit) {
                return Ending::OutOfTime;
            }
        }
    }

    /// Lets the world go on with no engine.
    pub fn idle(&mut self, duration: Duration) {
        let limit = self.elapsed().saturating_add(duration);
        self.world.borrow_mut().after(duration, |_| {});
        while self.world.borrow_mut().advance(limit) {}
    }

    pub fn elapsed(&self) -> Duration {
        self.world.borrow().elapsed()
    }

    pub fn evictions(&self) -> usize {
        self.world.borrow().evictions
    }

    /// The workloads that have had no pod available at some time.
    pub fn emptied(&self) -> Vec<Controller> {
        self.world.borrow().emptied.iter().cloned().collect()
    }

    /// How many writes the engine has begun, of any kind.
    pub fn writes(&self, EngineId(index): EngineId) -> usize {
        self.engines.get(index).map_or(0, |engine| engine.client.writes.get())
    }

    /// The names of the backups in all engines' stores.
    pub fn backups(&self) -> Vec<String> {
        self.shelves.values().flat_map(|shelf| shelf.borrow().backups.clone()).collect()
    }

    /// The record in the store of `holder`.
    pub fn record(&self, holder: &str) -> Option<Record> {
        self.shelves.get(holder)?.borrow().record.clone()
    }

    /// How things truly stand, whether or not the API is up. Another simulation can start from it.
    pub fn state(&self) -> Origin {
        let world = &mut *self.world.borrow_mut();
        let mut snapshot = world.api().clone();
        let servers: Vec<_> = snapshot.control_plane().map(|node| node.name.clone()).collect();
        snapshot.api_servers = servers.iter().map(|host| (host.clone(), world.api_server(host))).collect();
        snapshot.etcd = Some(EtcdView(servers.iter().map(|host| (host.clone(), world.etcd_member(host))).collect()));
        snapshot.hosts = snapshot.nodes.keys().map(|host| (host.clone(), world.probe(host).map(Arc::new))).collect();
        Origin { snapshot, ledger: world.stored(), version: world.stored(), now: world.now() }
    }

    /// From now on.
    pub fn record_trace(&mut self) {
        self.world.borrow_mut().record_trace();
    }

    pub fn trace(&self) -> Trace {
        self.world.borrow().trace.clone().unwrap_or_default()
    }

    pub fn set_faults(&mut self, faults: Faults) {
        self.world.borrow_mut().faults = faults;
    }

    /// Does what `refit pause` and its kin do, from another terminal, while the engines run on.
    pub fn intervene(&mut self, wish: &Intervention) -> Result<(), InterventionError> {
        let terminal = Client::new(self.world.clone(), Rc::default(), None);
        let mut call = pin!(intervene(&terminal, &terminal, wish));
        loop {
            if let Poll::Ready(result) = call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return result.map(drop);
            }
            self.engines.iter_mut().for_each(|engine| engine.poll(&self.world));
            self.world.borrow_mut().advance(Duration::MAX);
        }
    }

    /// Does what `refit pause` and `refit resume` do on a host.
    pub fn set_hold(&mut self, host: &str, held: bool) {
        let holds = &mut self.world.borrow_mut().held;
        holds.retain(|holder| holder != host);
        holds.extend(held.then(|| host.to_owned()));
    }

    /// The nodes that the Plan has marked as done.
    pub fn done_by_plan(&self) -> Vec<String> {
        self.world.borrow().jobs.iter().filter(|(_, jobs)| jobs.is_done).map(|(node, _)| node.clone()).collect()
    }

    pub fn set_gated_objects(&mut self, objects: Vec<serde_json::Value>) {
        self.world.borrow_mut().gated_objects = objects;
    }

    /// `None` mends the host.
    pub fn set_defect(&mut self, host: &str, defect: Option<Defect>) {
        self.world.borrow_mut().set_defect(host, defect);
    }

    pub fn upset(&mut self, upset: Upset) {
        self.world.borrow_mut().upset(upset);
    }

    pub fn jump_clock(&mut self, EngineId(index): EngineId, jump: SignedDuration) {
        self.engines.get(index).into_iter().for_each(|it| it.client.skew.set(it.client.skew.get() + jump));
        self.world.borrow_mut().note(Fact::EngineWatching);
    }

    pub fn kill(&mut self, EngineId(index): EngineId) {
        if let Some(engine) = self.engines.get_mut(index) {
            engine.life = Life::Ended(Ending::Crashed);
        }
    }

    pub fn is_alive(&self, EngineId(index): EngineId) -> bool {
        self.engines.get(index).is_some_and(|engine| matches!(engine.life, Life::Running(_)))
    }

    pub fn require_reboot(&mut self, host: &str) {
        self.world.borrow().require_reboot(host);
    }

    /// The host loses what it has not synced, and boots again after `outage`.
    pub fn cut_power(&mut self, host: &str, outage: Duration) {
        self.world.borrow_mut().cut_power(host, outage);
    }
}

fn parts(all: &Client) -> impl world::Parts {
    world::World { cluster: all, hosts: all, etcd: all, store: all, clock: all }
}

impl Process<'_> {
    fn poll(&mut self, world: &RefCell<World>) {
        let Life::Running(future) = &mut self.life else { return };
        let client = &self.client;
        let may_run = || !client.crashed.get() && client.frozen_until.get() <= client.elapsed();
        while may_run() && self.woken.0.swap(false, Ordering::Relaxed) {
            let waker = Waker::from(self.woken.clone());
            if let Poll::Ready(outcome) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                if matches!(outcome, Outcome::Completed | Outcome::Halted(_)) {
                    world.borrow_mut().note(Fact::EngineConcluded { completed: outcome == Outcome::Completed });
                }
                self.life = Life::Ended(Ending::Outcome(outcome));
                return;
            }
        }
        if client.crashed.get() {
            self.life = Life::Ended(Ending::Crashed);
        }
    }
}
