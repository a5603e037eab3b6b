//! EC2 instances, from `DescribeInstances`.

mod aws;
mod instance;
mod page;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;

use self::aws::Session;
use crate::model::Snapshot;
use crate::policy::{Capabilities, Settings, Span, Unsound};
use crate::sources::Reader;
use crate::sources::api::http::{Dialect, Http, url};
use crate::sources::api::records::Collector;
use crate::sources::api::{self, Api, Url};
use crate::text::limits::API_PAGES;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ec2Settings {
    /// Default: the region that the AWS configuration names.
    pub region: Option<String>,
    /// DescribeInstances filters, each a name and its values.
    pub filters: BTreeMap<String, Vec<String>>,
    /// Default: the region's endpoint.
    pub url: Option<Url>,
    /// How often to ask.
    pub interval: Option<Span>,
}

impl Settings for Ec2Settings {
    fn prepare(&mut self, _: &Path, _: bool) -> Result<Capabilities, Unsound> {
        let hint = "select this cluster's instances, as in {\"tag:eks:cluster-name\": [prod]}";
        Unsound(
            "needs filters, each with a value, or any instance could be a node",
            hint,
        )
        .when(self.filters.is_empty() || self.filters.values().any(Vec::is_empty))?;
        api::check_interval(self.interval)?;
        Ok(Capabilities {
            no_bootstrap_users: true,
            ..Capabilities::default()
        })
    }
}

pub fn reader(settings: &Ec2Settings) -> Reader {
    api::reader((settings.clone(), None), settings.interval)
}

type Ec2 = (Ec2Settings, Option<Session>);

impl Api for Ec2 {
    fn list<'a>(&'a mut self, http: &'a mut Http) -> BoxFuture<'a, Result<Snapshot, String>> {
        Box::pin(fetch(self, http))
    }
}

const API: Dialect = Dialect {
    explain: page::error,
    access_hint: "the AWS credentials must be valid and allow ec2:DescribeInstances",
};

async fn fetch((settings, kept): &mut Ec2, http: &mut Http) -> Result<Snapshot, String> {
    // The session is taken out, so that after a failure the chain is asked again.
    let session = aws::session(kept.take(), settings.region.clone()).await?;
    let endpoint = url(&settings
        .url
        .as_ref()
        .map_or(endpoint(&session.region), |url| url.as_str().into()))?;
    let mut records = Collector::default();
    let mut next = None;
    let mut followed = HashSet::new();
    for _ in 0..API_PAGES {
        let request = session.post("ec2", endpoint.clone(), form(settings, next.as_deref()))?;
        let body = http.send(request, session.token(), &API).await?;
        next = page::read(&body, |text| {
            records
                .add(text, instance::read, instance::machine)
                .map(drop)
        })?;
        match &next {
            Some(token) if followed.insert(token.clone()) => {}
            Some(_) => return Err("the paging is broken: a nextToken came twice".into()),
            None => {
                *kept = Some(session);
                return records.finish();
            }
        }
    }
    Err(format!(
        "the list is over the limit of {API_PAGES} pages; narrow it with filters"
    ))
}

fn endpoint(region: &str) -> String {
    let partitions = [
        ("cn-", "amazonaws.com.cn"),
        ("eusc-", "amazonaws.eu"),
        ("us-iso-", "c2s.ic.gov"),
        ("us-isob-", "sc2s.sgov.gov"),
        ("us-isof-", "csp.hci.ic.gov"),
        ("eu-isoe-", "cloud.adc-e.uk"),
    ];
    let partition = partitions
        .into_iter()
        .find(|(start, _)| region.starts_with(start));
    format!(
        "https://ec2.{region}.{}",
        partition.map_or("amazonaws.com", |(_, domain)| domain)
    )
}

fn form(settings: &Ec2Settings, next: Option<&str>) -> String {
    let mut fields = form_urlencoded::Serializer::new(String::new());
    fields.extend_pairs([("Action", "DescribeInstances"), ("Version", "2016-11-15")]);
    // With the VPC CNI's addresses an instance takes up to 100 KB, and a page must stay within the limit on a reply.
    fields.extend_pairs([("MaxResults", "250"), ("IncludeManagedResources", "true")]);
    for (n, (name, values)) in (1..).zip(&settings.filters) {
        fields.append_pair(&format!("Filter.{n}.Name"), name);
        fields.extend_pairs(
            (1..)
                .zip(values)
                .map(|(m, value)| (format!("Filter.{n}.Value.{m}"), value)),
        );
    }
    fields.extend_pairs(next.map(|token| ("NextToken", token)));
    fields.finish()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_partition_has_its_own_domain() {
        for (region, domain) in [
            ("us-gov-west-1", "amazonaws.com"),
            ("cn-north-1", "amazonaws.com.cn"),
            ("eusc-de-east-1", "amazonaws.eu"),
            ("us-iso-east-1", "c2s.ic.gov"),
            ("us-isob-east-1", "sc2s.sgov.gov"),
            ("us-isof-south-1", "csp.hci.ic.gov"),
            ("eu-isoe-west-1", "cloud.adc-e.uk"),
        ] {
            assert_eq!(
                super::endpoint(region),
                format!("https://ec2.{region}.{domain}")
            );
        }
    }
}
