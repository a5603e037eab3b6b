//! Hetzner Cloud servers.

use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::model::{HostName, Machine, Snapshot};
use crate::policy::{Capabilities, Settings, Span, Unsound};
use crate::sources::Reader;
use crate::sources::api::http::{Dialect, Http, url};
use crate::sources::api::records::{Collector, RawList, RecordReader, items};
use crate::sources::api::{self, Api, Url, token};
use crate::text::limits::API_PAGES;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HetznerSettings {
    /// A file that holds a read-only API token.
    pub token_file: PathBuf,
    /// A Hetzner label selector.
    pub selector: Option<String>,
    /// Default: https://api.hetzner.cloud/v1.
    pub url: Option<Url>,
    /// How often to ask.
    pub interval: Option<Span>,
}

impl Settings for HetznerSettings {
    fn prepare(&mut self, folder: &Path, _: bool) -> Result<Capabilities, Unsound> {
        self.token_file = folder.join(&self.token_file);
        api::check_interval(self.interval)?;
        Ok(Capabilities {
            no_bootstrap_users: true,
            ..Capabilities::default()
        })
    }
}

pub fn reader(settings: &HetznerSettings) -> Reader {
    api::reader(settings.clone(), settings.interval)
}

impl Api for HetznerSettings {
    fn list<'a>(&'a mut self, http: &'a mut Http) -> BoxFuture<'a, Result<Snapshot, String>> {
        Box::pin(fetch(self, http))
    }
}

const API: Dialect = Dialect {
    explain: |body| {
        Some(
            serde_json::from_str::<Value>(body)
                .ok()?
                .pointer("/error/message")?
                .as_str()?
                .into(),
        )
    },
    access_hint: "tokenFile must hold a read-only API token of the servers' project",
};

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    servers: RawList<'a>,
    meta: Meta,
}

#[derive(Deserialize)]
struct Meta {
    pagination: Pagination,
}

#[derive(Deserialize)]
struct Pagination {
    next_page: Option<usize>,
    /// Null when Hetzner does not know it.
    total_entries: Option<usize>,
}

/// Pages are offsets into a list that can change. With the newest first, a new server only repeats a
/// record, and a server can slip between two pages only if the total falls.
async fn fetch(settings: &HetznerSettings, http: &mut Http) -> Result<Snapshot, String> {
    let token = token::read(&settings.token_file).await?;
    let base = settings
        .url
        .as_ref()
        .map_or("https://api.hetzner.cloud/v1", |url| url.as_str());
    let mut records = Collector::default();
    let mut totals = Vec::new();
    for number in 1..=API_PAGES {
        let mut address = url(&format!(
            "{base}/servers?sort=id:desc&per_page=50&page={number}"
        ))?;
        address
            .query_pairs_mut()
            .extend_pairs(settings.selector.iter().map(|s| ("label_selector", s)));
        let body = http.get(address, "Bearer ", &token, &API).await?;
        let Page {
            servers,
            meta: Meta { pagination },
        } = serde_json::from_str(&body).map_err(|error| {
            format!("the reply is not a list of Hetzner servers: {error}; check url")
        })?;
        for server in &servers.0 {
            if !records.add(server.get(), read, machine)? {
                records.salvage(server.get(), machine);
            }
        }
        totals.extend(pagination.total_entries);
        if !totals.is_sorted() {
            return Err("a server was deleted while the list was being read".into());
        }
        match (pagination.next_page, totals.first()) {
            (Some(next), _) if next == number + 1 && !servers.0.is_empty() => {}
            (Some(next), _) => {
                let held = servers.0.len();
                return Err(format!(
                    "the paging is broken: page {number} holds {held} and leads to page {next}"
                ));
            }
            (None, Some(&total)) if records.count() < total => {
                return Err(format!(
                    "the list ended after {} of {total} servers",
                    records.count()
                ));
            }
            (None, _) => return records.finish(),
        }
    }
    Err(format!(
        "the list is over the limit of {API_PAGES} pages; narrow it with selector"
    ))
}

fn read(text: &str) -> Result<(String, Value), String> {
    let server: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let id = server
        .get("id")
        .and_then(Value::as_u64)
        .ok_or("it has no id")?;
    Ok((format!("hcloud://{id}"), server))
}

/// `dns_ptr` is left out: a reverse record can claim any name.
fn machine(server: Value, record: &mut RecordReader) -> Option<Machine> {
    let name = record.text(server.get("name")).unwrap_or_default();
    let mut machine = record.named(name);
    // The cloud controller publishes it as Hostname, even where an earlier source names the machine.
    machine.hostnames.extend(HostName::parse(name));
    machine.provider_id = Some(record.id.clone());
    machine.deleting = record.text(server.get("status")) == Some("deleting");
    machine.created_at = record
        .text(server.get("created"))
        .and_then(|text| record.time(text));

    let private = items(server.get("private_net")).flat_map(|network| {
        network
            .get("ip")
            .into_iter()
            .chain(items(network.get("alias_ips")))
    });
    for address in server
        .pointer("/public_net/ipv4/ip")
        .into_iter()
        .chain(private)
    {
        if let Some(text) = record.text(Some(address)) {
            record.keep(machine.add_address(text));
        }
    }
    if let Some(text) = record.text(server.pointer("/public_net/ipv6/ip")) {
        record.keep(machine.add_network(text));
    }
    let labels = server
        .get("labels")
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    // An empty label is a label, although `text` takes it for no value.
    let mut text = |value| {
        if value == "" {
            Some("")
        } else {
            record.text(Some(value))
        }
    };
    machine.labels = labels
        .filter_map(|(key, value): (_, &Value)| Some((key, text(value)?)))
        .collect();
    Some(machine)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn convert(servers: &[Value]) -> Result<Snapshot, String> {
        let mut records = Collector::default();
        servers
            .iter()
            .try_for_each(|server| records.add(&server.to_string(), read, machine).map(drop))?;
        records.finish()
    }

    #[test]
    fn a_server_owns_its_name_addresses_and_ipv6_network() {
        let snapshot = convert(&[json!({
            "id": 9_007_199_254_740_991_u64, "name": "web-1", "status": "deleting",
            "created": "2026-01-30T23:55:00+00:00", "labels": {"pool": "web", "spot": ""},
            "public_net": {
                "ipv4": {"ip": "203.0.113.1", "dns_ptr": "bank.example"},
                "ipv6": {"ip": "2001:db8:1::/64"},
            },
            "private_net": [{"ip": "10.0.0.2", "alias_ips": ["10.0.0.3"]}],
        })]);
        let expected = Machine {
            name: "web-1".into(),
            hostnames: vec!["web-1".parse().unwrap()],
            addresses: ["203.0.113.1", "10.0.0.2", "10.0.0.3"]
                .map(|ip| ip.parse().unwrap())
                .into(),
            networks: vec!["2001:db8:1::/64".parse().unwrap()],
            labels: [("pool", "web"), ("spot", "")].into_iter().collect(),
            provider_id: Some("hcloud://9007199254740991".into()),
            created_at: "2026-01-30T23:55:00Z".parse().ok(),
            deleting: true,
            ..Machine::default()
        };
        assert_eq!(snapshot, Ok(Snapshot::of(vec![expected.into()])));
    }

    #[test]
    fn a_bad_record_or_value_spoils_no_other() {
        let snapshot = convert(&[
            json!("web-0"),
            json!({"id": 1, "name": "web 1"}),
            json!({"id": 2, "name": "web-2", "public_net": {"ipv4": null},
                   "private_net": [{"ip": 7}, {"ip": "10.0.0.2"}]}),
        ])
        .unwrap();
        assert_eq!(
            snapshot
                .machines
                .iter()
                .map(|m| m.addresses.len())
                .collect::<Vec<_>>(),
            [1]
        );
        let expected = [
            "skipped record 1: it has no id",
            r#"skipped in "hcloud://1": "web 1" is not a host name"#,
            r#"skipped in "hcloud://2": "7" is not text"#,
        ];
        assert_eq!(snapshot.warnings, expected);
    }

    #[test]
    fn only_unreadable_records_are_a_failure_and_none_are_an_empty_list() {
        assert!(
            convert(&[json!({})])
                .unwrap_err()
                .starts_with("no record in the reply can be read")
        );
        assert_eq!(convert(&[]), Ok(Snapshot::default()));
    }

    #[test]
    fn a_repeated_id_is_dropped_if_it_says_the_same_and_else_keeps_its_address_from_others() {
        let mut records = Collector::default();
        for ip in ["192.0.2.1", "192.0.2.1", "192.0.2.2"] {
            let server = json!({"id": 1, "name": "ant", "public_net": {"ipv4": {"ip": ip}}});
            records.add(&server.to_string(), read, machine).unwrap();
        }
        let snapshot = records.finish().unwrap();
        let addresses = [snapshot.machines, snapshot.skipped].map(|all| {
            all.iter()
                .map(|m| m.addresses[0].to_string())
                .collect::<Vec<_>>()
        });
        assert_eq!(addresses, [["192.0.2.1"], ["192.0.2.2"]]);
    }
}
