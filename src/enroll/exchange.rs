//! Sends the kubelet's first request with a proof, and waits for its certificate.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::StatusCode;
use kube::Client;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::sleep;

use super::patience::{BACKOFF, Patience};
use super::{LocalError, Prover};
use crate::attest::tpm::{Answer, random};
use crate::attest::{Challenge, Decided};
use crate::cluster::{self, CSRS, CallError, bounded};
use crate::decision::Reason;
use crate::model::{ATTESTATION, Fingerprint, Method, NODE_PREFIX, NODES_GROUP};
use crate::policy::Signer;
use crate::text::{Quoted, clip, limits, printable};

/// How long one key's request waits before the next key is tried beside it.
const HEAD_START: Duration = Duration::from_secs(10);
const BEFORE_NEW_REQUEST: Duration = Duration::from_secs(1);
/// After this many looks at a request, the user is told what it waits for.
const QUIET_POLLS: u32 = 5;
const RANDOM_NAME_BYTES: usize = 12;
/// Another approver may write a denial of any length.
const DENIAL_BYTES: usize = 2 * limits::MESSAGE_BYTES;

pub(crate) struct Issued {
    /// In PEM.
    pub certificate: Vec<u8>,
    /// In PEM.
    pub key: String,
    /// The approval's reason.
    pub reason: String,
}

/// Each shows as one printable line.
#[derive(Debug, thiserror::Error)]
pub(crate) enum EnrollError {
    /// The machine's rule does not take this method.
    #[error("{denial} (this one tried {})", method.as_str())]
    MethodNotWanted { denial: String, method: Method },
    #[error(transparent)]
    Local(#[from] LocalError),
    /// With the denial's reason and message.
    #[error("{0}")]
    Denied(String),
    #[error("{}", .0.message)]
    CallRefused(CallError),
}

impl EnrollError {
    /// When every method fails, the greatest is shown: it says the most about what is wrong.
    fn rank(&self) -> (u8, String) {
        let kind = match self {
            Self::MethodNotWanted { .. } => 0,
            Self::Local(_) => 1,
            Self::Denied(_) | Self::CallRefused(_) => 2,
        };
        (kind, self.to_string())
    }
}

/// Tries the provers in their order, and takes the first certificate. `say` tells of a delay.
pub(crate) async fn obtain(
    client: &Client,
    node: &str,
    provers: &[Prover],
    say: &dyn Fn(&str),
) -> Result<Issued, EnrollError> {
    let exchange = Exchange {
        client,
        request: Pkcs10::new(node).map_err(LocalError::MakeRequest)?,
        patience: Patience::new(say),
    };
    let mut untried = provers.iter();
    let mut running = FuturesUnordered::new();
    let mut errors = Vec::new();
    loop {
        if let Some(prover) = untried.next() {
            running.push(exchange.attempt(prover));
        }
        tokio::select! {
            ended = running.next() => match ended {
                Some(Ok(issued)) => return Ok(issued),
                Some(Err(error)) => errors.push(error),
                None => break,
            },
            () = sleep(HEAD_START), if untried.len() > 0 => {}
        }
    }
    let worst = errors.into_iter().max_by_key(EnrollError::rank);
    Err(worst.unwrap_or(LocalError::NoProver.into()))
}

/// A new key, and the request for it.
struct Pkcs10 {
    key: KeyPair,
    pem: String,
    /// Of its DER. This is what a proof vouches for.
    digest: Fingerprint,
}

impl Pkcs10 {
    fn new(node: &str) -> Result<Self, rcgen::Error> {
        let key = KeyPair::generate()?;
        let mut subject = DistinguishedName::new();
        subject.push(DnType::OrganizationName, NODES_GROUP);
        subject.push(DnType::CommonName, format!("{NODE_PREFIX}{node}"));
        let mut params = CertificateParams::default();
        params.distinguished_name = subject;
        let request = params.serialize_request(&key)?;
        Ok(Self {
            pem: request.pem()?,
            digest: Fingerprint::of(request.der()),
            key,
        })
    }
}

struct Exchange<'a> {
    client: &'a Client,
    /// Every CSR has the same one, so that whichever is approved fits the key.
    request: Pkcs10,
    patience: Patience<'a>,
}

#[derive(PartialEq)]
enum Created {
    Now,
    /// By an earlier try, whose reply was lost.
    Earlier,
}

/// How one CSR ended, short of a refusal.
enum Ending {
    Issued(Issued),
    Challenged(Challenge),
    /// It has expired or been deleted. A kubelet would send a new one.
    Lapsed,
}

impl Exchange<'_> {
    async fn attempt(&self, prover: &Prover) -> Result<Issued, EnrollError> {
        tokio::select! {
            ended = self.ask(prover) => ended,
            never = prover.serve() => match never {},
        }
    }

    /// Sends CSRs by one method until one is signed or refused.
    async fn ask(&self, prover: &Prover) -> Result<Issued, EnrollError> {
        let mut answer = None;
        loop {
            let csr_name = new_csr_name()?;
            let ending = self.submit(&csr_name, prover, answer.as_ref()).await?;
            let secret = match ending {
                Ending::Issued(issued) => return Ok(issued),
                Ending::Challenged(challenge) => {
                    prover.open_challenge(&challenge, self.request.digest)?
                }
                Ending::Lapsed => None,
            };
            answer = secret.map(|secret| Answer { csr_name, secret });
            if answer.is_none() {
                sleep(BEFORE_NEW_REQUEST).await;
            }
        }
    }

    /// Creates one CSR, and polls it until it has ended.
    async fn submit(
        &self,
        name: &str,
        prover: &Prover,
        answer: Option<&Answer>,
    ) -> Result<Ending, EnrollError> {
        let created = self
            .call(async || self.create(name, prover, answer).await)
            .await?;
        // The listener names only the newest proof.
        if created == Created::Earlier && prover.method() == Method::Address {
            return Ok(Ending::Lapsed);
        }
        let mut polls = 0;
        loop {
            polls += 1;
            let read = async || cluster::decided(self.client, name).await;
            let Some(csr) = self.call(read).await? else {
                return Ok(Ending::Lapsed);
            };
            if let Some(issued) = self.issued(&csr) {
                return Ok(Ending::Issued(issued));
            }
            if answer.is_none()
                && let Some((challenge, _)) = csr.challenge()
            {
                return Ok(Ending::Challenged(challenge));
            }
            if let Some(end) = csr
                .status
                .condition("Denied")
                .or(csr.status.condition("Failed"))
            {
                return read_denial(&end.reason, &end.message, prover);
            }
            if polls > QUIET_POLLS {
                let awaited = awaited(&csr);
                self.patience
                    .say_once(&format!("request {name} waits for {awaited}"));
            }
            sleep(BACKOFF.after(polls)).await;
        }
    }

    fn issued(&self, csr: &Decided) -> Option<Issued> {
        Some(Issued {
            certificate: csr.status.certificate()?,
            reason: csr.status.condition("Approved")?.reason.clone(),
            key: self.request.key.serialize_pem(),
        })
    }

    /// Each try makes its proof anew, since an earlier one may have gone stale.
    async fn create(
        &self,
        name: &str,
        prover: &Prover,
        answer: Option<&Answer>,
    ) -> Result<Created, CallError> {
        let proof = prover
            .prove(self.client, self.request.digest, answer)
            .await?;
        let csr = json!({
            "metadata": {"name": name, "annotations": {ATTESTATION: proof}},
            "spec": {
                "request": STANDARD.encode(&self.request.pem),
                "signerName": Signer::Client.signer_name(),
                "usages": ["digital signature", "client auth"],
            },
        });
        let post = async {
            let request = kube::core::Request::new(CSRS)
                .create(&Default::default(), csr.to_string().into())
                .map_err(kube::Error::BuildRequest)?;
            self.client.request::<IgnoredAny>(request).await
        };
        match bounded(post).await {
            Ok(_) => Ok(Created::Now),
            Err(error) if error.code == Some(StatusCode::CONFLICT.as_u16()) => Ok(Created::Earlier),
            Err(error) => Err(error),
        }
    }

    async fn call<T>(
        &self,
        call: impl AsyncFn() -> Result<T, CallError>,
    ) -> Result<T, EnrollError> {
        let result = self.patience.retry(call).await;
        result.map_err(EnrollError::CallRefused)
    }
}

fn awaited(csr: &Decided) -> String {
    match (csr.status.condition("Approved"), csr.waits_for()) {
        (Some(_), _) => "the signer".into(),
        (None, Some(reason)) => format!(
            "a verdict, with the reason {}; `kubectl describe csr` says what to change",
            Quoted(reason)
        ),
        (None, None) => {
            "a verdict; `kubectl get guardedclusters -A` shows whether csr-warden is at work".into()
        }
    }
}

fn new_csr_name() -> Result<String, LocalError> {
    let random = random().ok_or(LocalError::NoRandomness)?;
    let (unique, _) = random.split_at(RANDOM_NAME_BYTES);
    Ok(format!("node-csr-{}", hex::encode(unique)))
}

/// Every denial is an error but that of a request which only waited too long.
fn read_denial(reason: &str, message: &str, prover: &Prover) -> Result<Ending, EnrollError> {
    if reason == Reason::RequestExpired.as_str() {
        return Ok(Ending::Lapsed);
    }
    let denial = printable(&clip(format!("{reason}: {message}"), DENIAL_BYTES));
    if reason == Reason::AttestationRequired.as_str() {
        let method = prover.method();
        return Err(EnrollError::MethodNotWanted { denial, method });
    }
    Err(EnrollError::Denied(denial))
}
