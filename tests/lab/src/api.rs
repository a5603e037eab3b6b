//! JSON calls to an API server.

use reqwest::blocking::{Client, ClientBuilder};
use serde_json::{Value, json};

use crate::pki::Identity;
use crate::wait::PATIENCE;

/// A client of one API server, as one user. Cheap to clone, and usable from any thread.
#[derive(Clone)]
pub struct Api {
    client: Client,
    url: String,
    token: String,
    impersonation: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Reply {
    /// The HTTP status, or 0 if the server could not be reached.
    pub status: u16,
    /// The JSON answer, or any other answer as a string.
    pub body: Value,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

fn client(ca: &str) -> ClientBuilder {
    let ca = reqwest::Certificate::from_pem(ca.as_bytes()).unwrap();
    Client::builder()
        .no_proxy()
        .tls_certs_only([ca])
        .timeout(PATIENCE)
}

impl Api {
    pub(crate) fn new(url: &str, ca: &str, token: &str) -> Self {
        let client = client(ca).build().unwrap();
        Self {
            client,
            url: url.into(),
            token: token.into(),
            impersonation: Vec::new(),
        }
    }

    pub(crate) fn with_certificate(url: &str, ca: &str, identity: &Identity) -> Self {
        let pem = format!("{}{}", identity.cert, identity.key);
        let client = client(ca).identity(reqwest::Identity::from_pem(pem.as_bytes()).unwrap());
        Self {
            client: client.build().unwrap(),
            ..Self::new(url, ca, "")
        }
    }

    /// `https://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// A client that impersonates a user.
    pub fn as_user(&self, user: &str, groups: &[impl AsRef<str>]) -> Self {
        let groups = groups
            .iter()
            .map(|group| ("Impersonate-Group", group.as_ref().to_owned()));
        let impersonation = [("Impersonate-User", user.to_owned())]
            .into_iter()
            .chain(groups)
            .collect();
        Self {
            impersonation,
            ..self.clone()
        }
    }

    /// A client that impersonates a node's kubelet.
    pub fn as_node(&self, name: &str) -> Self {
        self.as_user(&format!("system:node:{name}"), &["system:nodes"])
    }

    /// Makes a call that may fail. A `PATCH` is a JSON merge patch.
    pub fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Reply {
        let url = format!("{}{path}", self.url);
        let mut request = self
            .client
            .request(method.parse().unwrap(), url)
            .bearer_auth(&self.token);
        for (name, value) in &self.impersonation {
            request = request.header(*name, value);
        }
        if let Some(body) = body {
            let kind = if method == "PATCH" {
                "application/merge-patch+json"
            } else {
                "application/json"
            };
            request = request.header("Content-Type", kind).body(body.to_string());
        }
        match request
            .send()
            .and_then(|reply| Ok((reply.status().as_u16(), reply.text()?)))
        {
            Ok((status, text)) => Reply {
                status,
                body: serde_json::from_str(&text).unwrap_or(json!(text)),
            },
            Err(error) => Reply {
                status: 0,
                body: json!(format!("{error:?}")),
            },
        }
    }

    #[track_caller]
    fn must(&self, method: &str, path: &str, body: Option<&Value>) -> Value {
        let reply = self.call(method, path, body);
        assert!(
            reply.is_success(),
            "{method} {path}: {} {}",
            reply.status,
            reply.body
        );
        reply.body
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must("GET", path, None)
    }

    /// The object, or `None` if there is none.
    #[track_caller]
    pub fn find(&self, path: &str) -> Option<Value> {
        let reply = self.call("GET", path, None);
        assert!(
            reply.is_success() || reply.status == 404,
            "GET {path}: {} {}",
            reply.status,
            reply.body
        );
        reply.is_success().then_some(reply.body)
    }

    /// The items of a collection.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path)["items"].take()).unwrap()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Value {
        self.must("POST", path, Some(body))
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: &Value) -> Value {
        self.must("PUT", path, Some(body))
    }

    /// Applies a JSON merge patch.
    #[track_caller]
    pub fn patch(&self, path: &str, body: &Value) -> Value {
        self.must("PATCH", path, Some(body))
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Value {
        self.must("DELETE", path, None)
    }

    /// Binds a ClusterRole to a `User` or a `Group`, and returns the binding's path.
    #[track_caller]
    pub fn bind(&self, role: &str, kind: &str, name: &str) -> String {
        let bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
        let binding = json!({
            "metadata": {"generateName": "lab-"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": kind, "name": name}],
        });
        format!(
            "{bindings}/{}",
            self.post(bindings, &binding)["metadata"]["name"]
                .as_str()
                .unwrap()
        )
    }
}
