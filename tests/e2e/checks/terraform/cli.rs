//! Terraform in a copy of the examples, kept on loopback.

use std::path::Path;

use serde_json::Value;

use super::apis::Apis;
use crate::support::*;
use crate::tools::*;

pub const EXAMPLES: &str = "examples/terraform";

#[derive(Clone)]
pub struct Terraform<'a>(pub Latch<'a>);

/// Puts the module in the scene.
fn copy_module(scene: &Scene) {
    for file in files_in(&format!("{EXAMPLES}/module")) {
        // The newest provider on conda-forge predates this argument. It stores, sends and reads
        // back `client_version` in the same way, so that one stands in.
        let text = read(&file)
            .replace("run_execution_token", "client_version")
            .replace("version = \">= 7.42\"", "");
        scene.write(&file.replace(EXAMPLES, "terraform"), text);
    }
}

impl<'a> Terraform<'a> {
    /// In one of the folders of the examples, after `init`.
    pub fn init(scene: &'a Scene, folder: &str) -> Self {
        let prefix = conda(
            "terraform",
            "terraform=1.15 terraform-provider-google=7.33 terraform-provider-external=2.4",
        );
        stdout(command("cp", &format!("-r {EXAMPLES}")).arg(scene.path("")));
        copy_module(scene);
        let mirror = format!(
            "provider_installation {{\n filesystem_mirror {{\n path = {:?}\n }}\n}}\n",
            prefix.join("plugins")
        );
        let binaries = Path::new(BINARY).parent().unwrap();
        let program = prefix.join("bin/terraform");
        let terraform = scene
            .bare()
            .without("CLOUDSDK_AUTH_ACCESS_TOKEN")
            .fenced()
            .program(&[program.to_str().unwrap(), &format!("-chdir=terraform/{folder}")])
            .envs([
                ("TF_CLI_CONFIG_FILE", scene.write("terraformrc", mirror)),
                ("TF_CLI_ARGS", "-no-color".into()),
                ("CHECKPOINT_DISABLE", "1".into()),
                ("HOME", scene.path("").display().to_string()),
                ("PATH", format!("{}:{}", binaries.display(), scene.path("bin").display())),
            ]);
        terraform.clone().args("init").exits(0);
        Self(terraform)
    }

    /// With the real Google provider, which then calls the stand-in.
    pub fn calling(self, apis: &Apis) -> Self {
        let token = ("GOOGLE_OAUTH_ACCESS_TOKEN", simulator::STATIC_TOKEN);
        Self(self.0.envs(apis.environment()).envs([token]))
            .var("project", "shop")
            .var("image", "first")
            .var("export_custom_routes", "true")
    }

    pub fn var(self, name: &str, value: &str) -> Self {
        Self(self.0.env(&format!("TF_VAR_{name}"), value))
    }

    #[track_caller]
    pub fn run(&self, words: &str, code: i32) -> Run {
        self.0.clone().args(words).exits(code)
    }

    #[track_caller]
    pub fn apply(&self, code: i32) -> Run {
        self.run("apply -auto-approve", code)
    }

    #[track_caller]
    pub fn output(&self, name: &str) -> String {
        self.run(&format!("output -raw {name}"), 0).stdout
    }

    /// What a plan would do, as lines like `create ADDRESS`. A changed output counts.
    #[track_caller]
    pub fn plan(&self) -> Vec<String> {
        let mut changes = Vec::new();
        for line in self.run("plan -json", 0).stdout.lines() {
            let line: Value = serde_json::from_str(line).unwrap();
            if line["type"] == "planned_change" {
                let change = &line["change"];
                changes.push(format!("{} {}", change["action"], change["resource"]["addr"]));
            }
            for (name, output) in line["outputs"].as_object().into_iter().flatten() {
                if output["action"] != "noop" {
                    changes.push(format!("{} output.{name}", output["action"]));
                }
            }
        }
        changes.iter().map(|change| change.replace('"', "")).collect()
    }
}
