//! Whether the API server keeps other approvers out, judged from its admission policies and their
//! bindings.

use std::sync::LazyLock;

use serde_json::Value;

use super::bypass::shell_word;
use crate::model::{AnyObject, items_at, text_at};
use crate::policy::Signer;
use crate::text::{Quoted, parse_yaml};

/// CEL cannot be judged by its meaning, so a policy counts only if it says what the chart's does.
static CHART: LazyLock<Value> = LazyLock::new(|| {
    parse_yaml(
        include_str!("../../manifests/chart/files/admission-policy.yaml"),
        "",
    )
    .unwrap_or_default()
});
/// What the findings are about.
pub(crate) const SUBJECT: &str = "enforce";
const INSTALL: &str =
    "upgrade the chart with enforce.enabled=true and this policy, or sync its manifests";

/// A ValidatingAdmissionPolicy that is meant to be ours.
pub(crate) struct Guard {
    name: String,
    signers: Vec<Signer>,
    approver: Option<String>,
    flaw: Option<&'static str>,
}

/// A ValidatingAdmissionPolicyBinding.
pub(crate) struct GuardBinding {
    name: String,
    guard: String,
    flaw: Option<&'static str>,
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

fn first_flaw<const N: usize>(flaws: [(bool, &'static str); N]) -> Option<&'static str> {
    flaws
        .into_iter()
        .find_map(|(is_there, flaw)| is_there.then_some(flaw))
}

impl Guard {
    pub(crate) fn read(policy: AnyObject) -> Option<Self> {
        let has = |list: &str, field: &str| {
            let wanted = CHART.pointer(&format!("{list}/0{field}"));
            policy
                .items(&format!("/spec{list}"))
                .iter()
                .any(|item| wanted.is_some() && item.pointer(field) == wanted)
        };
        if !has("/validations", "/expression") && !has("/validations", "/message") {
            return None;
        }
        // The chart writes each as JSON. Anything else may depend on the request.
        let variable = |name: &str| {
            let variables = policy.items("/spec/variables");
            variables
                .iter()
                .find(|each| text_at(each, "/name") == Some(name))
                .and_then(|variable| serde_json::from_str(text_at(variable, "/expression")?).ok())
                .unwrap_or(Value::Null)
        };
        let signers = variable("signers");
        let approver = variable("approver");
        let is_narrowed = !has("/matchConstraints/resourceRules", "")
            || exempts(&policy, "/spec/matchConstraints")
            || !policy.items("/spec/matchConditions").is_empty()
            || policy.text("/spec/paramKind/kind").is_some();
        let flaw = first_flaw([
            (
                !has("/validations", "/expression"),
                "has another expression than this release's",
            ),
            (is_narrowed, "does not match every approval"),
            (
                policy.text("/spec/failurePolicy") != Some("Fail"),
                "lacks failurePolicy: Fail",
            ),
            (
                !signers.is_array() || !variable("admins").is_array(),
                "has signers or admins that are not a JSON list",
            ),
        ]);
        let signers = items_at(&signers, "")
            .iter()
            .filter_map(|name| Signer::named(name.as_str()?))
            .collect();
        Some(Self {
            name: policy.meta.name,
            signers,
            approver: approver.as_str().map(String::from),
            flaw,
        })
    }

    /// The chart names the policy and the controller's service account alike.
    fn admits_a_warden(&self, own_user: Option<&str>) -> bool {
        self.approver.as_deref().is_some_and(|user| {
            let account = user
                .strip_prefix("system:serviceaccount:")
                .and_then(|rest| rest.split_once(':'));
            Some(user) == own_user || account.is_some_and(|(_, name)| name == self.name)
        })
    }
}

impl GuardBinding {
    pub(crate) fn read(binding: AnyObject) -> Option<Self> {
        let is_narrowed = exempts(&binding, "/spec/matchResources")
            || !binding
                .items("/spec/matchResources/resourceRules")
                .is_empty();
        let flaw = first_flaw([
            (
                !binding
                    .items("/spec/validationActions")
                    .contains(&"Deny".into()),
                "lacks the action Deny",
            ),
            (is_narrowed, "narrows its policy with matchResources"),
        ]);
        Some(Self {
            guard: binding.text("/spec/policyName")?.into(),
            name: binding.meta.name,
            flaw,
        })
    }
}

/// What the cluster holds. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Enforcement {
    /// Each signer for which it is in force, with the binding that makes it so.
    covered: Vec<(Signer, String)>,
    /// Each signer that the asking controller may not decide, with the binding and the user who
    /// may.
    barred: Vec<(Signer, String, String)>,
    /// Why it is not in force for the others, if some of it is installed.
    lapse: Option<String>,
    unreadable: Option<String>,
}

/// Enforcement that is not as the controller's policy needs it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub signer: Signer,
    /// The one approver that is let in does not decide this signer. Otherwise it is not in force,
    /// and should be.
    pub no_approver: bool,
    pub problem: String,
    pub fix: String,
}

impl Enforcement {
    /// `own_user` is whom the API server takes the controller for, if it is the controller that
    /// asks.
    pub(crate) fn of<'a>(
        guards: impl IntoIterator<Item = &'a Guard>,
        bindings: impl IntoIterator<Item = &'a GuardBinding> + Clone,
        own_user: Option<&str>,
    ) -> Self {
        let mut covered = Vec::new();
        let mut barred = Vec::new();
        let mut lapses = Vec::new();
        for guard in guards {
            let about = |flaw| format!("ValidatingAdmissionPolicy {} {flaw}", Quoted(&guard.name));
            let own = bindings
                .clone()
                .into_iter()
                .filter(|binding| binding.guard == guard.name);
            lapses.push(
                match (
                    guard.flaw,
                    own.min_by_key(|binding| (binding.flaw, &binding.name)),
                ) {
                    (Some(flaw), _) => about(flaw),
                    (None, None) => about("has no binding"),
                    (
                        None,
                        Some(GuardBinding {
                            name,
                            flaw: Some(flaw),
                            ..
                        }),
                    ) => {
                        format!("ValidatingAdmissionPolicyBinding {} {flaw}", Quoted(name))
                    }
                    (None, Some(GuardBinding { name, .. })) => {
                        let other = guard
                            .approver
                            .iter()
                            .filter(|user| own_user.is_some_and(|own| own != *user));
                        for user in other {
                            barred.extend(
                                guard
                                    .signers
                                    .iter()
                                    .map(|signer| (*signer, name.clone(), user.clone())),
                            );
                        }
                        if guard.admits_a_warden(own_user) {
                            covered
                                .extend(guard.signers.iter().map(|signer| (*signer, name.clone())));
                            about("does not cover that signer")
                        } else {
                            about("has an approver other than the service account of its own name")
                        }
                    }
                },
            );
        }
        covered.sort_by(|a, b| a.1.cmp(&b.1));
        barred.sort_by(|a, b| a.1.cmp(&b.1));
        Self {
            covered,
            barred,
            lapse: lapses.into_iter().min(),
            unreadable: None,
        }
    }

    /// What cannot be read is not in force.
    pub(crate) fn unreadable(error: String) -> Self {
        Self {
            unreadable: Some(error),
            ..Self::default()
        }
    }

    pub(crate) fn error(&self) -> Option<&str> {
        self.unreadable.as_deref()
    }

    pub(crate) fn covers(&self, signer: Signer) -> bool {
        self.covered.iter().any(|(covered, _)| *covered == signer)
    }

    /// `decided` is empty in a dry run. Enforcement that is installed in part is expected, whatever
    /// `expected` says.
    pub(crate) fn faults(&self, decided: &[Signer], expected: bool) -> Vec<Fault> {
        let fault = |signer: Signer| {
            if let Some((_, binding, user)) =
                self.barred.iter().find(|(barred, ..)| *barred == signer)
            {
                let problem = format!(
                    "only {} may decide {} requests, and this controller is another user, so its \
                     verdicts are refused",
                    Quoted(user),
                    signer.as_str()
                );
                let fix = format!("run it as that user, or: {}", removal(binding));
                return decided.contains(&signer).then_some(Fault {
                    signer,
                    no_approver: true,
                    problem,
                    fix,
                });
            }
            let binding = self.covered.iter().find(|(covered, _)| *covered == signer);
            let (problem, fix) = match (binding, decided.contains(&signer)) {
                (Some((_, binding)), false) => (
                    format!(
                        "only csr-warden may decide {} requests, and it does not decide them, so \
                         they have no approver",
                        signer.as_str()
                    ),
                    format!(
                        "upgrade the chart with this policy, or: {}",
                        removal(binding)
                    ),
                ),
                (None, true) if expected || self.lapse.is_some() => {
                    let cause = self.error().or(self.lapse.as_deref());
                    let cause = cause
                        .unwrap_or("the cluster has no ValidatingAdmissionPolicy of csr-warden's");
                    let fix = self.error().map_or(
                        INSTALL,
                        |_| "what cannot be read counts as not in force, so mend that",
                    );
                    (
                        format!(
                            "enforcement is not in force for {} requests: {cause}",
                            signer.as_str()
                        ),
                        fix.into(),
                    )
                }
                _ => return None,
            };
            Some(Fault {
                signer,
                no_approver: binding.is_some(),
                problem,
                fix,
            })
        };
        Signer::ALL.into_iter().filter_map(fault).collect()
    }
}

fn removal(binding: &str) -> String {
    format!(
        "kubectl delete validatingadmissionpolicybinding {}",
        shell_word(binding)
    )
}
