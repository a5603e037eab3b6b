//! Runs a kubeconfig's credential plugin.

use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use crate::cluster::describe::NO_CREDENTIALS;

/// It says no more than that, since whatever the plugin printed may hold a token.
#[derive(Debug, thiserror::Error)]
#[error("{NO_CREDENTIALS}")]
pub(super) struct PluginFailed;

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecCredentialStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredentialStatus {
    expiration_timestamp: Option<Timestamp>,
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

/// Gives `user` the plugin's token, its certificate or both, and says when they expire. Dropping
/// the call kills the plugin.
pub(super) async fn run(
    plugin: &ExecConfig,
    user: &mut AuthInfo,
) -> Result<Option<Timestamp>, PluginFailed> {
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never);
    let mut spec = serde_json::Map::from_iter([("interactive".into(), interactive.into())]);
    if plugin.provide_cluster_info {
        spec.insert("cluster".into(), json!(plugin.cluster));
    }
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let terminal = || {
        if interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        }
    };

    let mut command = tokio::process::Command::new(plugin.command.as_ref().ok_or(PluginFailed)?);
    command.args(plugin.args.iter().flatten());
    command.envs(
        plugin
            .env
            .iter()
            .flatten()
            .filter_map(|pair| pair.get("name").zip(pair.get("value"))),
    );
    command.env("KUBERNETES_EXEC_INFO", info.to_string());
    command
        .stdin(terminal())
        .stderr(terminal())
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    let output = command
        .spawn()
        .map_err(|_| PluginFailed)?
        .wait_with_output()
        .await;
    let output = output
        .ok()
        .filter(|output| output.status.success())
        .ok_or(PluginFailed)?;
    // client-go takes YAML as well as JSON.
    let ExecCredential { status } =
        serde_saphyr::from_slice(&output.stdout).map_err(|_| PluginFailed)?;

    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    user.token = given(status.token).map(Into::into);
    match given(status.client_certificate_data).zip(given(status.client_key_data)) {
        Some((certificate, key)) => {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate + "\n"));
            user.client_key_data = Some(BASE64_STANDARD.encode(key + "\n").into());
        }
        None if user.token.is_none() => return Err(PluginFailed),
        None => {}
    }
    Ok(status.expiration_timestamp)
}
