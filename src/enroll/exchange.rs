//! Sends the kubelet's first request with a proof, and waits for its certificate.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kube::Client;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Prover, Tpm};
use crate::attest::tpm::{Binder, random};
use crate::attest::{Challenge, Proof, statement};
use crate::cluster::{self, Backoff, CSRS, CallError, Clock, bounded};
use crate::decision::Reason;
use crate::model::{ATTESTATION, Fingerprint, Method, NODE_PREFIX, NODES_GROUP};
use crate::policy::Signer;
use crate::text::{clip, limits, printable};

/// How long one method's request waits before the next method is tried beside it.
const HEAD_START: Duration = Duration::from_secs(10);
/// An API server that has just started may not know the token, or its rights, yet.
const WARMING_UP: Duration = Duration::from_secs(10);
const PAUSES: Backoff = Backoff::millis(100, 2000);

pub struct Issued {
    /// Both in PEM.
    pub certificate: Vec<u8>,
    pub key: String,
    /// The approval's.
    pub reason: String,
}

/// Each holds one printable sentence. The later here says more of what is wrong.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Failure {
    /// The rule does not take this method.
    Unwanted(String),
    /// The fault is on this machine.
    Local(String),
    Refused(String),
}

enum Outcome {
    Issued(Vec<u8>, String),
    /// With the request's name.
    Challenged(String, Challenge),
    /// A kubelet would send a new request.
    Lapsed,
}

struct Exchange<'a> {
    client: &'a Client,
    /// The one PKCS#10 of every attempt, so that whichever is approved fits the key.
    pem: String,
    digest: Fingerprint,
    say: &'a dyn Fn(&str),
    said: RefCell<HashSet<String>>,
}

/// Tries the provers in their order, and takes the first certificate. `say` tells of a delay.
pub async fn obtain(
    client: &Client,
    node: &str,
    provers: &[Prover],
    say: &dyn Fn(&str),
) -> Result<Issued, Failure> {
    let local = |error: rcgen::Error| Failure::Local(format!("cannot make a request: {error}"));
    let (key, mut params) = (
        KeyPair::generate().map_err(local)?,
        CertificateParams::default(),
    );
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::OrganizationName, NODES_GROUP);
    params
        .distinguished_name
        .push(DnType::CommonName, format!("{NODE_PREFIX}{node}"));
    let request = params.serialize_request(&key).map_err(local)?;
    let (pem, digest) = (
        request.pem().map_err(local)?,
        Fingerprint::of(request.der()),
    );
    let exchange = Exchange {
        client,
        pem,
        digest,
        say,
        said: RefCell::default(),
    };

    let (mut provers, mut running, mut worst) = (provers.iter(), FuturesUnordered::new(), None);
    loop {
        running.extend(provers.next().map(|prover| exchange.attempt(prover)));
        tokio::select! {
            ended = running.next() => match ended {
                Some(Ok((certificate, reason))) => return Ok(Issued { certificate, key: key.serialize_pem(), reason }),
                Some(Err(failure)) => worst = worst.max(Some(failure)),
                None => return Err(worst.unwrap_or(Failure::Local("it has nothing to prove itself with".into()))),
            },
            () = sleep(HEAD_START), if provers.len() > 0 => {}
        }
    }
}

impl Exchange<'_> {
    async fn attempt(&self, prover: &Prover) -> Result<(Vec<u8>, String), Failure> {
        let mut answer = None;
        loop {
            match (self.submit(prover, answer.take()).await?, prover) {
                (Outcome::Issued(certificate, reason), _) => return Ok((certificate, reason)),
                (Outcome::Challenged(name, challenge), Prover::Tpm { path, .. }) => {
                    let secret = Tpm::open(path).and_then(|mut tpm| {
                        tpm.activate(&challenge.credential, &Binder::of(self.digest))
                    });
                    answer = Some((name, secret.map_err(Failure::Local)?));
                }
                (Outcome::Challenged(..) | Outcome::Lapsed, _) => {
                    sleep(Duration::from_secs(1)).await
                }
            }
        }
    }

    async fn submit(
        &self,
        prover: &Prover,
        answer: Option<(String, Vec<u8>)>,
    ) -> Result<Outcome, Failure> {
        let unique = random().ok_or_else(|| Failure::Local("there is no randomness".into()))?;
        let name = format!("node-csr-{}", hex::encode(unique.split_at(12).0));
        self.patiently(async || self.create(&name, prover, answer.clone()).await)
            .await?;
        for polls in 1.. {
            let Some(csr) = self
                .patiently(async || cluster::decided(self.client, &name).await)
                .await?
            else {
                break;
            };
            let approval = csr.status.condition("Approved");
            if let Some((certificate, approval)) = csr.status.certificate().zip(approval) {
                return Ok(Outcome::Issued(certificate, approval.reason.clone()));
            }
            if let Some((challenge, _)) = csr.challenge().filter(|_| answer.is_none()) {
                return Ok(Outcome::Challenged(name, challenge));
            }
            if let Some(end) = csr
                .status
                .condition("Denied")
                .or(csr.status.condition("Failed"))
            {
                let why = printable(&clip(
                    format!("{}: {}", end.reason, end.message),
                    2 * limits::MESSAGE_BYTES,
                ));
                return match end.reason.as_str() {
                    reason if reason == Reason::RequestExpired.as_str() => Ok(Outcome::Lapsed),
                    reason if reason == Reason::AttestationRequired.as_str() => {
                        Err(Failure::Unwanted(format!(
                            "{why} (this one tried {})",
                            prover.key().method.as_str()
                        )))
                    }
                    _ => Err(Failure::Refused(why)),
                };
            }
            if polls > 5 {
                let what = if approval.is_some() {
                    "the signer"
                } else {
                    "a verdict; `kubectl describe csr` says why"
                };
                self.say_once(format!("request {name} waits for {what}"));
            }
            sleep(PAUSES.after(polls)).await;
        }
        Ok(Outcome::Lapsed)
    }

    /// It signs anew each time, since a signature is good for five minutes by the API server's clock.
    async fn create(
        &self,
        name: &str,
        prover: &Prover,
        answer: Option<(String, Vec<u8>)>,
    ) -> Result<(), CallError> {
        let proof = match prover {
            Prover::Tpm { key_info, .. } => Proof::Tpm {
                key_info: key_info.clone(),
                answer,
            },
            Prover::Ssh(key) => {
                let time = Clock::of(self.client).await?.now().as_second();
                let signature = key.sign(statement(Method::Ssh, self.digest, time).as_bytes());
                Proof::Ssh {
                    time,
                    signature: signature.unwrap_or_default(),
                }
            }
        };
        let csr = json!({
            "metadata": {"name": name, "annotations": {ATTESTATION: proof.annotation()}},
            "spec": {
                "request": STANDARD.encode(&self.pem),
                "signerName": Signer::Client.signer_name(),
                "usages": ["digital signature", "client auth"],
            },
        });
        let request =
            kube::core::Request::new(CSRS).create(&Default::default(), csr.to_string().into());
        match bounded(async {
            self.client
                .request::<IgnoredAny>(request.map_err(kube::Error::BuildRequest)?)
                .await
        })
        .await
        {
            // An earlier try, whose reply was lost.
            Err(error) if error.code == Some(409) => Ok(()),
            created => created.map(drop),
        }
    }

    /// Repeats a call for as long as the API server is away.
    async fn patiently<T>(
        &self,
        call: impl AsyncFn() -> Result<T, CallError>,
    ) -> Result<T, Failure> {
        let (mut failures, mut refused_since) = (0, None);
        loop {
            let error = match call().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if !error.code.is_some_and(|code| code < 500 && code != 429) {
                self.say_once(format!("waiting for the API server: {error}"));
            } else if refused_since.get_or_insert_with(Instant::now).elapsed() > WARMING_UP {
                return Err(Failure::Refused(error.message));
            }
            failures += 1;
            sleep(PAUSES.after(failures).max(error.retry_after)).await;
        }
    }

    fn say_once(&self, line: String) {
        // An error may have the time in it.
        if self
            .said
            .borrow_mut()
            .insert(line.replace(|c: char| c.is_ascii_digit(), ""))
        {
            (self.say)(&line);
        }
    }
}
