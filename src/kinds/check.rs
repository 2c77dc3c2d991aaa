//! Checks a target's keys while the config is read, before any request. This file has what a kind
//! is given (`Context`), what it returns (`Checked`), and the rules that kinds share.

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
    /// The keys that ask for a change. The `wait` command ignores them.
    const DESIRED: &[&str];

    /// Checks the rules that span several keys.
    fn check(&mut self, context: &Context) -> Result<Checked, Mistake>;
}

/// What the rest of the run must know of a target whose keys are right.
#[derive(Default)]
pub struct Checked {
    pub output_keys: Vec<&'static str>,
    /// The resource that the target may write to, in the config's words.
    pub resource: Option<String>,
    pub demand: Demand,
    /// Whether the target finds its resource by name alone.
    pub ignores_cluster: bool,
    /// Whether the target needs the runner's address.
    pub uses_self: bool,
    /// The target is checked only after the targets of these kinds have changed its cluster.
    pub follows: &'static [&'static str],
}

impl Checked {
    pub fn with_outputs<T>(outputs: &[(&'static str, T)]) -> Self {
        Self { output_keys: outputs.iter().map(|(key, _)| *key).collect(), ..Self::default() }
    }

    /// The target's demand, with the runner's `own` address in place of `self` once that is known.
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

/// Refuses a Service name with dots, which is probably a DNS name such as `web.shop.svc`.
pub fn require_service_name(service: &ObjectName) -> Result<(), Mistake> {
    let (_, name) = service.parts();
    let what = "a Service's name, which has no dots; write namespace/name";
    require(!name.contains('.'), "service", is_not(name, what))
}

impl Context<'_> {
    /// The keys that every kind of target takes. They are read before the kind's own keys.
    pub const COMMON_KEYS: [&'static str; 4] = ["project", "cluster", "location", "if_missing"];

    pub fn require_cluster(&self, key: &'static str, what: &str) -> Result<(), Mistake> {
        let cluster = self.spelling.any_of("cluster", " or LATCH_CLUSTER");
        let message = format!("{what} needs a cluster; set {cluster}");
        require(self.place.cluster.is_some(), key, message)
    }

    /// Warns if one of these lists comes from a variable that is unset. The target would change
    /// nothing, and still succeed.
    pub fn warn_if_unset(&self, dotted_keys: &[&str]) {
        for path in dotted_keys {
            let node = path.split('.').try_fold(self.keys, Node::get);
            if node.is_some_and(Node::is_unset) {
                tracing::warn!("{}: `{path}` expands to nothing, and is ignored", self.id);
            }
        }
    }

    /// Refuses `if_missing: skip` together with a key that grants, adds or waits, if that
    /// `is_given`.
    pub fn forbid_skip(&self, key: &'static str, is_given: bool) -> Result<(), Mistake> {
        let skip = self.spelling.spell("if_missing: skip");
        let message = format!(
            "{skip} is for cleaning up, and cannot go with `{key}`: a typo would pass for success. \
             Remove one of them"
        );
        require(!(self.skips_missing && is_given), key, message)
    }
}
