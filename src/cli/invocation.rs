//! Everything that the process was given, and how a command fails.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::arguments::{self, Arguments};
use super::report::files::WriteError;
use super::report::log;
use super::report::screen::Screen;
use crate::config::controls::{Command, Controls};
use crate::config::{Config, unknown, variables};
use crate::google::auth::choice;
use crate::host::Host;
use crate::values::env::Env;
use crate::values::job::{self, Step};
use crate::values::variables::PREFIX;
use crate::yaml::node::ConfigError;

/// The binary's second name, under which it is the Action's post step.
pub const POST_STEP: &str = "gke-latch-post";

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Usage(#[from] ConfigError),
    #[error("{0}. Choose another directory with --output-dir or LATCH_OUTPUT_DIR")]
    OutputDir(WriteError),
    #[error(transparent)]
    Write(#[from] WriteError),
}

pub struct Invocation {
    pub host: Rc<dyn Host>,
    pub command: Command,
    pub arguments: Arguments,
    pub controls: Controls,
    pub env: Env,
}

impl Invocation {
    /// As much as can be read, and the first mistake.
    pub fn read(host: Rc<dyn Host>) -> (Self, Result<(), ConfigError>) {
        let (arguments, mut usage) = arguments::read(&*host);
        let mut env = Env::of(&*host);
        choice::hide_secrets(&env);
        if arguments.github_action {
            add_inputs(&mut env);
        }
        let named = arguments.command.or(Controls::read(&env).0.command);
        let command = named.unwrap_or(Command::Apply);
        let will_run = usage.is_ok() && arguments.help_text.is_none() && !is_post_step(&*host);
        if command == Command::External && will_run {
            usage = variables::add_query(&mut env, host.stdin());
        }
        if arguments.command.is_some() {
            env.remove("LATCH_COMMAND");
        }
        let (mut controls, mistake) = Controls::read(&env);
        if arguments.github_action && controls.post_release != Some(false) {
            controls.step = Some(Step::Main(job::tag(&env)));
        }
        let usage = usage.and(mistake).and(arguments.require_fit(command));
        (Self { host, command, arguments, controls, env }, usage)
    }

    /// The config, as `command` reads it.
    pub fn config(&self, command: Command) -> Result<Config, ConfigError> {
        Config::load(command, &self.arguments.flags, &self.controls, &self.env)
    }

    pub fn chosen_dir(&self) -> Option<PathBuf> {
        let flag = self.arguments.flags.path("LATCH_OUTPUT_DIR");
        flag.or(self.controls.output_dir.as_deref()).map(|dir| self.env.resolve(dir))
    }

    pub fn stdout_screen(&self) -> Screen {
        Screen::new(self.host.stdout_width(), &self.env)
    }

    pub fn log_screen(&self) -> Screen {
        log::screen(&self.controls, &self.env, &*self.host)
    }

    pub fn print(&self, text: &str) -> Result<(), WriteError> {
        match self.host.stdout().write_all(text.as_bytes()) {
            // The reader has seen enough, as with `| head`.
            Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(WriteError { path: "stdout".into(), cause })
            }
            _ => Ok(()),
        }
    }
}

/// An input beats a variable. `runs.env` could not do that, since a job's own variable wins there.
fn add_inputs(env: &mut Env) {
    let inputs = env.clone();
    for input in inputs.names() {
        let Some(name) = input.strip_prefix("INPUT_") else { continue };
        let variable = format!("{PREFIX}{name}");
        // The runner passes a misspelt input on, which is then refused as its variable would be.
        if unknown::is_meant_to_count(&variable) {
            env.set(&variable, inputs.untrimmed(input).unwrap_or_default());
        }
    }
}

pub fn is_post_step(host: &dyn Host) -> bool {
    host.arguments().first().is_some_and(|program| Path::new(program).ends_with(POST_STEP))
}
