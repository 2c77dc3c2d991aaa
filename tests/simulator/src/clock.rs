//! The simulator's time: the machine's, or that of a tokio runtime whose clock is paused.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::runtime::Handle;

#[derive(Clone, Default)]
pub enum Clock {
    #[default]
    Real,
    Virtual {
        runtime: Handle,
        start: Instant,
        wall_at_start: Timestamp,
    },
}

impl Clock {
    /// The paused clock of `runtime`, on which it is now `wall`.
    pub fn of_runtime(runtime: &Handle, wall: Timestamp) -> Self {
        Self::Virtual { runtime: runtime.clone(), start: now_in(runtime), wall_at_start: wall }
    }

    pub fn instant(&self) -> Instant {
        match self {
            Self::Real => Instant::now(),
            Self::Virtual { runtime, .. } => now_in(runtime),
        }
    }

    pub fn since(&self, earlier: Instant) -> Duration {
        self.instant().saturating_duration_since(earlier)
    }

    /// The runner's wall clock. Google's is `World::now`.
    pub fn wall(&self) -> Timestamp {
        match self {
            Self::Real => Timestamp::now(),
            Self::Virtual { start, wall_at_start, .. } => *wall_at_start + self.since(*start),
        }
    }

    /// Pauses until the next event, but briefly, since a test may change the world at any time.
    pub(crate) async fn pause_until_about(&self, next_event: Option<Instant>) {
        if matches!(self, Self::Real) {
            return std::thread::sleep(Duration::from_millis(5));
        }
        let latest = self.instant() + Duration::from_millis(250);
        tokio::time::sleep_until(next_event.map_or(latest, |due| due.min(latest)).into()).await;
    }
}

fn now_in(runtime: &Handle) -> Instant {
    let _context = runtime.enter();
    tokio::time::Instant::now().into_std()
}
