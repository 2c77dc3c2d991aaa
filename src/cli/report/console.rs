//! What a person reads at the end: the plan on stdout, and the summary in the log.

use tracing::{Level, info};

use super::{Report, TargetReport, log, sentences};
use crate::engine::journal::Subjects;
use crate::engine::outcome::Outcome;
use crate::google::error::Class;
use crate::reason::Reason;
use crate::values::text::{duration, grouped, join, one_line};

/// A wider cell pushes its own row out, and no other.
const MAX_COLUMN: usize = 72;

pub fn plan(report: &Report) -> String {
    let mut text = String::new();
    for TargetReport { subject, due, .. } in &report.targets {
        for change in due {
            text += &format!("{}: {}\n", subject.id, one_line(&change.resource));
            for (mark, line) in change.lines() {
                text += &format!("  {mark} {}\n", one_line(&line));
            }
            if change.unchanged() > 0 {
                text += &format!("    ({} unchanged)\n", change.unchanged());
            }
        }
    }
    let is_unmet = |target: &TargetReport| {
        matches!(target.subject.outcome, Outcome::Pending | Outcome::WouldChange)
            && !target.is_an_error
    };
    for (subjects, reason) in shared_reasons(report, is_unmet) {
        text += &(subjects.with(&format!("not met: {}", reason.lines())) + "\n");
    }
    log::inert(&text)
}

/// The reasons of the targets that are meant, each with all the targets that share it.
fn shared_reasons(
    report: &Report,
    is_meant: impl Fn(&TargetReport) -> bool,
) -> Vec<(Subjects, Reason)> {
    let mut keyed = Vec::new();
    for target in report.targets.iter().filter(|target| is_meant(target)) {
        let Some(reason) = &target.reason else { continue };
        // One missing permission denies each target another request, but the remedy is the same.
        let is_denial = reason.class() == Some(Class::Denied) && !reason.hints.is_empty();
        let cause = (!is_denial).then_some(&reason.cause);
        keyed.push(((cause, &reason.details, &reason.hints), (target.subject.clone(), reason)));
    }
    let merged = |(_, group): (_, Vec<_>)| {
        let (subjects, reasons): (_, Vec<_>) = group.into_iter().unzip();
        Some((Subjects(subjects), Reason::of_all(reasons.into_iter())?))
    };
    grouped(keyed).into_iter().filter_map(merged).collect()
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

/// The results, then the errors, then the status.
pub fn summary(report: &Report) {
    results(report);
    let after = report.waited.map(|waited| format!(" after {}", duration(waited)));
    let still_pending = format!("still pending{}: ", after.unwrap_or_default());
    for (outcome, lead) in [(Outcome::Pending, &*still_pending), (Outcome::Failed, "")] {
        let is_meant = |it: &TargetReport| it.is_an_error && it.subject.outcome == outcome;
        for (subjects, reason) in shared_reasons(report, is_meant) {
            subjects.log(Level::ERROR, &format!("{lead}{}", reason.lines()));
        }
    }
    if report.waited.is_some() {
        info!("the deadline has passed; to wait longer, set LATCH_TIMEOUT");
    }
    info!("status: {} ({})", <&str>::from(report.status), report.counts());
}

/// A target that ends in an error has a row only if it changed something first.
fn results(report: &Report) {
    let mut keyed = Vec::new();
    for target in report.targets.iter().filter(|target| !target.is_only_counted) {
        let TargetReport { subject, result, reason, is_an_error, .. } = target;
        let cause = reason.iter().filter(|_| !is_an_error).map(|reason| reason.cause.clone());
        let detail = sentences([result.clone()].into_iter().chain(cause));
        // Targets share a row if all that they have to show is the same cause.
        let own_row = (!result.is_empty()).then_some(&subject.id);
        if !detail.is_empty() {
            keyed.push(((own_row, subject.outcome, detail), subject.clone()));
        }
    }
    let mut rows = vec![["TARGET", "KIND", "OUTCOME", "DETAIL"].map(str::to_owned)];
    let mut fields = Vec::new();
    for ((.., detail), subjects) in grouped(keyed) {
        let subjects = Subjects(subjects);
        let [id, kind, outcome] = subjects.fields();
        rows.push([subjects.name(), kind.clone(), outcome.clone(), detail]);
        fields.push([id, kind, outcome]);
    }
    let rows = Vec::from_iter(rows.iter().map(|row| row.each_ref().map(String::as_str)));
    if let [heading, lines @ ..] = &table(&rows)[..]
        && !lines.is_empty()
    {
        info!("{heading}");
        for (line, [id, kind, outcome]) in lines.iter().zip(fields) {
            info!(id, kind, outcome, "{line}");
        }
    }
}
