//! Editing a backend service's IAM policy. It takes away only members that the config names or,
//! under `exclusive`, those of the target's own binding. No I/O.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::access::{Grant, Level, Roles, admits, describe, expression, title};
use super::iap::{Condition, Iap};
use crate::google::api::compute::BackendService;
use crate::google::api::iap::{Binding, Policy};
use crate::kinds::change::{Change, Item, removed_by};
use crate::values::member::{Member, PUBLIC, identity, living_identity};

/// What an edit needs to know beside the policy.
#[derive(Clone, Default)]
pub struct Context {
    pub roles: Roles,
    /// The members that the run's other targets grant on this backend service.
    pub granted: HashSet<String>,
}

impl Context {
    fn accepts(&self, iap: &Iap, identity: &str) -> bool {
        iap.allows(identity) || self.granted.contains(identity)
    }
}

/// A binding is known by its role and its whole condition.
pub fn is_ours(iap: &Iap, binding: &Binding) -> bool {
    let same_condition = match (&iap.condition, &binding.condition) {
        (Some(Condition { title, expression, description }), Some(stored)) => {
            let field = |name: &str| stored[name].as_str().unwrap_or_default().trim();
            (field("title"), field("expression"), field("description"))
                == (title, expression, description.as_deref().unwrap_or_default())
        }
        (ours, stored) => ours.is_none() && stored.is_none(),
    };
    binding.role == *iap.role && same_condition
}

/// The same role and title, with the expression that the config had before it was edited.
fn is_outdated(iap: &Iap, binding: &Binding) -> bool {
    iap.condition.as_ref().is_some_and(|condition| {
        binding.role == *iap.role
            && title(binding).map(str::trim) == Some(&condition.title)
            && expression(binding).map(str::trim) != Some(&condition.expression)
    })
}

fn members(iap: &Iap, policy: &Policy) -> Vec<String> {
    policy
        .bindings
        .iter()
        .filter(|binding| is_ours(iap, binding))
        .flat_map(|binding| binding.members.clone())
        .collect()
}

/// The policy as it should be, or `None` if it is so already.
pub fn edit(iap: &Iap, stored: &Policy, context: &Context) -> Option<Policy> {
    let demand = iap.demand();
    let mut present: HashSet<String> = members(iap, stored).iter().map(|it| identity(it)).collect();
    let mut missing = Vec::new();
    for member in iap.members() {
        if present.insert(member.identity()) {
            missing.push(member.to_string());
        }
    }
    let goes = |binding: &Binding| {
        let (is_own, is_outdated) = (is_ours(iap, binding), is_outdated(iap, binding));
        let must_not_admit =
            iap.shuts_out() && admits(binding, stored, Level::Backend, &context.roles);
        let demand = &demand;
        move |member: &String| {
            let (own, living) = (identity(member), living_identity(member));
            let is_wanted = demand.wants.contains(&own);
            let is_revoked = demand.rejects.contains(&own) || demand.rejects.contains(&living);
            if is_own {
                // A `deleted:` member cannot be among `members`, so this is the way to keep one.
                let is_kept = is_wanted || own != living && iap.allows(&own);
                return is_revoked || demand.exclusive && !is_kept;
            }
            is_outdated && is_wanted
                || must_not_admit && is_revoked && !context.accepts(iap, &living)
        }
    };
    if missing.is_empty() && !stored.bindings.iter().any(|it| it.members.iter().any(goes(it))) {
        return None;
    }

    let mut policy = stored.clone();
    for binding in &mut policy.bindings {
        let goes = goes(binding);
        binding.members.retain(|member| !goes(member));
    }
    match policy.bindings.iter_mut().find(|binding| is_ours(iap, binding)) {
        Some(binding) => binding.members.extend(missing),
        None => policy.bindings.push(own(iap, missing)),
    }
    // Google refuses a binding without members.
    policy.bindings.retain(|binding| !binding.members.is_empty());
    Some(policy)
}

pub fn own(iap: &Iap, members: Vec<String>) -> Binding {
    let (role, condition) = (iap.role.to_string(), iap.condition.as_ref().map(as_json));
    Binding { role, members, condition, ..Binding::default() }
}

/// The target's own binding whole, and of the others only what they lose.
pub fn change(iap: &Iap, stored: &Policy, edited: &Policy, backend: &BackendService) -> Change {
    let in_others =
        |policy: &Policy| {
            let mut lines = Vec::new();
            for binding in policy.bindings.iter().filter(|binding| !is_ours(iap, binding)) {
                let name = describe(&binding.role, title(binding));
                lines.extend(binding.members.iter().map(|member| Item {
                    value: member.clone(),
                    label: Some(format!("as {name}")),
                }));
            }
            lines
        };
    let kept: HashSet<Item> = in_others(edited).into_iter().collect();
    let in_own = |policy| Vec::from_iter(members(iap, policy).iter().map(|it| Item::plain(it)));
    let mut before = in_own(stored);
    before.extend(in_others(stored).into_iter().filter(|line| !kept.contains(line)));
    let own = describe(&iap.role, iap.condition.as_ref().map(|it| it.title.as_str()));
    Change::of_list(format!("{own} on {backend}"), &before, &in_own(edited))
}

/// The members to revoke that none of these changes took out. Each may be a typo.
pub fn idle<'a>(iap: &'a Iap, made: &[Change]) -> Vec<&'a Member> {
    let held: HashSet<String> = removed_by(made).map(living_identity).collect();
    let is_idle = |member: &&Member| !held.contains(&living_identity(&member.identity()));
    iap.remove_members.iter().filter(is_idle).collect()
}

fn as_json(Condition { title, expression, description }: &Condition) -> Value {
    let mut condition = json!({"title": title, "expression": expression});
    if let Some(description) = description {
        condition["description"] = description.as_str().into();
    }
    condition
}

/// The public members that hold the target's role, although the config does not ask for them.
pub fn unasked_public<'a>(iap: &Iap, policy: &'a Policy) -> Vec<&'a str> {
    let asked = iap.demand().wants;
    let of_role = policy.bindings.iter().filter(|binding| binding.role == *iap.role);
    let members = of_role.flat_map(|binding| &binding.members).map(String::as_str);
    members.filter(|member| PUBLIC.contains(member) && !asked.contains(*member)).collect()
}

/// What a revocation leaves that it was meant to end, and how to end that.
pub fn still_admitted(iap: &Iap, grants: &[Grant], context: &Context) -> Vec<String> {
    let demand = iap.demand();
    let mut left = Vec::new();
    for grant in grants {
        let member = identity(grant.member);
        if demand.wants.contains(&member) || context.accepts(iap, &member) {
            continue;
        }
        let twin = match member.split_once(':') {
            Some(("user", address)) => format!("group:{address}"),
            Some(("group", address)) => format!("user:{address}"),
            _ => String::new(),
        };
        let is_here = grant.layer.level == Level::Backend;
        let remedy = if demand.rejects.contains(&twin) && !demand.rejects.contains(&member) {
            format!("if it was meant in place of {twin}, revoke that")
        } else if !iap.shuts_out() || !(demand.exclusive || demand.rejects.contains(&member)) {
            continue;
        } else if is_here {
            "list it in `iap.remove_members` to end that, or in `iap.allow_others` to accept it"
                .into()
        } else {
            "remove that binding there, or list it in `iap.allow_others` to accept it".into()
        };
        left.push(format!("{grant}; {remedy}"));
    }
    left
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;
    use crate::kinds::backend::iap::Others;

    const ROLE: &str = "roles/iap.httpsResourceAccessor";
    const ANA: &str = "user:ana@example.com";
    const BO: &str = "user:bo@example.com";

    fn policy(bindings: &Value) -> Policy {
        from_value(json!({"etag": "e", "bindings": bindings})).unwrap()
    }

    #[test]
    fn with_all_others_allowed_only_its_own_binding_is_edited_and_only_once() {
        let nights = json!({"title": "nights", "expression": "true"});
        let others = [
            json!({"role": ROLE, "members": [ANA], "condition": nights, "futureField": 1}),
            json!({"role": "roles/iap.admin", "members": [ANA]}),
        ];
        // The keys, the members before, and those after; `None` if nothing is to be written.
        type Members = &'static [&'static str];
        let table: [(Value, Members, Option<Members>); 9] = [
            (json!({"members": [ANA]}), &[], Some(&[ANA])),
            (json!({"members": [ANA, ANA]}), &[BO], Some(&[BO, ANA])),
            (json!({"members": [ANA]}), &["user:Ana@Example.com", BO], None),
            (json!({"remove_members": [ANA]}), &["user:ANA@example.com", BO], Some(&[BO])),
            (json!({"remove_members": [ANA]}), &[ANA], Some(&[])),
            (json!({"remove_members": [ANA]}), &[], None),
            (json!({"members": [ANA], "exclusive": true}), &[BO, "allUsers"], Some(&[ANA])),
            (json!({"members": [], "exclusive": true}), &[BO], Some(&[])),
            (json!({}), &[BO], None),
        ];
        let with = |members: &[&str]| {
            let own = json!({"role": ROLE, "members": members});
            Value::from_iter(others.iter().cloned().chain((!members.is_empty()).then_some(own)))
        };
        for (keys, before, after) in table {
            let mut iap: Iap = from_value(keys.clone()).unwrap();
            iap.allow_others = Others::All;
            let edited = edit(&iap, &policy(&with(before)), &Context::default());
            assert_eq!(edited.as_ref().map(|now| json!(now.bindings)), after.map(with), "{keys}");
            assert!(
                edited.is_none_or(|now| edit(&iap, &now, &Context::default()).is_none()),
                "{keys}"
            );
        }
    }

    #[test]
    fn a_condition_is_known_by_all_three_of_its_fields() {
        let iap = from_value(json!({"condition": {"title": "t", "expression": "true"}})).unwrap();
        let table = [
            (json!({"title": "t", "expression": "true\n", "description": ""}), true),
            (json!({"title": "t", "expression": "true", "description": "d"}), false),
            (json!({"title": "t", "expression": "false"}), false),
            (json!({"title": "u", "expression": "true"}), false),
            (Value::Null, false),
        ];
        for (condition, expected) in table {
            let stored = policy(&json!([{"role": ROLE, "condition": condition}]));
            assert_eq!(is_ours(&iap, &stored.bindings[0]), expected, "{condition}");
        }
    }
}
