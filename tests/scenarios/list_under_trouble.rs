//! `list` prints what it has, whatever ends it, and nothing that has stopped being true.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::{Backend, Fault, Lag, Reply};

use crate::support::admission::BO;
use crate::support::sites::assert_lacks;
use crate::support::*;

/// `shop/a`, `shop/b` and `shop/c`, which admit `DEV`.
fn three_apps() -> (Scene, [Backend; 3]) {
    let scene = Scene::new();
    let apps = ["shop/a", "shop/b", "shop/c"].map(|service| {
        let app = scene.world().add_ingress(&scene.prod, service, 80);
        scene.world().grant(&app, DEV);
        app
    });
    (scene, apps)
}

fn list(scene: &Scene) -> Latch<'_> {
    scene.latch("").args("list --format json")
}

fn members_by_service(run: &Run) -> Value {
    let rows: Vec<Value> = serde_json::from_str(&run.stdout).expect(&run.stderr);
    rows.iter().map(|row| (row["service"].as_str().unwrap(), row["members"].clone())).collect()
}

fn read_of_policy(app: &Backend) -> String {
    format!("{}:getIamPolicy", app.id)
}

#[test]
fn a_policy_that_cannot_be_read_hides_no_other_row() {
    let (scene, apps) = three_apps();
    let error = Fault::Reply(Reply::internal());
    scene.world().fault(&read_of_policy(&apps[1]), usize::MAX, error);
    let run = list(&scene).exits(3).says("members are missing").says(&apps[1].name);
    assert_eq!(members_by_service(&run), json!({"shop/a": [DEV], "shop/b": null, "shop/c": [DEV]}));
}

#[test]
fn an_interrupted_list_prints_its_rows() {
    let (scene, apps) = three_apps();
    scene.world().fault(&read_of_policy(&apps[1]), usize::MAX, Fault::Stall);
    let running = list(&scene).spawn();
    scene.pass(Duration::from_secs(5));
    running.signal("INT");
    let run = running.exits(130).says("not complete");
    assert_eq!(members_by_service(&run), json!({"shop/a": [DEV], "shop/b": null, "shop/c": [DEV]}));
}

#[test]
fn an_app_that_is_deleted_between_two_reads_is_left_out() {
    let (scene, [_, app, _]) = three_apps();
    let negs = scene.prod.negs("shop/b", 80);
    scene.world().before(1, &read_of_policy(&app), move |world| {
        world.remove_backend(&app);
        world.remove_negs(&negs);
    });
    let run = list(&scene).exits(0);
    assert_eq!(members_by_service(&run), json!({"shop/a": [DEV], "shop/c": [DEV]}));
}

#[test]
fn a_name_that_has_passed_to_another_clusters_service_is_not_shown_as_this_ones() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    let mut world = scene.world();
    let ours = world.add_negs(&scene.prod, "shop/web", 80);
    let theirs = world.add_negs(&staging, "shop/other", 80);
    world.add_backend("shop", None, "front", &ours.paths);
    world.set_lag(Lag { listings: Duration::from_secs(1), ..Lag::default() });
    let namesake = world.add_backend("shop", None, "front", &theirs.paths);
    world.grant(&namesake, BO);
    drop(world);
    let run = list(&scene).exits(0);
    assert_lacks(&run.stdout, &[&namesake.id, BO]);
    assert_eq!(members_by_service(&run), json!({"shop/web": null}));
}

#[test]
fn json_is_one_indented_array_with_any_number_of_rows() {
    for scene in [Scene::new(), Scene::with_web().0, three_apps().0] {
        let printed = list(&scene).exits(0).stdout;
        assert_eq!(printed, format!("{:#}\n", serde_json::from_str::<Value>(&printed).unwrap()));
    }
}

#[test]
fn an_app_that_iap_has_not_heard_of_yet_is_read_again() {
    let (scene, web) = Scene::with_web();
    scene.world().grant(&web, DEV);
    scene.world().quirks.unknown_to_iap.insert(web.id.clone());
    let soon = std::time::Duration::from_secs(5);
    scene.world().after(soon, |world| world.quirks.unknown_to_iap.clear());
    assert!(scene.latch("").args("list").exits(0).stdout.contains(DEV));
}
