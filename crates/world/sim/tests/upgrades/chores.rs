//! A shift's work: a Plan that drains every worker, and a MachineConfig that reboots every node.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use refit_distro::kubeadm::Kubeadm;
use refit_engine::{
    Outcome, Sentinel, ShiftSource,
    world::{ReadError, Refusal, Write},
};
use refit_model::{
    Snapshot,
    jobs::{Jobs, Removal},
    ledger::Ledger,
    node::{CONTROL_PLANE_LABEL, Node},
    pod::Pod,
    policy::Policy,
    rollout::{Disruption, Proof, Rollout, Target},
    step::Step,
};
use refit_plan::JobOrder;
use refit_pool::{Audits, Board, Scene, sort_out};
use refit_sim::{Desk, Ending, EngineId, Interruption, trace::PLAN};
use serde_json::{Value, json};

use crate::scenario::{HOUR, Run, Scenario};

pub const OPERATOR: &str = "operator";

/// The pools, with their configs rendered.
#[derive(Clone)]
pub struct Pools(Rc<Board>);

struct Chores {
    desk: Desk,
    pools: Pools,
    audits: Audits,
    policy: Policy,
}

impl Pools {
    /// Labels the scenario's nodes as the built-in pools want them.
    pub fn over(scenario: &mut Scenario) -> Self {
        for node in scenario.origin.snapshot.nodes.values_mut().map(Arc::make_mut) {
            let role = node.is_control_plane().then_some((CONTROL_PLANE_LABEL, ""));
            node.labels = role.into_iter().chain([("kubernetes.io/os", "linux")]).collect();
        }
        let built_in = refit_machine::built_in("refit.dev/v1").into_iter();
        let (mut configs, mut pools): (Vec<_>, Vec<_>) = built_in.partition(|it| it["kind"] == "MachineConfig");
        for pool in &mut pools {
            let role = pool["metadata"]["name"].as_str().unwrap().to_owned();
            pool["spec"]["maxUnavailable"] = if role == "worker" { scenario.nodes_out } else { 1 }.into();
            let labels = json!({"machineconfiguration.openshift.io/role": role});
            let metadata = json!({"name": format!("50-{role}"), "labels": labels});
            configs.push(json!({"metadata": metadata, "spec": {"kernelArguments": ["nosmt"]}}));
        }
        Self(Rc::new(Board::new(pools, &configs, &Value::Null, BTreeSet::new())))
    }

    pub fn start_shift(&self, run: &mut Run<'_>, policy: &Policy, interruption: Option<Interruption>) -> EngineId {
        let (pools, own) = (self.clone(), policy.clone());
        let chores = move |desk| Chores { desk, pools, audits: Audits::new(), policy: own };
        run.simulation.start_shift(OPERATOR, policy.clone(), interruption, chores)
    }

    /// Of the nodes that they select.
    pub fn are_through(&self, run: &Run<'_>) -> bool {
        let (state, marked, audits) = (run.simulation.state(), run.simulation.done_by_plan(), &Audits::new());
        let (snapshot, ledger) = (&state.snapshot, &state.ledger.unwrap_or_default());
        let crews = Scene { board: &self.0, audits, snapshot, ledger, elsewhere: None }.crews();
        ledger.slots.is_empty()
            && crews.iter().all(|crew| crew.members().all(|it| Some(&it.config.current) == crew.entry.target.as_ref()))
            && selected(snapshot).all(|node| marked.contains(&node.name))
    }
}

fn selected(snapshot: &Snapshot) -> impl Iterator<Item = &Node> {
    snapshot.nodes.values().filter(|node| node.name.starts_with("worker-")).map(AsRef::as_ref)
}

impl Chores {
    fn scene<'a>(&'a self, snapshot: &'a Snapshot, ledger: &'a Ledger) -> Scene<'a> {
        Scene { board: &self.pools.0, audits: &self.audits, snapshot, ledger, elsewhere: None }
    }

    async fn plan(&self, snapshot: &Snapshot) -> Result<Rollout, ReadError> {
        let jobs = self.desk.jobs().await?;
        let nodes = selected(snapshot).map(|it| (it.name.clone(), jobs.get(&it.name).cloned().unwrap_or_default()));
        let step = Step { id: String::new(), ops: Vec::new() };
        let target =
            |node: &Node| Target { host: node.name.clone(), disruption: Disruption::Drain, step: step.clone() };
        Ok(Rollout {
            name: PLAN.to_owned(),
            after: Vec::new(),
            targets: selected(snapshot).map(target).collect(),
            strict_order: false,
            max_unavailable: self.policy.max_unavailable,
            backup: None,
            proof: Proof::default(),
            jobs: Some(Jobs { nodes: nodes.collect(), ..Jobs::default() }),
            terms: None,
        })
    }
}

impl ShiftSource for Chores {
    fn hosts(&self, snapshot: &Snapshot, ledger: &Ledger) -> BTreeSet<String> {
        self.scene(snapshot, ledger).hosts()
    }

    async fn rollouts(
        &mut self,
        snapshot: &Snapshot,
        unseen: Option<&str>,
        ledger: &mut Ledger,
    ) -> Result<Vec<Rollout>, ReadError> {
        for (node, marks) in self.scene(snapshot, ledger).arrivals(self.desk.now()) {
            match self.desk.annotate(node.clone(), marks).await {
                Write::Refused(Refusal::Conflict) => {}
                write => write.done().map_err(ReadError::Unavailable)?,
            }
        }
        *ledger = sort_out(self.scene(snapshot, ledger), self.desk.now());
        let of_pools = self.scene(snapshot, ledger).rollouts(unseen.map_or(Ok(&Kubeadm), Err), &self.policy);
        Ok([vec![self.plan(snapshot).await?], of_pools].concat())
    }

    fn gate(&self) -> Option<&Sentinel> {
        None
    }

    async fn carry_out(&self, JobOrder { node, part, .. }: &JobOrder) -> Write {
        match part {
            Some(_) => self.desk.create_job(node.name.clone()).await,
            None => self.desk.mark_as_done(node.name.clone()).await,
        }
    }

    async fn remove(&self, _: &Pod, _: Removal) -> Write {
        unreachable!("the Plan evicts")
    }

    async fn publish(&mut self, _: &Snapshot, _: &Ledger) -> bool {
        false
    }
}

#[test]
fn a_plan_and_the_pools_share_one_budget_and_work_on_each_node_once() {
    let mut scenario = Scenario::new(3, 4).max_unavailable("2", 2);
    let pools = Pools::over(&mut scenario);
    let mut run = scenario.begin(0, "a shift");
    let shift = pools.start_shift(&mut run, &scenario.policy, None);
    assert_eq!(run.simulation.run(shift, HOUR), Ending::Outcome(Outcome::Halfway));
    run.assert_invariants();
    assert!(pools.are_through(&run));
    let steps = run.disruptions().into_iter().filter(|(fact, _)| fact.starts_with("StepBegan"));
    assert_eq!(Vec::from_iter(steps.map(|(_, times)| times)), [1; 4 + 7]);
}
