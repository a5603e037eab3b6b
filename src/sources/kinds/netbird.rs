//! NetBird peers.

use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::model::{Address, HostName, Machine, Snapshot, first_label};
use crate::policy::{Capabilities, Settings, Span, Unsound};
use crate::sources::Reader;
use crate::sources::api::http::{Dialect, Http, url};
use crate::sources::api::records::{Collector, RawList, RecordReader, items, words};
use crate::sources::api::{self, Api, Url, token};
use crate::text::{Quoted, quoted};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NetbirdSettings {
    /// A file that holds an access token.
    pub token_file: PathBuf,
    /// Only peers in one of these groups count. Required under `sources`.
    #[serde(default)]
    pub groups: Vec<String>,
    /// How a peer finds the machine it enriches.
    #[serde(default)]
    pub join_by: JoinBy,
    /// Default: https://api.netbird.io.
    pub url: Option<Url>,
    /// How often to ask.
    pub interval: Option<Span>,
    /// Take a list with no peer as an answer. NetBird gives one to a token that may not list them.
    #[serde(default)]
    pub allow_empty: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum JoinBy {
    #[default]
    #[serde(rename = "name")]
    Name,
    #[serde(rename = "connectionIP")]
    ConnectionIp,
}

impl Settings for NetbirdSettings {
    fn prepare(&mut self, folder: &Path, enriches: bool) -> Result<Capabilities, Unsound> {
        let joins_by_address = self.join_by == JoinBy::ConnectionIp;
        let hint = "list the groups that hold this cluster's machines, or move it under enrich";
        Unsound("needs groups, or any peer could be a node", hint)
            .when(!enriches && self.groups.is_empty())?;
        Unsound(
            "has joinBy, which only works under enrich",
            "move it there, or remove joinBy",
        )
        .when(!enriches && joins_by_address)?;
        self.token_file = folder.join(&self.token_file);
        api::check_interval(self.interval)?;
        Ok(Capabilities {
            joins_by_address,
            no_provider_ids: true,
            no_deletions: true,
            names_itself: true,
            no_bootstrap_users: true,
            ..Capabilities::default()
        })
    }
}

pub fn reader(settings: &NetbirdSettings) -> Reader {
    api::reader(settings.clone(), settings.interval)
}

impl Api for NetbirdSettings {
    fn list<'a>(&'a mut self, http: &'a mut Http) -> BoxFuture<'a, Result<Snapshot, String>> {
        Box::pin(fetch(self, http))
    }
}

const API: Dialect = Dialect {
    explain: |body| words(body, &["message"]),
    access_hint: "tokenFile must hold an unexpired access token of a user who may read all peers",
};

async fn fetch(settings: &NetbirdSettings, http: &mut Http) -> Result<Snapshot, String> {
    let token = token::read(&settings.token_file).await?;
    let base = settings
        .url
        .as_ref()
        .map_or("https://api.netbird.io", |url| url.as_str());
    let body = http
        .get(url(&format!("{base}/api/peers"))?, "Token ", &token, &API)
        .await?;
    convert(&body, settings)
}

fn convert(body: &str, settings: &NetbirdSettings) -> Result<Snapshot, String> {
    let peers: RawList = serde_json::from_str(body)
        .map_err(|error| format!("the reply is not a list of NetBird peers: {error}; check url"))?;
    let mut records = Collector::default();
    let mut unmatched: Vec<&String> = settings.groups.iter().collect();
    let mut convert = |peer: Value, record: &mut RecordReader| {
        unmatched.retain(|group| !is_in(&peer, group));
        let counts =
            settings.groups.is_empty() || settings.groups.iter().any(|group| is_in(&peer, group));
        counts.then(|| machine(&peer, settings.join_by, record))?
    };
    for peer in peers.0 {
        if !records.add(peer.get(), read, &mut convert)? {
            records.salvage(peer.get(), &mut convert);
        }
    }
    let mut snapshot = records.finish()?;
    if snapshot.machines.is_empty() && !settings.allow_empty {
        let groups = if settings.groups.is_empty() {
            String::new()
        } else {
            format!(" in group {}", quoted(&settings.groups, "or"))
        };
        return Err(format!(
            "the list has no peer{groups}, which is also NetBird's answer to a token that may not read them; if there \
             really is none, set allowEmpty: true"
        ));
    }
    snapshot.warnings.extend(
        unmatched
            .iter()
            .map(|group| format!("no peer is in group {}", Quoted(group))),
    );
    Ok(snapshot)
}

/// A peer goes by its `dns_label`, which NetBird keeps unique. Its `name` and `hostname` are not.
fn read(text: &str) -> Result<(String, Value), String> {
    let peer: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let label = peer
        .get("dns_label")
        .and_then(Value::as_str)
        .ok_or("it has no dns_label")?;
    Ok((label.into(), peer))
}

fn is_in(peer: &Value, wanted: &str) -> bool {
    items(peer.get("groups"))
        .flat_map(|group| [group.get("name"), group.get("id")])
        .flatten()
        .any(|v| v == wanted)
}

/// `extra_dns_labels` are left out: a peer picks its own, and several peers can share one.
fn machine(peer: &Value, join_by: JoinBy, record: &mut RecordReader) -> Option<Machine> {
    let label = record.id.clone();
    let name = HostName::parse(&label);
    let mut machine = record.named(
        name.as_ref()
            .and_then(|_| first_label(&label))
            .unwrap_or(&label),
    );
    machine.hostnames.extend(name);
    for key in ["ip", "ipv6"] {
        if let Some(text) = record.text(peer.get(key)) {
            record.keep(machine.add_address(text));
        }
    }
    if !matches!(
        peer.get("approval_required"),
        None | Some(Value::Null | Value::Bool(false))
    ) {
        record.skip(machine, "the peer awaits approval in NetBird");
        return None;
    }
    // Go prints an unset time as the year 1, and an unset address as `<nil>`.
    let created = record
        .text(peer.get("created_at"))
        .filter(|text| !text.starts_with("0001-"));
    machine.created_at = created.and_then(|text| record.time(text));
    if join_by == JoinBy::ConnectionIp {
        let text = record
            .text(peer.get("connection_ip"))
            .filter(|text| *text != "<nil>");
        machine.connection_ip = text
            .and_then(|text| record.keep(text.parse::<Address>()))
            .map(|ip| ip.0);
    }
    Some(machine)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settings(groups: &[&str], join_by: &str) -> NetbirdSettings {
        serde_json::from_value(json!({"tokenFile": "token", "groups": groups, "joinBy": join_by}))
            .unwrap()
    }

    #[test]
    fn a_peer_has_only_the_name_and_addresses_that_netbird_gave_it() {
        let peers = json!([{
            "name": "cp-1", "hostname": "cp-1", "dns_label": "web-7-9.netbird.cloud", "ip": "100.64.7.9",
            "ipv6": "fd00::9", "connection_ip": "203.0.113.9", "extra_dns_labels": ["api.netbird.cloud"],
            "created_at": "0001-01-01T00:00:00Z", "groups": null,
        }]);
        let expected = Machine {
            name: "web-7-9".into(),
            hostnames: vec!["web-7-9.netbird.cloud".parse().unwrap()],
            addresses: ["100.64.7.9", "fd00::9"]
                .map(|ip| ip.parse().unwrap())
                .into(),
            connection_ip: "203.0.113.9".parse().ok(),
            ..Machine::default()
        };
        let snapshot = convert(&peers.to_string(), &settings(&[], "connectionIP"));
        assert_eq!(snapshot, Ok(Snapshot::of(vec![expected.into()])));
    }

    #[test]
    fn only_approved_peers_of_the_named_groups_count() {
        let peers = json!([
            {"dns_label": "a.vpn", "groups": [{"id": "g1", "name": "nodes"}]},
            {"dns_label": "b.vpn", "groups": [{"id": "g2", "name": "edge"}]},
            {"dns_label": "c.vpn", "groups": [{"id": "g1", "name": "nodes"}], "approval_required": true},
            {"dns_label": "d.vpn", "groups": [{"id": "g3", "name": "laptops"}]},
        ]);
        let snapshot = convert(
            &peers.to_string(),
            &settings(&["nodes", "g2", "nods"], "name"),
        )
        .unwrap();
        assert_eq!(
            snapshot
                .machines
                .iter()
                .map(|m| &m.name)
                .collect::<Vec<_>>(),
            ["a", "b"]
        );
        let expected = [
            r#"skipped "c.vpn": the peer awaits approval in NetBird"#,
            r#"no peer is in group "nods""#,
        ];
        assert_eq!(snapshot.warnings, expected);
    }
}
