//! Lists the *parts* of load balancers that are neither a Service's NEGs nor its backend services:
//! target pools, instance groups, firewall rules, and Gateways' URL maps.
//!
//! Only `gone` needs these, because they can block the deletion of a network. Each becomes a
//! candidate, and is judged like any other.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use jiff::Timestamp;

use super::candidates::{Candidate, Listings, Part};
use super::firewalls::{self, Rules};
use super::index::{Creator, Group};
use super::labels::{self, gateway_id};
use super::owners::Home;
use super::reader::Reader;
use super::routing::{Routing, UrlMaps};
use super::search::Search;
use crate::google::api::Link;
use crate::google::api::compute::{BackendService, INSTANCE_GROUPS, Listed, TARGET_POOLS};
use crate::google::api::frontends::{URL_MAPS, UrlMap};
use crate::google::api::listing::{Collection, Gaps};
use crate::google::error::Result;
use crate::values::names::region_of;

const GATEWAY: &str = "gkegw1-";

#[derive(Default)]
pub struct Parts {
    pub candidates: Vec<Candidate>,
    pub rules: Rules,
}

/// The collections that a search lists, beside the firewall rules.
pub fn collections(search: &Search) -> &'static [Collection] {
    if search.picks_services() {
        &[TARGET_POOLS]
    } else {
        &[TARGET_POOLS, INSTANCE_GROUPS, URL_MAPS]
    }
}

pub async fn list(
    reader: &Reader,
    search: &Search,
    listings: &Listings,
    home: &Home,
    region: Option<&str>,
) -> Result<Parts> {
    let project = reader.place.cluster_project();
    let is_whole = !search.picks_services();
    let groups = async {
        if is_whole { aggregated(reader, &INSTANCE_GROUPS).await } else { Ok(Rc::default()) }
    };
    let maps = async { if is_whole { reader.url_maps(project).await } else { Ok(Rc::default()) } };
    let (pools, groups, maps, rules) = tokio::try_join!(
        aggregated(reader, &TARGET_POOLS),
        groups,
        maps,
        firewalls::list(reader, search, listings, home)
    )?;
    [&pools.1, &groups.1, &maps.gaps].iter().try_for_each(|gaps| gaps.require_none_in(region))?;
    let mut candidates = [&pools.0[..], &groups.0].concat();
    candidates.retain(|part| search.covers_part(part.service.as_deref()));
    // A Gateway's backend services for 404 and 500 replies have no groups, so only a URL map can
    // tell whose they are.
    let groupless = listings.backends.by_name.values().flatten().filter(|backend| {
        let is_groupless = backend.name.starts_with(GATEWAY) && backend.groups().next().is_none();
        is_whole && is_groupless && search.fits(backend) && reader.place.project == project
    });
    candidates.extend(of_gateways(&maps, groupless, listings));
    Ok(Parts { candidates, rules })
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

/// The candidate for a target pool or an instance group. A node pool's own instance groups are
/// deleted with the cluster, so only the Ingress controller's (`k8s-ig`) count.
fn of_group(listed: &Listed) -> Option<Candidate> {
    let (link, candidate) = (&listed.self_link, Candidate::of_part(listed));
    let mut group = Group { network: listed.network.clone(), ..Group::by_name(link) };
    if link.get(TARGET_POOLS.name).is_some() {
        let names = listed.instances.iter().map(|instance| instance.name().to_owned());
        group.members = Some(Rc::new(names.collect()));
        group.creator = Creator::Named(link.path().to_owned());
    } else if !link.name().starts_with("k8s-ig") {
        return None;
    }
    Some(Candidate { group: Some(Rc::new(group)), ..candidate })
}

/// Evidence of which cluster a Gateway's part belongs to: the cluster that a URL map's description
/// names, or else a group that the map leads to.
#[derive(Clone, Default)]
struct Clue {
    cluster: Option<Link>,
    group: Option<Rc<Group>>,
}

/// The candidates for Gateways' URL maps, and for their backend services without groups. Such a
/// backend service takes the clues of a map that leads to it, or whose name starts with the same
/// `gkegw1-ID-`.
fn of_gateways<'a>(
    maps: &UrlMaps,
    groupless: impl Iterator<Item = &'a Rc<BackendService>>,
    listings: &Listings,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    // Each map's clues, under the paths of its backend services and under its Gateway ID.
    let mut known: HashMap<&str, Vec<Clue>> = HashMap::new();
    for (map, routing) in &maps.all {
        let (link, clues) = (&map.self_link, clues_of(map, routing, listings));
        let created = map.creation_timestamp.parse().ok();
        candidates.extend(clues.iter().map(|clue| clue.about(link, created)));
        for key in routing.backends().map(Link::path).chain(gateway_id(link.name())) {
            known.entry(key).or_default().extend(clues.iter().cloned());
        }
    }
    known.values_mut().for_each(drop_repeats);
    for backend in groupless {
        let (link, created) = (&backend.self_link, backend.created());
        let keys = gateway_id(link.name()).into_iter().chain([link.path()]);
        let found = Vec::from_iter(keys.filter_map(|key| known.get(key)));
        if found.is_empty() {
            candidates.push(Clue::default().about(link, created));
        }
        candidates.extend(found.into_iter().flatten().map(|clue| clue.about(link, created)));
    }
    candidates
}

/// The clues to a URL map's owner. Returns none if the map is not a Gateway's.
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

/// Keeps only the newest group of each creator and region, since all of those have the same owner.
/// Otherwise every part would be paired with every group of its cluster.
fn drop_repeats(clues: &mut Vec<Clue>) {
    clues.sort_by_key(|clue| Reverse(clue.group.as_ref().map(|group| group.created)));
    let origin = |group: &Group| (group.creator.clone(), region_of(group.link.zone()).to_owned());
    let mut seen = HashSet::new();
    clues.retain(|clue| seen.insert((clue.cluster.clone(), clue.group.as_deref().map(origin))));
}

impl Clue {
    fn about(&self, link: &Link, created: Option<Timestamp>) -> Candidate {
        let Self { cluster, group } = self.clone();
        let part = Part { link: link.clone(), created, tags: Vec::new(), cluster };
        Candidate { part: Some(Rc::new(part)), group, ..Candidate::default() }
    }
}
