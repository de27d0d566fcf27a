use refit_model::{
    dossier::{Doc, Tone},
    finding::{Family, Severity},
};

use crate::why::{
    case::Case,
    clue::Clue,
    motion::is_requested,
    remedy::{run, say},
    rule::{BLANK, Cause, Strength},
};

pub(super) static CAUSE: Cause = Cause {
    name: "update-gated",
    family: Family::UpgradeGate,
    about: "A precondition holds the upgrade back: overrides on the ClusterVersion, an operator that is not \
        Upgradeable, a missing acknowledgement, or a tool's own check or prompt.",
    headlines: &["a precondition holds the upgrade back"],
    certain: &["cluster version overrides prevents upgrades", "ClusterVersionOverridesSet", "AdminAckRequired", "requires admin acknowledg", "provide the administrator acknowledg", "require admin {ack}", "does not allow updates", "IncompatibleOperatorsInstalled", "blocking minor version upgrades", "is incompatible with OpenShift minor versions", "maxOpenShiftVersion", "unsupported overrides", "UnsupportedConfigOverrides", "MissingUpgradeableAnnotation", "Upgradeable annotation cloudcredential", "DefaultSecurityContextConstraints_Mutated", "Default SecurityContextConstraints object(s) have mutated", "OpenShiftSDN * must be migrated", "migrate to OVN-Kubernetes", "cgroup v1 * upgrade", "won't proceed; the user didn't answer", "couldn't read from standard input", "cannot be upgraded * in progress", "is not compatible with OpenShift versions", "before the upgrade can * acknowledg", "CoreDNSUnsupportedPlugins]", "CoreDNSMigration]", "CoreDNS cannot migrate", "start version * not supported", "VSphereOlderVersionDetected", "Marking cluster un-upgradeable", "is an unstable version and such upgrades weren't allowed", "is a release candidate and such upgrades weren't allowed", "cgroups v1 support is deprecated * FailCgroupV1"],
    likely: &["Preconditions failed for payload", "Precondition * failed because", "Precondition * failed:", "should not be upgraded between minor versions", "cannot be upgraded between minor versions", "Multiple precondition checks failed", "already upgrading", "[ERROR SystemVerification]", "[ERROR NumCPU]", "[ERROR Swap]", "[ERROR Mem]", "One or more checks failed", "is not upgradeable", "Upgradeable=False", "is too far below recommended"],
    faint: &["may not be safe to apply [upgrade/health] FATAL", "[ERROR {check}]:", "another operation (install/upgrade/rollback) is in progress"],
    settings: &[" fail ", "stop if", "abort if", "fail if", "fail when"],
    inspect,
    remedies: &[
        run("see which acknowledgements are asked for; each is given by setting its key to true in openshift-config/admin-acks", "kubectl -n openshift-config-managed get configmap admin-gates -o yaml").only_with("ack"),
        run("save the overrides", "kubectl get clusterversion version -o jsonpath='{.spec.overrides}'").only_with("overrides"),
        run("then remove them", r#"kubectl patch clusterversion version --type=json -p '[{"op":"remove","path":"/spec/overrides"}]'"#).undo("kubectl patch clusterversion version --type=merge -p {overrides}").disruptive(),
        run("see every objection", "kubectl adm upgrade").only_with("openshift"),
        say("do what the message asks, and ask for the upgrade again"),
    ],
    ..BLANK
};

fn inspect(case: &Case<'_>) -> Vec<Clue> {
    // refit's own overrides hold back only a new minor, and it then says so.
    let Some(version) = case.version().filter(|version| is_requested(version) && case.is_openshift) else {
        return Vec::new();
    };
    let overrides = version.at("spec.overrides");
    let unmanaged: Vec<_> = overrides.items().iter().filter(|it| it.get("unmanaged").is_true()).collect();
    let Some(first) = unmanaged.first() else { return Vec::new() };
    let shown = format!("{} {} is unmanaged", first.get("kind").text(), first.get("name").text());
    let clue = Clue { severity: Severity::Blocker, ..case.clue(&CAUSE, Strength::Likely, version, Doc::absent()) };
    vec![
        clue.in_tone(Tone::Plain)
            .saying(format!("spec.overrides is set: {shown}"))
            .naming("overrides", &serde_json::json!({"spec": {"overrides": overrides.to_json()}}).to_string())
            .citing(case.cite(first.get("unmanaged"), format!("spec.overrides: {shown}"))),
    ]
}
