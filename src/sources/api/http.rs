//! One request to an API: with a deadline, a bound on the reply, and no redirects.

use std::path::Path;
use std::time::Duration;

use http::header::{AUTHORIZATION, LINK, LOCATION, RETRY_AFTER};
use http::{HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use reqwest::{Certificate, Client, Request, Response, Url};
use tokio::task::{JoinError, spawn_blocking};

use super::throttle::quiet_time;
use crate::policy::Span;
use crate::sources::text_file::read_text;
use crate::text::limits::{API_REPLY_BYTES, WEBHOOK_PEM_BYTES, size};
use crate::text::{FileError, Quoted, causes};

const DEADLINE: Span = Span(Duration::from_secs(20));
/// The pauses before a request that a gateway gave up on is sent again, so that one lost page does
/// not cost the whole list.
const GATEWAY_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
/// A shorter secret is a placeholder such as `token`, and blanking it would only garble messages.
const SHORTEST_SECRET: usize = 8;

#[derive(Debug, thiserror::Error)]
pub(crate) enum HttpError {
    #[error("{} is not an address: {error}", Quoted(.text))]
    BadUrl {
        text: String,
        error: url::ParseError,
    },
    #[error("the credentials hold a control character")]
    BadCredentials,
    #[error("caFile {}", .0.line())]
    UnreadableCaFile(FileError),
    #[error("caFile holds no certificate in PEM")]
    EmptyCaFile,
    #[error("cannot set up HTTPS: {}; SSL_CERT_FILE can name the roots", causes(.0))]
    Setup(reqwest::Error),
    #[error("{}", causes(.0))]
    Interrupted(#[from] JoinError),
    #[error("{origin} did not answer within {DEADLINE}")]
    TimedOut { origin: String },
    #[error("no answer from {origin}: {}", causes(.error))]
    NoAnswer {
        origin: String,
        error: reqwest::Error,
    },
    #[error(
        "the reply from {origin} is over the limit of {}",
        size(API_REPLY_BYTES)
    )]
    TooLarge { origin: String },
    /// `detail` has the server's own words and our advice, where there are any.
    #[error("{origin} answered {status}{detail}")]
    Refused {
        origin: String,
        status: StatusCode,
        detail: String,
    },
}

impl HttpError {
    fn transport(origin: &str, error: reqwest::Error) -> Self {
        let origin = origin.to_owned();
        if error.is_timeout() {
            return Self::TimedOut { origin };
        }
        let error = error.without_url();
        Self::NoAnswer { origin, error }
    }
}

/// What differs between APIs when one refuses.
pub(crate) struct Dialect {
    /// Finds the API's own words in an error reply.
    pub explain: fn(&str) -> Option<String>,
    /// What to do about a 401 or 403.
    pub access_hint: &'static str,
}

/// What a fetch cost.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub requests: u32,
    /// How long the API asked to be left alone.
    pub quiet: Duration,
}

#[derive(Default)]
pub(crate) struct Http {
    client: Option<Client>,
    /// What the last request carried that no message may show.
    secret: Option<String>,
    usage: Usage,
    /// The text of `caFile`.
    roots: Option<String>,
    /// The Link headers of the last reply.
    pub links: Vec<String>,
}

impl Http {
    /// Trusts the authorities in that file alone. Call it for each list, so that a new file needs
    /// no restart.
    pub(crate) async fn trust(&mut self, ca_file: Option<&Path>) -> Result<(), HttpError> {
        let Some(path) = ca_file.map(Path::to_owned) else {
            return Ok(());
        };
        let read = spawn_blocking(move || read_text(&path, WEBHOOK_PEM_BYTES)).await?;
        let roots = read.map_err(HttpError::UnreadableCaFile)?;
        if self.roots.as_ref() != Some(&roots) {
            self.roots = Some(roots);
            self.client = None;
        }
        Ok(())
    }

    /// A GET that carries `Authorization: PREFIXTOKEN`.
    pub(crate) async fn get(
        &mut self,
        url: Url,
        prefix: &str,
        token: &str,
        api: &Dialect,
    ) -> Result<String, HttpError> {
        let authorization = sensitive(&format!("{prefix}{token}"))?;
        let mut request = Request::new(Method::GET, url);
        request.headers_mut().insert(AUTHORIZATION, authorization);
        self.send(request, Some(token), api).await
    }

    /// The body of a 200 reply. `secret` is what the request carries that no message may show.
    pub(crate) async fn send(
        &mut self,
        request: Request,
        secret: Option<&str>,
        api: &Dialect,
    ) -> Result<String, HttpError> {
        self.secret = secret
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            .map(Into::into);
        let origin = request.url().origin().ascii_serialization();
        let client = self.client_for(request.url()).await?;
        let response = self
            .execute(&client, request)
            .await
            .map_err(|error| HttpError::transport(&origin, error))?;

        let links = response.headers().get_all(LINK).into_iter();
        self.links = links
            .map(|link| String::from_utf8_lossy(link.as_bytes()).into())
            .collect();
        if response.status() != StatusCode::OK {
            return Err(self.refusal(response, origin, api).await);
        }
        body(response, &origin).await
    }

    async fn client_for(&mut self, url: &Url) -> Result<Client, HttpError> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let client = new_client(url, self.roots.as_deref()).await?;
        self.client = Some(client.clone());
        Ok(client)
    }

    /// Sends the request, and sends it again if a gateway gave up on it.
    async fn execute(&mut self, client: &Client, request: Request) -> reqwest::Result<Response> {
        for pause in GATEWAY_PAUSES {
            let Some(copy) = request.try_clone() else {
                break;
            };
            self.usage.requests += 1;
            let response = client.execute(copy).await?;
            if !gateway_gave_up(&response) {
                return Ok(response);
            }
            tokio::time::sleep(pause).await;
        }
        self.usage.requests += 1;
        client.execute(request).await
    }

    /// Explains a reply other than 200, and notes how long it asks us to stay away.
    async fn refusal(&mut self, response: Response, origin: String, api: &Dialect) -> HttpError {
        let status = response.status();
        self.usage.quiet = quiet_time(status, response.headers(), Timestamp::now());
        let location = response.headers().get(LOCATION);
        let location = location.and_then(|to| to.to_str().ok()).map(str::to_owned);
        let text = body(response, &origin).await.ok();
        let explanation = text.and_then(|text| (api.explain)(&text));

        let mut detail = String::new();
        if let Some(said) = explanation.or(location) {
            detail += &format!(" ({})", Quoted(self.redact(&said)));
        }
        if !self.usage.quiet.is_zero() {
            detail += &format!("; not asking again for {}", Span(self.usage.quiet));
        } else if let Some(advice) = advice(status, api) {
            detail += &format!("; {advice}");
        }
        HttpError::Refused {
            origin,
            status,
            detail,
        }
    }

    /// Blanks the secret, since some servers quote a request's headers back.
    pub(crate) fn redact(&self, text: &str) -> String {
        match &self.secret {
            Some(secret) => text.replace(secret, "[token]"),
            None => text.into(),
        }
    }

    pub(crate) fn take_usage(&mut self) -> Usage {
        std::mem::take(&mut self.usage)
    }
}

fn gateway_gave_up(response: &Response) -> bool {
    matches!(
        response.status(),
        StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT
    ) && !response.headers().contains_key(RETRY_AFTER)
}

fn advice(status: StatusCode, api: &Dialect) -> Option<&'static str> {
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Some(api.access_hint),
        StatusCode::NOT_FOUND => Some("check url"),
        _ if status.is_redirection() => {
            Some("redirects are not followed, so set url to the API's own address")
        }
        _ => None,
    }
}

pub(crate) fn parse_url(text: &str) -> Result<Url, HttpError> {
    text.parse().map_err(|error| HttpError::BadUrl {
        text: text.into(),
        error,
    })
}

/// A header's value that debug output does not show.
pub(crate) fn sensitive(text: &str) -> Result<HeaderValue, HttpError> {
    let mut value = HeaderValue::from_str(text).map_err(|_| HttpError::BadCredentials)?;
    value.set_sensitive(true);
    Ok(value)
}

async fn new_client(url: &Url, roots: Option<&str>) -> Result<Client, HttpError> {
    let mut builder = Client::builder()
        .user_agent(concat!("csr-warden/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(DEADLINE.0);
    if let Some(pem) = roots {
        let pem = pem.trim_start_matches('\u{feff}');
        let roots = Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
        if roots.is_empty() {
            return Err(HttpError::EmptyCaFile);
        }
        builder = builder.tls_certs_only(roots);
    } else if url.scheme() != "https" {
        // Plain HTTP must work on a system that has no root certificates.
        builder = builder.tls_certs_only([]);
    }
    // Building reads the system's root certificates, so it runs off the runtime's thread.
    let built = spawn_blocking(|| builder.build()).await?;
    built.map_err(HttpError::Setup)
}

async fn body(mut response: Response, origin: &str) -> Result<String, HttpError> {
    let broken = |error| HttpError::transport(origin, error);
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if bytes.len() + chunk.len() > API_REPLY_BYTES {
            let origin = origin.to_owned();
            return Err(HttpError::TooLarge { origin });
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
