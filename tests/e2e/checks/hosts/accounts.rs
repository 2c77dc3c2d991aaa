//! The accounts that the manual's commands leave behind, and who can use them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::yaml::{blocks, blocks_in, list, load, section, text};
use crate::gcloud;
use crate::server::serve;
use crate::support::*;
use crate::tools::{command, stdout};

const CLOUD_BUILD: &str = "docs/cloud-build.md";
const GITHUB: &str = "docs/github-actions.md";
const KUBERNETES: &str = "docs/kubernetes.md";
const SIGN_IN: &str = "Let your workflow sign in";

/// Records each call of gcloud. Only a question about a cluster goes to the real one.
const RECORDER: &str = r#"
    gcloud() {
      (IFS=$'\t'; echo "$*" >> calls)
      case "$*" in
        'config get project') echo shop ;;
        'projects describe'*) echo 100200300400 ;;
        'iam workload-identity-pools describe'*) echo POOL ;;
        'storage buckets describe'*) return 1 ;;
        container*) command gcloud "$@" ;;
      esac
    }
    gh() { echo 42; }
"#;

/// The words of one call of gcloud.
struct Call(Vec<String>);

impl Call {
    fn after(&self, word: &str) -> Option<&str> {
        self.0.iter().skip_while(|one| *one != word).nth(1).map(String::as_str)
    }
}

fn follow(scene: &Scene, page: &str, headings: &[&str]) -> Vec<Call> {
    let commands = headings.iter().flat_map(|heading| blocks_in(&section(page, heading), "sh"));
    gcloud::shell(scene, &format!("{RECORDER}{}", String::from_iter(commands))).exits(0);
    let calls = scene.read("calls");
    calls.lines().map(|line| Call(line.split('\t').map(Into::into).collect())).collect()
}

/// As `ACCOUNT: ROLE on RESOURCE`.
fn bindings(calls: &[Call]) -> Vec<String> {
    let binding = |call: &Call| {
        let resource = call.after("add-iam-policy-binding")?;
        let member = call.after("--member")?.trim_start_matches("serviceAccount:");
        let binding = format!("{member}: {} on {resource}", call.after("--role")?);
        Some(binding.replace("@shop.iam.gserviceaccount.com", ""))
    };
    calls.iter().filter_map(binding).collect()
}

fn created<'a>(calls: &'a [Call], kind: &str) -> Vec<&'a str> {
    let of_kind = calls.iter().filter(|call| call.after(kind) == Some("create"));
    of_kind.filter_map(|call| call.after("create")).collect()
}

#[test]
fn building_the_image_grants_only_what_that_takes() {
    let calls = follow(&Scene::empty(), CLOUD_BUILD, &["Build the image"]);
    let expected = [
        "image-builder: roles/storage.objectViewer on gs://shop_cloudbuild",
        "image-builder: roles/logging.logWriter on shop",
        "image-builder: roles/artifactregistry.writer on tools",
    ];
    assert_eq!(bindings(&calls), expected);
    assert_eq!(created(&calls, "service-accounts"), ["image-builder"]);
    assert_eq!(created(&calls, "buckets"), ["gs://shop_cloudbuild"]);
    assert_eq!(created(&calls, "repositories"), ["tools"]);
    let builds_as = calls.last().unwrap().after("--service-account").unwrap();
    assert!(builds_as.ends_with("/image-builder@shop.iam.gserviceaccount.com"));
    for page in ["docs/terraform.md", KUBERNETES] {
        assert!(read(page).contains("[Build the image](cloud-build.md#build-the-image)"), "{page}");
    }
}

#[test]
fn a_build_that_grants_access_can_change_no_route_and_no_image() {
    let path =
        ["Build the image", "Create an account for your builds", "Grant access after a deploy"];
    let mut bindings = bindings(&follow(&Scene::empty(), CLOUD_BUILD, &path));
    bindings.retain(|binding| !binding.starts_with("image-builder:"));
    let expected = [
        "builder: roles/storage.objectViewer on gs://shop_cloudbuild",
        "builder: roles/logging.logWriter on shop",
        "builder: roles/artifactregistry.reader on tools",
        "builder: projects/shop/roles/latch_iap on shop",
    ];
    assert_eq!(bindings, expected);
}

#[test]
fn the_hook_gets_its_account_and_every_pools_nodes_can_pull_the_image() {
    let scene = Scene::new();
    let mut world = scene.world();
    world.add_pool(&scene.prod, "second");
    world.add_pool(&scene.prod, "third");
    let own = "nodes@shop.iam.gserviceaccount.com";
    for (pool, account) in ["default", own, own].into_iter().enumerate() {
        world.cluster(&scene.prod)["nodePools"][pool]["config"]["serviceAccount"] = account.into();
    }
    drop(world);
    let path = ["Let the nodes pull the image", "Create the Job's account"];
    let calls = follow(&scene, KUBERNETES, &path);
    let expected = [
        "100200300400-compute@developer.gserviceaccount.com: \
         roles/artifactregistry.reader on tools",
        "nodes: roles/artifactregistry.reader on tools",
        "gke-latch: projects/shop/roles/latch_iap on shop",
        "shop.svc.id.goog[shop/gke-latch]: roles/iam.workloadIdentityUser on gke-latch",
    ];
    assert_eq!(bindings(&calls), expected);
    assert_eq!(created(&calls, "service-accounts"), ["gke-latch"]);
    assert_eq!(created(&calls, "roles"), ["latch_iap"]);
}

/// Whether a GitHub token with these claims may act as the account. A mapping that needs a claim
/// which the token lacks admits nobody.
fn may_sign_in(calls: &[Call], claims: &Value) -> bool {
    let evaluate = |expression: &str| -> Option<String> {
        let term = |term: &str| match term.strip_prefix("assertion.") {
            Some(claim) => claims.get(claim).map(text),
            None => Some(term.trim_matches('\'').to_owned()),
        };
        expression.split('+').map(term).collect()
    };
    let latest = |flag| calls.iter().rev().find_map(|call| call.after(flag)).unwrap();
    let (left, right) = latest("--attribute-condition").split_once("==").unwrap();
    let (_, mapping) = latest("--attribute-mapping").split_once("attribute.job=").unwrap();
    let Some(job) = evaluate(mapping) else { return false };
    let needed = format!(
        "principalSet://iam.googleapis.com/POOL/attribute.job/{job}: \
         roles/iam.workloadIdentityUser on github-production"
    );
    evaluate(left) == evaluate(right) && bindings(calls).contains(&needed)
}

#[test]
fn only_the_repositorys_jobs_in_production_sign_in() {
    let calls = follow(&Scene::empty(), GITHUB, &[SIGN_IN]);
    let job = |id, environment| json!({"repository_id": id, "environment": environment});
    assert!(may_sign_in(&calls, &job("42", "production")));
    assert!(!may_sign_in(&calls, &job("42", "preview")));
    assert!(!may_sign_in(&calls, &job("43", "production")));
    assert!(!may_sign_in(&calls, &json!({"repository_id": "42", "ref": "refs/heads/main"})));
}

#[test]
fn without_environments_only_the_repositorys_jobs_on_main_sign_in() {
    let calls = follow(&Scene::empty(), GITHUB, &[SIGN_IN, "Without environments"]);
    let job = |id, name| json!({"repository_id": id, "ref": name});
    assert!(may_sign_in(&calls, &job("42", "refs/heads/main")));
    assert!(!may_sign_in(&calls, &job("43", "refs/heads/main")));
    for other in ["refs/heads/topic", "refs/heads/production", "refs/tags/main"] {
        assert!(!may_sign_in(&calls, &job("42", other)), "{other}");
    }
}

/// gcloud would take the next pasted line for the answer to its question.
#[test]
fn creating_a_role_with_a_permission_in_testing_asks_no_question() {
    const ROLE: &str = "examples/cloud-build/roles/serving.yaml";
    let permissions = load(ROLE)["includedPermissions"].take();
    let with_level = |name: &Value| {
        let is_in_testing = text(name).starts_with("compute.urlMaps.");
        let level = if is_in_testing { "TESTING" } else { "SUPPORTED" };
        json!({"name": name, "customRolesSupportLevel": level})
    };
    let testable =
        json!({"permissions": Vec::from_iter(list(&permissions).iter().map(with_level))});
    let roles = Arc::new(Mutex::new(Vec::new()));
    let stored = roles.clone();
    let iam = serve(move |request| {
        if request.path.ends_with(":queryTestablePermissions") {
            return (200, testable.clone());
        }
        stored.lock().unwrap().push(request.body["role"]["includedPermissions"].clone());
        (200, request.body["role"].clone())
    });

    let scene = Scene::empty();
    stdout(command("cp", "-r examples").arg(scene.path("")));
    scene.write("role.yaml", read(ROLE));
    let pages = [CLOUD_BUILD, GITHUB, KUBERNETES].map(|page| blocks(page, "sh").concat()).concat();
    let creations = pages.lines().filter(|line| line.contains("gcloud iam roles create"));
    let creations = BTreeSet::from_iter(creations.map(|line| line.replace("/iap.", "/serving.")));
    assert!(!creations.is_empty());
    for line in &creations {
        gcloud::shell(&scene, &format!("PROJECT=shop; set -- serving; {line}"))
            .without("CLOUDSDK_CORE_DISABLE_PROMPTS")
            .env("CLOUDSDK_API_ENDPOINT_OVERRIDES_IAM", &format!("http://{iam}/"))
            .stdin("n\n")
            .exits(0)
            .never_says("Are you sure");
    }
    assert_eq!(*roles.lock().unwrap(), vec![permissions; creations.len()]);
}
