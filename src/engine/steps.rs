//! One target's loop: locate, make the changes, verify, and look again until it ends.

use std::time::Duration;

use tokio::time::Instant;

use super::change::Made;
use super::progress::Ending;
use super::retry::Next;
use super::run::Run;
use super::task::{Absent, Task};
use crate::google::error::Class;
use crate::inventory::operations::Suspects;
use crate::kinds::change::Diff;
use crate::kinds::decision::Decision;
use crate::kinds::erased::Located;
use crate::reason::{Reason, Sort};
use crate::values::scope::Place;
use crate::values::text::list;

/// An absence ends a target only if a read this much later shows it too.
const SECOND_SIGHTING: Duration = Duration::from_secs(1);
const OWN_READ_AFTER: Duration = Duration::from_secs(30);

/// What one look came to.
enum Sighting {
    End(Ending),
    /// It is missing, as a clean-up may expect, and nothing hints at a typo.
    Skipped(String),
    /// It counts only if the next look sees the same.
    Absence(Absent),
    /// Something has happened meanwhile, so it looks again at once.
    News,
}

impl Task<'_> {
    pub(super) async fn converge(&mut self) {
        // A target that asks the opposite may fail this one while it waits.
        while self.row.ending.borrow().is_none() {
            let seen = self.look_once().await;
            self.is_waiting = seen.is_err();
            self.memory.warnings.take().into_iter().for_each(|warning| self.row.warn(warning));
            match self.skip_if_missing(seen) {
                Ok(Sighting::End(ending)) => self.run.progress.end(self.row, ending),
                Ok(Sighting::Skipped(message)) => self.run.progress.skip(self.row, message),
                Ok(Sighting::Absence(absent)) => {
                    self.seen_absent = Some(absent);
                    self.memory.of::<Suspects>().check_again();
                    self.fresh_since = Instant::now() + SECOND_SIGHTING;
                    tokio::time::sleep_until(self.fresh_since).await;
                }
                Ok(Sighting::News) => self.fresh_since = Instant::now(),
                Err(stop) => {
                    // An error says nothing of the resource; "not yet" says that it is there.
                    if stop.error().is_none() {
                        self.seen_absent = None;
                    }
                    if let Next::End(ending) = self.pause_or_end(&stop).await {
                        self.run.progress.end(self.row, ending);
                    }
                }
            }
        }
        self.ended = Instant::now();
    }

    fn skip_if_missing(&self, seen: Result<Sighting, Reason>) -> Result<Sighting, Reason> {
        match seen {
            _ if !self.row.target.skips_missing => seen,
            Err(stop)
                if stop.is_absent()
                    && self.seen_absent != Some(Absent::Resource(stop.cause.clone())) =>
            {
                Ok(Sighting::Absence(Absent::Resource(stop.cause)))
            }
            Err(stop @ Reason { sort: Sort::Absent { may_be_a_typo: true }, .. }) => {
                Ok(Sighting::End(Ending::NotApplicable(format!("skipped: {stop}"))))
            }
            Err(stop @ Reason { sort: Sort::Absent { .. } | Sort::Deleting, .. }) => {
                Ok(Sighting::Skipped(format!("skipped: {stop}")))
            }
            _ => seen,
        }
    }

    async fn look_once(&mut self) -> Result<Sighting, Reason> {
        let Run { cloud, progress, .. } = self.run;
        let target = self.row.target;
        let place = &cloud.place(&target.scope).await?;
        let was_stuck_at_resource = self.is_stuck_at_resource;
        self.is_stuck_at_resource = false;
        let located = target.checked.kind.locate(self.look(place)).await;
        if located.is_err() {
            self.row.outputs.take();
        }
        let located = &mut *located?;

        // While it only waits, the shared reads will do. It reads for itself at the end, and now
        // and then, since its wait may need a change that somebody has undone.
        let identities: Vec<_> =
            located.resources().into_iter().map(|resource| resource.identity).collect();
        let is_settled = self.settled_on.as_ref() == Some(&identities);
        let reads_again =
            is_settled && self.settled_at.elapsed() > OWN_READ_AFTER && self.look(place).has_turn;
        if is_settled && !reads_again {
            self.verify(place, located).await?;
        }
        self.is_waiting &= was_stuck_at_resource || reads_again;
        self.is_stuck_at_resource = true;
        let decision = match self.make_changes(place, located).await {
            Ok(Made::All(decision)) => decision,
            Ok(Made::GaveUp(ending)) => return Ok(Sighting::End(ending)),
            Err(stop) => {
                if stop.class() == Some(Class::Outdated) {
                    self.row.outputs.take();
                }
                return Err(stop);
            }
        };
        let made = self.row.record.borrow().confirmed();
        match decision {
            Decision::NotApplicable(reason) => {
                return Ok(Sighting::End(Ending::NotApplicable(reason)));
            }
            // A write of its own that took effect shows that no other was on its way.
            Decision::DoneIfStillAbsent
                if made.is_empty() && self.seen_absent != Some(Absent::Unwanted) =>
            {
                return Ok(Sighting::Absence(Absent::Unwanted));
            }
            _ => located.warnings(&made).into_iter().for_each(|warning| self.row.warn(warning)),
        }
        if let Decision::Change(changes) = decision {
            let due = changes.into_iter().map(|change| change.diff).collect();
            return self.plan(place, located, due).await.map(Sighting::End);
        }

        progress.settle(self.row);
        if self.settled_on.is_none() {
            self.is_waiting = false;
            self.is_stuck_at_resource = false;
        }
        self.settled_on = Some(identities);
        self.settled_at = Instant::now();
        let earlier_kinds = target.checked.verifies_after;
        let others = progress.unsettled(earlier_kinds);
        if !others.is_empty() {
            self.row.waiting(format!("{} must finish first", list(others)));
            progress.until_settled(earlier_kinds).await;
            return Ok(Sighting::News);
        }
        self.verify(place, located).await?;
        Ok(Sighting::End(Ending::Done(located.summary(&made))))
    }

    async fn verify(&self, place: &Place, located: &mut dyn Located) -> Result<(), Reason> {
        let result = located.verify(self.look(place)).await;
        self.row.outputs.replace(located.outputs());
        match (result, self.run.progress.failed_before(self.row)) {
            (Err(drift), _) if matches!(drift.sort, Sort::Unmet) && self.run.progress.is_plan => {
                Err(Reason { sort: Sort::NotYet, ..drift })
            }
            (Err(stop), Some(id)) if stop.is_not_yet() => {
                Err(Reason::refused(format!("target {id} failed, so this was tried only once"))
                    .hint(format!("mend that first. {stop}")))
            }
            (result, _) => result,
        }
    }

    async fn plan(
        &self,
        place: &Place,
        located: &mut dyn Located,
        due: Vec<Diff>,
    ) -> Result<Ending, Reason> {
        match self.verify(place, located).await {
            Ok(()) => Ok(Ending::WouldChange { due, unmet: None }),
            Err(stop) if stop.is_not_yet() => {
                Ok(Ending::WouldChange { due, unmet: Some(stop.to_string()) })
            }
            Err(stop) => Err(stop),
        }
    }
}
