//! Discovery by the private endpoint, which is a private pool's only way to the Kubernetes API.

use std::time::Duration;

use simulator::{Authority, Backend, Route, Server};

use crate::support::endpoints::{asked, closed_psc_cluster, trusting};
use crate::support::*;

/// A Gateway whose NEGs have no Pods, so that only Kubernetes can prove whose it is.
fn add_unprovable(scene: &Scene) -> Backend {
    let mut world = scene.world();
    world.add_service(&scene.prod, "shop/web", None);
    let backend = world.add_gateway(&scene.prod, "shop/web", 80, None);
    world.drain(&scene.prod.negs("shop/web", 80));
    backend
}

#[test]
fn discovery_goes_by_the_private_endpoint_when_the_public_one_is_silent_or_off() {
    for (discovery, private_only) in [("auto", false), ("kubernetes", false), ("auto", true)] {
        let (scene, _) = closed_psc_cluster();
        let backend = add_unprovable(&scene);
        scene.world().quirks.firewall_hangs_up = false;
        scene.world().runner.route = Route::SameRegion;
        if private_only {
            scene.world().make_private_only(&scene.prod);
        }
        let config = grant_with(&format!("discovery: {discovery}")).replace("80", "http");
        scene.latch(&config).env("LATCH_REQUEST_TIMEOUT", "1h").exits(0);
        scene.assert_granted_only(&[&backend]);
        assert!(matches!(asked(&scene), [0, 0, (1..)]));
    }
}

#[test]
fn a_silent_private_endpoint_costs_discovery_nothing() {
    let (scene, _) = closed_psc_cluster();
    let backend = add_unprovable(&scene);
    scene.world().quirks.firewall_hangs_up = false;
    scene.world().make_private_only(&scene.prod);
    let running = scene.latch(GRANT).env("LATCH_REQUEST_TIMEOUT", "1h").spawn();
    scene.eventually("silence", || scene.world().turned_away.contains(&Server::PrivateEndpoint));
    scene.world().add_negs(&scene.prod, "shop/web", 80);
    running.exits(0);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn another_machine_at_the_private_address_gets_no_token_and_fails_no_run() {
    use_real_binary();
    let (scene, _) = closed_psc_cluster();
    let backend = add_unprovable(&scene);
    let port = scene.simulator.serve_kubernetes(&scene.prod, &Authority::generate());
    scene.world().set_private_endpoint(&scene.prod, &format!("127.0.0.1:{port}"));
    let latch = scene.latch(&grant_with("discovery: kubernetes"));
    latch.converges_after("does not verify", |world| world.authorize(&scene.prod, RUNNER, "ci"));
    scene.assert_granted_only(&[&backend]);
    assert!(scene.world().requests_to(Server::Kubernetes).is_empty());
}

#[test]
fn discovery_uses_the_way_that_the_same_run_opens() {
    let (scene, _) = closed_psc_cluster();
    let backend = add_unprovable(&scene);
    scene.world().quirks.operation_time = Duration::from_secs(20);
    let config = grant_with("discovery: kubernetes");
    trusting(&scene, &config).env("LATCH_DNS_ACCESS", "true").converges();
    scene.assert_granted_only(&[&backend]);
}
