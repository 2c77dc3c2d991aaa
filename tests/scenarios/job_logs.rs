//! The whole log of each job when it succeeds, and when it fails in its commonest way.

use simulator::{Level, Stage};

use crate::support::access::with_office;
use crate::support::admission::*;
use crate::support::sites::{ALL_GONE, site_at, web};
use crate::support::*;

type Job = fn(&Scene) -> Latch<'_>;

/// Takes a snapshot of the job in the text format and in GitHub's, each in a scene of its own.
fn snapshot(name: &str, code: i32, scene: impl Fn() -> Scene, job: Job) {
    let mut text = String::new();
    for format in ["text", "github"] {
        let scene = scene();
        let run = job(&scene).envs([("LATCH_LOG_FORMAT", format), ("LATCH_TIMEOUT", "25s")]);
        let run = run.exits(code);
        let printed = scene.without_port(&format!("{}{}", run.stdout, run.stderr));
        text += &format!("== {format}\n{}\n", without_version(&printed));
    }
    insta::assert_snapshot!(name, text);
}

fn after(scene: Scene, change: impl FnOnce(&Scene)) -> Scene {
    change(&scene);
    scene
}

fn web_admitting(members: &[&str]) -> Scene {
    web_with(&[binding(ACCESSOR, members)]).0
}

fn with_ana_on_the_project(scene: Scene) -> Scene {
    after(scene, |scene| bind_above(scene, Level::Project, binding(ACCESSOR, &[ANA])))
}

#[test]
fn grant_and_export_routes() {
    let job: Job = |scene| scene.bare().envs(MAIN_JOB);
    let ready = || Scene::with_jenkins().0;
    snapshot("grant", 0, ready, job);
    let denied = || after(ready(), |scene| scene.deny("iap.webServices.setIamPolicy"));
    snapshot("grant_denied", 1, denied, job);
    let misspelt =
        || after(Scene::new(), |it| drop(it.world().add_ingress(&it.prod, "ci/jenkins-ui", 8080)));
    snapshot("grant_misspelt", 3, misspelt, job);
}

#[test]
fn wait_until_serving() {
    let job: Job = |scene| scene.latch(&web("wait_for: [healthy, address]"));
    snapshot("serving", 0, || site_at(Stage::Certificate).0, job);
    snapshot("serving_unhealthy", 3, || site_at(Stage::Address).0, job);
}

#[test]
fn offboard() {
    let job: Job = |scene| revoke_ana(scene, "*/*");
    let admitted = || {
        after(web_with(&[binding(ACCESSOR, &[DEV, ANA]), binding(ADMIN, &[ANA])]).0, |scene| {
            let dashboard = scene.world().add_ingress(&scene.prod, "data/dashboard", 80);
            scene.world().grant(&dashboard, ANA);
        })
    };
    snapshot("offboard", 0, admitted, job);
    snapshot("offboard_still_admitted", 1, || with_ana_on_the_project(admitted()), job);
}

#[test]
fn check_for_drift() {
    let job: Job =
        |scene| with_iap(scene, &format!("members: {DEV}, exclusive: true")).args("plan");
    snapshot("drift_none", 0, || web_admitting(&[DEV]), job);
    snapshot("drift_found", 4, || with_ana_on_the_project(web_admitting(&[DEV, BO])), job);
}

#[test]
fn audit() {
    let job: Job = |scene| scene.latch("").args("list");
    let project = || with_ana_on_the_project(web_admitting(&[DEV]));
    snapshot("audit", 0, project, job);
    let denied = || after(project(), |scene| scene.deny("iap.webServices.getIamPolicy"));
    snapshot("audit_denied", 1, denied, job);
}

#[test]
fn admit_the_runner() {
    let job: Job = |scene| scene.latch("authorized_networks: {vpn: {add: 192.0.2.0/24}}");
    snapshot("authorize", 0, with_office, job);
    snapshot("authorize_list_is_off", 1, Scene::new, job);
}

#[test]
fn find_negs() {
    let job: Job = |scene| scene.latch("negs: {web: {service: shop/web, port: 80}}");
    snapshot("negs", 0, || Scene::with_web().0, job);
    let other_port =
        || after(Scene::new(), |it| drop(it.world().add_negs(&it.prod, "shop/web", 8080)));
    snapshot("negs_other_port", 3, other_port, job);
}

#[test]
fn change_cluster_settings() {
    let job: Job = |scene| {
        scene
            .latch("node_tags: {hooks: {add: webhooks}}\ncontrol_planes: {api: {dns_access: true}}")
    };
    snapshot("settings", 0, Scene::new, job);
    snapshot("settings_no_cluster", 3, Scene::empty, job);
}

#[test]
fn tear_down() {
    let job: Job = |scene| scene.latch(ALL_GONE);
    snapshot("teardown", 0, Scene::new, job);
    snapshot("teardown_still_there", 3, || Scene::with_web().0, job);
}
