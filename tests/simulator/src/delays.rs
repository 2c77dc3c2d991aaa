//! How long Google takes to answer.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::Request;

/// Each request's delay is drawn from a range of milliseconds.
#[derive(Clone)]
pub struct Delays {
    pub request: RangeInclusive<u64>,
    /// For a page of one of Compute's aggregated listings.
    pub page: RangeInclusive<u64>,
    pub random: fastrand::Rng,
}

impl Delays {
    /// What is typical of the real APIs.
    pub fn googles(seed: u64) -> Self {
        Self { request: 80..=300, page: 1000..=2000, random: fastrand::Rng::with_seed(seed) }
    }

    pub(crate) fn draw(&mut self, request: &Request) -> Duration {
        let range = if request.path.contains("/aggregated/") { &self.page } else { &self.request };
        Duration::from_millis(self.random.u64(range.clone()))
    }
}
