//! `wait_for: certificate`, where the certificates are Certificate Manager's.

use std::time::Duration;

use serde_json::json;
use simulator::{LINK_SPELLINGS, Site, Stage, Style, World};

use crate::support::changes::{pairs, side_by_side};
use crate::support::sites::*;
use crate::support::*;

const WAIT: &str = "wait_for: certificate";
const GLOBAL: &str = "projects/shop/locations/global";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Attached {
    ByMap,
    Regional,
    CrossRegion,
}

impl Attached {
    const ALL: [Self; 3] = [Self::ByMap, Self::Regional, Self::CrossRegion];

    /// A Gateway whose only certificate, which is returned, is not issued yet.
    fn add(self, scene: &Scene) -> String {
        let region = (self == Self::Regional).then(|| scene.prod.region());
        let site = Site { style: Style::Gateway, region, ..Site::new(&scene.prod, "shop/web", 80) };
        let (mut world, front) = (scene.world(), site.front_end());
        world.add_site(&site, Stage::Serving);
        let certificate = world.add_manager_certificate(&front.location(), &[HOST]);
        if self == Self::ByMap {
            // The active certificate in `sslCertificates` stays, and counts for nothing.
            let map = world.attach_certificate_map(&front);
            world.add_map_entry(&map, Some(HOST), &certificate);
        } else {
            world.part(&front.https_proxy)["sslCertificates"] = json!([]);
            world.attach_manager_certificate(&front, &certificate);
        }
        certificate
    }
}

/// A Gateway for `HOST` with an empty map, whose path is returned.
fn with_empty_map() -> (Scene, Site, String) {
    let (scene, site) = shaped_site_at((Style::Gateway, None), Stage::Serving);
    let map = scene.world().attach_certificate_map(&site.front_end());
    (scene, site, map)
}

fn issued(world: &mut World, domain: &str) -> String {
    let certificate = world.add_manager_certificate(GLOBAL, &[domain]);
    world.issue(&certificate);
    certificate
}

/// An entry with an issued certificate for its own host. Returns the entry.
fn serve(scene: &Scene, map: &str, host: &str) -> String {
    let mut world = scene.world();
    let certificate = issued(&mut world, host);
    world.add_map_entry(map, Some(host), &certificate)
}

fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

#[test]
fn the_deploy_step_on_a_shared_gateway_waits_for_its_wildcard_certificate() {
    let scene = Scene::new();
    let neighbour = Site::on_shared_gateway(&scene.prod, "blog/web", "blog.example.com");
    let site = Site::on_shared_gateway(&scene.prod, "shop/web", HOST);
    scene.world().add_site(&neighbour, Stage::Healthy);
    scene.world().add_site(&site, Stage::Healthy);
    let app = scene.simulator.serve_app(&site.backend_path());
    let latch = scene
        .bare()
        .envs([("LATCH_PROJECT", "shop"), ("LATCH_CLUSTER", "prod")])
        .envs([("LATCH_SERVICE", "shop/web"), ("LATCH_IAP_MEMBERS", DEV)])
        .envs([("LATCH_WAIT_FOR", "healthy,certificate"), ("LATCH_URL", &app.url)])
        .env("SSL_CERT_FILE", &scene.public_roots());
    latch.converges_after("PROVISIONING", |world| {
        world.advance(&site, Stage::Certificate);
        world.advance(&site, Stage::Serving);
    });
    assert_eq!(latch.exits(0).output("backend_hosts"), HOST);
    let backend = scene.world().site_backend(&site);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn each_way_to_attach_it_and_each_spelling_of_a_link_is_followed() {
    let spellings = pairs(&Vec::from_iter(0..LINK_SPELLINGS.len()), &[false, true]);
    side_by_side(pairs(&Attached::ALL, &spellings), |(attached, (spelling, by_number))| {
        let scene = Scene::new();
        scene.world().quirks.certificate_link_spelling = spelling;
        scene.world().quirks.certificate_links_by_number = by_number;
        let certificate = attached.add(&scene);
        let latch = scene.latch(&web(WAIT));
        assert_has(latch.is_pending().message("web"), &[name(&certificate), "PROVISIONING"]);
        scene.world().issue(&certificate);
        let run = latch.args("--timeout 0").exits(0);
        assert_eq!([run.output("web_address"), run.output("web_hosts")], [ADDRESS, HOST]);
        scene.assert_writes(0);
    });
}

#[test]
fn only_a_certificate_that_is_issued_and_not_expired_will_do() {
    // Its state, or none for a certificate of one's own; its expiry; and the exit code.
    let (past, future) = (Some("2020-01-01T00:00:00Z"), Some("2099-01-01T00:00:00.123456789Z"));
    let cases = [
        (Some("ACTIVE"), future, 0),
        (Some("ACTIVE"), past, 3),
        // It is being renewed.
        (Some("PROVISIONING"), future, 0),
        (Some("PROVISIONING"), past, 3),
        (Some("STATE_UNSPECIFIED"), None, 3),
        (Some("FAILED"), None, 1),
        (None, future, 0),
        (None, past, 3),
    ];
    side_by_side(pairs(&Attached::ALL, &cases), |(attached, (state, expires, code))| {
        let scene = Scene::new();
        let path = attached.add(&scene);
        let mut world = scene.world();
        let certificate = world.part(&path).as_object_mut().unwrap();
        match state {
            Some(state) => certificate["managed"]["state"] = state.into(),
            None => drop(certificate.remove("managed")),
        }
        certificate.extend(expires.map(|time| ("expireTime".to_owned(), time.into())));
        drop(world);
        let run = scene.latch(&web(WAIT)).args("--timeout 0").exits(code);
        if expires == past {
            assert_has(run.message("web"), &[name(&path), "expired"]);
        }
    });
}

#[test]
fn a_stuck_certificate_says_what_dns_must_have() {
    let (record, data) = ("_acme-challenge.shop.example.com", "0e40fc77.4.authorize.example.net");
    let cname = json!({"name": format!("{record}."), "expectedData": format!("{data}.")});
    let ips = json!({"resolved": ["192.0.2.99"], "serving": [ADDRESS]});
    let cases = [
        (json!({"issues": ["CNAME_MISMATCH"], "cname": cname}), ["CNAME", record, data]),
        (json!({"issues": ["RESOLVED_TO_NOT_SERVING"], "ips": ips}), ["DNS", HOST, ADDRESS]),
    ];
    side_by_side(cases, |(troubleshooting, words)| {
        let scene = Scene::new();
        let certificate = Attached::ByMap.add(&scene);
        scene.world().fail_authorization(&certificate, troubleshooting);
        let latch = scene.latch(&web(WAIT));
        assert_has(latch.is_pending().message("web"), &words);
        latch.converges_after(words[0], |world| world.issue(&certificate));
    });
}

#[test]
fn a_wildcard_entry_spans_exactly_one_label() {
    let cases = [("*.example.com", 0), ("*.com", 3), ("*.shop.example.com", 3), ("example.com", 3)];
    side_by_side(cases, |(entry, code)| {
        let (scene, _, map) = with_empty_map();
        serve(&scene, &map, entry);
        scene.latch(&web(WAIT)).args("--timeout 0").exits(code);
    });
}

#[test]
fn the_hosts_own_entry_wins_over_a_wildcard_on_whatever_page_it_is() {
    side_by_side([(60, Some(7)), (1010, None)], |(others, page_size)| {
        let (scene, _, map) = with_empty_map();
        serve(&scene, &map, "*.example.com");
        let mut world = scene.world();
        world.quirks.page_size = page_size;
        for n in 0..others {
            let host = format!("app{n}.example.com");
            let failed = world.add_manager_certificate(GLOBAL, &[&host]);
            world.part(&failed)["managed"]["state"] = "FAILED".into();
            world.add_map_entry(&map, Some(&host), &failed);
        }
        let own = world.add_manager_certificate(GLOBAL, &[HOST]);
        world.add_map_entry(&map, Some(HOST), &own);
        drop(world);
        let latch = scene.latch(&web(WAIT));
        assert_has(latch.is_pending().message("web"), &[name(&own)]);
        scene.world().issue(&own);
        latch.exits(0);
        let reads = scene.world().requests("/certificates/").len();
        assert!(reads < 10, "{reads} reads of certificates");
    });
}

#[test]
fn an_entry_that_is_missing_pending_or_out_of_reach_is_waited_for() {
    let (scene, _, map) = with_empty_map();
    let latch = scene.latch(&web(WAIT));
    assert_has(latch.is_pending().message("web"), &[HOST, name(&map)]);
    serve(&scene, &map, "*.example.com");
    let entry = serve(&scene, &map, HOST);
    scene.world().part(&entry)["state"] = "PENDING".into();
    assert_has(latch.is_pending().message("web"), &["PENDING"]);
    // The wildcard alone is listed.
    scene.world().quirks.unreachable = vec![entry.clone()];
    latch.is_pending();
    scene.world().quirks.unreachable.clear();
    scene.world().part(&entry)["state"] = "ACTIVE".into();
    latch.exits(0);
}

#[test]
fn an_entry_needs_one_issued_certificate_that_has_the_hosts_name() {
    let (scene, _, map) = with_empty_map();
    let stranger = issued(&mut scene.world(), "other.example.com");
    let entry = scene.world().add_map_entry(&map, Some(HOST), &stranger);
    let latch = scene.latch(&web(WAIT));
    assert_has(latch.is_pending().message("web"), &[HOST]);

    let mut world = scene.world();
    let failed = world.add_manager_certificate(GLOBAL, &[HOST]);
    world.part(&failed)["managed"]["state"] = "FAILED".into();
    let elsewhere = world.add_manager_certificate("projects/certs/locations/global", &[HOST]);
    world.part(&entry)["certificates"] = json!([failed, elsewhere]);
    drop(world);
    latch.is_pending();
    scene.world().issue(&elsewhere);
    latch.exits(0);
}

#[test]
fn a_host_that_only_the_primary_entry_takes_fails_behind_iap() {
    let (scene, site, map) = with_empty_map();
    let certificate = issued(&mut scene.world(), HOST);
    scene.world().add_map_entry(&map, None, &certificate);
    let latch = scene.latch(&web(WAIT));
    assert_has(latch.exits(1).message("web"), &[HOST, "primary", "IAP"]);
    set_iap(&scene, &site, false);
    latch.exits(0);
    set_iap(&scene, &site, true);
    scene.world().add_map_entry(&map, Some(HOST), &certificate);
    latch.exits(0);
}

#[test]
fn the_printed_role_is_enough_and_a_denial_fails_after_the_grant() {
    side_by_side(Attached::ALL, |attached| {
        let scene = Scene::new();
        let certificate = attached.add(&scene);
        scene.world().issue(&certificate);
        let latch = scene.latch(&web(&format!("{IAP}, {WAIT}")));
        let role = role_for(&latch, "apply");
        scene.world().granted = Some(role);
        let mut permissions = vec!["certificatemanager.certs.get"];
        if attached == Attached::ByMap {
            permissions.push("certificatemanager.certmapentries.list");
        }
        for permission in permissions {
            scene.deny(permission);
            assert_has(latch.exits(1).message("web"), &[permission]);
            scene.assert_writes(1);
            scene.world().denied.clear();
        }
        latch.exits(0);
    });
}

#[test]
fn a_project_that_does_not_use_it_is_not_asked() {
    let (scene, _) = site_at(Stage::Serving);
    scene.latch(&web(WAIT)).exits(0);
    assert!(scene.world().requests("/certificatemanager/").is_empty());

    let scene = Scene::new();
    Attached::ByMap.add(&scene);
    scene.latch(&web("wait_for: address")).exits(0);
    assert!(scene.world().requests("/certificatemanager/").is_empty());
}

#[test]
fn a_wait_leaves_most_of_certificate_managers_quota_to_others() {
    let scene = Scene::new();
    let mut config = String::from("backends:");
    for app in 0..30 {
        let (service, host) = (format!("shop/app{app}"), format!("app{app}.example.com"));
        let site = Site { style: Style::Gateway, host, ..Site::new(&scene.prod, &service, 80) };
        let mut world = scene.world();
        world.add_site(&site, Stage::Serving);
        let map = world.attach_certificate_map(&site.front_end());
        let certificate = world.add_manager_certificate(GLOBAL, &[&site.host]);
        world.add_map_entry(&map, Some(&site.host), &certificate);
        config += &format!("\n  app{app}: {{service: {service}, {WAIT}}}");
    }
    let requests = || scene.world().requests("/certificatemanager/").len();
    let _running = scene.latch(&config).spawn();
    scene.pass(Duration::from_secs(10));
    let before = requests();
    scene.pass(Duration::from_secs(180));
    let each_minute = (requests() - before) / 3;
    assert!((10..100).contains(&each_minute), "{each_minute} requests a minute");
}
