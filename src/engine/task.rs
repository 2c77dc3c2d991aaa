//! What one target carries from its first look to its ending.

use std::rc::Rc;

use tokio::time::Instant;

use super::progress::{Ending, Row};
use super::retry::{Next, Retries, pause};
use super::run::Run;
use crate::inventory::reader::{Memory, Reader};
use crate::kinds::claim::Demand;
use crate::kinds::erased::Located;
use crate::reason::Reason;
use crate::values::scope::Place;

/// At most about this many targets have their turn in one round.
const TARGETS_A_TURN: usize = 4;

pub struct Task<'a> {
    pub run: &'a Run<'a>,
    index: usize,
    demand: Rc<Demand>,
    pub row: &'a Row<'a>,
    pub retries: Retries,
    pub memory: Memory,
    /// It uses no read that began before this, nor one of an earlier round.
    pub fresh_since: Instant,
    /// Whether the step that it is at repeats one of the last look, and so is part of waiting.
    pub is_waiting: bool,
    /// Whether the last look read its resource directly, and still got no further.
    pub is_stuck_at_resource: bool,
    pauses: usize,
    pub has_waited: bool,
    is_in_last_check: bool,
    pub ended: Instant,
    pub seen_absent: Option<Absent>,
    /// The resources on which it found nothing left to change.
    pub settled_on: Option<Vec<String>>,
    /// When it last found so.
    pub settled_at: Instant,
}

#[derive(PartialEq)]
pub enum Absent {
    /// What the target would skip for, in its own words: if those change, something is on its way.
    Resource(String),
    /// What it would remove, or waits to see gone.
    Unwanted,
}

impl<'a> Task<'a> {
    pub fn new(run: &'a Run<'a>, index: usize, row: &'a Row<'a>) -> Self {
        Self {
            run,
            index,
            demand: Rc::new(row.target.checked.demand_at(run.cloud.own_address.get())),
            row,
            retries: Retries::new(run.cloud.api.http.timing, run.cloud.waits),
            memory: Memory::default(),
            fresh_since: run.cloud.pace.round_start(),
            is_waiting: false,
            is_stuck_at_resource: false,
            pauses: 0,
            has_waited: false,
            is_in_last_check: false,
            ended: Instant::now(),
            seen_absent: None,
            settled_on: None,
            settled_at: Instant::now(),
        }
    }

    /// Its next look uses no read that began before `now`.
    pub fn reopen(&mut self, now: Instant) {
        self.row.reopen();
        self.fresh_since = now;
        self.has_waited = false;
        self.is_in_last_check = true;
        self.settled_on = None;
        self.is_waiting = false;
    }

    pub async fn pause_or_end(&mut self, stop: &Reason) -> Next {
        let next = self.retries.after(stop);
        if let Next::Retry(reason) = &next {
            self.row.waiting(reason.clone());
            pause(self.run.cloud, stop).await;
            self.pauses += 1;
            // If an error in the last check called for another, a flaky API would let none end.
            if stop.is_not_yet() || !self.is_in_last_check {
                self.has_waited = true;
            }
        }
        next
    }

    pub fn look<'b>(&'b self, place: &'b Place) -> Reader<'b> {
        let cloud = self.run.cloud;
        let since = self.fresh_since.max(cloud.pace.round_start());
        let turns = self.run.open.get().div_ceil(TARGETS_A_TURN).max(1);
        let takes_turns = cloud.waits && cloud.pace.has_a_budget();
        let has_turn = !takes_turns || (self.index + self.pauses).is_multiple_of(turns);
        let skips_missing = self.row.target.skips_missing;
        Reader {
            cloud,
            place,
            skips_missing,
            since,
            is_waiting: self.is_waiting,
            has_turn,
            memory: &self.memory,
        }
    }

    /// Fails this target, and any other that asks the opposite of the same resource.
    pub fn stake_claims(&self, located: &dyn Located) -> Result<(), Reason> {
        let Run { progress, claims, .. } = self.run;
        for resource in located.resources() {
            for clash in claims.borrow_mut().stake(self.index, resource, &self.demand) {
                let rival = &progress.rows[clash.rival];
                let message = clash.describe(&rival.target.id, &self.row.target.id);
                progress.end(rival, Ending::Failed(message.clone()));
                progress.end(self.row, Ending::Failed(message));
            }
        }
        self.row.failure().map_or(Ok(()), |message| Err(Reason::refused(message)))
    }
}
