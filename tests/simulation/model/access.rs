//! What a target edits in a backend service's policy, and what it checks afterwards.

use simulator::Level;

use super::Model;
use super::backends::fits;
use crate::case::*;
use crate::state::{Edit, LiveApp};
use crate::support::admission::{ACCESSOR, EXPIRED, LEVELS, ORG_PASS, PASS};

/// What is still wrong after the edit.
#[derive(Default)]
pub struct Problems {
    pub certain: Vec<String>,
    /// The manual does not say whether a grant to a `deleted:` member admits somebody.
    pub is_possible: bool,
}

impl Grant {
    pub fn has_expired(&self) -> bool {
        self.expression() == Some(EXPIRED)
    }

    pub fn admits(&self) -> bool {
        [ACCESSOR, PASS, ORG_PASS].contains(&self.role.as_str()) && !self.has_expired()
    }

    /// A binding is known by its role and its condition's title, whatever its version.
    pub fn is_in_binding_of(&self, backend: &Backend) -> bool {
        let title = |condition: &Option<Condition>| condition.clone().map(|it| it.title);
        self.role == backend.role() && title(&self.condition) == title(&backend.condition)
    }

    /// Whether it is to this member, or to its `deleted:` form.
    pub fn is_to(&self, member: &str) -> bool {
        self.member == member || self.member.starts_with(&format!("deleted:{member}?"))
    }

    pub fn is_public(&self) -> bool {
        matches!(self.member.as_str(), "allUsers" | "allAuthenticatedUsers")
    }

    pub fn expression(&self) -> Option<&str> {
        self.condition.as_ref().map(|condition| condition.expression.as_str())
    }

    /// Whether it admits this member without naming it.
    pub fn is_open_to(&self, member: &str) -> bool {
        let domain = member.strip_prefix("user:").and_then(|address| address.split_once('@'));
        self.is_public()
            || domain.is_some_and(|(_, domain)| self.member == format!("domain:{domain}"))
    }

    fn has_address_of(&self, member: &str) -> bool {
        let address = |member: &str| member.split_once(':').map(|(_, rest)| rest.to_owned());
        address(&self.member) == address(member)
    }
}

impl Inherited {
    fn accepts(&self, grant: &Grant) -> bool {
        self.member == grant.member
            && self.expression.as_deref().is_none_or(|it| grant.expression() == Some(it))
    }
}

impl Backend {
    pub fn grants(&self) -> Vec<Grant> {
        let grant = |member: &Name| Grant {
            member: member.to_string(),
            role: self.role().to_owned(),
            condition: self.condition.clone(),
        };
        self.members.iter().map(grant).collect()
    }

    /// Whether the target would take this grant away, if no target asked for it.
    pub fn takes_away(&self, grant: &Grant) -> bool {
        let is_in_binding = grant.is_in_binding_of(self);
        let is_member = self.members.contains(&grant.member.as_str());
        let is_superseded = is_in_binding && is_member && !grant.has_expired();

        let is_narrow = self.condition.is_some() || self.role.is_some();
        let is_in_reach = if is_narrow { is_in_binding } else { grant.admits() };
        let is_revoked = is_in_reach && self.remove_members.iter().any(|it| grant.is_to(it));

        let is_kept_deleted = grant.member.starts_with("deleted:")
            && self.allow_others.contains(&grant.member.as_str());
        let is_excluded = self.exclusive && is_in_binding && !is_member && !is_kept_deleted;

        is_superseded || is_revoked || is_excluded
    }
}

pub fn edited(mut grants: Vec<Grant>, policy: &Resource, edits: &[Edit]) -> Vec<Grant> {
    for edit in edits.iter().filter(|edit| edit.fact().resource == *policy) {
        let Setting::Grant(grant) = &edit.fact().setting else { continue };
        grants.retain(|held| held != grant);
        if matches!(edit, Edit::Add(_)) {
            grants.push(grant.clone());
        }
    }
    grants
}

impl Model<'_> {
    /// The grants of every target that fits the app, even if that target has not got so far.
    pub fn asked_of(&self, app: &LiveApp) -> Vec<Grant> {
        let targets = self.case.targets.iter().filter(|target| fits(target, app));
        targets.filter_map(Target::backend).flat_map(Backend::grants).collect()
    }

    pub fn inherited_by(&self, app: &LiveApp) -> Vec<Grant> {
        let levels = LEVELS.map(|level| match level {
            Level::Compute if app.sort == Sort::RegionalGateway => {
                Level::Region(app.cluster.region())
            }
            other => other,
        });
        levels.into_iter().flat_map(|level| self.state.grants_on(&Resource::above(level))).collect()
    }

    /// Whether IAP is on and no level admits the public, if these are the app's own grants.
    pub fn is_protected(&self, app: &LiveApp, own: Vec<Grant>) -> bool {
        let mut grants = own.into_iter().chain(self.inherited_by(app));
        app.is_iap_on && !grants.any(|grant| grant.admits() && grant.is_public())
    }

    /// The edits that the target has yet to make to the app's policy.
    pub fn access_edits(&self, backend: &Backend, app: &LiveApp) -> Vec<Edit> {
        let (held, asked) = (self.state.grants_on(&app.policy()), self.asked_of(app));
        let fact = |grant: &Grant| app.policy().with(Setting::Grant(grant.clone()));
        let wanted = backend.grants();
        let missing = wanted.iter().filter(|grant| !held.contains(grant));
        let unwanted = held.iter().filter(|it| backend.takes_away(it) && !asked.contains(it));
        missing.map(fact).map(Edit::Add).chain(unwanted.map(fact).map(Edit::Remove)).collect()
    }

    pub fn access_problems(&self, backend: &Backend, app: &LiveApp) -> Problems {
        let mut problems = Problems::default();
        if backend.role.is_some() || (backend.allows_all_others && backend.takes_access_away()) {
            return problems;
        }
        // A target that also grants waits for IAP instead.
        let needs_iap = backend.takes_access_away() && backend.members.is_empty();
        if needs_iap && !app.is_iap_on && !backend.accepts_iap_off && !backend.is_wildcard() {
            problems.certain.push(format!("IAP is off on app {}", app.number));
        }

        let asked = self.asked_of(app);
        let own = self.grants_after_edits(backend, app).into_iter().map(|grant| (grant, true));
        let inherited = self.inherited_by(app).into_iter().map(|grant| (grant, false));
        for (grant, is_own) in own.chain(inherited) {
            let member = grant.member.as_str();
            let is_allowed = backend.takes_access_away()
                && backend.allow_others.contains(&member)
                && !backend.remove_members.contains(&member);
            if !grant.admits() || is_allowed || (is_own && asked.contains(&grant)) {
                continue;
            }
            // A wildcard passes over an app's own openness.
            let counts_openness = !(is_own && backend.is_wildcard());
            let admits_revoked = backend.remove_members.iter().any(|revoked| {
                grant.is_to(revoked)
                    || grant.has_address_of(revoked)
                    || (counts_openness && grant.is_open_to(revoked))
            });
            let defeats_condition = is_own
                && backend.condition.is_some()
                && backend.members.contains(&member)
                && (grant.role == ACCESSOR && grant.condition.is_none());

            let is_accepted_above =
                !is_own && self.case.allow_inherited.iter().any(|entry| entry.accepts(&grant));

            if (backend.exclusive && !is_accepted_above) || admits_revoked || defeats_condition {
                if member.starts_with("deleted:") {
                    problems.is_possible = true;
                } else {
                    let verb = if is_own { "has" } else { "inherits" };
                    problems.certain.push(format!("app {} {verb} {grant}", app.number));
                }
            }
        }
        problems
    }
}
