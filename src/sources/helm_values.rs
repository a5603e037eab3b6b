//! Reads a policy from Helm values files, as the chart would put it into its ConfigMap.

use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::policy::source::SourceKind;
use crate::policy::{ClusterName, HubFile, Policy, parse_policy, parse_policy_for};
use crate::text::{Diagnostic, FileError, parse_yaml};

const SHAPE: &str = "a values file is a map, with the policy under `policy`";
const MOUNTED_AT: &str = "/etc/csr-warden";
/// What the chart installs when it is given no policy.
const STARTER_POLICY: &str = include_str!("../../manifests/chart/files/starter-policy.yaml");

/// The values of one or more files.
#[derive(Default)]
pub(super) struct Values(Map<String, Value>);

impl Values {
    /// A policy has a `version`, and a file of cases names its `policy` too.
    pub(super) fn are_in(text: &str) -> bool {
        let Ok(keys) = parse_yaml::<Map<String, Value>>(text, SHAPE) else {
            return false;
        };
        let has_any = |names: &[&str]| names.iter().any(|name| keys.contains_key(*name));
        has_any(&["policy", "files"]) && !has_any(&["version", "sources", "cases"])
    }

    /// Lays a later file over these.
    pub(super) fn add(&mut self, path: &Path, text: &str) -> Result<(), FileError> {
        let is_blank =
            |line: &str| matches!(line.split('#').next().map(str::trim), Some("" | "---"));
        if text.lines().all(is_blank) {
            return Ok(());
        }
        let later = parse_yaml(text, SHAPE).map_err(|fault| fault.in_file(path, text))?;
        merge(&mut self.0, later);
        Ok(())
    }

    /// A machine file that is not under `files` is looked for beside `path`, which messages name.
    pub(super) fn into_policy(mut self, path: &Path) -> Result<Policy, FileError> {
        if self
            .0
            .get("hub")
            .is_some_and(|hub| hub.pointer("/clusters/0").is_some())
        {
            return Err(
                Diagnostic::new("these are a hub's values", "give them with --hub")
                    .in_file(path, ""),
            );
        }
        let text = match self.0.remove("policy") {
            Some(Value::String(text)) => text,
            Some(mut policy @ Value::Object(_)) => {
                drop_removed_sources(&mut policy);
                policy.sort_all_objects();
                policy.to_string()
            }
            None if self.0.contains_key("files") => STARTER_POLICY.into(),
            _ => return Err(Diagnostic::new("there is no policy", SHAPE).in_file(path, "")),
        };
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut policy = parse_policy(&text, folder).map_err(|fault| {
            // Its line is of the merged text, which is in no file.
            let message = format!("under policy, {}", fault.message);
            Diagnostic::new(message, fault.hint).in_file(path, "")
        })?;

        self.give_files(&mut policy, folder);
        Ok(policy)
    }

    pub(super) fn hub_file(&self, path: &Path) -> Result<HubFile, FileError> {
        let clusters = self.0.get("hub").and_then(|hub| hub.get("clusters"));
        let text = json!({"version": 1, "clusters": clusters}).to_string();
        HubFile::parse(&text, path.parent().unwrap_or(Path::new(""))).map_err(|fault| {
            let message = format!("under hub.clusters, {}", fault.message);
            Diagnostic::new(message, fault.hint).in_file(path, "")
        })
    }

    /// `None` unless `path` leads to an entry of `files`.
    pub(super) fn policy_among_files(
        &self,
        path: &Path,
        folder: &Path,
        cluster: &ClusterName,
    ) -> Option<Result<Policy, FileError>> {
        let (_, text) = self
            .files()
            .find(|(name, _)| is_named(path, name, folder))?;
        let text = text.as_str()?;
        Some(
            parse_policy_for(Some(cluster), text, folder)
                .map_err(|fault| fault.in_file(path, text)),
        )
    }

    fn files(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0
            .get("files")
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
    }

    /// Gives each `file` source its text, if that is under `files`.
    pub(super) fn give_files(&self, policy: &mut Policy, folder: &Path) {
        for (name, text) in self.files() {
            for source in &mut policy.sources {
                if let SourceKind::File(file) = &mut source.kind
                    && is_named(&file.path, name, folder)
                {
                    file.text = text.as_str().map(Into::into);
                }
            }
        }
    }
}

/// Whether a source's path leads to this entry of `files`, as it would in the pod.
fn is_named(path: &Path, name: &str, folder: &Path) -> bool {
    let steps = |path: &Path| -> PathBuf {
        path.components()
            .filter(|step| *step != Component::CurDir)
            .collect()
    };
    [folder, Path::new(MOUNTED_AT)]
        .iter()
        .any(|folder| steps(path) == steps(&folder.join(name)))
}

/// Maps merge, and anything else is replaced whole.
fn merge(earlier: &mut Map<String, Value>, later: Map<String, Value>) {
    for (key, value) in later {
        match (earlier.get_mut(&key), value) {
            (Some(Value::Object(earlier)), Value::Object(later)) => merge(earlier, later),
            (_, value) => _ = earlier.insert(key, value),
        }
    }
}

/// `false` takes a source away, and null one of its kinds.
fn drop_removed_sources(policy: &mut Value) {
    for section in ["sources", "enrich"] {
        let Some(Value::Object(sources)) = policy.get_mut(section) else {
            continue;
        };
        sources.retain(|_, source| *source != Value::Bool(false));
        for kinds in sources.values_mut().filter_map(Value::as_object_mut) {
            kinds.retain(|_, settings| !settings.is_null());
        }
    }
}
