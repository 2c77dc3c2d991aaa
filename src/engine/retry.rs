//! The retry table: which stops are waited out, and for how long.

use std::collections::HashMap;

use tokio::time::Instant;

use super::progress::Ending;
use crate::google::error::{ApiError, Class};
use crate::google::timing::Timing;
use crate::inventory::reader::Cloud;
use crate::reason::{Reason, Sort};
use crate::values::text::duration;

pub enum Next {
    /// Holds what is waited for.
    Retry(String),
    End(Ending),
}

pub struct Retries {
    timing: Timing,
    /// Whether it waits for what is not there yet. Errors are retried either way.
    waits: bool,
    denied_since: Option<Instant>,
    /// By the action that failed.
    propagating_since: HashMap<String, Instant>,
}

impl Retries {
    pub fn new(timing: Timing, waits: bool) -> Self {
        Self { timing, waits, denied_since: None, propagating_since: HashMap::new() }
    }

    pub fn after(&mut self, stop: &Reason) -> Next {
        let reason = stop.to_string();
        match &stop.sort {
            Sort::Refused | Sort::Unmet | Sort::Deleting => Next::End(Ending::Failed(reason)),
            Sort::NotYet | Sort::Absent { .. } if self.waits => Next::Retry(reason),
            Sort::NotYet | Sort::Absent { .. } => Next::End(Ending::NotYet(reason)),
            Sort::Error(error) if self.may_pass(error) => {
                if self.timing.retries() {
                    Next::Retry(reason)
                } else {
                    Next::End(Ending::Unknown(reason))
                }
            }
            Sort::Error(error) if error.class == Class::Propagating => {
                let grace = duration(self.timing.propagation_grace);
                Next::End(Ending::Failed(format!("after {grace}, {error}")))
            }
            Sort::Error(_) => Next::End(Ending::Failed(reason)),
        }
    }

    fn may_pass(&mut self, error: &ApiError) -> bool {
        match error.class {
            Class::Busy | Class::RateLimited | Class::Broken | Class::Conflict => true,
            // What replaces it gets a grace of its own.
            Class::Outdated => {
                self.propagating_since.clear();
                true
            }
            Class::Propagating => {
                let first = self.propagating_since.entry(error.action.clone());
                first.or_insert_with(Instant::now).elapsed() < self.timing.propagation_grace
            }
            Class::Denied => {
                let first = self.denied_since.get_or_insert_with(Instant::now);
                self.timing.retries() && first.elapsed() < self.timing.permission_grace
            }
            Class::NotFound
            | Class::Precondition
            | Class::Unauthenticated
            | Class::Untrusted
            | Class::Fatal => false,
        }
    }
}

/// Waits for the next round, and for any rate limit that the stop met.
pub async fn pause(cloud: &Cloud, stop: &Reason) {
    if let Some(error) = stop.error() {
        cloud.api.http.wait_out(error).await;
    }
    cloud.pace.pause().await;
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn error(class: Class, action: &str) -> Reason {
        ApiError::new(class, action, "no").into()
    }

    fn next(retries: &mut Retries, stop: &Reason) -> &'static str {
        match retries.after(stop) {
            Next::Retry(_) => "retry",
            Next::End(Ending::Failed(_)) => "fail",
            Next::End(Ending::NotYet(_)) => "not yet",
            Next::End(Ending::Unknown(_)) => "unknown",
            Next::End(_) => "succeed",
        }
    }

    #[test]
    fn each_stop_under_apply_under_plan_and_with_no_time() {
        let waited_for = ["retry", "not yet", "not yet"];
        let passing = ["retry", "retry", "unknown"];
        let lasting = ["fail"; 3];
        let table = [
            (Reason::not_yet(String::new()), waited_for),
            (Reason::absent(String::new()), waited_for),
            (Reason::new(Sort::Deleting, ""), lasting),
            (Reason::refused(String::new()), lasting),
            (error(Class::Busy, ""), passing),
            (error(Class::RateLimited, ""), passing),
            (error(Class::Broken, ""), passing),
            (error(Class::Conflict, ""), passing),
            (error(Class::Outdated, ""), passing),
            (error(Class::Propagating, ""), passing),
            (error(Class::NotFound, ""), lasting),
            (error(Class::Precondition, ""), lasting),
            (error(Class::Denied, ""), lasting),
            (error(Class::Unauthenticated, ""), lasting),
            (error(Class::Fatal, ""), lasting),
        ];
        let usual = Timing::default();
        let no_time = Timing { timeout: Duration::ZERO, permission_grace: MINUTE, ..usual };
        for (stop, expected) in table {
            let runs = [(usual, true), (usual, false), (no_time, false)];
            let got = runs.map(|(timing, waits)| next(&mut Retries::new(timing, waits), &stop));
            assert_eq!(got, expected, "{stop:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_grace_runs_from_the_first_such_error() {
        let timing = Timing { permission_grace: MINUTE * 2, ..Timing::default() };
        let mut retries = Retries::new(timing, true);
        // A minute passes before each.
        let history = [
            (Class::Denied, "read", "retry"),
            (Class::Propagating, "read", "retry"),
            (Class::Denied, "write", "fail"),
            (Class::Propagating, "read", "fail"),
            (Class::Propagating, "write", "retry"),
            (Class::Outdated, "confirm", "retry"),
            (Class::Propagating, "write", "retry"),
            (Class::Propagating, "write", "retry"),
            (Class::Propagating, "write", "fail"),
        ];
        for (minute, (class, action, expected)) in history.into_iter().enumerate() {
            tokio::time::sleep(MINUTE).await;
            assert_eq!(next(&mut retries, &error(class, action)), expected, "{minute}");
        }
    }
}
