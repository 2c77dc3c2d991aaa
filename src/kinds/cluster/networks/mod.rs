//! The `authorized_networks` kind, which edits the ranges that may reach a cluster's control plane.
//!
//! GKE replaces the whole list on each write, so `list` edits a fresh read of it. `expiry` stores a
//! temporary entry's expiry in its name. `shut_out` checks afterwards that removed ranges are
//! really out, and `messages` has the summary, warnings and refusals.

mod expiry;
pub mod keys;
mod list;
mod messages;
mod shut_out;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use jiff::Timestamp;

use self::keys::{AuthorizedNetworksSettings, GOOGLE_CLOUD_ACCESS, SETTING};
pub use self::list::tag_of;
use self::list::{State, Together};
use self::messages::{admitted_already, no_ip_access};
use super::{read_back, setting};
use crate::google::api::cluster::{AuthorizedNetworks, CidrBlock, Cluster};
use crate::google::api::write::{ClusterUpdate, Write};
use crate::google::error::{ApiError, Class};
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::kinds::change::{Change, Item, Switch};
use crate::kinds::kind::{Decision, Kind, Output, Reading, Selection, Wishes};
use crate::reason::{Reason, Sort};
use crate::values::address::Address;
use crate::values::scope::Place;
use crate::values::text::join;

#[derive(Default)]
pub struct Memory {
    /// Whether any read has shown the runner's address in the list.
    own_was_listed: Cell<bool>,
}

impl Kind for AuthorizedNetworksSettings {
    const OUTPUTS: &[Output<State>] = &[
        ("enabled", |state| state.stored().enabled.to_string()),
        ("cidrs", |state| join(state.ranges(), ",")),
        ("self", |state| state.own.map(|own| format!("{own}/32")).unwrap_or_default()),
    ];

    type Found = State;
    type Resource = State;
    type Stored = State;
    type Memory = Memory;

    async fn select(&self, reader: &Reader, _: &Memory) -> Result<Selection<Self>, Reason> {
        let cluster = reader.cluster().await?;
        let id = setting::id(SETTING, &cluster, self.is_read_only);
        let state = State { cluster, own: reader.cloud.own_address.get(), planned: None };
        Ok(Selection::new(state.clone(), vec![(id, state)]))
    }

    async fn read(
        reader: &Reader,
        found: &State,
        wishes: &Wishes<Self>,
        suspects: &Suspects,
    ) -> Result<State, Reason> {
        let is_read_only = wishes.in_force.iter().all(|target| target.is_read_only);
        let cluster = setting::read(reader, &found.cluster, is_read_only, suspects).await?;
        Ok(State { cluster, ..found.clone() })
    }

    fn decide(
        &self,
        _: &State,
        state: &State,
        wishes: &Wishes<Self>,
        written: Option<&Write>,
    ) -> Result<Decision, Reason> {
        let (cluster, stored) = (&state.cluster, state.stored());
        if self.is_read_only {
            return Ok(Decision::AsAsked);
        }
        let sets_more = self.enabled == Some(true) || self.google_cloud_access.is_some();
        if !cluster.has_ip_access() && (!self.add.is_empty() || sets_more) {
            // An open DNS endpoint takes any address, so nothing needs adding. If it is closed, the
            // added range has no way in yet, and the target waits.
            let has_no_way_in = !self.add.is_empty() && !cluster.dns_endpoint_is_open();
            let sort = if has_no_way_in { Sort::NotYet } else { Sort::NotApplicable };
            return Err(no_ip_access(sort, cluster));
        }
        let adds_self = self.additions().any(|entry| entry.cidr == Address::Own);
        if let Some(own) = state.own.filter(|_| adds_self && cluster.public_endpoint().is_none()) {
            return Err(self.no_public_endpoint(cluster, own));
        }
        let together = Together::of(&wishes.in_force);
        if self.needs_the_list() && !together.enabled.unwrap_or(stored.enabled) {
            let only_lets_a_job_in = self.additions().all(|entry| entry.lifetime().is_some())
                && self.remove.is_empty()
                && self.google_cloud_access != Some(false);
            return Err(if only_lets_a_job_in {
                admitted_already(cluster)
            } else {
                self.list_is_off(cluster)
            });
        }
        // A read-back uses the time of the read before the write. Otherwise a new entry could look
        // due for renewal after a slow operation.
        let now = match written {
            Some(Write::Cluster { cluster: before, .. }) => googles_time(before)?,
            _ => googles_time(cluster)?,
        };
        let edited = self.edit(stored, state, &together, now);
        if edited == *stored {
            return Ok(Decision::as_asked(!self.demand().rejects.is_empty()));
        }
        Ok(Decision::Change(self.change(cluster, &edited)))
    }

    fn merge(
        _: &State,
        state: &State,
        due: &[&Self],
        wishes: &Wishes<Self>,
    ) -> Result<Write, Reason> {
        let (cluster, stored) = (state.cluster.clone(), state.stored());
        let (together, now) = (Together::of(&wishes.in_force), googles_time(&cluster)?);
        let edit = |list, target: &&Self| target.edit(&list, state, &together, now);
        let edited = due.iter().fold(stored.clone(), edit);
        let count = edited.cidr_blocks.len();
        let max = if cluster.is_public_only() { 50 } else { 100 };
        if count > max && count > stored.cidr_blocks.len() {
            let cause = format!(
                "cluster {} would have {count} authorized networks, and GKE allows {max}",
                cluster.name
            );
            return Err(Reason::refused(cause).hint("Remove or merge some"));
        }
        Ok(Write::Cluster { cluster, update: ClusterUpdate::AuthorizedNetworks(edited) })
    }

    fn require_others_kept(
        written: &Write,
        state: &State,
        wishes: &Wishes<Self>,
    ) -> Result<(), Reason> {
        let asks = Vec::from_iter(wishes.in_force.iter().map(|target| target.demand()));
        read_back::require_others_kept(written, &state.cluster, &asks)
    }

    /// Another target may turn the list on, or take out a wider range that admits a removed one.
    fn depends_on_others(&self) -> bool {
        self.addresses().next().is_some() || self.google_cloud_access.is_some()
    }

    fn may_select(&self, place: &Place, found: &State) -> bool {
        !self.is_read_only && found.cluster.may_be_at(place)
    }

    fn update(&self, state: &mut State, _: usize, reading: &Reading<Self>) {
        *state = State::clone(&reading.stored);
        if let Some(Write::Cluster { update: ClusterUpdate::AuthorizedNetworks(list), .. }) =
            &reading.planned
        {
            state.planned = Some(list.clone());
        }
    }

    async fn check(
        &self,
        _: &Reader,
        state: &mut State,
        memory: &Memory,
        made: &[Change],
    ) -> Result<(), Reason> {
        if !state.cluster.has_ip_access() {
            return Ok(());
        }
        self.require_removed(state)?;
        self.require_released(state)?;
        if state.own.is_some_and(|own| state.had(own.into(), made)) {
            memory.own_was_listed.set(true);
        }
        if memory.own_was_listed.get() {
            return Ok(());
        }
        self.require_no_earlier_self(state)
    }

    fn summary(&self, state: &State, made: &[Change]) -> String {
        self.who_is_admitted(state, made)
    }

    fn warnings(&self, state: &State) -> Vec<String> {
        self.dangers(state)
    }
}

impl AuthorizedNetworksSettings {
    fn change(&self, cluster: &Cluster, edited: &AuthorizedNetworks) -> Change {
        let stored = cluster.authorized_networks();
        let mut switches =
            vec![Switch { name: "enabled", before: stored.enabled, after: edited.enabled }];
        let (before, after) = (stored.admits_google_cloud(), edited.admits_google_cloud());
        if self.google_cloud_access.is_some() || edited.enabled && before != after {
            switches.push(Switch { name: GOOGLE_CLOUD_ACCESS, before, after });
        }
        let item = |block: &CidrBlock| Item {
            value: block.cidr_block.clone(),
            label: block.display_name.as_ref().map(|name| format!("({name})")),
        };
        let [before, after] =
            [stored, edited].map(|list| Vec::from_iter(list.cidr_blocks.iter().map(item)));
        let resource = format!("authorized networks of cluster {}", cluster.name);
        Change { switches, ..Change::of_list(resource, &before, &after) }
    }
}

fn googles_time(cluster: &Cluster) -> Result<Timestamp, ApiError> {
    cluster.read_at.ok_or_else(|| {
        ApiError::new(Class::Fatal, "tell Google's time", "the reply has no Date header")
            .advise("Let the proxy pass it on")
    })
}
