//! Parses the command line, and lays out its help.
//!
//! The flags come from the table in `values::variables`. Their values are only collected here.
//! `config` checks them, in the same way as a variable or a key of the file.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ValueEnum, value_parser};

use super::examples;
use crate::config::controls::Command;
use crate::config::variables::Flags;
use crate::host::Host;
use crate::kinds::SECTIONS;
use crate::values::env::is_left_out;
use crate::values::text::join;
use crate::values::variables::{
    COMMON, CONTROLS, Flag, SHORTHANDS, Setting, TOP_LEVEL, all, flag_name, of_targets,
};
use crate::yaml::node::ConfigError;

const ABOUT: &str = "Waits for the resources that GKE creates late, then applies settings to them";
/// The help is this wide, unless the terminal is narrower.
const HELP_WIDTH: usize = 100;

#[derive(Default)]
pub struct Arguments {
    pub command: Option<Command>,
    pub flags: Flags,
    pub format: Option<Format>,
    /// The command whose role `permissions` prints.
    pub role_for: Option<Command>,
    /// Set by action.yml.
    pub github_action: bool,
    /// The text to print for `--help` or `--version`.
    pub help_text: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Config,
}

impl Arguments {
    /// Refuses a flag that the command would ignore. clap cannot do this check, because the command
    /// may come from LATCH_COMMAND.
    pub fn require_fit(&self, command: Command) -> Result<(), ConfigError> {
        let for_targets = of_targets().chain(COMMON).map(|setting| setting.variable);
        let picks_targets = for_targets.chain(["LATCH_ONLY"]).find(|name| self.flags.has(name));
        let mistake = match picks_targets.map(flag_name) {
            Some(flag) if command == Command::List => {
                &format!("`list` shows every Service, and takes no {flag}")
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

/// Returns as much of the arguments as could be read, and any mistake in them.
pub fn read(host: &dyn Host) -> (Arguments, Result<(), ConfigError>) {
    let words = &host.arguments();
    match parse(words, host.stdout_width().unwrap_or(HELP_WIDTH).min(HELP_WIDTH)) {
        Ok(arguments) => (arguments, Ok(())),
        Err(help) if !help.use_stderr() => {
            (Arguments { help_text: Some(help.to_string()), ..Arguments::default() }, Ok(()))
        }
        Err(error) => {
            let salvaged = salvage_arguments(words);
            let mistake = usage_error(&error, salvaged.command);
            (salvaged, Err(mistake))
        }
    }
}

fn parse(words: &[OsString], help_width: usize) -> Result<Arguments, clap::Error> {
    let before = program().term_width(help_width).try_get_matches_from(words)?;
    let (name, after) = before.subcommand().unzip();
    let command = name.and_then(|name| Command::from_str(name, false).ok());
    let mut arguments = Arguments { command, ..Arguments::default() };
    // A flag may come before or after the command. clap's global flags allow that too, but if a
    // flag is given on both sides, they silently drop the earlier value.
    let sides = || [&before].into_iter().chain(after);
    let values_of = |flag: &str, may_repeat: bool| {
        let values = Vec::from_iter(sides().filter_map(|side| side.get_raw(flag)).flatten());
        if values.len() > 1 && !may_repeat {
            let message = format!("the argument '{flag}' cannot be used multiple times");
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
        }
        Ok(values)
    };
    for Setting { variable, flag, .. } in with_flags(all()) {
        let mut values = values_of(&flag_name(variable), matches!(flag, Flag::List(_)))?;
        values.retain(|value| counts(variable, value));
        if !values.is_empty() {
            arguments.flags.0.insert(variable, values.into_iter().map(OsString::from).collect());
        }
    }
    let word_of = |flag| values_of(flag, false).map(|values| values.first()?.to_str());
    arguments.format = word_of("--format")?.and_then(|word| Format::from_str(word, false).ok());
    arguments.role_for = word_of("--for")?.and_then(|word| Command::from_str(word, false).ok());
    arguments.github_action = sides().any(|side| side.get_flag("--github-action"));
    Ok(arguments)
}

/// Whether a flag's value counts as given. `(unset)` never does, and neither does an empty
/// `--timeout`. Any other empty value counts, so that it is refused later.
fn counts(variable: &str, value: &OsStr) -> bool {
    let text = value.to_string_lossy();
    let is_empty_timeout = variable == "LATCH_TIMEOUT" && text.trim().is_empty();
    !is_left_out(&text) && !is_empty_timeout
}

pub fn program() -> clap::Command {
    let subcommand = |&command: &Command| {
        let about = command.to_possible_value().and_then(|value| value.get_help().cloned());
        clap::Command::new(command.to_string())
            .display_name("gke-latch")
            .about(about.unwrap_or_default())
            .args(options(Some(command)))
            .after_help(examples::of(command))
    };
    clap::Command::new("gke-latch")
        .bin_name("gke-latch")
        .version(env!("CARGO_PKG_VERSION"))
        .propagate_version(true)
        .about(ABOUT)
        .args(options(None))
        .subcommands(Command::value_variants().iter().map(subcommand))
        .after_help(examples::OVERVIEW)
}

/// Every command accepts every flag, but its help shows only the flags that it uses.
fn options(command: Option<Command>) -> Vec<Arg> {
    let mut options = vec![
        flag("--format")
            .value_name("FORMAT")
            .value_parser(value_parser!(Format))
            .help("text (the default), json, or config for a latch.yaml")
            .hide_possible_values(true)
            .hide(command != Some(Command::List)),
        flag("--for")
            .value_name("COMMAND")
            .value_parser(["apply", "plan", "wait", "external", "list"])
            .help("Whose role to print: apply (the default), plan, wait, external or list")
            .hide_possible_values(true)
            .hide(command != Some(Command::Permissions)),
        flag("--github-action").action(ArgAction::SetTrue).hide(true),
    ];
    let has_targets = !matches!(command, None | Some(Command::List | Command::Schema));
    let finds_only = matches!(command, Some(Command::Wait | Command::External));
    for setting in with_flags(TOP_LEVEL.iter().chain(CONTROLS).chain(COMMON)) {
        let is_used = match setting.variable {
            "LATCH_ONLY" | "LATCH_IF_MISSING" => has_targets,
            "LATCH_OUTPUT_DIR" => {
                has_targets && !matches!(command, Some(Command::External | Command::Validate))
            }
            _ => command != Some(Command::Schema),
        };
        options.push(option(setting).hide(!is_used));
    }
    for shorthand in SHORTHANDS {
        let heading = format!("{} (the target `{}`)", shorthand.subject, shorthand.id);
        let section = SECTIONS.iter().find(|section| section.name == shorthand.section);
        let ignored = section.filter(|_| finds_only).map_or(&[][..], |section| section.desired);
        for setting in with_flags(shorthand.settings.iter()) {
            let is_ignored = ignored.iter().any(|key| setting.key.split('.').next() == Some(key));
            options.push(option(setting).help_heading(&heading).hide(!has_targets || is_ignored));
        }
    }
    options
}

fn with_flags<'a>(all: impl Iterator<Item = &'a Setting>) -> impl Iterator<Item = &'a Setting> {
    all.filter(|setting| setting.flag != Flag::Absent)
}

/// A flag whose clap id is its own name, including the dashes.
fn flag(name: &str) -> Arg {
    Arg::new(name.to_owned()).long(name.trim_start_matches('-').to_owned())
}

fn option(setting: &Setting) -> Arg {
    let help = match setting.flag {
        Flag::List(_) => format!("{} May be repeated", setting.help),
        _ => setting.help.trim_end_matches('.').to_owned(),
    };
    let option = flag(&flag_name(setting.variable)).help(help);
    match setting.flag {
        Flag::Absent => option,
        Flag::One(word) => option.value_name(word),
        Flag::Path(word) => option.value_name(word).value_parser(value_parser!(PathBuf)),
        Flag::List(word) => option.value_name(word).action(ArgAction::Append),
        // The `=` is required, or the next word could be either the flag's value or the command.
        Flag::Switch => option
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
    }
}

/// Picks the command and `--output-dir` out of a command line that clap has refused. They are
/// needed to find an earlier run's output files and mark them as failed.
fn salvage_arguments(words: &[OsString]) -> Arguments {
    let words: Vec<String> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let after_flag =
        words.iter().skip_while(|word| *word != "--output-dir").nth(1).map(String::as_str);
    let output_dir = after_flag
        .or_else(|| words.iter().find_map(|word| word.strip_prefix("--output-dir=")))
        .filter(|dir| !is_left_out(dir))
        .map(|dir| ("LATCH_OUTPUT_DIR", vec![dir.into()]));
    Arguments {
        command: words.iter().skip(1).find_map(|word| Command::from_str(word, false).ok()),
        flags: Flags(output_dir.into_iter().collect()),
        ..Arguments::default()
    }
}

/// Puts clap's message on one line, without its `error:` prefix and its usage section.
fn usage_error(error: &clap::Error, command: Option<Command>) -> ConfigError {
    let text = error.to_string();
    let cause = text
        .lines()
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"))
        .flat_map(str::split_whitespace);
    let help = command.map_or("--help".to_owned(), |command| format!("help {command}"));
    ConfigError::new(format!("{}; see `gke-latch {help}`", join(cause.skip(1), " ")))
}
