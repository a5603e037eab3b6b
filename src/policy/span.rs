//! Lengths of time as a policy writes them.

use std::fmt;
use std::time::Duration;

use crate::text::BadValue;

/// A length of time, written like `90s`, `1h30m` or `367d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;
const LONGEST: u64 = 36_500 * DAY;

crate::text::parsed!(Span, |text| {
    // humantime reads `5M` as five months, which nobody who writes it here means.
    let hint = "write a number and a lower-case unit, like 90s, 5m, 2h or 367d, up to 36500d";
    humantime::parse_duration(text)
        .ok()
        .filter(|length| !text.contains('M') && length.as_secs() <= LONGEST)
        .map(Self)
        .ok_or_else(|| BadValue::new(text, "a length of time", hint))
});

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0.as_secs();
        if rest == 0 {
            return write!(f, "{}ms", self.0.as_millis());
        }
        for (seconds, unit) in [(DAY, 'd'), (HOUR, 'h'), (MINUTE, 'm'), (1, 's')] {
            if rest >= seconds {
                write!(f, "{}{unit}", rest / seconds)?;
                rest %= seconds;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_print_as_they_are_written() {
        for text in ["367d", "1h30m", "500ms"] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), text);
        }
        for text in ["5", "5M", "-1s", "soon", "99999999d"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
