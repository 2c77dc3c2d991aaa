//! Rounds: the run's one schedule of pauses, and the reads that belong to each round.
//!
//! Every waiting target wakes on the same tick, which begins a new round. The targets of a round
//! share its reads, so a thousand waiting targets list the project no more often than one does.

pub mod background;
pub mod shared;

use std::cell::{Cell, RefCell};

use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::google::timing::{Pauses, Timing};

/// At most this many background reads start in a round, so that they never use up the request
/// budget, however many targets wait.
const BACKGROUND_READS_A_ROUND: usize = 4;

pub struct Rounds {
    pauses: RefCell<Pauses>,
    number: Cell<usize>,
    began: Cell<Instant>,
    /// Set by the first target that pauses in this round.
    next_tick: Cell<Option<Instant>>,
    background_reads: Semaphore,
}

impl Rounds {
    pub fn new(timing: &Timing) -> Self {
        Self {
            pauses: RefCell::new(timing.pauses()),
            number: Cell::new(0),
            began: Cell::new(Instant::now()),
            next_tick: Cell::new(None),
            background_reads: Semaphore::new(BACKGROUND_READS_A_ROUND),
        }
    }

    pub fn number(&self) -> usize {
        self.number.get()
    }

    pub fn began(&self) -> Instant {
        self.began.get()
    }

    pub fn begin_next(&self) {
        self.number.set(self.number() + 1);
        self.began.set(Instant::now());
        self.next_tick.set(None);
        let unused = self.background_reads.available_permits();
        self.background_reads.add_permits(BACKGROUND_READS_A_ROUND - unused);
    }

    /// Waits for a round that has room for one more background read.
    pub async fn admit_background_read(&self) {
        if let Ok(permit) = self.background_reads.acquire().await {
            permit.forget();
        }
    }

    /// Sleeps until the next tick. The first target to wake begins the new round.
    pub async fn wait_for_next(&self) {
        let number = self.number();
        let draw = || Instant::now() + self.pauses.borrow_mut().next();
        let tick = self.next_tick.get().unwrap_or_else(draw);
        self.next_tick.set(Some(tick));
        tokio::time::sleep_until(tick).await;
        if self.number() == number {
            self.begin_next();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn targets_that_pause_together_share_a_tick_and_the_pauses_grow_and_vary() {
        let rounds = Rounds::new(&Timing::default());
        let mut pauses = Vec::new();
        for _ in 0..200 {
            let start = Instant::now();
            tokio::join!(rounds.wait_for_next(), rounds.wait_for_next());
            pauses.push(start.elapsed().as_millis());
        }
        assert!(rounds.number() == 200 && pauses[0] < 200);
        assert!(pauses[5..].iter().all(|pause| (1500..=3001).contains(pause)), "{pauses:?}");
        assert_ne!(pauses[5..].iter().min(), pauses[5..].iter().max());
    }
}
