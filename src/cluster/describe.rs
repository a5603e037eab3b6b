//! Turns kube's errors into single lines that hold no secret.

use http::{StatusCode, Uri};
use kube::config::KubeconfigError;
use kube::core::Status;

use crate::text::{causes, clip, printable};

pub(super) const NO_CREDENTIALS: &str = "its token file or credential plugin gave no credentials";
/// Where a message from the API server is cut off.
const LONGEST_MESSAGE: usize = 500;

/// It holds no token, and nothing that a plugin or an issuer said.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot use the cluster's credentials: {0}")]
pub(super) struct NoCredentials(pub String);

/// A call that got no reply. The controller may talk to several API servers.
#[derive(Debug, thiserror::Error)]
#[error("cannot reach the API server at {server}: {why}")]
pub(super) struct Unreachable {
    server: String,
    why: String,
}

pub(super) fn unreachable(server: &Uri, error: &kube::Error) -> kube::Error {
    let unreachable = Unreachable {
        server: host_and_port(server),
        why: brief(error),
    };
    kube::Error::Service(unreachable.into())
}

pub(super) fn unauthorized(server: &Uri) -> kube::Error {
    let message = format!(
        "the API server at {} does not accept the credentials, which may have expired",
        host_and_port(server)
    );
    let status = Status::failure(&message, "Unauthorized");
    kube::Error::Api(status.with_code(StatusCode::UNAUTHORIZED.as_u16()).boxed())
}

/// The URL without any password that is in it.
pub(crate) fn host_and_port(server: &Uri) -> String {
    let authority = server
        .authority()
        .map_or("", |authority| authority.as_str());
    printable(authority.rsplit('@').next().unwrap_or_default())
}

/// A parse error quotes the file, and a credential plugin's error its output: either may hold a
/// token.
pub(super) fn brief(error: &(dyn std::error::Error + 'static)) -> String {
    let mut chain = std::iter::successors(Some(error), |error| error.source());
    if matches!(error.downcast_ref(), Some(KubeconfigError::Parse(_))) {
        "it is not a valid kubeconfig".into()
    } else if let Some(KubeconfigError::ReadConfig(cause, path)) = error.downcast_ref() {
        printable(&format!("cannot read {}: {cause}", path.display()))
    } else if chain.any(|cause| cause.is::<kube::client::AuthError>()) {
        NO_CREDENTIALS.into()
    } else {
        causes(error).replacen("ServiceError: client error (Connect): ", "", 1)
    }
}

/// One printable line for a failed call.
pub(super) fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => clip(
            printable(&format!("{} ({})", status.message, status.code)),
            LONGEST_MESSAGE,
        ),
        kube::Error::Service(cause) if cause.is::<NoCredentials>() || cause.is::<Unreachable>() => {
            cause.to_string()
        }
        _ => format!("cannot reach the API server: {}", brief(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_credential_plugin_printed_is_never_repeated() {
        let out = std::process::Command::new("sh")
            .args(["-c", "echo s3cret; exit 1"])
            .output()
            .unwrap();
        let failure = || kube::client::AuthError::AuthExecRun {
            cmd: "plugin".into(),
            out: out.clone().into(),
        };
        assert!(failure().to_string().contains("s3cret"));
        for error in [
            kube::Error::Auth(failure()),
            kube::Error::Service(failure().into()),
        ] {
            assert!(
                describe(&error)
                    .ends_with(": its token file or credential plugin gave no credentials")
            );
        }
    }
}
