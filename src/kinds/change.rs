//! One write, as people read it.

use std::collections::HashSet;
use std::fmt::{self, Display};

use crate::values::text::list;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    pub resource: String,
    pub switches: Vec<Switch>,
    /// The resource's list: of members, ranges or tags.
    pub before: Vec<String>,
    pub after: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Switch {
    pub name: &'static str,
    pub before: bool,
    pub after: bool,
}

impl Diff {
    /// Every line, marked `~`, `-`, `+` or with a space.
    pub fn lines(&self) -> Vec<(char, String)> {
        let mut lines = Vec::new();
        for Switch { name, before, after } in &self.switches {
            if before == after {
                lines.push((' ', format!("{name}: {before}")));
            } else {
                lines.push(('~', format!("{name}: {before} → {after}")));
            }
        }
        let before: HashSet<_> = self.before.iter().collect();
        let after: HashSet<_> = self.after.iter().collect();
        for item in &self.before {
            lines.push((if after.contains(item) { ' ' } else { '-' }, item.clone()));
        }
        for item in self.after.iter().filter(|item| !before.contains(item)) {
            lines.push(('+', item.clone()));
        }
        lines
    }

    /// Only what changes, on one line.
    pub fn summary(&self) -> String {
        list(self.lines().into_iter().filter_map(|(mark, line)| match mark {
            ' ' => None,
            '~' => Some(line),
            _ => Some(format!("{mark}{line}")),
        }))
    }
}

impl Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.resource, self.summary())
    }
}
