//! `wait_for: gone`: the wait until a Service's or a cluster's load balancers no longer exist.

mod leftovers;

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::rc::Rc;

use futures_util::{StreamExt, TryStreamExt, stream};

use self::leftovers::{Leftover, Leftovers};
use super::change::Change;
use super::kind::{Kind, Output, Selection, Wishes};
use crate::explain::{near_misses, objects};
use crate::google::api::Link;
use crate::google::api::cluster::Cluster;
use crate::google::api::compute::BACKEND_SERVICES;
use crate::google::error;
use crate::inventory::gather::{self, SearchMemory};
use crate::inventory::judge::Inventory;
use crate::inventory::operations::Suspects;
use crate::inventory::owners::Home;
use crate::inventory::reader::Reader;
use crate::inventory::search::Search;
use crate::reason::Reason;
use crate::round::background::Background;
use crate::values::text::join;

const READS_AT_ONCE: usize = 32;
/// Up to this many resources that are no longer listed are also read directly. Beyond that, the
/// second listing alone confirms that they are gone, since GKE's controller needs Compute's quota.
const MAX_DIRECT_READS: usize = 100;

pub struct Gone(pub Search);

pub struct State {
    /// Why nothing being left may be a typo.
    doubt: Option<String>,
    remarks: Vec<String>,
}

/// What earlier passes saw.
#[derive(Default)]
pub struct Earlier {
    search: SearchMemory,
    service_exists: Background<bool>,
    cluster: RefCell<Option<Rc<Cluster>>>,
    /// Why the cluster counts as deleted.
    absence: RefCell<Option<Reason>>,
    left: RefCell<Leftovers>,
    saw_anything: Cell<bool>,
}

impl Kind for Gone {
    type Found = State;
    type Resource = Infallible;
    type Stored = ();
    type Memory = Earlier;

    const OUTPUTS: &[Output<State>] = &[];

    async fn select(&self, reader: &Reader, earlier: &Earlier) -> Result<Selection<Self>, Reason> {
        let inventory =
            gather::inventory_of(reader, &self.0, &earlier.search, self.home(reader, earlier))
                .await?;
        let mut left = Leftovers::listed_in(&inventory);
        earlier.left.borrow_mut().remember(&inventory, &left);
        earlier.left.borrow_mut().forget_unlisted_beyond(MAX_DIRECT_READS, &left);
        if !left.0.is_empty() {
            earlier.saw_anything.set(true);
        }
        if matches!(inventory.evidence.home, Home::Deleted(_)) {
            // What it names in a failure must be there.
            forget_deleted(reader, earlier, false).await?;
            left = earlier.left.borrow().clone();
        } else if left.0.is_empty() {
            left = confirm(reader, earlier).await?;
        }
        if !left.0.is_empty() {
            let reason = still_there(&left, &inventory, earlier);
            return Err(reason.explained(
                objects::still_exists(reader, &inventory, &earlier.service_exists).await,
            ));
        }
        if matches!(inventory.evidence.home, Home::Deleted(None)) {
            return Err(never_seen(reader, earlier.absence.take()));
        }
        let mut remarks = inventory.parts.remarks.clone();
        if reader.place.cluster.is_none() && self.0.name.is_none() {
            remarks.push(
                "target pools and firewall rules were not checked, as no cluster is named"
                    .to_owned(),
            );
        }
        let state = State { doubt: self.doubt(reader, &inventory, earlier), remarks };
        Ok(Selection { is_a_set: true, ..Selection::new(state, Vec::new()) })
    }

    /// It selects no resource, so there is none to read.
    async fn read(
        _: &Reader,
        none: &Infallible,
        _: &Wishes<Self>,
        _: &Suspects,
    ) -> Result<(), Reason> {
        match *none {}
    }

    fn summary(&self, state: &State, _: &[Change]) -> String {
        let nothing = format!("nothing is left of {}", self.subject());
        join([&nothing].into_iter().chain(&state.remarks), "; ")
    }

    fn warnings(&self, state: &State) -> Vec<String> {
        Vec::from_iter(state.doubt.clone())
    }
}

impl Gone {
    fn subject(&self) -> String {
        match &self.0.name {
            _ if self.0.picks_services() => self.0.to_string(),
            Some(name) => format!("backend service {name}"),
            None => "the cluster's load balancers".to_owned(),
        }
    }

    async fn home(&self, reader: &Reader, earlier: &Earlier) -> Result<Home, Reason> {
        if reader.place.cluster.is_none() || self.0.is_by_name() {
            return Ok(Home::Any);
        }
        let found = reader.cluster_in_any_state().await;
        let seen = earlier.cluster.borrow().clone();
        let absence = match found {
            Ok(now) if seen.as_ref().is_none_or(|seen| seen.identity() == now.identity()) => {
                earlier.cluster.replace(Some(now.clone()));
                return Ok(Home::Present(now));
            }
            Ok(namesake) => {
                Reason::absent(format!("a namesake has replaced cluster {}", namesake.name))
            }
            Err(absent) if absent.is_absent() => absent,
            Err(reason) => return Err(reason),
        };
        earlier.absence.replace(Some(absence));
        Ok(Home::Deleted(seen))
    }

    fn doubt(&self, reader: &Reader, inventory: &Inventory, earlier: &Earlier) -> Option<String> {
        let unseen = match &self.0.cluster_uid {
            _ if earlier.saw_anything.get() => return None,
            _ if self.0.picks_services() || self.0.name.is_some() => self.subject(),
            Some(uid) => format!("a NEG with cluster_uid {uid}"),
            None => return None,
        };
        let near = near_misses::lookalikes(reader, inventory).map(|near| format!("; {near}"));
        let near = near.unwrap_or_default();
        Some(format!("{unseen} was never seen, so it was gone already or is a typo{near}"))
    }
}

/// Reads directly what the listing no longer shows, and gives the first that is still there.
async fn confirm(reader: &Reader, earlier: &Earlier) -> error::Result<Leftovers> {
    // Only the first read can be repeated round after round, so only it is part of waiting.
    let first = earlier.left.borrow().first();
    for (link, leftover) in &first.0 {
        if is_there(reader, link, leftover).await? {
            return Ok(first);
        }
    }
    forget_deleted(&reader.waiting(false), earlier, true).await?;
    Ok(earlier.left.borrow().first())
}

/// Reads them in order, and forgets each one that is gone.
async fn forget_deleted(
    reader: &Reader,
    earlier: &Earlier,
    stops_early: bool,
) -> error::Result<()> {
    let known = earlier.left.borrow().clone();
    let reads = stream::iter(&known.0).map(async |(link, leftover)| {
        is_there(reader, link, leftover).await.map(|is_there| (link, is_there))
    });
    let mut reads = reads.buffered(READS_AT_ONCE);
    while let Some((link, is_there)) = reads.try_next().await? {
        if !is_there {
            earlier.left.borrow_mut().0.remove(link);
        } else if stops_early {
            break;
        }
    }
    Ok(())
}

async fn is_there(reader: &Reader, link: &Link, leftover: &Leftover) -> error::Result<bool> {
    let (_, sort) = leftovers::sort_of(link);
    if sort.name != BACKEND_SERVICES.name {
        return Ok(reader.get(|reads| &reads.existence, sort, link).await?.is_some());
    }
    let backend = reader.get(|reads| &reads.backend, &BACKEND_SERVICES, link).await?;
    Ok(backend.is_some_and(|backend| !leftover.has_left(&backend)))
}

/// A mistyped cluster has nothing left either, so that is no success unless the config expects it.
fn never_seen(reader: &Reader, absence: Option<Reason>) -> Reason {
    match absence {
        Some(absent) if reader.skips_missing => absent,
        absence => Reason::refused(join(absence, "")).hint(
            "Correct the cluster's name or location, or set `if_missing: skip` \
             (LATCH_IF_MISSING=skip) if it may have been deleted already",
        ),
    }
}

fn still_there(left: &Leftovers, inventory: &Inventory, earlier: &Earlier) -> Reason {
    let names = left.describe();
    let cause = match &inventory.evidence.home {
        Home::Deleted(_) => {
            return Reason::refused(join(earlier.absence.borrow().iter(), "")).hint(format!(
                "Nothing cleans up after a deleted cluster, and these are left: {names}. \
                     Check that they were its own, then delete them in that order, after any \
                     forwarding rule and proxy that leads to them"
            ));
        }
        Home::Present(cluster) if cluster.status == "STOPPING" => {
            format!("cluster {} is STOPPING", cluster.name)
        }
        _ => "GKE deletes them after their Ingress, route or Service".to_owned(),
    };
    let has_unproven_neg = left.0.iter().any(|(link, found)| link.is_neg() && !found.is_proven);
    let advice = (has_unproven_neg && inventory.evidence.uid().is_none()).then(|| {
        let key = inventory.search.spelling.spell("cluster_uid");
        format!("the Kubernetes API, or {key}, would tell whose a NEG is")
    });
    inventory
        .in_doubt(Reason::not_yet(format!("still there: {names}")).detail(cause))
        .explained(advice)
}
