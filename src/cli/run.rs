//! One run of a config's targets: from the config to a report.

use std::rc::Rc;

use super::action::state::SavingWriter;
use super::invocation::Invocation;
use super::session::{self, End};
use crate::cli::report::Report;
use crate::config::controls::Command;
use crate::config::{self, Config};
use crate::engine;
use crate::engine::progress::{Ending, Progress};
use crate::google::api::own_address;
use crate::inventory::reader::Cloud;
use crate::values::job::Step;
use crate::yaml::node::ConfigError;

pub async fn run(given: &Invocation, config: &Config) -> Result<Report, ConfigError> {
    let mut progress = Progress::new(&config.targets);
    progress.is_plan = given.command == Command::Plan;
    let progress = &progress;
    let work = async |cloud: &Rc<Cloud>| {
        cloud.locations_are_known.set(matches!(given.controls.step, Some(Step::Post(_))));
        resolve_self(given, config, cloud, progress).await?;
        let writer = SavingWriter::new(&cloud.api, given);
        engine::converge(cloud, &writer, progress).await;
        Ok::<(), ConfigError>(())
    };
    let mut signal = None;
    match session::run(given, config, progress, work).await? {
        End::Finished(result) => result?,
        End::Deadline => {}
        End::Signal(received) => signal = Some(received),
        End::CouldNotStart(reason) => {
            progress.rows.iter().for_each(|row| progress.end(row, Ending::Failed(reason.clone())));
        }
    }
    Ok(Report::of(progress, signal))
}

/// Asks for the runner's address if a target uses `self`. Without an answer, those targets fail.
async fn resolve_self(
    given: &Invocation,
    config: &Config,
    cloud: &Cloud,
    progress: &Progress<'_>,
) -> Result<(), ConfigError> {
    let users: Vec<_> = progress.rows.iter().filter(|row| row.target.checked.uses_self).collect();
    if users.is_empty() {
        return Ok(());
    }
    let url = given.controls.address_url()?;
    let service = url.host_str().unwrap_or_default();
    // In case the run ends first.
    for row in &progress.rows {
        row.last_seen.replace(Some(format!("{service} has not told this runner's address")));
    }
    let answer = own_address::ask(&cloud.api.http, &url).await;
    for row in &progress.rows {
        row.last_seen.take();
    }
    match answer {
        Ok(address) => {
            tracing::info!("`self` is {address}, says {service}");
            cloud.own_address.set(Some(address));
            config::require_agreement(&config.targets, Some(address))
        }
        Err(error) => {
            users.iter().for_each(|row| progress.end(row, Ending::Failed(error.to_string())));
            Ok(())
        }
    }
}
