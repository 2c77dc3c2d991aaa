//! The `node_tags` kind, which edits the network tags of a cluster's nodes.
//!
//! Each ordinary node pool is one resource. Pools that GKE makes itself, under Autopilot or
//! auto-provisioning, take their tags from the cluster's auto-config, which is one more resource.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;

use super::setting;
use crate::google::api::cluster::{Cluster, NodePool};
use crate::google::api::container::ClusterOperation;
use crate::google::api::write::{ClusterUpdate, Write};
use crate::inventory::clusters;
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::kinds::change::{Change, Item, removed_by};
use crate::kinds::check::{Checked, Context, Keys, Mistake, require, require_consistent};
use crate::kinds::demand::Demand;
use crate::kinds::kind::{Decision, Kind, Output, Reading, Selection, Wishes};
use crate::reason::Reason;
use crate::values::names::{Name, Tag};
use crate::values::text::{is_near, join, list};
use crate::yaml::node::Node;

/// A VM takes 64 tags, and GKE gives each node one of its own.
const MAX_TAGS: usize = 63;
/// GKE reports a tag update as an upgrade. One that has run for longer than this is a real upgrade,
/// which can take hours, so a target with nothing to change does not wait for it.
const LONGEST_TAG_UPDATE: SignedDuration = SignedDuration::from_mins(5);
/// A cluster counts as new for this long, in which Terraform may still replace its default pool.
const YOUNG_CLUSTER: SignedDuration = SignedDuration::from_mins(30);

/// Network tags on a cluster's nodes, changed in place.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "keys such as `add`")]
pub struct NodeTagsSettings {
    /// Tags to add.
    add: Vec<Tag>,
    /// Tags to remove.
    remove: Vec<Tag>,
    /// The node pools to change. Default: all, Autopilot and auto-provisioned ones included.
    pools: Option<Vec<Name>>,
    #[serde(skip)]
    skips_missing: bool,
}

pub struct State {
    cluster: Rc<Cluster>,
    /// The pools that the target covered when it selected.
    pools: BTreeSet<String>,
    is_young: bool,
}

/// The node pool or auto-config that holds a list of tags.
pub struct Holder {
    cluster: Rc<Cluster>,
    /// `None` means the cluster's auto-config.
    pool: Option<String>,
}

#[derive(Default)]
pub struct Memory {
    saw_provisioning: Cell<bool>,
}

impl Keys for NodeTagsSettings {
    const DESIRED: &[&str] = &["add", "remove"];

    fn check(&mut self, context: &Context) -> Result<Checked, Mistake> {
        self.skips_missing = context.skips_missing;
        context.require_cluster("", "a node_tags target")?;
        context.warn_if_unset(&["add", "remove"]);
        context.forbid_skip("add", !self.add.is_empty())?;
        // An unset variable must not widen the target to all pools.
        let names_none = self.pools.as_ref().is_some_and(Vec::is_empty)
            || context.keys.get("pools").is_some_and(Node::is_unset);
        let advice = "`pools` is empty; name a pool, or remove the key to tag all";
        require(!names_none, "pools", advice)?;
        let demand = Demand {
            parts: self.pools.as_ref().map(|pools| pools.iter().map(Name::to_string).collect()),
            wants: self.add.iter().map(Tag::to_string).collect(),
            rejects: self.remove.iter().map(Tag::to_string).collect(),
            ..Demand::default()
        };
        require_consistent(&demand, "remove")?;
        let resource = setting::in_config("node tags", context.place);
        Ok(Checked { resource, demand, ..Checked::with_outputs(Self::OUTPUTS) })
    }
}

impl Kind for NodeTagsSettings {
    const OUTPUTS: &[Output<State>] = &[("pools", |state| join(&state.pools, ","))];

    type Found = State;
    type Resource = Holder;
    type Stored = Rc<Cluster>;
    type Memory = Memory;

    async fn select(&self, reader: &Reader, memory: &Memory) -> Result<Selection<Self>, Reason> {
        let listed = reader.cluster_in_any_state().await?;
        if listed.status == "PROVISIONING" {
            memory.saw_provisioning.set(true);
        }
        clusters::require_ready(&listed)?;
        // A listing may lack a new pool.
        self.pick(reader.confirm_cluster(&listed).await?, memory.saw_provisioning.get())
    }

    async fn read(
        reader: &Reader,
        holder: &Holder,
        wishes: &Wishes<Self>,
        suspects: &Suspects,
    ) -> Result<Rc<Cluster>, Reason> {
        if wishes.in_force.iter().all(|target| target.is_read_only()) {
            return reader.reread_cluster(&holder.cluster).await;
        }
        // GKE reports a pool's tag update as an upgrade, so only age tells them apart.
        let matters = |operation: &ClusterOperation, age| match &*operation.operation_type {
            "UPDATE_CLUSTER" => true,
            "UPGRADE_NODES" if age <= LONGEST_TAG_UPDATE => {
                let pools = operation.target_link.get("nodePools").zip(holder.pool.as_deref());
                pools.is_none_or(|(its, ours)| its == ours)
            }
            _ => false,
        };
        reader.settled_cluster(&holder.cluster, suspects, matters).await
    }

    fn decide(
        &self,
        holder: &Holder,
        cluster: &Rc<Cluster>,
        _: &Wishes<Self>,
        _: Option<&Write>,
    ) -> Result<Decision, Reason> {
        let pool = holder.pool_in(cluster)?;
        if let Some(pool) = pool {
            self.require_ready(pool, cluster)?;
        }
        let before = pool.map_or(cluster.auto_config_tags(), NodePool::tags);
        let after = self.edit(before);
        if after == before {
            return Ok(Decision::as_asked(!self.remove.is_empty()));
        }
        let item = |tag: &String| Item { value: tag.clone(), label: None };
        let items = |tags: &[String]| Vec::from_iter(tags.iter().map(item));
        Ok(Decision::Change(Change::of_list(holder.title(), &items(before), &items(&after))))
    }

    fn merge(
        holder: &Holder,
        cluster: &Rc<Cluster>,
        due: &[&Self],
        _: &Wishes<Self>,
    ) -> Result<Write, Reason> {
        let pool = holder.pool_in(cluster)?;
        let before = pool.map_or(cluster.auto_config_tags(), NodePool::tags);
        let tags = due.iter().fold(before.to_vec(), |tags, target| target.edit(&tags));
        if tags.len() > MAX_TAGS.max(before.len()) {
            let (count, what) = (tags.len(), holder.title());
            let cause =
                format!("there would be {count} {what}, and a node has room for {MAX_TAGS}");
            return Err(Reason::refused(cause).hint("Remove some"));
        }
        let cluster = cluster.clone();
        Ok(match pool {
            Some(pool) => Write::PoolTags { cluster, pool: pool.clone(), tags },
            None => Write::Cluster { cluster, update: ClusterUpdate::AutoConfigTags(tags) },
        })
    }

    fn update(&self, state: &mut State, _: usize, reading: &Reading<Self>) {
        state.cluster = Rc::clone(&reading.stored);
    }

    async fn check(
        &self,
        _: &Reader,
        state: &mut State,
        _: &Memory,
        made: &[Change],
    ) -> Result<(), Reason> {
        self.require_all_tagged(state, made)
    }

    fn summary(&self, State { cluster, pools, .. }: &State, made: &[Change]) -> String {
        let pools = format!("node pools of cluster {}: {}", cluster.name, list(pools));
        // Name the tags that no pool had, because each may be a typo for a tag that stays.
        let was_there = |tag: &str| removed_by(made).any(|removed| removed == tag);
        let idle: Vec<_> = self.remove.iter().filter(|tag| !was_there(tag)).collect();
        if idle.is_empty() { pools } else { format!("{pools}; none had tag {}", list(idle)) }
    }

    fn warnings(&self, State { cluster, pools, is_young }: &State) -> Vec<String> {
        let has_own_pools = self.covered(cluster).any(|pool| !cluster.manages(pool));
        let adds_to_all = self.pools.is_none() && !self.add.is_empty();
        if *is_young && has_own_pools && adds_to_all {
            return vec![format!(
                "cluster {} is new, and only its present node pools get the tags: {}. If more are \
                 to come, as when Terraform replaces the default pool, name them in `pools`",
                cluster.name,
                list(pools)
            )];
        }
        // Under `if_missing: skip`, a named pool that does not exist is only a warning.
        let skipped = self.missing(cluster, pools).filter(|_| self.skips_missing);
        skipped.map(|reason| reason.to_string()).collect()
    }
}

impl NodeTagsSettings {
    pub fn is_read_only(&self) -> bool {
        self.add.is_empty() && self.remove.is_empty()
    }

    fn covers(&self, pool: &NodePool) -> bool {
        let is_chosen =
            self.pools.as_ref().is_none_or(|all| all.iter().any(|it| **it == *pool.name));
        // A pool that is being deleted is an error only if it must be there.
        let must_be_there = self.pools.is_some() && !self.skips_missing;
        is_chosen && (must_be_there || pool.status != "STOPPING")
    }

    fn covered<'a>(&self, cluster: &'a Cluster) -> impl Iterator<Item = &'a NodePool> {
        cluster.node_pools.iter().filter(|pool| self.covers(pool))
    }

    fn missing(
        &self,
        cluster: &Cluster,
        present: &BTreeSet<String>,
    ) -> impl Iterator<Item = Reason> {
        let named = self.pools.iter().flatten();
        named.filter(|name| !present.contains(&***name)).map(|name| no_such_pool(cluster, name))
    }

    fn pick(&self, cluster: Rc<Cluster>, was_young: bool) -> Result<Selection<Self>, Reason> {
        let (managed, ordinary): (Vec<_>, Vec<_>) =
            self.covered(&cluster).partition(|pool| cluster.manages(pool));
        let changes_named_pools = self.pools.is_some() && !self.is_read_only();
        if changes_named_pools && let Some(pool) = managed.first() {
            let cause = format!(
                "node pool {} is made by GKE, and takes its tags from the cluster's auto-config",
                pool.name
            );
            return Err(Reason::refused(cause).hint("Remove `pools` to tag all pools"));
        }
        let pools = BTreeSet::from_iter(self.covered(&cluster).map(|pool| pool.name.clone()));
        let missing = self.missing(&cluster, &pools).next();
        let has_auto_config = self.pools.is_none() && cluster.provisions_pools();
        if pools.is_empty() && !has_auto_config {
            let no_pool = || Reason::absent(format!("cluster {} has no node pool", cluster.name));
            return Err(missing.unwrap_or_else(no_pool));
        }

        let holders = ordinary.iter().map(|pool| Some(pool.name.clone()));
        let resources = holders.chain(has_auto_config.then_some(None)).map(|pool| {
            let holder = Holder { cluster: cluster.clone(), pool };
            (setting::id(&holder.name(), &cluster, self.is_read_only()), holder)
        });
        let resources = resources.collect();
        let age = cluster.read_at.zip(cluster.created()).map(|(now, at)| now.duration_since(at));
        let is_young = was_young || age.is_some_and(|age| age < YOUNG_CLUSTER);
        let doubt = missing.filter(|_| !self.skips_missing);
        Ok(Selection { doubt, ..Selection::new(State { cluster, pools, is_young }, resources) })
    }

    /// Checks all pools on the latest read. They are changed one after another, and meanwhile a
    /// pool may have been added or a change undone.
    fn require_all_tagged(
        &self,
        State { cluster, pools, .. }: &State,
        made: &[Change],
    ) -> Result<(), Reason> {
        let covered = Vec::from_iter(self.covered(cluster));
        let is_undone = |pool: &&NodePool| {
            !made.is_empty() && !cluster.manages(pool) && self.edit(pool.tags()) != pool.tags()
        };
        if covered.iter().any(|pool| !pools.contains(&pool.name) || is_undone(pool)) {
            return Err(outdated(&format!("the node pools of cluster {}", cluster.name)));
        }
        let has_tag = |tags: &[String]| tags.iter().any(|tag| self.removes(tag));
        let lags = |pool: &&&NodePool| cluster.manages(pool) && has_tag(pool.tags());
        match covered.iter().find(lags).filter(|_| !has_tag(cluster.auto_config_tags())) {
            Some(pool) => Err(Reason::not_yet(format!(
                "auto-provisioned node pool {} has a tag to remove that the auto-config does not \
                 give",
                pool.name
            ))
            .hint("if it was set on the pool itself, remove it there")),
            None => Ok(()),
        }
    }

    fn require_ready(&self, pool: &NodePool, cluster: &Cluster) -> Result<(), Reason> {
        let NodePool { name, status, .. } = pool;
        match status.as_str() {
            _ if !self.covers(pool) || cluster.manages(pool) => {
                Err(outdated(&format!("node pool {name}")))
            }
            "RUNNING" | "RUNNING_WITH_ERROR" | "RECONCILING" => Ok(()),
            "ERROR" | "STOPPING" => {
                Err(Reason::refused(format!("node pool {name} is in state {status}"))
                    .hint("Repair it, or leave it out of `pools`"))
            }
            _ => Err(Reason::not_yet(format!("node pool {name} is {status}"))),
        }
    }

    fn removes(&self, tag: &str) -> bool {
        self.remove.iter().any(|unwanted| **unwanted == *tag)
    }

    fn edit(&self, stored: &[String]) -> Vec<String> {
        let mut tags = Vec::from_iter(stored.iter().filter(|tag| !self.removes(tag)).cloned());
        for tag in self.add.iter().map(Tag::to_string) {
            if !tags.contains(&tag) {
                tags.push(tag);
            }
        }
        tags
    }
}

impl Holder {
    fn name(&self) -> String {
        match &self.pool {
            Some(pool) => format!("tags of node pool {pool}"),
            None => "tags of the auto-config".to_owned(),
        }
    }

    fn title(&self) -> String {
        format!("{} of cluster {}", self.name(), self.cluster.name)
    }

    /// This holder's pool in a new read of the cluster, or `None` for the auto-config.
    fn pool_in<'a>(&self, cluster: &'a Cluster) -> Result<Option<&'a NodePool>, Reason> {
        let Some(name) = &self.pool else { return Ok(None) };
        let pool = cluster.node_pools.iter().find(|pool| pool.name == *name);
        pool.map(Some).ok_or_else(|| outdated(&format!("node pool {name}")))
    }
}

fn outdated(what: &str) -> Reason {
    Reason::outdated(what, "there has been a change")
}

fn no_such_pool(cluster: &Cluster, name: &str) -> Reason {
    let all = || cluster.node_pools.iter().map(|pool| &pool.name);
    let near = all().find(|other| is_near(name, other));
    Reason::absent(format!("no node pool {name} in cluster {}", cluster.name))
        .detail(format!("it has {}", list(all())))
        .near(near.map(|other| format!("did you mean {other}?")))
}
