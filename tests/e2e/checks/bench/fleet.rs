//! Jobs over every app of a project, with Google's delays and Compute's quota.

use super::*;
use crate::gcloud;
use crate::support::admission::revoke_ana;

/// Runs a gcloud command for each backend service, eight at a time. It proves and confirms nothing.
fn gcloud_loop(scene: &Scene, command: &str) -> Cost {
    let script = format!(
        "gcloud compute backend-services list --format 'value(name)' |
           xargs -P 8 -n 1 gcloud iap web {command} --resource-type backend-services --service"
    );
    measure(scene, gcloud::shell(scene, ""), &["/bin/bash", "-euo", "pipefail", "-c", &script], 0)
}

fn list_apps(binary: &str, scene: &Scene) -> Cost {
    measure(scene, scene.bare(), &[binary, "list", "--project", "shop"], 0)
}

fn revoke(binary: &str, scene: &Scene) -> Cost {
    measure(scene, revoke_ana(scene, "*/*"), &[binary], 0)
}

#[track_caller]
fn assert_revoked(scene: &Scene, writes: usize) {
    assert!(scene.world().policies.values().all(|policy| !policy.to_string().contains(ANA)));
    scene.assert_writes(writes);
}

#[test]
fn beside_a_gcloud_loop() {
    const APPS: usize = 50;
    let binary = binary();
    // The first run of gcloud compiles it.
    gcloud_loop(&big_project(1), "get-iam-policy");
    let project = || as_slow_as_google(project_with_a_leaver(APPS, APPS));

    let scene = project();
    let cost = gcloud_loop(&scene, "get-iam-policy");
    assert_eq!(scene.world().requests(":getIamPolicy").len(), APPS);
    show("list, 50 apps: a gcloud loop", cost, requests(&scene));
    let scene = project();
    show("list, 50 apps: gke-latch", list_apps(binary, &scene), requests(&scene));

    let scene = project();
    let removal = format!("remove-iam-policy-binding --member {ANA} --role {ACCESSOR}");
    show("offboarding, 50 apps: a gcloud loop", gcloud_loop(&scene, &removal), requests(&scene));
    assert_revoked(&scene, APPS);
    let scene = project();
    show("offboarding, 50 apps: gke-latch", revoke(binary, &scene), requests(&scene));
    assert_revoked(&scene, APPS);
}

#[test]
fn offboarding() {
    let binary = binary();
    at_once([(500, 500), (1_700, 1_700), (5_000, 50)], |(apps, with_ana)| {
        let scene = as_slow_as_google(project_with_a_leaver(apps, with_ana));
        let cost = revoke(binary, &scene);
        show(&format!("offboarding, {apps} apps, {with_ana} admit her"), cost, requests(&scene));
        assert_revoked(&scene, with_ana);
        // One read for each app. A write takes three more requests, with its proof and read-back.
        let answered = scene.world().log.iter().filter(|it| it.status == Some(200)).count();
        assert!(answered <= apps + 3 * with_ana + 100);
    });
}

#[test]
fn list() {
    const APPS: usize = 500;
    let binary = binary();
    let scene = as_slow_as_google(project_with_a_leaver(APPS, APPS));
    show("list, 500 apps", list_apps(binary, &scene), requests(&scene));
    assert!(scene.world().log.len() <= APPS + 20);
}

#[test]
fn gone_after_a_mass_deletion() {
    // By then it has listed them all once.
    const DELETION: Duration = Duration::from_secs(45);
    let binary = binary();
    let scene = as_slow_as_google(big_project(5_000));
    scene.world().after(DELETION, |world| {
        world.negs.clear();
        world.backends.clear();
        world.machines.clear();
    });
    let cost = measure(&scene, scene.latch(sites::ALL_GONE), &[binary], 0);
    let delay = cost.seconds - DELETION.as_secs_f64();
    let more = format!("{}, exits {delay:.1} s after the deletion", requests(&scene));
    show("gone, 5000 Services deleted at once", cost, more);
    assert!(scene.world().log.len() <= 300);
}
