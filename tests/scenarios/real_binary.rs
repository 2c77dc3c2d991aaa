//! Each of the README's jobs once, with the compiled binary over sockets and in real time.

use std::collections::BTreeSet;

use simulator::{Fault, Stage, Teardown};

use crate::support::admission::{ACCESSOR, ANA, binding, web_with};
use crate::support::endpoints::{closed_psc_cluster, trusting};
use crate::support::sites::{ADDRESS, assert_has, site_at};
use crate::support::*;

#[test]
fn the_main_job_waits_for_its_backend_service() {
    use_real_binary();
    let scene = Scene::new();
    let backend = scene
        .bare()
        .envs(MAIN_JOB)
        .converges_after("no NEG", |world| world.add_ingress(&scene.prod, "ci/jenkins", 8080));
    scene.assert_main_job_done(&backend);
    assert_has(&scene.read("latch-outputs.env"), &[&backend.id]);
}

#[test]
fn the_main_job_survives_a_cut_in_the_first_reply_to_each_call() {
    use_real_binary();
    let (scene, backend) = Scene::with_jenkins();
    let mut seen = BTreeSet::new();
    scene
        .world()
        .on_request(move |_, request| seen.insert(request.path.clone()).then_some(Fault::CutBody));
    scene.bare().envs(MAIN_JOB).exits(0);
    scene.assert_main_job_done(&backend);
}

#[test]
fn a_deploy_grants_and_waits_until_the_app_serves() {
    use_real_binary();
    let (scene, site) = site_at(Stage::Serving);
    let app = scene.simulator.serve_app(&site.backend_path());
    let latch = trusting(&scene, "").envs([
        ("LATCH_SERVICE", "shop/web"),
        ("LATCH_IAP_MEMBERS", DEV),
        ("LATCH_WAIT_FOR", "healthy,certificate"),
        ("LATCH_URL", &app.url),
    ]);
    assert_eq!(latch.exits(0).output("backend_address"), ADDRESS);
    let backend = scene.world().site_backend(&site);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn an_offboarding_takes_out_only_the_leaver() {
    use_real_binary();
    let (scene, backend) = web_with(&[binding(ACCESSOR, &[DEV, ANA])]);
    scene.latch("").envs([("LATCH_SERVICE", "*/*"), ("LATCH_IAP_REMOVE_MEMBERS", ANA)]).converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn the_runner_is_admitted_and_the_control_plane_answers() {
    use_real_binary();
    let (scene, endpoints) = closed_psc_cluster();
    let latch =
        trusting(&scene, "").envs([("LATCH_AUTHORIZE", "self"), ("LATCH_REACHABLE", "true")]);
    assert_eq!(latch.exits(0).output("api_endpoint"), endpoints.public);
    assert!(scene.world().authorized(&scene.prod).contains_key(RUNNER));
}

#[test]
fn a_teardown_is_waited_for() {
    use_real_binary();
    let (scene, site) = site_at(Stage::Serving);
    let mut running = scene.latch("").env("LATCH_WAIT_FOR", "gone").spawn();
    running.wait_for("still there");
    for stage in Teardown::ALL {
        scene.world().tear_down(&site, stage);
    }
    running.exits(0);
    scene.assert_writes(0);
}

#[test]
fn list_shows_each_service_and_who_may_pass() {
    use_real_binary();
    let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV])]);
    let run = scene.bare().args("list --project shop").exits(0);
    assert_has(&run.stdout, &["shop/web", DEV]);
    scene.assert_writes(0);
}
