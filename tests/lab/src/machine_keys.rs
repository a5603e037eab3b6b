//! What a machine proves itself with: a software TPM, and OpenSSH's own keys and signatures.

use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::process::{Process, Scratch, run};
use crate::release::sha256;
use crate::tools::tool;

const NAMESPACE: &str = "attestation@csr-warden.io";

/// The base64 between a PEM block's first and last lines.
fn unarmoured(pem: &str) -> String {
    pem.lines()
        .filter(|line| !line.starts_with("-----"))
        .collect()
}

pub(crate) fn statement(method: &str, request: &str, time: i64) -> String {
    let digest = sha256(&BASE64_STANDARD.decode(unarmoured(request)).unwrap());
    format!("csr-warden attestation 1\n{method}\n{digest}\n{time}\n")
}

pub struct HostKey(Scratch);

impl HostKey {
    /// `kind` is what follows `ssh-keygen -t`, such as `ecdsa -b 384`.
    pub fn new(kind: &str) -> Self {
        let key = Self(Scratch::new());
        run(
            Command::new(tool("ssh-keygen"))
                .args(["-q", "-N", "", "-C", "root@lab", "-f"])
                .arg(key.path())
                .arg("-t")
                .args(kind.split(' ')),
            "",
        );
        key
    }

    /// The private key's.
    pub fn path(&self) -> PathBuf {
        self.0.join("key")
    }

    /// The line of its `.pub` file.
    pub fn public(&self) -> String {
        std::fs::read_to_string(self.0.join("key.pub"))
            .unwrap()
            .trim()
            .into()
    }

    pub fn fingerprint(&self) -> String {
        run(
            Command::new(tool("ssh-keygen")).arg("-lf").arg(self.path()),
            "",
        )
        .split(' ')
        .nth(1)
        .unwrap()
        .into()
    }

    /// A proof for the PKCS#10 in `request`, made by `ssh-keygen`. `flags` win over the right ones.
    pub fn prove(&self, request: &str, seconds_ago: i64, flags: &[&str]) -> Value {
        let (time, mut sign) = (
            jiff::Timestamp::now().as_second() - seconds_ago,
            Command::new(tool("ssh-keygen")),
        );
        sign.args(["-Y", "sign", "-n", NAMESPACE])
            .args(flags)
            .arg("-f")
            .arg(self.path());
        json!({"v": 1, "method": "ssh", "time": time, "signature": unarmoured(&run(&mut sign, &statement("ssh", request, time)))})
    }

    /// Asserts that `ssh-keygen` takes the proof on this CSR object as this key's.
    #[track_caller]
    pub fn assert_signed(&self, csr: &Value) {
        let proof: Value = serde_json::from_str(
            csr["metadata"]["annotations"]["csr-warden.io/attestation"]
                .as_str()
                .unwrap(),
        )
        .unwrap();
        let armoured = format!(
            "-----BEGIN SSH SIGNATURE-----\n{}\n-----END SSH SIGNATURE-----\n",
            proof["signature"].as_str().unwrap()
        );
        let request = String::from_utf8(
            BASE64_STANDARD
                .decode(csr["spec"]["request"].as_str().unwrap())
                .unwrap(),
        )
        .unwrap();
        let mut verify = Command::new(tool("ssh-keygen"));
        verify
            .args(["-Y", "verify", "-n", NAMESPACE, "-I", "lab", "-s"])
            .arg(self.0.write("signature", armoured));
        verify
            .arg("-f")
            .arg(self.0.write("signers", format!("lab {}\n", self.public())));
        run(
            &mut verify,
            &statement("ssh", &request, proof["time"].as_i64().unwrap()),
        );
    }
}

/// swtpm on a Unix socket, with no resource manager: what a client leaves loaded stays so.
pub struct Tpm {
    _process: Process,
    scratch: Scratch,
}

impl Tpm {
    /// With no key persisted.
    pub fn blank() -> Self {
        Self::start(Scratch::new())
    }

    /// As its maker ships it, with an RSA-2048 and a P-384 key.
    pub fn provisioned() -> Self {
        let scratch = Scratch::new();
        run(
            Command::new(tool("swtpm_setup"))
                .args([
                    "--tpm2",
                    "--createek",
                    "--config",
                    "/dev/null",
                    "--tpmstate",
                ])
                .arg(scratch.path()),
            "",
        );
        Self::start(scratch)
    }

    fn start(scratch: Scratch) -> Self {
        let (folder, mut swtpm) = (scratch.path().display(), Command::new(tool("swtpm")));
        swtpm.args([
            "socket",
            "--tpm2",
            "--flags",
            "not-need-init,startup-clear",
            "--tpmstate",
            &format!("dir={folder}"),
        ]);
        swtpm.args([
            "--server",
            &format!("type=unixio,path={folder}/tpm"),
            "--ctrl",
            &format!("type=unixio,path={folder}/tpm.ctrl"),
        ]);
        let process = Process::spawn("swtpm", &mut swtpm);
        process.wait_while_running("its sockets", || {
            ["tpm", "tpm.ctrl"]
                .iter()
                .all(|name| scratch.join(name).exists())
                .then_some(())
        });
        Self {
            _process: process,
            scratch,
        }
    }

    pub fn socket(&self) -> PathBuf {
        self.scratch.join("tpm")
    }

    /// Runs one of tpm2-tools, such as `createek -G ecc -c 0x81010002`.
    #[track_caller]
    pub fn tool(&self, line: &str) -> String {
        let mut tpm2 = Command::new(tool("tpm2"));
        tpm2.current_dir(self.scratch.path()).env(
            "TPM2TOOLS_TCTI",
            format!("swtpm:path={}", self.socket().display()),
        );
        run(tpm2.args(line.split(' ')), "")
    }

    /// The PEM of the key at a handle.
    pub fn public(&self, handle: &str) -> String {
        self.tool(&format!("readpublic -c {handle} -f pem -o public.pem"));
        self.tool("flushcontext -t");
        std::fs::read_to_string(self.scratch.join("public.pem")).unwrap()
    }
}
