//! A revocation over many apps. Trouble with one app shields no other, and repeats no other's work.

use std::time::Duration;

use simulator::{Backend, Fault, Lag, RateLimit, Reply, Shape};

use crate::support::admission::*;
use crate::support::changes::{many, side_by_side};
use crate::support::*;

/// Apps `shop/s0`, `shop/s1` and so on, which all admit `ANA` and `BO`.
fn with_apps(count: usize) -> (Scene, Vec<Backend>) {
    let scene = Scene::new();
    let apps = (0..count).map(|n| add_app(&scene, &format!("shop/s{n}"))).collect();
    (scene, apps)
}

fn add_app(scene: &Scene, service: &str) -> Backend {
    let mut world = scene.world();
    let app = world.add_ingress(&scene.prod, service, 80);
    world.bind(&app.id, binding(ACCESSOR, &[ANA, BO]));
    app
}

/// The app has NEGs called `custom`, which say nothing of their Service or their cluster.
fn add_app_with_anonymous_negs(scene: &Scene, service: &str) -> Backend {
    let mut world = scene.world();
    let negs = world.add_named_negs(&scene.prod, service, 80, "custom");
    world.edit_negs(&negs, "description", "".into());
    let app = world.add_backend("shop", None, "custom", &negs.paths);
    world.bind(&app.id, binding(ACCESSOR, &[ANA, BO]));
    app
}

#[track_caller]
fn assert_ana_keeps_only(scene: &Scene, apps: &[Backend], kept: &[usize]) {
    for (index, app) in apps.iter().enumerate() {
        let members: &[&str] = if kept.contains(&index) { &[ANA, BO] } else { &[BO] };
        assert_eq!(scene.world().accessors(app), members, "on app {index}");
    }
}

fn always_answer(scene: &Scene, app: &Backend, method: &str, fault: Fault) {
    scene.world().fault(&format!("{}:{method}", app.id), usize::MAX, fault);
}

fn requests_without_trouble(apps: usize) -> usize {
    let (scene, _) = with_apps(apps);
    revoke_ana(&scene, "*/*").exits(0);
    scene.world().log.len()
}

#[test]
fn a_revocation_that_needs_kubernetes_is_made_from_any_place_in_the_file() {
    side_by_side([0, 1, 7], |place| {
        let scene = Scene::new();
        let app = add_app_with_anonymous_negs(&scene, "shop/web");
        scene.world().add_service(&scene.prod, "shop/web", Some("custom"));
        scene.simulator.open_control_plane(&scene.prod);
        let keys = |n| {
            let name = if n == place { "web".to_owned() } else { format!("absent{n}") };
            format!("service: shop/{name}, if_missing: skip, iap: {{remove_members: {ANA}}}")
        };
        let run = scene.latch(&many("backends", 8, keys)).exits(0);
        assert_eq!(run.outcome(&format!("t{place}")), "changed", "{}", run.stderr);
        assert_ana_keeps_only(&scene, &[app], &[]);
    });
}

#[test]
fn an_app_that_refuses_its_write_shields_no_other() {
    let (scene, apps) = with_apps(10);
    always_answer(&scene, &apps[1], "setIamPolicy", Fault::Reply(Reply::invalid("Not this one.")));
    revoke_ana(&scene, "*/*").exits(1).says("Not this one").says(&apps[1].name);
    assert_ana_keeps_only(&scene, &apps, &[1]);
    scene.assert_writes(10);
}

#[test]
fn an_app_whose_policy_cannot_be_read_shields_no_other() {
    let (scene, apps) = with_apps(10);
    always_answer(&scene, &apps[1], "getIamPolicy", Fault::Reply(Reply::internal()));
    revoke_ana(&scene, "*/*").exits(3).says(&apps[1].name);
    assert_ana_keeps_only(&scene, &apps, &[1]);
    scene.assert_writes(9);
}

#[test]
fn without_retries_a_refusal_outranks_an_error_on_another_app_in_either_order() {
    side_by_side([[0, 1], [1, 0]], |[broken, refusing]| {
        let (scene, apps) = with_apps(3);
        always_answer(&scene, &apps[broken], "getIamPolicy", Fault::Reply(Reply::internal()));
        let refusal = Fault::Reply(Reply::invalid("Not this one."));
        always_answer(&scene, &apps[refusing], "setIamPolicy", refusal);
        revoke_ana(&scene, "*/*").args("--timeout 0").exits(1).says("Not this one");
        assert_ana_keeps_only(&scene, &apps, &[0, 1]);
    });
}

#[test]
fn a_failure_on_one_app_is_exit_1_although_another_is_pending_at_the_deadline() {
    let (scene, apps) = with_apps(3);
    always_answer(&scene, &apps[0], "getIamPolicy", Fault::Stall);
    always_answer(&scene, &apps[1], "setIamPolicy", Fault::Reply(Reply::invalid("Not this one.")));
    let run = revoke_ana(&scene, "*/*").exits(1).says("Not this one");
    assert_eq!([run.outcome("backend"), run.output("changed")], ["failed", "true"]);
    assert_ana_keeps_only(&scene, &apps, &[0, 1]);
}

#[test]
fn one_rate_limited_request_is_the_only_one_that_is_repeated() {
    const APPS: usize = 20;
    let usual = requests_without_trouble(APPS);
    side_by_side(["getIamPolicy", "setIamPolicy"], |method| {
        let (scene, apps) = with_apps(APPS);
        let refusal = Fault::Reply(Reply::rate_limited(Shape::Rpc, 429));
        scene.world().fault(&format!("{}:{method}", apps[APPS / 2].id), 1, refusal);
        revoke_ana(&scene, "*/*").exits(0);
        assert_ana_keeps_only(&scene, &apps, &[]);
        assert_eq!(scene.world().log.len(), usual + 1);
    });
}

#[test]
fn a_rate_limit_on_the_second_listing_repeats_only_that_listing() {
    const APPS: usize = 5;
    let (scene, apps) = with_apps(APPS);
    let refusal = Reply::rate_limited(Shape::Compute, 403).with_header("retry-after", "20");
    let mut refusal = Some(Fault::Reply(refusal));
    scene.world().on_request(move |world, request| {
        refusal.take_if(|_| request.path.contains("/aggregated/") && !world.writes().is_empty())
    });
    revoke_ana(&scene, "*/*").exits(0);
    assert_ana_keeps_only(&scene, &apps, &[]);
    assert_eq!(scene.world().log.len(), requests_without_trouble(APPS) + 1);
}

#[test]
fn it_ends_in_time_with_more_apps_than_compute_allows_reads_in_a_minute() {
    let (scene, apps) = with_apps(32);
    let quota = RateLimit::new(30, Duration::from_secs(60));
    scene.world().limit_rate("compute", RateLimit { retry_after: None, as_403: true, ..quota });
    revoke_ana(&scene, "*/*").exits(0);
    assert_ana_keeps_only(&scene, &apps, &[]);
}

#[test]
fn it_ends_although_a_quota_keeps_interrupting_the_proof_of_an_owner() {
    // Instance groups have no `cluster-uid`, so every listing needs their members read again.
    side_by_side(3..10, |requests| {
        let scene = Scene::new();
        let mut world = scene.world();
        world.add_instance_groups(&scene.prod);
        let app = world.add_node_port_ingress(&scene.prod, "shop/web", "80", 30080);
        world.bind(&app.id, binding(ACCESSOR, &[ANA, BO]));
        world.limit_rate("compute", RateLimit::new(requests, Duration::from_secs(5)));
        drop(world);
        let latch = revoke_ana(&scene, "*/*").env("LATCH_CLUSTER", "prod");
        // The first run has something to revoke, and the second has not.
        for _ in 0..2 {
            latch.exits(0);
            assert_ana_keeps_only(&scene, std::slice::from_ref(&app), &[]);
            scene.pass(Duration::from_secs(5));
        }
    });
}

#[test]
fn a_write_that_breaks_repeats_only_its_own_apps_requests() {
    const APPS: usize = 40;
    let (scene, apps) = with_apps(APPS);
    let mut writes = 0;
    scene.world().on_request(move |_, request| {
        writes += usize::from(request.is_write());
        (request.is_write() && writes % 20 == 0).then(|| Fault::Reply(Reply::unavailable()))
    });
    revoke_ana(&scene, "*/*").exits(0);
    assert_ana_keeps_only(&scene, &apps, &[]);
    scene.assert_writes(APPS + 2);
    // The write may have been made, so the policy and the backend service are read before the next.
    assert_eq!(scene.world().log.len(), requests_without_trouble(APPS) + 2 * 3);
}

#[test]
fn an_app_that_the_first_listing_lacks_is_revoked_from() {
    let (scene, mut apps) = with_apps(2);
    scene.world().set_lag(Lag { listings: Duration::from_secs(1), ..Lag::default() });
    apps.push(add_app(&scene, "shop/new"));
    revoke_ana(&scene, "*/*").exits(0);
    assert_ana_keeps_only(&scene, &apps, &[]);
}

#[test]
fn it_revokes_what_it_can_while_a_zone_is_missing_from_the_listing() {
    let (scene, apps) = with_apps(2);
    let mut world = scene.world();
    world.quirks.unreachable = vec!["zones/europe-west1-c".into()];
    world.backend(&apps[0])["backends"].as_array_mut().unwrap().truncate(1);
    drop(world);
    // The second app has a NEG in that zone, which may be another cluster's.
    revoke_ana(&scene, "*/*").exits(3).says("europe-west1-c");
    assert_ana_keeps_only(&scene, &apps, &[1]);
    revoke_ana(&scene, "*/*").without("LATCH_CLUSTER").exits(3).says("europe-west1-c");
    assert_ana_keeps_only(&scene, &apps, &[]);
}

#[test]
fn it_revokes_what_it_can_while_the_members_of_a_neg_cannot_be_read() {
    let (scene, mut apps) = with_apps(2);
    apps.push(add_app_with_anonymous_negs(&scene, "shop/web"));
    scene.world().describe_as_ingress(&apps[2], "shop/web", "80");
    scene.world().fault(
        "/custom/listNetworkEndpoints",
        usize::MAX,
        Fault::Reply(Reply::internal()),
    );
    revoke_ana(&scene, "*/*").exits(3).says("custom");
    assert_ana_keeps_only(&scene, &apps, &[2]);
}

#[test]
fn a_target_on_one_app_does_not_wait_for_an_offboarding_that_is_stuck_on_another() {
    let (scene, apps) = with_apps(3);
    always_answer(&scene, &apps[0], "getIamPolicy", Fault::Reply(Reply::internal()));
    let config = format!(
        "backends:
           leaver: {{service: '*/*', iap: {{remove_members: {ANA}}}}}
           one: {{service: shop/s1, iap: {{members: {BO}, exclusive: true}}, wait_for: healthy}}"
    );
    let app = apps[1].clone();
    scene.world().after(Duration::from_secs(90), move |world| world.set_health(&app, 1, 1));
    let run = scene.latch(&config).exits(3);
    assert_eq!([run.outcome("leaver"), run.outcome("one")], ["pending", "changed"]);
    assert_ana_keeps_only(&scene, &apps, &[0]);
}

#[test]
fn an_offboarding_does_not_wait_for_a_grant_that_cannot_prove_its_app() {
    let (scene, apps) = with_apps(1);
    scene.world().drain(&scene.prod.negs("shop/s0", 80));
    let config = format!(
        "backends:
           leaver: {{service: '*/*', iap: {{remove_members: {ANA}}}}}
           grant: {{cluster: prod, service: shop/s0, iap: {{members: {DEV}}}}}"
    );
    let run = scene.latch(&config).without("LATCH_CLUSTER").exits(3);
    assert_eq!([run.outcome("leaver"), run.outcome("grant")], ["changed", "pending"]);
    assert_ana_keeps_only(&scene, &apps, &[]);
}
