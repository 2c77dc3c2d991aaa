//! The keys of an `authorized_networks` target, and of the entries that it lists.

use std::collections::HashSet;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::expiry;
use crate::kinds::check::{Checked, Context, Keys, Mistake, require, require_consistent};
use crate::kinds::cluster::setting;
use crate::kinds::demand::Demand;
use crate::kinds::kind::Kind;
use crate::values::address::Address;
use crate::values::job::{self, Step};
use crate::values::names::Period;
use crate::values::parse::from_text;
use crate::values::variables::Spelling;
use crate::yaml::shorthand::{Shorthand, TextOrMap};

pub const SETTING: &str = "authorized networks";
pub const GOOGLE_CLOUD_ACCESS: &str = "google_cloud_access";
const ONE_HOUR: Duration = Duration::from_secs(3600);

/// The ranges that may reach a cluster's control plane.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "keys such as `add`")]
pub struct AuthorizedNetworksSettings {
    /// The entries to admit: IPv4 addresses, ranges without host bits, `self`, or maps of `cidr`,
    /// `name` and `expires_after`.
    pub add: Vec<TextOrMap<Entry>>,
    /// Ranges to remove, whoever added them. An emptied list stays on.
    pub remove: Vec<Address>,
    /// Entries, as under `add`, to remove only if they have an expiry and the same name.
    pub release: Vec<TextOrMap<Entry>>,
    /// Turn the list on, or turn it off and discard its entries. Absent: left alone.
    pub enabled: Option<bool>,
    /// Also admit the public addresses of every Google Cloud customer. Absent: left alone, but
    /// turning the list on ends that access.
    pub google_cloud_access: Option<bool>,
    /// True under the `wait` command. Having no keys is not enough to make a target read-only,
    /// because it would still remove expired entries.
    #[serde(skip)]
    pub is_read_only: bool,
    #[serde(skip)]
    pub skips_missing: bool,
    #[serde(skip)]
    pub spelling: Spelling,
    #[serde(skip)]
    pub step: Option<Step>,
}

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
    /// How long the entry lasts, or `None` if it is permanent.
    pub fn lifetime(&self) -> Option<Duration> {
        match (self.expires_after, self.cidr) {
            (Some(Lifetime::For(period)), _) => Some(period.0),
            // A hosted runner's address soon goes to somebody else, so `self` expires by default.
            (None, Address::Own) => Some(ONE_HOUR),
            _ => None,
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref().filter(|name| !name.is_empty())
    }
}

impl Shorthand for Entry {
    const EXPECTING: &str = "a range, or {cidr, name, expires_after}";
    const KEYS: &[&str] = &["cidr", "name", "expires_after"];

    fn of_text(text: &str) -> Result<Self, String> {
        Ok(Self { cidr: text.parse()?, name: None, expires_after: None })
    }
}

impl AuthorizedNetworksSettings {
    pub fn additions(&self) -> impl Iterator<Item = &Entry> {
        self.add.iter().map(|addition| &addition.0)
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.additions().map(|entry| &entry.cidr).chain(self.taken_out())
    }

    /// The addresses under `remove` and `release`.
    pub fn taken_out(&self) -> impl Iterator<Item = &Address> {
        self.remove.iter().chain(self.release.iter().map(|entry| &entry.cidr))
    }

    pub fn demand(&self) -> Demand {
        let mut demand = Demand {
            wants: self.additions().map(|entry| entry.cidr.to_string()).collect(),
            rejects: self.taken_out().map(Address::to_string).collect(),
            ..Demand::default()
        };
        demand.flag("enabled", self.enabled.or((!self.add.is_empty()).then_some(true)));
        demand.flag(GOOGLE_CLOUD_ACCESS, self.google_cloud_access);
        demand
    }

    fn check_additions(&self) -> Result<(), Mistake> {
        let mut seen = HashSet::new();
        for entry in self.additions() {
            let (range, name) = (entry.cidr.to_string(), entry.name().unwrap_or_default());
            let is_new = seen.insert(range.clone());
            require(is_new, "add", format!("{range} is added twice; keep one"))?;
            let lasts = entry.lifetime().is_none_or(|lifetime| lifetime.as_secs() > 0);
            require(lasts, "add", "`expires_after` must be at least 1s")?;
            let advice = "this `name` would read as an expiry; use `expires_after`";
            require(expiry::parse(name).is_none(), "add", advice)?;
            let advice = "this `name` would read as a job's tag; start it with another word";
            require(job::split_tag(name).is_none(), "add", advice)?;
            require(!name.contains(char::is_control), "add", "a `name` must be one line of text")?;
        }
        Ok(())
    }
}

impl Keys for AuthorizedNetworksSettings {
    const DESIRED: &[&str] = &["add", "remove", "release", "enabled", "google_cloud_access"];

    fn check(&mut self, context: &Context) -> Result<Checked, Mistake> {
        self.is_read_only = context.ignored.is_some();
        self.skips_missing = context.skips_missing;
        self.spelling = context.spelling;
        self.step = context.step.cloned();
        context.warn_if_unset(&["add", "remove", "release"]);
        context.require_cluster("", "an authorized_networks target")?;
        context.forbid_skip("add", !self.add.is_empty())?;
        context.forbid_skip("enabled", self.enabled == Some(true))?;
        context.forbid_skip("google_cloud_access", self.google_cloud_access == Some(true))?;
        let needs_the_list = [
            ("add", !self.add.is_empty()),
            ("google_cloud_access", self.google_cloud_access.is_some()),
        ];
        for (key, is_given) in needs_the_list {
            let advice = format!("`{key}` has no effect with `enabled: false`; remove one");
            require(self.enabled != Some(false) || !is_given, "enabled", advice)?;
        }
        self.check_additions()?;
        require_consistent(&self.demand(), "add")?;

        let (resource, demand) = (setting::in_config(SETTING, context.place), self.demand());
        let uses_self = self.addresses().any(|address| *address == Address::Own);
        Ok(Checked { resource, demand, uses_self, ..Checked::with_outputs(Self::OUTPUTS) })
    }
}
