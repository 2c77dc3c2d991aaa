//! Reads a backend service's IAP policy, and checks access after a target's edits. It applies
//! `rule::check` to that policy and the inherited ones, and implements `wait_for: protected`.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::access::{self, Grant, Layer, Level, Roles};
use super::iap::Iap;
use super::inherited::{self, Inherited};
use super::keys::{BackendSettings, Wait};
use super::refusal;
use super::rule::{self, Problem, Wanted};
use super::state::{Access, Found, Memory, State, outdated};
use crate::google::api::compute::{BACKEND_SERVICES, BackendService};
use crate::google::api::iap::{IapProject, Policy};
use crate::google::error::{self, Class};
use crate::inventory::reader::Reader;
use crate::reason::Reason;
use crate::values::member::PUBLIC;
use crate::values::text::list;

pub async fn read(
    reader: &Reader,
    project: &IapProject,
    listed: &BackendService,
) -> error::Result<Rc<Policy>> {
    let read = reader.api().iap_policy(project, listed);
    match reader.shared(|reads| &reads.policy, &listed.id, read).await {
        // IAP gives the same error for a backend service that it does not know yet and for a
        // deleted one. Compute tells which it is.
        Err(error) if error.class == Class::Propagating => {
            let now = reader.get(|reads| &reads.backend, &BACKEND_SERVICES, &listed.self_link);
            let is_there = now.await?.is_some_and(|now| now.id == listed.id);
            Err(if is_there { error } else { outdated(listed) })
        }
        result => result,
    }
}

/// A backend service's policy, and the custom roles that it grants.
pub async fn read_with_roles(
    reader: &Reader,
    project: &IapProject,
    backend: &BackendService,
) -> error::Result<(Layer, Roles)> {
    let policy = read(reader, project, backend).await?;
    let roles = inherited::roles_in(reader, &policy.bindings, Level::Backend).await?;
    Ok((Layer::of_backend(backend, policy), roles))
}

/// The levels above the matches, by their region. `None` stands for the global ones.
type Levels = BTreeMap<Option<String>, Inherited>;

async fn levels_above(
    reader: &Reader,
    project: &IapProject,
    matches: impl IntoIterator<Item = &Found>,
) -> error::Result<Levels> {
    let mut levels = Levels::new();
    for region in BTreeSet::from_iter(matches.into_iter().map(|found| found.backend.region())) {
        levels.insert(region.map(str::to_owned), inherited::read(reader, project, region).await?);
    }
    Ok(levels)
}

fn admitted_above(above: &Inherited) -> Vec<Grant<'_>> {
    access::admitted(&above.layers, &above.roles)
}

/// Fails if somebody is still admitted who should not be. Under `plan`, each policy is checked as
/// it would be after the edits.
pub async fn require_as_asked(
    target: &BackendSettings,
    reader: &Reader,
    state: &mut State,
) -> Result<(), Reason> {
    let Some(iap) = target.iap.as_ref().filter(|iap| iap.is_checked()) else { return Ok(()) };
    let checked_above = state.found.iter().filter(|it| it.access.is_some() && iap.shuts_out());
    let levels = levels_above(reader, &state.project, checked_above).await?;
    let allowed = &target.surroundings().allow_inherited;

    let mut complaints = Vec::new();
    state.open_apps.clear();
    for found in &state.found {
        let Some(Access { layer, roles, wanted }) = &found.access else { continue };
        // A wildcard revocation passes over an app that has IAP off, or whose own policy admits the
        // public or the member's domain. Its summary names that app. The same grant on a higher
        // level fails it, below.
        let mut passed_over = None;
        let grants = access::admitted([layer], roles).into_iter();
        for problem in grants.filter_map(|grant| rule::check(iap, grant, wanted, allowed)) {
            match problem {
                Problem::OpenTo(grant, _) if target.is_wildcard() => {
                    passed_over = Some(format!("it admits {}", grant.member));
                }
                problem => complaints.push(refusal::of_problem(target, iap, problem)),
            }
        }
        if !found.backend.iap_enabled() && target.is_wildcard() {
            passed_over = Some("IAP is off".to_owned());
        } else if !found.backend.iap_enabled() && iap.fails_if_off() {
            complaints.push(refusal::iap_is_off(target, found));
        }
        if let Some(why) = passed_over.filter(|_| target.counts_as_an_app(&found.matched)) {
            state.open_apps.insert(format!("{} ({why})", found.matched.app()));
        }
    }
    // No target grants anything on the inherited levels, so they are checked once for all matches.
    let (grants, nothing) = (levels.values().flat_map(admitted_above), Wanted::default());
    let inherited = grants.filter_map(|grant| rule::check(iap, grant, &nothing, allowed));
    complaints.extend(inherited.map(|problem| refusal::of_problem(target, iap, problem)));

    refusal::require_none(complaints)
}

/// `wait_for: protected`: IAP is on, and no level admits the public.
pub async fn require_protected(
    target: &BackendSettings,
    reader: &Reader,
    state: &State,
    memory: &Memory,
) -> Result<(), Reason> {
    if !target.waits_for(Wait::Protected) {
        return Ok(());
    }
    let apps = || state.found.iter().filter(|found| target.counts_as_an_app(&found.matched));
    let mut complaints = Vec::new();
    for above in levels_above(reader, &state.project, apps()).await?.values() {
        let public = admitted_above(above).into_iter().filter(is_public);
        complaints.extend(public.map(|grant| refusal::open_from_above(&grant)));
    }
    for found in apps() {
        let public = own_public_grant(reader, state, found, memory).await?;
        if public.is_some() || !found.backend.iap_enabled() {
            complaints.push(refusal::open_app(target, found, public));
        }
    }
    refusal::require_none(complaints)
}

async fn own_public_grant(
    reader: &Reader,
    state: &State,
    Found { backend, access, .. }: &Found,
    memory: &Memory,
) -> error::Result<Option<String>> {
    let public = match access {
        Some(Access { layer, roles, .. }) => public_grant(layer, roles),
        // While the target waits, only the policies that were public are read again.
        None if memory.public_policies.borrow().contains(&backend.id) => {
            let (layer, roles) = read_with_roles(reader, &state.project, backend).await?;
            public_grant(&layer, &roles)
        }
        None => None,
    };
    let mut known = memory.public_policies.borrow_mut();
    match public {
        Some(_) => known.insert(backend.id.clone()),
        None => known.remove(&backend.id),
    };
    Ok(public)
}

pub fn is_public(grant: &Grant) -> bool {
    PUBLIC.contains(&grant.member)
}

/// The first grant that admits the public, in words.
pub fn public_grant(layer: &Layer, roles: &Roles) -> Option<String> {
    access::admitted([layer], roles).into_iter().find(is_public).map(|grant| grant.to_string())
}

/// Warns of apps that are public or have IAP off, unless the target's own checks report that.
pub fn unasked_openness(target: &BackendSettings, iap: &Iap, state: &State) -> Vec<String> {
    let checks_for_public_grants = iap.shuts_out() || target.waits_for(Wait::Protected);
    let mut warnings = Vec::new();
    for Found { matched, access, .. } in state.found.iter().filter(|_| !checks_for_public_grants) {
        let bindings = access.iter().flat_map(|access| &access.layer.policy.bindings);
        let members = bindings.filter(|it| it.role == *iap.role).flat_map(|it| &it.members);
        let is_unasked =
            |member: &&String| PUBLIC.contains(&member.as_str()) && !iap.grants(member);
        let public = Vec::from_iter(members.filter(is_unasked));
        if !public.is_empty() {
            warnings.push(format!(
                "{} holds {} on {}, which opens it to the public. That is left alone; {} \
                 would revoke it",
                list(public),
                iap.role,
                matched.title(),
                target.spelling.spell("iap.remove_members")
            ));
        }
    }
    let says_so_itself = target.waits_for(Wait::Iap)
        || target.waits_for(Wait::Protected)
        || iap.shuts_out() && (target.is_wildcard() || iap.fails_if_off());
    warnings.extend(state.iap_is_off().filter(|_| !says_so_itself));
    warnings
}
