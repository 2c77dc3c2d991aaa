//! Whose a load balancer is shown to be.
//!
//! These are the proofs that gke-latch must find. It may find more, and may wait where it does not.

use crate::case::*;
use crate::state::{LiveApp, State};

/// Whether the evidence shows if the app is this cluster's or another's.
pub fn is_owner_evident(state: &State, app: &LiveApp, cluster: &Cluster) -> bool {
    let is_elsewhere = app.cluster.region() != cluster.region() && app.sort != Sort::NoGroups;
    let is_older = app.cluster.presence == Presence::DeletedLongAgo;
    let has_known_uid = has_uid(app) && is_uid_known(state, cluster);
    is_elsewhere || is_older || has_known_uid || is_on_listed_nodes(app)
}

/// An Ingress's description may give the port by name, and only Kubernetes has its number.
pub fn is_port_evident(app: &LiveApp) -> bool {
    !app.names_its_port
        || app.sort == Sort::Ingress
        || app.cluster.control_plane == ControlPlane::Answers
}

fn is_on_listed_nodes(app: &LiveApp) -> bool {
    let lists_nodes = matches!(app.cluster.pools, Pools::One | Pools::Two);
    app.has_pods && lists_nodes && !app.cluster.is_deleted()
}

fn has_uid(app: &LiveApp) -> bool {
    app.neg_name.is_some() && !matches!(app.sort, Sort::Undescribed | Sort::CustomNeg)
}

fn is_uid_known(state: &State, cluster: &Cluster) -> bool {
    let mut own = state.apps.iter().filter(|app| app.cluster.name == cluster.name);
    let answers =
        cluster.control_plane == ControlPlane::Answers && cluster.presence != Presence::Stopping;
    answers || own.any(|app| has_uid(app) && is_on_listed_nodes(app))
}
