//! Every change that gke-latch can make in the cloud. The kinds decide on a `Write`, and only the
//! engine's workers send it.

use std::rc::Rc;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::cluster::{AuthorizedNetworks, Cluster, NodePool};
use super::compute::BackendService;
use super::container::ClusterOperation;
use super::iap::{IapProject, Policy};
use super::networks::{Flag, Network};
use super::operation::{Home, Operation, State};
use super::{Api, Call};
use crate::google::error::{ApiError, Class, Result};

/// How long an operation may take to show in a listing.
const LISTING_LAG: Duration = Duration::from_secs(1);

pub const UPDATE_PEERING: &str = "compute.networks.updatePeering";
pub const UPDATE_CLUSTER: &str = "container.clusters.update";

/// Each variant holds the resource as it was read. The write sends that read's etag, where the API
/// has one, so Google refuses it if somebody else has changed the resource since.
pub enum Write {
    Peering { network: Rc<Network>, name: String, flags: Vec<(Flag, bool)> },
    IapPolicy { project: Rc<IapProject>, backend: Rc<BackendService>, policy: Rc<Policy> },
    Cluster { cluster: Rc<Cluster>, update: ClusterUpdate },
    PoolTags { cluster: Rc<Cluster>, pool: NodePool, tags: Vec<String> },
}

/// GKE accepts only one of these in each request.
pub enum ClusterUpdate {
    AuthorizedNetworks(AuthorizedNetworks),
    AutoConfigTags(Vec<String>),
    DnsAccess(bool),
    GlobalAccess(bool),
}

impl Api {
    /// Sends the write once. An IAP write is complete on return, and the others start an operation.
    pub async fn write(&self, write: &Write) -> Result<Option<Operation>> {
        let started = match write {
            Write::IapPolicy { project, backend, policy } => {
                return self.set_iap_policy(project, backend, policy).await.map(|()| None);
            }
            Write::Peering { network, name, flags } => {
                self.update_peering(network, name, flags).await
            }
            Write::Cluster { cluster, update } => {
                let (what, update) = update.request();
                let action = format!("update the {what} of cluster {}", cluster.name);
                let body = json!({"update": with_etag(update, &cluster.etag, &action)?});
                self.update_cluster(cluster, &[], action, body).await
            }
            // The API calls `nodeVersion` and `imageType` required, but they start an upgrade.
            Write::PoolTags { cluster, pool, tags } => {
                let action = format!("update the tags of node pool {}", pool.name);
                let body = with_etag(json!({"tags": {"tags": tags}}), &pool.etag, &action)?;
                self.update_cluster(cluster, &["nodePools", &pool.name], action, body).await
            }
        };
        started.map(Some)
    }

    /// Sends only the given flags, as gcloud does. A peering has no etag, so sending all four flags
    /// could undo somebody else's change.
    async fn update_peering(
        &self,
        network: &Network,
        name: &str,
        flags: &[(Flag, bool)],
    ) -> Result<Operation> {
        let mut peering = json!({"name": name});
        for (flag, value) in flags {
            peering[flag.field()] = (*value).into();
        }
        let (project, network) = (&network.path.project, &network.path.name);
        let action = format!("update peering {name} of network {network}");
        let path = ["projects", project, "global", "networks", network, "updatePeering"];
        let request_id = uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes());
        let request_id = request_id.into_uuid();
        let call = Call::new(action.clone(), &self.endpoints.compute, &path)?
            .needs(UPDATE_PEERING, project)
            .query("requestId", &request_id.to_string())
            .body(Method::PATCH, json!({"networkPeering": peering}));
        let State { name, .. } = self.json(call.once()).await?;
        Ok(Operation { name, home: Home::Compute { project: project.clone() }, action })
    }

    async fn update_cluster(
        &self,
        cluster: &Cluster,
        below: &[&str],
        action: String,
        body: Value,
    ) -> Result<Operation> {
        let path = cluster.path();
        let below = [&["clusters", &path.name], below].concat();
        let call = self.in_location(action.clone(), &path, &below, UPDATE_CLUSTER)?;
        match self.json(call.body(Method::PUT, body).once()).await {
            Ok(State { name, .. }) => Ok(Operation { name, home: Home::Cluster(path), action }),
            Err(error) if error.class == Class::Precondition => {
                Err(self.blame_an_operation(cluster, error).await)
            }
            Err(error) => Err(error),
        }
    }

    /// Reclassifies a refusal as `Busy` if another operation has run on the cluster since it was
    /// read. GKE words such refusals in too many ways to recognise them by their message.
    async fn blame_an_operation(&self, cluster: &Cluster, refusal: ApiError) -> ApiError {
        let was_in_the_way = |operation: &&ClusterOperation| {
            let ended = operation.ended().zip(cluster.read_at);
            operation.is_running() || ended.is_some_and(|(ended, read)| ended >= read)
        };
        tokio::time::sleep(LISTING_LAG).await;
        let operations = match self.operations(&cluster.path()).await {
            Ok(operations) => operations.of_cluster,
            Err(error) if error.class.is_passing() => {
                return ApiError { class: Class::Busy, ..refusal };
            }
            Err(_) => return refusal,
        };
        let Some(operation) = operations.iter().find(was_in_the_way) else { return refusal };
        let ClusterOperation { name, operation_type, .. } = operation;
        let reason = format!("{}, while {name} ({operation_type}) ran", refusal.reason);
        ApiError::new(Class::Busy, refusal.action, reason)
    }
}

impl ClusterUpdate {
    /// Returns the setting's name for messages, and its part of the request's body.
    fn request(&self) -> (&'static str, Value) {
        let endpoints = |config| json!({"desiredControlPlaneEndpointsConfig": config});
        match self {
            Self::AuthorizedNetworks(networks) => (
                "authorized networks",
                endpoints(json!({"ipEndpointsConfig": {"authorizedNetworksConfig": networks}})),
            ),
            Self::AutoConfigTags(tags) => (
                "auto-config tags",
                json!({"desiredNodePoolAutoConfigNetworkTags": {"tags": tags}}),
            ),
            Self::DnsAccess(on) => (
                "DNS access",
                endpoints(json!({"dnsEndpointConfig": {"allowExternalTraffic": on}})),
            ),
            Self::GlobalAccess(on) => {
                ("global access", endpoints(json!({"ipEndpointsConfig": {"globalAccess": on}})))
            }
        }
    }
}

/// Adds the etag of the read. An update replaces a whole list, so none is sent without an etag.
fn with_etag(mut body: Value, etag: &Option<String>, action: &str) -> Result<Value> {
    let Some(etag) = etag.as_deref().filter(|etag| !etag.is_empty()) else {
        let reason = "GKE's reply has no etag, so a write could erase somebody else's change";
        return Err(ApiError::new(Class::Fatal, action, reason)
            .advise("Check that no proxy drops the field, or make this change with gcloud"));
    };
    body["etag"] = etag.into();
    Ok(body)
}
