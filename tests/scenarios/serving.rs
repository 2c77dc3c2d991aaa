//! `wait_for`: `iap` and `healthy`, and what holds for every wait.

use serde_json::{Value, json};
use simulator::{Fault, Reply, Server, Stage, Style};

use crate::support::sites::*;
use crate::support::*;

#[test]
fn each_sort_of_load_balancer_is_granted_on_at_once_and_followed_until_it_serves() {
    for shape in SHAPES {
        let (scene, site) = shaped_site_at(shape, Stage::BackendService);
        let backend = scene.world().site_backend(&site);
        let latch = scene.latch(&web(&format!("{IAP}, {ALL_WAITS}, discovery: compute")));
        let mut running = latch.spawn();
        scene.eventually("the grant", || running.has_ended() || !scene.world().writes().is_empty());
        for stage in [Stage::Address, Stage::Healthy, Stage::Certificate] {
            assert_goes_on(&scene, &mut running, "/compute/", 20);
            scene.assert_granted_only(&[&backend]);
            scene.world().advance(&site, stage);
        }
        let run = running.exits(0);
        assert_eq!(
            ["web_address", "web_hosts", "web_healthy", "changed"].map(|key| run.output(key)),
            [ADDRESS, HOST, "2/3", "true"]
        );
        scene.assert_writes(1);
        latch.is_settled();
    }
}

#[test]
fn the_two_variables_make_the_target() {
    let (scene, site) = site_at(Stage::Serving);
    let app = scene.simulator.serve_app(&site.backend_path());
    scene.write("latch.yaml", "not: a config");
    let run = scene
        .latch("")
        .envs([("LATCH_SERVICE", "shop/web"), ("LATCH_IAP_MEMBERS", DEV)])
        .envs([("LATCH_WAIT_FOR", "healthy,certificate"), ("LATCH_URL", &app.url)])
        .env("SSL_CERT_FILE", &scene.public_roots())
        .converges();
    assert_eq!([run.output("backend_address"), run.output("backend_healthy")], [ADDRESS, "2/3"]);
    assert_has(&scene.read("latch-outputs.env"), &["BACKEND_HOSTS='shop.example.com'"]);
    assert!(!scene.world().requests_to(Server::App).is_empty());
}

#[test]
fn the_action_takes_the_waits_as_inputs_and_gives_their_outputs() {
    let (scene, site) = site_at(Stage::Serving);
    let app = scene.simulator.serve_app(&site.backend_path());
    scene
        .latch("")
        .envs([("GITHUB_ACTIONS", "true"), ("GITHUB_OUTPUT", "output"), ("GITHUB_STATE", "state")])
        .envs([("INPUT_SERVICE", "shop/web"), ("INPUT_WAIT_FOR", "healthy\naddress")])
        .env("INPUT_URL", &app.plain_url)
        .args("--github-action")
        .exits(0);
    assert_has(&scene.read("output"), &["backend_address=198.51.100.10\n", "backend_healthy=2/3"]);
    assert!(!scene.world().requests_to(Server::App).is_empty());
    let action: Value = serde_saphyr::from_str(&read("action.yml")).unwrap();
    for input in ["wait_for", "url", "if_missing"] {
        assert!(action["inputs"][input].is_object(), "{input}");
    }
    for output in ["backend_address", "backend_hosts", "backend_healthy"] {
        assert!(action["outputs"][output].is_object(), "{output}");
    }
}

#[test]
fn a_timeout_keeps_the_grant_and_says_so() {
    let (scene, site) = site_at(Stage::Address);
    let run = scene.latch(&web(&format!("{IAP}, wait_for: healthy"))).is_pending();
    let backend = scene.world().site_backend(&site);
    scene.assert_granted_only(&[&backend]);
    assert_eq!([run.outcome("web"), run.output("changed")], ["pending", "true"]);
    assert_has(run.message("web"), &["healthy", "3"]);
}

#[test]
fn a_wait_that_is_denied_or_broken_does_not_stop_the_grant() {
    let (scene, site) = site_at(Stage::Serving);
    let backend = scene.world().site_backend(&site);
    scene.world().fault("/getHealth", usize::MAX, Fault::Stall);
    let latch = scene.latch(&web(&format!("{IAP}, wait_for: healthy")));
    let running = latch.env("LATCH_REQUEST_TIMEOUT", "1h").spawn();
    scene.eventually("the grant", || scene.world().accessors(&backend) == [DEV]);
    drop(running);

    let (scene, site) = site_at(Stage::Serving);
    let backend = scene.world().site_backend(&site);
    scene.deny("compute.globalForwardingRules.list");
    let run = scene.latch(&web(&format!("{IAP}, wait_for: address"))).exits(1);
    assert_has(run.message("web"), &["compute.globalForwardingRules.list"]);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn what_is_not_waited_for_is_neither_read_nor_output() {
    let (scene, _) = site_at(Stage::Serving);
    let run = scene.latch(GRANT).exits(0);
    assert_eq!(["web_address", "web_hosts", "web_healthy"].map(|key| run.output(key)), [""; 3]);
    for part in ["getHealth", "urlMaps", "Proxies", "forwardingRules", "sslCertificates"] {
        assert!(scene.world().requests(part).is_empty(), "{part}");
    }
    assert_eq!(scene.latch(&web("wait_for: healthy")).exits(0).output("web_address"), "");
    assert_eq!(scene.latch(&web("wait_for: address")).exits(0).output("web_healthy"), "");
    assert!(scene.world().requests("sslCertificates").is_empty());
}

#[test]
fn wait_and_external_wait_too_and_grant_nothing() {
    let (scene, site) = site_at(Stage::Address);
    let config = web(&format!("{IAP}, wait_for: [healthy, address]"));
    let query = json!({"service": "shop/web", "wait_for": "healthy,address"}).to_string();
    let mut waiting = scene.latch(&config).args("wait").spawn();
    let mut external = scene.latch("").args("external").stdin(&query).spawn();
    waiting.wait_for("healthy");
    external.wait_for("healthy");
    assert_goes_on(&scene, &mut waiting, "/getHealth", 8);
    assert!(!external.has_ended());
    scene.world().advance(&site, Stage::Healthy);
    assert_eq!(waiting.exits(0).output("web_healthy"), "2/3");
    let outputs: Value = serde_json::from_str(&external.exits(0).stdout).unwrap();
    assert_eq!([&outputs["backend_address"], &outputs["backend_healthy"]], [ADDRESS, "2/3"]);
    assert!(scene.world().requests("/iap/").is_empty());
}

#[test]
fn plan_prints_the_change_and_every_unmet_wait() {
    let (scene, site) = site_at(Stage::Address);
    let plan = scene.latch(&web(&format!("{IAP}, {ALL_WAITS}"))).args("plan");
    assert_has(&plan.exits(4).stdout, &[DEV, "healthy", "PROVISIONING"]);
    let backend = scene.world().site_backend(&site);
    scene.world().grant(&backend, DEV);
    scene.world().advance(&site, Stage::Healthy);
    let run = plan.exits(4);
    assert_eq!(run.outcome("web"), "pending");
    assert_has(&run.stdout, &["PROVISIONING"]);
    scene.world().advance(&site, Stage::Certificate);
    assert_eq!(plan.exits(0).stdout, "");
    scene.assert_writes(0);
}

#[test]
fn iap_is_waited_for_by_a_target_that_grants_nothing() {
    for command in ["apply", "wait"] {
        let (scene, site) = site_at(Stage::BackendService);
        set_iap(&scene, &site, false);
        let latch = scene.latch(&web("wait_for: iap")).args(command);
        assert_has(latch.is_pending().message("web"), &["IAP"]);
        set_iap(&scene, &site, true);
        assert_eq!(latch.exits(0).output("web_iap_enabled"), "true");
        scene.assert_writes(0);
    }
}

#[test]
fn only_a_healthy_endpoint_is_health() {
    let (scene, site) = site_at(Stage::BackendService);
    let backend = scene.world().site_backend(&site);
    let latch = scene.latch(&web("wait_for: healthy"));
    assert_has(latch.is_pending().message("web"), &["endpoint"]);
    scene.world().set_health(&backend, 0, 4);
    for state in ["UNHEALTHY", "DRAINING", "UNKNOWN", "HEALTHY_SOON"] {
        let health = scene.world().health[&backend.path].to_string();
        let saved = serde_json::from_str(&health).unwrap();
        let changed = serde_json::from_str(&health.replace("UNHEALTHY", state)).unwrap();
        scene.world().health.insert(backend.path.clone(), changed);
        latch.is_pending();
        scene.world().health.insert(backend.path.clone(), saved);
    }
    // The other zone answers with no endpoints at all.
    scene.world().set_health(&backend, 1, 1);
    assert_eq!(latch.exits(0).output("web_healthy"), "1/1");
}

#[test]
fn only_the_named_clusters_endpoints_count() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    let mut world = scene.world();
    let groups = [&scene.prod, &staging].map(|of| world.add_negs(of, "shop/web", 80).paths);
    let shared = world.add_backend("shop", None, "gkemcg1-web", &groups.concat());
    // The healthy ones come last, so they are staging's.
    world.set_health(&shared, 2, 4);
    drop(world);
    let latch = scene.latch(&web("wait_for: healthy"));
    assert_has(latch.is_pending().message("web"), &["healthy"]);
    assert_eq!(latch.clone().env("LATCH_CLUSTER", "staging").exits(0).output("web_healthy"), "2/2");
    scene.world().set_health(&shared, 3, 4);
    assert_eq!(latch.exits(0).output("web_healthy"), "1/2");
}

#[test]
fn an_unhealthy_backend_names_its_probe_and_what_sets_it() {
    for shape in SHAPES {
        let (scene, site) = shaped_site_at(shape, Stage::Address);
        let check = scene.world().site_backend(&site).health_check();
        let object = if shape.0 == Style::Ingress { "BackendConfig" } else { "HealthCheckPolicy" };
        let latch = scene.latch(&web("wait_for: healthy"));
        scene.world().part(&check)["httpHealthCheck"]["requestPath"] = "/ready".into();
        assert_has(latch.is_pending().message("web"), &["/ready", "port", object]);

        let mut world = scene.world();
        let fields = world.part(&check).as_object_mut().unwrap();
        fields.remove("httpHealthCheck");
        fields["type"] = "HTTPS".into();
        let probe =
            json!({"portSpecification": "USE_FIXED_PORT", "port": 9443, "requestPath": "/live"});
        fields.insert("httpsHealthCheck".into(), probe);
        drop(world);
        assert_has(latch.is_pending().message("web"), &["/live", "9443", object]);
    }
}

#[test]
fn a_health_check_that_cannot_be_read_changes_no_verdict() {
    let denials = ["compute.healthChecks.get", "compute.regionHealthChecks.get"];
    for (shape, permission) in SHAPES.into_iter().zip(denials) {
        let (scene, site) = shaped_site_at(shape, Stage::Address);
        let latch = scene.latch(&web("wait_for: healthy"));
        assert_has(&latch.clone().args("permissions").exits(0).stdout, &[permission]);
        scene.deny(permission);
        assert_has(latch.is_pending().message("web"), &["healthy"]);
        scene.world().denied.clear();
        let check = scene.world().site_backend(&site).health_check();
        scene.world().delete(&check);
        latch.converges_after("healthy", |world| world.advance(&site, Stage::Healthy));
    }
}

#[test]
fn iap_is_said_to_be_off_on_the_backend_service_since_it_may_be_on_the_forwarding_rule() {
    let (scene, site) = site_at(Stage::Serving);
    set_iap(&scene, &site, false);
    let run = scene.latch(&web("wait_for: iap")).is_pending();
    assert_has(&run.message("web").replace("on the ", "on "), &["off on backend service"]);
    assert_has(&read("docs/concepts/access.md"), &["IAP on a forwarding rule"]);
}

#[test]
fn the_manual_names_the_class_on_which_gke_refuses_iap() {
    let pages = ["concepts/backends", "concepts/serving", "troubleshooting"];
    let text = pages.map(|page| read(&format!("docs/{page}.md"))).concat();
    assert!(text.contains("gce-regional-external"));
}

#[test]
fn instance_groups_have_health_and_an_address_too() {
    let scene = Scene::new();
    let backend = scene.world().add_node_port_ingress(&scene.prod, "shop/web", "80", 30080);
    scene.world().add_front_end(&backend, Style::Ingress, HOST, ADDRESS);
    scene.world().set_health(&backend, 4, 4);
    let run = scene.latch(&web("wait_for: [healthy, address]")).exits(0);
    assert_eq!([run.output("web_healthy"), run.output("web_address")], ["4/4", ADDRESS]);
}

#[test]
fn a_group_that_vanishes_under_a_health_check_is_no_failure() {
    let (scene, site) = site_at(Stage::Healthy);
    let gone = Reply::compute(404, "notFound", "The resource was not found");
    let unlinked = Reply::compute(400, "invalid", "Invalid value for field 'resource.group'.");
    let not_ready = Reply::compute(400, "resourceNotReady", "The resource is not ready");
    for reply in [gone, unlinked, not_ready] {
        scene.world().fault("/getHealth", 1, Fault::Reply(reply));
        let run = scene.latch(&web("wait_for: healthy")).exits(0);
        assert_eq!(run.output("web_name"), scene.world().site_backend(&site).name);
    }
}

#[test]
fn under_match_all_each_match_must_meet_the_waits() {
    let (scene, site) = site_at(Stage::Serving);
    let second = second_site(&site);
    scene.world().add_site(&second, Stage::BackendService);
    let backends = [&site, &second].map(|site| scene.world().site_backend(site));
    let latch = scene.latch(&web(&format!("{IAP}, match: all, {ALL_WAITS}")));
    for stage in [Stage::Address, Stage::Healthy, Stage::Certificate] {
        assert_has(latch.is_pending().message("web"), &[&backends[1].name]);
        scene.assert_granted_only(&[&backends[0], &backends[1]]);
        scene.world().advance(&second, stage);
    }
    let run = latch.exits(0);
    assert_eq!(run.output("web_address"), "10.0.0.9,198.51.100.10");
    assert_eq!(run.output("web_hosts"), "admin.example.com,shop.example.com");
    assert_eq!(run.output("web_healthy"), "2/3,2/3");
}

#[test]
fn a_backend_that_is_recreated_during_a_wait_is_granted_on_again() {
    let (scene, site) = site_at(Stage::Address);
    let old = scene.world().site_backend(&site);
    let mut running = scene.latch(&web(&format!("{IAP}, wait_for: healthy"))).spawn();
    assert_goes_on(&scene, &mut running, "/getHealth", 6);
    let mut world = scene.world();
    world.remove_backend(&old);
    world.advance(&site, Stage::BackendService);
    world.advance(&site, Stage::Healthy);
    let new = world.site_backend(&site);
    drop(world);
    assert_eq!(running.exits(0).output("web_id"), new.id);
    assert_eq!(scene.world().accessors(&new), [DEV]);
}

#[test]
fn the_printed_role_is_enough_for_each_wait() {
    for wait in ["iap", "healthy", "address", "certificate"] {
        for (shape, command) in SHAPES.into_iter().zip(["apply", "wait", "plan", "apply"]) {
            let (scene, site) = shaped_site_at(shape, Stage::Serving);
            let backend = scene.world().site_backend(&site);
            scene.world().grant(&backend, DEV);
            // Naming the region makes the role smaller.
            let region = match command {
                "apply" => format!(", region: {}", shape.1.unwrap_or("global")),
                _ => String::new(),
            };
            let latch = scene.latch(&web(&format!("{IAP}, wait_for: {wait}{region}")));
            let role = role_for(&latch, command);
            let has = |part: &str| role.iter().any(|(_, name)| name.contains(part));
            assert_eq!(has("ertificates"), wait == "certificate", "{role:?}");
            assert_eq!(has("orwardingRules"), ["address", "certificate"].contains(&wait));
            scene.world().granted = Some(role);
            assert_eq!(latch.args(command).exits(0).outcome("web"), "unchanged");
        }
    }
}

#[test]
fn a_wait_that_makes_no_sense_is_refused_before_any_request() {
    let scene = Scene::new();
    let url = format!("url: 'http://{}/'", scene.simulator.address);
    let cases: [(&str, &[&str]); 8] = [
        ("wait_for: helthy", &["helthy", "healthy"]),
        ("wait_for: [healthy, dns]", &["dns", "certificate"]),
        ("wait_for: [gone, healthy]", &["gone"]),
        (&format!("wait_for: gone, {IAP}"), &["gone", "iap"]),
        (&format!("wait_for: gone, {url}"), &["gone", "url"]),
        ("wait_for: gone, ingress: shop/lb", &["gone", "ingress"]),
        ("wait_for: gone, gateway: shop/lb", &["gone", "gateway"]),
        ("wait_for: gone, discovery: kubernetes", &["gone", "discovery"]),
    ];
    for (keys, words) in cases {
        for command in ["apply", "wait", "validate"] {
            assert_has(&scene.latch(&web(keys)).args(command).exits(2).stderr, words);
        }
    }
    let variables = scene.latch("").env("LATCH_SERVICE", "shop/web");
    variables.clone().env("LATCH_WAIT_FOR", "ready").exits(2).says("LATCH_WAIT_FOR");
    variables.envs([("LATCH_WAIT_FOR", "gone"), ("LATCH_IAP_MEMBERS", DEV)]).exits(2).says("gone");
    scene.latch("").env("LATCH_WAIT_FOR", "healthy").exits(2).says("LATCH_SERVICE");
    assert!(scene.world().log.is_empty());
}

#[test]
fn an_endpoint_that_is_healthy_only_over_ipv6_counts() {
    let (scene, site) = site_at(Stage::Healthy);
    let mut world = scene.world();
    let health = world.health.get_mut(&site.backend_path()).unwrap();
    let renamed = health.to_string().replace("\"healthState\"", "\"ipv6HealthState\"");
    *health = serde_json::from_str(&renamed).unwrap();
    drop(world);
    assert_eq!(scene.latch(&web("wait_for: healthy")).exits(0).output("web_healthy"), "2/3");
}
