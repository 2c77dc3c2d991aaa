//! How each target stands while the run goes on. It outlives the tasks, which a deadline cancels.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, MissedTickBehavior};
use tracing::{error, info, warn};

use super::record::Record;
use crate::config::TargetConfig;
use crate::engine::outcome::Outcome;
use crate::google::api::write::Write;
use crate::kinds::change::Diff;
use crate::kinds::erased::Outputs;
use crate::values::text::{duration, list, one_line};

const HEARTBEAT_SECONDS: u64 = 30;
const DONE: &str = "done";

#[derive(Clone)]
pub enum Ending {
    /// Holds how the resource stands.
    Done(String),
    NotApplicable(String),
    /// From `plan`, with the waits that are not met either.
    WouldChange {
        due: Vec<Diff>,
        unmet: Option<String>,
    },
    /// A run that does not wait saw that the target is not there yet.
    NotYet(String),
    /// A run that does not wait could not tell.
    Unknown(String),
    Failed(String),
}

pub struct Row<'a> {
    pub target: &'a TargetConfig,
    pub outputs: RefCell<Outputs>,
    pub record: RefCell<Record<Write>>,
    pub last_seen: RefCell<Option<String>>,
    pub ending: RefCell<Option<Ending>>,
    /// Whether it has no change left to make.
    is_settled: Cell<bool>,
    /// The lines that are in the log already.
    logged: RefCell<HashSet<String>>,
    /// The reason for waiting that was logged last.
    pub logged_wait: RefCell<String>,
}

pub struct Progress<'a> {
    pub rows: Vec<Row<'a>>,
    pub is_plan: bool,
    one_has_settled: Notify,
}

/// Logs a line about a target. The fields are for the JSON format.
macro_rules! log {
    ($level:ident, $row:expr, $text:expr) => {{
        let (id, kind) = (&*$row.target.id, $row.target.section.kind);
        let outcome: &str = $row.outcome().into();
        $level!(id, kind, outcome, "{id}: {}", one_line($text))
    }};
}

impl Row<'_> {
    pub fn outcome(&self) -> Outcome {
        match &*self.ending.borrow() {
            Some(Ending::Done(_)) if self.record.borrow().changed() => Outcome::Changed,
            Some(Ending::Done(_)) => Outcome::Unchanged,
            Some(Ending::NotApplicable(_)) => Outcome::NotApplicable,
            Some(Ending::WouldChange { .. }) => Outcome::WouldChange,
            Some(Ending::Failed(_)) => Outcome::Failed,
            Some(Ending::NotYet(_) | Ending::Unknown(_)) | None => Outcome::Pending,
        }
    }

    pub fn failure(&self) -> Option<String> {
        match &*self.ending.borrow() {
            Some(Ending::Failed(message)) => Some(message.clone()),
            _ => None,
        }
    }

    /// For the last check.
    pub fn reopen(&self) {
        self.ending.take();
        let reason = "it was done before another target's wait, and is being checked again";
        self.last_seen.replace(Some(reason.to_owned()));
    }

    fn is_news(&self, line: &str) -> bool {
        self.logged.borrow_mut().insert(line.to_owned())
    }

    pub fn waiting(&self, reason: String) {
        if self.last_seen.borrow().as_ref() != Some(&reason) {
            log!(info, self, &format!("waiting: {reason}"));
            self.logged.borrow_mut().remove(DONE);
            self.logged_wait.replace(one_line(&reason));
            self.last_seen.replace(Some(reason));
        }
    }

    pub fn changing(&self, diff: &Diff) {
        let line = format!("changing {diff}");
        if self.is_news(&line) {
            log!(info, self, &line);
        }
    }

    pub fn warn(&self, warning: String) {
        if self.is_news(&warning) {
            log!(warn, self, &warning);
        }
    }
}

impl<'a> Progress<'a> {
    pub fn new(targets: &'a [TargetConfig]) -> Self {
        let row = |target| Row {
            target,
            outputs: RefCell::default(),
            record: RefCell::default(),
            last_seen: RefCell::default(),
            ending: RefCell::default(),
            is_settled: Cell::new(false),
            logged: RefCell::default(),
            logged_wait: RefCell::default(),
        };
        Self {
            rows: targets.iter().map(row).collect(),
            is_plan: false,
            one_has_settled: Notify::new(),
        }
    }

    pub fn has_succeeded(&self) -> bool {
        let is_as_asked = |row: &Row| {
            matches!(*row.ending.borrow(), Some(Ending::Done(_) | Ending::NotApplicable(_)))
        };
        self.rows.iter().all(is_as_asked)
    }

    pub fn settle(&self, row: &Row) {
        row.is_settled.set(true);
        self.one_has_settled.notify_waiters();
    }

    /// The targets of these kinds that may still change something.
    pub fn unsettled(&self, kinds: &[&str]) -> Vec<&str> {
        if kinds.is_empty() {
            return Vec::new();
        }
        let of_kinds = self.rows.iter().filter(|row| kinds.contains(&row.target.section.kind));
        of_kinds.filter(|row| !row.is_settled.get()).map(|row| &*row.target.id).collect()
    }

    /// A failed target that `row` verifies after, and that is not about another cluster.
    pub fn failed_before(&self, row: &Row) -> Option<&str> {
        let kinds = row.target.checked.verifies_after;
        if kinds.is_empty() {
            return None;
        }
        let cluster = |row: &Row| row.target.scope.offline_place().cluster;
        let earlier = self.rows.iter().filter(|other| kinds.contains(&other.target.section.kind));
        let mut failed = earlier.filter(|other| other.failure().is_some());
        let found = failed.find(|other| cluster(other).is_none() || cluster(other) == cluster(row));
        found.map(|other| &*other.target.id)
    }

    pub async fn until_settled(&self, kinds: &[&str]) {
        while !self.unsettled(kinds).is_empty() {
            self.one_has_settled.notified().await;
        }
    }

    /// Whether it took. A failure stands: a rival can fail a target before or after its own ending.
    fn set_ending(&self, row: &Row, ending: Ending) -> bool {
        if row.failure().is_some() {
            return false;
        }
        row.ending.replace(Some(ending));
        self.settle(row);
        true
    }

    /// Ends it as not applicable, with no warning.
    pub fn skip(&self, row: &Row, message: String) {
        if self.set_ending(row, Ending::NotApplicable(message.clone())) && row.is_news(&message) {
            log!(info, row, &message);
        }
    }

    pub fn end(&self, row: &Row, ending: Ending) {
        if !self.set_ending(row, ending.clone()) {
            return;
        }
        match ending {
            Ending::Failed(message) => log!(error, row, &message),
            Ending::NotApplicable(message) => row.warn(message),
            Ending::Done(_) if !self.is_plan && row.is_news(DONE) => log!(info, row, DONE),
            Ending::Done(_)
            | Ending::WouldChange { .. }
            | Ending::NotYet(_)
            | Ending::Unknown(_) => {}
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
            let pending = self.rows.iter().filter(|row| row.ending.borrow().is_none());
            let pending: Vec<&str> = pending.map(|row| &*row.target.id).collect();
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
        let progress = Progress::new(&[]);
        let heartbeat = progress.heartbeat(Duration::from_secs(540));
        let _ = tokio::time::timeout(Duration::from_secs(100), heartbeat).await;
        let times = lines.0.lock().unwrap();
        assert_eq!(Vec::from_iter(times.iter().map(|at| (*at - start).as_secs())), [30, 60, 90]);
    }
}
