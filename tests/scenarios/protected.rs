//! `wait_for: protected` is met when IAP is on and no level admits the public.

use serde_json::{Value, json};
use simulator::Level;

use crate::support::admission::*;
use crate::support::changes::{pairs, side_by_side, under};
use crate::support::roles::printed;
use crate::support::sites::{assert_has, assert_lacks};
use crate::support::*;

const SERVICES: [&str; 3] = ["shop/web", "shop/*", "*/*"];
const PUBLIC: [&str; 2] = ["allUsers", "allAuthenticatedUsers"];

fn config(service: &str) -> String {
    format!("backends: {{guard: {{service: '{service}', wait_for: protected}}}}")
}

#[test]
fn it_waits_until_iap_is_on_and_the_apps_own_policy_is_not_public() {
    side_by_side(SERVICES, |service| {
        let (scene, web) = web_with(&[binding(PASS, &["allAuthenticatedUsers"])]);
        let closed = binding(ACCESSOR, &[DEV, "domain:example.com"]);
        let latch = scene.latch(&config(service));
        assert_has(&latch.clone().args("plan").exits(4).stdout, &["shop/web", "open", PASS]);
        latch.exits(3).says("allAuthenticatedUsers").says(&web.name);

        let mut running = latch.spawn();
        running.wait_for("allAuthenticatedUsers");
        scene.world().backend(&web)["iap"]["enabled"] = false.into();
        scene.world().store_policy(&web.id, json!({"bindings": [closed]}));
        running.wait_for("IAP is off");
        scene.world().backend(&web)["iap"]["enabled"] = true.into();
        running.exits(0);
        scene.assert_writes(0);
    });
}

#[test]
fn an_open_app_that_the_first_listing_missed_is_seen() {
    let (scene, _) = Scene::with_web();
    let prod = scene.prod.clone();
    scene.world().before(1, ":getIamPolicy", move |world| {
        let late = world.add_ingress(&prod, "shop/late", 80);
        world.grant(&late, "allUsers");
    });
    assert_has(&scene.latch(&config("*/*")).args("plan").exits(4).stdout, &["shop/late"]);
}

#[test]
fn an_app_that_becomes_public_while_another_is_waited_for_is_seen() {
    let (scene, web) = web_with(&[]);
    let api = scene.world().add_ingress(&scene.prod, "shop/api", 80);
    scene.world().backend(&api)["iap"]["enabled"] = false.into();
    let mut running = scene.latch(&config("*/*")).spawn();
    running.wait_for("IAP is off");
    scene.world().grant(&web, "allUsers");
    scene.world().backend(&api)["iap"]["enabled"] = true.into();
    assert_has(running.exits(3).message("guard"), &["shop/web", "allUsers"]);
}

#[test]
fn a_public_grant_on_any_higher_level_opens_the_app() {
    side_by_side(pairs(&LEVELS, &PUBLIC), |(level, public)| {
        let (scene, _) = web_with(&[]);
        bind_above(&scene, level, binding(ADMIN, &[public]));
        bind_above(&scene, level, conditional(ACCESSOR, &[public], "launch", EXPIRED));
        let plans = ["shop/web", "*/*"].map(|it| scene.latch(&config(it)).args("plan"));
        plans.iter().for_each(|plan| drop(plan.exits(0)));
        bind_above(&scene, level, binding(ACCESSOR, &[public]));
        for plan in plans {
            assert_has(&plan.exits(4).stdout, &["open", public, "remove that grant there"]);
        }
        scene.assert_writes(0);
    });
}

#[test]
fn it_goes_with_a_grant_and_with_the_revocation_that_closes_the_app() {
    let (scene, web) = web_with(&[binding(ACCESSOR, &["allUsers"])]);
    let target = |iap: &str| {
        scene.latch(&config("shop/web").replace("}}", &format!(", iap: {{{iap}}}}}}}")))
    };
    target(&format!("members: {DEV}")).exits(3).says("allUsers");
    assert_policy(&scene, &web, &[binding(ACCESSOR, &["allUsers", DEV])]);
    target("remove_members: allUsers").converges();
    assert_policy(&scene, &web, &[binding(ACCESSOR, &[DEV])]);
    target("members: allUsers, allow_public: true").exits(2).says("never `protected`");
}

#[test]
fn wait_and_external_check_it_too_and_take_except() {
    side_by_side(pairs(&["wait", "external"], &["shop/web", "*/*"]), |(command, service)| {
        let (scene, web) = web_with(&[]);
        under(&scene, command, &config(service)).exits(0);
        scene.world().grant(&web, "allUsers");
        under(&scene, command, &config(service)).exits(3).says("allUsers");
        scene.assert_writes(0);
    });
    let (scene, web) = web_with(&[binding(ACCESSOR, &["allUsers"])]);
    let api = scene.world().add_ingress(&scene.prod, "shop/api", 80);
    let query = json!({"service": "*/*", "wait_for": "protected", "except": web.name});
    let run = scene.latch("").args("external").stdin(&query.to_string()).exits(0);
    assert_eq!(serde_json::from_str::<Value>(&run.stdout).unwrap()["backend_name"], api.name);
}

#[test]
fn except_takes_an_open_app_out_and_the_summary_owns_up_to_that() {
    let (scene, web) = web_with(&[binding(ACCESSOR, &["allUsers"])]);
    scene.world().add_ingress(&scene.prod, "data/api", 80);
    let latch = scene.latch("").envs([("LATCH_SERVICE", "*/*"), ("LATCH_WAIT_FOR", "protected")]);
    latch.is_pending().says("LATCH_EXCEPT");
    for except in ["shop/web", "shop/*", &web.name] {
        let run = latch.clone().env("LATCH_EXCEPT", except).exits(0);
        assert_has(run.message("backend"), &["no app outside `except` is open"]);
    }
    latch.env("LATCH_EXCEPT", "data/*").is_pending();
    scene.assert_writes(0);
}

#[test]
fn gkes_default_backends_are_not_apps_unless_a_target_names_one() {
    let scene = Scene::new();
    let (prod, mut world) = (&scene.prod, scene.world());
    let defaults = [
        world.add_ingress(prod, "kube-system/default-http-backend", 80),
        world.add_node_port_ingress(prod, "kube-system/default-http-backend", "http", 30404),
    ];
    defaults.iter().for_each(|it| world.backend(it)["iap"]["enabled"] = false.into());
    world.add_bare_gateway(prod, None);
    world.add_passthrough(prod, "shop/db");
    drop(world);
    bind_above(&scene, Level::Project, binding(ACCESSOR, &["allUsers"]));
    scene.latch(&config("*/*")).is_settled();
    let named = format!("backends: {{it: {{name: {}, wait_for: protected}}}}", defaults[0].name);
    scene.world().store_policy(&Level::Project.resource("shop"), json!({}));
    scene.latch(&named).is_pending().says("IAP is off");

    let dashboard = scene.world().add_ingress(prod, "kube-system/dashboard", 80);
    scene.world().backend(&dashboard)["iap"]["enabled"] = false.into();
    let run = scene.latch(&config("*/*")).is_pending().says("kube-system/dashboard");
    assert_lacks(run.message("guard"), &["default-http-backend"]);
}

#[test]
fn an_unproven_backend_service_holds_it_up_only_if_it_is_open() {
    let (scene, _) = web_with(&[]);
    let deleted = scene.add_staging();
    let left = scene.world().add_node_port_ingress(&deleted, "shop/old", "80", 30080);
    scene.world().remove_cluster(&deleted);
    scene.latch(&config("*/*")).is_settled();
    scene.world().backend(&left)["iap"]["enabled"] = false.into();
    scene.latch(&config("*/*")).args("plan").exits(4);
}

#[test]
fn a_policy_that_cannot_be_read_is_no_proof_that_the_app_is_protected() {
    let policies = ["iap.webServices", "iap.web", "iap.webTypes", "resourcemanager.projects"];
    side_by_side(policies, |name| {
        let (scene, _) = web_with(&[]);
        let permission = format!("{name}.getIamPolicy");
        scene.deny(&permission);
        scene.latch(&config("*/*")).args("plan").exits(1).says(&permission);
    });
}

#[test]
fn the_printed_role_is_enough_and_has_no_write() {
    side_by_side(pairs(&["apply", "plan", "wait"], &SERVICES), |(command, service)| {
        let (scene, _) = web_with(&[binding(PASS, &[DEV]), binding(AUDIT, &["allUsers"])]);
        scene.world().add_gateway(&scene.prod, "shop/api", 80, Some("europe-west1"));
        scene.world().add_node_port_ingress(&scene.prod, "shop/old", "80", 30080);
        let latch = scene.latch(&config(service));
        let role = printed(&latch, command);
        assert!(role.iter().all(|(_, name)| !name.contains(".set")), "{role:?}");
        scene.world().granted = Some(role);
        latch.args(command).exits(0);
    });
}
