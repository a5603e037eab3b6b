//! The settings that the kinds of source behind an API have in common.

use std::path::{Path, PathBuf};
use std::time::Duration;

use url::{Host, Url};

use super::ALL;
use super::capabilities::BadSettings;
use crate::policy::Span;
use crate::text::BadValue;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// An API's base address, with no credentials in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BaseUrl(String);

impl BaseUrl {
    /// With no final slash.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

crate::text::parsed!(BaseUrl, |text| {
    let is_web = |uri: http::Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    if !text.parse().is_ok_and(is_web)
        || Url::parse(text).is_err()
        || text.contains(['@', '?', '#'])
    {
        return Err(not_an_address(
            "write http(s)://host[:port][/path], with no credentials or query",
        ));
    }
    Ok(Self(text.trim_end_matches('/').into()))
});

/// It does not quote the text, which may hold a password.
pub(super) fn not_an_address(hint: &str) -> BadValue {
    BadValue {
        problem: "this is not an API's address".into(),
        hint: hint.into(),
    }
}

/// Credentials and the inventory itself must not cross a network in clear by oversight.
pub(super) fn check_transport(url: Option<&str>, is_allowed: bool) -> Result<(), BadSettings> {
    let Some(Ok(url)) = url.map(Url::parse) else {
        return Ok(());
    };
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    if url.scheme() == "https" || is_loopback || is_allowed {
        return Ok(());
    }
    Err(BadSettings {
        problem: "has an http:// URL, so anyone on the way could read its token and add machines",
        hint: "use https://, or add `insecure: true` to its settings",
    })
}

/// Leaves a list of groups or tags empty if it stands for all.
pub(super) fn resolve_all(wanted: &mut Vec<String>) {
    if wanted.iter().any(|each| each == ALL) {
        wanted.clear();
    }
}

pub(super) fn check_interval(interval: Option<Span>) -> Result<(), BadSettings> {
    if interval.is_some_and(|interval| interval.0 < SHORTEST_INTERVAL) {
        return Err(BadSettings {
            problem: "has an interval under 100ms",
            hint: "lengthen it, or leave the key out",
        });
    }
    Ok(())
}

/// Makes a relative path start at `folder`.
pub(super) fn resolve_path(path: &mut Option<PathBuf>, folder: &Path) {
    if let Some(path) = path {
        *path = folder.join(&*path);
    }
}
