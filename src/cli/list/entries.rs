//! The inventory's findings as the rows of `list`: one for each Service port and backend service.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use crate::google::api::cluster::ClusterPath;
use crate::google::api::compute::BackendService;
use crate::inventory::candidates::Candidate;
use crate::inventory::index::Creator;
use crate::inventory::judge::{Finding, Inventory, Verdict};

#[derive(Clone)]
pub struct Entry {
    /// `None`: its NEG has no description.
    pub service: Option<String>,
    /// `None`: likewise, or it has a passthrough load balancer, which takes all its ports.
    pub port: Option<String>,
    /// Whether a target must give the port to find it, since its NEG's description has none.
    pub needs_port: bool,
    pub backend: Option<Rc<BackendService>>,
    pub cluster: Option<ClusterPath>,
    /// `None`: no cluster is named.
    pub is_proven: Option<bool>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Order<'a> {
    service: Option<&'a String>,
    /// Its length comes first, so that numbers sort as numbers.
    port: Option<(usize, String)>,
    backend: Option<(&'a String, &'a str, &'a String)>,
    /// Two clusters' NEGs of one Service are two rows, unless one backend service has both.
    creator: Option<&'a Creator>,
}

/// Sorted, and without those that are another cluster's.
pub fn entries(inventory: &Inventory) -> Vec<Entry> {
    let candidates = inventory.findings.iter().map(|found| &found.candidate);
    let used: HashSet<_> =
        candidates.filter(|it| shown_backend(it).is_some()).map(neg_name).collect();
    let mut entries = BTreeMap::new();
    for Finding { candidate, verdict, .. } in inventory.ours().chain(inventory.unproven()) {
        let backend = shown_backend(candidate);
        // A new zone's NEG is no row of its own while it waits to be linked.
        let is_news = candidate.service.is_some()
            && !candidate.is_passthrough
            && !used.contains(&neg_name(candidate));
        if backend.is_none() && !is_news {
            continue;
        }
        let port = candidate.port.as_ref().map(|port| port.to_string());
        let order = Order {
            service: candidate.service.as_ref(),
            port: port.clone().map(|port| (port.len(), port)),
            backend: backend.map(|backend| (&backend.name, backend.scope(), &backend.id)),
            creator: candidate.neg().filter(|_| backend.is_none()).map(|neg| &neg.creator),
        };
        let entry = entries.entry(order).or_insert_with(|| Entry {
            service: candidate.service.clone(),
            port,
            needs_port: candidate.neg().is_some_and(|neg| neg.serves.is_none()),
            backend: backend.cloned(),
            cluster: None,
            // Those that are ours come first.
            is_proven: inventory.evidence.is_needed().then_some(*verdict == Verdict::Ours),
        });
        entry.cluster = entry.cluster.take().or_else(|| inventory.evidence.cluster_of(candidate));
    }
    entries.into_values().collect()
}

fn shown_backend(candidate: &Candidate) -> Option<&Rc<BackendService>> {
    candidate.backend.as_ref().filter(|backend| !backend.is_mesh())
}

/// The same in each zone.
fn neg_name(candidate: &Candidate) -> Option<(&Creator, &str)> {
    candidate.neg().map(|neg| (&neg.creator, neg.link.name()))
}
