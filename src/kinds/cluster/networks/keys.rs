//! The keys of an `authorized_networks` target.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::entry::{Entry, Listed};
use super::expiry;
use crate::kinds::check::{Context, Mistake, require, require_consistent};
use crate::kinds::demand::Demand;
use crate::values::address::Address;
use crate::values::job::{self, Step};
use crate::values::variables::Spelling;

pub const GOOGLE_CLOUD_ACCESS: &str = "google_cloud_access";

/// The ranges that may reach a cluster's control plane.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "keys such as `add`")]
pub struct AuthorizedNetworksSettings {
    /// The entries to admit: IPv4 addresses, ranges without host bits, `self`, or maps of `cidr`,
    /// `name` and `expires_after`.
    pub add: Vec<Listed>,
    /// Ranges to remove, whoever added them. An emptied list stays on.
    pub remove: Vec<Address>,
    /// Entries, as under `add`, to remove only if they have an expiry and the same name.
    pub release: Vec<Listed>,
    /// Turn the list on, or turn it off and discard its entries. Absent: left alone.
    pub enabled: Option<bool>,
    /// Also admit the public addresses of every Google Cloud customer. Absent: left alone, but
    /// turning the list on ends that access.
    pub google_cloud_access: Option<bool>,
    /// Set by `wait`, since even an empty target prunes.
    #[serde(skip)]
    pub is_read_only: bool,
    #[serde(skip)]
    pub skips_missing: bool,
    #[serde(skip)]
    pub spelling: Spelling,
    #[serde(skip)]
    pub step: Option<Step>,
}

impl AuthorizedNetworksSettings {
    pub fn additions(&self) -> impl Iterator<Item = &Entry> {
        self.add.iter().map(|addition| &addition.0)
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.additions().map(|entry| &entry.cidr).chain(self.taken_out())
    }

    /// Those under `remove` and `release`.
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
            require(
                seen.insert(range.clone()),
                "add",
                format!("{range} is added twice; keep one"),
            )?;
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

    pub fn check_rules(&mut self, context: &Context) -> Result<(), Mistake> {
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
        require_consistent(&self.demand(), "add")
    }
}
