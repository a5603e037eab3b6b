//! The `http` source: any JSON API, by `records` and `fields`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use reqwest::{Method, Request, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::model::{Machine, Snapshot};
use crate::policy::{Capabilities, JsonPath, Settings, Span, Unsound};
use crate::sources::Reader;
use crate::sources::api::http::{Dialect, Http};
use crate::sources::api::records::{MOST_WARNINGS, too_many, words};
use crate::sources::api::{self, Api, token};
use crate::sources::fields::{Field, Fields};
use crate::sources::mapping::Mapping;
use crate::text::limits::{API_PAGES, API_RECORDS, MACHINE_VALUES};
use crate::text::{BadValue, Quoted, within_values};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HttpSettings {
    /// The first page's address, with its query.
    pub url: Endpoint,
    /// The JSONPath of a page's records. Default: the reply is the list.
    pub records: Option<JsonPath>,
    /// Default: each field under its own name.
    pub fields: Option<Fields>,
    /// The JSONPath of the next page's URL. A Link header is followed too.
    pub next: Option<JsonPath>,
    /// A file that holds a token for the Authorization header.
    pub token_file: Option<PathBuf>,
    /// What stands before the token. Default: "Bearer ".
    pub token_prefix: Option<String>,
    /// A file of the only authorities to trust, in PEM.
    pub ca_file: Option<PathBuf>,
    /// How often to ask.
    pub interval: Option<Span>,
    /// Take a list with no record as an answer. Many APIs give one to a token without rights.
    #[serde(default)]
    pub allow_empty: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint(Url);

crate::text::diagnostic::parsed!(Endpoint, |text| {
    let is_sound = |url: &Url| matches!(url.scheme(), "http" | "https") && !has_credentials(url);
    let hint =
        "write http(s)://host[:port][/path][?query], and put credentials in tokenFile".into();
    (text.parse().ok().filter(is_sound).map(Self)).ok_or(BadValue {
        problem: "this is not an API's address".into(),
        hint,
    })
});

fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

impl Settings for HttpSettings {
    fn prepare(&mut self, folder: &Path, _: bool) -> Result<Capabilities, Unsound> {
        Unsound(
            "has tokenPrefix without tokenFile",
            "name the file that holds the token",
        )
        .when(self.token_prefix.is_some() && self.token_file.is_none())?;
        self.token_file
            .iter_mut()
            .chain(&mut self.ca_file)
            .for_each(|path| *path = folder.join(&*path));
        api::check_interval(self.interval)?;
        let fields = self.fields.clone().unwrap_or_else(Fields::own);
        Ok(Capabilities {
            no_provider_ids: !fields.has(&Field::ProviderId),
            no_bootstrap_users: !fields.has(&Field::BootstrapUser),
            no_deletions: true,
            has_keys: fields.has_keys(),
            ..Capabilities::default()
        })
    }
}

pub fn reader(settings: &HttpSettings) -> Reader {
    api::reader(settings.clone(), settings.interval)
}

impl Api for HttpSettings {
    fn list<'a>(&'a mut self, http: &'a mut Http) -> BoxFuture<'a, Result<Snapshot, String>> {
        Box::pin(fetch(self, http))
    }
}

const API: Dialect = Dialect {
    explain: |body| words(body, &["message", "detail", "error"]),
    access_hint: "tokenFile must hold an unexpired token that may read the whole list, and tokenPrefix must suit it",
};

async fn fetch(settings: &HttpSettings, http: &mut Http) -> Result<Snapshot, String> {
    http.trust(settings.ca_file.as_deref()).await?;
    let token = match &settings.token_file {
        Some(path) => Some(token::read(path).await?),
        None => None,
    };
    let (mut mapping, mut snapshot) = (Mapping::new(settings.fields.clone()), Snapshot::default());
    let (mut url, mut followed) = (settings.url.0.clone(), HashSet::new());
    for _ in 0..API_PAGES {
        if !followed.insert(url.clone()) {
            return Err("the paging is broken: a page came twice".into());
        }
        let body = match &token {
            Some(token) => {
                http.get(url.clone(), &prefix(settings), token, &API)
                    .await?
            }
            None => {
                http.send(Request::new(Method::GET, url.clone()), None, &API)
                    .await?
            }
        };
        within_values(&body).map_err(|why| format!("the reply {why}; ask for smaller pages"))?;
        let page: Value =
            serde_json::from_str(body.trim_start_matches('\u{feff}')).map_err(|error| {
                format!("the reply is not a list of records in JSON: {error}; check url")
            })?;
        add(settings, &page, &mut mapping, &mut snapshot)?;
        match next_page(settings, &url, &page, &http.links)? {
            Some(next) => url = next,
            None => return finish(settings, mapping, snapshot),
        }
    }
    Err(format!(
        "the list is over the limit of {API_PAGES} pages; ask for larger ones"
    ))
}

/// YAML drops the space after a scheme unless it is quoted.
fn prefix(settings: &HttpSettings) -> String {
    let prefix = settings.token_prefix.as_deref().unwrap_or("Bearer");
    format!(
        "{prefix}{}",
        if prefix.ends_with(|c: char| c.is_ascii_alphabetic()) {
            " "
        } else {
            ""
        }
    )
}

/// Keys under which APIs say that there is more. A list that stops there would deny the machines on later pages.
const MORE: &str = "next nextlink odatanextlink nexturl nextpage nextpageurl nextpagetoken nexttoken nextcursor nextmarker \
                    nextoffset hasmore hasnext hasnextpage";

fn is_given(value: &Value) -> bool {
    !(value.is_null() || value == "" || value == false || value == 0)
}

/// The path of such a key, in any spelling and up to `depth` maps down.
fn sign_of_more(value: &Value, depth: usize) -> Option<String> {
    value.as_object()?.iter().find_map(|(key, value)| {
        let word = key
            .replace(|c: char| !c.is_ascii_alphabetic(), "")
            .to_lowercase();
        match MORE.split(' ').any(|known| known == word) && is_given(value) {
            true => Some(format!(".{key}")),
            false => Some(format!(
                ".{key}{}",
                sign_of_more(value, depth.checked_sub(1)?)?
            )),
        }
    })
}

fn next_page(
    settings: &HttpSettings,
    this: &Url,
    page: &Value,
    links: &[String],
) -> Result<Option<Url>, String> {
    let stated = settings
        .next
        .iter()
        .flat_map(|path| path.find(page))
        .find(|value| is_given(value));
    let target = match (stated, links.iter().find_map(|link| linked_next(link))) {
        (Some(Value::String(text)), _) if text.starts_with(['/', '?']) || text.contains("://") => {
            text
        }
        (Some(_), _) => {
            return Err(
                "next finds a value that is no URL; this source cannot page by numbers or cursors"
                    .into(),
            );
        }
        (None, Some(target)) => target,
        (None, None) => {
            return match sign_of_more(page, 2) {
                Some(key) => Err(format!(
                    "{} in the reply tells of another page; set next to its URL's path",
                    Quoted(key)
                )),
                None => Ok(None),
            };
        }
    };
    match this.join(target) {
        Ok(next) if next.origin() == settings.url.0.origin() && !has_credentials(&next) => {
            Ok(Some(next))
        }
        Ok(next) => Err(format!(
            "the next page is at another origin, {}, which is not followed; mend the server's or its proxy's idea of its address",
            next.origin().ascii_serialization()
        )),
        Err(error) => Err(format!("the next page's address cannot be read: {error}")),
    }
}

/// The target with the relation `next` in a Link header.
fn linked_next(header: &str) -> Option<&str> {
    let links = header.split('<').filter_map(|link| link.split_once('>'));
    let is_next = |parameter: &str| {
        let relations = parameter
            .split_once('=')
            .filter(|(name, _)| name.trim().eq_ignore_ascii_case("rel"));
        relations.is_some_and(|(_, all)| {
            all.split(['"', ' ', ','])
                .any(|one| one.eq_ignore_ascii_case("next"))
        })
    };
    links
        .into_iter()
        .find(|(_, parameters)| parameters.split(';').any(is_next))
        .map(|(target, _)| target)
}

/// Takes in the records of one page.
fn add(
    settings: &HttpSettings,
    page: &Value,
    mapping: &mut Mapping,
    snapshot: &mut Snapshot,
) -> Result<(), String> {
    let records = match &settings.records {
        Some(path) => path.records(page),
        None => JsonPath::root().records(page).filter(|_| page.is_array()),
    };
    let records = records
        .ok_or("the reply is not a list of records, or has none where records points")?
        .found;
    let before = snapshot.machines.len() + snapshot.skipped.len();
    if before + records.len() > API_RECORDS {
        return Err(too_many());
    }
    for (number, (key, record)) in (before + 1..).zip(records) {
        let (id, (machine, bad)) = (
            format!("record {number}"),
            mapping
                .read(key, record)
                .map_err(|why| why + "; set fields")?,
        );
        if machine.hostnames.len() + machine.addresses.len() + machine.networks.len()
            > MACHINE_VALUES
        {
            return Err(format!(
                "{id} has more than the limit of {MACHINE_VALUES} hostnames, addresses and networks"
            ));
        }
        let faults = Machine::named(&machine.name).err().into_iter().chain(bad);
        faults.for_each(|bad| _ = snapshot.tolerate::<()>(&id, Err(bad)));
        snapshot.warnings.truncate(MOST_WARNINGS);
        snapshot.push(machine);
    }
    Ok(())
}

/// The records have no IDs, so two of one name are two machines unless they say the same.
fn finish(
    settings: &HttpSettings,
    mapping: Mapping,
    mut snapshot: Snapshot,
) -> Result<Snapshot, String> {
    let unreadable =
        |why: &str| format!("no record in the reply can be read ({why}); check records and fields");
    match snapshot
        .warnings
        .first()
        .filter(|_| snapshot.machines.is_empty())
    {
        Some(first) => return Err(unreadable(first)),
        None if snapshot.machines.is_empty() && !settings.allow_empty => {
            return Err(api::empty_list("record"));
        }
        None => snapshot
            .warnings
            .extend(mapping.finish().map_err(|why| unreadable(&why))?),
    }
    for machines in [&mut snapshot.machines, &mut snapshot.skipped] {
        machines.sort();
        machines.dedup();
    }
    Ok(snapshot)
}
