//! What runs on the machine: it proves which one it is, and gets the kubelet its first certificate.

mod exchange;
mod host_key;
mod kubelet;
mod store;
mod tpm;

use std::path::{Path, PathBuf};

pub use exchange::{Failure, Issued, obtain};
use host_key::HostKey;
pub use kubelet::{KubeletFlags, hostname};
pub use store::{
    check_writable, current_pair, has_certificate, write_certificate, write_kubeconfig,
};
use tpm::Tpm;

use crate::model::{MachineKey, Method};
use crate::text::printable;

const TPM: &str = "/dev/tpmrm0";
const HOST_KEYS: [&str; 3] = [
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_rsa_key",
];

/// Where the machine's keys are.
#[derive(clap::Args)]
pub struct Keys {
    /// The TPM's device, or a software TPM's Unix socket [default: /dev/tpmrm0]
    #[arg(long, value_name = "DEVICE_OR_SOCKET", env = "CSR_WARDEN_TPM")]
    tpm: Option<PathBuf>,
    /// The private SSH host key [default: the first of Ed25519, ECDSA and RSA in /etc/ssh]
    #[arg(long, value_name = "FILE", env = "CSR_WARDEN_HOST_KEY")]
    host_key: Option<PathBuf>,
}

impl Keys {
    /// With one of the two named, the other is looked for only if its method is the `wanted` one.
    fn find<'a>(
        &self,
        given: &'a Option<PathBuf>,
        usual: &[&'static str],
        wanted: Option<Method>,
        method: Method,
    ) -> Option<&'a Path> {
        let looks = wanted.is_some() || (self.tpm.is_none() && self.host_key.is_none());
        let found = || {
            usual
                .iter()
                .map(|path| Path::new(*path))
                .find(|path| looks && path.exists())
        };
        given
            .as_deref()
            .or_else(found)
            .filter(|_| wanted.is_none_or(|wanted| wanted == method))
    }

    /// Those of one `method` or of both, the TPM first. One that was only found, and does not work, is passed
    /// over with a warning if another does.
    pub fn provers(
        &self,
        method: Option<Method>,
        warn: impl Fn(&str),
    ) -> Result<Vec<Prover>, String> {
        let tpm = self
            .find(&self.tpm, &[TPM], method, Method::Tpm)
            .map(Prover::tpm);
        let ssh = self
            .find(&self.host_key, &HOST_KEYS, method, Method::Ssh)
            .map(|path| HostKey::read(path).map(Prover::Ssh));
        let tried: Vec<_> = tpm.into_iter().chain(ssh).collect();
        if tried.is_empty() {
            return Err(match method {
                Some(Method::Tpm) => {
                    format!("this machine has no TPM at {TPM}; name another with --tpm")
                }
                Some(Method::Ssh) => {
                    "this machine has no host key in /etc/ssh; name one with --host-key".into()
                }
                None => format!(
                    "this machine has no TPM at {TPM}, and no host key in /etc/ssh; give --tpm or --host-key"
                ),
            });
        }
        let may_skip =
            tried.iter().any(Result::is_ok) && self.tpm.is_none() && self.host_key.is_none();
        tried
            .into_iter()
            .filter(|it| {
                it.as_ref()
                    .err()
                    .filter(|_| may_skip)
                    .map(|why| warn(why))
                    .is_none()
            })
            .collect()
    }
}

/// Something that the machine can prove itself with.
pub enum Prover {
    /// It is opened for each use, so that nothing stays loaded in it while a request waits.
    Tpm {
        path: PathBuf,
        key_info: Vec<u8>,
    },
    Ssh(HostKey),
}

impl Prover {
    pub fn key(&self) -> MachineKey {
        match self {
            Self::Tpm { key_info, .. } => MachineKey::of(Method::Tpm, key_info),
            Self::Ssh(key) => MachineKey::of(Method::Ssh, &key.public),
        }
    }

    fn tpm(path: &Path) -> Result<Self, String> {
        Ok(Self::Tpm {
            path: path.into(),
            key_info: Tpm::open(path)?.endorsement_key()?.key_info,
        })
    }
}

fn cannot(verb: &str, path: &Path, why: impl std::fmt::Display) -> String {
    printable(&format!("cannot {verb} {}: {why}", path.display()))
}

/// Gives the bytes to each parser that reads a key, a proof, a challenge or a TPM's reply.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    use crate::attest::{Challenge, Proof, proof_noted_in, ssh, tpm::Binder, wire::Reader};
    use crate::model::{Attached, Fingerprint};

    let (text, request) = (String::from_utf8_lossy(bytes), Fingerprint([0; 32]));
    _ = (
        HostKey::parse(bytes),
        tpm::EndorsementKey::read(0, &mut Reader(bytes)),
        Challenge::new(bytes, &Binder(request)),
    );
    _ = (
        Method::ALL.map(|method| method.read_keys(&text)),
        Challenge::read(&text),
        proof_noted_in(&text),
    );
    assert!(!ssh::Signature::read(bytes).is_some_and(|signature| signature.signs(b"never signed")));
    let attached = Attached {
        text: Some(text.into()),
        request,
        is_signed: Default::default(),
    };
    if let Ok(proof) = Proof::read(&attached) {
        let key = proof.key(&attached, jiff::Timestamp::UNIX_EPOCH);
        assert!(key.is_err() || proof.method() == Method::Tpm);
    }
}
