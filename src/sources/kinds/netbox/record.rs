//! A device or a virtual machine, with the addresses of its interfaces, as a machine.

use serde::Deserialize;

use crate::model::{Labels, Machine, Snapshot};
use crate::text::Quoted;

/// The roles of addresses that move between machines.
const SHARED_ROLES: [&str; 6] = ["anycast", "vip", "vrrp", "hsrp", "glbp", "carp"];

#[derive(Deserialize)]
pub(super) struct Host {
    pub id: u64,
    name: Option<String>,
    status: Choice,
    created: Option<String>,
    site: Option<Related>,
    rack: Option<Related>,
    role: Option<Related>,
    tenant: Option<Related>,
    primary_ip: Option<Related>,
    /// The address of its BMC.
    oob_ip: Option<Related>,
}

#[derive(Deserialize)]
pub(super) struct Assigned {
    id: u64,
    address: String,
    status: Choice,
    role: Option<Choice>,
    dns_name: Option<String>,
    assigned_object: Option<Interface>,
}

#[derive(Deserialize)]
struct Choice {
    value: String,
}

#[derive(Deserialize)]
struct Related {
    id: u64,
    slug: Option<String>,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Interface {
    id: u64,
    device: Option<Related>,
    virtual_machine: Option<Related>,
}

impl Assigned {
    pub(super) const FIELDS: &str = "id,address,status,role,dns_name,assigned_object";

    /// Asked for a device's addresses, NetBox also gives those of the rest of its virtual chassis.
    fn belongs_to(&self, kind: &str, id: u64) -> bool {
        let Some(interface) = &self.assigned_object else {
            return false;
        };
        let owner = if kind == "device" {
            &interface.device
        } else {
            &interface.virtual_machine
        };
        owner.as_ref().is_some_and(|owner| owner.id == id)
    }

    fn interface_id(&self) -> Option<u64> {
        Some(self.assigned_object.as_ref()?.id)
    }

    fn is_own(&self) -> bool {
        matches!(self.status.value.as_str(), "active" | "dhcp")
            && self
                .role
                .as_ref()
                .is_none_or(|role| !SHARED_ROLES.contains(&role.value.as_str()))
    }
}

impl Host {
    /// `addresses` holds its own among those of other hosts.
    pub(super) fn add_to(&self, snapshot: &mut Snapshot, kind: &str, addresses: &[Assigned]) {
        let record = format!("{kind} {}", self.id);
        let mut machine = Machine {
            labels: self.labels(),
            deleting: self.status.value == "decommissioning",
            created_at: self.created.as_ref().and_then(|text| text.parse().ok()),
            ..snapshot.named(&record, self.name.as_deref().unwrap_or_default())
        };
        let assigned: Vec<&Assigned> = addresses
            .iter()
            .filter(|address| address.belongs_to(kind, self.id))
            .collect();
        if assigned.is_empty() && self.primary_ip.is_some() {
            let name = Quoted(&machine.name);
            snapshot.warnings.push(format!(
                "{name} has a primary address, but the token sees none on its interfaces"
            ));
        }

        let bmc_interface = self.bmc_interface(addresses);
        for address in assigned {
            let is_bmcs = self.oob_ip.as_ref().is_some_and(|oob| oob.id == address.id)
                || bmc_interface.is_some_and(|bmc| address.interface_id() == Some(bmc));
            if is_bmcs || !address.is_own() {
                continue;
            }
            snapshot.tolerate(&record, machine.add_address(&address.address));
            if let Some(name) = &address.dns_name
                && !name.is_empty()
                && !name.starts_with('*')
            {
                snapshot.tolerate(&record, machine.add_hostname(name));
            }
        }
        machine.hostnames.dedup();
        snapshot.push(machine);
    }

    fn labels(&self) -> Labels {
        let mut labels = vec![("status", &self.status.value)];
        for (key, related) in [
            ("site", &self.site),
            ("rack", &self.rack),
            ("role", &self.role),
            ("tenant", &self.tenant),
        ] {
            // A rack has no slug.
            if let Some(related) = related
                && let Some(value) = related.slug.as_ref().or(related.name.as_ref())
            {
                labels.push((key, value));
            }
        }
        labels.into_iter().collect()
    }

    /// The interface whose addresses are all the BMC's. There is none if the BMC shares the host's.
    fn bmc_interface(&self, addresses: &[Assigned]) -> Option<u64> {
        let interface_of = |wanted: &Option<Related>| {
            let id = wanted.as_ref()?.id;
            addresses.iter().find(|each| each.id == id)?.interface_id()
        };
        let bmc = interface_of(&self.oob_ip)?;
        if interface_of(&self.primary_ip) == Some(bmc) {
            return None;
        }
        Some(bmc)
    }
}
