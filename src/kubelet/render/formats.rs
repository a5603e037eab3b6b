//! The text of each format.

use std::collections::BTreeSet;

use regex::Regex;

use super::Join;
use super::settings::Settings;
use crate::kubelet::flag::Flag;
use crate::kubelet::flag_table::TALOS_OWN;
use crate::kubelet::systemd::{escape_unquoted, is_variable_name, quote_value, quote_word};
use crate::model::Taint;
use crate::text::{Diagnostic, Quoted, list};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    /// A systemd environment file that sets this variable.
    Env {
        variable: String,
    },
    Kubeadm {
        api: KubeadmApi,
        discovery: Discovery,
    },
    Nodeadm,
    Talos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KubeadmApi {
    V1beta3,
    /// From kubeadm 1.31.
    V1beta4,
}

/// How `kubeadm join` finds and trusts the cluster. What is missing is written as a placeholder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Discovery {
    pub api_server: Option<String>,
    pub token: Option<String>,
    pub ca_cert_hash: Option<String>,
}

impl Format {
    pub(super) fn write(
        &self,
        settings: &Settings,
        join: Join<'_>,
        notes: &mut Vec<String>,
    ) -> Lines {
        match self {
            Self::Env { variable } => environment(settings, variable, notes),
            Self::Kubeadm { api, discovery } => kubeadm(settings, *api, discovery, notes),
            Self::Nodeadm => Ok(nodeadm(settings, notes)),
            Self::Talos => talos(settings, join),
        }
    }
}

type Lines = Result<Vec<String>, Diagnostic>;

fn environment(settings: &Settings, variable: &str, notes: &mut Vec<String>) -> Lines {
    if !is_variable_name(variable) {
        let message = format!("{} is not a variable's name", Quoted(variable));
        return Err(Diagnostic::new(
            message,
            "use letters, digits and '_', and no digit first",
        ));
    }
    if let Some(name) = settings
        .node
        .name
        .as_ref()
        .filter(|_| variable == "KUBELET_EXTRA_ARGS")
    {
        notes.push(format!(
            "kubeadm does not read the name from this file: give it --node-name {name}"
        ));
    }
    let words: Vec<String> = settings.flags(true, true).iter().map(word).collect();
    Ok(vec![format!(
        "{variable}={}",
        quote_value(&words.join(" "))
    )])
}

/// Taints go in a flag, for two reasons. Setting `nodeRegistration.taints` drops the default
/// control-plane taint, and a control-plane node gets that list only some time after it registers.
fn kubeadm(
    settings: &Settings,
    api: KubeadmApi,
    discovery: &Discovery,
    notes: &mut Vec<String>,
) -> Lines {
    let mut placeholders = Vec::new();
    // A refusal shows the form and not the value, which may be a token.
    let mut field = |given: &Option<String>,
                     option: &'static str,
                     pattern: &str,
                     placeholder: &str| match given {
        Some(value) if Regex::new(pattern).is_ok_and(|form| form.is_match(value)) => {
            Ok(scalar(value))
        }
        Some(_) => Err(Diagnostic::new(
            format!("{option} is not of the form {placeholder}"),
            "copy it from kubeadm token create --print-join-command",
        )),
        None => {
            placeholders.push(option);
            Ok(format!("{} # replace", scalar(placeholder)))
        }
    };
    let server = field(
        &discovery.api_server,
        "--api-server",
        r"^[\[\]0-9A-Za-z.:-]+:[0-9]+$",
        "api.invalid:6443",
    )?;
    let token = field(
        &discovery.token,
        "--token",
        r"^[0-9a-z]{6}\.[0-9a-z]{16}$",
        "abcdef.0123456789abcdef",
    )?;
    let zeros = format!("sha256:{:064}", 0);
    let hash = field(
        &discovery.ca_cert_hash,
        "--ca-cert-hash",
        "^sha256:[0-9A-Fa-f]{64}$",
        &zeros,
    )?;
    let version = if api == KubeadmApi::V1beta3 {
        "v1beta3"
    } else {
        "v1beta4"
    };
    let mut lines = vec![
        format!("apiVersion: kubeadm.k8s.io/{version}"),
        "kind: JoinConfiguration".into(),
        "discovery:".into(),
        "  bootstrapToken:".into(),
        format!("    apiServerEndpoint: {server}"),
        format!("    token: {token}"),
        "    caCertHashes:".into(),
        format!("      - {hash}"),
    ];
    if !placeholders.is_empty() {
        notes.push(format!(
            "discovery has placeholders: edit them, or give {}",
            list(placeholders, "and")
        ));
    }
    let flags = settings.flags(false, true);
    let mut args = Vec::new();
    if api == KubeadmApi::V1beta3 {
        no_repeats(&flags, "kubeadm's v1beta3")?;
    }
    for flag in &flags {
        let name = scalar(&flag.name);
        let value = scalar(&quote_word(flag.value()));
        match api {
            KubeadmApi::V1beta3 => args.push(format!("{name}: {value}")),
            KubeadmApi::V1beta4 => {
                args.extend([format!("- name: {name}"), format!("  value: {value}")])
            }
        }
    }
    let name = settings
        .node
        .name
        .iter()
        .map(|name| format!("name: {}", scalar(name)));
    lines.extend(section(
        "nodeRegistration",
        name.chain(section("kubeletExtraArgs", args)),
    ));
    Ok(lines)
}

/// Taints go in the config: a flag would beat the config in which Karpenter passes its own.
fn nodeadm(settings: &Settings, notes: &mut Vec<String>) -> Vec<String> {
    if !settings.node.taints.is_empty() {
        notes.push(
            "under Karpenter, its own taints replace this registerWithTaints: list these in \
             the NodePool too, or let the webhook add them"
                .into(),
        );
    }
    let flags = settings.flags(true, false);
    let flags = flags
        .iter()
        .map(|flag| format!("- {}", scalar(&escape_unquoted(&word(flag)))));
    let kubelet = section("config", taints(&settings.node.taints))
        .into_iter()
        .chain(section("flags", flags));
    let mut lines = vec![
        "apiVersion: node.eks.aws/v1alpha1".into(),
        "kind: NodeConfig".into(),
    ];
    lines.extend(or_empty("spec", section("kubelet", kubelet)));
    lines
}

/// Talos finds its Node by its own hostname, so the name is set there and not in a flag. It adds
/// the control-plane taint to those in `extraConfig`, but not to those in a flag.
fn talos(settings: &Settings, join: Join<'_>) -> Lines {
    let flags = settings.flags(false, false);
    no_repeats(&flags, "Talos")?;
    if let Some(flag) = flags
        .iter()
        .find(|flag| TALOS_OWN.contains(&flag.name.as_str()))
    {
        let message = format!("Talos does not let a config set --{}", flag.name);
        return Err(Diagnostic::new(message, "leave it out"));
    }
    let name = settings.node.name.as_deref();
    let template = join
        .rule
        .node_names
        .iter()
        .find(|template| !template.follows_node_ref());
    let outside_placeholders = |text: &str| {
        text.split('{')
            .any(|part| part.rsplit('}').next().is_some_and(|s| s.contains('.')))
    };
    let qualified = name
        .or(template.map(|template| template.as_str()))
        .is_some_and(outside_placeholders);
    let args = flags
        .iter()
        .map(|flag| format!("{}: {}", scalar(&flag.name), scalar(flag.value())));
    let kubelet = (qualified
        .then(|| "registerWithFQDN: true".into())
        .into_iter())
    .chain(section("extraArgs", args))
    .chain(section("extraConfig", taints(&settings.node.taints)));
    let network = section(
        "network",
        name.map(|name| format!("hostname: {}", scalar(name))),
    );
    Ok(or_empty(
        "machine",
        network
            .into_iter()
            .chain(section("kubelet", kubelet))
            .collect(),
    ))
}

/// The flag as systemd's second pass must see it.
fn word(flag: &Flag) -> String {
    match &flag.value {
        Some(value) => format!("--{}={}", flag.name, quote_word(value)),
        None => format!("--{}", flag.name),
    }
}

fn no_repeats(flags: &[Flag], reader: &str) -> Result<(), Diagnostic> {
    let mut seen = BTreeSet::new();
    let Some(flag) = flags.iter().find(|flag| !seen.insert(&flag.name)) else {
        return Ok(());
    };
    let message = format!(
        "--{} is repeated, and {reader} takes each flag once",
        flag.name
    );
    Err(Diagnostic::new(
        message,
        "set it in the kubelet's config file",
    ))
}

fn taints(taints: &[Taint]) -> Vec<String> {
    let mut lines = Vec::new();
    for Taint { key, value, effect } in taints {
        lines.push(format!("- key: {}", scalar(key.as_str())));
        if !value.as_str().is_empty() {
            lines.push(format!("  value: {}", scalar(value.as_str())));
        }
        lines.push(format!("  effect: {}", effect.as_str()));
    }
    section("registerWithTaints", lines)
}

/// `key` with `body` under it; nothing when there is no body.
fn section(key: &str, body: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = body.into_iter().map(|line| format!("  {line}")).collect();
    if !lines.is_empty() {
        lines.insert(0, format!("{key}:"));
    }
    lines
}

fn or_empty(key: &str, body: Vec<String>) -> Vec<String> {
    if body.is_empty() {
        vec![format!("{key}: {{}}")]
    } else {
        section(key, body)
    }
}

/// Printable text as a YAML string: plain only where YAML 1.1 and 1.2 both read it as one.
fn scalar(text: &str) -> String {
    let special = [
        "y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity",
    ];
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._/=,".contains(c))
        && !special.contains(&text.to_ascii_lowercase().as_str());
    if plain {
        text.into()
    } else {
        serde_json::Value::from(text).to_string()
    }
}
