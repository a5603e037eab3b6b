//! What a release that is rendered from Git, for many clusters, needs of the chart.

use std::path::Path;

use base64::prelude::*;
use lab::{Ca, Cluster, Value, json, wait_for};

use super::*;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

fn pod_of<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    &of_kind(objects, kind).unwrap()["spec"]["template"]["spec"]
}

/// Runs the hook's command on the files that its pod would mount, but with no cluster to ask.
fn run_hook(objects: &[Value]) -> Output {
    run_hook_on(objects, None)
}

pub(super) fn run_hook_on(objects: &[Value], kubeconfig: Option<&Path>) -> Output {
    let (job, scratch) = (pod_of(objects, "Job"), Scratch::new());
    let name = &job["volumes"][0]["configMap"]["name"];
    let files = objects
        .iter()
        .find(|object| object["kind"] == "ConfigMap" && object["metadata"]["name"] == *name);
    for (name, text) in files.unwrap()["data"].as_object().unwrap() {
        scratch.write(name, text.as_str().unwrap());
    }
    let container = &job["containers"][0];
    let mount = container["volumeMounts"][0]["mountPath"].as_str().unwrap();
    let args = items(&container["args"]).map(|arg| arg.as_str().unwrap().replace(mount, "."));
    let mut hook = lab::isolated(crate::BINARY);
    match kubeconfig {
        Some(kubeconfig) => hook.args(args).env("KUBECONFIG", kubeconfig),
        None => hook.args(args.filter(|arg| arg != "--before-enforcing")),
    };
    hook.current_dir(scratch.path()).output().unwrap()
}

#[test]
fn a_hook_checks_the_policy_and_needs_nothing_that_comes_after_it() {
    let sources = "{a: {hetzner: {tokenFile: /etc/hetzner/token}}, b: {clusterApi: {cluster: c, kubeconfig: /etc/k}}}";
    let mut values = with_sources(sources, "onRefusal: leavePending");
    values["secretMounts"] = json!([{"secretName": "hetzner", "mountPath": "/etc/hetzner"}]);
    values["extraEnv"] =
        json!([{"name": "A", "valueFrom": {"secretKeyRef": {"name": "later", "key": "a"}}}]);
    let objects = render(&values);
    assert!(
        run_hook(&objects).status.success(),
        "{:?}",
        run_hook(&objects)
    );
    let hook = &of_kind(&objects, "Job").unwrap()["metadata"]["annotations"]["helm.sh/hook"];
    assert_eq!(hook, "pre-install,pre-upgrade");
    let pod = pod_of(&objects, "Job");
    assert_eq!(items(&pod["volumes"]).count(), 1);
    assert!(pod["priorityClassName"].is_null() && pod["containers"][0]["env"].is_null());

    let mut enforcing = values.clone();
    enforcing["enforce"] = json!({"enabled": true});
    enforcing["join"] = json!({"enabled": true, "existingSecret": "tls"});
    let mut objects = render(&enforcing);
    objects.retain(|object| object["metadata"]["name"] == "csr-warden-validate");
    let hook = &of_kind(&objects, "Job").unwrap()["metadata"]["annotations"]["helm.sh/hook"];
    assert_eq!(hook, "pre-install,pre-upgrade,pre-rollback");
    let pod = pod_of(&objects, "Job");
    let secrets =
        items(&pod["volumes"]).filter_map(|volume| volume["secret"]["secretName"].as_str());
    assert_eq!(Vec::from_iter(secrets), ["hetzner", "tls"]);
    assert_eq!(items(&pod["containers"][0]["volumeMounts"]).count(), 3);

    let blank =
        json!({"ec2": {"region": "eu-west-1", "filters": {"tag:a": ["b"], "vpc-id": null}}});
    for (values, cause) in [
        (
            json!({"policy": {"version": 1, "sources": {"aws": blank}}}),
            "vpc-id",
        ),
        (
            json!({"policy": {"version": 1, "sources": {"capi": {"clusterApi": {"cluster": "dog", "namespace": null}}}}}),
            "sources.capi.clusterApi.namespace is blank",
        ),
        (
            with_sources("{a: {nodes: {}}}", "rules: [{name: all, nodeName: [a]}]"),
            "nodeName",
        ),
        (
            json!({"files": {"machines.yaml": "machines: [{name: a, addresses: [192.0.2.300]}]"}}),
            "192.0.2.300",
        ),
    ] {
        let output = run_hook(&render(&values));
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }

    values["policy"] = with_sources(
        "{a: {file: {path: /inventory/machines.csv}}}",
        "onRefusal: leavePending",
    )["policy"]
        .take();
    values["extraVolumes"] = json!([{"name": "inventory", "configMap": {"name": "inventory"}}]);
    values["extraVolumeMounts"] = json!([{"name": "inventory", "mountPath": "/inventory"}]);
    let objects = render(&values);
    let pod = pod_of(&objects, "Job");
    assert_eq!(
        pod["volumes"].as_array().unwrap()[1..],
        [values["extraVolumes"][0].clone()]
    );
    assert_eq!(
        pod["containers"][0]["volumeMounts"][1],
        values["extraVolumeMounts"][0]
    );
    values["validatePolicy"] = json!(false);
    assert_eq!(of_kind(&render(&values), "Job"), None);
}

#[test]
fn the_commands_read_values_files_as_helm_merges_them() {
    let desk = crate::commands::Desk::new()
        .with(
            "base.yaml",
            "replicas: 1\nfiles: {rack.yaml: 'machines: [{name: cow}]'}\n\
             policy: {version: 1, sources: {rack: {file: {path: rack.yaml}}, pool: {karpenter: {}}}}",
        )
        .with(
            "dog.yaml",
            "policy: {sources: {pool: false}, rules: [{name: all, nodeNames: ['{name}.lan']}]}",
        )
        .with("blank.yaml", "policy: {enrich: {tokens: }}")
        .with(
            "cases.yaml",
            "policy: base.yaml,dog.yaml\ncases: [{name: a, node: cow.lan, dns: [cow.lan], expect: Approve}]",
        );
    desk.run("validate base.yaml base.yaml,dog.yaml")
        .expect(0, &["base.yaml,dog.yaml: ok"]);
    desk.run("validate base.yaml,blank.yaml")
        .expect(1, &["blank.yaml: under policy, "]);
    desk.run("validate base.yaml,cat.yaml")
        .expect(2, &["cat.yaml"]);
    desk.run("test cases.yaml").expect(0, &[]);
    let desk = desk.with("empty.yaml", "---\n# nothing differs\n").with(
        "files.yaml",
        "files: {machines.yaml: 'machines: [{name: cow}]'}",
    );
    desk.run("validate base.yaml,empty.yaml")
        .expect(0, &["1 machine"]);
    desk.run("validate files.yaml").expect(0, &["1 machine"]);
    // The desk has a machines.yaml of its own, with two machines.
    for path in ["./machines.yaml", "/etc/csr-warden/machines.yaml"] {
        desk.0.write(
            "path.yaml",
            format!("policy: {{version: 1, sources: {{a: {{file: {{path: {path}}}}}}}}}"),
        );
        desk.run("validate path.yaml,files.yaml")
            .expect(0, &["1 machine"]);
    }

    let mut helm = helm_template();
    helm.args(["--no-hooks"]);
    helm.args(["--values", "base.yaml,dog.yaml"]);
    let objects = documents(&desk.start(&mut helm, "").out);
    let files = &of_kind(&objects, "ConfigMap").unwrap()["data"];
    let text = |name: &str| files[name].as_str().unwrap();
    let desk = desk
        .with("rendered/policy.yaml", text("policy.yaml"))
        .with("rendered/rack.yaml", text("rack.yaml"));
    desk.run("diff rendered/policy.yaml base.yaml,dog.yaml")
        .expect(0, &[]);
    desk.run("diff rendered/policy.yaml base.yaml,dog.yaml,base.yaml")
        .expect(1, &["in source pool"]);
}

#[test]
fn the_manuals_overlay_merges_onto_its_base_and_renders_the_same_twice() {
    let (page, scratch) = (read("docs/git.md"), Scratch::new());
    let blocks: Vec<_> = page
        .split("```yaml\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .collect();
    let ca = Ca::new().cert();
    let last = json!({
        "policy": {"sources": {"rack": false, "pool": {"karpenter": {}}}, "rules": [{"name": "all", "serving": {"maxDNSNames": 1_000_000}, "node": {"labels": {"a": ""}}}]},
        "join": {"existingSecret": "csr-warden-tls", "caBundle": ca},
    });
    let helm = |files: &[&str]| {
        let mut helm = helm_template();
        for (index, text) in files.iter().enumerate() {
            helm.arg("--values")
                .arg(scratch.write(&format!("{index}.yaml"), text));
        }
        let text = run(&mut helm, "");
        assert_eq!(text, run(&mut helm, ""));
        let objects = documents(&text);
        let hooks: Vec<_> = objects
            .iter()
            .filter(|o| o["metadata"]["name"] == "csr-warden-validate")
            .cloned()
            .collect();
        assert!(run_hook(&hooks).status.success(), "{:?}", run_hook(&hooks));
        let policy = lab::yaml(
            of_kind(&objects, "ConfigMap").unwrap()["data"]["policy.yaml"]
                .as_str()
                .unwrap(),
        );
        (objects, policy)
    };

    let (_, policy) = helm(&blocks[..2]);
    assert_eq!(
        policy["sources"],
        json!({"rack": {"file": {"path": "machines.yaml"}}})
    );
    assert_eq!(
        (&policy["grace"], &policy["signers"]),
        (&json!("10m"), &json!(["serving", "client"]))
    );
    assert_eq!(policy["rules"][0]["name"], "all");

    let (objects, policy) = helm(&[blocks[0], blocks[1], &last.to_string()]);
    assert_eq!(
        (policy["sources"].get("rack"), &policy["rules"]),
        (None, &last["policy"]["rules"])
    );
    assert_eq!(of_kind(&objects, "Secret"), None);
    assert_eq!(
        pod_of(&objects, "Deployment")["volumes"][1]["secret"]["secretName"],
        "csr-warden-tls"
    );
    let webhook = of_kind(&objects, "MutatingWebhookConfiguration").unwrap();
    assert_eq!(
        webhook["webhooks"][0]["clientConfig"]["caBundle"],
        BASE64_STANDARD.encode(ca)
    );
}

#[test]
fn helm_takes_the_ca_from_an_existing_secret_or_warns() {
    let cluster = Cluster::start();
    let values = json!({"join": {"enabled": true, "existingSecret": "mine"}});
    assert!(
        install(&cluster, &values).contains("WARNING: Secret mine is missing or has no ca.crt")
    );
    let ca = BASE64_STANDARD.encode(cluster.ca().cert());
    cluster.post(
        "/api/v1/namespaces/csr-warden/secrets",
        &json!({"metadata": {"name": "mine"}, "data": {"ca.crt": ca}}),
    );
    assert!(!install(&cluster, &values).contains("WARNING"));
    let webhook = cluster
        .get("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/csr-warden");
    assert_eq!(webhook["webhooks"][0]["clientConfig"]["caBundle"], ca);

    // Helm would delete a Secret that an earlier chart made.
    let made = json!({"metadata": {"annotations": {"csr-warden.io/host": "a"}}});
    cluster.patch("/api/v1/namespaces/csr-warden/secrets/mine", &made);
    assert!(refusal(&cluster, &values).contains("set join.existingSecret=\"\""));
}

/// The API server limits the priority class as GKE's does.
#[test]
fn the_pods_get_their_priority_class_and_stay_off_a_refused_node() {
    let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical"]});
    let limit = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "ResourceQuotaConfiguration",
        "limitedResources": [{"resource": "pods", "matchScopes": [scope]}],
    });
    let plugins = json!([{"name": "ResourceQuota", "configuration": limit}]);
    let admission = json!({"apiVersion": limit["apiVersion"], "kind": "AdmissionConfiguration", "plugins": plugins});
    let scratch = Scratch::new();
    let flag = format!(
        "--admission-control-config-file={}",
        scratch.write("a.json", admission.to_string()).display()
    );
    let cluster = Cluster::builder()
        .flag(&flag)
        .controllers(&["resourcequota"])
        .scheduler()
        .start();
    let pods = "/api/v1/namespaces/csr-warden/pods";
    let create = |pod: &Value| {
        cluster.call(
            "POST",
            pods,
            Some(&json!({"metadata": {"generateName": "p"}, "spec": pod})),
        )
    };

    install(&cluster, &json!({"priorityClassQuota": false}));
    let refusal = create(pod_of(&render(&json!({})), "Deployment"));
    assert!(
        refusal
            .body
            .to_string()
            .contains("insufficient quota to match these scopes"),
        "{refusal:?}"
    );
    install(&cluster, &json!({}));

    let add_node = |name: &str, label: &str| {
        let node = json!({
            "metadata": {"name": name, "labels": {"kubernetes.io/os": "linux", label: ""}},
            "spec": {"taints": [{"key": "csr-warden.io/joining", "effect": "NoSchedule"}]},
            "status": {"capacity": {"cpu": "8", "memory": "8Gi", "pods": "100"}},
        });
        cluster.post("/api/v1/nodes", &node);
    };
    let place = |values: Value| {
        let objects = render(&values);
        let pod = wait_for("the quota", || {
            Some(create(pod_of(&objects, "Deployment"))).filter(lab::Reply::is_success)
        });
        wait_for("the scheduler's verdict", || {
            let pod = cluster.get(&format!(
                "{pods}/{}",
                pod.body["metadata"]["name"].as_str().unwrap()
            ));
            let is_refused = pod["status"]
                .to_string()
                .contains("0/2 nodes are available");
            pod["spec"]["nodeName"]
                .as_str()
                .or(is_refused.then_some("nowhere"))
                .map(String::from)
        })
    };
    add_node("refused", "worker");
    add_node("first", CONTROL_PLANE);
    let requiring = |terms: &[(&str, &str)]| {
        let term = |(key, operator): &(&str, &str)| json!({"matchExpressions": [{"key": key, "operator": operator}]});
        let required = json!({"nodeSelectorTerms": terms.iter().map(term).collect::<Value>()});
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
    };
    for (values, wanted) in [
        (json!({}), "first"),
        (json!({"controlPlaneOnly": false}), "nowhere"),
        (
            json!({"controlPlaneOnly": false, "nodeSelector": {"worker": ""}}),
            "nowhere",
        ),
        (json!({"nodeSelector": {"worker": ""}}), "nowhere"),
        (requiring(&[(CONTROL_PLANE, "DoesNotExist")]), "nowhere"),
        (
            requiring(&[(CONTROL_PLANE, "Exists"), ("worker", "Exists")]),
            "first",
        ),
        (requiring(&[(CONTROL_PLANE, "Exists")]), "first"),
        (json!({"nodeSelector": {CONTROL_PLANE: ""}}), "first"),
    ] {
        assert_eq!(place(values.clone()), wanted, "{values}");
    }
}
