//! Width and colour, which only a terminal gets.

use serde_json::{Value, json};
use simulator::{Fault, Level, Reply};

use crate::support::admission::*;
use crate::support::sites::{assert_has, assert_lacks};
use crate::support::*;

const RED: &str = "\x1b[31m";

/// A protected app with several members, a public one, one without IAP, and rows that are no apps.
fn project() -> Scene {
    let (scene, _) = web_with(&[
        binding(ACCESSOR, &[DEV, ANA, "serviceAccount:smoke-test@shop.iam.gserviceaccount.com"]),
        conditional(ACCESSOR, &[BO], "contract", UNEXPIRED),
        conditional(ACCESSOR, &["group:ops@example.com"], "ops", "request.path == '/ops'"),
    ]);
    bind_above(&scene, Level::Project, binding(ACCESSOR, &["group:admins@example.com"]));
    let mut world = scene.world();
    let blog = world.add_gateway(&scene.prod, "marketing/blog", 8080, Some("europe-west1"));
    world.grant(&blog, "allUsers");
    for service in ["ci/jenkins", "kube-system/default-http-backend"] {
        let backend = world.add_ingress(&scene.prod, service, 80);
        world.backend(&backend)["iap"]["enabled"] = false.into();
    }
    world.add_negs(&scene.prod, "shop/api", 80);
    drop(world);
    scene
}

/// What stays on the screen, without the line that shows progress.
fn lasting(log: &str) -> String {
    log.split("\r\x1b[2K").filter(|part| !part.starts_with("\x1b[?7l")).collect()
}

#[test]
fn list_and_the_summary_fit_the_terminal() {
    for width in [40, 80, 120] {
        let scene = project();
        let fitted = |latch: Latch| latch.on_a_terminal(width).env("NO_COLOR", "1").exits(0);
        let list = fitted(scene.latch("").args("list")).stdout;
        let log = lasting(&fitted(revoke_ana(&scene, "*/*")).stderr);
        let summary = &log[log.find("TARGET").unwrap()..];
        let text = format!("{list}\n{summary}");
        assert!(text.lines().all(|line| line.chars().count() <= width), "{width}:\n{text}");
        insta::assert_snapshot!(format!("at_{width}_columns"), text);
    }
}

#[test]
fn outcomes_and_open_apps_have_colour_unless_it_is_turned_off() {
    let scene = project();
    let list = scene.latch("").args("list").on_a_terminal(200);
    let table = list.exits(0).stdout;
    let red = table.lines().filter_map(|line| line.strip_prefix(RED)?.split('\x1b').next());
    assert_eq!(Vec::from_iter(red), ["ci/jenkins", "marketing/blog"]);
    let apply = scene.latch(EXPORT).on_a_terminal(80);
    apply.exits(0).says("\x1b[32mchanged\x1b[0m").says("status: \x1b[32msucceeded\x1b[0m");

    for latch in [list, apply] {
        let run = latch.clone().env("NO_COLOR", "1").exits(0);
        assert_lacks(&(run.stdout + &lasting(&run.stderr)), &["\x1b"]);
        let run = latch.clone().env("TERM", "dumb").exits(0);
        assert_lacks(&(run.stdout + &run.stderr), &["\x1b"]);
        for format in ["json", "github"] {
            latch.clone().env("LATCH_LOG_FORMAT", format).exits(0).never_says("\x1b");
        }
    }
}

#[test]
fn a_pipe_gets_every_column_on_one_line_and_an_expiry_as_its_date() {
    let run = project().latch("").args("list").exits(0).says("rows: 5; open to the public: 2");
    assert_lacks(&run.stdout, &["\x1b", "No room"]);
    let web = run.stdout.lines().find(|line| line.starts_with("shop/web")).unwrap();
    let members = ["group:ops@example.com (conditional)", "user:bo@example.com (until 2999-01-31)"];
    assert_has(web, &["k8s1-", "global", members[0], members[1]]);
}

#[test]
fn in_json_an_app_is_open_unless_it_is_shown_to_be_protected() {
    let scene = project();
    let open = |code| {
        let text = scene.latch("").args("list --format json").exits(code).stdout;
        let rows: Vec<Value> = serde_json::from_str(&text).unwrap();
        Value::from_iter(rows.iter().map(|row| row["open"].clone()))
    };
    // ci/jenkins, GKE's default backend, marketing/blog, shop/api's lone NEG, and shop/web.
    assert_eq!(open(0), json!([true, null, true, null, false]));
    scene.deny("resourcemanager.projects.getIamPolicy");
    assert_eq!(open(1), json!([true, null, true, null, true]));
}

#[test]
fn googles_text_stays_text_wherever_a_line_is_broken() {
    for width in [0, 1, 30, 31, 32, 80] {
        let hostile = "::stop::x ".repeat(20) + "\x1b[35m";
        let (scene, _) = web_with(&[conditional(ADMIN, &[ANA], &hostile, "true")]);
        scene.world().fault("updatePeering", 1, Fault::Reply(Reply::invalid(&hostile)));
        let latch = revoke_ana(&scene, "*/*").env("LATCH_EXPORT_CUSTOM_ROUTES", "true");
        let log = lasting(&latch.on_a_terminal(width).exits(1).never_says("\x1b[35m").stderr);
        assert!(!log.lines().any(|line| line.trim_start().starts_with("::")), "{log}");
    }
}

#[test]
fn the_line_that_shows_progress_is_erased_before_the_list_is_printed() {
    let run = project().latch("").args("list").on_a_terminal(80).exits(0).says("1s of 9m");
    let (_, last_drawn) = run.stderr.rsplit_once("\x1b[?7l").unwrap();
    assert!(last_drawn.starts_with("\x1b[?7h"), "{last_drawn:?}");
}
