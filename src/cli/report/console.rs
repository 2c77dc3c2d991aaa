//! The end of a run, for a person to read: the plan on stdout, and the summary in the log.

use tracing::{Level, info};

use super::screen::{BAD, Cell, GOOD, NOTABLE, PLAIN, Screen, Table};
use super::{Report, TargetReport};
use crate::engine::journal::Subjects;
use crate::engine::outcome::{Outcome, Status};
use crate::google::error::Class;
use crate::reason::Reason;
use crate::values::text::{duration, grouped, join, one_line};

pub fn plan(report: &Report, screen: Screen) -> String {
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
    screen.wrap(&text)
}

/// Groups the targets that `is_meant` picks by their reason, so that each reason is printed once.
fn shared_reasons(
    report: &Report,
    is_meant: impl Fn(&TargetReport) -> bool,
) -> Vec<(Subjects, Reason)> {
    let mut keyed = Vec::new();
    for target in report.targets.iter().filter(|target| is_meant(target)) {
        let Some(reason) = &target.reason else { continue };
        // One missing permission denies a different request for each target. Such denials are
        // grouped by their remedy, whatever their cause says.
        let is_denial = reason.class() == Some(Class::Denied) && !reason.hints.is_empty();
        let cause = (!is_denial).then_some(&reason.cause);
        let key = (cause, &reason.details, &reason.hints, &reason.commands);
        keyed.push((key, (target.subject.clone(), reason)));
    }
    let merged = |(_, group): (_, Vec<_>)| {
        let (subjects, reasons): (_, Vec<_>) = group.into_iter().unzip();
        Some((Subjects(subjects), Reason::of_all(reasons.into_iter())?))
    };
    grouped(keyed).into_iter().filter_map(merged).collect()
}

/// Logs the table of results, then the errors, then the run's status.
pub fn summary(report: &Report, screen: Screen) {
    results(report, screen);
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
    let style = match report.status {
        Status::Succeeded => GOOD,
        Status::ChangesPending => NOTABLE,
        Status::Failed | Status::TimedOut | Status::Interrupted(_) => BAD,
    };
    let status = <&str>::from(report.status);
    let line = screen.wrap(&format!("status: {status} ({})", report.counts()));
    info!(laid_out = true, "{}", line.replacen(status, &screen.paint(style, status), 1));
}

/// Logs the table of results. A target that ends in an error has a row only if it changed something
/// first, since its error is logged below the table.
fn results(report: &Report, screen: Screen) {
    let mut keyed = Vec::new();
    for target in report.targets.iter().filter(|target| !target.is_only_counted) {
        let TargetReport { subject, result, reason, is_an_error, .. } = target;
        let cause = reason.iter().filter(|_| !is_an_error).map(|reason| &reason.cause);
        let detail = join([result].into_iter().chain(cause).filter(|it| !it.is_empty()), "; ");
        // Targets share a row if all that they have to show is the same cause.
        let own_row = (!result.is_empty()).then_some(&subject.id);
        if !detail.is_empty() {
            keyed.push(((own_row, subject.outcome, detail), subject.clone()));
        }
    }
    let (mut rows, mut fields) = (Vec::new(), Vec::new());
    for ((_, shared_outcome, detail), subjects) in grouped(keyed) {
        let style = match shared_outcome {
            Outcome::Changed => GOOD,
            Outcome::Unchanged => PLAIN,
            Outcome::NotApplicable | Outcome::WouldChange | Outcome::Pending => NOTABLE,
            Outcome::Failed => BAD,
        };
        let subjects = Subjects(subjects);
        let [id, kind, outcome] = subjects.fields();
        let (name, detail) = (Cell::plain(&subjects.name()), Cell::plain(&one_line(&detail)));
        rows.push(vec![name, Cell::plain(&kind), Cell::new(&outcome, style), detail]);
        fields.push([id, kind, outcome]);
    }
    let mut table = Table::new(&["TARGET", "KIND", "OUTCOME", "DETAIL"], rows.into_iter());
    table.drop_to_fit(screen, &["KIND"]);
    if let [heading, lines @ ..] = &table.render(screen)[..]
        && !lines.is_empty()
    {
        info!(laid_out = true, "{heading}");
        for (line, [id, kind, outcome]) in lines.iter().zip(fields) {
            info!(id, kind, outcome, laid_out = true, "{line}");
        }
    }
}
