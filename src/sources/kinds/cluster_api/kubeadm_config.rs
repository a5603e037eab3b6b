//! The token that Cluster API makes for each Machine. Its KubeadmConfig holds other secrets too, so
//! nothing of it is kept or quoted but its owners and the token's ID.

use std::collections::HashMap;
use std::sync::Arc;

use crate::cluster::Kind;
use crate::model::{AnyObject, ConfigRef, Meta, Snapshot, TokenGap, TokenId, text_at};

const GROUP: &str = "bootstrap.cluster.x-k8s.io";
const KIND: &str = "KubeadmConfig";

/// By namespace and name.
pub(in crate::sources) type Configs = HashMap<String, KubeadmConfig>;

pub(super) fn kind() -> Kind {
    Kind::custom(GROUP, &["v1beta2", "v1beta1"], KIND)
}

/// `None` for a Machine of another bootstrap provider, or of a MachinePool.
pub(super) fn referred_to_by(machine: &AnyObject) -> Option<ConfigRef> {
    let reference = machine.json.pointer("/spec/bootstrap/configRef")?;
    let in_v1beta1 = || text_at(reference, "/apiVersion")?.split('/').next();
    let group = text_at(reference, "/apiGroup").or_else(in_v1beta1);
    if text_at(reference, "/kind")? != KIND || group.is_some_and(|group| group != GROUP) {
        return None;
    }
    let config = Meta::key_of(
        machine.meta.namespace.as_deref(),
        text_at(reference, "/name")?,
    );
    Some(ConfigRef {
        key: config,
        owner_uid: machine.meta.uid.clone(),
    })
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::sources) struct KubeadmConfig {
    /// The name and the UID of each Machine that owns it.
    owners: Vec<(String, String)>,
    /// `None` if its machine joins without a token that Cluster API knows.
    token: Result<Option<TokenId>, TokenGap>,
}

impl KubeadmConfig {
    pub(in crate::sources) fn read(config: &AnyObject) -> Self {
        let mut owners = Vec::new();
        for owner in config.items("/metadata/ownerReferences") {
            let field = |pointer| text_at(owner, pointer).unwrap_or_default();
            if field("/kind") == "Machine" {
                owners.push((field("/name").into(), field("/uid").into()));
            }
        }
        Self {
            owners,
            token: kubelets_token(config),
        }
    }

    fn token_of(&self, machine: &str, uid: &str) -> Result<Option<TokenId>, TokenGap> {
        if !self
            .owners
            .iter()
            .any(|owner| owner.0 == machine && owner.1 == uid)
        {
            return Err(TokenGap::NotOwned);
        }
        self.token
    }
}

fn kubelets_token(config: &AnyObject) -> Result<Option<TokenId>, TokenGap> {
    let discovery =
        |field: &str| config.text(&format!("/spec/joinConfiguration/discovery/{field}"));
    let token = match discovery("tlsBootstrapToken") {
        Some(token) => token,
        None if discovery("file/kubeConfigPath").is_some() => return Ok(None),
        None => discovery("bootstrapToken/token").ok_or(TokenGap::NotMade)?,
    };
    token.parse().map(Some).map_err(|_| TokenGap::Malformed)
}

/// Gives each Machine that refers to a KubeadmConfig its token, or the reason why it has none.
pub(in crate::sources) fn bind_tokens(mut snapshot: Snapshot, configs: &Configs) -> Snapshot {
    let references: HashMap<_, _> = std::mem::take(&mut snapshot.config_refs)
        .into_iter()
        .collect();
    for machine in snapshot.machines.iter_mut().chain(&mut snapshot.skipped) {
        let Some(reference) = references.get(&machine.name) else {
            continue;
        };
        let token = match configs.get(&reference.key) {
            Some(config) => config.token_of(&machine.name, &reference.owner_uid),
            None => Err(TokenGap::NoConfig),
        };
        let machine = Arc::make_mut(machine);
        match token {
            Ok(token) => machine.bootstrap_user = token.map(TokenId::user),
            Err(gap) => machine.token_gap = Some(gap),
        }
    }
    snapshot
}
