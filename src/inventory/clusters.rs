//! Finds the cluster that a target names, and tells whether it is ready to be worked on.

use std::rc::Rc;

use super::reader::Reader;
use crate::google::api::cluster::{Cluster, ClusterPath};
use crate::google::api::container::{Clusters, LIST_CLUSTERS};
use crate::google::error::{self, Class, optional};
use crate::reason::{Reason, Sort};
use crate::values::names::region_of;
use crate::values::scope::ClusterQuery;
use crate::values::text::{is_near, join, list};

impl Reader {
    /// The place's cluster, once it has finished provisioning.
    pub async fn cluster(&self) -> Result<Rc<Cluster>, Reason> {
        let cluster = self.cluster_in_any_state().await?;
        require_ready(&cluster)?;
        Ok(cluster)
    }

    pub async fn cluster_in_any_state(&self) -> Result<Rc<Cluster>, Reason> {
        let Some(query @ ClusterQuery { project, name, location }) = &self.place.cluster else {
            return Err(Reason::refused("no cluster is named"));
        };
        let Some(location) = location.clone() else { return self.find_cluster(query).await };
        let path = ClusterPath { project: project.clone(), location, name: name.clone() };
        if let Some(cluster) = self.read_cluster(&path).await? {
            return Ok(cluster);
        }
        if self.skips_missing && !self.cloud.locations_are_known.get() {
            require_no_namesake_nearby(&path, &*self.cluster_listing(project).await?)?;
        }
        Err(match self.cluster_listing(project).await {
            Ok(listing) => absent(query, &listing.clusters),
            Err(error) if error.class == Class::Denied => Reason::absent(format!("no {query}"))
                .explained([format!("{LIST_CLUSTERS} would tell what comes near")]),
            // The listing was only for a hint, so its error does not matter.
            Err(_) => Reason::absent(format!("no {query}")),
        })
    }

    /// Finds a cluster that has no `location` in the config. A listing can leave a cluster out, so
    /// one that was seen before counts as absent only after a direct read.
    async fn find_cluster(&self, query: &ClusterQuery) -> Result<Rc<Cluster>, Reason> {
        let listing = self.cluster_listing(&query.project).await?;
        listing.gaps.require_none_in(None)?;
        let seen_at = self.cloud.known.borrow().cluster_paths.get(query).cloned();
        match (pick(query, &listing.clusters), seen_at) {
            (Ok(cluster), _) => {
                self.cloud.known.borrow_mut().cluster_paths.insert(query.clone(), cluster.path());
                Ok(cluster)
            }
            (Err(absent), Some(path)) if absent.is_absent() => {
                self.read_cluster(&path).await?.ok_or(absent)
            }
            (Err(reason), _) => Err(reason),
        }
    }

    /// Reads the cluster directly, unless `found` already came from a direct read.
    pub async fn confirm_cluster(&self, found: &Rc<Cluster>) -> Result<Rc<Cluster>, Reason> {
        if self.place.cluster.as_ref().is_some_and(|query| query.location.is_some()) {
            return Ok(found.clone());
        }
        self.reread_cluster(found).await
    }

    pub async fn reread_cluster(&self, found: &Cluster) -> Result<Rc<Cluster>, Reason> {
        let now = self.read_cluster(&found.path()).await?;
        let Some(cluster) = now.filter(|now| now.identity() == found.identity()) else {
            let why = "it has been deleted or replaced since it was found";
            return Err(Reason::outdated(format!("cluster {}", found.name), why));
        };
        require_ready(&cluster)?;
        Ok(cluster)
    }

    async fn read_cluster(&self, path: &ClusterPath) -> error::Result<Option<Rc<Cluster>>> {
        let read = self.api().cluster(path);
        optional(self.shared(|reads| &reads.cluster, &path.to_string(), read).await)
    }

    pub async fn cluster_listing(&self, project: &str) -> error::Result<Rc<Clusters>> {
        self.shared(|reads| &reads.clusters, project, self.api().clusters(project)).await
    }
}

/// Catches a zone that was given instead of a region, or the reverse, which `if_missing: skip`
/// would turn into success. A cluster of the same name in another region is normal.
fn require_no_namesake_nearby(path: &ClusterPath, listing: &Clusters) -> Result<(), Reason> {
    let ClusterPath { name, location, .. } = path;
    listing.gaps.require_none_in(Some(region_of(location)))?;
    let is_nearby = |other: &&Rc<Cluster>| {
        other.name == *name
            && other.location != *location
            && region_of(&other.location) == region_of(location)
    };
    match listing.clusters.iter().find(is_nearby) {
        Some(other) => Err(Reason::refused(format!(
            "there is no cluster {name} in {location}, but there is one in {}",
            other.location
        ))
        .hint("Correct `location`, LATCH_LOCATION or --location")),
        None => Ok(()),
    }
}

fn pick(query: &ClusterQuery, clusters: &[Rc<Cluster>]) -> Result<Rc<Cluster>, Reason> {
    let named: Vec<_> = clusters.iter().filter(|cluster| cluster.name == query.name).collect();
    match named[..] {
        [cluster] => Ok(cluster.clone()),
        [] => Err(absent(query, clusters)),
        _ => Err(Reason::refused(format!(
            "there is more than one {query}, in {}",
            list(named.iter().map(|cluster| &cluster.location))
        ))
        .hint("Set `location`, LATCH_LOCATION or --location")),
    }
}

fn absent(query: &ClusterQuery, clusters: &[Rc<Cluster>]) -> Reason {
    let describe = |cluster: &Rc<Cluster>| format!("{} in {}", cluster.name, cluster.location);
    let is_elsewhere = |cluster: &Cluster| {
        cluster.name == query.name && Some(&cluster.location) != query.location.as_ref()
    };
    let may_be_meant = |it: &&Rc<Cluster>| is_elsewhere(it) || is_near(&query.name, &it.name);
    let near = Vec::from_iter(clusters.iter().filter(may_be_meant).map(describe));
    let absent = Reason::absent(format!("no {query}"));
    if !near.is_empty() {
        return absent.near(Some(format!("there is cluster {}", list(near))));
    }
    let others = format!("the project has {}", list(clusters.iter().map(describe)));
    absent.explained((!clusters.is_empty()).then_some(others))
}

pub fn require_ready(cluster: &Cluster) -> Result<(), Reason> {
    let Cluster { name, status, .. } = cluster;
    let state = || {
        let causes = cluster.troubles();
        let causes = causes.iter().map(|cause| format!(": {}", cause.trim_end_matches('.')));
        format!("cluster {name} is in state {status}{}", join(causes, ""))
    };
    match status.as_str() {
        "RUNNING" | "RECONCILING" | "DEGRADED" => Ok(()),
        "ERROR" => Err(Reason::refused(state()).hint("Repair or recreate it, then run again")),
        "STOPPING" => Err(Reason::new(Sort::Deleting, state()).detail("it is being deleted")),
        "" => Err(Reason::not_yet(format!("cluster {name} has no state yet"))),
        _ => Err(Reason::not_yet(format!("cluster {name} is {status}"))),
    }
}
