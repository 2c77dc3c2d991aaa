//! A cache for one sort of read, so that all the targets of a round share one request.
//!
//! `inventory/cloud.rs` has one `Shared` for each sort. Every caller says how old a result it
//! accepts, and nothing is kept beyond its round.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::google::error::Result;

pub struct Shared<T> {
    round: Cell<usize>,
    slots: RefCell<HashMap<String, Rc<Slot<T>>>>,
}

/// Which cached results a caller accepts.
pub struct Freshness {
    /// The current round. Results of earlier rounds are dropped, unless a caller is still using
    /// them.
    pub round: usize,
    /// The caller accepts only a read that began at this time or later.
    pub since: Instant,
    /// Whether the caller only repeats a check, so that its request may be delayed by the budget.
    pub is_waiting: bool,
}

struct Slot<T> {
    latest: RefCell<Option<Read<T>>>,
    /// One of these two locks is held during a read. Urgent callers have their own, so that they
    /// never queue behind a request that the budget is delaying.
    urgent: Mutex<()>,
    waiting: Mutex<()>,
    finished_reads: Cell<usize>,
}

struct Read<T> {
    began: Instant,
    result: Result<Rc<T>>,
}

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self { round: Cell::new(0), slots: RefCell::default() }
    }
}

impl<T> Shared<T> {
    /// Returns the cached result for `key` if that is fresh enough, and otherwise runs `read`.
    pub async fn get(
        &self,
        key: &str,
        freshness: Freshness,
        read: impl Future<Output = Result<T>>,
    ) -> Result<Rc<T>> {
        let slot = self.slot(key, freshness.round);
        let finished_before = slot.finished_reads.get();
        let queue = if freshness.is_waiting { &slot.waiting } else { &slot.urgent };
        let _reading = queue.lock().await;
        if let Some(Read { began, result }) = &*slot.latest.borrow() {
            // A temporary error is shared only with the callers that were already queued for that
            // read. A later caller is retrying, and so needs a new request.
            let is_old_error = slot.finished_reads.get() == finished_before
                && result.as_ref().is_err_and(|error| error.class.is_passing());
            if *began >= freshness.since && !is_old_error {
                return result.clone();
            }
        }
        // The old result is dropped first, so that a large listing is never in memory twice.
        slot.latest.take();
        let began = Instant::now();
        let result = read.await.map(Rc::new);
        slot.latest.replace(Some(Read { began, result: result.clone() }));
        slot.finished_reads.update(|count| count + 1);
        result
    }

    fn slot(&self, key: &str, round: usize) -> Rc<Slot<T>> {
        let mut slots = self.slots.borrow_mut();
        if self.round.get() != round {
            self.round.set(round);
            let is_in_use = |slot: &Rc<Slot<T>>| Rc::strong_count(slot) > 1;
            slots.retain(|_, slot| is_in_use(slot));
        }
        let new_slot = || {
            let (latest, urgent, waiting, finished_reads) = Default::default();
            Rc::new(Slot { latest, urgent, waiting, finished_reads })
        };
        slots.entry(key.to_owned()).or_insert_with(new_slot).clone()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::google::error::{ApiError, Class};

    #[tokio::test(start_paused = true)]
    async fn a_read_serves_its_round_and_a_passing_error_only_those_who_waited_for_it() {
        let (shared, requests, start) = (Shared::default(), Cell::new(0), Instant::now());
        let get = async |round, since, error: Option<Class>| {
            let read = async {
                requests.update(|count| count + 1);
                tokio::time::sleep(Duration::from_secs(1)).await;
                error.map_or(Ok(()), |class| Err(ApiError::new(class, "read", "no")))
            };
            let _ = shared.get("key", Freshness { round, since, is_waiting: false }, read).await;
            requests.get()
        };
        assert_eq!(tokio::join!(get(0, start, None), get(0, start, None)), (1, 1));
        assert_eq!(get(0, start, None).await, 1);
        assert_eq!(get(0, Instant::now(), None).await, 2);
        let broken = Some(Class::Broken);
        assert_eq!(tokio::join!(get(1, start, broken), get(1, start, broken)), (3, 3));
        assert_eq!(get(1, start, Some(Class::Denied)).await, 4);
        assert_eq!(get(1, start, None).await, 4);
    }
}
