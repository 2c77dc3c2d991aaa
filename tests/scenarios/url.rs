//! `url`: what an anonymous caller meets.

use serde_json::json;
use simulator::{Authority, Fault, Reply, Server, Site, Stage};

use crate::support::sites::*;
use crate::support::*;

/// The target `web`, with the site's URL over TLS and these keys.
fn with_url<'a>(scene: &'a Scene, site: &Site, keys: &str) -> Latch<'a> {
    let url = scene.simulator.serve_app(&site.backend_path()).url;
    scene
        .latch(&web(&format!("url: '{url}app', {keys}")))
        .env("SSL_CERT_FILE", &scene.public_roots())
}

fn script(scene: &Scene, site: &Site, replies: impl IntoIterator<Item = Reply>) {
    scene.world().app(&site.backend_path()).script.extend(replies);
}

/// The app answers this, and nothing else, from now on.
fn always(scene: &Scene, reply: Reply) {
    scene.world().clear_hooks();
    scene.world().on_request(move |_, request| {
        (request.path == "/app").then(|| Fault::Reply(reply.clone()))
    });
}

fn statuses(scene: &Scene) -> Vec<u16> {
    let world = scene.world();
    let of_app = world.log.iter().filter(|exchange| exchange.server == Server::App);
    of_app.filter_map(|exchange| exchange.status).collect()
}

#[test]
fn the_grant_comes_first_and_the_url_is_followed_to_iaps_challenge() {
    for shape in [SHAPES[0], SHAPES[3]] {
        let (scene, site) = shaped_site_at(shape, Stage::Healthy);
        let backend = scene.world().site_backend(&site);
        let mut running = with_url(&scene, &site, IAP).spawn();
        scene.eventually("a cut handshake", || scene.world().turned_away.contains(&Server::App));
        scene.eventually("the grant", || scene.world().accessors(&backend) == [DEV]);
        scene.world().advance(&site, Stage::Certificate);
        running.wait_for("answers 404");
        scene.world().advance(&site, Stage::Serving);
        running.exits(0);
        assert!(statuses(&scene).ends_with(&[404, 302, 302, 302]), "{:?}", statuses(&scene));
    }
}

#[test]
fn cut_handshakes_are_logged_once_however_each_ends() {
    let (scene, site) = site_at(Stage::Healthy);
    let running = with_url(&scene, &site, IAP).spawn();
    scene.eventually("many cut handshakes", || scene.world().turned_away.len() >= 30);
    scene.world().advance(&site, Stage::Certificate);
    scene.world().advance(&site, Stage::Serving);
    let log = running.exits(0).stderr;
    assert_eq!(log.matches("does not answer").count(), 1, "{log}");
    assert_has(&log, &["hung up during the handshake"]);
}

#[test]
fn nothing_that_identifies_the_caller_reaches_the_url_and_no_redirect_is_followed() {
    use_real_binary();
    let (scene, site) = site_at(Stage::Serving);
    let app = scene.simulator.serve_app(&site.backend_path());
    for url in [&app.url, &app.plain_url] {
        script(&scene, &site, [Reply::from_iap(302).with_header("set-cookie", "nonce=1")]);
        scene
            .latch(&web(&format!("url: '{url}app?probe=1', {IAP}")))
            .env("SSL_CERT_FILE", &scene.public_roots())
            .env("GOOGLE_CLOUD_QUOTA_PROJECT", "shop")
            .env("LATCH_LOG", "debug")
            .exits(0);
    }
    let world = scene.world();
    let requests = world.requests_to(Server::App);
    assert!(requests.len() >= 6);
    for request in requests {
        assert_eq!((&*request.method, &*request.path), ("GET", "/app"));
        assert_eq!(Vec::from_iter(request.query.keys()), ["probe"]);
        for name in request.headers.keys() {
            let harmless = ["host", "accept", "accept-encoding", "user-agent", "connection"];
            assert!(harmless.contains(&name.as_str()), "{request:?}");
        }
    }
}

#[test]
fn an_open_app_never_gets_exit_0() {
    // Each way to ask for IAP, and whether Compute says that it is on.
    let grant_only = "iap: {members: [group:dev@example.com], require_enabled: false}";
    for (keys, command, enabled) in [
        ("", "apply", true),
        ("", "wait", true),
        (IAP, "apply", true),
        (IAP, "wait", false),
        (grant_only, "apply", false),
        ("wait_for: iap", "apply", true),
    ] {
        let (scene, site) = site_at(Stage::Serving);
        set_iap(&scene, &site, enabled);
        scene.world().app(&site.backend_path()).iap_pending = true;
        let latch = with_url(&scene, &site, keys).args(command);
        let run = latch.is_pending();
        assert_has(run.message("web"), &["200", "IAP"]);
        assert_has(&run.stderr.to_lowercase(), &["warning", "open"]);

        let mut running = latch.spawn();
        assert_goes_on(&scene, &mut running, "/app", 4);
        set_iap(&scene, &site, true);
        scene.world().app(&site.backend_path()).iap_pending = false;
        running.exits(0);
        assert!(statuses(&scene).ends_with(&[302; 3]));
    }
}

#[test]
fn an_open_app_is_warned_of_at_once_even_while_other_waits_are_unmet() {
    let (scene, site) = site_at(Stage::Serving);
    set_iap(&scene, &site, false);
    let latch = with_url(&scene, &site, &format!("{IAP}, wait_for: iap"));
    latch.env("LATCH_LOG", "warn").spawn().wait_for("200");
}

#[test]
fn an_app_that_was_seen_open_does_not_pass_because_iap_goes_off() {
    let (scene, site) = site_at(Stage::Serving);
    scene.world().app(&site.backend_path()).iap_pending = true;
    let mut running = with_url(&scene, &site, "").spawn();
    running.wait_for("is open");
    set_iap(&scene, &site, false);
    assert_goes_on(&scene, &mut running, "/app", 6);
}

#[test]
fn somebody_elses_grant_to_all_users_leaves_the_app_open() {
    let (scene, site) = site_at(Stage::Serving);
    let backend = scene.world().site_backend(&site);
    scene.world().grant(&backend, "allUsers");
    with_url(&scene, &site, IAP).is_pending().says("allUsers");
    let exclusive = "iap: {members: [group:dev@example.com], exclusive: true}";
    with_url(&scene, &site, exclusive).exits(0);
    assert_eq!(scene.world().accessors(&backend), [DEV]);
}

#[test]
fn plan_and_external_see_an_open_app_too() {
    let (scene, site) = site_at(Stage::Serving);
    let url = scene.simulator.serve_app(&site.backend_path()).plain_url;
    let plan = scene.latch(&web(&format!("url: '{url}'"))).args("plan");
    let query = json!({"service": "shop/web", "url": url, "timeout": "0"}).to_string();
    let external = scene.latch("").args("external").stdin(&query);
    // One look is enough for a URL that is as it should be.
    assert_eq!(plan.exits(0).stdout, "");
    assert_has(&external.exits(0).stdout, &["backend_id"]);
    scene.world().app(&site.backend_path()).iap_pending = true;
    assert_has(&plan.exits(4).stdout, &["200", &url]);
    assert_eq!(external.exits(3).says("200").stdout, "");
}

#[test]
fn the_three_challenges_must_come_in_a_row() {
    for interruption in [200, 404, 503] {
        let (scene, site) = site_at(Stage::Serving);
        let round = [Reply::from_iap(302), Reply::from_iap(401), Reply::text(interruption, "")];
        script(&scene, &site, [round.clone(), round].concat());
        with_url(&scene, &site, "").exits(0);
        let expected = [302, 401, interruption, 302, 401, interruption, 302, 302, 302];
        assert_eq!(statuses(&scene), expected);
    }
}

#[test]
fn only_iaps_own_302_or_401_is_a_challenge() {
    let (scene, site) = site_at(Stage::Serving);
    let latch = with_url(&scene, &site, IAP);
    let own_sign_in = Reply::text(302, "").with_header("location", "/login");
    let marked =
        |status, value| Reply::text(status, "").with_header("x-goog-iap-generated-response", value);
    for reply in [
        own_sign_in,
        Reply::text(401, ""),
        Reply::from_iap(403),
        marked(200, "true"),
        marked(302, "false"),
    ] {
        always(&scene, reply.clone());
        assert_has(latch.is_pending().message("web"), &[&reply.status.to_string()]);
    }
    always(&scene, Reply::from_iap(502));
    assert_has(latch.is_pending().message("web"), &["502", "OAuth"]);
    always(&scene, Reply::from_iap(401));
    latch.exits(0);
}

#[test]
fn without_iap_any_2xx_or_3xx_will_do() {
    let (scene, site) = site_at(Stage::Serving);
    set_iap(&scene, &site, false);
    let latch = with_url(&scene, &site, "");
    for (status, code) in [(200, 0), (204, 0), (301, 0), (401, 3), (404, 3), (429, 3), (503, 3)] {
        always(&scene, Reply::text(status, ""));
        latch.clone().args("--timeout 0").exits(code);
    }
}

#[test]
fn a_target_that_grants_all_users_expects_an_open_app() {
    let (scene, site) = site_at(Stage::Serving);
    let latch = with_url(&scene, &site, "iap: {members: [allUsers], allow_public: true}");
    latch.converges();
    latch.args("wait").exits(0);
    assert_eq!(statuses(&scene).last(), Some(&200));
}

#[test]
fn where_all_users_are_granted_no_reply_of_iaps_ends_the_wait() {
    let (scene, site) = site_at(Stage::Serving);
    let latch = with_url(&scene, &site, "iap: {members: [allUsers], allow_public: true}");
    for status in [302, 401, 403] {
        always(&scene, Reply::from_iap(status));
        assert_has(latch.is_pending().message("web"), &[&status.to_string(), "IAP"]);
    }
    always(&scene, Reply::text(302, "").with_header("location", "/home"));
    latch.exits(0);
}

#[test]
fn a_host_that_leads_to_another_app_is_not_met_by_that_apps_challenge() {
    for shape in [SHAPES[0], SHAPES[3]] {
        let (scene, site) = shaped_site_at(shape, Stage::Serving);
        let admin = Site { service: "shop/admin".into(), host: "localhost".into(), ..site.clone() };
        scene.world().add_site(&admin, Stage::Serving);
        let [ours, theirs] = [&site, &admin].map(|site| scene.world().site_backend(site));
        let latch = with_url(&scene, &admin, IAP);
        let run = latch.is_pending().never_says("is behind IAP");
        assert_has(run.message("web"), &["localhost", &theirs.name]);
        scene.assert_granted_only(&[&ours]);
        // One rule that leads here is enough.
        scene.world().add_route(&site.front_end(), "localhost", &ours);
        latch.exits(0);
    }
}

#[test]
fn a_path_that_leads_to_another_app_is_not_met_by_that_apps_challenge() {
    let (scene, site) = site_at(Stage::Serving);
    let admin = Site { service: "shop/admin".into(), host: "localhost".into(), ..site.clone() };
    scene.world().add_site(&admin, Stage::Serving);
    let [ours, theirs] = [&site, &admin].map(|site| scene.world().site_backend(site));
    let route = |path: &str| {
        let mut world = scene.world();
        let service = world.backend(&ours)["selfLink"].clone();
        let matchers = &mut world.part(&admin.front_end().url_map)["pathMatchers"];
        let rules = &mut matchers.as_array_mut().unwrap().last_mut().unwrap()["pathRules"];
        rules.as_array_mut().unwrap().push(json!({"paths": [path], "service": service}));
    };
    route("/shop/*");
    let latch = with_url(&scene, &admin, IAP);
    let run = latch.is_pending().never_says("is behind IAP");
    assert_has(run.message("web"), &["/app", &theirs.name]);
    scene.assert_granted_only(&[&ours]);
    route("/app");
    latch.exits(0);
}

#[test]
fn a_redirect_to_the_url_itself_is_no_challenge() {
    let (scene, site) = site_at(Stage::Serving);
    let url = scene.simulator.serve_app(&site.backend_path()).plain_url + "app";
    for location in [&*url, "/app"] {
        let reply = Reply::text(302, "").with_header("x-goog-iap-generated-response", "true");
        always(&scene, reply.with_header("location", location));
        let run = scene.latch(&web(&format!("url: '{url}'"))).is_pending();
        assert_has(run.message("web"), &["302", "itself"]);
    }
}

#[test]
fn under_match_all_one_backend_with_iap_asks_for_the_challenge() {
    let (scene, site) = site_at(Stage::Serving);
    scene.world().add_site(&second_site(&site), Stage::Serving);
    set_iap(&scene, &site, false);
    with_url(&scene, &site, "match: all").is_pending().says("200");
}

#[test]
fn a_redirect_from_http_to_https_fails_at_once_with_or_without_iap() {
    for has_iap in [true, false] {
        let (scene, site) = site_at(Stage::Address);
        set_iap(&scene, &site, has_iap);
        scene.world().redirect_http(&site.front_end());
        let url = scene.simulator.serve_app(&site.backend_path()).plain_url + "app";
        let run = scene.latch(&web(&format!("url: '{url}'"))).exits(1);
        assert_has(run.message("web"), &["301", &url.replace("http:", "https:")]);
        assert_eq!(statuses(&scene), [301]);
    }
}

#[test]
fn without_iap_a_redirect_will_do_only_if_it_leads_somewhere_else() {
    let (scene, site) = site_at(Stage::Serving);
    set_iap(&scene, &site, false);
    let latch = with_url(&scene, &site, "").args("--timeout 0");
    for (location, code) in [("/app", 3), ("/app?lang=en", 0), ("https://login.example.com/", 0)] {
        always(&scene, Reply::text(302, "").with_header("location", location));
        latch.exits(code);
    }
}

/// The name `localhost` stands for DNS that gives 127.0.0.1, where the old cluster answers.
#[test]
fn the_old_clusters_answer_does_not_end_the_wait_for_the_new_one() {
    use_real_binary();
    let scene = Scene::new();
    let site = |cluster, address: &str| Site {
        host: "localhost".into(),
        address: address.into(),
        ..Site::new(cluster, "shop/web", 80)
    };
    let staging = scene.add_staging();
    let (old, new) = (site(&staging, "127.0.0.1"), site(&scene.prod, ADDRESS));
    scene.world().add_site(&old, Stage::Serving);
    scene.world().add_site(&new, Stage::Address);
    let set_address = |site: &Site, address: &str| {
        for rule in [site.front_end().http_rule, site.front_end().https_rule] {
            scene.world().part(&rule)["IPAddress"] = address.into();
        }
    };
    let latch = with_url(&scene, &old, "");
    scene.world().granted = Some(role_for(&latch, "apply"));
    assert_has(latch.is_pending().message("web"), &["another load balancer", ADDRESS]);

    // Something outside the project, such as a CDN, answers.
    set_address(&old, "192.0.2.7");
    latch.exits(0);
    set_address(&new, "127.0.0.1");
    latch.exits(0);
}

#[test]
fn a_certificate_that_does_not_verify_is_not_yet_and_gets_no_request() {
    use_real_binary();
    let (scene, site) = site_at(Stage::Serving);
    let strangers = scene.write("other-roots.pem", Authority::generate().pem);
    let run = with_url(&scene, &site, "").env("SSL_CERT_FILE", &strangers).is_pending();
    assert_has(run.message("web"), &["does not verify", "hour", "LATCH_TIMEOUT"]);
    assert!(statuses(&scene).is_empty());
}

#[test]
fn a_silent_url_is_not_yet_and_is_no_error_to_plan() {
    let (scene, site) = site_at(Stage::Serving);
    scene.world().fault("/app", usize::MAX, Fault::Stall);
    let latch = with_url(&scene, &site, "");
    assert_has(&latch.args("plan").exits(4).stdout, &["/app"]);
}

#[test]
fn the_body_is_never_read_and_a_header_stays_short_text() {
    use_real_binary();
    let (scene, site) = site_at(Stage::Serving);
    let location = format!("/##[error]x::add-mask::y?{}", "z".repeat(20_000));
    always(&scene, Reply::text(302, "the s3cret body").with_header("location", &location));
    let run = with_url(&scene, &site, "").env("GITHUB_ACTIONS", "true").is_pending();
    assert!(run.message("web").len() < 1500 && !run.stderr.contains("##["), "{}", run.stderr);

    scene.world().clear_hooks();
    scene.world().fault("/app", usize::MAX, Fault::CutBody);
    with_url(&scene, &site, "").exits(0);
}

#[test]
fn the_url_needs_only_to_list_the_front_ends() {
    let (scene, site) = site_at(Stage::Serving);
    let latch = with_url(&scene, &site, IAP);
    let role = role_for(&latch, "apply");
    let more = &role - &role_for(&scene.latch(GRANT), "apply");
    assert!(more.contains(&("shop".into(), "compute.urlMaps.list".into())), "{more:?}");
    assert!(more.iter().all(|(_, name)| name.ends_with(".list")), "{more:?}");
    scene.world().granted = Some(role);
    latch.converges();
}

#[test]
fn a_url_that_is_not_http_or_holds_a_password_is_refused_and_not_repeated() {
    let scene = Scene::new();
    for url in [
        "ftp://HOST/",
        "file:///index.html",
        "HOST/app",
        "https://",
        "https://ana:s3cret@HOST/",
        "https://s3cret@HOST/",
        "ftp://ana:s3cret@HOST/",
    ] {
        let url = &*url.replace("HOST", &scene.simulator.address);
        scene.latch(&web(&format!("url: '{url}'"))).exits(2).says("url");
        let variables = [("LATCH_SERVICE", "shop/web"), ("LATCH_URL", url)];
        scene.latch("").envs(variables).exits(2).says("LATCH_URL");
    }
    assert!(scene.world().log.is_empty());
}
