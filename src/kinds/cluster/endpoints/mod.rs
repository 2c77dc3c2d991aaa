//! The `control_planes` kind, which opens or closes the DNS endpoint and global access, and waits
//! until the Kubernetes API answers this runner. `inventory/control_plane.rs` tries the endpoints,
//! and `no_answer` explains a failure.

pub mod keys;
mod no_answer;
#[cfg(test)]
pub mod tests;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tokio::time::Instant;

use self::keys::{ControlPlaneSettings, DNS_ACCESS, GLOBAL_ACCESS, SETTING};
use super::{read_back, setting};
use crate::google::api::cluster::Cluster;
use crate::google::api::kubernetes::{CONNECT, Greeting, Reach, Route};
use crate::google::api::write::{ClusterUpdate, Write};
use crate::inventory::control_plane::{Patience, describe_endpoints, routes};
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::kinds::change::{Change, Switch};
use crate::kinds::kind::{Decision, Kind, Output, Reading, Selection, Wishes};
use crate::kinds::permissions::Permissions;
use crate::reason::{Reason, Sort};
use crate::values::scope::Place;

#[derive(Default)]
pub struct Memory {
    has_tried_endpoints: Cell<bool>,
    /// The identity of the cluster that last answered, and its endpoint.
    answered: RefCell<Option<(String, String)>>,
}

/// GKE accepts only one setting in each request, so each setting is a separate resource.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    DnsAccess,
    GlobalAccess,
    /// The target changes nothing.
    None,
}

pub struct State {
    cluster: Rc<Cluster>,
    /// The endpoint that answered.
    endpoint: Option<String>,
}

impl Kind for ControlPlaneSettings {
    const OUTPUTS: &[Output<State>] = &[
        ("connectivity", |state| state.cluster.connectivity().into()),
        (DNS_ACCESS, |state| state.cluster.dns_endpoint_is_open().to_string()),
        ("dns_endpoint", |state| state.cluster.dns_endpoint().unwrap_or_default().into()),
        ("public_endpoint", |state| state.cluster.public_endpoint().unwrap_or_default().into()),
        ("private_endpoint", |state| state.cluster.private_endpoint().unwrap_or_default().into()),
        ("endpoint", |state| state.endpoint.clone().unwrap_or_default()),
    ];

    type Found = State;
    type Resource = (Rc<Cluster>, Setting);
    type Stored = Rc<Cluster>;
    type Memory = Memory;

    async fn select(&self, reader: &Reader, _: &Memory) -> Result<Selection<Self>, Reason> {
        let cluster = reader.cluster().await?;
        let settings = [
            (self.dns_access.is_some(), DNS_ACCESS, Setting::DnsAccess),
            (self.global_access.is_some(), GLOBAL_ACCESS, Setting::GlobalAccess),
            (self.is_read_only(), SETTING, Setting::None),
        ];
        let given = settings.into_iter().filter(|(is_given, ..)| *is_given);
        let id = |name| setting::id(name, &cluster, self.is_read_only());
        let resources = given.map(|(_, name, it)| (id(name), (cluster.clone(), it))).collect();
        Ok(Selection::new(State { cluster, endpoint: None }, resources))
    }

    async fn read(
        reader: &Reader,
        (cluster, which): &Self::Resource,
        _: &Wishes<Self>,
        suspects: &Suspects,
    ) -> Result<Rc<Cluster>, Reason> {
        setting::read(reader, cluster, *which == Setting::None, suspects).await
    }

    fn decide(
        &self,
        (_, which): &Self::Resource,
        cluster: &Rc<Cluster>,
        _: &Wishes<Self>,
        _: Option<&Write>,
    ) -> Result<Decision, Reason> {
        let (name, part, before, wanted) = match which {
            Setting::DnsAccess => {
                (DNS_ACCESS, "DNS endpoint", cluster.dns_endpoint_is_open(), self.dns_access)
            }
            Setting::GlobalAccess if self.moot_global_access(cluster).is_none() => {
                (GLOBAL_ACCESS, "private endpoint", cluster.global_access(), self.global_access)
            }
            Setting::GlobalAccess | Setting::None => return Ok(Decision::AsAsked),
        };
        if wanted != Some(!before) {
            return Ok(Decision::as_asked(wanted == Some(false)));
        }
        let has_only_dns = routes(cluster).iter().all(|(route, _)| *route == Route::Dns);
        if *which == Setting::DnsAccess && before && has_only_dns {
            let cause = format!(
                "{DNS_ACCESS} stays on: the DNS endpoint is the last way into cluster {}, whose IP \
                 endpoints are off",
                cluster.name
            );
            let hint = "Turn those on first, with gcloud's --enable-ip-access";
            return Err(Reason::refused(cause).hint(hint));
        }
        let resource = format!("{part} of cluster {}", cluster.name);
        let switches = vec![Switch { name, before, after: !before }];
        Ok(Decision::Change(Change::of_switches(resource, switches)))
    }

    /// A switch has two values, so every wish that is due wants it flipped.
    fn merge(
        (_, which): &Self::Resource,
        cluster: &Rc<Cluster>,
        _: &[&Self],
        _: &Wishes<Self>,
    ) -> Result<Write, Reason> {
        let update = match which {
            Setting::DnsAccess => ClusterUpdate::DnsAccess(!cluster.dns_endpoint_is_open()),
            _ => ClusterUpdate::GlobalAccess(!cluster.global_access()),
        };
        Ok(Write::Cluster { cluster: cluster.clone(), update })
    }

    fn require_others_kept(
        written: &Write,
        cluster: &Rc<Cluster>,
        wishes: &Wishes<Self>,
    ) -> Result<(), Reason> {
        let asks = Vec::from_iter(wishes.in_force.iter().map(|target| target.demand()));
        read_back::require_others_kept(written, cluster, &asks)
    }

    fn update(&self, state: &mut State, _: usize, reading: &Reading<Self>) {
        state.cluster = Rc::clone(&reading.stored);
    }

    async fn check(
        &self,
        reader: &Reader,
        state: &mut State,
        memory: &Memory,
        _: &[Change],
    ) -> Result<(), Reason> {
        if self.reachable {
            state.endpoint = Some(self.reach(reader, &state.cluster, memory).await?);
        }
        self.not_applicable(&state.cluster).map_or(Ok(()), Err)
    }

    fn summary(&self, State { cluster, endpoint }: &State, _: &[Change]) -> String {
        match endpoint {
            Some(endpoint) => format!("cluster {} answers at {endpoint}", cluster.name),
            None => format!("on cluster {}, {}", cluster.name, describe_endpoints(cluster)),
        }
    }

    fn warnings(&self, state: &State) -> Vec<String> {
        self.moot_global_access(&state.cluster).into_iter().collect()
    }
}

impl ControlPlaneSettings {
    pub fn permissions(&self, place: &Place, needs: &mut Permissions) {
        needs.cluster_setting(place, self.is_read_only());
        needs.read(place.cluster_project(), self.reachable.then_some(CONNECT));
    }

    /// Returns the endpoint that answers.
    async fn reach(
        &self,
        reader: &Reader,
        cluster: &Cluster,
        memory: &Memory,
    ) -> Result<String, Reason> {
        if let Some((identity, endpoint)) = &*memory.answered.borrow()
            && *identity == cluster.identity()
            && reader.trusts_earlier_probes
        {
            return Ok(endpoint.clone());
        }
        // The first try is brief, so that even a run with a short deadline can report on each
        // endpoint.
        let is_first = !memory.has_tried_endpoints.replace(true);
        let patience =
            if is_first && reader.cloud.waits { Patience::Brief } else { Patience::Full };
        // An earlier probe may date from before this run's own changes.
        match &*reader.since(Instant::now()).reach(cluster, patience).await? {
            Reach::Answered(plane, greeting) => {
                if let Greeting::TokenRejected(error) = greeting {
                    reader.warn(format!("Kubernetes answers, but rejects the token: {error}"));
                }
                memory.answered.replace(Some((cluster.identity(), plane.host.clone())));
                Ok(plane.host.clone())
            }
            Reach::Failed(failures) => {
                Err(self.no_answer(cluster, failures, reader.cloud.own_address.get()))
            }
        }
    }

    /// Set if all that the target asks for means nothing on this cluster.
    fn not_applicable(&self, cluster: &Cluster) -> Option<Reason> {
        let asks_nothing_else = self.dns_access.is_none() && !self.reachable;
        let moot = self.moot_global_access(cluster).filter(|_| asks_nothing_else)?;
        Some(Reason::new(Sort::NotApplicable, moot))
    }

    /// Why `global_access: true` means nothing on this cluster, if so.
    fn moot_global_access(&self, cluster: &Cluster) -> Option<String> {
        if self.global_access != Some(true) {
            return None;
        }
        let why = match cluster.private_endpoint() {
            _ if !cluster.has_ip_access() => "has its IP endpoints off",
            None => "has no private endpoint",
            Some(_) => return None,
        };
        let mut reason = format!(
            "cluster {} {why}, so {GLOBAL_ACCESS} means nothing there and is not set. The DNS \
             endpoint answers every region",
            cluster.name
        );
        if !self.dns_access.unwrap_or(cluster.dns_endpoint_is_open()) {
            reason +=
                &format!(", once {} opens it", self.remedy("control_planes", "dns_access: true"));
        }
        Some(reason)
    }
}
