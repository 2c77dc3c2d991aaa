//! Limits the rate of the requests that are made while waiting. They share the project's quota with
//! GKE's own controller, which needs it to create the resources that are awaited.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

/// Requests are sent this far apart, which makes 240 a minute.
const GAP: Duration = Duration::from_millis(250);
/// After a quiet spell, 20 requests may be sent at once. So a small check is never delayed, and no
/// minute has more than 260 requests.
const HEAD_START: Duration = GAP.saturating_mul(19);

pub struct Budget {
    /// When the next request is due, ignoring the head start. Requests queue on the mutex.
    next_request: Mutex<Instant>,
}

impl Budget {
    pub fn new() -> Self {
        Self { next_request: Mutex::new(Instant::now()) }
    }

    /// Waits until the budget has room for one more request, which counts as `cost` of them.
    pub async fn spend(&self, cost: u32) {
        let mut next_request = self.next_request.lock().await;
        let ahead = next_request.saturating_duration_since(Instant::now());
        if ahead > HEAD_START {
            sleep(ahead - HEAD_START).await;
        }
        *next_request = Instant::now().max(*next_request) + GAP * cost;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn twenty_requests_leave_at_once_after_any_lull_and_no_minute_holds_over_260() {
        let budget = Budget::new();
        for _ in 0..2 {
            let start = Instant::now();
            let send = async |_| {
                budget.spend(1).await;
                start.elapsed().as_millis()
            };
            let times = join_all((0..1000).map(send)).await;
            assert_eq!((times[19], times[20]), (0, 250));
            assert!(times.windows(261).all(|window| window[260] - window[0] >= 60_000));
            sleep(Duration::from_secs(3600)).await;
        }
    }
}
