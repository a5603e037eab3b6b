//! Finds the RBAC bindings through which kube-controller-manager approves client CSRs past the
//! policy.

use serde_json::Value;

use crate::model::{AnyObject, NODE_PREFIX, NODES_GROUP, items_at, text_at};
use crate::policy::Bootstrappers;
use crate::text::{Quoted, list};

/// Whether a ClusterRole allows what the built-in approver asks about: `create` on `nodeclient`.
pub(crate) fn grants_nodeclient(role: &AnyObject) -> bool {
    let has = |rule: &Value, field, wanted: &[&str]| {
        let mut items = items_at(rule, field).iter().filter_map(Value::as_str);
        items.any(|item| item == "*" || wanted.contains(&item))
    };
    role.items("/rules").iter().any(|rule| {
        has(rule, "/verbs", &["create"])
            && has(rule, "/apiGroups", &["certificates.k8s.io"])
            && has(
                rule,
                "/resources",
                &["certificatesigningrequests/nodeclient", "*/nodeclient"],
            )
            && items_at(rule, "/resourceNames").is_empty()
    })
}

/// A ClusterRoleBinding, with its service accounts as users.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Binding {
    pub name: String,
    pub role: String,
    subjects: Vec<Subject>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Subject {
    User(String),
    Group(String),
}

impl Binding {
    pub(crate) fn read(binding: AnyObject) -> Option<Self> {
        let subject = |subject: &Value| {
            let name = text_at(subject, "/name")?;
            let namespace = text_at(subject, "/namespace");
            Some(match text_at(subject, "/kind")? {
                "Group" => Subject::Group(name.into()),
                "User" => Subject::User(name.into()),
                _ => Subject::User(format!("system:serviceaccount:{}:{name}", namespace?)),
            })
        };
        Some(Self {
            role: binding.text("/roleRef/name")?.into(),
            subjects: binding
                .items("/subjects")
                .iter()
                .filter_map(subject)
                .collect(),
            name: binding.meta.name,
        })
    }

    /// If the binding's role grants `nodeclient`: how it lets bootstrappers or nodes past the
    /// policy.
    pub(crate) fn bypass(&self, bootstrappers: &Bootstrappers) -> Option<Bypass> {
        let reached = self.subjects.iter().filter_map(|subject| match subject {
            // A token's extra groups all start with `system:bootstrappers:`.
            Subject::Group(group) => (bootstrappers.groups.contains(group)
                || group.starts_with("system:bootstrappers:")
                || ["system:bootstrappers", NODES_GROUP, "system:authenticated"]
                    .contains(&group.as_str()))
            .then(|| format!("group {}", Quoted(group))),
            Subject::User(user) => (bootstrappers.users.contains(user)
                || user.starts_with("system:bootstrap:")
                || user.starts_with(NODE_PREFIX))
            .then(|| format!("user {}", Quoted(user))),
        });
        let who = Some(list(reached, "and")).filter(|who| !who.is_empty())?;
        Some(Bypass {
            binding: self.name.clone(),
            who,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bypass {
    pub binding: String,
    who: String,
}

impl Bypass {
    pub fn problem(&self) -> String {
        format!(
            "ClusterRoleBinding {} grants nodeclient to {}, so kube-controller-manager approves \
             any node name for them until enforcement disarms it or it is deleted",
            Quoted(&self.binding),
            self.who
        )
    }

    /// Safe to paste into a shell, whatever the binding is called.
    pub fn removal(&self) -> String {
        format!(
            "kubectl delete clusterrolebinding {}",
            shell_word(&self.binding)
        )
    }
}

/// An object's name as kubectl's last argument.
pub(super) fn shell_word(name: &str) -> String {
    let name = crate::text::printable(name);
    let plain = !name.starts_with('-')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ":.-_".contains(c));
    if plain {
        name
    } else {
        format!("-- '{}'", name.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(json: Value) -> AnyObject {
        json.try_into().unwrap()
    }

    #[test]
    fn wildcards_grant_nodeclient_and_self_renewal_does_not() {
        let grants = |resource: &str| {
            grants_nodeclient(&object(
                json!({"rules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": [resource]}]}),
            ))
        };
        assert!(
            grants("*")
                && grants("*/nodeclient")
                && grants("certificatesigningrequests/nodeclient")
        );
        assert!(
            !grants("certificatesigningrequests")
                && !grants("certificatesigningrequests/selfnodeclient")
        );
    }

    #[test]
    fn only_bootstrappers_and_nodes_make_a_bypass_and_its_command_is_safe() {
        let bypass = |name: &str, group: &str| {
            let subjects = json!([{"kind": "Group", "name": group}]);
            let binding =
                json!({"metadata": {"name": name}, "roleRef": {"name": "r"}, "subjects": subjects});
            Binding::read(object(binding))
                .unwrap()
                .bypass(&Bootstrappers::default())
        };
        assert_eq!(bypass("admins", "system:masters"), None);
        let kubeadm = bypass(
            "kubeadm:auto",
            "system:bootstrappers:kubeadm:default-node-token",
        )
        .unwrap();
        assert_eq!(
            kubeadm.removal(),
            "kubectl delete clusterrolebinding kubeadm:auto"
        );
        let odd = bypass("a'; reboot", "system:nodes").unwrap();
        assert_eq!(
            odd.removal(),
            r"kubectl delete clusterrolebinding -- 'a'\''; reboot'"
        );
    }
}
