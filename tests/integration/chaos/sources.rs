//! The inventory: a file, a watched resource and a polled API.

use lab::{Cluster, Proxy, Value, Volume, json};

use super::history::{FILE, Machine, POLLED, SLOTS, Slot, WATCHED, ip, name};
use crate::sources::crds::SERVER;
use crate::sources::stand_in::{StandIn, TOKEN, hetzner};

/// In seconds.
pub(super) const GRACE: f64 = 2.0;

pub(super) struct Sources {
    files: Volume,
    /// The watched source has its own way to the API server, so that it can fail alone.
    pub watched: Proxy,
    pub polled: StandIn,
    /// The source and the rule of the machines that prove themselves.
    proofs: (Value, Value),
}

impl Sources {
    pub(super) fn start(cluster: &Cluster) -> Self {
        SERVER.install(cluster, None);
        let files = Volume::default();
        files.update(&[("machines.json", r#"{"machines": []}"#), ("token", TOKEN)]);
        Self {
            files,
            watched: Proxy::start(cluster),
            polled: hetzner::start(0),
            proofs: super::proofs::install(cluster),
        }
    }

    pub(super) fn policy(&self) -> String {
        let resource = json!({
            "apiVersion": "racks.example.com/v1", "kind": "Server", "selector": "*",
            "fields": {"addresses": ".spec.address"}, "kubeconfig": self.watched.kubeconfig(),
        });
        let api = json!({"url": self.polled.url, "tokenFile": self.files.join("token"), "interval": "300ms", "selector": "*"});
        let policy = json!({
            "version": 1, "signers": ["serving", "client"], "grace": format!("{GRACE}s"), "maxStale": "500ms",
            "sources": {
                "file": {"file": {"path": self.files.join("machines.json")}},
                "watched": {"resource": resource},
                "polled": {"hetzner": api},
                "capi": self.proofs.0,
            },
            "rules": [self.proofs.1, {"name": "all", "nodeNames": ["{name}", "{name}.second"]}],
        });
        policy.to_string()
    }

    /// Brings the source of `slot`, whose machine was `old`, into line with `slots`.
    pub(super) fn publish(
        &self,
        cluster: &Cluster,
        slots: &[Slot; SLOTS],
        slot: usize,
        old: Option<Machine>,
    ) {
        if WATCHED.contains(&slot) {
            return publish_object(cluster, &name(slot), old, slots[slot].machine);
        }
        let listed = |slot: usize| Some((slot, slots[slot].machine?));
        if FILE.contains(&slot) {
            let record = |(slot, it): (_, Machine)| json!({"name": name(slot), "addresses": [ip(it.address)]});
            let machines: Vec<_> = FILE.filter_map(listed).map(record).collect();
            return self
                .files
                .update(&[("machines.json", &json!({"machines": machines}).to_string())]);
        }
        let record = |(slot, it): (_, Machine)| {
            let mut server = hetzner::server(slot as u16);
            server["name"] = json!(name(slot));
            server["status"] = json!(if it.deleting { "deleting" } else { "running" });
            server["private_net"][0]["ip"] = json!(ip(it.address));
            server
        };
        self.polled.account().records = POLLED.filter_map(listed).map(record).collect();
    }
}

fn publish_object(cluster: &Cluster, name: &str, old: Option<Machine>, new: Option<Machine>) {
    let path = SERVER.path(name);
    match (old, new) {
        (None, Some(new)) => {
            let mut object = SERVER.object(name, json!({"address": ip(new.address)}), json!(null));
            object["metadata"]["finalizers"] = json!(["example.com/drain"]);
            SERVER.create(cluster, &object);
        }
        (Some(old), Some(new)) if new.deleting && !old.deleting => _ = cluster.delete(&path),
        (_, Some(new)) => _ = cluster.patch(&path, &json!({"spec": {"address": ip(new.address)}})),
        (old, None) => {
            cluster.patch(&path, &json!({"metadata": {"finalizers": null}}));
            if old.is_some_and(|old| !old.deleting) {
                cluster.delete(&path);
            }
        }
    }
}
