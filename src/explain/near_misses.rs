//! Explains a search that has no match, from the inventory alone: what Compute has instead, which
//! names may be typos, and what would prove that a candidate belongs to the cluster.

use std::collections::BTreeSet;

use crate::inventory::judge::{Finding, Inventory, UNKNOWN_PORT, Verdict};
use crate::inventory::kubernetes::Kubernetes;
use crate::inventory::owners::Owner;
use crate::inventory::reader::Reader;
use crate::inventory::search::{Discovery, Wanted};
use crate::values::names::ObjectName;
use crate::values::text::{is_near, join, list};

const MAX_NAMED: usize = 5;
/// A search for similar names scans the whole project, so a run searches for only this many names.
const MAX_SEARCHES: usize = 16;

/// Names the candidates that belong to other clusters, and says what would prove the uncertain
/// ones.
pub fn owners(inventory: &Inventory) -> Vec<String> {
    // The other cluster's UID is not shown, or users would paste it into `cluster_uid` unchecked.
    let theirs = |found: &Finding| match &found.verdict {
        Verdict::Theirs(why) => Some(format!("{} is another cluster's: {why}", found.subject())),
        _ => None,
    };
    let theirs: BTreeSet<String> = inventory.findings.iter().filter_map(theirs).collect();
    let mut hints: Vec<String> = theirs.into_iter().take(MAX_NAMED).collect();
    if inventory.unproven().next().is_none() {
        return hints;
    }
    if let Kubernetes::Failed(error) = &inventory.kubernetes {
        hints.push(error.to_string());
    }
    if let Some(Err(error)) = &inventory.clusters_listed {
        hints.push(error.to_string());
    }
    if inventory.unproven().any(|found| found.verdict == Verdict::Unproven(UNKNOWN_PORT)) {
        let advice = "a named port needs the Kubernetes API or an Ingress that names it, as does a \
                      NEG whose description has no port";
        hints.push(advice.to_owned());
    }
    let lacks_proof =
        |found: &Finding| found.owner != Owner::Ours && found.candidate.group.is_some();
    if inventory.unproven().any(lacks_proof) {
        hints.push(proofs(inventory));
    }
    hints
}

fn proofs(Inventory { search, .. }: &Inventory) -> String {
    let route = if search.discovery == Discovery::Compute { " (`discovery: auto`)" } else { "" };
    let by_key = match search.wanted {
        Wanted::Negs => String::new(),
        _ => format!(", or {}", search.spelling.spell("cluster_uid")),
    };
    format!(
        "any of these proves it: a Pod behind one of the cluster's NEGs, if the cluster lists its \
         node pools; reading namespace kube-system through the Kubernetes API{route}{by_key}"
    )
}

/// Describes what exists in place of a match, such as another port or a similar name.
pub fn instead(reader: &Reader, inventory: &Inventory) -> Option<String> {
    let (search, findings) = (inventory.search, &inventory.findings);
    let may_be_ours = || findings.iter().filter(|found| !matches!(found.owner, Owner::Theirs(_)));
    let (mut backends, mut ports, mut passthroughs) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for found @ Finding { candidate, .. } in may_be_ours() {
        match (&candidate.backend, &candidate.port) {
            _ if candidate.is_passthrough => {
                passthroughs.insert(found.subject());
            }
            _ if matches!(found.verdict, Verdict::Unproven(_)) => {}
            (Some(mesh), _) if found.is_on_port && candidate.is_mesh() => {
                backends.insert(format!("{mesh}, which is a service mesh's and has no IAP"));
            }
            (Some(backend), _) if search.wanted == Wanted::Negs && candidate.neg().is_none() => {
                backends.insert(format!("{backend}, which uses instance groups"));
            }
            (Some(backend), _) if found.is_on_port => {
                backends.insert(backend.to_string());
            }
            (_, port) => {
                ports.extend(port.iter().filter(|_| !found.is_on_port).map(|it| it.to_string()))
            }
        }
    }
    let service = search.service.as_deref().unwrap_or("a Service");
    let mut near = Vec::new();
    if !passthroughs.is_empty() {
        near.push(passthrough(inventory, service, &list(passthroughs)));
    }
    if !backends.is_empty() {
        near.push(format!("there is backend service {}", list(backends)));
    }
    if !ports.is_empty() {
        near.push(format!("{service} has one on port {}", list(ports)));
    }
    if near.is_empty() && may_be_ours().next().is_none() {
        return lookalikes(reader, inventory);
    }
    (!near.is_empty()).then(|| join(near, "; "))
}

/// Describes the load balancer of a Service of type LoadBalancer. This is only a hint, since an
/// Ingress for the same Service may still appear.
fn passthrough(Inventory { search, .. }: &Inventory, service: &str, names: &str) -> String {
    let advice = match search.wanted {
        Wanted::Negs => String::new(),
        _ => format!("; {}, in place of `service`, finds it", search.spelling.spell("name")),
    };
    format!(
        "{service} has a passthrough load balancer ({names}), which leads to nodes, not to Pods, \
         and has no IAP{advice}"
    )
}

/// The Services or backend services whose names are similar to the one that was searched for.
pub fn lookalikes(reader: &Reader, inventory: &Inventory) -> Option<String> {
    let Inventory { search, listings, .. } = inventory;
    let given = search.service.as_deref().or(search.name.as_deref())?;
    let searched = &mut reader.cloud.known.borrow_mut().searched_for_typos;
    if searched.len() == MAX_SEARCHES && !searched.contains(given) {
        return None;
    }
    searched.insert(given.to_owned());
    let Some(service) = &search.service else {
        let names = listings.backends.by_name.keys().filter(|other| is_near(given, other));
        let names: BTreeSet<&String> = names.collect();
        return (!names.is_empty())
            .then(|| format!("there is {}", list(names.iter().take(MAX_NAMED))));
    };
    if let Some(near) = services_near(service, listings.negs.by_service.keys()) {
        return Some(format!("there is a NEG for {near}"));
    }
    // An Ingress on instance groups names its Service only in the backend service.
    let near = services_near(service, listings.backends.by_service.keys())?;
    Some(format!("there is a backend service for {near}"))
}

/// Lists the Services that `given` is most likely a typo for.
fn services_near<'a>(given: &ObjectName, all: impl Iterator<Item = &'a String>) -> Option<String> {
    let (namespace, name) = given.parts();
    let may_be_meant = |other: &&String| match other.split_once('/') {
        Some((its_namespace, its_name)) if its_name == name => its_namespace != namespace,
        Some(swapped) if swapped == (name, namespace) => true,
        // A name without a namespace is read as `default`, but any namespace may have been meant.
        Some((its_namespace, its_name)) => {
            [its_namespace, "default"].contains(&namespace) && is_near(name, its_name)
        }
        None => false,
    };
    let by_distance = |other: &'a String| (strsim::osa_distance(given, other), other);
    let near: BTreeSet<_> = all.filter(may_be_meant).map(by_distance).collect();
    (!near.is_empty()).then(|| list(near.iter().take(MAX_NAMED).map(|(_, other)| other)))
}
