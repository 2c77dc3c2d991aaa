//! What the three cluster kinds share: how a setting is named, and how it is read.

use std::rc::Rc;

use crate::google::api::cluster::Cluster;
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::kinds::kind::ResourceId;
use crate::reason::Reason;
use crate::values::scope::Place;

pub fn in_config(setting: &str, place: &Place) -> Option<String> {
    Some(format!("the {setting} of {}", place.cluster.as_ref()?))
}

pub fn id(setting: &str, cluster: &Cluster, is_read_only: bool) -> ResourceId {
    let key = format!("{setting} of {}", cluster.identity());
    if is_read_only {
        return ResourceId::to_read(&key);
    }
    let name = format!("the {setting} of {}", cluster.path());
    ResourceId { key, name: Some(name), part_of: Some(cluster.identity()) }
}

/// Reads the cluster directly. Unless the target only reads, it first waits for running updates,
/// since one of them may be an earlier run's write.
pub async fn read(
    reader: &Reader,
    found: &Cluster,
    is_read_only: bool,
    suspects: &Suspects,
) -> Result<Rc<Cluster>, Reason> {
    if is_read_only {
        return reader.reread_cluster(found).await;
    }
    reader.settled_cluster(found, suspects, |it, _| it.operation_type == "UPDATE_CLUSTER").await
}
