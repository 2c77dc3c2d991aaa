//! Keeps tokens and keys out of the log. A `Secret` cannot be printed. Its value is also
//! remembered, so that `redact` can remove it from any text, such as a server's reply that echoes
//! it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde::Deserialize;

thread_local! {
    /// The program has one thread, so this holds every secret that it has seen.
    static KNOWN: RefCell<BTreeSet<String>> = RefCell::default();
}

/// Shorter values are not credentials, and redacting them would mangle ordinary words.
const MIN_SECRET_LENGTH: usize = 12;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(value: String) -> Self {
        hide(&value);
        Self(value)
    }
}

pub fn hide(value: &str) {
    if value.len() >= MIN_SECRET_LENGTH {
        KNOWN.with_borrow_mut(|known| known.insert(value.to_owned()));
    }
}

pub fn redact(text: &str) -> String {
    let blank = |text: String, secret: &String| text.replace(secret, "[secret]");
    // The order is reversed so that a long secret is redacted before a shorter one that it starts
    // with.
    without_logins(&KNOWN.with_borrow(|known| known.iter().rev().fold(text.to_owned(), blank)))
}

/// Blanks the `user:password@` of any URL, which a message may quote from the config.
fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let mut blanked = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let authority = part.split(['/', ' ']).next().unwrap_or_default();
        match authority.rfind('@') {
            Some(at) => blanked.extend(["://[secret]", &part[at..]]),
            None => blanked.extend(["://", part]),
        }
    }
    blanked
}
