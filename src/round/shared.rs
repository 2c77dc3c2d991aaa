//! One sort of read, made once for all the targets that need it in a round.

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

/// Which of other callers' reads a caller accepts.
pub struct Freshness {
    /// Those of earlier rounds are dropped, unless they are still under way.
    pub round: usize,
    /// Only one that began at this time or later.
    pub since: Instant,
    /// Whether the caller's own request would keep to the budget.
    pub is_waiting: bool,
}

struct Slot<T> {
    latest: RefCell<Option<Read<T>>>,
    /// Held during a read. There are two, so that an urgent read never queues behind the budget.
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
    /// The result of another caller's read of `key`, or else of `read`.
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
            // A passing error goes only to those who waited for it, so a retry repeats the request.
            let is_old_error = slot.finished_reads.get() == finished_before
                && result.as_ref().is_err_and(|error| error.class.is_passing());
            if *began >= freshness.since && !is_old_error {
                return result.clone();
            }
        }
        // A large listing is not held twice.
        slot.latest.take();
        let began = Instant::now();
        let result = read.await.map(Rc::new);
        slot.latest.replace(Some(Read { began, result: result.clone() }));
        slot.finished_reads.update(|count| count + 1);
        result
    }

    fn slot(&self, key: &str, round: usize) -> Rc<Slot<T>> {
        let mut slots = self.slots.borrow_mut();
        if self.round.replace(round) != round {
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
