//! Following one of our own operations to its end.

use std::time::Duration;

use tokio::time::Instant;

use super::progress::Ending;
use super::retry::Next;
use super::task::Task;
use crate::google::api::operation::{Operation, Polled};
use crate::google::error::{ApiError, Class};

/// A new operation may be unknown to the server that is polled, for this many usual pauses.
const UNKNOWN_PAUSES: u32 = 10;
const MIN_UNKNOWN: Duration = Duration::from_secs(3);
const MAX_UNKNOWN: Duration = Duration::from_secs(60);

/// What became of a write.
pub enum Followed {
    Succeeded,
    /// It was not made.
    Failed(ApiError),
    /// Only a read can tell.
    Lost(ApiError),
    /// The target ends, and the write may have been made.
    GaveUp(Ending),
}

impl Task<'_> {
    pub(super) async fn follow(&mut self, operation: &Operation) -> Followed {
        let cloud = self.run.cloud;
        let (mut pauses, start) = (cloud.api.http.timing.pauses(), Instant::now());
        let patience =
            (cloud.api.http.timing.usual_pause() * UNKNOWN_PAUSES).clamp(MIN_UNKNOWN, MAX_UNKNOWN);
        self.row.last_seen.replace(Some(format!("operation {} is running", operation.name)));
        loop {
            match self.run.writer.poll(operation).await {
                Ok(Polled::Running) => {}
                Ok(Polled::Succeeded) => return Followed::Succeeded,
                // Busy, a conflict or a missing resource stops it before it has changed anything.
                Ok(Polled::Failed(error)) if error.class != Class::Fatal => {
                    return Followed::Failed(error);
                }
                Ok(Polled::Failed(error)) => {
                    return Followed::GaveUp(Ending::Failed(error.to_string()));
                }
                Err(error) if error.class == Class::NotFound => {
                    if start.elapsed() > patience {
                        return Followed::Lost(ApiError { class: Class::Broken, ..error });
                    }
                }
                Err(error) => {
                    match self.retries.after(&error.clone().into()) {
                        Next::Retry(reason) => self.row.waiting(reason),
                        Next::End(ending) => return Followed::GaveUp(ending),
                    }
                    cloud.api.http.wait_out(&error).await;
                }
            }
            tokio::time::sleep(pauses.next()).await;
        }
    }
}
