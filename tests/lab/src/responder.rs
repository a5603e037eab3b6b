//! A machine's side of the proof by address, written apart from `enroll` so that each checks the other.

use std::io::Write;
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{JoinHandle, sleep, spawn};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::csr::Csr;
use crate::machine_keys::statement;
use crate::release::sha256;

const PORT: u16 = 977;

/// What a [`Responder`] does with a caller.
#[derive(Clone)]
pub enum Answer {
    Text(String),
    /// This text, a byte every 100 ms.
    Slowly(String),
    /// Text with no line end, for as long as the caller takes it.
    Endless,
}

/// This request with a proof by address, and the line that would confirm it.
pub fn address_claim(csr: Csr) -> (Csr, String) {
    let (pem, time) = (csr.pem(), jiff::Timestamp::now().as_second());
    let digest = sha256(statement("address", &pem, time).as_bytes());
    let proof = json!({"v": 1, "method": "address", "time": time});
    (
        csr.with_pem(&pem).proof(proof),
        format!("csr-warden address 1 {digest}\n"),
    )
}

struct State {
    answer: Answer,
    calls: Vec<Instant>,
    is_stopping: bool,
}

/// Listens on the default port of an address on loopback. At first it hangs up on each caller.
pub struct Responder {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

impl Responder {
    #[track_caller]
    pub fn start(address: &str) -> Self {
        let address = SocketAddr::new(address.parse::<IpAddr>().unwrap(), PORT);
        assert!(address.ip().is_loopback());
        let listener = TcpListener::bind(address).unwrap_or_else(|error| {
            panic!(
                "{address}: {error}; it takes root, or net.ipv4.ip_unprivileged_port_start={PORT}"
            )
        });
        let state = Arc::new(Mutex::new(State {
            answer: Answer::Text(String::new()),
            calls: Vec::new(),
            is_stopping: false,
        }));
        let shared = state.clone();
        let thread = spawn(move || {
            for caller in listener.incoming().flatten() {
                let mut state = shared.lock().unwrap();
                if state.is_stopping {
                    return;
                }
                state.calls.push(Instant::now());
                let answer = state.answer.clone();
                spawn(move || answer.give(caller));
            }
        });
        Self {
            address,
            state,
            thread: Some(thread),
        }
    }

    pub fn answer(&self, answer: Answer) {
        self.state.lock().unwrap().answer = answer;
    }

    /// Gives the request a proof, and names it from now on.
    pub fn claim(&self, csr: Csr) -> Csr {
        let (csr, line) = address_claim(csr);
        self.answer(Answer::Text(line));
        csr
    }

    /// When it was called.
    pub fn calls(&self) -> Vec<Instant> {
        self.state.lock().unwrap().calls.clone()
    }
}

impl Answer {
    fn give(self, mut caller: TcpStream) -> std::io::Result<()> {
        match self {
            Self::Text(text) => caller.write_all(text.as_bytes()),
            Self::Slowly(text) => text.bytes().try_for_each(|byte| {
                sleep(Duration::from_millis(100));
                caller.write_all(&[byte])
            }),
            Self::Endless => loop {
                caller.write_all(b"endless ")?;
            },
        }
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        self.state.lock().unwrap().is_stopping = true;
        if TcpStream::connect(self.address).is_ok() {
            _ = self.thread.take().map(JoinHandle::join);
        }
    }
}
