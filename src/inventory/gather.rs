//! Makes the reads for a search. It lists the project, then alternates between `Inventory::judge`
//! and the read that `Inventory::next_read` asks for, until no read could tell more.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};

use super::candidates::Listings;
use super::index::{Backends, Creator, Group, Negs};
use super::judge::{Finding, Inventory};
use super::kubernetes::{Kubernetes, Objects};
use super::next_read::NextRead;
use super::owners::{Evidence, Home, Owner};
use super::reader::Reader;
use super::search::{Search, Wanted};
use super::{kubernetes, parts};
use crate::google::api::compute::{BACKEND_SERVICES, NEGS};
use crate::google::error::{self, ApiError, Class, optional};
use crate::reason::{Reason, both};
use crate::round::background::Background;
use crate::values::names::region_of;

const READS_AT_ONCE: usize = 16;

/// Groups, each with the names of its machines.
type Members = Vec<(Rc<Group>, Rc<Vec<String>>)>;

/// What one target's search keeps from one pass to the next.
#[derive(Default)]
pub struct SearchMemory {
    kubernetes: Background<Objects>,
    own_members: Background<Members>,
    /// The last complete listings of a wildcard or of `list`. Compute deletes no NEG that is in
    /// use, so the NEGs here stay valid until a backend service is added or changes its groups.
    listings: RefCell<Option<Listings>>,
}

impl SearchMemory {
    /// Lets the next pass do without a listing of NEGs, which is by far the longer one.
    pub fn keep_listings(&self, inventory: &Inventory) {
        let is_complete = inventory.incomplete.is_none() && inventory.unproven().next().is_none();
        self.listings.replace(is_complete.then(|| inventory.listings.clone()));
    }
}

/// The inventory for the place's cluster, once that is ready.
pub async fn inventory<'a>(
    reader: &Reader,
    search: &'a Search,
    memory: &SearchMemory,
) -> Result<Inventory<'a>, Reason> {
    let home = async {
        if reader.place.cluster.is_none() || search.is_by_name() {
            return Ok(Home::Any);
        }
        reader.cluster().await.map(Home::Present)
    };
    inventory_of(reader, search, memory, home).await
}

/// Lists the project, then makes each read that the judge needs.
pub async fn inventory_of<'a>(
    reader: &Reader,
    search: &'a Search,
    memory: &SearchMemory,
    home: impl Future<Output = Result<Home, Reason>>,
) -> Result<Inventory<'a>, Reason> {
    let (home, listings) = tokio::join!(home, listings(reader, search, memory));
    let (home, listings) = both(home, listings)?;
    let mut inventory = start(reader, search, home, listings)?;
    let cluster = inventory.evidence.cluster().cloned();
    if search.wants_parts(&reader.place) {
        let Evidence { home, region, .. } = &inventory.evidence;
        let parts = parts::list(reader, search, &inventory.listings, home, region.as_deref());
        inventory.parts = Box::pin(parts).await?;
    }
    if let Some(cluster) = cluster.as_ref().filter(|_| search.needs_kubernetes()) {
        let objects = kubernetes::objects(reader, cluster, search).await?;
        inventory.kubernetes = Kubernetes::Answered(objects);
    }
    let cloud = &reader.cloud;
    let round = cloud.rounds.number();
    let mut failure = None;
    loop {
        inventory.evidence.proven_uid = cluster.as_ref().and_then(|it| cloud.proven_uid(it));
        inventory.judge();
        if let (Some(cluster), Some(uid)) = (&cluster, &inventory.evidence.proven_uid) {
            cloud.prove_uid(cluster, uid);
        }
        match inventory.next_read(round, reader.is_waiting) {
            Some(NextRead::Members(groups)) => {
                if reader.is_waiting {
                    require_mostly_listed(&groups, &inventory.listings.negs)?;
                }
                failure = read_members(reader, &groups, &mut inventory).await.or(failure);
            }
            Some(NextRead::MembersInBackground(groups)) => {
                read_own_members(reader, groups, &memory.own_members, &mut inventory).await;
            }
            Some(NextRead::Clusters) => list_clusters(reader, &mut inventory).await?,
            Some(NextRead::Kubernetes(cluster)) => {
                // In each of these cases, the target could end on this pass for lack of an answer.
                let is_urgent = inventory.denial.is_some() || reader.skips_missing || !cloud.waits;
                let job = &memory.kubernetes;
                inventory.kubernetes =
                    kubernetes::if_it_answers(reader, &cluster, search, job, is_urgent).await?;
            }
            None => break,
        }
    }
    // A failed read does not matter if the other reads have settled every owner.
    if let Some(error) = failure.filter(|_| lacks_an_owner(&inventory)) {
        if inventory.unchecked_uid().is_some() {
            return Err(error.into());
        }
        note_incomplete(&mut inventory, error)?;
    }
    inventory.require_credible_uid().map(|()| inventory)
}

fn lacks_an_owner(inventory: &Inventory) -> bool {
    let is_open = |found: &Finding| match found.owner {
        Owner::Unproven(_) | Owner::Partly => found.is_on_port,
        Owner::Theirs(_) => false,
        // `list` says whose each row is, even if no cluster is named.
        Owner::Ours => {
            !inventory.evidence.is_needed()
                && inventory.evidence.cluster_of(&found.candidate).is_none()
        }
    };
    inventory.unchecked_uid().is_some() || inventory.findings.iter().any(is_open)
}

/// A search for many apps notes the error and goes on. Any other search fails with it.
fn note_incomplete(inventory: &mut Inventory, error: ApiError) -> error::Result<()> {
    if !inventory.search.is_for_many_apps() {
        return Err(error);
    }
    inventory.incomplete.get_or_insert(error);
    Ok(())
}

/// Makes the inventory from the listings. If Google left out a region where the resource could be,
/// the listings prove neither absence nor uniqueness, so that is an error.
fn start<'a>(
    reader: &Reader,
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
    let mut gaps = listings.backends.gaps.require_none_in(asked_region.or(region.as_deref()));
    if !search.is_by_name() {
        let neg_region = region.as_deref().or(asked_region.filter(|region| *region != "global"));
        gaps = listings.negs.gaps.require_none_in(neg_region).and(gaps);
    }
    let given_uid = search.cluster_uid.as_deref().map(str::to_owned);
    let named = reader.place.cluster.clone();
    let network = home.cluster().filter(|_| search.wanted == Wanted::Leftovers);
    let network = network.map(|cluster| cluster.network().clone()).unwrap_or_default();
    let evidence = Evidence { home, region, network, named, given_uid, ..Evidence::default() };
    let mut inventory = Inventory::new(search, listings, evidence);
    if let Err(gap) = gaps {
        note_incomplete(&mut inventory, gap)?;
    }
    Ok(inventory)
}

async fn listings(
    reader: &Reader,
    search: &Search,
    memory: &SearchMemory,
) -> Result<Listings, Reason> {
    let earlier = memory.listings.borrow().clone();
    if let Some(earlier) = earlier {
        let backends = backends(reader, search).await?;
        memory.listings.take();
        // `list` would show a deleted app's NEGs as a row of their own.
        let may_show_deleted_negs =
            search.wanted == Wanted::Rows && !earlier.backends.has_nothing_new_since(&backends);
        if backends.has_nothing_new_since(&earlier.backends) && !may_show_deleted_negs {
            return Ok(Listings { negs: earlier.negs, backends });
        }
    }
    let (negs, backends) = tokio::join!(negs(reader, search), backends(reader, search));
    both(negs, backends).map(|(negs, backends)| Listings { negs, backends })
}

async fn negs(reader: &Reader, search: &Search) -> error::Result<Rc<Negs>> {
    let project =
        if search.is_by_name() { &reader.place.project } else { reader.place.cluster_project() };
    let read = async {
        let mut negs = Negs { project: project.to_owned(), ..Negs::default() };
        negs.gaps = reader.api().list(&NEGS, project, |neg| negs.insert(neg)).await?;
        negs.index();
        Ok(negs)
    };
    reader.shared(|reads| &reads.negs, project, read).await
}

async fn backends(reader: &Reader, search: &Search) -> error::Result<Rc<Backends>> {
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
    reader.shared(|reads| &reads.backends, project, read).await
}

/// NEGs can be made between the two listings, so backend services may name many that are not
/// listed. Under the request budget, listing again next round is quicker than reading each one.
fn require_mostly_listed(groups: &[Rc<Group>], negs: &Negs) -> Result<(), Reason> {
    if groups.iter().filter(|group| negs.should_have(&group.link)).count() > READS_AT_ONCE {
        return Err(Reason::not_yet("backend services use NEGs that are not listed"));
    }
    Ok(())
}

async fn members(reader: &Reader, group: &Group) -> error::Result<Rc<Vec<String>>> {
    if let Some(listed) = &group.members {
        return Ok(listed.clone());
    }
    let link = &group.link;
    let read = async { Ok(optional(reader.api().machines(link).await)?.unwrap_or_default()) };
    reader.shared(|reads| &reads.members, link.path(), read).await
}

/// Adds the groups' members to the evidence. A denial is kept in the inventory, and any other error
/// is returned.
async fn read_members(
    reader: &Reader,
    groups: &[Rc<Group>],
    inventory: &mut Inventory<'_>,
) -> Option<ApiError> {
    let reads = stream::iter(groups).map(async |group| (group, members(reader, group).await));
    let mut reads = reads.buffer_unordered(READS_AT_ONCE);
    let mut failures = Vec::new();
    while let Some((group, machines)) = reads.next().await {
        match machines {
            Ok(machines) => inventory.evidence.add_members(group, machines),
            Err(error) if error.class == Class::Denied => {
                inventory.denial = Some(error);
                break;
            }
            Err(error) => failures.push((group, error)),
        }
    }
    for (failed, _) in &failures {
        inventory.set_aside.insert(failed.link.clone());
        // Groups without a `cluster-uid` are proven only if all of one creator's agree. One is
        // unread, so the others prove nothing.
        if !matches!(failed.creator, Creator::Cluster(_)) {
            let read = inventory.evidence.members.remove(&failed.creator).unwrap_or_default();
            inventory.set_aside.extend(read.into_keys());
        }
    }
    failures.pop().map(|(_, error)| error)
}

async fn read_own_members(
    reader: &Reader,
    groups: Vec<Rc<Group>>,
    job: &Background<Members>,
    inventory: &mut Inventory<'_>,
) {
    inventory.set_aside.extend(groups.iter().map(|group| group.link.clone()));
    let read = async move |reader: Reader| {
        let machines = try_join_all(groups.iter().map(|group| members(&reader, group))).await?;
        Ok(groups.into_iter().zip(machines).collect())
    };
    // Each group holds its own `cluster-uid`, so an answer from an earlier round is still evidence.
    let latest = reader.in_background(job, "", Duration::ZERO, read).await;
    for (group, machines) in latest.and_then(Result::ok).unwrap_or_default() {
        if !machines.is_empty() {
            inventory.evidence.add_members(&group, machines);
        }
    }
}

/// Lists the project's clusters. A denial is tolerated, since it loses only one sort of evidence:
/// that a group's members are on another cluster's nodes.
async fn list_clusters(reader: &Reader, inventory: &mut Inventory<'_>) -> error::Result<()> {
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
