//! `certs --probe`: what each kubelet serves right now.

use std::cell::Cell;
use std::collections::HashMap;
use std::net::SocketAddr;

use anstyle::Style;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::rows::{Row, columns, expiry};
use super::{Args, Format, csv};
use crate::audit::Sans;
use crate::cli::output::{self, BAD, GOOD};
use crate::cli::progress::{counting, during};
use crate::cli::{Exit, Failure};
use crate::cluster::{Objects, Query};
use crate::decision::{ClusterFacts, own_addresses};
use crate::evidence::{Finding, Prober, Served};
use crate::ledger::{Identity, Surroundings};
use crate::model::{Meta, Node, Object};
use crate::policy::Signer;
use crate::text::{count, limits};

/// Within the usual limit of 1,024 open files.
const AT_ONCE: usize = 512;
const KUBELET_PORT: u16 = 10250;

/// A Node, for its kubelet's port.
#[derive(Clone, Deserialize)]
struct Endpoint {
    metadata: Meta,
    #[serde(default)]
    status: EndpointStatus,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EndpointStatus {
    daemon_endpoints: serde_json::Value,
}

impl Object for Endpoint {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Endpoint {
    fn port(self) -> Option<(String, u16)> {
        let port = self
            .status
            .daemon_endpoints
            .pointer("/kubeletEndpoint/Port")?
            .as_u64()?;
        Some((
            self.metadata.name,
            port.try_into().ok().filter(|port| *port != 0)?,
        ))
    }
}

#[derive(Serialize)]
pub(super) struct Probed<'a> {
    #[serde(flatten)]
    pub row: Row<'a>,
    pub probe: Outcome<'a>,
}

#[derive(Serialize)]
pub(super) struct Outcome<'a> {
    pub result: Finding,
    pub address: Option<SocketAddr>,
    pub detail: &'a str,
}

pub(super) async fn run(
    args: &Args,
    objects: &Objects,
    identities: &[(String, Identity)],
    cluster: &ClusterFacts,
    around: Surroundings<'_>,
) -> Result<Exit, Failure> {
    let prober = match &args.ca_file {
        Some(path) => Prober::trusting_pem(
            &output::read_input(path, limits::WEBHOOK_PEM_BYTES)?,
            around.now,
        ),
        None => Prober::trusting(args.target.authorities()?, around.now),
    }?;
    let ports: HashMap<_, _> = during(
        "reading the ports",
        objects.read(&Query::nodes(), Endpoint::port),
    )
    .await?
    .into_iter()
    .collect();
    let machine = |node: &Node| {
        around
            .machine_of(&node.meta.name)
            .map(|entry| entry.machine.name.as_str())
    };
    let mut nodes: Vec<_> = around
        .nodes
        .values()
        .filter(|node| args.names(&node.meta.name, machine(node)))
        .collect();
    nodes.sort_by_key(|node| &node.meta.name);

    let done = Cell::new(0);
    let probe = async |(index, node): (usize, &&Node)| {
        let name = node.meta.name.as_str();
        let port = ports.get(name).copied().unwrap_or(KUBELET_PORT);
        let addresses = own_addresses(name, &Sans::of(node).addresses, around.inventory, cluster);
        let mut served = prober.probe(name, &addresses, port).await?;
        let ends_soon = served
            .certificate
            .as_ref()
            .is_some_and(|it| args.ends_soon(it.not_after, around.now));
        if served.finding == Finding::Verified && ends_soon {
            served.finding = Finding::Expiring;
        }
        done.set(done.get() + 1);
        Ok::<_, Failure>((index, served))
    };
    let probes = futures::stream::iter(nodes.iter().enumerate())
        .map(probe)
        .buffer_unordered(AT_ONCE)
        .try_collect();
    let step = || format!("probed {} of {}", done.get(), count(nodes.len(), "kubelet"));
    let mut served: Vec<_> = counting(step, probes).await?;
    served.sort_by_key(|(index, _)| *index);

    let identities: HashMap<_, _> = identities
        .iter()
        .map(|(node, identity)| (node, identity))
        .collect();
    let rows = nodes.iter().zip(&served).map(|(node, (_, served))| {
        let row = row(
            &node.meta.name,
            machine(node),
            served,
            identities.get(&node.meta.name).copied(),
            around,
        );
        Probed {
            row,
            probe: Outcome {
                result: served.finding,
                address: served.address,
                detail: &served.detail,
            },
        }
    });
    let rows: Vec<_> = rows.collect();
    let verified = rows
        .iter()
        .filter(|it| it.probe.result == Finding::Verified)
        .count();
    match args.output {
        Format::Text => output::print(&table(&rows, verified, around))?,
        Format::Json => output::json(&rows)?,
        Format::Csv => output::print(&csv::probes(&rows)?)?,
    }
    Ok(Exit::fine_if(verified == rows.len()))
}

/// From the ledger if that has the certificate.
fn row<'a>(
    node: &'a str,
    machine: Option<&'a str>,
    served: &'a Served,
    identity: Option<&'a Identity>,
    around: Surroundings,
) -> Row<'a> {
    let x509 = served.certificate.as_ref();
    let recorded = identity.zip(x509).and_then(|(identity, x509)| {
        let it = identity
            .certificates
            .iter()
            .find(|it| it.sha256 == x509.sha256)?;
        Some(Row::recorded(node, it, identity.state_of(it, around.now)))
    });
    recorded.unwrap_or(Row {
        node,
        machine,
        signer: Signer::Serving,
        serial: x509.map(|it| it.serial.as_str()),
        sha256: x509.map(|it| it.sha256),
        not_before: x509.map(|it| it.not_before),
        not_after: x509.map(|it| it.not_after),
        dns_names: x509.map_or(&[], |it| &it.dns_names),
        addresses: x509.map_or(&[], |it| &it.addresses),
        requester: None,
        approved_by: None,
        state: None,
        issued_at: None,
        proof: None,
    })
}

/// The findings come last, next to the summary.
fn table(rows: &[Probed], verified: usize, around: Surroundings) -> String {
    let (good, bad): (Vec<_>, Vec<_>) = rows
        .iter()
        .partition(|it| it.probe.result == Finding::Verified);
    let cells = |(style, Probed { row, probe }): (Style, &Probed)| {
        let cells = [
            Some(row.node.into()),
            probe.address.map(|address| address.to_string()),
            Some(probe.result.as_str().into()),
            row.not_after.map(|at| expiry(at, around.now)),
            Some(probe.detail.into()).filter(|detail: &String| !detail.is_empty()),
        ];
        (style, cells)
    };
    let styled = good
        .into_iter()
        .map(|it| (Style::new(), it))
        .chain(bad.into_iter().map(|it| (BAD, it)));
    let (style, word) = if verified == rows.len() {
        (GOOD, "ok")
    } else {
        (BAD, "FAIL")
    };
    columns(
        ["NODE", "ADDRESS", "RESULT", "EXPIRES (UTC)", "DETAIL"],
        styled.map(cells),
    ) + &format!(
        "\n{style}{word}{style:#}: {verified} of {} verified\n",
        count(rows.len(), "kubelet")
    )
}
