//! Decides which cluster a candidate belongs to. No I/O.
//!
//! A candidate is ours if its `cluster-uid` is our cluster's, or if its members run on our
//! cluster's nodes. It is another cluster's only on evidence too, such as its age, its region or
//! its nodes. Anything else is unproven.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use jiff::Timestamp;

use super::candidates::{Candidate, Part};
use super::index::{Creator, Group};
use super::labels;
use crate::google::api::Link;
use crate::google::api::cluster::{Cluster, ClusterPath};
use crate::values::names::region_of;
use crate::values::scope::ClusterQuery;

/// The cluster that a search is about.
#[derive(Clone, Default)]
pub enum Home {
    /// The target names no cluster.
    #[default]
    Any,
    Present(Rc<Cluster>),
    /// The cluster no longer exists. This holds its last read, if this run has seen it.
    Deleted(Option<Rc<Cluster>>),
}

impl Home {
    pub fn cluster(&self) -> Option<&Rc<Cluster>> {
        match self {
            Self::Present(cluster) | Self::Deleted(Some(cluster)) => Some(cluster),
            Self::Any | Self::Deleted(None) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Ours,
    /// Only some of the group's members are on the cluster's nodes.
    Partly,
    Unproven(&'static str),
    Theirs(String),
}

/// Where a group's members run. The variants are ordered from the weakest evidence to the
/// strongest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placement {
    Empty,
    /// On machines that no cluster lists.
    Unknown,
    /// On another listed cluster's nodes.
    Elsewhere(ClusterPath),
    Mixed,
    OnNodes,
}

/// All that is known about who owns the groups.
#[derive(Default)]
pub struct Evidence {
    pub home: Home,
    /// The cluster's region, if it is known.
    pub region: Option<String>,
    /// The cluster's network. It is set only for `gone`, because a grant must also wait for a NEG
    /// in a Pod's second network.
    pub network: Link,
    /// The cluster's name and any location, as the config gives them.
    pub named: Option<ClusterQuery>,
    /// The config's `cluster_uid`.
    pub given_uid: Option<String>,
    /// The cluster's UID, as proven by Kubernetes or by an endpoint on the cluster's nodes.
    pub proven_uid: Option<String>,
    /// The project's clusters, once they are needed.
    pub clusters: Vec<Rc<Cluster>>,
    /// The names of the machines in each group that has been read.
    pub members: HashMap<Creator, BTreeMap<Link, Rc<Vec<String>>>>,
    pub placements: HashMap<Creator, Placement>,
}

impl Evidence {
    pub fn cluster(&self) -> Option<&Rc<Cluster>> {
        self.home.cluster()
    }

    pub fn add_members(&mut self, group: &Group, machines: Rc<Vec<String>>) {
        self.members.entry(group.creator.clone()).or_default().insert(group.link.clone(), machines);
    }

    pub fn uid(&self) -> Option<&String> {
        self.given_uid.as_ref().or(self.proven_uid.as_ref())
    }

    /// Whether ownership must be proven, which it must if the config names a cluster or its UID.
    pub fn is_needed(&self) -> bool {
        !matches!(self.home, Home::Any) || self.given_uid.is_some()
    }

    pub fn owner(&self, candidate: &Candidate) -> Owner {
        if !self.is_needed() {
            return Owner::Ours;
        }
        if let Some(owner) = candidate.part.as_ref().and_then(|part| self.owner_by_label(part)) {
            return owner;
        }
        let owner = match &candidate.group {
            Some(group) => self.owner_of_group(group),
            None => Owner::Unproven("it has no NEG or instance group of this cluster's yet"),
        };
        // A part's own age or region can show that it is not ours. The same holds for a backend
        // service without a NEG. With one it does not, since an old one may get a new NEG.
        let by_itself = match (&candidate.part, &candidate.backend) {
            (Some(part), _) => self.rules_out(part.created, part.link.location()),
            (None, Some(backend)) if candidate.neg().is_none() => {
                self.rules_out(backend.created(), backend.region())
            }
            (None, _) => None,
        };
        match (owner, by_itself) {
            (Owner::Unproven(_), Some(reason)) => Owner::Theirs(reason.to_owned()),
            (owner, _) => owner,
        }
    }

    /// The cluster that is proven to own the candidate, whether or not the search names one.
    pub fn cluster_of(&self, candidate: &Candidate) -> Option<ClusterPath> {
        match (self.cluster(), self.placements.get(&candidate.group.as_ref()?.creator)) {
            (Some(ours), _) if self.owner(candidate) == Owner::Ours => Some(ours.path()),
            (_, Some(Placement::Elsewhere(other))) => Some(other.clone()),
            _ => None,
        }
    }

    /// The owner of a part that names its cluster: a firewall rule in its tag, or a URL map in its
    /// description. Returns `None` for any other part.
    fn owner_by_label(&self, part: &Part) -> Option<Owner> {
        let named = self.named.as_ref()?;
        let theirs = |why: &str| Some(Owner::Theirs(why.to_owned()));
        if let Some(link) = &part.cluster {
            let location = self.cluster().map(|ours| &ours.location).or(named.location.as_ref());
            let its_location = link.get("locations").or(link.get("zones"));
            let is_elsewhere = location.is_some_and(|it| Some(&**it) != its_location);
            if link.name() != named.name || is_elsewhere {
                return theirs("its description names another cluster");
            }
            return self.rules_out(part.created, None).map_or(Some(Owner::Ours), theirs);
        }
        // Of the other parts, only a firewall rule names its cluster.
        part.link.get("firewalls")?;
        let targets = |cluster: &Rc<Cluster>| part.tags.iter().any(|tag| cluster.has_node_tag(tag));
        let has_name = part.tags.iter().any(|tag| labels::tagged_cluster(tag) == Some(&named.name));
        match self.cluster() {
            Some(ours) if targets(ours) => Some(Owner::Ours),
            None if has_name && !self.clusters.iter().any(targets) => {
                Some(Owner::Unproven("only its tag has the cluster's name"))
            }
            _ => theirs("it targets other machines"),
        }
    }

    fn owner_of_group(&self, group: &Group) -> Owner {
        // A NEG that a user made and the controller adopted can be older than the cluster.
        let created = group.created.filter(|_| !matches!(group.creator, Creator::Named(_)));
        // Age and region are checked before the UID, because a config may still hold the UID of a
        // deleted cluster.
        if let Some(reason) = self.rules_out(created, group.link.location()) {
            return Owner::Theirs(reason.to_owned());
        }
        if group.created.is_none() && self.is_in_another_project(&group.link) {
            return Owner::Theirs("it is in another project".to_owned());
        }
        if self.cluster().is_some_and(|ours| has_pool_with(ours, &group.link)) {
            return Owner::Ours;
        }
        if let Some(other) =
            self.clusters.iter().find(|it| has_pool_with(it, &group.link) && !self.is_ours(it))
        {
            return Owner::Theirs(format!("it is a node pool of cluster {}", other.name));
        }
        let has_our_uid = match &group.creator {
            Creator::Cluster(uid) => self.uid().map(|ours| uid == ours),
            _ => None,
        };
        match (has_our_uid, self.placements.get(&group.creator)) {
            (Some(true), _) => Owner::Ours,
            (_, Some(Placement::Elsewhere(cluster))) => {
                Owner::Theirs(format!("its members are on the nodes of cluster {}", cluster.name))
            }
            (Some(false), _) => Owner::Theirs("its cluster-uid is different".to_owned()),
            // A deleted cluster has no machines left, so running members are another's. A target
            // pool is the exception, because it still lists deleted machines.
            (None, Some(Placement::Unknown))
                if matches!(self.home, Home::Deleted(_)) && group.members.is_none() =>
            {
                Owner::Theirs("its members still run".to_owned())
            }
            (None, Some(Placement::OnNodes)) => Owner::Ours,
            (None, Some(Placement::Mixed)) => Owner::Partly,
            (None, Some(Placement::Unknown | Placement::Empty))
                if self.is_another_network(&group.network) =>
            {
                Owner::Theirs("it is in another network".to_owned())
            }
            (None, Some(Placement::Unknown)) => {
                Owner::Unproven("its members are on no node pool that a cluster lists")
            }
            (None, Some(Placement::Empty)) => Owner::Unproven("it has no members yet"),
            (None, None) => Owner::Unproven("no cluster-uid proves it, and its members are unread"),
        }
    }

    fn is_another_network(&self, network: &Link) -> bool {
        let names = [network.name(), self.network.name()];
        !names.contains(&"") && names[0] != names[1]
    }

    /// Compares only plain project ids. A link may spell a project differently if the config gives
    /// its number, or an id with a domain.
    fn is_in_another_project(&self, group: &Link) -> bool {
        let is_plain_id = |id: &str| id.starts_with(char::is_alphabetic) && !id.contains(':');
        self.cluster().is_some_and(|it| is_plain_id(&it.project) && it.project != group.project())
    }

    /// Says why a resource cannot be our cluster's, if so. Whatever a controller makes is newer
    /// than its cluster, and in the cluster's region.
    pub fn rules_out(
        &self,
        created: Option<Timestamp>,
        location: Option<&str>,
    ) -> Option<&'static str> {
        let born = self.cluster().and_then(|cluster| cluster.created());
        if created.zip(born).is_some_and(|(created, born)| created < born) {
            return Some("it is older than the cluster");
        }
        let regions = location.map(region_of).zip(self.region.as_deref());
        regions.is_some_and(|(its, ours)| its != ours).then_some("it is in another region")
    }

    /// Works out the placements, and any UID that they prove, from the members that were read.
    pub fn weigh(&mut self) {
        let placed = |creator: &Creator| (creator.clone(), self.place_all(creator));
        self.placements = self.members.keys().map(placed).collect();
        let on_nodes = self.placements.iter().filter_map(|placed| match placed {
            (Creator::Cluster(uid), Placement::OnNodes) => Some(uid),
            _ => None,
        });
        if let ([only], None) = (&on_nodes.collect::<Vec<_>>()[..], &self.proven_uid) {
            self.proven_uid = Some((*only).clone());
        }
    }

    /// Where the members of all of one creator's groups run.
    fn place_all(&self, creator: &Creator) -> Placement {
        let groups = self.members.get(creator).into_iter().flatten();
        let placed: Vec<_> =
            groups.map(|(link, machines)| (link, self.place(link, machines))).collect();
        let best = placed.iter().map(|(_, placement)| placement.clone()).max();
        let best = best.unwrap_or(Placement::Empty);
        // A `cluster-uid` has one owner, so its best evidence decides. Groups that only share a
        // name can belong to different clusters in different zones, so they must all agree.
        let agrees = |(link, placement): &(&Link, Placement)| match placement {
            Placement::Empty if best == Placement::OnNodes && link.is_neg() => {
                !matches!(creator, Creator::Named(_)) || self.has_nodes_near(link)
            }
            Placement::Empty => true,
            other => *other == best,
        };
        if matches!(creator, Creator::Cluster(_)) || placed.iter().all(agrees) {
            return best;
        }
        if best >= Placement::Mixed { Placement::Mixed } else { Placement::Unknown }
    }

    fn place(&self, group: &Link, machines: &[String]) -> Placement {
        if machines.is_empty() {
            return Placement::Empty;
        }
        let count_on = |cluster: &Cluster| {
            machines.iter().filter(|machine| is_node(cluster, group, machine)).count()
        };
        // An instance group can hold nodes of several clusters, so all its members must be one
        // cluster's. Any other group has one owner, so one node is enough.
        let enough = if group.get("instanceGroups").is_some() { machines.len() } else { 1 };
        match self.cluster().map_or(0, |ours| count_on(ours)) {
            0 => match self.clusters.iter().find(|other| count_on(other) >= enough) {
                Some(other) if self.is_ours(other) => Placement::Unknown,
                Some(other) => Placement::Elsewhere(other.path()),
                None => Placement::Unknown,
            },
            nodes if nodes >= enough => Placement::OnNodes,
            _ => Placement::Mixed,
        }
    }

    /// Whether a listed cluster is ours. The listing may show a new pool that our own read of the
    /// cluster lacks, and that pool must not pass for another cluster's.
    fn is_ours(&self, listed: &Cluster) -> bool {
        self.cluster().is_some_and(|ours| ours.identity() == listed.identity())
    }

    fn has_nodes_near(&self, group: &Link) -> bool {
        self.cluster().is_some_and(|ours| pools_near(ours, group).next().is_some())
    }
}

/// Whether this is the instance group of one of the cluster's pools, which may have no nodes now.
fn has_pool_with(cluster: &Cluster, group: &Link) -> bool {
    group.get("instanceGroups").is_some()
        && pools_near(cluster, group).any(|it| it.name() == group.name())
}

/// A node is named for its pool's instance group, with a suffix in place of `grp`.
fn is_node(cluster: &Cluster, group: &Link, machine: &str) -> bool {
    let Some((stem, _suffix)) = machine.rsplit_once('-') else { return false };
    pools_near(cluster, group).any(|pool| pool.name().strip_suffix("-grp") == Some(stem))
}

/// The instance groups of the cluster's pools in the group's own zone, if it has one.
fn pools_near<'a>(cluster: &'a Cluster, group: &Link) -> impl Iterator<Item = &'a Link> {
    let pools = cluster.node_pools.iter().flat_map(|pool| &pool.instance_group_urls);
    let is_near = |pool: &&Link| group.zone().is_empty() || pool.zone() == group.zone();
    pools.filter(|pool| pool.project() == group.project()).filter(is_near)
}

#[cfg(test)]
mod tests;
