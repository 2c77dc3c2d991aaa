//! After `list --format config`, `plan` is clean until somebody changes who can reach an app.

use serde_json::json;
use simulator::{Backend, Level};

use crate::support::admission::*;
use crate::support::changes::side_by_side;
use crate::support::roles::printed;
use crate::support::sites::assert_has;
use crate::support::*;

const ADMINS: &str = "group:admins@example.com";
const STAFF: &str = "domain:example.com";
const WIKI: &str = r#"request.host == "wiki.example.com""#;

/// Writes `latch.yaml`, and checks that its plan is clean.
#[track_caller]
fn adopt(scene: &Scene, flags: &str) {
    import(scene, flags);
    plan(scene, 0);
}

#[track_caller]
fn plan(scene: &Scene, code: i32) -> String {
    scene.bare().args("plan").exits(code).stdout
}

fn turn_iap_off(scene: &Scene, backend: &Backend) {
    scene.world().backend(backend)["iap"]["enabled"] = false.into();
}

fn with_contractor() -> (Scene, Backend, [serde_json::Value; 2]) {
    let policy = [binding(ACCESSOR, &[DEV]), conditional(ACCESSOR, &[BO], "contract", UNEXPIRED)];
    let (scene, web) = web_with(&policy);
    (scene, web, policy)
}

/// Two clusters, and each sort of app and of grant.
fn varied_project() -> Scene {
    let (scene, web, _) = with_contractor();
    let staging = scene.add_staging();
    let (prod, mut world) = (&scene.prod, scene.world());
    world.bind(&web.id, conditional(ACCESSOR, &[ANA], "intern", EXPIRED));
    let twin = world.add_ingress(&staging, "shop/web", 80);
    world.bind(&twin.id, binding(ACCESSOR, &["group:qa@example.com", DEV]));
    let jenkins = world.add_ingress(prod, "ci/jenkins", 8080);
    world.bind(&jenkins.id, binding(ACCESSOR, &[DEV, DELETED_ANA]));
    world.bind(&jenkins.id, binding(PASS, &[ANA]));
    world.add_ingress(prod, "ci/jenkins", 50000);
    world.add_ingress(prod, "data/api", 80);
    world.add_gateway(prod, "data/api", 80, Some("europe-west1"));
    let status = world.add_ingress(prod, "shop/status", 80);
    world.grant(&status, "allUsers");
    let off = ["shop/blog", "kube-system/default-http-backend"];
    let off = off.map(|service| world.add_ingress(prod, service, 80));
    world.add_passthrough(prod, "shop/db");
    drop(world);
    off.iter().for_each(|backend| turn_iap_off(&scene, backend));
    bind_above(&scene, TOP_FOLDER, binding(ACCESSOR, &[ADMINS]));
    bind_above(&scene, Level::Web, binding(ACCESSOR, &[ADMINS]));
    bind_above(&scene, Level::Project, conditional(ACCESSOR, &[STAFF], "wiki", WIKI));
    scene
}

#[test]
fn the_file_of_a_varied_project() {
    let scene = varied_project();
    // The shell empties the file before gke-latch starts.
    scene.write("latch.yaml", "");
    let text = scene.bare().args("list --project shop --format config").exits(0).stdout;
    insta::assert_snapshot!(text);
    scene.write("latch.yaml", text);
    plan(&scene, 0);
    scene.bare().is_settled();
}

#[test]
fn the_printed_roles_are_enough_to_adopt_and_to_plan_and_each_target_runs_alone() {
    let scene = varied_project();
    scene.world().iam.ancestors.clear();
    let role = printed(&scene.bare().env("LATCH_PROJECT", "shop"), "list");
    scene.world().granted = Some(role);
    let config = import(&scene, "");
    let role = printed(&scene.bare(), "plan");
    scene.world().granted = Some(role);
    plan(&scene, 0);
    for id in config["backends"].as_object().unwrap().keys() {
        scene.bare().args(&format!("plan --only {id}")).exits(0);
    }
}

#[test]
fn another_cluster_is_followed_if_the_config_was_adopted_with_one_and_is_otherwise_refused() {
    let (scene, web, policy) = with_contractor();
    adopt(&scene, "");
    let staging = scene.add_staging();
    let twin = scene.world().add_ingress(&staging, "shop/web", 80);
    scene.world().grant(&web, ANA);
    scene.world().log.clear();
    for command in ["apply", "plan", "validate"] {
        let run = scene.bare().args(command).args("--cluster staging").exits(2);
        run.says("--cluster").says("cluster prod").says("shop-web");
    }
    scene.bare().env("LATCH_CLUSTER", "staging").exits(2).says("LATCH_CLUSTER");
    assert!(scene.world().log.is_empty());
    scene.bare().args("--cluster prod").exits(0);

    adopt(&scene, "--cluster prod");
    scene.world().grant(&web, ANA);
    scene.bare().args("--cluster staging").converges();
    assert_policy(&scene, &twin, &policy);
    assert_policy(&scene, &web, &[binding(ACCESSOR, &[DEV, ANA]), policy[1].clone()]);
}

#[test]
fn a_given_cluster_is_refused_only_if_no_changing_target_inherits_it() {
    let on_prod = format!("a: {{cluster: prod, service: shop/web, iap: {{members: {DEV}}}}}");
    let table = [
        (format!("b: {{service: shop/web, iap: {{members: {DEV}}}}}"), 0),
        ("b: {service: shop/web, wait_for: iap}".to_owned(), 2),
        (format!("b: {{name: known, iap: {{members: {DEV}}}}}"), 2),
    ];
    let scene = Scene::empty();
    let validate = |targets: &str| {
        scene.latch(&format!("backends: {{{targets}}}")).args("validate --cluster staging")
    };
    for (other, code) in &table {
        validate(&format!("{on_prod}, {other}")).exits(*code);
    }
    validate("a: {cluster: prod, service: shop/web}").exits(0);
    validate(&table[2].0).exits(0);
    // A name means the same backend service under any cluster, whatever the other targets do.
    let by_name = format!("a: {{cluster: prod, name: known, iap: {{members: {DEV}}}}}");
    validate(&format!("{by_name}, {}", table[0].0)).exits(2);
}

#[test]
fn a_new_app_is_drift_only_if_it_is_open() {
    side_by_side(["", "--cluster prod"], |flags| {
        let (scene, _, _) = with_contractor();
        adopt(&scene, flags);
        let new = scene.world().add_gateway(&scene.prod, "data/new", 80, Some("europe-west1"));
        scene.world().grant(&new, ANA);
        plan(&scene, 0);
        turn_iap_off(&scene, &new);
        assert_has(&plan(&scene, 4), &["data/new", "open", "IAP is off"]);
        scene.world().backend(&new)["iap"]["enabled"] = true.into();
        scene.world().grant(&new, "allUsers");
        assert_has(&plan(&scene, 4), &["data/new", "open", "allUsers"]);
        scene.assert_writes(0);
    });
}

#[test]
fn iap_that_is_turned_off_is_drift_even_if_all_access_comes_from_the_project() {
    let (scene, web) = web_with(&[]);
    bind_above(&scene, Level::Project, binding(ACCESSOR, &[DEV]));
    adopt(&scene, "");
    turn_iap_off(&scene, &web);
    assert_has(&plan(&scene, 4), &["IAP is off", &web.name]);
    scene.bare().exits(1).says("IAP is off");
    scene.assert_writes(0);
}

#[test]
fn an_inherited_grant_that_loses_or_changes_its_condition_is_drift() {
    let widened = [binding(ACCESSOR, &[STAFF]), conditional(ACCESSOR, &[STAFF], "wiki", "true")];
    side_by_side(widened, |widened| {
        let (scene, _) = web_with(&[]);
        bind_above(&scene, Level::Project, conditional(ACCESSOR, &[STAFF], "wiki", WIKI));
        adopt(&scene, "");
        let project = Level::Project.resource("shop");
        scene.world().store_policy(&project, json!({"bindings": [widened]}));
        assert_has(&plan(&scene, 4), &[STAFF, "project shop", "only under another expression"]);
    });
}

#[test]
fn an_expiry_that_was_moved_is_drift_and_apply_moves_it_back() {
    let (scene, web, policy) = with_contractor();
    adopt(&scene, "");
    let later = conditional(ACCESSOR, &[BO], "contract", &UNEXPIRED.replace("2999", "3199"));
    scene.world().store_policy(&web.id, json!({"bindings": [policy[0], later]}));
    assert_has(&plan(&scene, 4), &[BO, "contract"]);
    scene.bare().converges();
    assert_policy(&scene, &web, &policy);
}

#[test]
fn apply_restores_the_contractor_on_a_recreated_backend_service() {
    let (scene, web, policy) = with_contractor();
    adopt(&scene, "");
    scene.world().remove_backend(&web);
    let recreated = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    plan(&scene, 4);
    scene.bare().converges();
    assert_policy(&scene, &recreated, &policy);
}

#[test]
fn a_twin_in_staging_pins_no_name_so_a_second_load_balancer_is_seen() {
    let (scene, _, _) = with_contractor();
    let staging = scene.add_staging();
    scene.world().add_ingress(&staging, "shop/web", 80);
    adopt(&scene, "");
    assert!(!scene.read("latch.yaml").contains("name:"), "{}", scene.read("latch.yaml"));
    let second = scene.world().add_gateway(&scene.prod, "shop/web", 80, None);
    turn_iap_off(&scene, &second);
    let run = scene.bare().args("plan").exits(1);
    assert_has(run.message("every_app"), &["open", &second.name]);
    scene.assert_writes(0);
}

#[test]
fn one_edit_accepts_a_new_grant_on_the_project_for_every_app() {
    let scene = Scene::new();
    (0..32).for_each(|n| drop(scene.world().add_ingress(&scene.prod, &format!("shop/s{n}"), 80)));
    adopt(&scene, "");
    bind_above(&scene, Level::Project, binding(ACCESSOR, &[ANA]));
    assert_has(&plan(&scene, 4), &[ANA, "project shop", "allow_inherited"]);
    scene.write("latch.yaml", format!("allow_inherited: [{ANA}]\n{}", scene.read("latch.yaml")));
    plan(&scene, 0);
    scene.assert_writes(0);
}

#[test]
fn a_project_that_admits_the_public_is_adopted_as_it_is() {
    let scene = varied_project();
    bind_above(&scene, Level::Project, binding(ACCESSOR, &["allAuthenticatedUsers"]));
    adopt(&scene, "");
    assert_has(
        &scene.read("latch.yaml"),
        &["# shop/web: project shop admits allAuthenticatedUsers"],
    );
    scene.world().add_ingress(&scene.prod, "data/new", 80);
    plan(&scene, 4);
}

#[test]
fn a_member_in_two_versions_of_a_binding_is_only_accepted_since_no_target_can_ask_for_that() {
    let policy = ["true", UNEXPIRED].map(|it| conditional(ACCESSOR, &[BO], "contract", it));
    let (scene, web) = web_with(&policy);
    assert_eq!(import(&scene, "")["backends"]["shop-web"]["iap"]["allow_others"], json!([BO]));
    scene.bare().is_settled();
    assert_policy(&scene, &web, &policy);
}

#[test]
fn many_apps_and_many_inherited_members_make_a_file_that_loads() {
    let scene = Scene::new();
    (0..300).for_each(|n| drop(scene.world().add_ingress(&scene.prod, &format!("shop/s{n}"), 80)));
    let members = Vec::from_iter((0..100).map(|n| format!("user:employee-{n}@example.com")));
    bind_above(&scene, Level::Project, json!({"role": ACCESSOR, "members": members}));
    import(&scene, "");
    assert!(scene.read("latch.yaml").len() < 50_000);
    scene.bare().args("validate").exits(0);
}

#[test]
fn a_file_that_would_not_load_is_not_printed() {
    let grant =
        |n| conditional(ACCESSOR, &[&format!("user:u{n}@example.com")], &format!("t{n}"), "true");
    let (scene, _) = web_with(&Vec::from_iter((0..2000).map(grant)));
    let run = scene.bare().args("list --project shop --format config").exits(1);
    assert_eq!(run.says("one file for each cluster").stdout, "");
}
