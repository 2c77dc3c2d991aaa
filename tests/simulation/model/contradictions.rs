//! Targets that ask opposite things.

use super::backends::covers;
use super::settings::wishes;
use crate::case::*;
use crate::state::Edit;
use crate::support::OFFICE;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Contradiction {
    /// The run may be refused, or may go ahead.
    Possible,
    /// The config shows it, so the run is refused before any request.
    Evident,
}

pub fn in_config(case: &Case) -> Option<Contradiction> {
    let targets = &case.targets;
    let pairs = targets.iter().flat_map(|one| targets.iter().map(move |other| (one, other)));
    pairs.filter_map(|(one, other)| between(&case.project, one, other)).max()
}

/// Whether `remover` takes away what `adder` asks for.
pub fn between(project: &Project, adder: &Target, remover: &Target) -> Option<Contradiction> {
    let clusters = adder.cluster.zip(remover.cluster);
    if adder.id == remover.id || clusters.is_some_and(|(one, other)| one != other) {
        return None;
    }
    if let (Some(one), Some(other)) = (adder.backend(), remover.backend()) {
        let cluster = adder.cluster.or(remover.cluster);
        return Some(overlap(project, cluster, one, other)?.min(between_backends(one, other)?));
    }
    let cluster = project.clusters.iter().find(|cluster| Some(cluster.name) == adder.cluster)?;
    // The config is checked before anything is known of the cluster.
    let cluster = Cluster { has_peering: true, pools: Pools::Two, ..*cluster };
    let removals = wishes(remover, &cluster);
    let mut contradiction = None;
    for edit in wishes(adder, &cluster) {
        let Edit::Add(fact) = edit else { continue };
        let office = fact.resource.with(Setting::Range(OFFICE.into()));
        let is_wider = fact.setting == Setting::Range(CAMPUS.into());
        if is_wider && removals.contains(&Edit::Remove(office)) {
            contradiction = Some(Contradiction::Possible);
        }
        if removals.contains(&Edit::Remove(fact)) {
            let is_same_selection = match (&adder.kind, &remover.kind) {
                (Kind::NodeTags { pool, .. }, Kind::NodeTags { pool: other, .. }) => pool == other,
                _ => true,
            };
            return Some(evident_if(is_same_selection));
        }
    }
    contradiction
}

/// How plain it is that the two have a backend service in common.
fn overlap(
    project: &Project,
    cluster: Option<Name>,
    adder: &Backend,
    remover: &Backend,
) -> Option<Contradiction> {
    let may_share_port = adder.port.zip(remover.port).is_none_or(|(one, other)| one == other);
    let (Some(service), Some(pattern)) = (adder.service, remover.service) else {
        // Only the project shows which Service a name belongs to.
        let mut apps = project.apps.iter().filter(|app| cluster.is_none_or(|it| it == app.cluster));
        return apps
            .any(|app| adder.picks(app) && remover.picks(app))
            .then_some(Contradiction::Possible);
    };
    let may_share_name = adder.name.zip(remover.name).is_none_or(|(one, other)| one == other);
    let is_excepted = remover.except.iter().any(|exception| match *exception {
        Exception::Service(pattern) => covers(pattern, service),
        Exception::NameOf(app) => adder.name == Some(app),
    });
    let may_be_excepted = remover.except.iter().any(|it| matches!(it, Exception::NameOf(_)));
    let is_plain = !may_be_excepted && (remover.is_wildcard() || adder.name == remover.name);
    (covers(pattern, service) && may_share_port && may_share_name && !is_excepted)
        .then_some(evident_if(is_plain))
}

fn between_backends(adder: &Backend, remover: &Backend) -> Option<Contradiction> {
    let contradictions = adder.grants().into_iter().filter_map(|grant| {
        let is_revoked = remover.remove_members.contains(&grant.member.as_str());
        if is_revoked && remover.is_wildcard() {
            // A wildcard contradicts every grant to the member, conditional or not.
            return Some(Contradiction::Evident);
        }
        let is_contested = grant.is_in_binding_of(remover)
            && (remover.takes_away(&grant) || remover.members.contains(&grant.member.as_str()))
            && !remover.grants().contains(&grant);
        let is_same_version = adder.condition == remover.condition;
        is_contested
            .then(|| evident_if(is_revoked && is_same_version && adder.port == remover.port))
    });
    contradictions.max()
}

fn evident_if(is_evident: bool) -> Contradiction {
    if is_evident { Contradiction::Evident } else { Contradiction::Possible }
}
