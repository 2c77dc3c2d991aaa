//! The `Inventory`: what one pass has read, and a verdict on each candidate. No I/O.
//!
//! A verdict combines the candidate's owner (`owners`) with whether it fits the search's port, name
//! and region. `gather` calls `judge` again after each read.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::candidates::{Candidate, Listings};
use super::index::Creator;
use super::kubernetes::{Kubernetes, Service};
use super::labels;
use super::owners::{Evidence, Home, Owner, Placement};
use super::parts::Parts;
use super::search::{Search, Wanted};
use crate::google::api::Link;
use crate::google::error::ApiError;
use crate::reason::Reason;
use crate::values::names::Port;

pub const UNKNOWN_PORT: &str = "its port cannot be compared with the wanted one";

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Ours,
    Unproven(&'static str),
    Theirs(String),
    /// The candidate is not what the search is for: its port, name, region or sort differs.
    Differs,
}

pub struct Finding {
    pub candidate: Candidate,
    pub owner: Owner,
    /// Whether the candidate is, or may be, of the wanted sort and port.
    pub is_on_port: bool,
    pub verdict: Verdict,
}

impl Finding {
    /// The candidate's name in a message.
    pub fn subject(&self) -> String {
        match (self.candidate.neg().map(|neg| neg.link.name()), &self.candidate.backend) {
            (Some(neg), Some(backend)) if neg != backend.name => {
                format!("NEG {neg} of backend service {backend}")
            }
            (None, Some(backend)) => format!("backend service {backend}"),
            (neg, _) => format!("NEG {}", neg.unwrap_or_default()),
        }
    }
}

/// One pass's listings, and what it has read since.
pub struct Inventory<'a> {
    pub search: &'a Search,
    pub listings: Listings,
    pub parts: Parts,
    pub evidence: Evidence,
    pub kubernetes: Kubernetes,
    /// `None` until the clusters are listed. An error says why some may be missing from `evidence`.
    pub clusters_listed: Option<Result<(), ApiError>>,
    /// The denial, if the caller may not read the members of groups.
    pub denial: Option<ApiError>,
    /// The groups whose members are not read again in this pass: they failed, or are being read
    /// in the background.
    pub set_aside: HashSet<Link>,
    /// Why a wildcard or `list` may have missed something. It works on what it has found meanwhile.
    pub incomplete: Option<ApiError>,
    pub findings: Vec<Finding>,
}

impl<'a> Inventory<'a> {
    pub fn new(search: &'a Search, listings: Listings, evidence: Evidence) -> Self {
        Self {
            search,
            listings,
            evidence,
            parts: Parts::default(),
            kubernetes: Kubernetes::NotAsked,
            clusters_listed: None,
            denial: None,
            set_aside: HashSet::new(),
            incomplete: None,
            findings: Vec::new(),
        }
    }

    pub fn service(&self) -> Option<&Service> {
        self.kubernetes.objects()?.service.as_deref()
    }

    /// Brings the findings up to date with what has been read.
    pub fn judge(&mut self) {
        self.evidence.weigh();
        let mut numbers = self.service().map(Service::port_numbers).unwrap_or_default();
        let mut candidates = self.candidates(&numbers);
        candidates.extend(self.parts.candidates.iter().cloned());
        candidates.extend(self.parts.rules.candidates.iter().cloned());
        let owners: Vec<Owner> =
            candidates.iter().map(|candidate| self.evidence.owner(candidate)).collect();
        // If an Ingress names a port, its backend service's description has the name and its NEG
        // has the number. That maps the name to the number without Kubernetes.
        let ours = candidates.iter().zip(&owners).filter(|(_, owner)| **owner == Owner::Ours);
        for (candidate, _) in ours {
            let described =
                candidate.backend.as_ref().and_then(|it| self.listings.backends.description(it));
            let named = described.and_then(|described| described.port.as_ref());
            if let (Some(Port::Name(name)), Some(Port::Number(number))) = (named, &candidate.port) {
                numbers.entry(name.to_string()).or_insert(*number);
            }
        }
        let wanted = self.search.port.as_ref().map(|port| numbered(port, &numbers));
        let findings = candidates.into_iter().zip(owners).map(|(mut candidate, owner)| {
            if self.search.service.is_some() {
                candidate.port = candidate.port.map(|port| numbered(&port, &numbers));
            }
            self.finding(candidate, owner, wanted.as_ref())
        });
        self.findings = findings.collect();
    }

    fn candidates(&self, numbers: &HashMap<String, u16>) -> Vec<Candidate> {
        match (&self.search.service, &self.search.name) {
            (Some(service), _) => {
                let stated = match self.search.port.as_ref().map(|port| numbered(port, numbers)) {
                    Some(Port::Number(number)) => Some(number),
                    _ => None,
                };
                let no_status = BTreeMap::new();
                let status = self.service().map_or(&no_status, |known| &known.neg_status);
                self.listings.of_service(service, stated, status)
            }
            (None, Some(name)) => self.listings.of_name(name),
            (None, None) => {
                let mut candidates = self.listings.of_project();
                candidates.retain(|candidate| self.may_cover(candidate));
                candidates
            }
        }
    }

    fn may_cover(&self, candidate: &Candidate) -> bool {
        match (&candidate.service, self.search.namespace(), candidate.neg()) {
            (None, Some(namespace), Some(neg)) => labels::may_be_in(neg.link.name(), namespace),
            (service, ..) => self.search.covers(service.as_deref()),
        }
    }

    /// Whether the candidate's Service is unknown, and its NEG's name fits a namespace in `except`.
    fn may_be_excepted(&self, candidate: &Candidate) -> bool {
        let Some(neg) = candidate.neg().filter(|_| candidate.service.is_none()) else {
            return false;
        };
        let mut namespaces = self.search.except.iter().filter_map(|item| item.namespace());
        namespaces.any(|namespace| labels::may_be_in(neg.link.name(), namespace))
    }

    fn finding(&self, candidate: Candidate, owner: Owner, wanted_port: Option<&Port>) -> Finding {
        let search = self.search;
        let lacks_iap = candidate.is_passthrough
            || candidate.backend.as_ref().is_some_and(|it| it.cannot_have_iap());
        let is_wanted_sort = match search.wanted {
            Wanted::AllBackendServices if search.wildcard.is_some() => {
                candidate.is_an_app() && !lacks_iap
            }
            Wanted::BackendServices | Wanted::AllBackendServices => !candidate.is_passthrough,
            Wanted::Negs => !candidate.is_passthrough && candidate.neg().is_some(),
            Wanted::Leftovers => true,
            Wanted::Rows => candidate.is_an_app(),
        };
        // `None` if the ports cannot be compared, as when one is a name and the other a number.
        let is_wanted_port = match (wanted_port, &candidate.port) {
            (_, None) if search.service.is_some() => None,
            (None, _) => Some(true),
            (Some(Port::Number(wanted)), Some(Port::Number(its))) => Some(wanted == its),
            (Some(Port::Name(wanted)), Some(Port::Name(its))) => Some(wanted == its),
            _ => None,
        };
        let is_on_port = is_wanted_sort && is_wanted_port != Some(false);
        let fits = candidate.backend.as_ref().is_none_or(|backend| search.fits(backend));
        let verdict = match &owner {
            _ if !is_on_port || !fits => Verdict::Differs,
            Owner::Theirs(why) => Verdict::Theirs(why.clone()),
            // A resource that GKE did not make counts only once it is proven to be on the cluster's
            // nodes. A search for many apps keeps it, since it may be on a node pool that is meant.
            Owner::Unproven(_) if !candidate.is_gkes() && !search.is_for_many_apps() => {
                Verdict::Differs
            }
            Owner::Unproven(why) => Verdict::Unproven(why),
            Owner::Partly => Verdict::Unproven("only some of its members are the cluster's nodes"),
            Owner::Ours if !search.is_for_a_match() => Verdict::Ours,
            Owner::Ours if candidate.service.is_none() && search.namespace().is_some() => {
                Verdict::Unproven("nothing tells its Service's namespace")
            }
            Owner::Ours if self.may_be_excepted(&candidate) => {
                Verdict::Unproven("nothing tells its Service, which may be under `except`")
            }
            Owner::Ours if is_wanted_port.is_none() => Verdict::Unproven(UNKNOWN_PORT),
            Owner::Ours if self.has_stale_node_port(&candidate) => {
                Verdict::Unproven("the Service no longer has its node port")
            }
            Owner::Ours => Verdict::Ours,
        };
        Finding { candidate, owner, is_on_port, verdict }
    }

    fn has_stale_node_port(&self, candidate: &Candidate) -> bool {
        let used = candidate.backend.as_ref().and_then(|backend| labels::node_port(&backend.name));
        let known = used.zip(self.service());
        known.is_some_and(|(used, service)| {
            service.ports.iter().all(|it| it.node_port != Some(used))
        })
    }

    pub fn unproven(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|found| matches!(found.verdict, Verdict::Unproven(_)))
    }

    pub fn ours(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|found| found.verdict == Verdict::Ours)
    }

    /// The config's `cluster_uid`, for as long as the named cluster's real UID is not known.
    pub fn unchecked_uid(&self) -> Option<&String> {
        let Evidence { home, given_uid, proven_uid, .. } = &self.evidence;
        given_uid.as_ref().filter(|_| matches!(home, Home::Present(_)) && proven_uid.is_none())
    }

    /// Refuses a `cluster_uid` that the evidence contradicts, or that a failed read left unchecked.
    pub fn require_credible_uid(&self) -> Result<(), Reason> {
        let Evidence { home, given_uid, proven_uid, placements, .. } = &self.evidence;
        let (Home::Present(cluster), Some(given)) = (home, given_uid) else { return Ok(()) };
        let name = &cluster.name;
        let but = match (proven_uid, placements.get(&Creator::Cluster(given.clone()))) {
            (Some(proven), _) if proven == given => return Ok(()),
            (Some(proven), _) => format!("cluster {name} has {proven}"),
            (None, Some(Placement::Elsewhere(other))) => {
                format!("its NEGs run on the nodes of cluster {}, not of {name}", other.name)
            }
            (None, _) => {
                let unlisted = self.clusters_listed.clone().and_then(Result::err);
                return self.denial.clone().or(unlisted).map_or(Ok(()), |error| Err(error.into()));
            }
        };
        Err(Reason::refused(format!("`cluster_uid` is {given}, but {but}"))
            .hint("Correct or remove it"))
    }
}

fn numbered(port: &Port, numbers: &HashMap<String, u16>) -> Port {
    match port {
        Port::Name(name) => numbers.get(&**name).map_or_else(|| port.clone(), |n| Port::Number(*n)),
        Port::Number(_) => port.clone(),
    }
}
