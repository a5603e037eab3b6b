//! The chart and the kustomize base with no switch turned on: they shut strangers out, and lock
//! nobody else out.

use lab::{Cluster, Csr, Value, holds_for, json, until};

use super::enforce::{BINDING, GUARD, MACHINES, NODE_CLIENT, may_write, policy, wait_shut};
use super::git::run_hook_on;
use super::*;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
/// Longer than admission takes to see a new policy.
const ADMISSION_LAG: std::time::Duration = std::time::Duration::from_secs(3);

fn values(policy: &str) -> Value {
    json!({"policy": policy, "files": {"machines.yaml": MACHINES}})
}

fn add_node(cluster: &Cluster, name: &str, label: &str, ready: &str) {
    let condition =
        json!({"type": "Ready", "status": ready, "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let node = json!({"metadata": {"name": name, "labels": {label: ""}}, "status": {"conditions": [condition]}});
    cluster.post("/api/v1/nodes", &node);
}

#[test]
fn enforcement_lasts_from_the_first_ready_controller_until_the_namespace_goes() {
    enforcement_has_its_time(lab::KUBERNETES);
}

#[test]
fn on_kubernetes_1_30_too() {
    enforcement_has_its_time(lab::OLD_KUBERNETES);
}

fn enforcement_has_its_time(version: &str) {
    let cluster = Cluster::builder()
        .version(version)
        .approver()
        .controllers(&["namespace"])
        .start();
    cluster.bind(NODE_CLIENT, "Group", "system:bootstrappers");
    let stranger = || cluster.submit(&Csr::bootstrap("stranger"));
    let probe = cluster.submit(&Csr::serving("ant").ip("192.0.2.2"));
    let both = policy("serving, client");

    // As after an install whose pods never start.
    install(&cluster, &values(&both));
    holds_for("other approvers to be let in", ADMISSION_LAG, || {
        may_write(&cluster, &probe, "Approved", "AutoApproved")
    });
    assert_eq!(cluster.wait_verdict(&stranger()).reason, "AutoApproved");

    // It does not wait for the Lease of an earlier install to run out.
    let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{NAME}/leases");
    let held = json!({"holderIdentity": "gone", "leaseDurationSeconds": 3600});
    cluster.post(&leases, &json!({"metadata": {"name": NAME}, "spec": held}));
    let warden = controller(&cluster, &both).start();
    wait_shut(&cluster, &probe, true);
    assert_eq!(warden.metric("csr_warden_leader", &[]), Some(0.0));
    cluster.patch(
        &format!("{leases}/{NAME}"),
        &json!({"spec": {"holderIdentity": null}}),
    );
    let refused = stranger();
    cluster.expect_waiting(&refused, "UnknownMachine");
    assert!(!may_write(&cluster, &refused, "Approved", "AutoApproved"));
    assert_eq!(
        cluster
            .expect_approved(&cluster.submit(&Csr::bootstrap("ant")))
            .reason,
        "MachineVerified"
    );

    // Whoever may delete the binding is an administrator, in whatever group.
    cluster.bind("cluster-admin", "Group", "oidc:admins");
    let ann = cluster.as_user("ann", &["oidc:admins"]);
    until("her role to apply", || {
        ann.call("GET", BINDING, None).is_success()
    });
    assert!(may_write(&ann, &refused, "Approved", "KubectlApprove"));

    let borrowed = Csr::serving("storage")
        .dns("storage.example")
        .by("operator", &["oidc:admins"]);
    let borrowed = cluster.submit(&borrowed);
    assert!(may_write(
        &cluster,
        &borrowed,
        "Approved",
        "OperatorApproved"
    ));
    cluster.delete(&format!("{}/{borrowed}", lab::CSRS));
    warden.write("policy.yaml", &format!("{both}foreignRequesters: deny"));
    until("the mark to follow the policy", || {
        cluster
            .get(SERVICE_ACCOUNT)
            .to_string()
            .contains("serving,client,foreign")
    });
    drop(warden);
    let borrowed = Csr::serving("storage")
        .dns("storage.example")
        .by("operator", &["oidc:admins"]);
    wait_shut(&cluster, &cluster.submit(&borrowed), true);

    // Neither a controller that is down nor an upgrade opens it.
    install(&cluster, &values(&format!("{both}maxStale: 2h")));
    holds_for("it to stay shut", ADMISSION_LAG, || {
        !may_write(&cluster, &refused, "Approved", "AutoApproved")
    });

    cluster.delete("/api/v1/namespaces/csr-warden");
    wait_shut(&cluster, &probe, false);
    assert!(cluster.find(GUARD).is_some());
    assert_eq!(cluster.wait_verdict(&stranger()).reason, "AutoApproved");
}

#[test]
fn an_upgrade_from_a_policy_that_did_not_wait_leaves_no_gap() {
    let cluster = Cluster::start();
    let probe = cluster.submit(&Csr::serving("ant").dns("ant"));
    for mut object in documents(include_str!("admission-policy-0.1.0.yaml")) {
        let metadata = &mut object["metadata"];
        metadata["labels"]["app.kubernetes.io/managed-by"] = json!("Helm");
        metadata["annotations"] =
            json!({"meta.helm.sh/release-name": NAME, "meta.helm.sh/release-namespace": NAME});
        let mut apply = cluster.tool("kubectl");
        apply.args(["apply", "--server-side", "--field-manager=helm", "-f", "-"]);
        run(&mut apply, &object.to_string());
    }
    wait_shut(&cluster, &probe, true);
    for _ in 0..2 {
        install(&cluster, &values(&policy("serving")));
        // For a moment the new policy may meet the old binding, and then refuses with another message.
        let approval = json!({"status": {"conditions": [{"type": "Approved", "status": "True", "reason": "Any"}]}});
        let path = format!("{}/{probe}/approval?dryRun=All", lab::CSRS);
        holds_for("it to stay shut", ADMISSION_LAG, || {
            !cluster.call("PATCH", &path, Some(&approval)).is_success()
        });
    }
}

#[test]
fn the_install_that_first_enforces_fails_on_a_running_node_that_the_policy_refuses() {
    let cluster = Cluster::start();
    cluster.post("/api/v1/namespaces", &json!({"metadata": {"name": NAME}}));
    let hook = |signers: &str| {
        let mut objects = render(&values(&policy(signers)));
        objects.retain(|object| object["metadata"]["name"] == "csr-warden-validate");
        cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
        cluster.delete("/apis/batch/v1/namespaces/csr-warden/jobs/csr-warden-validate?propagationPolicy=Background");
        let account = cluster.service_account_kubeconfig(NAME, "csr-warden-validate");
        let output = run_hook_on(&objects, Some(&account));
        (
            output.status.code(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    add_node(&cluster, "ant", "a", "True");
    add_node(&cluster, "dead", "a", "Unknown");
    assert_eq!(hook("serving"), (Some(0), String::new()));

    add_node(&cluster, "forgotten", "a", "True");
    let names_it = |(code, said): (Option<i32>, String)| {
        assert!(
            code == Some(1) && said.contains("1 running Node without certificates: \"forgotten\""),
            "{said}"
        );
    };
    names_it(hook("serving"));
    // An install whose controller never ran has turned nothing on.
    install(&cluster, &values(&policy("serving")));
    names_it(hook("serving"));

    mark_ready(&cluster, "serving");
    assert_eq!(hook("serving"), (Some(0), String::new()));
    names_it(hook("serving, client"));
}

#[test]
fn enforcement_and_joining_follow_the_policy_unless_they_are_set() {
    let has = |values: &Value, kind: &str| {
        let objects = render(values);
        objects
            .iter()
            .any(|object| object["kind"] == kind && object["metadata"]["name"] == NAME)
    };
    let tainting = "rules: [{name: all, node: {taints: ['a:NoSchedule']}}]";
    for (rest, switches, enforces, joins) in [
        ("", json!({}), true, false),
        (tainting, json!({}), true, true),
        ("onRefusal: leavePending", json!({}), false, false),
        (
            "onRefusal: leavePending",
            json!({"enforce": {"enabled": true}}),
            true,
            false,
        ),
        (
            tainting,
            json!({"enforce": {"enabled": false}, "join": {"enabled": false}}),
            false,
            false,
        ),
        (tainting, json!({"dryRun": true}), false, false),
    ] {
        let mut values = switches;
        values["policy"] = with_sources("{a: {karpenter: {}}}", rest)["policy"].take();
        let has = |kind| has(&values, kind);
        assert_eq!(
            (
                has("ValidatingAdmissionPolicy"),
                has("MutatingWebhookConfiguration")
            ),
            (enforces, joins),
            "{values}"
        );
    }

    let mut helm = Command::new(tool("helm"));
    helm.args(["template", CHART, "--kube-version=1.29.9", "--values", "-"]);
    let old = run(
        &mut helm,
        &with_sources("{a: {karpenter: {}}}", tainting).to_string(),
    );
    assert!(
        !old.contains("kind: ValidatingAdmissionPolicy") && !old.contains("--before-enforcing")
    );
}

#[test]
fn no_disruption_budget_keeps_a_lone_control_plane_node_from_being_drained() {
    let cluster = Cluster::start();
    let has_budget = |values: Value| {
        install(&cluster, &values);
        let budget = "/apis/policy/v1/namespaces/csr-warden/poddisruptionbudgets/csr-warden";
        cluster.find(budget).is_some()
    };
    add_node(&cluster, "worker", "pool", "True");
    add_node(&cluster, "first", CONTROL_PLANE, "True");
    assert!(!has_budget(json!({})));
    assert!(has_budget(json!({"controlPlaneOnly": false})));
    add_node(&cluster, "second", CONTROL_PLANE, "True");
    assert!(has_budget(json!({})));
}

#[test]
fn an_upgrade_that_adds_a_signer_enforces_it_before_the_pods_have_the_policy() {
    let cluster = Cluster::start();
    let serving = policy("serving");
    install(&cluster, &values(&serving));
    let _warden = controller(&cluster, &serving).start();
    wait_shut(
        &cluster,
        &cluster.submit(&Csr::serving("stranger").dns("stranger")),
        true,
    );
    let join = cluster.submit(&Csr::bootstrap("stranger"));
    assert!(may_write(&cluster, &join, "Approved", "AutoApproved"));

    install(&cluster, &values(&policy("serving, client")));
    wait_shut(&cluster, &join, true);
}

#[test]
fn the_pods_keep_to_control_plane_nodes_where_the_cluster_has_them() {
    let cluster = Cluster::start();
    let is_required = |values: Value| {
        install(&cluster, &values);
        let deployment = cluster.get("/apis/apps/v1/namespaces/csr-warden/deployments/csr-warden");
        let affinity = &deployment["spec"]["template"]["spec"]["affinity"]["nodeAffinity"];
        affinity["requiredDuringSchedulingIgnoredDuringExecution"]
            .to_string()
            .contains(CONTROL_PLANE)
    };
    assert!(is_required(json!({})), "with no Node, nothing tells");
    add_node(&cluster, "worker", "pool", "True");
    assert!(!is_required(json!({})));
    add_node(&cluster, "first", CONTROL_PLANE, "True");
    assert!(is_required(json!({})));
    assert!(!is_required(json!({"controlPlaneOnly": false})));
    assert!(
        refusal(&cluster, &json!({"nodeSelector": {"pool": ""}}))
            .contains("add controlPlaneOnly: false")
    );
}

#[test]
fn the_kustomize_base_enforces_what_its_policy_decides() {
    let cluster = Cluster::start();
    cluster.kubectl(&["apply", "-k", &format!("{ROOT}/manifests/kustomize")]);
    let serving = cluster.submit(&Csr::serving("bee").dns("bee"));
    let client = cluster.submit(&Csr::bootstrap("bee"));
    let warden = controller(&cluster, &policy("serving")).start();
    wait_shut(&cluster, &serving, true);
    assert!(may_write(&cluster, &client, "Approved", "AutoApproved"));

    warden.write("policy.yaml", &policy("serving, client"));
    wait_shut(&cluster, &client, true);
    cluster.expect_approved(&cluster.submit(&Csr::bootstrap("ant")));

    warden.write(
        "policy.yaml",
        &format!("{}onRefusal: leavePending", policy("serving")),
    );
    wait_shut(&cluster, &serving, false);
    warden.wait_metric("csr_warden_enforced", &[], 0.0);
    assert_eq!(
        warden.metric("csr_warden_enforcement_faults", &[]),
        Some(0.0)
    );
}

#[test]
fn the_component_for_a_managed_control_plane_lets_the_pods_on_workers() {
    let scratch = Scratch::new();
    let base = format!("{ROOT}/manifests/kustomize");
    run(
        Command::new("cp").args(["-R", &base]).arg(scratch.path()),
        "",
    );
    let overlay = json!({"resources": ["../kustomize"], "components": ["../kustomize/any-node"]});
    scratch.write("overlay/kustomization.yaml", overlay.to_string());
    let mut kustomize = Command::new(tool("kubectl"));
    let built = documents(&run(
        kustomize.arg("kustomize").arg(scratch.join("overlay")),
        "",
    ));
    let pod = of_kind(&built, "Deployment").unwrap()["spec"]["template"]["spec"].to_string();
    assert!(
        !pod.contains("affinity") && !pod.contains("csr-warden.io/joining"),
        "{pod}"
    );
}
