//! Writes the log's lines about targets. When several targets say the same thing at the same time,
//! it is logged once, with all their ids.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::Notify;
use tracing::{Level, error, info, warn};

use super::outcome::Outcome;
use crate::values::text::{grouped, join};

/// A line is held back this long, so that other targets can join it.
const DELAY: Duration = Duration::from_millis(50);
/// More ids than this would push the cause out of sight, so they follow it on a line of their own.
const MAX_IDS_IN_FRONT: usize = 3;

/// The target that a line is about.
#[derive(Clone)]
pub struct Subject {
    pub id: String,
    pub kind: &'static str,
    pub outcome: Outcome,
}

/// Targets that have the same thing to say.
pub struct Subjects(pub Vec<Subject>);

impl Subjects {
    /// Their ids, or their number if they are many.
    pub fn name(&self) -> String {
        match self.0.len() {
            count if count > MAX_IDS_IN_FRONT => format!("{count} targets"),
            _ => self.ids(", "),
        }
    }

    fn ids(&self, separator: &str) -> String {
        join(self.0.iter().map(|subject| &subject.id), separator)
    }

    /// The text, with every id.
    pub fn with(&self, text: &str) -> String {
        let are_many = self.0.len() > MAX_IDS_IN_FRONT;
        let ids = if are_many { format!("\n  targets: {}", self.ids(", ")) } else { String::new() };
        format!("{}: {text}{ids}", self.name())
    }

    /// The fields `id`, `kind` and `outcome` of a line in the JSON format.
    pub fn fields(&self) -> [String; 3] {
        let kinds = BTreeSet::from_iter(self.0.iter().map(|subject| subject.kind));
        let outcomes = BTreeSet::from_iter(self.0.iter().map(|it| <&str>::from(it.outcome)));
        [self.ids(","), join(kinds, ","), join(outcomes, ",")]
    }

    pub fn log(&self, level: Level, text: &str) {
        let ([id, kind, outcome], text) = (self.fields(), self.with(text));
        match level {
            Level::ERROR => error!(id, kind, outcome, "{text}"),
            Level::WARN => warn!(id, kind, outcome, "{text}"),
            _ => info!(id, kind, outcome, "{text}"),
        }
    }
}

/// The lines that are being held back.
#[derive(Default)]
pub struct Journal {
    lines: RefCell<Vec<((Level, String), Subject)>>,
    has_lines: Notify,
}

impl Journal {
    pub fn add(&self, subject: Subject, level: Level, text: String) {
        self.lines.borrow_mut().push(((level, text), subject));
        self.has_lines.notify_one();
    }

    pub fn flush(&self) {
        for ((level, text), subjects) in grouped(self.lines.take()) {
            Subjects(subjects).log(level, &text);
        }
    }

    pub async fn keep_flushing(&self) -> Infallible {
        loop {
            self.has_lines.notified().await;
            tokio::time::sleep(DELAY).await;
            self.flush();
        }
    }
}
