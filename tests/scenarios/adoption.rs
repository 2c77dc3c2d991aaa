//! `list --format config` prints a config that holds at once and widens nobody's access.

use serde_json::{Value, json};
use simulator::{Backend, Level};

use crate::support::admission::*;
use crate::support::sites::{assert_has, assert_lacks};
use crate::support::*;

/// All but the wildcard that guards the project.
fn targets(config: &Value) -> Vec<&Value> {
    let all = config["backends"].as_object().unwrap_or_else(|| panic!("{config}"));
    assert_eq!(all["every_app"]["wait_for"], "protected");
    all.values().filter(|target| target["service"] != "*/*").collect()
}

/// `latch.yaml` holds, and undoes a stranger's grant on each of these.
#[track_caller]
fn assert_adopted(scene: &Scene, backends: &[Backend]) {
    scene.bare().args("plan").exits(0);
    scene.bare().is_settled();
    scene.assert_writes(0);
    let before = Vec::from_iter(backends.iter().map(|backend| scene.world().bindings(backend)));
    backends.iter().for_each(|backend| scene.world().grant(backend, "user:stranger@example.com"));
    scene.bare().args("plan").exits(4);
    scene.bare().exits(0);
    for (backend, bindings) in backends.iter().zip(before) {
        assert_policy(scene, backend, &bindings);
    }
    scene.assert_writes(backends.len());
}

#[test]
fn conditional_grants_become_targets_and_inherited_ones_are_only_accepted() {
    let (scene, web) = web_with(&[
        binding(ACCESSOR, &[DEV]),
        conditional(ACCESSOR, &[ANA], "contract", UNEXPIRED),
        conditional(ACCESSOR, &["user:expired@example.com"], "contract", EXPIRED),
        binding(PASS, &[BO]),
        binding(ADMIN, &["user:admin@example.com"]),
    ]);
    let admins = "group:admins@example.com";
    bind_above(&scene, TOP_FOLDER, binding(ACCESSOR, &[admins]));
    let config = import(&scene, "");
    let iap = |id: &str| config["backends"][id]["iap"].clone();
    let contract = json!({"title": "contract", "expression": UNEXPIRED});
    assert_eq!(iap("shop-web"), json!({"members": [DEV], "exclusive": true}));
    assert_eq!(iap("shop-web-contract"), json!({"members": [ANA], "condition": contract}));
    assert_eq!(iap("shop-web-pass"), json!({"members": [BO], "role": PASS}));
    assert_eq!(targets(&config).len(), 3);
    assert_eq!(config["allow_inherited"], json!([admins]));
    assert_adopted(&scene, &[web]);
}

#[test]
fn an_app_that_admits_nobody_the_public_or_a_deleted_account_is_adopted_as_it_is() {
    let (scene, web) = web_with(&[]);
    let mut backends = vec![web];
    let policies = [
        binding(ACCESSOR, &["allUsers"]),
        binding(PASS, &["allAuthenticatedUsers"]),
        binding(ACCESSOR, &[DELETED_ANA, DEV]),
        conditional(ACCESSOR, &[DELETED_ANA], "always", "true"),
    ];
    for (n, binding) in policies.into_iter().enumerate() {
        let backend = scene.world().add_ingress(&scene.prod, &format!("shop/s{n}"), 80);
        scene.world().bind(&backend.id, binding);
        backends.push(backend);
    }
    import(&scene, "");
    assert_adopted(&scene, &backends);
}

#[test]
fn each_app_behind_iap_has_a_target_of_its_own() {
    let (scene, web) = Scene::with_web();
    let staging = scene.add_staging();
    let (prod, mut world) = (&scene.prod, scene.world());
    let mut backends = vec![
        web,
        world.add_ingress(&staging, "shop/web", 80),
        world.add_ingress(prod, "shop/web", 8080),
        world.add_gateway(prod, "shop/web", 80, None),
        world.add_gateway(prod, "shop/web", 80, Some("europe-west1")),
        world.add_ingress(prod, "shop/idle", 80),
    ];
    world.drain(&prod.negs("shop/idle", 80));
    let long = "n".repeat(62);
    let (first, second) = (format!("{long}/{long}a"), format!("{long}/{long}b"));
    for service in ["a-b/c", "a/b-c", "shop/web-2", "shop/web-80", "1/no", &first, &second] {
        backends.push(world.add_ingress(prod, service, 80));
    }
    let groups = [prod, &staging].map(|cluster| world.add_negs(cluster, "shop/both", 80).paths);
    backends.push(world.add_backend("shop", None, "same", &groups.concat()));
    backends.push(world.add_backend("shop", Some("europe-west1"), "same", &groups[0]));
    for (n, backend) in backends.iter().enumerate() {
        world.grant(backend, &format!("user:u{n}@example.com"));
    }
    let open = world.add_ingress(prod, "shop/open", 80);
    world.backend(&open)["iap"]["enabled"] = false.into();
    world.add_passthrough(prod, "shop/db");
    world.add_named_negs(prod, "shop/worker", 9000, "worker");
    drop(world);
    assert_eq!(targets(&import(&scene, "")).len(), backends.len());
    assert_adopted(&scene, &backends);
}

#[test]
fn with_a_cluster_only_its_apps_are_adopted() {
    let (scene, web) = Scene::with_web();
    let staging = scene.add_staging();
    scene.world().add_ingress(&staging, "shop/web", 80);
    assert_eq!(targets(&import(&scene, "--cluster prod")).len(), 1);
    assert_adopted(&scene, &[web]);
}

#[test]
fn names_from_google_stay_text() {
    let scene = Scene::new();
    let subject = "principal://iam.googleapis.com/locations/global/workforcePools/p/subject";
    let odd = ["${LATCH_TIMEOUT}", "${UNSET}", "a$$b", "a$", "'\"#&*{}[]\\"];
    let mut members = odd.map(|name| format!("{subject}/{name}")).to_vec();
    members.push("user:o'brien@example.com".into());
    members.push("serviceAccount:shop.svc.id.goog[shop/web]".into());
    let mut world = scene.world();
    let backend = world.add_node_port_ingress(&scene.prod, "shop/web", "80", 30080);
    let hostile = "shop/${UNSET}'\"\n  evil: {name: x}\r#\u{85}\u{2028}evil: \x1b[2J";
    world.describe_as_ingress(&backend, hostile, "${UNSET}");
    members.iter().for_each(|member| world.grant(&backend, member));
    drop(world);
    bind_above(&scene, Level::Project, binding(ACCESSOR, &[&format!("{subject}/${{ABOVE}}")]));
    assert_eq!(targets(&import(&scene, "")).len(), 1);
    assert_lacks(&scene.read("latch.yaml"), &["\x1b", "\n  evil"]);
    assert_adopted(&scene, &[backend]);
}

#[test]
fn an_app_whose_policy_cannot_be_read_gets_no_target_that_would_empty_it() {
    let (scene, web) = web_with(&[binding(ACCESSOR, &[DEV])]);
    scene.world().add_ingress(&scene.prod, "shop/api", 80);
    scene.world().quirks.unknown_to_iap.insert(web.id.clone());
    let run = scene.bare().args("list --project shop --format config").exits(1);
    scene.world().quirks.unknown_to_iap.clear();
    scene.write("latch.yaml", run.stdout);
    scene.bare().is_settled();
    assert_policy(&scene, &web, &[binding(ACCESSOR, &[DEV])]);
}

#[test]
fn with_no_app_behind_iap_the_config_only_guards_against_new_open_apps() {
    let (scene, web) = Scene::with_web();
    scene.world().backend(&web)["iap"]["enabled"] = false.into();
    let config = import(&scene, "");
    assert!(targets(&config).is_empty(), "{config}");
    assert_eq!(config["backends"]["every_app"]["except"], json!([web.name]));
    scene.bare().args("plan").exits(0);
    scene.assert_writes(0);
}

#[test]
fn an_app_that_may_be_another_clusters_is_not_adopted_as_this_ones() {
    let (scene, web) = Scene::with_web();
    let twin = scene.add_staging();
    let twin = scene.world().add_ingress(&twin, "shop/web", 80);
    scene.world().machines.values_mut().for_each(Vec::clear);
    let run = scene.bare().args("list --project shop --cluster prod --format config").exits(1);
    assert_has(&run.stderr, &[&web.name, &twin.name, "not proven"]);
    assert_lacks(&run.stdout, &["shop/web", &web.name, &twin.name]);
}

#[test]
fn a_cluster_of_another_project_keeps_its_path() {
    let scene = Scene::new();
    let cluster = simulator::Cluster::new("apps", "prod");
    let mut world = scene.world();
    world.add_cluster(&cluster);
    let negs = world.add_negs(&cluster, "shop/web", 80);
    let backend = world.add_backend("shop", None, "front", &negs.paths);
    drop(world);
    import(&scene, &format!("--cluster {}", cluster.path()));
    assert_adopted(&scene, &[backend]);
}
