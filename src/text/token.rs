//! Whole bootstrap tokens, which people paste where only a token's ID belongs.

use super::BadValue;

/// A token is its ID, a dot, and its secret.
pub(crate) const TOKEN_ID_BYTES: usize = 6;
pub(crate) const TOKEN_SECRET_BYTES: usize = 16;

/// A line with this problem is never quoted, since no mask would fit its secret.
pub(crate) const NO_TOKEN: &str = "a bootstrapToken is neither a token nor a token's ID";

pub(crate) fn is_whole_token(text: &str) -> bool {
    text.len() == TOKEN_ID_BYTES + ".".len() + TOKEN_SECRET_BYTES && mask_tokens(text) != text
}

/// `place` is what the message calls the value.
pub(crate) fn refuse_token(place: &str, text: &str) -> Result<(), BadValue> {
    if mask_tokens(text) == text {
        return Ok(());
    }
    Err(BadValue {
        problem: format!("{place} holds a whole token, with its secret"),
        hint: "write system:bootstrap:ID, with the six characters before the dot, and replace the \
               token"
            .into(),
    })
}

/// Stars take the place of each secret, so that what follows keeps its column.
pub(crate) fn mask_tokens(text: &str) -> String {
    let mut masked = String::new();
    let mut follows_id = false;
    for piece in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        if follows_id && word.len() == TOKEN_SECRET_BYTES {
            masked += &piece.replace(word, &"*".repeat(TOKEN_SECRET_BYTES));
        } else {
            masked += piece;
        }
        follows_id = word.len() == TOKEN_ID_BYTES && piece.ends_with('.');
    }
    masked
}
