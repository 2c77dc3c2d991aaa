//! Why a target cannot go on, either for now or for good.
//!
//! The inventory and the kinds return a `Reason` as their error. The engine decides from its `Sort`
//! alone whether to wait, retry or fail (`engine/retry.rs`). Each output format decides how to show
//! the cause, the details and the hints.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::rc::Rc;

use crate::google::error::{ApiError, Class};
use crate::values::text::one_line;

/// A message about many resources names this many causes, and counts the rest.
const MAX_CAUSES: usize = 5;

#[derive(Clone, Debug)]
pub struct Reason {
    pub sort: Sort,
    /// One clause. It must not change while the situation is the same, because a waiting target
    /// logs its reason again whenever the text changes.
    pub cause: String,
    /// What else was seen.
    pub details: Vec<String>,
    /// What the user can do about it.
    pub hints: Vec<String>,
    /// Shell commands that the user can paste.
    pub commands: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Sort {
    /// The resource is not ready yet, or is not yet proven to be the right one.
    NotYet,
    /// The resource is proven not to exist. The target waits for it, unless the target has
    /// `if_missing: skip`.
    Absent { may_be_a_typo: bool },
    /// The cluster is being deleted. The target fails, unless it has `if_missing: skip`.
    Deleting,
    /// What the target asks for means nothing on this cluster.
    NotApplicable,
    /// The resource is not as asked, and gke-latch cannot change that. `apply` fails, and `plan`
    /// reports drift.
    Unmet,
    /// What the target asks for cannot be done, or cannot be done safely.
    Refused,
    /// A request failed.
    Error(Rc<ApiError>),
}

impl From<ApiError> for Reason {
    fn from(error: ApiError) -> Self {
        let (cause, hints) = (error.cause(), Vec::from_iter(error.advice.clone()));
        Self { hints, ..Self::new(Sort::Error(Rc::new(error)), cause) }
    }
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.details.iter().try_for_each(|detail| write!(f, "; {detail}"))?;
        let separator = if self.is_not_yet() { ';' } else { '.' };
        self.hints.iter().try_for_each(|hint| write!(f, "{separator} {hint}"))
    }
}

impl Reason {
    pub fn new(sort: Sort, cause: impl Into<String>) -> Self {
        let (details, hints, commands) = Default::default();
        Self { sort, cause: cause.into(), details, hints, commands }
    }

    pub fn not_yet(cause: impl Into<String>) -> Self {
        Self::new(Sort::NotYet, cause)
    }

    pub fn absent(cause: impl Into<String>) -> Self {
        Self::new(Sort::Absent { may_be_a_typo: false }, cause)
    }

    pub fn unmet(cause: impl Into<String>) -> Self {
        Self::new(Sort::Unmet, cause)
    }

    pub fn refused(cause: impl Into<String>) -> Self {
        Self::new(Sort::Refused, cause)
    }

    /// A direct read contradicts what was found earlier, so the target must select again.
    pub fn outdated(what: impl Display, why: &str) -> Self {
        ApiError::new(Class::Outdated, format!("confirm {what}"), why).into()
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        add_once(&mut self.details, detail.into());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        add_once(&mut self.hints, hint.into());
        self
    }

    /// Adds hints, but only to a reason for waiting. Any other reason explains itself.
    pub fn explained(self, hints: impl IntoIterator<Item = String>) -> Self {
        if self.is_not_yet() { hints.into_iter().fold(self, Self::hint) } else { self }
    }

    /// Adds a hint about a similar name that does exist, and marks an absence as a possible typo.
    pub fn near(mut self, near_miss: Option<String>) -> Self {
        if let Sort::Absent { may_be_a_typo } = &mut self.sort {
            *may_be_a_typo |= near_miss.is_some();
        }
        self.explained(near_miss)
    }

    /// Adds all that another reason says, without repeating a detail or a hint.
    pub fn and(mut self, other: Self) -> Self {
        if other.cause != self.cause {
            self = self.detail(other.cause);
        }
        let detailed = other.details.into_iter().fold(self, Self::detail);
        other.hints.into_iter().fold(detailed, Self::hint)
    }

    /// Combines the reasons of many resources into one. Returns `None` if there are no reasons.
    pub fn of_all<'a>(reasons: impl Iterator<Item = &'a Self>) -> Option<Self> {
        let (mut causes, mut named) = (HashSet::new(), Vec::new());
        for reason in reasons {
            causes.insert(&reason.cause);
            if causes.len() <= MAX_CAUSES {
                named.push(reason.clone());
            }
        }
        let all = named.into_iter().reduce(Self::and)?;
        let more = causes.len().saturating_sub(MAX_CAUSES);
        Some(if more > 0 { all.detail(format!("and {more} more")) } else { all })
    }

    /// For the log: the cause, and then each detail, hint and command on a line of its own.
    pub fn lines(&self) -> String {
        let details = self.details.iter().map(|detail| format!("\n  {}", one_line(detail)));
        let hints = self.hints.iter().map(|hint| format!("\n  hint: {}", one_line(hint)));
        // A line that is indented this far is never wrapped, so it can be pasted.
        let commands = self.commands.iter().map(|it| format!("\n    {}", one_line(it)));
        one_line(&self.cause) + &String::from_iter(details.chain(hints).chain(commands))
    }

    pub fn is_not_yet(&self) -> bool {
        matches!(self.sort, Sort::NotYet | Sort::Absent { .. })
    }

    pub fn is_absent(&self) -> bool {
        matches!(self.sort, Sort::Absent { .. })
    }

    pub fn error(&self) -> Option<&ApiError> {
        match &self.sort {
            Sort::Error(error) => Some(error),
            _ => None,
        }
    }

    pub fn class(&self) -> Option<Class> {
        self.error().map(|error| error.class)
    }

    fn or_graver(self, other: Self) -> Self {
        if other.gravity() > self.gravity() { other } else { self }
    }

    /// How serious the reason is, from a plain wait (0) to an error that no retry will fix (4).
    fn gravity(&self) -> u8 {
        match self.class() {
            None if self.is_not_yet() => 0,
            Some(Class::Busy | Class::Broken | Class::Conflict) => 1,
            Some(Class::Propagating | Class::Precondition) => 1,
            Some(Class::RateLimited | Class::Outdated) => 2,
            Some(Class::Denied) => 3,
            _ => 4,
        }
    }
}

fn add_once(texts: &mut Vec<String>, text: String) {
    if !texts.contains(&text) {
        texts.push(text);
    }
}

/// Joins the results of two reads. If both failed, the more serious reason wins, so that a target
/// never keeps waiting while a permission is missing.
pub fn both<A, B>(
    a: Result<A, impl Into<Reason>>,
    b: Result<B, impl Into<Reason>>,
) -> Result<(A, B), Reason> {
    match (a.map_err(Into::into), b.map_err(Into::into)) {
        (Err(a), Err(b)) => Err(a.or_graver(b)),
        (a, b) => Ok((a?, b?)),
    }
}

/// Joins the results of several checks. As in `both`, the most serious reason wins. If all are
/// reasons to wait, they are combined, so that the log names every unmet wait.
pub fn every(checks: impl IntoIterator<Item = Result<(), Reason>>) -> Result<(), Reason> {
    let join = |first: Reason, next: Reason| {
        if first.is_not_yet() && next.is_not_yet() {
            first.and(next)
        } else {
            first.or_graver(next)
        }
    };
    checks.into_iter().filter_map(Result::err).reduce(join).map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_that_two_waits_share_is_given_once() {
        let waits = [
            Reason::not_yet("no certificate").hint("be patient"),
            Reason::not_yet("no answer").hint("be patient"),
            Reason::not_yet("no Pod"),
        ];
        let reason = every(waits.map(Err)).unwrap_err();
        assert_eq!(reason.to_string(), "no certificate; no answer; no Pod; be patient");
    }
}
