//! Every command through each interface, with Google's delays and Compute's quota.

use serde_json::json;

use super::*;

/// How many apps the project has. A file has a target for each, and the other interfaces have one.
const SIZES: [usize; 2] = [37, 830];
/// Each command, and its exit code while the grants are due.
const COMMANDS: [(&str, i32); 6] =
    [("validate", 0), ("permissions", 0), ("plan", 4), ("wait", 0), ("apply", 0), ("list", 0)];

/// Times one run at each size, each in a new project with a full quota.
fn time(work: &str, program: &[&str], code: i32, latch: impl Fn(&Scene, usize) -> Latch + Sync) {
    let rows = at_once(SIZES, |apps| {
        let scene = as_slow_as_google(big_project(apps));
        let cost = measure(&scene, latch(&scene, apps), program, code);
        (apps, cost, requests(&scene))
    });
    for (apps, cost, requests) in rows {
        show(&format!("{work}, {apps} apps"), cost, requests);
    }
}

fn action(scene: &Scene) -> Latch<'_> {
    scene.bare().envs([
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_OUTPUT", "output"),
        ("GITHUB_STATE", "state"),
        ("GITHUB_STEP_SUMMARY", "summary"),
        ("INPUT_PROJECT", "shop"),
        ("INPUT_CLUSTER", "prod"),
    ])
}

#[test]
fn variables() {
    let binary = binary();
    at_once(COMMANDS, |(command, code)| {
        time(&format!("variables: {command}"), &[binary, command], code, |scene, _| {
            let target = [("LATCH_SERVICE", "shop/s0"), ("LATCH_IAP_MEMBERS", DEV)];
            scene.latch("").envs(target.into_iter().filter(|_| command != "list"))
        });
    });
    time("schema", &[binary, "schema"], 0, |scene, _| scene.bare());
}

#[test]
fn a_file() {
    let binary = binary();
    at_once(COMMANDS, |(command, code)| {
        time(&format!("a file: {command}"), &[binary, command], code, |scene, apps| {
            grants(scene, "shop", apps);
            scene.bare().env("LATCH_PROJECT", "shop")
        });
    });
}

#[test]
fn external() {
    let program = [binary(), "external"];
    time("external: one Service", &program, 0, |scene, _| {
        scene.latch("").stdin(&json!({"service": "shop/s0"}).to_string())
    });
    time("external: config_yaml", &program, 0, |scene, apps| {
        let config = changes::many("backends", apps, |n| format!("service: shop/s{n}"));
        scene.latch("").stdin(&json!({"config_yaml": config}).to_string())
    });
}

#[test]
fn the_action() {
    let program = [binary(), "--github-action"];
    at_once(COMMANDS, |(command, code)| {
        time(&format!("the Action: {command}"), &program, code, |scene, _| {
            let target = [("INPUT_SERVICE", "shop/s0"), ("INPUT_IAP_MEMBERS", DEV)];
            let target = target.into_iter().filter(|_| command != "list");
            action(scene).envs(target).env("INPUT_COMMAND", command)
        });
    });
}

/// Neither step reads the apps, so one size will do.
#[test]
fn the_actions_post_step() {
    let binary = binary();
    let scene = as_slow_as_google(access::with_office());
    let open = action(&scene).env("INPUT_AUTHORIZE", "self");
    let cost = measure(&scene, open.clone(), &[binary, "--github-action"], 0);
    show("the Action: authorize", cost, requests(&scene));
    scene.world().log.clear();
    let link = scene.path("gke-latch-post").display().to_string();
    std::os::unix::fs::symlink(binary, &link).unwrap();
    let cost = measure(&scene, open.post_step(), &[&link, "--github-action"], 0);
    show("the Action: its post step", cost, requests(&scene));
    assert_eq!(access::ranges(&scene), [OFFICE]);
}
