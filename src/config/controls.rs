//! The `LATCH_` variables that control a run but have no key in the file, such as the command and
//! the log's format. They are read before the config, since they say where the config is.

use std::fmt::{self, Display};
use std::path::PathBuf;

use clap::ValueEnum;
use reqwest::Url;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use super::variables;
use crate::google::api::own_address;
use crate::google::http::endpoints::checked_url;
use crate::values::env::Env;
use crate::values::job::Step;
use crate::values::names::Period;
use crate::values::variables::{CONTROLS, PREFIX};
use crate::yaml::node::{ConfigError, Origin};
use crate::yaml::typed;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Controls {
    #[serde(deserialize_with = "as_in_a_file")]
    pub command: Option<Command>,
    pub config: Option<PathBuf>,
    pub config_yaml: Option<String>,
    pub output_dir: Option<PathBuf>,
    #[serde(deserialize_with = "as_in_a_file")]
    pub log: Option<LogLevel>,
    #[serde(deserialize_with = "as_in_a_file")]
    pub log_format: Option<LogFormat>,
    #[serde(deserialize_with = "as_in_a_file")]
    pub request_timeout: Option<Period>,
    #[serde(deserialize_with = "as_in_a_file")]
    pub propagation_grace: Option<Period>,
    #[serde(deserialize_with = "as_in_a_file")]
    pub post_release: Option<bool>,
    address_url: Option<String>,
    /// Set when the run is a step of the Action. No variable sets it directly.
    #[serde(skip)]
    pub step: Option<Step>,
}

// The comments on the variants are the commands' help.
#[derive(Clone, Copy, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    /// Show a project's apps, their backend services, and who may pass IAP
    List,
    /// Show what apply would change, without waiting. Exit 4 if there is anything
    Plan,
    /// Wait for the targets, change them, and write the outputs. This is the default, and no other
    /// command changes the cloud
    Apply,
    /// Wait for the targets and write the outputs, but change nothing
    Wait,
    /// Wait, as Terraform's external data source: a query on stdin, the outputs on stdout
    External,
    /// Check the config, offline
    Validate,
    /// Print the smallest custom role for the config in each project, offline
    Permissions,
    /// Print the config's JSON Schema
    Schema,
}

impl Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().iter().try_for_each(|value| f.write_str(value.get_name()))
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    #[serde(alias = "warning")]
    Warn,
    Info,
    #[serde(alias = "trace")]
    Debug,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
    Github,
}

/// Reads a variable as the config reader would, so that it takes the same spellings as a key, and
/// its errors give the same advice.
fn as_in_a_file<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let text = String::deserialize(deserializer)?;
    typed::read_text(Origin::Unknown, &text).map(Some).map_err(D::Error::custom)
}

impl Controls {
    /// Returns the valid settings, and the first mistake. The valid ones are needed even then,
    /// because the log must be set up before the mistake can be shown.
    pub fn read(env: &Env) -> (Self, Result<(), ConfigError>) {
        let parse =
            |pairs: Vec<(String, String)>| envy::prefixed(PREFIX).from_iter::<_, Self>(pairs);
        let mut mistake = variables::require_utf8(env);
        let mut right = Vec::new();
        for name in CONTROLS.iter().map(|setting| setting.variable) {
            // The first line of inline YAML needs its indentation.
            let value =
                if name == "LATCH_CONFIG_YAML" { env.untrimmed(name) } else { env.get(name) };
            let Some(value) = value else { continue };
            let pair = (name.to_owned(), value.to_owned());
            // Each variable is first parsed alone, because envy's error does not name the variable.
            match parse(vec![pair.clone()]) {
                Ok(_) => right.push(pair),
                Err(error) => mistake = mistake.and(Err(ConfigError::of(name, error))),
            }
        }
        (parse(right).unwrap_or_default(), mistake)
    }

    /// The controls of the Action's post step, whose whole config is `yaml`.
    pub fn inline(yaml: &str, request_timeout: Option<Period>) -> Self {
        Self { config_yaml: Some(yaml.to_owned()), request_timeout, ..Self::default() }
    }

    /// The service that tells the runner its own address, for `self`.
    pub fn address_url(&self) -> Result<Url, ConfigError> {
        let mistake = |message| ConfigError::new(format!("LATCH_ADDRESS_URL {message}"));
        let text = self.address_url.as_deref().unwrap_or(own_address::DEFAULT_URL);
        let url = checked_url(text).map_err(mistake)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(mistake("is asked anonymously; remove its user name and password"));
        }
        Ok(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_names_its_variable_and_spoils_no_other() {
        let env = Env::from_iter([("LATCH_LOG", "loud"), ("LATCH_POST_RELEASE", "No")]);
        let (controls, mistake) = Controls::read(&env);
        assert!(mistake.unwrap_err().to_string().starts_with("LATCH_LOG: unknown value `loud`"));
        assert_eq!(controls.post_release, Some(false));
    }

    #[test]
    fn the_default_address_service() {
        let url = Controls::default().address_url().unwrap();
        assert_eq!(url.as_str(), "https://checkip.amazonaws.com/");
    }
}
