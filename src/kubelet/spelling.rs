//! Finds the known name that a wrong one was meant to be.

/// The name that `given` is but for case, punctuation and a slip or two.
pub fn nearest<'k>(given: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let given = squeezed(given);
    let allowed = ((given.len() + 1) / 5).min(2);
    let scored = known.into_iter().filter_map(|name| {
        let other = squeezed(name);
        (other.len().abs_diff(given.len()) <= allowed).then(|| (distance(&given, &other), name))
    });
    scored.filter(|(slips, _)| *slips <= allowed).min().map(|(_, name)| name)
}

fn squeezed(name: &str) -> Vec<u8> {
    name.bytes().filter(|b| !b"-_.".contains(b)).map(|b| b.to_ascii_lowercase()).collect()
}

/// Levenshtein distance.
fn distance(a: &[u8], b: &[u8]) -> usize {
    let mut row: Vec<usize> = (1..=b.len()).collect();
    for (i, x) in a.iter().enumerate() {
        let (mut diagonal, mut left) = (i, i + 1);
        for (cell, y) in row.iter_mut().zip(b) {
            left = (diagonal + usize::from(x != y)).min(left + 1).min(*cell + 1);
            diagonal = std::mem::replace(cell, left);
        }
    }
    row.last().copied().unwrap_or(a.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_forgiven_in_proportion_to_length() {
        let known = ["maxPods", "port", "v", "registryPullQPS"];
        assert_eq!(nearest("MAX_POD", known), Some("maxPods"));
        assert_eq!(nearest("registyPulQps", known), Some("registryPullQPS"));
        assert_eq!(nearest("x", known), None);
        assert_eq!(nearest("pot", known), None);
    }
}
