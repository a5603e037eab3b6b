//! Taints as a policy writes them.

use std::fmt;

use strum::{EnumString, IntoStaticStr};

use super::{LabelKey, LabelValue};
use crate::text::BadValue;

/// The key of the `NoSchedule` taint that holds a Node until it has what the policy gives it.
pub const JOIN_TAINT_KEY: &str = "csr-warden.io/joining";

/// A taint, written `key[=value]:Effect`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Taint {
    pub key: LabelKey,
    pub value: LabelValue,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumString, IntoStaticStr)]
#[strum(parse_err_ty = BadValue, parse_err_fn = unknown_effect)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Effect {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

fn unknown_effect(text: &str) -> BadValue {
    let hint = "use NoSchedule, PreferNoSchedule or NoExecute";
    BadValue::new(text, "a taint effect", hint)
}

crate::text::parsed!(Taint, |text| {
    let (pair, effect) = text
        .split_once(':')
        .ok_or_else(|| BadValue::new(text, "a taint", "write key=value:Effect or key:Effect"))?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    Ok(Self {
        key: key.parse()?,
        value: value.parse()?,
        effect: effect.parse()?,
    })
});

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.key)?;
        if !self.value.as_str().is_empty() {
            write!(f, "={}", self.value)?;
        }
        write!(f, ":{}", self.effect.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taints_print_as_they_are_written() {
        for text in ["dedicated=ingress:NoSchedule", "example.com/gpu:NoExecute"] {
            assert_eq!(text.parse::<Taint>().unwrap().to_string(), text);
        }
        for text in [
            "dedicated=ingress",
            "a=b:noschedule",
            "a=b=c:NoSchedule",
            ":NoSchedule",
        ] {
            assert!(text.parse::<Taint>().is_err(), "{text}");
        }
    }
}
