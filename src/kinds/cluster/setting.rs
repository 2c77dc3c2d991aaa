//! What the three kinds have in common: each is about one setting of a cluster.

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

/// A direct read. Before a change, it waits out the updates that may already be making it.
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
