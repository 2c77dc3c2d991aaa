//! The simulator's true state at one moment, in the terms that the model uses.

use std::collections::BTreeSet;

use crate::case::*;

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// The clusters that exist.
    pub clusters: Vec<Cluster>,
    /// The apps of which any part exists.
    pub apps: Vec<LiveApp>,
    pub facts: BTreeSet<Fact>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LiveApp {
    /// The app as the case gives it.
    pub origin: App,
    pub number: usize,
    /// It may have been deleted.
    pub cluster: Cluster,
    pub service: Name,
    pub port: u16,
    pub sort: Sort,
    pub names_its_port: bool,
    /// The id of its backend service, if that exists and can be behind IAP.
    pub backend_id: Option<String>,
    /// The name of its NEGs, if any exists.
    pub neg_name: Option<String>,
    /// Otherwise all that is left is what the cluster's load balancers share.
    pub has_own_parts: bool,
    pub has_pods: bool,
    pub is_iap_on: bool,
    pub is_healthy: bool,
    /// It has an address and an issued certificate.
    pub has_front_end: bool,
}

/// A fact that is to hold, or to stop holding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    Add(Fact),
    Remove(Fact),
}

impl Edit {
    pub fn fact(&self) -> &Fact {
        let (Self::Add(fact) | Self::Remove(fact)) = self;
        fact
    }
}

impl std::fmt::Display for Edit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Add(fact) => write!(out, "add [{fact}]"),
            Self::Remove(fact) => write!(out, "remove [{fact}]"),
        }
    }
}

impl State {
    pub fn cluster(&self, name: Name) -> Option<&Cluster> {
        self.clusters.iter().find(|cluster| cluster.name == name)
    }

    pub fn grants_on(&self, resource: &Resource) -> Vec<Grant> {
        let facts = self.facts.iter().filter(|fact| fact.resource == *resource);
        let grants = facts.filter_map(|fact| match &fact.setting {
            Setting::Grant(grant) => Some(grant.clone()),
            _ => None,
        });
        grants.collect()
    }

    /// What turns this state's facts into those of `later`.
    pub fn edits_to(&self, later: &Self) -> Vec<Edit> {
        let added = later.facts.difference(&self.facts).cloned().map(Edit::Add);
        let removed = self.facts.difference(&later.facts).cloned().map(Edit::Remove);
        added.chain(removed).collect()
    }
}

impl LiveApp {
    pub fn policy(&self) -> Resource {
        Resource::Policy(self.number)
    }
}

impl Cluster {
    pub fn pool_names(&self) -> &'static [Name] {
        match self.pools {
            Pools::One => &["nodes"],
            Pools::Two => &["nodes", "system"],
            Pools::Unlisted => &["system"],
            Pools::Hidden => &[AUTO_CONFIG],
        }
    }

    pub fn is_deleted(&self) -> bool {
        matches!(self.presence, Presence::DeletedLongAgo | Presence::JustDeleted)
    }

    pub fn region(&self) -> Name {
        if self.name == FAR { "us-east1" } else { "europe-west1" }
    }
}
