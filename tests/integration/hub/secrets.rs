//! The kubeconfig in a Cluster's Secret.

use std::fs::read_to_string;

use super::*;

#[test]
fn it_may_hold_only_a_server_and_credentials_and_is_read_again() {
    let fleet = Fleet::start(by_label(), POLICY);
    let (capi, dog) = (&fleet.capi, Cluster::start());
    let good = lab::yaml(&read_to_string(dog.kubeconfig()).unwrap());
    let (ran, token) = (
        dog.scratch().join("ran"),
        dog.scratch().write("token", dog.token()),
    );
    let exec =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [ran]});
    let settings = [
        ("user", "exec", exec),
        (
            "user",
            "auth-provider",
            json!({"name": "gcp", "config": {"cmd-path": "touch", "cmd-args": ran}}),
        ),
        ("user", "tokenFile", json!(token)),
        ("user", "client-certificate", json!(token)),
        ("user", "client-key", json!(token)),
        (
            "cluster",
            "certificate-authority",
            json!(dog.scratch().join("ca.crt")),
        ),
        ("cluster", "proxy-url", json!(dog.url())),
        ("cluster", "insecure-skip-tls-verify", json!(true)),
        (
            "cluster",
            "server",
            json!(dog.url().replace("https", "http")),
        ),
    ];
    for (section, key, value) in &settings {
        let mut kubeconfig = good.clone();
        kubeconfig[format!("{section}s")][0][section][key] = value.clone();
        capi.set_kubeconfig(&key.to_lowercase(), &kubeconfig.to_string());
        capi.add_bare_cluster(&key.to_lowercase(), json!({"guarded": "yes"}));
    }
    capi.set_kubeconfig("garbled", "users: {token: \"s3cret");
    capi.add_bare_cluster("garbled", json!({"guarded": "yes"}));
    capi.add_bare_cluster("dog", json!({"guarded": "yes"}));
    capi.add_machine("dog", "w1", Some("192.0.2.1"), None);
    let hub = fleet.hub().args(&["--log-level=trace"]).start();
    for (_, key, _) in settings {
        let message = capi.wait_reason(&key.to_lowercase(), "KubeconfigInvalid");
        assert!(
            message.contains(&format!("{key}, which")) || message.contains("without https"),
            "{message}"
        );
    }
    assert!(
        !capi
            .wait_reason("garbled", "KubeconfigInvalid")
            .contains("s3cret")
    );
    capi.wait_reason("dog", "NoKubeconfig");
    assert!(!ran.exists() && dog.find("/api/v1/namespaces/csr-warden").is_none());

    // The old key goes on being authenticated, so no 401 tells of the change.
    let administrator = |name: &str| {
        let binding = dog.bind("cluster-admin", "User", name);
        (
            binding,
            read_to_string(dog.user_kubeconfig(name, "nobody")).unwrap(),
        )
    };
    let (old_binding, old) = administrator("old");
    capi.set_kubeconfig("dog", &old);
    expect_served(&dog, "192.0.2.1");
    let holder = dog.get(LEASE)["spec"]["holderIdentity"].take();
    capi.set_kubeconfig("dog", &administrator("new").1);
    hub.wait_log("credentials renewed");
    dog.delete(&old_binding);
    expect_served(&dog, "192.0.2.1");
    assert_eq!(dog.get(LEASE)["spec"]["holderIdentity"], holder);

    let refused = read_to_string(dog.kubeconfig_for("refused", "no-such-token")).unwrap();
    for (bad, cause) in [(&*refused, "does not work"), ("", "has no kubeconfig")] {
        capi.set_kubeconfig("dog", bad);
        until(cause, || {
            capi.readiness("dog").unwrap().to_string().contains(cause)
        });
        expect_served(&dog, "192.0.2.1");
    }
    let key = lab::yaml(&old)["users"][0]["user"]["client-key-data"].take();
    for secret in ["s3cret", dog.token(), key.as_str().unwrap()] {
        assert!(!hub.log().contains(secret));
    }
}
