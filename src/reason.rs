//! Why a target cannot go on, yet or at all.

use std::fmt::{self, Display};

use crate::google::error::{ApiError, Class};
use crate::values::text::join;

/// Why a look ended short of the goal.
#[derive(Clone, Debug)]
pub enum Reason {
    /// Not yet, or not proven. Holds what was seen.
    Wait(String),
    /// Shown not to be there. It is waited for, unless the target has `if_missing: skip`.
    Absent {
        /// What is missing, in words that stay the same for as long as it is.
        missing: String,
        hints: Vec<String>,
        /// Whether a hint suggests a typo.
        has_near_miss: bool,
    },
    /// Its cluster is being deleted. It fails, unless the target has `if_missing: skip`.
    Deleting(String),
    /// Not as asked, in a way that no run will mend. To `plan` it is drift.
    Unmet(String),
    /// Never, or not safely. Holds the reason and the next step.
    Refuse(String),
    Api(ApiError),
}

impl From<ApiError> for Reason {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent { missing, hints, .. } => {
                f.write_str(&join([missing].into_iter().chain(hints), "; "))
            }
            Self::Wait(reason)
            | Self::Deleting(reason)
            | Self::Unmet(reason)
            | Self::Refuse(reason) => f.write_str(reason),
            Self::Api(error) => error.fmt(f),
        }
    }
}

impl Reason {
    pub fn absent(missing: String) -> Self {
        Self::Absent { missing, hints: Vec::new(), has_near_miss: false }
    }

    pub fn is_not_yet(&self) -> bool {
        matches!(self, Self::Wait(_) | Self::Absent { .. })
    }

    /// Whether the target is likely to look again.
    pub fn may_pass(&self) -> bool {
        self.gravity() <= 2
    }

    /// Adds to the reason of a "not yet".
    pub fn explained(mut self, explanations: impl IntoIterator<Item = String>) -> Self {
        match &mut self {
            Self::Wait(reason) => {
                reason.extend(explanations.into_iter().map(|it| format!("; {it}")))
            }
            Self::Absent { hints, .. } => hints.extend(explanations),
            Self::Deleting(_) | Self::Unmet(_) | Self::Refuse(_) | Self::Api(_) => {}
        }
        self
    }

    /// Adds what is there instead, and may have been meant.
    pub fn near(mut self, near_miss: Option<String>) -> Self {
        if let Self::Absent { has_near_miss, .. } = &mut self {
            *has_near_miss |= near_miss.is_some();
        }
        self.explained(near_miss)
    }

    fn gravity(&self) -> u8 {
        match self {
            Self::Wait(_) | Self::Absent { .. } => 0,
            Self::Api(error) => match error.class {
                Class::Busy | Class::Broken | Class::Conflict => 1,
                Class::Propagating | Class::Precondition => 1,
                Class::RateLimited | Class::Outdated => 2,
                Class::Denied => 3,
                Class::NotFound | Class::Unauthenticated | Class::Fatal => 4,
            },
            Self::Deleting(_) | Self::Unmet(_) | Self::Refuse(_) => 4,
        }
    }
}

/// Joins two reads. The graver stop wins, so that a denial is never waited out behind a "not yet".
pub fn both<A, B>(
    a: Result<A, impl Into<Reason>>,
    b: Result<B, impl Into<Reason>>,
) -> Result<(A, B), Reason> {
    match (a.map_err(Into::into), b.map_err(Into::into)) {
        (Err(a), Err(b)) => Err(if b.gravity() > a.gravity() { b } else { a }),
        (a, b) => Ok((a?, b?)),
    }
}

/// Joins checks. As in `both`, the gravest stop wins, but every reason to wait is kept, once.
pub fn every(checks: impl IntoIterator<Item = Result<(), Reason>>) -> Result<(), Reason> {
    let mut so_far: Result<(), Reason> = Ok(());
    for check in checks {
        so_far = match (so_far, check) {
            (Err(stop), Err(Reason::Wait(why))) if stop.is_not_yet() => {
                let said = stop.to_string();
                let news =
                    why.split("; ").filter(|clause| said.split("; ").all(|it| it != *clause));
                Err(stop.explained(news.map(str::to_owned)))
            }
            (so_far, check) => both(so_far, check).map(drop),
        };
    }
    so_far
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_that_two_waits_share_is_given_once() {
        let waits = ["no certificate; be patient", "no answer; be patient", "no Pod"];
        let stop = every(waits.map(|why| Err(Reason::Wait(why.to_owned())))).unwrap_err();
        assert_eq!(stop.to_string(), "no certificate; be patient; no answer; no Pod");
    }
}
