//! Real Terraform, with its providers from a filesystem mirror.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;
use crate::tools::*;

/// Terraform in a copy of one of the example's folders, after `init`.
fn terraform<'a>(scene: &'a Scene, folder: &str) -> Latch<'a> {
    let prefix = conda(
        "terraform",
        "terraform=1.15 terraform-provider-google=7.33 terraform-provider-external=2.4",
    );
    stdout(command("cp", "-r examples/terraform").arg(scene.path("")));
    // The only provider on conda-forge predates this argument.
    for (file, line) in [
        ("main.tf", "  run_execution_token = local.token\n"),
        ("versions.tf", "      version = \">= 7.42\"\n"),
    ] {
        let (path, text) = (
            format!("terraform/module/{file}"),
            read(&format!("examples/terraform/module/{file}")),
        );
        assert!(text.contains(line), "{file}");
        scene.write(&path, text.replace(line, ""));
    }
    let mirror = format!(
        "provider_installation {{\n filesystem_mirror {{\n path = {:?}\n }}\n}}\n",
        prefix.join("plugins")
    );
    let terraform = scene
        .bare()
        .without("CLOUDSDK_AUTH_ACCESS_TOKEN")
        .fenced()
        .program(&[
            prefix.join("bin/terraform").to_str().unwrap(),
            &format!("-chdir=terraform/{folder}"),
        ])
        .envs([
            ("TF_CLI_CONFIG_FILE", scene.write("terraformrc", mirror)),
            ("TF_CLI_ARGS", "-no-color".into()),
            ("CHECKPOINT_DISABLE", "1".into()),
            ("HOME", scene.path("").display().to_string()),
            ("PATH", Path::new(BINARY).parent().unwrap().display().to_string()),
        ]);
    terraform.clone().args("init").exits(0);
    terraform
}

#[test]
fn the_root_is_valid_and_formatted() {
    let scene = Scene::empty();
    let terraform = terraform(&scene, ".");
    terraform.clone().args("validate").exits(0);
    terraform
        .args("fmt -check -recursive -diff=false")
        .args(in_repository("examples/terraform").to_str().unwrap())
        .exits(0);
}

#[test]
fn the_module_runs_again_for_every_input_and_fails_unless_it_succeeded() {
    let scene = Scene::empty();
    let terraform = terraform(&scene, "module");
    let changes = BTreeMap::from([
        ("project", json!("other")),
        ("region", json!("us-east1")),
        ("image", json!("other")),
        ("config", json!({"cluster": "other", "peerings": {"own": {}}})),
        ("name", json!("a".repeat(30))),
        ("timeout_seconds", json!(3000)),
        ("permission_grace_seconds", json!(1)),
        ("network_project", json!("host")),
        ("role_projects", json!(["shop"])),
        ("triggers", json!({"a": "b"})),
    ]);
    let mut tests = read("tests/e2e/terraform/module.tftest.hcl");
    for input in read("examples/terraform/module/variables.tf")
        .lines()
        .filter_map(|line| line.strip_prefix("variable \"")?.split('"').next())
    {
        let run = read("tests/e2e/terraform/changed-input.hcl");
        tests += &run.replace("INPUT", input).replace("VALUE", &changes[input].to_string());
    }
    scene.write("terraform/module/module.tftest.hcl", &tests);
    for status in ["failed", "timed_out", "interrupted", "changes_pending"] {
        let head = tests.split("run \"").next().unwrap().replace("succeeded", status);
        let run = "run \"fails\" {\n expect_failures = [data.google_storage_bucket_object_content.outputs]\n}\n";
        scene.write(&format!("terraform/module/{status}.tftest.hcl"), head + run);
    }
    println!("{}", terraform.args("test").exits(0).stdout.lines().last().unwrap());
}

#[test]
fn the_modules_roles_are_those_that_permissions_prints() {
    let scene = Scene::empty();
    let terraform = terraform(&scene, "module");
    let targets = [
        "peerings: {a: {}}",
        "peerings: {a: {name: p, network: n, export_custom_routes: false}}",
        "peerings: {a: {network: projects/host/global/networks/n, import_custom_routes: true}}",
        "backends: {a: {service: web, iap: {members: [user:a@example.com]}}}",
        "backends: {a: {service: web, discovery: compute, location: europe-west1, region: null}}",
        "backends: {a: {name: known, region: global, iap: {members: []}}}",
        "backends: {a: {service: web, ingress: lb, region: europe-west1, iap: {members: []}}, b: {service: api, gateway: lb, project: other}}",
        "negs: {a: {service: web, port: 80, cluster: projects/other/locations/l/clusters/c}, b: {service: web, port: http}}",
        "authorized_networks: {a: null}",
        "node_tags: {a: {add: t}}",
        "node_tags: {a: {pools: [nodes]}}",
    ];
    for config in
        targets.map(|target| format!("project: shop\ncluster: prod\n{target}")).into_iter().chain([
            read("examples/latch.yaml"),
            format!("cluster: projects/other/locations/l/clusters/c\n{GRANT}"),
        ])
    {
        let _ = std::fs::remove_dir_all(scene.path("roles"));
        scene
            .bare()
            .env("LATCH_CONFIG_YAML", &config)
            .args("permissions --output-dir roles")
            .exits(0);
        let role = |project| {
            Some((
                project,
                serde_saphyr::from_str::<Value>(
                    &scene.read(&format!("roles/latch-role-{project}.yaml")),
                )
                .ok()?
                .get("includedPermissions")?
                .clone(),
            ))
        };
        let printed: Value = ["host", "other", "shop"].into_iter().filter_map(role).collect();

        let config: Value = serde_saphyr::from_str(&config).unwrap();
        scene.write(
            "terraform/module/terraform.tfvars.json",
            json!({"project": "shop", "region": "r", "image": "i", "config": config}).to_string(),
        );
        let answer = terraform
            .clone()
            .args("console")
            .stdin("jsonencode(local.permissions)")
            .exits(0)
            .stdout;
        let computed: Value =
            serde_json::from_str(&serde_json::from_str::<String>(&answer).expect(&answer)).unwrap();
        assert_eq!(computed, printed, "{config}");
    }
}

#[test]
fn the_roots_config_does_the_main_job_as_cloud_run_would_pass_it() {
    let (scene, backend) = Scene::with_jenkins();
    let terraform = terraform(&scene, ".");
    let mocks = read("tests/e2e/terraform/module.tftest.hcl");
    let run = "variables {\n project = \"shop\"\n image = \"image\"\n}\nrun \"root\" {}\n";
    scene.write(
        "terraform/root.tftest.hcl",
        format!("{}{run}", mocks.split("variables {").next().unwrap()),
    );
    let lines = terraform.args("test -json -verbose").exits(0).stdout;
    let state = lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find(|line| line["type"] == "test_state")
        .unwrap();
    let resources =
        state["test_state"]["root_module"]["child_modules"][0]["resources"].as_array().unwrap();
    let job =
        resources.iter().find(|resource| resource["type"] == "google_cloud_run_v2_job").unwrap();
    let variables =
        job["values"]["template"][0]["template"][0]["containers"][0]["env"].as_array().unwrap();
    let variables = variables.iter().map(|pair| {
        (
            pair["name"].as_str().unwrap(),
            pair["value"].as_str().unwrap().replace("/outputs/", "bucket/"),
        )
    });
    let latch = scene
        .bare()
        .without("CLOUDSDK_AUTH_ACCESS_TOKEN")
        .env("CLOUD_RUN_JOB", "gke-latch")
        .envs(variables);
    latch.exits(0);
    scene.assert_main_job_done(&backend);
    assert!(
        scene
            .read(&format!("{}/latch-outputs.json", latch.env["LATCH_OUTPUT_DIR"]))
            .contains("\"jenkins_audience\"")
    );
}

#[test]
fn external_waits_for_a_late_backend() {
    let scene = Scene::new();
    let terraform = terraform(&scene, "external");
    let mut applying = terraform.clone().args("apply -auto-approve").spawn();
    eventually("a second look", || {
        scene.world().requests("aggregated/backendServices").len() >= 2 || applying.has_ended()
    });
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    applying.exits(0);
    assert_eq!(terraform.args("output -raw backend_id").exits(0).stdout, backend.id);
    scene.assert_writes(0);
}
