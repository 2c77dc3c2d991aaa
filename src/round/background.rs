//! A read that goes on between rounds, so that a slow or silent server holds up no target.

use std::cell::RefCell;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use crate::google::error::Result;

pub struct Background<T>(RefCell<Option<Job<T>>>);

struct Job<T> {
    /// What the read is about, such as a cluster's identity. If the caller asks about another
    /// subject, the job and its result are discarded.
    subject: String,
    running: Option<JoinHandle<Result<T>>>,
    latest: Option<(Instant, Result<T>)>,
}

impl<T> Default for Background<T> {
    fn default() -> Self {
        Self(RefCell::new(None))
    }
}

impl<T: Clone + 'static> Background<T> {
    /// Returns the latest result, or `None` if no read has finished yet.
    ///
    /// Starts `read` if that result is missing or older than `max_age`, and no read is running. The
    /// caller waits up to `patience` for a read that it has just started, unless the previous read
    /// failed.
    pub async fn latest(
        &self,
        subject: &str,
        max_age: Duration,
        mut patience: Duration,
        read: impl Future<Output = Result<T>> + 'static,
    ) -> Option<Result<T>> {
        let new_job = || Job { subject: subject.to_owned(), running: None, latest: None };
        let mut job = self.0.take().filter(|job| job.subject == subject).unwrap_or_else(new_job);
        let is_due = job.latest.as_ref().is_none_or(|(at, _)| at.elapsed() >= max_age);
        let has_failed = job.latest.as_ref().is_some_and(|(_, result)| result.is_err());
        if job.running.is_some() || has_failed {
            patience = Duration::ZERO;
        }
        if is_due && job.running.is_none() {
            job.running = Some(tokio::task::spawn_local(read));
        }
        if let Some(running) = &mut job.running
            && let Ok(ended) = timeout(patience, running).await
        {
            job.running = None;
            job.latest = ended.ok().map(|result| (Instant::now(), result));
        }
        let latest = job.latest.as_ref().map(|(_, result)| result.clone());
        self.0.replace(Some(job));
        latest
    }
}
