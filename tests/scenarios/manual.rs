//! The manual's sample logs are what its examples really print.

use simulator::Stage;

use crate::support::access::with_office;
use crate::support::endpoints::{closed_psc_cluster, trusting};
use crate::support::sites::site_at;
use crate::support::stuck::with_ingress;
use crate::support::*;

/// The first block in this language below a heading.
fn block(page: &str, heading: &str, language: &str) -> String {
    let text = read(&format!("docs/{page}.md"));
    let (_, below) = text.split_once(&format!("## {heading}\n")).unwrap();
    let (_, block) = below.split_once(&format!("```{language}\n")).unwrap();
    block.split("```").next().unwrap().to_owned()
}

fn example(kind: &str) -> String {
    block("reference/config", kind, "yaml")
}

/// The sample's lines are all in `printed`, in their order.
#[track_caller]
fn assert_sample(page: &str, heading: &str, printed: &str) {
    let sample = block(page, heading, "text");
    let mut lines = printed.lines();
    let is_shown = sample.lines().all(|wanted| lines.any(|line| line == wanted));
    assert!(is_shown && !sample.is_empty(), "docs/{page}.md, {heading}; it prints:\n{printed}");
}

/// The log of a run that has to wait for `event`.
fn log_after(latch: &Latch, waiting: &str, event: impl FnOnce()) -> String {
    let mut running = latch.spawn();
    running.wait_for(waiting);
    event();
    running.exits(0).stderr
}

#[test]
fn backends() {
    let (scene, site) = site_at(Stage::Address);
    let log = log_after(&scene.latch(&example("backends")), "waiting: ", || {
        let mut world = scene.world();
        world.advance(&site, Stage::Healthy);
        world.advance(&site, Stage::Certificate);
    });
    assert_sample("reference/config", "backends", &log);
}

#[test]
fn negs() {
    let scene = Scene::new();
    let log = log_after(&scene.latch(&example("negs")), "waiting: ", || {
        scene.world().add_negs(&scene.prod, "shop/api", 80);
    });
    assert_sample("reference/config", "negs", &log);
}

#[test]
fn peerings() {
    let scene = Scene::empty();
    let log = log_after(&scene.latch(&example("peerings")), "waiting: ", || {
        scene.world().add_cluster(&scene.prod);
    });
    assert_sample("reference/config", "peerings", &log);
}

#[test]
fn authorized_networks() {
    let run = with_office().latch(&example("authorized_networks")).exits(0);
    assert_sample("reference/config", "authorized_networks", &run.stderr);
}

#[test]
fn control_planes() {
    let (scene, endpoints) = closed_psc_cluster();
    let run = trusting(&scene, &example("control_planes")).exits(0);
    assert_sample(
        "reference/config",
        "control_planes",
        &run.stderr.replace(&endpoints.dns, "DNS_ENDPOINT"),
    );
}

#[test]
fn node_tags() {
    let run = Scene::new().latch(&example("node_tags")).exits(0);
    assert_sample("reference/config", "node_tags", &run.stderr);
}

#[test]
fn list() {
    let (scene, web) = Scene::with_web();
    let mut world = scene.world();
    world.grant(&web, DEV);
    let jenkins = world.add_ingress(&scene.prod, "ci/jenkins", 8080);
    world.backend(&jenkins)["iap"]["enabled"] = false.into();
    world.add_negs(&scene.prod, "shop/api", 80);
    drop(world);
    let command =
        block("concepts/backends", "Listing what is there", "sh").replace("gke-latch", "");
    assert_sample(
        "concepts/backends",
        "Listing what is there",
        &scene.bare().args(&command).exits(0).stdout,
    );
}

#[test]
fn a_stuck_wait() {
    let scene = with_ingress();
    scene.world().object(&scene.prod, "ingresses", "shop/front")["spec"]["ingressClassName"] =
        "gce".into();
    let run = scene.latch(GRANT).is_pending();
    let log = run.stderr.replace("error: web: still pending", "web: waiting");
    assert_sample("concepts/serving", "When a wait is stuck", &log);
}

#[test]
fn a_whole_log() {
    let (scene, _) = Scene::with_jenkins();
    let key = scene.world().service_account_key("builder@shop.iam.gserviceaccount.com");
    scene.write("key.json", key.to_string());
    let latch = scene.bare().without("CLOUDSDK_AUTH_ACCESS_TOKEN");
    let latch = latch.envs(MAIN_JOB).without("LATCH_EXPORT_CUSTOM_ROUTES");
    let run = latch.env("GOOGLE_APPLICATION_CREDENTIALS", "key.json").exits(0);
    // The sample may be of an earlier version.
    let sample = block("reference/behaviour", "The log", "text");
    let version = sample.split(' ').nth(1).unwrap();
    assert_sample(
        "reference/behaviour",
        "The log",
        &run.stderr.replace(env!("CARGO_PKG_VERSION"), version),
    );
}
