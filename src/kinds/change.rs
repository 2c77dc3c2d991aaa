//! One target's change to one resource, as a value that each output format can show.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::{self, Display};

use crate::values::text::{grouped, list};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    pub resource: String,
    pub switches: Vec<Switch>,
    pub removed: Vec<Item>,
    pub added: Vec<Item>,
    /// How many items of the resource's list stay.
    pub kept: usize,
    /// The list before the change, shortened for a message.
    pub stored: Option<String>,
    /// Set if the resource is an app's IAP policy.
    pub admission: Option<Box<Admission>>,
}

/// What a change to an IAP policy means for people.
#[derive(Clone, Debug, PartialEq)]
pub struct Admission {
    pub app: String,
    /// Set if the change is only about a binding with a condition or another role.
    pub binding: Option<String>,
    pub granted: Vec<String>,
    pub revoked: Vec<String>,
}

/// What a change does to a member, an item or a switch. A result names them in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verb {
    Revoke,
    Grant,
    TurnOff,
    TurnOn,
    Remove,
    Add,
}

#[derive(Clone, Copy)]
pub enum Tense {
    Made,
    Due,
}

impl Verb {
    fn words(self, tense: Tense) -> &'static str {
        let (made, due) = match self {
            Self::Revoke => ("revoked", "would revoke"),
            Self::Grant => ("granted", "would grant"),
            Self::TurnOff => ("turned off", "would turn off"),
            Self::TurnOn => ("turned on", "would turn on"),
            Self::Remove => ("removed", "would remove"),
            Self::Add => ("added", "would add"),
        };
        match tense {
            Tense::Made => made,
            Tense::Due => due,
        }
    }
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
        Self { resource, removed, added, kept, stored, ..Self::default() }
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

    /// What the change does, as verbs and their objects.
    fn deeds(&self) -> Vec<(Verb, String)> {
        if let Some(Admission { granted, revoked, .. }) = self.admission.as_deref() {
            let revoked = revoked.iter().map(|member| (Verb::Revoke, member.clone()));
            return revoked.chain(granted.iter().map(|it| (Verb::Grant, it.clone()))).collect();
        }
        let flipped = self.switches.iter().filter(|switch| switch.before != switch.after);
        let flip = |Switch { name, after, .. }: &Switch| {
            // This key turns the resource itself on.
            let object = if *name == "enabled" { &*self.resource } else { name };
            (if *after { Verb::TurnOn } else { Verb::TurnOff }, object.to_owned())
        };
        flipped
            .map(flip)
            .chain(self.removed.iter().map(|item| (Verb::Remove, item.to_string())))
            .chain(self.added.iter().map(|item| (Verb::Add, item.to_string())))
            .collect()
    }

    /// What changes, on one line.
    pub fn summary(&self) -> String {
        list(self.lines().map(|(mark, line)| match mark {
            '~' => line,
            _ => format!("{mark}{line}"),
        }))
    }
}

/// Puts one target's changes into clauses, such as "revoked user:ana@example.com from 2 apps: a/b,
/// c/d". The clauses name apps, but no other resources.
pub fn in_words(changes: &[Change], tense: Tense) -> Vec<String> {
    let mut apps_by_deed: BTreeMap<(Verb, String), BTreeSet<&str>> = BTreeMap::new();
    for change in changes {
        let app = change.admission.as_ref().map(|admission| admission.app.as_str());
        for deed in change.deeds() {
            apps_by_deed.entry(deed).or_default().extend(app);
        }
    }
    let binding = changes.iter().find_map(|change| change.admission.as_ref()?.binding.as_ref());
    let binding = binding.map(|binding| format!(", as {binding}")).unwrap_or_default();
    let clause = |((verb, apps), objects): ((Verb, BTreeSet<&str>), Vec<String>)| {
        let deed = format!("{} {}", verb.words(tense), list(objects));
        match verb {
            Verb::Revoke => format!("{deed} from {}{binding}", name_apps(&apps)),
            Verb::Grant => format!("{deed} access to {}{binding}", name_apps(&apps)),
            _ => deed,
        }
    };
    let deeds = apps_by_deed.into_iter().map(|((verb, object), apps)| ((verb, apps), object));
    grouped(deeds).into_iter().map(clause).collect()
}

/// One app's name, or the number of several and their names.
pub fn name_apps(apps: &BTreeSet<impl Display>) -> String {
    match apps.len() {
        1 => list(apps),
        count => format!("{count} apps: {}", list(apps)),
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
