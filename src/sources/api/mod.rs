//! The one reader for the kinds of source that are asked over HTTP.

pub mod http;
pub mod records;
mod schedule;
mod throttle;
pub mod token;
mod url;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use self::http::Http;
use self::schedule::Schedule;
pub use self::url::Url;
use super::{News, Reader};
use crate::model::Snapshot;
use crate::policy::{Span, Unsound};
use crate::text::{clip, printable};

/// For all the pages of one list together.
pub const LIST_DEADLINE: Span = Span(Duration::from_secs(300));

pub struct ApiSource {
    api: Box<dyn Api>,
    interval: Option<Span>,
    http: Http,
}

/// What differs from one API to the next.
pub trait Api: Send + Sync {
    fn list<'a>(&'a mut self, http: &'a mut Http) -> BoxFuture<'a, Result<Snapshot, String>>;
}

pub fn reader(api: impl Api + 'static, interval: Option<Span>) -> Reader {
    Reader::Api(ApiSource {
        api: Box::new(api),
        interval,
        http: Http::default(),
    })
}

pub(crate) fn check_interval(interval: Option<Span>) -> Result<(), Unsound> {
    Unsound(
        "has an interval under 100ms",
        "lengthen it, or leave the key out",
    )
    .when(interval.is_some_and(|interval| interval.0 < Duration::from_millis(100)))
}

pub(crate) fn empty_list(what: &str) -> String {
    format!(
        "the list has no {what}, which can also be the answer to a token that may not read them; if there really is \
         none, set allowEmpty: true"
    )
}

impl ApiSource {
    /// The whole list, or one printable line that says what is wrong.
    pub(crate) async fn read(&mut self) -> Result<Snapshot, String> {
        timeout(LIST_DEADLINE.0, self.api.list(&mut self.http))
            .await
            .unwrap_or_else(|_| Err(format!("the list was not complete after {LIST_DEADLINE}")))
            .map_err(|problem| clip(printable(&self.http.redact(&problem)), 800))
            .map(|mut snapshot| {
                snapshot
                    .warnings
                    .iter_mut()
                    .for_each(|warning| *warning = self.http.redact(warning));
                snapshot
            })
    }

    /// Fetches at once, then each interval, and early after a `nudge`. Never returns.
    pub(crate) async fn follow(mut self, nudge: Arc<Notify>, publish: impl Fn(News)) {
        let mut schedule = Schedule::new(self.interval.map(|span| span.0), Instant::now());
        loop {
            let (as_of, answer, ended) = (Instant::now(), self.read().await, Instant::now());
            let next = schedule.after(answer.is_ok(), self.http.take_usage(), ended);
            publish(News::Answer(answer));
            publish(News::Current {
                as_of,
                due: as_of + (next.due - ended),
            });
            // `Notify` keeps a nudge that came during the fetch, which may have missed that machine.
            if timeout_at(next.due, nudge.notified()).await.is_ok() {
                sleep_until(next.earliest).await;
                // The coming fetch answers the nudges that arrived meanwhile too.
                nudge.notified().now_or_never();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polling_can_be_spawned_before_its_files_exist() {
        let kind = r#"{"hetzner": {"tokenFile": "absent", "url": "http://127.0.0.1:1"}}"#;
        let kind: crate::sources::kinds::SourceKind = serde_json::from_str(kind).unwrap();
        let crate::sources::Reader::Api(source) = kind.reader() else {
            panic!("it is no API")
        };
        let (sender, mut news) = tokio::sync::mpsc::unbounded_channel();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.spawn(source.follow(Arc::default(), move |news| _ = sender.send(news)));
        let Some(News::Answer(Err(problem))) = runtime.block_on(news.recv()) else {
            panic!("it did not fail")
        };
        assert!(
            problem.starts_with("cannot read tokenFile absent: "),
            "{problem}"
        );
    }
}
