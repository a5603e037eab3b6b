//! What defeats a machine's proof by its own token, or by its address.

use std::sync::LazyLock;

use regex::Regex;

use crate::kubelet::finding::Findings;
use crate::kubelet::lint::syntax::traced::{self, Text};
use crate::kubelet::lint::syntax::tree::Node;
use crate::kubelet::{Code, TextPlace};
use crate::model::Method;

/// Takes the KubeadmConfigSpec from which Cluster API makes many Machines' configs.
pub(super) fn check_template(spec: &Node, findings: &mut Findings) {
    let discovery = spec.at("joinConfiguration.discovery");
    for path in ["bootstrapToken.token", "tlsBootstrapToken"] {
        let token = discovery.at(path);
        if !token.text().is_empty() {
            findings.warn(
                Code::WeakProof,
                token.place,
                "every Machine of this template has this token, so each can join as any other",
                "remove it, and Cluster API makes a token for each Machine",
            );
        }
    }
    let file = discovery.at("file.kubeConfigPath");
    if !file.is_null() && discovery.get("tlsBootstrapToken").is_null() {
        findings.warn(
            Code::WeakProof,
            file.place,
            "with discovery.file a Machine gets no token of its own, so any token can join as it",
            "remove discovery.file, or have the machines prove their addresses",
        );
    }
}

/// Looks through a whole file, in whichever unit, script or list of settings they stand.
pub(super) fn check_ports(text: &Text, findings: &mut Findings) {
    static CALLED_BACK: LazyLock<Regex> =
        pattern!(r"(CSR_WARDEN_METHOD=|enroll .*--method[ =])[a-z,]*address");
    static PORT: LazyLock<Regex> = pattern!(
        r"(?:CSR_WARDEN_PORT=|csr-warden enroll (?:[^-\n]|-[^-]|--\w)*--port[ =])([0-9]+)"
    );
    static FIRST_UNPRIVILEGED: LazyLock<Regex> =
        pattern!(r#"ip_unprivileged_port_start["']?\s*[=:]\s*["']?([0-9]+)"#);

    let lines: Vec<_> = traced::lines(text)
        .map(|line| {
            (
                traced::string(line),
                TextPlace::of_line(traced::place(line).line),
            )
        })
        .filter(|(line, _)| !line.trim_start().starts_with(['#', ';']))
        .collect();
    if !lines.iter().any(|(line, _)| CALLED_BACK.is_match(line)) {
        return;
    }
    let numbers = |pattern: &Regex| -> Vec<(u16, TextPlace)> {
        let number = |line: &str| {
            Some(
                pattern
                    .captures(line)?
                    .get(1)?
                    .as_str()
                    .parse()
                    .unwrap_or(u16::MAX),
            )
        };
        lines
            .iter()
            .filter_map(|(line, place)| Some((number(line)?, *place)))
            .collect()
    };

    let mut port = Method::DEFAULT_PORT;
    for (given, place) in numbers(&PORT) {
        if Method::PRIVILEGED_PORTS.contains(&given) {
            port = given;
        } else {
            let message = "enroll refuses a port on which any user could answer, so the kubelet does not start";
            findings.error(
                Code::WeakProof,
                place,
                message,
                "use the rule's client.callback.port",
            );
        }
    }
    for (first, place) in numbers(&FIRST_UNPRIVILEGED) {
        if first <= port {
            let message = format!(
                "any user of the machine may then listen on port {port}, and answer for it"
            );
            findings.warn(
                Code::WeakProof,
                place,
                message,
                "remove this, or set it in the pods that need it",
            );
        }
    }
}
