//! Whole bootstrap tokens, which people paste where only a token's ID belongs.

/// A token is its ID, a dot, and its secret.
const ID_BYTES: usize = 6;
const SECRET_BYTES: usize = 16;

pub(crate) fn holds_token(text: &str) -> bool {
    mask_tokens(text) != text
}

/// Stars take the place of each secret, so that what follows keeps its column.
pub(crate) fn mask_tokens(text: &str) -> String {
    let mut masked = String::new();
    let mut follows_id = false;
    for piece in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        if follows_id && word.len() == SECRET_BYTES {
            masked += &piece.replace(word, &"*".repeat(SECRET_BYTES));
        } else {
            masked += piece;
        }
        follows_id = word.len() == ID_BYTES && piece.ends_with('.');
    }
    masked
}
