//! What is left of a Service's or a cluster's load balancers. No I/O.
//!
//! A resource counts as the cluster's until it is shown to be another's.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use crate::google::api::Link;
use crate::google::api::compute::{
    BACKEND_SERVICES, BackendService, FIREWALLS, INSTANCE_GROUPS, NEGS, TARGET_POOLS,
};
use crate::google::api::frontends::URL_MAPS;
use crate::google::api::listing::Collection;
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

/// Its place in that order, and its collection.
pub fn sort_of(link: &Link) -> (usize, &'static Collection) {
    let sorts: &'static [Collection] = &SORTS;
    sorts.iter().enumerate().find(|(_, sort)| link.get(sort.name).is_some()).unwrap_or((0, &NEGS))
}

#[derive(Clone, Default)]
pub struct Leftover {
    pub is_proven: bool,
    /// Whether GKE made it, and nothing shows that another cluster or Service uses it too.
    is_gkes_alone: bool,
    service: Option<String>,
    /// Those of a backend service's groups that are not another cluster's.
    groups: Vec<Link>,
    /// A NEG's, which tells it from a later namesake.
    created: Option<Timestamp>,
}

#[derive(Clone, Default)]
pub struct Leftovers(pub BTreeMap<Link, Leftover>);

impl Leftover {
    /// One that other clusters share, or that a user made, stays once it has dropped our groups.
    pub fn has_left(&self, backend: &BackendService) -> bool {
        let is_gkes = is_generated(&backend.name) || backend.name.starts_with(MULTI_CLUSTER);
        let stays = !is_gkes || backend.groups().next().is_some();
        let has_ours = backend.groups().any(|group| self.groups.contains(group));
        stays && !self.groups.is_empty() && !has_ours
    }
}

impl Leftovers {
    pub fn listed_in(inventory: &Inventory) -> Self {
        let Inventory { search, listings, findings, .. } = inventory;
        let is_others = |found: &&Finding| matches!(found.owner, Owner::Theirs(_) | Owner::Partly);
        let shared =
            HashSet::<&Link>::from_iter(findings.iter().filter(is_others).filter_map(link_of));
        let rules_are_proven = proves_rules_by_name(inventory);
        let mut left = Self::default();
        for found @ Finding { candidate, verdict, .. } in
            inventory.ours().chain(inventory.unproven())
        {
            let is_proven = *verdict == Verdict::Ours;
            if let Some(link) = link_of(found) {
                let leftover = left.0.entry(link.clone()).or_default();
                leftover.is_proven |=
                    is_proven || rules_are_proven && link.get(FIREWALLS.name).is_some();
                leftover.service = candidate.service.clone();
                let is_gkes_alone = match (&candidate.part, &candidate.backend) {
                    (Some(part), _) => {
                        candidate.is_gkes()
                            && part.tags.len() <= 1
                            && !link.name().starts_with(MULTI_CLUSTER)
                    }
                    (None, backend) => {
                        leftover
                            .groups
                            .extend(candidate.group.iter().map(|group| group.link.clone()));
                        backend.as_ref().is_some_and(|backend| {
                            let is_described = listings.backends.description(backend).is_some();
                            (is_generated(&backend.name) || is_described)
                                && backend.groups().all(|group| leftover.groups.contains(group))
                        })
                    }
                };
                leftover.is_gkes_alone = is_gkes_alone && !shared.contains(link);
            }
            // A NEG stays for as long as a backend service that the target leaves out uses it.
            if let Some(neg) = candidate.neg().filter(|_| candidate.part.is_none())
                && listings.backends.using(&neg.link).iter().all(|user| search.fits(user))
            {
                // The controller may have adopted a NEG that a user made.
                let is_gkes_alone =
                    !matches!(neg.creator, Creator::Named(_)) || is_generated(neg.link.name());
                let (service, created) = (candidate.service.clone(), neg.created);
                let leftover =
                    Leftover { is_proven, is_gkes_alone, service, groups: Vec::new(), created };
                left.0.insert(neg.link.clone(), leftover);
            }
        }
        left
    }

    /// Adds a rule that has no tag, but is known by its name to be the cluster's.
    pub fn add_gateway_rule(&mut self, rule: &Link) {
        let leftover = Leftover { is_proven: true, is_gkes_alone: true, ..Leftover::default() };
        self.0.insert(rule.clone(), leftover);
    }

    /// What GKE is proven to have made for this cluster alone.
    pub fn safe_to_delete(&self) -> BTreeSet<Link> {
        let safe = self.0.iter().filter(|(_, it)| it.is_proven && it.is_gkes_alone);
        safe.map(|(link, _)| link.clone()).collect()
    }

    /// A listing can leave one out, so only a verdict or a direct read makes it forget.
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
                    // What was made by hand counts only while it is on the cluster's nodes.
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

    /// Keeps all that are `listed`, and at most `max` others.
    pub fn forget_unlisted_beyond(&mut self, max: usize, listed: &Self) {
        let unlisted = self.0.keys().filter(|link| !listed.0.contains_key(link));
        for link in Vec::from_iter(unlisted.skip(max).cloned()) {
            self.0.remove(&link);
        }
    }

    pub fn first(&self) -> Self {
        Self(self.0.iter().take(1).map(|(link, it)| (link.clone(), it.clone())).collect())
    }

    /// What a wait says of them.
    pub fn outline(&self) -> String {
        let services = BTreeSet::from_iter(self.0.values().filter_map(|it| it.service.as_ref()));
        match services.len() {
            0..=MAX_SERVICES_IN_FULL => format!("still there: {}", self.describe()),
            count => format!("{count} Services remain: {}", list(services)),
        }
    }

    /// In the order in which they can be deleted. Groups of one name are one item.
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

/// The part or the backend service that a finding is about. `None`: it is about a NEG alone.
fn link_of(Finding { candidate, .. }: &Finding) -> Option<&Link> {
    let backend = candidate.backend.as_ref().map(|backend| &backend.self_link);
    candidate.part.as_ref().map(|part| &part.link).or(backend)
}

/// A cluster that was never seen is known only by its name in a rule's tag. That is proof if no
/// listed cluster has the tag, and if the rule that GKE deletes with a cluster is gone. Otherwise a
/// namesake may still run, in another project on this network.
fn proves_rules_by_name(inventory: &Inventory) -> bool {
    let may_still_run =
        inventory.unproven().filter_map(link_of).any(|it| it.name().ends_with("-vms"));
    matches!(inventory.evidence.home, Home::Deleted(None))
        && matches!(inventory.clusters_listed, Some(Ok(())))
        && !may_still_run
}
