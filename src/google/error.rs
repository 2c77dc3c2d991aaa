//! The error of any request. `http::classify` gives it a `Class`, from which `engine::retry`
//! decides whether to try again.

use std::fmt::{self, Display};

use crate::values::text::shorten;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// The resource is not there. Callers that expect this turn it into a wait.
    NotFound,
    /// A temporary failure that changed nothing: the resource is busy, the server is unreachable,
    /// or a listing is incomplete.
    Busy,
    /// As `Busy`, but for every caller of that API.
    RateLimited,
    /// No usable reply, so a write may or may not have been made.
    Broken,
    /// Somebody else wrote first.
    Conflict,
    /// The resource has been replaced, changed or deleted since it was selected.
    Outdated,
    /// Something made a moment ago may not be visible yet.
    Propagating,
    /// The resource's state forbids the request, and the message does not say whether that will
    /// last.
    Precondition,
    Denied,
    Unauthenticated,
    /// The server's certificate does not verify, so nothing was sent.
    Untrusted,
    Fatal,
}

impl Class {
    /// Whether the error is temporary, so that the same request may succeed in a moment.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::Busy | Self::RateLimited | Self::Broken)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub struct ApiError {
    pub class: Class,
    /// What was tried, worded to follow "could not".
    pub action: String,
    pub reason: String,
    pub advice: Option<String>,
    /// Under `RateLimited`, the API whose limit it is.
    pub api: Option<Box<str>>,
}

pub type Result<T> = std::result::Result<T, ApiError>;

impl ApiError {
    pub fn new(class: Class, action: impl Into<String>, reason: impl Display) -> Self {
        let reason = shorten(&reason.to_string(), 1500);
        Self { class, action: action.into(), reason, advice: None, api: None }
    }

    pub fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    /// What went wrong, without the advice.
    pub fn cause(&self) -> String {
        format!("could not {}: {}", self.action, self.reason)
    }

    /// True for a denial that a role would fix. It has no advice yet, because only the caller knows
    /// which permission is missing.
    pub fn lacks_a_role(&self) -> bool {
        self.class == Class::Denied && self.advice.is_none()
    }
}

impl Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause())?;
        match &self.advice {
            Some(advice) => write!(f, ". {advice}"),
            None => Ok(()),
        }
    }
}

/// Turns "not found" into `None`.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.class == Class::NotFound => Ok(None),
        other => other.map(Some),
    }
}
