//! The state of each target, as the report and the other targets see it.
//!
//! A deadline or a signal cancels the work at any point. These rows outlive the work, so the report
//! can still say what each target changed and what it was waiting for.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, MissedTickBehavior};
use tracing::{Level, info};

use super::journal::{Journal, Subject};
use super::outcome::{Ending, Outcome};
use super::record::Record;
use crate::config::TargetConfig;
use crate::google::error::Class;
use crate::kinds::change::Change;
use crate::kinds::demand::Demand;
use crate::reason::{Reason, Sort};
use crate::values::scope::{Place, Scope};
use crate::values::text::{duration, list, one_line};

const HEARTBEAT_SECONDS: u64 = 30;
const DONE: &str = "done";
/// In a run with more targets than this, the unchanged ones are only counted.
const MAX_TARGETS_NAMED: usize = 10;
/// Errors are printed at the end of the log. If the run continues for this long after a target has
/// failed, the failure is logged early as well.
const FAILURE_NOTICE: Duration = Duration::from_secs(5);

/// How far a target has got, as the other targets see it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    /// The target does not know yet which resources are its own.
    #[default]
    Selecting,
    /// The target cannot tell yet which resource is its own, as when a NEG may be another
    /// cluster's. That may last until the deadline.
    InDoubt,
    /// The target's resource does not exist, so the target will change none of those that do.
    FoundNothing,
    /// The target may be about to change its resources.
    Converging,
    /// The target has no change left to make.
    Converged,
}

/// One target's row in the run's report.
#[derive(Default)]
pub struct Row {
    pub id: String,
    pub kind: &'static str,
    pub scope: Scope,
    /// The target's project and cluster, as far as they are known without credentials.
    pub place: Place,
    pub skips_missing: bool,
    pub demand: RefCell<Demand>,
    /// This target is checked only after the targets of these kinds have changed its cluster.
    follows: &'static [&'static str],

    pub phase: Cell<Phase>,
    /// The keys of the resources on which the target has no change left to make.
    pub finished_with: RefCell<HashSet<String>>,
    /// Output values by key, without the target's id.
    pub outputs: RefCell<Vec<(&'static str, String)>>,
    pub record: RefCell<Record>,
    /// What the target leaves undone although its check has passed.
    pub caveats: RefCell<Vec<String>>,
    /// What the target last waited for.
    pub last_seen: RefCell<Option<Reason>>,
    /// The worst ending among the resources that the target has given up on, while it continues
    /// with the others.
    pub worst_given_up: RefCell<Option<Ending>>,
    pub ending: RefCell<Option<Ending>>,
    pub ended: Cell<Option<Instant>>,
    /// A wait causes a last check. Each last check resets this flag and the next.
    pub has_waited: Cell<bool>,
    /// A write causes another last check, but only if it was made during one.
    pub has_written: Cell<bool>,

    /// The warnings that the target's reads have raised, and that are not logged yet.
    pub warnings: Rc<RefCell<Vec<String>>>,
    /// The lines that are in the log already.
    logged: RefCell<HashSet<String>>,
    /// The reason for waiting that was logged last.
    logged_wait: RefCell<String>,
    journal: Rc<Journal>,
}

#[derive(Default)]
pub struct Progress {
    pub rows: Vec<Rc<Row>>,
    pub is_plan: bool,
    journal: Rc<Journal>,
    one_has_moved: Notify,
}

impl Row {
    pub fn new(id: &str, kind: &'static str, scope: &Scope) -> Self {
        let (id, place, scope) = (id.to_owned(), scope.offline_place(), scope.clone());
        Self { id, kind, scope, place, ..Self::default() }
    }

    pub fn of(target: &TargetConfig) -> Self {
        Self {
            skips_missing: target.skips_missing,
            demand: target.checked.demand.clone().into(),
            follows: target.checked.follows,
            ..Self::new(&target.id, target.section.kind, &target.scope)
        }
    }

    pub fn outcome(&self) -> Outcome {
        match &*self.ending.borrow() {
            Some(Ending::Done(_)) if self.record.borrow().changed() => Outcome::Changed,
            Some(Ending::Done(_)) => Outcome::Unchanged,
            Some(Ending::Skipped(_) | Ending::NotApplicable(_)) => Outcome::NotApplicable,
            Some(Ending::WouldChange { .. }) => Outcome::WouldChange,
            Some(Ending::Failed(_)) => Outcome::Failed,
            Some(Ending::NotYet(_) | Ending::Unknown(_)) | None => Outcome::Pending,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ending.borrow().is_some()
    }

    pub fn has_failed(&self) -> bool {
        matches!(*self.ending.borrow(), Some(Ending::Failed(_)))
    }

    pub fn may_yet_write(&self) -> bool {
        !self.has_ended() && self.phase.get() != Phase::Converged
    }

    /// Whether the target may still change the existing resource that has this key.
    pub fn may_yet_change(&self, key: &str) -> bool {
        self.may_yet_write()
            && self.phase.get() != Phase::FoundNothing
            && !self.finished_with.borrow().contains(key)
    }

    /// Takes back the target's ending, so that the last check can run it again.
    pub fn reopen(&self) {
        self.ending.take();
        self.finished_with.take();
        self.phase.set(Phase::Selecting);
        let cause = "it was done before another target's wait, and is being checked again";
        self.note(Reason::not_yet(cause));
    }

    pub fn subject(&self) -> Subject {
        Subject { id: self.id.clone(), kind: self.kind, outcome: self.outcome() }
    }

    fn log_once(&self, level: Level, text: String) {
        let is_new = self.logged.borrow_mut().insert(text.clone());
        if is_new {
            self.journal.add(self.subject(), level, text);
        }
    }

    /// Logs without the journal's delay, so that even a run that is killed has logged its changes.
    fn log_at_once(&self, text: String) {
        self.log_once(Level::INFO, text);
        self.journal.flush();
    }

    /// Keeps a reason for the report, in case the run ends now.
    pub fn note(&self, reason: Reason) {
        self.last_seen.replace(Some(reason));
    }

    /// As `note`, and logs the reason if it is new.
    pub fn waiting(&self, reason: Reason) {
        let is_a_limit = |reason: &Reason| reason.class() == Some(Class::RateLimited);
        // A wildcard makes thousands of requests, and one rate limit may refuse them all.
        if is_a_limit(&reason) && self.last_seen.borrow().as_ref().is_some_and(is_a_limit) {
            return;
        }
        let text = reason.lines();
        let previous = self.logged_wait.replace(text.clone());
        if previous != text {
            self.journal.add(self.subject(), Level::INFO, format!("waiting: {text}"));
            self.logged.borrow_mut().remove(DONE);
        }
        self.note(reason);
    }

    /// Records a change just before it is sent.
    pub fn changing(&self, key: &str, change: &Change) {
        self.record.borrow_mut().sent(key, change.clone());
        self.has_written.set(true);
        self.log_at_once(one_line(&format!("changing {change}")));
    }

    pub fn warn(&self, warning: String) {
        self.log_once(Level::WARN, one_line(&warning));
    }

    pub fn log_warnings(&self) {
        self.warnings.take().into_iter().for_each(|warning| self.warn(warning));
    }
}

impl Progress {
    pub fn new(rows: impl IntoIterator<Item = Row>, is_plan: bool) -> Rc<Self> {
        let journal = Rc::<Journal>::default();
        let rows = rows.into_iter().map(|row| Rc::new(Row { journal: journal.clone(), ..row }));
        Rc::new(Self { rows: rows.collect(), is_plan, journal, ..Self::default() })
    }

    /// Whether the log and the summary only count this target.
    pub fn only_counts(&self, row: &Row) -> bool {
        row.outcome() == Outcome::Unchanged && (self.is_plan || self.rows.len() > MAX_TARGETS_NAMED)
    }

    pub fn has_succeeded(&self) -> bool {
        let is_as_asked = |row: &Rc<Row>| {
            matches!(row.outcome(), Outcome::Changed | Outcome::Unchanged | Outcome::NotApplicable)
        };
        self.rows.iter().all(is_as_asked)
    }

    pub fn enter(&self, row: &Row, phase: Phase) {
        let previous = row.phase.replace(phase);
        if previous != phase {
            self.one_has_moved.notify_waiters();
        }
    }

    pub fn finish_with(&self, row: &Row, key: &str) {
        row.finished_with.borrow_mut().insert(key.to_owned());
        self.one_has_moved.notify_waiters();
    }

    /// Waits until a condition on the targets' phases and endings holds.
    pub async fn until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            self.one_has_moved.notified().await;
        }
    }

    /// The targets that must finish before `row` is checked: those of the kinds in `follows` that
    /// may be about the same cluster.
    pub fn must_finish_before<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a Rc<Row>> {
        let rows = if row.follows.is_empty() { &[] } else { &self.rows[..] };
        rows.iter().filter(|other| {
            let clusters = row.place.cluster.as_ref().zip(other.place.cluster.as_ref());
            row.follows.contains(&other.kind) && clusters.is_none_or(|(a, b)| a.may_be(b))
        })
    }

    /// Ends a target. A failure is never overwritten, because a target that asks the opposite can
    /// fail this one either before or after it ends by itself.
    pub fn end(&self, row: &Row, ending: Ending) {
        if row.has_failed() {
            return;
        }
        row.ending.replace(Some(ending.clone()));
        row.ended.set(Some(Instant::now()));
        self.one_has_moved.notify_waiters();
        match ending {
            Ending::NotApplicable(reason) => row.log_once(Level::WARN, reason.lines()),
            Ending::Skipped(reason) => {
                let may_be_a_typo = matches!(reason.sort, Sort::Absent { may_be_a_typo: true });
                let level = if may_be_a_typo { Level::WARN } else { Level::INFO };
                row.log_once(level, format!("skipped: {}", reason.lines()));
            }
            Ending::Done(_) if !self.only_counts(row) => row.log_at_once(DONE.to_owned()),
            _ => {}
        }
    }

    /// When the run is cut short, a target that has failed on any resource has failed.
    pub fn end_those_that_have_failed(&self) {
        for row in self.rows.iter().filter(|row| !row.has_ended()) {
            let Some(Ending::Failed(reason)) = row.worst_given_up.take() else { continue };
            let reason = row.last_seen.take().into_iter().fold(reason, Reason::and);
            self.end(row, Ending::Failed(reason));
        }
    }

    /// Writes the log for as long as the run goes on.
    pub async fn keep_logging(&self, deadline: Duration) -> Infallible {
        tokio::join!(biased; self.journal.keep_flushing(), self.heartbeat(deadline)).0
    }

    /// Writes the lines that were held back, and erases the terminal's status line, because stdout
    /// may share the terminal.
    pub fn finish_logging(&self) {
        self.journal.flush();
        info!(passing = true, "");
    }

    fn tell_of_failures(&self) {
        for row in &self.rows {
            if let Some(Ending::Failed(reason)) = &*row.ending.borrow()
                && row.ended.get().is_some_and(|ended| ended.elapsed() >= FAILURE_NOTICE)
            {
                row.log_once(Level::INFO, format!("failed: {}", reason.lines()));
            }
        }
    }

    /// Says what the run is waiting for: in the log every half minute, and every second in a
    /// terminal's status line (`passing`).
    async fn heartbeat(&self, deadline: Duration) -> Infallible {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let mut seconds = tokio::time::interval_at(start + second, second);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut beats = 0;
        loop {
            seconds.tick().await;
            self.tell_of_failures();
            let elapsed = start.elapsed().as_secs();
            let pending = self.rows.iter().filter(|row| !row.has_ended());
            let pending: Vec<&str> = pending.map(|row| &*row.id).collect();
            let passing = elapsed / HEARTBEAT_SECONDS == beats;
            beats = elapsed / HEARTBEAT_SECONDS;
            let pending = if pending.is_empty() { "Google".to_owned() } else { list(pending) };
            let (elapsed, deadline) = (duration(Duration::from_secs(elapsed)), duration(deadline));
            info!(passing, "{elapsed} of {deadline}: still waiting for {pending}");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use tracing::field::{Field, Visit};
    use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

    use super::*;

    #[derive(Clone, Default)]
    struct LastingLines(Arc<Mutex<Vec<Instant>>>);

    impl Visit for LastingLines {
        fn record_bool(&mut self, _: &Field, passing: bool) {
            self.0.lock().unwrap().extend((!passing).then(Instant::now));
        }

        fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
    }

    impl<S: tracing::Subscriber> Layer<S> for LastingLines {
        fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
            event.record(&mut self.clone());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_heartbeat_comes_every_30_seconds() {
        let (start, lines) = (Instant::now(), LastingLines::default());
        let _log =
            tracing::subscriber::set_default(tracing_subscriber::registry().with(lines.clone()));
        let progress = Progress::default();
        let heartbeat = progress.heartbeat(Duration::from_secs(540));
        let _ = tokio::time::timeout(Duration::from_secs(100), heartbeat).await;
        let times = lines.0.lock().unwrap();
        assert_eq!(Vec::from_iter(times.iter().map(|at| (*at - start).as_secs())), [30, 60, 90]);
    }
}
