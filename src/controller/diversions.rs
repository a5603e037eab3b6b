//! Follows the Services that take a machine's address for themselves, while the policy calls
//! machines. Admission refuses new ones, but not those that were there before.

use std::collections::{BTreeSet, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use serde_json::Value;

use super::Context;
use super::mirror::Mirror;
use crate::cluster::{Kind, Query};
use crate::decision::Diversions;
use crate::model::{Address, AnyObject, Method, text_at};

pub(super) async fn run(context: Rc<Context>) {
    let mut inventory = context.inventory.subscribe();
    let mut watch: Option<Mirror<Taken>> = None;
    loop {
        let ports = match &*inventory.borrow_and_update() {
            Some(inventory) => inventory.policy.callback_ports(),
            None => BTreeSet::new(),
        };
        if ports.is_empty() {
            watch = None;
        } else if watch.is_none() {
            let services = Query::all(Kind::built_in("", "Service", "services"));
            watch = Some(Mirror::unreported(&context, services, Taken::by));
        }
        let diversions = watch
            .as_ref()
            .map(|watch| summarize(watch, &ports))
            .unwrap_or_default();
        context.cluster.send_if_modified(|facts| {
            let has_changed = facts.diversions != diversions;
            facts.diversions = diversions;
            has_changed
        });

        let services_changed = async {
            match &mut watch {
                Some(services) => services.changed(&context).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = services_changed => {}
            _ = inventory.changed() => {}
        }
    }
}

/// The addresses outside the cluster's own range, and the privileged ports, that a Service has.
struct Taken {
    addresses: Vec<IpAddr>,
    ports: BTreeSet<u16>,
}

impl Taken {
    fn by(service: AnyObject) -> Option<Self> {
        let external = service
            .items("/spec/externalIPs")
            .iter()
            .filter_map(Value::as_str);
        let balancers = service.items("/status/loadBalancer/ingress").iter();
        let addresses: Vec<_> = external
            .chain(balancers.filter_map(|ingress| text_at(ingress, "/ip")))
            .filter_map(|text| Some(text.parse::<Address>().ok()?.0))
            .collect();
        let ports: BTreeSet<_> = service
            .items("/spec/ports")
            .iter()
            .filter(|port| text_at(port, "/protocol").is_none_or(|protocol| protocol == "TCP"))
            .filter_map(|port| u16::try_from(port.get("port")?.as_u64()?).ok())
            .filter(|port| Method::PRIVILEGED_PORTS.contains(port))
            .collect();
        (!addresses.is_empty() && !ports.is_empty()).then_some(Self { addresses, ports })
    }
}

fn summarize(watch: &Mirror<Taken>, called_ports: &BTreeSet<u16>) -> Diversions {
    let mut services = HashMap::new();
    for (service, taken) in &watch.objects {
        for &port in taken.ports.intersection(called_ports) {
            for &address in &taken.addresses {
                services.insert(SocketAddr::new(address, port), service.clone());
            }
        }
    }
    Diversions {
        services,
        health: watch.health.clone(),
    }
}
