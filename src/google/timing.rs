//! How long a run waits, and how often it checks. `config` fills in the `Timing`, and every layer
//! that retries or polls takes its pauses from it.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Inside Cloud Run's default task timeout of 10 minutes.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(9 * 60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub timeout: Duration,
    /// `None` if the user gave none. Waiting then keeps to the request budget.
    pub poll_interval: Option<Duration>,
    pub permission_grace: Duration,
    pub propagation_grace: Duration,
    pub request_timeout: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            timeout: DEFAULT_TIMEOUT,
            poll_interval: None,
            permission_grace: Duration::ZERO,
            propagation_grace: Duration::from_secs(120),
            request_timeout: Duration::from_secs(30),
        }
    }
}

impl Timing {
    pub fn usual_pause(&self) -> Duration {
        self.poll_interval.unwrap_or(Duration::from_secs(3))
    }

    pub fn pauses(&self) -> Pauses {
        let longest = self.usual_pause();
        // backon adds up to 100% of jitter after its cap, so the cap is half the longest pause.
        let backoff = ExponentialBuilder::new()
            .with_min_delay(longest / 32)
            .with_max_delay(longest / 2)
            .with_jitter()
            .without_max_times();
        Pauses { backoff: backoff.build(), longest }
    }

    /// False for `--timeout 0`, which makes one pass.
    pub fn retries(&self) -> bool {
        !self.timeout.is_zero()
    }

    /// The run's time limit. With a timeout of 0 a write is still followed to its end, so the
    /// default limit applies.
    pub fn deadline(&self) -> Duration {
        if self.retries() { self.timeout } else { DEFAULT_TIMEOUT }
    }
}

/// The pauses between checks. They start short, and grow to between half of `longest` and all of
/// it.
pub struct Pauses {
    backoff: ExponentialBackoff,
    longest: Duration,
}

impl Pauses {
    pub fn next(&mut self) -> Duration {
        self.backoff.next().unwrap_or(self.longest).min(self.longest)
    }
}
