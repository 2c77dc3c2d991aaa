//! A VPC peering's route exchange flags.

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
use crate::google::error::optional;
use crate::inventory::reader::Reader;
use crate::kinds::change::{Diff, Switch};
use crate::kinds::check::{Context, Mistake};
use crate::kinds::claim::Resource;
use crate::kinds::decision::{Change, Decision};
use crate::kinds::kind::{Kind, Output};
use crate::kinds::permissions::Permissions;
use crate::kinds::section::{Keys, Target};
use crate::reason::{Reason, both};
use crate::values::scope::{NetworkName, Place};
use crate::values::text::{is_near, list};

const UNKNOWN_HOST: &str = "Under Shared VPC, grant compute.networks.* and \
    compute.globalOperations.* in the host project instead.\n\
    Give `network` as a path, and they are listed there.";

pub struct State {
    path: NetworkPath,
    /// Set when the target is this cluster's own peering.
    owner: Option<Rc<Cluster>>,
    /// `None`: it is not there, or there is no reason to read it.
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

    fn resource(&self) -> String {
        format!("peering {} of network {}", self.name(), self.path.name)
    }
}

impl Keys for PeeringSettings {
    const DESIRED: &[&str] = &[
        key(Flag::ExportCustom),
        key(Flag::ImportCustom),
        key(Flag::ExportPublic),
        key(Flag::ImportPublic),
    ];

    fn check(mut self, context: &Context) -> Result<Target, Mistake> {
        self.check_rules(context)?;
        let is_clusters_own = self.name.is_none();
        let (resource, demand) = (self.in_config(context.place), self.demand());
        let mut target = Target { resource, demand, ..Target::new(self) };
        target.output_keys.retain(|key| is_clusters_own || !key.ends_with("_endpoint"));
        Ok(target)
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

    type State = State;

    fn permissions(&self, place: &Place, needs: &mut Permissions) {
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

    async fn locate(&self, reader: &Reader<'_>) -> Result<State, Reason> {
        let state = |path, owner| State { path, owner, network: None, matches: Vec::new() };
        if let (Some(_), Some(network)) = (&self.name, &self.network) {
            let project = network.project.as_deref().unwrap_or(&reader.place.project).to_owned();
            return Ok(state(NetworkPath { project, name: network.name.to_string() }, None));
        }
        let cluster = reader.cluster().await?;
        let path = self.network_of(&cluster)?;
        Ok(state(path, self.name.is_none().then_some(cluster)))
    }

    async fn read(&self, reader: &Reader<'_>, known: &State) -> Result<State, Reason> {
        let path = known.path.clone();
        let owner = async {
            match &known.owner {
                Some(listed) if known.network.is_none() => {
                    reader.confirm_cluster(listed).await.map(Some)
                }
                confirmed => Ok(confirmed.clone()),
            }
        };
        let network =
            async || optional(reader.shared(&path.to_string(), reader.api().network(&path)).await);
        let (owner, network) = if known.cluster_without_peering().is_none() {
            let (owner, network) = tokio::join!(owner, network());
            both(owner, network)?
        } else {
            // A listing may be older than the cluster's peering.
            let owner = owner.await?;
            let has_peering = owner.as_ref().is_some_and(|owner| owner.peering_name().is_some());
            (owner, if has_peering { network().await? } else { None })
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

    fn decide(&self, state: &State, written: Option<&Write>) -> Result<Decision, Reason> {
        if let Some(cluster) = state.cluster_without_peering() {
            let message = self.no_peering(cluster);
            if self.required {
                return Err(Reason::refused(message));
            }
            return Ok(Decision::NotApplicable(message));
        }
        let (network, peering) = state.peering().ok_or_else(|| self.no_single_match(state))?;
        let Peering { name, state: status, state_details, .. } = peering;
        if let Some(Write::Peering { network: before, .. }) = written {
            before.peering(name).map_or(Ok(()), |was| self.require_others_kept(was, peering))?;
        }
        if status != "ACTIVE" {
            let reason = format!("peering {name} is not ACTIVE: {status} {state_details}");
            return Err(Reason::not_yet(reason.trim_end().to_owned()));
        }
        if !self.is_as_asked(peering) {
            let switch = |flag| {
                let before = peering.flag(flag);
                Switch { name: key(flag), before, after: self.wanted(flag).unwrap_or(before) }
            };
            let switches = Flag::ALL.map(switch).into();
            let diff = Diff { resource: state.resource(), switches, ..Diff::default() };
            let (network, name) = (network.clone(), name.clone());
            let write = Write::Peering { network, name, flags: self.flags() };
            return Ok(Decision::Change(vec![Change { diff, write }]));
        }
        match peering.awaiting_consensus() {
            Some(status) => Err(Reason::not_yet(format!(
                "peering {name} needs both sides to make the same update, and is {status}"
            ))),
            None => Ok(Decision::Done),
        }
    }

    fn shows(&self, state: &State, write: &Write) -> bool {
        let Write::Peering { name, .. } = write else { return false };
        // Flags on a peering that is not active have no effect yet.
        state.peering().is_some_and(|(_, peering)| {
            peering.name == *name && peering.state == "ACTIVE" && self.is_as_asked(peering)
        })
    }

    fn resources(&self, state: &State) -> Vec<Resource> {
        let Some((network, peering)) = state.peering() else { return Vec::new() };
        vec![Resource {
            identity: format!("{} {}", network.identity(), peering.name),
            name: format!("peering {} of {}", peering.name, state.path),
        }]
    }

    fn summary(&self, state: &State, _: &[Diff]) -> String {
        format!("{} is ACTIVE", state.resource())
    }
}

impl PeeringSettings {
    fn is_as_asked(&self, peering: &Peering) -> bool {
        self.flags().into_iter().all(|(flag, wanted)| peering.flag(flag) == wanted)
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
            return Err(Reason::refused(format!(
                "cluster {} is in network {path}, not the one given",
                cluster.name
            ))
            .hint("Remove `network`, or add the peering's `name`"));
        }
        Ok(path)
    }

    /// Google does not document that a flag which is left out keeps its value, so that is checked.
    fn require_others_kept(&self, before: &Peering, after: &Peering) -> Result<(), Reason> {
        let has_moved =
            |flag: &Flag| self.wanted(*flag).is_none() && before.flag(*flag) != after.flag(*flag);
        let Some(flag) = Flag::ALL.into_iter().find(has_moved) else { return Ok(()) };
        let (key, was) = (key(flag), before.flag(flag));
        let remedy = self.spelling.spell(&format!("{key}: {was}"));
        Err(Reason::refused(format!(
            "{key} of peering {} changed from {was} along with this update, which did not send it",
            after.name
        ))
        .hint(format!("If nobody else changed it, set {remedy} and run again")))
    }

    fn no_single_match(&self, State { path, owner, network, matches }: &State) -> Reason {
        if matches.len() > 1 {
            let names = list(matches);
            return Reason::refused(format!("several peerings of {path} match: {names}"))
                .hint("Give one's whole name");
        }
        let Some(network) = network else {
            let is_bare = self.network.as_ref().is_some_and(|given| given.project.is_none());
            let hint = if is_bare { "; under Shared VPC, give its whole path" } else { "" };
            return Reason::absent(format!("no network {path}{hint}"));
        };
        let own = || owner.as_ref()?.peering_name();
        let name = self.name.as_deref().or_else(own).unwrap_or_default();
        let names = || network.peerings.iter().map(|peering| &peering.name);
        let near: Vec<_> = names().filter(|other| is_near(name, other)).collect();
        Reason::absent(format!("no peering {name} in {path}"))
            .explained([format!("it has {}", list(names()))])
            .near((!near.is_empty()).then(|| format!("did you mean {}?", list(near))))
    }

    fn no_peering(&self, cluster: &Cluster) -> String {
        let why = match cluster.is_public_only() {
            true => "it has only a public endpoint",
            false => "it uses Private Service Connect",
        };
        let open_dns = if cluster.dns_endpoint_is_open() { "" } else { "dns_access: true, " };
        let remedy =
            self.spelling.spell_in("control_planes", &format!("{open_dns}reachable: true"));
        format!(
            "cluster {} has no peering, since {why}. Reach it with {remedy}; see docs/clusters.md",
            cluster.name
        )
    }
}
