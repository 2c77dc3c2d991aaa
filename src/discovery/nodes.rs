//! Proof through Compute: do a group's members run on the cluster's nodes?

use crate::api::Link;
use crate::api::cluster::Cluster;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sighting {
    Empty,
    Elsewhere,
    /// An instance group with members on the cluster's nodes, and others.
    Mixed,
    OnNodes,
}

pub fn sight(cluster: &Cluster, group: &Link, machines: &[String]) -> Sighting {
    match machines.iter().filter(|machine| is_node(cluster, group, machine)).count() {
        _ if machines.is_empty() => Sighting::Empty,
        0 => Sighting::Elsewhere,
        // A NEG has one owner, so one node is enough.
        nodes if nodes == machines.len() || group.is_neg() => Sighting::OnNodes,
        _ => Sighting::Mixed,
    }
}

pub fn has_nodes_near(cluster: &Cluster, group: &Link) -> bool {
    pools_near(cluster, group).next().is_some()
}

/// A node is named for its pool's instance group, with a suffix in place of `grp`.
fn is_node(cluster: &Cluster, group: &Link, machine: &str) -> bool {
    let Some((stem, _suffix)) = machine.rsplit_once('-') else { return false };
    pools_near(cluster, group).any(|pool| pool.name().strip_suffix("-grp") == Some(stem))
}

/// The instance groups of the cluster's pools in the group's own zone.
fn pools_near<'a>(cluster: &'a Cluster, group: &Link) -> impl Iterator<Item = &'a Link> {
    let pools = cluster.node_pools.iter().flat_map(|pool| &pool.instance_group_urls);
    pools.filter(|pool| (pool.project(), pool.zone()) == (group.project(), group.zone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_stem_in_the_same_zone_is_a_node() {
        let pool = "https://www.googleapis.com/compute/v1/projects/p/zones/b/instanceGroupManagers/gke-prod-web-1a2b3c4d-grp";
        let cluster = serde_json::from_value(
            serde_json::json!({"nodePools": [{"instanceGroupUrls": [pool]}]}),
        )
        .unwrap();
        let seen = |zone: &str, machines: &[&str]| {
            let group = Link::from(format!("projects/p/zones/{zone}/instanceGroups/g"));
            sight(
                &cluster,
                &group,
                &machines.iter().map(|name| name.to_string()).collect::<Vec<_>>(),
            )
        };
        assert_eq!(seen("b", &["gke-prod-web-1a2b3c4d-x7k2"]), Sighting::OnNodes);
        assert_eq!(seen("c", &["gke-prod-web-1a2b3c4d-x7k2"]), Sighting::Elsewhere);
        assert_eq!(seen("b", &["gke-prod-web-1a2b3c4d-two-99999999-x7k2"]), Sighting::Elsewhere);
        assert_eq!(seen("b", &["gke-prod-web-1a2b3c4d-x7k2", "other"]), Sighting::Mixed);
        assert_eq!(seen("b", &[]), Sighting::Empty);
    }
}
