//! `if_missing: skip`, for clean-up steps.

use simulator::Cluster;

use crate::support::changes::side_by_side;
use crate::support::sites::*;
use crate::support::*;

const REVOKE: &str = "iap: {remove_members: [group:dev@example.com]}, if_missing: skip";
const CLEAN_UP: &str = "
backends:
  web: {service: shop/web, iap: {remove_members: group:dev@example.com}, if_missing: skip}
negs: {neg: {service: shop/web, if_missing: skip}}
peerings: {own: {export_custom_routes: false, if_missing: skip}}
authorized_networks: {runner: {remove: 203.0.113.7, if_missing: skip}}
node_tags: {hooks: {remove: allow-webhooks, if_missing: skip}}";
const IDS: [&str; 5] = ["web", "neg", "own", "runner", "hooks"];

#[test]
fn a_cluster_that_is_absent_or_stopping_skips_every_kind_under_every_command() {
    for is_stopping in [false, true] {
        let scene = Scene::empty();
        if is_stopping {
            scene.world().add_cluster(&scene.prod);
            scene.world().add_ingress(&scene.prod, "shop/web", 80);
            scene.world().cluster(&scene.prod)["status"] = "STOPPING".into();
        }
        for command in ["apply", "wait --timeout 0", "plan"] {
            let run = scene.latch(CLEAN_UP).args(command).exits(0);
            assert_eq!(IDS.map(|id| run.outcome(id)), ["not_applicable"; 5]);
            assert_eq!([run.output("web_id"), run.output("changed")], ["", "false"]);
            assert_has(run.message("web"), &["prod"]);
        }
        scene.assert_writes(0);
    }
}

/// `CLEAN_UP`, and the two sorts of `gone`.
fn with_gone() -> (String, Vec<&'static str>) {
    let gone = "backends:
  all: {wait_for: gone, if_missing: skip}
  one: {service: shop/web, wait_for: gone, if_missing: skip}";
    (CLEAN_UP.replace("backends:", gone), [&IDS[..], &["all", "one"]].concat())
}

#[test]
fn a_zone_for_the_region_or_the_reverse_fails_every_kind() {
    let (region, zone) = ("europe-west1", "europe-west1-b");
    side_by_side([(region, zone), (zone, region), (zone, "europe-west1-c")], |(real, given)| {
        let mut scene = Scene::empty();
        scene.prod.location = real.into();
        scene.world().add_cluster(&scene.prod);
        let (config, ids) = with_gone();
        let run = scene.latch(&config).env("LATCH_LOCATION", given).exits(1);
        for id in ids {
            assert_eq!(run.outcome(id), "failed", "{id}: {}", run.stderr);
            assert_has(run.message(id), &[real, given]);
        }
        scene.assert_writes(0);
    });
}

#[test]
fn a_namesake_in_another_region_is_ordinary() {
    // The second region's name starts as the cluster's does.
    side_by_side(["us-east1", "europe-west10", "europe-west10-a"], |location| {
        let scene = Scene::empty();
        let far = Cluster { location: location.into(), ..scene.prod.another("far") };
        scene.world().add_cluster(&far);
        scene.world().add_ingress(&far, "shop/web", 80);
        scene.world().add_target_pool_balancer(&far, "shop/web");
        let (config, ids) = with_gone();
        let run = scene.latch(&config).env("LATCH_LOCATION", "europe-west1").exits(0);
        assert!(ids.iter().all(|id| run.outcome(id) == "not_applicable"), "{}", run.stderr);
        scene.assert_writes(0);
    });
}

#[test]
fn a_mistyped_pool_beside_one_that_is_there_is_named() {
    let scene = Scene::new();
    scene.world().add_pool(&scene.prod, "workers")["config"]["tags"] = ["hooks"].into();
    scene.world().touch_pool(&scene.prod.path(), "nodes")["config"]["tags"] = ["hooks"].into();
    let config = "node_tags: {t: {pools: [nodes, wrokers], remove: hooks, if_missing: skip}}";
    // The second run has nothing to change.
    for _ in 0..2 {
        scene.latch(config).exits(0).warns_of(&["wrokers", "workers"]);
    }
    assert!(scene.world().pool_tags(&scene.prod, "nodes").is_empty());
    assert_eq!(scene.world().pool_tags(&scene.prod, "workers"), ["hooks"]);
}

#[test]
fn what_is_there_is_cleaned_up_and_what_is_not_is_skipped() {
    let (scene, backend) = Scene::with_web();
    scene.world().grant(&backend, DEV);
    let latch = scene.latch(&web(REVOKE));
    assert_eq!(latch.exits(0).outcome("web"), "changed");
    assert!(scene.world().accessors(&backend).is_empty());
    scene.world().remove_backend(&backend);
    assert_eq!(latch.exits(0).outcome("web"), "not_applicable");
    scene.world().remove_negs(&scene.prod.negs("shop/web", 80));
    let config = "
backends: {web: {service: shop/web, if_missing: skip}, named: {name: old, if_missing: skip}}
negs: {neg: {service: shop/web, if_missing: skip}}
peerings: {own: {name: old, network: vpc, export_custom_routes: false, if_missing: skip}}";
    let run = scene.latch(config).exits(0);
    assert_eq!(["web", "named", "neg", "own"].map(|id| run.outcome(id)), ["not_applicable"; 4]);
    scene.latch(&web("if_missing: wait")).is_pending();
}

#[test]
fn another_clusters_twin_is_left_alone() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    let twin = scene.world().add_ingress(&staging, "shop/web", 80);
    scene.world().grant(&twin, DEV);
    assert_eq!(scene.latch(&web(REVOKE)).exits(0).outcome("web"), "not_applicable");
    assert_eq!(scene.world().accessors(&twin), [DEV]);
}

#[test]
fn unproven_is_not_absent() {
    let (scene, backend) = Scene::with_web();
    scene.world().grant(&backend, DEV);
    scene.world().drain(&scene.prod.negs("shop/web", 80));
    let latch = scene.latch(&web(REVOKE));
    latch.converges_after("not proven", |world| world.add_negs(&scene.prod, "shop/web", 80));
    assert!(scene.world().accessors(&backend).is_empty());
}

#[test]
fn an_incomplete_listing_a_denial_or_a_cluster_being_made_is_not_absence() {
    let scene = Scene::new();
    let latch = scene.latch(&web(REVOKE));
    scene.world().quirks.unreachable = vec!["zones/europe-west1-b".into()];
    latch.is_pending().says("europe-west1-b");
    scene.world().quirks.unreachable.clear();
    scene.deny("compute.networkEndpointGroups.list");
    latch.exits(1).says("compute.networkEndpointGroups.list");

    let scene = Scene::empty();
    scene.world().quirks.missing_zones = vec!["europe-west1-b".into()];
    scene.latch(&web(REVOKE)).is_pending().says("europe-west1-b");
}

#[test]
fn absence_is_seen_twice() {
    let scene = Scene::new();
    let prod = scene.prod.clone();
    scene.world().before(2, NEG_LISTING, move |world| {
        let backend = world.add_ingress(&prod, "shop/web", 80);
        world.grant(&backend, DEV);
    });
    assert_eq!(scene.latch(&web(REVOKE)).exits(0).outcome("web"), "changed");
}

#[test]
fn an_absence_that_has_changed_is_seen_once_more() {
    let scene = Scene::new();
    let (first, then) = (scene.prod.clone(), scene.prod.clone());
    scene.world().before(2, NEG_LISTING, move |world| drop(world.add_negs(&first, "shop/web", 80)));
    scene.world().before(3, "/aggregated/backendServices", move |world| {
        let backend = world.add_ingress(&then, "shop/web", 80);
        world.grant(&backend, DEV);
    });
    assert_eq!(scene.latch(&web(REVOKE)).exits(0).outcome("web"), "changed");
    scene.assert_writes(1);
}

#[test]
fn a_near_miss_draws_a_warning() {
    let (scene, _) = Scene::with_web();
    let warnings = |latch: Latch| latch.env("LATCH_LOG", "warn").exits(0).stderr;
    let for_service = |name: &str| scene.latch(&web(REVOKE).replace("shop/web", name));
    assert_has(&warnings(for_service("shop/wbe")), &["shop/web"]);
    assert_has(&warnings(for_service("shop/web").env("LATCH_CLUSTER", "prdo")), &["prod"]);
    assert_eq!(warnings(for_service("mail/relay")), "");
}

#[test]
fn the_variable_makes_no_target_and_applies_to_those_that_variables_make() {
    let scene = Scene::empty();
    let skipping = |config| scene.latch(config).env("LATCH_IF_MISSING", "skip");
    skipping("").exits(2);
    let run = skipping("negs: {neg: {service: shop/web}}")
        .envs([("LATCH_SERVICE", "shop/web"), ("LATCH_RELEASE", "203.0.113.7")])
        .is_pending();
    assert_eq!(
        ["backend", "access", "neg"].map(|id| run.outcome(id)),
        ["not_applicable", "not_applicable", "pending"]
    );
}

#[test]
fn the_post_step_skips_a_cluster_that_the_job_deleted() {
    use_real_binary();
    let scene = Scene::new();
    scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
    let main = scene
        .latch("")
        .envs([("GITHUB_ACTIONS", "true"), ("GITHUB_STATE", "state")])
        .env("INPUT_AUTHORIZE", "203.0.113.7")
        .args("--github-action");
    main.exits(0);
    scene.world().remove_cluster(&scene.prod);
    scene.deny("container.clusters.list");
    main.post_step().exits(0).says("prod");
    scene.assert_writes(1);
}

#[test]
fn skip_beside_a_grant_an_addition_or_a_wait_is_refused() {
    let scene = Scene::new();
    for config in [
        web(&format!("{IAP}, if_missing: skip")),
        web("wait_for: healthy, if_missing: skip"),
        web(&format!("url: 'http://{}/', if_missing: skip", scene.simulator.address)),
        "authorized_networks: {a: {add: 203.0.113.7, if_missing: skip}}".into(),
        "node_tags: {t: {add: a, if_missing: skip}}".into(),
        "peerings: {own: {export_custom_routes: true, if_missing: skip}}".into(),
        "control_planes: {api: {reachable: true, if_missing: skip}}".into(),
    ] {
        scene.latch(&config).exits(2).says("if_missing").says("skip");
    }
    scene.latch(&web(&format!("{IAP}, if_missing: skip"))).args("wait").exits(2).says("skip");
    scene.latch(&web("if_missing: skipp")).exits(2).says("`skip`");
    let variables =
        [("LATCH_SERVICE", "shop/web"), ("LATCH_IAP_MEMBERS", DEV), ("LATCH_IF_MISSING", "skip")];
    scene.latch("").envs(variables).exits(2).says("LATCH_IF_MISSING");
    assert!(scene.world().log.is_empty());
}
