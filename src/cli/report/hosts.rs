//! Hands a run's results to the CI system: GitHub Actions' step outputs and step summary, and Cloud
//! Build's `BUILDER_OUTPUT`. Each is skipped if its variable is not set.

use std::io::Write;
use std::path::Path;

use tracing::warn;

use super::files::{self, WriteError};
use super::{Report, TargetReport, screen};
use crate::engine::outcome::Outcome;
use crate::values::env::Env;
use crate::values::text::shorten;

/// Cloud Build keeps only the first 50 KB, and truncated JSON would be useless.
const MAX_BUILDER_BYTES: usize = 50_000;
/// GitHub drops a summary of more than 1 MiB.
const MAX_SUMMARY_BYTES: usize = 900_000;

/// Writes GitHub's step outputs. Later steps depend on them, so a failure fails the run.
pub fn write_outputs(env: &Env, report: &Report) -> Result<(), WriteError> {
    // No value holds a line break, so none needs a delimiter.
    let outputs: String =
        report.outputs.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
    env.path("GITHUB_OUTPUT").map_or(Ok(()), |path| append(&path, &outputs))
}

/// Writes the summaries. No step depends on them, so a failure is only a warning.
pub fn write_summaries(env: &Env, report: &Report) {
    if let Some(path) = env.path("GITHUB_STEP_SUMMARY") {
        append(&path, &step_summary(report)).unwrap_or_else(|error| warn!("{error}"));
    }
    if let Some(dir) = env.path("BUILDER_OUTPUT") {
        let written = files::replace(&dir, "output", &builder_output(report));
        written.unwrap_or_else(|error| warn!("{error}"));
    }
}

pub fn append(path: &Path, text: &str) -> Result<(), WriteError> {
    let file = std::fs::OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|cause| WriteError { path: path.into(), cause })
}

fn builder_output(report: &Report) -> String {
    let whole = files::document(report).to_string();
    if whole.len() <= MAX_BUILDER_BYTES {
        return whole;
    }
    warn!(
        "the outputs are too large for BUILDER_OUTPUT, which gets the status alone; read \
         latch-outputs.json"
    );
    files::document(&Report::empty(report.status)).to_string()
}

fn step_summary(report: &Report) -> String {
    let mut rows = String::new();
    let named = report.targets.iter().filter(|target| !target.is_only_counted);
    for TargetReport { subject, result, message, .. } in named {
        if rows.len() > MAX_SUMMARY_BYTES {
            rows += "\nThe rest is in latch-outputs.json.\n";
            break;
        }
        let (id, outcome) = (markdown(&subject.id), <&str>::from(subject.outcome));
        let detail = if subject.outcome == Outcome::Changed { result } else { message };
        rows += &format!("| {id} | {} | {outcome} | {} |\n", subject.kind, markdown(detail));
    }
    if !rows.is_empty() {
        rows = format!("| Target | Kind | Outcome | Detail |\n|---|---|---|---|\n{rows}\n");
    }
    format!("### gke-latch: {} ({})\n\n{rows}", <&str>::from(report.status), report.counts())
}

/// Escapes punctuation as HTML entities, so that outside text cannot start a table cell, a link, an
/// image or a tag.
fn markdown(text: &str) -> String {
    let escape = |c: char| {
        if "\\`*_[]<>|&~#@$!:".contains(c) { format!("&#{};", u32::from(c)) } else { c.to_string() }
    };
    screen::inert(&shorten(text, 2000)).chars().map(escape).collect()
}
