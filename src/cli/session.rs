//! What every command that calls Google needs: credentials, a deadline, and signal handling.
//!
//! `open` signs in. `run` then does the command's work until it ends, the deadline passes or a
//! signal arrives.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use tokio::time::{Instant, sleep_until};
use tracing::info;
use tracing::subscriber::NoSubscriber;

use super::invocation::Invocation;
use crate::config::Config;
use crate::config::controls::Command;
use crate::engine::progress::Progress;
use crate::google::api::Api;
use crate::google::auth::credentials::Credentials;
use crate::google::auth::{choice, metadata};
use crate::google::http::client::Http;
use crate::google::http::endpoints::Endpoints;
use crate::host::Signal;
use crate::inventory::cloud::Cloud;
use crate::reason::Reason;
use crate::values::job::Step;
use crate::values::scope::ClusterQuery;
use crate::values::text::{duration, list};
use crate::yaml::node::ConfigError;

/// Why the work did not run to its end.
pub enum Unfinished {
    Deadline,
    Signal(Signal),
    CouldNotStart(Reason),
}

/// A run that has signed in, and whose deadline has begun.
pub struct Session {
    cloud: Rc<Cloud>,
    signal: LocalBoxFuture<'static, Signal>,
    ends_at: Instant,
}

type Opened = Result<Session, Unfinished>;

/// Signs in, replaces the cluster `self` with the Pod's cluster, and logs the opening lines.
///
/// The outer error is a mistake in the config. The inner one is passed on by `run`, so that the
/// command still reports on every target.
pub async fn open(given: &Invocation, config: &mut Config) -> Result<Opened, ConfigError> {
    let could_not_start =
        |cause: String| Ok(Err(Unfinished::CouldNotStart(Reason::refused(cause))));
    let endpoints = Endpoints::from_env(&given.env)?;
    // The post step skips this check. It repeats the main step's sign-in, which may have
    // impersonated two accounts in a row.
    let is_post_step = matches!(given.controls.step, Some(Step::Post(_)));
    if !is_post_step {
        choice::require_one_account(&given.env).map_err(ConfigError::new)?;
    }
    let draft = config.unplaced.take();
    if draft.is_some() && given.env.get(metadata::SET_IN_A_POD).is_none() {
        return Err(ConfigError::new(format!(
            "the cluster `self` is the one that a Pod runs in, and this is not a Pod: {} is not \
             set. Name the cluster",
            metadata::SET_IN_A_POD
        )));
    }
    let mut signal = match given.host.catch_signals() {
        Ok(signal) => signal,
        Err(error) => return could_not_start(format!("cannot start: {error}")),
    };
    let http = Http::new(given.host.clone(), config.timing);
    let deadline = config.timing.deadline();
    let ends_at = Instant::now() + deadline;

    let start = async {
        let chosen = Credentials::choose(&given.env, &endpoints, &http, is_post_step).await;
        let credentials = chosen.map_err(Reason::refused)?;
        let own_cluster = match draft {
            Some(_) => Some(metadata::own_cluster(&given.env, &http).await?),
            None => None,
        };
        Ok((credentials, own_cluster))
    };
    let (credentials, own_cluster) = tokio::select! {
        biased;
        started = Box::pin(start) => match started {
            Ok(started) => started,
            Err(reason) => return Ok(Err(Unfinished::CouldNotStart(reason))),
        },
        signal = &mut signal => return Ok(Err(Unfinished::Signal(signal))),
        () = sleep_until(ends_at) => {
            let silent = match draft {
                Some(_) => "the metadata server did not tell which cluster `self` is",
                None => "neither the metadata server nor gcloud gave credentials",
            };
            return could_not_start(format!("{silent} within {}", duration(deadline)));
        }
    };
    if let Some(draft) = draft {
        // The config is checked again in silence, since the first check has logged any warnings.
        let check = || Config::check(draft, own_cluster.as_ref(), &given.controls, &given.env);
        *config = tracing::subscriber::with_default(NoSubscriber::default(), check)?;
    }
    require_project(config, &credentials)?;
    let waits = config.timing.retries() && !matches!(given.command, Command::Plan | Command::List);
    introduce(given.command, config, &credentials, waits);
    let cloud = Cloud::new(Api::new(http, endpoints, credentials), waits);
    Ok(Ok(Session { cloud, signal, ends_at }))
}

pub async fn run<T>(
    opened: Opened,
    progress: &Progress,
    work: impl AsyncFnOnce(&Rc<Cloud>) -> T,
) -> Result<T, Unfinished> {
    let Session { cloud, signal, ends_at } = opened?;
    let deadline = cloud.api.http.timing.deadline();
    let supervised = async {
        tokio::select! {
            biased;
            signal = signal => Err(Unfinished::Signal(signal)),
            () = sleep_until(ends_at) => Err(Unfinished::Deadline),
            result = Box::pin(work(&cloud)) => Ok(result),
            never = progress.keep_logging(deadline) => match never {},
        }
    };
    let end = tokio::task::LocalSet::new().run_until(supervised).await;
    progress.finish_logging();
    end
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

/// Logs who is running, where, and on which targets, for somebody who has only the log.
fn introduce(command: Command, config: &Config, credentials: &Credentials, waits: bool) {
    info!("gke-latch {} {command}, as {}", env!("CARGO_PKG_VERSION"), credentials.describe());

    let own_project = credentials.project.as_deref().unwrap_or("the metadata server's");
    let places: Vec<_> = config.scopes().iter().map(|scope| scope.place(own_project)).collect();
    let projects: BTreeSet<&str> = places.iter().map(|place| place.project.as_str()).collect();
    let named = places.iter().flat_map(|place| &place.cluster).map(|cluster| match cluster {
        ClusterQuery { name, location: Some(location), .. } => format!("{name} ({location})"),
        cluster => cluster.name.clone(),
    });
    let named = BTreeSet::from_iter(named);
    let clusters = match places.iter().any(|place| place.cluster.is_none()) {
        true if named.is_empty() => "any".to_owned(),
        true => format!("{} and any other", list(named)),
        false => list(named),
    };
    info!("project: {}; cluster: {clusters}; config: {}", list(projects), config.origin);

    if !config.targets.is_empty() {
        let targets = list(config.targets.iter().map(|target| &target.id));
        if waits {
            info!("targets: {targets}; waiting for up to {}", duration(config.timing.timeout));
        } else {
            info!("targets: {targets}; not waiting");
        }
    }
}
