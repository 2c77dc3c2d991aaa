//! Network tags on a cluster's nodes.

pub mod keys;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::SignedDuration;

use self::keys::NodeTagsSettings;
use super::setting;
use crate::google::api::cluster::{Cluster, NodePool};
use crate::google::api::container::ClusterOperation;
use crate::google::api::write::{ClusterUpdate, Write};
use crate::inventory::clusters;
use crate::inventory::reader::Reader;
use crate::kinds::change::Diff;
use crate::kinds::check::{Context, Mistake};
use crate::kinds::claim::Resource;
use crate::kinds::decision::{Change, Decision};
use crate::kinds::kind::{Kind, Output};
use crate::kinds::permissions::Permissions;
use crate::kinds::section::{Keys, Target};
use crate::reason::Reason;
use crate::values::scope::Place;
use crate::values::text::{is_near, join, list};

/// A VM takes 64 tags, and GKE gives each node one of its own.
const MAX_TAGS: usize = 63;
/// An upgrade that has run for longer is a real one. It can take hours, and holds up only a change.
const LONGEST_TAG_UPDATE: SignedDuration = SignedDuration::from_mins(5);
/// Time enough to make a cluster, and for Terraform then to replace its default pool.
const YOUNG_CLUSTER: SignedDuration = SignedDuration::from_mins(30);

const SETTING: &str = "node tags";

pub struct State {
    cluster: Rc<Cluster>,
    /// The pools that the target covers.
    pools: Vec<NodePool>,
    is_young: bool,
}

#[derive(Default)]
struct Earlier {
    saw_provisioning: Cell<bool>,
}

impl State {
    fn names(&self) -> BTreeSet<&str> {
        self.pools.iter().map(|pool| pool.name.as_str()).collect()
    }
}

impl Keys for NodeTagsSettings {
    const DESIRED: &[&str] = &["add", "remove"];

    fn check(mut self, context: &Context) -> Result<Target, Mistake> {
        self.check_rules(context)?;
        let (resource, demand) = (setting::in_config(SETTING, context.place), self.demand());
        Ok(Target { resource, demand, ..Target::new(self) })
    }
}

impl Kind for NodeTagsSettings {
    const OUTPUTS: &[Output<State>] = &[("pools", |state| join(state.names(), ","))];

    type State = State;

    fn permissions(&self, place: &Place, needs: &mut Permissions) {
        setting::permissions(self.is_read_only(), place, needs);
    }

    async fn locate(&self, reader: &Reader<'_>) -> Result<State, Reason> {
        let cluster = reader.cluster_in_any_state().await?;
        let earlier = reader.memory.of::<Earlier>();
        if cluster.status == "PROVISIONING" {
            earlier.saw_provisioning.set(true);
        }
        clusters::require_ready(&cluster)?;
        Ok(self.state(cluster, earlier.saw_provisioning.get()))
    }

    async fn read(&self, reader: &Reader<'_>, known: &State) -> Result<State, Reason> {
        // GKE reports a pool's tag update as an upgrade, so only age tells them apart.
        let matters = |operation: &ClusterOperation, age| match &*operation.operation_type {
            "UPDATE_CLUSTER" => true,
            "UPGRADE_NODES" if age <= LONGEST_TAG_UPDATE => {
                operation.target_link.get("nodePools").is_none_or(|pool| self.covers(pool))
            }
            _ => false,
        };
        let cluster = if self.is_read_only() {
            reader.confirm_cluster(&known.cluster).await?
        } else {
            reader.settled_cluster(&known.cluster, matters).await?
        };
        Ok(self.state(cluster, known.is_young))
    }

    fn decide(&self, state: &State, _: Option<&Write>) -> Result<Decision, Reason> {
        self.require_ready(state)?;
        let cluster = &state.cluster;
        let (managed, ordinary): (Vec<_>, Vec<_>) =
            state.pools.iter().partition(|pool| cluster.manages(pool));
        let mut changes = Vec::new();
        for pool in ordinary {
            changes.extend(self.change(cluster, Some(pool))?);
        }
        if self.pools.is_none() && cluster.provisions_pools() {
            changes.extend(self.change(cluster, None)?);
        }
        let lagging = managed.iter().find(|pool| pool.tags().iter().any(|tag| self.removes(tag)));
        match lagging {
            Some(pool) if changes.is_empty() => Err(Reason::not_yet(format!(
                "auto-provisioned node pool {} has a tag to remove that the auto-config does not \
                 give",
                pool.name
            ))
            .hint("if it was set on the pool itself, remove it there")),
            _ => Ok(Decision::of_changes(changes, !self.remove.is_empty())),
        }
    }

    fn shows(&self, state: &State, write: &Write) -> bool {
        let stored = match write {
            Write::PoolTags { pool: written, .. } => {
                state.pools.iter().find(|pool| pool.name == written.name).map(NodePool::tags)
            }
            _ => Some(state.cluster.auto_config_tags()),
        };
        stored.is_some_and(|tags| self.edit(tags) == tags)
    }

    fn resources(&self, state: &State) -> Vec<Resource> {
        setting::resources(SETTING, &state.cluster)
    }

    fn summary(&self, state: &State, made: &[Diff]) -> String {
        let pools =
            format!("node pools of cluster {}: {}", state.cluster.name, list(state.names()));
        // Each may be a typo for a tag that stays.
        let was_there = |tag: &str| made.iter().flat_map(|diff| &diff.before).any(|had| had == tag);
        let idle: Vec<_> = self.remove.iter().filter(|tag| !was_there(tag)).collect();
        if idle.is_empty() { pools } else { format!("{pools}; none had tag {}", list(idle)) }
    }

    fn warnings(&self, state: &State, _: &[Diff]) -> Vec<String> {
        // Under `skip`, the pools that are there have been cleaned up, and these were not there.
        let missing = self.pools.iter().flatten().filter(|name| !state.names().contains(&***name));
        let missing: Vec<String> =
            missing.map(|name| no_such_pool(&state.cluster, name).to_string()).collect();
        let has_own_pools = state.pools.iter().any(|pool| !state.cluster.manages(pool));
        if !state.is_young || !has_own_pools || self.pools.is_some() || self.add.is_empty() {
            return missing;
        }
        vec![format!(
            "cluster {} is new, and only its present node pools get the tags: {}. If more are to \
             come, as when Terraform replaces the default pool, name them in `pools`",
            state.cluster.name,
            list(state.names())
        )]
    }
}

impl NodeTagsSettings {
    fn state(&self, cluster: Rc<Cluster>, was_young: bool) -> State {
        // Only a pool that must be there is an error while it is being deleted.
        let must_be_there = self.pools.is_some() && !self.skips_missing;
        let is_chosen = |pool: &&NodePool| {
            self.covers(&pool.name) && (must_be_there || pool.status != "STOPPING")
        };
        let pools = cluster.node_pools.iter().filter(is_chosen).cloned().collect();
        let age = cluster.read_at.zip(cluster.created()).map(|(now, at)| now.duration_since(at));
        State { cluster, pools, is_young: was_young || age.is_some_and(|age| age < YOUNG_CLUSTER) }
    }

    fn covers(&self, pool: &str) -> bool {
        self.pools.as_ref().is_none_or(|named| named.iter().any(|name| **name == *pool))
    }

    fn require_ready(&self, state: &State) -> Result<(), Reason> {
        let mut ready = Ok(());
        for pool @ NodePool { name, status, .. } in &state.pools {
            let is_managed = state.cluster.manages(pool);
            if is_managed && self.pools.is_some() && !self.is_read_only() {
                return Err(Reason::refused(format!(
                    "node pool {name} is made by GKE, and takes its tags from the cluster's \
                     auto-config"
                ))
                .hint("Remove `pools` to tag all pools"));
            }
            match status.as_str() {
                _ if is_managed => {}
                "RUNNING" | "RUNNING_WITH_ERROR" | "RECONCILING" => {}
                "ERROR" | "STOPPING" => {
                    return Err(Reason::refused(format!("node pool {name} is in state {status}"))
                        .hint("Repair it, or leave it out of `pools`"));
                }
                _ => ready = Err(Reason::not_yet(format!("node pool {name} is {status}"))),
            }
        }
        self.require_present(state).and(ready)
    }

    fn require_present(&self, state: &State) -> Result<(), Reason> {
        let (cluster, present) = (&state.cluster, state.names());
        match self.pools.iter().flatten().find(|name| !present.contains(&***name)) {
            // A clean-up still has work to do on the pools that are there.
            Some(_) if self.skips_missing && !present.is_empty() => Ok(()),
            Some(name) => Err(no_such_pool(cluster, name)),
            None if present.is_empty() && !cluster.provisions_pools() => {
                Err(Reason::absent(format!("cluster {} has no node pool", cluster.name)))
            }
            None => Ok(()),
        }
    }

    /// The change to one pool or, with none, to the cluster's auto-config.
    fn change(
        &self,
        cluster: &Rc<Cluster>,
        pool: Option<&NodePool>,
    ) -> Result<Option<Change>, Reason> {
        let before = pool.map_or(cluster.auto_config_tags(), NodePool::tags).to_vec();
        let tags = self.edit(&before);
        if tags == before {
            return Ok(None);
        }
        let holder =
            pool.map_or("the auto-config".into(), |pool| format!("node pool {}", pool.name));
        let resource = format!("tags of {holder} of cluster {}", cluster.name);
        if tags.len() > MAX_TAGS.max(before.len()) {
            return Err(Reason::refused(format!(
                "there would be {} {resource}, and a node has room for {MAX_TAGS}",
                tags.len()
            ))
            .hint("Remove some"));
        }
        let diff = Diff { resource, before, after: tags.clone(), ..Diff::default() };
        let cluster = cluster.clone();
        let write = match pool {
            Some(pool) => Write::PoolTags { cluster, pool: pool.clone(), tags },
            None => Write::Cluster { cluster, update: ClusterUpdate::AutoConfigTags(tags) },
        };
        Ok(Some(Change { diff, write }))
    }

    fn removes(&self, tag: &str) -> bool {
        self.remove.iter().any(|unwanted| **unwanted == *tag)
    }

    fn edit(&self, stored: &[String]) -> Vec<String> {
        let mut tags: Vec<String> =
            stored.iter().filter(|tag| !self.removes(tag)).cloned().collect();
        let mut present: BTreeSet<&str> = stored.iter().map(String::as_str).collect();
        tags.extend(self.add.iter().filter(|tag| present.insert(tag)).map(|tag| tag.to_string()));
        tags
    }
}

fn no_such_pool(cluster: &Cluster, name: &str) -> Reason {
    let all = || cluster.node_pools.iter().map(|pool| &pool.name);
    let near = all().find(|other| is_near(name, other));
    Reason::absent(format!("no node pool {name} in cluster {}", cluster.name))
        .explained([format!("it has {}", list(all()))])
        .near(near.map(|other| format!("did you mean {other}?")))
}
