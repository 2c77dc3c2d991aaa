//! Every way of saying a thing that the manual offers does what it says.

use serde_json::{Value, json};

use crate::support::*;

const OPS: &str = "group:ops@example.com";

#[test]
fn an_optional_key_that_expands_to_nothing_takes_its_default() {
    let (scene, backend) = Scene::with_web();
    let unset = |indent: &str, keys: &str| -> String {
        keys.split_whitespace().map(|key| format!("{indent}{key}: ${{UNSET:-}}\n")).collect()
    };
    let config = [
        &unset("", "location poll_interval permission_grace"),
        "backends:\n  web:\n    service: shop/web\n",
        &unset("    ", "project cluster port name region ingress gateway match min_matches"),
        &unset("    ", "cluster_uid allow_shared discovery wait_for url if_missing"),
        "    iap:\n      members: group:dev@example.com\n",
        &unset("      ", "remove_members exclusive role condition require_enabled allow_public"),
        "negs:\n  neg:\n    service: shop/web\n",
        &unset("    ", "port discovery zones"),
        "peerings:\n  own:\n    export_custom_routes: true\n",
        &unset("    ", "name network import_custom_routes required"),
        "authorized_networks:\n  access:\n",
        &unset("    ", "add remove release enabled google_cloud_access"),
        "control_planes:\n  api:\n",
        &unset("    ", "dns_access global_access reachable"),
        "node_tags:\n  hooks:\n    add: hooks\n",
        &unset("    ", "remove"),
    ];
    scene.latch(&config.concat()).converges();
    scene.assert_main_job_done(&backend);
    assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), ["hooks"]);
    scene.assert_writes(3);
}

#[test]
fn a_comment_or_a_title_may_hold_a_no_break_space() {
    let (scene, backend) = Scene::with_web();
    let config = "
# Attention\u{a0}:\u{a0}production
backends:
  web:  # owner:\u{a0}dev
    service: shop/web
    iap:
      members: group:dev@example.com
      condition: {title: 'hours:\u{a0}9-17', expression: 'true'}";
    scene.latch(config).converges();
    assert_eq!(scene.world().bindings(&backend)[0]["condition"]["title"], "hours:\u{a0}9-17");
}

#[test]
fn a_no_break_space_may_come_before_a_keys_colon() {
    let scene = Scene::new();
    scene.latch(&EXPORT.replace("routes:", "routes\u{a0}:")).converges();
    assert_eq!(scene.world().own_peering(&scene.prod)["exportCustomRoutes"], true);
}

#[test]
fn a_list_in_a_variable_may_be_a_json_array() {
    let (scene, backend) = Scene::with_web();
    scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
    let config = "node_tags: {hooks: {add: '${TAGS}', pools: ['${POOLS}']}, unchosen: {add: c}}";
    let run = scene
        .latch(config)
        .envs([
            ("LATCH_SERVICE", "shop/web"),
            ("LATCH_IAP_MEMBERS", &format!("[\n  \"{DEV}\",\n  \"{OPS}\"\n]")),
            ("LATCH_AUTHORIZE", r#"["203.0.113.7", "192.0.2.0/24"]"#),
            ("LATCH_WAIT_FOR", r#"["iap"]"#),
            ("LATCH_ONLY", r#"["backend","access","hooks"]"#),
            ("TAGS", r#"["a","b"]"#),
            ("POOLS", r#"["nodes"]"#),
        ])
        .exits(0);
    assert_eq!(scene.world().accessors(&backend), [DEV, OPS]);
    assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), ["a", "b"]);
    assert_eq!(run.output("access_cidrs"), "198.51.100.0/24,203.0.113.7/32,192.0.2.0/24");
}

#[test]
fn an_array_that_is_not_json_is_called_that() {
    let scene = Scene::new();
    for members in [format!("['{DEV}']"), format!("[{DEV}]"), format!("[\"{DEV}\",]")] {
        let latch = scene.latch("").env("LATCH_SERVICE", "web").env("LATCH_IAP_MEMBERS", &members);
        latch.exits(2).says("LATCH_IAP_MEMBERS").says("JSON");
        let in_a_file = scene.latch(&GRANT.replace(&format!("[{DEV}]"), "'${TEAM}'"));
        in_a_file.env("TEAM", &members).exits(2).says("line 1").says("JSON");
    }
    scene.latch("").env("LATCH_AUTHORIZE", "['192.0.2.1']").exits(2).says("JSON");
    assert!(scene.world().log.is_empty());
}

#[test]
fn an_empty_array_in_a_variable_does_not_revoke_everybody() {
    let (scene, backend) = Scene::with_web();
    scene.world().grant(&backend, DEV);
    let config = "backends: {web: {service: shop/web, iap: {exclusive: true, members: '${TEAM}'}}}";
    scene.latch(config).env("TEAM", "[]").exits(2).says("`members: []`");
    assert_eq!(scene.world().accessors(&backend), [DEV]);
}

#[test]
fn anchors_may_live_under_keys_that_start_with_x() {
    let (scene, backend) = Scene::with_web();
    let config = "
x-team: &team [group:dev@example.com]
x-grant: &grant {port: 80, iap: {members: *team}}
x-never-read: ${UNSET}
backends:
  web: {<<: *grant, service: shop/web}";
    scene.latch(config).converges().never_says("warning");
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn many_targets_may_alias_one_long_list() {
    let scene = Scene::empty();
    let members: Vec<_> = (0..1500).map(|n| format!("user:u{n}@example.com")).collect();
    let mut config = format!("x-team: &team [{}]\nbackends:\n", members.join(", "));
    for n in 0..170 {
        config += &format!("  b{n}: {{service: shop/s{n}, iap: {{members: *team}}}}\n");
    }
    scene.write("latch.yaml", config);
    scene.latch("").args("validate").exits(0).says("valid: b0 (backend)");
}

#[test]
fn flags_beat_their_variables() {
    let (scene, backend) = Scene::with_web();
    scene.world().add_ingress(&scene.prod, "shop/web", 8080);
    let variables = [
        ("LATCH_PROJECT", "other"),
        ("LATCH_CLUSTER", "other"),
        ("LATCH_LOCATION", "us-east1"),
        ("LATCH_SERVICE", "other/other"),
        ("LATCH_PORT", "8080"),
        ("LATCH_IAP_MEMBERS", DEV),
    ];
    let flags =
        "--project shop --cluster prod --location europe-west1 --service shop/web --port 80";
    scene.bare().envs(variables).args(flags).converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_mistake_in_a_flag_names_the_flag() {
    let scene = Scene::new();
    for flag in ["--project", "--cluster", "--location", "--service", "--port"] {
        let latch = scene.latch("").env("LATCH_SERVICE", "web").args(&format!("{flag} a_b"));
        latch.exits(2).says(&format!("{flag}: `a_b`"));
    }
    assert!(scene.world().log.is_empty());
}

#[test]
fn what_makes_a_target_turns_the_default_file_off_and_says_so() {
    let scene = Scene::empty();
    scene.write("latch.yaml", EXPORT);
    let validate = || scene.latch("").args("validate");
    let ignoring = [
        (validate().args("--service shop/web"), "backend (backend)"),
        (validate().env("LATCH_DNS_ACCESS", "true"), "api (control_plane)"),
        (validate().env("LATCH_GLOBAL_ACCESS", "true"), "api (control_plane)"),
        (validate().env("LATCH_REACHABLE", "true"), "api (control_plane)"),
        (validate().env("LATCH_WAIT_FOR", "gone"), "backend (backend)"),
    ];
    for (latch, target) in ignoring {
        latch.exits(0).says(&format!("valid: {target}\n")).says("latch.yaml");
    }
    validate().args("--port 80").exits(2).says("needs --service");
    validate().env("LATCH_URL", "https://shop.example.com/").exits(2).says("needs LATCH_SERVICE");
    let keeping = [
        validate().args("--project shop --cluster prod --location europe-west1"),
        validate().env("LATCH_IF_MISSING", "skip"),
    ];
    for latch in keeping {
        latch.exits(0).says("valid: own (peering)\n");
    }
}

#[test]
fn if_missing_in_a_variable_applies_to_the_targets_that_variables_make() {
    let scene = Scene::empty();
    let latch = scene.latch("node_tags: {hooks: {remove: hooks}}");
    let run =
        latch.envs([("LATCH_RELEASE", "203.0.113.7"), ("LATCH_IF_MISSING", "skip")]).is_pending();
    assert_eq!([run.outcome("access"), run.outcome("hooks")], ["not_applicable", "pending"]);
}

#[test]
fn external_honours_the_log_keys_of_its_query() {
    let (scene, _) = Scene::with_web();
    let log = |key: &str, value: &str, code| {
        let query = json!({"service": "shop/web", key: value});
        scene.latch("").args("external").stdin(&query.to_string()).exits(code)
    };
    assert_eq!(log("log", "error", 0).stderr, "");
    log("log", "debug", 0).says("debug: list backend services");
    log("log", "loud", 2).says("loud");
    let lines = log("log_format", "json", 0).stderr;
    assert!(!lines.is_empty());
    for line in lines.lines() {
        let entry: Value = serde_json::from_str(line).unwrap_or_default();
        assert!(entry["severity"].is_string(), "{line}");
    }
}
