//! The rules for access to a backend service. `edit` says what a target changes in the policy, and
//! `check` says what is still wrong afterwards. No I/O.
//!
//! A binding is identified by its role and its condition's title. Stored bindings that differ only
//! in the condition's expression or description are *versions* of one binding.
//!
//! The two functions are separate so that an edit never depends on the levels above the backend
//! service. A member is revoked even if those levels cannot be read.

use std::collections::HashSet;

use serde_json::json;

use super::access::{Grant, Level, Roles, admits, describe, has_expired};
use super::iap::{AllowedInherited, Condition, Iap};
use crate::google::api::iap::{Binding, Policy};
use crate::inventory::matching::Match;
use crate::kinds::change::{Admission, Change, Item};
use crate::values::member::{PUBLIC, identity, living_identity};

/// What the run wants of one backend service, beside a target's own `iap` block.
#[derive(Default)]
pub struct Wanted {
    /// The grants of every target in the run that may mean this backend service.
    pub asked: Grants,
    /// The grants of the targets that `--only` omits.
    pub omitted: Grants,
}

/// A set of grants. Each is one version of a binding, and a member's identity.
#[derive(Default)]
pub struct Grants(HashSet<(Version, String)>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Version {
    role: String,
    condition: Option<Condition>,
}

/// Something that fails a target after its edit.
pub enum Problem<'a> {
    /// `exclusive`: this grant admits somebody else.
    Stranger(Grant<'a>),
    /// `remove_members`: this grant names the member.
    StillNamed(Grant<'a>),
    /// `remove_members`: this grant has the revoked member's address, under another prefix.
    SameAddress(Grant<'a>, String),
    /// `remove_members`: this grant to a domain or to the public includes the revoked member.
    OpenTo(Grant<'a>, String),
    /// `members` with a `condition`: this grant has none, so the condition limits nothing.
    Unconditional(Grant<'a>),
}

/// The policy with this target's edits, or `None` if it needs none.
pub fn edit(iap: &Iap, stored: &Policy, roles: &Roles, wanted: &Wanted) -> Option<Policy> {
    let own = Version::wanted_by(iap);
    let members = HashSet::from_iter(iap.members().iter().map(|member| member.identity()));
    let revoked = HashSet::from_iter(iap.remove_members.iter().map(|member| member.identity()));

    let mut policy = stored.clone();
    let mut present = HashSet::new();
    for binding in &mut policy.bindings {
        let version = Version::of(binding);
        let relation = Relation {
            is_own_version: version == own,
            is_own_binding: version.is_same_binding(&own),
            has_expired: has_expired(binding, stored),
            admits: admits(binding, stored, Level::Backend, roles),
        };
        // A member stays if any target of the run grants it in this version of the binding.
        binding.members.retain(|member| {
            !leaves(iap, &members, &revoked, member, &relation)
                || wanted.asked.has(&version, member)
        });
        if relation.is_own_version {
            present.extend(binding.members.iter().map(|member| identity(member)));
        }
    }

    let mut missing = Vec::new();
    for member in iap.members() {
        let is_new = present.insert(member.identity());
        if is_new {
            missing.push(member.to_string());
        }
    }
    if missing.is_empty() && policy.bindings == stored.bindings {
        return None;
    }
    match policy.bindings.iter_mut().find(|binding| Version::of(binding) == own) {
        Some(binding) => binding.members.extend(missing),
        None => policy.bindings.push(Binding { members: missing, ..own.empty_binding() }),
    }
    // Google refuses a binding without members.
    policy.bindings.retain(|binding| !binding.members.is_empty());
    Some(policy)
}

/// How a stored binding relates to the target.
struct Relation {
    is_own_version: bool,
    is_own_binding: bool,
    has_expired: bool,
    admits: bool,
}

/// Whether one of the target's keys takes a member out of a stored binding.
fn leaves(
    iap: &Iap,
    members: &HashSet<String>,
    revoked: &HashSet<String>,
    member: &str,
    relation: &Relation,
) -> bool {
    let (written, living) = (identity(member), living_identity(member));
    let is_deleted = written != living;

    // A granted member is removed from the binding's other versions, so that a new expiry replaces
    // the old. An expired version admits nobody, so it is left alone.
    if members.contains(&written) {
        return relation.is_own_binding && !relation.is_own_version && !relation.has_expired;
    }

    // `remove_members`, and their `deleted:` forms, are removed from every binding that admits
    // them. A target with a condition or another role removes them only from its own binding, in
    // all its versions.
    let is_in_reach =
        if iap.is_for_one_binding() { relation.is_own_binding } else { relation.admits };
    if is_in_reach && (revoked.contains(&written) || revoked.contains(&living)) {
        return true;
    }

    // `exclusive` takes everybody else out of the target's binding, in all its versions. A
    // `deleted:` member cannot be among `members`, so `allow_others` is the way to keep one.
    let is_kept_deleted = is_deleted && iap.lists_as_allowed(&written);
    iap.exclusive && relation.is_own_binding && !is_kept_deleted
}

/// Checks one grant that still admits somebody after the edit. Returns the problem, if it is one.
pub fn check<'a>(
    iap: &Iap,
    grant: Grant<'a>,
    wanted: &Wanted,
    allowed_inherited: &AllowedInherited,
) -> Option<Problem<'a>> {
    let (member, version) = (identity(grant.member), Version::of(grant.binding));
    let is_here = grant.layer.level == Level::Backend;
    let revoked = Vec::from_iter(iap.remove_members.iter().map(|revoked| revoked.identity()));
    let is_revoked = revoked.contains(&member);

    // A grant is accepted if the run asks for it, or if its member is in `allow_others` and is not
    // being revoked.
    let is_asked = is_here && wanted.asked.has(&version, &member);
    let is_tolerated = iap.lists_as_allowed(&member) && !is_revoked;
    if is_asked || is_tolerated {
        return None;
    }

    if is_revoked {
        return Some(Problem::StillNamed(grant));
    }
    if let Some(twin) = revoked.iter().find(|revoked| have_one_address(&member, revoked)) {
        return Some(Problem::SameAddress(grant, twin.clone()));
    }
    if let Some(included) = revoked.iter().find(|revoked| includes(&member, revoked)) {
        return Some(Problem::OpenTo(grant, included.clone()));
    }

    // The remaining checks accept the grants of targets that `--only` omits. The checks above do
    // not, because an omitted target must not excuse a revoked member.
    if is_here && wanted.omitted.has(&version, &member) {
        return None;
    }
    let is_unconditional = version.role == *iap.role && version.condition.is_none();
    if is_here && is_unconditional && iap.condition.is_some() && iap.grants(&member) {
        return Some(Problem::Unconditional(grant));
    }
    let expression = version.condition.as_ref().map(|condition| condition.expression.as_str());
    let is_allowed = !is_here && allowed_inherited.accepts(&member, expression);
    (iap.exclusive && !is_allowed).then_some(Problem::Stranger(grant))
}

fn have_one_address(one: &str, other: &str) -> bool {
    address(one).is_some() && address(one) == address(other)
}

/// The address of a user, a group or a service account.
fn address(member: &str) -> Option<&str> {
    ["user:", "group:", "serviceAccount:"].iter().find_map(|prefix| member.strip_prefix(prefix))
}

/// Whether a grant to `crowd` admits `member` without naming it.
fn includes(crowd: &str, member: &str) -> bool {
    let domain = member.strip_prefix("user:").and_then(|address| address.rsplit_once('@'));
    let is_in_domain =
        domain.is_some_and(|(_, domain)| crowd.strip_prefix("domain:") == Some(domain));
    is_in_domain || PUBLIC.contains(&crowd) && !member.starts_with("deleted:")
}

/// Describes an edit for the log and the plan. It covers all the members of the target's own
/// version of the binding, and only the removed members of other bindings.
pub fn change(iap: &Iap, stored: &Policy, edited: &Policy, matched: &Match) -> Change {
    let own = Version::wanted_by(iap);
    let items = |policy: &Policy| {
        let mut items = Vec::new();
        for binding in &policy.bindings {
            let version = Version::of(binding);
            let label = (version != own).then(|| format!("as {}", version.name()));
            let item = |member: &String| Item { value: member.clone(), label: label.clone() };
            items.extend(binding.members.iter().map(|member| (version.clone(), item(member))));
        }
        items
    };
    let after = items(edited);
    let kept: HashSet<_> = after.iter().collect();
    let mut before = items(stored);
    before.retain(|it| it.0 == own || !kept.contains(it));
    let before = Vec::from_iter(before.into_iter().map(|(_, item)| item));
    let after = Vec::from_iter(after.iter().filter(|it| it.0 == own).map(|it| it.1.clone()));
    let change = Change::of_list(format!("{} on {}", own.name(), matched.title()), &before, &after);

    // A granted member who only moves out of an older version of the binding is not revoked.
    let touched = change.added.iter().chain(&change.removed).map(|item| item.value.clone());
    let (granted, revoked) = touched.partition(|member| iap.grants(&identity(member)));
    let binding = iap.is_for_one_binding().then(|| own.name());
    let admission = Admission { app: matched.app(), binding, granted, revoked };
    Change { admission: Some(Box::new(admission)), ..change }
}

/// The target's binding with no members, to find out whether its role admits anybody.
pub fn own_binding(iap: &Iap) -> Binding {
    Version::wanted_by(iap).empty_binding()
}

impl Grants {
    pub fn of<'a>(targets: impl Iterator<Item = &'a Iap>) -> Self {
        let grants = |iap: &'a Iap| {
            iap.members().iter().map(|member| (Version::wanted_by(iap), member.identity()))
        };
        Self(targets.flat_map(grants).collect())
    }

    fn has(&self, version: &Version, member: &str) -> bool {
        self.0.contains(&(version.clone(), identity(member)))
    }
}

impl Version {
    fn wanted_by(iap: &Iap) -> Self {
        Self {
            role: iap.role.to_string(),
            condition: iap.condition.as_ref().map(Condition::trimmed),
        }
    }

    fn of(binding: &Binding) -> Self {
        Self { role: binding.role.clone(), condition: Condition::of(binding) }
    }

    fn title(&self) -> Option<&str> {
        self.condition.as_ref().map(|condition| condition.title.as_str())
    }

    fn is_same_binding(&self, other: &Self) -> bool {
        self.role == other.role && self.title() == other.title()
    }

    fn name(&self) -> String {
        describe(&self.role, self.title())
    }

    fn empty_binding(self) -> Binding {
        let condition = self.condition.map(|condition| json!(condition));
        Binding { role: self.role, condition, ..Binding::default() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    const ROLE: &str = "roles/iap.httpsResourceAccessor";
    const ANA: &str = "user:ana@example.com";
    const BO: &str = "user:bo@example.com";

    fn policy(bindings: &Value) -> Policy {
        from_value(json!({"etag": "e", "bindings": bindings})).unwrap()
    }

    #[test]
    fn a_binding_that_admits_none_of_its_members_is_left_alone_and_an_edit_is_made_once() {
        let nights = json!({"title": "nights", "expression": "true"});
        let others = [
            json!({"role": ROLE, "members": [BO], "condition": nights, "futureField": 1}),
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
            let iap: Iap = from_value(keys.clone()).unwrap();
            let edit = |policy: &Policy| edit(&iap, policy, &Roles::new(), &Wanted::default());
            let edited = edit(&policy(&with(before)));
            assert_eq!(edited.as_ref().map(|now| json!(now.bindings)), after.map(with), "{keys}");
            assert!(edited.is_none_or(|now| edit(&now).is_none()), "{keys}");
        }
    }

    #[test]
    fn a_version_is_known_by_all_three_of_its_fields() {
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
            assert_eq!(
                Version::wanted_by(&iap) == Version::of(&stored.bindings[0]),
                expected,
                "{condition}"
            );
        }
    }
}
