//! `wait_for: gone`, which waits until a Service's or a cluster's load balancers no longer exist.
//!
//! It selects no resource and never deletes anything, so all its work is in `select`. Each pass
//! lists what is left (`leftovers`). Once the listings are empty, direct reads confirm that. If the
//! cluster itself is deleted, nothing will clean up any more, so the target fails on any leftover
//! and prints the `commands` that would delete it.

mod commands;
mod leftovers;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::convert::Infallible;
use std::rc::Rc;

use futures_util::{StreamExt, TryStreamExt, stream};

use self::leftovers::{Leftover, Leftovers};
use super::backend::frontends;
use super::change::Change;
use super::kind::{Kind, Output, Selection, Wishes};
use crate::explain::{near_misses, objects};
use crate::google::api::Link;
use crate::google::api::cluster::Cluster;
use crate::google::api::compute::{BACKEND_SERVICES, FIREWALLS};
use crate::google::error;
use crate::inventory::firewalls::Rules;
use crate::inventory::gather::{self, SearchMemory};
use crate::inventory::judge::Inventory;
use crate::inventory::labels::gateway_id;
use crate::inventory::operations::Suspects;
use crate::inventory::owners::Home;
use crate::inventory::reader::Reader;
use crate::inventory::search::Search;
use crate::reason::Reason;
use crate::round::background::Background;
use crate::values::text::{join, list};

const READS_AT_ONCE: usize = 32;
/// Up to this many resources that are no longer listed are also read directly. Beyond that, the
/// second listing alone confirms that they are gone, since GKE's controller needs Compute's quota.
const MAX_DIRECT_READS: usize = 100;

pub struct Gone(pub Search);

pub struct State {
    /// A warning if the target never saw anything to wait for, which may mean a typo.
    doubt: Option<String>,
    remarks: Vec<String>,
}

/// What earlier passes saw.
#[derive(Default)]
pub struct Memory {
    search: SearchMemory,
    service_exists: Background<bool>,
    cluster: RefCell<Option<Rc<Cluster>>>,
    /// Why the cluster counts as deleted.
    absence: RefCell<Option<Reason>>,
    left: RefCell<Leftovers>,
    saw_anything: Cell<bool>,
    /// The `ID`s in the names of the cluster's Gateways. Their firewall rules have no other mark.
    gateway_ids: RefCell<HashSet<String>>,
}

impl Kind for Gone {
    type Found = State;
    type Resource = Infallible;
    type Stored = ();
    type Memory = Memory;

    const OUTPUTS: &[Output<State>] = &[];

    async fn select(&self, reader: &Reader, memory: &Memory) -> Result<Selection<Self>, Reason> {
        let home = self.home(reader, memory);
        let inventory = gather::inventory_of(reader, &self.0, &memory.search, home).await?;
        let mut left = Leftovers::listed_in(&inventory);
        memory.left.borrow_mut().remember(&inventory, &left);
        memory.left.borrow_mut().forget_unlisted_beyond(MAX_DIRECT_READS, &left);
        if !left.0.is_empty() {
            memory.saw_anything.set(true);
        }
        let proven = left.0.iter().filter(|(_, it)| it.is_proven);
        let ids = proven.filter_map(|(link, _)| gateway_id(link.name()));
        memory.gateway_ids.borrow_mut().extend(ids.map(str::to_owned));

        if matches!(inventory.evidence.home, Home::Deleted(_)) {
            require_nothing_outlived(reader, &inventory, memory).await?;
            left = Leftovers::default();
        } else if left.0.is_empty() {
            left = confirm(reader, memory).await?;
        }
        if !left.0.is_empty() {
            let causes = objects::still_exists(reader, &inventory, &memory.service_exists).await;
            return Err(still_there(&left, &inventory).explained(causes));
        }
        if matches!(inventory.evidence.home, Home::Deleted(None)) {
            return Err(never_seen(reader, memory.absence.take()));
        }
        let mut remarks = remarks_on_rules(&inventory.parts.rules);
        if reader.place.cluster.is_none() && self.0.name.is_none() {
            let remark = "target pools and firewall rules were not checked, as no cluster is named";
            remarks.push(remark.to_owned());
        }
        let state = State { doubt: self.doubt(reader, &inventory, memory), remarks };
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
        let gone = match &self.0.name {
            _ if self.0.picks_services() => format!("the load balancers of {} are gone", self.0),
            Some(_) => format!("{} is gone", self.subject()),
            None => format!("{} are gone", self.subject()),
        };
        join([&gone].into_iter().chain(&state.remarks), "; ")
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

    async fn home(&self, reader: &Reader, memory: &Memory) -> Result<Home, Reason> {
        if reader.place.cluster.is_none() || self.0.is_by_name() {
            return Ok(Home::Any);
        }
        let found = reader.cluster_in_any_state().await;
        let seen = memory.cluster.borrow().clone();
        let absence = match found {
            Ok(now) if seen.as_ref().is_none_or(|seen| seen.identity() == now.identity()) => {
                memory.cluster.replace(Some(now.clone()));
                return Ok(Home::Present(now));
            }
            Ok(namesake) => {
                Reason::absent(format!("a namesake has replaced cluster {}", namesake.name))
            }
            Err(absent) if absent.is_absent() => absent,
            Err(reason) => return Err(reason),
        };
        memory.absence.replace(Some(absence));
        Ok(Home::Deleted(seen))
    }

    fn doubt(&self, reader: &Reader, inventory: &Inventory, memory: &Memory) -> Option<String> {
        let unseen = match &self.0.cluster_uid {
            _ if memory.saw_anything.get() => return None,
            _ if self.0.picks_services() || self.0.name.is_some() => self.subject(),
            Some(uid) => format!("a NEG with cluster_uid {uid}"),
            None => return None,
        };
        let near = near_misses::lookalikes(reader, inventory).map(|near| format!("; {near}"));
        let near = near.unwrap_or_default();
        Some(format!("{unseen} was never seen, so it was gone already or is a typo{near}"))
    }
}

/// Reads directly the resources that the listings no longer show. Returns the first that still
/// exists, if any does.
async fn confirm(reader: &Reader, memory: &Memory) -> error::Result<Leftovers> {
    // Only the first read may be repeated round after round, so only it keeps to the budget.
    let first = memory.left.borrow().first();
    for (link, leftover) in &first.0 {
        if is_there(reader, link, leftover).await? {
            return Ok(first);
        }
    }
    forget_deleted(&reader.waiting(false), memory, true).await?;
    Ok(memory.left.borrow().first())
}

/// Reads the remembered leftovers in order, and forgets each that is gone. With `stops_early`, it
/// stops at the first that still exists.
async fn forget_deleted(reader: &Reader, memory: &Memory, stops_early: bool) -> error::Result<()> {
    let known = memory.left.borrow().clone();
    let reads = stream::iter(&known.0).map(async |(link, leftover)| {
        is_there(reader, link, leftover).await.map(|is_there| (link, is_there))
    });
    let mut reads = reads.buffered(READS_AT_ONCE);
    while let Some((link, is_there)) = reads.try_next().await? {
        if !is_there {
            memory.left.borrow_mut().0.remove(link);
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
    Ok(backend.is_some_and(|backend| !leftover.has_dropped_our_groups(&backend)))
}

/// The reason for a cluster that this run never saw. A mistyped cluster has no leftovers either, so
/// that is a failure unless the target has `if_missing: skip`.
fn never_seen(reader: &Reader, absence: Option<Reason>) -> Reason {
    match absence {
        Some(absent) if reader.skips_missing => absent,
        absence => Reason::refused(join(absence, "")).hint(
            "Correct the cluster's name or location, or set `if_missing: skip` \
             (LATCH_IF_MISSING=skip) if it may have been deleted already",
        ),
    }
}

fn remarks_on_rules(Rules { not_waited_for, unread_host, .. }: &Rules) -> Vec<String> {
    let mut remarks = Vec::from_iter(unread_host.iter().map(|host| {
        let permissions = FIREWALLS.list_permissions().join(" and ");
        format!("the firewall rules in host project {host} were not checked without {permissions}")
    }));
    if !not_waited_for.is_empty() {
        remarks.push(format!(
            "these firewall rules may outlive the cluster and block the network's deletion: {}",
            list(not_waited_for.iter().map(Link::name))
        ));
    }
    remarks
}

/// Nothing cleans up after a deleted cluster, so whatever is left fails the target.
async fn require_nothing_outlived(
    reader: &Reader,
    inventory: &Inventory<'_>,
    memory: &Memory,
) -> Result<(), Reason> {
    for rule in &inventory.parts.rules.not_waited_for {
        if gateway_id(rule.name()).is_some_and(|id| memory.gateway_ids.borrow().contains(id)) {
            memory.left.borrow_mut().add_gateway_rule(rule);
        }
    }
    // Read each leftover directly, so that the failure names only what really exists.
    forget_deleted(&reader.waiting(false), memory, false).await?;
    let left = memory.left.borrow().clone();
    if left.0.is_empty() {
        return Ok(());
    }
    let absence = join(memory.absence.borrow().iter().map(|it| &it.cause), "");
    let mut reason = Reason::refused(format!("{absence}, and these are left: {}", left.describe()));
    let own = left.safe_to_delete();
    if own.len() < left.0.len() {
        reason =
            reason.hint("Before you delete one by hand, check whose it is. Keep the order above");
        reason.hints.extend(how_to_prove_negs(&left, inventory));
    }
    if own.is_empty() {
        return Err(reason);
    }
    let frontends = frontends::list(&reader.waiting(false), false).await.unwrap_or_else(|error| {
        reason.details.push(format!("their front ends must go first, but are not known: {error}"));
        Rc::default()
    });
    reason.commands = commands::to_delete(own, &frontends);
    reason.hints.insert(0, "The commands below delete what GKE made for this cluster alone".into());
    Err(reason)
}

fn how_to_prove_negs(left: &Leftovers, inventory: &Inventory) -> Option<String> {
    let has_unproven_neg = left.0.iter().any(|(link, found)| link.is_neg() && !found.is_proven);
    (has_unproven_neg && inventory.evidence.uid().is_none()).then(|| {
        let key = inventory.search.spelling.spell("cluster_uid");
        match inventory.evidence.home {
            Home::Deleted(_) => format!("{key} would tell whose a NEG is"),
            _ => format!("the Kubernetes API, or {key}, would tell whose a NEG is"),
        }
    })
}

fn still_there(left: &Leftovers, inventory: &Inventory) -> Reason {
    let cause = match &inventory.evidence.home {
        Home::Present(cluster) if cluster.status == "STOPPING" => {
            format!("cluster {} is STOPPING", cluster.name)
        }
        _ => "GKE deletes them after their Ingress, route or Service".to_owned(),
    };
    let reason = inventory.in_doubt(Reason::not_yet(left.outline()).detail(cause));
    reason.explained(how_to_prove_negs(left, inventory))
}
