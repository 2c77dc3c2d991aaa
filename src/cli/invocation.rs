//! Everything that the process was given: its command, flags and variables. Every command starts
//! from an `Invocation`, and reports an error outside its targets as a `Failure`.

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

/// When the binary is started under this name, it runs as the Action's post step.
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
    /// Returns as much as could be read, and the first mistake. The caller needs both, since the
    /// mistake is logged in the format that the other settings ask for.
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

    /// Loads and checks the config. `permissions --for` passes a `command` other than its own.
    pub fn config(&self, command: Command) -> Result<Config, ConfigError> {
        Config::load(command, &self.arguments.flags, &self.controls, &self.env)
    }

    /// The output directory, if a flag or a variable gives one.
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
            // A closed pipe, as with `| head`, is not an error.
            Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(WriteError { path: "stdout".into(), cause })
            }
            _ => Ok(()),
        }
    }
}

/// Copies each of the Action's inputs over its `LATCH_` variable. `runs.env` in action.yml cannot
/// do this, because there a job's own variable would win over the input.
fn add_inputs(env: &mut Env) {
    let inputs = env.clone();
    for input in inputs.names() {
        let Some(name) = input.strip_prefix("INPUT_") else { continue };
        let variable = format!("{PREFIX}{name}");
        // GitHub passes on a misspelt input too. It is copied, so that it is refused as a typo.
        if unknown::is_meant_to_count(&variable) {
            env.set(&variable, inputs.untrimmed(input).unwrap_or_default());
        }
    }
}

pub fn is_post_step(host: &dyn Host) -> bool {
    host.arguments().first().is_some_and(|program| Path::new(program).ends_with(POST_STEP))
}
