//! Keeps a client's credentials fresh. They are fetched again shortly before they expire, after a 401,
//! and when their Secret changes.

mod exec_plugin;
mod oidc;
mod rewrite;

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Request, Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use kube::config::{AuthInfo, ExecInteractiveMode};
use kube::{Client, Config};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout};
use tracing::{debug, warn};

use super::call::CALL_DEADLINE;
use super::describe::{NoCredentials, brief, unauthorized, unreachable};
use super::{Target, transport};
use exec_plugin::PluginFailed;
use oidc::OidcError;

/// Long enough for a person to log in.
const LOGIN_DEADLINE: Duration = Duration::from_secs(300);
/// A renewal that hangs must not hold up the next for long.
const RENEWAL_DEADLINE: Duration = Duration::from_secs(60);
const BETWEEN_RENEWALS: Duration = Duration::from_secs(2);
/// How long before they expire credentials are renewed, at most.
const EARLY: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug, thiserror::Error)]
enum LoginError {
    #[error(transparent)]
    Oidc(#[from] OidcError),
    #[error(transparent)]
    Plugin(#[from] PluginFailed),
    /// As [`brief`] tells it, since kube's own error may quote a token.
    #[error("{0}")]
    Client(String),
    #[error("the client could not be made")]
    ClientTask,
    #[error("its credential plugin or issuer did not finish")]
    Unfinished,
}

impl From<LoginError> for NoCredentials {
    fn from(error: LoginError) -> Self {
        Self(error.to_string())
    }
}

/// One set of credentials. It has connections of its own, since a connection keeps its client
/// certificate.
struct Login {
    client: Client,
    expires: Timestamp,
    due: Timestamp,
    refused: AtomicBool,
    /// Of the Secret that they are from.
    secret_version: Option<String>,
}

pub(super) struct Credentials {
    /// With its context named, so that `kubectl config use-context` changes nothing here.
    target: Target,
    config: Config,
    login: watch::Sender<Arc<Login>>,
    /// Locked while a renewal runs.
    renewal: Arc<Mutex<LastRenewal>>,
}

struct LastRenewal {
    ended: Instant,
    failure: Option<NoCredentials>,
}

impl Credentials {
    pub(super) async fn fetch(target: Target, config: Config) -> Result<Arc<Self>, NoCredentials> {
        let login = watch::Sender::new(log_in(&target, config.clone(), LOGIN_DEADLINE).await?);
        Ok(Arc::new(Self {
            target,
            config,
            login,
            renewal: Arc::new(Mutex::new(LastRenewal {
                ended: Instant::now(),
                failure: None,
            })),
        }))
    }

    /// A call waits for a renewal only if the credentials have already expired.
    pub(super) async fn send(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> kube::Result<Response<Body>> {
        let mut login = self.login.borrow().clone();
        let now = Timestamp::now();
        let is_rotated = login.secret_version != self.target.secret_version();
        if now >= login.due || is_rotated || login.refused.load(Ordering::Relaxed) {
            self.begin_renewal();
        }
        if now >= login.expires {
            let failure = match timeout(CALL_DEADLINE, self.renewal.lock()).await {
                Ok(last) => last.failure.clone(),
                Err(_) => Some(LoginError::Unfinished.into()),
            };
            if let Some(failure) = failure {
                return Err(kube::Error::Service(failure.into()));
            }
            login = self.login.borrow().clone();
        }
        let reply = login.client.send(request).await;
        let reply = reply.map_err(|error| unreachable(&self.config.cluster_url, &error))?;
        if reply.status() == StatusCode::UNAUTHORIZED {
            login.refused.store(true, Ordering::Relaxed);
            return Err(unauthorized(&self.config.cluster_url));
        }
        Ok(reply)
    }

    fn begin_renewal(self: &Arc<Self>) {
        let idle = self.renewal.clone().try_lock_owned().ok();
        let Some(mut last) = idle.filter(|last| last.ended.elapsed() >= BETWEEN_RENEWALS) else {
            return;
        };
        let this = self.clone();
        tokio::spawn(async move {
            // A rotated kubeconfig brings new credentials, but never another cluster.
            let reread = this.target.config().ok().map(|(config, _)| config);
            let same = reread.filter(|config| config.cluster_url == this.config.cluster_url);
            let mut config = same.unwrap_or_else(|| this.config.clone());
            // Nobody is there to be asked, and a plugin would hang on a standard error that is
            // blocked.
            if let Some(plugin) = config
                .auth_info
                .exec
                .as_mut()
                .filter(|_| !std::io::stderr().is_terminal())
            {
                plugin.interactive_mode = Some(ExecInteractiveMode::Never);
            }
            let login = log_in(&this.target, config, RENEWAL_DEADLINE).await;
            match &login {
                Ok(_) => debug!("credentials renewed"),
                Err(error) if last.failure.is_none() => {
                    warn!(%error, "cannot renew the credentials")
                }
                Err(_) => {}
            }
            let failure = login.map(|login| this.login.send_replace(login)).err();
            *last = LastRenewal {
                ended: Instant::now(),
                failure,
            };
        });
    }
}

async fn log_in(
    target: &Target,
    config: Config,
    deadline: Duration,
) -> Result<Arc<Login>, NoCredentials> {
    match timeout(deadline, Login::new(target, config)).await {
        Ok(login) => Ok(Arc::new(login?)),
        Err(_) => Err(LoginError::Unfinished.into()),
    }
}

impl Login {
    async fn new(target: &Target, mut config: Config) -> Result<Self, LoginError> {
        let secret_version = target.secret_version();
        let expires = make_plain(target, &mut config.auth_info).await?;
        // This reads files, and may run the `gcp` provider's command.
        let client = tokio::task::spawn_blocking(move || {
            transport::client(&config).map_err(|error| LoginError::Client(brief(&error)))
        });
        let client = client.await.map_err(|_| LoginError::ClientTask)??;
        let expires = expires.unwrap_or(Timestamp::MAX);
        let early =
            (expires.duration_since(Timestamp::now()) / 2).clamp(SignedDuration::ZERO, EARLY);
        Ok(Self {
            client,
            expires,
            due: expires.checked_sub(early).unwrap_or(expires),
            refused: AtomicBool::new(false),
            secret_version,
        })
    }
}

/// Replaces the user's plugin or OIDC provider by a plain token or certificate, and says when that
/// expires. By itself kube runs a plugin three times and with no deadline, never renews a
/// certificate, and knows neither an issuer's CA nor a client without a secret.
async fn make_plain(target: &Target, user: &mut AuthInfo) -> Result<Option<Timestamp>, LoginError> {
    let has_other = user.auth_provider.is_some()
        || user.token.is_some()
        || user.token_file.is_some()
        || user.password.is_some();
    let plugin = user.exec.take();
    if let Some(provider) = user
        .auth_provider
        .take_if(|provider| provider.name == "oidc")
    {
        let token = oidc::id_token(provider.config, target.files()).await?;
        user.token = Some(token.as_str().into());
        return Ok(oidc::expiry(&token));
    }
    match plugin {
        Some(plugin) if !has_other => Ok(exec_plugin::run(&plugin, user).await?),
        _ => Ok(None),
    }
}
