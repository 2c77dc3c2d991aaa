//! Keeps track of what is left of a Service's or a cluster's load balancers. No I/O.
//!
//! `gone` must not succeed early, so it waits for every resource that is not proven to be another
//! cluster's. Suggesting a deletion needs the opposite care: `safe_to_delete` includes only what is
//! proven to be this cluster's alone.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use crate::google::api::Link;
use crate::google::api::compute::{
    BACKEND_SERVICES, BackendService, FIREWALLS, INSTANCE_GROUPS, NEGS, TARGET_POOLS,
};
use crate::google::api::frontends::URL_MAPS;
use crate::google::api::listing::Collection;
use crate::inventory::candidates::Candidate;
use crate::inventory::index::Creator;
use crate::inventory::judge::{Finding, Inventory, Verdict};
use crate::inventory::owners::{Home, Owner};
use crate::values::text::{join, list};

/// In the order in which they can be deleted.
const SORTS: [Collection; 6] =
    [URL_MAPS, BACKEND_SERVICES, TARGET_POOLS, NEGS, INSTANCE_GROUPS, FIREWALLS];

/// What a multi-cluster Gateway's names start with. Its resources serve a whole fleet.
const MULTI_CLUSTER: &str = "gkemcg1-";
/// Past this many Services, a wait names them in place of their resources.
const MAX_SERVICES_IN_FULL: usize = 3;

fn is_generated(name: &str) -> bool {
    ["k8s1-", "k8s2-", "k8s-be-", "gkegw1-"].iter().any(|start| name.starts_with(start))
}

/// A resource's position in `SORTS`, and its collection.
pub fn sort_of(link: &Link) -> (usize, &'static Collection) {
    let sorts: &'static [Collection] = &SORTS;
    sorts.iter().enumerate().find(|(_, sort)| link.get(sort.name).is_some()).unwrap_or((0, &NEGS))
}

#[derive(Clone, Default)]
pub struct Leftover {
    /// Whether the resource is proven to be this cluster's.
    pub is_proven: bool,
    /// Whether GKE made it, and nothing shows that another cluster or Service uses it too.
    is_gkes_alone: bool,
    service: Option<String>,
    /// For a backend service: its groups that are, or may be, this cluster's.
    groups: Vec<Link>,
    /// For a NEG: when it was made, which tells it from a later NEG of the same name.
    created: Option<Timestamp>,
}

#[derive(Clone, Default)]
pub struct Leftovers(pub BTreeMap<Link, Leftover>);

impl Leftover {
    /// Whether a backend service that still exists no longer counts. One that other clusters share,
    /// or that a user made, is never deleted, so it is enough that our groups have left it.
    pub fn has_dropped_our_groups(&self, backend: &BackendService) -> bool {
        let is_gkes = is_generated(&backend.name) || backend.name.starts_with(MULTI_CLUSTER);
        let stays = !is_gkes || backend.groups().next().is_some();
        let has_ours = backend.groups().any(|group| self.groups.contains(group));
        stays && !self.groups.is_empty() && !has_ours
    }

    /// Whether GKE made the candidate's part or backend service, and for this cluster only.
    fn is_made_by_gke_for_us(&self, candidate: &Candidate, inventory: &Inventory) -> bool {
        if let Some(part) = &candidate.part {
            // A firewall rule with several target tags also applies to other machines.
            let may_be_shared = part.tags.len() > 1 || part.link.name().starts_with(MULTI_CLUSTER);
            return candidate.is_gkes() && !may_be_shared;
        }
        let Some(backend) = &candidate.backend else { return false };
        let is_described = inventory.listings.backends.description(backend).is_some();
        let has_only_our_groups = backend.groups().all(|group| self.groups.contains(group));
        (is_generated(&backend.name) || is_described) && has_only_our_groups
    }
}

impl Leftovers {
    /// The leftovers that this pass's listings show: all that is ours, or may be. One finding can
    /// give two leftovers, a backend service and its NEG.
    pub fn listed_in(inventory: &Inventory) -> Self {
        let is_others = |found: &&Finding| matches!(found.owner, Owner::Theirs(_) | Owner::Partly);
        let shared: HashSet<&Link> =
            inventory.findings.iter().filter(is_others).filter_map(link_of).collect();
        let rules_are_proven = proves_rules_by_name(inventory);
        let mut left = Self::default();
        for found in inventory.ours().chain(inventory.unproven()) {
            if let Some(link) = link_of(found) {
                // A backend service has one finding for each of its groups, and they add up here.
                let leftover = left.0.entry(link.clone()).or_default();
                let is_a_proven_rule = rules_are_proven && link.get(FIREWALLS.name).is_some();
                leftover.is_proven |= found.verdict == Verdict::Ours || is_a_proven_rule;
                leftover.service = found.candidate.service.clone();
                if found.candidate.part.is_none() {
                    leftover.groups.extend(found.candidate.group.iter().map(|it| it.link.clone()));
                }
                leftover.is_gkes_alone = !shared.contains(link)
                    && leftover.is_made_by_gke_for_us(&found.candidate, inventory);
            }
            left.0.extend(leftover_neg(found, inventory));
        }
        left
    }

    /// Adds a Gateway's firewall rule. It has no node tag, but its name shows that it is the
    /// cluster's.
    pub fn add_gateway_rule(&mut self, rule: &Link) {
        let leftover = Leftover { is_proven: true, is_gkes_alone: true, ..Leftover::default() };
        self.0.insert(rule.clone(), leftover);
    }

    /// What GKE is proven to have made for this cluster alone.
    pub fn safe_to_delete(&self) -> BTreeSet<Link> {
        let safe = self.0.iter().filter(|(_, it)| it.is_proven && it.is_gkes_alone);
        safe.map(|(link, _)| link.clone()).collect()
    }

    /// Merges this pass's `listed` leftovers into those of earlier passes. A listing can leave a
    /// resource out, so a missing one is kept until a direct read shows that it is gone, or a
    /// verdict that it is not ours.
    pub fn remember(&mut self, inventory: &Inventory, listed: &Self) {
        for Finding { candidate, verdict, .. } in &inventory.findings {
            let backend = candidate.backend.as_ref().map(|backend| &backend.self_link);
            let other =
                candidate.part.as_ref().map(|it| &it.link).or(candidate.neg().map(|it| &it.link));
            for link in backend.into_iter().chain(other) {
                let Some(known) = self.0.get(link) else { continue };
                let is_namesake = candidate.neg().is_some_and(|neg| {
                    neg.link == *link && known.created.is_some_and(|it| Some(it) != neg.created)
                });
                let is_let_go = match verdict {
                    Verdict::Theirs(_) => !known.is_proven || is_namesake,
                    // A resource that GKE did not make counts only while it is on the cluster's
                    // nodes.
                    Verdict::Differs => !candidate.is_gkes() && candidate.part.is_none(),
                    Verdict::Ours | Verdict::Unproven(_) => false,
                };
                if is_let_go {
                    self.0.remove(link);
                }
            }
        }
        for (link, leftover) in &listed.0 {
            let known = self.0.entry(link.clone()).or_default();
            let was_proven = known.is_proven && known.created == leftover.created;
            *known = Leftover { is_proven: was_proven || leftover.is_proven, ..leftover.clone() };
        }
    }

    /// Keeps the leftovers that are `listed`, and at most `max` others.
    pub fn forget_unlisted_beyond(&mut self, max: usize, listed: &Self) {
        let unlisted = self.0.keys().filter(|link| !listed.0.contains_key(link));
        for link in Vec::from_iter(unlisted.skip(max).cloned()) {
            self.0.remove(&link);
        }
    }

    pub fn first(&self) -> Self {
        Self(self.0.iter().take(1).map(|(link, it)| (link.clone(), it.clone())).collect())
    }

    /// A short description for the message of a waiting target.
    pub fn outline(&self) -> String {
        let services = BTreeSet::from_iter(self.0.values().filter_map(|it| it.service.as_ref()));
        match services.len() {
            0..=MAX_SERVICES_IN_FULL => format!("still there: {}", self.describe()),
            count => format!("{count} Services remain: {}", list(services)),
        }
    }

    /// Names the leftovers in the order in which they can be deleted. Groups of one name in several
    /// zones are one item.
    pub fn describe(&self) -> String {
        let mut places: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
        for (link, leftover) in &self.0 {
            let place = link.location().unwrap_or("global");
            let (order, sort) = sort_of(link);
            let item = (order, sort.noun, link.name(), leftover.is_proven);
            places.entry(item).or_default().insert(place);
        }
        list(places.into_iter().map(|((_, noun, name, is_proven), places)| {
            let doubt = if is_proven { "" } else { "; owner unproven" };
            format!("{noun} {name} ({}{doubt})", join(places, ", "))
        }))
    }
}

/// The finding's NEG, if the target must wait for it. Compute deletes no NEG that is in use, so
/// waiting is pointless while a backend service that the target leaves out uses the NEG.
fn leftover_neg(found: &Finding, inventory: &Inventory) -> Option<(Link, Leftover)> {
    let neg = found.candidate.neg().filter(|_| found.candidate.part.is_none())?;
    let users = inventory.listings.backends.using(&neg.link);
    // The controller may have adopted a NEG that a user made. Only its name tells.
    let is_gkes_alone = !matches!(neg.creator, Creator::Named(_)) || is_generated(neg.link.name());
    let is_proven = found.verdict == Verdict::Ours;
    let (service, created) = (found.candidate.service.clone(), neg.created);
    let leftover = Leftover { is_proven, is_gkes_alone, service, groups: Vec::new(), created };
    users.iter().all(|user| inventory.search.fits(user)).then(|| (neg.link.clone(), leftover))
}

/// The part or the backend service that a finding is about. `None`: it is about a NEG alone.
fn link_of(Finding { candidate, .. }: &Finding) -> Option<&Link> {
    let backend = candidate.backend.as_ref().map(|backend| &backend.self_link);
    candidate.part.as_ref().map(|part| &part.link).or(backend)
}

/// Whether the name in a firewall rule's tag proves that the rule is the cluster's. For a deleted
/// cluster that this run never saw, there is no other evidence.
///
/// It is proof if the project's clusters were listed, so that a running cluster's tags are ruled
/// out, and if the `-vms` rule that GKE deletes with a cluster is gone. Otherwise a cluster of the
/// same name may still run on this network, in another project.
fn proves_rules_by_name(inventory: &Inventory) -> bool {
    let may_still_run =
        inventory.unproven().filter_map(link_of).any(|it| it.name().ends_with("-vms"));
    matches!(inventory.evidence.home, Home::Deleted(None))
        && matches!(inventory.clusters_listed, Some(Ok(())))
        && !may_still_run
}
