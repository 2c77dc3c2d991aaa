//! The reads behind an inventory. It concludes nothing itself.

use std::rc::Rc;

use futures_util::{StreamExt, stream};

use super::candidates::Listings;
use super::index::{Backends, Group, Negs};
use super::judge::Inventory;
use super::next_read::{Allowance, NextRead};
use super::owners::{Evidence, Home};
use super::reader::Reader;
use super::search::Search;
use super::{kubernetes, parts};
use crate::google::api::compute::{BACKEND_SERVICES, NEGS};
use crate::google::error::{self, Class, optional};
use crate::reason::{Reason, both};
use crate::values::names::region_of;

const READS_AT_ONCE: usize = 16;
/// How many of its own NEGs a waiting target reads when it has its turn.
const OWN_NEGS_A_TURN: usize = 6;

/// The inventory for the place's cluster, once that is ready.
pub async fn inventory<'a>(
    reader: &Reader<'_>,
    search: &'a Search,
) -> Result<Inventory<'a>, Reason> {
    let home = async {
        if reader.place.cluster.is_none() || search.is_by_name() {
            return Ok(Home::Any);
        }
        reader.cluster().await.map(Home::Present)
    };
    inventory_of(reader, search, home).await
}

/// Lists the project, then makes each read that the judge needs.
pub async fn inventory_of<'a>(
    reader: &Reader<'_>,
    search: &'a Search,
    home: impl Future<Output = Result<Home, Reason>>,
) -> Result<Inventory<'a>, Reason> {
    let (home, negs, backends) = tokio::join!(home, negs(reader, search), backends(reader, search));
    let (home, (negs, backends)) = both(home, both(negs, backends))?;
    let mut inventory = start(reader, search, home, Listings { negs, backends })?;
    let cluster = inventory.evidence.cluster().cloned();
    if search.wants_parts(reader.place) {
        let (listings, region) = (&inventory.listings, inventory.evidence.region.as_deref());
        inventory.parts =
            Box::pin(parts::list(reader, search, listings, cluster.as_deref(), region)).await?;
    }
    if let Some(cluster) = cluster.as_ref().filter(|_| search.needs_kubernetes()) {
        inventory.kubernetes = Some(kubernetes::objects(reader, cluster, search).await?);
    }
    let own_negs_to_read = match (reader.is_waiting, reader.has_turn) {
        (false, _) => usize::MAX,
        (true, true) => OWN_NEGS_A_TURN,
        (true, false) => 0,
    };
    let allowance = Allowance { round: reader.cloud.pace.round(), own_negs_to_read };
    loop {
        inventory.evidence.proven_uid = cluster.as_ref().and_then(|it| reader.cloud.proven_uid(it));
        inventory.judge();
        if let (Some(cluster), Some(uid)) = (&cluster, &inventory.evidence.proven_uid) {
            reader.cloud.prove_uid(cluster, uid);
        }
        match inventory.next_read(&allowance) {
            Some(NextRead::Members(groups)) => {
                if reader.is_waiting {
                    require_mostly_listed(&groups, &inventory.listings.negs)?;
                }
                read_members(reader, &groups, &mut inventory).await?;
            }
            Some(NextRead::Clusters) => list_clusters(reader, &mut inventory).await?,
            Some(NextRead::Kubernetes(cluster)) => {
                // With Compute's proof denied, the control plane is the last hope.
                let is_urgent = inventory.denial.is_some();
                let objects = kubernetes::if_it_answers(reader, &cluster, search, is_urgent).await;
                inventory.kubernetes = Some(objects);
            }
            None => return inventory.require_credible_uid().map(|()| inventory),
        }
    }
}

/// A listing with a gap where the target could be proves neither absence nor uniqueness.
fn start<'a>(
    reader: &Reader<'_>,
    search: &'a Search,
    home: Home,
    listings: Listings,
) -> Result<Inventory<'a>, Reason> {
    let location = match &home {
        Home::Any => None,
        Home::Present(cluster) | Home::Deleted(Some(cluster)) => Some(&cluster.location),
        Home::Deleted(None) => reader.place.cluster.as_ref().and_then(|it| it.location.as_ref()),
    };
    let region = location.map(|location| region_of(location).to_owned());
    let asked_region = search.region.as_deref();
    if !search.is_by_name() {
        let neg_region = region.as_deref().or(asked_region.filter(|region| *region != "global"));
        listings.negs.gaps.require_none_in(neg_region)?;
    }
    listings.backends.gaps.require_none_in(asked_region.or(region.as_deref()))?;
    let given_uid = search.cluster_uid.as_deref().map(str::to_owned);
    Ok(Inventory::new(
        search,
        listings,
        Evidence {
            home,
            region,
            named: reader.place.cluster.clone(),
            given_uid,
            ..Evidence::default()
        },
    ))
}

async fn negs(reader: &Reader<'_>, search: &Search) -> error::Result<Rc<Negs>> {
    let project =
        if search.is_by_name() { &reader.place.project } else { reader.place.cluster_project() };
    let read = async {
        let mut negs = Negs { project: project.to_owned(), ..Negs::default() };
        negs.gaps = reader.api().list(&NEGS, project, |neg| negs.insert(neg)).await?;
        negs.index();
        Ok(negs)
    };
    reader.shared(project, read).await
}

async fn backends(reader: &Reader<'_>, search: &Search) -> error::Result<Rc<Backends>> {
    if search.skips_backends {
        return Ok(Rc::default());
    }
    let project = &reader.place.project;
    let read = async {
        let mut backends = Backends::default();
        let listing = reader.api().list(&BACKEND_SERVICES, project, |found| backends.insert(found));
        backends.gaps = listing.await?;
        Ok(backends)
    };
    reader.shared(project, read).await
}

/// The two listings can straddle a change. At waiting's pace, listing again is then quicker than
/// reading each NEG that only a backend service names.
fn require_mostly_listed(groups: &[Rc<Group>], negs: &Negs) -> Result<(), Reason> {
    if groups.iter().filter(|group| negs.should_have(&group.link)).count() > READS_AT_ONCE {
        return Err(Reason::not_yet("backend services use NEGs that are not listed"));
    }
    Ok(())
}

async fn read_members(
    reader: &Reader<'_>,
    groups: &[Rc<Group>],
    inventory: &mut Inventory<'_>,
) -> error::Result<()> {
    let reads = stream::iter(groups).map(async |group| {
        let Group { link, creator, members, .. } = &**group;
        if let Some(listed) = members {
            return (link, creator, Ok(listed.clone()));
        }
        let read = async { Ok(optional(reader.api().machines(link).await)?.unwrap_or_default()) };
        (link, creator, reader.shared(link.path(), read).await)
    });
    let mut reads = reads.buffer_unordered(READS_AT_ONCE);
    while let Some((link, creator, machines)) = reads.next().await {
        match machines {
            Ok(machines) => {
                let read = inventory.evidence.members.entry(creator.clone()).or_default();
                read.insert(link.clone(), machines);
            }
            Err(error) if error.class == Class::Denied => {
                inventory.denial = Some(error);
                break;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Without the listing, nothing is shown to be a neighbour's, but ours can still be proven.
async fn list_clusters(reader: &Reader<'_>, inventory: &mut Inventory<'_>) -> error::Result<()> {
    inventory.clusters_listed = match reader.cluster_listing(reader.place.cluster_project()).await {
        Ok(listing) => {
            inventory.evidence.clusters = listing.clusters.clone();
            Some(listing.gaps.require_none_in(inventory.evidence.region.as_deref()))
        }
        Err(error) if error.class == Class::Denied => Some(Err(error)),
        Err(error) => return Err(error),
    };
    Ok(())
}
