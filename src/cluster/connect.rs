use std::path::PathBuf;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use super::credentials::{Credentials, NoCredentials};
use super::retry_after;
use crate::text::{Quoted, causes, printable, quoted};

/// The API server ends each watch after this long, so a longer silence means a dead connection.
pub(super) const WATCH_SECONDS: u32 = 20;
pub(super) const CALL_DEADLINE: Duration = Duration::from_secs(10);
pub(super) const NO_CREDENTIALS: &str = "its token file or credential plugin gave no credentials";

/// Which cluster to reach. With neither option, it is found as kubectl or a pod finds it.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Target {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE", env = "CSR_WARDEN_KUBECONFIG")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, value_name = "NAME", env = "CSR_WARDEN_CONTEXT")]
    pub context: Option<String>,
}

impl Target {
    /// Reads the credentials, which the client renews by itself. Nothing is sent to the cluster yet.
    pub async fn connect(&self) -> Result<Client, String> {
        let (config, context) = self.config().await?;
        let namespace = config.default_namespace.clone();
        let credentials = Credentials::fetch(
            Self {
                context,
                ..self.clone()
            },
            config,
        )
        .await;
        let credentials = credentials.map_err(|error| error.to_string())?;
        let service = tower::service_fn(move |request| {
            let credentials = credentials.clone();
            retry_after::send(request, move |request| credentials.clone().send(request))
        });
        Ok(Client::new(service, namespace))
    }

    /// The CAs that the API server is verified against, in DER.
    pub(crate) async fn authorities(&self) -> Result<Vec<Vec<u8>>, String> {
        Ok(self.config().await?.0.root_cert.unwrap_or_default())
    }

    /// With the name of its context, unless it is the pod's.
    pub(super) async fn config(&self) -> Result<(Config, Option<String>), String> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let file = self
            .kubeconfig
            .as_ref()
            .map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let found = match file {
            Ok(file) => {
                let context = self.context.clone().or(file.current_context.clone());
                load(file, &options).await.map(|config| (config, context))
            }
            Err(error) => Err(brief(&error)),
        };
        let (mut config, context) =
            found.or_else(|why| match (&self.kubeconfig, &self.context) {
                (None, None) => (Config::incluster().map(|config| (config, None))).map_err(|_| {
                    format!("found no cluster: {why}; set --kubeconfig or KUBECONFIG")
                }),
                (Some(path), _) => Err(printable(&format!(
                    "cannot use kubeconfig {}: {why}",
                    path.display()
                ))),
                (None, Some(_)) => Err(format!("cannot use the kubeconfig: {why}")),
            })?;
        // kube would replay writes too.
        config.default_retry = false;
        config.connect_timeout = Some(CALL_DEADLINE);
        config.read_timeout = Some(Duration::from_secs(u64::from(WATCH_SECONDS) + 3));
        config.reset_reader_on_write = true;
        Ok((config, context))
    }

    /// The kubeconfig files that it stands for.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        match (
            &self.kubeconfig,
            std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()),
        ) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(list)) => std::env::split_paths(&list).collect(),
            (None, None) => {
                Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config")))
            }
        }
    }
}

async fn load(file: Kubeconfig, options: &KubeConfigOptions) -> Result<Config, String> {
    let known = match quoted(file.contexts.iter().map(|context| &context.name), "and") {
        none if none.is_empty() => "it has none".into(),
        names => format!("it has {names}"),
    };
    Config::from_custom_kubeconfig(file, options)
        .await
        .map_err(|error| match error {
            KubeconfigError::LoadContext(name) => {
                format!("there is no context {} ({known})", Quoted(name))
            }
            KubeconfigError::CurrentContextNotSet => {
                format!("no context is current, so give --context ({known})")
            }
            other => brief(&other),
        })
}

/// A parse error quotes the file, and a credential plugin's error its output: either may hold a token.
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
        kube::Error::Api(status) if status.code == 401 => {
            "the API server does not accept the credentials, which may have expired (401)".into()
        }
        kube::Error::Api(status) => crate::text::clip(
            printable(&format!("{} ({})", status.message, status.code)),
            500,
        ),
        kube::Error::Service(cause) if cause.is::<NoCredentials>() => cause.to_string(),
        _ => format!("cannot reach the API server: {}", brief(error)),
    }
}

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

/// How much a call may bring.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Expected {
    #[default]
    Little,
    /// A connection keeps the buffer that its largest reply needed, so this one is not used again.
    Much,
}

impl Expected {
    pub fn of<B>(self, mut request: http::Request<B>) -> http::Request<B> {
        if self == Self::Much {
            request.headers_mut().insert(
                http::header::CONNECTION,
                http::HeaderValue::from_static("close"),
            );
        }
        request
    }
}

/// Gives one call a deadline, which stands still while a read waits as the API server asked.
pub async fn bounded<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    match retry_after::within(CALL_DEADLINE, call).await {
        Some((Ok(value), _)) => Ok(value),
        Some((Err(error), owed)) => {
            let status = if let kube::Error::Api(status) = &error {
                Some(status)
            } else {
                None
            };
            let seconds = status
                .and_then(|s| s.details.as_ref())
                .map_or(0, |d| d.retry_after_seconds);
            Err(CallError {
                code: status.map(|status| status.code),
                retry_after: Duration::from_secs(seconds.into())
                    .max(owed)
                    .min(retry_after::LONGEST),
                message: describe(&error),
            })
        }
        None => Err(CallError::without_reply(
            "the API server did not answer in time",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refused_credentials_are_named_as_the_cause() {
        let status = serde_json::from_str(r#"{"message": "Unauthorized", "code": 401}"#).unwrap();
        assert!(describe(&kube::Error::Api(status)).ends_with("which may have expired (401)"));
    }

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
