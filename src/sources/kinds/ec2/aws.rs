//! Signs requests with whatever AWS's own credential chain finds.

use std::error::Error;
use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::default_provider::region::DefaultRegionChain;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use http::{HeaderValue, Method};
use reqwest::{Request, Url};

use crate::policy::Span;
use crate::sources::api::error::ListError;
use crate::sources::api::http::sensitive;
use crate::text::{Quoted, causes};

const LOOKUP_DEADLINE: Span = Span(Duration::from_secs(20));
/// Credentials are looked up again this long before they expire, so that they outlast a list.
const MARGIN: Duration = crate::sources::api::LIST_DEADLINE.0;
const FORM: &str = "application/x-www-form-urlencoded; charset=utf-8";

#[derive(Debug, thiserror::Error)]
pub(super) enum AwsError {
    #[error("AWS's credential chain did not answer within {LOOKUP_DEADLINE}")]
    TimedOut,
    #[error("no AWS region is known; set region, or AWS_REGION")]
    NoRegion,
    #[error("{} is not an AWS region; write it like eu-west-1", Quoted(.0))]
    BadRegion(String),
    #[error(
        "no AWS credentials; give the pod a role with EKS Pod Identity or IRSA, or set AWS_PROFILE \
         or AWS_ACCESS_KEY_ID: {}",
        places_tried(.0)
    )]
    NoCredentials(CredentialsError),
    #[error("cannot sign the request: {0}")]
    Unsigned(String),
}

impl From<AwsError> for ListError {
    fn from(error: AwsError) -> Self {
        Self::of_kind(error)
    }
}

/// The SDK gives a line for each place that it tried, and starts each with the same words.
fn places_tried(error: &CredentialsError) -> String {
    causes(error.source().unwrap_or(error))
        .replace("the credential provider was not enabled: ", "")
        .replace(":\\n  ", ": ")
        .replace("\\n  ", "; ")
}

/// The chain caches nothing, and each use of it can call STS, so a session that worked is kept.
pub(super) struct Session {
    pub region: String,
    credentials: Credentials,
}

/// The `kept` session while it lasts, or else a new one.
pub(super) async fn session(
    kept: Option<Session>,
    region: Option<String>,
) -> Result<Session, AwsError> {
    if let Some(session) = kept
        && session.outlasts_a_list()
    {
        return Ok(session);
    }
    let looked_up = tokio::time::timeout(LOOKUP_DEADLINE.0, look_up(region)).await;
    looked_up.map_err(|_| AwsError::TimedOut)?
}

async fn look_up(region: Option<String>) -> Result<Session, AwsError> {
    let region = match region {
        Some(region) => region,
        None => {
            let configured = DefaultRegionChain::builder().build().region().await;
            configured.ok_or(AwsError::NoRegion)?.to_string()
        }
    };
    // It becomes part of a host name.
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if region.is_empty() || !region.bytes().all(is_allowed) {
        return Err(AwsError::BadRegion(region));
    }
    let chain = DefaultCredentialsChain::builder()
        .region(Region::new(region.clone()))
        .build()
        .await;
    let credentials = chain
        .provide_credentials()
        .await
        .map_err(AwsError::NoCredentials)?;
    Ok(Session {
        region,
        credentials,
    })
}

impl Session {
    fn outlasts_a_list(&self) -> bool {
        let expiry = self.credentials.expiry();
        expiry.is_none_or(|expiry| expiry > SystemTime::now() + MARGIN)
    }

    /// The one secret that travels with a request.
    pub(super) fn token(&self) -> Option<&str> {
        self.credentials.session_token()
    }

    /// A signed POST of a form.
    pub(super) fn post(&self, service: &str, url: Url, form: String) -> Result<Request, ListError> {
        let unsigned = |error: &dyn Error| AwsError::Unsigned(causes(error));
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
        let (instructions, _signature) = signed.into_parts();
        let (headers, _query) = instructions.into_parts();
        for header in headers {
            request
                .headers_mut()
                .insert(header.name(), sensitive(header.value())?);
        }
        *request.body_mut() = Some(form.into());
        Ok(request)
    }
}
