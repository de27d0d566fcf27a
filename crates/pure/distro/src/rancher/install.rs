//! Which service runs a node, and how its program was installed.

use refit_model::{
    Flavor,
    host::{HostFacts, Immutable, PackageManager, Service},
    node::Node,
    text::some_of,
};

/// Whichever of them are installed move together.
pub(super) const RPMS: [&str; 3] = ["rke2-server", "rke2-agent", "rke2-common"];

pub(super) struct Install<'a> {
    pub service: &'a Service,
    pub method: Method,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    /// By the script, from the tarball, or by hand. Also on an immutable host, where it then lies outside the snapshots.
    File,
    Rpms,
    RpmsInSnapshot,
}

pub(super) fn find<'a>(flavor: Flavor, node: &Node, host: &'a HostFacts) -> Result<Install<'a>, String> {
    let service = service(flavor, node.is_control_plane(), host)?;
    let path = &service.program.path;
    let method = match (&service.program.package, host.immutable) {
        (None, _) => Method::File,
        (Some(package), _) if package.manager != PackageManager::Rpm || !RPMS.contains(&&*package.name) => {
            return Err(format!("{path} belongs to the package {}, which is not upstream's", package.name));
        }
        (Some(_), Some(Immutable::TransactionalUpdate | Immutable::RpmOstree)) => Method::RpmsInSnapshot,
        (Some(package), _) => match crate::obstacle_to_rpms(host) {
            Some(obstacle) => return Err(format!("{path} belongs to the RPM {}, and {obstacle}", package.name)),
            None => Method::Rpms,
        },
    };
    Ok(Install { service, method })
}

/// Units of both roles, and leftovers of an earlier install, often lie side by side.
pub(super) fn service(flavor: Flavor, is_server: bool, host: &HostFacts) -> Result<&Service, String> {
    let (program, role) = (flavor.program(), if is_server { "server" } else { "agent" });
    let fitting = || host.services.iter().filter(|service| service.name == program && service.role == role);
    let use_of = |service: &Service| (service.running, service.enabled && !service.running);
    let best = fitting().map(use_of).max();
    match fitting().filter(|service| Some(use_of(service)) == best).collect::<Vec<_>>()[..] {
        [] => Err(format!("no service runs `{program} {role}`")),
        [only] => Ok(only),
        ref several => {
            let units: Vec<_> = several.iter().map(|service| &service.unit).collect();
            Err(format!("several services run `{program} {role}`: {}", some_of(&units)))
        }
    }
}
