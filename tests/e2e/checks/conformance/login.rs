//! The real gcloud's login is gke-latch's only source of credentials.

use serde_json::json;

use crate::gcloud;
use crate::support::access::{ranges, with_office};
use crate::support::admission::ANA;
use crate::support::gcloud_login::closed_port;
use crate::support::*;

const ROBOT: &str = "latch@shop.iam.gserviceaccount.com";
const DEPLOYER: &str = "deployer@shop.iam.gserviceaccount.com";

/// A shell with no token, project or metadata server, in which `gke-latch` is the binary.
fn laptop<'a>(scene: &'a Scene, script: &str) -> Latch<'a> {
    let script = format!("gke-latch() {{ '{BINARY}' \"$@\"; }}\n{script}");
    let shell = gcloud::shell(scene, &script).without("CLOUDSDK_AUTH_ACCESS_TOKEN");
    shell.without("CLOUDSDK_CORE_PROJECT").envs([
        ("GCE_METADATA_HOST", closed_port(scene)),
        ("CLOUDSDK_AUTH_TOKEN_HOST", format!("http://{}/oauth2/token", scene.simulator.address)),
    ])
}

fn log_in(scene: &Scene) {
    let mut key = scene.world().service_account_key(ROBOT);
    key["private_key_id"] = json!("key-1");
    key["client_id"] = json!("1");
    scene.write("key.json", key.to_string());
    let script = "gcloud auth activate-service-account --key-file key.json; rm key.json
        gcloud config set project shop";
    laptop(scene, script).exits(0);
}

fn writers(scene: &Scene) -> Vec<String> {
    let world = scene.world();
    world.writes().into_iter().map(|write| world.tokens.identity(write).to_owned()).collect()
}

#[test]
fn whoever_can_run_gcloud_can_list_grant_and_revoke() {
    let (scene, backend) = Scene::with_web();
    scene.simulator.open_control_plane(&scene.prod);
    scene.world().grant(&backend, ANA);
    laptop(&scene, "gke-latch list").exits(1).says("do not currently have an active account");

    log_in(&scene);
    let run = laptop(&scene, "gke-latch list").exits(0);
    assert!(run.says(&format!("as {ROBOT}, from gcloud's login")).stdout.contains("shop/web"));

    let script = format!(
        r#"gcloud container clusters get-credentials prod --location europe-west1
        context=$(sed -n 's/^current-context: //p' ~/.kube/config)
        echo "$context"
        gke-latch --cluster "$context" --service shop/web --iap-members {DEV}
        gke-latch --service '*/*' --iap-remove-members {ANA}"#
    );
    let run = laptop(&scene, &script).exits(0).says("cluster: prod (europe-west1)");
    assert_eq!(run.stdout, "gke_shop_europe-west1_prod\n");
    scene.assert_granted_only(&[&backend]);
    assert_eq!(writers(&scene), [ROBOT, ROBOT]);
}

#[test]
fn gcloud_replaces_a_cached_token_that_google_rejects() {
    let (scene, backend) = Scene::with_web();
    log_in(&scene);
    laptop(&scene, "gke-latch list").exits(0);
    scene.world().tokens.revoke_all();
    let script = format!("gke-latch --cluster prod --service shop/web --iap-members {DEV}");
    laptop(&scene, &script).exits(0);
    scene.assert_granted_only(&[&backend]);
    assert_eq!(writers(&scene), [ROBOT]);
}

#[test]
fn gclouds_impersonation_is_applied_once() {
    let (scene, backend) = Scene::with_web();
    log_in(&scene);
    let script = format!("gke-latch --cluster prod --service shop/web --iap-members {DEV}");
    let latch = laptop(&scene, &script).env("CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT", DEPLOYER);
    latch.exits(0).says(&format!("as {DEPLOYER}, from gcloud's login"));
    scene.assert_granted_only(&[&backend]);
    assert_eq!(writers(&scene), [DEPLOYER]);
    let world = scene.world();
    let requests = world.requests(":generateAccessToken");
    assert!(requests.iter().all(|request| world.tokens.identity(request) == ROBOT));
}

#[test]
fn the_post_step_keeps_the_login_whatever_is_set_in_gcloud_later() {
    let scene = with_office();
    log_in(&scene);
    scene.write("file_commands/state", "");
    let main = laptop(&scene, "").program(&[BINARY, "--github-action", "--authorize", "self"]);
    let main = main.envs([("LATCH_CLUSTER", "prod"), ("GITHUB_STATE", "file_commands/state")]);
    main.exits(0);
    assert_eq!(ranges(&scene), [OFFICE, RUNNER]);
    let later = format!(
        "gcloud config set account {DEPLOYER}
        gcloud config set auth/impersonate_service_account {DEPLOYER}"
    );
    laptop(&scene, &later).exits(0);
    main.post_step().exits(0);
    assert_eq!(ranges(&scene), [OFFICE]);
    assert_eq!(writers(&scene), [ROBOT, ROBOT]);
}
