//! The default project, for a config that names none. It comes from the variables that gcloud,
//! Terraform and Google's libraries read.

use crate::values::env::Env;
use crate::values::names::Project;
use crate::values::text::quote;
use crate::yaml::node::{ConfigError, Origin};
use crate::yaml::typed;

pub const VARIABLES: [&str; 5] = [
    "GOOGLE_PROJECT",
    "GOOGLE_CLOUD_PROJECT",
    "GCLOUD_PROJECT",
    "CLOUDSDK_CORE_PROJECT",
    "PROJECT_ID",
];

/// Each tool prefers a different one of these variables, so all that are set must agree.
pub fn from_env(env: &Env) -> Result<Option<Project>, ConfigError> {
    let mut given = VARIABLES.into_iter().filter_map(|name| Some((name, env.get(name)?)));
    let Some((name, project)) = given.next() else { return Ok(None) };
    if let Some((other, its)) = given.find(|(_, its)| !its.eq_ignore_ascii_case(project)) {
        return Err(ConfigError::new(format!(
            "{name} is {}, but {other} is {}. Say which project is meant, with `project`, \
             LATCH_PROJECT or --project",
            quote(project),
            quote(its)
        )));
    }
    typed::read_text(Origin::Named(name.to_owned()), project).map(Some)
}

/// Where the default project comes from, for a message.
pub fn origin(env: &Env) -> &'static str {
    env.first(&VARIABLES).map_or("the credentials", |(name, _)| name)
}
