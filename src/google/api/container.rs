//! Reads clusters and their operations from the GKE API. The updates are in `write`.

use std::rc::Rc;

use jiff::Timestamp;
use serde::Deserialize;

use super::cluster::{Cluster, ClusterPath, FIELDS};
use super::listing::Gaps;
use super::{Api, Call, Link};
use crate::google::error::{ApiError, Class, Result};
use crate::values::names::region_of;

pub const GET_CLUSTER: &str = "container.clusters.get";
pub const LIST_CLUSTERS: &str = "container.clusters.list";
pub const LIST_OPERATIONS: &str = "container.operations.list";

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ClusterOperation {
    pub name: String,
    pub operation_type: String,
    status: String,
    pub target_link: Link,
    start_time: String,
    end_time: String,
}

impl ClusterOperation {
    pub fn is_running(&self) -> bool {
        self.status != "DONE"
    }

    pub fn started(&self) -> Option<Timestamp> {
        self.start_time.parse().ok()
    }

    pub fn ended(&self) -> Option<Timestamp> {
        self.end_time.parse().ok()
    }
}

pub struct Clusters {
    pub clusters: Vec<Rc<Cluster>>,
    pub gaps: Gaps,
}

pub struct Operations {
    pub of_cluster: Vec<ClusterOperation>,
    /// When the listing was made, by Google's clock.
    pub listed_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Listing {
    clusters: Vec<Cluster>,
    operations: Vec<ClusterOperation>,
    missing_zones: Vec<String>,
}

impl Api {
    pub async fn cluster(&self, path: &ClusterPath) -> Result<Cluster> {
        let action = format!("read cluster {}", path.name);
        let call = self.in_location(action, path, &["clusters", &path.name], GET_CLUSTER)?;
        let call = call.query("fields", FIELDS);
        let reply = self.send(&call).await?;
        let mut cluster: Cluster = reply.json(&call.action)?;
        if cluster.name != path.name {
            return Err(ApiError::new(Class::Broken, call.action, "the reply is not that cluster"));
        }
        cluster.project = path.project.clone();
        cluster.location = path.location.clone();
        cluster.read_at = reply.date;
        Ok(cluster)
    }

    pub async fn clusters(&self, project: &str) -> Result<Clusters> {
        let action = format!("list clusters in project {project}");
        let path = ["v1", "projects", project, "locations", "-", "clusters"];
        let call = Call::new(action, &self.endpoints.container, &path)?
            .needs(LIST_CLUSTERS, project)
            .query("fields", &format!("clusters({FIELDS}),missingZones"));
        let reply = self.send(&call).await?;
        let Listing { mut clusters, missing_zones, .. } = reply.json(&call.action)?;
        for cluster in &mut clusters {
            cluster.project = project.to_owned();
            cluster.read_at = reply.date;
        }
        let clusters = clusters.into_iter().map(Rc::new).collect();
        Ok(Clusters { clusters, gaps: Gaps::new(&call.action, missing_zones) })
    }

    pub async fn operations(&self, path: &ClusterPath) -> Result<Operations> {
        let action = format!("list operations in {}", path.location);
        let mask =
            "operations(name,operationType,status,targetLink,startTime,endTime),missingZones";
        let call = self.in_location(action, path, &["operations"], LIST_OPERATIONS)?;
        let call = call.query("fields", mask);
        let reply = self.send(&call).await?;
        let Listing { mut operations, missing_zones, .. } = reply.json(&call.action)?;
        Gaps::new(&call.action, missing_zones).require_none_in(Some(region_of(&path.location)))?;
        operations.retain(|ClusterOperation { target_link: link, .. }| {
            let location = link.get("locations").or(link.get("zones"));
            link.get("clusters") == Some(&path.name) && location == Some(&path.location)
        });
        Ok(Operations { of_cluster: operations, listed_at: reply.date })
    }

    pub(super) fn in_location(
        &self,
        action: String,
        cluster: &ClusterPath,
        below: &[&str],
        permission: &str,
    ) -> Result<Call> {
        let location = ["v1", "projects", &cluster.project, "locations", &cluster.location];
        let call = Call::new(action, &self.endpoints.container, &[&location, below].concat())?;
        Ok(call.needs(permission, &cluster.project))
    }
}
