//! Signs requests with whatever AWS's own credential chain finds.

use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::default_provider::region::DefaultRegionChain;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::{HeaderValue, Method};
use reqwest::{Request, Url};

use crate::policy::Span;
use crate::sources::api::http::sensitive;
use crate::text::{Quoted, causes};

const LOOKUP_DEADLINE: Span = Span(Duration::from_secs(20));
/// Credentials are looked up again this long before they expire, which is the most that a list may take.
const MARGIN: Duration = crate::sources::api::LIST_DEADLINE.0;
const FORM: &str = "application/x-www-form-urlencoded; charset=utf-8";

/// The chain caches nothing, and each use of it can be a call to STS, so a session that worked is kept.
pub struct Session {
    pub region: String,
    credentials: Credentials,
}

/// The `kept` session while it lasts, or else a new one.
pub async fn session(kept: Option<Session>, region: Option<String>) -> Result<Session, String> {
    let lasts = |kept: &Session| {
        kept.credentials
            .expiry()
            .is_none_or(|at| at > SystemTime::now() + MARGIN)
    };
    if let Some(session) = kept.filter(lasts) {
        return Ok(session);
    }
    let found = tokio::time::timeout(LOOKUP_DEADLINE.0, look_up(region)).await;
    found.map_err(|_| format!("AWS's credential chain did not answer within {LOOKUP_DEADLINE}"))?
}

async fn look_up(region: Option<String>) -> Result<Session, String> {
    let region = match region {
        Some(region) => region,
        None => (DefaultRegionChain::builder().build().region().await)
            .ok_or("no AWS region is known; set region, or AWS_REGION")?
            .to_string(),
    };
    // It becomes part of a host name.
    if region.is_empty()
        || !region
            .bytes()
            .all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
    {
        return Err(format!(
            "{} is not an AWS region; write it like eu-west-1",
            Quoted(&region)
        ));
    }
    let chain = DefaultCredentialsChain::builder()
        .region(Region::new(region.clone()))
        .build()
        .await;
    let credentials = chain.provide_credentials().await.map_err(|error| {
        let hint =
            "give the pod a role with EKS Pod Identity or IRSA, or set AWS_PROFILE or AWS_ACCESS_KEY_ID";
        // The SDK gives a line for each place that it tried, and starts each with the same words.
        let tried = std::error::Error::source(&error).map_or_else(|| causes(&error), causes);
        let tried = tried.replace("the credential provider was not enabled: ", "").replace(":\\n  ", ": ");
        format!("no AWS credentials; {hint}: {}", tried.replace("\\n  ", "; "))
    })?;
    Ok(Session {
        region,
        credentials,
    })
}

impl Session {
    /// The one secret that travels with a request.
    pub fn token(&self) -> Option<&str> {
        self.credentials.session_token()
    }

    /// A signed POST of a form.
    pub fn post(&self, service: &str, url: Url, form: String) -> Result<Request, String> {
        let unsigned =
            |error: &dyn std::error::Error| format!("cannot sign the request: {}", causes(error));
        let identity = self.credentials.clone().into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(service)
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .map_err(|error| unsigned(&error))?
            .into();
        let headers = [("content-type", FORM)].into_iter();
        let signed = SignableRequest::new(
            "POST",
            url.as_str(),
            headers,
            SignableBody::Bytes(form.as_bytes()),
        )
        .and_then(|signable| sign(signable, &params))
        .map_err(|error| unsigned(&error))?;

        let mut request = Request::new(Method::POST, url);
        request
            .headers_mut()
            .insert("content-type", HeaderValue::from_static(FORM));
        for header in signed.into_parts().0.into_parts().0 {
            request
                .headers_mut()
                .insert(header.name(), sensitive(header.value())?);
        }
        *request.body_mut() = Some(form.into());
        Ok(request)
    }
}
