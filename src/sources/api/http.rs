//! One request to an API: with a deadline, a bound on the reply, and no redirects.

use std::path::Path;
use std::time::Duration;

use http::header::{AUTHORIZATION, LINK, LOCATION};
use http::{HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use reqwest::{Certificate, Client, Request, Response, Url};

use super::throttle::quiet_time;
use crate::policy::Span;
use crate::text::limits::{API_REPLY_BYTES, WEBHOOK_PEM_BYTES, size};
use crate::text::{Quoted, causes};

const DEADLINE: Span = Span(Duration::from_secs(20));
/// Before each further try of a request that a gateway gave up on, so that one page does not cost the whole list.
const GATEWAY_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

/// What differs between APIs when one refuses.
pub struct Dialect {
    /// Finds the API's own words in an error reply.
    pub explain: fn(&str) -> Option<String>,
    /// What to do about a 401 or 403.
    pub access_hint: &'static str,
}

/// What a fetch cost.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub requests: u32,
    /// How long the API asked to be left alone.
    pub quiet: Duration,
}

#[derive(Default)]
pub struct Http {
    client: Option<Client>,
    secret: Option<String>,
    usage: Usage,
    /// The text of `caFile`.
    roots: Option<String>,
    /// Of the last reply, if there was one.
    pub status: Option<StatusCode>,
    pub links: Vec<String>,
}

impl Http {
    /// Trusts the authorities in that file alone. Call it for each list, so that a new file needs no restart.
    pub async fn trust(&mut self, ca_file: Option<&Path>) -> Result<(), String> {
        let Some(path) = ca_file.map(Path::to_owned) else {
            return Ok(());
        };
        let read = tokio::task::spawn_blocking(move || {
            crate::sources::read_text(&path, WEBHOOK_PEM_BYTES)
        });
        let roots = read
            .await
            .map_err(|error| causes(&error))?
            .map_err(|error| format!("caFile {}", error.line()))?;
        if self.roots.as_ref() != Some(&roots) {
            (self.roots, self.client) = (Some(roots), None);
        }
        Ok(())
    }

    /// A GET that carries `Authorization: PREFIXTOKEN`.
    pub async fn get(
        &mut self,
        url: Url,
        prefix: &str,
        token: &str,
        api: &Dialect,
    ) -> Result<String, String> {
        let mut request = Request::new(Method::GET, url);
        request
            .headers_mut()
            .insert(AUTHORIZATION, sensitive(&format!("{prefix}{token}"))?);
        self.send(request, Some(token), api).await
    }

    /// The body of a 200 reply. `secret` is what the request carries that no message may show.
    pub async fn send(
        &mut self,
        request: Request,
        secret: Option<&str>,
        api: &Dialect,
    ) -> Result<String, String> {
        // Blanking a placeholder such as `token` would only garble the message.
        self.secret = secret.filter(|secret| secret.len() >= 8).map(Into::into);
        let origin = request.url().origin().ascii_serialization();
        let client = match &self.client {
            Some(client) => client,
            None => self.client.insert(
                new_client(request.url().scheme() == "https", self.roots.as_deref()).await?,
            ),
        };
        self.status = None;
        let (mut request, mut pauses) = (request, GATEWAY_PAUSES.into_iter());
        let response = loop {
            self.usage.requests += 1;
            let again = request.try_clone().zip(pauses.next());
            let response = client
                .execute(request)
                .await
                .map_err(|error| broken(&origin, error))?;
            let is_passing = matches!(response.status().as_u16(), 502 | 504)
                && !response.headers().contains_key("retry-after");
            let Some((next, pause)) = again.filter(|_| is_passing) else {
                break response;
            };
            tokio::time::sleep(pause).await;
            request = next;
        };

        let status = response.status();
        self.status = Some(status);
        let links = response.headers().get_all(LINK).into_iter();
        self.links = links
            .map(|link| String::from_utf8_lossy(link.as_bytes()).into())
            .collect();
        if status == StatusCode::OK {
            return body(response, &origin).await;
        }
        self.usage.quiet = quiet_time(status, response.headers(), Timestamp::now());
        let target = response
            .headers()
            .get(LOCATION)
            .and_then(|to| to.to_str().ok())
            .map(str::to_owned);
        let words = body(response, &origin)
            .await
            .ok()
            .and_then(|text| (api.explain)(&text));
        let said = words
            .or(target)
            .map(|text| format!(" ({})", Quoted(self.redact(&text))));
        let hint = match status.as_u16() {
            _ if !self.usage.quiet.is_zero() => {
                format!("; not asking again for {}", Span(self.usage.quiet))
            }
            300..=399 => "; redirects are not followed, so set url to the API's own address".into(),
            401 | 403 => format!("; {}", api.access_hint),
            404 => "; check url".into(),
            _ => String::new(),
        };
        Err(format!(
            "{origin} answered {status}{}{hint}",
            said.unwrap_or_default()
        ))
    }

    /// Some servers quote a request's headers back.
    pub fn redact(&self, text: &str) -> String {
        self.secret
            .as_ref()
            .map_or_else(|| text.into(), |secret| text.replace(secret, "[token]"))
    }

    pub fn take_usage(&mut self) -> Usage {
        std::mem::take(&mut self.usage)
    }
}

pub fn url(text: &str) -> Result<Url, String> {
    text.parse()
        .map_err(|error| format!("{} is not an address: {error}", Quoted(text)))
}

pub fn sensitive(text: &str) -> Result<HeaderValue, String> {
    let mut value =
        HeaderValue::from_str(text).map_err(|_| "the credentials hold a control character")?;
    value.set_sensitive(true);
    Ok(value)
}

/// Built off the runtime's thread, because it reads the system's root certificates.
async fn new_client(tls: bool, roots: Option<&str>) -> Result<Client, String> {
    let builder = Client::builder()
        .user_agent(concat!("csr-warden/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .timeout(DEADLINE.0);
    let builder = match roots
        .map(|pem| Certificate::from_pem_bundle(pem.trim_start_matches('\u{feff}').as_bytes()))
    {
        None if tls => builder,
        None => builder.tls_certs_only([]),
        Some(Ok(roots)) if !roots.is_empty() => builder.tls_certs_only(roots),
        Some(_) => return Err("caFile holds no certificate in PEM".into()),
    };
    let built = tokio::task::spawn_blocking(|| builder.build())
        .await
        .map_err(|error| causes(&error))?;
    built.map_err(|error| {
        format!(
            "cannot set up HTTPS: {}; SSL_CERT_FILE can name the roots",
            causes(&error)
        )
    })
}

async fn body(mut response: Response, origin: &str) -> Result<String, String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| broken(origin, error))?
    {
        if bytes.len() + chunk.len() > API_REPLY_BYTES {
            return Err(format!(
                "the reply from {origin} is over the limit of {}",
                size(API_REPLY_BYTES)
            ));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn broken(origin: &str, error: reqwest::Error) -> String {
    if error.is_timeout() {
        format!("{origin} did not answer within {DEADLINE}")
    } else {
        format!("no answer from {origin}: {}", causes(&error.without_url()))
    }
}
