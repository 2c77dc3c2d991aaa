//! Picks from the listings all that may belong to a Service, in whichever cluster. These are the
//! *candidates*, whose owners `owners` then decides. No I/O.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use jiff::Timestamp;

use super::index::{Backends, Group, Negs};
use super::labels;
use crate::google::api::Link;
use crate::google::api::compute::{BackendService, Listed};
use crate::values::names::{ObjectName, Port};

/// A group and one backend service that uses it, or either of them alone.
#[derive(Clone, Default)]
pub struct Candidate {
    pub group: Option<Rc<Group>>,
    pub backend: Option<Rc<BackendService>>,
    /// If set, the candidate is this part, and `group` is only evidence of its owner.
    pub part: Option<Rc<Part>>,
    pub service: Option<String>,
    /// `None` if the port is unknown, and for a passthrough load balancer, which serves all ports.
    pub port: Option<Port>,
    pub is_passthrough: bool,
}

/// A target pool, an instance group, a firewall rule, or a Gateway's URL map or backend service.
pub struct Part {
    pub link: Link,
    pub created: Option<Timestamp>,
    /// A firewall rule's targets.
    pub tags: Vec<String>,
    /// The cluster that a URL map's description names.
    pub cluster: Option<Link>,
}

impl Candidate {
    pub fn of_part(listed: &Listed) -> Self {
        let part = Part {
            link: listed.self_link.clone(),
            created: listed.creation_timestamp.parse().ok(),
            tags: listed.target_tags.clone(),
            cluster: None,
        };
        let service = labels::backend_description(&listed.description).map(|it| it.service);
        Self { part: Some(Rc::new(part)), service, ..Self::default() }
    }

    /// Its NEG, if it has one.
    pub fn neg(&self) -> Option<&Rc<Group>> {
        self.group.as_ref().filter(|group| group.link.is_neg())
    }

    pub fn is_mesh(&self) -> bool {
        self.backend.as_ref().is_some_and(|backend| backend.is_mesh())
    }

    /// Whether the candidate leads to a cluster's workloads, even if it was made by hand.
    pub fn is_an_app(&self) -> bool {
        self.is_gkes() || self.group.as_ref().is_some_and(|group| group.is_node_pool_group())
    }

    pub fn is_gkes(&self) -> bool {
        self.service.is_some() || self.group.as_ref().is_none_or(|group| group.is_gkes())
    }
}

#[derive(Clone)]
pub struct Listings {
    pub negs: Rc<Negs>,
    pub backends: Rc<Backends>,
}

impl Listings {
    /// `stated` is the wanted port's number, and `neg_status` the Service's own list of its NEGs.
    pub fn of_service(
        &self,
        service: &ObjectName,
        stated: Option<u16>,
        neg_status: &BTreeMap<u16, String>,
    ) -> Vec<Candidate> {
        let mut negs = BTreeMap::new();
        for neg in self.negs.of_service(service) {
            negs.insert(&neg.link, (neg, neg.serves.as_ref().map(|serves| serves.port)));
        }
        // The hash in a name cannot be checked without the port. A shortened name that could be
        // this Service's is then kept as a candidate.
        let lacks_port = stated.is_none() && neg_status.is_empty();
        let words: [&str; 2] = service.parts().into();
        for neg in &self.negs.undescribed {
            let name = neg.link.name();
            let in_status = neg_status.iter().find(|(_, listed)| *listed == name);
            let in_name = labels::generated_port(name, service, stated);
            if let Some(port) = in_name.or(in_status.map(|(port, _)| *port)) {
                negs.insert(&neg.link, (neg, Some(port)));
            } else if lacks_port && neg.refers_to.is_none() && labels::is_cut_from(name, &words) {
                negs.insert(&neg.link, (neg, None));
            }
        }
        let mut candidates = Vec::new();
        for (neg, port) in negs.values() {
            candidates.extend(self.of_neg(neg, service, *port));
        }
        for backend in self.backends.described_as(service) {
            if !backend.groups().any(|link| negs.contains_key(link)) {
                candidates.extend(self.of_backend(backend));
            }
        }
        candidates
    }

    pub fn of_project(&self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for neg in self.negs.by_link.values() {
            if let Some(serves) = &neg.serves {
                candidates.extend(self.of_neg(neg, &serves.service, Some(serves.port)));
            }
        }
        let backend_id = |candidate: &Candidate| Some(candidate.backend.as_ref()?.id.clone());
        let covered: HashSet<String> = candidates.iter().filter_map(backend_id).collect();
        for backend in self.backends.by_name.values().flatten() {
            let is_news =
                |candidate: &Candidate| candidate.group.is_some() || !covered.contains(&backend.id);
            candidates.extend(self.of_backend(backend).into_iter().filter(is_news));
        }
        for neg in self.negs.by_link.values() {
            if neg.serves.is_none() && self.backends.using(&neg.link).is_empty() {
                let (group, service) = (Some(neg.clone()), neg.refers_to.clone());
                candidates.push(Candidate { group, service, ..Candidate::default() });
            }
        }
        candidates
    }

    pub fn of_name(&self, name: &str) -> Vec<Candidate> {
        let named = self.backends.named(name).iter().cloned();
        named.map(|backend| Candidate { backend: Some(backend), ..Candidate::default() }).collect()
    }

    fn of_neg(&self, neg: &Rc<Group>, service: &str, port: Option<u16>) -> Vec<Candidate> {
        let alone = Candidate {
            group: Some(neg.clone()),
            service: Some(service.to_owned()),
            port: port.filter(|_| !neg.is_of_nodes).map(Port::Number),
            is_passthrough: neg.is_of_nodes,
            ..Candidate::default()
        };
        let with =
            |user: &Rc<BackendService>| Candidate { backend: Some(user.clone()), ..alone.clone() };
        let used: Vec<Candidate> = self.backends.using(&neg.link).iter().map(with).collect();
        if used.is_empty() { vec![alone] } else { used }
    }

    /// A backend service's candidates, one for each group whose description names no port. GKE
    /// makes a backend service first and links its groups later, so one that has only a description
    /// is a candidate too.
    fn of_backend(&self, backend: &Rc<BackendService>) -> Vec<Candidate> {
        let described = self.backends.description(backend);
        let alone = Candidate {
            backend: Some(backend.clone()),
            service: described.map(|described| described.service.clone()),
            port: described.and_then(|described| described.port.clone()),
            is_passthrough: described.is_some_and(|described| described.port.is_none()),
            ..Candidate::default()
        };
        let mut candidates = Vec::new();
        for link in backend.groups() {
            let group = self.negs.group(link);
            let holds_machines = !link.zone().is_empty() && !self.negs.others.contains(link);
            let service = alone.service.as_ref().or(group.refers_to.as_ref()).cloned();
            let names_another = group.service().is_some_and(|own| Some(own) != service.as_ref());
            if holds_machines && group.serves.is_none() && !names_another {
                candidates.push(Candidate { group: Some(group), service, ..alone.clone() });
            }
        }
        if candidates.is_empty() && described.is_some() { vec![alone] } else { candidates }
    }
}
