//! A world as plain data, and the same world as the product reads it.

use csr_warden::join::Circumstances;

use crate::joining::plans::plan;
use lab::{Value, json};

use crate::deciding::world::{self, Ask, World, ago, failing, now};

pub(crate) type Word = &'static str;

/// The user that [`world::bootstrap`] asks as.
pub(crate) const TOKEN: Word = "system:bootstrap:t0ken1";
/// In place of a Machine's user, while its KubeadmConfig is not there.
pub(crate) const NO_TOKEN_YET: Word = "nobody yet";
/// A kubelet cannot set these, so they count on a Node too.
const POOL: Word = "node-restriction.kubernetes.io/pool";
const SELECTED: Word = "node-restriction.kubernetes.io/selected";

#[derive(Clone, Debug)]
pub(crate) struct Zoo {
    /// Those under `sources` come first.
    pub sources: Vec<Source>,
    pub rules: Vec<Rule>,
    /// Oldest first.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub kind: Kind,
    pub enrich: bool,
    pub state: State,
    pub records: Vec<Record>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    File,
    ClusterApi,
    Nodes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum State {
    Up,
    /// Failing, with a last answer that is still usable.
    Shaky,
    /// Failing for longer than `maxStale`.
    Stale,
    /// Failing since a restart, so that the product sees none of its records.
    Gone,
}

/// A network is written as the start of its addresses, such as `10.0.1.`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Record {
    pub name: Word,
    pub hostnames: Vec<Word>,
    pub addresses: Vec<Word>,
    pub network: Option<Word>,
    pub id: Option<Word>,
    pub pool: Option<Word>,
    pub user: Option<Word>,
    pub deleting: bool,
    /// Its name is written as an invalid one.
    pub skipped: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub name: Word,
    /// Names and addresses.
    pub reports: Vec<Word>,
    pub id: Option<Word>,
    pub pool: Option<Word>,
    pub selected: bool,
    pub hours_down: Option<u8>,
}

/// A pattern is written as the letters that a name may start with.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub if_source: Option<usize>,
    pub if_name: Option<Word>,
    pub if_pool: Option<Word>,
    pub node_names: &'static [Word],
    pub dns_names: Vec<Word>,
    pub extra: Option<Word>,
    pub shared: Option<Word>,
    pub within: Option<Word>,
    pub within_names: Option<Word>,
    pub bootstrap: bool,
    pub rename: bool,
    pub rejoin_hours: Option<u8>,
}

#[derive(Clone, Debug)]
pub(crate) enum Question {
    Serving(Word, Word),
    Renewal(Word),
    Bootstrap(Word),
}

pub(crate) fn is_address(value: &str) -> bool {
    value.starts_with("10.")
}

fn networks(start: Option<Word>) -> Option<[String; 1]> {
    start.map(|start| [format!("{start}0/24")])
}

/// Leaves out the keys that have no value.
fn pruned(value: Value) -> Value {
    let Value::Object(map) = value else {
        return value;
    };
    map.into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key, pruned(value)))
        .collect()
}

impl Question {
    pub(crate) fn node(&self) -> Word {
        let (Self::Serving(node, _) | Self::Renewal(node) | Self::Bootstrap(node)) = *self;
        node
    }

    /// The node's name, and the SAN if there is one.
    pub(crate) fn values(&self) -> Vec<Word> {
        match *self {
            Self::Serving(node, san) => vec![node, san],
            Self::Renewal(node) | Self::Bootstrap(node) => vec![node],
        }
    }

    pub(crate) fn ask(&self) -> Ask {
        match self {
            Self::Serving(node, san) => world::serving(node, san),
            Self::Renewal(node) => world::renewal(node),
            Self::Bootstrap(node) => world::bootstrap(node),
        }
    }
}

impl Source {
    pub(crate) fn is_silent(&self) -> bool {
        matches!(self.state, State::Stale | State::Gone)
    }

    pub(crate) fn seen(&self) -> &[Record] {
        if self.state == State::Gone {
            &[]
        } else {
            &self.records
        }
    }
}

impl Record {
    fn in_file(&self) -> Value {
        pruned(json!({
            "name": self.name, "hostnames": self.hostnames, "addresses": self.addresses, "providerID": self.id,
            "networks": networks(self.network), "labels": {POOL: self.pool}, "bootstrapUser": self.user,
        }))
    }

    /// A Machine, and the KubeadmConfig that has its user's token.
    fn as_objects(&self, cluster: &str) -> Vec<Value> {
        let name = format!("{}{}", self.name, if self.skipped { "!" } else { "" });
        let values = [&self.hostnames[..], &self.addresses].concat().join(" ");
        let deleted = self.deleting.then(|| ago("1m"));
        let bootstrap = self
            .user
            .map(|_| json!({"configRef": {"kind": "KubeadmConfig", "name": name}}));
        let machine = pruned(json!({
            "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine",
            "metadata": {"name": name, "namespace": cluster, "labels": {POOL: self.pool}, "deletionTimestamp": deleted},
            "spec": {"clusterName": cluster, "providerID": self.id, "bootstrap": bootstrap},
            "status": world::node("", &values)["status"],
        }));
        let id = self
            .user
            .and_then(|user| user.strip_prefix("system:bootstrap:"));
        let config = id.map(|id| {
            json!({
                "apiVersion": "bootstrap.cluster.x-k8s.io/v1beta2", "kind": "KubeadmConfig",
                "metadata": {"name": name, "namespace": cluster, "ownerReferences": [{"kind": "Machine", "name": name}]},
                "spec": {"joinConfiguration": {"discovery": {"tlsBootstrapToken": format!("{id}.0123456789abcdef")}}},
            })
        });
        [machine].into_iter().chain(config).collect()
    }
}

impl Node {
    fn as_object(&self, place: usize) -> Value {
        let mut node = world::node(self.name, &self.reports.join(" "));
        node["metadata"]["creationTimestamp"] = json!(ago(&format!("{}h", 99 - place)));
        node["metadata"]["labels"] =
            json!({POOL: self.pool, SELECTED: self.selected.then_some("")});
        node["spec"] = json!({"providerID": self.id, "taints": [{"key": "csr-warden.io/joining", "effect": "NoSchedule"}]});
        let (ready, since) = self
            .hours_down
            .map_or(("True", 9), |hours| ("Unknown", hours));
        node["status"]["conditions"] = json!([{"type": "Ready", "status": ready, "lastTransitionTime": ago(&format!("{since}h"))}]);
        pruned(node)
    }
}

impl Rule {
    fn in_policy(&self, place: usize) -> Value {
        let pattern = |letters| format!("[{letters}].*");
        pruned(json!({
            "name": format!("r{place}"), "nodeNames": self.node_names, "node": {"labels": {"rule": place.to_string()}},
            "match": {
                "source": self.if_source.map(|source| format!("s{source}")),
                "name": self.if_name.map(pattern), "labels": self.if_pool.map(|pool| json!({POOL: pool})),
            },
            "serving": {
                "dnsNames": self.dns_names, "extraNetworks": networks(self.extra),
                "sharedAddresses": self.shared.map(|address| [address]), "withinNetworks": networks(self.within),
                "withinNames": self.within_names.map(|letters| [pattern(letters)]),
            },
            "client": {
                "bootstrap": self.bootstrap, "rename": self.rename,
                "rejoinAfter": self.rejoin_hours.map(|hours| format!("{hours}h")),
            },
        }))
    }
}

impl Zoo {
    /// The policy after its version, each file's name and list of machines, and the cluster's
    /// objects.
    pub(crate) fn written(&self) -> (String, Vec<(String, String)>, Vec<Value>) {
        let mut sources = json!({});
        let mut enrich = json!({});
        let mut files = Vec::new();
        let mut objects: Vec<_> = self
            .nodes
            .iter()
            .zip(0..)
            .map(|(node, at)| node.as_object(at))
            .collect();
        for (place, source) in self.sources.iter().enumerate() {
            let name = format!("s{place}");
            (if source.enrich {
                &mut enrich
            } else {
                &mut sources
            })[&name] = match source.kind {
                Kind::File => {
                    files.push((
                        name.clone(),
                        Value::from_iter(source.seen().iter().map(Record::in_file)).to_string(),
                    ));
                    json!({"file": {"path": name}})
                }
                Kind::ClusterApi => {
                    objects.extend(
                        source
                            .seen()
                            .iter()
                            .flat_map(|record| record.as_objects(&name)),
                    );
                    json!({"clusterApi": {"cluster": name}})
                }
                // The source loses its Nodes, while the cluster's own watch keeps them.
                Kind::Nodes if source.state == State::Gone => {
                    json!({"nodes": {"selector": "none"}})
                }
                Kind::Nodes => json!({"nodes": {"selector": SELECTED}}),
            };
        }
        let rules = Value::from_iter(
            self.rules
                .iter()
                .zip(0..)
                .map(|(rule, at)| rule.in_policy(at)),
        );
        let policy = format!(
            "signers: [serving, client]\nsources: {sources}\nenrich: {enrich}\nrules: {rules}"
        );
        (crate::unbounded(&policy), files, objects)
    }

    pub(crate) fn world(&self) -> World {
        self.world_with("")
    }

    /// `client` holds more settings for every rule, each with its comma.
    pub(crate) fn world_with(&self, client: &str) -> World {
        let (policy, files, objects) = self.written();
        let policy = policy.replace(r#""client":{"#, &format!(r#""client":{{{client}"#));
        let files: Vec<_> = files
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str()))
            .collect();
        let mut world = World::new(&policy, &files, &objects);
        for (source, health) in self.sources.iter().zip(&mut world.inventory.health) {
            match source.state {
                State::Up => assert!(health.is_up(), "{health:?}"),
                State::Shaky => *health = failing(Some("1m")),
                State::Stale => *health = failing(Some("2h")),
                State::Gone => *health = failing(None),
            }
        }
        world
    }
}

/// The rule whose label a Node gets from behind the join taint.
pub(crate) fn joins(world: &World, node: &Node) -> Option<usize> {
    let node = serde_json::from_value(node.as_object(0)).unwrap();
    plan(&node, &world.inventory, &Circumstances::at(now()))
        .edit
        .labels
        .remove("rule")??
        .parse()
        .ok()
}
