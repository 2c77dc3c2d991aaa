//! The ways into a cluster's control plane, and proof that it answers.

pub mod keys;
mod no_answer;
#[cfg(test)]
pub mod tests;

use std::cell::Cell;
use std::rc::Rc;

use self::keys::ControlPlaneSettings;
use self::keys::{DNS_ACCESS, GLOBAL_ACCESS};
use super::{read_back, setting};
use crate::google::api::cluster::Cluster;
use crate::google::api::kubernetes::{CONNECT, Greeting, Route};
use crate::google::api::write::{ClusterUpdate, Write};
use crate::inventory::control_plane::{Patience, Reach, describe_endpoints, routes};
use crate::inventory::reader::Reader;
use crate::kinds::change::{Diff, Switch};
use crate::kinds::check::{Context, Mistake};
use crate::kinds::claim::Resource;
use crate::kinds::decision::{Change, Decision};
use crate::kinds::kind::{Kind, Output};
use crate::kinds::permissions::Permissions;
use crate::kinds::section::{Keys, Target};
use crate::reason::Reason;
use crate::values::scope::Place;

const SETTING: &str = "endpoints";
/// The kinds that can open or close a way in.
const OPENERS: &[&str] = &["peering", "authorized_networks", "control_plane"];

#[derive(Default)]
struct Earlier {
    tried_endpoints: Cell<bool>,
}

pub struct State {
    cluster: Rc<Cluster>,
    /// The endpoint that answered.
    endpoint: Option<String>,
}

impl Keys for ControlPlaneSettings {
    const DESIRED: &[&str] = &[DNS_ACCESS, GLOBAL_ACCESS];

    fn check(mut self, context: &Context) -> Result<Target, Mistake> {
        self.check_rules(context)?;
        let (resource, demand) = (setting::in_config(SETTING, context.place), self.demand());
        let verifies_after = if self.reachable { OPENERS } else { &[] };
        Ok(Target { resource, demand, verifies_after, ..Target::new(self) })
    }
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

    type State = State;

    fn permissions(&self, place: &Place, needs: &mut Permissions) {
        setting::permissions(self.is_read_only(), place, needs);
        needs.read(place.cluster_project(), self.reachable.then_some(CONNECT));
    }

    async fn locate(&self, reader: &Reader<'_>) -> Result<State, Reason> {
        Ok(State { cluster: reader.cluster().await?, endpoint: None })
    }

    async fn read(&self, reader: &Reader<'_>, known: &State) -> Result<State, Reason> {
        let cluster = setting::read(self.is_read_only(), reader, &known.cluster).await?;
        Ok(State { cluster, endpoint: None })
    }

    fn decide(&self, state: &State, written: Option<&Write>) -> Result<Decision, Reason> {
        let cluster = &state.cluster;
        if let Some(write) = written {
            read_back::require_others_kept(write, cluster, &self.demand())?;
        }
        let moot = self.moot_global_access(cluster);
        if let Some(reason) = moot.clone().filter(|_| self.dns_access.is_none() && !self.reachable)
        {
            return Ok(Decision::NotApplicable(reason));
        }
        let mut changes = Vec::new();
        let mut change = |name, part: &str, after: bool, update| {
            let resource = format!("{part} of cluster {}", cluster.name);
            let switches = vec![Switch { name, before: !after, after }];
            let diff = Diff { resource, switches, ..Diff::default() };
            changes
                .push(Change { diff, write: Write::Cluster { cluster: cluster.clone(), update } });
        };
        if let Some(on) = self.dns_access.filter(|on| *on != cluster.dns_endpoint_is_open()) {
            if !on && routes(cluster).iter().all(|(route, _)| *route == Route::Dns) {
                return Err(Reason::refused(format!(
                    "{DNS_ACCESS} stays on: the DNS endpoint is the last way into cluster {}, \
                     whose IP endpoints are off",
                    cluster.name
                ))
                .hint("Turn those on first, with gcloud's --enable-ip-access"));
            }
            change(DNS_ACCESS, "DNS endpoint", on, ClusterUpdate::DnsAccess(on));
        }
        if let Some(on) = self.global_access.filter(|on| *on != cluster.global_access())
            && moot.is_none()
        {
            change(GLOBAL_ACCESS, "private endpoint", on, ClusterUpdate::GlobalAccess(on));
        }
        Ok(Decision::of_changes(changes, !self.demand().rejects.is_empty()))
    }

    fn shows(&self, State { cluster, .. }: &State, write: &Write) -> bool {
        match write {
            Write::Cluster { update: ClusterUpdate::DnsAccess(on), .. } => {
                cluster.dns_endpoint_is_open() == *on
            }
            _ => Some(cluster.global_access()) == self.global_access,
        }
    }

    fn resources(&self, state: &State) -> Vec<Resource> {
        setting::resources(SETTING, &state.cluster)
    }

    async fn verify(&self, reader: &Reader<'_>, state: &mut State) -> Result<(), Reason> {
        if !self.reachable {
            return Ok(());
        }
        // A brief first try gives even an early deadline something to say of each endpoint.
        let earlier = reader.memory.of::<Earlier>();
        let is_first = !earlier.tried_endpoints.get();
        earlier.tried_endpoints.set(true);
        let patience =
            if is_first && reader.cloud.waits { Patience::Brief } else { Patience::Full };
        match &*reader.reach(&state.cluster, patience).await? {
            Reach::Answered(plane, greeting) => {
                if let Greeting::TokenRejected(error) = greeting {
                    reader.warn(format!("Kubernetes answers, but rejects the token: {error}"));
                }
                state.endpoint = Some(plane.host.clone());
                Ok(())
            }
            Reach::Failed(failures) => {
                let own = reader.cloud.own_address.get();
                Err(Reason::not_yet(self.no_answer(&state.cluster, failures, own)))
            }
        }
    }

    fn summary(&self, State { cluster, endpoint }: &State, _: &[Diff]) -> String {
        match endpoint {
            Some(endpoint) => format!("cluster {} answers at {endpoint}", cluster.name),
            None => format!("on cluster {}, {}", cluster.name, describe_endpoints(cluster)),
        }
    }

    fn warnings(&self, state: &State, _: &[Diff]) -> Vec<String> {
        self.moot_global_access(&state.cluster).into_iter().collect()
    }
}

impl ControlPlaneSettings {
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
