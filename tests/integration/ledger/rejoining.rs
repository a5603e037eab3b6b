//! The way back in for a revoked machine.

use super::*;

#[test]
fn only_the_next_bootstrap_after_a_persons_leave_lifts_the_bar() {
    let site = Site::start();
    let warden = site.warden().start();
    let (first_request, first_key) = Csr::bootstrap("ant").pem_and_key();
    let copy = Csr::bootstrap("ant").with_pem(&first_request);
    let old = Identity {
        cert: site.wait_certificate(&site.submit(&copy)),
        key: first_key,
    };
    site.wait_state(&old, "valid");
    let denial = |csr: &Csr| {
        site.expect_denied(&site.submit(csr), "CertificateRevoked")
            .message
    };

    site.revoke(&["ant"]);
    for node in ["ant", "ant.vpn"] {
        assert!(denial(&Csr::bootstrap(node)).contains("--rejoin"));
    }
    let unallowed = site.rejoin("ant");
    site.wait_state(&unallowed, "revoked");

    warden.terminate();
    let [early, approved_late] = [0, 1].map(|_| site.submit(&Csr::bootstrap("ant")));
    assert!(
        site.revoke(&["ant", "--rejoin"])
            .contains("next bootstrap is let in")
    );
    site.decide(&approved_late, true);
    site.wait_certificate(&approved_late);
    let _warden = site.warden().start();
    assert!(
        site.expect_denied(&early, "CertificateRevoked")
            .message
            .contains("was made before")
    );
    assert!(denial(&copy).contains("for a key that node"));

    let new = site.join("ant.vpn");
    until("the bar to lift", || may_write(&site, "ant.vpn", &new));
    site.delete("/api/v1/nodes/ant.vpn");
    for node in ["ant", "ant.vpn"] {
        assert!(denial(&Csr::bootstrap(node)).contains("has used its one rejoin"));
    }
    let second = site.rejoin("ant.vpn");
    site.wait_state(&second, "revoked");
    assert!(!may_write(&site, "ant.vpn", &second));
    for key in [&old, &old.reencoded(), &unallowed] {
        assert!(!may_write(&site, "ant", key));
    }
    site.renew("ant.vpn", &new);
}
