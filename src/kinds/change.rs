//! One target's change to one resource, as a value that each output format can show.

use std::collections::HashSet;
use std::fmt::{self, Display};

use crate::values::text::list;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    pub resource: String,
    pub switches: Vec<Switch>,
    pub removed: Vec<Item>,
    pub added: Vec<Item>,
    /// How many items of the resource's list stay.
    pub kept: usize,
    /// The start of that list before the change, for a message.
    pub stored: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Switch {
    pub name: &'static str,
    pub before: bool,
    pub after: bool,
}

/// A member, a range or a tag.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Item {
    pub value: String,
    /// What follows the value when it is shown, such as a range's name.
    pub label: Option<String>,
}

impl Item {
    pub fn plain(value: &str) -> Self {
        Self { value: value.to_owned(), label: None }
    }
}

impl Change {
    pub fn of_switches(resource: String, switches: Vec<Switch>) -> Self {
        Self { resource, switches, ..Self::default() }
    }

    pub fn of_list(resource: String, before: &[Item], after: &[Item]) -> Self {
        let without = |all: &[Item], others: &[Item]| {
            let others: HashSet<&Item> = others.iter().collect();
            Vec::from_iter(all.iter().filter(|item| !others.contains(item)).cloned())
        };
        let (removed, added) = (without(before, after), without(after, before));
        let (kept, stored) = (before.len() - removed.len(), before.first().map(|_| list(before)));
        Self { resource, switches: Vec::new(), removed, added, kept, stored }
    }

    /// Each thing that changes, marked `~`, `-` or `+`.
    pub fn lines(&self) -> impl Iterator<Item = (char, String)> {
        let flipped = self.switches.iter().filter(|switch| switch.before != switch.after);
        flipped
            .map(|Switch { name, before, after }| ('~', format!("{name}: {before} → {after}")))
            .chain(self.removed.iter().map(|item| ('-', item.to_string())))
            .chain(self.added.iter().map(|item| ('+', item.to_string())))
    }

    /// How many switches and items stay as they are.
    pub fn unchanged(&self) -> usize {
        self.kept + self.switches.iter().filter(|switch| switch.before == switch.after).count()
    }

    /// What changes, on one line.
    pub fn summary(&self) -> String {
        list(self.lines().map(|(mark, line)| match mark {
            '~' => line,
            _ => format!("{mark}{line}"),
        }))
    }
}

/// The values that any of these changes took out.
pub fn removed_by(changes: &[Change]) -> impl Iterator<Item = &str> {
    changes.iter().flat_map(|change| &change.removed).map(|item| item.value.as_str())
}

impl Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.value)?;
        self.label.iter().try_for_each(|label| write!(f, " {label}"))
    }
}

impl Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.resource, self.summary())
    }
}
