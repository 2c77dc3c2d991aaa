//! The Action's post step, which gets the job's final environment and the main step's state.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;
use simulator::{Cluster, Fault, Reply, STATIC_TOKEN};

use crate::support::access::{access, lookups, minutes_left, ranges, with_office};
use crate::support::gcloud_login::{OPERATOR, gcloud_does, on_a_laptop};
use crate::support::*;

const DEPLOYER: &str = "deployer@shop.iam.gserviceaccount.com";
const OTHER: &str = "other@shop.iam.gserviceaccount.com";
const TOKEN: &str = "CLOUDSDK_AUTH_ACCESS_TOKEN";
const TOKEN_FILE: &str = "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE";
const FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const IMPERSONATE: &str = "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT";

/// Outside the workspace. A runner mounts it, and the same home, in every container of a job.
const FILE_COMMANDS: &str = "file_commands";

fn main_step(scene: &Scene) -> Latch<'_> {
    for folder in ["home", FILE_COMMANDS] {
        fs::create_dir_all(scene.path(folder)).unwrap();
    }
    scene.latch("").args("--github-action").envs([
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_OUTPUT", "output"),
        ("GITHUB_STATE", "file_commands/state"),
        ("HOME", scene.path("home").to_str().unwrap()),
        ("INPUT_AUTHORIZE", "self"),
        ("GITHUB_RUN_ID", "1"),
        ("RUNNER_NAME", "first"),
    ])
}

/// Another job of the same run, behind the same address.
fn second_job(scene: &Scene) -> Latch<'_> {
    main_step(scene).envs([("RUNNER_NAME", "second"), ("GITHUB_STATE", "file_commands/second")])
}

fn entry_name(scene: &Scene) -> String {
    scene.world().authorized(&scene.prod)[RUNNER].clone()
}

/// What google-github-actions/auth leaves in the workspace.
fn sign_in(scene: &Scene, name: &str, account: &str) -> String {
    let mut file = scene.world().github_credentials();
    file["service_account_impersonation_url"] = scene.world().impersonation_url(account).into();
    scene.write(name, file.to_string())
}

fn files_with_secrets(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files_with_secrets(&path));
        } else if fs::read_to_string(&path).unwrap().contains("s3cret") {
            found.push(path);
        }
    }
    found
}

#[track_caller]
fn assert_opened_and_closed_by(scene: &Scene, identity: &str) {
    assert_eq!(ranges(scene), [OFFICE]);
    let world = scene.world();
    let writers = world.writes().into_iter().map(|write| world.tokens.identity(write));
    assert_eq!(writers.collect::<Vec<_>>(), [identity, identity]);
}

#[test]
fn it_releases_the_very_address_that_self_was() {
    use_real_binary();
    let scene = with_office();
    let main = main_step(&scene);
    main.exits(0);
    assert!(scene.read("output").contains(&format!("access_self={RUNNER}\n")));
    // By now the runner has the address that another job was admitted by.
    scene.world().runner.address = [203, 0, 113, 8].into();
    scene.world().authorize(&scene.prod, "203.0.113.8/32", "gke-latch-expires-29990101T000000Z");
    main.post_step().exits(0).says("203.0.113.7");
    assert_eq!(ranges(&scene), [OFFICE, "203.0.113.8/32"]);
    assert_eq!(lookups(&scene), 1);
}

#[test]
fn it_releases_what_a_killed_main_step_was_adding() {
    use_real_binary();
    let scene = with_office();
    scene.world().quirks.operation_time = Duration::from_secs(3600);
    let main = main_step(&scene);
    let killed = main.spawn();
    scene.eventually("the add", || !scene.world().operations.is_empty());
    drop(killed);
    let mut running = main.post_step().spawn();
    running.wait_for("is still running");
    scene.world().quirks.operation_time = Duration::ZERO;
    scene.world().settle();
    running.exits(0);
    assert_opened_and_closed_by(&scene, "static");
}

#[test]
fn after_a_failed_lookup_it_has_nothing_to_release() {
    use_real_binary();
    let scene = with_office();
    scene.world().runner.lookup = Some(Reply::text(200, "10.0.0.1"));
    let main = main_step(&scene);
    main.exits(1);
    let requests = scene.world().log.len();
    main.post_step().exits(0).says("nothing to release");
    assert_eq!(scene.world().log.len(), requests);
}

#[test]
fn it_keeps_the_main_steps_file_whatever_later_steps_did() {
    use_real_binary();
    for later in ["repointed", "deleted", "overwritten", "token", "impersonation", "unset"] {
        let scene = with_office();
        let file = sign_in(&scene, "gha-creds-1.json", DEPLOYER);
        let main = main_step(&scene).without(TOKEN).env(FILE, &file);
        main.exits(0);
        let post = main.post_step();
        let post = match later {
            "repointed" => post.env(FILE, &sign_in(&scene, "gha-creds-2.json", OTHER)),
            "deleted" => {
                fs::remove_file(&file).unwrap();
                post.env(FILE, "gha-creds-2.json")
            }
            "overwritten" => post.env(FILE, &sign_in(&scene, "gha-creds-1.json", OTHER)),
            "token" => post.env(TOKEN, STATIC_TOKEN),
            "impersonation" => post.env(IMPERSONATE, OTHER),
            _ => post.without(FILE),
        };
        let run = post.exits(0);
        let mut warnings = run.stderr.lines().filter(|line| line.contains("::warning"));
        assert!(warnings.all(|it| it.contains("google_cloud_access")), "{later}: {}", run.stderr);
        assert_opened_and_closed_by(&scene, DEPLOYER);
    }
}

#[test]
fn it_keeps_the_main_steps_token_impersonation_or_metadata_server() {
    use_real_binary();
    for identity in ["static", DEPLOYER, "metadata"] {
        let scene = with_office();
        let main = match identity {
            "static" => main_step(&scene),
            DEPLOYER => main_step(&scene).env(IMPERSONATE, DEPLOYER),
            _ => main_step(&scene).without(TOKEN),
        };
        main.exits(0);
        let login = scene.world().user_login().to_string();
        scene.write("home/.config/gcloud/application_default_credentials.json", login);
        let later = [
            (TOKEN, "ya29.s3cret-of-a-later-step"),
            (FILE, &sign_in(&scene, "gha-creds-2.json", OTHER)),
            ("GOOGLE_CLOUD_QUOTA_PROJECT", "elsewhere"),
        ];
        main.post_step().without(IMPERSONATE).envs(later).exits(0);
        assert_opened_and_closed_by(&scene, identity);
        assert_eq!(scene.world().writes()[1].header("x-goog-user-project"), "");
    }
}

#[test]
fn it_keeps_the_main_steps_project_and_ignores_later_settings() {
    use_real_binary();
    let scene = with_office();
    let namesake = Cluster::new("elsewhere", "prod");
    scene.world().add_cluster(&namesake);
    scene.world().authorize(&namesake, RUNNER, "gke-latch-expires-29990101T000000Z");
    let main = main_step(&scene).without("LATCH_PROJECT").env("GOOGLE_CLOUD_PROJECT", "shop");
    main.exits(0);
    let later = [
        ("GOOGLE_CLOUD_PROJECT", "elsewhere"),
        ("CLOUDSDK_CORE_PROJECT", "elsewhere"),
        ("LATCH_PROJECT", "elsewhere"),
        ("LATCH_CLUSTER", "staging"),
        ("LATCH_COMMAND", "plan"),
        ("LATCH_DNS_ACCESS", "true"),
        ("LATCH_TIMEOUT", "soon"),
        ("LATCH_POLL_INTERVAL", "often"),
    ];
    main.post_step().envs(later).exits(0);
    assert_opened_and_closed_by(&scene, "static");
    assert!(scene.world().authorized(&namesake).contains_key(RUNNER));
}

#[test]
fn no_secret_is_in_the_state_and_no_copy_outlives_the_job() {
    use_real_binary();
    for from_file in [true, false] {
        let scene = with_office();
        let mut main = main_step(&scene);
        let file = sign_in(&scene, "gha-creds-1.json", DEPLOYER);
        if from_file {
            main = main.without(TOKEN).env(FILE, &file);
        }
        main.exits(0);
        fs::remove_file(file).unwrap();
        // Later steps upload the workspace, and anybody who debugs the job sees the state.
        for copy in files_with_secrets(&scene.path("")) {
            let folder = copy.parent().unwrap();
            assert_eq!(folder.parent(), Some(&*scene.path(FILE_COMMANDS)), "{copy:?}");
            assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o077, 0);
        }
        if from_file {
            scene.deny("container.clusters.update");
        }
        main.post_step().exits(i32::from(from_file));
        assert_eq!(files_with_secrets(&scene.path("")), [] as [PathBuf; 0]);
    }
}

#[test]
fn with_nothing_to_release_no_credentials_are_copied() {
    for (input, value, code) in [("INPUT_COMMAND", "plan", 4), ("INPUT_POST_RELEASE", "false", 0)] {
        let scene = with_office();
        main_step(&scene).env(input, value).exits(code);
        assert_eq!(files_with_secrets(&scene.path("")), [] as [PathBuf; 0]);
    }
}

#[test]
fn without_a_home_it_still_uses_the_main_steps_file_and_leaves_no_copy() {
    use_real_binary();
    let scene = with_office();
    let file = sign_in(&scene, "gha-creds-1.json", DEPLOYER);
    let main = main_step(&scene).without("HOME").without(TOKEN).env(FILE, &file);
    main.exits(0);
    main.post_step().env(FILE, &sign_in(&scene, "gha-creds-2.json", OTHER)).exits(0);
    assert_eq!(files_with_secrets(&scene.path(FILE_COMMANDS)), [] as [PathBuf; 0]);
    assert_opened_and_closed_by(&scene, DEPLOYER);
}

#[test]
fn it_succeeds_if_the_cluster_is_gone_or_going() {
    use_real_binary();
    for (is_gone, location) in [(true, ""), (true, "europe-west1"), (false, "")] {
        let scene = with_office();
        let main = main_step(&scene).env("INPUT_LOCATION", location);
        main.exits(0);
        scene.world().quirks.operation_time = Duration::from_secs(3600);
        scene.world().start_deleting_cluster(&scene.prod);
        if is_gone {
            scene.world().settle();
        }
        let run = main.post_step().exits(0).says("prod");
        assert!(!run.stderr.contains("::error"), "{}", run.stderr);
        scene.assert_writes(1);
    }
}

#[test]
fn its_deadline_is_four_minutes_whatever_the_timeout_was() {
    use_real_binary();
    for timeout in ["", "0", "1m", "2h"] {
        let scene = with_office();
        let main = main_step(&scene).env("INPUT_TIMEOUT", timeout);
        main.exits(0);
        scene.world().quirks.operation_time = Duration::from_secs(3600);
        scene.world().start_cluster_operation(&scene.prod.path(), "UPGRADE_MASTER", |_| ());
        scene.world().quirks.operation_time = Duration::ZERO;
        let mut running = main.post_step().spawn();
        running.wait_for("operation");
        scene.world().settle();
        running.exits(0).says("up to 4m");
        assert_eq!(ranges(&scene), [OFFICE]);
    }
}

#[test]
fn after_a_main_step_that_never_started_it_does_nothing() {
    use_real_binary();
    let scene = with_office();
    main_step(&scene).env("INPUT_DNS_ACCESS", "true").post_step().exits(0);
    assert!(scene.world().log.is_empty() && !scene.path("latch-outputs.json").exists());
}

#[test]
fn an_entry_that_was_there_before_the_job_stays_even_if_the_job_renews_it() {
    use_real_binary();
    for (lasts, minutes) in [("8h", 480), ("10m", 60)] {
        let scene = with_office();
        let entry = format!("add: {{cidr: {RUNNER}, name: contractor, expires_after: {lasts}}}");
        access(&scene, &entry).exits(0);
        let main = main_step(&scene);
        main.exits(0);
        main.post_step().exits(0);
        assert!(entry_name(&scene).ends_with("Z-contractor"));
        assert_eq!(minutes_left(&scene), minutes);
    }
}

#[test]
fn an_entry_that_two_jobs_share_is_left_to_expire() {
    use_real_binary();
    let scene = with_office();
    let jobs = [main_step(&scene), second_job(&scene)];
    jobs.iter().for_each(|job| drop(job.exits(0)));
    for job in &jobs {
        job.post_step().exits(0);
        assert_eq!(minutes_left(&scene), 60);
    }
    scene.world().quirks.clock_offset_seconds = 66 * 60;
    access(&scene, "").exits(0);
    assert_eq!(ranges(&scene), [OFFICE]);
}

#[test]
fn a_plain_run_shares_an_entry_too_and_keeps_its_name_and_its_later_expiry() {
    use_real_binary();
    let scene = with_office();
    let config = "authorized_networks: {a: {add: {cidr: self, name: my-ci, expires_after: 3h}}}";
    let main = main_step(&scene).without("INPUT_AUTHORIZE").env("INPUT_CONFIG_YAML", config);
    main.converges();
    let name = entry_name(&scene);
    assert!(name.contains("Z-job") && name.ends_with("-my-ci"), "{name}");
    access(&scene, "add: self").converges();
    main.post_step().exits(0);
    assert!(entry_name(&scene).ends_with("Z-my-ci"));
    assert_eq!(minutes_left(&scene), 180);
}

#[test]
fn a_job_that_asks_while_the_post_step_writes_is_not_cut_off() {
    use_real_binary();
    let scene = with_office();
    let main = main_step(&scene);
    main.exits(0);
    let prod = scene.prod.clone();
    scene.world().on_request(move |world, request| {
        if request.is_write() {
            let shared = "gke-latch-expires-29990101T000000Z";
            let blocks = json!([{"cidrBlock": RUNNER, "displayName": shared}]);
            let list = json!({"enabled": true, "cidrBlocks": blocks});
            world.store_authorized_networks(&prod.path(), list);
        }
        None
    });
    main.post_step().exits(0);
    assert_eq!(ranges(&scene), [RUNNER]);
}

#[test]
fn an_entry_stays_the_jobs_own_through_its_later_steps_and_a_long_expired_one_is_taken_over() {
    use_real_binary();
    let scene = with_office();
    scene.world().authorize(&scene.prod, RUNNER, "gke-latch-expires-20200101T000000Z");
    let first = main_step(&scene);
    first.exits(0);
    scene.world().quirks.clock_offset_seconds = 40 * 60;
    first.clone().env("GITHUB_STATE", "file_commands/later").exits(0);
    assert_eq!(minutes_left(&scene), 60);
    // Not even an expired entry is the post step's, if it is somebody else's.
    scene.world().authorize(&scene.prod, "192.0.2.1/32", "gke-latch-expires-20200101T000000Z");
    first.post_step().exits(0);
    assert_eq!(ranges(&scene), ["192.0.2.1/32", OFFICE]);
}

#[test]
fn it_goes_to_each_cluster_where_it_was_found_whatever_a_listing_says() {
    use_real_binary();
    let scene = with_office();
    let staging = scene.add_staging();
    scene.world().authorize(&staging, OFFICE, "office");
    let config = "authorized_networks: {a: {cluster: staging, add: self}}";
    let main = main_step(&scene).env("INPUT_CONFIG_YAML", config);
    main.exits(0);
    let nothing = Fault::Reply(Reply::json(200, &json!({})));
    scene.world().fault("locations/-/clusters", usize::MAX, nothing);
    main.post_step().exits(0);
    assert_eq!(ranges(&scene), [OFFICE]);
    assert!(!scene.world().authorized(&staging).contains_key(RUNNER));
}

#[test]
fn it_keeps_the_file_that_any_variable_named() {
    use_real_binary();
    for name in ["GOOGLE_CREDENTIALS", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", TOKEN_FILE] {
        let scene = with_office();
        let (file, identity) = match name {
            TOKEN_FILE => (scene.write("token", STATIC_TOKEN), "static"),
            _ => (sign_in(&scene, "gha-creds-1.json", DEPLOYER), DEPLOYER),
        };
        let main = main_step(&scene).without(TOKEN).env(name, &file);
        main.exits(0);
        fs::remove_file(file).unwrap();
        main.post_step().env(FILE, &sign_in(&scene, "gha-creds-2.json", OTHER)).exits(0);
        assert_opened_and_closed_by(&scene, identity);
    }
}

#[test]
fn without_the_main_steps_credentials_it_fails_and_uses_no_others() {
    use_real_binary();
    let scene = with_office();
    let main = main_step(&scene);
    main.exits(0);
    let post = main.post_step();
    fs::remove_dir_all(&post.env["STATE_identity"]).unwrap();
    let requests = scene.world().log.len();
    post.exits(1).says("`release`");
    assert_eq!(scene.world().log.len(), requests);
}

#[test]
fn a_main_step_that_cannot_save_its_state_admits_nobody() {
    let scene = with_office();
    main_step(&scene).env("GITHUB_STATE", "missing/state").exits(1).says("post_release: false");
    scene.assert_writes(0);
}

#[test]
fn a_name_that_would_read_as_a_tag_is_refused() {
    let scene = with_office();
    access(&scene, "add: {cidr: self, name: job0123456789ab-ci}").exits(2).says("tag");
    assert!(scene.world().log.is_empty());
}

fn saved_variables(main: &Latch) -> BTreeMap<String, String> {
    let path = Path::new(&main.post_step().env["STATE_identity"]).join("variables.json");
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn only_the_variables_that_are_read_are_saved() {
    use_real_binary();
    let unread = [
        "GOOGLE_CLIENT_SECRET",
        "GOOGLE_MAPS_API_KEY",
        "GCLOUD_SERVICE_KEY",
        "CLOUDSDK_PROXY_PASSWORD",
        "SSL_CERT_KEY",
        "NPM_CONFIG_PROXY",
        // A source of credentials, but not the first.
        "GOOGLE_CLOUD_KEYFILE_JSON",
    ];
    let read = [
        ("GOOGLE_CLOUD_PROJECT", "shop"),
        ("GOOGLE_CLOUD_QUOTA_PROJECT", "billing"),
        (IMPERSONATE, DEPLOYER),
        ("no_proxy", "127.0.0.1"),
        ("SSL_CERT_DIR", "certificates"),
    ];
    for holder in [TOKEN, FILE, "GOOGLE_CREDENTIALS"] {
        let scene = with_office();
        let value = match holder {
            TOKEN => STATIC_TOKEN.to_owned(),
            FILE => sign_in(&scene, "gha-creds-1.json", DEPLOYER),
            _ => scene.world().user_login().to_string(),
        };
        let main = main_step(&scene).without(TOKEN).env(holder, &value).envs(read);
        let main = main.envs(unread.map(|name| (name, "{s3cret of another tool}")));
        main.exits(0);

        let mut saved = saved_variables(&main);
        saved.retain(|name, _| !name.starts_with("CLOUDSDK_API_ENDPOINT_OVERRIDES_"));
        let mut expected =
            [&read.map(|(name, _)| name)[..], &[holder, "GCE_METADATA_HOST"]].concat();
        expected.sort();
        assert_eq!(Vec::from_iter(saved.keys()), expected);
        for file in files_with_secrets(&scene.path("")) {
            assert!(!fs::read_to_string(&file).unwrap().contains("another tool"), "{file:?}");
        }
        main.post_step().exits(0);
        assert_opened_and_closed_by(&scene, DEPLOYER);
        assert_eq!(scene.world().writes()[1].header("x-goog-user-project"), "billing");
    }
}

#[test]
fn it_closes_what_a_flag_opened() {
    use_real_binary();
    let scene = with_office();
    let main = main_step(&scene).without("INPUT_AUTHORIZE");
    let main = main.args("apply --authorize self --authorize 192.0.2.1");
    main.exits(0);
    assert_eq!(ranges(&scene), ["192.0.2.1/32", OFFICE, RUNNER]);
    main.post_step().exits(0);
    assert_opened_and_closed_by(&scene, "static");
}

#[test]
fn it_keeps_gclouds_account_whoever_signs_in_later() {
    use_real_binary();
    let scene = with_office();
    // As the real one does, it prefers the account in its variable to the active one.
    let activate = |active: &str| {
        let [own, other] = [OPERATOR, OTHER].map(|account| scene.world().gcloud_answer(account));
        let script = format!(
            "case ${{CLOUDSDK_CORE_ACCOUNT:-{active}}} in {OPERATOR}) echo '{own}';; \
             *) echo '{other}';; esac"
        );
        gcloud_does(&scene, &script);
    };
    activate(OPERATOR);
    let main = on_a_laptop(&scene, main_step(&scene)).env("GOOGLE_CLIENT_SECRET", "s3cret");
    main.exits(0);
    assert!(!saved_variables(&main).contains_key("GOOGLE_CLIENT_SECRET"));
    activate(OTHER);
    let login = scene.world().user_login().to_string();
    scene.write("home/.config/gcloud/application_default_credentials.json", login);
    main.post_step().without("PATH").env("CLOUDSDK_CORE_ACCOUNT", OTHER).exits(0);
    assert_opened_and_closed_by(&scene, OPERATOR);
}

#[test]
fn it_ignores_a_credentials_file_that_gcloud_is_given_later() {
    use_real_binary();
    for variable in ["CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE"] {
        let scene = with_office();
        // As the real one does, it prefers such a file to any account, and it prefers a variable,
        // even an empty one, to its stored setting.
        let store_setting = |file: &str| {
            let [own, other] = [OPERATOR, OTHER].map(|it| scene.world().gcloud_answer(it));
            let script = format!(
                "case ${{{variable}-{file}}} in '') echo '{own}';; *) echo '{other}';; esac"
            );
            gcloud_does(&scene, &script);
        };
        store_setting("");
        let main = on_a_laptop(&scene, main_step(&scene));
        main.exits(0);
        store_setting("other.json");
        main.post_step().exits(0);
        assert_opened_and_closed_by(&scene, OPERATOR);
    }
}
