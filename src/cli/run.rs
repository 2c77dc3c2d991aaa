//! Runs a config's targets through the engine, and returns the report. `apply` and the Action's
//! post step both use it.

use std::rc::Rc;

use super::action::state;
use super::invocation::Invocation;
use super::session::{self, Unfinished};
use crate::cli::report::Report;
use crate::config::controls::Command;
use crate::config::{self, Config};
use crate::engine;
use crate::engine::outcome::Ending;
use crate::engine::progress::{Progress, Row};
use crate::engine::run::Run;
use crate::google::api::own_address;
use crate::inventory::cloud::Cloud;
use crate::reason::Reason;
use crate::values::job::Step;
use crate::yaml::node::ConfigError;

pub async fn run(given: &Invocation, config: &mut Config) -> Result<Report, ConfigError> {
    let opened = session::open(given, config).await?;
    let rows = config.targets.iter().map(Row::of);
    let progress = &Progress::new(rows, given.command == Command::Plan);
    let work = async |cloud: &Rc<Cloud>| {
        cloud.locations_are_known.set(matches!(given.controls.step, Some(Step::Post(_))));
        resolve_self(given, config, cloud, progress).await?;
        let run = Run::new(cloud, progress, state::saver(given, &cloud.api));
        engine::converge(&run, config.targets.iter().map(|target| &target.kind)).await;
        Ok::<(), ConfigError>(())
    };
    let mut signal = None;
    match session::run(opened, progress, work).await {
        Ok(result) => result?,
        Err(Unfinished::Deadline) => progress.end_those_that_have_failed(),
        Err(Unfinished::Signal(received)) => {
            progress.end_those_that_have_failed();
            signal = Some(received);
        }
        Err(Unfinished::CouldNotStart(reason)) => {
            for row in &progress.rows {
                progress.end(row, Ending::Failed(reason.clone()));
            }
        }
    }
    Ok(Report::of(config, progress, signal))
}

/// Looks up the runner's address if any target uses `self`. If that fails, those targets fail.
async fn resolve_self(
    given: &Invocation,
    config: &Config,
    cloud: &Cloud,
    progress: &Progress,
) -> Result<(), ConfigError> {
    let rows = config.targets.iter().zip(&progress.rows);
    let users = Vec::from_iter(rows.filter(|(target, _)| target.checked.uses_self));
    if users.is_empty() {
        return Ok(());
    }
    let url = given.controls.address_url()?;
    let service = url.host_str().unwrap_or_default();
    // This is the reason that the report shows if the run ends before the answer comes.
    for row in &progress.rows {
        row.note(Reason::not_yet(format!("{service} has not told this runner's address")));
    }
    let answer = own_address::ask(&cloud.api.http, &url).await;
    for row in &progress.rows {
        row.last_seen.take();
    }
    match answer {
        Ok(address) => {
            tracing::info!("`self` is {address}, according to {service}");
            cloud.own_address.set(Some(address));
            for (target, row) in users {
                row.demand.replace(target.checked.demand_at(Some(address)));
            }
            config::require_agreement(&config.targets, Some(address))
        }
        Err(error) => {
            for (_, row) in users {
                progress.end(row, Ending::Failed(error.clone().into()));
            }
            Ok(())
        }
    }
}
