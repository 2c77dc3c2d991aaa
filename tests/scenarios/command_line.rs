//! The help, and how commands and flags are read.

use crate::support::*;

const COMMANDS: [&str; 8] =
    ["list", "plan", "apply", "wait", "external", "validate", "permissions", "schema"];

#[test]
fn each_command_has_its_own_help_with_an_example() {
    let scene = Scene::empty();
    let help = |words: &str| scene.bare().args(words).exits(0).stdout;
    insta::assert_snapshot!("overview", help("--help"));
    assert_eq!(help("help"), help("--help"));
    for command in COMMANDS {
        let text = help(&format!("{command} --help"));
        assert_eq!(text, help(&format!("help {command}")));
        let (_, example) = text.split_once("\nExample").unwrap();
        assert!(example.contains(&format!("gke-latch {command}")), "{text}");
        insta::assert_snapshot!(command, text);
    }
    assert!(scene.world().log.is_empty() && !scene.path("latch-outputs.json").exists());
}

#[test]
fn the_help_fits_the_terminal_and_no_example_is_broken_at_80_columns() {
    let scene = Scene::empty();
    for command in COMMANDS.into_iter().chain([""]) {
        let [narrow, usual, wide] = [60, 80, 100].map(|width| {
            let latch = scene.bare().on_a_terminal(width);
            let text = latch.args(&format!("help {command}")).exits(0).stdout;
            assert!(text.lines().all(|line| line.chars().count() <= width), "{text}");
            text
        });
        let examples = |text: &str| {
            let (_, rest) = text.split_once("\nExample").unwrap();
            Vec::from_iter(rest.lines().filter(|line| line.starts_with("  ")).map(str::to_owned))
        };
        assert!(!examples(&narrow).is_empty());
        assert_eq!(examples(&usual), examples(&wide));
    }
}

#[test]
fn the_version_is_printed_with_or_without_a_command() {
    let scene = Scene::empty();
    for words in ["--version", "-V", "plan --version"] {
        let expected = format!("gke-latch {}\n", env!("CARGO_PKG_VERSION"));
        assert_eq!(scene.bare().args(words).exits(0).stdout, expected);
    }
}

#[test]
fn flags_may_stand_on_either_side_of_the_command_or_without_one() {
    for words in [
        "--project shop --cluster prod --service shop/web --port 80",
        "--project shop --cluster prod --service shop/web --port 80 apply",
        "--project=shop --cluster prod apply --service shop/web --port 80",
        "apply --project shop --cluster prod --service shop/web --port 80",
    ] {
        let (scene, backend) = Scene::with_web();
        scene.bare().env("LATCH_IAP_MEMBERS", DEV).args(words).converges();
        scene.assert_granted_only(&[&backend]);
    }
}

#[test]
fn a_command_from_a_variable_takes_its_own_flags_and_a_value_is_never_a_command() {
    let (scene, backend) = Scene::with_web();
    let listed = scene.latch("").env("LATCH_COMMAND", "list").args("--format json").exits(0);
    assert!(listed.stdout.starts_with('[') && listed.stdout.contains(&backend.name));
    let role = scene.latch(GRANT).args("--for plan permissions").exits(0).stdout;
    assert!(role.contains("getIamPolicy") && !role.contains("setIamPolicy"), "{role}");
    scene.latch("").args("--service list").is_pending().says("default/list");
    scene.assert_writes(0);
}

#[test]
fn a_flag_that_takes_one_value_is_refused_if_given_twice() {
    let (scene, _) = Scene::with_web();
    for words in ["--cluster staging --cluster prod", "--cluster staging apply --cluster prod"] {
        scene.latch(GRANT).args(words).exits(2).says("--cluster").says("multiple times");
    }
    assert!(scene.world().log.is_empty());
}
