//! One call to the API server: its deadline, and how it can fail.

use std::time::Duration;

use super::describe::describe;
use super::retry_after;

pub(super) const CALL_DEADLINE: Duration = Duration::from_secs(10);

/// A failed call to the API server.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    /// The HTTP status, if there was a reply.
    pub code: Option<u16>,
    pub retry_after: Duration,
    pub message: String,
}

impl CallError {
    /// `owed` is the wait that the reply's `Retry-After` header asked for.
    fn of(error: &kube::Error, owed: Duration) -> Self {
        let status = match error {
            kube::Error::Api(status) => Some(status),
            _ => None,
        };
        let details = status.and_then(|status| status.details.as_ref());
        let seconds = details.map_or(0, |details| details.retry_after_seconds);
        Self {
            code: status.map(|status| status.code),
            retry_after: Duration::from_secs(seconds.into())
                .max(owed)
                .min(retry_after::LONGEST),
            message: describe(error),
        }
    }

    pub fn without_reply(message: &str) -> Self {
        Self {
            code: None,
            retry_after: Duration::ZERO,
            message: message.into(),
        }
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == Some(http::StatusCode::FORBIDDEN.as_u16())
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(http::StatusCode::NOT_FOUND.as_u16())
    }

    pub fn is_conflict(&self) -> bool {
        self.code == Some(http::StatusCode::CONFLICT.as_u16())
    }
}

/// Gives one call a deadline, which stands still while a read waits as the API server asked.
pub async fn bounded<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    match retry_after::within(CALL_DEADLINE, call).await {
        Ok((Ok(value), _)) => Ok(value),
        Ok((Err(error), owed)) => Err(CallError::of(&error, owed)),
        Err(timed_out) => Err(CallError::without_reply(&timed_out.to_string())),
    }
}
