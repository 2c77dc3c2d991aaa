//! The record of one target's writes. Whatever a run says about its changes comes from here.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use crate::kinds::change::Diff;

/// A read that begins this soon after a write may not show it yet.
const MAX_LAG: Duration = Duration::from_secs(2);
/// After this many accepted writes that did not stick, another would not either.
pub const MAX_WRITES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    /// On its way, or its reply was lost.
    Sent,
    /// Google made no change.
    Refused,
    /// Google says that it is made, but no read shows it.
    Accepted,
    Confirmed,
}

struct Entry<W> {
    diff: Diff,
    write: Rc<W>,
    stage: Stage,
    /// Before the latest try. If that is refused, an earlier write may be the reason.
    earlier: Stage,
    accepted: u32,
    ended: Option<Instant>,
}

pub struct Record<W> {
    entries: Vec<Entry<W>>,
    /// By the resource's identity, since a name can be a namesake's, and the part that was written.
    places: HashMap<(String, String), usize>,
    /// The entry that was sent last.
    latest: usize,
}

impl<W> Default for Record<W> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: HashMap::new(), latest: 0 }
    }
}

impl<W> Record<W> {
    fn find(&self, subject: &str, diff: &Diff) -> Option<usize> {
        self.places.get(&(subject.to_owned(), diff.resource.clone())).copied()
    }

    pub fn sent(&mut self, subject: &str, diff: Diff, write: Rc<W>) {
        let Some(index) = self.find(subject, &diff) else {
            let (stage, earlier) = (Stage::Sent, Stage::Refused);
            self.latest = self.entries.len();
            self.places.insert((subject.to_owned(), diff.resource.clone()), self.latest);
            self.entries.push(Entry { diff, write, stage, earlier, accepted: 0, ended: None });
            return;
        };
        self.latest = index;
        let entry = &mut self.entries[index];
        // It is due again, so what a read once confirmed no longer holds.
        entry.earlier = if entry.stage == Stage::Confirmed { Stage::Accepted } else { entry.stage };
        (entry.diff, entry.write, entry.stage) = (diff, write, Stage::Sent);
    }

    pub fn refused(&mut self) {
        if let Some(entry) = self.entries.get_mut(self.latest) {
            entry.stage = entry.earlier;
        }
    }

    pub fn accepted(&mut self) {
        if let Some(entry) = self.entries.get_mut(self.latest) {
            (entry.stage, entry.ended) = (Stage::Accepted, Some(Instant::now()));
            entry.accepted += 1;
        }
    }

    /// No telling whether it was made.
    pub fn lost(&mut self) {
        if let Some(entry) = self.entries.get_mut(self.latest) {
            entry.ended = Some(Instant::now());
        }
    }

    /// Confirms the writes that a read `shows`. Gives the latest, if it is one of them.
    pub fn read_back(&mut self, shows: impl Fn(&W) -> bool) -> Option<Rc<W>> {
        let mut latest = None;
        for (index, entry) in self.entries.iter_mut().enumerate() {
            if matches!(entry.stage, Stage::Sent | Stage::Accepted) && shows(&entry.write) {
                entry.stage = Stage::Confirmed;
                if index == self.latest {
                    latest = Some(entry.write.clone());
                }
            }
        }
        latest
    }

    /// Whether a read that began at `since` may call for this change only because it lags.
    pub fn may_lag(&self, subject: &str, diff: &Diff, since: Instant) -> bool {
        let ended = self.find(subject, diff).and_then(|index| self.entries[index].ended);
        ended.is_some_and(|ended| since < ended + MAX_LAG)
    }

    pub fn has_tried_enough(&self, subject: &str, diff: &Diff) -> bool {
        self.find(subject, diff).is_some_and(|index| self.entries[index].accepted >= MAX_WRITES)
    }

    /// The change is known not to hold, whatever a read once showed.
    pub fn undone(&mut self, subject: &str, diff: &Diff) {
        if let Some(index) = self.find(subject, diff) {
            self.entries[index].stage = Stage::Accepted;
        }
    }

    /// Whether anything was written, or may have been.
    pub fn changed(&self) -> bool {
        self.entries.iter().any(|entry| entry.stage != Stage::Refused)
    }

    pub fn confirmed(&self) -> Vec<Diff> {
        self.diffs(|entry| entry.stage == Stage::Confirmed)
    }

    /// Those that may yet take effect.
    pub fn unconfirmed(&self) -> Vec<Diff> {
        self.diffs(|entry| match entry.stage {
            Stage::Sent => true,
            Stage::Accepted => entry.accepted < MAX_WRITES,
            Stage::Refused | Stage::Confirmed => false,
        })
    }

    fn diffs(&self, is_wanted: impl Fn(&Entry<W>) -> bool) -> Vec<Diff> {
        self.entries
            .iter()
            .filter(|entry| is_wanted(entry))
            .map(|entry| entry.diff.clone())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff() -> Diff {
        Diff { resource: "tags".into(), ..Diff::default() }
    }

    fn after(events: &str) -> Record<()> {
        let mut record = Record::default();
        for event in events.split_whitespace() {
            match event {
                "sent" => record.sent("prod", diff(), Rc::new(())),
                "refused" => record.refused(),
                "accepted" => record.accepted(),
                "lost" => record.lost(),
                "shown" => drop(record.read_back(|()| true)),
                "unshown" => drop(record.read_back(|()| false)),
                _ => {
                    assert!(record.has_tried_enough("prod", &diff()));
                    record.undone("prod", &diff());
                }
            }
        }
        record
    }

    #[test]
    fn what_each_history_reports() {
        // Whether it changed anything, then how many writes are confirmed and unconfirmed.
        for (events, expected) in [
            ("", (false, 0, 0)),
            ("sent", (true, 0, 1)),
            ("sent refused", (false, 0, 0)),
            ("sent refused shown", (false, 0, 0)),
            ("sent accepted unshown", (true, 0, 1)),
            ("sent accepted shown", (true, 1, 0)),
            ("sent lost unshown", (true, 0, 1)),
            ("sent lost sent refused", (true, 0, 1)),
            ("sent lost sent refused shown", (true, 1, 0)),
            ("sent accepted shown sent refused", (true, 0, 1)),
            ("sent accepted sent accepted sent accepted shown give-up", (true, 0, 0)),
        ] {
            let record = after(events);
            let got = (record.changed(), record.confirmed().len(), record.unconfirmed().len());
            assert_eq!(got, expected, "{events}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_read_may_lag_for_two_seconds_and_only_behind_a_write_to_that_resource() {
        let (record, now) = (after("sent accepted"), Instant::now());
        assert!(record.may_lag("prod", &diff(), now + Duration::from_millis(1999)));
        assert!(!record.may_lag("prod", &diff(), now + Duration::from_secs(2)));
        assert!(!record.may_lag("its namesake", &diff(), now));
        assert!(!after("sent refused").may_lag("prod", &diff(), now));
    }
}
