//! The rest of a load balancer that blocks the deletion of a network: target pools, instance
//! groups, the controller's firewall rules and Gateways' URL maps.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use jiff::Timestamp;

use super::candidates::{Candidate, Listings, Part};
use super::index::{Creator, Group};
use super::labels;
use super::reader::Reader;
use super::routing::{Routing, UrlMaps};
use super::search::Search;
use crate::google::api::Link;
use crate::google::api::cluster::Cluster;
use crate::google::api::compute::{
    BackendService, FIREWALLS, INSTANCE_GROUPS, Listed, TARGET_POOLS,
};
use crate::google::api::frontends::{URL_MAPS, UrlMap};
use crate::google::api::listing::{Collection, Gaps};
use crate::google::error::{Class, Result};
use crate::values::names::region_of;

const GATEWAY: &str = "gkegw1-";

#[derive(Default)]
pub struct Parts {
    pub candidates: Vec<Candidate>,
    /// What a summary must add, of rules that are not waited for or could not be read.
    pub remarks: Vec<String>,
}

/// The collections that a search lists, beside the firewall rules.
pub fn collections(search: &Search) -> &'static [Collection] {
    if search.picks_services() {
        &[TARGET_POOLS]
    } else {
        &[TARGET_POOLS, INSTANCE_GROUPS, URL_MAPS]
    }
}

/// `cluster` is as it was last seen, if it was.
pub async fn list(
    reader: &Reader,
    search: &Search,
    listings: &Listings,
    cluster: Option<&Cluster>,
    region: Option<&str>,
) -> Result<Parts> {
    let project = reader.place.cluster_project();
    let is_whole = !search.picks_services();
    let groups = async {
        if is_whole { aggregated(reader, &INSTANCE_GROUPS).await } else { Ok(Rc::default()) }
    };
    let maps = async { if is_whole { reader.url_maps(project).await } else { Ok(Rc::default()) } };
    let (pools, groups, maps, mut parts) = tokio::try_join!(
        aggregated(reader, &TARGET_POOLS),
        groups,
        maps,
        rules(reader, search, cluster)
    )?;
    [&pools.1, &groups.1, &maps.gaps].iter().try_for_each(|gaps| gaps.require_none_in(region))?;
    parts.candidates.extend(wanted(search, pools.0.iter().chain(&groups.0)));
    // Those that answer 404 and 500 have no groups, so only a URL map can tell whose they are.
    let groupless = listings.backends.by_name.values().flatten().filter(|backend| {
        let is_groupless = backend.name.starts_with(GATEWAY) && backend.groups().next().is_none();
        is_whole && is_groupless && search.fits(backend) && reader.place.project == project
    });
    parts.candidates.extend(of_gateways(&maps, groupless, listings));
    Ok(parts)
}

fn wanted<'a>(search: &Search, all: impl IntoIterator<Item = &'a Candidate>) -> Vec<Candidate> {
    let is_wanted = |part: &&Candidate| match &part.service {
        Some(service) => search.covers(Some(service)),
        // All of the cluster's load balancers share it, so it goes only with the last of them.
        None => !search.picks_services(),
    };
    all.into_iter().filter(is_wanted).cloned().collect()
}

async fn aggregated(reader: &Reader, of: &Collection) -> Result<Rc<(Vec<Candidate>, Gaps)>> {
    let project = reader.place.cluster_project();
    let read = async {
        let mut candidates = Vec::new();
        let gaps =
            reader.api().list(of, project, |listed| candidates.extend(of_group(&listed))).await?;
        Ok((candidates, gaps))
    };
    reader.shared(|reads| &reads.parts, &format!("{project} {}", of.name), read).await
}

/// Under Shared VPC they are in the host project, where the caller may have no rights.
async fn rules(reader: &Reader, search: &Search, cluster: Option<&Cluster>) -> Result<Parts> {
    let own = reader.place.cluster_project();
    let host = cluster.map(|it| it.network().project()).filter(|it| !it.is_empty()).unwrap_or(own);
    let read = async {
        let rules: Vec<Listed> = reader.api().list_global(&FIREWALLS, host).await?;
        Ok((Vec::from_iter(rules.iter().map(as_part)), Gaps::default()))
    };
    let rules = match reader.shared(|reads| &reads.parts, &format!("{host} rules"), read).await {
        Err(error) if error.class == Class::Denied && host != own => {
            let remark = format!(
                "the firewall rules in host project {host} were not checked, for want of {}",
                FIREWALLS.list_permissions().join(" and ")
            );
            return Ok(Parts { candidates: Vec::new(), remarks: vec![remark] });
        }
        rules => rules?,
    };
    let mut parts = Parts::default();
    for candidate in wanted(search, &rules.0) {
        let Some(Part { link, tags, .. }) = candidate.part.as_deref() else { continue };
        let is_on_nodes = cluster.is_some_and(|it| tags.iter().any(|tag| it.has_node_tag(tag)));
        match link.name().split('-').next() {
            Some("k8s" | "k8s2") => parts.candidates.push(candidate),
            // No source says whether it goes before the cluster does.
            Some("gkegw1") if is_on_nodes => {
                parts.remarks.push(format!("the Gateways' rule {} is not waited for", link.name()));
            }
            _ => {}
        }
    }
    Ok(parts)
}

fn as_part(listed: &Listed) -> Candidate {
    let part = Part {
        link: listed.self_link.clone(),
        created: listed.creation_timestamp.parse().ok(),
        tags: listed.target_tags.clone(),
        cluster: None,
    };
    let service = labels::backend_description(&listed.description).map(|it| it.service);
    Candidate { part: Some(Rc::new(part)), service, ..Candidate::default() }
}

/// A node pool's own instance groups go with the cluster, so only the controller's count.
fn of_group(listed: &Listed) -> Option<Candidate> {
    let (link, candidate) = (&listed.self_link, as_part(listed));
    let mut group = Group::by_name(link);
    if link.get(TARGET_POOLS.name).is_some() {
        let names = listed.instances.iter().map(|instance| instance.name().to_owned());
        group.members = Some(Rc::new(names.collect()));
        group.creator = Creator::Named(link.path().to_owned());
    } else if !link.name().starts_with("k8s-ig") {
        return None;
    }
    Some(Candidate { group: Some(Rc::new(group)), ..candidate })
}

/// What tells whose a Gateway's part is: the cluster that a URL map names, or else a group that the
/// map leads to.
#[derive(Clone, Default)]
struct Clue {
    cluster: Option<Link>,
    group: Option<Rc<Group>>,
}

/// The Gateways' URL maps, and the backend services that go with them. One goes with a map if the
/// map leads to it, or if both names start with the same `gkegw1-ID-`.
fn of_gateways<'a>(
    maps: &UrlMaps,
    groupless: impl Iterator<Item = &'a Rc<BackendService>>,
    listings: &Listings,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    // By a backend service's path, and by ID.
    let mut known: HashMap<&str, Vec<Clue>> = HashMap::new();
    for (map, routing) in &maps.all {
        let (link, clues) = (&map.self_link, clues_of(map, routing, listings));
        let created = map.creation_timestamp.parse().ok();
        candidates.extend(clues.iter().map(|clue| clue.about(link, created)));
        for key in routing.backends().map(Link::path).chain(gateway_id(link)) {
            known.entry(key).or_default().extend(clues.iter().cloned());
        }
    }
    known.values_mut().for_each(drop_repeats);
    for backend in groupless {
        let (link, created) = (&backend.self_link, backend.created());
        let keys = gateway_id(link).into_iter().chain([link.path()]);
        let found = Vec::from_iter(keys.filter_map(|key| known.get(key)));
        if found.is_empty() {
            candidates.push(Clue::default().about(link, created));
        }
        candidates.extend(found.into_iter().flatten().map(|clue| clue.about(link, created)));
    }
    candidates
}

/// There are none if the map is not a Gateway's.
fn clues_of(map: &UrlMap, routing: &Routing, listings: &Listings) -> Vec<Clue> {
    let cluster = labels::gateway_cluster(&map.description).map(Into::into);
    if cluster.is_none() && !map.self_link.name().starts_with(GATEWAY) {
        return Vec::new();
    }
    let routed = routing.backends().flat_map(|link| {
        listings.backends.named(link.name()).iter().filter(move |it| it.self_link == *link)
    });
    let groups = routed.flat_map(|backend| backend.groups());
    let groups = groups.filter_map(|group| listings.negs.by_link.get(group).cloned());
    let mut clues =
        Vec::from_iter(groups.map(|group| Clue { cluster: cluster.clone(), group: Some(group) }));
    drop_repeats(&mut clues);
    if clues.is_empty() { vec![Clue { cluster, group: None }] } else { clues }
}

/// One creator's groups in one region have one owner, so the youngest stands for them all.
/// Otherwise every part would be paired with every group of its cluster.
fn drop_repeats(clues: &mut Vec<Clue>) {
    clues.sort_by_key(|clue| Reverse(clue.group.as_ref().map(|group| group.created)));
    let origin = |group: &Group| (group.creator.clone(), region_of(group.link.zone()).to_owned());
    let mut seen = HashSet::new();
    clues.retain(|clue| seen.insert((clue.cluster.clone(), clue.group.as_deref().map(origin))));
}

fn gateway_id(link: &Link) -> Option<&str> {
    Some(link.name().strip_prefix(GATEWAY)?.split_once('-')?.0)
}

impl Clue {
    fn about(&self, link: &Link, created: Option<Timestamp>) -> Candidate {
        let Self { cluster, group } = self.clone();
        let part = Part { link: link.clone(), created, tags: Vec::new(), cluster };
        Candidate { part: Some(Rc::new(part)), group, ..Candidate::default() }
    }
}
