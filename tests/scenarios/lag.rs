//! Any read may show the past, so what matters takes a second one.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::{Fault, Lag, Reply};

use crate::support::changes::*;
use crate::support::*;

/// Under the second that lies between two looks at an absence.
const LAG: Duration = Duration::from_millis(900);
const OPERATION: Duration = Duration::from_secs(20);
const COMMANDS: [&str; 4] = ["apply", "wait", "plan", "external"];

/// From now on, listings never change.
fn freeze_listings(scene: &Scene) {
    scene.world().set_lag(Lag { listings: Duration::from_secs(3600), ..Lag::default() });
}

/// `latch-outputs.json`'s outputs, or what `external` printed.
fn outputs(run: &Run) -> Value {
    serde_json::from_str(&run.stdout).unwrap_or_else(|_| run.json["outputs"].clone())
}

#[test]
fn a_read_back_that_lags_causes_no_second_write() {
    side_by_side(pairs(&Change::ALL, &["9m", "0"]), |(change, timeout)| {
        let scene = change.scene();
        scene.world().set_lag(Lag { reads: LAG, listings: LAG * 2, ..Lag::default() });
        let run = scene.latch(&change.config()).env("LATCH_TIMEOUT", timeout).exits(0);
        change.assert_made(&scene, &run);
        scene.assert_writes(1);
    });
}

#[test]
fn a_removal_that_lags_causes_no_second_write() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        change.set(&mut scene.world(), &scene.prod, true);
        scene.world().set_lag(Lag::all(LAG));
        assert_eq!(scene.latch(&change.opposite()).exits(0).output("changed"), "true");
        assert!(!change.holds(&mut scene.world(), &scene.prod));
        scene.assert_writes(1);
    });
}

#[test]
fn a_stale_read_loses_nobody_elses_entry() {
    let (scene, backend) = Scene::with_web();
    let (prod, rivals_backend) = (scene.prod.clone(), backend.clone());
    scene.world().authorize(&prod, OFFICE, "office");
    scene.world().set_lag(Lag::all(LAG));
    scene.world().before(1, "", move |world| {
        world.grant(&rivals_backend, "user:ana@example.com");
        world.authorize(&prod, "192.0.2.0/24", "rival");
        world.touch_pool(&prod.path(), "nodes")["config"]["tags"] = json!(["rival"]);
    });
    let config = [Change::Grant, Change::Range, Change::PoolTag]
        .map(|change| change.config().replace("{t:", &format!("{{{change:?}:")));
    scene.latch(&config.join("\n")).exits(0);
    let mut world = scene.world();
    assert_eq!(world.accessors(&backend), [DEV, "user:ana@example.com"]);
    let ranges = Vec::from_iter(world.authorized(&scene.prod).into_keys());
    assert_eq!(ranges, ["192.0.2.0/24", OFFICE, RUNNER]);
    assert_eq!(world.pool_tags(&scene.prod, "nodes"), ["rival", "hooks"]);
}

#[test]
fn a_new_operation_that_is_not_found_is_polled_again() {
    side_by_side(Change::WITH_OPERATION, |change| {
        let scene = change.scene();
        scene.world().quirks.operation_time = OPERATION;
        scene.world().fault("/operations/", 2, not_found());
        let run = scene.latch(&change.config()).exits(0);
        change.assert_made(&scene, &run);
        scene.assert_writes(1);
        assert!(scene.world().requests("/operations/").len() > 2);
    });
}

fn not_found() -> Fault {
    Fault::Reply(Reply::rpc(404, "NOT_FOUND", "Not found: the operation."))
}

#[test]
fn an_operation_that_is_never_found_is_not_polled_until_the_deadline() {
    side_by_side(Change::WITH_OPERATION, |change| {
        let scene = change.scene();
        scene.world().quirks.operation_time = OPERATION;
        scene.world().fault("/operations/", usize::MAX, not_found());
        change.assert_made(&scene, &scene.latch(&change.config()).exits(0));
        scene.assert_writes(1);
    });
}

#[test]
fn a_pool_that_is_replaced_before_the_write_is_read_again() {
    let scene = Scene::new();
    let prod = scene.prod.clone();
    scene.world().before(1, "nodePools/nodes", move |world| {
        world.remove_pool(&prod, "nodes");
        world.add_pool(&prod, "real");
    });
    let run = scene.latch(&Change::PoolTag.config()).converges();
    assert_eq!(run.output("t_pools"), "real");
    assert_eq!(scene.world().pool_tags(&scene.prod, "real"), ["hooks"]);
}

#[test]
fn whatever_vanishes_before_the_write_is_waited_for() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        let prod = scene.prod.clone();
        scene.world().on_request(move |world, request| {
            if request.is_write() && world.writes().len() == 1 {
                world.remove_backend(&web(world, &prod));
                world.remove_cluster(&prod);
                world.networks.clear();
            }
            None
        });
        let mut running = scene.latch(&change.config()).spawn();
        running.wait_for("no cluster prod");
        change.set_up(&mut scene.world(), &scene.prod);
        change.assert_made(&scene, &running.exits(0));
    });
}

#[test]
fn what_only_a_listing_still_shows_is_never_output() {
    let configs = [
        "backends: {t: {service: shop/web}}",
        "backends: {t: {name: NAME}}",
        "negs: {t: {service: shop/web}}",
        "peerings: {t: {}}",
        "authorized_networks: {t: {}}",
        "node_tags: {t: {add: hooks}}",
        "control_planes: {t: {}}",
    ];
    side_by_side(configs, |config| {
        let (scene, backend) = Scene::with_web();
        Change::PoolTag.set(&mut scene.world(), &scene.prod, true);
        let config = config.replace("NAME", &backend.name);
        freeze_listings(&scene);
        match config.split(':').next().unwrap() {
            "backends" => scene.world().remove_backend(&backend),
            "negs" => scene.world().remove_negs(&scene.prod.negs("shop/web", 80)),
            _ => scene.world().remove_cluster(&scene.prod),
        }
        for command in COMMANDS {
            let latch = under(&scene, command, &config).env("LATCH_TIMEOUT", "0");
            let run = latch.spawn().finish();
            // A namesake may have replaced a backend service or a cluster, so `plan` cannot tell.
            let code = if command == "plan" && config.starts_with("negs") { 4 } else { 3 };
            assert_eq!(run.code, code, "{command}: {}{}", run.stdout, run.stderr);
            assert!(!outputs(&run).to_string().contains(&backend.id), "{command}");
        }
    });
}

#[test]
fn outputs_are_what_a_direct_read_shows() {
    let config = "
backends: {web: {service: shop/web}}
peerings: {own: {}}
authorized_networks: {ranges: {}}
node_tags: {tags: {remove: old}}
control_planes: {api: {}}";
    side_by_side(COMMANDS, |command| {
        let scene = Change::Range.scene();
        freeze_listings(&scene);
        let backend = {
            let (mut world, prod) = (scene.world(), &scene.prod);
            world.authorize(prod, RUNNER, "");
            world.add_pool(prod, "extra");
            world.dns_config(prod)["allowExternalTraffic"] = true.into();
            world.set_private_endpoint(prod, "127.0.0.2");
            let backend = web(&world, prod);
            world.backend(&backend)["iap"]["enabled"] = false.into();
            backend
        };
        let outputs = outputs(&under(&scene, command, config).exits(0));
        let expected = [
            ("web_id", backend.id.as_str()),
            ("web_iap_enabled", "false"),
            ("own_private_endpoint", "127.0.0.2"),
            ("ranges_cidrs", &format!("{OFFICE},{RUNNER}")),
            ("tags_pools", "extra,nodes"),
            ("api_dns_access", "true"),
        ];
        for (key, value) in expected {
            assert_eq!(outputs[key], value, "{key}");
        }
    });
}

#[test]
fn a_backend_that_was_made_anew_is_not_output_under_its_old_id() {
    side_by_side(COMMANDS, |command| {
        let (scene, _) = Scene::with_web();
        let prod = scene.prod.clone();
        scene.world().set_lag(Lag { listings: LAG, ..Lag::default() });
        scene.world().before(1, "", move |world| drop(world.add_ingress(&prod, "shop/web", 80)));
        let run = under(&scene, command, "backends: {t: {service: shop/web}}").spawn().finish();
        // `plan` does not wait for the listing to catch up.
        if (command, run.code) != ("plan", 4) {
            assert_eq!(run.code, 0, "{}", run.stderr);
            assert_eq!(outputs(&run)["t_id"], web(&scene.world(), &scene.prod).id);
        }
    });
}

#[test]
fn list_shows_what_a_second_listing_shows() {
    let (scene, backend) = Scene::with_web();
    let deleted = scene.world().add_ingress(&scene.prod, "shop/old", 80);
    scene.world().set_lag(Lag { listings: Duration::from_secs(1), ..Lag::default() });
    scene.world().remove_backend(&deleted);
    scene.world().backend(&backend)["iap"]["enabled"] = false.into();
    let run = scene.latch("").args("list --format json").exits(0);
    assert!(!run.stdout.contains(&deleted.id), "{}", run.stdout);
    let rows: Vec<Value> = serde_json::from_str(&run.stdout).unwrap();
    let row = rows.iter().find(|row| row["id"] == backend.id).unwrap();
    assert_eq!(row["iap_enabled"], false);
}

#[test]
fn gone_is_not_believed_at_the_first_look() {
    side_by_side(["apply", "wait", "external"], |command| {
        let scene = Scene::new();
        let (prod, negs) = (scene.prod.clone(), scene.prod.negs("shop/web", 80));
        scene.world().set_lag(Lag { listings: LAG, ..Lag::default() });
        scene.world().before(1, "", move |world| drop(world.add_negs(&prod, "shop/web", 80)));
        let config = "backends: {t: {service: shop/web, wait_for: gone}}";
        let mut running = under(&scene, command, config).spawn();
        running.wait_for(&negs.name);
        assert!(!running.has_ended());
        scene.world().remove_negs(&negs);
        running.exits(0);
    });
}

#[test]
fn nothing_is_skipped_at_the_first_look() {
    side_by_side(pairs(&Change::ALL, &["apply", "plan"]), |(change, command)| {
        let scene = change.scene();
        change.set(&mut scene.world(), &scene.prod, true);
        let clusters = std::mem::take(&mut scene.world().clusters);
        scene.world().set_lag(Lag { reads: LAG, listings: LAG, ..Lag::default() });
        scene.world().before(1, "", move |world| world.clusters = clusters);
        let config = change.opposite().replace("{t: {", "{t: {if_missing: skip, ");
        let run = under(&scene, command, &config).spawn().finish();
        let expected = if command == "plan" { (4, "would_change") } else { (0, "changed") };
        assert_eq!((run.code, run.outcome("t")), expected, "{}", run.stderr);
        assert_eq!(change.holds(&mut scene.world(), &scene.prod), command == "plan");
    });
}

#[test]
fn a_backend_or_neg_is_not_skipped_at_the_first_look() {
    side_by_side(pairs(&["backends", "negs"], &COMMANDS), |(section, command)| {
        let scene = Scene::new();
        let prod = scene.prod.clone();
        scene.world().set_lag(Lag { listings: LAG, ..Lag::default() });
        scene.world().before(1, "", move |world| drop(world.add_ingress(&prod, "shop/web", 80)));
        let config = format!("{section}: {{t: {{service: shop/web, if_missing: skip}}}}");
        let run = under(&scene, command, &config).exits(0);
        assert_eq!(outputs(&run)["t_name"], scene.prod.neg_name("shop/web", 80));
    });
}

#[test]
fn a_removal_does_not_miss_an_addition_whose_operation_is_not_listed_yet() {
    side_by_side(Change::OF_CLUSTER, |change| {
        let scene = change.scene();
        let prod = scene.prod.clone();
        scene.world().set_lag(Lag { operation_listings: LAG, ..Lag::default() });
        scene.world().before(1, "", move |world| {
            let (target, kind) = match change {
                Change::PoolTag => (format!("{}/nodePools/nodes", prod.path()), "UPGRADE_NODES"),
                _ => (prod.path(), "UPDATE_CLUSTER"),
            };
            world.quirks.operation_time = OPERATION;
            world.start_cluster_operation(&target, kind, move |world| {
                change.set(world, &prod, true)
            });
            world.quirks.operation_time = Duration::ZERO;
        });
        let run = scene.latch(&change.opposite()).exits(0);
        scene.world().settle();
        assert!(!change.holds(&mut scene.world(), &scene.prod), "{}", run.stderr);
    });
}
