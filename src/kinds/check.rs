//! Checking a target's keys: what a kind is given, what it returns, and rules that kinds share.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::kinds::demand::Demand;
use crate::values::address::Address;
use crate::values::job::Step;
use crate::values::names::ObjectName;
use crate::values::parse::is_not;
use crate::values::scope::Place;
use crate::values::variables::Spelling;
use crate::yaml::node::{ConfigError, Node};

/// A target's keys, as they are written.
pub trait Keys: DeserializeOwned + JsonSchema {
    /// Those that ask for a change. `wait` ignores them.
    const DESIRED: &[&str];

    /// Checks the rules that span several keys.
    fn check(&mut self, context: &Context) -> Result<Checked, Mistake>;
}

/// What the rest of the run must know of a target whose keys are right.
#[derive(Default)]
pub struct Checked {
    pub output_keys: Vec<&'static str>,
    /// What it may write to, in the config's words.
    pub resource: Option<String>,
    pub demand: Demand,
    /// Whether it finds its resource by name alone.
    pub ignores_cluster: bool,
    /// Whether it needs the runner's address.
    pub uses_self: bool,
    /// The kinds whose targets on its cluster must have made their changes before it is checked.
    pub follows: &'static [&'static str],
}

impl Checked {
    pub fn with_outputs<T>(outputs: &[(&'static str, T)]) -> Self {
        Self { output_keys: outputs.iter().map(|(key, _)| *key).collect(), ..Self::default() }
    }

    /// Its demand, with the runner's `own` address in place of `self` once that is known.
    pub fn demand_at(&self, own: Option<Ipv4Addr>) -> Demand {
        let mut demand = self.demand.clone();
        if let Some(own) = own.filter(|_| self.uses_self) {
            demand.rename(&Address::Own.to_string(), &Ipv4Net::from(own).to_string());
        }
        demand
    }
}

pub struct Context<'a> {
    pub id: &'a str,
    pub place: &'a Place,
    pub keys: &'a Node,
    /// Under `wait`, the keys that it ignores. Otherwise `None`.
    pub ignored: Option<&'a Node>,
    pub skips_missing: bool,
    pub spelling: Spelling,
    pub step: Option<&'a Step>,
}

/// A broken rule, and the dotted key whose line shows it best.
pub struct Mistake {
    key: &'static str,
    message: String,
}

impl Mistake {
    pub fn in_keys(self, keys: &Node) -> ConfigError {
        keys.closest(self.key).error(self.message)
    }
}

pub fn require(holds: bool, key: &'static str, message: impl Into<String>) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err(Mistake { key, message: message.into() }) }
}

pub fn require_consistent(demand: &Demand, key: &'static str) -> Result<(), Mistake> {
    match demand.denied_by(demand) {
        Some(item) => require(false, key, format!("{item} is both added and removed; keep one")),
        None => Ok(()),
    }
}

/// Other objects' names may have dots. A Service's cannot, so this one is its DNS name.
pub fn require_service_name(service: &ObjectName) -> Result<(), Mistake> {
    let (_, name) = service.parts();
    let what = "a Service's name, which has no dots; write namespace/name";
    require(!name.contains('.'), "service", is_not(name, what))
}

impl Context<'_> {
    /// Any target takes these, and they are read before its own.
    pub const COMMON_KEYS: [&'static str; 4] = ["project", "cluster", "location", "if_missing"];

    pub fn require_cluster(&self, key: &'static str, what: &str) -> Result<(), Mistake> {
        let cluster = self.spelling.any_of("cluster", " or LATCH_CLUSTER");
        let message = format!("{what} needs a cluster; set {cluster}");
        require(self.place.cluster.is_some(), key, message)
    }

    /// For the lists that ask for a change: one that expands to nothing passes for success.
    pub fn warn_if_unset(&self, dotted_keys: &[&str]) {
        for path in dotted_keys {
            let node = path.split('.').try_fold(self.keys, Node::get);
            if node.is_some_and(Node::is_unset) {
                tracing::warn!("{}: `{path}` expands to nothing, and is ignored", self.id);
            }
        }
    }

    /// For a key that grants, adds or waits, if it `is_given`.
    pub fn forbid_skip(&self, key: &'static str, is_given: bool) -> Result<(), Mistake> {
        let skip = self.spelling.spell("if_missing: skip");
        let message = format!(
            "{skip} is for cleaning up, and cannot go with `{key}`: a typo would pass for success. \
             Remove one of them"
        );
        require(!(self.skips_missing && is_given), key, message)
    }
}
