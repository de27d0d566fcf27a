//! Counts the workload's serving replicas all the time, without asking Kubernetes anything.
//!
//! Counting in rounds goes wrong both ways: a round takes time, so it can see a replica and its successor that never
//! served together, or miss both. So each pod address has a thread of its own, which records from when to when a
//! replica answered there. The count at an instant is the number of distinct replicas whose spans cover it.

mod spans;

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, panic};

use anyhow::{Result, ensure};

use self::spans::Spans;
use crate::hub;
use crate::node::Node;
use crate::wait::wait_until;
use crate::workload::Workload;

const INTERVAL: Duration = Duration::from_millis(100);
/// For an address that has not answered. Short, so that a new replica is found soon.
const SEARCH_TIMEOUT: Duration = Duration::from_millis(250);
/// For a replica that was serving. Long, so that a busy machine is not taken for an outage.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Prober {
    shared: Arc<Shared>,
    finder: Option<JoinHandle<Result<()>>>,
    since: Instant,
}

/// What a [`Prober`] saw.
#[derive(Clone, Copy, Debug)]
pub struct Availability {
    /// The fewest replicas that served at any instant.
    pub minimum: usize,
    /// How many answers that rests on.
    pub samples: usize,
}

#[derive(Debug, Default)]
struct Shared {
    stopping: AtomicBool,
    spans: Mutex<Spans>,
    watched: Mutex<HashSet<Ipv4Addr>>,
}

impl Prober {
    /// Returns once every replica has been found. The measurement starts then.
    pub fn start(workload: &Workload) -> Result<Self> {
        let (shared, nodes) = (Arc::new(Shared::default()), workload.lab.nodes().to_vec());
        let finder = thread::spawn({
            let shared = Arc::clone(&shared);
            move || shared.watch_all(&nodes)
        });
        let mut prober = Self { shared, finder: Some(finder), since: Instant::now() };
        let found = wait_until("every replica to answer", Duration::from_secs(60), || {
            Ok(lock(&prober.shared.spans).serving_now() == Workload::REPLICAS)
        });
        if found.is_err() {
            prober.stop()?;
        }
        prober.since = Instant::now();
        found.map(|()| prober)
    }

    pub fn finish(mut self) -> Result<Availability> {
        let until = Instant::now();
        self.stop()?;
        let spans = lock(&self.shared.spans);
        Ok(Availability { minimum: spans.minimum(self.since, until), samples: spans.answers() })
    }

    fn stop(&mut self) -> Result<()> {
        self.shared.stopping.store(true, Ordering::SeqCst);
        self.finder.take().map_or(Ok(()), |finder| finder.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    }
}

impl Drop for Prober {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::SeqCst);
    }
}

impl Availability {
    /// Fails if the workload ever fell below its disruption budget.
    pub fn ensure_within_budget(self) -> Result<()> {
        ensure!(self.minimum >= Workload::MIN_AVAILABLE, "the workload fell below its budget: {self}");
        Ok(())
    }
}

impl fmt::Display for Availability {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self { minimum, samples }, replicas, budget) = (self, Workload::REPLICAS, Workload::MIN_AVAILABLE);
        write!(f, "at least {minimum} of {replicas} replicas served at all times (budget {budget}, {samples} samples)")
    }
}

impl Shared {
    fn watch_all(&self, nodes: &[Node]) -> Result<()> {
        hub::move_thread_in()?;
        thread::scope(|scope| {
            while !self.stopping.load(Ordering::SeqCst) {
                for node in nodes {
                    for address in node.pod_addresses() {
                        if lock(&self.watched).insert(address) {
                            scope.spawn(move || self.watch(node, address));
                        }
                    }
                }
                thread::sleep(INTERVAL);
            }
        });
        Ok(())
    }

    fn watch(&self, node: &Node, address: Ipv4Addr) {
        let mut serving = false;
        loop {
            // Read before probing, so that the last answer postdates the end of the measurement.
            let last = self.stopping.load(Ordering::SeqCst);
            let replica = ask_name(address, if serving { ANSWER_TIMEOUT } else { SEARCH_TIMEOUT }).ok();
            serving = replica.is_some();
            lock(&self.spans).record(address, replica, Instant::now());
            if last || (!serving && !node.pod_addresses().contains(&address)) {
                break;
            }
            thread::sleep(INTERVAL);
        }
        lock(&self.watched).remove(&address);
    }
}

fn ask_name(address: Ipv4Addr, connect_timeout: Duration) -> io::Result<String> {
    let mut stream = TcpStream::connect_timeout(&(address, 80).into(), connect_timeout)?;
    stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    stream.write_all(b"GET /name HTTP/1.0\r\n\r\n")?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    match response.split_once("\r\n\r\n") {
        Some((_, name)) if name.starts_with("web-") && name.ends_with('\n') => Ok(name.trim_end().to_owned()),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
