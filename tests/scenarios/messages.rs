//! What somebody reads who has only the log.

use serde_json::{Value, json};

use crate::support::sites::{assert_has, assert_lacks};
use crate::support::*;

#[test]
fn a_run_opens_with_who_where_and_which_config() {
    let (scene, backend) = Scene::with_web();
    scene.write(
        "latch.yaml",
        format!("cluster: projects/shop/locations/europe-west1/clusters/prod\n{GRANT}"),
    );
    let run = scene.bare().exits(0);
    let lines: Vec<&str> = run.stderr.lines().collect();
    assert_has(lines[0], &[env!("CARGO_PKG_VERSION"), "apply", "CLOUDSDK_AUTH_ACCESS_TOKEN"]);
    assert_eq!(lines[1], "project: shop; cluster: prod (europe-west1); config: latch.yaml");
    assert_eq!(lines[2], "targets: web; waiting for up to 9m");
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn the_opening_lines_of_an_adoption_and_of_its_plan_do_not_mislead() {
    let (scene, _) = Scene::with_web();
    // The shell empties the file before `list > latch.yaml` starts.
    scene.write("latch.yaml", "");
    let list = scene.bare().args("list --project shop --format config");
    let adopted = list.exits(0).says("cluster: any; ").never_says("ignored");
    scene.write("latch.yaml", adopted.stdout);
    scene.bare().args("plan").exits(0).says("project: shop; cluster: prod and any other; ");
}

#[test]
fn it_says_so_when_variables_turn_the_file_off() {
    let (scene, _) = Scene::with_web();
    scene.write("latch.yaml", GRANT);
    let run = scene.bare().args("--project shop --cluster prod --service shop/web").exits(0);
    assert_has(run.stderr.lines().nth(1).unwrap(), &["latch.yaml", "ignored", "--service"]);
    scene.assert_writes(0);
}

#[test]
fn a_change_is_printed_once_and_the_summary_ends_with_counts_and_paths() {
    let (scene, backend) = Scene::with_jenkins();
    scene.world().grant(&backend, DEV);
    let run = scene.bare().envs(MAIN_JOB).args("--output-dir out").exits(0);
    assert_eq!(run.stderr.matches("export_custom_routes: false → true").count(), 1);
    assert_has(&run.stderr, &["ci/jenkins:8080 has backend service", "IAP is on"]);
    let ending = "status: succeeded (1 changed, 1 unchanged)\n\
                  outputs: out/latch-outputs.json, out/latch-outputs.env\n";
    assert!(run.stderr.ends_with(ending), "{}", run.stderr);
    assert_eq!(scene.world().own_peering(&scene.prod)["exportCustomRoutes"], true);
}

#[test]
fn in_json_every_line_about_a_target_has_its_fields() {
    let (scene, backend) = Scene::with_web();
    let config = format!("{GRANT}\nnegs: {{api: {{service: shop/api}}}}");
    let run = scene.latch(&config).env("LATCH_LOG_FORMAT", "json").is_pending();
    let lines: Vec<Value> =
        run.stderr.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    for (id, kind, outcome) in [("web", "backend", "changed"), ("api", "neg", "pending")] {
        let is_about = |line: &&Value| line["message"].as_str().unwrap().starts_with(id);
        let about: Vec<&Value> = lines.iter().filter(is_about).collect();
        for line in &about {
            assert_eq!(json!([line["target"], line["kind"]]), json!([id, kind]), "{line}");
        }
        assert_eq!(about.last().unwrap()["outcome"], outcome);
    }
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn plan_prints_changes_and_unmet_waits_on_stdout() {
    let (scene, _) = Scene::with_web();
    let config =
        format!("{}\nnegs: {{api: {{service: shop/api}}}}", grant_with("wait_for: address"));
    let run = scene.latch(&config).args("plan").exits(4);
    let added = format!("+ {DEV}");
    assert_has(&run.stdout, &[&added, "web: not met", "api: not met"]);
    assert_lacks(&run.stderr, &[&added, "error"]);
    scene.assert_writes(0);
}
