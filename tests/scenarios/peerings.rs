use std::time::Duration;

use serde_json::json;
use simulator::Cluster;

use crate::support::*;

const SERVICES: &str = "servicenetworking-googleapis-com";

#[test]
fn only_the_configured_flags_of_that_peering_change() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    scene.world().own_peering(&scene.prod)["importCustomRoutes"] = true.into();
    let mut expected = scene.world().networks.clone();
    let config = "peerings: {own: {export_custom_routes: yes, \
                  export_subnet_routes_with_public_ip: off, \
                  import_subnet_routes_with_public_ip: 1}}";
    scene.latch(config).converges();
    let ours = &mut expected.get_mut(&staging.network).unwrap()["peerings"][0];
    ours["exportCustomRoutes"] = true.into();
    ours["exportSubnetRoutesWithPublicIp"] = false.into();
    ours["importSubnetRoutesWithPublicIp"] = true.into();
    assert_eq!(scene.world().networks, expected);
}

#[test]
fn a_flag_that_moves_with_the_write_fails_the_target() {
    let scene = Scene::new();
    scene.world().quirks.omitted_fields_reset = true;
    scene.world().own_peering(&scene.prod)["importCustomRoutes"] = true.into();
    scene.latch(EXPORT).exits(1).says("set `import_custom_routes: true`");
    scene
        .latch("peerings: {own: {export_custom_routes: true, import_custom_routes: true}}")
        .converges();
    assert_eq!(scene.world().own_peering(&scene.prod)["importCustomRoutes"], true);
}

#[test]
fn a_private_service_connect_cluster_is_known_at_the_first_look() {
    let scene = Scene::empty();
    scene.world().add_cluster(&Cluster { peering: None, ..scene.prod.clone() });
    let run = scene.latch(EXPORT).exits(0);
    insta::assert_snapshot!(without_version(&scene.without_port(&run.stderr)));
    assert_eq!(
        [run.outcome("own"), run.output("own_name"), run.output("own_connectivity")],
        ["not_applicable", "", "psc"]
    );
    // The listing, and the read that confirms it.
    assert_eq!(scene.world().log.len(), 2);
    scene
        .latch("peerings: {own: {export_custom_routes: true, required: true}}")
        .exits(1)
        .says("has no peering");

    scene.world().cluster(&scene.prod)["privateClusterConfig"] = json!({});
    scene.world().cluster(&scene.prod)["controlPlaneEndpointsConfig"]["ipEndpointsConfig"] =
        json!({"enabled": true});
    assert_eq!(scene.latch(EXPORT).exits(0).output("own_connectivity"), "public");
    scene.world().cluster(&scene.prod)["controlPlaneEndpointsConfig"]["ipEndpointsConfig"] =
        json!({"enabled": false});
    assert_eq!(scene.latch(EXPORT).exits(0).output("own_connectivity"), "psc");
    scene.assert_writes(0);
}

#[test]
fn a_provisioning_cluster_may_show_its_peering_late() {
    let scene = Scene::empty();
    scene.world().add_cluster(&Cluster { peering: None, ..scene.prod.clone() });
    scene.world().cluster(&scene.prod)["status"] = "PROVISIONING".into();
    scene.latch(EXPORT).converges_after("PROVISIONING", |world| world.add_cluster(&scene.prod));
    assert_eq!(scene.world().own_peering(&scene.prod)["exportCustomRoutes"], true);
}

#[test]
fn under_shared_vpc_everything_goes_to_the_host_project() {
    let scene = Scene::empty();
    let cluster = Cluster {
        network: "projects/shop-net/global/networks/shared".into(),
        ..scene.prod.clone()
    };
    scene.world().add_cluster(&cluster);
    assert_eq!(scene.latch(EXPORT).converges().output("own_network"), cluster.network);
    let mut world = scene.world();
    assert_eq!(world.own_peering(&cluster)["exportCustomRoutes"], true);
    assert_eq!(
        world.requests("/compute/").len(),
        world.requests("/compute/v1/projects/shop-net/").len()
    );
}

#[test]
fn two_peerings_of_a_busy_network_are_written_one_at_a_time() {
    for busy_in_operation in [false, true] {
        let scene = Scene::new();
        let network = scene.prod.network.clone();
        scene.world().add_peering(&network, SERVICES);
        scene.world().quirks.operation_time = Duration::from_secs(20);
        scene.world().quirks.busy_in_operation = busy_in_operation;
        scene.world().before(1, "updatePeering", move |world| {
            drop(world.start_network_operation("shop", &network, |_| ()))
        });
        let config = format!(
            "peerings: {{own: {{export_custom_routes: true}}, \
             pool: {{name: {SERVICES}, export_custom_routes: true}}}}"
        );
        scene.latch(&config).converges().says("peering operation in progress");
        assert_eq!(scene.world().own_peering(&scene.prod)["exportCustomRoutes"], true);
        assert_eq!(
            scene.world().peering(&scene.prod.network, SERVICES)["exportCustomRoutes"],
            true
        );
    }
}

#[test]
fn siblings_share_a_write_and_never_make_a_network_busy_for_each_other() {
    let scene = Scene::new();
    scene.world().quirks.operation_time = Duration::from_secs(20);
    scene.world().add_peering(&scene.prod.network, "other");
    let config = "peerings:
      a: {export_custom_routes: true}
      b: {import_custom_routes: true}
      c: {name: other, export_custom_routes: true}";
    scene.latch(config).converges();
    scene.assert_writes(2);
}

#[test]
fn a_named_peering_needs_no_cluster_and_a_star_must_match_one() {
    let scene = Scene::empty();
    let network = "projects/build/global/networks/pool";
    scene.world().add_peering(network, "redis-peer-1")["state"] = "INACTIVE".into();
    let url = format!("https://www.googleapis.com/compute/v1/{network}");
    let latch = scene.bare().envs([
        ("LATCH_NETWORK", url.as_str()),
        ("LATCH_PROJECT", "shop"),
        ("LATCH_PEERING", "redis-peer-*"),
        ("LATCH_IMPORT_CUSTOM_ROUTES", "ON"),
    ]);
    latch.converges_after("not ACTIVE", |world| {
        assert!(world.writes().is_empty());
        world.peering(network, "redis-peer-1")["state"] = "ACTIVE".into();
    });
    assert_eq!(scene.world().peering(network, "redis-peer-1")["importCustomRoutes"], true);
    scene.world().add_peering(network, "redis-peer-2");
    latch.exits(1).says("redis-peer-1, redis-peer-2");
    scene.assert_writes(1);
}

#[test]
fn a_network_that_is_not_the_clusters_is_refused() {
    let scene = Scene::new();
    scene
        .latch("peerings: {own: {network: other, export_custom_routes: true}}")
        .exits(1)
        .says("is in network projects/shop/global/networks/vpc");
    scene.assert_writes(0);
}

#[test]
fn under_consensus_it_waits_for_the_peer() {
    let scene = Scene::new();
    scene.world().own_peering(&scene.prod)["updateStrategy"] = "CONSENSUS".into();
    scene.latch(EXPORT).converges_after("PENDING_PEER_ACKNOWLEDGEMENT", |world| {
        world.own_peering(&scene.prod)["connectionStatus"]["consensusState"]["updateStatus"] =
            "IN_SYNC".into();
    });
    scene.assert_writes(1);
}

#[test]
fn a_lost_write_that_lands_late_counts_as_a_change() {
    let scene = Scene::new();
    scene.world().quirks.operation_time = Duration::from_secs(3600);
    scene.world().fault("updatePeering", 1, simulator::Fault::LoseReply);
    let mut running = scene.latch(EXPORT).spawn();
    running.wait_for("operation in progress");
    scene.world().quirks.operation_time = Duration::ZERO;
    scene.world().settle();
    assert_eq!(running.exits(0).outcome("own"), "changed");
    assert_eq!(scene.world().own_peering(&scene.prod)["exportCustomRoutes"], true);
}
