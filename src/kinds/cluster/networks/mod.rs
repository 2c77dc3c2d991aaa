//! The ranges that may reach a cluster's control plane.

mod entry;
mod expiry;
pub mod keys;
mod list;
mod messages;
mod shut_out;
mod state;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use jiff::Timestamp;

use self::keys::AuthorizedNetworksSettings;
pub use self::list::tag_of;
use self::messages::no_ip_access;
use self::state::State;
use super::read_back::require_others_kept;
use super::setting;
use crate::google::api::cluster::{AuthorizedNetworks, CidrBlock, Cluster};
use crate::google::api::write::{ClusterUpdate, Write};
use crate::google::error::{ApiError, Class};
use crate::inventory::reader::Reader;
use crate::kinds::change::{Diff, Switch};
use crate::kinds::check::{Context, Mistake};
use crate::kinds::claim::Resource;
use crate::kinds::decision::{Change, Decision};
use crate::kinds::kind::{Kind, Output};
use crate::kinds::permissions::Permissions;
use crate::kinds::section::{Keys, Target};
use crate::reason::Reason;
use crate::values::address::Address;
use crate::values::scope::Place;
use crate::values::text::join;

const SETTING: &str = "authorized networks";

/// Whether any look has found the runner's address in the list.
#[derive(Default)]
struct OwnWasListed(Cell<bool>);

impl Keys for AuthorizedNetworksSettings {
    const DESIRED: &[&str] = &["add", "remove", "release", "enabled", "google_cloud_access"];

    fn check(mut self, context: &Context) -> Result<Target, Mistake> {
        self.check_rules(context)?;
        let (resource, demand) = (setting::in_config(SETTING, context.place), self.demand());
        let uses_self = self.addresses().any(|address| *address == Address::Own);
        // Another target may take out the wider range that would still admit a removed one.
        let verifies_after: &[&str] =
            if self.remove.is_empty() { &[] } else { &["authorized_networks"] };
        Ok(Target { resource, demand, uses_self, verifies_after, ..Target::new(self) })
    }
}

impl Kind for AuthorizedNetworksSettings {
    const OUTPUTS: &[Output<State>] = &[
        ("enabled", |state| state.stored().enabled.to_string()),
        ("cidrs", |state| join(state.ranges(), ",")),
        ("self", |state| state.own.map(|own| format!("{own}/32")).unwrap_or_default()),
    ];

    type State = State;

    fn permissions(&self, place: &Place, needs: &mut Permissions) {
        setting::permissions(self.is_read_only, place, needs);
    }

    async fn locate(&self, reader: &Reader<'_>) -> Result<State, Reason> {
        Ok(State { cluster: reader.cluster().await?, own: reader.cloud.own_address.get() })
    }

    async fn read(&self, reader: &Reader<'_>, known: &State) -> Result<State, Reason> {
        let cluster = setting::read(self.is_read_only, reader, &known.cluster).await?;
        let state = State { cluster, own: known.own };
        if state.stored().cidr_blocks.iter().any(|block| state.names(&[Address::Own], block)) {
            reader.memory.of::<OwnWasListed>().0.set(true);
        }
        Ok(state)
    }

    fn decide(&self, state: &State, written: Option<&Write>) -> Result<Decision, Reason> {
        let (cluster, stored) = (&state.cluster, state.stored());
        if let Some(write) = written {
            require_others_kept(write, cluster, &self.demand())?;
            // The list is not judged anew, or a slow operation would call for a renewal.
            return Ok(Decision::Done);
        }
        if self.is_read_only {
            return Ok(Decision::Done);
        }
        let sets_more = self.enabled == Some(true) || self.google_cloud_access.is_some();
        if !cluster.has_ip_access() && (!self.add.is_empty() || sets_more) {
            // An open DNS endpoint takes any address. A closed one leaves it no way in.
            if !self.add.is_empty() && !cluster.dns_endpoint_is_open() {
                return Err(Reason::not_yet(no_ip_access(cluster)));
            }
            return Ok(Decision::NotApplicable(no_ip_access(cluster)));
        }
        let adds_self = self.additions().any(|entry| entry.cidr == Address::Own);
        if let Some(own) = state.own.filter(|_| adds_self && cluster.public_endpoint().is_none()) {
            return Err(Reason::refused(self.no_public_endpoint(cluster, own)));
        }
        if self.needs_the_list() && !self.enabled.unwrap_or(stored.enabled) {
            return Err(Reason::refused(self.list_is_off(cluster)));
        }
        let edited = self.edit(state, googles_time(cluster)?);
        if edited == *stored {
            let removes = !self.demand().rejects.is_empty();
            return Ok(Decision::of_changes(Vec::new(), removes));
        }
        let (count, max) =
            (edited.cidr_blocks.len(), if cluster.is_public_only() { 50 } else { 100 });
        if count > max && count > stored.cidr_blocks.len() {
            return Err(Reason::refused(format!(
                "cluster {} would have {count} authorized networks, and GKE allows {max}",
                cluster.name
            ))
            .hint("Remove or merge some"));
        }
        let diff = self.diff(cluster, &edited);
        let update = ClusterUpdate::AuthorizedNetworks(edited);
        let write = Write::Cluster { cluster: cluster.clone(), update };
        Ok(Decision::Change(vec![Change { diff, write }]))
    }

    fn shows(&self, state: &State, write: &Write) -> bool {
        let Write::Cluster { cluster: before, .. } = write else { return false };
        let stored = state.stored();
        let is_on_if_needed = stored.enabled || !self.needs_the_list();
        is_on_if_needed && before.read_at.is_some_and(|then| self.edit(state, then) == *stored)
    }

    fn resources(&self, state: &State) -> Vec<Resource> {
        setting::resources(SETTING, &state.cluster)
    }

    async fn verify(&self, reader: &Reader<'_>, state: &mut State) -> Result<(), Reason> {
        let shuts_out = !self.remove.is_empty() || self.release.contains(&Address::Own);
        if !shuts_out || !state.cluster.has_ip_access() {
            return Ok(());
        }
        // It may have come from a listing, which lags.
        state.cluster = reader.confirm_cluster(&state.cluster).await?;
        // Under `plan` the changes are still due.
        let edited = self.edit(state, googles_time(&state.cluster)?);
        self.require_removed(state, &edited)?;
        if reader.memory.of::<OwnWasListed>().0.get() {
            return Ok(());
        }
        self.require_no_earlier_self(state, &edited)
    }

    fn summary(&self, state: &State, made: &[Diff]) -> String {
        self.who_is_admitted(state, made)
    }

    fn warnings(&self, state: &State, _: &[Diff]) -> Vec<String> {
        self.dangers(state)
    }
}

impl AuthorizedNetworksSettings {
    /// Whether it asks for something that does not hold while the list is off.
    fn needs_the_list(&self) -> bool {
        !self.add.is_empty() || self.google_cloud_access == Some(false)
    }

    fn diff(&self, cluster: &Cluster, edited: &AuthorizedNetworks) -> Diff {
        let stored = cluster.authorized_networks();
        let mut switches =
            vec![Switch { name: "enabled", before: stored.enabled, after: edited.enabled }];
        if let Some(after) = self.google_cloud_access {
            let before = stored.admits_google_cloud();
            switches.push(Switch { name: "google_cloud_access", before, after });
        }
        Diff {
            resource: format!("authorized networks of cluster {}", cluster.name),
            switches,
            before: stored.cidr_blocks.iter().map(CidrBlock::to_string).collect(),
            after: edited.cidr_blocks.iter().map(CidrBlock::to_string).collect(),
        }
    }
}

fn googles_time(cluster: &Cluster) -> Result<Timestamp, ApiError> {
    cluster.read_at.ok_or_else(|| {
        ApiError::new(Class::Fatal, "tell Google's time", "the reply has no Date header")
            .advise("Let the proxy pass it on")
    })
}
