use serde_json::Value;
use simulator::{Fault, Reply};

use crate::support::*;

const EVERYTHING: &str = "
peerings: {own: {export_custom_routes: true}}
backends: {web: {service: shop/web, iap: {members: group:dev@example.com, exclusive: true}}}
negs: {neg: {service: shop/web}}
authorized_networks: {runner: {add: 203.0.113.7}}
node_tags: {hooks: {add: allow-webhooks}}";

fn drifted() -> (Scene, simulator::Backend) {
    let (scene, backend) = Scene::with_web();
    scene.world().grant(&backend, "user:ana@example.com");
    scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
    scene.world().authorize(&scene.prod, "192.0.2.1/32", "gke-latch-expires-20200101T000000Z");
    (scene, backend)
}

#[test]
fn plan_shows_before_and_after_and_exits_4_until_applied() {
    let (scene, _) = drifted();
    let run = scene.latch(EVERYTHING).args("plan").exits(4);
    insta::assert_snapshot!(run.stdout);
    assert_eq!(
        (&run.json["status"], run.outcome("web"), run.output("changed")),
        (&"changes_pending".into(), "would_change", "false")
    );
    scene.assert_writes(0);
    scene.latch(EVERYTHING).converges();
    assert_eq!(scene.latch(EVERYTHING).env("LATCH_COMMAND", "plan").exits(0).stdout, "");
}

#[test]
fn plan_does_not_wait_but_retries_errors_and_never_calls_them_drift() {
    let scene = Scene::new();
    scene.world().fault("aggregated", 3, Fault::Reply(Reply::unavailable()));
    assert_eq!(scene.latch(GRANT).args("plan").exits(4).says("no NEG").outcome("web"), "pending");
    scene.world().fault("aggregated", usize::MAX, Fault::Reply(Reply::unavailable()));
    for timeout in ["0", "1s"] {
        scene
            .latch(&format!("{EXPORT}\n{GRANT}"))
            .args(&format!("plan --timeout {timeout}"))
            .exits(3);
    }
    scene.assert_writes(0);
}

#[test]
fn wait_and_external_ignore_the_desired_settings() {
    let (scene, backend) = drifted();
    scene.world().backend(&backend)["iap"]["enabled"] = false.into();
    let query = serde_json::json!({"config_yaml": EVERYTHING, "command": "apply", "location": ""})
        .to_string();
    let external = scene.latch("").args("external").stdin(&query).exits(0);
    assert!(!scene.path("latch-outputs.json").exists());
    let waited = scene.latch(&EVERYTHING.replace(DEV, "'${UNSET}'")).args("wait").exits(0);
    assert_eq!(serde_json::from_str::<Value>(&external.stdout).unwrap(), waited.json["outputs"]);
    assert_eq!(
        ["web_id", "runner_cidrs", "hooks_pools"].map(|key| waited.output(key)),
        [&backend.id, "198.51.100.0/24,192.0.2.1/32", "nodes"]
    );
    scene.assert_writes(0);
    assert!(scene.world().requests("/iap/").is_empty());
}

#[test]
fn external_fails_with_nothing_on_stdout() {
    let scene = Scene::new();
    let external = |query: &str| scene.latch("").args("external").stdin(query);
    assert_eq!(
        external(r#"{"service": "shop/web", "timeout": "0"}"#).exits(3).says("no NEG").stdout,
        ""
    );
    external(r#"{"servise": "shop/web"}"#).exits(2).says("did you mean `service`?");
    external(r#"{"port": 80}"#).exits(2).says("JSON object of strings");
}

#[test]
fn a_timeout_of_zero_still_follows_its_own_write() {
    let scene = Scene::new();
    scene.world().quirks.operation_time = std::time::Duration::from_secs(20);
    scene.latch("node_tags: {t: {add: a}}").args("--timeout 0").converges();
    assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), ["a"]);
}

#[test]
fn the_committed_schema_is_current() {
    let schema = Scene::empty().bare().args("schema").exits(0).stdout;

    assert!(schema == read("latch.schema.json"), "run: cargo run -q -- schema > latch.schema.json");
}
