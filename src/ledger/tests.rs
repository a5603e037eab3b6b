//! Lines of renewals, against a model that knows each certificate's true ancestor.

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::certificate::Details;
use super::identity::Bootstrap;
use super::*;
use crate::model::Fingerprint;
use crate::policy::Signer;
use crate::text::limits;

const YEAR: usize = 365 * 24 * 60 * 60;

fn at(second: usize) -> Timestamp {
    Timestamp::from_second(second as i64).unwrap()
}

fn id(n: usize) -> Fingerprint {
    Fingerprint::of(&n.to_be_bytes())
}

/// The news of certificate `n`, which a bootstrap or else its `parent` asked for.
fn issued(n: usize, second: usize, parent: Option<usize>) -> Identity {
    let (time, text) = (at(second), String::new);
    let details = Details {
        serial: text(),
        not_before: time,
        dns_names: Vec::new(),
        addresses: Vec::new(),
        requester: text(),
        requested_at: time,
        approved_by: text(),
        proof: None,
    };
    let certificate = Certificate {
        signer: Signer::Client,
        sha256: id(n),
        not_after: at(second + YEAR),
        issued_at: time,
        requested_with: parent.map(id),
        origin: at(second - usize::from(parent.is_some())),
        orphan: parent.is_some(),
        bootstrap_key: parent.is_none().then(|| id(n)),
        key: parent.is_some().then(|| id(n)),
        machine: None,
        provider_id: None,
        retired: false,
        details: Some(details.into()),
        left_out_bytes: 0,
    };
    Identity {
        bootstrapped_at: parent.is_none().then_some(time),
        superseded_by: parent.is_none().then_some(Bootstrap {
            requested_at: time,
            issued_at: time,
        }),
        certificates: vec![certificate],
        ..Identity::default()
    }
}

fn order(second: usize, rejoin: bool) -> Order {
    Order {
        at: at(second),
        rejoin,
        ..Order::default()
    }
}

/// Whether the decision, and whether admission, takes certificate `n`.
fn accepts(identity: &Identity, n: usize, now: Timestamp) -> [bool; 2] {
    let by_admission = identity
        .refusal(now)
        .is_none_or(|refusal| refusal.certificates.contains(&id(n)));
    [
        identity.revocation_of(Some(id(n)), now).is_none(),
        by_admission,
    ]
}

/// Certificate 0 is revoked at second 20, and certificate 1 rejoins at second 30.
fn rejoined() -> Identity {
    let mut identity = issued(0, 10, None);
    identity.revoke(&order(20, true));
    identity.merge(&issued(1, 30, None));
    identity
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_certificate_shares_the_fate_of_its_bootstrap_in_whatever_order_they_are_seen(
        steps in prop::collection::vec((prop::option::weighted(0.7, 0..100usize), 0..2usize, any::<u8>()), 1..14),
        revoked_at in 5..25usize,
    ) {
        let mut second = 10;
        let mut roots: Vec<(usize, usize)> = Vec::new();
        let mut news = Vec::new();
        for (n, (parent, pause, place)) in steps.into_iter().enumerate() {
            let parent = parent.filter(|_| n > 0).map(|parent| parent % n);
            second += pause;
            roots.push(parent.map_or((n, second), |parent| roots[parent]));
            news.push((place, n, issued(n, second, parent)));
        }
        news.sort_by_key(|(place, ..)| *place);
        let mut identity = Identity::default();
        identity.revoke(&order(revoked_at, true));
        for (.., news) in &news {
            identity.merge(news);
        }

        let is_allowed = |n: &usize| roots[*n].0 == *n && roots[*n].1 > revoked_at;
        let rejoin = news.iter().map(|(_, n, _)| *n).find(is_allowed);
        let last = roots.iter().map(|(_, second)| *second).max().unwrap();
        for (n, (root, began)) in roots.iter().enumerate() {
            prop_assert_eq!(accepts(&identity, n, at(100)), [Some(*root) == rejoin; 2]);
            prop_assert_eq!(identity.supersession_of(id(n), at(100)).is_some(), *began < last);
        }
    }
}

#[test]
fn a_flood_of_renewals_hides_none_of_them_from_a_revocation() {
    const FLOOD: usize = 1300;
    let mut identity = issued(0, 10, None);
    let certificates = (1..FLOOD)
        .flat_map(|n| issued(n, 10 + n, Some(0)).certificates)
        .collect();
    identity.merge(&Identity {
        certificates,
        ..Identity::default()
    });
    identity.trim(at(2000));
    assert!(identity.certificates.len() < FLOOD && identity.weight() <= limits::IDENTITY_BYTES);
    identity.revoke(&order(1500, true));
    identity.merge(&issued(FLOOD, 1501, None));
    identity.trim(at(2000));
    for n in [0, 1, FLOOD / 2, FLOOD - 1, FLOOD] {
        assert_eq!(accepts(&identity, n, at(2000)), [n == FLOOD; 2], "{n}");
    }
}

#[test]
fn the_set_stays_small_however_often_a_rejoined_node_renews_and_keeps_the_key_that_asks() {
    let mut identity = rejoined();
    for n in 2..100 {
        identity.merge(&issued(n, 30 + n, Some(1)));
    }
    assert_eq!(identity.refusal(at(200)).unwrap().certificates.len(), 17);
    assert_eq!(
        [1, 99].map(|n| accepts(&identity, n, at(200))),
        [[true; 2]; 2]
    );
}

#[test]
fn a_late_approval_of_an_older_bootstrap_does_not_supersede_the_newer() {
    let mut identity = issued(0, 20, None);
    let mut late = issued(1, 30, None);
    late.superseded_by = Some(Bootstrap {
        requested_at: at(10),
        issued_at: at(30),
    });
    identity.merge(&late);
    assert_eq!(identity.supersession_of(id(0), at(40)), None);
}

#[test]
fn an_unknown_credential_is_superseded_only_where_an_earlier_line_may_still_work() {
    let mut identity = issued(0, 10, None);
    assert_eq!(identity.supersession_of(id(9), at(40)), None);
    identity.merge(&issued(1, 30, None));
    assert_eq!(
        identity.supersession_of(id(9), at(40)),
        Some(Withdrawal::Superseded(at(30)))
    );
    assert_eq!(identity.supersession_of(id(9), at(YEAR + 20)), None);
}

#[test]
fn a_request_from_before_the_leave_or_for_an_old_key_lifts_no_bar() {
    let mut identity = issued(0, 10, None);
    identity.merge(&issued(1, 15, Some(0)));
    identity.revoke(&order(20, true));
    let mut early = issued(2, 30, None);
    early.certificates[0].details.as_mut().unwrap().requested_at = at(20);
    let mut for_old_key = issued(3, 31, None);
    for_old_key.certificates[0].bootstrap_key = Some(id(1));
    identity.merge(&early);
    identity.merge(&for_old_key);
    assert!(identity.is_barred());
    identity.merge(&issued(4, 32, None));
    assert_eq!(
        [2, 3, 4].map(|n| accepts(&identity, n, at(40))[0]),
        [false, false, true]
    );
}

#[test]
fn a_second_revocation_is_undone_step_by_step() {
    let mut identity = rejoined();
    identity.revoke(&order(40, false));
    identity.revoke(&order(40, true));
    identity.merge(&issued(2, 50, None));
    let before = identity.clone();
    assert_eq!(
        [0, 1, 2].map(|n| accepts(&identity, n, at(60))[0]),
        [false, false, true]
    );
    identity.undo(&order(60, false));
    assert!(
        identity.is_barred(),
        "only the leave to rejoin is taken back"
    );
    identity.undo(&order(61, false));
    // A replica that still has them does not bring them back.
    identity.merge(&before);
    assert_eq!(
        [0, 1, 2].map(|n| accepts(&identity, n, at(60))[0]),
        [false, true, true]
    );
}

#[test]
fn an_undo_does_not_go_past_a_rejoin_that_is_not_recorded_yet() {
    let mut identity = issued(0, 10, None);
    for (second, rejoin) in [(20, false), (21, true), (40, false), (41, false)] {
        identity.revoke(&order(second, rejoin));
    }
    identity.undo(&order(50, false));
    identity.merge(&issued(1, 30, None));
    assert_eq!(
        [0, 1].map(|n| accepts(&identity, n, at(60))[0]),
        [false, true]
    );
}

#[test]
fn a_record_from_before_the_rejoin_takes_that_from_the_set() {
    let mut stale = issued(0, 10, None);
    stale.revoke(&order(20, true));
    stale.recover(&rejoined().refusal(at(40)).unwrap());
    stale.merge(&issued(2, 50, None));
    assert_eq!(
        [0, 1, 2].map(|n| accepts(&stale, n, at(60))[1]),
        [false, true, false]
    );
}

#[test]
fn a_stored_rejoin_with_the_revoked_key_is_not_accepted() {
    let mut identity = issued(0, 10, None);
    let mut again = issued(1, 30, None);
    again.certificates[0].bootstrap_key = Some(id(0));
    identity.merge(&again);
    let mut stored = serde_json::json!(identity);
    stored["revocations"] = serde_json::json!([{"at": at(20), "liftedAt": at(30)}]);
    assert_eq!(
        accepts(&Identity::read(&stored.to_string()).unwrap(), 1, at(40)),
        [false; 2]
    );
}

#[test]
fn a_revocation_ends_only_when_every_other_certificate_must_have_expired() {
    const DAY: usize = 24 * 60 * 60;
    let mut identity = rejoined();
    assert!(
        identity.refusal(at(YEAR + DAY)).is_some()
            && identity.refusal(at(YEAR + 3 * DAY)).is_none()
    );

    identity.merge(&issued(2, 100 * DAY, None));
    assert!(
        identity.refusal(at(YEAR + 99 * DAY)).is_some(),
        "another approver's bootstrap still works"
    );

    let mut of_ten_years = issued(3, 200 * DAY, Some(1));
    of_ten_years.certificates[0].not_after = at(200 * DAY + 10 * YEAR);
    identity.merge(&of_ten_years);
    assert!(
        identity.refusal(at(10 * YEAR)).is_some(),
        "an unseen one may last as long"
    );

    identity.revoke(&order(201 * DAY, false));
    assert!(
        identity.refusal(at(100 * YEAR)).is_some(),
        "a bar has no end"
    );
}

#[test]
fn a_rewrite_keeps_the_fields_of_a_later_release() {
    let mut stored = serde_json::json!(rejoined());
    for place in ["", "/revocations/0", "/certificates/1", "/supersededBy"] {
        stored.pointer_mut(place).unwrap()["ticket"] = place.into();
    }
    let mut identity = Identity::read(&stored.to_string()).unwrap();
    identity.merge(&issued(2, 5, Some(0)));
    let rewritten = rewrite(&stored, &identity);
    let tickets = [
        "",
        "/revocations/0",
        "/certificates/2",
        "/supersededBy",
        "/certificates/0",
    ]
    .map(|place| rewritten.pointer(place).unwrap()["ticket"].as_str());
    assert_eq!(
        tickets,
        [
            Some(""),
            Some("/revocations/0"),
            Some("/certificates/1"),
            Some("/supersededBy"),
            None
        ]
    );
}

#[test]
fn what_waits_to_be_written_is_bounded() {
    let mut cache = LedgerCache::default();
    let arrival = |n: usize| Issued {
        node: n.to_string(),
        certificate: issued(n, 10, None).certificates.remove(0),
    };
    let taken = (0..20_000)
        .take_while(|n| cache.receive(arrival(*n)))
        .count();
    assert!((10_000..20_000).contains(&taken), "{taken}");
}

fn stored(version: usize, spec: impl serde::Serialize) -> Box<Stored> {
    let metadata = serde_json::json!({"name": "ant", "resourceVersion": version.to_string()});
    let object = serde_json::json!({"metadata": metadata, "spec": spec});
    Stored::of(serde_json::from_str(&object.to_string()).unwrap(), at(100))
}

#[test]
fn a_standby_with_unwritten_news_brings_back_no_undone_revocation() {
    let mut cache = LedgerCache::default();
    cache.add("ant", &issued(0, 10, None), at(100));
    let mut identity = Identity::default();
    identity.revoke(&order(20, false));
    cache.store("ant", stored(1, &identity), at(100));
    identity.undo(&order(30, false));
    cache.store("ant", stored(2, &identity), at(100));
    cache.remove("ant", at(100));
    let left = cache.get("ant").unwrap();
    assert!(!left.is_barred() && left.has_undone(at(20)));
}

#[test]
fn a_damaged_record_gives_every_revocation_that_can_be_read() {
    let mut identity = rejoined();
    identity.revoke(&order(40, false));
    let mut spec = serde_json::json!(identity);
    spec["certificates"][0]["notAfter"] = "never".into();
    let salvage =
        |spec: &serde_json::Value| Identity::read(&spec.to_string()).unwrap_err().salvage();
    assert_eq!(salvage(&spec).revocations, identity.revocations);

    // The set's copy may be taken in first.
    let mut recovered = Identity::default();
    recovered.recover(&identity.refusal(at(50)).unwrap());
    assert!(recovered.revocations[0].partial);
    recovered.merge(&salvage(&spec));
    assert_eq!(recovered.revocations, identity.revocations);

    spec["revocations"][0]["at"] = "never".into();
    let [last] = salvage(&spec).revocations.try_into().unwrap();
    assert!(last.partial && last.at == at(40));
}
