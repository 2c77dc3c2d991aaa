//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::config::controls::Command;
use crate::config::variables::{Flags, KeyFlag};
use crate::values::env::is_left_out;
use crate::values::text::join;
use crate::yaml::node::ConfigError;

const TEMPLATE: &str = "\
{about}

Usage: gke-latch [COMMAND] [OPTIONS]

Look, and change nothing:
  list         Show the project's Services, their backend services, and who may pass IAP
                 gke-latch list --project shop
  plan         Show what apply would change, without waiting; exit 4 if anything
                 LATCH_IAP_MEMBERS=group:dev@example.com gke-latch plan --cluster prod \\
                   --service shop/web

Run as a step of a pipeline:
  apply        The default. Wait for the targets, change them, read them back, write the outputs
                 deploy:   LATCH_SERVICE=shop/web LATCH_IAP_MEMBERS=group:dev@example.com \\
                           LATCH_URL=https://shop.example.com/ gke-latch --cluster prod
                 reach:    LATCH_AUTHORIZE=self LATCH_REACHABLE=true gke-latch --cluster prod
                 teardown: LATCH_WAIT_FOR=gone gke-latch --cluster prod
  wait         Wait for the targets and write the outputs; change nothing
                 gke-latch wait --cluster prod --service shop/web
  external     `wait`, for Terraform's external data source: a query on stdin, outputs on stdout
                 echo '{\"service\": \"shop/web\"}' | gke-latch external

Set up, offline:
  validate     Check the config
                 gke-latch validate --config latch.yaml
  permissions  Print the smallest custom role for the config, per project
                 gke-latch permissions --for plan > role.yaml
  schema       Print the config's JSON Schema
                 gke-latch schema > latch.schema.json

Options, which beat their LATCH_ variables:
{options}

Exit codes: 0 as asked, 1 failed, 2 bad config or usage, 3 timed out, 4 plan found a change due.";

/// Waits for the resources that GKE creates late, then applies settings to them.
#[derive(Default, Parser)]
#[command(version, help_template = TEMPLATE)]
pub struct Arguments {
    pub command: Option<Command>,
    /// The project [default: the environment's, then the credentials']
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    /// The cluster, by name or path
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The cluster's region or zone [default: looked up]
    #[arg(long, value_name = "NAME")]
    location: Option<String>,
    /// The Service of the target `backend`
    #[arg(long, value_name = "NS/NAME")]
    service: Option<String>,
    /// That Service's port, by number or name
    #[arg(long)]
    port: Option<String>,
    /// The config [default: latch.yaml, unless variables make a target]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Run only these targets of the config
    #[arg(long, value_name = "ID,ID")]
    only: Option<String>,
    /// The deadline; 0 makes one pass and waits for nothing [default: 9m]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// Where the output files go [default: /workspace if it exists, else here]
    #[arg(long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// For `list`: text, json, or config for a latch.yaml [default: text]
    #[arg(long, hide_possible_values = true)]
    pub format: Option<Format>,
    /// For `permissions`: apply, plan, wait, external or list [default: apply]
    #[arg(long = "for", value_name = "COMMAND", hide_possible_values = true)]
    #[arg(value_parser = ["apply", "plan", "wait", "external", "list"])]
    role_for: Option<String>,
    /// Set by action.yml.
    #[arg(long, hide = true)]
    pub github_action: bool,
    /// What `--help` or `--version` asks to have printed.
    #[arg(skip)]
    pub help_text: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Config,
}

impl Arguments {
    pub fn flags(&self) -> Flags {
        // As for its variable, an empty `--timeout` is unset. For the others it is a mistake.
        let timeout = self.timeout.clone().filter(|text| !text.trim().is_empty());
        let keys = [
            ("--project", "LATCH_PROJECT", &self.project),
            ("--cluster", "LATCH_CLUSTER", &self.cluster),
            ("--location", "LATCH_LOCATION", &self.location),
            ("--service", "LATCH_SERVICE", &self.service),
            ("--port", "LATCH_PORT", &self.port),
            ("--timeout", "LATCH_TIMEOUT", &timeout),
        ];
        let given = |text: &Option<String>| text.clone().filter(|text| !is_left_out(text));
        let keys = keys.into_iter().filter_map(|(name, variable, text)| {
            Some(KeyFlag { name, variable, text: given(text)? })
        });
        let config = self.config.clone().filter(|path| !is_left_out(&path.to_string_lossy()));
        Flags { config, only: given(&self.only), keys: keys.collect() }
    }

    pub fn role_for(&self) -> Command {
        let named = self.role_for.as_deref().and_then(|name| Command::from_str(name, false).ok());
        named.unwrap_or(Command::Apply)
    }

    /// Refuses a flag that the command would ignore.
    pub fn require_fit(&self, command: Command) -> Result<(), ConfigError> {
        let picks_targets = self.service.is_some() || self.port.is_some() || self.only.is_some();
        let mistake = match command {
            Command::List if picks_targets => {
                "`list` shows every Service, and takes no --service, --port or --only"
            }
            _ if self.role_for.is_some() && command != Command::Permissions => {
                "--for goes with `permissions` only"
            }
            _ if self.format.is_some() && command != Command::List => {
                "--format goes with `list` only; for a log in JSON, set LATCH_LOG_FORMAT"
            }
            _ => return Ok(()),
        };
        Err(ConfigError::new(mistake))
    }
}

/// The arguments, and any mistake in them.
pub fn read(words: &[OsString]) -> (Arguments, Result<(), ConfigError>) {
    match Arguments::try_parse_from(words) {
        Ok(arguments) => (arguments, Ok(())),
        Err(help) if !help.use_stderr() => {
            (Arguments { help_text: Some(help.to_string()), ..Arguments::default() }, Ok(()))
        }
        Err(error) => (salvage_arguments(words), Err(usage_error(&error))),
    }
}

/// As much as can be read of a wrong command line, to find the outputs that must not stay stale.
fn salvage_arguments(words: &[OsString]) -> Arguments {
    let words: Vec<String> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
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
    ConfigError::new(format!("{}; see `gke-latch --help`", join(cause.skip(1), " ")))
}
