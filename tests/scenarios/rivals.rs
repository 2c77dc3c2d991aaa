//! Other jobs' operations, and other targets' waits, hold up only what they must.

use std::time::Duration;

use serde_json::json;
use simulator::{Fault, Site, Stage};

use crate::support::changes::*;
use crate::support::*;

const BRIEF: Duration = Duration::from_secs(20);
const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn a_job_ends_with_its_own_operation_although_the_cluster_is_never_idle() {
    side_by_side(pairs(&Change::OF_CLUSTER, &[BRIEF, HOUR]), |(change, each)| {
        let scene = change.scene();
        let prod = scene.prod.clone();
        scene.world().quirks.operation_time = BRIEF;
        scene
            .world()
            .before(1, "/operations/", move |world| world.run_rivals(&prod, usize::MAX, each));
        change.assert_made(&scene, &scene.latch(&change.config()).exits(0));
        scene.assert_writes(1);
        let world = scene.world();
        let log = world.requests("");
        let after = log.iter().rev().take_while(|request| !request.path.contains("/operations/"));
        assert!((1..=2).contains(&after.count()), "{log:#?}");
    });
}

#[test]
fn a_job_with_nothing_to_change_needs_no_idle_cluster() {
    let commands = [("apply", true), ("apply", false), ("plan", true), ("wait", true)];
    side_by_side(pairs(&Change::OF_CLUSTER, &commands), |(change, (command, on))| {
        let scene = change.scene();
        change.set(&mut scene.world(), &scene.prod, on);
        scene.world().run_rivals(&scene.prod, usize::MAX, BRIEF * 3);
        let config = if on { change.config() } else { change.opposite() };
        assert_eq!(under(&scene, command, &config).exits(0).outcome("t"), "unchanged");
        scene.assert_writes(0);
    });
}

#[test]
fn a_write_waits_for_the_operations_that_block_it() {
    side_by_side(Change::OF_CLUSTER, |change| {
        let scene = change.scene();
        let prod = scene.prod.clone();
        scene.world().on_request(move |world, request| {
            if request.is_write() && world.writes().len() == 1 {
                world.run_rivals(&prod, 8, BRIEF);
            }
            None
        });
        change.assert_made(&scene, &scene.latch(&change.config()).exits(0));
        assert_eq!(scene.world().operations.len(), 8 + 1);
    });
}

#[test]
fn a_cluster_that_is_busy_holds_up_no_peering_or_grant() {
    side_by_side([Change::Peering, Change::Grant], |change| {
        let scene = change.scene();
        scene.world().run_rivals(&scene.prod, 1, HOUR);
        change.assert_made(&scene, &scene.latch(&change.config()).exits(0));
    });
}

#[test]
fn an_operation_whose_reply_was_lost_is_waited_out_and_its_rivals_are_not() {
    side_by_side(Change::OF_CLUSTER, |change| {
        let scene = change.scene();
        let prod = scene.prod.clone();
        // Longer than a read-back is repeated for.
        scene.world().quirks.operation_time = Duration::from_secs(30);
        scene.world().on_request(move |world, request| match world.writes().len() {
            1 if request.is_write() => Some(Fault::LoseReply),
            1 => {
                world.run_rivals(&prod, usize::MAX, BRIEF);
                None
            }
            _ => None,
        });
        change.assert_made(&scene, &scene.latch(&change.config()).exits(0));
        scene.assert_writes(1);
    });
}

#[test]
fn a_killed_runs_addition_is_removed_whatever_the_runners_clock_says() {
    side_by_side(pairs(&Change::OF_CLUSTER, &[-360, 360]), |(change, google_is_ahead_by)| {
        let scene = change.scene();
        scene.world().quirks.clock_offset_seconds = google_is_ahead_by;
        scene.world().quirks.operation_time = HOUR;
        let killed = scene.latch(&change.config()).spawn();
        scene.eventually("the addition", || !scene.world().operations.is_empty());
        drop(killed);
        scene.world().quirks.operation_time = Duration::ZERO;
        let mut running = scene.latch(&change.opposite()).spawn();
        running.wait_for("is still running");
        scene.world().settle();
        running.exits(0);
        assert!(!change.holds(&mut scene.world(), &scene.prod));
        scene.assert_writes(2);
    });
}

#[test]
fn a_pools_long_upgrade_starves_no_target_that_has_nothing_to_change() {
    let config = format!(
        "
node_tags:
  slow: {{add: hooks}}
  kept: {{pools: nodes, add: egress}}
  absent: {{pools: nodes, remove: old}}
authorized_networks: {{office: {{add: {OFFICE}}}}}
control_planes: {{api: {{dns_access: false}}}}"
    );
    side_by_side(["ours", "Google's"], |whose| {
        let scene = Change::PoolTag.scene();
        let path = scene.prod.path();
        {
            let mut world = scene.world();
            world.touch_pool(&path, "nodes")["config"]["tags"] = json!(["egress", "hooks"]);
            world.add_pool(&scene.prod, "two");
            world.quirks.operation_time = HOUR;
            if whose == "Google's" {
                world.quirks.clock_offset_seconds = -1800;
                let pool = format!("{path}/nodePools/two");
                world.start_cluster_operation(&pool, "UPGRADE_NODES", |_| ());
                world.quirks.clock_offset_seconds = 0;
            }
        }
        let mut running = scene.latch(&config).spawn();
        let others = ["kept", "absent", "office", "api"];
        others.iter().for_each(|id| running.wait_for(&format!("{id}: done")));
        running.signal("TERM");
        let run = running.exits(143);
        assert_eq!(others.map(|id| run.outcome(id)), ["unchanged"; 4]);
        assert_eq!(run.outcome("slow"), "pending");
    });
}

#[test]
fn slow_peering_updates_starve_no_grant() {
    let scene = Scene::new();
    scene.world().quirks.operation_time = HOUR;
    for n in 0..72 {
        scene.world().add_peering(&format!("projects/shop/global/networks/n{n}"), "p");
    }
    let slow =
        many("peerings", 72, |n| format!("name: p, network: n{n}, export_custom_routes: true"));
    let mut running = scene.latch(&(slow + GRANT)).spawn();
    scene.eventually("64 updates", || scene.world().operations.len() >= 64);
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    running.wait_for("web: done");
    scene.assert_granted_only(&[&backend]);
    scene.eventually("every update", || scene.world().operations.len() == 72);
    scene.world().settle();
    running.exits(0);
}

#[test]
fn urls_that_never_answer_starve_no_grant() {
    let scene = Scene::new();
    let site = Site::new(&scene.prod, "shop/slow", 80);
    scene.world().add_site(&site, Stage::Serving);
    let app = scene.simulator.serve_app(&site.backend_path()).plain_url;
    scene.world().fault("/slow", usize::MAX, Fault::Stall);
    let slow = many("backends", 72, |n| format!("service: shop/slow, url: '{app}slow{n}'"));
    let config = format!("{slow}  web: {{{}}}", Change::Grant.keys(true));
    let mut running = scene.latch(&config).env("LATCH_REQUEST_TIMEOUT", "1h").spawn();
    scene.eventually("a fetch", || {
        !scene.world().requests("/slow").is_empty() || running.has_ended()
    });
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    running.wait_for("web: done");
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_target_that_waits_for_iap_starves_no_other_on_its_backend() {
    let (scene, backend) = Scene::with_web();
    scene.world().backend(&backend)["iap"]["enabled"] = false.into();
    let config = "backends:
      a: {service: shop/web, iap: {members: group:dev@example.com}}
      b: {service: shop/web, iap: {members: user:ana@example.com, require_enabled: false}}";
    let mut running = scene.latch(config).spawn();
    running.wait_for("b: done");
    scene.eventually("both grants", || scene.world().accessors(&backend).len() == 2);
    scene.world().backend(&backend)["iap"]["enabled"] = true.into();
    running.exits(0);
}
