//! What a target, or `list`, asks to have found.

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
    /// The same, and the certainty that there is no other.
    AllBackendServices,
    Negs,
    /// Whatever could stand in the way of deleting the cluster.
    Leftovers,
    /// Whatever GKE made for a Service, for `list`.
    Rows,
}

#[derive(Clone)]
pub struct Wildcard {
    /// `None`: every one.
    pub namespace: Option<Name>,
}

/// With neither a Service nor a name, it is for the whole cluster or project.
#[derive(Clone, Default)]
pub struct Search {
    pub wanted: Wanted,
    pub service: Option<ObjectName>,
    /// In place of one Service.
    pub wildcard: Option<Wildcard>,
    /// What the wildcard leaves out.
    pub except: Vec<Exception>,
    pub port: Option<Port>,
    /// Whether several ports of the Service are no ambiguity.
    pub takes_every_port: bool,
    /// The backend service's.
    pub name: Option<Name>,
    /// The backend service's, or `global`.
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
    /// A name alone needs no proof, and ignores the cluster.
    pub fn is_by_name(&self) -> bool {
        self.service.is_none() && self.name.is_some()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.wildcard.as_ref()?.namespace.as_deref()
    }

    /// Whether it is for some Services only, and not for all that a cluster has. An app in `except`
    /// keeps what the cluster's load balancers share, such as the controller's instance groups.
    pub fn picks_services(&self) -> bool {
        self.service.is_some() || self.namespace().is_some() || !self.except.is_empty()
    }

    /// A part with no Service is shared by the cluster's load balancers, and goes with the last.
    pub fn covers_part(&self, service: Option<&str>) -> bool {
        if service.is_some() { self.covers(service) } else { !self.picks_services() }
    }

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

    /// Whether it is to act on one port of a Service, and not to take stock.
    pub fn is_for_a_match(&self) -> bool {
        !matches!(self.wanted, Wanted::Leftovers | Wanted::Rows)
    }

    /// Whether it is for many apps, of which one that cannot be read must not hold up the others.
    pub fn is_for_many_apps(&self) -> bool {
        self.wanted == Wanted::Rows || self.is_for_a_match() && self.wildcard.is_some()
    }

    /// Only a cluster's nodes and tag tell whose a target pool or a firewall rule is.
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
