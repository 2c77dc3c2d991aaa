use std::collections::BTreeSet;

use serde_json::Value;
use simulator::{Fault, Reply};

use crate::support::*;

const HOSTILE: &str = "no\n::add-mask::x\r\n##[error]y | <img src=x> [a](b) 100% \x1b[2J";

fn action(scene: &Scene) -> Latch<'_> {
    let files = [
        ("GITHUB_OUTPUT", "output"),
        ("GITHUB_STEP_SUMMARY", "summary"),
        ("GITHUB_STATE", "state"),
    ];
    scene.latch("").envs(files).env("GITHUB_ACTIONS", "true").args("--github-action")
}

#[test]
fn an_input_beats_a_variable_unless_it_is_left_out() {
    let (scene, backend) = Scene::with_web();
    let inputs = [
        ("INPUT_SERVICE", "shop/web"),
        ("LATCH_SERVICE", "shop/other"),
        ("INPUT_CLUSTER", "(unset)"),
        ("INPUT_PORT", ""),
        ("INPUT_IAP_MEMBERS", DEV),
    ];
    action(&scene).envs(inputs).exits(0);
    scene.assert_granted_only(&[&backend]);
    assert!(scene.read("output").contains(&format!("\nbackend_id={}\n", backend.id)));
    insta::assert_snapshot!(scene.read("summary"));
    // Another action's inputs mean nothing to a plain run.
    scene.latch("").env("INPUT_SERVICE", "shop/web").exits(2);
}

#[test]
fn the_action_declares_exactly_the_outputs_that_its_inputs_give() {
    let (scene, _) = Scene::with_web();
    scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
    let inputs = [
        ("INPUT_EXPORT_CUSTOM_ROUTES", "true"),
        ("INPUT_SERVICE", "shop/web"),
        ("INPUT_AUTHORIZE", "self"),
        ("INPUT_DNS_ACCESS", "true"),
    ];
    action(&scene).envs(inputs).exits(0);
    let output = scene.read("output");
    let given: BTreeSet<_> = output.lines().map(|line| line.split_once('=').unwrap().0).collect();
    let file: Value = serde_saphyr::from_str(&read("action.yml")).unwrap();
    let declared = file["outputs"].as_object().unwrap().keys().map(String::as_str);
    assert_eq!(given, declared.collect());
}

#[test]
fn googles_text_stays_text() {
    use_real_binary();
    let (scene, backend) = Scene::with_web();
    scene.world().backend(&backend)["securityPolicy"] = "x'\nPWNED=$(touch pwned)".into();
    scene.world().fault(":setIamPolicy", 1, Fault::Reply(Reply::invalid(HOSTILE)));
    let run = action(&scene).env("INPUT_CONFIG_YAML", GRANT).exits(1);
    let commands: Vec<_> =
        run.stderr.lines().filter(|line| line.trim_start().starts_with("::")).collect();
    assert!(
        commands.len() == 1
            && commands[0].starts_with("::error title=gke-latch::web:")
            && commands[0].contains("100%25")
    );
    assert!(!run.stderr.contains("##[") && !run.stderr.contains(['\r', '\x1b']));
    let summary = scene.read("summary");
    assert!(
        summary
            .lines()
            .filter(|line| line.starts_with('|'))
            .all(|row| row.matches('|').count() == 5)
            && !summary.contains(['<', '['])
    );
    assert!(!scene.read("output").contains("\nPWNED"));
    let sourced = scene
        .bare()
        .program(&["/bin/sh", "-c", ". ./latch-outputs.env; printf %s \"$WEB_SECURITY_POLICY\""])
        .exits(0);
    assert_eq!(sourced.stdout, run.output("web_security_policy"));
}

#[test]
fn the_post_step_releases_what_was_authorized_and_nothing_else() {
    use_real_binary();
    let scene = Scene::new();
    scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
    let config = "authorized_networks: \
                  {vpn: {add: [192.0.2.0/24, {cidr: 192.0.3.0/24, expires_after: 2h}]}}\n\
                  node_tags: {t: {add: a}}";
    let main = action(&scene)
        .envs([("INPUT_AUTHORIZE", "203.0.113.7, 198.51.100.0/24"), ("INPUT_CONFIG_YAML", config)]);
    scene.world().fault("nodePools", 1, Fault::Reply(Reply::invalid("No.")));
    main.exits(1);
    assert_eq!(scene.world().authorized(&scene.prod).len(), 4);

    let outputs = || {
        ["latch-outputs.json", "latch-outputs.env", "output", "summary"]
            .map(|name| scene.read(name))
    };
    let before = outputs();
    main.post_step().exits(0).says("config: the main step's").never_says("LATCH_CONFIG_YAML");
    assert_eq!(
        Vec::from_iter(scene.world().authorized(&scene.prod).into_keys()),
        ["192.0.2.0/24", "198.51.100.0/24"]
    );
    assert!(scene.world().pool_tags(&scene.prod, "nodes").is_empty());
    assert_eq!(outputs(), before);
}

#[test]
fn the_post_step_does_nothing_after_a_plan_a_mistake_or_an_opt_out() {
    use_real_binary();
    for (input, value, code) in [
        ("INPUT_COMMAND", "plan", 4),
        ("INPUT_TIMEOUT", "soon", 2),
        ("INPUT_POST_RELEASE", "false", 0),
    ] {
        let scene = Scene::new();
        scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
        let main = action(&scene).envs([("INPUT_AUTHORIZE", "203.0.113.7"), (input, value)]);
        main.exits(code);
        let requests = scene.world().log.len();
        main.post_step().exits(0).says("nothing to release");
        assert_eq!(scene.world().log.len(), requests);
    }
}

#[test]
fn cloud_build_gets_the_outputs_document() {
    let (scene, _) = Scene::with_web();
    let run = scene.latch(GRANT).env("BUILDER_OUTPUT", "builder").exits(0);
    assert_eq!(serde_json::from_str::<Value>(&scene.read("builder/output")).unwrap(), run.json);
}

#[test]
fn on_cloud_run_every_line_is_one_object() {
    let (scene, _) = Scene::with_web();
    scene.world().fault(":setIamPolicy", 1, Fault::Reply(Reply::invalid(HOSTILE)));
    let latch = scene.latch(GRANT).env("CLOUD_RUN_JOB", "latch");
    let runs = [
        latch.exits(1),
        latch.clone().env("LATCH_CONFIG_YAML", "a: b").exits(2),
        latch.clone().args("--nonsense").exits(2),
    ];
    for run in runs {
        let lines: Vec<Value> =
            run.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(
            lines.iter().all(|line| line["message"].is_string() && line["severity"].is_string())
        );
        assert_eq!(lines.iter().filter(|line| line["severity"] == "ERROR").count(), 1);
    }
    assert_eq!(latch.env("LATCH_LOG", "warning").exits(0).stderr, "");
}
