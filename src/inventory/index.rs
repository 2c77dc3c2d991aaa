//! A project's NEGs and backend services, indexed so that each target's search is cheap.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::{self, Display};
use std::rc::Rc;

use jiff::Timestamp;

use super::labels::{self, Described, Serves};
use crate::google::api::Link;
use crate::google::api::compute::{BackendService, NetworkEndpointGroup};
use crate::google::api::listing::Gaps;

/// Who made a group, according to its description or name. Groups with the same creator are proven
/// together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Creator {
    /// The `cluster-uid` in a NEG's description.
    Cluster(String),
    /// The id in the generated name of a NEG without a description.
    Controller(String),
    /// The group has only its name, which is the same in every zone.
    Named(String),
}

impl Display for Creator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(uid) => write!(f, "cluster_uid {uid}"),
            Self::Controller(id) => write!(f, "k8s1-{id}"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

/// A zonal NEG or instance group, or a target pool.
pub struct Group {
    pub link: Link,
    pub creator: Creator,
    pub created: Option<Timestamp>,
    /// Empty if the network is not known.
    pub network: Link,
    pub serves: Option<Serves>,
    /// The Service in a NEG's newer description, which has no port and no `cluster-uid`.
    pub refers_to: Option<String>,
    /// Whether this is a NEG of nodes instead of Pods, as a passthrough load balancer uses.
    pub is_of_nodes: bool,
    /// Only a hint: a NEG with endpoints has been seen to report none.
    pub reports_endpoints: bool,
    /// Set for a target pool, whose listing includes its members. Other groups need a request.
    pub members: Option<Rc<Vec<String>>>,
}

impl Group {
    /// A group that is known only because a backend service links to it.
    pub fn by_name(link: &Link) -> Self {
        Self {
            link: link.clone(),
            creator: Creator::Named(link.name().to_owned()),
            created: None,
            network: Link::default(),
            serves: None,
            refers_to: None,
            is_of_nodes: false,
            reports_endpoints: false,
            members: None,
        }
    }

    pub fn service(&self) -> Option<&String> {
        self.serves.as_ref().map(|serves| &serves.service).or(self.refers_to.as_ref())
    }

    /// Whether it is a node pool's own instance group, on which anybody may make a backend service.
    pub fn is_node_pool_group(&self) -> bool {
        let name = self.link.get("instanceGroups").unwrap_or_default();
        (name.starts_with("gke-") || name.starts_with("gk3-")) && name.ends_with("-grp")
    }

    /// Whether its name or its description says that GKE made it.
    pub fn is_gkes(&self) -> bool {
        let is_generated = |start: &&str| self.link.name().starts_with(start);
        self.service().is_some() || ["k8s-ig", "k8s1-", "k8s2-"].iter().any(is_generated)
    }
}

#[derive(Default)]
pub struct Negs {
    /// The project as the config gives it, which may be a number.
    pub project: String,
    pub gaps: Gaps,
    pub by_link: BTreeMap<Link, Rc<Group>>,
    pub by_service: HashMap<String, Vec<Rc<Group>>>,
    /// By `cluster-uid`. NEGs that report endpoints come first, because they make the best samples.
    pub by_cluster: BTreeMap<String, Vec<Rc<Group>>>,
    /// The NEGs of Pods that have no description, or one without a `cluster-uid`.
    pub undescribed: Vec<Rc<Group>>,
    /// The NEGs that hold nothing of a cluster's, such as Cloud Run's. They are in no other index.
    pub others: HashSet<Link>,
}

impl Negs {
    pub fn insert(&mut self, listed: NetworkEndpointGroup) {
        let is_of_nodes = match listed.network_endpoint_type.as_str() {
            "GCE_VM_IP_PORT" => false,
            "GCE_VM_IP" => true,
            _ => {
                self.others.insert(listed.self_link);
                return;
            }
        };
        let mut neg = Group {
            created: listed.creation_timestamp.parse().ok(),
            network: listed.network,
            serves: labels::neg_description(&listed.description),
            refers_to: labels::newer_neg_description(&listed.description),
            is_of_nodes,
            reports_endpoints: listed.size > 0,
            ..Group::by_name(&listed.self_link)
        };
        if let Some(serves) = &neg.serves {
            neg.creator = Creator::Cluster(serves.cluster_uid.clone());
        } else if let Some(id) = labels::controller(neg.link.name()) {
            neg.creator = Creator::Controller(id.to_owned());
        }
        // A listing that changes between pages can repeat an item, so the other indexes are built
        // afterwards, by `index`.
        self.by_link.insert(listed.self_link, Rc::new(neg));
    }

    pub fn index(&mut self) {
        for neg in self.by_link.values() {
            if let Some(service) = neg.service() {
                self.by_service.entry(service.clone()).or_default().push(neg.clone());
            }
            match &neg.creator {
                Creator::Cluster(uid) => {
                    self.by_cluster.entry(uid.clone()).or_default().push(neg.clone());
                }
                _ if neg.is_of_nodes => {}
                _ => self.undescribed.push(neg.clone()),
            }
        }
        for negs in self.by_cluster.values_mut() {
            negs.sort_by_key(|neg| !neg.reports_endpoints);
        }
    }

    /// Whether `link` is a zonal NEG of this project that the listing lacks.
    pub fn should_have(&self, link: &Link) -> bool {
        let listed_project = self.by_link.keys().next().map(Link::project);
        let is_here = link.project() == self.project || listed_project == Some(link.project());
        let is_listed = self.by_link.contains_key(link) || self.others.contains(link);
        link.is_neg() && !link.zone().is_empty() && is_here && !is_listed
    }

    /// A backend service's group, with what this listing knows of it.
    pub fn group(&self, link: &Link) -> Rc<Group> {
        self.by_link.get(link).cloned().unwrap_or_else(|| Rc::new(Group::by_name(link)))
    }

    pub fn of_service(&self, service: &str) -> &[Rc<Group>] {
        self.by_service.get(service).map_or(&[], Vec::as_slice)
    }
}

#[derive(Default)]
pub struct Backends {
    pub gaps: Gaps,
    pub by_name: BTreeMap<String, Vec<Rc<BackendService>>>,
    pub by_service: HashMap<String, Vec<Rc<BackendService>>>,
    by_neg: HashMap<Link, Vec<Rc<BackendService>>>,
    /// By the backend service's id.
    descriptions: HashMap<String, Described>,
}

impl Backends {
    pub fn insert(&mut self, mut backend: BackendService) {
        if self.named(&backend.name).iter().any(|known| known.id == backend.id) {
            return;
        }
        let description = std::mem::take(&mut backend.description);
        let backend = Rc::new(backend);
        for group in backend.groups().filter(|group| group.is_neg()) {
            self.by_neg.entry(group.clone()).or_default().push(backend.clone());
        }
        if let Some(described) = labels::backend_description(&description) {
            self.by_service.entry(described.service.clone()).or_default().push(backend.clone());
            self.descriptions.insert(backend.id.clone(), described);
        }
        self.by_name.entry(backend.name.clone()).or_default().push(backend);
    }

    pub fn named(&self, name: &str) -> &[Rc<BackendService>] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether every backend service here is also in `earlier`, with the same id and groups.
    pub fn has_nothing_new_since(&self, earlier: &Self) -> bool {
        self.by_name.values().flatten().all(|now| {
            let mut namesakes = earlier.named(&now.name).iter();
            namesakes.any(|then| then.id == now.id && then.groups().eq(now.groups()))
        })
    }

    pub fn using(&self, neg: &Link) -> &[Rc<BackendService>] {
        self.by_neg.get(neg).map_or(&[], Vec::as_slice)
    }

    /// The backend services whose description names this Service, in whichever cluster.
    pub fn described_as(&self, service: &str) -> &[Rc<BackendService>] {
        self.by_service.get(service).map_or(&[], Vec::as_slice)
    }

    pub fn description(&self, backend: &BackendService) -> Option<&Described> {
        self.descriptions.get(&backend.id)
    }
}
