//! The commands `apply`, `wait`, `plan` and `external`. Each runs the config's targets through
//! `run`, and they differ here only in where the outputs go.

use std::path::Path;

use tracing::{error, info, warn};

use super::invocation::{Failure, Invocation};
use super::run::run;
use crate::cli::report::files::{self, WriteError};
use crate::cli::report::{Report, console, hosts};
use crate::config::controls::Command;
use crate::engine::outcome::Status;
use crate::host::Signal;
use crate::yaml::node::ConfigError;

/// Runs `apply`, `wait` or `plan`. However the run ends, the output files do not keep an earlier
/// run's values, which a later step could mistake for this run's.
pub async fn with_files(
    given: &Invocation,
    usage: Result<(), ConfigError>,
) -> Result<Status, Failure> {
    let dir = &given.chosen_dir().unwrap_or_else(|| given.env.resolve(files::default_dir()));
    let failed = |mistake: ConfigError| {
        if files::exist_in(dir) {
            files::write(dir, &Report::empty(Status::Failed)).unwrap_or_else(|it| error!("{it}"));
        }
        mistake
    };
    usage.map_err(failed)?;
    // The files say `interrupted` until the run replaces them, so they are right even after
    // SIGKILL.
    let killed = Report::empty(Status::Interrupted(Signal::Terminate));
    files::write(dir, &killed).map_err(Failure::OutputDir)?;
    if given.chosen_dir().is_none() && given.env.on_cloud_run() {
        warn!(
            "the output files will be lost when this job ends; mount a bucket and set \
             LATCH_OUTPUT_DIR"
        );
    }

    let mut config = given.config(given.command).map_err(failed)?;
    let mut report = run(given, &mut config).await.map_err(failed)?;
    // The files are written before the summary, because SIGKILL may soon follow a first signal.
    let published = publish(given, dir, &mut report);
    console::summary(&report, given.log_screen());
    published?;
    info!("outputs: {}", files::paths(dir));
    Ok(report.status)
}

/// Writes the outputs to every destination. The destinations that include the status are written
/// last, so that they say `failed` if an earlier write failed.
fn publish(given: &Invocation, dir: &Path, report: &mut Report) -> Result<(), WriteError> {
    let mut result = files::write_shell(dir, report).and(hosts::write_outputs(&given.env, report));
    if given.command == Command::Plan {
        result = result.and(given.print(&console::plan(report, given.stdout_screen())));
    }
    if result.is_err() {
        report.status = Status::Failed;
    }
    result = result.and(files::write_json(dir, report));
    if result.is_err() {
        report.status = Status::Failed;
    }
    hosts::write_summaries(&given.env, report);
    result
}

/// Terraform's `external` data source reads the outputs from stdout, so no file is written.
pub async fn external(given: &Invocation) -> Result<Status, Failure> {
    let mut config = given.config(Command::External)?;
    let report = run(given, &mut config).await?;
    console::summary(&report, given.log_screen());
    if report.status == Status::Succeeded {
        given.print(&format!("{}\n", report.flat_outputs()))?;
    }
    Ok(report.status)
}
