//! Turns the engine's progress into a `Report`, whose status decides the exit code.
//!
//! The report is plain data. `console` shows it to a person, `files` writes the output files, and
//! `hosts` hands it to the CI system. `log` and `screen` format everything that is printed.

pub mod console;
pub mod files;
pub mod hosts;
pub mod log;
pub mod screen;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::config::{Config, TargetConfig};
use crate::engine::journal::Subject;
use crate::engine::outcome::{Ending, Outcome, Status};
use crate::engine::progress::{Progress, Row};
use crate::host::Signal;
use crate::kinds::change::{Change, Tense, in_words};
use crate::reason::Reason;
use crate::values::text::{join, list, one_line};

const RUN_PLAN: &str = "`gke-latch plan` shows whether that write is still due";

pub struct Report {
    pub status: Status,
    /// The deadline, if the run waited until it had passed.
    pub waited: Option<Duration>,
    pub outputs: Vec<(String, String)>,
    pub targets: Vec<TargetReport>,
}

pub struct TargetReport {
    pub subject: Subject,
    /// True if the target appears only in the totals, and has no row of its own.
    pub is_only_counted: bool,
    /// What the target changed or would change, and the resulting state. Empty if `reason` says it
    /// all.
    pub result: String,
    /// Why the target is not as asked, or does not apply.
    pub reason: Option<Reason>,
    /// Whether `reason` is an error. A skipped target, or a wait that `plan` finds unmet, is not.
    pub is_an_error: bool,
    /// The result and the reason on one line, with every changed resource, for the JSON file.
    pub message: String,
    /// The changes that `plan` found to be needed.
    pub due: Vec<Change>,
}

impl Report {
    pub fn empty(status: Status) -> Self {
        Self { status, waited: None, outputs: Vec::new(), targets: Vec::new() }
    }

    pub fn of(config: &Config, progress: &Progress, signal: Option<Signal>) -> Self {
        let rows = &progress.rows;
        let targets = Vec::from_iter(rows.iter().map(|row| TargetReport::of(row, progress)));
        let any = |outcome| targets.iter().any(|target| target.subject.outcome == outcome);
        let status = match signal {
            Some(signal) => Status::Interrupted(signal),
            None if any(Outcome::Failed) => Status::Failed,
            None if targets.iter().any(|target| target.is_an_error) => Status::TimedOut,
            None if any(Outcome::Pending) || any(Outcome::WouldChange) => Status::ChangesPending,
            None => Status::Succeeded,
        };
        let pairs = config.targets.iter().zip(rows);
        let mut outputs = Vec::from_iter(pairs.flat_map(|(target, row)| outputs(target, row)));
        let changed = rows.iter().any(|row| row.record.borrow().changed());
        outputs.push(("changed".to_owned(), changed.to_string()));
        let may_wait = signal.is_none() && config.timing.retries() && !progress.is_plan;
        let waited = (may_wait && any(Outcome::Pending)).then_some(config.timing.timeout);
        Self { status, waited, outputs, targets }
    }

    /// How many targets have each outcome.
    pub fn counts(&self) -> String {
        let mut counts: BTreeMap<Outcome, usize> = BTreeMap::new();
        for target in &self.targets {
            *counts.entry(target.subject.outcome).or_default() += 1;
        }
        join(counts.into_iter().map(|(outcome, n)| format!("{n} {}", <&str>::from(outcome))), ", ")
    }

    pub fn flat_outputs(&self) -> serde_json::Value {
        self.outputs.iter().cloned().collect()
    }
}

/// All of the target's outputs. A value that is not known is empty.
fn outputs(target: &TargetConfig, row: &Row) -> Vec<(String, String)> {
    let known = row.outputs.borrow();
    let output = |key| {
        let value = known.iter().find(|(name, _)| *name == key).map_or("", |(_, value)| value);
        (target.id.key(key), one_line(value))
    };
    target.checked.output_keys.iter().copied().map(output).collect()
}

impl TargetReport {
    fn of(row: &Row, progress: &Progress) -> Self {
        let (record, ending) = (row.record.borrow(), row.ending.borrow().clone());
        let made = record.confirmed();
        let mut reason = match &ending {
            Some(ending) => ending.reason().cloned(),
            None => row.last_seen.borrow().clone().or(Some(Reason::not_yet("no answer yet"))),
        };
        let is_an_error = match ending {
            Some(Ending::Failed(_) | Ending::Unknown(_)) | None => true,
            Some(Ending::NotYet(_)) => !progress.is_plan,
            _ => false,
        };
        if let (Some(Ending::Skipped(_)), Some(reason)) = (&ending, &mut reason) {
            reason.cause.insert_str(0, "skipped: ");
        }
        let with_caveats =
            |parts: Vec<String>| join(parts.iter().chain(&*row.caveats.borrow()), "; ");
        let (mut result, due) = match ending {
            Some(Ending::Done(summary)) => {
                (with_caveats([in_words(&made, Tense::Made), vec![summary]].concat()), Vec::new())
            }
            Some(Ending::WouldChange { due, .. }) => {
                (with_caveats(in_words(&due, Tense::Due)), due)
            }
            _ => (already_changed(&made), Vec::new()),
        };
        let unconfirmed = record.unconfirmed();
        if !unconfirmed.is_empty() {
            let writes = list(unconfirmed);
            let doubt =
                format!("a write is unconfirmed, and may take or have taken effect: {writes}");
            match reason.take_if(|_| is_an_error) {
                Some(error) => reason = Some(error.detail(doubt).hint(RUN_PLAN)),
                None => result = sentences([result, doubt, RUN_PLAN.to_owned()]),
            }
        }
        let message = match row.outcome() {
            Outcome::WouldChange => sentences([join(&due, "; "), join(&reason, "")]),
            Outcome::Changed if !made.is_empty() => {
                sentences([result.clone(), format!("Changed: {}", join(made, "; "))])
            }
            _ => sentences([join(&reason, ""), result.clone()]),
        };
        let (subject, is_only_counted) = (row.subject(), progress.only_counts(row));
        Self { subject, is_only_counted, result, reason, is_an_error, message, due }
    }
}

/// Lists the changes of a target that did not finish, and so has no summary to name them.
fn already_changed(made: &[Change]) -> String {
    let changes = match made.first() {
        None => return String::new(),
        Some(Change { admission: Some(_), .. }) => in_words(made, Tense::Made),
        Some(_) => made.iter().map(Change::to_string).collect(),
    };
    format!("Already changed: {}", join(changes, "; "))
}

/// Joins the texts that are not empty into one line.
fn sentences(texts: impl IntoIterator<Item = String>) -> String {
    one_line(&join(texts.into_iter().filter(|text| !text.is_empty()), ". "))
}
