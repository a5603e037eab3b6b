//! Reads csr-warden's ValidatingAdmissionPolicy and its binding.

use std::sync::LazyLock;

use serde_json::Value;

use super::account::{Account, AccountName, is_in_mark};
use crate::model::{AnyObject, items_at, text_at};
use crate::policy::Signer;
use crate::text::parse_yaml;

/// CEL cannot be judged by its meaning, so a policy counts only if it says what the chart's does.
static CHART: LazyLock<Value> = LazyLock::new(|| {
    let text = include_str!("../../../manifests/chart/files/admission-policy.yaml");
    parse_yaml(text, "").unwrap_or_default()
});

/// A ValidatingAdmissionPolicy that is meant to be ours.
pub(crate) struct Guard {
    pub(crate) name: String,
    /// The most that it can cover.
    signers: Vec<Signer>,
    /// What it covers whatever the account's mark says.
    at_once: Option<String>,
    pub(super) approver: Option<String>,
    pub(super) flaw: Option<&'static str>,
}

/// A ValidatingAdmissionPolicyBinding.
pub(crate) struct GuardBinding {
    pub(super) name: String,
    pub(crate) guard: String,
    pub(super) denies: bool,
    /// Its parameter.
    pub(crate) account: Option<AccountName>,
    pub(super) flaw: Option<&'static str>,
}

impl Guard {
    pub(crate) fn read(policy: AnyObject) -> Option<Self> {
        let has_expression = has_charts_first(&policy, "/validations", "/expression");
        if !has_expression && !has_charts_first(&policy, "/validations", "/message") {
            return None;
        }
        let variables = policy.items("/spec/variables");
        let has_variables = items_at(&CHART, "/variables")
            .iter()
            .all(|wanted| variables.contains(wanted));
        let is_narrowed = !has_charts_first(&policy, "/matchConstraints/resourceRules", "")
            || exempts(&policy, "/spec/matchConstraints")
            || !policy.items("/spec/matchConditions").is_empty()
            || policy.json.pointer("/spec/paramKind") != CHART.get("paramKind");
        let signers = literal(variables, "signers");

        let flaw = if !has_expression || !has_variables {
            Some("has another expression than this release's")
        } else if is_narrowed {
            Some("does not match every approval")
        } else if policy.text("/spec/failurePolicy") != Some("Fail") {
            Some("lacks failurePolicy: Fail")
        } else if !signers.is_array() || !literal(variables, "admins").is_array() {
            Some("has signers or admins that are not a JSON list")
        } else {
            None
        };
        let signer_names = items_at(&signers, "").iter().filter_map(Value::as_str);
        Some(Self {
            signers: signer_names.filter_map(Signer::named).collect(),
            at_once: literal(variables, "atOnce").as_str().map(String::from),
            approver: literal(variables, "approver").as_str().map(String::from),
            name: policy.meta.name,
            flaw,
        })
    }

    /// The service account that it lets in.
    pub(crate) fn account(&self) -> Option<AccountName> {
        AccountName::of_user(self.approver.as_deref()?)
    }

    /// The chart names the policy and the controller's service account alike.
    pub(super) fn admits_a_warden(&self, own_user: Option<&str>) -> bool {
        let is_own = own_user.is_some() && self.approver.as_deref() == own_user;
        is_own
            || self
                .account()
                .is_some_and(|account| account.name == self.name)
    }

    /// The signers whose other approvers it shuts out, while its parameter is as `account`.
    pub(super) fn covered(&self, account: &Account) -> Vec<Signer> {
        let mark = match account {
            Account::Missing => return Vec::new(),
            Account::Unmarked => "",
            Account::Marked(mark) => mark,
            Account::Unknown => return self.signers.clone(),
        };
        let at_once = self.at_once.as_deref().unwrap_or_default();
        let is_covered =
            |signer: &Signer| is_in_mark(*signer, mark) || is_in_mark(*signer, at_once);
        self.signers.iter().copied().filter(is_covered).collect()
    }

    pub(super) fn can_cover(&self, signer: Signer) -> bool {
        self.signers.contains(&signer)
    }
}

impl GuardBinding {
    pub(crate) fn read(binding: AnyObject) -> Option<Self> {
        let denies = binding
            .items("/spec/validationActions")
            .contains(&"Deny".into());
        let is_narrowed = exempts(&binding, "/spec/matchResources")
            || !binding
                .items("/spec/matchResources/resourceRules")
                .is_empty();
        let flaw = if !denies {
            Some("lacks the action Deny")
        } else if is_narrowed {
            Some("narrows its policy with matchResources")
        } else {
            None
        };
        let namespace = binding.text("/spec/paramRef/namespace");
        let account = namespace.zip(binding.text("/spec/paramRef/name"));
        Some(Self {
            guard: binding.text("/spec/policyName")?.into(),
            account: account.map(|(namespace, name)| AccountName {
                namespace: namespace.into(),
                name: name.into(),
            }),
            name: binding.meta.name,
            denies,
            flaw,
        })
    }
}

/// Whether some item of the policy's `list` has the same `field` as the first in the chart's.
fn has_charts_first(policy: &AnyObject, list: &str, field: &str) -> bool {
    let Some(wanted) = CHART.pointer(&format!("{list}/0{field}")) else {
        return false;
    };
    let items = policy.items(&format!("/spec{list}"));
    items.iter().any(|item| item.pointer(field) == Some(wanted))
}

/// The value of a variable that the chart writes as JSON. Anything else may depend on the request,
/// and is null here.
fn literal(variables: &[Value], name: &str) -> Value {
    let mut variables = variables.iter();
    let variable = variables.find(|each| text_at(each, "/name") == Some(name));
    let expression = variable.and_then(|variable| text_at(variable, "/expression"));
    serde_json::from_str(expression.unwrap_or_default()).unwrap_or_default()
}

/// Whether `matchConstraints` or `matchResources` lets some requests off. No `namespaceSelector`
/// does, for a CSR.
fn exempts(object: &AnyObject, at: &str) -> bool {
    let selector = object
        .json
        .pointer(&format!("{at}/objectSelector"))
        .and_then(Value::as_object);
    selector.is_some_and(|selector| !selector.is_empty())
        || !object
            .items(&format!("{at}/excludeResourceRules"))
            .is_empty()
}
