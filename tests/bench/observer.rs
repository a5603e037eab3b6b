//! Sees approvals the way a kubelet does: through a watch.

use std::io::{BufRead, BufReader};
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use lab::{CSRS, Cluster, PATIENCE, Value, Verdict};

pub(crate) struct Observer(Receiver<Instant>);

impl Observer {
    /// Watches the CSR of this name, or all of them.
    pub(crate) fn new(cluster: &Cluster, name: Option<&str>) -> Self {
        let ca = reqwest::Certificate::from_pem(cluster.ca().cert().as_bytes()).unwrap();
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only([ca])
            .timeout(None);
        let only = name
            .map(|name| format!("&fieldSelector=metadata.name%3D{name}"))
            .unwrap_or_default();
        let url = format!("{}{CSRS}?watch=true&resourceVersion=0{only}", cluster.url());
        let client = client.build().unwrap();
        let reply = client.get(url).bearer_auth(cluster.token()).send().unwrap();
        let (approvals, seen) = channel();
        std::thread::spawn(move || {
            let _open = client;
            for line in BufReader::new(reply).lines().map_while(Result::ok) {
                let (at, event) = (
                    Instant::now(),
                    serde_json::from_str::<Value>(&line).unwrap(),
                );
                let approved =
                    Verdict::of(&event["object"]).is_some_and(|verdict| verdict.approved);
                if event["type"] == "MODIFIED" && approved && approvals.send(at).is_err() {
                    return;
                }
            }
        });
        Self(seen)
    }

    pub(crate) fn next_approval(&self) -> Instant {
        self.0.recv_timeout(PATIENCE).expect("no approval came")
    }
}
