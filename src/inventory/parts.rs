//! The rest of a load balancer that blocks the deletion of a network: target pools, instance
//! groups, the controller's firewall rules and Gateways' URL maps.

use std::rc::Rc;

use jiff::Timestamp;

use super::candidates::{Candidate, Listings, Part};
use super::index::{Creator, Group};
use super::labels;
use super::reader::Reader;
use super::routing::Routing;
use super::search::Search;
use crate::google::api::Link;
use crate::google::api::cluster::Cluster;
use crate::google::api::compute::{
    BackendService, FIREWALLS, INSTANCE_GROUPS, Listed, TARGET_POOLS,
};
use crate::google::api::frontends::{URL_MAPS, UrlMap};
use crate::google::api::listing::{Collection, Gaps};
use crate::google::error::{Class, Result};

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
    let mut own = Vec::from_iter(listings.backends.by_name.values().flatten().filter(|backend| {
        let is_groupless = backend.name.starts_with(GATEWAY) && backend.groups().next().is_none();
        is_whole && is_groupless && search.fits(backend) && reader.place.project == project
    }));
    for (map, routing) in &maps.all {
        parts.candidates.extend(of_url_map(map, routing, listings, &own));
    }
    own.retain(|it| !maps.all.iter().any(|(map, routing)| goes_with(it, map, routing)));
    parts.candidates.extend(own.iter().map(|it| bare(&it.self_link, it.created(), None)));
    Ok(parts)
}

fn wanted<'a>(search: &Search, all: impl IntoIterator<Item = &'a Candidate>) -> Vec<Candidate> {
    all.into_iter()
        .filter(|candidate| search.covers(candidate.service.as_deref()))
        .cloned()
        .collect()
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

/// A Gateway's belongs to the cluster that it names, or else to whichever owns its groups.
fn of_url_map(
    map: &UrlMap,
    routing: &Routing,
    listings: &Listings,
    own: &[&Rc<BackendService>],
) -> Vec<Candidate> {
    let cluster = labels::gateway_cluster(&map.description).map(Into::into);
    if cluster.is_none() && !map.self_link.name().starts_with(GATEWAY) {
        return Vec::new();
    }
    let created = map.creation_timestamp.parse().ok();
    let mut parts = vec![bare(&map.self_link, created, cluster.clone())];
    let own = own.iter().filter(|backend| goes_with(backend, map, routing));
    parts.extend(own.map(|it| bare(&it.self_link, it.created(), cluster.clone())));
    let routed = routing.backends().flat_map(|link| {
        listings.backends.named(link.name()).iter().filter(move |it| it.self_link == *link)
    });
    let mut candidates = Vec::new();
    let groups = routed.flat_map(|backend| backend.groups());
    for group in groups.filter_map(|group| listings.negs.by_link.get(group)) {
        candidates
            .extend(parts.iter().map(|it| Candidate { group: Some(group.clone()), ..it.clone() }));
    }
    if candidates.is_empty() { parts } else { candidates }
}

/// The map leads to it, or both names start with the same `gkegw1-ID-`.
fn goes_with(backend: &BackendService, map: &UrlMap, routing: &Routing) -> bool {
    let start = |name: &str| Some(name.strip_prefix(GATEWAY)?.split_once('-')?.0.to_owned());
    start(map.self_link.name()).is_some_and(|id| Some(id) == start(&backend.name))
        || !routing.hosts(&backend.self_link).is_empty()
}

fn bare(link: &Link, created: Option<Timestamp>, cluster: Option<Link>) -> Candidate {
    let part = Part { link: link.clone(), created, tags: Vec::new(), cluster };
    Candidate { part: Some(Rc::new(part)), ..Candidate::default() }
}
