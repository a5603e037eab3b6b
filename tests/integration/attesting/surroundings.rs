//! `enroll` and `identify` on machines as they come: a control plane, a proxy, a full disk, a TPM
//! with several keys.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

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

/// A socket in front of the TPM, which answers "try again" to the commands that `is_busy` picks by their code.
fn busy_socket(
    tpm: &Tpm,
    name: &str,
    mut is_busy: impl FnMut(u32) -> bool + Send + 'static,
) -> PathBuf {
    const TRY_AGAIN: [u8; 10] = [0x80, 1, 0, 0, 0, 10, 0, 0, 9, 0x22];
    let (real, path) = (tpm.socket(), tpm.socket().with_file_name(name));
    let listener = UnixListener::bind(&path).unwrap();
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        for mut client in listener.incoming().flatten() {
            let mut tpm = UnixStream::connect(&real).unwrap();
            while let Ok(length @ 10..) = client.read(&mut buffer) {
                if is_busy(u32::from_be_bytes(buffer[6..10].try_into().unwrap())) {
                    client.write_all(&TRY_AGAIN).unwrap();
                    continue;
                }
                tpm.write_all(&buffer[..length]).unwrap();
                let length = tpm.read(&mut buffer).unwrap();
                client.write_all(&buffer[..length]).unwrap();
            }
        }
    });
    path
}

#[test]
fn a_busy_tpm_gives_all_of_its_keys_or_an_error() {
    const READ_PUBLIC: u32 = 0x173;
    let tpm = Tpm::provisioned();
    let identify = |socket: &Path| run(&["identify", "--name", "ant", "--tpm", text(socket)]);
    let keys = identify(&tpm.socket());
    assert_eq!(keys.0, 0);

    let mut is_busy = false;
    let at_times = busy_socket(&tpm, "at-times", move |_| {
        is_busy = !is_busy;
        is_busy
    });
    assert_eq!(identify(&at_times), keys);
    let (status, printed) = identify(&busy_socket(&tpm, "for-good", |code| code == READ_PUBLIC));
    assert!(status == 2 && !printed.contains("tpmEKs"), "{printed}");
}

#[test]
fn a_stored_template_gives_the_key_that_tpm2_tools_make_of_it() {
    let tpm = Tpm::blank();
    tpm.tool(
        "createprimary -C e -G ecc256:null:aes128cfb -c stored.ctx --template-data template \
         -a fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|decrypt",
    );
    tpm.tool("flushcontext -t");
    let template = fs::read(tpm.socket().with_file_name("template")).unwrap();
    let size = template.len();
    tpm.tool(&format!(
        "nvdefine 0x1c00004 -C o -s {size} -a ownerwrite|ownerread|authread"
    ));
    tpm.tool("nvwrite 0x1c00004 -C o -i template");

    let pem = tpm.public("stored.ctx");
    let lines: String = pem
        .lines()
        .filter(|line| !line.starts_with("---"))
        .collect();
    let key = BASE64_STANDARD.decode(lines).unwrap();
    assert_eq!(key.len(), 91, "the template's curve");
    let printed = run(&["identify", "--tpm", text(&tpm.socket())]).1;
    assert!(printed.contains(&lab::release::sha256(&key)), "{printed}");
}
