//! Reads NetBox's lists so that no record is skipped, and no filter is ignored unseen.

use http::StatusCode;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::sources::api::Url;
use crate::sources::api::http::{Dialect, Http, url};
use crate::sources::api::records::{RawList, too_many, words};
use crate::text::limits::{API_PAGES, API_RECORD_BYTES, API_RECORDS, size};

/// What a policy cannot have among its filters.
pub const OWN_PARAMETERS: [&str; 11] = [
    "id__gt", "start", "offset", "limit", "ordering", "fields", "omit", "exclude", "brief",
    "export", "format",
];

const API: Dialect = Dialect {
    explain: |body| words(body, &["detail"]).or_else(|| body.starts_with('{').then(|| body.into())),
    access_hint: "tokenFile must hold an unexpired token that may view devices, virtual machines and IP addresses",
};

type Query = [(String, String)];

pub struct Client<'a> {
    http: &'a mut Http,
    base: &'a str,
    token: String,
    pages: usize,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    results: RawList<'a>,
    /// Its address may be wrong behind a proxy, so it only tells that there is more.
    #[serde(deserialize_with = "Option::deserialize")]
    next: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Id {
    id: u64,
}

impl<'a> Client<'a> {
    pub fn new(http: &'a mut Http, base: &'a Url, token: String) -> Self {
        Self {
            http,
            base: base.as_str().trim_end_matches("/api"),
            token,
            pages: 0,
        }
    }

    /// Each page starts after the last one's last ID, so that a deletion meanwhile moves nothing out of sight.
    pub async fn list<T: DeserializeOwned>(
        &mut self,
        path: &str,
        query: &Query,
        fields: &str,
    ) -> Result<Vec<T>, String> {
        let (mut all, mut last) = (Vec::new(), 0);
        loop {
            let paging = [
                ("fields", fields),
                ("ordering", "id"),
                ("id__gt", &last.to_string()),
                ("limit", "1000"),
            ];
            let body = self.get(path, query, &paging).await?;
            let (Page { results, next }, before) = (parse(&body)?, last);
            for record in results.0.iter().map(|record| record.get()) {
                if record.len() > API_RECORD_BYTES {
                    return Err(format!(
                        "a record is over the limit of {}",
                        size(API_RECORD_BYTES)
                    ));
                }
                let Id { id } = parse(record)?;
                if id <= last {
                    return Err(
                        "the paging is broken: the records are not in the order of their IDs"
                            .into(),
                    );
                }
                last = id;
                all.push(parse(record)?);
            }
            match next {
                _ if all.len() > API_RECORDS => return Err(too_many()),
                Some(_) if last == before => {
                    return Err("the paging is broken: an empty page leads to another".into());
                }
                Some(_) => {}
                None => return Ok(all),
            }
        }
    }

    /// The filters that NetBox ignores in this list: a record that fits them also fits a value that it cannot have.
    pub async fn ignored(&mut self, path: &str, filters: &Query) -> Result<Vec<String>, String> {
        const ONE: [(&str, &str); 2] = [("fields", "id"), ("limit", "1")];
        let body = self.get(path, filters, &ONE).await?;
        let Some(first) = parse::<Page>(&body)?.results.0.into_iter().next() else {
            return Ok(Vec::new());
        };
        let (Id { id }, mut ignored) = (parse(first.get())?, Vec::new());
        // Of several values for a filter that takes one, NetBox heeds the last.
        for (name, value) in filters.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last) {
            let contrary = match value.to_lowercase().as_str() {
                "true" => "false",
                "false" => "true",
                _ => "csr-warden-no-such-value",
            };
            let probe = [
                ("id".into(), id.to_string()),
                (name.clone(), contrary.into()),
            ];
            match self.get(path, &probe, &ONE).await {
                Ok(body) if parse::<Page>(&body)?.results.0.is_empty() => {}
                Ok(_) => ignored.push(name.clone()),
                // It knows the filter well enough to refuse the value.
                Err(_) if self.http.status == Some(StatusCode::BAD_REQUEST) => {}
                Err(problem) => return Err(problem),
            }
        }
        Ok(ignored)
    }

    async fn get(
        &mut self,
        path: &str,
        query: &Query,
        own: &[(&str, &str)],
    ) -> Result<String, String> {
        self.pages += 1;
        if self.pages > API_PAGES {
            self.http.status = None;
            return Err(format!(
                "the list is over the limit of {API_PAGES} pages; narrow it with filters"
            ));
        }
        let mut address = url(&format!("{}/api/{path}/", self.base))?;
        address
            .query_pairs_mut()
            .extend_pairs(query)
            .extend_pairs(own)
            .append_pair("exclude", "config_context");
        let prefix = if self.token.starts_with("nbt_") {
            "Bearer "
        } else {
            "Token "
        };
        self.http.get(address, prefix, &self.token, &API).await
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text)
        .map_err(|error| format!("the reply is not a list of NetBox records: {error}; check url"))
}
