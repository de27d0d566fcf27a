use refit_model::finding::Family;

use crate::why::{
    remedy::{run, say},
    rule::{BLANK, Cause},
};

pub(super) static CAUSE: Cause = Cause {
    name: "release-unverified",
    family: Family::UpdateGraph,
    about: "The cluster-version operator cannot verify the release's signature, and so does not accept it. The \
        release may be unsigned or named by a tag, or the signature stores may be out of reach.",
    headlines: &["the release cannot be verified"],
    certain: &[
        "The update cannot be verified",
        "unable to verify * against keyrings",
        "unable to locate a valid signature",
        "ImageVerificationFailed",
        "release images that are not accessed via digest cannot be verified",
    ],
    remedies: &[
        say("name the release by its digest, and check that the cluster can reach the signature stores")
            .only_with("openshift"),
        say("sign it with a key that the cluster trusts: `refit release sign IMAGE --key FILE`").only_with("refit"),
        say("without internet access, apply the signature ConfigMap that the mirroring wrote").only_with("openshift"),
        run("or withdraw the request", "kubectl adm upgrade --clear")
            .undo("kubectl adm upgrade --to {target}")
            .only_with("openshift"),
        say("if you have verified the image yourself, ask again with --force, which also skips every precondition")
            .disruptive()
            .only_with("openshift"),
        say("check where the release has come from, and who has signed it").only_with("plain"),
    ],
    ..BLANK
};
