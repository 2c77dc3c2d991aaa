//! What a target, or `list`, wants the inventory to find. A kind builds a `Search` from its keys.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Deserialize;

use super::labels::is_gkes_own;
use crate::google::api::compute::BackendService;
use crate::values::names::{ClusterUid, Exception, Name, ObjectName, Port, Region};
use crate::values::scope::Place;
use crate::values::variables::Spelling;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Discovery {
    /// Compute, then the Kubernetes API if Compute cannot settle it.
    #[default]
    Auto,
    /// The Kubernetes API must answer, and must show the Service.
    Kubernetes,
    /// Never contact the control plane.
    Compute,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Wanted {
    /// The backend services of a Service port that are proven ours.
    #[default]
    BackendServices,
    /// The same, but the unproven ones are reported too. A revocation must not miss any.
    AllBackendServices,
    Negs,
    /// Whatever could stand in the way of deleting the cluster.
    Leftovers,
    /// Whatever GKE made for a Service, for `list`.
    Rows,
}

#[derive(Clone)]
pub struct Wildcard {
    /// `None` means every namespace.
    pub namespace: Option<Name>,
}

/// A search with neither a Service nor a name is for the whole cluster or project.
#[derive(Clone, Default)]
pub struct Search {
    pub wanted: Wanted,
    pub service: Option<ObjectName>,
    /// Set instead of `service`, for `NAMESPACE/*` or `*/*`.
    pub wildcard: Option<Wildcard>,
    /// What the wildcard leaves out.
    pub except: Vec<Exception>,
    pub port: Option<Port>,
    /// If true, a Service with several ports matches on all of them, instead of being refused.
    pub takes_every_port: bool,
    /// The backend service's name.
    pub name: Option<Name>,
    /// The backend service's region, or `global`.
    pub region: Option<Region>,
    pub ingress: Option<ObjectName>,
    pub gateway: Option<ObjectName>,
    pub cluster_uid: Option<ClusterUid>,
    pub discovery: Discovery,
    /// Set by a search for NEGs that has no use for backend services.
    pub skips_backends: bool,
    pub spelling: Spelling,
}

impl Search {
    /// Whether the search gives only a backend service's name. That needs no proof of ownership,
    /// and ignores the cluster.
    pub fn is_by_name(&self) -> bool {
        self.service.is_none() && self.name.is_some()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.wildcard.as_ref()?.namespace.as_deref()
    }

    /// Whether the search is for some Services only, and not for all of a cluster's. That includes
    /// a search with `except`, because an excepted app keeps the shared parts alive, such as the
    /// controller's instance groups.
    pub fn picks_services(&self) -> bool {
        self.service.is_some() || self.namespace().is_some() || !self.except.is_empty()
    }

    /// Whether the search includes a part of this Service. A part with no Service is shared by the
    /// cluster's load balancers, so only a search for the whole cluster includes it.
    pub fn covers_part(&self, service: Option<&str>) -> bool {
        if service.is_some() { self.covers(service) } else { !self.picks_services() }
    }

    /// Whether the search includes this Service. `None` stands for a Service that is not known.
    pub fn covers(&self, service: Option<&str>) -> bool {
        let is_excepted = |service| self.except.iter().any(|item| item.has_service(service));
        // An excepted app keeps GKE's default backend alive, so `gone` cannot wait for that.
        let keeps_default_backend = self.wanted == Wanted::Leftovers && !self.except.is_empty();
        match (self.service.as_deref(), self.namespace()) {
            _ if service.is_some_and(is_excepted) => false,
            _ if keeps_default_backend && service.is_some_and(is_gkes_own) => false,
            (Some(wanted), _) => service == Some(wanted),
            (None, Some(namespace)) => {
                service.and_then(|it| it.split('/').next()) == Some(namespace)
            }
            (None, None) => true,
        }
    }

    /// Whether the search picks resources to act on. `gone` and `list` only report what exists.
    pub fn is_for_a_match(&self) -> bool {
        !matches!(self.wanted, Wanted::Leftovers | Wanted::Rows)
    }

    /// Whether the search is for many apps. One app that cannot be read must then not delay the
    /// rest.
    pub fn is_for_many_apps(&self) -> bool {
        self.wanted == Wanted::Rows || self.is_for_a_match() && self.wildcard.is_some()
    }

    /// Whether `parts` must be listed. That needs a cluster, because only its nodes and their tag
    /// tell who owns a target pool or a firewall rule.
    pub fn wants_parts(&self, place: &Place) -> bool {
        self.wanted == Wanted::Leftovers && place.cluster.is_some() && self.name.is_none()
    }

    pub fn needs_kubernetes(&self) -> bool {
        self.discovery == Discovery::Kubernetes || self.ingress.is_some() || self.gateway.is_some()
    }

    pub fn fits(&self, backend: &BackendService) -> bool {
        self.name.as_deref().is_none_or(|name| name == backend.name)
            && self.region.as_deref().is_none_or(|region| region == backend.scope())
            && !self.except.iter().any(|item| item.has_backend_service(&backend.name))
    }

    /// The keys that pick among a Service's backend services, as they would be written.
    pub fn narrowing(&self) -> Vec<String> {
        let keys = [
            ("name", self.name.as_deref()),
            ("region", self.region.as_deref()),
            ("ingress", self.ingress.as_deref()),
            ("gateway", self.gateway.as_deref()),
        ];
        keys.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}", value?))).collect()
    }

    pub fn service_and_port(&self) -> String {
        if self.wildcard.is_some() {
            return format!("{}/*", self.namespace().unwrap_or("*"));
        }
        let service = self.service.as_deref().unwrap_or("the backend service");
        self.port.as_ref().map_or(service.to_owned(), |port| format!("{service}:{port}"))
    }
}

impl Display for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.service_and_port())?;
        self.narrowing().iter().try_for_each(|key| write!(f, " ({key})"))
    }
}
