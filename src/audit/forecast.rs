//! The requests that each Node's kubelet would send next.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use jiff::Timestamp;

use super::Input;
use crate::model::{
    Body, Content, Malformed, NODE_PREFIX, NODES_GROUP, Node, NodeAddress, Request,
};
use crate::policy::Signer;
use crate::text::limits;

/// The SANs that a kubelet makes of its Node's `status.addresses`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sans {
    /// As they are spelled, sound or not.
    pub names: BTreeSet<String>,
    pub addresses: BTreeSet<IpAddr>,
}

impl Sans {
    pub fn of(node: &Node) -> Self {
        let mut sans = Self::default();
        for NodeAddress {
            kind,
            address: text,
        } in node.addresses.iter().filter(|a| !a.address.is_empty())
        {
            match (kind.as_str(), parse_as_kubelet(text)) {
                ("Hostname" | "InternalIP" | "ExternalIP", Some(ip)) => {
                    _ = sans.addresses.insert(ip)
                }
                ("Hostname" | "InternalDNS" | "ExternalDNS", _) => {
                    _ = sans.names.insert(text.clone())
                }
                _ => {}
            }
        }
        sans
    }

    fn len(&self) -> usize {
        self.names.len() + self.addresses.len()
    }
}

/// The kubelet takes no netmask, and reads leading zeros as decimal.
fn parse_as_kubelet(text: &str) -> Option<IpAddr> {
    let padded = || {
        let octet = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        let octets: Vec<u8> = text.split('.').map(octet).collect::<Option<_>>()?;
        Some(Ipv4Addr::from(<[u8; 4]>::try_from(octets).ok()?).into())
    };
    text.parse()
        .ok()
        .or_else(padded)
        .map(|address: IpAddr| address.to_canonical())
}

/// One request that has not been sent yet.
#[derive(Debug)]
pub struct Forecast<'a> {
    pub node: &'a Node,
    pub signer: Signer,
    pub sans: Sans,
    pub request: Request,
}

impl<'a> Forecast<'a> {
    /// One for each Node and each of the policy's signers, by name. Each is already `grace` old, so
    /// that its verdict is the one that would last.
    pub fn all(input: Input<'a>) -> Vec<Self> {
        let policy = &input.inventory.policy;
        let created_at = input
            .now
            .checked_sub(policy.grace)
            .unwrap_or(Timestamp::MIN);
        let mut nodes: Vec<_> = input.cluster.nodes.values().collect();
        nodes.sort_by_key(|node| &node.meta.name);
        let signers = || {
            Signer::ALL
                .into_iter()
                .filter(|signer| policy.signers.contains(signer))
        };
        nodes
            .into_iter()
            .flat_map(|node| signers().map(move |signer| Self::new(node, signer, created_at)))
            .collect()
    }

    fn new(node: &'a Node, signer: Signer, created_at: Timestamp) -> Self {
        let name = &node.meta.name;
        let sans = if signer == Signer::Serving {
            Sans::of(node)
        } else {
            Sans::default()
        };
        let request = match (signer, sans.len()) {
            (Signer::Serving, 0) => {
                kubelet_request(name, signer, vec![name.clone()], Vec::new(), created_at)
            }
            (Signer::Serving, _) => serving_request(name, &sans, created_at),
            (Signer::Client, _) => client_request(name, created_at),
        };
        Self {
            node,
            signer,
            sans,
            request,
        }
    }

    /// A Node that reports nothing yet sends no request. One for its name alone shows whether it
    /// has a machine.
    pub(super) fn is_stand_in(&self) -> bool {
        self.signer == Signer::Serving && self.sans.len() == 0
    }
}

/// What the node of this name sends for its serving certificate.
pub fn serving_request(node: &str, sans: &Sans, created_at: Timestamp) -> Request {
    let names = sans.names.iter().cloned().collect();
    let addresses = sans.addresses.iter().copied().collect();
    kubelet_request(node, Signer::Serving, names, addresses, created_at)
}

/// What it sends to renew its client certificate.
pub(super) fn client_request(node: &str, created_at: Timestamp) -> Request {
    kubelet_request(node, Signer::Client, Vec::new(), Vec::new(), created_at)
}

pub(crate) fn kubelet_request(
    node: &str,
    signer: Signer,
    dns_names: Vec<String>,
    addresses: Vec<IpAddr>,
    created_at: Timestamp,
) -> Request {
    let username = format!("{NODE_PREFIX}{node}");
    let content = if dns_names.len() + addresses.len() > limits::SANS {
        Err(Malformed(format!(
            "it has more than the limit of {} SANs",
            limits::SANS
        )))
    } else {
        Ok(Content {
            common_names: vec![username.clone()],
            organizations: vec![NODES_GROUP.into()],
            dns_names,
            addresses,
            ..Content::default()
        })
    };
    let auth = if signer == Signer::Serving {
        "server auth"
    } else {
        "client auth"
    };
    Request {
        name: node.into(),
        signer_name: signer.signer_name().into(),
        username,
        groups: vec![NODES_GROUP.into(), "system:authenticated".into()],
        usages: vec!["digital signature".into(), auth.into()],
        expiration_seconds: None,
        created_at: Some(created_at),
        credential: None,
        proof: None,
        applicant: None,
        body: Body::known(content),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_type_becomes_the_san_that_a_kubelet_makes_of_it() {
        let entries = [
            ("Hostname", "Dog"),
            ("Hostname", "192.0.2.1"),
            ("InternalIP", "::ffff:192.0.2.1"),
            ("InternalIP", "192.0.2.010"),
            ("InternalIP", "192.0.2.3/24"),
            ("InternalIP", "192.0.2.+4"),
            ("ExternalIP", "<nil>"),
            ("ExternalIP", "2001:db8::1"),
            ("InternalDNS", "192.0.2.5"),
            ("InternalDNS", "Dog"),
            ("ExternalDNS", "*.example"),
            ("ExternalDNS", ""),
            ("Other", "192.0.2.6"),
        ];
        let addresses = entries.map(|(kind, text)| NodeAddress {
            kind: kind.into(),
            address: text.into(),
        });
        let sans = Sans::of(&Node {
            addresses: addresses.into(),
            ..Node::default()
        });
        assert_eq!(
            Vec::from_iter(sans.names),
            ["*.example", "192.0.2.5", "Dog"]
        );
        let addresses: Vec<_> = sans.addresses.iter().map(ToString::to_string).collect();
        assert_eq!(addresses, ["192.0.2.1", "192.0.2.10", "2001:db8::1"]);
    }
}
