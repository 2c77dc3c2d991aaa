//! What the three kinds have in common: each is about one setting of a cluster.

use std::rc::Rc;

use crate::google::api::cluster::Cluster;
use crate::google::api::container::LIST_OPERATIONS;
use crate::google::api::operation::GET_CLUSTER_OPERATION;
use crate::google::api::write::UPDATE_CLUSTER;
use crate::inventory::reader::Reader;
use crate::kinds::claim::Resource;
use crate::kinds::permissions::Permissions;
use crate::reason::Reason;
use crate::values::scope::Place;

pub fn in_config(setting: &str, place: &Place) -> Option<String> {
    Some(format!("the {setting} of {}", place.cluster.as_ref()?))
}

pub fn resources(setting: &str, cluster: &Cluster) -> Vec<Resource> {
    let name = format!("the {setting} of {}", cluster.path());
    vec![Resource { identity: format!("{setting} of {}", cluster.identity()), name }]
}

pub fn permissions(is_read_only: bool, place: &Place, needs: &mut Permissions) {
    needs.find_cluster(place);
    if !is_read_only {
        needs.read(place.cluster_project(), [LIST_OPERATIONS]);
        needs.write(place.cluster_project(), [UPDATE_CLUSTER, GET_CLUSTER_OPERATION]);
    }
}

/// A direct read. Before a change, it waits out the updates that may already be making it.
pub async fn read(
    is_read_only: bool,
    reader: &Reader<'_>,
    found: &Rc<Cluster>,
) -> Result<Rc<Cluster>, Reason> {
    if is_read_only {
        return reader.confirm_cluster(found).await;
    }
    reader.settled_cluster(found, |running, _| running.operation_type == "UPDATE_CLUSTER").await
}
