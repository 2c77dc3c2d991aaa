//! A danger that it can see is spoken of, even where it rightly changes nothing.

use serde_json::json;
use simulator::{Backend, World};

use crate::support::*;

const ANA: &str = "user:ana@example.com";
const TAG_ALL: &str = "node_tags: {hooks: {add: hooks}}";

fn iap(keys: &str) -> String {
    format!("backends: {{web: {{service: shop/web, iap: {{{keys}}}}}}}")
}

fn with_iap_off() -> (Scene, Backend) {
    let (scene, backend) = Scene::with_web();
    scene.world().backend(&backend)["iap"] = json!({});
    (scene, backend)
}

#[test]
fn a_revocation_that_matches_nobody_says_so() {
    let (scene, backend) = Scene::with_web();
    scene.world().grant(&backend, ANA);
    let run = scene.latch(&iap("remove_members: user:anna@example.com")).exits(0);
    assert_eq!(run.outcome("web"), "unchanged");
    assert!(run.message("web").contains("user:anna@example.com"), "{}", run.message("web"));
    assert_eq!(scene.world().accessors(&backend), [ANA]);

    let both = iap("remove_members: [user:ana@example.com, user:bo@example.com]");
    let run = scene.latch(&both).exits(0);
    assert_eq!(run.outcome("web"), "changed");
    assert!(run.message("web").contains("user:bo@example.com"), "{}", run.message("web"));
    assert!(scene.world().accessors(&backend).is_empty());
}

#[test]
fn a_removal_of_a_tag_or_a_range_that_is_not_there_says_so() {
    let scene = Scene::new();
    scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
    scene.world().touch_pool(&scene.prod.path(), "nodes")["config"]["tags"] = json!(["a", "hooks"]);
    let run = scene.latch("node_tags: {it: {remove: [a, hoks]}}").exits(0);
    assert!(run.message("it").contains("none had tag hoks. "), "{}", run.message("it"));
    assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), ["hooks"]);

    let run = scene.latch("authorized_networks: {it: {remove: 192.0.2.7}}").exits(0);
    assert!(run.message("it").contains("192.0.2.7/32"), "{}", run.message("it"));
    scene.assert_writes(1);
}

#[test]
fn a_target_with_no_members_says_that_it_granted_nothing() {
    for (is_on, state) in [(false, "IAP is off"), (true, "IAP is on")] {
        let (scene, backend) = Scene::with_web();
        scene.world().backend(&backend)["iap"]["enabled"] = is_on.into();
        let run = scene.latch("").env("LATCH_SERVICE", "shop/web").exits(0).never_says("warning");
        let summary = run.message("backend");
        assert!(summary.contains("nothing was granted") && summary.contains(state), "{summary}");
        scene.assert_writes(0);
    }
}

#[test]
fn a_list_that_may_expand_to_nothing_and_does_draws_a_warning() {
    let (scene, _) = Scene::with_web();
    for (section, key) in [
        ("node_tags", "add"),
        ("node_tags", "remove"),
        ("authorized_networks", "add"),
        ("authorized_networks", "remove"),
        ("authorized_networks", "release"),
    ] {
        let config = format!("{section}: {{it: {{{key}: '${{A:-}},${{B:-}}'}}}}");
        scene.latch(&config).exits(0).warns_of(&["it: ", key, "nothing"]);
    }
    for key in ["members", "remove_members"] {
        scene.latch(&iap(&format!("{key}: '${{TEAM:-}}'"))).exits(0).warns_of(&[key]);
    }
    scene.assert_writes(0);
}

#[test]
fn a_target_that_only_revokes_does_not_wait_for_iap_unless_told() {
    let (scene, backend) = with_iap_off();
    scene.world().grant(&backend, ANA);
    let revoke = format!("remove_members: {ANA}");
    scene.latch(&iap(&revoke)).exits(1).says("IAP is off").says("require_enabled: false");
    assert!(scene.world().accessors(&backend).is_empty());
    let accepting = scene.latch(&iap(&format!("{revoke}, require_enabled: false")));
    accepting.converges().warns_of(&["IAP is off"]);
    scene.latch(&iap(&format!("{revoke}, require_enabled: true"))).is_pending().says("IAP is off");

    scene.world().grant(&backend, ANA);
    scene.latch(&iap("members: [], exclusive: true")).exits(1).says("IAP is off");
    assert!(scene.world().accessors(&backend).is_empty());
}

#[test]
fn plan_shows_the_missing_member_and_that_iap_is_off() {
    let (scene, _) = with_iap_off();
    let plan = scene.latch(GRANT).args("plan").exits(4).stdout;
    assert!(plan.contains(DEV) && plan.contains("IAP is off"), "{plan}");
    scene.assert_writes(0);
}

#[test]
fn a_public_member_that_was_not_asked_for_is_left_with_a_warning() {
    for public in ["allUsers", "allAuthenticatedUsers"] {
        let (scene, backend) = Scene::with_web();
        scene.world().grant(&backend, public);
        let latch = scene.latch(GRANT);
        latch.clone().args("plan").exits(4).warns_of(&[public]);
        assert_eq!(latch.exits(0).warns_of(&[public]).outcome("web"), "changed");
        assert_eq!(latch.exits(0).warns_of(&[public]).outcome("web"), "unchanged");
        scene.latch(&iap(&format!("remove_members: {ANA}"))).exits(1).says(public);
        assert_eq!(scene.world().accessors(&backend), [public, DEV]);

        let meant = iap(&format!("members: [{DEV}, {public}], allow_public: true"));
        scene.latch(&meant).exits(0).never_says("warning");
        let exclusive = iap(&format!("members: {DEV}, exclusive: true"));
        scene.latch(&exclusive).exits(0).never_says("warning");
        scene.assert_granted_only(&[&backend]);
    }
}

#[test]
fn tagging_all_pools_of_a_cluster_that_it_saw_being_made_warns_of_later_pools() {
    let scene = Scene::new();
    let set = |world: &mut World, field: &str, value: &str| {
        world.touch(&scene.prod.path())[field] = value.into();
    };
    // An old date, so that only having seen it can be the cause.
    set(&mut scene.world(), "createTime", "2020-01-01T00:00:00+00:00");
    set(&mut scene.world(), "status", "PROVISIONING");
    let mut running = scene.latch(TAG_ALL).spawn();
    running.wait_for("PROVISIONING");
    set(&mut scene.world(), "status", "RUNNING");
    running.exits(0).warns_of(&["`pools`"]);
    assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), ["hooks"]);
    scene.latch(TAG_ALL).exits(0).never_says("warning");
}

#[test]
fn tagging_all_pools_of_a_cluster_that_is_minutes_old_warns_of_later_pools() {
    let scene = Scene::new();
    // Its age is by Google's clock, which here is a day behind the runner's.
    scene.world().quirks.clock_offset_seconds = -86_400;
    let made = scene.world().now() - std::time::Duration::from_secs(7 * 60);
    scene.world().cluster(&scene.prod)["createTime"] = made.to_string().into();
    scene.latch(TAG_ALL).exits(0).warns_of(&["`pools`"]);
    assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), ["hooks"]);
    for harmless in ["add: hooks, pools: nodes", "remove: hooks"] {
        let config = TAG_ALL.replace("add: hooks", harmless);
        scene.latch(&config).exits(0).never_says("warning");
    }
}
