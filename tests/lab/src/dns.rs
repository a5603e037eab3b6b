//! A real CoreDNS on loopback.

use std::net::TcpStream;

use crate::port::Port;
use crate::process::{Process, Scratch, local};
use crate::tools::tool;

/// Answers for the given names, says "no such name" for any other, and never forwards.
pub struct Dns {
    process: Option<Process>,
    port: Port,
    scratch: Scratch,
}

impl Dns {
    /// Serves these pairs of a name and an IPv4 or IPv6 address.
    pub fn start(records: &[(&str, &str)]) -> Self {
        let mut dns = Self {
            process: None,
            port: Port::claim(),
            scratch: Scratch::new(),
        };
        dns.serve(records);
        dns
    }

    /// `127.0.0.1:PORT`, for a policy's `dns.servers`.
    pub fn address(&self) -> String {
        self.port.address()
    }

    /// Restarts on the same port with these records alone.
    pub fn serve(&mut self, records: &[(&str, &str)]) {
        let mut zone = String::from(". 1 IN SOA ns.lab. admin.lab. 1 60 60 60 1\n");
        for (name, address) in records {
            let kind = if address.contains(':') { "AAAA" } else { "A" };
            zone += &format!("{}. 1 IN {kind} {address}\n", name.trim_end_matches('.'));
        }
        self.scratch.write("zone", zone);
        self.restart("file zone");
    }

    /// Restarts on the same port, answering every question with SERVFAIL.
    pub fn fail(&mut self) {
        self.restart("template ANY ANY {\n rcode SERVFAIL\n }");
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// The log since the last start, with a line for each question.
    pub fn log(&self) -> String {
        self.process.as_ref().map(Process::log).unwrap_or_default()
    }

    fn restart(&mut self, plugin: &str) {
        self.stop();
        self.scratch.write(
            "Corefile",
            format!(".:{} {{\n bind 127.0.0.1\n log\n {plugin}\n}}\n", self.port),
        );
        let process = Process::spawn(
            "coredns",
            local(tool("coredns")).current_dir(self.scratch.path()),
        );
        process.wait_log("CoreDNS-");
        process.wait_while_running("a listener", || TcpStream::connect(self.address()).ok());
        self.process = Some(process);
    }
}
