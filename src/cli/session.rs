//! What every command that goes to Google needs: credentials, a deadline, and signals.

use std::collections::BTreeSet;
use std::rc::Rc;

use tracing::info;

use super::invocation::Invocation;
use crate::config::Config;
use crate::config::controls::Command;
use crate::engine::progress::Progress;
use crate::google::api::Api;
use crate::google::auth::choice;
use crate::google::auth::credentials::Credentials;
use crate::google::http::client::Http;
use crate::google::http::endpoints::Endpoints;
use crate::host::Signal;
use crate::inventory::cloud::Cloud;
use crate::reason::Reason;
use crate::values::text::{duration, list};
use crate::yaml::node::ConfigError;

/// How the work ended.
pub enum End<T> {
    Finished(T),
    Deadline,
    Signal(Signal),
    CouldNotStart(Reason),
}

pub async fn run<T>(
    given: &Invocation,
    config: &Config,
    progress: &Progress,
    work: impl AsyncFnOnce(&Rc<Cloud>) -> T,
) -> Result<End<T>, ConfigError> {
    let endpoints = Endpoints::from_env(&given.env)?;
    choice::require_one_account(&given.env).map_err(ConfigError::new)?;
    let credentials = match Credentials::choose(&given.env, &endpoints) {
        Ok(credentials) => credentials,
        Err(error) => return Ok(End::CouldNotStart(Reason::refused(error.to_string()))),
    };
    require_project(config, &credentials)?;
    let waits = config.timing.retries() && !matches!(given.command, Command::Plan | Command::List);
    introduce(given.command, config, &credentials, waits);

    let signal = match given.host.catch_signals() {
        Ok(signal) => signal,
        Err(error) => {
            return Ok(End::CouldNotStart(Reason::refused(format!("cannot start: {error}"))));
        }
    };
    let http = Http::new(given.host.clone(), config.timing);
    let cloud = Cloud::new(Api::new(http, endpoints, credentials), waits);
    let deadline = config.timing.deadline();
    let supervised = async {
        tokio::select! {
            biased;
            signal = signal => End::Signal(signal),
            () = tokio::time::sleep(deadline) => End::Deadline,
            result = Box::pin(work(&cloud)) => End::Finished(result),
            never = progress.keep_logging(deadline) => match never {},
        }
    };
    let end = tokio::task::LocalSet::new().run_until(supervised).await;
    progress.finish_logging();
    Ok(end)
}

fn require_project(config: &Config, credentials: &Credentials) -> Result<(), ConfigError> {
    if credentials.have_project() || config.scopes().iter().all(|scope| scope.project.is_some()) {
        return Ok(());
    }
    let subject = match config.targets.iter().find(|target| target.scope.project.is_none()) {
        Some(target) => format!("target {}", target.id),
        None => "this run".to_owned(),
    };
    Err(ConfigError::new(format!(
        "{subject} has no project, nor do the credentials; set `project`, LATCH_PROJECT or \
         --project"
    )))
}

/// The opening lines: what somebody who has only the log needs to know.
fn introduce(command: Command, config: &Config, credentials: &Credentials, waits: bool) {
    info!("gke-latch {} {command}, as {}", env!("CARGO_PKG_VERSION"), credentials.describe());

    let own_project = credentials.project.as_deref().unwrap_or("the metadata server's");
    let places: Vec<_> = config.scopes().iter().map(|scope| scope.place(own_project)).collect();
    let projects: BTreeSet<&str> = places.iter().map(|place| place.project.as_str()).collect();
    let clusters = places.iter().filter_map(|place| place.cluster.as_ref());
    let clusters = clusters.map(|cluster| match &cluster.location {
        Some(location) => format!("{} ({location})", cluster.name),
        None => cluster.name.clone(),
    });
    let (projects, clusters) = (list(projects), list(BTreeSet::from_iter(clusters)));
    info!("project: {projects}; cluster: {clusters}; config: {}", config.origin);

    if !config.targets.is_empty() {
        let targets = list(config.targets.iter().map(|target| &target.id));
        if waits {
            info!("targets: {targets}; waiting for up to {}", duration(config.timing.timeout));
        } else {
            info!("targets: {targets}; not waiting");
        }
    }
}
