//! The only loop. Every target runs it: locate, read, decide, write, read back, verify.

mod change;
mod follow;
pub mod outcome;
pub mod progress;
mod record;
mod retry;
mod run;
mod steps;
mod task;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use self::progress::{Ending, Progress};
use self::retry::{Next, Retries, pause};
use self::run::Run;
pub use self::run::{Answer, Writer};
use self::task::Task;
use crate::inventory::reader::{Cloud, Memory, Reader};
use crate::reason::Reason;
use crate::values::scope::Scope;
use crate::values::text::one_line;

/// Runs every target that has not ended yet. Dropping it cancels the requests in flight.
pub async fn converge<'a>(
    cloud: &'a Rc<Cloud>,
    writer: &'a dyn Writer,
    progress: &'a Progress<'a>,
) {
    Run { writer, ..Run::new(cloud, progress) }.converge().await;
}

impl Run<'_> {
    async fn converge(&self) {
        let rows = self.progress.rows.iter().enumerate();
        let open = rows.filter(|(_, row)| row.ending.borrow().is_none());
        let mut tasks: Vec<_> = open.map(|(index, row)| Task::new(self, index, row)).collect();
        self.finish(tasks.iter_mut().collect()).await;

        // The last check: what was true before another target's wait may be true no longer.
        while self.progress.has_succeeded() {
            let waited_until = tasks.iter().filter(|it| it.has_waited).map(|it| it.ended).max();
            let is_stale = |task: &&mut Task| Some(task.ended) < waited_until;
            let mut stale: Vec<_> = tasks.iter_mut().filter(is_stale).collect();
            if stale.is_empty() {
                return;
            }
            let now = Instant::now();
            stale.iter_mut().for_each(|task| task.reopen(now));
            self.finish(stale).await;
        }
    }

    async fn finish(&self, tasks: Vec<&mut Task<'_>>) {
        let mut running: FuturesUnordered<_> = tasks.into_iter().map(Task::converge).collect();
        while !running.is_empty() {
            self.open.set(running.len());
            running.next().await;
        }
    }
}

/// Retries a read by the same table, for a command that has no targets.
pub async fn read_once<T>(
    cloud: &Rc<Cloud>,
    scope: &Scope,
    memory: &Memory,
    read: impl AsyncFn(&Reader<'_>) -> Result<T, Reason>,
) -> Result<T, Ending> {
    let mut retries = Retries::new(cloud.api.http.timing, false);
    let mut last_reason = String::new();
    loop {
        let attempt = async {
            let place = &cloud.place(scope).await?;
            let is_waiting = !last_reason.is_empty();
            Box::pin(read(&Reader { is_waiting, ..Reader::new(cloud, place, memory) })).await
        };
        let stop = match attempt.await {
            Ok(value) => return Ok(value),
            Err(stop) => stop,
        };
        match retries.after(&stop) {
            Next::Retry(reason) if reason == last_reason => {}
            Next::Retry(reason) => {
                tracing::info!("waiting: {}", one_line(&reason));
                last_reason = reason;
            }
            Next::End(ending) => return Err(ending),
        }
        pause(cloud, &stop).await;
    }
}
