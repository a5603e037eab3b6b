//! Machine files in YAML or JSON.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{SeqAccess, Visitor};

use super::bounds::{bounded, too_many};
use crate::model::{Address, HostName, KeyKind, Machine, MachineKey, Network, Snapshot};
use crate::sources::fields::Time;
use crate::text::{self, Diagnostic, Quoted, limits, refuse_token};

const SHAPE: &str = "write \"machines:\" and under it \"- {name: NAME, addresses: [192.0.2.1]}\" for each; \
                     for no machines at all, write \"machines: []\"";

/// An empty or cut-off file is an error: only `machines: []` is an empty inventory.
pub fn read_tree(text: &str) -> Result<Snapshot, Diagnostic> {
    let file: File = text::parse_yaml(text, SHAPE)?;
    let cut_off = || {
        Diagnostic::new(
            "nothing follows \"machines:\", as if the file were cut off",
            SHAPE,
        )
    };
    file.machines
        .map(|machines| machines.0)
        .ok_or_else(|| cut_off().on_line(text.lines().count()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(deserialize_with = "Option::deserialize")]
    machines: Option<Machines>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WrittenMachine {
    name: Named,
    hostnames: Option<Vec<HostName>>,
    addresses: Option<Vec<Address>>,
    networks: Option<Vec<Network>>,
    labels: Option<BTreeMap<String, Option<String>>>,
    #[serde(rename = "providerID")]
    #[serde(default, deserialize_with = "blank_as_empty")]
    provider_id: Option<String>,
    created_at: Option<Time>,
    #[serde(default, deserialize_with = "blank_as_empty")]
    bootstrap_user: Option<String>,
    #[serde(default, deserialize_with = "blank_as_empty")]
    bootstrap_token: Option<String>,
    ssh_host_keys: Option<Vec<SshKeys>>,
    #[serde(rename = "tpmEKs")]
    tpm_eks: Option<Vec<TpmKeys>>,
}

pub(crate) struct SshKeys(pub Vec<MachineKey>);
pub(crate) struct TpmKeys(pub Vec<MachineKey>);

crate::text::parsed!(SshKeys, |text| KeyKind::Ssh.read_keys(text).map(Self));
crate::text::parsed!(TpmKeys, |text| KeyKind::Tpm.read_keys(text).map(Self));

/// Tells a key with no value from one that is left out.
fn blank_as_empty<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Some(Option::deserialize(from)?.unwrap_or_default()))
}

impl WrittenMachine {
    fn into_machine(mut self) -> Result<Machine, Diagnostic> {
        self.check()?;
        let token = self.bootstrap_token.take();
        let mut machine = Machine::from(self);
        if let Some(token) = token {
            machine.set_bootstrap_token(&token)?;
        }
        Ok(machine)
    }

    fn check(&self) -> Result<(), Diagnostic> {
        for (key, value) in [
            ("providerID", &self.provider_id),
            ("bootstrapUser", &self.bootstrap_user),
            ("bootstrapToken", &self.bootstrap_token),
        ] {
            if value.as_ref().is_some_and(|text| text.trim().is_empty()) {
                let name = Quoted(&self.name.0.name);
                let message = format!("machine {name} has a blank {key}, which would bind nothing");
                return Err(Diagnostic::new(
                    message,
                    "give it a value, or remove the key",
                ));
            }
        }
        if let Some(user) = &self.bootstrap_user {
            refuse_token("a bootstrapUser", user)?;
        }
        Ok(())
    }
}

impl From<WrittenMachine> for Machine {
    fn from(record: WrittenMachine) -> Self {
        let labels = record.labels.into_iter().flatten();
        let ssh = record
            .ssh_host_keys
            .into_iter()
            .flatten()
            .flat_map(|keys| keys.0);
        let keys = ssh
            .chain(record.tpm_eks.into_iter().flatten().flat_map(|keys| keys.0))
            .collect();
        Self {
            hostnames: record.hostnames.unwrap_or_default(),
            addresses: record
                .addresses
                .into_iter()
                .flatten()
                .map(|address| address.0)
                .collect(),
            networks: record.networks.unwrap_or_default(),
            labels: labels
                .map(|(key, value)| (key, value.unwrap_or_default()))
                .collect(),
            provider_id: record.provider_id,
            created_at: record.created_at.map(|time| time.0),
            bootstrap_user: record.bootstrap_user,
            keys: Vec::into_boxed_slice(keys),
            ..record.name.0
        }
    }
}

struct Named(Machine);

crate::text::parsed!(Named, |text| { Machine::named(text).map(Self) });

/// Converts and counts as it reads, so that a file past the limit is not held in memory first.
struct Machines(Snapshot);

impl<'de> Deserialize<'de> for Machines {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Snapshot::default()))
    }
}

impl<'de> Visitor<'de> for Machines {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list of machines")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut records: A) -> Result<Self, A::Error> {
        while let Some(record) = records.next_element::<WrittenMachine>()? {
            if self.0.machines.len() == limits::MACHINES {
                return Err(too_many().through_serde());
            }
            let machine = record.into_machine().and_then(bounded);
            self.0
                .machines
                .push(machine.map_err(Diagnostic::through_serde)?);
        }
        Ok(self)
    }
}
