use serde_json::json;

use crate::support::*;

const HOOKS: &str = "allow-webhooks";

fn tags<'a>(scene: &'a Scene, keys: &str) -> Latch<'a> {
    scene.latch(&format!("node_tags: {{t: {{{keys}}}}}"))
}

#[test]
fn a_named_pool_is_tagged_in_place() {
    let scene = Scene::new();
    let path = scene.prod.path();
    scene.world().add_pool(&scene.prod, "other");
    scene.world().touch_pool(&path, "nodes")["config"]["tags"] = json!(["egress"]);
    scene.world().before(1, "nodePools", move |world| {
        world.touch_pool(&path, "nodes")["config"]["tags"] = json!(["egress", "rival"])
    });
    assert_eq!(
        tags(&scene, "pools: nodes, add: allow-webhooks").converges().output("t_pools"),
        "nodes"
    );
    assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), ["egress", "rival", HOOKS]);
    assert!(scene.world().pool_tags(&scene.prod, "other").is_empty());
    assert_ne!(scene.world().cluster(&scene.prod)["nodePools"][0]["version"], "recreated");

    tags(&scene, "remove: [egress, rival, allow-webhooks]").converges();
    assert!(scene.world().pool_tags(&scene.prod, "nodes").is_empty());
}

#[test]
fn auto_provisioned_pools_are_tagged_through_the_auto_config() {
    for auto_config_is_hidden in [false, true] {
        let scene = Scene::new();
        scene.world().quirks.auto_config_is_hidden = auto_config_is_hidden;
        scene.world().add_pool(&scene.prod, "nap-e2")["autoscaling"] =
            json!({"autoprovisioned": true});
        scene.world().cluster(&scene.prod)["nodePoolAutoConfig"] =
            json!({"networkTags": {"tags": ["egress"]}});
        tags(&scene, "pools: [nodes, nap-e2], add: allow-webhooks").exits(1).says("auto-config");
        scene.assert_writes(0);
        assert_eq!(
            tags(&scene, "add: allow-webhooks").converges().output("t_pools"),
            "nap-e2,nodes"
        );
        assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), [HOOKS]);
        assert_eq!(
            scene.world().cluster(&scene.prod)["nodePoolAutoConfig"]["networkTags"]["tags"],
            json!(["egress", HOOKS])
        );
        scene.assert_writes(2);
    }
}

#[test]
fn autopilot_has_only_the_auto_config() {
    let scene = Scene::new();
    scene.world().cluster(&scene.prod)["autopilot"]["enabled"] = true.into();
    tags(&scene, "add: allow-webhooks").converges();
    assert_eq!(
        scene.world().cluster(&scene.prod)["nodePoolAutoConfig"]["networkTags"]["tags"],
        json!([HOOKS])
    );
    scene.assert_writes(1);
}

#[test]
fn more_pools_than_the_limit_on_repeated_writes() {
    let scene = Scene::new();
    let pools = ["a", "b", "c", "d"];
    for pool in pools {
        scene.world().add_pool(&scene.prod, pool);
    }
    tags(&scene, "add: allow-webhooks").converges();
    assert!(pools.iter().all(|pool| scene.world().pool_tags(&scene.prod, pool) == [HOOKS]));
}

#[test]
fn a_pool_that_comes_late_is_waited_for() {
    let scene = Scene::new();
    let mut running = tags(&scene, "pools: late, add: allow-webhooks").spawn();
    running.wait_for("no node pool late in cluster prod\n  it has nodes");
    scene.world().add_pool(&scene.prod, "late")["status"] = "PROVISIONING".into();
    running.wait_for("node pool late is PROVISIONING");
    scene.world().touch_pool(&scene.prod.path(), "late")["status"] = "RUNNING".into();
    running.exits(0);
    assert_eq!(scene.world().pool_tags(&scene.prod, "late"), [HOOKS]);
}

#[test]
fn the_limit_on_tags_is_refused_before_that_pool_is_written() {
    let scene = Scene::new();
    scene.world().add_pool(&scene.prod, "full")["config"]["tags"] =
        (0..63).map(|n| format!("t{n}")).collect();
    tags(&scene, "add: allow-webhooks").exits(1).says("there would be 64 tags of node pool full");
    assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), ["allow-webhooks"]);
    scene.assert_writes(1);
}

#[test]
fn a_long_upgrade_holds_up_only_a_change() {
    let scene = Scene::new();
    let upgrade = |age: i64| {
        let mut world = scene.world();
        (world.quirks.clock_offset_seconds, world.quirks.operation_time) =
            (-age, std::time::Duration::from_secs(3600));
        world.start_cluster_operation(
            &format!("{}/nodePools/nodes", scene.prod.path()),
            "UPGRADE_NODES",
            |_| (),
        );
        world.quirks.clock_offset_seconds = 0;
    };
    upgrade(3600);
    tags(&scene, "remove: a").is_settled();
    tags(&scene, "add: a").is_pending().says("incompatible operation");
    // This one may be a killed run's tag update.
    upgrade(10);
    tags(&scene, "remove: a").is_pending().says("is still running");
}
