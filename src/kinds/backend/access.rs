//! Works out who may pass IAP to a backend service, and by which binding. The checks in `rule` use
//! this, and so does `list`. No I/O.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::rc::Rc;

use jiff::Timestamp;
use serde::Serialize;

use crate::google::api::compute::BackendService;
use crate::google::api::iap::{Binding, Policy};
use crate::values::names::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Backend,
    Iap,
    Project,
    Folder,
    Organization,
}

/// One of the policies that reach a backend service.
#[derive(Clone)]
pub struct Layer {
    pub level: Level,
    /// What holds the policy, such as `iap_web` or `folder 123`.
    pub holder: String,
    pub policy: Rc<Policy>,
}

impl Layer {
    pub fn of_backend(backend: &BackendService, policy: Rc<Policy>) -> Self {
        Self { level: Level::Backend, holder: format!("backend service {backend}"), policy }
    }
}

/// Whether each custom role that could be read lets a member pass IAP.
pub type Roles = HashMap<String, bool>;

pub struct Grant<'a> {
    pub member: &'a str,
    pub binding: &'a Binding,
    pub layer: &'a Layer,
}

/// Every grant in these policies that lets a member pass IAP. Groups are not expanded. `deleted:`
/// members are left out, because they cannot sign in.
pub fn admitted<'a>(layers: impl IntoIterator<Item = &'a Layer>, roles: &Roles) -> Vec<Grant<'a>> {
    let mut grants = Vec::new();
    for layer @ Layer { level, policy, .. } in layers {
        for binding in policy.bindings.iter().filter(|it| admits(it, policy, *level, roles)) {
            let members = binding.members.iter().filter(|member| !member.starts_with("deleted:"));
            grants.extend(members.map(|member| Grant { member, binding, layer }));
        }
    }
    grants
}

/// Whether a binding lets its members pass IAP. Conditions are not evaluated: each is assumed to be
/// true, except a plain expiry that has passed.
pub fn admits(binding: &Binding, policy: &Policy, level: Level, roles: &Roles) -> bool {
    let has_permission = match roles.get(&binding.role) {
        Some(known) => *known,
        // The custom role could not be read. On IAP's own levels, assume that it admits, since it
        // could be for little else there.
        None if is_custom(&binding.role) => level <= Level::Iap,
        None => binding.role == *Role::default(),
    };
    has_permission && !has_expired(binding, policy)
}

/// Whether the binding's condition is a plain expiry that had passed, by Google's clock, when the
/// policy was read.
pub fn has_expired(binding: &Binding, policy: &Policy) -> bool {
    let times = expression(binding).and_then(expiry).zip(policy.read_at);
    times.is_some_and(|(expires, now)| now > expires)
}

pub fn is_custom(role: &str) -> bool {
    !role.starts_with("roles/")
}

pub fn expression(binding: &Binding) -> Option<&str> {
    Some(binding.condition.as_ref()?["expression"].as_str().unwrap_or_default())
}

pub fn title(binding: &Binding) -> Option<&str> {
    Some(binding.condition.as_ref()?["title"].as_str().unwrap_or_default())
}

/// The time in `request.time < timestamp("...")`, if that is the whole expression.
pub fn expiry(expression: &str) -> Option<Timestamp> {
    let compact: String = expression.split_whitespace().collect();
    let rest = compact.strip_prefix("request.time<")?.trim_start_matches('=');
    let quoted = rest.strip_prefix("timestamp(")?.strip_suffix(')')?;
    let time = quoted.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
    time.parse().ok()
}

pub fn describe(role: &str, condition_title: Option<&str>) -> String {
    condition_title.map_or(role.to_owned(), |title| format!("{role} with condition \"{title}\""))
}

impl Display for Grant<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let binding = describe(&self.binding.role, title(self.binding));
        write!(f, "{} holds {binding} on {}", self.member, self.layer.holder)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_binding_admits_unless_its_role_or_a_plain_expiry_says_otherwise() {
        const USUAL: &str = "roles/iap.httpsResourceAccessor";
        let past = r#"request.time < timestamp("2026-01-01T00:00:00Z")"#;
        let roles = Roles::from([
            ("projects/p/roles/yes".into(), true),
            ("projects/p/roles/no".into(), false),
        ]);
        let table = [
            (USUAL, "true", Level::Folder, true),
            (USUAL, past, Level::Backend, false),
            (USUAL, "request.time<=timestamp( '2026-01-01T00:00:00Z' )\n", Level::Backend, false),
            (USUAL, &past.replace("2026", "2028"), Level::Backend, true),
            // With `<=`, a binding still admits at the very second of its expiry.
            (USUAL, &past.replace("2026", "2027").replace('<', "<="), Level::Backend, true),
            (USUAL, &past.replace('<', ">"), Level::Backend, true),
            (USUAL, &format!("{past} || {}", past.replace("2026", "2028")), Level::Backend, true),
            ("roles/owner", "true", Level::Project, false),
            ("projects/p/roles/yes", "true", Level::Project, true),
            ("projects/p/roles/no", "true", Level::Backend, false),
            ("projects/p/roles/unread", "true", Level::Iap, true),
            ("projects/p/roles/unread", "true", Level::Project, false),
        ];
        for (role, expression, level, expected) in table {
            let binding = json!({"role": role, "condition": {"expression": expression}});
            let mut policy: Policy = from_value(json!({"bindings": [binding]})).unwrap();
            policy.read_at = "2027-01-01T00:00:00Z".parse().ok();
            assert_eq!(
                admits(&policy.bindings[0], &policy, level, &roles),
                expected,
                "{role} {expression}"
            );
        }
    }
}
