//! gcloud's own login, as the last source of credentials.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use simulator::{Fault, Reply, STATIC_TOKEN};

use crate::support::gcloud_login::*;
use crate::support::*;

const ROBOT: &str = "latch@shop.iam.gserviceaccount.com";
const MINUTE: Duration = Duration::from_secs(60);

fn grant(scene: &Scene) -> Latch<'_> {
    on_a_laptop(scene, scene.latch(GRANT)).env("LATCH_LOG", "debug")
}

/// Whom the calls of Compute and IAP were by.
fn callers(scene: &Scene) -> Vec<String> {
    let world = scene.world();
    let calls = [world.requests("/compute/"), world.requests("/iap/")].concat();
    let callers: BTreeSet<&str> = calls.iter().map(|call| world.tokens.identity(call)).collect();
    callers.into_iter().map(str::to_owned).collect()
}

#[test]
fn its_login_and_its_project_are_enough() {
    let (scene, backend) = Scene::with_web();
    log_in(&scene, OPERATOR);
    let latch = on_a_laptop(&scene, scene.bare());
    let run = latch.clone().args("list").exits(0).says("as olga@example.com, from gcloud's login");
    assert!(run.says("project: shop;").stdout.contains("shop/web"));
    assert_eq!(
        gcloud_calls(&scene),
        ["config config-helper --format=json --quiet --min-expiry=5m"]
    );

    latch.args(&format!("--cluster prod --service shop/web --iap-members {DEV}")).converges();
    scene.assert_granted_only(&[&backend]);
    assert_eq!(callers(&scene), [OPERATOR]);
}

#[test]
fn its_project_comes_after_any_other_and_may_be_missing() {
    let (scene, backend) = Scene::with_web();
    let mut answer = scene.world().gcloud_answer(OPERATOR);
    let latch = grant(&scene).without("LATCH_PROJECT");
    answer["configuration"]["properties"]["core"]["project"].take();
    gcloud_answers(&scene, &answer);
    latch.exits(2).says("has no project");
    answer["configuration"]["properties"]["core"]["project"] = "elsewhere".into();
    gcloud_answers(&scene, &answer);
    latch.env("GOOGLE_CLOUD_PROJECT", "shop").exits(0);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn an_offboarding_that_matches_nothing_in_its_project_fails() {
    let scene = Scene::new();
    log_in(&scene, OPERATOR);
    let words = "--service */* --iap-remove-members user:ana@example.com";
    on_a_laptop(&scene, scene.bare()).args(words).exits(1).says("came from the credentials");
}

#[test]
fn it_is_never_run_if_any_other_source_is_there() {
    for identity in ["static", "user", "metadata"] {
        let (scene, backend) = Scene::with_web();
        log_in(&scene, OPERATOR);
        let login = scene.world().user_login().to_string();
        scene.write("home/.config/gcloud/application_default_credentials.json", login);
        let (name, value) = match identity {
            "static" => ("GOOGLE_OAUTH_ACCESS_TOKEN", STATIC_TOKEN),
            "user" => ("HOME", "home"),
            _ => ("GCE_METADATA_HOST", &*scene.simulator.address),
        };
        grant(&scene).env(name, value).exits(0);
        scene.assert_granted_only(&[&backend]);
        assert_eq!((callers(&scene), gcloud_calls(&scene).len()), (vec![identity.to_owned()], 0));
    }
}

#[test]
fn it_never_stands_in_for_a_source_that_is_broken_or_late() {
    let (scene, _) = Scene::with_web();
    log_in(&scene, OPERATOR);
    grant(&scene).env("GOOGLE_APPLICATION_CREDENTIALS", "missing.json").exits(1);
    for host in ["KUBERNETES_SERVICE_HOST", "CLOUD_RUN_JOB", "BUILDER_OUTPUT"] {
        grant(&scene).env(host, "yes").exits(3);
    }
    let on_a_machine = grant(&scene).env("GCE_METADATA_HOST", &scene.simulator.address);
    scene.world().fault("computeMetadata", 3, Fault::Reply(Reply::unavailable()));
    on_a_machine.exits(0);
    assert_eq!((callers(&scene), gcloud_calls(&scene).len()), (vec!["metadata".to_owned()], 0));
}

#[test]
fn it_serves_a_machine_that_has_no_service_account() {
    let (scene, backend) = Scene::with_web();
    log_in(&scene, OPERATOR);
    scene.world().fault("computeMetadata", usize::MAX, Fault::Reply(Reply::text(404, "Not Found")));
    let on_a_machine = grant(&scene).env("GCE_METADATA_HOST", &scene.simulator.address);
    // In a Pod, the same answer means that its Workload Identity is broken.
    on_a_machine.clone().env("KUBERNETES_SERVICE_HOST", "yes").exits(1);
    assert_eq!(gcloud_calls(&scene).len(), 0);
    on_a_machine.exits(0);
    scene.assert_granted_only(&[&backend]);
    assert_eq!(callers(&scene), [OPERATOR]);
}

#[test]
fn only_an_executable_in_an_absolute_entry_of_the_path_is_run() {
    use_real_binary();
    let (scene, _) = Scene::with_web();
    log_in(&scene, OPERATOR);
    std::os::unix::fs::symlink(in_repository("tests/support/bin/gcloud"), scene.path("gcloud"))
        .unwrap();
    scene.write("notes/gcloud", "not a program");
    let path = format!(".::{}", scene.path("notes").display());
    grant(&scene).env("PATH", &path).exits(1).says("could not find credentials");
    assert_eq!(gcloud_calls(&scene).len(), 0);
}

#[test]
fn its_token_is_renewed_in_a_long_wait_before_it_expires() {
    let scene = Scene::new();
    // gcloud's cached token has less than the usual hour left.
    scene.world().quirks.token_lifetime = Some(600);
    log_in(&scene, OPERATOR);
    let running = grant(&scene).args("--timeout 1h").spawn();
    scene.pass(8 * MINUTE);
    assert_eq!(gcloud_calls(&scene).len(), 1);
    log_in(&scene, OPERATOR);
    scene.pass(4 * MINUTE);
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    running.exits(0).never_says("HTTP 401");
    scene.assert_granted_only(&[&backend]);
    let calls = gcloud_calls(&scene);
    assert!(calls.len() == 2 && calls[1].ends_with("--force-auth-refresh"), "{calls:?}");
}

#[test]
fn a_rejected_token_is_renewed_but_never_as_another_account() {
    for (account, code) in [(OPERATOR, 0), ("root@example.com", 1)] {
        let scene = Scene::new();
        log_in(&scene, OPERATOR);
        let mut running = grant(&scene).spawn();
        running.wait_for("waiting: ");
        scene.world().tokens.revoke_all();
        log_in(&scene, account);
        let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
        let run = running.exits(code);
        if code == 0 {
            scene.assert_granted_only(&[&backend]);
        } else {
            run.says("gcloud now acts as root@example.com, but this run began as olga@");
            scene.assert_writes(0);
        }
    }
}

#[test]
fn impersonation_is_applied_once() {
    // gcloud applies its own variable, and knows nothing of Terraform's.
    for (name, by_gcloud) in [
        ("CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT", true),
        ("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", false),
    ] {
        let (scene, _) = Scene::with_web();
        let mut answer = scene.world().gcloud_answer(if by_gcloud { ROBOT } else { OPERATOR });
        let properties = &mut answer["configuration"]["properties"];
        properties["core"]["account"] = OPERATOR.into();
        if by_gcloud {
            properties["auth"] = json!({"impersonate_service_account": ROBOT});
        }
        gcloud_answers(&scene, &answer);
        grant(&scene).env(name, ROBOT).exits(0).says(&format!("as {ROBOT}"));
        assert_eq!(callers(&scene), [ROBOT]);
        assert_eq!(scene.world().requests(":generateAccessToken").is_empty(), by_gcloud);
    }
}

#[test]
fn its_quota_project_is_sent() {
    let (scene, _) = Scene::with_web();
    let mut answer = scene.world().gcloud_answer(OPERATOR);
    answer["configuration"]["properties"]["billing"] = json!({"quota_project": "billing"});
    gcloud_answers(&scene, &answer);
    grant(&scene).exits(0);
    assert_eq!(scene.world().writes()[0].header("x-goog-user-project"), "billing");
}

#[test]
fn a_gcloud_that_fails_is_explained_and_its_output_is_never_shown() {
    let (scene, _) = Scene::with_web();
    let logged_out = "echo 'Authorization: Bearer s3cret
ERROR: (gcloud.config.config-helper) You do not currently have an active account selected.
Please run:

  $ gcloud auth login' >&2; exit 1";
    for (commands, cause) in [
        (logged_out, "You do not currently have an active account selected. Run `gcloud auth"),
        ("echo s3cret; echo s3cret >&2; exit 7", "it ended with exit status: 7"),
        ("echo s3cret", "its answer holds no token"),
        ("echo '[\"s3cret\"]'", "its answer holds no token"),
        ("echo '{\"credential\": {\"access_token\": \"\"}}'", "its answer holds no token"),
    ] {
        gcloud_does(&scene, commands);
        let run = grant(&scene).exits(1).says(&format!("cannot use gcloud's login: {cause}"));
        assert_eq!(run.json["status"], "failed");
    }
    assert!(scene.world().log.is_empty());
}

#[test]
fn a_gcloud_that_hangs_is_killed_at_the_time_limit_the_deadline_or_a_signal() {
    use_real_binary();
    for (limit, code, message) in [
        ("LATCH_REQUEST_TIMEOUT", 1, "cannot use gcloud's login: it did not answer within 2s"),
        ("LATCH_TIMEOUT", 1, "nor gcloud gave credentials within 2s"),
        ("", 143, "interrupted"),
    ] {
        let scene = Scene::new();
        // It holds the pipe open for as long as it lives.
        let made = std::process::Command::new("mkfifo").arg(scene.path("alive")).status();
        assert!(made.unwrap().success());
        gcloud_does(&scene, "exec /bin/sleep 100 3> alive");
        let latch = if limit.is_empty() { grant(&scene) } else { grant(&scene).env(limit, "2s") };
        let (began, running) = (scene.instant(), latch.spawn());
        let pipe = std::fs::File::open(scene.path("alive")).unwrap();
        if limit.is_empty() {
            running.signal("TERM");
        }
        running.exits(code).says(message);
        std::io::read_to_string(pipe).unwrap();
        assert!(began.elapsed() < MINUTE / 2, "{limit}");
    }
}
