//! A cluster that is deleted before its load balancers are.

use simulator::{Cluster, Site, Stage, Style};

use crate::support::sites::ALL_GONE;
use crate::support::*;

pub fn with_every_load_balancer(scene: &Scene, cluster: &Cluster) {
    let mut world = scene.world();
    let site = Site::new(cluster, "shop/site", 80);
    world.add_site(&site, Stage::Serving);
    let default_backend = world.add_ingress(cluster, "kube-system/default-http-backend", 80);
    world.set_default_service(&site.front_end(), &default_backend);
    let regional = Site {
        style: Style::Gateway,
        region: Some(cluster.region()),
        ..Site::new(cluster, "shop/admin", 80)
    };
    world.add_site(&regional, Stage::Serving);
    world.add_target_pool_balancer(cluster, "shop/pool");
    world.add_instance_group_balancer(cluster, "shop/groups", 30080);
    world.add_internal_balancer(cluster, "shop/internal");
    world.add_local_internal_balancer(cluster, "shop/local");
    world.add_bare_gateway(cluster, None);
}

/// Runs `gone`, and deletes the cluster while it waits.
pub fn deleted_while_waiting(scene: &Scene) -> Run {
    let mut running = scene.latch(ALL_GONE).spawn();
    running.wait_for("GKE deletes them");
    scene.world().remove_cluster(&scene.prod);
    running.exits(1)
}

/// The lines of the log that a user would paste.
pub fn commands(run: &Run) -> Vec<&str> {
    run.stderr.lines().map(str::trim).filter(|line| line.starts_with("gcloud ")).collect()
}
