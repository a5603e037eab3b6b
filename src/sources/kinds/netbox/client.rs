//! Reads NetBox's lists so that no record is skipped, and no filter is ignored unseen.

use http::StatusCode;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::policy::source::BaseUrl;
use crate::sources::api::error::ListError;
use crate::sources::api::http::{Dialect, Http, HttpError, parse_url};
use crate::sources::api::records::{RawList, text_under};
use crate::text::limits::{API_PAGES, API_RECORD_BYTES, API_RECORDS, size};

const API: Dialect = Dialect {
    explain: |body| {
        text_under(body, &["detail"]).or_else(|| body.starts_with('{').then(|| body.into()))
    },
    access_hint: "tokenFile must hold an unexpired token that may view devices, virtual machines \
                  and IP addresses",
};

#[derive(Debug, thiserror::Error)]
#[error("a record is over the limit of {}", size(API_RECORD_BYTES))]
struct RecordTooLarge;

type Query = [(String, String)];

pub(super) struct Client<'a> {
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
    pub(super) fn new(http: &'a mut Http, base: &'a BaseUrl, token: String) -> Self {
        Self {
            http,
            base: base.as_str().trim_end_matches("/api"),
            token,
            pages: 0,
        }
    }

    /// Each page starts after the last ID of the page before, so that a deletion meanwhile moves no
    /// record out of sight.
    pub(super) async fn list<T: DeserializeOwned>(
        &mut self,
        path: &str,
        query: &Query,
        fields: &str,
    ) -> Result<Vec<T>, ListError> {
        let mut all = Vec::new();
        let mut last_id = 0;
        loop {
            let paging = [
                ("fields", fields),
                ("ordering", "id"),
                ("id__gt", &last_id.to_string()),
                ("limit", "1000"),
            ];
            let body = self.get(path, query, &paging).await?;
            let page: Page = parse(&body)?;
            for record in page.results.0.iter().map(|record| record.get()) {
                if record.len() > API_RECORD_BYTES {
                    return Err(ListError::of_kind(RecordTooLarge));
                }
                let Id { id } = parse(record)?;
                if id <= last_id {
                    let how = "the records are not in the order of their IDs";
                    return Err(ListError::BrokenPaging(how.into()));
                }
                last_id = id;
                all.push(parse(record)?);
            }
            if all.len() > API_RECORDS {
                return Err(ListError::TooManyRecords);
            }
            if page.next.is_none() {
                return Ok(all);
            }
            if page.results.0.is_empty() {
                let how = "an empty page leads to another";
                return Err(ListError::BrokenPaging(how.into()));
            }
        }
    }

    /// The filters that NetBox ignores in this list. It takes one record that fits them all, and
    /// asks for it again with a contrary value for each. If the record still comes, the filter does
    /// nothing.
    pub(super) async fn ignored(
        &mut self,
        path: &str,
        filters: &Query,
    ) -> Result<Vec<String>, ListError> {
        const ONE_ID: [(&str, &str); 2] = [("fields", "id"), ("limit", "1")];
        let body = self.get(path, filters, &ONE_ID).await?;
        let Some(first) = parse::<Page>(&body)?.results.0.into_iter().next() else {
            return Ok(Vec::new());
        };
        let Id { id } = parse(first.get())?;
        let mut ignored = Vec::new();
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
            match self.get(path, &probe, &ONE_ID).await {
                Ok(body) if parse::<Page>(&body)?.results.0.is_empty() => {}
                Ok(_) => ignored.push(name.clone()),
                // It knows the filter well enough to refuse the value.
                Err(ListError::Http(HttpError::Refused {
                    status: StatusCode::BAD_REQUEST,
                    ..
                })) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(ignored)
    }

    async fn get(
        &mut self,
        path: &str,
        query: &Query,
        own: &[(&str, &str)],
    ) -> Result<String, ListError> {
        self.pages += 1;
        if self.pages > API_PAGES {
            return Err(ListError::TooManyPages {
                advice: "narrow it with filters",
            });
        }
        let mut url = parse_url(&format!("{}/api/{path}/", self.base))?;
        url.query_pairs_mut()
            .extend_pairs(query)
            .extend_pairs(own)
            .append_pair("exclude", "config_context");
        let prefix = if self.token.starts_with("nbt_") {
            "Bearer "
        } else {
            "Token "
        };
        Ok(self.http.get(url, prefix, &self.token, &API).await?)
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, ListError> {
    serde_json::from_str(text).map_err(|error| ListError::not_a_list("NetBox records", error))
}
