//! The entries that an `authorized_networks` target lists.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::address::Address;
use crate::values::names::Period;
use crate::yaml::shorthand::{Shorthand, TextOrMap};

#[derive(Deserialize, JsonSchema)]
pub struct Entry {
    /// An IPv4 address or range, or `self` for the runner's own address.
    pub cidr: Address,
    /// The entry's display name.
    pub name: Option<String>,
    /// How long the entry should last, such as 1h. Absent: for good, but 1h for `self`.
    pub expires_after: Option<Period>,
}

/// An `Entry`, or just its address.
pub type Addition = TextOrMap<Entry>;

impl Shorthand for Entry {
    const EXPECTING: &str = "a range, or {cidr, name, expires_after}";
    const KEYS: &[&str] = &["cidr", "name", "expires_after"];

    fn of_text(text: &str) -> Result<Self, String> {
        Ok(Self { cidr: text.parse()?, name: None, expires_after: None })
    }
}
