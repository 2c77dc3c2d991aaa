use std::time::Duration;

use simulator::Fault;

use crate::support::*;

#[test]
fn it_starts_before_anything_exists() {
    let scene = Scene::empty();
    let (prod, latch) = (&scene.prod, scene.bare().envs(MAIN_JOB));
    let mut running = latch.spawn();
    running.wait_for("no cluster prod");
    {
        let mut world = scene.world();
        world.quirks.page_size = Some(1);
        world.add_cluster(prod);
        world.cluster(prod)["status"] = "PROVISIONING".into();
        world.networks.clear();
    }
    running.wait_for("is PROVISIONING");
    scene.world().cluster(prod)["status"] = "RUNNING".into();
    running.wait_for("no network");
    scene.world().add_network(&prod.network);
    running.wait_for("no peering");
    scene.world().add_peering(&prod.network, prod.peering.as_ref().unwrap());
    running.wait_for("no NEG for ci/jenkins:8080");
    scene.world().add_negs(prod, "ci/jenkins", 8080);
    running.wait_for("no backend service uses");
    let backend = scene.world().add_ingress(prod, "ci/jenkins", 8080);
    running.exits(0);

    scene.assert_main_job_done(&backend);
    insta::assert_snapshot!("outputs_json", scene.read_without_port("latch-outputs.json"));
    insta::assert_snapshot!("outputs_env", scene.read_without_port("latch-outputs.env"));
    latch.is_settled();
}

#[test]
fn it_takes_at_most_six_round_trips_even_with_a_token_to_fetch() {
    let (scene, backend) = Scene::with_jenkins();
    scene.world().quirks.latency = Duration::from_millis(400);
    scene
        .bare()
        .envs(MAIN_JOB)
        .without("CLOUDSDK_AUTH_ACCESS_TOKEN")
        .without("LATCH_PROJECT")
        .exits(0);
    scene.assert_main_job_done(&backend);
    let world = scene.world();
    assert!(world.round_trips() <= 6, "{:#?}", world.log);
    assert_eq!(world.requests("/aggregated/").len(), 2);
}

#[test]
fn a_timeout_says_what_was_last_seen() {
    let scene = Scene::new();
    scene.world().add_ingress(&scene.prod, "shop/web", 8080);
    let run = scene.latch(GRANT).exits(3);
    insta::assert_snapshot!(without_version(&run.stderr));
    assert_eq!(
        (&run.json["status"], run.outcome("web"), run.output("web_id")),
        (&"timed_out".into(), "pending", "")
    );
    scene.assert_writes(0);
}

#[test]
fn one_failure_stops_no_other_target() {
    let (scene, backend) = Scene::with_jenkins();
    scene.world().denied.insert(("shop".into(), "compute.networks.updatePeering".into()));
    let run = scene.bare().envs(MAIN_JOB).exits(1);
    assert_eq!(
        [run.outcome("peering"), run.outcome("backend"), run.output("changed")],
        ["failed", "changed", "true"]
    );
    insta::assert_snapshot!(run.message("peering"));
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_signal_writes_the_outputs_and_names_an_unconfirmed_write() {
    use_real_binary();
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let scene = Scene::new();
        scene.world().fault("/wait", 1, Fault::Stall);
        let running = scene.latch(EXPORT).spawn();
        scene.eventually("the wait", || !scene.world().requests("/wait").is_empty());
        running.signal(signal);
        let run = running.exits(code).says("a write is unconfirmed");
        assert_eq!((&run.json["status"], run.outcome("own")), (&"interrupted".into(), "pending"));
    }
}

#[test]
fn the_deadline_cancels_a_request_in_flight() {
    let (scene, _) = Scene::with_web();
    scene.world().fault(":setIamPolicy", 1, Fault::Stall);
    scene.latch(GRANT).env("LATCH_REQUEST_TIMEOUT", "1h").exits(3).says("a write is unconfirmed");
    assert!(scene.world().policies.is_empty());
}

#[test]
fn no_failure_leaves_an_earlier_runs_outputs() {
    let (scene, backend) = Scene::with_web();
    let latch = || scene.latch(GRANT);
    let failures = [
        (latch().env("LATCH_CONFIG_YAML", "nonsense: ["), 2),
        (latch().args("--no-such-flag"), 2),
        (latch().args("aply"), 2),
        (latch().env("LATCH_COMMAND", "aply"), 2),
        (latch().env("LATCH_LOG", "loud"), 2),
        (latch().env("CLOUDSDK_AUTH_ACCESS_TOKEN", "expired"), 1),
    ];
    for (failing, code) in failures {
        latch().exits(0);
        assert_eq!(failing.exits(code).json["status"], "failed");
        assert!(
            !(scene.read("latch-outputs.json") + &scene.read("latch-outputs.env"))
                .contains(&backend.id)
        );
    }
}

#[test]
fn an_unwritable_directory_stops_the_run_before_any_request() {
    let (scene, _) = Scene::with_web();
    scene.write("file", "");
    scene
        .latch(GRANT)
        .args("--output-dir file/below")
        .exits(2)
        .says("cannot write")
        .says("--output-dir");
    assert!(scene.world().log.is_empty());
}

#[test]
fn one_run_spans_projects_and_clusters() {
    let (scene, ours) = Scene::with_web();
    let other = simulator::Cluster {
        location: "us-east1-b".into(),
        ..simulator::Cluster::new("example.com:blog", "prod")
    };
    scene.world().add_cluster(&other);
    let theirs = scene.world().add_ingress(&other, "shop/web", 80);
    let config = "backends:
      here: &web {service: shop/web, iap: {members: group:dev@example.com}}
      there: {<<: *web, cluster: projects/example.com:blog/locations/us-east1-b/clusters/prod}";
    scene.latch(config).converges();
    scene.assert_granted_only(&[&ours, &theirs]);
}

#[test]
fn two_clusters_of_one_name_need_a_location() {
    let scene = Scene::new();
    scene.world().add_cluster(&simulator::Cluster {
        location: "us-east1".into(),
        ..scene.prod.another("us")
    });
    scene.latch(EXPORT).exits(1).says("europe-west1, us-east1").says("LATCH_LOCATION");
    scene.assert_writes(0);
    scene.latch(EXPORT).env("LATCH_LOCATION", "europe-west1").converges();
}
