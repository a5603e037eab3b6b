//! Finds the known name that a wrong one was meant to be.

/// The name that `given` is but for case, punctuation and a typo or two.
pub fn nearest<'k>(given: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let given = squeezed(given);
    let allowed = ((given.len() + 1) / 5).min(2);
    let wanted = letters(&given);
    let scored = known.into_iter().filter_map(|name| {
        // A typo adds or removes at most two distinct letters, which rules out most names cheaply.
        let close = (letters(name.as_bytes()) ^ wanted).count_ones() as usize <= 2 * allowed;
        let other = close
            .then(|| squeezed(name))
            .filter(|other| other.len().abs_diff(given.len()) <= allowed)?;
        Some((strsim::generic_levenshtein(&given, &other), name))
    });
    scored
        .filter(|(typos, _)| *typos <= allowed)
        .min()
        .map(|(_, name)| name)
}

fn squeezed(name: &str) -> Vec<u8> {
    name.bytes()
        .filter(|b| !b"-_.".contains(b))
        .map(|b| b.to_ascii_lowercase())
        .collect()
}

/// A bit for each letter that occurs.
fn letters(name: &[u8]) -> u32 {
    name.iter()
        .filter(|byte| byte.is_ascii_alphabetic())
        .fold(0, |set, byte| set | 1 << (byte % 32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typos_are_forgiven_in_proportion_to_length() {
        let known = ["maxPods", "port", "v", "registryPullQPS"];
        assert_eq!(nearest("MAX_POD", known), Some("maxPods"));
        assert_eq!(nearest("registyPulQps", known), Some("registryPullQPS"));
        assert_eq!(nearest("x", known), None);
        assert_eq!(nearest("pot", known), None);
    }
}
