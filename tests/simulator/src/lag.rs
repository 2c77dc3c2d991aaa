//! Reads that show the past. Tests edit the world directly, so changes are found by comparing.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{Request, World};

/// How old each sort of answer is. Writes always meet the true state.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lag {
    /// Any direct read, with IAP policies, group members and health.
    pub reads: Duration,
    /// Aggregated listings, and those of clusters and of firewall rules.
    pub listings: Duration,
    pub operation_listings: Duration,
    /// A new operation is a 404 for this long.
    pub new_operations: Duration,
    /// Only requests whose path has this lag.
    pub only: Option<&'static str>,
}

impl Lag {
    /// Everything lags by `time`, and listings by twice that.
    pub fn all(time: Duration) -> Self {
        Self {
            reads: time,
            listings: time * 2,
            operation_listings: time * 2,
            new_operations: time,
            only: None,
        }
    }

    fn longest(&self) -> Duration {
        self.reads.max(self.listings).max(self.operation_listings).max(self.new_operations)
    }
}

type Resources = BTreeMap<String, Value>;

struct Snapshot {
    since: Instant,
    resources: [Resources; 8],
    machines: BTreeMap<String, Vec<String>>,
}

#[derive(Default)]
pub(crate) struct History {
    snapshots: VecDeque<Snapshot>,
    /// When the world was last handed out for changes, unless they have since been noted.
    pub last_opened: Option<Instant>,
}

impl World {
    /// Starts lagging. What is there now has always been; any later change shows late.
    pub fn set_lag(&mut self, lag: Lag) {
        self.quirks.lag = lag;
        self.history.snapshots.clear();
        self.remember(self.clock.instant());
    }

    /// Has the next lock look for changes, and date them now. Looking compares the whole world,
    /// which is too slow to do for every read.
    pub(crate) fn may_change(&mut self) {
        self.history.last_opened = Some(self.clock.instant());
    }

    fn resources(&mut self) -> [&mut Resources; 8] {
        [
            &mut self.clusters,
            &mut self.networks,
            &mut self.negs,
            &mut self.backends,
            &mut self.front_ends,
            &mut self.health,
            &mut self.policies,
            &mut self.operations,
        ]
    }

    /// Notes the state as it has been since `since`, if it changed.
    pub(crate) fn remember(&mut self, since: Instant) {
        let longest = self.quirks.lag.longest();
        if longest.is_zero() {
            self.history.snapshots.clear();
            return;
        }
        let mut snapshots = std::mem::take(&mut self.history.snapshots);
        let unchanged = snapshots.back().is_some_and(|last| {
            last.machines == self.machines
                && self.resources().into_iter().zip(&last.resources).all(|(now, then)| now == then)
        });
        if !unchanged {
            snapshots.push_back(Snapshot {
                since: snapshots.back().map_or(since, |last| since.max(last.since)),
                resources: self.resources().map(|resources| resources.clone()),
                machines: self.machines.clone(),
            });
        }
        while snapshots.get(1).is_some_and(|next| self.clock.since(next.since) > longest) {
            snapshots.pop_front();
        }
        self.history.snapshots = snapshots;
    }

    /// Runs `read` on the state of `age` ago.
    fn in_the_past<T>(&mut self, age: Duration, read: impl FnOnce(&mut World) -> T) -> T {
        if age.is_zero() || self.history.snapshots.is_empty() {
            return read(self);
        }
        let mut snapshots = std::mem::take(&mut self.history.snapshots);
        let index = snapshots.iter().rposition(|snapshot| self.clock.since(snapshot.since) >= age);
        let snapshot = &mut snapshots[index.unwrap_or(0)];
        self.swap_with(snapshot);
        let result = read(self);
        self.swap_with(snapshot);
        self.history.snapshots = snapshots;
        result
    }

    fn swap_with(&mut self, snapshot: &mut Snapshot) {
        for (now, then) in self.resources().into_iter().zip(&mut snapshot.resources) {
            std::mem::swap(now, then);
        }
        std::mem::swap(&mut self.machines, &mut snapshot.machines);
    }

    /// Answers a request from the state that its sort of read shows.
    pub(crate) fn lagging<T, E>(
        &mut self,
        request: &Request,
        answer: impl Fn(&mut World) -> Result<T, E>,
    ) -> Result<T, E> {
        let (lag, path) = (self.quirks.lag, &request.path);
        if request.is_write() {
            self.may_change();
            return answer(self);
        }
        if lag.only.is_some_and(|part| !path.contains(part)) {
            return answer(self);
        }
        if path.contains("/operations/") {
            // Once it is known, its status is current.
            self.in_the_past(lag.new_operations, &answer)?;
            return answer(self);
        }
        let age = if path.ends_with("/operations") {
            lag.operation_listings
        } else if path.contains("/aggregated/")
            || path.ends_with("/clusters")
            || path.ends_with("/firewalls")
        {
            lag.listings
        } else {
            lag.reads
        };
        self.in_the_past(age, answer)
    }
}
