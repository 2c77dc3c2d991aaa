//! The parts of a GKE cluster that gke-latch reads. `container` makes the requests. GKE leaves most
//! false and empty values out of its replies, so every field has a default.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Link;
use crate::values::address::Cidr;
use crate::values::scope::{ClusterQuery, Place};

/// The field mask for a cluster. It also keeps a legacy cluster's client key out of the reply.
pub const FIELDS: &str = "name,id,location,locations,status,statusMessage,conditions/message,\
    createTime,etag,endpoint,networkConfig/network,privateClusterConfig,\
    controlPlaneEndpointsConfig,masterAuthorizedNetworksConfig,masterAuth/clusterCaCertificate,\
    addonsConfig/httpLoadBalancing,autopilot/enabled,autoscaling/enableNodeAutoprovisioning,\
    nodePoolAutoConfig/networkTags,fleet/membership,\
    nodePools(name,status,etag,locations,config/tags,autoscaling/autoprovisioned,\
    instanceGroupUrls)";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterPath {
    pub project: String,
    pub location: String,
    pub name: String,
}

impl Display for ClusterPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "projects/{}/locations/{}/clusters/{}", self.project, self.location, self.name)
    }
}

/// Fields of type `Value` are read through the methods below.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Cluster {
    /// The project as it was given in the request, since the reply does not name it.
    #[serde(skip)]
    pub project: String,
    /// Google's time when it was read.
    #[serde(skip)]
    pub read_at: Option<Timestamp>,
    pub name: String,
    id: String,
    pub location: String,
    locations: Vec<String>,
    addons_config: Value,
    pub status: String,
    status_message: String,
    conditions: Vec<Value>,
    create_time: String,
    pub etag: Option<String>,
    endpoint: String,
    network_config: NetworkConfig,
    private_cluster_config: Value,
    control_plane_endpoints_config: ControlPlane,
    master_authorized_networks_config: AuthorizedNetworks,
    master_auth: Value,
    autopilot: Value,
    fleet: Value,
    autoscaling: Value,
    node_pool_auto_config: AutoConfig,
    pub node_pools: Vec<NodePool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NetworkConfig {
    network: Link,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ControlPlane {
    ip_endpoints_config: Option<IpEndpoints>,
    dns_endpoint_config: Value,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct IpEndpoints {
    enabled: bool,
    enable_public_endpoint: Option<bool>,
    global_access: bool,
    private_endpoint: Value,
    authorized_networks_config: Option<AuthorizedNetworks>,
}

/// Written back whole, so fields that gke-latch does not know are kept.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AuthorizedNetworks {
    pub enabled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cidr_blocks: Vec<CidrBlock>,
    /// Admits the public addresses of every Google Cloud customer.
    #[serde(rename = "gcpPublicCidrsAccessEnabled", skip_serializing_if = "Option::is_none")]
    pub google_cloud_access: Option<bool>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CidrBlock {
    pub cidr_block: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct AutoConfig {
    network_tags: Tagged,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Tagged {
    tags: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodePool {
    pub name: String,
    pub status: String,
    pub etag: Option<String>,
    locations: Vec<String>,
    config: Tagged,
    autoscaling: Value,
    pub instance_group_urls: Vec<Link>,
}

impl AuthorizedNetworks {
    pub fn admits_google_cloud(&self) -> bool {
        self.google_cloud_access == Some(true)
    }

    /// Whether the list also applies to the private endpoint. `None` if GKE does not say.
    pub fn filters_private_endpoint(&self) -> Option<bool> {
        self.others.get("privateEndpointEnforcementEnabled")?.as_bool()
    }

    pub fn lists(&self, address: Ipv4Addr) -> bool {
        self.cidr_blocks.iter().filter_map(CidrBlock::range).any(|range| range.contains(&address))
    }
}

impl CidrBlock {
    pub fn range(&self) -> Option<Ipv4Net> {
        self.cidr_block.parse().ok().map(Cidr::network)
    }
}

impl Display for CidrBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.display_name {
            Some(name) => write!(f, "{} ({name})", self.cidr_block),
            None => f.write_str(&self.cidr_block),
        }
    }
}

impl NodePool {
    pub fn tags(&self) -> &[String] {
        &self.config.tags
    }
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

impl Cluster {
    pub fn path(&self) -> ClusterPath {
        ClusterPath {
            project: self.project.clone(),
            location: self.location.clone(),
            name: self.name.clone(),
        }
    }

    /// Whether a target at this place may mean this cluster.
    pub fn may_be_at(&self, place: &Place) -> bool {
        let ClusterPath { project, location, name } = self.path();
        let own = ClusterQuery { project, location: Some(location), name };
        place.cluster.as_ref().is_none_or(|query| query.may_be(&own))
    }

    /// A key that is the same whether the project is given by id or by number, and that changes if
    /// the cluster is recreated under the same name.
    pub fn identity(&self) -> String {
        match self.id.as_str() {
            "" => format!("{} {}", self.path(), self.create_time),
            id => format!("cluster {} {id}", self.name),
        }
    }

    /// Whether this is the tag that GKE gives the cluster's nodes, `gke-NAME-ID8-node`. GKE may
    /// shorten a long name there, so only the id is compared.
    pub fn has_node_tag(&self, tag: &str) -> bool {
        self.id.get(..8).is_some_and(|id| tag.ends_with(&format!("-{id}-node")))
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.create_time.parse().ok()
    }

    /// The zones of its node pools, or its own if it lists no pools.
    pub fn zones(&self) -> BTreeSet<&str> {
        let mut zones = BTreeSet::new();
        for pool in &self.node_pools {
            zones.extend(pool.locations.iter().map(String::as_str));
            zones.extend(pool.instance_group_urls.iter().map(Link::zone));
        }
        if zones.is_empty() {
            zones.extend(self.locations.iter().map(String::as_str));
        }
        zones
    }

    /// Every cause that GKE gives for its state.
    pub fn troubles(&self) -> Vec<&str> {
        let conditions = self.conditions.iter().filter_map(|condition| text(&condition["message"]));
        let mut causes: Vec<&str> = conditions.chain([self.status_message.as_str()]).collect();
        causes.retain(|cause| !cause.is_empty());
        causes.dedup();
        causes
    }

    pub fn load_balancing_is_off(&self) -> bool {
        self.addons_config["httpLoadBalancing"]["disabled"] == true
    }

    /// Under Shared VPC this is in the host project.
    pub fn network(&self) -> &Link {
        &self.network_config.network
    }

    pub fn peering_name(&self) -> Option<&str> {
        text(&self.private_cluster_config["peeringName"])
    }

    pub fn private_endpoint(&self) -> Option<&str> {
        let current = self.ip_endpoints().and_then(|ip| text(&ip.private_endpoint));
        current.or(text(&self.private_cluster_config["privateEndpoint"]))
    }

    pub fn has_ip_access(&self) -> bool {
        self.ip_endpoints().is_none_or(|ip| ip.enabled)
    }

    /// The public endpoint, if it is on. GKE's `publicEndpoint` keeps its value even when the
    /// endpoint is off, so this uses `endpoint`, which is the public address while it is on.
    pub fn public_endpoint(&self) -> Option<&str> {
        let is_off = self.ip_endpoints().and_then(|ip| ip.enable_public_endpoint) == Some(false)
            || self.private_cluster_config["enablePrivateEndpoint"] == true;
        let is_on = self.has_ip_access() && !is_off && !self.endpoint.is_empty();
        is_on.then_some(self.endpoint.as_str())
    }

    /// Whether the private endpoint answers other regions.
    pub fn global_access(&self) -> bool {
        self.ip_endpoints().is_some_and(|ip| ip.global_access)
            || self.private_cluster_config["masterGlobalAccessConfig"]["enabled"] == true
    }

    /// One of the DNS endpoint's booleans, by its field.
    pub fn dns_switch(&self, field: &str) -> bool {
        self.control_plane_endpoints_config.dns_endpoint_config[field] == true
    }

    /// `peering`, `psc` or `public`.
    pub fn connectivity(&self) -> &'static str {
        match self.peering_name() {
            Some(_) => "peering",
            None if self.is_public_only() => "public",
            None => "psc",
        }
    }

    /// The DNS endpoint's name. GKE gives it even when the endpoint is closed.
    pub fn dns_endpoint(&self) -> Option<&str> {
        text(&self.control_plane_endpoints_config.dns_endpoint_config["endpoint"])
    }

    pub fn dns_endpoint_is_open(&self) -> bool {
        self.dns_switch("allowExternalTraffic")
    }

    /// An old cluster with only a public endpoint: neither a peering nor Private Service Connect.
    pub fn is_public_only(&self) -> bool {
        self.peering_name().is_none()
            && self.private_endpoint().is_none()
            && self.public_endpoint().is_some()
    }

    pub fn ca_certificate(&self) -> &str {
        text(&self.master_auth["clusterCaCertificate"]).unwrap_or_default()
    }

    pub fn authorized_networks(&self) -> &AuthorizedNetworks {
        let current = self.ip_endpoints().and_then(|ip| ip.authorized_networks_config.as_ref());
        current.unwrap_or(&self.master_authorized_networks_config)
    }

    pub fn is_in_a_fleet(&self) -> bool {
        text(&self.fleet["membership"]).is_some()
    }

    fn is_autopilot(&self) -> bool {
        self.autopilot["enabled"] == true
    }

    /// Whether GKE, not the user, makes and configures this pool.
    pub fn manages(&self, pool: &NodePool) -> bool {
        self.is_autopilot() || pool.autoscaling["autoprovisioned"] == true
    }

    pub fn provisions_pools(&self) -> bool {
        self.is_autopilot()
            || self.autoscaling["enableNodeAutoprovisioning"] == true
            || self.node_pools.iter().any(|pool| self.manages(pool))
    }

    pub fn auto_config_tags(&self) -> &[String] {
        &self.node_pool_auto_config.network_tags.tags
    }

    fn ip_endpoints(&self) -> Option<&IpEndpoints> {
        self.control_plane_endpoints_config.ip_endpoints_config.as_ref()
    }
}
