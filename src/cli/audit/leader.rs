//! Whether a replica leads wherever csr-warden is installed. Without one, nothing is approved.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client};

use crate::audit::{Item, no_leader};
use crate::cluster::{Objects, Query, bounded};
use crate::controller::LEASE_NAME;
use crate::model::AnyObject;

/// A leader renews its Lease far more often.
const LEASE_LAPSES: SignedDuration = SignedDuration::from_secs(20);
/// And writes its GuardedCluster more often than this.
const STATUS_LAPSES: SignedDuration = SignedDuration::from_secs(90);

/// A standby takes a Lease that was given up, as in an upgrade, within this time.
const HANDOVER: Duration = Duration::from_secs(4);

/// A dump shows no moment at which to tell.
pub(super) async fn findings(objects: &Objects, now: Timestamp) -> Vec<Item> {
    let Objects::Live(client) = objects else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for (namespace, seen) in installs(objects).await {
        if let Some(cause) = why_none_leads(client, &namespace, seen, now).await {
            findings.push(no_leader(&namespace, &cause));
        }
    }
    findings
}

/// The namespaces that the chart's bindings or a GuardedCluster point to, each with when its status
/// was last written. What cannot be listed shows no install.
async fn installs(objects: &Objects) -> BTreeMap<String, Option<Timestamp>> {
    let by_binding = |binding: AnyObject| {
        let is_ours = binding.meta.labels.get("app.kubernetes.io/name") == Some("csr-warden");
        let namespace = binding
            .text("/spec/paramRef/namespace")
            .filter(|_| is_ours)?;
        Some((namespace.to_owned(), None))
    };
    let by_status = |guarded: AnyObject| {
        let seen = guarded.text("/status/seen").and_then(|at| at.parse().ok());
        Some((guarded.meta.namespace?, seen))
    };
    let [_, bindings] = Query::admission();
    let mut installs = BTreeMap::new();
    installs.extend(
        objects
            .read(&bindings, by_binding)
            .await
            .unwrap_or_default(),
    );
    installs.extend(
        objects
            .read(&Query::guarded_clusters(), by_status)
            .await
            .unwrap_or_default(),
    );
    installs
}

async fn why_none_leads(
    client: &Client,
    namespace: &str,
    seen: Option<Timestamp>,
    now: Timestamp,
) -> Option<String> {
    let leases: Api<Lease> = Api::namespaced(client.clone(), namespace);
    let mut lease = bounded(leases.get_opt(LEASE_NAME)).await;
    if matches!(&lease, Ok(Some(lease)) if !has_holder(lease) && is_fresh(lease, now)) {
        tokio::time::sleep(HANDOVER).await;
        lease = bounded(leases.get_opt(LEASE_NAME)).await;
    }
    let leads = match lease {
        Ok(Some(lease)) => has_holder(&lease) && is_fresh(&lease, now),
        // A controller that holds no election has no Lease.
        Ok(None) => seen.is_some_and(|seen| now.duration_since(seen) < STATUS_LAPSES),
        Err(error) => return Some(format!("its Lease cannot be read: {error}")),
    };
    (!leads).then(|| "no replica leads, so no request is decided".into())
}

fn has_holder(lease: &Lease) -> bool {
    let holder = lease
        .spec
        .as_ref()
        .and_then(|spec| spec.holder_identity.as_ref());
    holder.is_some_and(|holder| !holder.is_empty())
}

/// It goes by the time that the API server noted, since the holder's clock may be off.
fn is_fresh(lease: &Lease, now: Timestamp) -> bool {
    let Some(spec) = &lease.spec else {
        return false;
    };
    let writes = lease.metadata.managed_fields.iter().flatten();
    let written_at = writes
        .filter_map(|write| Some(write.time.as_ref()?.0))
        .max();
    let renewed_at = written_at.or(spec.renew_time.as_ref().map(|time| time.0));
    renewed_at.is_some_and(|at| now.duration_since(at) < LEASE_LAPSES)
}
