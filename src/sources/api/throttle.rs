//! How long a refusal asks its client to stay away.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

const UNSTATED_SECONDS: i64 = 10;
const LONGEST_SECONDS: i64 = 3600;
/// `RateLimit-Reset` is when Hetzner's whole quota is back, up to an hour away. It refills at one
/// request a second, so this long is enough for a list and leaves most of the refill to the cloud
/// controller.
const LONGEST_RESET_SECONDS: i64 = 300;

pub(super) fn quiet_time(status: StatusCode, headers: &HeaderMap, now: Timestamp) -> Duration {
    let header = |name| headers.get(name)?.to_str().ok();
    let until = |second: i64| second.saturating_sub(now.as_second());
    let retry_after = header("retry-after").and_then(|text| {
        let date = || {
            DateTimeParser::new()
                .parse_timestamp(text)
                .ok()
                .map(|date| until(date.as_second()))
        };
        text.parse().ok().or_else(date)
    });
    let reset = header("ratelimit-reset")
        .and_then(|text| text.parse().ok())
        .map(until);
    let seconds = match (retry_after, reset) {
        (Some(seconds), _) => seconds,
        _ if status != StatusCode::TOO_MANY_REQUESTS => return Duration::ZERO,
        (None, Some(seconds @ 1..)) => seconds.min(LONGEST_RESET_SECONDS),
        (None, _) => UNSTATED_SECONDS,
    };
    Duration::from_secs(seconds.clamp(1, LONGEST_SECONDS).unsigned_abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_own_wait_is_used_within_bounds() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        for (status, name, value, seconds) in [
            (429, "retry-after", "7", 7),
            (503, "retry-after", "Fri, 15 Jan 2027 08:00:45 GMT", 45),
            (429, "retry-after", "9223372036854775807", 3600),
            (429, "retry-after", "-5", 1),
            (429, "retry-after", "soon", 10),
            (429, "ratelimit-reset", "1800000020", 20),
            (429, "ratelimit-reset", "1800003600", 300),
            (429, "ratelimit-reset", "-9223372036854775808", 10),
            (500, "ratelimit-reset", "1800000020", 0),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            let quiet = quiet_time(StatusCode::from_u16(status).unwrap(), &headers, now);
            assert_eq!(quiet.as_secs(), seconds, "{status} with {name}: {value}");
        }
    }
}
