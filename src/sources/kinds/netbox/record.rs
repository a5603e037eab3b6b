//! A device or a virtual machine, with the addresses of its interfaces, as a machine.

use serde::Deserialize;

use crate::model::{Machine, Snapshot};
use crate::text::Quoted;

const SHARED_ROLES: [&str; 6] = ["anycast", "vip", "vrrp", "hsrp", "glbp", "carp"];

#[derive(Deserialize)]
pub struct Host {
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
pub struct Assigned {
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
    pub const FIELDS: &str = "id,address,status,role,dns_name,assigned_object";

    /// Asked for a device's addresses, NetBox also gives those of the rest of its virtual chassis.
    fn belongs_to(&self, kind: &str, id: u64) -> bool {
        let interface = self.assigned_object.as_ref();
        let owner = interface.and_then(|at| {
            if kind == "device" {
                &at.device
            } else {
                &at.virtual_machine
            }
            .as_ref()
        });
        owner.is_some_and(|owner| owner.id == id)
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
    pub fn add_to(&self, snapshot: &mut Snapshot, kind: &str, addresses: &[Assigned]) {
        let record = format!("{kind} {}", self.id);
        let related = [
            ("site", &self.site),
            ("rack", &self.rack),
            ("role", &self.role),
            ("tenant", &self.tenant),
        ];
        // A rack has no slug.
        let labels = related.into_iter().filter_map(|(key, to)| {
            Some((
                key,
                to.as_ref()
                    .and_then(|to| to.slug.as_ref().or(to.name.as_ref()))?,
            ))
        });
        let mut machine = Machine {
            labels: labels.chain([("status", &self.status.value)]).collect(),
            deleting: self.status.value == "decommissioning",
            created_at: self.created.as_ref().and_then(|text| text.parse().ok()),
            ..snapshot.named(&record, self.name.as_deref().unwrap_or_default())
        };
        let assigned = Vec::from_iter(
            addresses
                .iter()
                .filter(|address| address.belongs_to(kind, self.id)),
        );
        if assigned.is_empty() && self.primary_ip.is_some() {
            let name = Quoted(&machine.name);
            snapshot.warnings.push(format!(
                "{name} has a primary address, but the token sees none on its interfaces"
            ));
        }
        let interface_of = |wanted: &Option<Related>| {
            let address = addresses
                .iter()
                .find(|address| Some(address.id) == wanted.as_ref().map(|it| it.id))?;
            Some(address.assigned_object.as_ref()?.id)
        };
        // A BMC has its whole interface, unless it shares the host's port.
        let port =
            interface_of(&self.oob_ip).filter(|port| Some(*port) != interface_of(&self.primary_ip));
        let is_bmc = |address: &Assigned| {
            self.oob_ip.as_ref().is_some_and(|oob| oob.id == address.id)
                || port.is_some_and(|port| {
                    address
                        .assigned_object
                        .as_ref()
                        .is_some_and(|at| at.id == port)
                })
        };
        for address in assigned
            .into_iter()
            .filter(|address| address.is_own() && !is_bmc(address))
        {
            snapshot.tolerate(&record, machine.add_address(&address.address));
            if let Some(name) = address
                .dns_name
                .as_ref()
                .filter(|name| !name.is_empty() && !name.starts_with('*'))
            {
                snapshot.tolerate(&record, machine.add_hostname(name));
            }
        }
        machine.hostnames.dedup();
        snapshot.push(machine);
    }
}
