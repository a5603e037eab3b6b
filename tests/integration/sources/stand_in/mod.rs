//! Loopback stand-ins for cloud APIs, in their published shapes.

pub(crate) mod ec2;
pub(crate) mod hetzner;
pub(crate) mod netbird;
pub(crate) mod tailscale;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use lab::Value;
use tokio::runtime::Runtime;

/// What every stand-in takes at first: an API token, or an AWS session token.
pub(crate) const TOKEN: &str = "first-token-5fJq0x";

#[derive(Clone)]
pub(crate) struct Request {
    pub at: Instant,
    pub method: Method,
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
    /// From the query and the form.
    pub fields: BTreeMap<String, String>,
}

impl Request {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    pub(crate) fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }
}

/// What the provider holds.
pub(crate) struct Account {
    pub token: String,
    pub records: Vec<Value>,
}

pub(crate) enum Fault {
    None,
    Reply(Response),
    Stall,
}

impl Fault {
    pub(crate) fn reply(status: u16, response: impl IntoResponse) -> Self {
        Self::Reply((StatusCode::from_u16(status).unwrap(), response).into_response())
    }
}

type Api = fn(&Request, &Account) -> Response;
type Hook = Box<dyn FnMut(&Request, &mut Account) -> Fault + Send>;

struct Shared {
    api: Api,
    account: Mutex<Account>,
    hook: Mutex<Hook>,
    requests: Mutex<Vec<Request>>,
}

pub(crate) struct StandIn {
    pub url: String,
    shared: Arc<Shared>,
    _runtime: Runtime,
}

impl StandIn {
    fn start(api: Api, base: &str, records: Vec<Value>) -> Self {
        let shared = Arc::new(Shared {
            api,
            account: Mutex::new(Account {
                token: TOKEN.into(),
                records,
            }),
            hook: Mutex::new(Box::new(|_, _| Fault::None)),
            requests: Mutex::default(),
        });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}{base}", listener.local_addr().unwrap());
        let router = axum::Router::new()
            .fallback(handle)
            .with_state(shared.clone());
        runtime.spawn(axum::serve(listener, router).into_future());
        Self {
            url,
            shared,
            _runtime: runtime,
        }
    }

    /// Gives this one document to any request.
    pub(crate) fn serving(document: Value) -> Self {
        Self::start(
            |_, account| axum::Json(&account.records[0]).into_response(),
            "",
            vec![document],
        )
    }

    pub(crate) fn account(&self) -> MutexGuard<'_, Account> {
        self.shared.account.lock().unwrap()
    }

    /// Asks `hook` about each later request before it is answered.
    pub(crate) fn intercept(
        &self,
        hook: impl FnMut(&Request, &mut Account) -> Fault + Send + 'static,
    ) {
        *self.shared.hook.lock().unwrap() = Box::new(hook);
    }

    pub(crate) fn heal(&self) {
        self.intercept(|_, _| Fault::None);
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let encoded = format!("http://fields/?{}&{body}", uri.query().unwrap_or_default());
    let fields = reqwest::Url::parse(&encoded)
        .unwrap()
        .query_pairs()
        .into_owned()
        .collect();
    let request = Request {
        at: Instant::now(),
        method,
        path: uri.path().into(),
        headers,
        body,
        fields,
    };
    shared.requests.lock().unwrap().push(request.clone());
    let fault = shared.hook.lock().unwrap()(&request, &mut shared.account.lock().unwrap());
    match fault {
        Fault::None => (shared.api)(&request, &shared.account.lock().unwrap()),
        Fault::Reply(response) => response,
        Fault::Stall => std::future::pending().await,
    }
}
