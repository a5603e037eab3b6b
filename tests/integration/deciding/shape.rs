//! Who asks, for what kind of certificate, and how a reason becomes a verdict.

use csr_warden::decision::Reason::*;

use super::world::*;

const MACHINES: &str = "[{name: ant, addresses: [192.0.2.1]}, {name: bee, addresses: [192.0.2.2]}]";

/// New, so that only a reason that never waits can deny it.
fn ant() -> Ask {
    serving("ant", "ant 192.0.2.1").aged("0s")
}

#[test]
fn other_signers_and_foreign_requesters_are_ignored() {
    let default = World::new(
        "sources: {rack: {file: {path: rack}}}",
        &[("rack", MACHINES)],
        &[],
    );
    default.expect(&[
        (
            ant(),
            "Approve MachineVerified | node \"ant\" is machine \"ant\" (source rack, rule default)",
        ),
        (
            bootstrap("ant"),
            "Ignore OtherSigner | add client to signers",
        ),
        (
            ant().with(|a| a.signer = "kubernetes.io/kube-apiserver-client"),
            "Ignore OtherSigner | not a kubelet's",
        ),
        (
            ant().by("alice", &["system:nodes"]),
            "Ignore ForeignRequester | \"alice\"",
        ),
        (
            ant().by("system:node:ant", &["system:authenticated"]),
            "Ignore ForeignRequester",
        ),
        (
            ant().by("system:bootstrap:t0ken1", &["system:bootstrappers"]),
            "Ignore ForeignRequester",
        ),
        (
            ant().by("alice", &[]).with(|a| a.pem = Some("junk".into())),
            "Ignore ForeignRequester",
        ),
    ]);
    World::rack(
        "foreignRequesters: deny\nbootstrappers: {groups: [joiners], users: [pxe]}",
        MACHINES,
    )
    .expect(&[
        (ant().by("alice", &[]), "Deny ForeignRequester"),
        (
            ant().with(|a| a.signer = "example.com/ca"),
            "Ignore OtherSigner",
        ),
        (
            bootstrap("ant"),
            "Deny ForeignRequester | \"system:bootstrappers\" | bootstrappers.groups",
        ),
        (bootstrap("ant").by("pxe", &[]), APPROVED),
        (bootstrap("ant").by("bob", &["joiners"]), APPROVED),
    ]);
}

#[test]
fn the_subject_is_one_node_and_for_serving_the_requester() {
    let organizations = |all: &[&str]| {
        ant().with(|a| a.content.organizations = all.iter().map(|o| o.to_string()).collect())
    };
    World::rack("", MACHINES).expect(&[
        (organizations(&[]), "Deny InvalidSubject | has no O"),
        (organizations(&["System:Nodes"]), "Deny InvalidSubject"),
        (
            organizations(&["system:nodes", "system:nodes"]),
            "Deny InvalidSubject",
        ),
        (
            organizations(&["system:nodes", "system:masters"]),
            "Deny InvalidSubject | \"system:masters\"",
        ),
        (
            ant().with(|a| a.content.common_names.clear()),
            "Deny InvalidSubject | has no CN",
        ),
        (
            ant().with(|a| a.content.common_names = vec!["ant".into()]),
            "Deny InvalidSubject | CN \"ant\"",
        ),
        (bootstrap("Ant"), "Deny InvalidSubject | lower-case"),
        (bootstrap("ant."), "Deny InvalidSubject"),
        (bootstrap(""), "Deny InvalidSubject"),
        (
            ant().by_node("bee"),
            "Deny RequesterMismatch | system:node:bee | system:node:ant",
        ),
        (ant().by_node("Ant"), "Deny RequesterMismatch"),
    ]);
}

#[test]
fn usages_sans_and_lifetime_are_the_signers() {
    let using = |ask: Ask, usages: &[&'static str]| ask.with(|a| a.usages = usages.into());
    let lasting = |seconds| ant().with(|a| a.lifetime = Some(seconds));
    World::rack("", MACHINES).expect(&[
        (
            using(
                ant(),
                &["server auth", "key encipherment", "digital signature"],
            ),
            APPROVED,
        ),
        (
            using(
                renewal("ant"),
                &["client auth", "key encipherment", "digital signature"],
            ),
            APPROVED,
        ),
        (
            using(ant(), &["server auth"]),
            "Deny InvalidUsages | \"digital signature\"",
        ),
        (
            using(ant(), &["digital signature", "server auth", "client auth"]),
            "Deny InvalidUsages",
        ),
        (
            using(renewal("ant"), &["digital signature", "server auth"]),
            "Deny InvalidUsages | \"client auth\"",
        ),
        (serving("ant", "").aged("0s"), "Deny InvalidSAN | no SAN"),
        (
            serving("ant", "*.ant").aged("0s"),
            "Deny InvalidSAN | wildcard",
        ),
        (
            serving("ant", "ant..").aged("0s"),
            "Deny InvalidSAN | malformed",
        ),
        (
            serving("ant", "ant\0.evil"),
            "Deny InvalidSAN | ant\\0.evil",
        ),
        (
            bootstrap("ant").with(|a| a.content.dns_names.push("ant".into())),
            "Deny InvalidSAN | takes none",
        ),
        (
            renewal("ant").with(|a| a.content.addresses.push([192, 0, 2, 1].into())),
            "Deny InvalidSAN",
        ),
        (lasting(367 * 86400), APPROVED),
        (
            lasting(367 * 86400 + 1),
            "Deny LifetimeTooLong | at most 367d | maxLifetime",
        ),
    ]);
    World::rack("maxLifetime: 1h", MACHINES)
        .expect(&[(ant(), APPROVED), (lasting(3601), "Deny LifetimeTooLong")]);
}

#[test]
fn missing_evidence_waits_for_grace_and_no_longer() {
    let stranger = |age| serving("cow", "cow").aged(age);
    let world = World::rack("", MACHINES);
    world.expect(&[
        (stranger("-1m"), "Wait UnknownMachine"),
        (stranger("4m59s"), "Wait UnknownMachine"),
        (stranger("5m"), "Deny UnknownMachine"),
        (serving("ant", "ant").aged("900h"), APPROVED),
    ]);
    assert_eq!(world.decide(&stranger("1m")).recheck_at, Some(ago("-4m")));
    assert_eq!(world.decide(&stranger("5m")).recheck_at, None);
    World::rack("grace: 0s", MACHINES).expect(&[(stranger("0s"), "Deny UnknownMachine")]);
}

#[test]
fn leave_pending_turns_every_denial_into_a_wait() {
    World::rack("onRefusal: leavePending\nforeignRequesters: deny", MACHINES).expect(&[
        (ant(), APPROVED),
        (serving("cow", "cow"), "Wait UnknownMachine"),
        (ant().by_node("bee"), "Wait RequesterMismatch"),
        (ant().by("alice", &[]), "Wait ForeignRequester"),
        (
            ant().with(|a| a.signer = "example.com/ca"),
            "Ignore OtherSigner",
        ),
    ]);
    World::rack("onRefusal: leavePending", MACHINES)
        .expect(&[(ant().by("alice", &[]), "Ignore ForeignRequester")]);
}

#[test]
fn a_refusal_lists_every_violation_once_in_the_tables_order() {
    let ask = serving("ant", "192.0.2.2 bee localhost localhost *.x").with(|a| {
        (a.lifetime, a.usages, a.content.wants_ca) = (Some(1 << 30), vec![], true);
    });
    let decision = World::rack("", MACHINES).decide(&ask);
    let reasons: Vec<_> = decision
        .violations
        .iter()
        .map(|violation| violation.reason)
        .collect();
    let wanted = [
        InvalidUsages,
        ForbiddenExtension,
        InvalidSAN,
        LifetimeTooLong,
        ReservedIdentity,
        DNSNameNotAllowed,
        AddressNotAllowed,
    ];
    assert_eq!((decision.reason, reasons), (InvalidUsages, wanted.into()));
    assert!(
        decision
            .violations
            .iter()
            .all(|v| decision.message.contains(&v.message)),
        "{}",
        decision.message
    );
    assert_eq!(
        (decision.machine.as_deref(), decision.rule.as_deref()),
        (Some("ant"), Some("default"))
    );
}
