//! Which machines a pod's selectors, tolerations and volumes allow, whatever else runs there.

use std::{collections::HashMap, rc::Rc};

use refit_model::{
    node::HOSTNAME_LABEL,
    placement::{Machine, NodeTerm, Reach, Spread, Taint},
};

/// Works each answer out once, since thousands of pods ask the same of thousands of machines.
pub(super) struct Admissions<'a> {
    machines: &'a [Machine],
    by_hostname: HashMap<&'a str, Vec<usize>>,
    known: HashMap<&'a Reach, Rc<Admission>>,
    domains: HashMap<(&'a Reach, &'a str, bool, bool), HashMap<&'a str, usize>>,
}

pub(super) struct Admission {
    /// By machine.
    pub selected: Vec<bool>,
    tolerated: Vec<bool>,
    /// The machines that are both.
    pub open: Vec<usize>,
    ignores_cordons: bool,
}

impl Admission {
    pub fn tolerates(&self, machine: usize, cordoned: Option<usize>) -> bool {
        self.tolerated[machine] && (self.ignores_cordons || Some(machine) != cordoned)
    }

    /// Whether the constraint counts the machine and its pods.
    pub fn counts(&self, spread: &Spread, machine: usize, cordoned: Option<usize>) -> bool {
        (self.selected[machine] || !spread.honors_affinity)
            && (self.tolerates(machine, cordoned) || !spread.honors_taints)
    }
}

impl<'a> Admissions<'a> {
    pub fn new(machines: &'a [Machine]) -> Self {
        let mut by_hostname = HashMap::<_, Vec<_>>::new();
        for (index, machine) in machines.iter().enumerate() {
            by_hostname.entry(machine.labels.get(HOSTNAME_LABEL).unwrap_or_default()).or_default().push(index);
        }
        Self { machines, by_hostname, known: HashMap::new(), domains: HashMap::new() }
    }

    pub fn of(&mut self, reach: &'a Reach) -> Rc<Admission> {
        let machines = self.machines;
        let admission = self.known.entry(reach).or_insert_with(|| {
            let selected: Vec<_> = machines.iter().map(|machine| reach.selects(machine)).collect();
            let tolerated: Vec<_> = machines.iter().map(|it| it.taints.iter().all(|it| reach.tolerates(it))).collect();
            let open = (0..machines.len()).filter(|machine| selected[*machine] && tolerated[*machine]).collect();
            Rc::new(Admission { selected, tolerated, open, ignores_cordons: reach.tolerates(&Taint::cordon()) })
        });
        admission.clone()
    }

    /// How many domains a constraint spreads over while one machine is cordoned.
    pub fn domain_count(&mut self, reach: &'a Reach, spread: &'a Spread, cordoned: usize) -> usize {
        let (admission, machines) = (self.of(reach), self.machines);
        let domain_of = |machine: usize| {
            admission.counts(spread, machine, None).then(|| machines[machine].labels.get(&spread.topology_key))?
        };
        let key = (reach, spread.topology_key.as_str(), spread.honors_affinity, spread.honors_taints);
        let sizes = self.domains.entry(key).or_insert_with(|| {
            let mut sizes = HashMap::new();
            (0..machines.len()).filter_map(domain_of).for_each(|domain| *sizes.entry(domain).or_default() += 1);
            sizes
        });
        let is_alone = domain_of(cordoned).is_some_and(|domain| sizes.get(domain) == Some(&1));
        sizes.len() - usize::from(is_alone && !admission.counts(spread, cordoned, Some(cordoned)))
    }

    /// The machines that a local volume names. `None` for a volume that goes by anything else, such as a zone.
    pub fn named_by(&self, volume: &[NodeTerm]) -> Option<Vec<usize>> {
        let mut named = Vec::new();
        for term in volume {
            let (_, hostnames) = term.labels.choices().find(|(key, _)| *key == HOSTNAME_LABEL)?;
            named.extend(hostnames.iter().filter_map(|name| self.by_hostname.get(name.as_str())).flatten());
        }
        Some(named)
    }
}
