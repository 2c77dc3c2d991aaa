//! What the scenarios about whole load balancers share.

use std::collections::BTreeSet;

use simulator::{Site, Stage, Style};

use crate::support::*;

pub const IAP: &str = "iap: {members: [group:dev@example.com]}";
pub const ALL_WAITS: &str = "wait_for: [iap, healthy, address, certificate]";
pub const WEB_GONE: &str = "backends: {web: {service: shop/web, wait_for: gone}}";
pub const ALL_GONE: &str = "backends: {web: {wait_for: gone}}";
pub const ADDRESS: &str = "198.51.100.10";
pub const HOST: &str = "shop.example.com";
pub const SMOKE: &str = "smoke@shop.iam.gserviceaccount.com";
pub const NEG_LISTING: &str = "aggregated/networkEndpointGroups";

/// Each sort of load balancer, and its region.
pub const SHAPES: [(Style, Option<&str>); 4] = [
    (Style::Ingress, None),
    (Style::Ingress, Some("europe-west1")),
    (Style::Gateway, None),
    (Style::Gateway, Some("europe-west1")),
];

/// The target `web`, for `shop/web:80`, with these keys.
pub fn web(keys: &str) -> String {
    format!("backends: {{web: {{service: shop/web, port: 80, {keys}}}}}")
}

/// A global Ingress for `shop/web:80` that has come as far as `stage`.
pub fn site_at(stage: Stage) -> (Scene, Site) {
    shaped_site_at(SHAPES[0], stage)
}

pub fn shaped_site_at((style, region): (Style, Option<&str>), stage: Stage) -> (Scene, Site) {
    let scene = Scene::new();
    let region = region.map(str::to_owned);
    let site = Site { style, region, ..Site::new(&scene.prod, "shop/web", 80) };
    scene.world().add_site(&site, stage);
    (scene, site)
}

/// A regional Gateway for the same Service as `site`, with a host and an address of its own.
pub fn second_site(site: &Site) -> Site {
    Site {
        style: Style::Gateway,
        region: Some("europe-west1".into()),
        host: "admin.example.com".into(),
        address: "10.0.0.9".into(),
        ..site.clone()
    }
}

pub fn set_iap(scene: &Scene, site: &Site, enabled: bool) {
    let mut world = scene.world();
    let backend = world.site_backend(site);
    world.backend(&backend)["iap"]["enabled"] = enabled.into();
}

/// The run makes `count` more requests whose path has `part`, and has not ended.
#[track_caller]
pub fn assert_goes_on(scene: &Scene, running: &mut Running, part: &str, count: usize) {
    let made = || scene.world().requests(part).len();
    let goal = made() + count;
    scene.eventually(part, || running.has_ended() || made() >= goal);
    assert!(!running.has_ended(), "it ended while it should have gone on asking for {part}");
}

#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, words: &[&str]) {
    for word in words {
        assert!(!text.contains(word), "{word:?} is in:\n{text}");
    }
}

/// The role that `permissions` prints for project `shop`, without what it has in comments.
pub fn role_for(latch: &Latch, command: &str) -> BTreeSet<(String, String)> {
    let text = latch.clone().args(&format!("permissions --for {command}")).exits(0).stdout;
    let file: serde_json::Value = serde_saphyr::from_str(&text).unwrap();
    let permissions = file["includedPermissions"].as_array().unwrap().iter();
    permissions.map(|name| ("shop".to_owned(), name.as_str().unwrap().to_owned())).collect()
}
