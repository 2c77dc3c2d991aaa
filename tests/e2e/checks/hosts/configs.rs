//! The example config, and those in the manual.

use super::stage::{Stage, on_a_host};
use super::yaml::{blocks, parse};
use crate::support::*;
use crate::tools::*;

pub fn schema_accepts(scene: &Scene, config: &str) -> bool {
    let program = python_environment().join("bin/check-jsonschema");
    let mut check = command(program, "--schemafile latch.schema.json");
    check.arg(scene.write("checked.yaml", config)).output().unwrap().status.success()
}

#[test]
fn the_example_runs_and_fits_the_schema() {
    let stage = Stage::new();
    stage.add_example_config();
    let run = on_a_host(&stage.scene).converges();
    stage.assert_both_peerings_export();
    stage.scene.assert_granted_only(&[&stage.prod]);
    stage.assert_challenged();
    assert!(stage.is_open());
    assert_eq!(run.outcome("retired"), "not_applicable");
    assert_eq!(run.output("jenkins_hosts"), "jenkins.example.com");
    let mut cluster = stage.scene.world().cluster(&stage.scene.prod).clone();
    let endpoints = cluster["controlPlaneEndpointsConfig"].take();
    assert_eq!(endpoints["dnsEndpointConfig"]["allowExternalTraffic"], true);
    let ip = &endpoints["ipEndpointsConfig"];
    assert_eq!(ip["globalAccess"], true);
    assert_ne!(ip["authorizedNetworksConfig"]["gcpPublicCidrsAccessEnabled"], true);

    let config = read("examples/latch.yaml");
    assert!(schema_accepts(&stage.scene, &config));
    assert!(!schema_accepts(&stage.scene, &config.replace("members", "member")));
}

/// A YAML block that is a map is a config. One that is a list holds a host's steps.
#[test]
fn the_manuals_are_valid_and_fit_the_schema() {
    let scene = Scene::empty();
    let folders = ["docs", "docs/concepts", "docs/guides", "docs/reference"];
    for page in folders.into_iter().flat_map(files_in).chain(["README.md".to_owned()]) {
        for config in blocks(&page, "yaml").iter().filter(|block| parse(block).is_object()) {
            scene.latch(config).env("TEAM", DEV).args("validate").exits(0);
            assert!(schema_accepts(&scene, config), "{page}:\n{config}");
        }
    }
}
