//! Turns the inventory's findings into the entries of `list`: one for each pair of a Service port
//! and a backend service. `survey` then reads who is admitted to each.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use crate::google::api::cluster::ClusterPath;
use crate::google::api::compute::BackendService;
use crate::inventory::candidates::Candidate;
use crate::inventory::index::Creator;
use crate::inventory::judge::{Finding, Inventory, Verdict};

#[derive(Clone)]
pub struct Entry {
    /// `None` if the NEG has no description to name its Service.
    pub service: Option<String>,
    /// `None` if the NEG has no description, or for a passthrough load balancer, which serves all
    /// of a Service's ports.
    pub port: Option<String>,
    /// True if the NEG's description has no port, so that a target must give one to find it.
    pub needs_port: bool,
    pub backend: Option<Rc<BackendService>>,
    pub cluster: Option<ClusterPath>,
    /// Whether the entry is proven to belong to the given cluster. `None` if no cluster was given.
    pub is_proven: Option<bool>,
}

/// The sort key. Findings with equal keys share one entry.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Order<'a> {
    service: Option<&'a String>,
    /// The port's length is compared first, so that 80 sorts before 443.
    port: Option<(usize, String)>,
    backend: Option<(&'a String, &'a str, &'a String)>,
    /// Keeps apart two clusters' NEGs for one Service, unless a backend service uses both.
    creator: Option<&'a Creator>,
}

/// The sorted entries, without those that belong to another cluster.
pub fn entries(inventory: &Inventory) -> Vec<Entry> {
    let candidates = inventory.findings.iter().map(|found| &found.candidate);
    let used: HashSet<_> =
        candidates.filter(|it| shown_backend(it).is_some()).map(neg_name).collect();
    let mut entries = BTreeMap::new();
    for Finding { candidate, verdict, .. } in inventory.ours().chain(inventory.unproven()) {
        let backend = shown_backend(candidate);
        // A NEG without a backend service gets a row, unless the same NEG is in use in another
        // zone.
        let is_unused_neg = candidate.service.is_some()
            && !candidate.is_passthrough
            && !used.contains(&neg_name(candidate));
        if backend.is_none() && !is_unused_neg {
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
            // Proven findings come first, so one of them is enough to prove the entry.
            is_proven: inventory.evidence.is_needed().then_some(*verdict == Verdict::Ours),
        });
        entry.cluster = entry.cluster.take().or_else(|| inventory.evidence.cluster_of(candidate));
    }
    entries.into_values().collect()
}

fn shown_backend(candidate: &Candidate) -> Option<&Rc<BackendService>> {
    candidate.backend.as_ref().filter(|backend| !backend.is_mesh())
}

/// Identifies a Service port's NEGs across all zones.
fn neg_name(candidate: &Candidate) -> Option<(&Creator, &str)> {
    candidate.neg().map(|neg| (&neg.creator, neg.link.name()))
}
