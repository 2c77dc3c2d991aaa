//! Arguments in, exit code out.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use serde::Deserialize;
use tracing::{error, info, warn};

use crate::config::variables::{self, Controls};
use crate::config::{self, Config, ConfigError, Flags};
use crate::env::Env;
use crate::report::files::{self, WriteError};
use crate::report::{Report, Signal, Status, console, hosts, log};
use crate::run::{Finished, run};
use crate::text::list;
use crate::{action, auth, permissions};

const AFTER_HELP: &str = "\
The usual step needs no file:
  LATCH_PROJECT=shop LATCH_CLUSTER=prod LATCH_EXPORT_CUSTOM_ROUTES=true \\
  LATCH_SERVICE=ci/jenkins LATCH_PORT=8080 LATCH_IAP_MEMBERS=group:dev@example.com gke-latch

Exit codes: 0 as asked, 1 failed, 2 bad config or usage, 3 timed out, 4 plan found a change due.";

/// Waits for the resources that GKE creates late, then applies settings to them.
#[derive(Default, Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Arguments {
    /// What to do [default: LATCH_COMMAND, else apply]
    command: Option<Command>,
    /// The config [default: LATCH_CONFIG, else latch.yaml if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the output files go [default: /workspace if it exists, else here]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// The deadline, such as 5m; 0 makes one pass and waits for nothing [default: 9m]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// Run only these targets
    #[arg(long, value_name = "ID,ID")]
    only: Option<String>,
    /// For `permissions`: the command that the role is for [default: apply]
    #[arg(long = "for", value_name = "COMMAND", value_parser = ["apply", "plan", "wait", "external"])]
    role_for: Option<String>,
    /// Set by action.yml.
    #[arg(long, hide = true)]
    github_action: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Command {
    /// Wait for the targets, change them, read them back and write the outputs
    Apply,
    /// Wait for the targets and write the outputs; change nothing
    Wait,
    /// `wait`, for Terraform's external data source: a query on stdin, outputs on stdout
    External,
    /// Show what apply would change, without waiting; exit 4 if anything
    Plan,
    /// Check the config, offline
    Validate,
    /// Print the smallest custom role for the config, per project
    Permissions,
    /// Print the config's JSON Schema
    Schema,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Usage(#[from] ConfigError),
    #[error("{0}. Choose another directory with --output-dir or LATCH_OUTPUT_DIR")]
    OutputDir(WriteError),
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// Runs the `gke-latch` command with this process's arguments and environment.
pub fn main() -> ExitCode {
    let (arguments, usage) = match Arguments::try_parse() {
        Ok(arguments) => (arguments, Ok(())),
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => (salvage_arguments(), Err(usage_error(&error))),
    };
    let mut env = Env::of_process();
    auth::hide_static_tokens(&env);
    if arguments.github_action {
        action::add_inputs(&mut env);
    }
    let usage = usage.and(log::start(&env));
    let result = match arguments.github_action && action::is_post_step(&env) {
        true => release(&env),
        false => dispatch(&arguments, env, usage),
    };
    ExitCode::from(result.unwrap_or_else(|failure| {
        error!("{failure}");
        if matches!(failure, Failure::Write(_)) { 1 } else { 2 }
    }))
}

/// As much as can be read of a wrong command line, to find the outputs that it must not leave stale.
fn salvage_arguments() -> Arguments {
    let words: Vec<String> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let after_flag =
        words.iter().skip_while(|word| *word != "--output-dir").nth(1).map(String::as_str);
    Arguments {
        command: words.iter().skip(1).find_map(|word| Command::from_str(word, false).ok()),
        output_dir: after_flag
            .or_else(|| words.iter().find_map(|word| word.strip_prefix("--output-dir=")))
            .map(PathBuf::from),
        ..Arguments::default()
    }
}

fn usage_error(error: &clap::Error) -> ConfigError {
    let text = error.to_string();
    let cause = text
        .lines()
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"))
        .flat_map(str::split_whitespace);
    ConfigError::new(format!("{}; see `gke-latch --help`", crate::text::join(cause.skip(1), " ")))
}

fn dispatch(
    arguments: &Arguments,
    mut env: Env,
    mut usage: Result<(), ConfigError>,
) -> Result<u8, Failure> {
    if arguments.github_action {
        action::mark_main_step(&env)?;
    }
    let command = match arguments
        .command
        .map_or_else(|| variables::read(&env, "LATCH_COMMAND"), |command| Ok(Some(command)))
    {
        Ok(command) => command.unwrap_or(Command::Apply),
        Err(error) => {
            usage = Err(error);
            Command::Apply
        }
    };
    if arguments.role_for.is_some() && command != Command::Permissions {
        usage = Err(ConfigError::new("--for goes with `permissions` only"));
    }
    match command {
        Command::Apply | Command::Wait | Command::Plan => {
            return run_with_files(command, arguments, &env, usage);
        }
        _ => usage?,
    }
    match command {
        Command::Schema => print(&format!("{:#}\n", config::schema()))?,
        Command::Validate => {
            let targets = load(command, arguments, &env)?.targets;
            info!(
                "the config is valid: {}",
                list(targets.iter().map(|target| format!(
                    "{} ({})",
                    target.id,
                    target.spec.kind()
                )))
            );
        }
        Command::Permissions => print_roles(arguments, &env)?,
        _ => {
            variables::add_query(&mut env, std::io::stdin())?;
            let finished = run(&load(command, arguments, &env)?, &env, false)?;
            console::summary(&finished.report);
            if finished.report.status == Status::Succeeded {
                print(&format!("{}\n", finished.report.flat_outputs()))?;
            }
            return Ok(exit_code(&finished));
        }
    }
    Ok(0)
}

fn load(command: Command, arguments: &Arguments, env: &Env) -> Result<Config, ConfigError> {
    variables::warn_of_unknown(env);
    let flags = Flags {
        config: arguments.config.clone(),
        timeout: arguments.timeout.clone(),
        only: arguments.only.clone(),
        find_only: matches!(command, Command::Wait | Command::External),
    };
    Config::load(&flags, env)
}

fn run_with_files(
    command: Command,
    arguments: &Arguments,
    env: &Env,
    usage: Result<(), ConfigError>,
) -> Result<u8, Failure> {
    let chosen = arguments.output_dir.clone().or(Controls::read(env).output_dir.map(PathBuf::from));
    let dir = chosen.as_deref().unwrap_or(files::default_dir());
    let failed = |error: ConfigError| {
        if files::exist_in(dir)
            && let Err(error) = files::write(dir, &Report::empty(Status::Failed))
        {
            error!("{error}");
        }
        error
    };
    usage.map_err(failed)?;
    // From here on, not even SIGKILL can leave an earlier run's values.
    files::write(dir, &Report::empty(Status::Interrupted)).map_err(Failure::OutputDir)?;
    if chosen.is_none() && env.on_cloud_run() {
        warn!(
            "the output files will be lost when this job ends; mount a bucket and set LATCH_OUTPUT_DIR"
        );
    }

    let config = load(command, arguments, env).map_err(failed)?;
    if arguments.github_action && command == Command::Apply {
        action::save_release(env, &config).map_err(failed)?;
    }
    let finished = run(&config, env, command == Command::Plan).map_err(failed)?;
    // The files come first: after a signal, the host may not leave much time.
    let written = files::write(dir, &finished.report).and(hosts::write(env, &finished.report));
    let printed = print(&console::plan(&finished.report));
    console::summary(&finished.report);
    written.and(printed)?;
    Ok(exit_code(&finished))
}

/// The Action's post step. It leaves the outputs alone.
fn release(env: &Env) -> Result<u8, Failure> {
    let Some(env) = action::release_env(env) else {
        info!("nothing to release");
        return Ok(0);
    };
    let finished = run(&Config::load(&Flags::default(), &env)?, &env, false)?;
    console::summary(&finished.report);
    Ok(exit_code(&finished))
}

fn print_roles(arguments: &Arguments, env: &Env) -> Result<(), Failure> {
    let command = arguments
        .role_for
        .as_deref()
        .and_then(|name| Command::from_str(name, false).ok())
        .unwrap_or(Command::Apply);
    let roles = permissions::roles(&load(command, arguments, env)?, command == Command::Apply);
    match &arguments.output_dir {
        Some(dir) => roles.iter().try_for_each(|(project, role)| {
            files::replace(dir, &format!("latch-role-{project}.yaml"), role)
        })?,
        None if roles.len() > 1 => info!(
            "gcloud takes one role a file; --output-dir writes one for each of these projects"
        ),
        None => {}
    }
    Ok(print(&crate::text::join(roles.iter().map(|(_, role)| role), "---\n"))?)
}

fn exit_code(Finished { report, signal }: &Finished) -> u8 {
    match report.status {
        Status::Succeeded => 0,
        Status::Failed => 1,
        Status::TimedOut => 3,
        Status::ChangesPending => 4,
        Status::Interrupted if *signal == Some(Signal::Interrupt) => 130,
        Status::Interrupted => 143,
    }
}

fn print(text: &str) -> Result<(), WriteError> {
    match std::io::stdout().write_all(text.as_bytes()) {
        // The reader has seen enough, as with `| head`.
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(WriteError { path: "stdout".into(), cause })
        }
        _ => Ok(()),
    }
}
