//! Targets from flags and variables, without a file.

use simulator::Backend;

use crate::support::access::{minutes_left, ranges, with_office};
use crate::support::admission::*;
use crate::support::*;

const WEB: &str = "--service shop/web";

/// `shop/web`, on which Ana has access.
fn with_ana() -> (Scene, Backend) {
    let (scene, backend) = Scene::with_web();
    scene.world().grant(&backend, ANA);
    (scene, backend)
}

#[test]
fn flags_alone_do_the_main_job() {
    let (scene, backend) = Scene::with_jenkins();
    let place = "--project shop --cluster prod --service ci/jenkins --port 8080";
    scene.bare().args(&format!("{place} --export-custom-routes --iap-members {DEV}")).converges();
    scene.assert_main_job_done(&backend);
}

#[test]
fn a_lists_flag_may_be_repeated_on_both_sides_of_the_command_and_replaces_its_variable() {
    let (scene, backend) = Scene::with_web();
    let words = format!(r#"--iap-members ["{BO}"] apply {WEB} --iap-members {DEV},{ANA}"#);
    scene.latch("").env("LATCH_IAP_MEMBERS", "user:cy@example.com").args(&words).converges();
    assert_eq!(scene.world().accessors(&backend), [DEV, ANA, BO]);

    let words = format!("--iap-remove-members {ANA} apply --iap-remove-members {BO}");
    scene.latch("").args("--service */*").args(&words).converges();
    assert_eq!(scene.world().accessors(&backend), [DEV]);
}

#[test]
fn one_empty_value_among_repeated_flags_is_refused() {
    let (scene, _) = with_ana();
    let words = format!("{WEB} --iap-exclusive --iap-members {DEV} --iap-members=");
    scene.latch("").args(&words).exits(2).says("--iap-members: `` holds no value");
    assert!(scene.world().log.is_empty());
}

#[test]
fn only_may_be_repeated() {
    let (scene, backend) = Scene::with_web();
    let config = format!("{GRANT}\n{EXPORT}\nnegs: {{never: {{service: shop/absent}}}}");
    scene.latch(&config).args("--only web --only own").converges();
    scene.assert_main_job_done(&backend);
}

#[test]
fn a_switch_alone_is_true_and_takes_false_only_after_an_equals_sign() {
    let scene = Scene::new();
    let exports = || scene.world().own_peering(&scene.prod)["exportCustomRoutes"].clone();
    scene.latch("").args("--export-custom-routes apply").converges();
    assert_eq!(exports(), true);
    scene.latch("").args("--export-custom-routes=false").converges();
    assert_eq!(exports(), false);
    for words in ["--export-custom-routes false", "apply --export-custom-routes false"] {
        scene.latch("").args(words).exits(2).says("'false'");
    }
    let run = scene.latch("").args("--export-custom-routes=maybe").exits(2);
    run.says("--export-custom-routes: `maybe` is not a boolean");
    assert_eq!(exports(), false);
}

#[test]
fn authorize_admits_for_an_hour_and_release_takes_it_back() {
    let scene = with_office();
    scene.latch("").args("--authorize self --authorize 192.0.2.1").exits(0);
    assert_eq!(ranges(&scene), ["192.0.2.1/32", OFFICE, RUNNER]);
    assert_eq!(minutes_left(&scene), 60);
    scene.latch("").args("--release self --release 192.0.2.1").exits(0);
    assert_eq!(ranges(&scene), [OFFICE]);
}

#[test]
fn if_missing_goes_to_the_targets_that_flags_make() {
    let scene = Scene::empty();
    let run = scene.latch("").args("--release 192.0.2.1 --if-missing skip").exits(0);
    assert_eq!(run.outcome("access"), "not_applicable");
    let run = scene.latch(EXPORT).args("validate --if-missing skip").exits(0);
    run.warns_of(&["--if-missing is ignored"]);
}

#[test]
fn exclusive_works_as_a_flag_a_variable_and_an_input() {
    for way in ["--iap-exclusive", "LATCH_IAP_EXCLUSIVE", "INPUT_IAP_EXCLUSIVE"] {
        let (scene, backend) = with_ana();
        let latch = scene.latch("").args(&format!("--github-action {WEB} --iap-members {DEV}"));
        if way.starts_with("--") { latch.args(way) } else { latch.env(way, "true") }.converges();
        assert_eq!(scene.world().accessors(&backend), [DEV], "{way}");
    }
}

#[test]
fn allow_others_accepts_another_grant() {
    let (scene, backend) = web_with(&[conditional(ACCESSOR, &[BO], "contract", UNEXPIRED)]);
    let latch = scene.latch("").args(&format!("{WEB} --iap-members {DEV} --iap-exclusive"));
    latch.exits(1).says("--iap-allow-others");
    latch.clone().args(&format!("--iap-allow-others {BO}")).exits(0);
    latch.env("LATCH_IAP_ALLOW_OTHERS", "true").exits(0);
    assert_eq!(scene.world().bindings(&backend).len(), 2);
}

#[test]
fn match_all_grants_on_each_load_balancer() {
    let (scene, global) = Scene::with_web();
    let regional = scene.world().add_gateway(&scene.prod, "shop/web", 80, Some("europe-west1"));
    let latch = scene.latch("").args(&format!("{WEB} --iap-members {DEV}"));
    latch.exits(1).says("--match all");
    scene.assert_writes(0);
    latch.env("LATCH_MATCH", "all").converges();
    scene.assert_granted_only(&[&global, &regional]);
}

#[test]
fn a_cluster_uid_stands_in_for_the_cluster() {
    let (scene, backend) = Scene::with_web();
    let staging = scene.add_staging();
    scene.world().add_ingress(&staging, "shop/web", 80);
    let latch = scene.latch("").without("LATCH_CLUSTER");
    let latch = latch.args(&format!("{WEB} --iap-members {DEV}"));
    latch.exits(2).says("an IAP change needs --cluster");
    latch.env("LATCH_CLUSTER_UID", &scene.prod.uid).converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_variable_that_the_config_uses_keeps_that_meaning_alone() {
    for name in ["IAP_EXCLUSIVE", "IAP_ALLOW_OTHERS", "EXCEPT", "MATCH", "CLUSTER_UID"] {
        for (words, value) in [("", DEV), ("--config latch.yaml", DEV), ("", "")] {
            let (scene, backend) = Scene::with_web();
            let variable = format!("LATCH_{name}");
            let member = format!("'${{{variable}:-{DEV}}}'");
            scene.write("latch.yaml", GRANT.replace(DEV, &member));
            scene.latch("").env(&variable, value).args(words).exits(0).says("targets: web;");
            scene.assert_granted_only(&[&backend]);
        }
    }
}

#[test]
fn a_variable_that_the_default_file_does_not_use_turns_it_off() {
    let (scene, _) = with_ana();
    // Merged with this file, the variable would revoke Ana.
    scene.write("latch.yaml", GRANT.replace("{web:", "{backend:"));
    let latch = scene.latch("").env("LATCH_IAP_EXCLUSIVE", "true");
    latch.exits(2).says("LATCH_IAP_EXCLUSIVE: a backend needs LATCH_SERVICE");
    latch.env("LATCH_IAP_EXCLUSIVE", "").exits(2).says("set but empty");
    assert!(scene.world().log.is_empty());
}

#[test]
fn a_variable_or_an_input_that_spells_a_key_is_refused() {
    let (scene, _) = Scene::with_web();
    let grant = scene.latch("").args(&format!("--github-action {WEB} --iap-members {DEV}"));
    for (name, advice) in [
        ("LATCH_INGRESS", "put `ingress` in the config"),
        ("INPUT_INGRESS", "put `ingress` in the config"),
        ("LATCH_REGION", "put `region` in the config"),
        ("LATCH_IAP_ROLE", "put `iap.role` in the config"),
        ("LATCH_IAP_CONDITION_TITLE", "put `iap.condition.title` in the config"),
        ("LATCH_EXPIRES_AFTER", "put `expires_after` in the config"),
        ("LATCH_ALLOW_INHERITED", "put `allow_inherited` in the config"),
        ("LATCH_EXCLUSIVE", "did you mean LATCH_IAP_EXCLUSIVE?"),
        ("LATCH_service", "did you mean LATCH_SERVICE?"),
    ] {
        grant.clone().env(name, "x").exits(2).says(advice);
    }
    assert!(scene.world().log.is_empty());
    let uses_it = scene.latch(&grant_with("region: '${LATCH_REGION}'"));
    uses_it.env("LATCH_REGION", "global").exits(0).never_says("warning");
}

#[test]
fn a_mistake_names_the_flag_that_was_used() {
    let scene = Scene::new();
    let mistakes = [
        "--iap-members group:dev@example.com",
        "--service shop/web --iap-members dev@example.com",
        "--service shop/web --sign-in-as a@shop.iam.gserviceaccount.com",
        "--service shop/web --url https://shop.example.com/ --if-missing skip",
        "--service shop/* --iap-members group:dev@example.com",
        "--service shop/web --wait-for ready",
        "--authorize 10.1.2.3/8",
        "list --iap-members group:dev@example.com",
        "plan --iap-member group:dev@example.com",
    ];
    let messages = mistakes.map(|words| scene.latch("").args(words).exits(2).stderr).concat();
    assert!(!messages.contains("LATCH_"), "{messages}");
    insta::assert_snapshot!(messages);
    assert!(scene.world().log.is_empty());
}
