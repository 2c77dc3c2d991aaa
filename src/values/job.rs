//! The tag that marks the authorized networks which one GitHub Actions job has added, so that its
//! post step removes no other job's entries.
//!
//! The tag is `job` and 12 hex digits. It comes first in the display name of an expiring entry.

use ring::digest::{SHA256, digest};

use super::env::Env;

const PREFIX: &str = "job";
const DIGITS: usize = 12;
/// The variables that identify a job. The jobs of a matrix differ only in their runner, which runs
/// one job at a time.
const IDENTITY: [&str; 5] =
    ["GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT", "GITHUB_JOB", "RUNNER_NAME"];

/// Which step of the Action this run is, if the post step is enabled. Each holds the job's tag.
#[derive(Clone)]
pub enum Step {
    /// The main step tags the expiring entries that it adds.
    Main(String),
    /// The post step removes only the entries that still have the tag.
    Post(String),
}

pub fn tag(env: &Env) -> String {
    let identity = IDENTITY.map(|name| env.get(name).unwrap_or_default()).join("\n");
    let hash = digest(&SHA256, identity.as_bytes());
    let digits = hash.as_ref().iter().take(DIGITS / 2).map(|byte| format!("{byte:02x}"));
    format!("{PREFIX}{}", String::from_iter(digits))
}

/// Splits an entry's display name into its tag and the rest. `None` if it has no tag.
pub fn split_tag(name: &str) -> Option<(&str, &str)> {
    let (tag, rest) = name.split_once('-').unwrap_or((name, ""));
    let digits = tag.strip_prefix(PREFIX)?;
    let is_tag = digits.len() == DIGITS && digits.bytes().all(|c| c.is_ascii_hexdigit());
    is_tag.then_some((tag, rest))
}
