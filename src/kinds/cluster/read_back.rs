//! Checks that an update of a cluster's endpoints or authorized networks changed nothing else.
//!
//! An update sends only one setting, as gcloud does, because sending the related settings along
//! could undo another job's change. Google does not document that the omitted settings keep their
//! values, so the read-back checks it.

use super::endpoints::keys::{DNS_ACCESS, GLOBAL_ACCESS};
use crate::google::api::cluster::{CidrBlock, Cluster};
use crate::google::api::write::{ClusterUpdate, Write};
use crate::kinds::demand::Demand;
use crate::reason::Reason;
use crate::values::text::join;

/// `after` is the first read that shows `write`. A change that one of the `asks` wants is no loss.
pub fn require_others_kept(write: &Write, after: &Cluster, asks: &[Demand]) -> Result<(), Reason> {
    let Write::Cluster { cluster: before, update } = write else { return Ok(()) };
    let mut lost = lost_switches(before, after, asks);
    if !matches!(update, ClusterUpdate::AuthorizedNetworks(_)) {
        lost.extend(lost_networks(before, after));
    }
    if lost.is_empty() {
        return Ok(());
    }
    let (name, lost) = (&after.name, join(lost, ", "));
    let cause =
        format!("cluster {name} changed along with this update, in what it did not send: {lost}");
    Err(Reason::refused(cause).hint("If nobody else made that change, set it back"))
}

/// The switches that have moved to their default, as they would if the update had reset them. A
/// move away from the default is another job's doing.
fn lost_switches(before: &Cluster, after: &Cluster, asks: &[Demand]) -> Vec<String> {
    let mut lost = Vec::new();
    let mut check = |name: &str, defaults: &[bool], read: &dyn Fn(&Cluster) -> bool| {
        let (was, is) = (read(before), read(after));
        let is_asked =
            asks.iter().any(|it| if is { &it.wants } else { &it.rejects }.contains(name));
        if was != is && defaults.contains(&is) && !is_asked {
            lost.push(format!("{name}: {was} → {is}"));
        }
    };
    check(DNS_ACCESS, &[false], &Cluster::dns_endpoint_is_open);
    check(GLOBAL_ACCESS, &[false], &Cluster::global_access);
    for field in ["enableK8sTokensViaDns", "enableK8sCertsViaDns"] {
        check(field, &[false], &|cluster| cluster.dns_switch(field));
    }
    // The API's default for these is false, and a new cluster's is true.
    check("IP access", &[false, true], &Cluster::has_ip_access);
    check("public endpoint", &[false, true], &|cluster| cluster.public_endpoint().is_some());
    // These two switches mean nothing while the list is off, and GKE then sets them as it likes.
    if before.authorized_networks().enabled && after.authorized_networks().enabled {
        check("google_cloud_access", &[true], &|cluster| {
            cluster.authorized_networks().admits_google_cloud()
        });
        check("privateEndpointEnforcementEnabled", &[false], &|cluster| {
            cluster.authorized_networks().filters_private_endpoint() == Some(true)
        });
    }
    lost
}

/// Other jobs add and release ranges all the time, so only the loss of the whole list counts.
fn lost_networks(before: &Cluster, after: &Cluster) -> Vec<String> {
    let (was, is) = (before.authorized_networks(), after.authorized_networks());
    let mut lost = Vec::new();
    if was.enabled && !is.enabled {
        lost.push("authorized networks: on → off".to_owned());
    }
    if is.cidr_blocks.is_empty() {
        let is_lasting = |block: &&CidrBlock| {
            !block.display_name.as_ref().is_some_and(|name| name.starts_with("gke-latch-"))
        };
        let lasting = was.cidr_blocks.iter().filter(is_lasting);
        lost.extend(lasting.map(|block| format!("-{block}")));
    }
    lost
}
