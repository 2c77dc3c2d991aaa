//! The Cloud Build examples.

use serde_json::json;
use simulator::{Reply, Server};

use super::builder::submit;
use super::roles::{grant_as_set_up, grant_for_example};
use super::stage::{ADDRESS, Stage};
use super::yaml::{blocks, blocks_in, load, parse, section};
use crate::support::*;
use crate::tools::files_in;

fn check(file: &str) {
    println!("{file}");
    let stage = Stage::new();
    grant_for_example(&stage, "shop", file);
    let run = || submit(&stage.scene, &load(file)).succeeded;
    match file.rsplit('/').next().unwrap() {
        "deploy-then-grant.yaml" => {
            assert!(run());
            stage.assert_granted_and_audience_passed_on();
            assert!(stage.scene.read("builder/output").contains("succeeded"));
        }
        "open-deploy-close.yaml" => {
            stage.serve_control_plane();
            assert!(run());
            stage.assert_answered_by(Server::PublicEndpoint);
            stage.assert_opened_and_closed();
            stage.break_the_deployment();
            std::fs::remove_file(stage.scene.path("deployed")).unwrap();
            assert!(!run());
            stage.assert_opened_and_closed();
        }
        "private-pool.yaml" => {
            let mut without_peering = Stage::new();
            without_peering.remove_the_peering();
            grant_for_example(&without_peering, "shop", file);
            for stage in [&stage, &without_peering] {
                stage.move_to_a_private_pool();
                assert!(submit(&stage.scene, &load(file)).succeeded);
                stage.assert_pool_admitted();
                stage.assert_answered_by(Server::PrivateEndpoint);
                assert!(stage.scene.read("calls").contains("--internal-ip\napply"));
            }
        }
        "nightly-drift.yaml" => stage.assert_detects_drift(run),
        "fleet.yaml" => stage.assert_covers_the_fleet(run),
        _ => panic!("say here what {file} must do"),
    }
}

#[test]
fn the_examples_run() {
    files_in("examples/cloud-build").iter().for_each(|file| check(file));
}

#[test]
fn a_control_plane_that_never_answers_is_closed_again_and_not_deployed_to() {
    let stage = Stage::new();
    stage.serve_control_plane();
    let mut world = stage.scene.world();
    world.quirks.firewall_hangs_up = true;
    // The lookup sees one address, and the control plane another.
    world.runner.lookup = Some(Reply::text(200, ADDRESS));
    world.runner.address = [203, 0, 113, 8].into();
    drop(world);
    let file = read("examples/cloud-build/open-deploy-close.yaml").replace("=5m", "=0");
    assert!(!submit(&stage.scene, &parse(&file)).succeeded);
    assert_eq!(stage.scene.read("calls"), "");
    stage.assert_opened_and_closed();
}

#[test]
fn the_private_pool_deploys_by_the_dns_endpoint_if_that_one_answers() {
    let stage = Stage::new();
    stage.move_to_a_private_pool();
    stage.scene.world().runner.route = simulator::Route::None;
    stage.scene.world().dns_config(&stage.scene.prod)["allowExternalTraffic"] = true.into();
    assert!(submit(&stage.scene, &load("examples/cloud-build/private-pool.yaml")).succeeded);
    assert!(stage.scene.read("calls").contains("--dns-endpoint\napply"));
}

#[test]
fn the_images_own_build_passes_its_smoke_test() {
    let scene = Scene::empty();
    assert!(!submit(&scene, &load("cloudbuild.yaml")).succeeded);
    scene.write("examples/latch.yaml", read("examples/latch.yaml"));
    assert!(submit(&scene, &load("cloudbuild.yaml")).succeeded);
}

/// Runs a section's step with that section's role alone. The README must have the same step.
fn paste_the_step_of(heading: &str) -> Stage {
    let (stage, section) = (Stage::new(), section("docs/cloud-build.md", heading));
    grant_as_set_up(&stage, &section);
    let step = &blocks_in(&section, "yaml")[0];
    assert!(submit(&stage.scene, &json!({"steps": parse(step)})).succeeded);
    assert!(blocks("README.md", "yaml").contains(step), "the README lacks\n{step}");
    stage
}

#[test]
fn the_step_that_grants_access_needs_only_its_role_and_changes_no_route() {
    let stage = paste_the_step_of("Grant access after a deploy");
    stage.scene.assert_granted_only(&[&stage.prod]);
    stage.scene.assert_writes(1);
}

#[test]
fn the_step_that_exports_routes_needs_only_its_role_and_grants_nothing() {
    let Stage { scene, .. } = paste_the_step_of("Export routes to the control plane");
    assert_eq!(scene.world().own_peering(&scene.prod)["exportCustomRoutes"], true);
    scene.assert_writes(1);
}

#[test]
fn a_step_prints_its_role_in_the_builds_log() {
    let scene = Scene::empty();
    let mut steps = parse(&blocks("docs/cloud-build.md", "yaml")[0]);
    steps[0]["args"] = json!(["permissions"]);
    let log = submit(&scene, &json!({"steps": steps})).log;
    assert!(log.contains("- iap.webServices.setIamPolicy"), "{log}");
}
