//! Finds the page after each, and checks that the pages add up to the whole list.

use std::collections::HashSet;
use std::sync::Arc;

use reqwest::Url;

use super::fingerprint;
use crate::model::{Machine, digest};
use crate::policy::source::{HttpSettings, Paging, Total, has_credentials};
use crate::policy::{RecordList, Search};
use crate::sources::api::error::ListError;
use crate::sources::api::reply::Reply;
use crate::sources::envelope::{Count, Envelope, Incomplete, is_given};
use crate::text::document::{Document, Value};
use crate::text::limits::{API_PAGES, API_RECORDS};

#[derive(Debug, thiserror::Error)]
enum PagingError {
    #[error(
        "next finds a value that is no URL; for a cursor or a page's number, set paging.cursor"
    )]
    NextIsNoUrl,
    #[error("next finds a list or a map, and not a cursor")]
    NextIsNoCursor,
    #[error(
        "the next page is at another origin, {0}, which is not followed; mend the server's or its \
         proxy's idea of its address"
    )]
    NextElsewhere(String),
    #[error("the next page's address cannot be read: {0}")]
    NextUnreadable(url::ParseError),
    #[error("total finds no number in the reply")]
    NoTotal,
    #[error("the list changed while it was read: {now}, and was {before}")]
    TotalChanged { now: Count, before: usize },
    #[error("{0} in the reply; set next or paging")]
    NextNotFollowed(Incomplete),
    #[error("{0}; set next or paging, or else total if that counts something else")]
    EndedEarly(Incomplete),
}

impl From<PagingError> for ListError {
    fn from(error: PagingError) -> Self {
        Self::of_kind(error)
    }
}

pub(super) struct Pager<'s> {
    settings: &'s HttpSettings,
    /// How many have been read.
    pub pages: usize,
    /// The records so far, before any filter, and how many of them an earlier page had too.
    held: usize,
    repeated: usize,
    /// The members of the lists that hold them, which may be racks, say.
    outer: usize,
    total: Option<Count>,
    /// The first page's total was its own length, and so may count one page.
    doubts_total: bool,
    seen_urls: HashSet<u64>,
    seen_records: HashSet<u64>,
    /// The fingerprints of its machines.
    last_page: Vec<u64>,
}

impl<'s> Pager<'s> {
    pub(super) fn new(settings: &'s HttpSettings) -> Self {
        Self {
            settings,
            pages: 0,
            held: 0,
            repeated: 0,
            outer: 0,
            total: None,
            doubts_total: false,
            seen_urls: HashSet::new(),
            seen_records: HashSet::new(),
            last_page: Vec::new(),
        }
    }

    /// Takes note of the page at `url`, and gives the address of the next.
    pub(super) fn turn<'d>(
        &mut self,
        url: &Url,
        reply: &'d Reply<Document>,
        list: &RecordList<'d>,
        machines: &[Arc<Machine>],
        search: &mut Search<'d>,
    ) -> Result<Option<Url>, ListError> {
        let was_making_sure = self.is_making_sure();
        self.pages += 1;
        self.seen_urls.insert(digest(url));
        if let Err(repeated) = self.count_records(list, machines) {
            return if was_making_sure {
                Ok(None)
            } else {
                Err(repeated)
            };
        }
        let mut envelope = reply.envelope(&list.way_to_page(), list.held());
        self.take_total(&mut envelope, search)?;

        let mut stated = None;
        if let Some(path) = &self.settings.next {
            let found = search.find(path, search.root())?;
            stated = found.into_iter().find(|value| is_given(*value));
        }
        let on_page = list.paged().map_or(0, Value::len);
        self.outer += on_page;
        let next = match &self.settings.paging {
            None => self.by_link(url, stated, reply)?,
            Some(Paging::Cursor(name)) => by_cursor(url, name, stated, &envelope, on_page)?,
            Some(_) if on_page == 0 || !self.expects_more(&envelope) => None,
            Some(Paging::Number(name)) => Some(advanced(url, name, 1)),
            Some(Paging::Offset(name)) => Some(advanced(url, name, on_page)),
        };

        let Some(next) = next else {
            // Some APIs link to a next page for ever, and end the list with an empty one.
            if self.settings.paging.is_some() && self.pages > 1 && on_page == 0 {
                envelope.forget_next();
            }
            return match envelope.check_whole(self.held - self.repeated, self.pages) {
                Ok(()) => Ok(None),
                Err(why @ Incomplete::NextPage(_)) => Err(PagingError::NextNotFollowed(why).into()),
                Err(why) => Err(PagingError::EndedEarly(why).into()),
            };
        };
        if self.seen_urls.contains(&digest(&next)) {
            return Err(came_twice());
        }
        if self.pages == API_PAGES {
            let advice = "ask for larger ones";
            return Err(ListError::TooManyPages { advice });
        }
        Ok(Some(next))
    }

    /// Whether the page to be asked for probably does not exist. For such a page, some servers answer
    /// with an error, and some with their last page.
    pub(super) fn is_making_sure(&self) -> bool {
        self.doubts_total && self.pages == 1
    }

    /// A record that comes again has taken another's place, so it must not count towards the total.
    fn count_records(
        &mut self,
        list: &RecordList,
        machines: &[Arc<Machine>],
    ) -> Result<(), ListError> {
        let records = list.paged().into_iter().flat_map(Value::members);
        let hashes = Vec::from_iter(records.map(digest));
        let is_seen = |hash: &&u64| self.seen_records.contains(hash);
        let repeated = hashes.iter().filter(is_seen).count();
        // A server that does not know the parameter gives its first page each time. If some value in
        // it changes, such as an age, the page is still known by its machines.
        let page = Vec::from_iter(machines.iter().map(|machine| fingerprint(machine)));
        let has_same_records = repeated > 0 && repeated == hashes.len();
        let has_same_machines = !page.is_empty() && page == self.last_page;
        if self.settings.paging.is_some() && (has_same_records || has_same_machines) {
            return Err(came_twice());
        }
        self.last_page = page;
        self.held += list.held();
        self.repeated += repeated.min(list.held());
        let room = API_RECORDS.saturating_sub(self.seen_records.len());
        self.seen_records.extend(hashes.into_iter().take(room));
        Ok(())
    }

    /// Afterwards the envelope has the list's total, even if only an earlier page told it.
    fn take_total(
        &mut self,
        envelope: &mut Envelope,
        search: &mut Search,
    ) -> Result<(), ListError> {
        match &self.settings.total {
            None => {
                let counts = matches!(
                    self.settings.paging,
                    Some(Paging::Number(_) | Paging::Offset(_))
                );
                let total = envelope.total.as_ref().map(|total| total.value);
                self.doubts_total |= counts && self.pages == 1 && total == Some(self.held);
                if self.doubts_total {
                    envelope.total = None;
                }
            }
            Some(Total::None) => envelope.forget_counts(),
            Some(Total::At(path)) => {
                let found = search.find(path, search.root())?;
                let value = found
                    .first()
                    .and_then(|total| total.as_written()?.parse().ok());
                envelope.total = Some(Count {
                    place: "total".into(),
                    value: value.ok_or(PagingError::NoTotal)?,
                });
            }
        }
        match (&self.total, envelope.total.clone()) {
            (Some(before), Some(now)) if before.value != now.value => {
                let before = before.value;
                return Err(PagingError::TotalChanged { now, before }.into());
            }
            (Some(before), None) => envelope.total = Some(before.clone()),
            (_, now) => self.total = now,
        }
        Ok(())
    }

    /// Where nothing tells, only an empty page ends the list: a short one may have been capped.
    fn expects_more(&self, envelope: &Envelope) -> bool {
        match (envelope.any_next(), &envelope.total, &envelope.pages) {
            (Some(_), _, _) => true,
            (None, Some(total), _) => self.outer < total.value,
            // Where pages count from 0, the number may be the last one's, or how many there are.
            (None, None, Some(pages)) if self.counts_from_zero() => self.pages <= pages.value,
            (None, None, Some(pages)) => self.pages < pages.value,
            (None, None, None) => !envelope.is_last && !envelope.has_empty_next,
        }
    }

    fn counts_from_zero(&self) -> bool {
        let Some(Paging::Number(name)) = &self.settings.paging else {
            return false;
        };
        Paging::position(&self.settings.url.0, name) == Some(0)
    }

    fn by_link(
        &self,
        current: &Url,
        stated: Option<Value>,
        reply: &Reply<Document>,
    ) -> Result<Option<Url>, PagingError> {
        let target = match stated.map(Value::as_str) {
            Some(Some(text)) if text.starts_with(['/', '?']) || text.contains("://") => text.into(),
            Some(_) => return Err(PagingError::NextIsNoUrl),
            None => match reply.linked_next() {
                Some(target) => target,
                None => return Ok(None),
            },
        };
        let next = current.join(&target).map_err(PagingError::NextUnreadable)?;
        // The token goes with each request, so it must not follow a link to another server.
        if next.origin() != self.settings.url.0.origin() || has_credentials(&next) {
            let origin = next.origin().ascii_serialization();
            return Err(PagingError::NextElsewhere(origin));
        }
        Ok(Some(next))
    }
}

fn came_twice() -> ListError {
    ListError::BrokenPaging("a page came twice".into())
}

/// The last page may have a cursor too, beside a flag that says that it is the last.
fn by_cursor(
    current: &Url,
    name: &str,
    cursor: Option<Value>,
    envelope: &Envelope,
    on_page: usize,
) -> Result<Option<Url>, PagingError> {
    let Some(cursor) = cursor else {
        return Ok(None);
    };
    let cursor = cursor.as_written().ok_or(PagingError::NextIsNoCursor)?;
    let next = with_parameter(current, name, cursor);
    let is_last = envelope.is_last && envelope.next.is_none();
    if is_last || (on_page == 0 && next == *current) {
        return Ok(None);
    }
    Ok(Some(next))
}

fn advanced(current: &Url, name: &str, step: usize) -> Url {
    let now = Paging::position(current, name).unwrap_or(0);
    with_parameter(current, name, &now.saturating_add(step).to_string())
}

/// The other parameters stay as they were written.
fn with_parameter(url: &Url, name: &str, value: &str) -> Url {
    let is_other = |pair: &&str| {
        let mut decoded = form_urlencoded::parse(pair.as_bytes());
        decoded.next().is_some_and(|(key, _)| key != name)
    };
    let pairs = url.query().unwrap_or_default().split('&');
    let others = Vec::from_iter(pairs.filter(is_other)).join("&");
    let mut next = url.clone();
    next.set_query(Some(&others));
    next.query_pairs_mut().append_pair(name, value);
    next
}
