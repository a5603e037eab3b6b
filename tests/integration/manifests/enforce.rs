//! `enforce`: what a real API server refuses under it, and what `audit` makes of what the cluster holds.

use lab::{CSRS, Cluster, Csr, Value, Warden, json, until};

use super::*;

pub(super) const GUARD: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/csr-warden";
pub(super) const BINDING: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/csr-warden";
pub(super) const MACHINES: &str = "machines: [{name: ant, addresses: [192.0.2.1]}]";
pub(super) const NODE_CLIENT: &str =
    "system:certificates.k8s.io:certificatesigningrequests:nodeclient";
const ACCOUNT: &str = "system:serviceaccount:csr-warden:csr-warden";

pub(super) fn policy(signers: &str) -> String {
    format!(
        "version: 1\nsources: {{rack: {{file: {{path: machines.yaml}}}}}}\ngrace: 1h\nsigners: [{signers}]\n"
    )
}

pub(super) fn enforcing(signers: &str) -> Value {
    json!({"policy": policy(signers), "files": {"machines.yaml": MACHINES}, "enforce": {"enabled": true}})
}

/// Whether admission lets `who` give a request this condition. Nothing is stored.
#[track_caller]
pub(super) fn may_write(who: &lab::Api, csr: &str, kind: &str, reason: &str) -> bool {
    let mut object = who.csr(csr);
    object["status"]["conditions"] = json!([{"type": kind, "status": "True", "reason": reason}]);
    let reply = who.call(
        "PUT",
        &format!("{CSRS}/{csr}/approval?dryRun=All"),
        Some(&object),
    );
    assert!(
        reply.is_success() || reply.body.to_string().contains("only csr-warden decides"),
        "{reply:?}"
    );
    reply.is_success()
}

#[track_caller]
pub(super) fn wait_shut(cluster: &Cluster, csr: &str, shut: bool) {
    until("admission to catch up", || {
        may_write(cluster, csr, "Approved", "AutoApproved") != shut
    });
}

/// Puts back what a test has edited.
pub(super) fn restore(cluster: &Cluster, objects: &[Value]) {
    for (path, kind) in [
        (GUARD, "ValidatingAdmissionPolicy"),
        (BINDING, "ValidatingAdmissionPolicyBinding"),
    ] {
        cluster.call("DELETE", path, None);
        cluster.post(
            path.rsplit_once('/').unwrap().0,
            of_kind(objects, kind).unwrap(),
        );
    }
}

#[test]
fn only_csr_warden_and_an_administrators_kubectl_decide() {
    let cluster = Cluster::start();
    let [serving, client] =
        [Csr::serving("ant").dns("ant"), Csr::bootstrap("ant")].map(|csr| cluster.submit(&csr));
    let other = cluster.submit(&Csr::renewal("ant").signer("example.com/other"));
    let notes = install(&cluster, &enforcing("serving"));
    mark_ready(&cluster, "serving,client");
    assert!(
        notes.contains("kubectl delete validatingadmissionpolicybinding csr-warden"),
        "{notes}"
    );
    wait_shut(&cluster, &serving, true);
    assert!(
        may_write(&cluster, &client, "Approved", "AutoApproved"),
        "not one of the policy's signers"
    );

    install(&cluster, &enforcing("serving, client"));
    wait_shut(&cluster, &client, true);
    assert!(may_write(&cluster, &other, "Denied", "Any"));
    let rule = json!({"apiGroups": ["certificates.k8s.io"], "resources": ["*"], "verbs": ["*"]});
    let role = json!({"metadata": {"name": "approver"}, "rules": [rule]});
    cluster.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role);
    cluster.bind("approver", "Group", "system:authenticated");
    let user = |name: &str, group: &str| cluster.as_user(name, &[group]);
    let (warden, operator) = (
        user(ACCOUNT, "system:serviceaccounts"),
        user("olga", "operators"),
    );
    let (admin, namesake) = (
        user("ada", "kubeadm:cluster-admins"),
        user("system:serviceaccount:x:csr-warden", "x"),
    );
    until("the role to apply", || {
        operator.call("GET", CSRS, None).is_success()
    });
    for (who, kind, reason, wanted) in [
        (&warden, "Approved", "MachineVerified", true),
        (&warden, "Denied", "UnknownMachine", true),
        (&namesake, "Approved", "MachineVerified", false),
        (&admin, "Approved", "KubectlApprove", true),
        (&admin, "Denied", "KubectlDeny", true),
        (&admin, "Approved", "KubectlDeny", false),
        (&admin, "Approved", "MachineVerified", false),
        (&admin, "Approved", "", false),
        (&admin, "Denied", "CSRValidationFailed", false),
        (&operator, "Approved", "KubectlApprove", false),
        (&operator, "Denied", "KubectlDeny", false),
    ] {
        for csr in [&serving, &client] {
            assert_eq!(
                may_write(who, csr, kind, reason),
                wanted,
                "{kind} as {reason:?}"
            );
        }
    }

    // No other door: neither the status, nor a request that arrives approved, nor a false signer in the write.
    let approved = json!({"conditions": [{"type": "Approved", "status": "True", "reason": "Sly"}]});
    for door in ["", "/status"] {
        cluster.call(
            "PATCH",
            &format!("{CSRS}/{client}{door}"),
            Some(&json!({"status": approved})),
        );
    }
    let disguised = json!({"spec": {"signerName": "example.com/other"}, "status": approved});
    assert_eq!(
        cluster
            .call(
                "PATCH",
                &format!("{CSRS}/{client}/approval"),
                Some(&disguised)
            )
            .status,
        403
    );
    assert_eq!(cluster.verdict(&client), None);
    let mut ready_made = Csr::bootstrap("ant").new_object();
    ready_made["status"] = approved;
    assert_eq!(lab::Verdict::of(&cluster.post(CSRS, &ready_made)), None);

    // A write that brings no new verdict passes, and none can put another's name to a verdict.
    let note = json!({"metadata": {"annotations": {"seen": "yes"}}});
    operator.patch(&format!("{CSRS}/{serving}/approval"), &note);
    cluster.kubectl(&["certificate", "approve", &serving]);
    assert!(may_write(&operator, &serving, "Approved", "KubectlApprove"));
    assert!(!may_write(
        &operator,
        &serving,
        "Approved",
        "MachineVerified"
    ));

    let mut values = enforcing("serving, client");
    values["enforce"]["admins"] = json!(["it's \"<us>\"", "operators"]);
    install(&cluster, &values);
    until("the other admins", || {
        may_write(&operator, &client, "Approved", "KubectlApprove")
    });
    assert!(!may_write(&admin, &client, "Approved", "KubectlApprove"));
    values["enforce"]["admins"] = json!([]);
    install(&cluster, &values);
    until("no admins", || {
        !may_write(&operator, &client, "Approved", "KubectlApprove")
    });
    assert!(may_write(&warden, &client, "Approved", "MachineVerified"));

    requests_past_the_limits_are_not_created(&cluster);
}

fn requests_past_the_limits_are_not_created(cluster: &Cluster) {
    let is_created = |csr: Csr| {
        let reply = cluster.call(
            "POST",
            &format!("{CSRS}?dryRun=All"),
            Some(&csr.new_object()),
        );
        assert!(
            reply.is_success() || reply.body.to_string().contains("may have at most"),
            "{reply:?}"
        );
        reply.is_success()
    };
    let limit = csr_warden::text::limits::REQUEST_BYTES;
    for (csr, is_a_kubelets) in [
        (Csr::serving("ant").dns("ant"), true),
        (Csr::bootstrap("ant"), true),
        (Csr::renewal("ant").signer("example.com/other"), false),
    ] {
        let pem = csr.pem();
        let sized = |bytes: usize| {
            csr.clone()
                .with_pem(&format!("{pem}{}", "\n".repeat(bytes - pem.len())))
        };
        assert!(is_created(sized(limit)) && is_created(csr.clone().name(&"a".repeat(253))));
        for past in [
            sized(limit + 1),
            sized(limit + 2),
            csr.clone().name(&"é".repeat(127)),
        ] {
            assert_eq!(is_created(past), !is_a_kubelets);
        }
    }
}

#[test]
fn a_dry_run_a_rollback_and_an_uninstall_let_kubernetes_approve_again() {
    let cluster = Cluster::builder().approver().start();
    cluster.bind(NODE_CLIENT, "Group", "system:bootstrappers");
    cluster.bind(
        &NODE_CLIENT.replace("nodeclient", "selfnodeclient"),
        "Group",
        "system:nodes",
    );
    let probe = cluster.submit(&Csr::serving("ant").dns("ant"));
    let helm = |args: &[&str]| {
        cluster
            .tool("helm")
            .args(["--namespace", NAME])
            .args(args)
            .output()
            .unwrap()
    };
    let enforce = || {
        install(&cluster, &enforcing("serving, client"));
        mark_ready(&cluster, "serving,client");
        wait_shut(&cluster, &probe, true);
    };
    let assert_open_after = |output: Output| {
        assert!(output.status.success(), "{output:?}");
        assert_eq!((cluster.find(GUARD), cluster.find(BINDING)), (None, None));
        wait_shut(&cluster, &probe, false);
        for csr in [Csr::bootstrap("ant"), Csr::renewal("ant")] {
            assert_eq!(
                cluster.wait_verdict(&cluster.submit(&csr)).reason,
                "AutoApproved"
            );
        }
    };
    let dry_run = |flag| {
        helm(&[
            "upgrade",
            NAME,
            CHART,
            "--reuse-values",
            "--set=dryRun=true",
            flag,
        ])
    };

    install(&cluster, &json!({}));
    enforce();
    assert_open_after(helm(&["rollback", NAME, "1"]));
    for flag in ["--no-hooks", "--set=validatePolicy=false"] {
        enforce();
        assert_open_after(dry_run(flag));
    }
    // No node runs the policy's check, so these upgrades fail, and Helm loses track of what they drop.
    for way_out in [["rollback", NAME, "1"].as_slice(), &["uninstall", NAME]] {
        enforce();
        let failed = dry_run("--timeout=10s");
        assert!(
            String::from_utf8_lossy(&failed.stderr).contains("pre-upgrade hooks failed"),
            "{failed:?}"
        );
        assert_open_after(helm(way_out));
    }
    enforce();
    assert_open_after(helm(&["uninstall", NAME]));
}

#[test]
fn audit_judges_enforcement_by_what_the_cluster_holds() {
    let cluster = Cluster::start();
    let role_binding = cluster.bind(NODE_CLIENT, "Group", "system:bootstrappers");
    let armed = format!("Bypass {}", role_binding.rsplit('/').next().unwrap());
    cluster.scratch().write("machines.yaml", MACHINES);
    let audit = |signers: &str, flags: &[&str]| {
        let mut audit = lab::isolated(crate::BINARY);
        audit
            .env("KUBECONFIG", cluster.kubeconfig())
            .arg("audit")
            .args(flags)
            .arg("--policy");
        audit
            .arg(cluster.scratch().write("policy.yaml", policy(signers)))
            .output()
            .unwrap()
    };
    // Gives what is enforced, the findings without their repeats, and their text.
    let report = |signers: &str, flags: &[&str]| {
        let output = audit(signers, &[&["-o", "json"], flags].concat());
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let name = |item: &Value| format!("{} {}", item["kind"], item["subject"]).replace('"', "");
        let mut findings: Vec<_> = items(&report["findings"]).map(name).collect();
        findings.dedup();
        assert_eq!(output.status.code(), Some(i32::from(!findings.is_empty())));
        (
            report["enforced"].clone(),
            findings,
            report["findings"].to_string(),
        )
    };
    let assert_lapsed = |flags: &[&str], cause: &str| {
        let (enforced, findings, text) = report("serving, client", flags);
        assert_eq!(
            (enforced, findings),
            (json!([]), vec!["Bypass enforce".into(), armed.clone()]),
            "{cause}"
        );
        assert!(text.contains(cause), "wanted {cause:?} in {text}");
    };

    assert_eq!(report("serving, client", &[]).1, [armed.as_str()]);
    assert_lapsed(
        &["--expect-enforcement"],
        "the cluster has no ValidatingAdmissionPolicy",
    );

    let values = json!({"policy": policy("serving, client"), "files": {"machines.yaml": MACHINES}});
    let objects = render(&values);
    restore(&cluster, &objects);
    cluster.post("/api/v1/namespaces", &json!({"metadata": {"name": NAME}}));
    let _leader = Warden::new(crate::BINARY, &cluster)
        .policy(&policy("serving"))
        .file("machines.yaml", MACHINES)
        .args(&["--leader-elect", "--lease-namespace", NAME])
        .start();
    until("a leader", || {
        !report("serving, client", &[]).2.contains("NoLeader")
    });
    assert_lapsed(&[], "names a service account that is not there");
    cluster.post(
        SERVICE_ACCOUNT.rsplit_once('/').unwrap().0,
        &json!({"metadata": {"name": NAME}}),
    );
    mark_ready(&cluster, "");
    assert_lapsed(&[], "no controller that decides them has been ready yet");
    mark_ready(&cluster, "serving,client");
    assert_eq!(
        report("serving, client", &[]),
        (json!(["serving", "client"]), vec![], "[]".into())
    );
    let text =
        String::from_utf8(audit("serving, client", &["--expect-enforcement"]).stdout).unwrap();
    assert!(
        text.contains("enforced: no other approver can decide serving or client requests\nok:"),
        "{text}"
    );
    assert!(!text.contains("could claim any node name"), "{text}");
    let (_, findings, text) = report("serving", &[]);
    assert!(
        findings == ["Conflict enforce"]
            && text.contains("client requests, and it does not decide"),
        "{text}"
    );

    let spec = cluster.get(GUARD)["spec"].take();
    let edited = |pointer: &str, value: Value| {
        let mut spec = spec.clone();
        *spec.pointer_mut(pointer).unwrap() = value;
        spec
    };
    let selector = json!({"objectSelector": {"matchLabels": {"a": "b"}}});
    let rules = &spec["matchConstraints"]["resourceRules"];
    let manager = json!("\"system:serviceaccount:kube-system:certificate-controller\"");
    for (path, spec, cause) in [
        (
            BINDING,
            json!({"validationActions": ["Warn", "Audit"]}),
            "lacks the action Deny",
        ),
        (BINDING, json!({"policyName": "another"}), "has no binding"),
        (
            BINDING,
            json!({"matchResources": selector}),
            "narrows its policy",
        ),
        (
            BINDING,
            json!({"matchResources": {"resourceRules": [rules[1]]}}),
            "narrows its policy",
        ),
        (
            BINDING,
            json!({"matchResources": {"excludeResourceRules": [rules[0]]}}),
            "narrows its policy",
        ),
        (
            GUARD,
            json!({"failurePolicy": "Ignore"}),
            "lacks failurePolicy: Fail",
        ),
        (
            GUARD,
            json!({"matchConditions": [{"name": "never", "expression": "false"}]}),
            "does not match every",
        ),
        (
            GUARD,
            json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}),
            "does not match every",
        ),
        (
            GUARD,
            json!({"matchConstraints": selector}),
            "does not match every",
        ),
        (
            GUARD,
            json!({"matchConstraints": {"resourceRules": [rules[1]]}}),
            "does not match every",
        ),
        (
            GUARD,
            json!({"matchConstraints": {"excludeResourceRules": [rules[0]]}}),
            "does not match every",
        ),
        (
            GUARD,
            edited("/validations/0/expression", json!("true")),
            "another expression",
        ),
        (
            GUARD,
            edited("/variables/5/expression", json!("false")),
            "another expression",
        ),
        (
            BINDING,
            json!({"paramRef": null}),
            "names no service account",
        ),
        (
            GUARD,
            edited("/variables/0/expression", json!("[]")),
            "does not cover that signer",
        ),
        (
            GUARD,
            edited(
                "/variables/1/expression",
                json!("request.userInfo.username"),
            ),
            "has an approver other",
        ),
        (
            GUARD,
            edited("/variables/1/expression", manager),
            "has an approver other",
        ),
        (
            GUARD,
            edited("/variables/2/expression", json!("request.userInfo.groups")),
            "not a JSON list",
        ),
    ] {
        cluster.patch(path, &json!({"spec": spec}));
        assert_lapsed(&[], cause);
        restore(&cluster, &objects);
    }

    // In force, but out of this user's sight.
    let manual = read("docs/adopting.md");
    let role = manual.rsplit_once("```yaml").unwrap().1.replace("```", "");
    cluster.bind("csr-warden-audit", "User", "auditor");
    let auditor = format!(
        "--kubeconfig={}",
        cluster.user_kubeconfig("auditor", "auditors").display()
    );
    cluster.apply(&role);
    until("the role to apply", || {
        audit("serving, client", &[&auditor]).status.success()
    });
    cluster.apply(&role.replace("validatingadmissionpolicybindings", "others"));
    until("the role to change", || {
        !audit("serving, client", &[&auditor]).status.success()
    });
    assert_lapsed(
        &[&auditor, "--expect-enforcement"],
        "grant list on validatingadmissionpolicybindings",
    );
    let warning = String::from_utf8(audit("serving, client", &[&auditor]).stderr).unwrap();
    assert!(
        warning.contains("enforcement counts as not in force: grant list"),
        "{warning}"
    );

    restore(&cluster, &render(&enforcing("serving")));
    let (enforced, findings, _) = report("serving, client", &[]);
    assert_eq!(
        (enforced, findings),
        (
            json!(["serving"]),
            vec!["Bypass enforce".into(), armed.clone()]
        )
    );
}

#[test]
fn enforce_is_refused_on_a_cluster_that_is_too_old_for_it() {
    let mut helm = Command::new(tool("helm"));
    let output = helm
        .args([
            "template",
            CHART,
            "--kube-version=1.29.9",
            "--set=enforce.enabled=true",
        ])
        .output();
    assert!(
        String::from_utf8(output.unwrap().stderr)
            .unwrap()
            .contains("needs Kubernetes 1.30")
    );
}
