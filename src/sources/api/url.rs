use crate::text::BadValue;

/// An API's base address, with no credentials in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url(String);

impl Url {
    /// With no final slash.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

crate::text::diagnostic::parsed!(Url, |text| {
    let sound = text.parse::<http::Uri>().is_ok_and(|uri| {
        matches!(uri.scheme_str(), Some("http" | "https")) && !text.contains(['@', '?', '#'])
    });
    let hint = "write http(s)://host[:port][/path], with no credentials or query";
    sound
        .then(|| Self(text.trim_end_matches('/').into()))
        .ok_or_else(|| BadValue {
            problem: "this is not an API's address".into(),
            hint: hint.into(),
        })
});
