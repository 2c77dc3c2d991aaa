//! What a person reads at the end: the plan on stdout, and the summary in the log.

use std::collections::BTreeMap;

use tracing::{Level, error, info};

use super::{Report, TargetReport, log};
use crate::engine::outcome::{Outcome, Status};
use crate::values::text::{join, one_line};

/// A wider cell pushes its own row out, and no other.
const MAX_COLUMN: usize = 72;

pub fn plan(report: &Report) -> String {
    let mut text = String::new();
    for TargetReport { id, due, unmet, .. } in &report.targets {
        for change in due {
            text += &format!("{id}: {}\n", one_line(&change.resource));
            for (mark, line) in change.lines() {
                text += &format!("  {mark} {}\n", one_line(&line));
            }
            if change.unchanged() > 0 {
                text += &format!("    ({} unchanged)\n", change.unchanged());
            }
        }
        if let Some(reason) = unmet {
            text += &format!("{id}: not met: {}\n", one_line(&reason.to_string()));
        }
    }
    log::inert(&text)
}

/// A line for each row, in columns.
pub fn table<const N: usize>(rows: &[[&str; N]]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].len().min(MAX_COLUMN)).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[&str; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        join(cells, "  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// A plan only counts the targets that are as asked.
pub fn summary(report: &Report, is_plan: bool) {
    let pending = report.targets.iter().filter(|target| target.outcome == Outcome::Pending);
    for TargetReport { id, kind, message, detail, was_logged, .. } in pending {
        if report.status != Status::ChangesPending {
            let is_above = *was_logged && tracing::enabled!(Level::INFO) && detail != message;
            let message = if is_above {
                format!("{detail}; see its last wait above")
            } else {
                message.clone()
            };
            error!(id, kind, outcome = "pending", "{id}: still pending: {message}");
        }
    }
    let mut rows = vec![["TARGET", "KIND", "OUTCOME", "DETAIL"]];
    let mut counts: BTreeMap<Outcome, usize> = BTreeMap::new();
    for TargetReport { id, kind, outcome, detail, .. } in &report.targets {
        if !(is_plan && *outcome == Outcome::Unchanged) {
            rows.push([id, kind, (*outcome).into(), detail]);
        }
        *counts.entry(*outcome).or_default() += 1;
    }
    if rows.len() == 1 {
        rows.clear();
    }
    for (index, (line, [id, kind, outcome, _])) in table(&rows).iter().zip(&rows).enumerate() {
        if index == 0 { info!("{line}") } else { info!(id, kind, outcome, "{line}") }
    }
    let counts = counts.into_iter().map(|(outcome, n)| format!("{n} {}", <&str>::from(outcome)));
    info!("status: {} ({})", <&str>::from(report.status), join(counts, ", "));
}
