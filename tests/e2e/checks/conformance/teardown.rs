//! The real gcloud runs the commands that `gone` prints.

use crate::gcloud;
use crate::support::sites::ALL_GONE;
use crate::support::teardown::{commands, deleted_while_waiting, with_every_load_balancer};
use crate::support::*;

#[test]
fn the_printed_commands_delete_every_leftover_in_an_order_that_compute_accepts() {
    let scene = Scene::new();
    with_every_load_balancer(&scene, &scene.prod);
    let script = commands(&deleted_while_waiting(&scene)).join("\n");
    gcloud::shell(&scene, &script).exits(0);

    let world = scene.world();
    assert!(world.backends.is_empty() && world.negs.is_empty());
    let blocks_a_network =
        |path: &&String| !path.contains("/sslCertificates/") && !path.contains("/healthChecks/");
    assert_eq!(world.front_ends.keys().find(blocks_a_network), None);
    drop(world);
    scene.latch(&ALL_GONE.replace("gone", "gone, if_missing: skip")).exits(0);
}
