//! An error stands on its own, and a cause that targets share is printed once.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::{Fault, Level, Reply};

use crate::support::admission::*;
use crate::support::sites::{assert_has, assert_lacks};
use crate::support::*;

/// A project with this many apps that admit `DEV`, and a target for each with these `iap` keys.
fn apps(count: usize, keys: &str) -> (Scene, String) {
    let (scene, mut config) = (Scene::new(), "backends:\n".to_owned());
    for n in 0..count {
        let backend = scene.world().add_ingress(&scene.prod, &format!("shop/app{n}"), 80);
        scene.world().grant(&backend, DEV);
        config += &format!("  app{n}: {{service: shop/app{n}, iap: {{members: {DEV}, {keys}}}}}\n");
    }
    (scene, config)
}

#[test]
fn a_timeout_carries_its_cause_and_hint_in_every_format() {
    let scene = Scene::new();
    scene.world().add_ingress(&scene.prod, "shop/web", 8080);
    let latch = scene.latch(GRANT).args("--timeout 20s");
    let error = "web: still pending after 20s: no NEG for shop/web:80\n  \
                 hint: shop/web has one on port 8080";
    assert_eq!(latch.exits(3).errors(), [format!("error: {error}")]);

    let annotation = format!("\n::error title=gke-latch::{}\n", error.replace('\n', "%0A"));
    latch.clone().env("GITHUB_ACTIONS", "true").exits(3).says(&annotation);

    let run = latch.env("CLOUD_RUN_JOB", "latch").env("LATCH_LOG", "error").exits(3);
    let entry: Value = serde_json::from_str(&run.stderr).unwrap();
    assert_eq!(json!([entry["message"], entry["target"]]), json!([error, "web"]));
}

#[test]
fn one_grant_on_the_project_beside_32_apps_is_one_error() {
    let (scene, config) = apps(32, "exclusive: true");
    bind_above(&scene, Level::Project, binding(ACCESSOR, &[ANA]));
    let ids = Vec::from_iter((0..32).map(|n| format!("app{n}")));
    let run = scene.latch(&config).exits(1);
    let [error] = &run.errors()[..] else { panic!("{}", run.stderr) };
    assert_has(error, &["error: 32 targets: ", "allow_inherited", &ids.join(", ")]);
    assert_eq!(run.stderr.matches(ANA).count(), 1, "{}", run.stderr);
    assert_has(run.message("app31"), &[ANA, "project shop"]);

    let plan = scene.latch(&config).args("plan").exits(4);
    assert_has(&plan.stdout, &["32 targets: not met: ", &ids.join(", ")]);
    assert_eq!([&plan.stdout, &plan.stderr].map(|text| text.matches(ANA).count()), [1, 1]);

    let latch = scene.latch(&config).envs([("LATCH_LOG_FORMAT", "json"), ("LATCH_LOG", "error")]);
    let entry: Value = serde_json::from_str(&latch.exits(1).stderr).unwrap();
    assert_eq!(entry["target"], ids.join(","));
}

#[test]
fn one_missing_permission_is_one_error() {
    let (scene, config) = apps(8, "");
    scene.deny("iap.webServices.getIamPolicy");
    let run = scene.latch(&config).exits(1);
    let [error] = &run.errors()[..] else { panic!("{}", run.stderr) };
    assert_has(error, &["8 targets: ", "and 3 more"]);
    assert_eq!(error.matches("hint: Grant iap.webServices.getIamPolicy").count(), 1, "{error}");
}

#[test]
fn a_wait_that_targets_share_is_logged_once() {
    let scene = Scene::empty();
    let run = scene.latch(&format!("{GRANT}\n{EXPORT}")).args("--timeout 20s").exits(3);
    assert_eq!(run.stderr.matches("waiting: no cluster prod").count(), 1, "{}", run.stderr);
    let [error] = &run.errors()[..] else { panic!("{}", run.stderr) };
    assert_has(error, &["web, own: still pending after 20s: no cluster prod"]);
}

#[test]
fn a_failure_is_told_while_other_targets_still_wait() {
    let (scene, _) = Scene::with_web();
    scene.world().fault(":setIamPolicy", 1, Fault::Reply(Reply::invalid("Not today.")));
    let running = scene.latch(&format!("{GRANT}\nnegs: {{api: {{service: shop/api}}}}")).spawn();
    scene.pass(Duration::from_secs(10));
    assert_has(&running.log(), &["web: failed: ", "Not today"]);
    assert_eq!(running.exits(1).errors().len(), 2);
}

#[test]
fn that_kubernetes_is_out_of_reach_is_said_once() {
    let config = "negs: {a: {service: shop/a}, b: {service: shop/b}}";
    let run = Scene::new().latch(config).args("--timeout 2m").exits(3);
    assert_eq!(run.stderr.matches("out of reach").count(), 1, "{}", run.stderr);
}

#[test]
fn a_failed_operations_error_comes_before_the_doubt_about_its_write() {
    let scene = Scene::new();
    scene.world().quirks.operation_failure = Some("Not today.".into());
    let run = scene.latch(EXPORT).exits(1);
    let lines = Vec::from_iter(run.errors()[0].lines().map(str::to_owned));
    assert_has(&lines[0], &["error: own: ", "Not today"]);
    assert_lacks(&lines[0], &["unconfirmed"]);
    assert_has(&lines[1], &["a write is unconfirmed", "export_custom_routes"]);
}

#[test]
fn past_ten_targets_the_unchanged_ones_are_only_counted() {
    for (count, is_named) in [(9, true), (10, false)] {
        let (scene, config) = apps(count, "");
        let latch = scene.latch(&format!("{config}{EXPORT}")).env("GITHUB_STEP_SUMMARY", "summary");
        let run = latch.exits(0).says(&format!("(1 changed, {count} unchanged)")).says("own: done");
        assert_eq!(run.stderr.contains("\napp3"), is_named, "{}", run.stderr);
        assert_eq!(scene.read("summary").contains("| app3 |"), is_named);
        assert_eq!(run.outcome("app3"), "unchanged");
    }
}
