//! The retry table: which reasons are waited out, and for how long. Each target and each worker has
//! its own `Retries`, and asks it before trying again.

use std::collections::HashMap;

use tokio::time::Instant;

use super::outcome::Ending;
use crate::google::error::{ApiError, Class};
use crate::google::timing::Timing;
use crate::reason::{Reason, Sort};
use crate::values::text::duration;

pub struct Retries {
    timing: Timing,
    /// Whether the run waits for resources that are not there yet. Errors are retried either way.
    waits: bool,
    /// When each action first failed. A denial or a propagation error is retried only for a grace
    /// period, which starts then.
    graces: HashMap<String, Instant>,
}

impl Retries {
    pub fn new(timing: Timing, waits: bool) -> Self {
        Self { timing, waits, graces: HashMap::new() }
    }

    /// Returns the ending that this reason leads to, or `None` to try again. The first call for an
    /// error starts its grace period.
    pub fn ending(&mut self, reason: &Reason) -> Option<Ending> {
        let mut reason = reason.clone();
        match &reason.sort {
            Sort::Refused | Sort::Unmet | Sort::Deleting => Some(Ending::Failed(reason)),
            Sort::NotApplicable => Some(Ending::NotApplicable(reason)),
            Sort::NotYet | Sort::Absent { .. } => (!self.waits).then_some(Ending::NotYet(reason)),
            Sort::Error(error) if self.may_pass(error) => {
                (!self.timing.retries()).then_some(Ending::Unknown(reason))
            }
            Sort::Error(error) => {
                if error.class == Class::Propagating {
                    let grace = duration(self.timing.propagation_grace);
                    reason.cause = format!("after {grace}, {}", reason.cause);
                }
                Some(Ending::Failed(reason))
            }
        }
    }

    /// Resets the grace period of each action that is not among the `current` errors, because that
    /// action has succeeded since.
    pub fn forget_all_but(&mut self, current: &[Reason]) {
        let errors = Vec::from_iter(current.iter().filter_map(Reason::error));
        // A temporary error may have kept the other actions from being tried, so it resets nothing.
        if errors.iter().all(|error| !error.class.is_passing()) {
            self.graces.retain(|action, _| errors.iter().any(|error| error.action == *action));
        }
    }

    fn may_pass(&mut self, error: &ApiError) -> bool {
        let grace = match error.class {
            Class::Busy | Class::RateLimited | Class::Broken => return true,
            Class::Conflict | Class::Outdated => return true,
            Class::Propagating => self.timing.propagation_grace,
            Class::Denied if self.timing.retries() => self.timing.permission_grace,
            Class::Denied | Class::NotFound | Class::Precondition => return false,
            Class::Unauthenticated | Class::Untrusted | Class::Fatal => return false,
        };
        self.graces.entry(error.action.clone()).or_insert_with(Instant::now).elapsed() < grace
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn error(class: Class, action: &str) -> Reason {
        ApiError::new(class, action, "no").into()
    }

    fn next(retries: &mut Retries, reason: &Reason) -> &'static str {
        match retries.ending(reason) {
            None => "retry",
            Some(Ending::Failed(_)) => "fail",
            Some(Ending::NotYet(_)) => "not yet",
            Some(Ending::Unknown(_)) => "unknown",
            Some(_) => "succeed",
        }
    }

    #[test]
    fn each_reason_under_apply_under_plan_and_with_no_time() {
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
        for (reason, expected) in table {
            let runs = [(usual, true), (usual, false), (no_time, false)];
            let got = runs.map(|(timing, waits)| next(&mut Retries::new(timing, waits), &reason));
            assert_eq!(got, expected, "{reason:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_grace_runs_from_the_first_such_error() {
        let timing = Timing { permission_grace: MINUTE * 2, ..Timing::default() };
        let mut retries = Retries::new(timing, true);
        // A minute passes before each.
        let history = [
            (Class::Denied, "list", "retry"),
            (Class::Propagating, "read", "retry"),
            (Class::Denied, "list", "fail"),
            (Class::Propagating, "read", "fail"),
            (Class::Propagating, "write", "retry"),
            (Class::Outdated, "confirm", "retry"),
            (Class::Propagating, "write", "retry"),
            (Class::Propagating, "write", "retry"),
            (Class::Propagating, "write", "fail"),
        ];
        for (minute, (class, action, expected)) in history.into_iter().enumerate() {
            tokio::time::sleep(MINUTE).await;
            if class == Class::Outdated {
                retries.forget_all_but(&[error(class, action)]);
            }
            assert_eq!(next(&mut retries, &error(class, action)), expected, "{minute}");
        }
    }
}
