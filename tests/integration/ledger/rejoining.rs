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

#[test]
fn another_approver_brings_a_revoked_machine_back_under_none_of_its_other_names() {
    let site = Site::start();
    let warden = site.warden().start();
    let old = site.join("ant");
    site.wait_state(&old, "valid");
    site.revoke(&["ant", "--rejoin"]);
    warden.terminate();

    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name = rcgen::DistinguishedName::new();
    params
        .distinguished_name
        .push(rcgen::DnType::OrganizationName, "system:nodes");
    params
        .distinguished_name
        .push(rcgen::DnType::CommonName, "system:node:ant.vpn");
    let request = params.serialize_request(&rcgen::KeyPair::from_pem(&old.key).unwrap());
    let name = site.submit(&Csr::bootstrap("ant.vpn").with_pem(&request.unwrap().pem().unwrap()));
    site.decide(&name, true);
    let same_key = Identity {
        cert: site.wait_certificate(&name),
        key: old.key.clone(),
    };
    let with_new_name = policy("{}").replace("'{name}.vpn'", "'{name}.vpn', '{name}.new'");
    let warden = site.warden().start();
    site.wait_state(&same_key, "revoked");
    assert!(!may_write(&site, "ant.vpn", &same_key));

    // A name that the policy has given it since.
    site.revoke(&["ant"]);
    warden.write("policy.yaml", &with_new_name);
    warden.wait_metric_above(
        "csr_warden_policy_reloads_total",
        &[("result", "success")],
        0.0,
    );
    let under_new_name = site.rejoin("ant.new");
    until("the new name to be barred", || {
        !may_write(&site, "ant.new", &under_new_name)
    });
}

#[test]
fn the_backup_of_the_manual_brings_back_what_was_lost_and_undoes_nothing_newer() {
    let site = Site::start();
    let warden = site.warden().start();
    let (ant, bee) = (site.join("ant"), site.join("bee"));
    site.wait_state(&bee, "valid");
    site.revoke(&["ant", "--rejoin"]);
    site.revoke(&["bee"]);
    let page = include_str!("../../../docs/day-two.md");
    let section = page.split_once("## Back up and restore").unwrap().1;
    let run_block = |number: usize| {
        let block = section
            .split("```sh\n")
            .nth(number)
            .unwrap()
            .split_once("```")
            .unwrap()
            .0;
        let mut shell = std::process::Command::new("sh");
        shell.args([
            "-ec",
            &block.replace("kubectl", lab::tool("kubectl").to_str().unwrap()),
        ]);
        shell
            .env("KUBECONFIG", site.kubeconfig())
            .env("HOME", site.scratch().path());
        lab::run(shell.current_dir(site.scratch().path()), "");
    };
    run_block(1);
    let new = site.join("ant");
    site.wait_state(&new, "valid");
    warden.terminate();

    for name in ["bee", "bee.vpn"] {
        site.delete(&format!("{IDENTITIES}/{name}"));
    }
    site.delete(SET);
    let _warden = site.warden().start();
    until("the revocation to be lost", || {
        may_write(&site, "bee", &bee) && site.find(SET).is_some()
    });
    run_block(2);
    until("the record to be put back", || {
        site.find(&format!("{IDENTITIES}/bee.vpn")).is_some()
    });
    until("each key to be as it was", || {
        may_write(&site, "ant", &new)
            && !may_write(&site, "ant", &ant)
            && !may_write(&site, "bee", &bee)
    });
}
