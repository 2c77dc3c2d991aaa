//! A backend service's IAP policy: reading it, and holding it and the levels above to the rule.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::access::{self, Grant, Layer, Level};
use super::iap::Iap;
use super::inherited::{self, Inherited};
use super::keys::{BackendSettings, Wait};
use super::rule::{self, Problem};
use super::state::{Access, Found, Memory, State, outdated};
use crate::google::api::compute::{BACKEND_SERVICES, BackendService};
use crate::google::api::iap::{IapProject, Policy};
use crate::google::error::{self, Class};
use crate::inventory::reader::Reader;
use crate::reason::Reason;
use crate::values::member::PUBLIC;
use crate::values::text::list;

const MAX_NAMED: usize = 10;

pub async fn read(
    reader: &Reader,
    project: &IapProject,
    listed: &BackendService,
) -> error::Result<Rc<Policy>> {
    let read = reader.api().iap_policy(project, listed);
    match reader.shared(|reads| &reads.policy, &listed.id, read).await {
        // IAP says the same of a backend service that is too new for it, and of a deleted one.
        Err(error) if error.class == Class::Propagating => {
            let now = reader.get(|reads| &reads.backend, &BACKEND_SERVICES, &listed.self_link);
            let is_there = now.await?.is_some_and(|now| now.id == listed.id);
            Err(if is_there { error } else { outdated(listed) })
        }
        result => result,
    }
}

/// The levels above the matches, by their region. `None` stands for the global ones.
type Levels = BTreeMap<Option<String>, Inherited>;

async fn levels_above(reader: &Reader, state: &State) -> error::Result<Levels> {
    let mut levels = Levels::new();
    for region in BTreeSet::from_iter(state.backends().map(|backend| backend.region())) {
        let above = inherited::read(reader, &state.project, region).await?;
        levels.insert(region.map(str::to_owned), above);
    }
    Ok(levels)
}

fn admitted_above(above: &Inherited) -> Vec<Grant<'_>> {
    access::admitted(&above.layers, &above.roles)
}

/// The checks that follow a target's edits. Under `plan` each policy is judged as it would be.
pub async fn require_as_asked(
    target: &BackendSettings,
    reader: &Reader,
    state: &mut State,
) -> Result<(), Reason> {
    let Some(iap) = target.iap.as_ref().filter(|iap| iap.is_checked()) else { return Ok(()) };
    let has_policies = state.found.iter().any(|found| found.access.is_some());
    let reads_above = has_policies && iap.shuts_out();
    let levels = if reads_above { levels_above(reader, state).await? } else { Levels::new() };
    let allowed = &target.surroundings().allow_inherited;

    let mut problems = Vec::new();
    let mut open_apps = BTreeSet::new();
    for found in &state.found {
        let Some(Access { layer, roles, wanted }) = &found.access else { continue };
        let grants = access::admitted([layer], roles).into_iter();
        for problem in grants.filter_map(|grant| rule::check(iap, grant, wanted, allowed)) {
            match problem {
                // A wildcard passes over an app's own openness, or one public app would fail it.
                Problem::OpenTo(..) if target.is_wildcard() => drop(open_apps.insert(found.app())),
                problem => problems.push(explain(target, problem)),
            }
        }
        if !found.backend.iap_enabled() && target.is_wildcard() {
            open_apps.insert(found.app());
        } else if !found.backend.iap_enabled() && iap.fails_if_off() {
            problems.push(iap_is_off(target, &found.backend));
        }
    }
    // Nothing that a target asks for is on these levels, so they are the same for every match.
    let grants = levels.values().flat_map(admitted_above);
    let inherited =
        grants.filter_map(|grant| rule::check(iap, grant, &Default::default(), allowed));
    problems.extend(inherited.map(|problem| explain(target, problem)));

    state.open_apps = open_apps;
    match first_few(problems) {
        Some(reason) => Err(reason),
        None => Ok(()),
    }
}

/// One reason for all. It names the first few, and counts the rest.
fn first_few(mut reasons: Vec<Reason>) -> Option<Reason> {
    let mut causes = BTreeSet::new();
    reasons.retain(|reason| causes.insert(reason.cause.clone()));
    let more = reasons.len().saturating_sub(MAX_NAMED);
    let mut all = reasons.into_iter().take(MAX_NAMED).reduce(Reason::and)?;
    all.details
        .extend((more > 0).then(|| format!("and {more} more, which `gke-latch list` shows")));
    Some(all)
}

/// Names the grant, its level and the remedy.
fn explain(target: &BackendSettings, problem: Problem) -> Reason {
    let allow_others = target.spelling.spell("iap.allow_others");
    let remove_members = target.spelling.spell("iap.remove_members");
    let end_it = |grant: &Grant| match grant.layer.level {
        Level::Backend => format!("To end that grant, list its member in {remove_members}"),
        _ => {
            "gke-latch never writes above a backend service, so remove that grant there".to_owned()
        }
    };
    let still_admitted = |grant: &Grant| Reason::unmet(format!("still admitted: {grant}"));
    match problem {
        Problem::Stranger(grant) => {
            let is_here = grant.layer.level == Level::Backend;
            let key = if is_here { &allow_others } else { "the top-level `allow_inherited`" };
            still_admitted(&grant)
                .hint(end_it(&grant))
                .hint(format!("To accept it, list it in {key}"))
        }
        Problem::StillNamed(grant) if grant.layer.level == Level::Backend => still_admitted(&grant)
            .hint("To revoke from every binding, use a target with no `condition`"),
        Problem::StillNamed(grant) => still_admitted(&grant).hint(end_it(&grant)),
        Problem::SameAddress(grant, twin) => {
            still_admitted(&grant).hint(format!("If it was meant in place of {twin}, revoke that"))
        }
        Problem::OpenTo(grant, member) => {
            Reason::unmet(format!("{member} is still admitted, since {grant}"))
                .hint(end_it(&grant))
                .hint(format!("To accept it, list {} in {allow_others}", grant.member))
        }
        Problem::Unconditional(grant) => Reason::unmet(format!(
            "the condition limits nothing, since {grant} with no condition"
        ))
        .hint("End that grant with `remove_members` on a second target that has no `condition`"),
    }
}

fn iap_is_off(target: &BackendSettings, backend: &BackendService) -> Reason {
    let key = target.spelling.spell("iap.require_enabled: false");
    Reason::unmet(format!("IAP is off on the backend service {backend}, so it is open to anybody"))
        .hint("Turn IAP on with a BackendConfig (Ingress) or a GCPBackendPolicy (Gateway)")
        .hint(format!("If the app is meant to be open, set {key}"))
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
    let mut open = Vec::new();
    for found in state.found.iter().filter(|found| !found.matched.is_gkes_own()) {
        let why = why_open(reader, state, found, memory).await?;
        open.extend(why.map(|why| Reason::not_yet(format!("{} is open: {why}", found.app()))));
    }
    for above in levels_above(reader, state).await?.values() {
        let public = admitted_above(above).into_iter().filter(is_public);
        open.extend(public.map(|grant| Reason::not_yet(format!("every app is open: {grant}"))));
    }
    let hint =
        format!("an app that is meant to be open can go in {}", target.spelling.spell("except"));
    first_few(open).map_or(Ok(()), |open| Err(open.explained(target.is_wildcard().then_some(hint))))
}

async fn why_open(
    reader: &Reader,
    state: &State,
    Found { backend, access, .. }: &Found,
    memory: &Memory,
) -> error::Result<Option<String>> {
    if !backend.iap_enabled() {
        return Ok(Some("IAP is off".to_owned()));
    }
    let public = match access {
        Some(Access { layer, roles, .. }) => public_member(layer, roles),
        // While the target waits, only the policies that were public are read again.
        None if memory.public_policies.borrow().contains(&backend.id) => {
            let policy = read(reader, &state.project, backend).await?;
            let roles = inherited::roles_in(reader, &policy.bindings, Level::Backend).await?;
            public_member(&Layer::of_backend(backend, policy), &roles)
        }
        None => None,
    };
    let mut known = memory.public_policies.borrow_mut();
    match public {
        Some(_) => known.insert(backend.id.clone()),
        None => known.remove(&backend.id),
    };
    Ok(public.map(|member| format!("it admits {member}")))
}

pub fn is_public(grant: &Grant) -> bool {
    PUBLIC.contains(&grant.member)
}

pub fn public_member(layer: &Layer, roles: &access::Roles) -> Option<String> {
    let public = access::admitted([layer], roles).into_iter().find(is_public)?;
    Some(public.member.to_owned())
}

/// The warnings of a target that does not ask for these apps to be closed.
pub fn unasked_openness(target: &BackendSettings, iap: &Iap, state: &State) -> Vec<String> {
    let is_checked = iap.shuts_out() || target.waits_for(Wait::Protected);
    let mut warnings = Vec::new();
    for Found { backend, access, .. } in state.found.iter().filter(|_| !is_checked) {
        let bindings = access.iter().flat_map(|access| &access.layer.policy.bindings);
        let members = bindings.filter(|it| it.role == *iap.role).flat_map(|it| &it.members);
        let is_asked = |member: &str| iap.members().iter().any(|it| it.identity() == member);
        let public = Vec::from_iter(members.filter(|it| PUBLIC.contains(&&***it) && !is_asked(it)));
        if !public.is_empty() {
            warnings.push(format!(
                "{} holds {} on {backend}, which opens it to the public. That is left alone; {} \
                 would revoke it",
                list(public),
                iap.role,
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
