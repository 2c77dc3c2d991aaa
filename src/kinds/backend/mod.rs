//! The `backends` kind, which finds a Service's backend services, edits their IAP policies, and
//! waits until the app serves.
//!
//! This file implements `Kind`. Its methods run in this order, and use the files named here:
//!
//! - `select` asks the inventory for the backend services (`select.rs`), as the target's keys
//!   describe them (`keys.rs`, `iap.rs`).
//! - `read` gets the policy, and confirms that the backend service is still the one that was listed
//!   (`policy.rs`, `state.rs`).
//! - `decide` and `merge` work out the new policy (`rule::edit`). Only a backend service's own
//!   policy is ever written, and only if that backend service is proven to be the target's.
//! - `check` first verifies access. `access.rs` says who is admitted, `inherited.rs` reads the
//!   levels above, `rule::check` finds what is wrong, and `refusal.rs` words it.
//! - `check` then tests the waits (`serving.rs`), with `frontends.rs`, `certificates/`, `url.rs`
//!   and `sign_in.rs`.
//!
//! To review who gains or loses access, start with `rule.rs`. A target with `wait_for: gone` has
//! the same keys, but is run by `kinds/gone/`.

pub mod access;
mod certificates;
pub mod frontends;
pub mod iap;
pub mod inherited;
mod keys;
pub mod policy;
mod refusal;
mod rule;
mod select;
mod serving;
mod sign_in;
mod state;
mod url;

use std::collections::BTreeSet;
use std::rc::Rc;

use self::access::{Layer, Level};
use self::iap::Iap;
pub use self::keys::{BackendSettings, Surroundings, Wait};
use self::rule::{Grants, Wanted};
use self::state::{Access, Memory, Resource, State, Stored, confirm, require_same};
use crate::explain::objects;
use crate::google::api::iap::Policy;
use crate::google::api::write::Write;
use crate::inventory::matching::Unreached;
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::kinds::change::Change;
use crate::kinds::kind::{Decision, Kind, Output, Reading, Selection, Wishes};
use crate::reason::{Reason, every};
use crate::values::member::{identity, living_identity};
use crate::values::scope::Place;
use crate::values::text::{join, list};

impl Kind for BackendSettings {
    const OUTPUTS: &[Output<State>] = &[
        ("name", |state| state.each(|backend| backend.name.clone())),
        ("id", |state| state.each(|backend| backend.id.clone())),
        ("self_link", |state| state.each(|backend| backend.self_link.url())),
        ("region", |state| state.each(|backend| backend.region().unwrap_or_default().into())),
        ("audience", |state| state.each(|backend| state.audience(backend))),
        ("iap_enabled", |state| state.each(|backend| backend.iap_enabled().to_string())),
        ("neg", |state| join(state.found.iter().map(|found| found.matched.neg()), ",")),
        ("security_policy", |state| state.each(|backend| backend.security_policy().into())),
        ("oauth_client_id", |state| state.each(|backend| backend.oauth_client_id().into())),
        ("address", |state| join(&state.serving.front.addresses, ",")),
        ("hosts", |state| join(&state.serving.front.hosts, ",")),
        ("healthy", |state| join(&state.serving.health, ",")),
    ];

    type Found = State;
    type Resource = Resource;
    type Stored = Stored;
    type Memory = Memory;

    async fn select(&self, reader: &Reader, memory: &Memory) -> Result<Selection<Self>, Reason> {
        match self.find(reader, memory).await {
            Err(reason) => Err(self.explain(reader, memory, reason).await),
            selection => selection,
        }
    }

    async fn read(
        reader: &Reader,
        Resource { project, matched, unproven }: &Resource,
        wishes: &Wishes<Self>,
        _: &Suspects,
    ) -> Result<Stored, Reason> {
        let (listed, targets) = (&matched.backend, &wishes.in_force);
        // A wildcard confirms its matches by a second listing, which spares Compute's quota. It
        // reads a backend service directly only before a write, below.
        let confirms = unproven.is_none() && !targets.iter().all(|target| target.is_wildcard());
        let backend =
            async { if confirms { confirm(reader, listed).await.map(Some) } else { Ok(None) } };
        if !targets.iter().any(|target| target.reads_policies()) {
            return Ok(Stored { backend: backend.await?, policy: None, roles: Default::default() });
        }
        let (policy, backend) = tokio::try_join!(policy::read(reader, project, listed), backend)?;
        let mut stored =
            Stored { backend, policy: Some(policy.clone()), roles: Default::default() };
        let reads_roles = |target: &Rc<Self>| {
            target.waits_for(Wait::Protected) || target.iap.as_ref().is_some_and(Iap::reads_roles)
        };
        if targets.iter().any(reads_roles) {
            let asked = targets.iter().filter_map(|it| it.iap.as_ref()).map(rule::own_binding);
            let bindings = Vec::from_iter(policy.bindings.iter().cloned().chain(asked));
            stored.roles = inherited::roles_in(reader, &bindings, Level::Backend).await?;
        }
        let needs_a_write = || targets.iter().any(|it| it.edit(&policy, &stored, wishes).is_some());
        if stored.backend.is_none() && needs_a_write() {
            stored.backend = Some(confirm(reader, listed).await?);
        }
        Ok(stored)
    }

    fn decide(
        &self,
        Resource { matched, unproven, .. }: &Resource,
        stored: &Stored,
        wishes: &Wishes<Self>,
        _: Option<&Write>,
    ) -> Result<Decision, Reason> {
        let edited = stored.policy.as_ref().and_then(|policy| self.edit(policy, stored, wishes));
        let backend = match stored.backend.is_some() || edited.is_some() {
            true => require_same(&matched.backend, stored.backend.as_ref())?,
            false => &matched.backend,
        };
        let Some(policy) = &stored.policy else { return Ok(Decision::AsAsked) };
        let edit = self.iap.as_ref().zip(edited);
        let change = edit.map(|(iap, edited)| rule::change(iap, policy, &edited, matched));

        // An unproven backend service is never written. The target waits for the proof only if that
        // backend service has a member to revoke, or is open although it must be `protected`.
        if let Some(doubt) = unproven {
            let layer = Layer::of_backend(backend, policy.clone());
            let is_open =
                !backend.iap_enabled() || policy::public_grant(&layer, &stored.roles).is_some();
            let would_revoke = change.is_some_and(|change| !change.removed.is_empty());
            let is_unprotected =
                self.waits_for(Wait::Protected) && is_open && self.counts_as_an_app(matched);
            let matters = would_revoke || is_unprotected;
            return if matters { Err(doubt.clone()) } else { Ok(Decision::AsAskedByAbsence) };
        }
        let Some(change) = change else {
            let revokes = |iap: &Iap| !iap.remove_members.is_empty() || iap.only_revokes();
            let rests_on_absence =
                self.iap.as_ref().is_some_and(revokes) || self.waits_for(Wait::Protected);
            return Ok(Decision::as_asked(rests_on_absence));
        };
        if matched.serves.len() > 1 && !self.allow_shared {
            let cause = format!(
                "backend service {backend} is shared by {}, and an IAP change would apply to all",
                list(&matched.serves)
            );
            let key = self.spelling.spell("allow_shared: true");
            return Err(Reason::refused(cause).hint(format!("If that is meant, set {key}")));
        }
        policy.require_etag(backend)?;
        Ok(Decision::Change(change))
    }

    fn merge(
        Resource { project, matched, .. }: &Resource,
        stored: &Stored,
        due: &[&Self],
        wishes: &Wishes<Self>,
    ) -> Result<Write, Reason> {
        let mut policy = stored.policy.clone().ok_or(Reason::refused("its policy was not read"))?;
        for target in due {
            policy = target.edit(&policy, stored, wishes).map_or(policy, Rc::new);
        }
        Ok(Write::IapPolicy { project: project.clone(), backend: matched.backend.clone(), policy })
    }

    /// Another target may grant a member that this one would revoke, or remove a grant that would
    /// fail this one's check.
    fn depends_on_others(&self) -> bool {
        self.iap.as_ref().is_some_and(|iap| !iap.is_a_plain_grant())
    }

    fn may_select(&self, place: &Place, resource: &Resource) -> bool {
        let Resource { project, matched, unproven } = resource;
        self.iap.is_some() && unproven.is_none() && self.fits(place, project, matched)
    }

    fn update(&self, state: &mut State, index: usize, reading: &Reading<Self>) {
        let (Some(found), stored) = (state.found.get_mut(index), &reading.stored) else { return };
        found.backend = stored.backend.clone().unwrap_or_else(|| found.backend.clone());
        let policy = match &reading.planned {
            Some(Write::IapPolicy { policy, .. }) => Some(policy),
            _ => stored.policy.as_ref(),
        };
        let omitted = self.surroundings().omitted.iter();
        let omitted = omitted.filter(|(place, it)| it.fits(place, &state.project, &found.matched));
        let omitted = Grants::of(omitted.filter_map(|(_, target)| target.iap.as_ref()));
        let holder = found.matched.title();
        found.access = policy.map(|policy| Access {
            layer: Layer { level: Level::Backend, holder, policy: policy.clone() },
            roles: stored.roles.clone(),
            wanted: Wanted { omitted, ..self.wanted(&reading.wishes) },
        });
    }

    async fn check(
        &self,
        reader: &Reader,
        state: &mut State,
        memory: &Memory,
        _: &[Change],
    ) -> Result<(), Reason> {
        policy::require_as_asked(self, reader, state).await?;
        let protected = policy::require_protected(self, reader, state, memory).await;
        match every([protected, serving::require_serving(self, reader, state, memory).await]) {
            Ok(()) => Ok(()),
            Err(reason) => Err(self.explain(reader, memory, reason).await),
        }
    }

    fn summary(&self, state: &State, made: &[Change]) -> String {
        let listed = Vec::from_iter(self.iap.iter().flat_map(|iap| &iap.remove_members));
        let admissions = made.iter().filter_map(|change| change.admission.as_ref());
        let taken_out = Vec::from_iter(admissions.flat_map(|admission| &admission.revoked));
        let mut parts = Vec::new();
        // Name the members that had nothing to revoke, because each may be a typo.
        let removed = BTreeSet::from_iter(taken_out.iter().map(|it| living_identity(it)));
        let idle = listed.iter().filter(|it| !removed.contains(&living_identity(&it.identity())));
        let idle = Vec::from_iter(idle);
        if !idle.is_empty() {
            parts.push(format!("nothing to revoke from {}", list(idle)));
        }
        let mut revoked = BTreeSet::from_iter(listed.iter().map(|member| member.identity()));
        revoked.extend(taken_out.iter().map(|member| identity(member)));
        parts.extend(state.roles_kept_by(&revoked));
        parts.extend(match self.is_wildcard() {
            true => self.summary_of_wildcard(state),
            false => self.summary_of_matches(state),
        });
        parts.extend(state.serving.findings(self.waits_for(Wait::Certificate)));
        join(parts, "; ")
    }

    fn caveats(&self, state: &State) -> Vec<String> {
        let mut caveats = Vec::new();
        if !state.open_apps.is_empty() {
            caveats.push(format!("still open to whoever was revoked: {}", list(&state.open_apps)));
        }
        let Unreached { of_other_clusters, not_gkes } = state.unreached;
        let unreached =
            [(of_other_clusters, "of other clusters"), (not_gkes, "behind IAP that are not GKE's")];
        for (count, whose) in unreached.into_iter().filter(|(count, _)| *count > 0) {
            caveats.push(format!("not reached: backend services {whose} ({count})"));
        }
        caveats
    }

    fn warnings(&self, state: &State) -> Vec<String> {
        self.iap.as_ref().map(|iap| policy::unasked_openness(self, iap, state)).unwrap_or_default()
    }
}

impl BackendSettings {
    fn wanted(&self, wishes: &Wishes<Self>) -> Wanted {
        // A plain grant removes nobody and is not checked, so other targets make no difference to
        // it.
        let targets =
            wishes.in_force.iter().chain(&wishes.possible).filter(|_| self.depends_on_others());
        Wanted { asked: Grants::of(targets.filter_map(|it| it.iap.as_ref())), ..Wanted::default() }
    }

    /// The policy with this target's edits, or `None` if it needs none.
    fn edit(&self, policy: &Policy, stored: &Stored, wishes: &Wishes<Self>) -> Option<Policy> {
        rule::edit(self.iap.as_ref()?, policy, &stored.roles, &self.wanted(wishes))
    }

    fn summary_of_matches(&self, state: &State) -> Vec<String> {
        let owner =
            self.service.as_ref().map(|_| format!("{} has ", self.search().service_and_port()));
        let iap = match state.backends().filter(|backend| backend.iap_enabled()).count() {
            0 => "off, so the app is open",
            count if count == state.found.len() => "on",
            _ => "off on some",
        };
        let mut parts = vec![
            format!("{}backend service {}", owner.unwrap_or_default(), list(state.backends())),
            format!("IAP is {iap}"),
        ];
        if self.written_iap().is_none_or(|iap| iap.members().is_empty() && !iap.revokes()) {
            parts.push("nothing was granted".to_owned());
        }
        parts
    }

    fn summary_of_wildcard(&self, state: &State) -> Vec<String> {
        let (pattern, count) = (self.search().service_and_port(), state.found.len());
        let plural = if count == 1 { "" } else { "s" };
        let mut parts = vec![format!("checked {count} backend service{plural} of {pattern}")];
        if self.waits_for(Wait::Protected) {
            let others = if self.except.is_empty() { "" } else { " outside `except`" };
            parts.push(format!("no app{others} is open"));
        }
        parts
    }

    async fn explain(&self, reader: &Reader, memory: &Memory, reason: Reason) -> Reason {
        // For a target that is cleaning up, absence is no mistake.
        if reader.skips_missing || !reason.is_not_yet() {
            return reason;
        }
        let search = self.search();
        let causes = objects::explain(reader, &search, self.wants_iap(), &memory.explanation).await;
        reason.explained(causes)
    }
}

#[cfg(test)]
mod tests;
