//! Reads a search's Service, Ingress or Gateway from the Kubernetes API. Most searches need only
//! Compute, and come here when that leaves an owner or a port unproven.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;

use super::labels;
use super::reader::Reader;
use super::search::Search;
use crate::google::api::Link;
use crate::google::api::cluster::Cluster;
use crate::google::api::compute::BackendService;
use crate::google::api::kubernetes::{GATEWAY, INGRESS, Object, Resource, SERVICE};
use crate::google::error::{ApiError, Class, Result};
use crate::round::background::Background;
use crate::values::names::ObjectName;
use crate::values::text::split_list;

/// What the control plane has said. Under `NoAnswerYet`, no resource counts as absent.
pub enum Kubernetes {
    NotAsked,
    /// The request is running in the background.
    NoAnswerYet,
    Failed(ApiError),
    Answered(Objects),
}

impl Kubernetes {
    pub fn objects(&self) -> Option<&Objects> {
        match self {
            Self::Answered(objects) => Some(objects),
            _ => None,
        }
    }
}

#[derive(Clone, Default)]
pub struct Objects {
    pub service: Option<Rc<Service>>,
    pub load_balancer: Option<Rc<LoadBalancer>>,
    /// A message, if the cluster lacks an object that the search names.
    pub lacks: Option<String>,
}

pub struct Service {
    pub ports: Vec<ServicePort>,
    /// The NEG of each port, from the Service's annotation. People copy that annotation along with
    /// a manifest, so it tells a NEG's port but never proves its owner.
    pub neg_status: BTreeMap<u16, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServicePort {
    port: u16,
    name: Option<String>,
    pub node_port: Option<u16>,
}

/// The backend services that an Ingress or a Gateway lists as its own.
pub enum LoadBalancer {
    /// An internal and an external Ingress use the same names, so its class tells them apart.
    Ingress {
        names: Vec<String>,
        regional: bool,
    },
    Gateway(Vec<Link>),
}

impl Service {
    fn of(object: &Object) -> Rc<Self> {
        let status = object.annotation("cloud.google.com/neg-status").unwrap_or_default();
        let ports = Vec::deserialize(&object.spec["ports"]).unwrap_or_default();
        Rc::new(Self { ports, neg_status: labels::neg_status(status) })
    }

    pub fn port_numbers(&self) -> HashMap<String, u16> {
        self.ports.iter().filter_map(|port| Some((port.name.clone()?, port.port))).collect()
    }
}

impl LoadBalancer {
    fn of_ingress(ingress: &Object) -> Self {
        let listed = ingress.annotation("ingress.kubernetes.io/backends").unwrap_or_default();
        let class = ingress.annotation("kubernetes.io/ingress.class");
        let regional = matches!(class, Some("gce-internal" | "gce-regional-external"));
        Self::Ingress { names: labels::ingress_backends(listed), regional }
    }

    fn of_gateway(gateway: &Object) -> Self {
        let listed = gateway.annotation("networking.gke.io/backend-services").unwrap_or_default();
        Self::Gateway(split_list(listed).map(|path| path.to_owned().into()).collect())
    }

    pub fn includes(&self, backend: &BackendService) -> bool {
        match self {
            Self::Ingress { names, regional } => {
                names.contains(&backend.name) && *regional == backend.region().is_some()
            }
            Self::Gateway(links) => links
                .iter()
                .any(|link| link.name() == backend.name && link.get("regions") == backend.region()),
        }
    }
}

pub async fn object(
    reader: &Reader,
    cluster: &Cluster,
    resource: &Resource,
    name: &ObjectName,
) -> Result<Rc<Option<Object>>> {
    let plane = reader.connect(cluster).await?;
    let key = format!("{} {} {name}", cluster.identity(), resource.kind);
    reader.shared(|reads| &reads.object, &key, reader.api().object(&plane, resource, name)).await
}

/// The objects that a search names. Connecting also proves the cluster's UID.
pub async fn objects(reader: &Reader, cluster: &Cluster, search: &Search) -> Result<Objects> {
    reader.connect(cluster).await?;
    let mut objects = Objects::default();
    let service = search.service.as_ref().filter(|_| search.is_for_a_match());
    let named = [
        (SERVICE, service),
        (INGRESS, search.ingress.as_ref()),
        (GATEWAY, search.gateway.as_ref()),
    ];
    for (resource, name) in named {
        let Some(name) = name else { continue };
        let Some(object) = &*object(reader, cluster, &resource, name).await? else {
            objects.lacks =
                Some(format!("cluster {} has no {} {name}", cluster.name, resource.kind));
            break;
        };
        match resource.kind {
            "Service" => objects.service = Some(Service::of(object)),
            "Ingress" => objects.load_balancer = Some(Rc::new(LoadBalancer::of_ingress(object))),
            _ => objects.load_balancer = Some(Rc::new(LoadBalancer::of_gateway(object))),
        }
    }
    Ok(objects)
}

/// As `objects`, for a search that can go on without the control plane. The read runs in the
/// background unless it `is_urgent`.
pub async fn if_it_answers(
    reader: &Reader,
    cluster: &Rc<Cluster>,
    search: &Search,
    job: &Background<Objects>,
    is_urgent: bool,
) -> Result<Kubernetes> {
    let answer = if is_urgent {
        Some(objects(reader, cluster, search).await)
    } else {
        let (subject, cluster, search) = (cluster.identity(), cluster.clone(), search.clone());
        let read = async move |reader: Reader| objects(&reader, &cluster, &search).await;
        reader.in_background(job, &subject, Duration::ZERO, read).await
    };
    // Under `if_missing: skip`, a temporary error is retried. Otherwise the target could skip work
    // that Kubernetes would have shown.
    let will_answer = |error: &ApiError| matches!(error.class, Class::Broken | Class::RateLimited);
    match answer {
        Some(Ok(objects)) => Ok(Kubernetes::Answered(objects)),
        Some(Err(error)) if reader.skips_missing && will_answer(&error) => Err(error),
        Some(Err(error)) => Ok(Kubernetes::Failed(error)),
        None => Ok(Kubernetes::NoAnswerYet),
    }
}
