//! Proof by address: tells whoever calls which request is this machine's.

use std::cell::RefCell;
use std::convert::Infallible;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use futures::future::select_all;
use jiff::Timestamp;
use tokio::net::TcpListener;

use super::LocalError;
use crate::attest::address::AddressProof;
use crate::model::Fingerprint;

/// After a failure to accept, such as for want of file descriptors.
const PAUSE: Duration = Duration::from_millis(100);

/// The port is open for as long as this lives.
pub(crate) struct Listener {
    sockets: Vec<TcpListener>,
    /// Empty until there is a request.
    line: RefCell<String>,
}

impl Listener {
    pub(super) async fn open(port: u16) -> Result<Self, LocalError> {
        // The first usually takes IPv4 too, and then the second finds the port in use. A host may also lack IPv6.
        let ipv6 = TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await;
        let ipv4 = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await;
        let sockets = match (ipv6, ipv4) {
            (Err(_), Err(error)) => return Err(LocalError::Listen(port, error)),
            (ipv6, ipv4) => ipv6.into_iter().chain(ipv4).collect(),
        };
        Ok(Self {
            sockets,
            line: RefCell::default(),
        })
    }

    /// From now on it names this request. `request` is the hash of its PKCS#10 DER.
    pub(super) fn prove(&self, request: Fingerprint, now: Timestamp) -> AddressProof {
        let proof = AddressProof {
            time: now.as_second(),
        };
        self.line.replace(proof.line(request));
        proof
    }

    pub(super) async fn serve(&self) -> Infallible {
        loop {
            let callers = self.sockets.iter().map(|socket| Box::pin(socket.accept()));
            match select_all(callers).await {
                (Ok((caller, _)), ..) => _ = self.answer(caller),
                (Err(_), ..) => tokio::time::sleep(PAUSE).await,
            }
        }
    }

    /// The line fits a new socket's buffer, so no caller can hold up the next.
    fn answer(&self, caller: tokio::net::TcpStream) -> io::Result<()> {
        caller.into_std()?.write_all(self.line.borrow().as_bytes())
    }
}
