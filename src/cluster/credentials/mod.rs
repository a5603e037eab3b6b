//! Keeps a client's credentials fresh. They are fetched again shortly before they expire, and after a 401.

mod exec_plugin;
mod oidc;

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::header::CONNECTION;
use http::{Request, Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use kube::config::ExecInteractiveMode;
use kube::{Client, Config};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout};
use tracing::{debug, warn};

use super::Target;
use super::connect::{CALL_DEADLINE, brief};

/// Long enough for a person to log in.
const LOGIN_DEADLINE: Duration = Duration::from_secs(300);
/// A renewal that hangs must not hold up the next for long.
const RENEWAL_DEADLINE: Duration = Duration::from_secs(60);
const BETWEEN_RENEWALS: Duration = Duration::from_secs(2);
/// How long before they expire credentials are renewed, at most.
const EARLY: SignedDuration = SignedDuration::from_secs(60);

/// It holds no token, and nothing that a plugin or an issuer said.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot use the cluster's credentials: {0}")]
pub(super) struct NoCredentials(String);

/// One set of credentials. It has connections of its own, since a connection keeps its client certificate.
struct Login {
    client: Client,
    /// For calls that close their connection, which would otherwise use up those that the others keep open.
    closing: Client,
    expires: Timestamp,
    due: Timestamp,
    refused: AtomicBool,
}

pub(super) struct Credentials {
    /// With its context named, so that `kubectl config use-context` changes nothing here.
    target: Target,
    config: Config,
    login: watch::Sender<Arc<Login>>,
    /// When the last renewal ended, and why it failed. It is locked while one runs.
    renewal: Arc<Mutex<(Instant, Option<NoCredentials>)>>,
}

impl Credentials {
    pub async fn fetch(target: Target, config: Config) -> Result<Arc<Self>, NoCredentials> {
        let login = watch::Sender::new(log_in(&target, config.clone(), LOGIN_DEADLINE).await?);
        Ok(Arc::new(Self {
            target,
            config,
            login,
            renewal: Arc::new(Mutex::new((Instant::now(), None))),
        }))
    }

    /// A call waits for a renewal only if the credentials have already expired.
    pub async fn send(self: Arc<Self>, request: Request<Body>) -> kube::Result<Response<Body>> {
        let (mut login, now) = (self.login.borrow().clone(), Timestamp::now());
        if now >= login.due || login.refused.load(Ordering::Relaxed) {
            self.begin_renewal();
        }
        if now >= login.expires {
            let ended = timeout(CALL_DEADLINE, self.renewal.lock()).await;
            if let Some(failure) = ended.map_or_else(|_| Some(unfinished()), |last| last.1.clone())
            {
                return Err(kube::Error::Service(failure.into()));
            }
            login = self.login.borrow().clone();
        }
        let client = if request.headers().contains_key(CONNECTION) {
            &login.closing
        } else {
            &login.client
        };
        let reply = client.send(request).await?;
        if reply.status() == StatusCode::UNAUTHORIZED {
            login.refused.store(true, Ordering::Relaxed);
        }
        Ok(reply)
    }

    fn begin_renewal(self: &Arc<Self>) {
        let idle = self.renewal.clone().try_lock_owned().ok();
        let Some(mut last) = idle.filter(|last| last.0.elapsed() >= BETWEEN_RENEWALS) else {
            return;
        };
        let this = self.clone();
        tokio::spawn(async move {
            // A rotated kubeconfig brings new credentials, but never another cluster.
            let reread = this.target.config().await.ok().map(|(config, _)| config);
            let same = reread.filter(|config| config.cluster_url == this.config.cluster_url);
            let mut config = same.unwrap_or_else(|| this.config.clone());
            // Nobody is there to be asked, and a plugin would hang on a standard error that is blocked.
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
                Err(error) if last.1.is_none() => warn!(%error, "cannot renew the credentials"),
                Err(_) => {}
            }
            let failure = login.map(|login| this.login.send_replace(login)).err();
            *last = (Instant::now(), failure);
        });
    }
}

fn unfinished() -> NoCredentials {
    NoCredentials("its credential plugin or issuer did not finish".into())
}

/// kube gets plain tokens and certificates. By itself it runs a plugin three times and with no deadline, never
/// renews a certificate, and knows neither an issuer's CA nor a client without a secret.
async fn log_in(
    target: &Target,
    mut config: Config,
    deadline: Duration,
) -> Result<Arc<Login>, NoCredentials> {
    let made = async {
        let user = &mut config.auth_info;
        let has_other = user.auth_provider.is_some()
            || user.token.is_some()
            || user.token_file.is_some()
            || user.password.is_some();
        let plugin = user.exec.take().filter(|_| !has_other);
        let expires = match (
            user.auth_provider
                .take_if(|provider| provider.name == "oidc"),
            plugin,
        ) {
            (Some(provider), _) => {
                let token = oidc::id_token(provider.config, target.files()).await?;
                user.token = Some(token.as_str().into());
                oidc::expiry(&token)
            }
            (None, Some(plugin)) => exec_plugin::run(&plugin, user).await?,
            (None, None) => None,
        };
        // This reads files, and may run the `gcp` provider's command.
        let clients = tokio::task::spawn_blocking(move || {
            let make = || Client::try_from(config.clone()).map_err(|error| brief(&error));
            Ok::<_, String>((make()?, make()?))
        });
        let (client, closing) = clients
            .await
            .map_err(|_| "the client could not be made")??;
        let expires = expires.unwrap_or(Timestamp::MAX);
        let early =
            (expires.duration_since(Timestamp::now()) / 2).clamp(SignedDuration::ZERO, EARLY);
        let due = expires.checked_sub(early).unwrap_or(expires);
        Ok::<_, String>(Arc::new(Login {
            client,
            closing,
            expires,
            due,
            refused: AtomicBool::new(false),
        }))
    };
    timeout(deadline, made)
        .await
        .map_err(|_| unfinished())?
        .map_err(NoCredentials)
}
