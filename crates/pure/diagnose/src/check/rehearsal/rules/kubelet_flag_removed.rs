use refit_distro::{kubeadm::KUBEADM_FLAGS, releases::Setting};
use refit_model::{finding::Family, inspection::Argument};

use crate::check::{
    rehearsal::{Rule, Scene, Source},
    report::{Report, node},
};

pub(super) const RULE: Rule = Rule {
    name: "kubelet-flag-removed",
    about: "The kubelet's unit, a drop-in or a file of variables has a flag or a feature gate with which the target's \
        kubelet does not start.",
    family: Family::ConfigDrift,
    reads: &[Source::Hosts],
    check,
};

/// kubeadm takes it out of its own file.
const STRIPPED: &str = "pod-infra-container-image";

fn check(scene: &Scene<'_>) -> Vec<Report> {
    let mut reports = Vec::new();
    for (host, _, seen) in scene.inspected() {
        let Some(running) = scene.snapshot.nodes.get(host).and_then(|it| it.kubelet.as_ref()) else { continue };
        let arguments = seen.kubelet_settings.iter().flat_map(|(file, all)| all.iter().map(move |it| (file, it)));
        for (file, argument) in arguments {
            let (setting, written) = match argument {
                Argument::Flag(name) if (&**file, &**name) == (KUBEADM_FLAGS, STRIPPED) => continue,
                Argument::Flag(name) => (Setting::Flag { component: "kubelet", name }, format!("--{name}")),
                Argument::Gate(name, is_on) => (Setting::Gate { name, is_on: *is_on }, format!("{name}={is_on}")),
            };
            // One that the running kubelet would refuse too is evidently overridden somewhere.
            let Some(release) = setting.refused_from().min().filter(|it| it.minors_ahead_of(running) > 0) else {
                continue;
            };
            if scene.target.minors_ahead_of(&release) < 0 {
                continue;
            }
            let summary =
                format!("kubelet v1.{} does not start with {written}, which {host} has in {file}", release.minor);
            let (report, text) = (Report::blocker(node(host), summary), format!("on {host}, take it out"));
            reports.push(match setting {
                Setting::Flag { name, .. } => report.shell_line(&text, removal(name, file)),
                Setting::Gate { .. } => report.remedy(format!("{text} of --feature-gates")),
            });
        }
    }
    reports
}

/// With its value, after `=` or a space. The flag is one of refit's own table, so only the file needs quoting.
fn removal(flag: &str, file: &str) -> Option<String> {
    let (flag, file) = (flag.replace('-', "[-_]"), crate::text::shell::quote(file)?);
    Some(format!(r#"sed -Ei.old 's/--{flag}((=| +[^- "$\\])[^ "\x27]*)?([ "\x27]|\r?$)/\3/g' {file}"#))
}
