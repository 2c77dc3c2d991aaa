//! What all the targets of a run share: the API, the round's reads, and the few facts that last.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;
use std::rc::Rc;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::candidates::Candidate;
use super::frontends::Frontends;
use super::index::{Backends, Negs};
use super::routing::{Routing, UrlMaps};
use crate::google::api::Api;
use crate::google::api::app::Answer;
use crate::google::api::certificate_manager::{ManagerCertificate, MapEntry};
use crate::google::api::cluster::{Cluster, ClusterPath};
use crate::google::api::compute::{BackendService, Health, Listed, NetworkEndpointGroup};
use crate::google::api::container::{Clusters, Operations};
use crate::google::api::frontends::{Certificate, ForwardingRule, Proxy};
use crate::google::api::iap::Policy;
use crate::google::api::kubernetes::{ControlPlane, Object, Reach};
use crate::google::api::listing::Gaps;
use crate::google::api::networks::Network;
use crate::google::api::resource_manager::{Container, CustomRole};
use crate::google::error::Result;
use crate::round::Rounds;
use crate::round::shared::{Freshness, Shared};
use crate::values::scope::{ClusterQuery, Place, Scope};

pub struct Cloud {
    pub api: Api,
    /// The same API, whose requests keep to the budget for waiting.
    pub waiting_api: Api,
    pub rounds: Rounds,
    /// False for `plan`, `list` and `--timeout 0`, which do not wait for what is not there yet.
    pub waits: bool,
    /// Set in the Action's post step, whose clusters are where its main step found them.
    pub locations_are_known: Cell<bool>,
    /// The runner's public address. It is looked up only if a target uses `self`.
    pub own_address: Cell<Option<Ipv4Addr>>,
    pub reads: Reads,
    pub known: RefCell<Known>,
}

/// Every sort of read that targets share. Each is dropped when its round ends.
#[derive(Default)]
pub struct Reads {
    pub own_project: Shared<String>,
    pub project_number: Shared<String>,

    pub cluster: Shared<Cluster>,
    pub clusters: Shared<Clusters>,
    /// With the time at which the listing came back.
    pub operations: Shared<(Operations, Instant)>,
    pub network: Shared<Network>,

    pub negs: Shared<Negs>,
    pub backends: Shared<Backends>,
    pub members: Shared<Vec<String>>,
    pub url_maps: Shared<UrlMaps>,
    pub frontends: Shared<Frontends>,
    /// Target pools or instance groups.
    pub parts: Shared<(Vec<Candidate>, Gaps)>,
    pub firewalls: Shared<Vec<Listed>>,

    pub backend: Shared<BackendService>,
    pub neg: Shared<NetworkEndpointGroup>,
    pub routing: Shared<Routing>,
    pub proxy: Shared<Proxy>,
    pub forwarding_rule: Shared<ForwardingRule>,
    pub certificate: Shared<Certificate>,
    pub health_check: Shared<Map<String, Value>>,
    pub health: Shared<Health>,
    /// A direct read that only asks whether the resource exists.
    pub existence: Shared<IgnoredAny>,

    pub map_entries: Shared<Vec<MapEntry>>,
    pub manager_certificate: Shared<ManagerCertificate>,
    pub app_answer: Shared<Answer>,

    pub policy: Shared<Policy>,
    pub ancestors: Shared<Vec<Container>>,
    pub custom_role: Shared<CustomRole>,

    pub reach: Shared<Reach>,
    pub control_plane: Shared<ControlPlane>,
    pub object: Shared<Option<Object>>,
    pub objects: Shared<Vec<Object>>,
    pub events: Shared<Vec<Value>>,
}

/// What outlives a round. Each field says why it cannot go stale.
#[derive(Default)]
pub struct Known {
    /// The credentials, and so their project, are chosen once.
    pub own_project: Option<Rc<String>>,
    /// By project. A project's number never changes.
    pub project_numbers: HashMap<String, Rc<String>>,
    /// By a cluster's identity. A `cluster-uid` never changes, and a recreated cluster has a new
    /// identity.
    pub cluster_uids: HashMap<String, String>,
    /// By a cluster's identity: the endpoint that proved its UID. Each use verifies the cluster's
    /// certificate again, so at worst it stops answering.
    pub control_planes: HashMap<String, ControlPlane>,
    /// Where a listing last showed each cluster. This only says where to make a direct read.
    pub cluster_paths: HashMap<ClusterQuery, ClusterPath>,
    /// The folders and roles that a warning has named as not checked. This only prevents repeats.
    pub named_as_unchecked: HashSet<String>,
    /// Makes the log say only once that Kubernetes is out of reach, however many targets wait.
    pub said_kubernetes_is_out_of_reach: bool,
    /// The names that were already checked for typos. This only limits the cost of hints.
    pub searched_for_typos: HashSet<String>,
}

impl Cloud {
    pub fn new(api: Api, waits: bool) -> Rc<Self> {
        Rc::new(Self {
            waiting_api: api.within_budget(),
            rounds: Rounds::new(&api.http.timing),
            api,
            waits,
            locations_are_known: Cell::new(false),
            own_address: Cell::new(None),
            reads: Reads::default(),
            known: RefCell::default(),
        })
    }

    pub async fn place(&self, scope: &Scope) -> Result<Place> {
        if scope.project.is_some() {
            return Ok(scope.offline_place());
        }
        Ok(scope.place(&self.credentials_project().await?))
    }

    async fn credentials_project(&self) -> Result<Rc<String>> {
        if let Some(project) = &self.known.borrow().own_project {
            return Ok(project.clone());
        }
        let Api { credentials, http, .. } = &self.api;
        // The token is fetched alongside, to save a round trip.
        let read =
            async { tokio::join!(credentials.own_project(http), credentials.token(http, None)).0 };
        let (round, since) = (self.rounds.number(), self.rounds.began());
        let freshness = Freshness { round, since, is_waiting: false };
        let project = self.reads.own_project.get("", freshness, Box::pin(read)).await?;
        self.known.borrow_mut().own_project = Some(project.clone());
        Ok(project)
    }

    pub fn proven_uid(&self, cluster: &Cluster) -> Option<String> {
        self.known.borrow().cluster_uids.get(&cluster.identity()).cloned()
    }

    pub fn prove_uid(&self, cluster: &Cluster, uid: &str) {
        self.known.borrow_mut().cluster_uids.insert(cluster.identity(), uid.to_owned());
    }
}
