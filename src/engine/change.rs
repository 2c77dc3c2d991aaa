//! Read, decide, write and read back, until nothing is left to change.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::follow::Followed;
use super::progress::Ending;
use super::record::MAX_WRITES;
use super::retry::Next;
use super::run::Lock;
use super::task::Task;
use crate::google::error::{ApiError, Class};
use crate::inventory::operations::Suspects;
use crate::kinds::change::Diff;
use crate::kinds::decision::{Change, Decision};
use crate::kinds::erased::Located;
use crate::reason::Reason;
use crate::values::scope::Place;
use crate::values::text::list;

/// Conflicts past this many take a pause, so that rivals fall out of step.
const QUICK_CONFLICTS: u32 = 3;
/// Between read-backs that may be lagging.
const LAG_PAUSE: Duration = Duration::from_millis(250);
/// Following an operation for this long is a wait, and so calls for the last check.
const LONG_OPERATION: Duration = Duration::from_secs(1);

pub enum Made {
    /// The last decision. Only under `plan` does it hold changes.
    All(Decision),
    GaveUp(Ending),
}

/// What a target holds while it makes changes.
#[derive(Default)]
struct Turn {
    lock: Option<Lock>,
    /// A write may have been made, and no read has come back since.
    awaits_read_back: bool,
}

impl Task<'_> {
    pub(super) async fn make_changes(
        &mut self,
        place: &Place,
        located: &mut dyn Located,
    ) -> Result<Made, Reason> {
        let mut turn = Turn::default();
        let mut conflicts = 0;
        loop {
            let error = match self.step(place, located, &mut turn).await {
                Ok(Some(made)) => return Ok(made),
                Ok(None) => continue,
                Err(stop) => stop.error().cloned().ok_or(stop)?,
            };
            match error.class {
                Class::Conflict if conflicts < QUICK_CONFLICTS => {
                    conflicts += 1;
                    self.fresh_since = Instant::now();
                }
                // The lock is kept until then, or a sibling's write could pass for part of ours.
                class if turn.awaits_read_back && class != Class::Outdated => {
                    let next = self.pause_or_end(&error.into()).await;
                    if let Next::End(ending) = next {
                        return Ok(Made::GaveUp(ending));
                    }
                }
                _ => return Err(error.into()),
            }
        }
    }

    /// Reads, decides, and makes at most one write to each resource. `None`: read again.
    async fn step(
        &mut self,
        place: &Place,
        located: &mut dyn Located,
        turn: &mut Turn,
    ) -> Result<Option<Made>, Reason> {
        let look = self.look(place);
        let since = look.since;
        located.read(look).await?;
        turn.awaits_read_back = false;
        self.row.outputs.replace(located.outputs());
        let written = self.row.record.borrow_mut().read_back(|write| located.shows(write));
        self.stake_claims(located)?;
        let mut changes =
            match located.decide(written.as_deref().filter(|_| turn.lock.is_some()))? {
                Decision::Change(changes) if !self.run.progress.is_plan => changes,
                decision => return Ok(Some(Made::All(decision))),
            };
        // A resource's next change is decided on a read that shows this one.
        changes.dedup_by_key(|change| change.write.subject());
        for change in changes {
            let subject = change.write.subject();
            if self.is_still_due(&subject, &change, since, turn).await?
                && let Some(made) = self.write(&subject, change, turn).await?
            {
                return Ok(Some(made));
            }
        }
        Ok(None)
    }

    /// Takes the resource's lock, and tells whether a read that began at `since` can be acted on.
    async fn is_still_due(
        &mut self,
        subject: &str,
        change: &Change,
        since: Instant,
        turn: &mut Turn,
    ) -> Result<bool, Reason> {
        let lock = match turn.lock.take().filter(|lock| lock.subject == subject) {
            Some(lock) => lock,
            None => self.run.lock(subject.to_owned(), self.row).await,
        };
        let last_write = *lock.last_write;
        turn.lock = Some(lock);
        if let Some(by_a_sibling) = last_write.filter(|at| *at > since) {
            self.fresh_since = self.fresh_since.max(by_a_sibling);
            return Ok(false);
        }
        if self.row.record.borrow().may_lag(subject, &change.diff, since) {
            tokio::time::sleep_until(since + LAG_PAUSE).await;
            self.fresh_since = Instant::now();
            return Ok(false);
        }
        // A rival may have failed it while it waited for the lock.
        self.row.failure().map_or(Ok(true), |message| Err(Reason::refused(message)))
    }

    async fn write(
        &mut self,
        subject: &str,
        Change { diff, write }: Change,
        turn: &mut Turn,
    ) -> Result<Option<Made>, Reason> {
        let record = &self.row.record;
        if record.borrow().has_tried_enough(subject, &diff) {
            record.borrow_mut().undone(subject, &diff);
            return Err(Reason::refused(does_not_stick(&diff)));
        }
        self.row.changing(&diff);
        let write = Rc::new(write);
        record.borrow_mut().sent(subject, diff, write.clone());
        let followed = match self.run.writer.write(&write).await {
            Ok(None) => Followed::Succeeded,
            Ok(Some(operation)) => {
                let start = Instant::now();
                let followed = Box::pin(self.follow(&operation)).await;
                if start.elapsed() >= LONG_OPERATION {
                    self.has_waited = true;
                }
                followed
            }
            Err(error) if error.class == Class::Broken => Followed::Lost(error),
            Err(error) => Followed::Failed(error),
        };
        let result = match followed {
            Followed::Failed(error) => {
                record.borrow_mut().refused();
                // It has vanished since the read.
                let class =
                    if error.class == Class::NotFound { Class::Outdated } else { error.class };
                return Err(ApiError { class, ..error }.into());
            }
            Followed::Succeeded => {
                record.borrow_mut().accepted();
                self.is_waiting = false;
                Ok(None)
            }
            Followed::Lost(error) => {
                record.borrow_mut().lost();
                self.memory.of::<Suspects>().start_over();
                Err(error.into())
            }
            Followed::GaveUp(ending) => Ok(Some(Made::GaveUp(ending))),
        };
        self.fresh_since = Instant::now();
        turn.awaits_read_back = true;
        if let Some(lock) = &mut turn.lock {
            *lock.last_write = Some(self.fresh_since);
        }
        result
    }
}

fn does_not_stick(diff: &Diff) -> String {
    let (resource, due) = (&diff.resource, diff.summary());
    let stores = match &diff.before[..] {
        [] => String::new(),
        stored => format!(", but stores: {}", list(stored)),
    };
    format!(
        "Google accepted {MAX_WRITES} writes to {resource}{stores}. Still due: {due}. Something is \
         undoing the change, or Google keeps it under another spelling"
    )
}
