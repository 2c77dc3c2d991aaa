//! What a target asks of a resource, in a form that shows when two targets ask opposite things. The
//! config compares demands before the run, and the engine again once the resources are known.

use std::collections::BTreeSet;

use crate::reason::Reason;

#[derive(Clone, Debug, Default)]
pub struct Demand {
    /// The parts of the resource that the demand is about, such as pools or a binding. `None` means
    /// all parts.
    pub parts: Option<BTreeSet<String>>,
    pub wants: BTreeSet<String>,
    pub rejects: BTreeSet<String>,
    /// If true, the demand rejects everything that is not in `wants`.
    pub exclusive: bool,
    /// For a binding with a condition: its role and title, and then its expression and description.
    /// Granting a member here removes that member from the same title's other versions.
    pub version: Option<(String, String)>,
}

impl Demand {
    /// Wants or rejects a boolean setting, if the config mentions it.
    pub fn flag(&mut self, name: &str, value: Option<bool>) {
        match value {
            Some(true) => self.wants.insert(name.to_owned()),
            Some(false) => self.rejects.insert(name.to_owned()),
            None => false,
        };
    }

    pub fn rename(&mut self, item: &str, new_name: &str) {
        for items in [&mut self.wants, &mut self.rejects] {
            if items.remove(item) {
                items.insert(new_name.to_owned());
            }
        }
    }

    /// Something that this demand wants and `other` rejects.
    pub fn denied_by<'a>(&'a self, other: &Demand) -> Option<&'a String> {
        if let (Some(ours), Some(theirs)) = (&self.version, &other.version)
            && ours.0 == theirs.0
            && ours.1 != theirs.1
        {
            return self.wants.iter().find(|item| other.wants.contains(*item));
        }
        if other.rejects.is_empty() && !other.exclusive {
            return None;
        }
        if let (Some(ours), Some(theirs)) = (&self.parts, &other.parts)
            && ours.is_disjoint(theirs)
        {
            return None;
        }
        self.wants.iter().find(|item| {
            other.rejects.contains(*item) || (other.exclusive && !other.wants.contains(*item))
        })
    }
}

/// The conflict, if two targets ask opposite things of `resource`. Each side is an id and a demand.
pub fn clash(resource: &str, sides: [(&str, &Demand); 2]) -> Option<Reason> {
    let [(one, its), (other, theirs)] = sides;
    let item = theirs.denied_by(its).or_else(|| its.denied_by(theirs))?;
    let cause = format!(
        "targets {one} and {other} ask opposite things of {resource}: they disagree on {item}"
    );
    Some(Reason::refused(cause).hint("Make them agree, or run one at a time with --only"))
}
