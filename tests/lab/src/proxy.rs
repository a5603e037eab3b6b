//! A proxy in front of the API server that records calls and injects faults.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use futures::stream;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::cluster::{Cluster, kubeconfig};
use crate::process::Scratch;

/// One request to the API server.
#[derive(Debug, Clone)]
pub struct Call {
    pub method: String,
    /// With the query.
    pub path: String,
    pub body: Value,
}

impl Call {
    pub fn is_write(&self) -> bool {
        self.method != "GET"
    }

    pub fn is_watch(&self) -> bool {
        self.path.contains("watch=true")
    }

    /// The name of the CSR that this call approves or denies.
    pub fn decides(&self) -> Option<&str> {
        let path = self.path.split('?').next()?.strip_suffix("/approval")?;
        path.rsplit('/')
            .next()
            .filter(|_| self.body["status"]["conditions"][0].is_object())
    }
}

/// What the proxy does with a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Forward,
    /// Answers with this status, as the API server would. A 429 asks for a retry after one second.
    Fail(u16),
    /// Never answers.
    Stall,
    /// Forwards the call, but answers 502, so the caller cannot know that it took effect.
    LoseReply,
    /// Answers a watch with the event that says its resourceVersion is too old.
    Expire,
}

#[derive(Clone, Copy, PartialEq)]
enum Watches {
    Flow,
    Freeze,
}

type Hook = Arc<dyn Fn(&Call) -> Action + Send + Sync>;

struct Shared {
    upstream: String,
    client: reqwest::Client,
    hook: Mutex<Hook>,
    calls: Mutex<Vec<Call>>,
    /// A count that ends the open watches when it rises, and whether they deliver.
    watches: watch::Sender<(u32, Watches)>,
}

/// Speaks plain HTTP on loopback, and passes the caller's token on.
pub struct Proxy {
    shared: Arc<Shared>,
    runtime: Option<Runtime>,
    scratch: Scratch,
}

impl Proxy {
    pub fn start(cluster: &Cluster) -> Self {
        let ca = reqwest::Certificate::from_pem(cluster.ca().cert().as_bytes()).unwrap();
        let shared = Arc::new(Shared {
            upstream: cluster.url().into(),
            client: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([ca])
                .build()
                .unwrap(),
            hook: Mutex::new(Arc::new(|_| Action::Forward)),
            calls: Mutex::default(),
            watches: watch::Sender::new((0, Watches::Flow)),
        });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let server = json!({"server": format!("http://{}", listener.local_addr().unwrap())});
        let scratch = Scratch::new();
        scratch.write(
            "kubeconfig",
            kubeconfig(server, json!({"token": cluster.token()})),
        );
        let router = axum::Router::new()
            .fallback(handle)
            .with_state(shared.clone());
        runtime.spawn(axum::serve(listener, router).into_future());
        Self {
            shared,
            runtime: Some(runtime),
            scratch,
        }
    }

    /// An administrator's kubeconfig that goes through this proxy.
    pub fn kubeconfig(&self) -> PathBuf {
        self.scratch.join("kubeconfig")
    }

    /// Asks `hook` about every later call, before it is forwarded. The hook may block, and call the cluster.
    pub fn intercept(&self, hook: impl Fn(&Call) -> Action + Send + Sync + 'static) {
        *self.shared.hook.lock().unwrap() = Arc::new(hook);
    }

    /// Ends the open watches, as an API server does from time to time.
    pub fn end_watches(&self) {
        self.shared
            .watches
            .send_modify(|state| *state = (state.0 + 1, Watches::Flow));
    }

    /// Keeps watches open but silent, until [`Self::end_watches`].
    pub fn freeze_watches(&self) {
        self.shared
            .watches
            .send_modify(|state| state.1 = Watches::Freeze);
    }

    /// An outage that shows: watches end and calls get 503.
    pub fn cut_off(&self) {
        self.intercept(|_| Action::Fail(503));
        self.end_watches();
    }

    /// An outage that does not show: connections stay open and nothing answers.
    pub fn stall(&self) {
        self.intercept(|_| Action::Stall);
        self.freeze_watches();
    }

    /// Ends every fault, and the open watches. Calls that were stalled stay so.
    pub fn heal(&self) {
        self.intercept(|_| Action::Forward);
        self.end_watches();
    }

    /// Every call so far, forwarded or not.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().unwrap().clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> Response {
    let json = serde_json::from_slice(&body).unwrap_or_default();
    let call = Call {
        method: method.to_string(),
        path: uri.to_string(),
        body: json,
    };
    let (is_watch, generation) = (call.is_watch(), shared.watches.borrow().0);
    shared.calls.lock().unwrap().push(call.clone());
    let hook = shared.hook.lock().unwrap().clone();
    let action = tokio::task::spawn_blocking(move || hook(&call))
        .await
        .unwrap();
    match action {
        Action::Fail(code) => return failure(code),
        Action::Stall => return std::future::pending().await,
        Action::Expire => {
            return format!("{}\n", json!({"type": "ERROR", "object": status(410)}))
                .into_response();
        }
        Action::Forward | Action::LoseReply => {}
    }

    headers.remove(header::HOST);
    let request = shared
        .client
        .request(method, format!("{}{uri}", shared.upstream));
    let reply = match request.headers(headers).body(body).send().await {
        Ok(reply) if action == Action::Forward => reply,
        _ => return failure(502),
    };
    let (code, kind) = (reply.status(), [(header::CONTENT_TYPE, "application/json")]);
    let chunks = stream::try_unfold(
        (reply, shared.watches.subscribe()),
        move |(mut reply, mut watches)| async move {
            let chunk = tokio::select! {
                chunk = reply.chunk() => chunk.map_err(io::Error::other)?,
                _ = watches.wait_for(|state| state.0 != generation), if is_watch => None,
            };
            if is_watch {
                let state = watches
                    .wait_for(|state| *state != (generation, Watches::Freeze))
                    .await;
                if !state.is_ok_and(|state| state.0 == generation) {
                    return Ok(None);
                }
            }
            io::Result::Ok(chunk.map(|chunk| (chunk, (reply, watches))))
        },
    );
    (code, kind, Body::from_stream(chunks)).into_response()
}

fn status(code: u16) -> Value {
    let reason = match code {
        410 => "Expired".into(),
        _ => StatusCode::from_u16(code)
            .unwrap()
            .canonical_reason()
            .unwrap_or_default()
            .replace(' ', ""),
    };
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": "injected fault"})
}

fn failure(code: u16) -> Response {
    let mut response = (
        StatusCode::from_u16(code).unwrap(),
        axum::Json(status(code)),
    )
        .into_response();
    if code == 429 {
        response.headers_mut().insert(header::RETRY_AFTER, 1.into());
    }
    response
}
