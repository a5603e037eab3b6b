//! What a hub installs in a cluster: the chart's objects with the chart's defaults, less those of the
//! pods. A test holds the two equal.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::audit::enforcement::{ENFORCES, mark_for};
use crate::join;
use crate::policy::source::SourceKind;
use crate::policy::{OnRefusal, Policy, Signer};
use crate::text::{parse_yaml, parse_yaml_stream};

/// Of the namespace, the account, and most of the rest.
pub(super) const NAME: &str = "csr-warden";
pub(super) const ACCOUNT: &str = "system:serviceaccount:csr-warden:csr-warden";
/// A hub deletes only what has this annotation.
pub(super) const INSTALLED_BY: &str = "csr-warden.io/installed-by";
pub(super) const ADMISSION: &str = "admissionregistration.k8s.io";
/// It stays while the hub guards the cluster, since no policy takes a revocation away.
pub(super) const REVOKED: &str = "csr-warden-revoked";

const RBAC: &str = "rbac.authorization.k8s.io";
const READ: &[&str] = &["list", "watch"];

const LEDGER_CRDS: &str = include_str!("../../../manifests/chart/files/crds.yaml");
const STATUS_CRD: &str = include_str!("../../../manifests/chart/files/status-crd.yaml");
const ENFORCE_SPEC: &str = include_str!("../../../manifests/chart/files/admission-policy.yaml");
const CALLBACK_SPEC: &str = include_str!("../../../manifests/chart/files/callback-policy.yaml");
const REVOCATION_SPEC: &str = include_str!("../../../manifests/chart/files/revocation-policy.yaml");
const JOIN_TAINT_SPEC: &str = include_str!("join-taint.yaml");

/// The admission policies that a cluster's API server has.
#[derive(Clone, PartialEq)]
pub(super) struct Served {
    pub validating: bool,
    /// Its version.
    pub mutating: Option<String>,
}

/// What of a policy decides the objects.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Needs {
    signers: Vec<Signer>,
    /// What the API server is to enforce. Empty for nothing.
    mark: String,
    seeks_other_approvers: bool,
    calls_back: bool,
    keeps_ledger: bool,
    sets_nodes: bool,
    reads_node_claims: bool,
}

impl Needs {
    pub(super) fn of(policy: &Policy) -> Self {
        let mut sources = policy.sources.iter();
        Self {
            signers: policy.signers.clone(),
            mark: mark_for(policy, policy.on_refusal == OnRefusal::Deny),
            seeks_other_approvers: policy.signers.contains(&Signer::Client) || !policy.states_signers,
            calls_back: policy.rules.iter().any(|rule| rule.client.callback.is_some()),
            keeps_ledger: policy.ledger.is_some(),
            sets_nodes: join::sets_nodes(policy),
            reads_node_claims: sources.any(
                |source| matches!(&source.kind, SourceKind::Karpenter(settings) if settings.kubeconfig.is_none()),
            ),
        }
    }

    /// Those that give every object which a hub may have installed.
    pub(super) fn all() -> Self {
        Self {
            mark: "all".into(),
            calls_back: true,
            keeps_ledger: true,
            sets_nodes: true,
            ..Self::default()
        }
    }

    pub(super) fn enforces(&self, served: &Served) -> bool {
        served.validating && !self.mark.is_empty()
    }

    pub(super) fn sets_nodes(&self) -> bool {
        self.sets_nodes
    }

    /// In the order in which they are installed.
    pub(super) fn objects(&self, served: &Served) -> Vec<Value> {
        let mut account = object("v1", "ServiceAccount", Some(NAME), NAME, json!({}));
        if self.enforces(served) {
            // So that enforcement does not wait for a source.
            set(
                &mut account,
                "/metadata/annotations",
                ENFORCES,
                json!(self.mark),
            );
        }
        let mut objects = vec![object("v1", "Namespace", None, NAME, json!({})), account];
        objects.extend(self.roles(served));
        objects.extend(crds(STATUS_CRD));
        if self.keeps_ledger {
            objects.extend(crds(LEDGER_CRDS));
        }
        objects.extend(self.admission(served));
        objects
    }

    fn admission(&self, served: &Served) -> Vec<Value> {
        let mut objects = Vec::new();
        if self.enforces(served) {
            let mut enforcing = Vec::from(validating(NAME, self.enforce_spec()));
            if self.calls_back {
                enforcing.extend(validating("csr-warden-callback", spec(CALLBACK_SPEC)));
            }
            for mut object in enforcing {
                set(
                    &mut object,
                    "/metadata/labels",
                    "app.kubernetes.io/component",
                    json!("enforce"),
                );
                objects.push(object);
            }
        }
        if self.keeps_ledger && served.validating {
            objects.extend(validating(REVOKED, spec(REVOCATION_SPEC)));
        }
        if let Some(version) = served.mutating.as_ref().filter(|_| self.sets_nodes) {
            let (version, name) = (format!("{ADMISSION}/{version}"), "csr-warden-join");
            objects.extend([
                object(
                    &version,
                    "MutatingAdmissionPolicy",
                    None,
                    name,
                    json!({"spec": spec(JOIN_TAINT_SPEC)}),
                ),
                object(
                    &version,
                    "MutatingAdmissionPolicyBinding",
                    None,
                    name,
                    json!({"spec": {"policyName": name}}),
                ),
            ]);
        }
        objects
    }

    fn signer_names(&self) -> Vec<&'static str> {
        self.signers
            .iter()
            .map(|signer| signer.signer_name())
            .collect()
    }

    fn enforce_spec(&self) -> Value {
        let literals = [
            ("signers", json!(self.signer_names())),
            ("approver", json!(ACCOUNT)),
            (
                "admins",
                json!(["system:masters", "kubeadm:cluster-admins"]),
            ),
            ("atOnce", json!("")),
        ];
        let mut spec = spec(ENFORCE_SPEC);
        if let Some(Value::Array(variables)) = spec.get_mut("variables") {
            let literals = literals
                .map(|(name, value)| json!({"name": name, "expression": value.to_string()}));
            variables.splice(..0, literals);
        }
        spec
    }

    fn roles(&self, served: &Served) -> Vec<Value> {
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for (namespace, rule) in self.rules(served) {
            by_namespace.entry(namespace).or_default().push(rule);
        }
        let version = format!("{RBAC}/v1");
        let mut objects = Vec::new();
        for (namespace, rules) in by_namespace {
            let kind = if namespace.is_some() {
                "Role"
            } else {
                "ClusterRole"
            };
            let binding = json!({
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": NAME},
                "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": NAME}],
            });
            objects.push(object(
                &version,
                kind,
                namespace,
                NAME,
                json!({"rules": rules}),
            ));
            objects.push(object(
                &version,
                &format!("{kind}Binding"),
                namespace,
                NAME,
                binding,
            ));
        }
        objects
    }

    /// Each with the namespace that confines it.
    #[rustfmt::skip]
    fn rules(&self, served: &Served) -> Vec<(Option<&'static str>, Value)> {
        let (anywhere, own, default) = (None, Some(NAME), Some("default"));
        let (certificates, leases, ours) = ("certificates.k8s.io", "coordination.k8s.io", "csr-warden.io");
        let mut rules = vec![
            (anywhere, rule(certificates, &["certificatesigningrequests"], &[], &["get", "list", "watch"])),
            (anywhere, rule(certificates, &["certificatesigningrequests/approval"], &[], &["update"])),
            (anywhere, rule(certificates, &["signers"], &self.signer_names(), &["approve"])),
            (anywhere, rule("", &["nodes"], &[], READ)),
            (anywhere, rule(ADMISSION, &["validatingadmissionpolicies", "validatingadmissionpolicybindings"], &[], READ)),
            (anywhere, rule(ours, &["nodeidentities"], &[], &["get", "list", "watch", "create", "update", "delete"])),
            (default, rule("", &["services"], &["kubernetes"], READ)),
            (default, rule("discovery.k8s.io", &["endpointslices"], &["kubernetes"], READ)),
            (default, rule("", &["events"], &[], &["create"])),
            (Some("kube-public"), rule("", &["configmaps"], &["cluster-info"], READ)),
            (own, rule("", &["serviceaccounts"], &[NAME], READ)),
            (own, rule(leases, &["leases"], &[], &["create"])),
            (own, rule(leases, &["leases"], &[NAME], &["get", "update"])),
            (own, rule(ours, &["guardedclusters"], &[], &["get", "create"])),
            (own, rule(ours, &["guardedclusters/status"], &[], &["update"])),
            (own, rule(ours, &["revocationsets"], &[], &["get", "create", "update"])),
        ];
        for (is_needed, namespace, rule) in [
            (self.reads_node_claims, anywhere, rule("karpenter.sh", &["nodeclaims"], &[], READ)),
            (self.seeks_other_approvers, anywhere, rule(RBAC, &["clusterroles", "clusterrolebindings"], &[], READ)),
            (self.calls_back, anywhere, rule("", &["services"], &[], READ)),
            (self.sets_nodes, anywhere, rule("", &["nodes"], &[], &["patch"])),
            (self.enforces(served), own, rule("", &["serviceaccounts"], &[NAME], &["patch"])),
        ] {
            if is_needed {
                rules.push((namespace, rule));
            }
        }
        rules
    }
}

/// For an administrator to apply, where the hub is given only the account's own kubeconfig.
pub(crate) fn manifests(policy: &Policy) -> Value {
    let served = Served {
        validating: true,
        mutating: None,
    };
    json!({"apiVersion": "v1", "kind": "List", "items": Needs::of(policy).objects(&served)})
}

/// `body` has the keys beside the metadata.
fn object(
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
    name: &str,
    body: Value,
) -> Value {
    let mut object = json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {
            "name": name,
            "labels": {"app.kubernetes.io/name": NAME, "app.kubernetes.io/instance": NAME},
            "annotations": {INSTALLED_BY: "hub"},
        },
    });
    if let Some(namespace) = namespace {
        set(&mut object, "/metadata", "namespace", json!(namespace));
    }
    for (key, value) in body.as_object().into_iter().flatten() {
        set(&mut object, "", key, value.clone());
    }
    object
}

fn set(object: &mut Value, map_at: &str, key: &str, value: Value) {
    if let Some(Value::Object(map)) = object.pointer_mut(map_at) {
        map.insert(key.into(), value);
    }
}

fn rule(group: &str, resources: &[&str], names: &[&str], verbs: &[&str]) -> Value {
    let mut rule = json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    if !names.is_empty() {
        set(&mut rule, "", "resourceNames", json!(names));
    }
    rule
}

/// A ValidatingAdmissionPolicy and its binding. Its parameter, whatever its kind, is called [`NAME`].
fn validating(name: &str, spec: Value) -> [Value; 2] {
    let version = format!("{ADMISSION}/v1");
    let parameter = json!({"name": NAME, "namespace": NAME, "parameterNotFoundAction": "Allow"});
    let binding = json!({"policyName": name, "paramRef": parameter, "validationActions": ["Deny"]});
    [
        object(
            &version,
            "ValidatingAdmissionPolicy",
            None,
            name,
            json!({"spec": spec}),
        ),
        object(
            &version,
            "ValidatingAdmissionPolicyBinding",
            None,
            name,
            json!({"spec": binding}),
        ),
    ]
}

/// The API server refuses an object with no spec, should one of the files above ever fail to parse.
fn spec(text: &str) -> Value {
    parse_yaml(text, "").unwrap_or_default()
}

fn crds(text: &str) -> impl Iterator<Item = Value> {
    let crds: Vec<Value> = parse_yaml_stream(text, "").unwrap_or_default();
    crds.into_iter().map(|crd| {
        let name = crate::model::text_at(&crd, "/metadata/name").unwrap_or_default();
        let body = json!({"spec": crd.get("spec")});
        object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            None,
            name,
            body,
        )
    })
}
