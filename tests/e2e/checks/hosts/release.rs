//! The script that pins the image, and the release workflow on a real git repository.

use serde_json::json;

use super::linters::lint_action;
use super::runner::Runner;
use super::yaml::{blocks, load, parse};
use crate::support::*;
use crate::tools::*;

const SCRIPT: &str = ".github/scripts/pin-image";
const WORKFLOW: &str = ".github/workflows/release.yml";
const MUSL_BINARY: &str = "target/x86_64-unknown-linux-musl/release/gke-latch";
const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));

fn digest() -> String {
    format!("sha256:{}", "0123456789abcdef".repeat(4))
}

fn image() -> String {
    format!("registry.example/owner/gke-latch@{}", digest())
}

fn pin<'a>(scene: &'a Scene, image: &str) -> Latch<'a> {
    let script = in_repository(SCRIPT);
    let words = [script.to_str().unwrap(), "action.yml", image];
    scene.bare().program(&words).env("PATH", "/usr/bin:/bin")
}

#[test]
fn pinning_changes_the_image_alone_and_passes_the_linters() {
    let scene = Scene::empty();
    let file = scene.write("action.yml", read("action.yml"));
    pin(&scene, &image()).exits(0);
    let line = format!("  image: docker://{}\n", image());
    assert_eq!(
        scene.read("action.yml"),
        read("action.yml").replace("  image: Dockerfile\n", &line)
    );
    assert_eq!(parse(&scene.read("action.yml"))["runs"]["image"], format!("docker://{}", image()));
    lint_action(&file);
}

#[test]
fn pinning_refuses_anything_but_a_digest() {
    let scene = Scene::empty();
    scene.write("action.yml", read("action.yml"));
    let good = image();
    for bad in [
        "",
        "registry.example/owner/gke-latch:v1.2.3",
        "registry.example/owner/gke-latch@",
        "registry.example/owner/gke-latch@null",
        &good[..good.len() - 1],
        &format!("{good}0"),
        &format!("{good}\n  entrypoint: /other"),
        &format!("docker://{good}"),
        &format!("gke-latch@{}", digest()),
        &good.replace("owner", "Owner"),
        &good.replace("abcdef", "ABCDEF"),
        &good.replace("sha256", "sha512"),
    ] {
        pin(&scene, bad).exits(1).says("64 hex digits");
        assert_eq!(scene.read("action.yml"), read("action.yml"), "{bad}");
    }
}

#[test]
fn pinning_refuses_a_file_of_another_shape() {
    let scene = Scene::empty();
    pin(&scene, &image()).exits(1).says("is not a file");
    let action = read("action.yml");
    for bad in [
        String::new(),
        action.replace("image: Dockerfile", &format!("image: docker://{}", image())),
        action.replace("image: Dockerfile", "image: docker/Dockerfile"),
        action.replace("image: Dockerfile", "image: Dockerfile\n  image: Dockerfile"),
        action.replace("using: docker", "using: composite"),
        action.replace("\nruns:", "\nother:"),
        action.replace('\n', "\r\n"),
        "runs: {using: docker, image: Dockerfile}\n".to_owned(),
    ] {
        scene.write("action.yml", &bad);
        pin(&scene, &image()).exits(1).says("under 'runs:'");
        assert_eq!(scene.read("action.yml"), bad);
    }
}

/// The command for the Cargo that built this check, in a step that has a home of its own.
fn real_cargo() -> String {
    let home = std::env::home_dir().unwrap().join(".cargo");
    let home = std::env::var_os("CARGO_HOME").map_or(home, Into::into);
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    let (home, rustc) = (home.display(), rustc.display());
    format!("env CARGO_HOME={home} RUSTC={rustc} CARGO_NET_OFFLINE=true {}", env!("CARGO"))
}

/// The manual's block of commands that has these words.
fn manuals_commands(words: &str) -> String {
    let pages = ["docs/github-actions.md", "CONTRIBUTING.md"].map(|page| blocks(page, "sh"));
    pages.concat().into_iter().find(|block| block.contains(words)).unwrap()
}

/// A checkout with a remote of its own, and stand-ins for whatever would build or publish.
struct Repository {
    scene: Scene,
    main: String,
}

impl Repository {
    fn new() -> Self {
        debian("git jq");
        let scene = Scene::empty();
        let files = stdout(&mut command("git", "ls-files --cached --others --exclude-standard"));
        let files = Vec::from_iter(files.lines().filter(|file| in_repository(file).is_file()));
        stdout(command("cp", "--archive --parents").args(&files).arg(scene.path("")));
        stand_in(&scene, "rustup", "");
        stand_in(&scene, "sudo", "");
        let gh = r#"echo gh "$@" >> calls
            if [ "$1 $2" = 'release download' ]; then
              while [ "$1" != --pattern ]; do shift; done
              cat $2
            fi"#;
        stand_in(&scene, "gh", gh);
        // The real Cargo reads and writes the lock file. A script plays the binary that it builds.
        let cargo = format!(
            r#"echo cargo "$@" "${{BINARY_UNDER_TEST-}}" >> calls
            case $1 in
              metadata) exec {cargo} "$@" --filter-platform host-tuple ;;
              update) exec {cargo} "$@" ;;
              build)
                mkdir -p target/$4/release
                version=$({cargo} pkgid -p gke-latch | sed 's/.*[#@]//')
                echo "echo gke-latch $version" > target/$4/release/gke-latch
                chmod +x target/$4/release/gke-latch ;;
            esac"#,
            cargo = real_cargo()
        );
        stand_in(&scene, "cargo", &cargo);
        let docker = format!(
            r#"echo docker "$@" >> calls
            case "$*" in
              login*) cat > logged-in ;;
              logout*) rm logged-in ;;
              run*@sha256:*) [ ! -e private ] || [ -e logged-in ] ;;
              *inspect*) echo '{{"digest": "{}"}}' ;;
            esac"#,
            digest()
        );
        stand_in(&scene, "docker", &docker);
        let mut repository = Self { scene, main: String::new() };
        for words in [
            "init --bare --initial-branch main remote",
            "init --initial-branch main",
            "remote add origin remote",
            &format!("add {}", files.join(" ")),
            "-c user.name=test -c user.email=test@example.com commit --message Main",
            "push origin main",
        ] {
            repository.git(words);
        }
        repository.main = repository.git("rev-parse main");
        repository
    }

    fn git(&self, words: &str) -> String {
        self.scene.bare().program(&["/usr/bin/git"]).args(words).exits(0).stdout.trim().to_owned()
    }

    fn remote(&self, words: &str) -> String {
        self.git(&format!("--git-dir remote {words}"))
    }

    fn check_out_again(&self) {
        self.git("checkout --force main");
        self.git("fetch --force --tags origin");
        self.scene.write("calls", "");
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        let mut runner = self.runner(true);
        assert!(runner.run_steps(&json!([{"run": script}])), "{}", runner.log);
        runner.log
    }

    /// Commits a version, as the manual says to.
    fn raise_to(&self, version: &str) {
        self.check_out_again();
        self.run(&manuals_commands("cargo update").replace("1.2.3", version));
        let log = self.scene.read("CHANGELOG.md");
        let section = format!("\n## {version}\n\nNews of {version}.\n\n## ");
        self.scene.write("CHANGELOG.md", log.replacen("\n## ", &section, 1));
        self.git("-c user.name=test -c user.email=test@example.com commit --all --message Raise");
    }

    /// The log of a release, which must end as `succeeds` says.
    #[track_caller]
    fn release(&self, succeeds: bool) -> String {
        let mut runner = self.runner(true);
        assert_eq!(runner.run_workflow(&load(WORKFLOW)), succeeds, "{}", runner.log);
        runner.log
    }

    fn runner(&self, pin_image: bool) -> Runner<'_> {
        let mut runner = Runner::new(&self.scene);
        for (name, value) in [
            ("token", "token"),
            ("repository", "Owner/GKE-Latch"),
            ("run_id", "7"),
            ("actor", "owner"),
            ("server_url", "https://github.example"),
        ] {
            runner.context.insert(format!("github.{name}"), value.into());
            runner.env.insert(format!("GITHUB_{}", name.to_uppercase()), value.into());
        }
        runner.context.insert("inputs.pin_image".into(), pin_image.to_string());
        runner.context.insert("inputs.attest".into(), "true".into());
        runner
    }
}

#[test]
fn a_release_tags_a_pinned_commit_once_and_leaves_main_alone() {
    let workflow = load(WORKFLOW);
    let events: Vec<_> = workflow["on"].as_object().unwrap().keys().collect();
    assert_eq!(events, ["workflow_dispatch"], "its own tag must not start it");

    let repository = Repository::new();
    let mut runner = repository.runner(true);
    assert!(runner.run_workflow(&workflow), "{}", runner.log);
    let image = &runner.context["needs.version.outputs.image"].clone();
    let tagged = parse(&repository.remote(&format!("show {TAG}:action.yml")));
    assert_eq!(tagged["runs"]["image"], format!("docker://{image}@{}", digest()));
    assert!(image.ends_with("/owner/gke-latch"));
    assert_eq!(repository.remote(&format!("diff --name-only main {TAG}")), "action.yml");
    assert_eq!(repository.remote(&format!("rev-parse {TAG}^")), repository.main);
    assert_eq!(repository.remote("rev-parse --branches"), repository.main);
    let calls = repository.scene.read("calls");
    for call in [
        format!("create --tag {image}:run-7 {image}:run-7-amd64 {image}:run-7-arm64"),
        format!("push {image}:run-7-amd64"),
        format!("push {image}:run-7-arm64"),
        format!("create --tag {image}:{TAG} {image}@{}", digest()),
        format!("release create {TAG} --verify-tag"),
        "gke-latch-Darwin-arm64.tar.gz".to_owned(),
        format!("test --locked {}", repository.scene.path(MUSL_BINARY).display()),
    ] {
        assert!(calls.contains(&call), "no {call} in\n{calls}");
    }
    assert_eq!(repository.scene.read("SHA256SUMS").lines().count(), 3);
    let attested = Vec::from_iter(runner.attested.iter().map(String::as_str));
    for subject in [MUSL_BINARY, "gke-latch-Darwin-arm64.tar.gz", image, &digest()] {
        assert!(attested.contains(&subject), "no {subject} in {attested:?}");
    }
    repository.run(&manuals_commands("gh release download"));
    assert_eq!(repository.run("./gke-latch").trim(), format!("gke-latch {}", &TAG[1..]));

    // Neither a new run nor a re-run of an old one's `tag` job may touch what was published.
    let commit = repository.remote(&format!("rev-parse {TAG}"));
    repository.check_out_again();
    assert!(!runner.run_workflow(&workflow) && runner.log.contains("a tag never moves"));
    assert_eq!(repository.scene.read("calls"), "");
    runner.env.insert("GIT_COMMITTER_DATE".into(), "2030-01-01T00:00:00Z".into());
    assert!(!runner.run_job("tag", &workflow["jobs"]["tag"]));
    assert!(!repository.scene.read("calls").contains(&format!(":{TAG}")));
    assert_eq!(repository.remote(&format!("rev-parse {TAG}")), commit);
}

#[test]
fn an_image_that_needs_a_login_is_not_pinned() {
    let repository = Repository::new();
    repository.scene.write("private", "");
    let mut runner = repository.runner(true);
    assert!(!runner.run_workflow(&load(WORKFLOW)));
    assert!(runner.log.contains("Make the package public"), "{}", runner.log);
    assert_eq!(repository.remote("tag"), "");

    repository.check_out_again();
    assert!(repository.runner(false).run_workflow(&load(WORKFLOW)));
    assert_eq!(repository.remote(&format!("rev-parse {TAG}")), repository.main);
}

#[test]
fn the_major_tag_follows_its_newest_release_and_the_notes_are_the_changelogs() {
    let repository = Repository::new();
    for (version, newest) in [
        ("90.9.0", "90.9.0"),
        ("90.10.0", "90.10.0"),
        ("90.9.1", "90.10.0"),
        ("90.11.0-rc.1", "90.10.0"),
        ("91.0.0", "90.10.0"),
    ] {
        repository.raise_to(version);
        repository.release(true);
        let commit = |tag: &str| repository.remote(&format!("rev-parse v{tag}"));
        assert_eq!(commit("90"), commit(newest), "after {version}");
        let notes = repository.scene.read("notes.md");
        let (news, _) = notes.split_once("Image: ").unwrap();
        assert_eq!(news.trim(), format!("News of {version}."));
        assert_eq!(repository.scene.read("calls").contains("--prerelease"), version.contains('-'));
    }
}

#[test]
fn a_version_without_notes_or_its_lock_file_stops_before_any_build() {
    let repository = Repository::new();
    for (file, advice) in [("CHANGELOG.md", "has nothing under"), ("Cargo.lock", "cargo update")] {
        repository.raise_to("90.0.0");
        repository.scene.write(file, read(file));
        let log = repository.release(false);
        assert!(log.contains(advice), "{log}");
        assert!(!repository.scene.read("calls").contains("cargo build"));
    }
}

/// Only the scenarios that compare with a snapshot, the manual or the version are run.
#[test]
fn the_tests_pass_once_the_version_is_raised() {
    let repository = Repository::new();
    repository.raise_to("90.0.0");
    // A folder that stays the same lets Cargo keep its work.
    let copy = tools("raised/source");
    let _ = std::fs::remove_dir_all(&copy);
    repository.git(&format!("clone . {}", copy.display()));
    let mut cargo =
        command(env!("CARGO"), "test --locked --test scenarios --target-dir ../target --");
    for file in files_in("tests/scenarios") {
        if ["insta::", "docs/", "_VERSION"].iter().any(|word| read(&file).contains(word)) {
            cargo.arg(file.replace("tests/scenarios/", "").replace(".rs", "::"));
        }
    }
    assert!(stdout(cargo.current_dir(copy)).contains("manual::"));
}
