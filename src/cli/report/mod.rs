//! The outcome of a run as data, and a renderer for each place that it goes.

pub mod console;
pub mod files;
pub mod hosts;
pub mod log;

use serde::Serialize;

use crate::config::{Config, TargetConfig};
use crate::engine::outcome::{Ending, Outcome, Status};
use crate::engine::progress::{Progress, Row};
use crate::host::Signal;
use crate::kinds::change::Change;
use crate::reason::Reason;
use crate::values::text::{join, list, one_line};

pub struct Report {
    pub status: Status,
    pub outputs: Vec<(String, String)>,
    pub targets: Vec<TargetReport>,
}

#[derive(Serialize)]
pub struct TargetReport {
    #[serde(skip)]
    pub id: String,
    pub kind: &'static str,
    pub outcome: Outcome,
    pub message: String,
    /// For the summary: the message, less what the log or the plan has shown already.
    #[serde(skip)]
    pub detail: String,
    /// Whether the log has the message already, as what the target waited for.
    #[serde(skip)]
    pub was_logged: bool,
    /// What `plan` found due.
    #[serde(skip)]
    pub due: Vec<Change>,
    /// What a run that does not wait found not to be there yet.
    #[serde(skip)]
    pub unmet: Option<Reason>,
}

impl Report {
    pub fn empty(status: Status) -> Self {
        Self { status, outputs: Vec::new(), targets: Vec::new() }
    }

    pub fn of(
        config: &Config,
        Progress { rows, is_plan, .. }: &Progress,
        signal: Option<Signal>,
    ) -> Self {
        let targets: Vec<TargetReport> = rows.iter().map(|row| TargetReport::of(row)).collect();
        let any = |outcome| targets.iter().any(|target| target.outcome == outcome);
        let is_untold = |target: &TargetReport| {
            target.outcome == Outcome::Pending && (target.unmet.is_none() || !is_plan)
        };
        let status = match signal {
            Some(signal) => Status::Interrupted(signal),
            None if any(Outcome::Failed) => Status::Failed,
            None if targets.iter().any(is_untold) => Status::TimedOut,
            None if any(Outcome::Pending) || any(Outcome::WouldChange) => Status::ChangesPending,
            None => Status::Succeeded,
        };
        let mut outputs: Vec<_> = config
            .targets
            .iter()
            .zip(rows)
            .flat_map(|(target, row)| outputs(target, row))
            .collect();
        let changed = rows.iter().any(|row| row.record.borrow().changed());
        outputs.push(("changed".to_owned(), changed.to_string()));
        Self { status, outputs, targets }
    }

    pub fn flat_outputs(&self) -> serde_json::Value {
        self.outputs.iter().cloned().collect()
    }
}

/// Every key of the target, empty if it is unknown.
fn outputs(target: &TargetConfig, row: &Row) -> Vec<(String, String)> {
    let known = row.outputs.borrow();
    let output = |key| {
        let value = known.iter().find(|(name, _)| *name == key).map_or("", |(_, value)| value);
        (target.id.key(key), one_line(value))
    };
    target.checked.output_keys.iter().copied().map(output).collect()
}

impl TargetReport {
    fn of(row: &Row) -> Self {
        let record = row.record.borrow();
        let (made, unconfirmed) =
            (join(record.confirmed(), "; "), join(record.unconfirmed(), "; "));
        let ending = row.ending.borrow().clone();
        let (due, unmet) = match ending.clone() {
            Some(Ending::WouldChange { due, unmet }) => (due, unmet),
            Some(Ending::NotYet(reason)) => (Vec::new(), Some(reason)),
            _ => (Vec::new(), None),
        };
        let last_seen = row.last_seen.borrow().clone();
        let reason = match &ending {
            Some(ending) => ending.reason().cloned(),
            None => last_seen.or(Some(Reason::not_yet("no answer yet"))),
        };
        let skipped = if matches!(ending, Some(Ending::Skipped(_))) { "skipped: " } else { "" };
        let mut detail = match ending {
            Some(Ending::WouldChange { .. }) => {
                let also = if unmet.is_some() { ", and a wait is not met" } else { "" };
                format!("{}{also}", list(due.iter().map(Change::summary)))
            }
            Some(Ending::Done(summary)) => summary,
            _ => format!("{skipped}{}", join(&reason, "")),
        };
        let outcome = row.outcome();
        let is_only_its_reason =
            unconfirmed.is_empty() && (outcome == Outcome::Pending || made.is_empty());
        if outcome != Outcome::Changed && !made.is_empty() {
            detail += &format!(". Already changed: {made}");
        }
        if !unconfirmed.is_empty() {
            detail = format!(
                "a write is unconfirmed, and may take or have taken effect ({unconfirmed}); run \
                 again to settle it. Last seen: {detail}"
            );
        }
        let message = match (outcome, &unmet) {
            (Outcome::Changed, _) if !made.is_empty() => format!("{detail}. Changed: {made}"),
            (Outcome::WouldChange, None) => join(&due, "; "),
            (Outcome::WouldChange, Some(unmet)) => format!("{}. Also: {unmet}", join(&due, "; ")),
            _ => detail.clone(),
        };
        let is_shown_elsewhere = is_only_its_reason
            && matches!(outcome, Outcome::Failed | Outcome::Pending | Outcome::NotApplicable);
        Self {
            id: row.id.clone(),
            kind: row.kind,
            outcome,
            was_logged: *row.logged_wait.borrow() == one_line(&message),
            message: one_line(&message),
            detail: one_line(&match reason.filter(|_| is_shown_elsewhere) {
                Some(reason) => format!("{skipped}{}", reason.cause),
                None => detail,
            }),
            due,
            unmet,
        }
    }
}
