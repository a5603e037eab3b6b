//! Submitting CSRs and reading what became of them.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::api::Api;
use crate::csr::Csr;
use crate::wait::wait_for;

pub const CSRS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

/// A CSR's `Approved` or `Denied` condition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    pub approved: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    /// `Normal` or `Warning`.
    pub kind: String,
    pub reason: String,
    pub message: String,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Verdict {
    /// The verdict on a CSR object, or `None` while it is pending.
    pub fn of(csr: &Value) -> Option<Self> {
        let conditions = csr["status"]["conditions"].as_array()?;
        let found = conditions
            .iter()
            .find(|c| c["type"] == "Approved" || c["type"] == "Denied")?;
        let approved = found["type"] == "Approved";
        Some(Self {
            approved,
            reason: text(&found["reason"]),
            message: text(&found["message"]),
        })
    }
}

impl Api {
    /// Creates the CSR as its requester, who is first allowed to if need be, and returns its name.
    #[track_caller]
    pub fn submit(&self, csr: &Csr) -> String {
        let (requester, object) = (self.as_user(&csr.user, &csr.groups), csr.new_object());
        let mut binding = None;
        wait_for("permission to create a CSR", || {
            let reply = requester.call("POST", CSRS, Some(&object));
            if reply.status == 403
                && text(&reply.body["message"]).contains("cannot create resource")
            {
                binding.get_or_insert_with(|| {
                    self.bind("system:node-bootstrapper", "User", &csr.user)
                });
                return None;
            }
            assert!(
                reply.is_success(),
                "the CSR was refused: {} {}",
                reply.status,
                reply.body
            );
            Some(text(&reply.body["metadata"]["name"]))
        })
    }

    #[track_caller]
    pub fn csr(&self, name: &str) -> Value {
        self.get(&format!("{CSRS}/{name}"))
    }

    /// The verdict now, or `None` while the CSR is pending.
    #[track_caller]
    pub fn verdict(&self, name: &str) -> Option<Verdict> {
        Verdict::of(&self.csr(name))
    }

    /// Every CSR's verdict now, by name.
    #[track_caller]
    pub fn verdicts(&self) -> BTreeMap<String, Option<Verdict>> {
        self.list(CSRS)
            .iter()
            .map(|csr| (text(&csr["metadata"]["name"]), Verdict::of(csr)))
            .collect()
    }

    #[track_caller]
    pub fn wait_verdict(&self, name: &str) -> Verdict {
        wait_for(&format!("a verdict on {name}"), || self.verdict(name))
    }

    /// Waits for a verdict, and asserts that it is csr-warden's approval.
    #[track_caller]
    pub fn expect_approved(&self, name: &str) -> Verdict {
        let verdict = self.wait_verdict(name);
        assert!(
            verdict.approved && verdict.reason == "MachineVerified",
            "{name}: {verdict:?}"
        );
        verdict
    }

    /// Waits for a verdict, and asserts that it is a denial for this reason.
    #[track_caller]
    pub fn expect_denied(&self, name: &str, reason: &str) -> Verdict {
        let verdict = self.wait_verdict(name);
        assert!(
            !verdict.approved && verdict.reason == reason,
            "{name}: wanted {reason}, got {verdict:?}"
        );
        verdict
    }

    /// Waits for the signer, and gives the PEM.
    #[track_caller]
    pub fn wait_certificate(&self, name: &str) -> String {
        let encoded = wait_for(&format!("the certificate of {name}"), || {
            let csr = self.csr(name);
            assert!(
                Verdict::of(&csr).is_none_or(|verdict| verdict.approved),
                "{}",
                csr["status"]
            );
            csr["status"]["certificate"].as_str().map(String::from)
        });
        String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    }

    /// Waits for an Event with this reason, and asserts that the CSR is still pending.
    #[track_caller]
    pub fn expect_waiting(&self, name: &str, reason: &str) -> Event {
        wait_for(&format!("a {reason} Event on {name}"), || {
            let event = self
                .events(name)
                .into_iter()
                .find(|event| event.reason == reason);
            assert_eq!(self.verdict(name), None, "{name} should wait with {reason}");
            event
        })
    }

    /// Approves or denies a CSR as an administrator would, with the reason `ByHand`.
    #[track_caller]
    pub fn decide(&self, name: &str, approve: bool) {
        let kind = if approve { "Approved" } else { "Denied" };
        let status = json!({"status": {"conditions": [{"type": kind, "status": "True", "reason": "ByHand"}]}});
        self.patch(&format!("{CSRS}/{name}/approval"), &status);
    }

    /// The Events about the object of this name, of any kind.
    #[track_caller]
    pub fn events(&self, name: &str) -> Vec<Event> {
        let events = self.list(&format!(
            "/api/v1/events?fieldSelector=involvedObject.name%3D{name}"
        ));
        let event = |e: &Value| Event {
            kind: text(&e["type"]),
            reason: text(&e["reason"]),
            message: text(&e["message"]),
        };
        events.iter().map(event).collect()
    }

    #[track_caller]
    pub fn wait_event(&self, name: &str, reason: &str) -> Event {
        wait_for(&format!("a {reason} Event on {name}"), || {
            self.events(name)
                .into_iter()
                .find(|event| event.reason == reason)
        })
    }
}
