//! Loopback ports for servers that cannot be told to pick their own.

use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicU32, Ordering};

// Both ranges lie below the ephemeral ports, so the kernel never gives one to a connection.
const FIRST: u16 = 20_000;
const COUNT: u16 = 5_000;

/// A free port that no other lab, in any process, takes while this value lives.
///
/// The claim is a listener on a twin port, so it outlasts a restart of the server.
pub struct Port {
    number: u16,
    _claim: TcpListener,
}

impl Port {
    pub fn claim() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let start = std::process::id().wrapping_mul(97);
        (0..COUNT)
            .find_map(|_| {
                let offset =
                    start.wrapping_add(NEXT.fetch_add(1, Ordering::Relaxed)) % u32::from(COUNT);
                let number = FIRST + offset as u16;
                let claim = TcpListener::bind((Ipv4Addr::LOCALHOST, number + COUNT)).ok()?;
                TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                Some(Self {
                    number,
                    _claim: claim,
                })
            })
            .expect("no free loopback port")
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(f)
    }
}
