//! What is left of a Service's or a cluster's load balancers. No I/O.
//!
//! A resource counts as the cluster's until it is shown to be another's.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::google::api::Link;
use crate::google::api::compute::{
    BACKEND_SERVICES, BackendService, FIREWALLS, INSTANCE_GROUPS, NEGS, TARGET_POOLS,
};
use crate::google::api::frontends::URL_MAPS;
use crate::google::api::listing::Collection;
use crate::inventory::judge::{Finding, Inventory, Verdict};
use crate::values::text::{join, list};

/// In the order in which they can be deleted.
const SORTS: [Collection; 6] =
    [URL_MAPS, BACKEND_SERVICES, TARGET_POOLS, NEGS, INSTANCE_GROUPS, FIREWALLS];

/// Its place in that order, and its collection.
pub fn sort_of(link: &Link) -> (usize, &'static Collection) {
    let sorts: &'static [Collection] = &SORTS;
    sorts.iter().enumerate().find(|(_, sort)| link.get(sort.name).is_some()).unwrap_or((0, &NEGS))
}

#[derive(Clone, Default)]
pub struct Leftover {
    pub is_proven: bool,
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
        let generated = ["k8s1-", "k8s2-", "k8s-be-", "gkegw1-", "gkemcg1-"];
        let is_gkes = generated.iter().any(|it| backend.name.starts_with(it));
        let stays = !is_gkes || backend.groups().next().is_some();
        let has_ours = backend.groups().any(|group| self.groups.contains(group));
        stays && !self.groups.is_empty() && !has_ours
    }
}

impl Leftovers {
    pub fn listed_in(inventory: &Inventory) -> Self {
        let Inventory { search, listings, .. } = inventory;
        let mut left = Self::default();
        for Finding { candidate, verdict, .. } in inventory.ours().chain(inventory.unproven()) {
            let is_proven = *verdict == Verdict::Ours;
            if let Some(part) = &candidate.part {
                left.0.entry(part.link.clone()).or_default().is_proven |= is_proven;
                continue;
            }
            if let Some(backend) = &candidate.backend {
                let leftover = left.0.entry(backend.self_link.clone()).or_default();
                leftover.is_proven |= is_proven;
                leftover.groups.extend(candidate.group.iter().map(|group| group.link.clone()));
            }
            // A NEG stays for as long as a backend service that the target leaves out uses it.
            if let Some(neg) = candidate.neg()
                && listings.backends.using(&neg.link).iter().all(|user| search.fits(user))
            {
                let leftover = Leftover { is_proven, groups: Vec::new(), created: neg.created };
                left.0.insert(neg.link.clone(), leftover);
            }
        }
        left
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

    /// In the order in which they can be deleted. Groups of one name are one item.
    pub fn describe(&self) -> String {
        let mut places: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
        for (link, leftover) in &self.0 {
            let place = link.location().unwrap_or("global");
            let (order, sort) = sort_of(link);
            places
                .entry((order, sort.noun, link.name(), leftover.is_proven))
                .or_default()
                .insert(place);
        }
        list(places.into_iter().map(|((_, noun, name, is_proven), places)| {
            let doubt = if is_proven { "" } else { "; owner unproven" };
            format!("{noun} {name} ({}{doubt})", join(places, ", "))
        }))
    }
}
