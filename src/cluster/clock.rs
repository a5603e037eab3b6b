//! The API server's clock, by which every age is measured.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::Client;
use kube::client::Body;
use tokio::time::Instant;

use super::{CallError, bounded};

/// A time, and when it was so. A step of this host's clock does not move it.
#[derive(Clone, Copy)]
pub(crate) struct Clock(Timestamp, Instant);

impl Clock {
    pub(crate) fn local() -> Self {
        Self(Timestamp::now(), Instant::now())
    }

    /// Every reply has a `Date`, whatever its status. That is in whole seconds, so this host's
    /// clock is kept for as long as it agrees.
    pub(crate) async fn of(client: &Client) -> Result<Self, CallError> {
        let sent = Instant::now();
        let ask = async {
            client
                .send(
                    http::Request::get("/version")
                        .body(Body::empty())
                        .map_err(kube::Error::HttpError)?,
                )
                .await
        };
        let reply = bounded(ask).await?;
        let local = Self::local();
        let date = reply
            .headers()
            .get(http::header::DATE)
            .and_then(|date| date.to_str().ok());
        let date = date.and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        let agrees = |date: &Timestamp| {
            Duration::try_from(local.0.duration_since(*date))
                .is_ok_and(|ahead| ahead <= sent.elapsed() + Duration::from_secs(1))
        };
        Ok(date
            .filter(|date| !agrees(date))
            .map_or(local, |date| Self(date, local.1)))
    }

    pub(crate) fn now(self) -> Timestamp {
        self.at(Instant::now())
    }

    pub(crate) fn at(self, instant: Instant) -> Timestamp {
        let time = self
            .0
            .checked_add(instant.saturating_duration_since(self.1));
        time.and_then(|time| time.checked_sub(self.1.saturating_duration_since(instant)))
            .unwrap_or(self.0)
    }
}
