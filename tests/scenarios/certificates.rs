//! `wait_for: certificate`.

use simulator::{Site, Stage, Style};

use crate::support::sites::*;
use crate::support::*;

const WAIT: &str = "wait_for: certificate";

/// A load balancer with an address, whose proxy has no certificate yet.
fn without_certificate(host: &str) -> (Scene, Site) {
    let (scene, site) = site_at(Stage::BackendService);
    let mut world = scene.world();
    let (backend, front) = (world.site_backend(&site), site.front_end());
    world.add_url_map(&front);
    match host {
        "" => world.set_default_service(&front, &backend),
        _ => world.add_route(&front, host, &backend),
    }
    world.add_forwarding_rules(&front);
    drop(world);
    (scene, site)
}

#[test]
fn a_timeout_shows_each_domain_and_says_how_to_wait_longer() {
    let (scene, site) = without_certificate(HOST);
    let mut world = scene.world();
    let path = world.add_managed_certificate(&site.front_end(), &[HOST, "www.example.com"]);
    world.part(&path)["managed"]["domainStatus"]["www.example.com"] = "FAILED_NOT_VISIBLE".into();
    drop(world);
    let run = scene.latch(&web(WAIT)).is_pending();
    let domains = [HOST, "PROVISIONING", "www.example.com", "FAILED_NOT_VISIBLE", "DNS", ADDRESS];
    assert_has(run.message("web"), &domains);
    assert_has(&run.stderr, &["hour", "timeout"]);
}

#[test]
fn only_a_permanent_failure_fails() {
    for shape in [SHAPES[0], SHAPES[2]] {
        let (scene, site) = shaped_site_at(shape, Stage::Address);
        let path = scene.world().site_certificate(&site);
        let latch = scene.latch(&web(WAIT));
        for (status, domain, code) in [
            ("PROVISIONING", "FAILED_NOT_VISIBLE", 3),
            ("PROVISIONING", "ACTIVE", 3),
            ("PROVISIONING_FAILED", "FAILED_CAA_CHECKING", 3),
            ("PROVISIONING_FAILED", "FAILED_RATE_LIMITED", 3),
            ("ACTIVE_IN_FUTURE", "PROVISIONING", 3),
            ("PROVISIONING_FAILED_PERMANENTLY", "FAILED_CAA_FORBIDDEN", 1),
        ] {
            scene.world().set_certificate(&path, status, domain);
            let run = latch.clone().args("--timeout 0").exits(code);
            assert_has(run.message("web"), &[HOST, domain]);
        }
        // With time to spare, it still fails at once.
        latch.exits(1).says(path.rsplit('/').next().unwrap());
    }
}

#[test]
fn the_result_mentions_the_certificate_only_if_it_was_waited_for() {
    let (scene, _) = site_at(Stage::Serving);
    assert_has(scene.latch(&web(WAIT)).exits(0).message("web"), &["certificate ready"]);
    scene.latch(&web("wait_for: address")).exits(0).never_says("certificate");
}

#[test]
fn a_failed_renewal_still_serves_and_draws_a_warning() {
    let (scene, site) = site_at(Stage::Serving);
    let path = scene.world().site_certificate(&site);
    scene.world().set_certificate(&path, "RENEWAL_FAILED", "FAILED_NOT_VISIBLE");
    scene.latch(&web(WAIT)).exits(0).says("RENEWAL_FAILED");
}

#[test]
fn another_hosts_certificate_neither_holds_it_up_nor_ends_the_wait() {
    let (scene, site) = without_certificate(HOST);
    let (latch, front) = (scene.latch(&web(WAIT)), site.front_end());
    assert_has(latch.is_pending().message("web"), &["certificate"]);
    let other = scene.world().add_managed_certificate(&front, &["other.example.com"]);
    scene.world().set_certificate(&other, "ACTIVE", "ACTIVE");
    assert_has(latch.is_pending().message("web"), &[HOST]);
    scene.world().set_certificate(&other, "PROVISIONING_FAILED_PERMANENTLY", "FAILED_NOT_VISIBLE");
    let own = scene.world().add_managed_certificate(&front, &[HOST]);
    assert_lacks(latch.is_pending().message("web"), &["other.example.com"]);
    scene.world().set_certificate(&own, "ACTIVE", "ACTIVE");
    assert_eq!(latch.exits(0).output("web_address"), ADDRESS);
}

#[test]
fn each_of_its_hosts_needs_its_certificate() {
    let (scene, site) = site_at(Stage::Serving);
    let (backend, front) = (scene.world().site_backend(&site), site.front_end());
    scene.world().add_route(&front, "api.example.com", &backend);
    let second = scene.world().add_managed_certificate(&front, &["api.example.com"]);
    scene.latch(&web(WAIT)).converges_after("api.example.com", |world| {
        world.set_certificate(&second, "ACTIVE", "ACTIVE")
    });
}

#[test]
fn a_backend_for_any_host_waits_for_the_certificates_that_lead_to_it() {
    for host in ["", "*", "*.example.com"] {
        let (scene, site) = without_certificate(host);
        let path = scene.world().add_managed_certificate(&site.front_end(), &[HOST]);
        let latch = scene.latch(&web(WAIT));
        assert_has(latch.is_pending().message("web"), &[HOST, "PROVISIONING"]);
        scene.world().set_certificate(&path, "ACTIVE", "ACTIVE");
        latch.exits(0);
    }
}

#[test]
fn a_certificate_of_ones_own_needs_no_wait() {
    for domain in [HOST, "*.example.com"] {
        let (scene, site) = without_certificate(HOST);
        scene.world().add_self_managed_certificate(&site.front_end(), &[domain]);
        assert_eq!(scene.latch(&web(WAIT)).exits(0).output("web_hosts"), HOST);
    }
}

#[test]
fn a_dead_certificate_beside_its_replacement_fails_nothing() {
    let (scene, site) = site_at(Stage::Address);
    let dead = scene.world().site_certificate(&site);
    scene.world().set_certificate(&dead, "PROVISIONING_FAILED_PERMANENTLY", "FAILED_NOT_VISIBLE");
    let new = scene.world().add_managed_certificate(&site.front_end(), &[HOST]);
    let latch = scene.latch(&web(WAIT));
    latch.is_pending();
    scene.world().set_certificate(&new, "ACTIVE", "ACTIVE");
    latch.exits(0);
}

#[test]
fn a_load_balancer_with_only_plain_http_has_no_certificate_yet() {
    let (scene, site) = site_at(Stage::Serving);
    scene.world().front_ends.remove(&site.front_end().https_rule);
    assert_has(scene.latch(&web(WAIT)).is_pending().message("web"), &["HTTPS"]);
}

#[test]
fn a_default_backend_needs_no_certificate_for_a_host_whose_paths_all_go_elsewhere() {
    let (scene, site) = without_certificate("");
    let (mut world, front) = (scene.world(), site.front_end());
    let api = world.add_ingress(&scene.prod, "shop/api", 80);
    world.add_route(&front, "api.example.com", &api);
    // The controller copies the default backend into every matcher.
    let map = world.part(&front.url_map);
    map["pathMatchers"][0]["defaultService"] = map["defaultService"].clone();
    let theirs = world.add_managed_certificate(&front, &["api.example.com"]);
    world.set_certificate(&theirs, "PROVISIONING_FAILED_PERMANENTLY", "FAILED_NOT_VISIBLE");
    let ours = world.add_managed_certificate(&front, &[HOST]);
    world.set_certificate(&ours, "ACTIVE", "ACTIVE");
    drop(world);
    let latch = scene.latch(&web(WAIT)).args("--timeout 0");
    assert_lacks(latch.exits(0).output("web_hosts"), &["api.example.com"]);

    // Now the rest of that host's paths do come here.
    scene.world().part(&front.url_map)["pathMatchers"][0]["pathRules"][0]["paths"] =
        ["/v1/*"].into();
    assert_has(latch.exits(1).message("web"), &["api.example.com"]);
}

#[test]
fn an_expired_certificate_serves_nobody() {
    for status in [Some("ACTIVE"), Some("RENEWAL_FAILED"), None] {
        let (scene, site) = without_certificate(HOST);
        let (mut world, front) = (scene.world(), site.front_end());
        let path = match status {
            Some(_) => world.add_managed_certificate(&front, &[HOST]),
            None => world.add_self_managed_certificate(&front, &[HOST]),
        };
        if let Some(status) = status {
            world.set_certificate(&path, status, "ACTIVE");
        }
        world.expire(&path);
        drop(world);
        let latch = scene.latch(&web(WAIT));
        assert_has(latch.is_pending().message("web"), &["expired"]);
        scene.world().add_self_managed_certificate(&front, &[HOST]);
        latch.args("--timeout 0").exits(0);
    }
}

#[test]
fn a_wildcard_host_is_not_served_by_another_hosts_certificate() {
    let (scene, site) = site_at(Stage::Serving);
    let (backend, front) = (scene.world().site_backend(&site), site.front_end());
    let tenants = "*.tenants.example.org";
    scene.world().add_route(&front, tenants, &backend);
    let latch = scene.latch(&web(WAIT));
    assert_has(latch.is_pending().message("web"), &[tenants]);
    scene.world().add_self_managed_certificate(&front, &[tenants]);
    latch.exits(0);
}

#[test]
fn a_host_that_no_certificate_names_is_not_a_matter_of_time() {
    let (scene, site) = site_at(Stage::Serving);
    let backend = scene.world().site_backend(&site);
    scene.world().add_route(&site.front_end(), "new.example.com", &backend);
    let run = scene.latch(&web(WAIT)).is_pending();
    assert_has(run.message("web"), &["no certificate", "new.example.com"]);
    assert_lacks(run.message("web"), &["hour", "LATCH_TIMEOUT"]);
}

#[test]
fn a_second_load_balancer_counts_once_it_is_getting_https() {
    let (scene, site) = site_at(Stage::Serving);
    let mut world = scene.world();
    let backend = world.site_backend(&site);
    let second = world.add_front_end(&backend, Style::Ingress, "admin.example.com", "192.0.2.4");
    let certificate = world.add_managed_certificate(&second, &["admin.example.com"]);
    world.delete(&second.https_rule);
    drop(world);
    let latch = scene.latch(&web(WAIT));
    assert_has(latch.is_pending().message("web"), &["admin.example.com"]);
    scene.world().delete(&second.https_proxy);
    scene.world().delete(&certificate);
    latch.exits(0);
}
