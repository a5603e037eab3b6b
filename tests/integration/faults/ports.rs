//! Clients that hold on to a port cost little, and lock nobody out.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use csr_warden::text::limits::*;
use lab::{Ca, Cluster, Port, Warden, json};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{sound, warden};

const CROWD: usize = 800;

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// One of the controller's two ports.
struct Door {
    address: String,
    tls: Option<Arc<rustls::ClientConfig>>,
    /// A call that gets 200.
    call: String,
}

impl Door {
    fn webhook(port: &Port, ca: &Ca) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_slice(ca.cert().as_bytes()).unwrap())
            .unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions();
        let mut config = builder
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Self {
            address: port.address(),
            tls: Some(Arc::new(config)),
            call: review("7"),
        }
    }

    /// Connects from 127.0.0.`host`.
    fn socket(&self, host: u8) -> TcpStream {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_io()
            .build()
            .unwrap();
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, host], 0).into()).unwrap();
        let socket = runtime
            .block_on(socket.connect(self.address.parse().unwrap()))
            .unwrap()
            .into_std()
            .unwrap();
        socket.set_nonblocking(false).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(lab::PATIENCE)).unwrap();
        socket
    }

    /// The server may hang up before it has taken all of `text`.
    fn send(&self, host: u8, text: &str) -> Box<dyn Stream> {
        let mut stream: Box<dyn Stream> = match self.tls.clone() {
            None => Box::new(self.socket(host)),
            Some(config) => {
                let tls =
                    rustls::ClientConnection::new(config, "127.0.0.1".try_into().unwrap()).unwrap();
                Box::new(rustls::StreamOwned::new(tls, self.socket(host)))
            }
        };
        _ = stream
            .write_all(text.as_bytes())
            .and_then(|()| stream.flush());
        stream
    }

    #[track_caller]
    fn expect_answer(&self, host: u8) {
        assert_eq!(status(self.send(host, &self.call)), "200");
    }
}

fn post(body: &str) -> String {
    format!(
        "POST /nodes HTTP/1.1\r\nHost: x\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn review(uid: &str) -> String {
    post(&json!({"request": {"uid": uid}}).to_string())
}

/// Reads until the server hangs up. It is empty if there was no reply.
fn status(mut stream: impl Read) -> String {
    let mut reply = Vec::new();
    let end = stream.read_to_end(&mut reply);
    assert!(
        !end.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock),
        "it was never closed"
    );
    String::from_utf8_lossy(reply.get(9..12).unwrap_or_default()).into()
}

fn descriptors(warden: &Warden) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", warden.pid()))
        .unwrap()
        .count()
}

#[test]
fn quiet_and_slow_clients_cost_little_and_lock_nobody_out() {
    let (cluster, port) = (Cluster::start(), Port::claim());
    let warden = (warden(&cluster).args(&["--webhook-listen", &port.address()]))
        .env("CSR_WARDEN_WEBHOOK_CERT", cluster.scratch().join("api.crt"))
        .env("CSR_WARDEN_WEBHOOK_KEY", cluster.scratch().join("api.key"))
        .start();
    let metrics = Door {
        address: warden.address(),
        tls: None,
        call: "GET /metrics HTTP/1.1\r\n\r\n".into(),
    };
    let webhook = Door::webhook(&port, cluster.ca());
    let before_handshake = Door {
        tls: None,
        ..Door::webhook(&port, cluster.ca())
    };
    cluster.expect_approved(&cluster.submit(&sound(0)));
    [&metrics, &webhook]
        .iter()
        .for_each(|door| door.expect_answer(1));
    let (idle_mib, idle_descriptors) = (warden.peak_mib(), descriptors(&warden));

    let header = |bytes: usize| format!("GET /healthz HTTP/1.1\r\nX: {}", "a".repeat(bytes));
    let large = review(&"u".repeat(WEBHOOK_BODY_BYTES - 100));
    let crowds = [
        (&metrics, String::new(), CROWD),
        (&metrics, header(HEADER_BYTES - 100), CROWD),
        (&metrics, header(390 << 10), CROWD),
        (&metrics, metrics.call.repeat(100), 200),
        (&before_handshake, "\x16\x03\x01\x40\x00".into(), CROWD),
        (&webhook, header(HEADER_BYTES - 100), 200),
        (&webhook, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".into(), 200),
        (&webhook, large[..100 << 10].into(), 200),
        (&webhook, large[..large.len() - 1].into(), 20),
        (&webhook, review(&"u".repeat(WEBHOOK_ECHO_BYTES)), 200),
        (&webhook, large.clone(), 10),
    ];
    for (n, (door, text, count)) in crowds.into_iter().enumerate() {
        let _held = Vec::from_iter((0..count).map(|_| door.send(1, &text)));
        [&metrics, &webhook]
            .iter()
            .for_each(|door| door.expect_answer(1));
        assert!(
            descriptors(&warden) < idle_descriptors + 2 * CONNECTIONS + 10,
            "crowd {n}"
        );
        cluster.expect_approved(&cluster.submit(&sound(n)));
        let growth = warden.peak_mib() - idle_mib;
        println!("crowd {n}: {growth} MiB more");
        assert!(growth < 28, "crowd {n} took {growth} MiB");
    }

    // The oldest connection stays, because it is another peer's.
    let (start, end) = metrics.call.split_at(10);
    let mut slow = metrics.send(2, start);
    let _held = Vec::from_iter((0..2 * CONNECTIONS).map(|_| metrics.send(1, "")));
    metrics.expect_answer(1);
    slow.write_all(end.as_bytes()).unwrap();
    assert_eq!(status(slow), "200");

    assert_eq!(
        status(metrics.send(1, &(header(HEADER_BYTES) + "\r\n\r\n"))),
        "431"
    );
    assert_eq!(
        status(webhook.send(1, &review(&"u".repeat(WEBHOOK_ECHO_BYTES + 1)))),
        "413"
    );
    let many = json!({"request": {"uid": "7", "object": vec![0; WEBHOOK_VALUES + 1]}});
    assert_eq!(status(webhook.send(1, &post(&many.to_string()))), "413");
    assert_eq!(
        status(webhook.send(1, &review(&"\",".repeat(2 * WEBHOOK_VALUES)))),
        "200"
    );
    assert_eq!(
        [metrics.send(1, "GET"), webhook.send(1, "POST")].map(status),
        ["", ""]
    );
}
