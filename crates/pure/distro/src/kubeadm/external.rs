//! An etcd that kubeadm does not manage. It is reached as an API server reaches it, so its hosts need no login.

use refit_model::{
    Snapshot,
    etcd::{ClientFiles, Endpoints, EtcdEndpoint, address_in},
    host::HostFacts,
};

use super::{API_SERVER_MANIFEST, ETCD_MANIFEST};

/// The URLs that the API servers are given. `None` unless etcd is external.
pub fn etcd_servers(snapshot: &Snapshot) -> Option<Vec<&str>> {
    let (_, host) = gateway(snapshot)?;
    Some(flag(host, "etcd-servers")?.split(',').collect())
}

pub(super) fn members(snapshot: &Snapshot) -> Option<Endpoints> {
    let ((name, host), mut urls) = (gateway(snapshot)?, etcd_servers(snapshot)?);
    // The API servers may know only some members, or a load balancer.
    let listed = snapshot
        .etcd
        .iter()
        .flat_map(|etcd| etcd.answers())
        .map(|(_, status)| &status.members)
        .max_by_key(|it| it.len());
    if let Some(listed) = listed.filter(|listed| listed.len() > urls.len()) {
        urls = listed
            .iter()
            .filter_map(|member| member.client_urls.iter().min_by_key(|url| is_loopback(url)))
            .map(String::as_str)
            .collect();
    }
    let member = |url: &str| {
        let Some((address, port)) = address_in(url) else { return (url.to_owned(), Err("it has no port".to_owned())) };
        let file = |name| flag(host, name).unwrap_or_default().to_owned();
        let files =
            ClientFiles { ca: file("etcd-cafile"), certificate: file("etcd-certfile"), key: file("etcd-keyfile") };
        let tls = (!url.trim().starts_with("http://") && !files.ca.is_empty()).then_some(files);
        let endpoint = EtcdEndpoint { host: name.to_owned(), address: address.to_owned(), port, tls };
        (endpoint.authority(), Ok(endpoint))
    };
    Some(urls.into_iter().map(member).collect())
}

/// The first host with an API server, if none has a member.
fn gateway(snapshot: &Snapshot) -> Option<(&str, &HostFacts)> {
    let hosts = || snapshot.control_plane().filter_map(|node| Some((&*node.name, snapshot.host(&node.name)?)));
    let is_stacked = hosts().any(|(_, host)| host.manifests.contains_key(ETCD_MANIFEST));
    hosts().find(|(_, host)| !is_stacked && flag(host, "etcd-servers").is_some())
}

fn flag<'a>(host: &'a HostFacts, name: &str) -> Option<&'a str> {
    host.manifests.get(API_SERVER_MANIFEST)?.flags.get(name).map(String::as_str)
}

fn is_loopback(url: &str) -> bool {
    address_in(url).is_some_and(|(address, _)| refit_model::net::is_loopback(address))
}
