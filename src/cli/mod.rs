//! The top layer: reads the command line, carries out the command, and picks the exit code.
//!
//! `invocation` collects the arguments and the environment. The commands are in `apply`, `list` and
//! `offline`, and the GitHub Action's post step is in `action`. A command that calls Google signs
//! in through `session`. `report` prints and writes the results.

mod action;
mod apply;
mod arguments;
mod examples;
mod invocation;
mod list;
mod offline;
mod report;
mod run;
mod session;

use std::process::ExitCode;
use std::rc::Rc;

use tracing::error;
use tracing::instrument::WithSubscriber;

use self::invocation::{Failure, Invocation, is_post_step};
use self::report::log;
use crate::config;
use crate::config::controls::Command;
use crate::engine::outcome::Status;
use crate::host::Host;
use crate::host::process::Process;
use crate::yaml::node::ConfigError;

/// Runs the `gke-latch` command as this process.
pub fn main() -> ExitCode {
    // One thread is enough, since the work is mostly waiting. Shared state then needs no locks.
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => {
            eprintln!("error: cannot start: {error}");
            return ExitCode::FAILURE;
        }
    };
    let code = runtime.block_on(run(Rc::new(Process)));
    // A DNS lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    code.into()
}

/// Runs the `gke-latch` command on any host, and gives its exit code.
pub async fn run(host: Rc<dyn Host>) -> u8 {
    let (invocation, usage) = Invocation::read(host);
    let log = log::subscriber(&invocation.controls, &invocation.env, &*invocation.host);
    let command = async {
        match carry_out(&invocation, usage).await {
            Ok(status) => status.exit_code(),
            Err(failure) => {
                error!("{failure}");
                if matches!(failure, Failure::Write(_)) { 1 } else { 2 }
            }
        }
    };
    command.with_subscriber(log).await
}

/// `usage` holds any mistake in the arguments. A command that writes output files is started even
/// then, so that it can mark an earlier run's files as failed.
async fn carry_out(given: &Invocation, usage: Result<(), ConfigError>) -> Result<Status, Failure> {
    if let Some(help) = &given.arguments.help_text {
        given.print(help)?;
        return Ok(Status::Succeeded);
    }
    if is_post_step(&*given.host) {
        return action::post_step(given).await;
    }
    match (given.command, usage) {
        (Command::Apply | Command::Wait | Command::Plan, usage) => {
            apply::with_files(given, usage).await
        }
        (_, Err(mistake)) => Err(mistake.into()),
        (Command::External, Ok(())) => apply::external(given).await,
        (Command::List, Ok(())) => list::list(given).await,
        (Command::Validate, Ok(())) => offline::validate(given),
        (Command::Permissions, Ok(())) => offline::permissions(given),
        (Command::Schema, Ok(())) => {
            given.print(&format!("{:#}\n", config::schema()))?;
            Ok(Status::Succeeded)
        }
    }
}

#[cfg(test)]
mod tests;
