//! Which hosts a restore is for: all of them, and those of the cluster that the backup is from.

use std::collections::BTreeSet;

use anyhow::Result;
use refit_distro::{etcd_host::EtcdHost, kubeadm, restore::Part};
use refit_engine::world::Hosts;
use refit_model::{
    Snapshot,
    backup::ClusterIdentity,
    etcd::{Member, address_in},
    holdings::{Holdings, fingerprints},
    host::{HostError, HostFacts, Probe},
};
use refit_remote::WayIn;
use refit_store::Manifest;

use crate::{
    commands::operation::refusal,
    site::{Known, Site, Survey},
};

/// Whether the backup says by itself that it is this cluster's. It is refused if it says that it is another's.
pub fn names_the_cluster(cluster: &ClusterIdentity, manifest: Option<&Manifest>, backup: &Holdings) -> Result<bool> {
    if cluster.is_bare_etcd() && backup.is_of_kubernetes() {
        return Err(refusal("it holds a Kubernetes cluster, whose API servers must stop too; give its --kubeconfig"));
    }
    match manifest.map(|manifest| &manifest.cluster).filter(|from| !from.is_bare_etcd()) {
        Some(from) if from.fingerprint != cluster.fingerprint => Err(foreign(&format!(
            "it is of {} at {} (CA {}), and this is {} at {} (CA {})",
            from.name,
            from.server,
            from.fingerprint.short(),
            cluster.name,
            cluster.server,
            cluster.fingerprint.short()
        ))),
        from => Ok(from.is_some() || backup.authorities.contains(&cluster.fingerprint)),
    }
}

/// The hosts that the backup knows of.
pub fn named_in(manifest: Option<&Manifest>, backup: &Holdings) -> Known {
    let source =
        manifest.and_then(|manifest| manifest.backup.info.source.clone()).filter(|_| backup.members.is_empty());
    backup
        .members
        .iter()
        .map(|member| (name_of(member), addresses_of(member)))
        .chain(source.map(|name| (name, Vec::new())))
        .collect()
}

/// `None` for a host that is left out. Only one that cannot be reached may be, and only on a person's word.
pub fn require_fenced<T>(host: &str, found: Result<T, &HostError>, fenced: &[String]) -> Result<Option<T>> {
    match (found, fenced.iter().any(|name| name == host)) {
        (Ok(found), false) => Ok(Some(found)),
        (Err(HostError::Unreachable(_)), true) => Ok(None),
        (Err(error @ HostError::Unreachable(_)), false) => Err(refusal(format!(
            "{host} {error}; it may still be running. Mend that, or make sure that it stays off and give --fenced {host}"
        ))),
        (Err(error), false) => Err(refusal(format!("{host}: {error}"))),
        (_, true) => {
            Err(refusal(format!("{host} answers, and so is not fenced; turn it off, or leave --fenced {host} out")))
        }
    }
}

pub struct Servers {
    pub parts: Vec<Part>,
    /// Of those that hold data.
    facts: Vec<HostFacts>,
}

impl Servers {
    pub async fn find(site: &Site, survey: &Survey, fenced: &[String]) -> Result<Self> {
        let (snapshot, mut servers) = (&survey.snapshot, Self { parts: Vec::new(), facts: Vec::new() });
        for (name, found) in &snapshot.hosts {
            let (Some(node), Some(distribution)) = (snapshot.nodes.get(name), survey.distribution) else { continue };
            if let Some(facts) = require_fenced(name, found.as_deref(), fenced)? {
                servers
                    .add(distribution.part(node, facts).map_err(|reason| refusal(format!("{name}: {reason}")))?, facts);
            }
        }
        if survey.distribution.is_some() && kubeadm::etcd_servers(snapshot).is_none() {
            return Ok(servers);
        }
        if site.etcd_group().is_empty() {
            return Err(refusal("etcd runs on hosts of its own; give an --inventory with them in a group `etcd`"));
        }
        for (name, found) in &site.etcd_hosts().await {
            if let Some(member) = require_fenced(name, found.as_ref(), fenced)? {
                servers.add(
                    Part { host: node_on(snapshot, member).unwrap_or(name).clone(), ..member.part() },
                    member.facts(),
                );
            }
        }
        Ok(servers)
    }

    fn add(&mut self, part: Part, facts: &HostFacts) {
        self.facts.extend(part.data.as_ref().map(|_| facts.clone()));
        self.parts.push(part);
    }

    /// Holds the backup against the hosts themselves, since an inventory may be another cluster's than the kubeconfig.
    pub async fn require_own(&self, site: &Site, survey: &Survey, backup: &Holdings, is_named: bool) -> Result<()> {
        // A cluster that encrypts its ConfigMaps hides its CA, which then is taken from the kubeconfig.
        let is_hidden = backup.authorities.is_empty();
        let (mut is_proven, named) = (false, BTreeSet::from_iter(is_named.then_some(site.identity().fingerprint)));
        for (part, path) in self.parts.iter().filter_map(|part| Some((part, part.authority.as_ref()?))) {
            let own = site.ssh().read(&part.host, path).await;
            let own =
                own.map_err(|error| refusal(format!("{path} on {}: {error}; put it back from the backup", part.host)))?;
            is_proven = !fingerprints(&own).is_disjoint(if is_hidden { &named } else { &backup.authorities });
            match (is_proven, is_hidden) {
                (true, _) => {}
                (false, true) => break,
                (false, false) => return Err(foreign(&format!("its CA is not the one in {path} on {}", part.host))),
            }
        }
        let members = || self.parts.iter().filter_map(Part::member);
        let shares_a_peer = members().any(|own| backup.members.iter().any(|it| shares(&it.peer_urls, &own.peer_urls)));
        let is_in_use = match kubeadm::etcd_servers(&survey.snapshot) {
            Some(used) => shares_a_peer || members().any(|own| shares(&used, &own.client_urls)),
            None => true,
        };
        // With no CA to go by, the members' addresses must do, and it must be the same kind of thing.
        let is_alike = shares_a_peer && survey.distribution.is_some() == backup.is_of_kubernetes();
        match (is_in_use, is_proven || is_alike) {
            (false, _) => {
                Err(refusal("the hosts of the group `etcd` are neither the backup's members nor the API servers' etcd"))
            }
            (_, false) => Err(foreign("it holds neither this cluster's CA nor its members")),
            _ => Ok(()),
        }
    }

    /// A member that is forgotten would go on serving the old data. The backup's count too, since members that have
    /// lost their data may have founded a smaller cluster.
    pub async fn require_all(&self, site: &Site, survey: &Survey, backup: &Holdings, fenced: &[String]) -> Result<()> {
        let etcd = survey.etcd();
        let present = etcd.answers().flat_map(|(_, status)| &status.members);
        let mut seen = BTreeSet::new();
        for member in present.chain(&backup.members).filter(|it| seen.insert(&it.peer_urls)) {
            let (name, addresses) = (name_of(member), addresses_of(member));
            let is_at = |host: &String| {
                *host == name || survey.snapshot.nodes.get(host).is_some_and(|it| shares(&it.addresses, &addresses))
            };
            let runs_it = |part: &Part| match part.member() {
                Some(own) => shares(&own.peer_urls, &member.peer_urls),
                None => part.data.is_some() && is_at(&part.host),
            };
            if self.parts.iter().any(runs_it) || fenced.iter().any(is_at) {
                continue;
            }
            // An inventory may know its host by another name.
            site.ssh().introduce(&name, &addresses);
            let found = site.ssh().probe(&name, &Probe::default()).await;
            if !found.is_ok_and(|found| self.facts.iter().any(|own| own.is_same_machine_as(&found))) {
                return Err(refusal(format!(
                    "the member {name} ({}) runs on no host that refit knows; add its host to the inventory, or make sure \
                     that it stays off and give --fenced {name}",
                    member.peer_urls.join(", ")
                )));
            }
        }
        Ok(())
    }
}

/// A machine takes one step at a time, so one that is both a node and in the group `etcd` must go by one name.
fn node_on<'a>(snapshot: &'a Snapshot, member: &EtcdHost) -> Option<&'a String> {
    snapshot.nodes.keys().find(|name| snapshot.host(name).is_some_and(|it| it.is_same_machine_as(member.facts())))
}

/// k3s and RKE2 add eight hex digits to the node's name.
fn name_of(member: &Member) -> String {
    let is_suffix = |text: &str| text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    match member.name.rsplit_once('-') {
        Some((node, suffix)) if is_suffix(suffix) => node.to_owned(),
        _ if member.name.is_empty() => addresses_of(member).pop().unwrap_or_else(|| format!("{:x}", member.id)),
        _ => member.name.clone(),
    }
}

fn addresses_of(member: &Member) -> Vec<String> {
    member.peer_urls.iter().filter_map(|url| Some(address_in(url)?.0.to_owned())).collect()
}

fn shares(some: &[impl AsRef<str>], others: &[String]) -> bool {
    some.iter()
        .any(|one| others.iter().any(|other| one.as_ref().trim().trim_end_matches('/') == other.trim_end_matches('/')))
}

fn foreign(why: &str) -> anyhow::Error {
    refusal(format!("the backup is another cluster's: {why}. Check the backup, --context and --inventory"))
}
