//! The `http` source: any JSON API, by `records` and `fields`.

use std::collections::HashSet;

use futures::future::BoxFuture;
use reqwest::{Method, Request, Url};
use serde_json::Value;

use crate::model::{Machine, Snapshot};
use crate::policy::JsonPath;
use crate::policy::source::{HttpSettings, has_credentials};
use crate::sources::api::error::ListError;
use crate::sources::api::http::{Dialect, Http};
use crate::sources::api::records::{MOST_WARNINGS, text_under};
use crate::sources::api::{Api, ApiSource, token};
use crate::sources::mapping::{Mapping, MappingError};
use crate::text::limits::{API_PAGES, API_RECORDS, MACHINE_VALUES};
use crate::text::{Quoted, TooManyValues, within_values};

const API: Dialect = Dialect {
    explain: |body| text_under(body, &["message", "detail", "error"]),
    access_hint: "tokenFile must hold an unexpired token that may read the whole list, and \
                  tokenPrefix must suit it",
};

/// The keys under which APIs say that there is more, in lower case and with only their letters. A
/// list that stopped at such a page would deny the machines on later pages.
const SIGNS_OF_MORE: [&str; 14] = [
    "next",
    "nextlink",
    "odatanextlink",
    "nexturl",
    "nextpage",
    "nextpageurl",
    "nextpagetoken",
    "nexttoken",
    "nextcursor",
    "nextmarker",
    "nextoffset",
    "hasmore",
    "hasnext",
    "hasnextpage",
];
/// How many maps down from the top such a key is looked for.
const SIGN_DEPTH: usize = 2;

#[derive(Debug, thiserror::Error)]
enum PageError {
    #[error("the reply {0}; ask for smaller pages")]
    TooLarge(TooManyValues),
    #[error("the reply is not a list of records, or has none where records points")]
    NoRecords,
    #[error("{0}; set fields")]
    Unmapped(MappingError),
    #[error(
        "record {0} has more than the limit of {MACHINE_VALUES} hostnames, addresses and networks"
    )]
    RecordTooLarge(usize),
    #[error("next finds a value that is no URL; this source cannot page by numbers or cursors")]
    NextIsNoUrl,
    #[error("{} in the reply tells of another page; set next to its URL's path", Quoted(.0))]
    NextNotSet(String),
    #[error(
        "the next page is at another origin, {0}, which is not followed; mend the server's or its \
         proxy's idea of its address"
    )]
    NextElsewhere(String),
    #[error("the next page's address cannot be read: {0}")]
    NextUnreadable(url::ParseError),
}

impl From<PageError> for ListError {
    fn from(error: PageError) -> Self {
        Self::of_kind(error)
    }
}

pub(super) fn source(settings: &HttpSettings) -> ApiSource {
    ApiSource::new(settings.clone(), settings.interval)
}

impl Api for HttpSettings {
    fn list<'a>(&'a mut self, http: &'a mut Http) -> BoxFuture<'a, Result<Snapshot, ListError>> {
        Box::pin(fetch(self, http))
    }
}

async fn fetch(settings: &HttpSettings, http: &mut Http) -> Result<Snapshot, ListError> {
    http.trust(settings.ca_file.as_deref()).await?;
    let token = match &settings.token_file {
        Some(path) => Some(token::read(path).await?),
        None => None,
    };
    let prefix = token_prefix(settings);
    let mut mapping = Mapping::new(settings.fields.clone());
    let mut snapshot = Snapshot::default();
    let mut url = settings.url.0.clone();
    let mut followed = HashSet::new();
    for _ in 0..API_PAGES {
        if !followed.insert(url.clone()) {
            return Err(ListError::BrokenPaging("a page came twice".into()));
        }
        let body = match &token {
            Some(token) => http.get(url.clone(), &prefix, token, &API).await?,
            None => {
                let request = Request::new(Method::GET, url.clone());
                http.send(request, None, &API).await?
            }
        };
        within_values(&body).map_err(PageError::TooLarge)?;
        let page: Value = serde_json::from_str(body.trim_start_matches('\u{feff}'))
            .map_err(|error| ListError::not_a_list("records in JSON", error))?;
        add_records(settings, &page, &mut mapping, &mut snapshot)?;
        match next_page(settings, &url, &page, &http.links)? {
            Some(next) => url = next,
            None => return finish(settings, mapping, snapshot),
        }
    }
    Err(ListError::TooManyPages {
        advice: "ask for larger ones",
    })
}

/// Puts back the space after a scheme such as `Token`, which YAML drops unless it is quoted.
fn token_prefix(settings: &HttpSettings) -> String {
    let prefix = settings.token_prefix.as_deref().unwrap_or("Bearer");
    if prefix.ends_with(|c: char| c.is_ascii_alphabetic()) {
        format!("{prefix} ")
    } else {
        prefix.into()
    }
}

fn is_given(value: &Value) -> bool {
    !(value.is_null() || value == "" || value == false || value == 0)
}

/// The path of one of the [`SIGNS_OF_MORE`], in any spelling and up to `depth` maps down.
fn sign_of_more(value: &Value, depth: usize) -> Option<String> {
    for (key, member) in value.as_object()? {
        let letters = key.replace(|c: char| !c.is_ascii_alphabetic(), "");
        if SIGNS_OF_MORE.contains(&letters.to_lowercase().as_str()) && is_given(member) {
            return Some(format!(".{key}"));
        }
        if depth > 0
            && let Some(below) = sign_of_more(member, depth - 1)
        {
            return Some(format!(".{key}{below}"));
        }
    }
    None
}

fn next_page(
    settings: &HttpSettings,
    current: &Url,
    page: &Value,
    links: &[String],
) -> Result<Option<Url>, PageError> {
    let stated = settings
        .next
        .iter()
        .flat_map(|path| path.find(page))
        .find(|value| is_given(value));
    let target = match stated {
        Some(Value::String(text)) if text.starts_with(['/', '?']) || text.contains("://") => {
            Some(text.as_str())
        }
        Some(_) => return Err(PageError::NextIsNoUrl),
        None => links.iter().find_map(|link| linked_next(link)),
    };
    let Some(target) = target else {
        return match sign_of_more(page, SIGN_DEPTH) {
            Some(key) => Err(PageError::NextNotSet(key)),
            None => Ok(None),
        };
    };
    let next = current.join(target).map_err(PageError::NextUnreadable)?;
    // The token goes with each request, so it must not follow a link to another server.
    if next.origin() != settings.url.0.origin() || has_credentials(&next) {
        return Err(PageError::NextElsewhere(
            next.origin().ascii_serialization(),
        ));
    }
    Ok(Some(next))
}

/// The target with the relation `next` in a Link header.
fn linked_next(header: &str) -> Option<&str> {
    for link in header.split('<') {
        if let Some((target, parameters)) = link.split_once('>')
            && parameters.split(';').any(is_rel_next)
        {
            return Some(target);
        }
    }
    None
}

fn is_rel_next(parameter: &str) -> bool {
    let Some((name, relations)) = parameter.split_once('=') else {
        return false;
    };
    let mut relations = relations.split(['"', ' ', ',']);
    name.trim().eq_ignore_ascii_case("rel") && relations.any(|one| one.eq_ignore_ascii_case("next"))
}

/// Takes in the records of one page.
fn add_records(
    settings: &HttpSettings,
    page: &Value,
    mapping: &mut Mapping,
    snapshot: &mut Snapshot,
) -> Result<(), ListError> {
    let list = match &settings.records {
        Some(path) => path.records(page),
        None if page.is_array() => JsonPath::root().records(page),
        None => None,
    };
    let records = list.ok_or(PageError::NoRecords)?.members;
    let before = snapshot.machines.len() + snapshot.skipped.len();
    if before + records.len() > API_RECORDS {
        return Err(ListError::TooManyRecords);
    }
    for (number, (key, record)) in (before + 1..).zip(records) {
        let (machine, bad_values) = mapping.read(key, record).map_err(PageError::Unmapped)?;
        let values = machine.hostnames.len() + machine.addresses.len() + machine.networks.len();
        if values > MACHINE_VALUES {
            return Err(PageError::RecordTooLarge(number).into());
        }
        let bad_name = Machine::named(&machine.name).err();
        for bad in bad_name.iter().chain(&bad_values) {
            snapshot.warn(&format!("record {number}"), bad);
        }
        snapshot.warnings.truncate(MOST_WARNINGS);
        snapshot.push(machine);
    }
    Ok(())
}

fn finish(
    settings: &HttpSettings,
    mapping: Mapping,
    mut snapshot: Snapshot,
) -> Result<Snapshot, ListError> {
    let unreadable = |first_problem: String| ListError::NothingReadable {
        first_problem,
        settings: "records and fields",
    };
    if snapshot.machines.is_empty() {
        if let Some(first) = snapshot.warnings.first() {
            return Err(unreadable(first.clone()));
        }
        if !settings.allow_empty {
            return Err(ListError::Empty("record"));
        }
    }
    let warnings = mapping.finish().map_err(|e| unreadable(e.to_string()))?;
    snapshot.warnings.extend(warnings);
    // The records have no IDs, so two of one name are two machines unless they say the same.
    for machines in [&mut snapshot.machines, &mut snapshot.skipped] {
        machines.sort();
        machines.dedup();
    }
    Ok(snapshot)
}
