//! Brings a revocation to the API server's admission, and makes sure that it has arrived.

use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::again_on_conflict;
use super::records::Change;
use crate::cluster::{CallError, Objects, Query, ReadError, SetObject, bounded};
use crate::ledger::{RevocationSet, Scope};
use crate::model::{AnyObject, Fingerprint, NODE_PREFIX, NODES_GROUP};

/// An API server takes up to 30 s to notice a new CRD.
const PATIENCE: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(200);
/// The end of the admission policy's message.
const REFUSED: &str = "has been revoked with csr-warden";
const CREDENTIAL_HEADER: &str = "Impersonate-Extra-authentication.kubernetes.io%2Fcredential-id";

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(
        "the API server still takes that node's writes, since no admission policy reads the RevocationSet\n  \
         hint: install the chart with the ledger on; that needs Kubernetes 1.30"
    )]
    NotInstalled,
    #[error("cannot read the RevocationSet: {0}")]
    Read(CallError),
    #[error("cannot change the RevocationSet, so that waits for the controller: {0}")]
    Write(CallError),
    #[error("the API server still takes the writes of {0}; check its admission policies")]
    StillAccepted(String),
    #[error("the API server still refuses the writes of {0}; check its admission policies")]
    StillRefused(String),
    #[error("could not try a write as {0}, so it is not known whether admission has followed: {1}")]
    Unconfirmed(String, CallError),
}

pub(super) struct Admission<'a> {
    pub client: &'a Client,
    /// Those whose RevocationSet an admission policy reads.
    namespaces: Vec<String>,
}

impl<'a> Admission<'a> {
    pub(super) async fn find(client: &'a Client) -> Result<Self, ReadError> {
        match bound_namespaces(&Objects::Live(client.clone())).await {
            Ok(namespaces) => Ok(Self { client, namespaces }),
            // Before Kubernetes 1.30.
            Err(ReadError::NotServed(_)) => Ok(Self {
                client,
                namespaces: Vec::new(),
            }),
            Err(error) => Err(error),
        }
    }

    pub(super) fn is_installed(&self) -> bool {
        !self.namespaces.is_empty()
    }

    pub(super) async fn sets(&self) -> Result<Vec<RevocationSet>, Error> {
        let mut sets = Vec::new();
        for namespace in &self.namespaces {
            sets.push(
                bounded(SetObject::read(self.client, namespace))
                    .await
                    .map_err(Error::Read)?
                    .nodes,
            );
        }
        Ok(sets)
    }

    pub(super) async fn apply(&self, changes: &[Change], now: Timestamp) -> Result<(), Error> {
        if !self.is_installed() {
            return Err(Error::NotInstalled);
        }
        for namespace in &self.namespaces {
            again_on_conflict(|| self.write_set(namespace, changes, now))
                .await
                .map_err(Error::Write)?;
        }
        let deadline = Instant::now() + PATIENCE;
        for change in changes {
            self.confirm(change, now, deadline).await?;
        }
        Ok(())
    }

    async fn write_set(
        &self,
        namespace: &str,
        changes: &[Change],
        now: Timestamp,
    ) -> Result<(), CallError> {
        let set = bounded(SetObject::read(self.client, namespace)).await?;
        let mut wanted = set.nodes.clone();
        for change in changes {
            // The controller may have been quicker, and knows of newer certificates.
            let since = set.nodes.get(&change.node).map(|refusal| refusal.since);
            if since.is_none() || since != change.revoked_at() {
                wanted.set(&change.node, change.after.refusal(now));
            }
        }
        bounded(set.save(&wanted)).await
    }

    async fn confirm(
        &self,
        change: &Change,
        now: Timestamp,
        deadline: Instant,
    ) -> Result<(), Error> {
        let node = &change.node;
        let scope = change.after.refusal(now).map(|refusal| refusal.refuse);
        let may_be_lifted = change
            .after
            .revocations
            .last()
            .is_some_and(|last| last.rejoin);
        // An unknown certificate is refused under any revocation, and a request with none only under a bar.
        let mut expectations = Vec::new();
        if scope.is_some() && (scope == Some(Scope::Unlisted) || may_be_lifted) {
            expectations.push((Some(Fingerprint::of(b"no certificate")), true));
        }
        if scope != Some(Scope::All) || !may_be_lifted {
            expectations.push((None, scope == Some(Scope::All)));
        }
        for (credential, is_to_be_refused) in expectations {
            loop {
                let is_refused = bounded(is_refused(self.client, node, credential)).await;
                if is_refused.map_err(|error| Error::Unconfirmed(node.clone(), error))?
                    == is_to_be_refused
                {
                    break;
                }
                match (Instant::now() < deadline, is_to_be_refused) {
                    (true, _) => sleep(POLL).await,
                    (false, true) => return Err(Error::StillAccepted(node.clone())),
                    (false, false) => return Err(Error::StillRefused(node.clone())),
                }
            }
        }
        Ok(())
    }
}

async fn bound_namespaces(objects: &Objects) -> Result<Vec<String>, ReadError> {
    let [policies, bindings] = Query::admission();
    let ours = |policy: AnyObject| {
        (policy.text("/spec/paramKind/kind") == Some("RevocationSet")).then_some(policy.meta.name)
    };
    let policies = objects.read(&policies, ours).await?;
    let namespace = |binding: AnyObject| {
        binding
            .text("/spec/policyName")
            .filter(|name| policies.iter().any(|policy| policy == name))?;
        binding.text("/spec/paramRef/namespace").map(String::from)
    };
    objects.read(&bindings, namespace).await
}

/// Tries a write that stores nothing, as the node.
async fn is_refused(
    client: &Client,
    node: &str,
    credential: Option<Fingerprint>,
) -> kube::Result<bool> {
    let event = json!({"metadata": {"generateName": "csr-warden-"}, "involvedObject": {"kind": "Node", "name": node}});
    let mut request = http::Request::post("/api/v1/namespaces/default/events?dryRun=All")
        .header(http::header::CONTENT_TYPE, "application/json")
        .header("Impersonate-User", format!("{NODE_PREFIX}{node}"))
        .header("Impersonate-Group", NODES_GROUP);
    if let Some(credential) = credential {
        request = request.header(CREDENTIAL_HEADER, format!("X509SHA256={credential}"));
    }
    let request = request
        .body(event.to_string().into_bytes())
        .map_err(kube::Error::HttpError)?;
    match client.request::<IgnoredAny>(request).await {
        Ok(_) => Ok(false),
        Err(kube::Error::Api(status)) if status.message.ends_with(REFUSED) => Ok(true),
        Err(error) => Err(error),
    }
}
