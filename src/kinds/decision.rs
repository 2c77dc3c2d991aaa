//! What a target concludes from a resource's state.

use super::change::Diff;
use crate::google::api::write::Write;

pub enum Decision {
    /// As asked.
    Done,
    /// As `Done`, but only because something is absent. A read can lag, so it is seen twice.
    DoneIfStillAbsent,
    NotApplicable(String),
    /// One or more. `plan` shows all; `apply` makes each resource's first, and reads again.
    Change(Vec<Change>),
}

impl Decision {
    /// The changes, if there are any. `removes`: being as asked rests on an absence.
    pub fn of_changes(changes: Vec<Change>, removes: bool) -> Self {
        if !changes.is_empty() {
            Self::Change(changes)
        } else if removes {
            Self::DoneIfStillAbsent
        } else {
            Self::Done
        }
    }
}

pub struct Change {
    pub diff: Diff,
    pub write: Write,
}
