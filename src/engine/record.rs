//! The record of one target's writes. Workers update it, and whatever a run says about its changes
//! comes from here. A change counts as made only once a read has shown it.

use std::collections::BTreeMap;

use crate::kinds::change::Change;

/// If Google accepts this many writes and the change is still missing, the target gives up.
pub const MAX_WRITES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    /// The write is on its way, or its reply was lost.
    Sent,
    /// Google made no change.
    Refused,
    /// Google reported success, but no read has shown the change yet.
    Accepted,
    /// A read has shown the resource as asked.
    Confirmed,
}

struct Entry {
    change: Change,
    stage: Stage,
    /// The stage before the latest write, which holds again if that write is refused.
    earlier: Stage,
    /// How many writes to this resource Google has accepted.
    accepted: u32,
}

/// Each entry is kept under its resource's key.
#[derive(Default)]
pub struct Record(BTreeMap<String, Entry>);

impl Record {
    pub fn sent(&mut self, key: &str, change: Change) {
        let (earlier, accepted) = match self.0.get(key) {
            None => (Stage::Refused, 0),
            // The change is needed again, so what a read once confirmed no longer holds.
            Some(entry) if entry.stage == Stage::Confirmed => (Stage::Accepted, entry.accepted),
            Some(entry) => (entry.stage, entry.accepted),
        };
        self.0.insert(key.to_owned(), Entry { change, stage: Stage::Sent, earlier, accepted });
    }

    pub fn refused(&mut self, key: &str) {
        if let Some(entry) = self.0.get_mut(key) {
            entry.stage = entry.earlier;
        }
    }

    pub fn accepted(&mut self, key: &str) {
        if let Some(entry) = self.0.get_mut(key) {
            entry.stage = Stage::Accepted;
            entry.accepted += 1;
        }
    }

    /// A read shows the resource as asked.
    pub fn confirm(&mut self, key: &str) {
        if let Some(entry) = self.0.get_mut(key).filter(|entry| entry.stage != Stage::Refused) {
            entry.stage = Stage::Confirmed;
        }
    }

    /// The change is known not to hold, whatever a read once showed.
    pub fn undone(&mut self, key: &str) {
        if let Some(entry) = self.0.get_mut(key) {
            entry.stage = Stage::Accepted;
        }
    }

    /// Whether this resource was written, or may have been.
    pub fn was_written(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|entry| entry.stage != Stage::Refused)
    }

    pub fn has_tried_enough(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|entry| entry.accepted >= MAX_WRITES)
    }

    /// Whether anything was written, or may have been.
    pub fn changed(&self) -> bool {
        self.0.keys().any(|key| self.was_written(key))
    }

    pub fn confirmed(&self) -> Vec<Change> {
        self.changes(|entry| entry.stage == Stage::Confirmed)
    }

    /// The changes that no read has shown, but that may still take effect.
    pub fn unconfirmed(&self) -> Vec<Change> {
        self.changes(|entry| match entry.stage {
            Stage::Sent => true,
            Stage::Accepted => entry.accepted < MAX_WRITES,
            Stage::Refused | Stage::Confirmed => false,
        })
    }

    fn changes(&self, is_wanted: fn(&Entry) -> bool) -> Vec<Change> {
        self.0.values().filter(|entry| is_wanted(entry)).map(|it| it.change.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(events: &str) -> Record {
        let mut record = Record::default();
        for event in events.split_whitespace() {
            match event {
                "sent" => record.sent("prod", Change::default()),
                "refused" => record.refused("prod"),
                "accepted" => record.accepted("prod"),
                "shown" => record.confirm("prod"),
                "lost" | "unshown" => {}
                _ => {
                    assert!(record.has_tried_enough("prod"));
                    record.undone("prod");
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
}
