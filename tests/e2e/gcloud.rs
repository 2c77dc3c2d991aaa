//! The real gcloud, kept on loopback.

use crate::support::{Latch, Scene};
use crate::tools::{conda, tools};

/// A shell in which `gcloud` talks to the scene's simulator and to nothing else.
pub fn shell<'a>(scene: &'a Scene, script: &str) -> Latch<'a> {
    let bin = conda("gcloud", "google-cloud-sdk=588 jq").join("bin");
    let here = &scene.simulator.address;
    scene.bare().fenced().program(&["/bin/bash", "-euo", "pipefail", "-c", script]).envs([
        ("PATH", format!("{}:/usr/bin:/bin", bin.display())),
        ("HOME", scene.path("home").display().to_string()),
        // As on a user's machine, Python compiles gcloud only once.
        ("PYTHONPYCACHEPREFIX", tools("gcloud-bytecode").display().to_string()),
        ("CLOUDSDK_CORE_PROJECT", "shop".into()),
        ("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false".into()),
        ("CLOUDSDK_CORE_DISABLE_USAGE_REPORTING", "true".into()),
        ("CLOUDSDK_CORE_DISABLE_PROMPTS", "true".into()),
        ("CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true".into()),
        ("GCE_METADATA_ROOT", here.clone()),
        ("GCE_METADATA_IP", here.clone()),
    ])
}
