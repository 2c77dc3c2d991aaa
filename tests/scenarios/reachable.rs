//! Proof that the control plane answers, and the ways to it.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::{Authority, Fault, Reply, Route, Server};

use crate::support::access::ranges;
use crate::support::endpoints::{
    ENDPOINTS, asked, closed_peered_cluster, closed_psc_cluster, open_dns, plane, trusting,
};
use crate::support::*;

fn reachable(scene: &Scene) -> Latch<'_> {
    trusting(scene, "").env("LATCH_REACHABLE", "true")
}

/// Answers for every endpoint, in the Kubernetes API's place.
fn answer_instead(scene: &Scene, reply: Reply) {
    scene.world().clear_hooks();
    scene.world().on_request(move |world, _| {
        let is_endpoint = ENDPOINTS.contains(&world.log.last()?.server);
        is_endpoint.then(|| Fault::Reply(reply.clone()))
    });
}

#[track_caller]
fn assert_mentions(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "no {word:?} in: {message}");
    }
}

#[test]
fn authorizing_self_is_the_whole_step() {
    let (scene, endpoints) = closed_psc_cluster();
    scene.world().quirks.operation_time = Duration::from_secs(3600);
    let mut running = reachable(&scene).env("LATCH_AUTHORIZE", "self").spawn();
    running.wait_for("access must finish first");
    scene.eventually("the write", || running.has_ended() || !scene.world().operations.is_empty());
    assert!(!running.has_ended());
    scene.world().settle();
    assert_eq!(running.exits(0).output("api_endpoint"), endpoints.public);
    assert_eq!(ranges(&scene), [OFFICE, RUNNER]);
    scene.assert_writes(1);
}

#[test]
fn opening_the_dns_endpoint_is_the_whole_step() {
    let (scene, endpoints) = closed_psc_cluster();
    // The front end learns of it later than the GKE API does.
    let refusal = Reply::text(403, "<html><title>Error 403 (Forbidden)</title></html>");
    scene.world().fault("/api", 3, Fault::Reply(refusal));
    let run = reachable(&scene).env("LATCH_DNS_ACCESS", "true").converges();
    assert_eq!(run.outcome("api"), "changed");
    assert_eq!(run.output("api_endpoint"), endpoints.dns);
    assert_eq!(ranges(&scene), [OFFICE]);
    scene.assert_writes(1);
}

#[test]
fn exported_routes_and_global_access_are_proven_by_the_private_endpoint() {
    let pool = "authorized_networks: {pool: {add: 10.20.0.0/16}}";
    let (scene, endpoints) = closed_peered_cluster();
    scene.world().runner.route = Route::ExportedRoutes;
    scene.world().quirks.operation_time = Duration::from_secs(20);
    let run = reachable(&scene).env("LATCH_CONFIG_YAML", pool).is_pending();
    assert_mentions(run.message("api"), &["private endpoint", "export_custom_routes"]);
    let both = format!("{pool}\n{EXPORT}");
    let run = reachable(&scene).env("LATCH_CONFIG_YAML", &both).converges();
    assert_eq!(run.output("api_endpoint"), endpoints.private);

    let (scene, endpoints) = closed_psc_cluster();
    scene.world().runner.route = Route::OtherRegion;
    let run = plane(&scene, "global_access: true, reachable: true").converges();
    assert_eq!(run.output("api_endpoint"), endpoints.private);
}

#[test]
fn one_config_serves_a_private_pool_on_both_sorts_of_cluster() {
    for (scene, _) in [closed_peered_cluster(), closed_psc_cluster()] {
        scene.world().runner.route = Route::ExportedRoutes;
        let config = format!("authorized_networks: {{pool: {{add: 10.20.0.0/16}}}}\n{EXPORT}");
        let run = reachable(&scene).env("LATCH_CONFIG_YAML", &config).converges();
        assert_eq!(run.output("api_endpoint"), run.output("api_private_endpoint"));
    }
}

#[test]
fn a_timeout_says_what_each_endpoint_did_and_what_would_open_it() {
    let (scene, _) = closed_psc_cluster();
    let run = reachable(&scene).is_pending();
    let message = run.message("api");
    assert_mentions(message, &["DNS endpoint", "public endpoint", "private endpoint"]);
    assert_mentions(&message.to_lowercase(), &["dns_access", "self", "global_access"]);
    assert!(!message.contains("export_custom_routes") && !message.contains("differ"), "{message}");
    assert_eq!(run.json["outputs"]["api_endpoint"].as_str().unwrap_or_default(), "");

    // A setting that is on already is no advice.
    scene.world().store_global_access(&scene.prod.path(), true);
    scene.world().make_private_only(&scene.prod);
    let message = reachable(&scene).is_pending().message("api").to_lowercase();
    assert!(!message.contains("global_access") && !message.contains("self"), "{message}");
    scene.assert_writes(0);
}

#[test]
fn silent_endpoints_are_still_named_when_the_deadline_cuts_the_first_look_short() {
    let (scene, _) = closed_psc_cluster();
    scene.world().quirks.firewall_hangs_up = false;
    let mut running = reachable(&scene).env("LATCH_REQUEST_TIMEOUT", "1h").spawn();
    running.wait_for("public endpoint");
    running.signal("TERM");
    let run = running.exits(143).says("public endpoint: no answer yet");
    assert_mentions(run.message("api"), &["DNS endpoint", "public endpoint", "private endpoint"]);
}

#[test]
fn when_self_is_admitted_in_vain_the_timeout_says_that_the_address_may_differ() {
    let (scene, _) = closed_psc_cluster();
    scene.world().runner.lookup = Some(Reply::text(200, "203.0.113.99"));
    let latch = reachable(&scene).env("LATCH_AUTHORIZE", "self");
    latch.clone().without("LATCH_REACHABLE").exits(0);
    let run = latch.is_pending();
    assert_mentions(run.message("api"), &["203.0.113.99", "differ", "DNS endpoint"]);
}

#[test]
fn only_kubernetes_own_answer_counts() {
    let (scene, endpoints) = closed_psc_cluster();
    open_dns(&scene);
    scene.world().authorize(&scene.prod, RUNNER, "runner");
    for reply in [
        Reply::text(403, "<html><title>Error 403 (Forbidden)</title></html>"),
        Reply::text(401, "<html>Sign in to the proxy</html>"),
        Reply::text(404, "<html><title>Error 404 (Not Found)</title></html>"),
        Reply::text(502, "<html>Bad Gateway</html>"),
        Reply::text(200, "<html>Welcome</html>"),
        Reply::text(200, ""),
        Reply::json(200, &json!({"status": "ok"})),
        Reply::rpc(403, "PERMISSION_DENIED", "The caller does not have permission"),
        Reply::text(302, "").with_header("location", &format!("https://{}/", endpoints.dns)),
    ] {
        answer_instead(&scene, reply.clone());
        let run = reachable(&scene).is_pending();
        assert_mentions(run.message("api"), &["DNS endpoint", "public endpoint"]);
        if reply.status != 200 {
            assert_mentions(run.message("api"), &[&reply.status.to_string()]);
        }
    }
    scene.world().clear_hooks();
    assert_eq!(reachable(&scene).exits(0).output("api_endpoint"), endpoints.dns);
}

#[test]
fn kubernetes_own_refusal_is_an_answer() {
    let (scene, endpoints) = closed_psc_cluster();
    scene.world().authorize(&scene.prod, RUNNER, "runner");
    scene.deny("container.namespaces.get");
    assert_eq!(reachable(&scene).exits(0).output("api_endpoint"), endpoints.public);

    // The way is open, but `kubectl` would fail next.
    let status = json!({"kind": "Status", "message": "Unauthorized", "code": 401});
    answer_instead(&scene, Reply::json(401, &status));
    let run = reachable(&scene).exits(0).says("warning").says("Unauthorized");
    assert_eq!(run.output("api_endpoint"), endpoints.public);
}

#[test]
fn the_front_ends_refusal_names_the_permission_and_gives_way_to_another_endpoint() {
    let (scene, endpoints) = closed_psc_cluster();
    open_dns(&scene);
    scene.deny("container.clusters.connect");
    assert_mentions(reachable(&scene).is_pending().message("api"), &["container.clusters.connect"]);
    scene.world().runner.route = Route::SameRegion;
    assert_eq!(reachable(&scene).exits(0).output("api_endpoint"), endpoints.private);
}

#[test]
fn a_proxys_refusal_at_an_ip_endpoint_blames_no_role() {
    let (scene, _) = closed_psc_cluster();
    scene.world().authorize(&scene.prod, RUNNER, "runner");
    answer_instead(&scene, Reply::text(403, "<html>Blocked</html>"));
    reachable(&scene).is_pending().says("proxy").never_says("container.clusters.connect");
}

#[test]
fn the_token_goes_to_no_endpoint_that_does_not_verify() {
    use_real_binary();
    let (scene, _) = closed_psc_cluster();
    open_dns(&scene);
    // Both addresses lead to a stranger, whose certificate is publicly trusted.
    let stranger = Authority::generate();
    let address = format!("127.0.0.1:{}", scene.simulator.serve_kubernetes(&scene.prod, &stranger));
    scene.world().set_control_plane(&scene.prod, &address, &Authority::generate().pem);
    let other = format!("127.0.0.1:{}", scene.simulator.serve_kubernetes(&scene.prod, &stranger));
    scene.world().set_private_endpoint(&scene.prod, &other);
    let roots = scene.write("stranger.pem", &stranger.pem);
    let run = reachable(&scene).env("SSL_CERT_FILE", &roots).is_pending();
    let (_, by_address) = run.message("api").split_once("public endpoint").unwrap();
    assert_mentions(by_address, &["does not verify", "cluster's own CA", "Another machine"]);
    assert!(!by_address.contains("SSL_CERT_FILE"), "{by_address}");
    assert!(scene.world().log.iter().all(|exchange| exchange.server == Server::Google));
}

#[test]
fn a_silent_endpoint_does_not_hold_up_one_that_answers() {
    let (scene, endpoints) = closed_psc_cluster();
    scene.world().quirks.firewall_hangs_up = false;
    scene.world().runner.route = Route::SameRegion;
    let run = reachable(&scene).env("LATCH_REQUEST_TIMEOUT", "1h").exits(0);
    assert_eq!(run.output("api_endpoint"), endpoints.private);
    assert!(scene.world().turned_away.contains(&Server::PublicEndpoint));
}

#[test]
fn an_attempt_that_met_silence_does_not_hide_a_later_opening() {
    let (scene, endpoints) = closed_psc_cluster();
    scene.world().quirks.firewall_hangs_up = false;
    let running = reachable(&scene).env("LATCH_REQUEST_TIMEOUT", "1h").spawn();
    scene.eventually("silence", || scene.world().turned_away.contains(&Server::PublicEndpoint));
    scene.world().authorize(&scene.prod, RUNNER, "runner");
    assert_eq!(running.exits(0).output("api_endpoint"), endpoints.public);
}

#[test]
fn it_holds_under_wait_and_external_which_open_nothing() {
    let (scene, endpoints) = closed_psc_cluster();
    let wait = plane(&scene, "dns_access: true, reachable: true").args("wait");
    wait.is_pending().says("DNS endpoint").says("`apply` with `dns_access: true`");
    let external = |query: Value| trusting(&scene, "").args("external").stdin(&query.to_string());
    assert_eq!(external(json!({"reachable": "true", "timeout": "0"})).exits(3).stdout, "");

    let mut running = wait.spawn();
    running.wait_for("DNS endpoint");
    open_dns(&scene);
    let waited = running.exits(0);
    assert_eq!(waited.output("api_endpoint"), endpoints.dns);
    let printed = external(json!({"reachable": "true"})).exits(0).stdout;
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), waited.json["outputs"]);
    scene.assert_writes(0);
}

#[test]
fn plan_prints_the_unmet_wait_beside_the_change() {
    let (scene, _) = closed_psc_cluster();
    let run = reachable(&scene).args("plan").exits(4);
    assert_eq!(run.outcome("api"), "pending");
    assert_mentions(&run.stdout, &["public endpoint"]);
    let latch = plane(&scene, "dns_access: true, reachable: true");
    let run = latch.clone().args("plan").exits(4);
    assert_mentions(&run.stdout, &["false → true", "public endpoint"]);
    scene.assert_writes(0);
    latch.exits(0);
    assert_eq!(latch.args("plan").exits(0).stdout, "");
}

#[test]
fn a_switch_is_set_and_reported_even_if_nothing_ever_answers() {
    let (scene, _) = closed_psc_cluster();
    let run = plane(&scene, "global_access: true, reachable: true").is_pending();
    assert_eq!(scene.world().ip_config(&scene.prod)["globalAccess"], true);
    assert_eq!(run.output("changed"), "true");
}

#[test]
fn an_answer_from_an_endpoint_that_this_run_closes_does_not_count() {
    let (scene, _) = closed_psc_cluster();
    open_dns(&scene);
    plane(&scene, "dns_access: false, reachable: true").is_pending();
    assert_eq!(scene.world().dns_config(&scene.prod)["allowExternalTraffic"], false);
}

#[test]
fn false_asks_no_endpoint_and_a_cluster_being_made_is_waited_for() {
    let (scene, endpoints) = closed_psc_cluster();
    open_dns(&scene);
    assert_eq!(plane(&scene, "reachable: false").exits(0).output("api_endpoint"), "");
    assert_eq!(asked(&scene), [0, 0, 0]);

    scene.world().cluster(&scene.prod)["status"] = "PROVISIONING".into();
    let mut running = reachable(&scene).spawn();
    running.wait_for("PROVISIONING");
    scene.world().cluster(&scene.prod)["status"] = "RUNNING".into();
    assert_eq!(running.exits(0).output("api_endpoint"), endpoints.dns);
}

#[test]
fn an_answer_from_before_another_target_shut_the_runner_out_does_not_count() {
    for keys in ["enabled: true, add: 192.0.2.0/24", "remove: self", "google_cloud_access: false"] {
        let (scene, _) = closed_psc_cluster();
        let mut world = scene.world();
        match keys {
            "remove: self" => world.authorize(&scene.prod, RUNNER, "runner"),
            "google_cloud_access: false" => world.runner.in_google_cloud = true,
            _ => world.store_authorized_networks(&scene.prod.path(), json!({"enabled": false})),
        }
        world.quirks.operation_time = Duration::from_secs(20);
        drop(world);
        reachable(&scene).exits(0);
        let config = format!("authorized_networks: {{a: {{{keys}}}}}");
        let mut running = reachable(&scene).env("LATCH_CONFIG_YAML", &config).spawn();
        scene.eventually("a look at the closed endpoint", || {
            running.has_ended() || scene.world().turned_away.contains(&Server::PublicEndpoint)
        });
        assert!(!running.has_ended(), "{keys}");
        scene.assert_writes(1);
    }
}

#[test]
fn a_403_in_html_from_the_dns_endpoint_means_that_it_is_closed_and_not_that_a_role_is_missing() {
    let configs = [
        "control_planes: {api: {reachable: true}}",
        "backends: {api: {service: shop/web, discovery: kubernetes}}",
    ];
    for config in configs {
        let (scene, _) = closed_psc_cluster();
        open_dns(&scene);
        let refusal = Reply::text(403, "<html><title>Error 403 (Forbidden)</title></html>");
        scene.world().on_request(move |_, request| {
            request.header("host").starts_with("localhost").then(|| Fault::Reply(refusal.clone()))
        });
        let run = trusting(&scene, config).is_pending().says("closed").says("opening");
        run.never_says("roles/").never_says("container.clusters.connect");
        scene.world().clear_hooks();
        scene.world().add_service(&scene.prod, "shop/web", None);
        scene.world().add_ingress(&scene.prod, "shop/web", 80);
        trusting(&scene, config).exits(0);
    }
}

#[test]
fn after_the_target_that_was_to_open_the_way_failed_it_tries_once() {
    for (is_open, outcome) in [(false, "failed"), (true, "unchanged")] {
        let (scene, _endpoints) = closed_psc_cluster();
        if is_open {
            open_dns(&scene);
        }
        scene.world().runner.lookup = Some(Reply::text(200, "10.0.0.1"));
        let run = reachable(&scene).env("LATCH_AUTHORIZE", "self").exits(1);
        assert_eq!([run.outcome("access"), run.outcome("api")], ["failed", outcome]);
        scene.assert_writes(0);
    }
}

#[test]
fn a_failure_on_another_cluster_does_not_end_the_wait() {
    let (scene, _endpoints) = closed_psc_cluster();
    scene.add_staging();
    let refused = "{cluster: prod, authorized_networks: {a: {cluster: staging, add: 192.0.2.1}}}";
    let latch = reachable(&scene).without("LATCH_CLUSTER");
    let mut running = latch.env("LATCH_CONFIG_YAML", refused).spawn();
    running.wait_for("LATCH_DNS_ACCESS");
    open_dns(&scene);
    let run = running.exits(1);
    assert_eq!([run.outcome("a"), run.outcome("api")], ["failed", "unchanged"]);
}

#[test]
fn a_fleet_member_that_does_not_answer_is_told_that_connect_gateway_is_not_used() {
    let (scene, _) = closed_psc_cluster();
    reachable(&scene).is_pending().says("does not answer").never_says("Connect Gateway");
    let membership = "//gkehub.googleapis.com/projects/1/locations/europe-west1/memberships/prod";
    scene.world().cluster(&scene.prod)["fleet"] = json!({"membership": membership});
    assert_mentions(reachable(&scene).is_pending().message("api"), &["Connect Gateway"]);
}
