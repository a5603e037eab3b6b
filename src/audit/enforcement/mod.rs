//! Whether the API server keeps other approvers out, judged from its admission policies, their
//! bindings, and the service account that they let in.

mod account;
mod guard;

pub(crate) use account::{Account, AccountName, ENFORCES, mark_for};
pub(crate) use guard::{Guard, GuardBinding};

use super::bypass::shell_word;
use crate::policy::{Policy, Signer};
use crate::text::Quoted;

/// What the findings are about.
pub(crate) const SUBJECT: &str = "enforce";
const INSTALL: &str =
    "upgrade the chart with enforce.enabled=true and this policy, or sync its manifests";
const START: &str = "get the controller ready; it then turns enforcement on by itself";

/// What the cluster holds. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Enforcement {
    /// Each signer for which it is in force, with the binding that makes it so.
    covered: Vec<(Signer, String)>,
    /// What the asking controller may not decide.
    barred: Vec<Bar>,
    /// The signers that have been enforced, be it by a policy that is flawed or another release's.
    begun: Vec<Signer>,
    /// The signers that a sound policy covers as soon as the controller marks its account.
    dormant: Vec<Signer>,
    /// Why it is not in force for the others, if some of it is installed.
    lapse: Option<String>,
    unreadable: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Bar {
    signer: Signer,
    binding: String,
    /// Who may decide.
    user: String,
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
        account_named: impl Fn(&AccountName) -> Account,
        own_user: Option<&str>,
    ) -> Self {
        let mut state = Self::default();
        let mut lapses = Vec::new();
        for guard in guards {
            let own_bindings = bindings
                .clone()
                .into_iter()
                .filter(|b| b.guard == guard.name);
            let binding = own_bindings.min_by_key(|binding| (binding.flaw, &binding.name));
            let account = match binding.and_then(|binding| binding.account.as_ref()) {
                Some(name) => account_named(name),
                None => Account::Unknown,
            };
            if binding.is_some_and(|binding| binding.denies) {
                state.begun.extend(guard.covered(&account));
            }
            match sound_binding(guard, binding, &account) {
                Ok(binding) => lapses.push(state.add(guard, binding, &account, own_user)),
                Err(lapse) => lapses.push(lapse),
            }
        }
        state.covered.sort_by(|a, b| a.1.cmp(&b.1));
        state.barred.sort_by(|a, b| a.binding.cmp(&b.binding));
        state.lapse = lapses.into_iter().min();
        state
    }

    /// Takes in a policy that works, and says why it would not be in force for some other signer.
    fn add(
        &mut self,
        guard: &Guard,
        binding: &GuardBinding,
        account: &Account,
        own_user: Option<&str>,
    ) -> String {
        let covered = guard.covered(account);
        if let Some(user) = &guard.approver
            && own_user.is_some_and(|own| own != user)
        {
            for &signer in &covered {
                self.barred.push(Bar {
                    signer,
                    binding: binding.name.clone(),
                    user: user.clone(),
                });
            }
        }
        if !guard.admits_a_warden(own_user) {
            return about(
                guard,
                "has an approver other than the service account of its own name",
            );
        }
        for signer in Signer::ALL {
            if covered.contains(&signer) {
                self.covered.push((signer, binding.name.clone()));
            } else if guard.can_cover(signer) {
                self.dormant.push(signer);
            }
        }
        about(guard, "does not cover that signer")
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

    /// Whether other approvers are shut out already, so that an install is not the first to do so.
    pub(crate) fn has_begun(&self, signer: Signer) -> bool {
        self.begun.contains(&signer)
    }

    pub(crate) fn is_dormant(&self, signer: Signer) -> bool {
        self.dormant.contains(&signer)
    }

    /// `policy` is `None` in a dry run, which decides nothing. Enforcement that is installed in
    /// part is expected, whatever `is_expected` says.
    pub(crate) fn faults(&self, policy: Option<&Policy>, is_expected: bool) -> Vec<Fault> {
        let mut faults = Vec::new();
        for signer in Signer::ALL {
            match policy.filter(|policy| policy.signers.contains(&signer)) {
                Some(policy) => faults.extend(self.fault_in_decided(signer, policy, is_expected)),
                None => faults.extend(self.fault_in_undecided(signer)),
            }
        }
        faults
    }

    fn fault_in_decided(
        &self,
        signer: Signer,
        policy: &Policy,
        is_expected: bool,
    ) -> Option<Fault> {
        let name = signer.as_str();
        if let Some(Bar { binding, user, .. }) = self.bar(signer) {
            return Some(Fault {
                signer,
                no_approver: true,
                problem: format!(
                    "only {} may decide {name} requests, and this controller is another user, so \
                     its verdicts are refused",
                    Quoted(user)
                ),
                fix: format!("run it as that user, or: {}", removal(binding)),
            });
        }
        if self.covers(signer) {
            return None;
        }
        let (cause, fix) = if self.is_dormant(signer) {
            if account::enforces_nothing(policy, is_expected) {
                return None;
            }
            ("no controller that decides them has been ready yet", START)
        } else if !is_expected && self.lapse.is_none() {
            return None;
        } else if let Some(error) = self.error() {
            return Some(Fault {
                signer,
                no_approver: false,
                problem: format!("enforcement cannot be checked for {name} requests: {error}"),
                fix: "it counts as not in force until the admission policy can be read".into(),
            });
        } else if let Some(lapse) = &self.lapse {
            (lapse.as_str(), INSTALL)
        } else {
            (
                "the cluster has no ValidatingAdmissionPolicy of csr-warden's",
                INSTALL,
            )
        };
        Some(Fault {
            signer,
            no_approver: false,
            problem: format!("enforcement is not in force for {name} requests: {cause}"),
            fix: fix.into(),
        })
    }

    fn fault_in_undecided(&self, signer: Signer) -> Option<Fault> {
        if self.bar(signer).is_some() {
            return None;
        }
        let (_, binding) = self
            .covered
            .iter()
            .find(|(covered, _)| *covered == signer)?;
        Some(Fault {
            signer,
            no_approver: true,
            problem: format!(
                "only csr-warden may decide {} requests, and it does not decide them, so they have \
                 no approver",
                signer.as_str()
            ),
            fix: format!(
                "upgrade the chart with this policy, or: {}",
                removal(binding)
            ),
        })
    }

    fn bar(&self, signer: Signer) -> Option<&Bar> {
        self.barred.iter().find(|bar| bar.signer == signer)
    }
}

/// The binding, if it and its policy are as the chart makes them. Otherwise what is wrong.
fn sound_binding<'a>(
    guard: &Guard,
    binding: Option<&'a GuardBinding>,
    account: &Account,
) -> Result<&'a GuardBinding, String> {
    if let Some(flaw) = guard.flaw {
        return Err(about(guard, flaw));
    }
    let Some(binding) = binding else {
        return Err(about(guard, "has no binding"));
    };
    let flaw = if let Some(flaw) = binding.flaw {
        flaw
    } else if binding.account.is_none() {
        "names no service account as its parameter"
    } else if *account == Account::Missing {
        "names a service account that is not there"
    } else {
        return Ok(binding);
    };
    Err(format!(
        "ValidatingAdmissionPolicyBinding {} {flaw}",
        Quoted(&binding.name)
    ))
}

fn about(guard: &Guard, flaw: &str) -> String {
    format!("ValidatingAdmissionPolicy {} {flaw}", Quoted(&guard.name))
}

fn removal(binding: &str) -> String {
    format!(
        "kubectl delete validatingadmissionpolicybinding {}",
        shell_word(binding)
    )
}
