//! `refit etcd defrag`.

use anyhow::Result;
use refit_distro::etcd_host::EtcdHost;
use refit_etcd::{Defragmented, obstacles_to_defragmenting};
use refit_model::{
    etcd::MemberStatus,
    inspection::Inspection,
    text::{counted, size},
};

use crate::{
    cli::{DefragArgs, Output},
    commands::operation::{conduct, once_idle, refusal, take_turn},
    exit::Exit,
    signals::Signals,
    site::{Site, Survey},
    view::{
        self,
        etcd::Members,
        etcd_work::DefragPlan,
        operation::{Ending, Report},
    },
};

pub async fn run(site: &Site, args: &DefragArgs, output: Option<Output>, signals: &mut Signals) -> Result<Exit> {
    conduct(site.identity(), output, signals, async |report| defragment(site, args, report).await).await
}

async fn defragment(site: &Site, args: &DefragArgs, report: &mut Report<DefragPlan>) -> Result<Ending> {
    let (_lock, first_look) = (take_turn(site).await?, site.survey().await?);
    let own_hosts = if first_look.members.keys().all(|it| first_look.snapshot.nodes.contains_key(it)) {
        Default::default()
    } else {
        site.etcd_hosts().await
    };
    let own_hosts: Vec<_> = own_hosts.into_values().flatten().collect();
    // A step may restart a member.
    let hosts = first_look.snapshot.nodes.keys().chain(own_hosts.iter().map(|host| &host.endpoint.host));
    once_idle(site, &Vec::from_iter(hosts.cloned()), |_| true).await?;
    let survey = site.survey().await?;
    let etcd = survey.require_etcd()?;
    report.show(DefragPlan { before: Members::of(&etcd), done: Vec::new() });
    let obstacles = obstacles_to_defragmenting(&etcd);
    if !obstacles.is_empty() {
        return Err(refusal(format!(
            "{}; a member serves nothing meanwhile, so all must be well",
            obstacles.join("; ")
        )));
    }
    require_room(site, &survey, &own_hosts).await?;
    if args.dry_run {
        return Ok(Ending::Planned);
    }

    report.has_begun = true;
    let (mut count, mut freed) = (0, 0);
    let note = |done: Defragmented| {
        view::host_event(&done.member, &format!("from {} to {}", size(done.bytes_before), size(done.bytes_after)));
        (count, freed) = (count + 1, freed + done.bytes_before.saturating_sub(done.bytes_after));
        report.plan.iter_mut().for_each(|plan| plan.done.push(done.clone()));
    };
    let patience = args.timeout.unsigned_abs();
    let was_full = site.etcd().defragment(&survey.members, patience, note).await.map_err(anyhow::Error::msg)?;
    let alarm = if was_full { ", and cleared the NOSPACE alarm" } else { "" };
    Ok(Ending::Completed {
        summary: format!("Defragmented {}, freed {}{alarm}.", counted(count, "member"), size(freed)),
    })
}

/// A member builds a second file beside the first, and older ones crash if that fills the disk.
async fn require_room(site: &Site, survey: &Survey, own_hosts: &[EtcdHost]) -> Result<()> {
    let part_of = |name: &str| {
        let own =
            own_hosts.iter().find(|it| it.endpoint.host == name || it.endpoint.authority() == name).map(EtcdHost::part);
        own.or_else(|| survey.distribution?.part(survey.snapshot.nodes.get(name)?, survey.snapshot.host(name)?).ok())
    };
    for (name, MemberStatus { db_bytes, db_bytes_in_use, .. }) in survey.etcd().answers() {
        let needed = db_bytes_in_use.unwrap_or(*db_bytes);
        let Some((folder, host)) = part_of(name).and_then(|part| Some((part.data_folder()?, part.host))) else {
            view::warning(&format!("the disk of {name} is not known; see that it has {} free", size(needed)));
            continue;
        };
        let asked = Inspection { room: [(folder.clone(), 0)].into(), ..Inspection::default() };
        if let Some(space) =
            site.ssh().inspect(&host, &asked).await?.space.get(&folder).filter(|it| it.free_bytes < needed)
        {
            let (free, needed) = (size(space.free_bytes), size(needed));
            return Err(refusal(format!(
                "{folder} on {host} has {free} free, and the new file may need {needed}; make room there"
            )));
        }
    }
    Ok(())
}
