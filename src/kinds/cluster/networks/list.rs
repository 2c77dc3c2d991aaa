//! Edits the list of authorized networks: adds, renews and removes entries, and drops expired ones.
//! Entries that the target does not name are kept unless they have expired. No I/O.

use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use ipnet::Ipv4Net;
use jiff::Timestamp;

use super::expiry;
use super::keys::{AuthorizedNetworksSettings, Entry};
use crate::google::api::cluster::{AuthorizedNetworks, CidrBlock, Cluster};
use crate::values::address::Address;
use crate::values::job::{Step, split_tag};
use crate::values::text::join;

/// An expired entry stays this long, for a job that is just ending.
const PRUNE_AFTER: Duration = Duration::from_secs(5 * 60);

/// The list as it was read, and the address that `self` stands for.
#[derive(Clone)]
pub struct State {
    pub cluster: Rc<Cluster>,
    pub own: Option<Ipv4Addr>,
    /// Under `plan`, the list as it would be.
    pub planned: Option<AuthorizedNetworks>,
}

impl State {
    pub fn stored(&self) -> &AuthorizedNetworks {
        self.cluster.authorized_networks()
    }

    /// The list as this run leaves it or, under `plan`, as it would.
    pub fn outcome(&self) -> &AuthorizedNetworks {
        self.planned.as_ref().unwrap_or(self.stored())
    }

    pub fn ranges(&self) -> impl Iterator<Item = &String> {
        self.stored().cidr_blocks.iter().map(|block| &block.cidr_block)
    }

    /// Whether one of `addresses` is this entry's range.
    pub fn names(&self, addresses: &[Address], block: &CidrBlock) -> bool {
        let Some(range) = block.range() else { return false };
        addresses.iter().any(|address| address.range(self.own) == Some(range))
    }
}

/// What the targets on one cluster ask of its list together.
pub struct Together {
    pub enabled: Option<bool>,
    pub keeps_google_cloud: bool,
}

impl Together {
    pub fn of(targets: &[Rc<AuthorizedNetworksSettings>]) -> Self {
        Self {
            enabled: targets.iter().find_map(|target| target.enabled),
            keeps_google_cloud: targets.iter().any(|it| it.google_cloud_access == Some(true)),
        }
    }
}

impl AuthorizedNetworksSettings {
    /// Whether the target asks for something that has no effect while the list is off.
    pub(super) fn needs_the_list(&self) -> bool {
        !self.add.is_empty() || self.google_cloud_access == Some(false)
    }

    /// The setting with this target's edits. `now` is Google's time, because a runner whose clock
    /// is fast would drop other jobs' entries early.
    pub(super) fn edit(
        &self,
        stored: &AuthorizedNetworks,
        state: &State,
        together: &Together,
        now: Timestamp,
    ) -> AuthorizedNetworks {
        let sets_the_list = !self.add.is_empty() || self.google_cloud_access.is_some();
        let switch = if sets_the_list { together.enabled } else { self.enabled };
        if !switch.unwrap_or(stored.enabled) {
            return if stored.enabled { AuthorizedNetworks::default() } else { stored.clone() };
        }
        let mut edited = AuthorizedNetworks { enabled: true, ..stored.clone() };
        // A cluster whose list is off reports this as true, which would admit all of Google Cloud.
        if !stored.enabled && stored.admits_google_cloud() && !together.keeps_google_cloud {
            edited.google_cloud_access = Some(false);
        }
        edited.cidr_blocks.retain(|block| !self.takes_out(block, state, now));
        let tag = match &self.step {
            Some(Step::Main(tag)) => Some(tag.as_str()),
            _ => None,
        };
        for entry in self.additions() {
            if let Some(range) = entry.cidr.range(state.own) {
                add(&mut edited.cidr_blocks, range, entry, tag, now);
            }
        }
        // GKE may omit a false value from its replies. So the flag is set only if it differs, or if
        // there is a write anyway.
        let differs = self.google_cloud_access != Some(stored.admits_google_cloud());
        if self.google_cloud_access.is_some() && (differs || edited != *stored) {
            edited.google_cloud_access = self.google_cloud_access;
        }
        edited
    }

    /// Whether `add` has this block's range.
    pub(super) fn adds(&self, state: &State, block: &CidrBlock) -> bool {
        self.additions().any(|entry| state.names(&[entry.cidr], block))
    }

    /// The entries under `release` that have this block's range.
    pub(super) fn releases(
        &self,
        state: &State,
        block: &CidrBlock,
    ) -> impl Iterator<Item = &Entry> {
        let entries = self.release.iter().map(|listed| &listed.0);
        entries.filter(|entry| state.names(&[entry.cidr], block))
    }

    fn takes_out(&self, block: &CidrBlock, state: &State, now: Timestamp) -> bool {
        if let Some(Step::Post(tag)) = &self.step {
            return tag_of(block) == Some(tag);
        }
        match expiry_of(block) {
            _ if state.names(&self.remove, block) => true,
            Some((expires, _)) => {
                let is_released = self.releases(state, block).any(|it| it.name() == name_of(block));
                is_released || now > later(expires, PRUNE_AFTER)
            }
            None => false,
        }
    }
}

/// Adds an entry, or renews one that has less than half of its lifetime left.
///
/// Only a new entry gets this job's `tag`. An entry with another job's tag loses it: both jobs now
/// use the entry, so neither post step may remove it.
fn add(
    blocks: &mut Vec<CidrBlock>,
    range: Ipv4Net,
    entry: &Entry,
    tag: Option<&str>,
    now: Timestamp,
) {
    let is_same = |block: &CidrBlock| block.range() == Some(range);
    let is_anothers = |block: &CidrBlock| tag_of(block).is_some() && tag_of(block) != tag;
    let lasts = |block: &CidrBlock| match (expiry_of(block), entry.lifetime()) {
        (None, _) => true,
        (Some((expires, _)), Some(period)) => expires >= later(now, period / 2),
        (Some(_), None) => false,
    };
    if blocks.iter().any(|block| is_same(block) && lasts(block) && !is_anothers(block)) {
        return;
    }
    let name = entry.name();
    let expires = entry.lifetime().map(|period| later(now, period));
    match blocks.iter_mut().find(|block| is_same(block)) {
        Some(block) => {
            let old_expiry = expiry_of(block).map_or(now, |(expires, _)| expires);
            let expires = expires.map(|expires| expires.max(old_expiry));
            let tag = tag.filter(|_| tag_of(block) == tag);
            // Renaming somebody else's entry would let this target's `release` delete it.
            let is_in_use = expires.is_some() && old_expiry > now;
            let name = if is_in_use { name_of(block) } else { name.or(name_of(block)) };
            block.display_name = display_name(expires, tag, name);
        }
        None => blocks.push(CidrBlock {
            cidr_block: range.to_string(),
            display_name: display_name(expires, tag, name),
            ..CidrBlock::default()
        }),
    }
}

fn display_name(
    expires: Option<Timestamp>,
    tag: Option<&str>,
    name: Option<&str>,
) -> Option<String> {
    let Some(expires) = expires else { return name.map(str::to_owned) };
    let name = Some(join(tag.into_iter().chain(name), "-")).filter(|name| !name.is_empty());
    Some(expiry::display_name(expires, name.as_deref()))
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

pub fn expiry_of(block: &CidrBlock) -> Option<(Timestamp, Option<&str>)> {
    expiry::parse(block.display_name.as_deref()?)
}

/// The tag of the job that added an expiring entry, if nobody else has asked for it since.
pub fn tag_of(block: &CidrBlock) -> Option<&str> {
    split_tag(expiry_of(block)?.1?).map(|(tag, _)| tag)
}

/// The name of an expiring entry, without any tag.
pub fn name_of(block: &CidrBlock) -> Option<&str> {
    let name = expiry_of(block)?.1?;
    Some(split_tag(name).map_or(name, |(_, rest)| rest)).filter(|name| !name.is_empty())
}
