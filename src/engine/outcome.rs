//! How a target and a run end. `Ending` is the engine's full result for a target, `Outcome` is its
//! one word in a report, and `Status` is the whole run's. Those words are a stored format, so they
//! must not change.

use serde::Serialize;

use crate::host::Signal;
use crate::kinds::change::Change;
use crate::reason::Reason;

/// How a target ended.
#[derive(Clone)]
pub enum Ending {
    /// Everything is as the target asks. The string is its summary.
    Done(String),
    /// Under `if_missing: skip`, its cluster or its resource is absent.
    Skipped(Reason),
    NotApplicable(Reason),
    /// Under `plan`: the changes that are due, and any wait that is not met either.
    WouldChange {
        due: Vec<Change>,
        unmet: Option<Reason>,
    },
    /// What the target waits for is not there yet, and this run does not wait.
    NotYet(Reason),
    /// A request failed, and this run does not retry.
    Unknown(Reason),
    Failed(Reason),
}

impl Ending {
    /// The worst of several endings. If several are equally bad, their reasons are combined.
    pub fn of_all<'a>(endings: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let mut endings = Vec::from_iter(endings);
        let worst = endings.iter().map(|ending| ending.gravity()).max()?;
        endings.retain(|ending| ending.gravity() == worst);
        let mut ending = (*endings.first()?).clone();
        if let Self::NotYet(all) | Self::Unknown(all) | Self::Failed(all) = &mut ending {
            *all = Reason::of_all(endings.iter().filter_map(|ending| ending.reason()))?;
        }
        Some(ending)
    }

    /// The ending under `plan`, which found these changes due.
    pub fn with_changes_due(self, due: Vec<Change>) -> Self {
        match self {
            Self::Done(_) if !due.is_empty() => Self::WouldChange { due, unmet: None },
            Self::NotYet(unmet) if !due.is_empty() => Self::WouldChange { due, unmet: Some(unmet) },
            ending => ending,
        }
    }

    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Done(_) => None,
            Self::WouldChange { unmet, .. } => unmet.as_ref(),
            Self::Skipped(reason) | Self::NotApplicable(reason) => Some(reason),
            Self::NotYet(reason) | Self::Unknown(reason) | Self::Failed(reason) => Some(reason),
        }
    }

    fn gravity(&self) -> u8 {
        match self {
            Self::Done(_) | Self::Skipped(_) | Self::NotApplicable(_) => 0,
            Self::WouldChange { .. } | Self::NotYet(_) => 1,
            Self::Unknown(_) => 2,
            Self::Failed(_) => 3,
        }
    }
}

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
