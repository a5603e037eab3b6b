//! Approvals that go past the policy.

use lab::{Cluster, Csr};

use super::{impostor, policy, sound, warden};

const COMPETING: &str = "csr_warden_competing_approvers";
const BYPASSED: &str = "csr_warden_bypassed_total";
const NODE_CLIENT: &str = "system:certificates.k8s.io:certificatesigningrequests:nodeclient";
const SELF_NODE_CLIENT: &str =
    "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";

#[test]
fn a_binding_that_bypasses_the_policy_is_reported_and_so_is_each_bypass() {
    let cluster = Cluster::builder().approver().start();
    // A node that renews its own certificate gains nothing, so this binding is no bypass.
    cluster.bind(SELF_NODE_CLIENT, "Group", "system:nodes");
    let warden = warden(&cluster, "grace: 1h").start();
    cluster.expect_approved(&cluster.submit(&sound()));
    assert_eq!(warden.metric(COMPETING, &[]), Some(0.0));

    // What `kubeadm upgrade apply` puts back.
    let group = "system:bootstrappers:kubeadm:default-node-token";
    let binding = cluster.bind(NODE_CLIENT, "Group", group);
    warden.wait_metric(COMPETING, &[], 1.0);
    assert!(
        warden
            .wait_log(binding.rsplit('/').next().unwrap())
            .contains("WARN")
    );

    let request =
        Csr::bootstrap("stray").by("system:bootstrap:abcdef", &["system:bootstrappers", group]);
    let stray = cluster.submit(&request);
    assert_eq!(cluster.wait_verdict(&stray).reason, "AutoApproved");
    warden.wait_metric(
        BYPASSED,
        &[("signer", "client"), ("reason", "UnknownMachine")],
        1.0,
    );
    lab::until("a warning about the bypass", || {
        warden
            .log()
            .lines()
            .any(|line| line.contains(&stray) && line.contains("WARN") && line.contains("approved"))
    });

    let [approved, denied] = [impostor(), impostor()].map(|csr| cluster.submit(&csr));
    cluster.decide(&denied, false);
    cluster.decide(&approved, true);
    warden.wait_metric(
        BYPASSED,
        &[("signer", "serving"), ("reason", "AddressNotAllowed")],
        1.0,
    );

    // A machine that arrives just after the other approver's verdict would have been waited for.
    let early = cluster.submit(&Csr::serving("cat").dns("cat"));
    cluster.expect_waiting(&early, "UnknownMachine");
    cluster.decide(&early, true);
    warden.write(
        "machines.yaml",
        &format!("{}  - {{name: cat}}\n", super::MACHINES),
    );
    warden.wait_metric("csr_warden_machines", &[], 3.0);

    // Neither a later change to a bypassing CSR nor to the policy counts it again.
    cluster.patch(
        &format!("{}/{approved}", lab::CSRS),
        &lab::json!({"metadata": {"labels": {"seen": "yes"}}}),
    );
    warden.write(
        "policy.yaml",
        &policy("grace: 1h").replace("[serving, client]", "[serving]"),
    );
    warden.wait_metric(COMPETING, &[], 0.0);
    warden.write("policy.yaml", &policy("grace: 1h"));
    warden.wait_metric(COMPETING, &[], 1.0);
    cluster.delete(&binding);
    warden.wait_metric(COMPETING, &[], 0.0);
    assert_eq!(warden.metric(BYPASSED, &[]), Some(2.0));
}
