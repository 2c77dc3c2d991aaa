//! The GitHub Actions examples.

use serde_json::Value;
use simulator::{Cluster, Reply, Server, Site, Style};

use super::roles::{SMOKE, grant_as_set_up, grant_for_example};
use super::runner::Runner;
use super::stage::{Stage, finish, on_a_host};
use super::yaml::{blocks, blocks_in, list, load, parse, section};
use crate::helm;
use crate::support::*;
use crate::tools::{command, files_in, stand_in, stdout};

const PLAIN_COMMAND: &str = "examples/github-actions/plain-command.yml";
const CHECKSUM: &str = "vars.GKE_LATCH_SHA256";

/// A gh that has only a release of gke-latch. Returns the checksum of the release's archive.
fn stand_in_for_gh(scene: &Scene) -> String {
    std::os::unix::fs::symlink(BINARY, scene.path("gke-latch")).unwrap();
    let pack = "tar -czf gke-latch-Linux-x86_64.tar.gz gke-latch && sha256sum *.tar.gz";
    let sum = stdout(command("sh", "-c").arg(pack).current_dir(scene.path("")));
    let gh = r#"[ "$1 $2" = 'release download' ]
        while [ "$1" != --pattern ]; do shift; done
        if [ "$4" = - ]; then cat $2; else cp $2 "$4"; fi"#;
    stand_in(scene, "gh", gh);
    sum.split(' ').next().unwrap().to_owned()
}

fn check(file: &str) {
    println!("{file}");
    let stage = Stage::new();
    let checksum = stand_in_for_gh(&stage.scene);
    grant_for_example(&stage, "shop", file);
    let run = || {
        let _ = std::fs::remove_dir_all(stage.scene.path("temp"));
        let mut runner = Runner::new(&stage.scene);
        runner.context.insert(CHECKSUM.into(), checksum.clone());
        let succeeded = runner.run_workflow(&load(file));
        if !succeeded {
            println!("{}", runner.log);
        }
        succeeded
    };
    let closes_even_after_a_failure = || {
        stage.assert_answered_by(Server::PublicEndpoint);
        stage.assert_opened_and_closed();
        stage.break_the_deployment();
        assert!(!run());
        stage.assert_opened_and_closed();
    };
    match file.rsplit('/').next().unwrap() {
        "deploy-then-grant.yml" => {
            assert!(run());
            stage.assert_granted_and_audience_passed_on();
        }
        "open-deploy-close.yml" | "plain-command.yml" => {
            stage.serve_control_plane();
            assert!(run());
            closes_even_after_a_failure();
        }
        "helm-to-serving.yml" => check_helm_to_serving(&stage, file),
        "preview.yml" => check_preview(&stage),
        "nightly-drift.yml" => stage.assert_detects_drift(run),
        _ => panic!("say here what {file} must do"),
    }
}

fn check_helm_to_serving(stage: &Stage, file: &str) {
    let (scene, site) = (&stage.scene, Site::new(&stage.scene.prod, "shop/web", 80));
    let workflow = parse(&stage.read_with_site(file, "https://shop.example.com/", &site));
    helm::set_up(scene);
    helm::bring_up_once_installed(scene, &site);
    let mut runner = Runner::new(scene);
    assert!(runner.run_workflow(&workflow), "{}", runner.log);
    helm::assert_release_makes(scene, &site);
    let backend = scene.world().site_backend(&site);
    let world = scene.world();
    assert_eq!(world.accessors(&backend), [DEV.to_owned(), format!("serviceAccount:{SMOKE}")]);
    let last = world.log.iter().rfind(|one| one.server == Server::App).unwrap();
    assert!(last.status == Some(200) && !last.request.bearer().is_empty(), "no signed-in call");
}

const PREVIEW: &str = "examples/github-actions/preview.yml";
const PREVIEW_URL: &str = "https://${{ env.PREVIEW }}.preview.example.com/";

/// The previews' own project, and the site of request 7 in it.
fn set_up_previews(stage: &Stage) -> Site {
    let cluster = Cluster::new("shop-previews", "staging");
    stage.scene.world().add_cluster(&cluster);
    grant_for_example(stage, "shop-previews", PREVIEW);
    helm::set_up(&stage.scene);
    let mut site = Site::new(&cluster, "pr-7/web", 80);
    (site.host, site.style) = ("pr-7.preview.example.com".into(), Style::Gateway);
    site
}

/// A runner for an event of request 7, whose branch is in the repository `head`.
fn on_request<'a>(scene: &'a Scene, action: &str, head: &str) -> Runner<'a> {
    let mut runner = Runner::new(scene);
    for (name, value) in [
        ("repository", "shop/app"),
        ("event.number", "7"),
        ("event.action", action),
        ("event.pull_request.head.repo.full_name", head),
    ] {
        runner.context.insert(format!("github.{name}"), value.into());
    }
    runner
}

/// For a repository that stores no OAuth client.
fn without_a_client(mut runner: Runner<'_>) -> Runner<'_> {
    for name in ["vars.IAP_CLIENT_ID", "secrets.IAP_CLIENT_SECRET"] {
        runner.context.insert(name.into(), String::new());
    }
    runner
}

fn starts_on(workflow: &Value, event: &str, action: &str) -> bool {
    list(&workflow["on"][event]["types"]).contains(&action.into())
}

fn check_preview(stage: &Stage) {
    let (scene, site) = (&stage.scene, set_up_previews(stage));
    let workflow = parse(&stage.read_with_site(PREVIEW, PREVIEW_URL, &site));
    // As in a public repository, where GitHub blocks `pull_request_target`.
    let on = |action: &str| {
        assert!(starts_on(&workflow, "pull_request", action), "nothing runs on {action}");
        let mut runner = on_request(scene, action, "shop/app");
        assert!(runner.run_workflow(&workflow), "{}", runner.log);
    };
    // The same Service on another cluster is neither granted on nor waited for.
    let neighbour = Cluster::new("shop-previews", "other");
    scene.world().add_cluster(&neighbour);
    let twin = scene.world().add_gateway(&neighbour, "pr-7/web", 80, None);

    // A request that never had a preview.
    on("closed");
    scene.assert_writes(0);

    helm::bring_up_once_installed(scene, &site);
    on("opened");
    helm::assert_release_makes(scene, &site);
    let backend = scene.world().site_backend(&site);
    scene.assert_granted_only(&[&backend]);
    stage.assert_challenged();
    on("synchronize");

    helm::take_down_once_uninstalled(scene, &site);
    scene.write("calls", "");
    on("closed");
    helm::assert_taken_down(scene, &site);
    assert!(scene.read("calls").contains("delete namespace pr-7"));
    // Where `pull_request_target` is allowed, it starts a second clean-up.
    on("closed");
    scene.assert_writes(1);
    assert!(scene.world().backends.contains_key(&twin.path));
}

#[test]
fn a_preview_that_is_not_behind_iap_is_uninstalled() {
    let stage = Stage::new();
    let (scene, site) = (&stage.scene, set_up_previews(&stage));
    scene.world().add_site(&site, simulator::Stage::Serving);
    let backend = scene.world().site_backend(&site);
    scene.world().backend(&backend)["iap"]["enabled"] = false.into();
    let workflow = stage.read_with_site(PREVIEW, PREVIEW_URL, &site).replace("20m", "0");
    let mut runner = without_a_client(on_request(scene, "opened", "shop/app"));
    assert!(!runner.run_workflow(&parse(&workflow)));
    assert!(runner.log.contains("IAP"), "{}", runner.log);
    assert!(scene.read("calls").contains("helm upgrade") && !helm::is_installed(scene));
}

#[test]
fn a_preview_needs_no_oauth_client_but_half_of_one_is_refused() {
    let stage = Stage::new();
    let (scene, site) = (&stage.scene, set_up_previews(&stage));
    scene.world().add_site(&site, simulator::Stage::Serving);
    let workflow = parse(&stage.read_with_site(PREVIEW, PREVIEW_URL, &site));
    let mut runner = without_a_client(on_request(scene, "opened", "shop/app"));
    assert!(runner.run_workflow(&workflow), "{}", runner.log);
    helm::assert_release_makes(scene, &site);

    for (unset, advice) in [
        ("vars.IAP_CLIENT_ID", "Set gateway.clientID"),
        ("secrets.IAP_CLIENT_SECRET", "Set gateway.clientSecret"),
    ] {
        let mut runner = on_request(scene, "opened", "shop/app");
        runner.context.insert(unset.into(), String::new());
        assert!(!runner.run_workflow(&workflow) && runner.log.contains(advice), "{}", runner.log);
    }
}

#[test]
fn a_deploy_of_the_chart_that_ends_without_iap_fails() {
    let file = "examples/github-actions/helm-to-serving.yml";
    let stage = Stage::new();
    let (scene, site) = (&stage.scene, Site::new(&stage.scene.prod, "shop/web", 80));
    helm::set_up(scene);
    scene.world().add_site(&site, simulator::Stage::Serving);
    let backend = scene.world().site_backend(&site);
    scene.world().backend(&backend)["iap"]["enabled"] = false.into();
    let workflow = stage.read_with_site(file, "https://shop.example.com/", &site);
    let mut runner = Runner::new(scene);
    assert!(!runner.run_workflow(&parse(&workflow.replace("90m", "0"))));
    assert!(runner.log.contains("IAP is off"), "{}", runner.log);
}

#[test]
fn the_manuals_commands_remove_a_preview_that_a_conflict_left() {
    let stage = Stage::new();
    let (scene, site) = (&stage.scene, set_up_previews(&stage));
    scene.world().add_site(&site, simulator::Stage::Serving);
    let workflow = parse(&stage.read_with_site(PREVIEW, PREVIEW_URL, &site));
    assert!(on_request(scene, "opened", "shop/app").run_workflow(&workflow));

    helm::take_down_once_uninstalled(scene, &site);
    stand_in(scene, "gke-latch", &format!("exec {BINARY} \"$@\""));
    let commands = blocks_in(&section("docs/github-actions.md", "Previews"), "sh").concat();
    let shell = on_a_host(scene).program(&["/bin/sh", "-euc", &commands]).env("PATH", "bin");
    let run = finish(shell.spawn());
    assert_eq!(run.code, 0, "{}", run.stderr);
    helm::assert_taken_down(scene, &site);
    assert!(scene.read("calls").contains("delete namespace pr-7"));
}

#[test]
fn a_forks_request_is_skipped() {
    let stage = Stage::new();
    set_up_previews(&stage);
    for action in ["opened", "closed"] {
        assert!(on_request(&stage.scene, action, "stranger/app").run_workflow(&load(PREVIEW)));
    }
    assert!(stage.scene.read("calls").is_empty() && stage.scene.world().log.is_empty());
}

/// GitHub starts no `pull_request` workflow for a request that has a conflict.
#[test]
fn a_request_with_a_conflict_is_cleaned_up_without_its_code() {
    let workflow = load(PREVIEW);
    assert_eq!(list(&workflow["on"]["pull_request_target"]["types"]), ["closed"]);
    assert!(!workflow["jobs"]["close"].to_string().contains("checkout"));
}

/// The set-up binds each account to one environment, so a job that names none cannot sign in.
#[test]
fn every_job_has_an_environment_and_no_request_gets_productions() {
    for file in files_in("examples/github-actions") {
        let workflow = load(&file);
        let is_for_requests = workflow["on"].to_string().contains("pull_request");
        for job in workflow["jobs"].as_object().unwrap().values() {
            let environment = job["environment"].as_str().expect(&file);
            assert_eq!(environment == "preview", is_for_requests, "{file}");
        }
    }
}

#[test]
fn the_examples_run() {
    files_in("examples/github-actions").iter().for_each(|file| check(file));
}

#[test]
fn the_plain_command_releases_the_address_that_it_admitted() {
    let stage = Stage::new();
    stage.serve_control_plane();
    let checksum = stand_in_for_gh(&stage.scene);
    stage.scene.world().before(2, "/address", |world| {
        world.runner.lookup = Some(Reply::text(200, "203.0.113.8"));
    });
    let mut runner = Runner::new(&stage.scene);
    runner.context.insert(CHECKSUM.into(), checksum);
    assert!(runner.run_workflow(&load(PLAIN_COMMAND)), "{}", runner.log);
    stage.assert_opened_and_closed();
}

#[test]
fn the_plain_command_runs_no_download_without_the_right_checksum() {
    for checksum in ["0".repeat(64), String::new()] {
        let stage = Stage::new();
        stage.serve_control_plane();
        stand_in_for_gh(&stage.scene);
        let mut runner = Runner::new(&stage.scene);
        runner.context.insert(CHECKSUM.into(), checksum);
        assert!(!runner.run_workflow(&load(PLAIN_COMMAND)));
        assert!(runner.log.contains("sha256sum: "), "{}", runner.log);
        assert!(!stage.scene.path("temp/gke-latch").exists());
        assert!(stage.scene.world().log.is_empty());
    }
}

#[test]
fn the_dns_endpoint_serves_in_place_of_an_address() {
    let stage = Stage::new();
    stage.serve_control_plane();
    let file = "examples/github-actions/open-deploy-close.yml";
    grant_for_example(&stage, "shop", file);
    let workflow = parse(&read(file).replace("authorize: self", "dns_access: true"));
    let mut runner = Runner::new(&stage.scene);
    assert!(runner.run_workflow(&workflow), "{}", runner.log);
    stage.assert_answered_by(Server::DnsEndpoint);
    assert!(!stage.is_open());
}

#[test]
fn the_steps_to_paste_run_with_the_roles_of_the_set_up() {
    let stage = Stage::new();
    grant_as_set_up(&stage, &read("docs/github-actions.md"));
    let mut runner = Runner::new(&stage.scene);
    let steps = parse(&blocks("docs/github-actions.md", "yaml")[0]);
    assert!(runner.run_steps(&steps), "{}", runner.log);
    stage.scene.assert_granted_only(&[&stage.prod]);
}

#[test]
fn the_action_prints_a_role_before_anybody_has_signed_in() {
    let stage = Stage::new();
    stage.add_example_config();
    let mut runner = Runner::new(&stage.scene);
    assert!(runner.run_steps(&parse("[{uses: OWNER/NAME@v1.2.3, with: {command: permissions}}]")));
    assert!(runner.log.contains("- iap.webServices.setIamPolicy"), "{}", runner.log);
}
