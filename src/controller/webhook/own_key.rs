//! A webhook certificate that a replica makes for itself. Its key never leaves the process, so no
//! render and no Secret holds one. The API server trusts it through the webhook's `caBundle`.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::Api;
use kube::api::{Patch, PatchParams};
use rustls::ServerConfig;
use serde_json::json;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::certificate::{CertificateError, config_of};
use crate::cluster::{CallError, Kind, Query, bounded};
use crate::controller::Context;
use crate::controller::mirror::Mirror;
use crate::model::AnyObject;

/// The oldest certificates go past this number. A replica that still runs puts its own back.
const MOST_CERTIFICATES: usize = 32;
const PEM_START: &str = "-----BEGIN CERTIFICATE-----";
const RETRY: Duration = Duration::from_secs(1);

/// What the API server must be told to trust, and where.
#[derive(Clone, Debug)]
pub struct OwnCertificate {
    /// The name of the MutatingWebhookConfiguration.
    configuration: String,
    pem: String,
}

impl OwnCertificate {
    /// `host` is the name or the address by which the API server calls the webhook.
    pub(crate) fn make(
        configuration: String,
        host: &str,
    ) -> Result<(Self, Arc<ServerConfig>), CertificateError> {
        let made = rcgen::generate_simple_self_signed([host.into()]);
        let made = made.map_err(|error| CertificateError::NotMade(error.to_string()))?;
        let pem = made.cert.pem();
        let config = config_of(pem.clone(), made.signing_key.serialize_pem())?;
        Ok((Self { configuration, pem }, config))
    }
}

/// The first webhook of a configuration.
struct Registration {
    version: String,
    webhook: String,
    /// In PEM.
    bundle: String,
}

impl Registration {
    fn read(configuration: AnyObject) -> Option<Self> {
        let encoded = configuration.text("/webhooks/0/clientConfig/caBundle");
        let bundle = BASE64_STANDARD.decode(encoded.unwrap_or_default()).ok()?;
        Some(Self {
            webhook: configuration.text("/webhooks/0/name")?.into(),
            bundle: String::from_utf8_lossy(&bundle).into(),
            version: configuration.meta.resource_version,
        })
    }
}

/// Keeps the certificate in the `caBundle`, beside those of the other replicas.
pub(in crate::controller) async fn keep_trusted(context: Rc<Context>, own: OwnCertificate) {
    let kind = Kind::built_in(
        "admissionregistration.k8s.io",
        "MutatingWebhookConfiguration",
        "mutatingwebhookconfigurations",
    );
    let query = Query::named(kind, None, &own.configuration);
    let mut mirror = Mirror::new(&context, query, Registration::read);
    mirror.changed(&context).await;
    loop {
        let untrusting = mirror
            .objects
            .values()
            .find(|r| !r.bundle.contains(&own.pem));
        let Some(registration) = untrusting else {
            if mirror.health.is_up() {
                context.awaits_trust.set(false);
            }
            mirror.changed(&context).await;
            continue;
        };
        match add_to_bundle(&context, &own, registration).await {
            Ok(()) => info!("the webhook's certificate is in its caBundle"),
            // Another replica was first, which the watch is about to show.
            Err(error) if error.is_conflict() => {}
            Err(error) => {
                context.metrics.count_api_error("webhook");
                if context.reporter.allows("failed writes") {
                    warn!(%error, "cannot add the webhook's certificate to its caBundle");
                }
                sleep(RETRY).await;
            }
        }
        _ = timeout(RETRY, mirror.changed(&context)).await;
    }
}

/// The write carries the version that was read, so it drops no other replica's certificate.
async fn add_to_bundle(
    context: &Context,
    own: &OwnCertificate,
    registration: &Registration,
) -> Result<(), CallError> {
    let bundle = BASE64_STANDARD.encode(with_newest(&registration.bundle, &own.pem));
    let patch = Patch::Strategic(json!({
        "metadata": {"resourceVersion": registration.version},
        "webhooks": [{"name": registration.webhook, "clientConfig": {"caBundle": bundle}}],
    }));
    let params = PatchParams {
        field_manager: Some("csr-warden".into()),
        ..PatchParams::default()
    };
    let configurations: Api<MutatingWebhookConfiguration> = Api::all(context.client.clone());
    bounded(configurations.patch_metadata(&own.configuration, &params, &patch)).await?;
    Ok(())
}

fn with_newest(bundle: &str, newest: &str) -> String {
    let mut kept = newest.to_owned();
    for earlier in bundle.split(PEM_START).skip(1).take(MOST_CERTIFICATES - 1) {
        kept += PEM_START;
        kept += earlier;
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restarts_push_the_oldest_certificates_out_of_the_bundle() {
        let pem = |n: usize| format!("{PEM_START}\n<{n}>\n-----END CERTIFICATE-----\n");
        let mut bundle = String::new();
        for n in 0..40 {
            bundle = with_newest(&bundle, &pem(n));
        }
        assert_eq!(bundle, String::from_iter((8..40).rev().map(pem)));
    }
}
