//! The ready-made roles, and those that the manual gives each example.

use super::stage::Stage;
use super::yaml::{list, load, text};
use crate::support::roles::{Grants, printed};
use crate::support::*;
use crate::tools::files_in;

const FOLDER: &str = "examples/cloud-build/roles";
pub const SMOKE: &str = "smoke-test@shop.iam.gserviceaccount.com";

fn ready_made(project: &str, name: &str) -> Grants {
    let role = load(&format!("{FOLDER}/{name}.yaml"));
    let permissions = list(&role["includedPermissions"]).iter();
    permissions.map(|permission| (project.to_owned(), text(permission))).collect()
}

/// Leaves gke-latch only the roles in the last cell of the example's row in its host's page.
pub fn grant_for_example(stage: &Stage, project: &str, file: &str) {
    let host = file.split('/').nth(1).unwrap();
    let page = read(&format!("docs/{host}.md"));
    let link = format!("](../{file}) |");
    let row = page.lines().find(|line| line.contains(&link)).expect("a row in the manual");
    let cell = row.rsplit('|').nth(1).unwrap();
    let grants = |role| match role {
        "permissions --for plan" => {
            let latch = stage.scene.bare();
            printed(&latch.env("LATCH_CONFIG_YAML", &read("examples/latch.yaml")), "plan")
        }
        "roles/iam.serviceAccountTokenCreator" => {
            Grants::from([(SMOKE.into(), "iam.serviceAccounts.signJwt".into())])
        }
        name => ready_made(project, name),
    };
    let granted = cell.split('`').skip(1).step_by(2).flat_map(grants).collect();
    stage.scene.world().granted = Some(granted);
}

/// Leaves gke-latch only the roles that this part of the manual adds.
pub fn grant_as_set_up(stage: &Stage, markdown: &str) {
    let names = markdown.lines().filter_map(|line| line.strip_prefix("add_role "));
    stage.scene.world().granted = Some(names.flat_map(|name| ready_made("shop", name)).collect());
}

#[test]
fn each_is_what_permissions_prints_for_the_variables_at_its_top() {
    let scene = Scene::empty();
    for file in files_in(FOLDER) {
        let role = read(&file);
        let variables = role.lines().filter_map(|line| line.strip_prefix("#   ")?.split_once('='));
        let name = file.rsplit('/').next().unwrap().trim_end_matches(".yaml");
        let latch = scene.latch("").envs(variables);
        assert_eq!(ready_made("shop", name), printed(&latch, "apply"), "{file}");
    }
}

/// `roles update --file` replaces a role's permissions, so it would strip an earlier step's.
#[test]
fn the_manual_adds_roles_and_replaces_none() {
    for page in ["docs/cloud-build.md", "docs/github-actions.md"] {
        assert!(!read(page).contains("gcloud iam roles update"), "{page}");
    }
}
