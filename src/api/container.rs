//! The GKE API: reading clusters, updating them, and their operations.

use jiff::Timestamp;
use reqwest::{Method, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::cluster::{AuthorizedNetworks, Cluster, ClusterPath, FIELDS, NodePool};
use super::listing::incomplete;
use super::{Api, ApiError, Call, Class, Link, Result};

pub struct Operation {
    cluster: ClusterPath,
    name: String,
    action: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OperationState {
    pub name: String,
    #[serde(default)]
    pub operation_type: String,
    #[serde(default)]
    status: String,
    #[serde(default)]
    pub target_link: Link,
    #[serde(default)]
    start_time: String,
    #[serde(default)]
    status_message: String,
    #[serde(default)]
    error: Value,
}

impl OperationState {
    pub fn is_older_than(&self, age: jiff::SignedDuration) -> bool {
        self.start_time.parse().is_ok_and(|start| Timestamp::now().duration_since(start) > age)
    }

    fn outcome(&self, action: &str) -> Result<()> {
        let code = self.error["code"].as_i64().unwrap_or(0);
        // Older failures have only the deprecated `statusMessage`.
        let message = self.error["message"].as_str().unwrap_or(&self.status_message);
        match code {
            0 if message.is_empty() => Ok(()),
            10 if message.contains("etag") => {
                Err(ApiError::of_operation(action, "ABORTED", message))
            }
            _ => Err(ApiError::of_operation(action, &self.name, message)),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Listing {
    clusters: Vec<Cluster>,
    operations: Vec<OperationState>,
    missing_zones: Vec<String>,
}

impl Api {
    /// The cluster, and Google's time when it was read.
    pub async fn cluster(&self, path: &ClusterPath) -> Result<(Cluster, Option<Timestamp>)> {
        let url = self.in_location(path, &["clusters", &path.name])?;
        let call = Call::new(
            format!("read cluster {}", path.name),
            "container.clusters.get",
            &path.project,
            url,
        )
        .query("fields", FIELDS);
        let reply = Box::pin(self.send(&call)).await?;
        let mut cluster: Cluster = reply.json(&call.action)?;
        if cluster.name != path.name {
            return Err(ApiError::new(Class::Broken, call.action, "the reply is not that cluster"));
        }
        (cluster.project, cluster.location) = (path.project.clone(), path.location.clone());
        Ok((cluster, reply.date))
    }

    pub async fn clusters(&self, project: &str) -> Result<Vec<Cluster>> {
        let url = self.endpoints.container.url(&[
            "v1",
            "projects",
            project,
            "locations",
            "-",
            "clusters",
        ])?;
        let call = Call::new(
            format!("list clusters in project {project}"),
            "container.clusters.list",
            project,
            url,
        );
        let mut clusters = self.whole_listing(call, &format!("clusters({FIELDS})")).await?.clusters;
        for cluster in &mut clusters {
            cluster.project = project.to_owned();
        }
        Ok(clusters)
    }

    pub async fn running_operations(&self, path: &ClusterPath) -> Result<Vec<OperationState>> {
        let url = self.in_location(path, &["operations"])?;
        let call = Call::new(
            format!("list operations in {}", path.location),
            "container.operations.list",
            &path.project,
            url,
        );
        let mut operations = self
            .whole_listing(call, "operations(name,operationType,status,targetLink,startTime)")
            .await?
            .operations;
        operations.retain(|OperationState { status, target_link: link, .. }| {
            let location = link.get("locations").or(link.get("zones"));
            status != "DONE"
                && link.get("clusters") == Some(&path.name)
                && location == Some(&path.location)
        });
        Ok(operations)
    }

    pub async fn set_authorized_networks(
        &self,
        cluster: &Cluster,
        networks: &AuthorizedNetworks,
    ) -> Result<super::Operation> {
        let update = json!({"desiredControlPlaneEndpointsConfig": {"ipEndpointsConfig": {"authorizedNetworksConfig": networks}}});
        let body = json!({"update": with_etag(update, &cluster.etag)});
        self.update(
            cluster,
            &[],
            format!("update the authorized networks of cluster {}", cluster.name),
            body,
        )
        .await
    }

    pub async fn set_auto_config_tags(
        &self,
        cluster: &Cluster,
        tags: &[String],
    ) -> Result<super::Operation> {
        let update = json!({"desiredNodePoolAutoConfigNetworkTags": {"tags": tags}});
        let body = json!({"update": with_etag(update, &cluster.etag)});
        self.update(
            cluster,
            &[],
            format!("update the auto-config tags of cluster {}", cluster.name),
            body,
        )
        .await
    }

    /// Leaves out `nodeVersion` and `imageType`, which the API calls required: they start an upgrade.
    pub async fn set_pool_tags(
        &self,
        cluster: &Cluster,
        pool: &NodePool,
        tags: &[String],
    ) -> Result<super::Operation> {
        let body = with_etag(json!({"tags": {"tags": tags}}), &pool.etag);
        self.update(
            cluster,
            &["nodePools", &pool.name],
            format!("update the tags of node pool {}", pool.name),
            body,
        )
        .await
    }

    pub(super) async fn poll_container(
        &self,
        Operation { cluster, name, action }: &Operation,
    ) -> Result<Option<Result<()>>> {
        let url = self.in_location(cluster, &["operations", name])?;
        let state: OperationState = self
            .json(Call::new(
                format!("follow operation {name}"),
                "container.operations.get",
                &cluster.project,
                url,
            ))
            .await?;
        Ok((state.status == "DONE").then(|| state.outcome(action)))
    }

    async fn update(
        &self,
        cluster: &Cluster,
        below: &[&str],
        action: String,
        body: Value,
    ) -> Result<super::Operation> {
        let cluster = cluster.path();
        let url = self.in_location(&cluster, &[&["clusters", &cluster.name], below].concat())?;
        let call = Call::new(action.clone(), "container.clusters.update", &cluster.project, url)
            .body(Method::PUT, body);
        let state: OperationState = self.json(call).await?;
        Ok(super::Operation::Container(Operation { cluster, name: state.name, action }))
    }

    async fn whole_listing(&self, call: Call, fields: &str) -> Result<Listing> {
        let action = call.action.clone();
        let listing: Listing =
            self.json(call.query("fields", &format!("{fields},missingZones"))).await?;
        if listing.missing_zones.is_empty() {
            Ok(listing)
        } else {
            Err(incomplete(&action, &listing.missing_zones))
        }
    }

    fn in_location(&self, path: &ClusterPath, below: &[&str]) -> Result<Url> {
        self.endpoints
            .container
            .url(&[&["v1", "projects", &path.project, "locations", &path.location], below].concat())
    }
}

fn with_etag(mut body: Value, etag: &Option<String>) -> Value {
    if let Some(etag) = etag {
        body["etag"] = etag.as_str().into();
    }
    body
}
