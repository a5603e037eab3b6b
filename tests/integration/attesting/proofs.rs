//! The verdict on a proof that OpenSSH has made, by `check`.

use super::*;
use crate::sources::offline::Check;

const SSH: &str = "attestation: [ssh]";

fn check(client: &str, machines: Value) -> Check {
    Check::new(&policy(client)).file("machines.yaml", &listing(machines))
}

#[test]
fn each_kind_of_host_key_proves_its_own_machine_however_it_is_written() {
    let keys = [
        "ed25519",
        "ecdsa -b 256",
        "ecdsa -b 384",
        "ecdsa -b 521",
        "rsa -b 2048",
    ]
    .map(HostKey::new);
    let written = [
        keys[0].fingerprint(),
        keys[1].public(),
        format!(
            "# m2:22 SSH-2.0-OpenSSH\nm2,192.0.2.1 {}\r\n",
            keys[2].public()
        ),
        format!("521 {} root@lab (ECDSA)", keys[3].fingerprint()),
        format!(
            "{} {}",
            HostKey::new("ed25519").fingerprint(),
            keys[4].fingerprint()
        ),
    ];
    let mut cases = Vec::new();
    for (n, key) in keys.iter().enumerate() {
        let own = format!("m{n}");
        let pem = Csr::bootstrap(&format!("m{n}")).pem();
        let by_sha256 = Csr::bootstrap(&own).with_pem(&pem).proof(key.prove(
            &pem,
            0,
            &["-O", "hashalg=sha256"],
        ));
        let copied = Csr::bootstrap(&own).proof(key.prove(&pem, 0, &[]));
        cases.extend([
            (signed(&own, key), "MachineVerified"),
            (by_sha256, "MachineVerified"),
            (copied, "AttestationFailed"),
        ]);
        cases.push((
            signed(&format!("m{}", (n + 1) % keys.len()), key),
            "MachineKeyMismatch",
        ));
    }
    let machines = written
        .iter()
        .enumerate()
        .map(|(n, key)| json!({"name": format!("m{n}"), "sshHostKeys": [key]}));
    let printed = check(SSH, machines.collect()).expect(&cases);
    assert!(
        printed.contains(&format!("; proven by ssh key {}\n", keys[0].fingerprint())),
        "{printed}"
    );
    assert!(
        printed
            .contains("may be an impostor's, so run `csr-warden identify` on the machine itself")
    );

    let rows: String = written
        .iter()
        .enumerate()
        .map(|(n, key)| format!("m{n};\"{key}\"\r\n"))
        .collect();
    Check::new(&policy(SSH).replace(".yaml", ".csv"))
        .file(
            "machines.csv",
            &format!("\u{feff}Name;SSH Host Keys\r\n{rows}"),
        )
        .expect(&cases);
}

#[test]
fn a_proof_that_is_missing_stale_or_malformed_proves_nothing() {
    let key = HostKey::new("ed25519");
    let weak = HostKey::new("rsa -b 1024");
    let pem = Csr::bootstrap("ant").pem();
    let with = |proof: Value| Csr::bootstrap("ant").with_pem(&pem).proof(proof);
    let edited = |field: &str, value: Value| {
        let mut proof = key.prove(&pem, 0, &[]);
        proof[field] = value;
        with(proof)
    };
    let machines = json!([{"name": "ant", "sshHostKeys": [key.public(), weak.fingerprint()]}, {"name": "keyless"}]);
    let cases = [
        (with(key.prove(&pem, 250, &[])), "MachineVerified"),
        (edited("more", json!("x".repeat(7000))), "MachineVerified"),
        (Csr::renewal("ant"), "MachineVerified"),
        (Csr::bootstrap("ant"), "AttestationRequired"),
        (edited("method", json!("x509")), "AttestationRequired"),
        (
            with(json!({"v": 1, "method": "tpm", "key": ""})),
            "AttestationRequired",
        ),
        (with(key.prove(&pem, 302, &[])), "AttestationFailed"),
        (with(key.prove(&pem, -350, &[])), "AttestationFailed"),
        (
            with(key.prove(&pem, 0, &["-n", "git"])),
            "AttestationFailed",
        ),
        (with(weak.prove(&pem, 0, &[])), "AttestationFailed"),
        (
            edited("time", json!(jiff::Timestamp::now().as_second() - 100)),
            "AttestationFailed",
        ),
        (edited("time", json!(i64::MIN)), "AttestationFailed"),
        (edited("v", json!(2)), "AttestationFailed"),
        (edited("signature", json!("U1NIU0lH")), "AttestationFailed"),
        (edited("more", json!("x".repeat(8200))), "AttestationFailed"),
        (with(json!("\u{1b}[2J")), "AttestationFailed"),
        (signed("keyless", &key), "MachineKeyMismatch"),
    ];
    let printed = check(SSH, machines.clone()).expect(&cases);
    assert!(
        printed.contains("larger than the limit of 8 KiB")
            && printed.contains("listed for \"keyless\""),
        "{printed}"
    );
    let printed = check("", machines).expect(&cases.map(|(csr, _)| (csr, "MachineVerified")));
    assert!(!printed.contains("proven"), "{printed}");
}

#[test]
fn keys_come_from_resources_and_enrich_and_one_that_is_in_doubt_proves_no_one() {
    let [own, added, cloned, stray, disputed] = ["ed25519"; 5].map(HostKey::new);
    let policy = policy(SSH).replace(
        "sources: {rack: {file: {path: machines.yaml}}}",
        "sources: {rack: {resource: {apiVersion: example.com/v1, kind: Server, selector: '*', fields: {sshHostKeys: .spec.keys}}}}\n\
         enrich: {keys: {file: {path: machines.yaml}}}",
    );
    let server = |name: &str, keys: &[String]| json!({"apiVersion": "example.com/v1", "kind": "Server", "metadata": {"name": name}, "spec": {"keys": keys}});
    let servers = [
        server("ant", &[own.public(), "nonsense".into(), stray.public()]),
        server("bee", &[]),
        server("cat", &[cloned.public()]),
        server("dog", &[cloned.fingerprint()]),
        server("eel", &[]),
    ];
    let record = |name: &str, key: &HostKey| json!({"name": name, "sshHostKeys": [key.public()]});
    let records = json!([record("bee", &added), record("nobody", &stray), record("eel", &disputed), {"name": "eel"}]);
    let printed = Check::new(&policy)
        .file("machines.yaml", &listing(records))
        .objects(servers)
        .expect(&[
            (signed("ant", &own), "MachineVerified"),
            (signed("bee", &added), "MachineVerified"),
            (signed("cat", &cloned), "MachineKeyMismatch"),
            (signed("dog", &cloned), "MachineKeyMismatch"),
            (signed("ant", &stray), "MachineKeyMismatch"),
            (signed("eel", &disputed), "MachineKeyMismatch"),
        ]);
    assert!(
        printed.contains("and for \"dog\" too, so it proves neither")
            && printed.contains("\"nonsense\" is not an SSH"),
        "{printed}"
    );
}

#[test]
fn a_proof_lets_a_machine_rejoin_only_by_rule_and_only_while_its_own_node_is_down() {
    let key = HostKey::new("ed25519");
    let machines = json!([{"name": "ant", "providerID": "rack://1", "createdAt": "2020-01-01T00:00:00Z", "sshHostKeys": [key.public()]}]);
    let rejoins = "attestation: [ssh], rejoinAttested: true, joinWindow: 1h";
    for (client, ready, id, reason) in [
        (rejoins, "Unknown", "rack://1", "MachineVerified"),
        (rejoins, "True", "rack://1", "NodeExists"),
        (rejoins, "Unknown", "rack://0", "JoinWindowClosed"),
        (SSH, "Unknown", "rack://1", "NodeExists"),
    ] {
        let status = json!({"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": "2020-02-01T00:00:00Z"}]});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "ant"}, "spec": {"providerID": id}, "status": status});
        let cases = [
            (signed("ant", &key), reason),
            (Csr::bootstrap("ant"), "AttestationRequired"),
        ];
        check(client, machines.clone())
            .objects([node])
            .expect(&cases);
    }
}

#[test]
fn a_policy_or_a_key_that_cannot_work_is_named() {
    let scratch = Scratch::new();
    let key = HostKey::new("ed25519");
    let private = std::fs::read_to_string(key.path()).unwrap();
    let good = json!({"sshHostKeys": [key.public()]});
    for (policy, keys, status, wanted) in [
        (
            policy("attestation: "),
            good.clone(),
            1,
            "a list belongs here",
        ),
        (
            policy("attestation: null"),
            good.clone(),
            1,
            "a list belongs here",
        ),
        (
            policy("attestation: [TPM]"),
            good.clone(),
            1,
            "did you mean \"tpm\"",
        ),
        (
            policy("attestation: []"),
            good.clone(),
            1,
            "client.attestation is blank",
        ),
        (
            policy("rejoinAttested: true"),
            good.clone(),
            0,
            "asks for no proof",
        ),
        (
            policy(SSH).replace(", client]", "]"),
            good.clone(),
            0,
            "until client is among the signers",
        ),
        (
            policy("attestation: [tpm]"),
            good.clone(),
            0,
            "a machine without one cannot join",
        ),
        (policy(SSH), good, 0, "is claimed by machines \"ant\""),
        (
            policy(SSH),
            json!({"sshHostKeys": ["SHA256:short"]}),
            1,
            "is not an SSH host key",
        ),
        (
            policy(SSH),
            json!({"sshHostKeys": [key.public().replace("ssh-ed25519", "ssh-rsa")]}),
            1,
            "is not an SSH host key",
        ),
        (
            policy(SSH),
            json!({"sshHostKeys": [HostKey::new("rsa -b 1024").public()]}),
            1,
            "2,048 bits",
        ),
        (
            policy(SSH),
            json!({"sshHostKeys": [key.public()[..76]]}),
            1,
            "is not an SSH host key",
        ),
        (
            policy(SSH),
            json!({"sshHostKeys": [format!("@revoked ant {}", key.public())]}),
            1,
            "is not an SSH host key",
        ),
        (
            policy(SSH),
            json!({"tpmEKs": ["-----BEGIN PUBLIC KEY-----\nMAA=\n-----END PUBLIC KEY-----"]}),
            1,
            "RSA-2048",
        ),
        (
            policy(SSH),
            json!({"tpmEKs": ["abc"]}),
            1,
            "is not a TPM's endorsement key",
        ),
        (
            policy(SSH),
            json!({"sshHostKeys": [private]}),
            1,
            "\"a private key\" is not",
        ),
    ] {
        let named = ["ant", "bee"].map(|name| {
            format!(
                "  - name: {name}\n    {}\n",
                keys.to_string()
                    .trim_matches(['{', '}'])
                    .replacen(':', ": ", 1)
            )
        });
        scratch.write("machines.yaml", format!("machines:\n{}", named.concat()));
        let (code, printed) = run(&["validate", text(&scratch.write("policy.yaml", &policy))]);
        assert!(
            code == status && printed.contains(wanted),
            "{policy}: {printed}"
        );
        assert!(
            !printed.contains(private.lines().nth(4).unwrap()),
            "{printed}"
        );
    }
}
