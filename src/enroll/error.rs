//! What can go wrong on the machine itself.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use super::tpm::{DEVICE, TpmError};
use crate::kubelet::NAME_FLAG;
use crate::text::{FileError, Quoted, printable};

const UNUSABLE_HOST_KEY: &str = "it is no private key in OpenSSH's format with no passphrase, or \
    not Ed25519, ECDSA or RSA of 2,048 bits or more; `ssh-keygen -p` converts a format, and \
    `ssh-keygen -A` makes the missing kinds";

/// Each shows as one printable line.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LocalError {
    #[error("{} is no valid node name; give the kubelet another with --{NAME_FLAG}", Quoted(.0))]
    BadNodeName(String),
    #[error("{}", cannot("read", .0, .1))]
    Read(PathBuf, io::Error),
    #[error("{}", cannot("write", .0, .1))]
    Write(PathBuf, io::Error),
    #[error("{}", cannot("use", .0, "it has no current cluster"))]
    NoCurrentCluster(PathBuf),

    #[error("this machine has no TPM at {DEVICE}; name another with --tpm")]
    NoTpm,
    #[error("this machine has no host key in /etc/ssh; name one with --host-key")]
    NoHostKey,
    #[error(
        "this machine has no TPM at {DEVICE}, and no host key in /etc/ssh; give --tpm or --host-key"
    )]
    NoKeys,
    #[error("{}", .0.line())]
    UnreadableHostKey(FileError),
    #[error("{}", cannot("use", .0, UNUSABLE_HOST_KEY))]
    UnusableHostKey(PathBuf),
    #[error("{}", cannot("open the TPM", .0, .1))]
    OpenTpm(PathBuf, io::Error),
    #[error("{}", cannot("use the TPM", .0, .1))]
    UseTpm(PathBuf, TpmError),
    #[error("{}", cannot("answer the challenge with the TPM", .0, .1))]
    AnswerChallenge(PathBuf, TpmError),

    #[error("cannot listen on port {0}: {1}; run it as root, with nothing else on that port")]
    Listen(u16, io::Error),

    #[error("cannot make a request: {0}")]
    MakeRequest(rcgen::Error),
    #[error("there is no randomness")]
    NoRandomness,
    #[error("it has nothing to prove itself with")]
    NoProver,
}

fn cannot(verb: &str, path: &Path, why: impl Display) -> String {
    printable(&format!("cannot {verb} {}: {why}", path.display()))
}
