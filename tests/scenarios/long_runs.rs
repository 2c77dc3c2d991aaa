//! What was read, granted or refused early in a run does not decide how it ends minutes later.

use std::time::Duration;

use serde_json::json;
use simulator::{Fault, Level, Reply, Site, Stage};

use crate::support::admission::*;
use crate::support::changes::many;
use crate::support::sites::{HOST, IAP, site_at, web};
use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

/// The binary with this config, and with a peering whose update takes 20 seconds.
fn beside_a_long_operation<'a>(scene: &'a Scene, config: &str) -> Latch<'a> {
    scene.world().quirks.operation_time = SECOND * 20;
    scene.latch(&format!("{config}\n{EXPORT}"))
}

#[test]
fn a_grant_above_that_comes_during_a_siblings_operation_fails_a_revocation() {
    let (scene, backend) = web_with(&[binding(ACCESSOR, &[ANA, BO])]);
    let config = web(&format!("iap: {{remove_members: {ANA}}}"));
    let mut running = beside_a_long_operation(&scene, &config).spawn();
    running.wait_for("web: done");
    bind_above(&scene, Level::Web, binding(ACCESSOR, &[ANA]));
    let run = running.exits(1).says("iap_web");
    assert_eq!([run.outcome("web"), run.outcome("own")], ["failed", "changed"]);
    assert_eq!(scene.world().accessors(&backend), [BO]);
}

#[test]
fn a_certificate_that_stops_serving_during_a_siblings_operation_is_waited_for() {
    let scene = Scene::new();
    let site = Site::on_shared_gateway(&scene.prod, "shop/web", HOST);
    scene.world().add_site(&site, Stage::Serving);
    let mut running = beside_a_long_operation(&scene, &web("wait_for: certificate")).spawn();
    running.wait_for("web: done");
    let certificate = scene.world().site_certificate(&site);
    scene.world().part(&certificate)["managed"]["state"] = "PROVISIONING".into();
    scene.world().part(&certificate).as_object_mut().unwrap().remove("expireTime");
    running.wait_for("web: waiting");
    scene.world().advance(&site, Stage::Certificate);
    running.exits(0);
    scene.assert_writes(1);
}

#[test]
fn a_url_that_fails_now_and_then_does_not_restart_the_last_check() {
    const APPS: usize = 8;
    let scene = Scene::new();
    let sites = Vec::from_iter((0..APPS).map(|n| Site::new(&scene.prod, &format!("a{n}/web"), 80)));
    let config = many("backends", APPS, |n| {
        scene.world().add_site(&sites[n], Stage::Serving);
        let url = scene.simulator.serve_app(&sites[n].backend_path()).url;
        format!("service: a{n}/web, url: '{url}app', {IAP}")
    });
    // Each app is fetched three times, so every check of them all meets one of these errors.
    let mut fetches = 0;
    scene.world().on_request(move |_, request| {
        fetches += usize::from(request.path == "/app");
        (request.path == "/app" && fetches % 20 == 0).then(|| Fault::Reply(Reply::text(502, "")))
    });
    scene.latch(&config).env("SSL_CERT_FILE", &scene.public_roots()).exits(0);
    let backends = Vec::from_iter(sites.iter().map(|site| scene.world().site_backend(site)));
    scene.assert_granted_only(&Vec::from_iter(&backends));
    // Only the app that met the error is fetched again.
    let fetches = scene.world().requests("/app").len();
    assert!(fetches <= (APPS + 1) * 3, "{fetches}");
}

#[test]
fn the_grace_for_a_404_from_iap_starts_anew_after_a_success() {
    let (scene, backend) = Scene::with_web();
    let not_found = Fault::Reply(Reply::rpc(404, "NOT_FOUND", "Requested entity was not found."));
    scene.world().backend(&backend)["iap"]["enabled"] = false.into();
    scene.world().fault(":getIamPolicy", 1, not_found.clone());
    let running = scene.latch(GRANT).spawn();
    scene.pass(SECOND * 150);
    scene.world().fault(":getIamPolicy", 1, not_found);
    scene.world().backend(&backend)["iap"]["enabled"] = true.into();
    running.exits(0);
    scene.assert_granted_only(&[&backend]);
    let world = scene.world();
    let to_iap = world.log.iter().filter(|exchange| exchange.request.path.starts_with("/iap/"));
    assert_eq!(to_iap.filter(|exchange| exchange.status == Some(404)).count(), 2);
}

#[test]
fn a_waiting_targets_change_that_is_undone_is_made_again_before_its_wait_ends() {
    let (scene, site) = site_at(Stage::Address);
    let backend = scene.world().site_backend(&site);
    let mut running = scene.latch(&web(&format!("{IAP}, wait_for: healthy"))).spawn();
    running.wait_for("web: waiting");
    scene.world().store_policy(&backend.id, json!({}));
    scene.pass(SECOND * 60);
    assert!(!running.has_ended());
    scene.assert_granted_only(&[&backend]);
    scene.world().advance(&site, Stage::Healthy);
    running.exits(0);
    scene.assert_writes(2);
}
