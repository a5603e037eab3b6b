//! Parts of sentences that several tables of faults share.

use crate::decision::{Case, Subject};
use crate::fleet::Entry;
use crate::model::{Machine, first_label};
use crate::text::Quoted;

/// How many of a machine's names or addresses are tried for a template. A request can ask for one
/// for each of its SANs, and a machine is named after its first values.
const VALUES_TRIED: usize = 16;

impl Case<'_> {
    /// Another machine than the request's, as a message names it.
    pub(super) fn other(&self, entry: &Entry) -> String {
        if self.is_for_requester() {
            return "another machine".into();
        }
        let name = Quoted(&entry.machine.name);
        let source = self.inventory.source_of(entry);
        if entry.is_skipped() && entry.self_reported {
            format!("Node {name}")
        } else if entry.is_skipped() {
            format!("the skipped record {name} (source {source})")
        } else if entry.machine.deleting {
            format!("machine {name} (source {source}, deleting)")
        } else {
            format!("machine {name} (source {source})")
        }
    }

    /// The machine that has the request's node name, when that is all that can be said of it.
    pub(super) fn named(&self, entry: &Entry) -> String {
        if self.is_for_requester() {
            return "a machine".into();
        }
        self.other(entry)
    }

    /// A value from the inventory that the request does not hold, or what stands in its place.
    pub(super) fn private(&self, value: &str, in_its_place: &str) -> String {
        if self.is_for_requester() {
            return in_its_place.into();
        }
        Quoted(value).to_string()
    }

    /// A sentence on the record under `enrich` that has this value and fits no machine. It is empty
    /// if there is no such record.
    pub(super) fn unmatched(&self, value: &str) -> String {
        if self.is_for_requester() {
            return String::new();
        }
        let Some((source, record)) = self.inventory.fleet.stray_with(value) else {
            return String::new();
        };
        let Some(source) = self.inventory.policy.source(source) else {
            return String::new();
        };
        let why = if !source.capabilities.joins_by_address {
            "none has its name or providerID".into()
        } else if let Some(address) = record.connection_ip {
            format!("it connects from {address}, which no inventory lists")
        } else {
            "it has no connection address".into()
        };
        format!(
            ". Source {} has {value} in its record {}, which matches no machine: {why}",
            source.name,
            Quoted(&record.name)
        )
    }
}

impl Subject<'_> {
    /// Whether a person writes the record that names the machine.
    pub(super) fn is_editable(&self) -> bool {
        let source = self.case.inventory.policy.source(self.entry.source_id());
        source.is_some_and(|source| source.capabilities.editable)
    }

    /// The narrowest way to give the machine one more value.
    pub(super) fn how_to_list(&self, field: &str) -> String {
        if self.is_editable() {
            format!("add it to the machine's {field}")
        } else {
            format!("add it to the machine's {field} in a file under enrich")
        }
    }
}

/// A template that gives `machine` this name, and other machines one like it. Of several, it is the
/// one with the least literal text.
pub(super) fn template_for(name: &str, machine: &Machine) -> Option<String> {
    let mut best = None;
    let mut least_literal = usize::MAX;
    for (placeholder, value) in placeholder_values(machine) {
        let Some((before, after)) = name.split_once(&value) else {
            continue;
        };
        let starts_word = before.is_empty() || before.ends_with(['.', '-']);
        let ends_label = after.is_empty() || after.starts_with('.');
        let literal = before.len() + after.len();
        if !value.is_empty() && starts_word && ends_label && literal < least_literal {
            best = Some(format!("{before}{placeholder}{after}"));
            least_literal = literal;
        }
    }
    best
}

/// What each placeholder can stand for on this machine, with the one to prefer first.
fn placeholder_values(machine: &Machine) -> Vec<(&'static str, String)> {
    let name = machine.name.trim_end_matches('.').to_ascii_lowercase();
    let mut values = vec![("{name}", name)];
    for hostname in machine.hostnames.iter().take(VALUES_TRIED) {
        values.push(("{hostname}", hostname.to_string()));
    }
    for own_name in machine.own_names().take(VALUES_TRIED) {
        if let Some(short) = first_label(own_name.as_str()) {
            values.push(("{short}", short.into()));
        }
    }
    if let Some(infra_name) = &machine.infra_name {
        values.push(("{infraName}", infra_name.to_ascii_lowercase()));
    }
    let ipv4 = machine.addresses.iter().filter(|address| address.is_ipv4());
    for address in ipv4.take(VALUES_TRIED) {
        values.push(("{ip}", address.to_string()));
        values.push(("{ip-dashed}", address.to_string().replace('.', "-")));
    }
    if let Some(id) = machine.id() {
        values.push(("{id}", id.to_ascii_lowercase()));
    }
    values
}
