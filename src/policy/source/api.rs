//! The settings that the kinds of source behind an API have in common.

use std::path::{Path, PathBuf};
use std::time::Duration;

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
    if !text.parse().is_ok_and(is_web) || text.contains(['@', '?', '#']) {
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
