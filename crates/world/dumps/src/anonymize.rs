//! Replaces host names and addresses with stand-ins, the same one wherever the same name stands.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{Ipv4Addr, Ipv6Addr},
};

use refit_diagnose::why::API_SERVER;
use refit_model::{
    dossier::{Dossier, Object},
    node::HOSTNAME_LABEL,
};
use regex::{Captures, Regex};

use crate::reader::texts_of;

/// These name Kubernetes' own things, and rules read them.
const PUBLIC_DOMAINS: [&str; 8] =
    ["kubernetes.io", "k8s.io", "openshift.io", "cattle.io", "refit.dev", "cluster.local", "longhorn.io", "cnpg.io"];
/// Other words with a dot are files, units, packages and fields.
const DOMAIN_ENDINGS: [&str; 22] = [
    "com",
    "net",
    "org",
    "io",
    "dev",
    "app",
    "cloud",
    "edu",
    "gov",
    "mil",
    "int",
    "info",
    "biz",
    "tech",
    "xyz",
    "internal",
    "local",
    "localdomain",
    "lan",
    "corp",
    "home",
    "lab",
];
/// Two letters are a country, but for these.
const FILE_ENDINGS: [&str; 10] = ["go", "sh", "py", "rs", "so", "md", "gz", "xz", "js", "db"];
/// A node that is called so gives nobody away, and the word has a meaning elsewhere.
const ROLES: [&str; 17] = [
    "master",
    "worker",
    "node",
    "etcd",
    "server",
    "agent",
    "infra",
    "k3s",
    "rke2",
    "localhost",
    "kube",
    "kubernetes",
    "k8s",
    "openshift",
    "okd",
    "rancher",
    "system",
];

pub fn anonymize(dossier: &mut Dossier) -> Result<(), regex::Error> {
    let mut stand_ins = StandIns::new(dossier)?;
    let mut edit = |text: &str| Some(stand_ins.apply(text)).filter(|new| new != text);
    let mut objects: Vec<Object> = std::mem::take(&mut dossier.objects).into_values().collect();
    for object in objects.iter_mut().chain(&mut dossier.events) {
        object.doc.edit_texts(&mut edit);
        object.id.name = edit(&object.id.name).unwrap_or_else(|| object.id.name.clone());
        object.id.namespace = edit(&object.id.namespace).unwrap_or_else(|| object.id.namespace.clone());
    }
    dossier.objects = objects.into_iter().map(|object| (object.id.clone(), object)).collect();
    let of_skipped = dossier.skipped.iter_mut().flat_map(|it| [&mut it.source, &mut it.reason]);
    for text in dossier.logs.iter_mut().flat_map(texts_of).chain(of_skipped) {
        *text = edit(text).unwrap_or_else(|| text.clone());
    }
    Ok(())
}

struct StandIns {
    /// Nodes by their full and their short names, in lower case.
    nodes: BTreeMap<String, String>,
    /// What the nodes' names end in, with the dot.
    endings: BTreeSet<String>,
    others: BTreeMap<String, String>,
    v4: Regex,
    v6: Regex,
    name: Regex,
}

impl StandIns {
    fn new(dossier: &Dossier) -> Result<Self, regex::Error> {
        let of_pods = dossier.all("Pod").map(|pod| vec![pod.at("spec.nodeName").text()]);
        let of_journals = dossier.logs.iter().flat_map(|log| &log.excerpts).map(|excerpt| vec![&*excerpt.host]);
        let of_lease = dossier.all("Lease").filter_map(|it| {
            Some(vec![it.at("spec.holderIdentity").text().split_once('@')?.1.split([' ', '/', ':']).next()?])
        });
        let of_nodes = dossier.all("Node").map(|node| {
            let named = node.at("status.addresses").items().iter().filter(|it| !it.get("type").text().ends_with("IP"));
            [&*node.id.name, node.label(HOSTNAME_LABEL).text()]
                .into_iter()
                .chain(named.map(|it| it.get("address").text()))
                .collect()
        });
        let (mut nodes, mut count) = (BTreeMap::new(), 0);
        // With the API down, only these name the cluster and its hosts.
        let of_api = dossier.all(API_SERVER).map(|server| vec![&*server.id.name]);
        let of_skipped = dossier.skipped.iter().filter_map(|it| Some(vec![it.source.strip_prefix("journal of ")?]));
        for names in of_nodes.chain(of_api).chain(of_skipped).chain(of_pods).chain(of_journals).chain(of_lease) {
            let names = names.into_iter().filter(|name| name.parse::<Ipv4Addr>().is_err());
            let names =
                names.flat_map(|name| [name, name.split('.').next().unwrap_or(name)]).map(str::to_ascii_lowercase);
            let new: Vec<_> = names
                .filter(|name| !name.is_empty() && !ROLES.contains(&&**name) && !nodes.contains_key(name))
                .collect();
            count += usize::from(!new.is_empty());
            nodes.extend(new.into_iter().map(|name| (name, format!("host{count}"))));
        }
        Ok(Self {
            endings: nodes.keys().filter_map(|name| Some(name[name.rfind('.')?..].to_owned())).collect(),
            nodes,
            others: BTreeMap::new(),
            v4: Regex::new(r"[0-9]+(?:\.[0-9]+){3,}|[0-9]+(?:-[0-9]+){3,}")?,
            v6: Regex::new(r"[0-9a-fA-F]{4}(?::[0-9a-fA-F]{0,4}){2,7}")?,
            name: Regex::new(r"(://|lookup )?([A-Za-z0-9][A-Za-z0-9-]*(?:\.[A-Za-z0-9][A-Za-z0-9-]*)*)")?,
        })
    }

    fn apply(&mut self, text: &str) -> String {
        let text = self.replace_nodes(text);
        let others = &mut self.others;
        let mut stand_in = |name: &str, make: fn(usize) -> String| {
            let count = others.len() + 1;
            others.entry(name.to_owned()).or_insert_with(|| make(count)).clone()
        };
        let text = self.name.replace_all(&text, |found: &Captures<'_>| {
            let (lead, name) = (found.get(1).map_or("", |it| it.as_str()), found[2].to_ascii_lowercase());
            let is_new = name.strip_prefix("host").is_none_or(|number| number.parse::<u32>().is_err());
            if is_private_host(&name, !lead.is_empty(), &self.endings) && is_new {
                lead.to_owned() + &stand_in(&name, |n| format!("name{n}.example"))
            } else {
                found[0].to_owned()
            }
        });
        // Also as names have them: 10-20-30-40.
        let text =
            self.v4.replace_all(&text, |found: &Captures<'_>| match found[0].replace('-', ".").parse::<Ipv4Addr>() {
                Ok(v4) if !v4.is_loopback() && !v4.is_unspecified() => {
                    // From the range that is set aside for benchmarks, which is large enough for any cluster.
                    let new = stand_in(&v4.to_string(), |n| {
                        Ipv4Addr::from(0xc612_0000_u32.saturating_add(n as u32)).to_string()
                    });
                    if found[0].contains('-') { new.replace('.', "-") } else { new }
                }
                _ => found[0].to_owned(),
            });
        let text = self.v6.replace_all(&text, |found: &Captures<'_>| {
            // A colon may follow it.
            let address = [&found[0], found[0].strip_suffix(':').unwrap_or_default()]
                .into_iter()
                .find_map(|it| Some((it, it.parse::<Ipv6Addr>().ok()?)));
            address.map_or(found[0].to_owned(), |(written, v6)| {
                stand_in(&v6.to_string(), |n| format!("2001:db8::{:x}:{:x}", n >> 16, n & 0xffff))
                    + &found[0][written.len()..]
            })
        });
        text.into_owned()
    }

    /// Also inside the names of static pods and of upgrade jobs. The longest name wins.
    fn replace_nodes(&self, text: &str) -> String {
        const MAX_NAME: usize = 253;
        let lower = text.to_ascii_lowercase();
        let is_word = |at: usize| lower.as_bytes().get(at).is_some_and(u8::is_ascii_alphanumeric);
        let (mut replaced, mut done) = (String::new(), 0);
        for start in (0..text.len()).filter(|at| is_word(*at) && (*at == 0 || !is_word(at - 1))) {
            let run = lower[start..]
                .bytes()
                .take(MAX_NAME)
                .take_while(|it| it.is_ascii_alphanumeric() || b".-".contains(it))
                .count();
            let mut ends = (start + 1..=start + run).rev().filter(|end| !is_word(*end) && start >= done);
            if let Some((end, stand_in)) = ends.find_map(|end| Some((end, self.nodes.get(&lower[start..end])?))) {
                replaced.extend([&text[done..start], stand_in]);
                done = end;
            }
        }
        replaced + &text[done..]
    }
}

/// `is_dialled` if it stands where only a host can. `endings` are those of the cluster's own names.
fn is_private_host(name: &str, is_dialled: bool, endings: &BTreeSet<String>) -> bool {
    let ending = name.rsplit('.').next().unwrap_or(name);
    let is_country =
        ending.len() == 2 && ending.bytes().all(|it| it.is_ascii_lowercase()) && !FILE_ENDINGS.contains(&ending);
    let is_domain = name.contains('.')
        && (is_country || DOMAIN_ENDINGS.contains(&ending) || endings.contains(&format!(".{ending}")));
    let is_public = matches!(ending, "svc" | "localhost")
        || PUBLIC_DOMAINS.iter().any(|it| name == *it || name.ends_with(&format!(".{it}")));
    (is_domain || is_dialled && ending.starts_with(char::is_alphabetic)) && !is_public
}
