//! What kubectl and `audit` show of a cluster with the chart installed.

use std::path::Path;
use std::time::Duration;

use lab::{CSRS, Cluster, Csr, Value, Warden, holds_for, json, until, wait_for};

use super::enforce::{BINDING, MACHINES, NODE_CLIENT, policy};
use super::*;
use crate::sources::stand_in::{Fault, StandIn};

const GUARDED: &str = "/apis/csr-warden.io/v1/namespaces/csr-warden/guardedclusters/csr-warden";

#[track_caller]
fn wait_status(cluster: &Cluster, what: &str, fits: impl Fn(&Value) -> bool) -> Value {
    wait_for(what, || {
        Some(cluster.find(GUARDED)?["status"].take()).filter(&fits)
    })
}

#[track_caller]
fn wait_ready(cluster: &Cluster, reason: &str, words: &str) {
    wait_status(cluster, &format!("Ready to be {reason}"), |status| {
        let ready = &status["conditions"][0];
        ready["reason"] == reason
            && (ready["status"] == "True") == (reason == "Guarding")
            && ready["message"].to_string().contains(words)
    });
}

/// The findings of `audit`, as `KIND SUBJECT`.
fn findings(cluster: &Cluster, warden: &Warden) -> Vec<String> {
    findings_under(cluster, &warden.volume().join("policy.yaml"))
}

fn findings_under(cluster: &Cluster, policy: &Path) -> Vec<String> {
    let mut audit = lab::isolated(crate::BINARY);
    audit.env("KUBECONFIG", cluster.kubeconfig());
    audit.args(["audit", "-o", "json", "--policy"]).arg(policy);
    let report: Value = serde_json::from_slice(&audit.output().unwrap().stdout).unwrap();
    let name = |item: &Value| format!("{} {}", item["kind"], item["subject"]).replace('"', "");
    items(&report["findings"]).map(name).collect()
}

#[test]
fn kubectl_shows_whether_the_cluster_is_guarded_and_why_a_node_waits() {
    let cluster = Cluster::start();
    let api = StandIn::serving(json!([{"name": "ant"}]));
    let fail = || api.intercept(|_, _| Fault::reply(503, ""));
    fail();
    let policy = format!(
        "version: 1\nsigners: [serving, client]\ngrace: 1h\nsources: {{cmdb: {{http: {{url: '{}', interval: 200ms}}}}}}\n",
        api.url
    );
    install(&cluster, &json!({"policy": policy}));
    let warden = controller(&cluster, &policy).spawn();
    wait_ready(&cluster, "SourceUnavailable", "source cmdb is failing");
    assert_eq!(warden.get("/readyz").unwrap().0, 503);
    api.heal();
    wait_ready(&cluster, "Guarding", "");
    warden.wait_ready();

    // The newest Event has the present cause, also when an earlier one comes back.
    let waiting = cluster.submit(&Csr::bootstrap("bee"));
    let wait_for_events = |reasons: &[&str]| {
        until(&format!("the Events {reasons:?}"), || {
            let events = cluster.events(&waiting);
            assert!(events.iter().all(|event| event.kind == "Warning"));
            let mut seen: Vec<_> = events.iter().map(|event| event.reason.as_str()).collect();
            seen.sort_unstable();
            seen == reasons
        });
    };
    wait_for_events(&["UnknownMachine"]);
    fail();
    wait_for_events(&["SourceUnavailable", "UnknownMachine"]);
    api.heal();
    wait_for_events(&["SourceUnavailable", "UnknownMachine", "UnknownMachine"]);
    let status = wait_status(&cluster, "the wait", |status| {
        status["oldestWaiting"][0]["reason"] == "UnknownMachine"
    });
    assert_eq!(
        (&status["waiting"], &status["oldestWaiting"][0]["name"]),
        (&json!(1), &json!(waiting))
    );
    wait_ready(&cluster, "Guarding", "");
    let table = cluster.kubectl(&["-n", NAME, "get", "guardedclusters"]);
    let words: Vec<_> = table.split_whitespace().take(13).collect();
    assert_eq!(
        words.join(" "),
        "NAME READY ENFORCED NODES WAITING FINDINGS SEEN csr-warden True True 0 1 0"
    );
    cluster.delete(&format!("{CSRS}/{waiting}"));
    wait_status(&cluster, "no wait", |status| {
        status["waiting"] == 0 && status["oldestWaiting"] == json!([])
    });

    warden.write("policy.yaml", &format!("{policy}singers: []"));
    wait_ready(&cluster, "PolicyInvalid", "singers");
    let sound = cluster.scratch().write("sound.yaml", &policy);
    assert_eq!(findings_under(&cluster, &sound), ["NotReady csr-warden"]);
    warden.write("policy.yaml", &policy);
    wait_ready(&cluster, "Guarding", "");
    assert_eq!(findings(&cluster, &warden), [""; 0]);
    cluster.delete(BINDING);
    wait_ready(&cluster, "NotEnforced", "has no binding");
    warden.terminate();
    assert_eq!(findings(&cluster, &warden)[0], "NoLeader csr-warden");
    install(&cluster, &json!({"policy": policy, "dryRun": true}));
    assert_eq!(findings(&cluster, &warden), [""; 0]);
}

#[test]
fn verdicts_that_cannot_be_written_show_in_the_status_and_on_the_request() {
    let cluster = Cluster::start();
    let policy = policy("serving, client");
    let values = json!({"policy": policy, "files": {"machines.yaml": MACHINES}});
    install(&cluster, &values);
    let _warden = controller(&cluster, &policy).start();
    wait_ready(&cluster, "Guarding", "");

    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/csr-warden";
    let rules = cluster.get(path)["rules"].take();
    let others: Vec<_> = items(&rules)
        .filter(|rule| rule["verbs"][0] != "approve")
        .collect();
    cluster.patch(path, &json!({"rules": others}));
    let request = cluster.submit(&Csr::bootstrap("ant"));
    wait_ready(&cluster, "WritesFailing", "(403)");
    assert!(
        cluster
            .expect_waiting(&request, "SourceUnavailable")
            .message
            .contains("cannot be written")
    );
    wait_status(&cluster, "the wait", |status| {
        status["oldestWaiting"].to_string().contains("(403)")
    });
    cluster.patch(path, &json!({"rules": rules}));
    cluster.wait_verdict(&request);
    wait_ready(&cluster, "Guarding", "");
}

#[test]
fn an_upgrade_fails_if_no_source_answers() {
    let cluster = Cluster::start();
    let api = StandIn::serving(json!([{"name": "ant"}]));
    let values = with_sources(&format!("{{cmdb: {{http: {{url: '{}'}}}}}}", api.url), "");
    install(&cluster, &values);
    mark_ready(&cluster, "serving");
    let mut hooks = render(&values);
    hooks.retain(|object| object["metadata"]["name"] == "csr-warden-validate");
    let hook = || super::git::run_hook_on(&hooks, Some(&cluster.kubeconfig()));
    assert!(hook().status.success(), "{:?}", hook());
    api.intercept(|_, _| Fault::reply(404, ""));
    let output = hook();
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("no source of machines answers")
    );
}

#[test]
fn a_node_that_had_to_prove_itself_and_joined_unseen_is_a_finding() {
    let cluster = Cluster::builder().signer().start();
    let policy = policy("serving, client");
    let bound = |name: &str| json!({"name": name, "bootstrapToken": "abcdef"});
    let machines =
        json!({"machines": [bound("older"), bound("seen"), bound("unseen"), {"name": "open"}]})
            .to_string();
    cluster.apply_crds(crate::ledger::CRDS);
    install(
        &cluster,
        &json!({"policy": policy, "files": {"machines.yaml": machines}}),
    );
    let register = |name: &str| cluster.post("/api/v1/nodes", &json!({"metadata": {"name": name}}));
    let start = || {
        controller(&cluster, &policy)
            .file("machines.yaml", &machines)
            .start()
    };
    register("older");
    let warden = start();
    cluster.wait_certificate(&cluster.submit(&Csr::bootstrap("seen")));
    let record = wait_for("the record", || {
        cluster.find("/apis/csr-warden.io/v1/nodeidentities/seen")
    });
    warden.terminate();
    cluster.delete(CSRS);

    let recorded_at: jiff::Timestamp = record["metadata"]["creationTimestamp"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    until("the next second", || {
        jiff::Timestamp::now().as_second() > recorded_at.as_second()
    });
    cluster.delete("/api/v1/nodes/older");
    for name in ["older", "seen", "open", "unseen"] {
        register(name);
    }
    let warden = start();
    assert!(
        cluster
            .wait_event("unseen", "JoinedAround")
            .message
            .contains("never proven")
    );
    assert_eq!(findings(&cluster, &warden), ["JoinedAround unseen"]);
    cluster.kubectl(&[
        "annotate",
        "nodeidentity",
        "unseen",
        "csr-warden.io/accepted=true",
    ]);
    warden.wait_metric("csr_warden_joined_around_nodes", &[], 0.0);
}

#[test]
fn a_node_that_joined_around_the_policy_is_a_finding_until_it_is_dealt_with() {
    let cluster = Cluster::builder().signer().approver().start();
    let binding = cluster.bind(NODE_CLIENT, "Group", "system:bootstrappers");
    let policy = format!(
        "{}onRefusal: leavePending\nrules: [{{name: r, client: {{bootstrap: false}}}}]",
        policy("serving, client")
    );
    cluster.apply_crds(crate::ledger::CRDS);
    install(
        &cluster,
        &json!({"policy": policy, "files": {"machines.yaml": MACHINES}}),
    );
    let warden = controller(&cluster, &policy).start();
    let join = || cluster.wait_certificate(&cluster.submit(&Csr::bootstrap("ant")));
    let wait_count =
        |warden: &Warden, count| warden.wait_metric("csr_warden_joined_around_nodes", &[], count);
    let is_found =
        |warden: &Warden| findings(&cluster, warden).contains(&"JoinedAround ant".into());

    join();
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "ant"}}));
    assert!(
        cluster
            .wait_event("ant", "JoinedAround")
            .message
            .contains("refused as BootstrapNotAllowed")
    );
    wait_status(&cluster, "the finding", |status| {
        status["firstFindings"][0]
            .to_string()
            .contains("let node \\\"ant\\\" join")
    });
    until("audit to find it", || is_found(&warden));

    // It outlasts its CSR and the controller.
    warden.terminate();
    cluster.delete(CSRS);
    let warden = controller(&cluster, &policy).start();
    wait_count(&warden, 1.0);

    cluster.kubectl(&[
        "annotate",
        "nodeidentity",
        "ant",
        "csr-warden.io/accepted=true",
    ]);
    wait_count(&warden, 0.0);
    assert!(!is_found(&warden));
    join();
    until("the acceptance not to cover another join", || {
        is_found(&warden)
    });
    holds_for("it to be counted", Duration::from_secs(1), || {
        is_found(&warden)
    });

    cluster.delete(&binding);
    let mut revoke = lab::isolated(crate::BINARY);
    run(
        revoke
            .env("KUBECONFIG", cluster.kubeconfig())
            .args(["revoke", "ant", "--yes", "--force"]),
        "",
    );
    wait_count(&warden, 0.0);
    assert!(!is_found(&warden));
}
