//! Finds the known name that a wrong one was meant to be.

const MOST_TYPOS: usize = 2;
/// A name may have one typo for each so many characters.
const CHARS_PER_TYPO: usize = 5;

/// The name that `given` is but for case, punctuation and a typo or two.
pub(crate) fn nearest<'k>(
    given: &str,
    known: impl IntoIterator<Item = &'k str>,
) -> Option<&'k str> {
    let given = squeezed(given);
    let given_letters = letters(&given);
    let allowed = ((given.len() + 1) / CHARS_PER_TYPO).min(MOST_TYPOS);
    let mut close = Vec::new();
    for name in known {
        // A typo adds or removes at most two distinct letters, which rules out most names cheaply.
        let differing_letters = (letters(name.as_bytes()) ^ given_letters).count_ones() as usize;
        if differing_letters > 2 * allowed {
            continue;
        }
        let other = squeezed(name);
        if other.len().abs_diff(given.len()) > allowed {
            continue;
        }
        let typos = strsim::generic_levenshtein(&given, &other);
        if typos <= allowed {
            close.push((typos, name));
        }
    }
    close.into_iter().min().map(|(_, name)| name)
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
