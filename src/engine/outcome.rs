//! How a target and a run end. These words are part of `latch-outputs.json`.

use serde::Serialize;

use crate::host::Signal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Outcome {
    Changed,
    Unchanged,
    NotApplicable,
    WouldChange,
    Pending,
    Failed,
}

impl From<Outcome> for &str {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Changed => "changed",
            Outcome::Unchanged => "unchanged",
            Outcome::NotApplicable => "not_applicable",
            Outcome::WouldChange => "would_change",
            Outcome::Pending => "pending",
            Outcome::Failed => "failed",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(into = "&str")]
pub enum Status {
    Succeeded,
    Failed,
    TimedOut,
    ChangesPending,
    Interrupted(Signal),
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Succeeded => 0,
            Self::Failed => 1,
            Self::TimedOut => 3,
            Self::ChangesPending => 4,
            Self::Interrupted(Signal::Interrupt) => 130,
            Self::Interrupted(Signal::Terminate) => 143,
        }
    }
}

impl From<Status> for &str {
    fn from(status: Status) -> Self {
        match status {
            Status::Succeeded => "succeeded",
            Status::Failed => "failed",
            Status::TimedOut => "timed_out",
            Status::ChangesPending => "changes_pending",
            Status::Interrupted(_) => "interrupted",
        }
    }
}
