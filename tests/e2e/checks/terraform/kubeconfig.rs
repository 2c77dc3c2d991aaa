//! Shows which kubeconfig an example's gcloud, kubectl and helm use.

use std::fs;

use super::cli::Terraform;
use crate::support::*;
use crate::tools::stand_in;

const OPERATORS: &str = "the operator's own context\n";

/// A line of shell for a stand-in: it fails unless the current context is the example's cluster.
pub const NEEDS_PROD: &str = "read -r context < \"$KUBECONFIG\"; \
    [ \"$context\" = 'prod --project shop --location europe-west1' ] || exit 1";

/// Gives the operator a kubeconfig for another cluster, and a gcloud that lists `prod`.
pub fn set_up<'a>(scene: &Scene, terraform: Terraform<'a>) -> Terraform<'a> {
    let gcloud = r#"case $3 in
          list) echo prod ;;
          get-credentials) shift 3; echo "$@" > "$KUBECONFIG" ;;
          *) exit 1 ;;
        esac"#;
    stand_in(scene, "gcloud", gcloud);
    for program in ["mktemp", "rm"] {
        stand_in(scene, program, &format!("PATH=/usr/bin:/bin exec {program} \"$@\""));
    }
    fs::create_dir(scene.path("tmp")).unwrap();
    Terraform(terraform.0.envs([
        ("KUBECONFIG", scene.write("kubeconfig", OPERATORS)),
        ("TMPDIR", scene.path("tmp").display().to_string()),
    ]))
}

#[track_caller]
pub fn assert_untouched_and_no_other_left(scene: &Scene) {
    assert_eq!(scene.read("kubeconfig"), OPERATORS);
    for entry in fs::read_dir(scene.path("tmp")).unwrap() {
        assert!(!entry.unwrap().path().join("config").exists());
    }
}
