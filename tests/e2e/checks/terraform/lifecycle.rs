//! The module through failures, updates and destruction, with the real Google provider.

use simulator::{Fault, Reply};

use super::apis::Apis;
use super::cli::*;
use crate::support::*;
use crate::tools::{command, stand_in, stdout};

const JOB: &str = "module.latch.google_cloud_run_v2_job.latch";
const NOTHING: [&str; 0] = [];

/// Makes the next run of gke-latch fail.
fn refuse_the_next_run(scene: &Scene) {
    scene.world().fault(":getIamPolicy", 1, Fault::Reply(Reply::invalid("Refused for the test.")));
}

#[test]
fn after_a_failed_run_plan_and_destroy_work_and_apply_tries_again() {
    let (scene, backend) = Scene::with_jenkins();
    let apis = Apis::start(&scene);
    apis.state().blocked_roles.push("gke_latch".into());
    let terraform = Terraform::init(&scene, ".").calling(&apis);
    terraform.apply(0);
    scene.assert_main_job_done(&backend);
    assert!(terraform.output("jenkins_audience").ends_with(&backend.id));

    let terraform = terraform.var("image", "second");
    refuse_the_next_run(&scene);
    terraform.apply(1).says("The execution failed");
    assert!(terraform.plan().contains(&format!("replace {JOB}")));
    scene.world().policies.clear();
    terraform.apply(0);
    scene.assert_granted_only(&[&backend]);
    assert_eq!(apis.state().executions.len(), 3);
    assert_eq!(terraform.plan(), NOTHING);

    // This one leaves no file of outputs.
    let terraform = terraform.var("image", "third");
    apis.state().cannot_start = true;
    terraform.apply(1).says("The execution failed");
    assert!(terraform.plan().contains(&format!("replace {JOB}")));
    let roles = apis.state().paths("roles");
    terraform.run("destroy -auto-approve", 0);
    for collection in ["jobs", "b", "roles", "serviceAccounts"] {
        assert_eq!(apis.state().paths(collection), NOTHING);
    }

    apis.state().cannot_start = false;
    terraform.apply(0);
    assert_eq!(apis.state().paths("roles").len(), roles.len());
}

#[test]
fn the_example_changes_no_route_and_may_not_unless_it_is_asked_to() {
    let (scene, backend) = Scene::with_jenkins();
    let apis = Apis::start(&scene);
    let terraform = Terraform::init(&scene, ".").calling(&apis);
    Terraform(terraform.0.without("TF_VAR_export_custom_routes")).apply(0);
    scene.assert_granted_only(&[&backend]);
    scene.assert_writes(1);
    let role = apis.state().paths("roles").remove(0);
    assert!(!apis.state().resources[&role].to_string().contains("updatePeering"));
}

#[test]
fn a_run_from_the_console_changes_no_plan_even_if_it_fails() {
    let (scene, _) = Scene::with_jenkins();
    let apis = Apis::start(&scene);
    let terraform = Terraform::init(&scene, ".").calling(&apis);
    terraform.apply(0);
    refuse_the_next_run(&scene);
    assert!(!apis.state().run_from_the_console());
    assert_eq!(terraform.plan(), NOTHING);
}

#[test]
fn a_failure_that_cloud_run_hides_still_fails_the_apply() {
    let (scene, backend) = Scene::with_jenkins();
    let apis = Apis::start(&scene);
    apis.state().hides_failures = true;
    let terraform = Terraform::init(&scene, ".").calling(&apis);
    refuse_the_next_run(&scene);
    terraform.apply(1).says("gke-latch did not succeed").says("-replace=module.NAME");
    terraform.run("plan -destroy", 0);
    terraform.run("apply -auto-approve -replace=module.latch.terraform_data.run", 0);
    scene.assert_main_job_done(&backend);
}

#[test]
fn a_role_keeps_the_id_of_the_day_of_its_creation() {
    const ROLES: &str = "terraform/module/roles.tf";
    let (scene, _) = Scene::with_jenkins();
    let apis = Apis::start(&scene);
    let terraform = Terraform::init(&scene, ".").calling(&apis);
    let today = scene.read(ROLES);
    scene.write(ROLES, today.replace("plantimestamp()", "\"2020-01-31T00:00:00Z\""));
    terraform.apply(0);
    let roles = apis.state().paths("roles");
    assert!(roles[0].ends_with("gke_latch_20200131"), "{roles:?}");

    scene.write(ROLES, today);
    assert_eq!(terraform.plan(), NOTHING);
}

#[test]
fn create_before_destroy_downstream_needs_a_unique_job_name() {
    let (scene, _) = Scene::with_jenkins();
    let apis = Apis::start(&scene);
    let terraform = Terraform::init(&scene, ".").calling(&apis);
    scene.write("terraform/dependent.tf", read("tests/e2e/terraform/dependent.tf"));
    terraform.apply(0);
    let terraform = terraform.var("image", "second");
    terraform.apply(1).says("already exists");

    scene.write("terraform/override.tf", "module \"latch\" {\n unique_job_name = true\n}\n");
    refuse_the_next_run(&scene);
    terraform.apply(1).says("The execution failed");
    terraform.apply(0);
    assert_eq!(apis.state().paths("jobs").len(), 1);
    assert_eq!(terraform.plan(), NOTHING);
}

#[test]
fn the_fleet_grants_on_each_cluster() {
    let (scene, prod) = Scene::with_jenkins();
    let cluster = scene.add_staging();
    let staging = scene.world().add_ingress(&cluster, "ci/jenkins", 8080);
    let apis = Apis::start(&scene);
    let applied = Terraform::init(&scene, "fleet").calling(&apis).apply(0);
    scene.assert_granted_only(&[&prod, &staging]);
    assert!(applied.stdout.contains(&prod.id) && applied.stdout.contains(&staging.id));
}

#[test]
fn the_project_may_be_unknown_until_the_apply() {
    let (scene, backend) = Scene::with_jenkins();
    let apis = Apis::start(&scene);
    let terraform = Terraform::init(&scene, ".").calling(&apis);
    scene.write("terraform/late.tf", "resource \"terraform_data\" \"late\" { input = \"shop\" }");
    // So is a part of the config.
    let late = "replace(terraform_data.late.output, \"shop\", \"prod\")";
    scene.write("terraform/main.tf", scene.read("terraform/main.tf").replace("\"prod\"", late));
    let module = "module \"latch\" {\n project = terraform_data.late.output\n}\n";
    scene.write("terraform/override.tf", module);
    terraform.apply(0);
    scene.assert_main_job_done(&backend);
    assert_eq!(terraform.plan(), NOTHING);

    // Naming that project replaces no role.
    scene.write("terraform/override.tf", "module \"latch\" {\n role_projects = [\"shop\"]\n}\n");
    assert!(!terraform.plan().iter().any(|change| change.contains("google_project_iam")));
}

/// What the manual's `gcloud logging read` would print.
fn documented_log(apis: &Apis) -> String {
    let manual = read("docs/terraform.md");
    let fields = manual.split("--format 'value(").nth(1).unwrap().split(')').next().unwrap();
    let mut printed = String::new();
    for entry in &apis.state().log {
        for field in fields.split(',') {
            let value = entry.pointer(&format!("/{}", field.replace('.', "/")));
            printed += value.and_then(|value| value.as_str()).unwrap_or_default();
        }
    }
    printed
}

#[test]
fn the_manuals_log_command_shows_a_targets_error_and_the_configs() {
    let (scene, _) = Scene::with_jenkins();
    let apis = Apis::start(&scene);
    let terraform = Terraform::init(&scene, ".").calling(&apis);
    refuse_the_next_run(&scene);
    terraform.apply(1);
    assert!(documented_log(&apis).contains("Refused for the test"));

    scene.write("terraform/main.tf", scene.read("terraform/main.tf").replace("members", "membrs"));
    terraform.apply(1);
    assert!(documented_log(&apis).contains("membrs"));
}

#[test]
fn the_manuals_ways_out_of_a_hidden_failure_that_wrote_no_file() {
    let (scene, backend) = Scene::with_jenkins();
    let apis = Apis::start(&scene);
    let terraform = Terraform::init(&scene, ".").calling(&apis);
    let as_documented = |words: &str| {
        assert!(read("docs/terraform.md").contains(&format!("terraform {words}")));
        terraform.run(&format!("{words} -auto-approve"), 0);
    };
    apis.state().hides_failures = true;
    apis.state().cannot_start = true;
    terraform.apply(1).says("latch-outputs.json");
    terraform.run("plan", 1);
    as_documented("destroy -refresh=false");
    for collection in ["jobs", "b", "roles", "serviceAccounts"] {
        assert_eq!(apis.state().paths(collection), NOTHING);
    }

    terraform.apply(1).says("latch-outputs.json");
    apis.state().cannot_start = false;
    as_documented("apply -replace=module.latch.terraform_data.run");
    scene.assert_main_job_done(&backend);
}

#[test]
fn the_manuals_git_source_finds_the_module() {
    let scene = Scene::empty();
    let terraform = Terraform::init(&scene, ".");
    let script = "mkdir -p examples/terraform && cp -r ../terraform/module examples/terraform \
                  && git init -q && git add . \
                  && git -c user.name=a -c user.email=a@example.com commit -qm a && git tag TAG";
    scene.write("origin/README.md", "");
    stdout(command("sh", "-c").arg(script).current_dir(scene.path("origin")));
    stand_in(&scene, "git", "PATH=/usr/bin:/bin exec git \"$@\"");

    let manual = read("docs/terraform.md");
    let source = manual.lines().find(|line| line.contains("source = \"git::")).unwrap();
    let origin = format!("file://{}", scene.path("origin").display());
    let source = source.replace("REPOSITORY_URL", &origin);
    scene.write("terraform/override.tf", format!("module \"latch\" {{\n{source}\n}}\n"));
    terraform.run("init", 0);
    terraform.run("validate", 0);
}
