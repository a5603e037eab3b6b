//! What a document says, around its records, of records that it does not hold. A first page that
//! passed for the whole list would deny the machines on later pages, and free their addresses.
//!
//! Keys compare in lower case, and by their letters and digits alone.

use std::fmt;

use crate::policy::RecordList;
use crate::text::document::Value;
use crate::text::{Quoted, clip};

/// After `next`, these make a key that leads to the next page.
const NEXT_NOUNS: [&str; 12] = [
    "page", "url", "uri", "href", "link", "token", "cursor", "marker", "offset", "start", "batch",
    "records",
];
/// Other keys that do.
const CONTINUATION_KEYS: [&str; 5] = [
    "continue",
    "continuationtoken",
    "remainingitemcount",
    "truncated",
    "istruncated",
];
/// These say whether there is another page, and whether this is the last.
const HAS_MORE_KEYS: [&str; 6] = [
    "more",
    "hasmore",
    "hasmorepages",
    "hasmoreresults",
    "hasnext",
    "hasnextpage",
];
const IS_LAST_KEYS: [&str; 3] = ["islast", "islastpage", "last"];
/// After `total`, these make a key that counts the whole list's records.
const TOTAL_NOUNS: [&str; 15] = [
    "",
    "count",
    "size",
    "items",
    "itemcount",
    "records",
    "recordcount",
    "results",
    "availableresults",
    "entries",
    "elements",
    "rows",
    "hits",
    "objects",
    "matches",
];
/// These count the records that a search selects, and so go before a total of all.
const SUBTOTAL_KEYS: [&str; 5] = [
    "subtotal",
    "filteredcount",
    "recordsfiltered",
    "totalfiltercount",
    "totalmatching",
];
/// These count the whole list's records in some APIs, and one page's in others.
const COUNT_KEYS: [&str; 6] = [
    "count",
    "itemcount",
    "recordcount",
    "resultcount",
    "numresults",
    "numfound",
];
const PAGES_KEYS: [&str; 6] = [
    "pages",
    "totalpages",
    "pagecount",
    "numpages",
    "numberofpages",
    "lastpage",
];
/// A count in any other map beside the records counts something else.
const ENVELOPE_KEYS: [&str; 12] = [
    "meta",
    "metadata",
    "responsemetadata",
    "pagination",
    "paging",
    "pager",
    "page",
    "pageinfo",
    "resultinfo",
    "info",
    "cursors",
    "view",
];
/// How many maps off the way to the records a key is looked for.
const DEPTH: usize = 2;
const KEY_BYTES: usize = 100;

/// A number, with the key or the header under which it stands.
#[derive(Clone, Debug)]
pub(crate) struct Count {
    pub place: String,
    pub value: usize,
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {}", Quoted(&self.place), self.value)
    }
}

/// Why a list is not whole.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Incomplete {
    #[error("{} tells of another page", Quoted(.0))]
    NextPage(String),
    #[error("{total}, but the list ends after {read}")]
    Records { total: Count, read: usize },
    #[error("{total}, but the list ends on page {read}")]
    Pages { total: Count, read: usize },
}

#[derive(Default)]
pub(super) struct Envelope {
    /// The key that tells of another page.
    pub next: Option<String>,
    /// The same, from a map that may be about something else.
    far_next: Option<String>,
    /// A flag says that this page is the last.
    pub is_last: bool,
    /// The key that would lead to the next page is empty.
    pub has_empty_next: bool,
    /// Of records.
    pub total: Option<Count>,
    pub pages: Option<Count>,
    /// Foreman's `total` counts what its search leaves out too, and its `subtotal` does not.
    has_subtotal: bool,
    /// How many records the document holds. In a file, a count may take in the lists beside them.
    held: usize,
    /// A reply is made for paging, so it may tell of the next page anywhere. A file is not.
    is_reply: bool,
    /// The key of their list, without its plural's `s`.
    noun: String,
}

impl Envelope {
    pub(super) fn of_file(list: &RecordList) -> Self {
        let way = list.way_to_page();
        let mut envelope = Self::around(&way, list.held(), false);
        // The members of a list at the top may be racks as well as pages, with totals of their own.
        let is_in_list = way.first().is_some_and(|root| root.is_list());
        if is_in_list && !envelope.has_empty_next && envelope.noun != "result" {
            envelope.total = None;
        }
        envelope
    }

    /// `way` leads from the reply's root to what holds its records.
    pub(super) fn of_reply(way: &[Value], held: usize) -> Self {
        Self::around(way, held, true)
    }

    fn around(way: &[Value], held: usize, is_reply: bool) -> Self {
        let list_key = way.last().map_or("", |list| list.key());
        let mut envelope = Self {
            held: held + if is_reply { 0 } else { records_beside(way) },
            is_reply,
            noun: squeezed(list_key).trim_end_matches('s').into(),
            ..Self::default()
        };
        let mut path = String::new();
        for (map, inner) in way.iter().zip(way.iter().skip(1)) {
            for (key, member) in map.entries() {
                if member.id() != inner.id() {
                    envelope.visit(&path, key, member, DEPTH, true);
                }
            }
            path = joined(&path, inner.key());
        }
        // The records are the root's members, but some of those may be no records.
        if let [root] = way
            && is_reply
        {
            for (key, member) in root.entries() {
                if is_envelope(key) || !member.is_map() {
                    envelope.visit("", key, member, DEPTH, true);
                }
            }
        }
        envelope
    }

    /// Such as `X-Total-Count`, or PostgREST's `Content-Range: 0-24/3573`.
    pub(super) fn take_header(&mut self, name: &str, value: &str) {
        let key = ["x-", "wp-", "pagination-"]
            .iter()
            .fold(name, |key, prefix| key.trim_start_matches(prefix));
        match squeezed(key).as_str() {
            "contentrange" if value.starts_with("bytes") => {}
            "totalsize" => {}
            "contentrange" | "records" => self.take_count(name, "total", value.rsplit('/').next()),
            word if leads_to_next(word) || HAS_MORE_KEYS.contains(&word) => {
                self.take_next(name, word, is_given_text(value));
            }
            word => self.take_count(name, word, Some(value)),
        }
    }

    /// The key that tells of another page, wherever it stands.
    pub(super) fn any_next(&self) -> Option<&String> {
        self.next.as_ref().or(self.far_next.as_ref())
    }

    pub(super) fn forget_next(&mut self) {
        self.next = None;
        self.far_next = None;
    }

    /// For a document whose numbers, and whose other maps, are about something else.
    pub(super) fn forget_counts(&mut self) {
        self.total = None;
        self.pages = None;
        self.far_next = None;
    }

    /// For a document after which no other is read.
    pub(super) fn check_whole(&self, records: usize, pages: usize) -> Result<(), Incomplete> {
        if let Some(key) = self.any_next() {
            return Err(Incomplete::NextPage(key.clone()));
        }
        if let Some(total) = self.total.clone().filter(|total| total.value > records) {
            return Err(Incomplete::Records {
                total,
                read: records,
            });
        }
        if let Some(total) = self.pages.clone().filter(|total| total.value > pages) {
            return Err(Incomplete::Pages { total, read: pages });
        }
        Ok(())
    }

    /// `is_near` is for a value beside the records, or in a map such as `meta` there.
    fn visit(&mut self, path: &str, key: &str, value: Value, depth: usize, is_near: bool) {
        if key.len() > KEY_BYTES || !(is_near || self.is_reply) {
            return;
        }
        let place = joined(path, key);
        let word = squeezed(key);
        // A map called `next` beside the records is more likely a group of that name.
        let is_link = value.get("href").or(value.get("url")).is_some();
        let is_group =
            word == "next" && value.is_map() && !is_link && depth == DEPTH && !self.is_reply;
        let tells_of_next = leads_to_next(&word) || HAS_MORE_KEYS.contains(&word.as_str());
        if tells_of_next && !is_near {
            if is_given(value) {
                self.far_next.get_or_insert_with(|| place.clone());
            }
        } else if tells_of_next && !is_group {
            self.take_next(&place, &word, is_given(value));
        } else if word.ends_with("links") && value.items().any(is_link_to_next) {
            self.take_next(&place, &word, true);
        } else if is_near && IS_LAST_KEYS.contains(&word.as_str()) {
            if let Some(is_last) = value.as_bool() {
                self.take_next(&place, "hasmore", !is_last);
            }
        } else if is_near {
            // Elasticsearch writes `total: {value: 45}`.
            let number = value
                .get("value")
                .filter(|_| word == "total" && self.is_reply);
            self.take_count(&place, &word, number.unwrap_or(value).as_written());
        }
        if depth > 0 {
            let is_near = is_near && is_envelope(key);
            for (key, member) in value.entries() {
                self.visit(&place, key, member, depth - 1, is_near);
            }
        }
    }

    fn take_next(&mut self, place: &str, word: &str, is_given: bool) {
        if is_given {
            self.next.get_or_insert_with(|| place.into());
        } else if HAS_MORE_KEYS.contains(&word) {
            self.is_last = true;
        } else if word.starts_with("next") && !word.ends_with("cursor") {
            self.has_empty_next = true;
        }
    }

    fn take_count(&mut self, place: &str, word: &str, text: Option<&str>) {
        let Some(value) = text.and_then(|text| text.parse().ok()) else {
            return;
        };
        let count = Some(Count {
            place: place.into(),
            value,
        });
        let is_own_noun = |noun: &str| noun.trim_end_matches('s') == self.noun;
        let after_total = word.strip_prefix("total");
        let is_total = word.ends_with("odatacount")
            || after_total.is_some_and(|noun| TOTAL_NOUNS.contains(&noun) || is_own_noun(noun));
        let is_count =
            COUNT_KEYS.contains(&word) || word.strip_suffix("count").is_some_and(is_own_noun);
        let is_highest = self.total.as_ref().is_none_or(|total| value > total.value);

        if PAGES_KEYS.contains(&word) {
            self.pages = count;
        } else if SUBTOTAL_KEYS.contains(&word) {
            self.has_subtotal = true;
            self.total = count;
        } else if (is_total || (is_count && value > self.held)) && is_highest && !self.has_subtotal
        {
            self.total = count;
        }
    }
}

/// How many records the other lists have that stand beside these.
fn records_beside(way: &[Value]) -> usize {
    let [.., parent, list] = way else {
        return 0;
    };
    let others = parent
        .entries()
        .filter(|(_, other)| other.id() != list.id());
    let lists = others.filter(|(key, other)| {
        other.is_list() && other.items().all(Value::is_map) && !is_envelope(key)
    });
    lists.map(|(_, other)| other.len()).sum()
}

/// Without a namespace such as `hydra:`.
fn squeezed(key: &str) -> String {
    let kept = key
        .rsplit(':')
        .next()
        .unwrap_or(key)
        .chars()
        .filter(char::is_ascii_alphanumeric);
    kept.map(|c| c.to_ascii_lowercase()).collect()
}

fn joined(path: &str, key: &str) -> String {
    if key.is_empty() {
        return path.into();
    }
    format!("{path}.{}", clip(key.into(), KEY_BYTES))
}

fn is_envelope(key: &str) -> bool {
    let word = squeezed(key);
    ENVELOPE_KEYS.contains(&word.as_str()) || word.ends_with("links")
}

fn leads_to_next(word: &str) -> bool {
    let is_paging = |rest: &str| rest.is_empty() || NEXT_NOUNS.iter().any(|n| rest.starts_with(n));
    word.strip_prefix("next").is_some_and(is_paging)
        || word.ends_with("nextlink")
        || CONTINUATION_KEYS.contains(&word)
}

fn is_link_to_next(link: Value) -> bool {
    link.get("rel").and_then(Value::as_str) == Some("next")
}

/// Whether it is anything but null, false, zero or empty.
pub(super) fn is_given(value: Value) -> bool {
    if value.is_list() || value.is_map() {
        return value.members().any(is_given);
    }
    match value.as_written() {
        Some(text) => is_given_text(text),
        None => value.as_bool() == Some(true),
    }
}

fn is_given_text(text: &str) -> bool {
    let nothing = ["", "0", "false", "null", "none"];
    !nothing.iter().any(|word| word.eq_ignore_ascii_case(text))
}
