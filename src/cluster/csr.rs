//! Reads one CSR by its name.

use futures::AsyncReadExt;
use kube::{Client, Error};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{CallError, bounded};
use crate::attest::Decided;
use crate::text::limits;

pub(crate) const CSRS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
/// A CSR's name may hold any character but `/` and `%`.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(crate) fn csr_path(name: &str) -> String {
    format!("{CSRS}/{}", utf8_percent_encode(name, ESCAPED))
}

/// `None` if there is none, or if it is too large to be one of `enroll`'s: a requester chooses the
/// name.
pub(crate) async fn decided(client: &Client, name: &str) -> Result<Option<Decided>, CallError> {
    let read = async {
        let request = http::Request::get(csr_path(name))
            .body(Vec::new())
            .map_err(Error::HttpError)?;
        let reply = client.request_stream(request).await?;
        let mut json = Vec::new();
        let mut reply = std::pin::pin!(reply.take(limits::CHALLENGE_BYTES as u64 + 1));
        reply
            .read_to_end(&mut json)
            .await
            .map_err(Error::ReadEvents)?;
        (json.len() <= limits::CHALLENGE_BYTES)
            .then(|| serde_json::from_slice(&json))
            .transpose()
            .map_err(Error::SerdeError)
    };
    match bounded(read).await {
        Err(error) if error.is_not_found() => Ok(None),
        read => read,
    }
}
