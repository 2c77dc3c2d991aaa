//! The entries that an `authorized_networks` target lists.

use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::address::Address;
use crate::values::names::Period;
use crate::values::parse::from_text;
use crate::yaml::shorthand::{Shorthand, TextOrMap};

const ONE_HOUR: Duration = Duration::from_secs(3600);

#[derive(Deserialize, JsonSchema)]
pub struct Entry {
    /// An IPv4 address or range, or `self` for the runner's own address.
    pub cidr: Address,
    /// The entry's display name.
    name: Option<String>,
    /// How long the entry should last, such as 1h, or `never`. Default: 1h for `self`, else never.
    expires_after: Option<Lifetime>,
}

#[derive(Clone, Copy)]
pub enum Lifetime {
    Never,
    For(Period),
}

impl FromStr for Lifetime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("never") {
            Ok(Self::Never)
        } else {
            text.parse().map(Self::For)
        }
    }
}

from_text!(Lifetime);

impl Entry {
    /// `None`: it is permanent.
    pub fn lifetime(&self) -> Option<Duration> {
        match (self.expires_after, self.cidr) {
            (Some(Lifetime::For(period)), _) => Some(period.0),
            // A runner's address is somebody else's tomorrow.
            (None, Address::Own) => Some(ONE_HOUR),
            _ => None,
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.is_empty())
    }
}

/// An `Entry`, or just its address.
pub type Listed = TextOrMap<Entry>;

impl Shorthand for Entry {
    const EXPECTING: &str = "a range, or {cidr, name, expires_after}";
    const KEYS: &[&str] = &["cidr", "name", "expires_after"];

    fn of_text(text: &str) -> Result<Self, String> {
        Ok(Self { cidr: text.parse()?, name: None, expires_after: None })
    }
}
