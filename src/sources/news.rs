//! What a source that is being followed tells the controller.

use tokio::time::Instant;

use crate::model::Snapshot;

#[derive(Clone)]
pub(crate) enum News {
    /// The whole list, or one printable line that says why there is none.
    Answer(Result<Snapshot, String>),
    /// Its last answer, or failure, still held at `as_of`, and no other is due before `due`.
    Current { as_of: Instant, due: Instant },
    /// Its budget pays for another list, for a bootstrap, at this time.
    Affordable(Instant),
}
