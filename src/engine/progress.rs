//! How each target stands while the run goes on. This outlives the work, which a deadline cancels.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, MissedTickBehavior};
use tracing::{error, info, warn};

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

/// How far a target has got, as the other targets see it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    /// It does not know yet which resources are its own.
    #[default]
    Selecting,
    /// Its resource is absent, so it means none of those that exist.
    FoundNothing,
    /// It may be about to change its resources.
    Converging,
    /// It has no change left to make.
    Converged,
}

/// One target's row in the run's report.
#[derive(Default)]
pub struct Row {
    pub id: String,
    pub kind: &'static str,
    pub scope: Scope,
    /// Its place, as far as that is known without credentials.
    pub place: Place,
    pub skips_missing: bool,
    pub demand: RefCell<Demand>,
    /// The kinds whose targets on its cluster must have converged before it is checked.
    follows: &'static [&'static str],

    pub phase: Cell<Phase>,
    /// Output values by key, without the target's id.
    pub outputs: RefCell<Vec<(&'static str, String)>>,
    pub record: RefCell<Record>,
    /// What it last waited for.
    pub last_seen: RefCell<Option<Reason>>,
    /// How the work on some of its resources has ended, while it goes on with others.
    pub setback: RefCell<Option<Ending>>,
    pub ending: RefCell<Option<Ending>>,
    pub ended: Cell<Option<Instant>>,
    /// These two call for the last check, which resets them.
    pub has_waited: Cell<bool>,
    pub has_written: Cell<bool>,

    /// Those that its reads have raised, and that are not logged yet.
    pub warnings: Rc<RefCell<Vec<String>>>,
    /// The lines that are in the log already.
    logged: RefCell<HashSet<String>>,
    /// The reason for waiting that was logged last.
    pub logged_wait: RefCell<String>,
}

#[derive(Default)]
pub struct Progress {
    pub rows: Vec<Rc<Row>>,
    pub is_plan: bool,
    one_has_moved: Notify,
}

/// Logs a line about a target. The fields are for the JSON format.
macro_rules! log {
    ($level:ident, $row:expr, $text:expr) => {{
        let (id, kind) = (&*$row.id, $row.kind);
        let outcome: &str = $row.outcome().into();
        $level!(id, kind, outcome, "{id}: {}", one_line($text))
    }};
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

    pub fn may_yet_touch_what_exists(&self) -> bool {
        self.may_yet_write() && self.phase.get() != Phase::FoundNothing
    }

    /// For the last check.
    pub fn reopen(&self) {
        self.ending.take();
        self.phase.set(Phase::Selecting);
        let cause = "it was done before another target's wait, and is being checked again";
        self.note(Reason::not_yet(cause));
    }

    fn is_news(&self, line: &str) -> bool {
        self.logged.borrow_mut().insert(line.to_owned())
    }

    /// Keeps a reason for the report, in case the run ends now.
    pub fn note(&self, reason: Reason) {
        self.last_seen.replace(Some(reason));
    }

    /// As `note`, and logs the reason if it is new.
    pub fn waiting(&self, reason: Reason) {
        let is_a_limit = |reason: &Reason| reason.class() == Some(Class::RateLimited);
        // Each of a wildcard's thousands of requests may meet one limit.
        if is_a_limit(&reason) && self.last_seen.borrow().as_ref().is_some_and(is_a_limit) {
            return;
        }
        let text = one_line(&reason.to_string());
        if self.logged_wait.replace(text.clone()) != text {
            log!(info, self, &format!("waiting: {text}"));
            self.logged.borrow_mut().remove(DONE);
        }
        self.note(reason);
    }

    /// Records a change just before it is sent.
    pub fn changing(&self, key: &str, change: &Change) {
        self.record.borrow_mut().sent(key, change.clone());
        self.has_written.set(true);
        let line = format!("changing {change}");
        if self.is_news(&line) {
            log!(info, self, &line);
        }
    }

    pub fn warn(&self, warning: String) {
        if self.is_news(&warning) {
            log!(warn, self, &warning);
        }
    }

    pub fn log_warnings(&self) {
        self.warnings.take().into_iter().for_each(|warning| self.warn(warning));
    }
}

impl Progress {
    pub fn new(rows: impl IntoIterator<Item = Row>, is_plan: bool) -> Rc<Self> {
        Rc::new(Self { rows: rows.into_iter().map(Rc::new).collect(), is_plan, ..Self::default() })
    }

    pub fn has_succeeded(&self) -> bool {
        let is_as_asked = |row: &Rc<Row>| {
            matches!(row.outcome(), Outcome::Changed | Outcome::Unchanged | Outcome::NotApplicable)
        };
        self.rows.iter().all(is_as_asked)
    }

    pub fn enter(&self, row: &Row, phase: Phase) {
        if row.phase.replace(phase) != phase {
            self.one_has_moved.notify_waiters();
        }
    }

    /// Waits until a condition on the targets' phases and endings holds.
    pub async fn until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            self.one_has_moved.notified().await;
        }
    }

    /// The targets that `row` follows, leaving out those that are about another cluster.
    pub fn followed_by<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a Rc<Row>> {
        let rows = if row.follows.is_empty() { &[] } else { &self.rows[..] };
        rows.iter().filter(|other| {
            let clusters = row.place.cluster.as_ref().zip(other.place.cluster.as_ref());
            row.follows.contains(&other.kind) && clusters.is_none_or(|(a, b)| a.may_be(b))
        })
    }

    /// A failure stands, since a rival target can fail one before or after its own ending.
    pub fn end(&self, row: &Row, ending: Ending) {
        if row.has_failed() {
            return;
        }
        row.ending.replace(Some(ending.clone()));
        row.ended.set(Some(Instant::now()));
        self.one_has_moved.notify_waiters();
        match ending {
            Ending::Failed(reason) => log!(error, row, &reason.to_string()),
            Ending::NotApplicable(reason) => row.warn(reason.to_string()),
            Ending::Skipped(reason) => {
                let line = format!("skipped: {reason}");
                if matches!(reason.sort, Sort::Absent { may_be_a_typo: true }) {
                    row.warn(line);
                } else if row.is_news(&line) {
                    log!(info, row, &line);
                }
            }
            Ending::Done(_) if !self.is_plan && row.is_news(DONE) => log!(info, row, DONE),
            _ => {}
        }
    }

    /// When the run is cut short, a target that has failed on any resource has failed.
    pub fn end_those_that_have_failed(&self) {
        for row in self.rows.iter().filter(|row| !row.has_ended()) {
            if let Some(Ending::Failed(reason)) = row.setback.take() {
                let reason = row.last_seen.take().into_iter().fold(reason, Reason::and);
                self.end(row, Ending::Failed(reason));
            }
        }
    }

    /// A line for the log every half minute, and a passing one for a terminal every second.
    pub async fn heartbeat(&self, deadline: Duration) -> Infallible {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let mut seconds = tokio::time::interval_at(start + second, second);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut beats = 0;
        loop {
            seconds.tick().await;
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
