//! `gke-latch list`.

use serde_json::{Value, json};
use simulator::{Backend, Fault, Reply};

use crate::support::sites::*;
use crate::support::*;

/// An Ingress with members, a regional Gateway with IAP off, a NodePort Ingress and a lone NEG.
fn project() -> (Scene, [Backend; 3]) {
    let (scene, web) = Scene::with_web();
    let mut world = scene.world();
    world.grant(&web, "user:ana@example.com");
    world.grant(&web, DEV);
    let admin = world.add_gateway(&scene.prod, "shop/admin", 8080, Some("europe-west1"));
    world.backend(&admin)["iap"]["enabled"] = false.into();
    let jenkins = world.add_node_port_ingress(&scene.prod, "ci/jenkins", "http", 30080);
    world.add_named_negs(&scene.prod, "shop/worker", 9000, "worker");
    world.add_backend("shop", None, "made-by-hand", &[]);
    drop(world);
    (scene, [web, admin, jenkins])
}

fn rows(latch: &Latch) -> Vec<Value> {
    rows_at_exit(latch, 0)
}

fn rows_at_exit(latch: &Latch, code: i32) -> Vec<Value> {
    serde_json::from_str(&latch.clone().args("list --format json").exits(code).stdout).unwrap()
}

fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

#[track_caller]
fn line<'a>(table: &'a str, word: &str) -> &'a str {
    table.lines().find(|line| line.contains(word)).unwrap_or_else(|| panic!("{word}:\n{table}"))
}

#[test]
fn the_table_has_a_row_for_each_service_port_and_nothing_is_changed_or_written() {
    let (scene, [web, admin, jenkins]) = project();
    scene.write("latch-outputs.json", "an earlier step's");
    let table = scene.bare().args("list --project shop --cluster prod").exits(0).stdout;
    assert_eq!(table.lines().count(), 5, "{table}");
    let members = [DEV, "user:ana@example.com"];
    assert_has(line(&table, "shop/web"), &[" 80 ", &web.name, "global", " on ", members[0]]);
    assert_has(line(&table, "shop/web"), &members);
    assert_has(line(&table, "shop/admin"), &["8080", &admin.name, "europe-west1", " off"]);
    assert_has(line(&table, "ci/jenkins"), &["http", &jenkins.name]);
    assert_has(line(&table, "shop/worker"), &["9000"]);
    assert_eq!(scene.read("latch-outputs.json"), "an earlier step's");
    assert!(!scene.path("latch-outputs.env").exists());
    scene.assert_writes(0);
}

#[test]
fn json_has_each_field_and_null_where_it_is_unknown() {
    let (scene, [web, admin, _]) = project();
    scene.world().quirks.page_size = Some(2);
    let rows = rows(&scene.latch(""));
    assert_eq!(
        column(&rows, "service"),
        json!(["ci/jenkins", "shop/admin", "shop/web", "shop/worker"])
    );
    assert_eq!(column(&rows, "proven"), json!([true, true, true, true]));
    let expected = json!({
        "service": "shop/admin", "port": "8080", "backend": admin.name, "id": admin.id,
        "region": "europe-west1", "iap_enabled": false, "proven": true, "members": [],
        "cluster": "prod", "exposure": "external", "hosts": [], "access": [], "open": true,
    });
    assert_eq!(rows[1], expected);
    assert_eq!((&rows[2]["id"], &rows[2]["iap_enabled"]), (&json!(web.id), &json!(true)));
    assert_eq!(rows[2]["members"], json!([DEV, "user:ana@example.com"]));
    let lone = json!({
        "service": "shop/worker", "port": "9000", "backend": null, "id": null,
        "region": null, "iap_enabled": null, "proven": true, "members": null,
        "cluster": "prod", "exposure": null, "hosts": [], "access": null, "open": null,
    });
    assert_eq!(rows[3], lone);
}

#[test]
fn a_cluster_leaves_out_other_clusters_rows_and_marks_the_unproven() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    scene.world().add_ingress(&staging, "shop/web", 80);
    let ours = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    assert_eq!(column(&rows(&scene.latch("")), "backend"), json!([ours.name]));
    let everything = rows(&scene.latch("").without("LATCH_CLUSTER"));
    assert_eq!(column(&everything, "proven"), json!([null, null]));

    scene.world().drain(&scene.prod.negs("shop/web", 80));
    let unproven = rows(&scene.latch(""));
    assert_eq!(column(&unproven, "backend"), json!([ours.name]));
    assert_eq!(column(&unproven, "proven"), json!([false]));
    let table = scene.latch("").args("list").exits(0).stdout;
    assert_has(line(&table, "shop/web"), &["proven"]);
}

#[test]
fn each_load_balancer_of_a_service_has_its_own_row() {
    let (scene, ingress) = Scene::with_web();
    let gateway = scene.world().add_gateway(&scene.prod, "shop/web", 80, None);
    scene.world().backend(&gateway).as_object_mut().unwrap().remove("iap");
    let rows = rows(&scene.latch(""));
    assert_eq!(column(&rows, "backend"), json!([gateway.name, ingress.name]));
    assert_eq!(column(&rows, "iap_enabled"), json!([false, true]));
}

#[test]
fn odd_negs_hide_no_open_app_and_a_zone_that_is_not_linked_yet_adds_no_row() {
    let (scene, web) = Scene::with_web();
    let mut world = scene.world();
    world.link_groups(&web, &scene.prod.negs("shop/web", 80).paths[..1]);
    let newer = world.add_named_negs(&scene.prod, "shop/newer", 80, "newer");
    world.describe_the_new_way(&scene.prod, &newer, "shop/newer");
    world.add_backend("shop", None, "newer", &newer.paths);
    let bare = world.add_gateway(&scene.prod, "shop/bare", 80, None);
    world.edit_negs(&scene.prod.negs("shop/bare", 80), "description", "".into());
    drop(world);
    let rows = rows(&scene.latch(""));
    assert_eq!(column(&rows, "service"), json!([null, "shop/newer", "shop/web"]));
    assert_eq!(column(&rows, "backend"), json!([bare.name, "newer", web.name]));
}

#[test]
fn a_backend_that_iap_cannot_guard_is_listed_without_asking_iap() {
    let scene = Scene::new();
    let (passthrough, _) = scene.world().add_passthrough(&scene.prod, "shop/db");
    let rows = rows(&scene.latch(""));
    assert_eq!(column(&rows, "backend"), json!([passthrough.name]));
    assert_eq!(column(&rows, "iap_enabled"), json!([false]));
    assert!(scene.world().requests("/services/").is_empty());
}

#[test]
fn without_the_right_to_read_policies_it_prints_the_rest_says_why_once_and_fails() {
    let (scene, _) = project();
    scene.deny("iap.webServices.getIamPolicy");
    let run = scene.latch("").args("list").exits(1);
    let reasons = run.stderr.lines().filter(|line| line.contains("iap.webServices.getIamPolicy"));
    assert_eq!(reasons.count(), 1, "{}", run.stderr);
    assert_has(line(&run.stdout, "shop/web"), &[" on"]);
    assert_lacks(line(&run.stdout, "shop/web"), &["none", "nobody"]);
    let rows = rows_at_exit(&scene.latch(""), 1);
    assert_eq!(column(&rows, "members"), json!([null, null, null, null]));
    assert_eq!(column(&rows, "access"), json!([null, null, null, null]));
}

#[test]
fn one_policy_that_cannot_be_read_hides_no_other() {
    let (scene, [_, _, jenkins]) = project();
    scene.world().quirks.unknown_to_iap.insert(jenkins.id);
    let rows = rows_at_exit(&scene.latch(""), 1);
    assert_eq!((&rows[0]["members"], &rows[2]["members"][0]), (&json!(null), &json!(DEV)));
}

#[test]
fn an_empty_project_is_no_error_and_a_cluster_that_is_not_there_is_not_waited_for() {
    let scene = Scene::new();
    assert!(rows(&scene.latch("")).is_empty());
    assert_has(&scene.latch("").args("list").exits(0).stderr, &["no "]);
    let run = scene.latch("").args("list --cluster prdo").exits(1).says("prdo").says("prod");
    assert_eq!(run.stdout, "");
}

#[test]
fn a_passing_error_is_retried_and_a_partial_answer_never_passes_for_a_whole_one() {
    let (scene, _) = project();
    scene.world().fault("aggregated", 3, Fault::Reply(Reply::unavailable()));
    scene.world().fault(":getIamPolicy", 2, Fault::Reply(Reply::unavailable()));
    let all = rows(&scene.latch(""));
    assert_eq!(column(&all, "members"), json!([[], [], [DEV, "user:ana@example.com"], null]));

    scene.world().quirks.unreachable = vec!["regions/europe-west1".into()];
    let run = scene.latch("").args("list --timeout 0").spawn().finish();
    assert_ne!(run.code, 0, "{}", run.stdout);
    run.says("europe-west1");
    scene.world().quirks.unreachable.clear();
    scene.deny("compute.backendServices.list");
    assert_eq!(scene.latch("").args("list").exits(1).says("backendServices.list").stdout, "");
}

#[test]
fn a_description_stays_text_in_its_own_row() {
    let scene = Scene::new();
    let backend = scene.world().add_node_port_ingress(&scene.prod, "shop/web", "80", 30080);
    let hostile = format!("x\n::error::y ##[error]z\x1b[2J{}", "w".repeat(1000));
    scene.world().describe_as_ingress(&backend, &format!("shop/{hostile}"), "80");
    let table = scene.latch("").args("list").exits(0).stdout;
    assert!(table.lines().count() == 2 && table.len() < 500, "{table}");
    let json = scene.latch("").args("list --format json").exits(0).stdout;
    assert_lacks(&(table + &json), &["\x1b", "\n::", "##["]);
    assert_eq!(
        serde_json::from_str::<Value>(&json).unwrap()[0]["service"],
        format!("shop/{hostile}")
    );
}

#[test]
fn the_printed_role_is_enough_and_needs_no_config() {
    for has_cluster in [true, false] {
        let (scene, [web, ..]) = project();
        scene.world().add_front_end(&web, simulator::Style::Ingress, HOST, ADDRESS);
        scene.world().add_role(admission::AUDIT, &[]);
        scene.world().bind(&web.id, admission::binding(admission::AUDIT, &[admission::BO]));
        let latch = scene.latch("");
        let latch = if has_cluster { latch } else { latch.without("LATCH_CLUSTER") };
        let (role, whole) = (role_for(&latch, "list"), rows(&latch));
        assert!(role.iter().all(|(_, name)| !name.contains("set") && !name.contains("update")));
        scene.world().granted = Some(role);
        assert_eq!(rows(&latch), whole);
        assert_lacks(&latch.args("list").exits(0).stderr, &["warning"]);
    }
}

#[test]
fn a_config_gives_the_project_and_its_targets_are_ignored() {
    let (scene, _) = project();
    let config = "project: shop\nbackends: {web: {service: a/b, iap: {members: '${UNSET}'}}}";
    scene.write("latch.yaml", config);
    assert_eq!(rows(&scene.bare()).len(), 4);
    scene.bare().args("list --format xml").exits(2).says("json");
    scene.assert_writes(0);
}
