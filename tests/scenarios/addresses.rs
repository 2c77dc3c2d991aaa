//! `wait_for: address`.

use simulator::{Stage, Style};

use crate::support::sites::*;
use crate::support::*;

#[test]
fn an_address_needs_the_whole_chain_whatever_used_by_says() {
    for (shape, no_used_by) in SHAPES.into_iter().zip([false, true, true, false]) {
        let (scene, site) = shaped_site_at(shape, Stage::BackendService);
        let (backend, front) = (scene.world().site_backend(&site), site.front_end());
        scene.world().quirks.no_used_by = no_used_by;
        scene.world().quirks.page_size = Some(1);
        let latch = scene.latch(&web("wait_for: address"));
        assert_has(latch.is_pending().message("web"), &["URL map"]);
        scene.world().add_url_map(&front);
        scene.world().add_route(&front, HOST, &backend);
        assert_has(latch.is_pending().message("web"), &["forwarding rule"]);
        scene.world().add_forwarding_rules(&front);
        scene.world().redirect_http(&front);
        let run = latch.exits(0);
        assert_eq!([run.output("web_address"), run.output("web_hosts")], [ADDRESS, HOST]);

        // `usedBy` still names the map, which no longer leads to the backend service.
        scene.world().add_url_map(&front);
        assert_eq!(latch.is_pending().output("web_address"), "");
    }
}

#[test]
fn an_address_that_only_a_stale_listing_shows_is_not_output() {
    let (scene, site) = site_at(Stage::Address);
    let listings = std::time::Duration::from_secs(3600);
    scene.world().set_lag(simulator::Lag { listings, ..Default::default() });
    let front = site.front_end();
    for rule in [&front.http_rule, &front.https_rule] {
        scene.world().front_ends.remove(rule);
    }
    scene.latch(&web("wait_for: address")).is_pending();
}

#[test]
fn only_its_own_hosts_and_addresses_are_output() {
    let (scene, site) = site_at(Stage::Address);
    let mut world = scene.world();
    let (backend, front) = (world.site_backend(&site), site.front_end());
    // Its name starts with ours.
    let other = world.add_backend("shop", None, &format!("{}-2", backend.name), &[]);
    world.add_route(&front, "other.example.com", &other);
    world.add_front_end(&other, Style::Ingress, "far.example.com", "198.51.100.99");
    world.add_route(&front, "api.example.com", &backend);
    world.add_front_end(&backend, Style::Gateway, HOST, "192.0.2.4");
    drop(world);
    let run = scene.latch(&web("wait_for: address")).exits(0);
    assert_eq!(run.output("web_address"), "192.0.2.4,198.51.100.10");
    assert_eq!(run.output("web_hosts"), "api.example.com,shop.example.com");
}

#[test]
fn a_default_backend_and_a_passthrough_have_an_address_and_no_host() {
    let (scene, site) = site_at(Stage::BackendService);
    let mut world = scene.world();
    let (backend, front) = (world.site_backend(&site), site.front_end());
    world.add_url_map(&front);
    world.set_default_service(&front, &backend);
    world.add_forwarding_rules(&front);
    let (passthrough, _) = world.add_passthrough(&scene.prod, "shop/db");
    world.add_passthrough_rule(&passthrough, "10.0.0.7");
    drop(world);
    let run = scene.latch(&web("wait_for: address")).exits(0);
    assert_eq!([run.output("web_address"), run.output("web_hosts")], [ADDRESS, ""]);
    let config = format!("backends: {{db: {{name: {}, wait_for: address}}}}", passthrough.name);
    assert_eq!(scene.latch(&config).exits(0).output("db_address"), "10.0.0.7");
}

#[test]
fn a_passthrough_rules_ipv6_address_is_output_without_its_prefix_length() {
    let scene = Scene::new();
    let (backend, _) = scene.world().add_passthrough(&scene.prod, "shop/db");
    scene.world().add_passthrough_rule(&backend, "2001:db8:0:1:8000:1::/96");
    let config = format!("backends: {{db: {{name: {}, wait_for: address}}}}", backend.name);
    assert_eq!(scene.latch(&config).exits(0).output("db_address"), "2001:db8:0:1:8000:1::");
}

#[test]
fn the_scheme_external_passthrough_is_no_proxys() {
    let scene = Scene::new();
    let mut world = scene.world();
    let (backend, _) = world.add_passthrough(&scene.prod, "shop/web");
    world.backend(&backend)["loadBalancingScheme"] = "EXTERNAL_PASSTHROUGH".into();
    world.backend(&backend)["protocol"] = "UNSPECIFIED".into();
    drop(world);
    let latch = scene.latch(&GRANT.replace("port: 80, ", ""));
    latch.is_pending().says("passthrough");
    scene.assert_writes(0);
    let ingress = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    latch.exits(0);
    scene.assert_granted_only(&[&ingress]);
}

#[test]
fn an_outage_in_another_region_holds_up_no_wait() {
    for shape in [SHAPES[0], SHAPES[3]] {
        let (scene, _) = shaped_site_at(shape, Stage::Serving);
        scene.world().quirks.unreachable = vec!["regions/asia-east1".into()];
        scene.world().quirks.all_or_nothing = true;
        assert_eq!(scene.latch(&web(ALL_WAITS)).exits(0).output("web_address"), ADDRESS);
    }
}

#[test]
fn a_mirror_has_no_address_and_is_told_why() {
    let (scene, site) = site_at(Stage::Address);
    let mirror = scene.world().add_gateway(&scene.prod, "shop/shadow", 80, None);
    scene.world().part(&site.front_end().url_map)["defaultRouteAction"] =
        serde_json::json!({"requestMirrorPolicy": {"backendService": mirror.path}});
    let latch = scene.latch("backends: {shadow: {service: shop/shadow, wait_for: address}}");
    latch.is_pending().says("it only receives mirrored requests").never_says("no URL map");
}
