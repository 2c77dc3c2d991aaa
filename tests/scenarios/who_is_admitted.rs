//! Whom a cluster admits besides the ranges that the config lists, and clusters with no list.

use serde_json::{Value, json};

use crate::support::access::{access, ranges, with_office};
use crate::support::roles::printed;
use crate::support::*;

const KEY: &str = "google_cloud_access";
const FIELD: &str = "gcpPublicCidrsAccessEnabled";

fn stored(scene: &Scene) -> Value {
    scene.world().ip_config(&scene.prod)["authorizedNetworksConfig"].clone()
}

fn store(scene: &Scene, field: &str, value: Option<bool>) {
    let mut networks = stored(scene);
    match value {
        Some(value) => networks[field] = value.into(),
        None => drop(networks.as_object_mut().unwrap().remove(field)),
    }
    scene.world().store_authorized_networks(&scene.prod.path(), networks);
}

fn warnings(run: &Run) -> Vec<String> {
    entries(&run.stderr).into_iter().filter(|entry| entry.contains("warning")).collect()
}

#[track_caller]
fn assert_one_warning(run: &Run, words: &[&str]) {
    let found = warnings(run);
    let has_all = |line: &str| words.iter().all(|word| line.contains(word));
    assert!(matches!(&found[..], [line] if has_all(line)), "{words:?}:\n{}", run.stderr);
}

#[test]
fn google_cloud_access_goes_off_and_on_and_nothing_else_moves() {
    for resets in [false, true] {
        let scene = with_office();
        store(&scene, "privateEndpointEnforcementEnabled", Some(true));
        scene.world().store_global_access(&scene.prod.path(), true);
        scene.world().quirks.omitted_fields_reset = resets;
        let mut before = scene.world().cluster(&scene.prod).clone();

        let run = access(&scene, "google_cloud_access: false").converges();
        assert!(warnings(&run.says(KEY).says("true → false")).is_empty());
        assert_eq!(stored(&scene)[FIELD], false);
        assert_eq!(ranges(&scene), [OFFICE]);

        access(&scene, "google_cloud_access: true").converges().says("false → true");
        let after = scene.world().cluster(&scene.prod).clone();
        before["etag"] = after["etag"].clone();
        assert_eq!(after, before);
        scene.assert_writes(2);
    }
}

#[test]
fn without_the_key_it_is_left_alone() {
    for value in [Some(true), Some(false), None] {
        let scene = with_office();
        store(&scene, FIELD, value);
        scene.world().quirks.omitted_fields_reset = true;
        for keys in ["add: 203.0.113.7", "remove: 203.0.113.7"] {
            let run = access(&scene, keys).converges();
            assert_eq!(stored(&scene)[FIELD].as_bool(), value, "{keys}");
            assert_eq!(run.stderr.contains(KEY), value == Some(true), "{}", run.stderr);
        }
    }
}

#[test]
fn false_needs_no_write_where_gke_leaves_the_field_out() {
    let scene = with_office();
    store(&scene, FIELD, None);
    access(&scene, "google_cloud_access: false").is_settled();
    access(&scene, "google_cloud_access: true").converges();
    assert_eq!(stored(&scene)[FIELD], true);
}

#[test]
fn a_list_that_admits_all_of_google_cloud_is_left_so_with_a_warning() {
    let scene = Scene::new();
    access(&scene, "enabled: true, google_cloud_access: true").exits(0);
    let latch = access(&scene, "enabled: true, add: 203.0.113.7");
    for (command, code) in [("plan", 4), ("apply", 0), ("apply", 0), ("plan", 0), ("wait", 0)] {
        let run = latch.clone().args(command).exits(code);
        assert_one_warning(&run, &["Google Cloud", "google_cloud_access: false"]);
    }
    assert_eq!(stored(&scene)[FIELD], true);
    scene.assert_writes(2);
}

#[test]
fn one_write_turns_the_list_on_and_google_cloud_off() {
    let scene = Scene::new();
    let latch = access(&scene, "enabled: true, add: self, google_cloud_access: false");
    scene.world().granted = Some(printed(&latch, "apply"));
    let run = latch.converges();
    assert!(warnings(&run).is_empty(), "{}", run.stderr);
    assert_eq!([&stored(&scene)["enabled"], &stored(&scene)[FIELD]], [true, false]);
    assert_eq!(ranges(&scene), [RUNNER]);
    scene.assert_writes(1);
}

#[test]
fn a_list_that_is_off_draws_no_warning_about_google_cloud() {
    let scene = with_office();
    for keys in ["enabled: false", "release: 203.0.113.7"] {
        let run = access(&scene, keys).converges();
        assert!(warnings(&run).is_empty(), "{}", run.stderr);
    }
    assert_eq!(stored(&scene)["enabled"], false);
}

#[test]
fn false_never_turns_the_list_on_and_says_that_everybody_is_still_admitted() {
    let scene = Scene::new();
    let latch = access(&scene, "google_cloud_access: false");
    latch.exits(1).says("admits everybody").says("enabled: true");
    assert_eq!(stored(&scene)["enabled"], false);
    scene.assert_writes(0);
}

#[test]
fn plan_shows_the_switch_and_wait_and_external_leave_it() {
    let scene = with_office();
    let latch = access(&scene, "google_cloud_access: false");
    let plan = latch.clone().args("plan").exits(4).stdout;
    assert!(plan.lines().any(|line| line.contains(KEY) && line.contains("true → false")), "{plan}");
    assert_eq!(latch.clone().args("wait").exits(0).output("a_cidrs"), OFFICE);
    let external = latch.args("external").stdin("{}").exits(0).stdout;
    assert_eq!(serde_json::from_str::<Value>(&external).unwrap()["a_cidrs"], OFFICE);
    scene.assert_writes(0);
}

#[test]
fn gkes_refusal_on_a_cluster_with_no_public_endpoint_is_shown() {
    let scene = with_office();
    scene.world().make_private_only(&scene.prod);
    let run = access(&scene, "google_cloud_access: true").exits(1).says("cannot be enabled");
    assert_eq!(run.output("changed"), "false");
    assert_eq!(stored(&scene)[FIELD], false);
}

#[test]
fn mistakes_with_the_key_are_named_before_any_request() {
    let scene = with_office();
    access(&scene, "google_cloud_access: false").args("validate").exits(0);
    access(&scene, "google_cloud_access: never").exits(2).says(KEY);
    access(&scene, "google_cloud_access: true, if_missing: skip").exits(2).says("if_missing");
    let both = "a: {google_cloud_access: true}, b: {google_cloud_access: false}";
    scene.latch(&format!("authorized_networks: {{{both}}}")).exits(2).says(KEY);
    assert!(scene.world().log.is_empty());
}

#[test]
fn an_entry_for_the_whole_internet_is_left_alone_with_a_warning() {
    let scene = with_office();
    store(&scene, FIELD, Some(false));
    scene.world().authorize(&scene.prod, "0.0.0.0/0", "temporary");
    let latch = access(&scene, "add: 203.0.113.7");
    for (command, code) in [("plan", 4), ("apply", 0), ("apply", 0)] {
        assert_one_warning(&latch.clone().args(command).exits(code), &["0.0.0.0/0"]);
    }
    assert_eq!(ranges(&scene), ["0.0.0.0/0", OFFICE, RUNNER]);

    let run = access(&scene, "remove: 0.0.0.0/0").converges();
    assert!(warnings(&run).is_empty(), "{}", run.stderr);
    assert_eq!(ranges(&scene), [OFFICE, RUNNER]);
}

#[test]
fn a_config_that_asks_for_the_whole_internet_is_not_told_to_remove_it() {
    let scene = with_office();
    store(&scene, FIELD, Some(false));
    for _ in 0..2 {
        let run = access(&scene, "add: 0.0.0.0/0").exits(0);
        assert!(!run.stderr.contains("remove"), "{}", run.stderr);
    }
    assert_eq!(ranges(&scene), ["0.0.0.0/0", OFFICE]);
}

#[test]
fn on_a_cluster_with_only_its_dns_endpoint_an_addition_does_not_apply() {
    let scene = Scene::new();
    scene.world().make_dns_only(&scene.prod);
    let host = scene.world().dns_config(&scene.prod)["endpoint"].as_str().unwrap().to_owned();
    for (latch, id) in [
        (scene.latch("").env("LATCH_AUTHORIZE", "203.0.113.7"), "access"),
        (scene.latch("").env("LATCH_AUTHORIZE", "203.0.113.7").args("plan"), "access"),
        (access(&scene, "enabled: true, add: 203.0.113.7"), "a"),
    ] {
        let run = latch.exits(0);
        assert_eq!([run.outcome(id), run.output("changed")], ["not_applicable", "false"]);
        assert_one_warning(&run, &["IP", "DNS endpoint", &host]);
        assert!(!run.stderr.contains("enabled: true"), "{}", run.stderr);
    }
    scene.assert_writes(0);
}

#[test]
fn on_such_a_cluster_nothing_else_is_written_either() {
    let scene = Scene::new();
    scene.world().make_dns_only(&scene.prod);
    let before = scene.world().cluster(&scene.prod).clone();
    for keys in ["release: self", "remove: 192.0.2.1", "enabled: true", "google_cloud_access: true"]
    {
        assert_eq!(access(&scene, keys).exits(0).output("changed"), "false", "{keys}");
    }
    let query = json!({"authorize": "203.0.113.7"}).to_string();
    let external = scene.latch("").args("external").stdin(&query).exits(0).stdout;
    assert_eq!(serde_json::from_str::<Value>(&external).unwrap()["access_enabled"], "false");
    assert_eq!(*scene.world().cluster(&scene.prod), before);
    scene.assert_writes(0);
}

#[test]
fn a_removed_range_that_a_wider_one_still_admits_fails_after_the_removal() {
    let scene = with_office();
    scene.world().authorize(&scene.prod, "198.51.100.7/32", "leaver");
    let latch = access(&scene, "remove: 198.51.100.7");
    assert!(latch.clone().args("plan").exits(4).stdout.contains(OFFICE));
    assert_eq!(latch.exits(1).says(OFFICE).output("changed"), "true");
    assert_eq!(ranges(&scene), [OFFICE]);
    latch.exits(1).says("still admitted");
    latch.args("wait").exits(0);

    access(&scene, &format!("remove: 198.51.100.7, add: {OFFICE}")).is_settled();
    let both = access(&scene, &format!("remove: [198.51.100.7, {OFFICE}]"));
    both.clone().args("plan").exits(4);
    both.converges();
    assert!(ranges(&scene).is_empty());
}

#[test]
fn a_removal_fails_while_the_list_is_off_unless_it_turns_it_off() {
    let scene = Scene::new();
    access(&scene, "remove: 192.0.2.1").exits(1).says("admits everybody").says("enabled: true");
    access(&scene, "remove: 192.0.2.1, enabled: false").exits(0);
    scene.assert_writes(0);
}

#[test]
fn an_addition_waits_while_a_cluster_has_no_way_in_at_all() {
    let scene = Scene::new();
    scene.world().make_dns_only(&scene.prod);
    scene.world().dns_config(&scene.prod)["allowExternalTraffic"] = false.into();
    let latch = access(&scene, "add: 203.0.113.7");
    latch.is_pending().says("dns_access");
    assert_eq!(latch.env("LATCH_DNS_ACCESS", "true").exits(0).outcome("a"), "not_applicable");
    assert_eq!(scene.world().dns_config(&scene.prod)["allowExternalTraffic"], true);
}

#[test]
fn another_target_of_the_run_may_take_out_the_wider_range() {
    let scene = with_office();
    scene.world().quirks.operation_time = std::time::Duration::from_secs(20);
    let targets = format!("a: {{remove: 198.51.100.7}}, b: {{remove: {OFFICE}}}");
    let latch = scene.latch(&format!("authorized_networks: {{{targets}}}"));
    latch.clone().args("plan").exits(4);
    latch.exits(0);
    assert!(ranges(&scene).is_empty());
}
