//! A quota of requests for each API.

use std::time::Duration;

use crate::{Reply, Shape, World};

#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    /// How many it admits in any `window`. Refused requests do not count.
    pub requests: usize,
    pub window: Duration,
    /// Seconds, for the `Retry-After` header.
    pub retry_after: Option<u64>,
    /// Refuses with Compute's 403 `rateLimitExceeded`, not with 429.
    pub as_403: bool,
}

impl RateLimit {
    /// `Retry-After` is the window, in whole seconds.
    pub fn new(requests: usize, window: Duration) -> Self {
        let retry_after = Some(window.as_secs_f64().ceil() as u64);
        Self { requests, window, retry_after, as_403: false }
    }
}

impl World {
    /// `api` is `compute`, `container`, `iap`, `cloudresourcemanager` or `iamcredentials`.
    pub fn limit_rate(&mut self, api: &str, limit: RateLimit) {
        self.quirks.rate_limits.insert(api.to_owned(), limit);
    }

    pub(crate) fn admit(&mut self, api: &str) -> Result<(), Reply> {
        let Some(limit) = self.quirks.rate_limits.get(api) else { return Ok(()) };
        let admitted = self.admitted.entry(api.to_owned()).or_default();
        admitted.retain(|time| self.clock.since(*time) < limit.window);
        if admitted.len() < limit.requests {
            admitted.push(self.clock.instant());
            return Ok(());
        }
        let mut reply = Reply::rate_limited(Shape::of(api), if limit.as_403 { 403 } else { 429 });
        if let Some(seconds) = limit.retry_after {
            reply = reply.with_header("retry-after", &seconds.to_string());
        }
        Err(reply)
    }
}
