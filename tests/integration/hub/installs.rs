//! What the hub installs in a cluster, and the way over from an install there.

use std::collections::BTreeMap;

use super::*;
use crate::commands::Desk;
use crate::manifests::{items, read, render};

const OF_THE_PODS: [&str; 7] = [
    "ConfigMap",
    "Deployment",
    "Service",
    "PodDisruptionBudget",
    "ResourceQuota",
    "MutatingWebhookConfiguration",
    "Namespace",
];

/// By kind, namespace and name, without the annotations and what only the pods and the webhook need.
fn essence<'a>(objects: impl Iterator<Item = &'a Value>) -> BTreeMap<String, Value> {
    let mut essence = BTreeMap::new();
    for mut object in objects.cloned() {
        let annotations = object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("annotations")
            .unwrap_or_default();
        let (kind, metadata) = (object["kind"].as_str().unwrap(), &object["metadata"]);
        let key = format!("{kind} {} {}", metadata["namespace"], metadata["name"]);
        if OF_THE_PODS.contains(&kind)
            || key.contains("-webhook")
            || annotations["helm.sh/hook"].is_string()
        {
            continue;
        }
        if let Some(Value::Array(rules)) = object.get_mut("rules") {
            rules.retain(|rule| rule["resources"] != json!(["mutatingwebhookconfigurations"]));
            rules.sort_by_key(Value::to_string);
        }
        essence.insert(key, object);
    }
    essence
}

#[test]
fn the_objects_are_the_charts() {
    let entries = json!([{"name": "metal", "kubeconfig": "unused", "policy": "policy.yaml"}]);
    for settings in [
        "",
        "signers: [serving]\nledger: false",
        "signers: [client]\nonRefusal: leavePending",
        "signers: [client, serving]\nenrich: {claims: {karpenter: {}}}\nrules: [{name: all, node: {labels: {a: b}}}]",
        "signers: [client]\nrules: [{name: all, client: {attestation: [address], callback: {networks: [10.0.0.0/8]}}}]",
    ] {
        let policy = format!("{}{settings}", crate::commands::POLICY);
        let desk = Desk::new()
            .with("hub.yaml", hub_file(&entries))
            .with("policy.yaml", &policy);
        let own = desk.run("hub manifests metal --config hub.yaml").json();
        let charts = render(&json!({"policy": policy, "files": {"machines.yaml": "machines: []"}}));
        let (own, charts) = (essence(items(&own["items"])), essence(charts.iter()));
        assert!(
            own.len() >= 10 && own.keys().eq(charts.keys()),
            "{settings}: {:#?} {:#?}",
            own.keys(),
            charts.keys()
        );
        for (key, object) in own {
            assert_eq!(object, charts[&key], "{settings}");
        }
    }
}

#[test]
fn the_install_follows_the_policy_and_is_put_back() {
    let tainting = patient().replace("name: vpn,", "name: vpn, node: {labels: {pool: a}},");
    let fleet = Fleet::start(by_label(), &tainting);
    let dog = Cluster::builder()
        .flag("--feature-gates=MutatingAdmissionPolicy=true")
        .flag("--runtime-config=admissionregistration.k8s.io/v1beta1=true")
        .start();
    fleet.capi.add_machine("dog", "w1", Some("192.0.2.1"), None);
    fleet.capi.add_cluster("dog", &dog.kubeconfig());
    let hub = fleet.hub().start();
    let register = |name: &str, query: &str, taints: Value| {
        let node = json!({"metadata": {"name": name}, "spec": {"taints": taints}});
        dog.as_node(name)
            .post(&format!("/api/v1/nodes{query}"), &node)["spec"]["taints"]
            .take()
    };
    let joining = json!({"key": "csr-warden.io/joining", "effect": "NoSchedule"});
    let own = json!({"key": "own", "effect": "NoSchedule"});
    until("the join taint", || {
        items(&register("new", "?dryRun=All", json!(null))).any(|taint| *taint == joining)
    });
    for (name, taints) in [("w1", json!([own])), ("stranger", json!([own, joining]))] {
        let taints = register(name, "", taints);
        assert_eq!(
            [&own, &joining].map(|wanted| items(&taints).filter(|taint| *taint == wanted).count()),
            [1, 1]
        );
    }
    let is_held = |name: &str| {
        dog.get(&format!("/api/v1/nodes/{name}"))["spec"]
            .to_string()
            .contains("joining")
    };
    until("w1 to be let in", || !is_held("w1"));
    assert_eq!(
        dog.get("/api/v1/nodes/w1")["metadata"]["labels"]["pool"],
        "a"
    );
    assert!(is_held("stranger"));

    let request = dog.submit(&Csr::bootstrap("another"));
    dog.delete("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/csr-warden");
    dog.delete(BINDING);
    until("the binding to be back", || dog.find(BINDING).is_some());
    expect_served(&dog, "192.0.2.1");

    hub.write(
        "policy.yaml",
        &format!("{}onRefusal: leavePending", patient()),
    );
    until("joining to end", || !is_held("stranger"));
    assert!(!is_enforced(&dog, &request));
    fleet.capi.wait_reason("dog", "Guarding");
}

#[test]
fn the_way_over_from_an_install_in_the_cluster_leaves_no_gap() {
    let fleet = Fleet::start(by_label(), &patient());
    let dog = fleet.add("dog", "192.0.2.1");
    let old_policy = format!(
        "{}signers: [serving, client]\ngrace: 1h",
        crate::commands::POLICY
    );
    install(
        &dog,
        &json!({"policy": old_policy, "files": {"machines.yaml": "machines: []"}}),
    );
    let old = Warden::new(crate::BINARY, &dog)
        .policy(&old_policy)
        .file(
            "machines.yaml",
            "machines: [{name: w1, addresses: [192.0.2.7]}]",
        )
        .kubeconfig(dog.service_account_kubeconfig("csr-warden", "csr-warden"))
        .args(&["--leader-elect", "--lease-namespace=csr-warden"])
        .start();
    let request = stranger(&dog);
    until("enforcement", || is_enforced(&dog, &request));

    std::thread::scope(|scope| {
        let way_over = scope.spawn(|| {
            let _hub = fleet.hub().start();
            fleet.capi.wait_reason("dog", "Standby");
            expect_served(&dog, "192.0.2.7");
            let page = read("docs/hub.md");
            for command in page
                .lines()
                .filter(|line| line.starts_with("kubectl") && line.contains(" delete "))
            {
                dog.kubectl(&Vec::from_iter(command.split_whitespace().skip(1)));
            }
            assert!(
                dog.find("/apis/apps/v1/namespaces/csr-warden/deployments/csr-warden")
                    .is_none()
            );
            assert!(old.terminate().success());
            fleet.capi.wait_reason("dog", "Guarding");
            expect_served(&dog, "192.0.2.1");
            until("the binding to be the hub's", || {
                dog.get(BINDING).to_string().contains("installed-by")
            });
            std::thread::sleep(std::time::Duration::from_secs(2));
        });
        while !way_over.is_finished() {
            assert!(is_enforced(&dog, &request));
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    });
    assert_eq!(lab::run(dog.tool("helm").args(["list", "-Aq"]), ""), "");
}

#[test]
fn a_helm_release_is_whole_after_a_hub_has_led_there_and_left() {
    let fleet = Fleet::start(by_label(), &patient());
    let dog = fleet.add("dog", "192.0.2.1");
    let values = json!({"policy": format!("{}signers: [serving, client]", crate::commands::POLICY), "files": {"machines.yaml": "machines: []"}});
    install(&dog, &values);
    fleet
        .capi
        .add_cluster("own", &fleet.management.kubeconfig());
    let _hub = fleet.hub().start();
    for name in ["dog", "own"] {
        fleet.capi.wait_reason(name, "Guarding");
    }
    expect_served(&dog, "192.0.2.1");
    let request = stranger(&dog);

    Desk::new()
        .run(&format!(
            "hub leave --here --kubeconfig {}",
            dog.kubeconfig().display()
        ))
        .expect(0, &[]);
    assert!(is_enforced(&dog, &request));
    install(&dog, &values);
    // The hub guards the cluster that has its own release, too.
    fleet.install_chart();
}
