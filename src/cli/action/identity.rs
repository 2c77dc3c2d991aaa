//! Carrying the main step's credentials over to its post step.
//!
//! A post step gets the job's final environment, in which a later step may have signed in as
//! somebody else, or deleted the credentials file. The saved state shows in debug logs, so it holds
//! only the path of a private folder.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::cli::invocation::POST_STEP;
use crate::google::auth::choice::file_in_use;
use crate::values::env::Env;

const VARIABLES: &str = "variables.json";
const CREDENTIALS: &str = "credentials.json";
/// Set for the post step once it runs as the main step did.
const RESUMED: &str = "STATE_resumed_identity";

/// Whether a variable bears on who gke-latch is, or on where its requests go.
fn is_carried(name: &str) -> bool {
    let starts = ["GOOGLE_", "GCLOUD_", "CLOUDSDK_", "GCE_METADATA_", "SSL_CERT_"];
    starts.iter().any(|start| name.starts_with(start))
        || name.to_uppercase().ends_with("_PROXY")
        || matches!(name, "PROJECT_ID" | "HOME")
}

/// Makes the folder beside the state file, which the runner mounts for every step of the job.
pub fn keep(env: &Env, state: &Path) -> io::Result<PathBuf> {
    let state = std::path::absolute(state)?;
    let beside = state.parent().unwrap_or(&state);
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder =
        tempfile::Builder::new().prefix("gke-latch-").permissions(private).tempdir_in(beside)?;

    let carried = env.iter().filter(|(name, _)| is_carried(name));
    let mut variables: BTreeMap<&str, &str> = carried.collect();
    let copy = folder.path().join(CREDENTIALS).display().to_string();
    if let Some((variable, file)) = file_in_use(env) {
        fs::copy(file, &copy)?;
        variables.insert(variable, &copy);
    } else {
        // Or a later sign-in with gcloud would count.
        variables.insert("CLOUDSDK_CONFIG", &copy);
    }
    fs::write(folder.path().join(VARIABLES), serde_json::to_vec(&variables)?)?;
    Ok(folder.keep())
}

/// Starts this program over with the kept variables, since its HTTP client reads some of them from
/// the process. It returns only if that fails.
pub fn resume(folder: &str, env: &Env) -> io::Error {
    let command = || {
        let bytes = fs::read(Path::new(folder).join(VARIABLES))?;
        let kept: BTreeMap<String, String> = serde_json::from_slice(&bytes)?;
        let others = env.iter().filter(|(name, _)| !is_carried(name) && *name != "STATE_identity");
        let mut command = Command::new(std::env::current_exe()?);
        command.arg0(POST_STEP).env_clear().envs(others).envs(kept).env(RESUMED, folder);
        Ok(command)
    };
    command().map_or_else(|error| error, |mut command| command.exec())
}

/// Removes what `keep` wrote, and nothing else.
pub fn forget(env: &Env) {
    let Some(folder) = env.get(RESUMED).map(Path::new) else { return };
    // The runner clears what is left when the job ends.
    let _ = fs::remove_file(folder.join(VARIABLES));
    let _ = fs::remove_file(folder.join(CREDENTIALS));
    let _ = fs::remove_dir(folder);
}
