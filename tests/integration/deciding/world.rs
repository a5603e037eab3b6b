//! A policy, machines and a cluster written as short YAML, and requests to judge against them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use csr_warden::cluster::{Dump, Objects};
use csr_warden::decision::{
    Answers, ClusterFacts, Decision, DnsAnswers, Facts, Judgement, Lookup, Question, judge,
};
use csr_warden::fleet::{Health, Inventory};
use csr_warden::model::Snapshot;
use csr_warden::model::{Body, Content, Request};
use csr_warden::sources::kinds::file;
use csr_warden::sources::{Loaded, file_of, gather, parse_policy};
use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use lab::{Value, json};

pub(crate) const APPROVED: &str = "Approve MachineVerified";
/// A policy's start: both signers, and one file.
pub(crate) const RACK: &str = "signers: [serving, client]\nsources: {rack: {file: {path: rack}}}\n";

pub(crate) fn now() -> Timestamp {
    "2030-06-01T12:00:00Z".parse().unwrap()
}

pub(crate) fn ago(span: &str) -> Timestamp {
    now() - span.parse::<SignedDuration>().unwrap()
}

pub(crate) struct World {
    pub inventory: Inventory,
    pub cluster: ClusterFacts,
    pub dns: DnsAnswers,
}

impl World {
    /// `rest` follows [`RACK`] in the policy.
    pub(crate) fn rack(rest: &str, machines: &str) -> Self {
        Self::new(&format!("{RACK}{rest}"), &[("rack", machines)], &[])
    }

    /// `files` holds each file source's list of machines. The label `deleting` makes a machine so.
    #[track_caller]
    pub(crate) fn new(policy: &str, files: &[(&str, &str)], objects: &[Value]) -> Self {
        let policy = Arc::new(
            parse_policy(
                &crate::unbounded(&format!("version: 1\n{policy}")),
                Path::new(""),
            )
            .unwrap(),
        );
        let files: HashMap<_, _> = files.iter().copied().collect();
        let listing = |name: &str| {
            let mut machines = file::read_tree(&format!("machines: {}", files[name]))
                .unwrap()
                .machines;
            for machine in machines.iter_mut().map(Arc::make_mut) {
                machine.deleting = machine.labels.contains_key("deleting");
            }
            Arc::new(Snapshot::of(machines))
        };
        let files = policy
            .sources
            .iter()
            .map(|s| file_of(s).map(|_| listing(&s.name)));
        let loaded = Loaded {
            management: None,
            files: files.collect(),
            policy,
        };
        let mut dump = Dump::default();
        dump.add(&json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
            .unwrap();
        let objects = Objects::Dumped(dump);
        Self {
            inventory: gather(loaded, &objects).now_or_never().unwrap().0,
            cluster: objects.facts().now_or_never().unwrap().unwrap(),
            dns: DnsAnswers::new(),
        }
    }

    pub(crate) fn health(mut self, source: &str, health: Health) -> Self {
        let index = self
            .inventory
            .policy
            .sources
            .iter()
            .position(|s| s.name == source)
            .unwrap();
        self.inventory.health[index] = health;
        self
    }

    /// The A records of a name, or why there is no answer.
    pub(crate) fn resolving(mut self, name: &str, answer: Result<&[&str], &str>) -> Self {
        let answer = answer.map(|all| all.iter().map(|ip| ip.parse().unwrap()).collect());
        self.dns.insert(
            Lookup {
                name: name.parse().unwrap(),
                ipv6: false,
            },
            answer.map_err(Into::into),
        );
        self
    }

    pub(crate) fn decide(&self, ask: &Ask) -> Decision {
        self.judge(ask).decision
    }

    /// Answers each question for DNS that this world has an answer to.
    pub(crate) fn judge(&self, ask: &Ask) -> Judgement {
        let request = ask.request();
        let mut answers = Answers::default();
        loop {
            let judgement = judge(
                &request,
                Facts::new(&self.inventory, &self.cluster, now()),
                &answers,
            );
            let answered = answers.dns.len();
            for lookup in judgement
                .questions
                .iter()
                .cloned()
                .filter_map(Question::into_lookup)
            {
                answers
                    .dns
                    .extend(self.dns.get(&lookup).map(|answer| (lookup, answer.clone())));
            }
            if answers.dns.len() == answered {
                return judgement;
            }
        }
    }

    /// Each outcome is `Verdict Reason`, then after each ` | ` some words that the message must
    /// hold.
    #[track_caller]
    pub(crate) fn expect(&self, cases: &[(Ask, &str)]) {
        let wrong = cases.iter().filter_map(|(ask, outcome)| {
            let Decision {
                verdict,
                reason,
                message,
                ..
            } = self.decide(ask);
            let mut parts = outcome.split(" | ");
            let right = parts.next() == Some(&format!("{verdict} {reason}"))
                && parts.all(|w| message.contains(w));
            (!right).then(|| {
                format!("{ask:?}\n  wanted {outcome}\n  got    {verdict} {reason}: {message}\n")
            })
        });
        assert_eq!(
            wrong.inspect(|case| println!("{case}")).count(),
            0,
            "cases went wrong"
        );
    }
}

/// A source or watch whose last good answer was that long ago, or that never gave one.
pub(crate) fn failing(since: Option<&str>) -> Health {
    Health::Failing {
        error: "connection refused".into(),
        stale_since: since.map(ago),
    }
}

/// A request, ten minutes old and so past the default grace.
#[derive(Clone, Debug)]
pub(crate) struct Ask {
    pub signer: &'static str,
    pub username: String,
    pub groups: Vec<&'static str>,
    pub usages: Vec<&'static str>,
    pub lifetime: Option<i64>,
    pub created_at: Timestamp,
    pub content: Content,
    /// Stands in for `content`.
    pub pem: Option<String>,
}

/// `sans` holds DNS names and addresses, with spaces between.
pub(crate) fn serving(node: &str, sans: &str) -> Ask {
    let mut content = Content {
        common_names: vec![format!("system:node:{node}")],
        organizations: vec!["system:nodes".into()],
        ..Content::default()
    };
    for san in sans.split_whitespace() {
        match san.parse() {
            Ok(address) => content.addresses.push(address),
            Err(_) => content.dns_names.push(san.into()),
        }
    }
    Ask {
        signer: lab::SERVING,
        username: format!("system:node:{node}"),
        groups: vec!["system:nodes"],
        usages: vec!["digital signature", "server auth"],
        lifetime: None,
        created_at: ago("10m"),
        content,
        pem: None,
    }
}

pub(crate) fn renewal(node: &str) -> Ask {
    Ask {
        signer: lab::CLIENT,
        usages: vec!["digital signature", "client auth"],
        ..serving(node, "")
    }
}

pub(crate) fn bootstrap(node: &str) -> Ask {
    renewal(node).by("system:bootstrap:t0ken1", &["system:bootstrappers"])
}

impl Ask {
    pub(crate) fn by(self, username: &str, groups: &[&'static str]) -> Self {
        Self {
            username: username.into(),
            groups: groups.into(),
            ..self
        }
    }

    pub(crate) fn by_node(self, name: &str) -> Self {
        self.by(&format!("system:node:{name}"), &["system:nodes"])
    }

    pub(crate) fn aged(self, span: &str) -> Self {
        Self {
            created_at: ago(span),
            ..self
        }
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub(crate) fn request(&self) -> Request {
        use base64::prelude::{BASE64_STANDARD, Engine};

        let owned = |words: &[&str]| words.iter().map(ToString::to_string).collect();
        Request {
            name: "csr".into(),
            signer_name: self.signer.into(),
            username: self.username.clone(),
            groups: owned(&self.groups),
            usages: owned(&self.usages),
            expiration_seconds: self.lifetime,
            created_at: Some(self.created_at),
            credential: None,
            proof: None,
            applicant: None,
            body: match &self.pem {
                Some(pem) => Body::encoded(BASE64_STANDARD.encode(pem)),
                None => Body::known(Ok(self.content.clone())),
            },
        }
    }
}

/// A Node that reports these host names and addresses.
pub(crate) fn node(name: &str, reports: &str) -> Value {
    let kind = |text: &str| {
        if text.parse::<std::net::IpAddr>().is_ok() {
            "InternalIP"
        } else {
            "Hostname"
        }
    };
    let addresses: Vec<_> = reports
        .split_whitespace()
        .map(|a| json!({"type": kind(a), "address": a}))
        .collect();
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"addresses": addresses}})
}

pub(crate) fn labelled(mut object: Value, key: &str) -> Value {
    object["metadata"]["labels"][key] = json!("");
    object
}

/// A Cluster API Machine of cluster `zoo`, with these fields of `spec` and `status`.
pub(crate) fn capi(name: &str, spec: &str, status: &str) -> Value {
    let mut machine = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", "metadata": {"name": name}});
    (machine["spec"], machine["status"]) = (lab::yaml(spec), lab::yaml(status));
    machine["spec"]["clusterName"] = json!("zoo");
    machine
}
