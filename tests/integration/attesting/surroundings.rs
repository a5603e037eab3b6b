//! `enroll` and `identify` on machines as they come: a control plane, a proxy, a full disk, a TPM
//! with several keys.

use std::fs;

use base64::prelude::*;

use super::*;

#[test]
fn a_control_plane_machine_enrolls_at_the_endpoint_and_hears_why_it_waits() {
    let site = Site::start();
    let key = HostKey::new("ed25519");
    let path = key.path();
    let flags = ["--host-key", text(&path)];
    let warden = site
        .warden(&crate::controller::policy("grace: 1h"), "machines: []")
        .start();

    // Its own API server is not up, and its kubelet's variables name a proxy that is not for it.
    let at_endpoint = fs::read_to_string(&site.token).unwrap();
    let endpoint = lab::yaml(&at_endpoint)["clusters"][0]["cluster"]["server"].take();
    let port = lab::Port::claim();
    let own_server = format!("https://{}", port.address());
    fs::write(
        &site.token,
        at_endpoint.replace(endpoint.as_str().unwrap(), &own_server),
    )
    .unwrap();
    let alone = site.spawn("cp", &flags);
    alone.wait_log(&format!(
        "cannot reach the API server at {}",
        port.address()
    ));
    drop(alone);

    fs::copy(site.kubeconfig(), site.token.with_file_name("admin.conf")).unwrap();
    let mut command = site.command("cp", &flags);
    command
        .env("HTTPS_PROXY", port.address())
        .env("NO_PROXY", "a.example,,");
    let enroll = Process::spawn("enroll", &mut command);
    enroll.wait_log("with the reason \"UnknownMachine\"");
    assert_eq!(
        site.request("")["spec"]["username"],
        "system:bootstrap:abcdef"
    );
    warden.write("machines.yaml", "machines: [{name: cp}]");
    assert!(enroll.wait_exit().success(), "{}", enroll.log());
}

#[test]
fn without_room_for_a_certificate_none_is_asked_for() {
    let site = Site::start();
    let key = HostKey::new("ed25519");
    let _warden = site.warden(&policy(""), "machines: [{name: ant}]").start();
    let enroll = site.command("ant", &["--host-key", text(&key.path())]);
    // As on a full disk, a file can be made but not filled.
    let output = lab::isolated("sh")
        .args(["-c", r#"trap '' XFSZ; ulimit -f 0; exec "$@""#, "sh"])
        .arg(enroll.get_program())
        .args(enroll.get_args())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write"));
    assert_eq!(site.list(CSRS), [] as [Value; 0]);
    assert_eq!(fs::read_dir(site.folder("ant")).unwrap().count(), 0);
}

#[test]
fn a_tpm_offers_each_of_its_keys_and_any_that_is_listed_proves_it() {
    let site = Site::start();
    let tpm = Tpm::blank();
    let socket = tpm.socket();
    tpm.tool("createek -G ecc -c 0x8101000a");
    tpm.tool("flushcontext -t");
    let nonce = site.scratch().write("nonce", "the maker's own");
    tpm.tool("nvdefine 0x1c00003 -C o -s 15 -a ownerwrite|ownerread|authread");
    tpm.tool(&format!("nvwrite 0x1c00003 -C o -i {}", text(&nonce)));

    // tpm2-tools takes `unique` as its size, in the processor's byte order, and its bytes.
    let mut unique = [&256u16.to_le_bytes()[..], b"the maker's own"].concat();
    unique.resize(2 + 256, 0);
    let unique = site.scratch().write("unique", unique);
    let rule = hex::decode("837197674484b3f81a90cc8d46a5d724fd52d76e06520b64f2a1da1b331469aa");
    let rule = site.scratch().write("rule", rule.unwrap());
    tpm.tool(&format!(
        "createprimary -C e -G rsa2048:null:aes128cfb -c ek.ctx -u {} -L {} \
         -a fixedtpm|fixedparent|sensitivedataorigin|adminwithpolicy|restricted|decrypt",
        text(&unique),
        text(&rule)
    ));
    let machines = [("stored", "ek.ctx"), ("persisted", "0x8101000a")]
        .map(|(name, handle)| json!({"name": name, "tpmEKs": [tpm.public(handle)]}));

    let table = run(&[
        "identify",
        "--tpm",
        text(&socket),
        "--name",
        "ant",
        "-o",
        "csv",
    ])
    .1;
    let (header, row) = table.split_once('\n').unwrap();
    assert_eq!(
        (header, row.split(' ').count()),
        ("name,tpmEKs,sshHostKeys", 3)
    );

    let policy = policy("attestation: [tpm]");
    let warden = site.warden(&policy, &listing(json!(machines))).start();
    for node in ["stored", "persisted"] {
        site.enroll(node, &["--tpm", text(&socket)], 0);
    }
    drop(warden);
    let policy = policy.replace("machines.yaml", "machines.csv");
    let _warden = site
        .warden(&policy, "")
        .file("machines.csv", &table)
        .start();
    site.enroll("ant", &["--tpm", text(&socket)], 0);
}

#[test]
fn a_scan_with_a_newer_type_of_host_key_gives_the_keys_that_are_known() {
    let key = HostKey::new("ed25519");
    let kind = "ssh-mldsa44-ed25519@openssh.com";
    let blob = [
        &[0, 0, 0, kind.len() as u8],
        kind.as_bytes(),
        &[0, 0, 0, 1, 7],
    ]
    .concat();
    let lines = [
        format!("ant {kind} {}", BASE64_STANDARD.encode(blob)),
        format!("ant {}", key.public()),
    ];
    let site = Site::start();
    let path = key.path();
    for (node, keys) in [("ant", json!([lines.join("\n")])), ("bee", json!(lines))] {
        let machines = listing(json!([{"name": node, "sshHostKeys": keys}]));
        let _warden = site
            .warden(&policy("attestation: [ssh]"), &machines)
            .start();
        site.enroll(node, &["--host-key", text(&path)], 0);
    }
}
