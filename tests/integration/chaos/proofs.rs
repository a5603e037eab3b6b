//! Machines that come during the faults, and prove themselves by their tokens or their addresses. A thief asks for each.

use lab::{Cluster, Csr, Responder, Value, address_claim, json};

use crate::sources::crds::{CAPI_V1BETA2, CONFIG_V1BETA2, kubeadm_config, kubeadm_machine};

/// The names of these requests start so, and the oracle leaves them alone.
pub(super) const PREFIX: &str = "proof-";
const NETWORK: &str = "127.26.0.0/16";

/// The source and the rule for them.
pub(super) fn install(cluster: &Cluster) -> (Value, Value) {
    CAPI_V1BETA2.install(cluster, None);
    CONFIG_V1BETA2.install(cluster, None);
    let client = json!({"attestation": ["address"], "callback": {"networks": [NETWORK]}});
    let rule = json!({"name": "pool", "match": {"name": "pool-.*"}, "client": client});
    (json!({"clusterApi": {"cluster": "dog"}}), rule)
}

struct Newcomer {
    name: String,
    token: String,
    /// For a machine of the pool, whose token is everyone's.
    responder: Option<Responder>,
    /// Its latest.
    request: String,
}

pub(super) struct Newcomers<'a> {
    cluster: &'a Cluster,
    waiting: Vec<Newcomer>,
    /// How many have been approved by their tokens, and by their addresses.
    pub joined: [usize; 2],
    thieves: Vec<String>,
    requests: usize,
}

impl<'a> Newcomers<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            waiting: Vec::new(),
            joined: [0; 2],
            thieves: Vec::new(),
            requests: 0,
        }
    }

    /// The thief asks when the Machine is there, and its token or its listener is not.
    pub(super) fn add(&mut self) {
        let number = self.thieves.len();
        let is_in_pool = number % 2 == 1;
        let name = format!("{}-{number}", if is_in_pool { "pool" } else { "own" });
        let address = format!("127.26.{}.{}", number / 250, 1 + number % 250);
        let mut machine = kubeadm_machine(CAPI_V1BETA2, &name);
        machine["status"] = crate::sources::crds::addresses(&address);
        let machine = CAPI_V1BETA2.create(self.cluster, &machine);
        let thief = self.submit(address_claim(Csr::bootstrap(&name).by_token("shared")).0);
        self.thieves.push(thief);

        let token = if is_in_pool {
            "shared".into()
        } else {
            format!("{number:06}")
        };
        let config = kubeadm_config(
            CONFIG_V1BETA2,
            &machine,
            &format!("{token}.0123456789abcdef"),
        );
        CONFIG_V1BETA2.create(self.cluster, &config);
        let responder = is_in_pool.then(|| Responder::start(&address));
        let mut newcomer = Newcomer {
            name,
            token,
            responder,
            request: String::new(),
        };
        self.ask(&mut newcomer);
        self.waiting.push(newcomer);
    }

    /// Each asks again after its request has expired, as a kubelet does. Says whether all are in.
    pub(super) fn look(&mut self) -> bool {
        for mut newcomer in std::mem::take(&mut self.waiting) {
            match self.cluster.verdict(&newcomer.request) {
                Some(verdict) if verdict.approved => {
                    assert!(verdict.message.contains("; proven by "), "{verdict:?}");
                    self.joined[usize::from(newcomer.responder.is_some())] += 1;
                    continue;
                }
                Some(verdict) => {
                    assert_eq!(
                        verdict.reason, "RequestExpired",
                        "{}: {verdict:?}",
                        newcomer.name
                    );
                    self.ask(&mut newcomer);
                }
                None => {}
            }
            self.waiting.push(newcomer);
        }
        self.waiting.is_empty()
    }

    pub(super) fn assert_no_thief_got_in(&self) {
        for thief in &self.thieves {
            let verdict = self.cluster.verdict(thief);
            assert!(
                verdict.as_ref().is_none_or(|verdict| !verdict.approved),
                "{verdict:?}"
            );
        }
    }

    fn ask(&mut self, newcomer: &mut Newcomer) {
        let mut csr = Csr::bootstrap(&newcomer.name).by_token(&newcomer.token);
        if let Some(responder) = &newcomer.responder {
            csr = responder.claim(csr);
        }
        newcomer.request = self.submit(csr);
    }

    fn submit(&mut self, csr: Csr) -> String {
        self.requests += 1;
        self.cluster
            .submit(&csr.name(&format!("{PREFIX}{}", self.requests)))
    }
}
