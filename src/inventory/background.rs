//! Reads that a look can do without. They go on between looks, so a silent server holds up none.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::reader::{Memory, Reader};
use crate::google::error::Result;

/// How long a look lingers for the answer.
const LINGER: Duration = Duration::from_millis(200);
/// The same, in a run that will not look again. It covers a connection's timeout.
const ONLY_CHANCE: Duration = Duration::from_secs(7);

struct Job<T> {
    running_since: Cell<Option<Instant>>,
    has_ended: Notify,
    latest: RefCell<Option<(Instant, Result<T>)>>,
}

impl<T> Default for Job<T> {
    fn default() -> Self {
        Self {
            running_since: Cell::new(None),
            has_ended: Notify::new(),
            latest: RefCell::new(None),
        }
    }
}

impl Reader<'_> {
    /// The latest result, if there is one yet. `read` is started if that is older than `max_age`,
    /// and if it is this target's turn.
    pub async fn in_background<T: Clone + 'static>(
        &self,
        key: &str,
        max_age: Duration,
        read: impl AsyncFnOnce(Reader<'_>) -> Result<T> + 'static,
    ) -> Option<Result<T>> {
        let job = self.cloud.slots.get::<Job<T>>(key);
        let (is_due, has_failed) = match &*job.latest.borrow() {
            Some((at, result)) => (at.elapsed() >= max_age, result.is_err()),
            None => (true, false),
        };
        if is_due && self.has_turn && job.running_since.get().is_none() {
            job.running_since.set(Some(Instant::now()));
            let (cloud, place, job) = (self.cloud.clone(), self.place.clone(), job.clone());
            let (since, is_waiting) = (self.since, self.is_waiting);
            tokio::task::spawn_local(async move {
                let memory = Memory::default();
                let reader = Reader { since, is_waiting, ..Reader::new(&cloud, &place, &memory) };
                let result = read(reader).await;
                job.latest.replace(Some((Instant::now(), result)));
                job.running_since.set(None);
                job.has_ended.notify_waiters();
            });
        }
        // Whichever target started it.
        if let Some(start) = job.running_since.get().filter(|_| !has_failed) {
            let patience = if self.cloud.waits { LINGER } else { ONLY_CHANCE };
            let _ = tokio::time::timeout_at(start + patience, job.has_ended.notified()).await;
        }
        job.latest.borrow().as_ref().map(|(_, result)| result.clone())
    }
}
