//! What waiting costs Google: shared reads, the request budget, and rate limits.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use simulator::{Backend, Fault, RateLimit, Reply, Shape, Site, Stage};

use crate::support::changes::*;
use crate::support::sites::{ALL_GONE, NEG_LISTING, assert_goes_on};
use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
/// The longest pause between two looks, by default.
const POLL: Duration = Duration::from_secs(3);

/// Services `shop/s0`, `shop/s1` and so on, and a config that grants on each.
fn with_services(count: usize) -> (Scene, Vec<Backend>, String) {
    let scene = Scene::new();
    let add = |n| scene.world().add_ingress(&scene.prod, &format!("shop/s{n}"), 80);
    let backends = (0..count).map(add).collect();
    let keys = |n| format!("service: shop/s{n}, iap: {{members: [{DEV}]}}");
    (scene, backends, many("backends", count, keys))
}

/// When each request to an API arrived.
fn arrivals(scene: &Scene, api: &str) -> Vec<Instant> {
    let (world, prefix) = (scene.world(), format!("/{api}/"));
    let exchanges = world.log.iter().filter(|exchange| exchange.request.path.starts_with(&prefix));
    exchanges.map(|exchange| exchange.arrived).collect()
}

fn refuse_for_an_hour(scene: &Scene, api: &str) {
    scene.world().limit_rate(api, RateLimit::new(0, SECOND * 3600));
}

#[test]
fn a_rate_limit_stops_every_caller_of_that_api() {
    let cases = [
        ("iap", "apply"),
        ("iap", "plan"),
        ("compute", "apply"),
        ("compute", "external"),
        ("container", "wait"),
    ];
    side_by_side(cases, |(api, command)| {
        let (scene, _, grants) = with_services(80);
        let config = match api {
            "iap" => grants,
            "compute" => many("peerings", 80, |n| format!("name: p, network: n{n}")),
            _ => many("authorized_networks", 80, |n| {
                format!("cluster: projects/shop/locations/europe-west1/clusters/c{n}")
            }),
        };
        refuse_for_an_hour(&scene, api);
        let mut running = under(&scene, command, &config).spawn();
        running.wait_for("Quota exceeded");
        scene.pass(MINUTE);
        running.signal("TERM");
        running.exits(143);
        // Only those that were in flight when the first refusal came.
        let sent = arrivals(&scene, api).len();
        assert!(sent <= 64, "{sent}");
    });
}

#[test]
fn a_rate_limit_on_one_api_holds_up_no_other() {
    let (scene, _, grants) = with_services(40);
    refuse_for_an_hour(&scene, "iap");
    scene.world().own_peering(&scene.prod)["state"] = "INACTIVE".into();
    let mut running = scene.latch(&(grants + EXPORT)).spawn();
    running.wait_for("Quota exceeded");
    scene.world().own_peering(&scene.prod)["state"] = "ACTIVE".into();
    running.wait_for("own: done");
    running.signal("TERM");
    let run = running.exits(143);
    assert_eq!([run.outcome("own"), run.outcome("t39")], ["changed", "pending"]);
    assert!(Change::Peering.holds(&mut scene.world(), &scene.prod));
}

#[test]
fn nothing_is_sent_before_retry_after_and_then_the_job_is_finished() {
    side_by_side(pairs(&Change::ALL, &[429, 403]), |(change, status)| {
        let scene = change.scene();
        let shape = if change == Change::Peering { Shape::Compute } else { Shape::Rpc };
        let refusal = Reply::rate_limited(shape, status);
        let refusal = Fault::Reply(refusal.with_header("retry-after", "1"));
        scene.world().on_request(move |world, request| {
            (request.is_write() && world.writes().len() == 1).then(|| refusal.clone())
        });
        change.assert_made(&scene, &scene.latch(&change.config()).exits(0));
        let refused = scene.world().log.iter().find(|e| e.request.is_write()).unwrap().arrived;
        let next = arrivals(&scene, change.api()).into_iter().find(|time| *time > refused);
        assert!(next.unwrap() - refused >= SECOND);
    });
}

#[test]
fn retry_after_holds_for_polls_and_for_pages() {
    side_by_side(["poll", "page"], |what| {
        let change = if what == "poll" { Change::Peering } else { Change::Grant };
        let scene = change.scene();
        scene.world().quirks.operation_time = SECOND * 20;
        scene.world().quirks.page_size = Some(1);
        let refusal = Reply::rate_limited(Shape::Compute, 429).with_header("retry-after", "1");
        let mut refusal = Some(Fault::Reply(refusal));
        scene.world().on_request(move |_, request| {
            let is_poll = request.path.contains("/operations/");
            refusal.take_if(|_| is_poll || request.query.contains_key("pageToken"))
        });
        change.assert_made(&scene, &scene.latch(&change.config()).exits(0));
        let world = scene.world();
        let mut log = world.log.iter().skip_while(|exchange| exchange.status != Some(429));
        let refused = log.next().unwrap();
        let again = log.find(|exchange| exchange.request.path == refused.request.path).unwrap();
        assert!(again.arrived - refused.arrived >= SECOND);
    });
}

#[test]
fn without_retry_after_the_pause_grows_past_the_poll_interval() {
    side_by_side([false, true], |as_403| {
        let scene = Change::Grant.scene();
        let limit = RateLimit { retry_after: None, as_403, ..RateLimit::new(0, SECOND) };
        scene.world().limit_rate("iap", limit);
        let running = scene.latch(&Change::Grant.config()).spawn();
        scene.eventually("eight tries", || arrivals(&scene, "iap").len() >= 8);
        scene.world().quirks.rate_limits.clear();
        Change::Grant.assert_made(&scene, &running.exits(0));
        let tries = arrivals(&scene, "iap");
        assert!(tries[7] - tries[6] >= POLL * 4);
    });
}

#[test]
fn many_grants_get_through_a_small_quota() {
    let (scene, backends, grants) = with_services(30);
    scene.world().limit_rate("iap", RateLimit::new(40, SECOND));
    scene.latch(&grants).exits(0);
    scene.assert_granted_only(&Vec::from_iter(&backends));
    let refusals = scene.world().log.iter().filter(|e| e.status == Some(429)).count();
    assert!(refusals <= 3 * 32, "{refusals}");
}

#[test]
fn targets_that_wait_for_the_same_thing_share_the_read() {
    const TARGETS: usize = 20;
    let waits = [
        ("peerings", "name: absent"),
        ("negs", "service: shop/absent"),
        ("node_tags", "pools: late, add: hooks"),
        ("authorized_networks", "cluster: absent"),
        ("control_planes", "reachable: true"),
        ("backends", "service: shop/web, iap: {members: group:dev@example.com}"),
        ("backends", "service: shop/web, wait_for: [healthy, certificate]"),
        ("backends", "service: shop/web, url: 'URL'"),
        ("backends", "service: shop/web, wait_for: gone"),
    ];
    // A given interval turns off the budget, which could hide reads that are not shared.
    side_by_side(pairs(&waits, &[None, Some("3s")]), |((section, keys), interval)| {
        let scene = Scene::new();
        let site = Site::new(&scene.prod, "shop/web", 80);
        scene.world().add_site(&site, Stage::Address);
        let backend = scene.world().site_backend(&site);
        scene.world().backend(&backend)["iap"]["enabled"] = false.into();
        scene.world().grant(&backend, DEV);
        scene.world().quirks.firewall_hangs_up = true;
        scene.simulator.serve_endpoints(&scene.prod);
        scene.world().authorize(&scene.prod, OFFICE, "office");
        let keys = keys.replace("URL", &scene.simulator.serve_app(&backend.path).plain_url);
        let latch = scene.latch(&many(section, TARGETS, |_| &keys));
        let latch = latch.envs(interval.map(|given| ("LATCH_POLL_INTERVAL", given)));
        let mut running = latch.env("SSL_CERT_FILE", &scene.public_roots()).spawn();
        running.wait_until_all_wait((0..TARGETS).map(|n| format!("t{n}")));
        let (start, before) = (scene.instant(), scene.world().log.len());
        scene.pass(POLL * 3);
        assert!(!running.has_ended());

        let world = scene.world();
        // Five short pauses, and then at least half the interval each.
        let rounds = 6 + (scene.instant() - start).div_duration_f64(POLL / 2) as usize;
        let mut counts = BTreeMap::new();
        for exchange in &world.log[before..] {
            let request = &exchange.request;
            *counts.entry((&request.path, &request.query, &request.body)).or_insert(0) += 1;
        }
        assert!(counts.values().all(|count| *count <= 2 * rounds), "{rounds}: {counts:#?}");
    });
}

/// For a minute, it sends no more than a burst of 20 and the 300 of its budget.
#[track_caller]
fn assert_keeps_to_the_budget(scene: &Scene) {
    let before = scene.world().log.len();
    scene.pass(MINUTE);
    let requests = scene.world().log.len() - before;
    assert!(requests <= 20 + 300, "{requests}");
}

#[test]
fn a_hundred_targets_that_wait_for_iap_keep_to_the_budget() {
    let (scene, backends, grants) = with_services(100);
    for backend in &backends {
        scene.world().backend(backend)["iap"]["enabled"] = false.into();
    }
    let mut running = scene.latch(&grants).spawn();
    (0..100).for_each(|n| running.wait_for(&format!("t{n}: waiting")));
    scene.assert_granted_only(&Vec::from_iter(&backends));
    assert_keeps_to_the_budget(&scene);
}

#[test]
fn a_costly_look_is_spread_out_unless_an_interval_is_given() {
    let cases = [("apply", None), ("wait", None), ("external", None), ("apply", Some("40ms"))];
    side_by_side(cases, |(command, interval)| {
        // A look takes some 150 pages.
        let (scene, ..) = with_services(50);
        scene.world().quirks.page_size = Some(1);
        let latch = under(&scene, command, GRANT);
        let mut running = latch.envs(interval.map(|given| ("LATCH_POLL_INTERVAL", given))).spawn();
        running.wait_for("no NEG");
        if interval.is_some() {
            let start = scene.instant();
            scene.eventually("more than the budget", || scene.world().log.len() > 600);
            return assert!(scene.instant() - start < MINUTE);
        }
        assert_keeps_to_the_budget(&scene);
    });
}

#[test]
fn work_that_makes_progress_is_not_slowed() {
    let (scene, backends, grants) = with_services(150);
    let start = scene.instant();
    scene.latch(&grants).exits(0);
    // Held to the budget, its requests would take minutes.
    assert!(scene.instant() - start < SECOND * 40);
    scene.assert_granted_only(&Vec::from_iter(&backends));
    assert!(scene.world().log.len() > 450);
}

#[test]
fn apps_that_appear_after_a_wait_are_granted_on_at_once() {
    const APPS: usize = 100;
    let scene = Scene::new();
    let keys = |n| format!("service: shop/s{n}, iap: {{members: [{DEV}]}}");
    let mut running = scene.latch(&many("backends", APPS, keys)).spawn();
    running.wait_for("waiting: ");
    let add = |n| scene.world().add_ingress(&scene.prod, &format!("shop/s{n}"), 80);
    let (backends, appeared) = (Vec::from_iter((0..APPS).map(add)), scene.instant());
    running.exits(0);
    scene.assert_granted_only(&Vec::from_iter(&backends));
    // Waiting is limited to four requests a second. At that rate, the first reads would take 45 s.
    assert!(scene.instant() - appeared < POLL * 2, "{:?}", scene.instant() - appeared);
}

#[test]
fn negs_that_vanish_between_two_listings_are_not_read_one_by_one() {
    let (scene, ..) = with_services(50);
    let mut running = scene.latch(ALL_GONE).spawn();
    running.wait_for("Services remain");
    let mut world = scene.world();
    world.negs.clear();
    world.log.clear();
    drop(world);
    assert_goes_on(&scene, &mut running, NEG_LISTING, 3);
    assert_eq!(scene.world().requests("listNetworkEndpoints").len(), 0);
    scene.world().backends.clear();
    running.exits(0);
    scene.assert_writes(0);
}
