//! A node that asks for certificates in a loop.

use lab::Proxy;

use super::*;

#[test]
fn a_node_that_fills_its_record_waits_loses_no_certificate_and_costs_few_writes() {
    const FLOOD: usize = 60;
    let site = Site::start();
    let proxy = Proxy::start(&site);
    let policy = crate::controller::policy(
        "rules: [{name: all, serving: {extraNetworks: [100.64.0.0/10]}}]",
    );
    let warden = site
        .warden()
        .policy(&policy)
        .kubeconfig(proxy.kubeconfig())
        .start();
    let ant = site.join("ant");
    let kubelet = site.as_holder(&ant);
    // Each takes about 9 KiB, so that 42 fill the record.
    let large = (1..=250).fold(Csr::serving("ant"), |csr, host| {
        csr.ip(&format!("100.64.0.{host}"))
    });

    // Faster than the signer, at first.
    warden.signal("STOP");
    let names: Vec<_> = (0..FLOOD).map(|_| ask(&kubelet, &large)).collect();
    warden.signal("CONT");
    let waiting = || {
        warden
            .metric("csr_warden_pending_requests", &[("reason", "LedgerFull")])
            .unwrap() as usize
    };
    let approved = || {
        names
            .iter()
            .filter(|name| site.verdict(name).is_some_and(|verdict| verdict.approved))
            .count()
    };
    until("each to be approved or to wait", || {
        approved() + waiting() == FLOOD
    });
    assert!((40..45).contains(&approved()), "{}", approved());
    warden.wait_metric(
        CERTIFICATES,
        &[("signer", "serving"), ("state", "valid")],
        approved() as f64,
    );
    // One at a time, each of which would have the whole record written again.
    for renewals in 1..=5 {
        site.renew("ant", &ant);
        let clients = [("signer", "client"), ("state", "valid")];
        warden.wait_metric(CERTIFICATES, &clients, f64::from(1 + renewals));
    }

    let calls = proxy.calls();
    let writes = calls
        .iter()
        .filter(|call| call.is_write() && call.path.contains("nodeidentities"));
    let written: usize = writes.map(|call| call.body.to_string().len()).sum();
    assert!(written < 600_000, "{written} bytes");

    // Its reinstalled machine starts afresh.
    site.revoke(&["ant", "--rejoin"]);
    let new = site.join("ant");
    until("the bar to lift", || may_write(&site, "ant", &new));
    site.expect_approved(&ask(&site.as_holder(&new), &large));
}
