//! What a newcomer types and uploads, put to the real gcloud.

use std::collections::BTreeSet;

use super::yaml::blocks;
use crate::gcloud;
use crate::support::*;
use crate::tools::*;

const SECRETS: [&str; 9] = [
    "terraform.tfstate",
    "terraform.tfstate.backup",
    ".terraform/terraform.tfstate",
    "terraform.tfvars",
    "gha-creds-0123456789abcdef.json",
    "application_default_credentials.json",
    "key.json",
    "server.pem",
    ".env",
];

/// What `gcloud builds submit` would upload from the scene's `source`, once it has secrets in it.
fn uploaded(scene: &Scene, folders: &[&str]) -> BTreeSet<String> {
    for folder in folders {
        for name in SECRETS {
            scene.write(&format!("source/{folder}/{name}"), "");
        }
    }
    let listing = gcloud::shell(scene, "gcloud meta list-files-for-upload source").exits(0);
    listing.stdout.lines().map(str::to_owned).collect()
}

#[test]
fn the_images_build_uploads_its_sources_and_nothing_else() {
    let scene = Scene::empty();
    let tracked = stdout(&mut command("git", "ls-files --cached --others --exclude-standard"));
    let mut needed = BTreeSet::new();
    for file in tracked.lines().filter(|file| in_repository(file).is_file()) {
        scene.write(&format!("source/{file}"), std::fs::read(in_repository(file)).unwrap());
        let is_code = [".rs", ".toml"].iter().any(|end| file.ends_with(end));
        if file.starts_with("src/") || (file.starts_with("tests/simulator/") && is_code) {
            needed.insert(file);
        }
    }
    needed.extend([".dockerignore", "Cargo.lock", "Cargo.toml", "Dockerfile"]);
    needed.insert("examples/latch.yaml");
    scene.write("source/a-key-by-any-name", "");
    let folders = [".", "examples", "examples/terraform", "src", "tests", "tests/simulator"];
    assert_eq!(uploaded(&scene, &folders), needed.into_iter().map(str::to_owned).collect());
}

#[test]
fn the_example_gcloudignore_keeps_a_pipelines_secrets_at_home() {
    let scene = Scene::empty();
    scene.write("source/.gcloudignore", read("examples/cloud-build/.gcloudignore"));
    scene.write("source/.gitignore", "ignored-by-git\n");
    for file in ["ignored-by-git", ".git/config", "latch.yaml", "k8s/app.yaml"] {
        scene.write(&format!("source/{file}"), "");
    }
    let files = Vec::from_iter(uploaded(&scene, &[".", "infra"]));
    assert_eq!(files, [".gitignore", "k8s/app.yaml", "latch.yaml"]);
}

/// With nobody signed in, gcloud checks a command's arguments, and calls no API.
#[test]
fn gcloud_accepts_the_commands_in_the_hosts_pages() {
    let prelude = r#"
        gcloud() {
          if [[ $1 = beta ]]; then shift; fi # conda-forge's gcloud has no beta component.
          if [[ $1 =~ ^(config|auth|meta)$ ]]; then command gcloud "$@"; return; fi
          if command gcloud "$@" 2> error || ! grep -q 'active account' error; then
            cat error >&2
            exit 1
          fi
          echo "$*" >> accepted
          case "$*" in
            'storage buckets describe'*) return 1 ;;
            'container clusters describe'*) echo default ;;
          esac
        }
        cargo() { :; }
        docker() { :; }
        gh() { :; }
        gke-latch() { :; }
        helm() { :; }
        kubectl() { :; }
        tar() { :; }
        terraform() { :; }
    "#;
    let scene = Scene::empty();
    stdout(command("cp", "-r examples cloudbuild.yaml").arg(scene.path("")));
    let pages = ["cloud-build", "github-actions", "terraform", "kubernetes"];
    let commands = pages.map(|page| blocks(&format!("docs/{page}.md"), "sh").concat()).concat();
    let shell = gcloud::shell(&scene, &format!("{prelude}\n{commands}"));
    let storage = format!("http://{}/storage/v1/", scene.simulator.address);
    let shell = shell.env("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", &storage);
    shell.without("CLOUDSDK_AUTH_ACCESS_TOKEN").exits(0);
    for words in ["builds submit", "storage buckets create", "container clusters describe"] {
        assert!(scene.read("accepted").contains(words), "{words}");
    }
    let world = scene.world();
    assert_eq!(world.log.len(), world.requests("/computeMetadata/").len());
}
