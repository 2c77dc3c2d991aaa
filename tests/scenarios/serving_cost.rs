//! What the waits for a load balancer cost in requests.

use std::time::Duration;

use simulator::{Server, Site, Stage};

use crate::support::sites::*;
use crate::support::*;

#[test]
fn many_targets_that_wait_share_their_reads() {
    const APPS: usize = 12;
    let scene = Scene::new();
    let mut config = String::from("backends:");
    for app in 0..APPS {
        let site = Site::new(&scene.prod, &format!("shop/app{app}"), 80);
        scene.world().add_site(&site, Stage::BackendService);
        config += &format!("\n  app{app}: {{service: shop/app{app}, wait_for: address}}");
    }
    let run = scene.latch(&config).is_pending();
    assert!((0..APPS).all(|app| run.message(&format!("app{app}")).contains("URL map")));
    let listings = scene.world().requests("aggregated/urlMaps").len();
    assert!(listings <= APPS / 3, "{listings} listings for one look");

    let (scene, _) = site_at(Stage::Address);
    let twin = |n| format!("\n  twin{n}: {{service: shop/web, wait_for: [healthy, certificate]}}");
    scene.latch(&format!("backends:{}", (0..APPS).map(twin).collect::<String>())).is_pending();
    for part in ["/getHealth", "sslCertificates", "forwardingRules"] {
        let reads = scene.world().requests(part).len();
        assert!((1..APPS).contains(&reads), "{reads} reads of {part} for one look");
    }
}

/// The first look is not waiting, but it fits in a minute's budget, as the minute after it does.
#[track_caller]
fn assert_waits_within_budget(scene: &Scene, config: &str) {
    let mut running = scene.latch(config).args("--timeout 70s").spawn();
    for seconds in [4, 60] {
        let before = scene.world().log.len();
        scene.pass(Duration::from_secs(seconds));
        let requests = scene.world().log.len() - before;
        assert!(requests <= 300, "{requests} requests in {seconds}s for {config}");
    }
    assert!(!running.has_ended(), "{}", running.log());
    running.exits(3);
}

fn assert_within_budget(stage: Option<Stage>, keys: &str) {
    const APPS: usize = 20;
    let scene = Scene::new();
    scene.simulator.open_control_plane(&scene.prod);
    let mut config = String::from("backends:");
    for app in 0..APPS {
        let (mut world, service) = (scene.world(), format!("team{app}/web"));
        world.add_service(&scene.prod, &service, None);
        world.add_ingress_object(&scene.prod, &service, "web", 80);
        if let Some(stage) = stage {
            world.add_site(&Site::new(&scene.prod, &service, 80), stage);
        }
        config += &format!("\n  app{app}: {{service: {service}, {keys}}}");
    }
    assert_waits_within_budget(&scene, &config);
    assert!(!scene.world().requests_to(Server::Google).is_empty());
}

#[test]
fn the_apps_of_a_shared_gateway_share_its_reads_and_stay_inside_the_budget() {
    const APPS: usize = 20;
    let scene = Scene::new();
    let (mut certificates, mut sign_ins) = (String::from("backends:"), String::from("backends:"));
    for app in 0..APPS {
        let (service, host) = (format!("team{app}/web"), format!("app{app}.example.com"));
        let site = Site::on_shared_gateway(&scene.prod, &service, &host);
        scene.world().add_site(&site, Stage::Healthy);
        scene.world().advance(&site, Stage::Serving);
        let url = scene.simulator.serve_app(&site.backend_path()).plain_url;
        let target = format!("\n  app{app}: {{service: {service}");
        certificates += &format!("{target}, wait_for: certificate}}");
        sign_ins += &format!("{target}, url: '{url}', sign_in_as: {SMOKE}}}");
    }
    scene.latch(&certificates).is_pending();
    for part in ["/certificateMapEntries", "/certificates/"] {
        let reads = scene.world().requests(part).len();
        assert!((1..APPS).contains(&reads), "{reads} reads of {part} for one look");
    }
    for config in [certificates, sign_ins] {
        assert_waits_within_budget(&scene, &config);
    }
}

#[test]
fn each_wait_and_its_explanations_stay_inside_the_budget() {
    for (stage, keys) in [
        (None, "wait_for: iap"),
        (Some(Stage::BackendService), "wait_for: address"),
        (Some(Stage::Address), "wait_for: healthy"),
        (Some(Stage::Address), "wait_for: certificate"),
        (Some(Stage::Address), "wait_for: gone"),
    ] {
        assert_within_budget(stage, keys);
    }
}
