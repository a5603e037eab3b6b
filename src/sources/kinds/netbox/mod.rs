//! NetBox's devices and virtual machines.

mod client;
mod record;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use self::client::Client;
use self::record::{Assigned, Host};
use crate::model::Snapshot;
use crate::policy::{Capabilities, Settings, Span, Unsound};
use crate::sources::Reader;
use crate::sources::api::http::Http;
use crate::sources::api::records::MOST_WARNINGS;
use crate::sources::api::{self, Api, Url, token};
use crate::text::quoted;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NetboxSettings {
    /// NetBox's address, without /api.
    pub url: Url,
    /// A file that holds a token that may view devices, virtual machines and IP addresses.
    pub token_file: PathBuf,
    /// NetBox's own filters, each a name and its values.
    pub filters: BTreeMap<String, Vec<String>>,
    /// A file of the only authorities to trust, in PEM.
    pub ca_file: Option<PathBuf>,
    /// How often to ask. Default: 2m.
    pub interval: Option<Span>,
    /// Take a list with no machine as an answer. NetBox gives one to a token whose permissions hide them.
    #[serde(default)]
    pub allow_empty: bool,
}

impl Settings for NetboxSettings {
    fn prepare(&mut self, folder: &Path, _: bool) -> Result<Capabilities, Unsound> {
        let is_blank = |values: &Vec<String>| {
            values.is_empty() || values.iter().any(|value| value.trim().is_empty())
        };
        Unsound(
            "needs filters, each with a value, or any device could be a node",
            "select this cluster's, as in {tag: [k8s-dog]}",
        )
        .when(self.filters.is_empty() || self.filters.values().any(is_blank))?;
        // No probe can tell whether NetBox heeds one that excludes.
        let is_unfit =
            |name: &String| name.contains("__n") || client::OWN_PARAMETERS.contains(&name.as_str());
        Unsound(
            "has a filter that excludes, or one that pages",
            "select by what the machines have, such as a tag, role or site",
        )
        .when(self.filters.keys().any(is_unfit))?;
        self.ca_file
            .iter_mut()
            .chain([&mut self.token_file])
            .for_each(|path| *path = folder.join(&*path));
        api::check_interval(self.interval)?;
        Ok(Capabilities {
            no_provider_ids: true,
            no_bootstrap_users: true,
            ..Capabilities::default()
        })
    }
}

pub fn reader(settings: &NetboxSettings) -> Reader {
    api::reader(
        settings.clone(),
        settings.interval.or(Some(Span(Duration::from_secs(120)))),
    )
}

impl Api for NetboxSettings {
    fn list<'a>(&'a mut self, http: &'a mut Http) -> BoxFuture<'a, Result<Snapshot, String>> {
        Box::pin(fetch(self, http))
    }
}

/// Devices and virtual machines number their IDs separately.
struct Kind {
    /// As an interface names its owner.
    name: &'static str,
    path: &'static str,
    fields: &'static str,
}

const KINDS: [Kind; 2] = [
    Kind {
        name: "device",
        path: "dcim/devices",
        fields: "id,name,status,created,site,rack,role,tenant,primary_ip,oob_ip",
    },
    Kind {
        name: "virtual_machine",
        path: "virtualization/virtual-machines",
        fields: "id,name,status,created,site,role,tenant,primary_ip",
    },
];
/// So many owners' IDs fit in the 4 KiB that NetBox's server allows a request's line.
const OWNERS: usize = 100;

async fn fetch(settings: &NetboxSettings, http: &mut Http) -> Result<Snapshot, String> {
    http.trust(settings.ca_file.as_deref()).await?;
    let mut client = Client::new(
        http,
        &settings.url,
        token::read(&settings.token_file).await?,
    );
    let filters = settings
        .filters
        .iter()
        .flat_map(|(name, all)| all.iter().map(move |one| (name.clone(), one.clone())));
    let filters: Vec<_> = filters.collect();
    let (mut snapshot, mut unknown) = (Snapshot::default(), Vec::new());
    for kind in &KINDS {
        // NetBox passes over a filter that it does not know. A virtual machine has no rack, so none matches one.
        let ignored = client.ignored(kind.path, &filters).await?;
        if !ignored.is_empty() {
            unknown.extend(ignored);
            continue;
        }
        let hosts: Vec<Host> = client.list(kind.path, &filters, kind.fields).await?;
        for hosts in hosts.chunks(OWNERS) {
            let owners = Vec::from_iter(
                hosts
                    .iter()
                    .map(|host| (format!("{}_id", kind.name), host.id.to_string())),
            );
            let assigned: Vec<Assigned> = client
                .list("ipam/ip-addresses", &owners, Assigned::FIELDS)
                .await?;
            hosts
                .iter()
                .for_each(|host| host.add_to(&mut snapshot, kind.name, &assigned));
            snapshot.warnings.truncate(MOST_WARNINGS);
        }
    }
    if snapshot.machines.is_empty() && !unknown.is_empty() {
        unknown.sort();
        unknown.dedup();
        return Err(format!(
            "nothing matches, and NetBox ignores the filter {}; mend filters",
            quoted(&unknown, "and")
        ));
    }
    if snapshot.machines.is_empty() && !settings.allow_empty {
        return Err(api::empty_list(
            "named device or virtual machine that fits filters",
        ));
    }
    snapshot.machines.sort();
    Ok(snapshot)
}
