//! The `peerings` kind, which waits for a VPC peering and sets its route exchange flags.
//!
//! A target names a peering, or means the one that GKE makes for a cluster's control plane. A
//! cluster on Private Service Connect has no such peering, and the target is then not applicable.

mod keys;
#[cfg(test)]
mod tests;

use std::rc::Rc;

pub use self::keys::PeeringSettings;
use self::keys::key;
use crate::google::api::cluster::Cluster;
use crate::google::api::networks::{Flag, GET_NETWORK, Network, NetworkPath, Peering};
use crate::google::api::operation::GET_COMPUTE_OPERATION;
use crate::google::api::write::{UPDATE_PEERING, Write};
use crate::google::error::{self, optional};
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::kinds::change::{Change, Switch};
use crate::kinds::kind::{Decision, Kind, Output, Reading, ResourceId, Selection, Wishes};
use crate::kinds::permissions::Permissions;
use crate::reason::{Reason, Sort, both};
use crate::values::scope::{NetworkName, Place};
use crate::values::text::{is_near, list};

const UNKNOWN_HOST: &str = "Under Shared VPC, grant compute.networks.* and \
                            compute.globalOperations.* in the host project instead.\nGive \
                            `network` as a path, and they are listed there.";

#[derive(Clone)]
pub struct State {
    path: NetworkPath,
    /// The cluster, if the target means that cluster's own peering.
    owner: Option<Rc<Cluster>>,
    /// `None` if the network does not exist, or was not read because the cluster has no peering.
    network: Option<Rc<Network>>,
    /// The names of the peerings that the target could mean.
    matches: Vec<String>,
}

impl State {
    fn cluster_without_peering(&self) -> Option<&Cluster> {
        self.owner.as_deref().filter(|cluster| cluster.peering_name().is_none())
    }

    fn peering(&self) -> Option<(&Rc<Network>, &Peering)> {
        let (network, [name]) = (self.network.as_ref()?, &self.matches[..]) else { return None };
        Some((network, network.peering(name)?))
    }

    fn name(&self) -> &str {
        self.peering().map_or("", |(_, peering)| &peering.name)
    }

    fn connectivity(&self) -> &str {
        match self.cluster_without_peering() {
            Some(cluster) => cluster.connectivity(),
            None => self.peering().map_or("", |_| "peering"),
        }
    }

    fn endpoint(&self, which: fn(&Cluster) -> Option<&str>) -> String {
        self.owner.as_deref().and_then(which).unwrap_or_default().to_owned()
    }

    fn outdated(&self) -> Reason {
        Reason::outdated(self.resource(), "it has gone since it was found")
    }

    fn resource(&self) -> String {
        format!("peering {} of network {}", self.name(), self.path.name)
    }
}

impl Kind for PeeringSettings {
    const OUTPUTS: &[Output<State>] = &[
        ("name", |state| state.name().to_owned()),
        ("network", |state| state.path.to_string()),
        ("connectivity", |state| state.connectivity().to_owned()),
        ("private_endpoint", |state| state.endpoint(Cluster::private_endpoint)),
        ("dns_endpoint", |state| state.endpoint(Cluster::dns_endpoint)),
    ];

    type Found = State;
    type Resource = State;
    type Stored = State;
    type Memory = ();

    async fn select(&self, reader: &Reader, (): &()) -> Result<Selection<Self>, Reason> {
        self.pick(self.find(reader).await?)
    }

    async fn read(
        reader: &Reader,
        found: &State,
        _: &Wishes<Self>,
        _: &Suspects,
    ) -> Result<State, Reason> {
        let now = State { network: read_network(reader, &found.path).await?, ..found.clone() };
        let identity = |state: &State| state.peering().map(|(network, _)| network.identity());
        if identity(&now) != identity(found) {
            return Err(found.outdated());
        }
        Ok(now)
    }

    fn decide(
        &self,
        _: &State,
        state: &State,
        _: &Wishes<Self>,
        _: Option<&Write>,
    ) -> Result<Decision, Reason> {
        let (_, peering) = state.peering().ok_or_else(|| state.outdated())?;
        let Peering { name, state: status, state_details, .. } = peering;
        // Flags on a peering that is not active have no effect yet.
        if status != "ACTIVE" {
            let cause = format!("peering {name} is not ACTIVE: {status} {state_details}");
            return Err(Reason::not_yet(cause.trim_end()));
        }
        if self.flags().into_iter().all(|(flag, wanted)| peering.flag(flag) == wanted) {
            return Ok(Decision::AsAsked);
        }
        let switch = |flag| {
            let before = peering.flag(flag);
            Switch { name: key(flag), before, after: self.wanted(flag).unwrap_or(before) }
        };
        Ok(Decision::Change(Change::of_switches(state.resource(), Flag::ALL.map(switch).into())))
    }

    fn merge(_: &State, state: &State, due: &[&Self], _: &Wishes<Self>) -> Result<Write, Reason> {
        let (network, peering) = state.peering().ok_or_else(|| state.outdated())?;
        let wanted = |flag| Some((flag, due.iter().find_map(|target| target.wanted(flag))?));
        let flags = Flag::ALL.into_iter().filter_map(wanted).collect();
        Ok(Write::Peering { network: network.clone(), name: peering.name.clone(), flags })
    }

    /// The update leaves out the flags that no target sets. Google does not document that those
    /// keep their values, so the read-back checks it.
    fn require_others_kept(
        written: &Write,
        state: &State,
        wishes: &Wishes<Self>,
    ) -> Result<(), Reason> {
        let Write::Peering { network, name, flags } = written else { return Ok(()) };
        let Some((before, (_, after))) = network.peering(name).zip(state.peering()) else {
            return Ok(());
        };
        let has_moved = |flag: &Flag| {
            flags.iter().all(|(sent, _)| sent != flag) && before.flag(*flag) != after.flag(*flag)
        };
        let Some(flag) = Flag::ALL.into_iter().find(has_moved) else { return Ok(()) };
        let (key, was) = (key(flag), before.flag(flag));
        let spelling = wishes.in_force.first().map(|target| target.spelling).unwrap_or_default();
        let remedy = spelling.spell(&format!("{key}: {was}"));
        let cause = format!(
            "{key} of peering {name} changed from {was} along with this update, which did not \
             send it"
        );
        Err(Reason::refused(cause)
            .hint(format!("If nobody else changed it, set {remedy} and run again")))
    }

    fn update(&self, state: &mut State, _: usize, reading: &Reading<Self>) {
        state.network = reading.stored.network.clone();
    }

    async fn check(
        &self,
        _: &Reader,
        state: &mut State,
        (): &(),
        _: &[Change],
    ) -> Result<(), Reason> {
        self.require_in_effect(state)
    }

    fn summary(&self, state: &State, _: &[Change]) -> String {
        format!("{} is ACTIVE", state.resource())
    }
}

async fn read_network(reader: &Reader, path: &NetworkPath) -> error::Result<Option<Rc<Network>>> {
    let read = reader.api().network(path);
    optional(reader.shared(|reads| &reads.network, &path.to_string(), read).await)
}

impl PeeringSettings {
    pub fn permissions(&self, place: &Place, needs: &mut Permissions) {
        if self.name.is_none() || self.network.is_none() {
            needs.find_cluster(place);
        }
        let project = match &self.network {
            Some(NetworkName { project: Some(project), .. }) => project,
            Some(_) if self.name.is_some() => place.project.as_str(),
            _ => {
                needs.note(place.cluster_project(), UNKNOWN_HOST);
                place.cluster_project()
            }
        };
        needs.read(project, [GET_NETWORK]);
        if !self.flags().is_empty() {
            needs.write(project, [UPDATE_PEERING, GET_COMPUTE_OPERATION]);
        }
    }

    /// Reads the network and, if the target means a cluster's own peering, that cluster.
    async fn find(&self, reader: &Reader) -> Result<State, Reason> {
        let (path, listed) = match (&self.name, &self.network) {
            (Some(_), Some(network)) => {
                let project =
                    network.project.as_deref().unwrap_or(&reader.place.project).to_owned();
                (NetworkPath { project, name: network.name.to_string() }, None)
            }
            _ => {
                let cluster = reader.cluster().await?;
                (self.network_of(&cluster)?, self.name.is_none().then_some(cluster))
            }
        };
        let (owner, network) = match &listed {
            None => (None, read_network(reader, &path).await?),
            Some(listed) if listed.peering_name().is_some() => {
                let (owner, network) =
                    tokio::join!(reader.confirm_cluster(listed), read_network(reader, &path));
                both(owner.map(Some), network)?
            }
            // A listing may be older than the cluster's peering.
            Some(listed) => match reader.confirm_cluster(listed).await? {
                owner if owner.peering_name().is_none() => (Some(owner), None),
                owner => (Some(owner), read_network(reader, &path).await?),
            },
        };
        let own = owner.as_ref().and_then(|cluster| cluster.peering_name());
        let is_wanted = |name: &String| match &self.name {
            Some(pattern) => pattern.matches(name),
            None => own == Some(name),
        };
        let peerings = network.iter().flat_map(|network| &network.peerings);
        let matches = peerings.map(|peering| peering.name.clone()).filter(is_wanted).collect();
        Ok(State { path, owner, network, matches })
    }

    fn pick(&self, state: State) -> Result<Selection<Self>, Reason> {
        if state.cluster_without_peering().is_some() {
            return Ok(Selection::new(state, Vec::new()));
        }
        let (network, peering) = state.peering().ok_or_else(|| self.no_single_match(&state))?;
        let id = ResourceId {
            key: format!("{} {}", network.identity(), peering.name),
            name: Some(format!("peering {} of {}", peering.name, state.path)),
            part_of: Some(network.identity()),
        };
        Ok(Selection::new(state.clone(), vec![(id, state)]))
    }

    fn require_in_effect(&self, state: &State) -> Result<(), Reason> {
        if let Some(cluster) = state.cluster_without_peering() {
            return Err(self.no_peering(cluster));
        }
        match state.peering().and_then(|(_, peering)| peering.awaiting_consensus()) {
            Some(status) => Err(Reason::not_yet(format!(
                "peering {} needs both sides to make the same update, and is {status}",
                state.name()
            ))),
            None => Ok(()),
        }
    }

    fn network_of(&self, cluster: &Cluster) -> Result<NetworkPath, Reason> {
        let link = cluster.network();
        let Some(name) = link.get("networks") else {
            return Err(Reason::not_yet(format!("cluster {} shows no network", cluster.name)));
        };
        let path = NetworkPath { project: link.project().to_owned(), name: name.to_owned() };
        let Some(given) = &self.network else { return Ok(path) };
        // A project's number cannot be compared with the id that the cluster shows.
        let is_other = |project: &str| project != path.project && project.parse::<u64>().is_err();
        if *given.name != path.name || given.project.as_deref().is_some_and(is_other) {
            let cause = format!("cluster {} is in network {path}, not the one given", cluster.name);
            return Err(
                Reason::refused(cause).hint("Remove `network`, or add the peering's `name`")
            );
        }
        Ok(path)
    }

    fn no_single_match(&self, State { path, owner, network, matches }: &State) -> Reason {
        if matches.len() > 1 {
            let names = list(matches);
            return Reason::refused(format!("several peerings of {path} match: {names}"))
                .hint("Give one's whole name");
        }
        let Some(network) = network else {
            let is_bare = self.network.as_ref().is_some_and(|given| given.project.is_none());
            let hint = is_bare.then(|| "under Shared VPC, give its whole path".to_owned());
            return Reason::absent(format!("no network {path}")).explained(hint);
        };
        let own = || owner.as_ref()?.peering_name();
        let name = self.name.as_deref().or_else(own).unwrap_or_default();
        let names = || network.peerings.iter().map(|peering| &peering.name);
        let near: Vec<_> = names().filter(|other| is_near(name, other)).collect();
        Reason::absent(format!("no peering {name} in {path}"))
            .explained([format!("it has {}", list(names()))])
            .near((!near.is_empty()).then(|| format!("did you mean {}?", list(near))))
    }

    fn no_peering(&self, cluster: &Cluster) -> Reason {
        let why = match cluster.is_public_only() {
            true => "it has only a public endpoint",
            false => "it uses Private Service Connect",
        };
        let open_dns = if cluster.dns_endpoint_is_open() { "" } else { "dns_access: true, " };
        let remedy =
            self.spelling.spell_in("control_planes", &format!("{open_dns}reachable: true"));
        let sort = if self.required { Sort::Refused } else { Sort::NotApplicable };
        Reason::new(sort, format!("cluster {} has no peering, since {why}", cluster.name))
            .hint(format!("Reach it with {remedy}; see docs/concepts/clusters.md"))
    }
}
