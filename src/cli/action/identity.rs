//! Carries the main step's credentials over to the Action's post step.
//!
//! A post step gets the job's final environment. By then a later step may have signed in as
//! somebody else, or deleted the credentials file. So the main step copies what it used into a
//! private folder. The saved state shows in GitHub's debug logs, so it holds only that folder's
//! path.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::cli::invocation::POST_STEP;
use crate::config::project;
use crate::google::auth::choice::{file_in_use, variables_in_use};
use crate::google::auth::credentials::Credentials;
use crate::values::env::Env;

const VARIABLES: &str = "variables.json";
const CREDENTIALS: &str = "credentials.json";
/// Holds the private folder's path, once the post step has restarted with the main step's
/// variables.
const RESUMED: &str = "STATE_resumed_identity";

/// These variables decide where requests go, and which servers are trusted.
const NETWORK: [&str; 3] = ["GCE_METADATA_HOST", "SSL_CERT_FILE", "SSL_CERT_DIR"];
/// The HTTP client also reads these names in lower case.
const PROXIES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
/// The settings by which gcloud uses a file in place of its login, and the variable of each.
const GCLOUD_OVERRIDES: [(&str, &str); 2] = [
    ("access_token_file", "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE"),
    ("credential_file_override", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE"),
];

/// Whether gke-latch itself reads this variable. Other variables are not saved, since they may hold
/// somebody else's secret.
fn is_read(name: &str, env: &Env) -> bool {
    let mut names = variables_in_use(env).chain(project::VARIABLES).chain(NETWORK);
    names.any(|read| read == name) || is_a_proxy(name) || name.starts_with("CLOUDSDK_API_ENDPOINT_")
}

fn is_a_proxy(name: &str) -> bool {
    PROXIES.iter().any(|proxy| proxy.eq_ignore_ascii_case(name))
}

/// Whether a variable is needed to run gcloud, or is one of its settings.
fn is_gclouds(name: &str) -> bool {
    name.starts_with("CLOUDSDK_") || matches!(name, "PATH" | "HOME")
}

/// Whether a later step could use a variable to change who gke-latch is, or where its requests go.
fn could_mislead(name: &str, env: &Env) -> bool {
    is_read(name, env)
        || is_gclouds(name)
        || name.starts_with("GOOGLE_")
        || name.starts_with("GCLOUD_")
}

/// Saves the main step's variables and credentials file in a new private folder, and returns its
/// path. The folder is put beside the `state` file, because the runner mounts that directory for
/// every step of the job.
pub fn keep(env: &Env, credentials: &Credentials, state: &Path) -> io::Result<PathBuf> {
    let state = std::path::absolute(state)?;
    let beside = state.parent().unwrap_or(&state);
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder =
        tempfile::Builder::new().prefix("gke-latch-").permissions(private).tempdir_in(beside)?;

    let gcloud = credentials.gcloud_properties();
    let is_needed = |name: &str| is_read(name, env) || (gcloud.is_some() && is_gclouds(name));
    let mut variables = BTreeMap::from_iter(env.iter().filter(|(name, _)| is_needed(name)));
    let copy = folder.path().join(CREDENTIALS).display().to_string();
    if let Some(gcloud) = gcloud {
        // A later step may sign gcloud in as somebody else, or make it impersonate an account.
        let (account, chain) =
            (gcloud.get("core", "account"), gcloud.get("auth", "impersonate_service_account"));
        variables.insert("CLOUDSDK_CORE_ACCOUNT", account.unwrap_or_default());
        variables.insert("CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT", chain.unwrap_or_default());
        // It may also set a file that gcloud prefers to any account. An empty variable hides that.
        for (setting, variable) in GCLOUD_OVERRIDES {
            if gcloud.get("auth", setting).is_none() {
                variables.insert(variable, "");
            }
        }
    } else if let Some((variable, file)) = file_in_use(env) {
        fs::copy(file, &copy)?;
        variables.insert(variable, &copy);
    }
    fs::write(folder.path().join(VARIABLES), serde_json::to_vec(&variables)?)?;
    Ok(folder.keep())
}

/// Restarts this program with the variables that `keep` saved. A restart is needed because the HTTP
/// client reads its proxies from the process's own environment. Returns only on failure.
pub fn resume(folder: &str, env: &Env) -> io::Error {
    let command = || {
        let bytes = fs::read(Path::new(folder).join(VARIABLES))?;
        let kept: BTreeMap<String, String> = serde_json::from_slice(&bytes)?;
        let others =
            env.iter().filter(|(name, _)| !could_mislead(name, env) && *name != "STATE_identity");
        let mut command = Command::new(std::env::current_exe()?);
        command.arg0(POST_STEP).env_clear().envs(others).envs(kept).env(RESUMED, folder);
        Ok(command)
    };
    command().map_or_else(|error| error, |mut command| command.exec())
}

/// Removes what `keep` wrote, and nothing else.
pub fn forget(env: &Env) {
    let Some(folder) = env.get(RESUMED).map(Path::new) else { return };
    // Errors are ignored, since the runner deletes whatever is left when the job ends.
    let _ = fs::remove_file(folder.join(VARIABLES));
    let _ = fs::remove_file(folder.join(CREDENTIALS));
    let _ = fs::remove_dir(folder);
}
