//! What all callers of one API share: the slots for requests in flight, and the state of its rate
//! limit. When one request meets the limit, `client` closes the lane, and every caller pauses.

use std::cell::RefCell;
use std::time::Duration;

use tokio::sync::{Notify, Semaphore};
use tokio::time::Instant;

const MAX_IN_FLIGHT: usize = 64;
/// A `Retry-After` past any deadline must not overflow the clock.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

pub struct Lane {
    pub slots: Semaphore,
    usual_pause: Duration,
    limit: RefCell<Option<Limit>>,
    lifted: Notify,
}

struct Limit {
    /// What the API said.
    reason: String,
    pause: Duration,
    until: Instant,
    /// When the next waiting caller may test whether the limit has ended.
    next_turn: Instant,
}

impl Lane {
    pub fn new(usual_pause: Duration) -> Self {
        Self {
            slots: Semaphore::new(MAX_IN_FLIGHT),
            usual_pause,
            limit: RefCell::default(),
            lifted: Notify::new(),
        }
    }

    /// The API's reason for its rate limit, while no request may be sent.
    pub fn closed_for(&self) -> Option<String> {
        let limit = self.limit.borrow();
        let limit = limit.as_ref().filter(|limit| Instant::now() < limit.until)?;
        Some(limit.reason.clone())
    }

    /// Starts or extends the pause, because a request that was `sent` then has met the rate limit.
    pub fn close(&self, sent: Instant, reason: &str, retry_after: Option<Duration>) {
        let mut limit = self.limit.borrow_mut();
        let pause = match &*limit {
            None => self.usual_pause / 4,
            // This request was sent before the pause ended, so it does not show that the pause was
            // too short.
            Some(known) if sent < known.until => known.pause,
            // Quotas are by the minute, so a longer pause would sleep through much of the next.
            Some(known) => (known.pause * 2).min(self.usual_pause * 5),
        };
        let mut until = Instant::now() + retry_after.unwrap_or(pause).min(MAX_RETRY_AFTER);
        if let Some(known) = &*limit {
            until = until.max(known.until);
        }
        *limit = Some(Limit { reason: reason.to_owned(), pause, until, next_turn: until });
    }

    /// Ends the rate limit, if a request that was `sent` after the pause has got through.
    pub fn reopen(&self, sent: Instant) {
        let ended = self.limit.borrow_mut().take_if(|limit| sent >= limit.until);
        if ended.is_some() {
            self.lifted.notify_waiters();
        }
    }

    /// Waits out the rate limit. Callers then go one at a time, until one of them gets through.
    pub async fn turn(&self) {
        loop {
            let next_turn = match &mut *self.limit.borrow_mut() {
                None => return,
                Some(limit) if Instant::now() >= limit.next_turn => {
                    limit.next_turn = Instant::now() + self.usual_pause;
                    return;
                }
                Some(limit) => limit.next_turn,
            };
            let _ = tokio::time::timeout_at(next_turn, self.lifted.notified()).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    fn lane() -> Lane {
        Lane::new(Duration::from_secs(4))
    }

    #[tokio::test(start_paused = true)]
    async fn without_retry_after_the_pause_grows_once_a_try() {
        let lane = lane();
        let mut pauses = Vec::new();
        for _ in 0..9 {
            let sent = Instant::now();
            (0..32).for_each(|_| lane.close(sent, "slow down", None));
            assert_eq!(lane.closed_for().unwrap(), "slow down");
            lane.turn().await;
            pauses.push(sent.elapsed().as_secs());
        }
        assert_eq!(pauses, [1, 2, 4, 8, 16, 20, 20, 20, 20]);
    }

    #[tokio::test(start_paused = true)]
    async fn callers_take_turns_until_one_gets_through() {
        let (lane, start) = (lane(), Instant::now());
        lane.close(start, "", Some(Duration::from_secs(30)));
        lane.reopen(start);
        let caller = async |_| {
            lane.turn().await;
            if start.elapsed().as_secs() > 30 {
                lane.reopen(Instant::now());
            }
            start.elapsed().as_secs()
        };
        let mut times = join_all((0..4).map(caller)).await;
        times.sort();
        assert_eq!(times, [30, 34, 34, 34]);
    }
}
