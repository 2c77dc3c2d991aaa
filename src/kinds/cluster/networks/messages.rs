//! What an `authorized_networks` target says: its summary, warnings and refusals.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::keys::AuthorizedNetworksSettings;
use super::list::expiry_of;
use super::state::State;
use crate::google::api::cluster::Cluster;
use crate::kinds::change::Diff;
use crate::values::address::{Address, Cidr};
use crate::values::text::list;

impl AuthorizedNetworksSettings {
    pub(super) fn who_is_admitted(&self, state: &State, made: &[Diff]) -> String {
        let name = &state.cluster.name;
        if !state.stored().enabled {
            return format!("authorized networks are off on cluster {name}");
        }
        let others =
            if state.stored().admits_google_cloud() { ", and all of Google Cloud" } else { "" };
        let mut summary = format!("cluster {name} admits {}{others}", list(state.ranges()));
        let named = self.remove.iter().chain(&self.release).filter_map(|it| it.range(state.own));
        let missed: Vec<_> = named.filter(|range| !state.had(*range, made)).collect();
        if !missed.is_empty() {
            summary += &format!("; not there to remove: {}", list(missed));
        }
        summary
    }

    pub(super) fn dangers(&self, state: &State) -> Vec<String> {
        let (name, stored) = (&state.cluster.name, state.stored());
        let mut warnings = Vec::new();
        if !self.enabled.unwrap_or(stored.enabled) || !state.cluster.has_ip_access() {
            return warnings;
        }
        if self.google_cloud_access.unwrap_or(stored.admits_google_cloud()) {
            warnings.push(format!(
                "cluster {name} also admits the public addresses of every Google Cloud customer. \
                 To end that, set `google_cloud_access: false` on an authorized_networks target \
                 in a config"
            ));
        }
        let added: Vec<Address> = self.additions().map(|entry| entry.cidr).collect();
        for block in stored.cidr_blocks.iter().filter(|block| !state.names(&self.remove, block)) {
            let range = &block.cidr_block;
            let is_everybody = block.range().is_some_and(|range| range.prefix_len() == 0);
            if is_everybody && !state.names(&added, block) {
                warnings.push(format!("cluster {name} has {range}, which admits everybody"));
            }
            if state.names(&self.release, block) && expiry_of(block).is_none() {
                warnings.push(format!(
                    "{range} stays: it has no expiry, so it is not gke-latch's to release"
                ));
            }
        }
        warnings
    }

    pub(super) fn list_is_off(&self, cluster: &Cluster) -> String {
        let turn_on = self.spelling.spell("enabled: true");
        format!(
            "authorized networks are off on cluster {}, so it admits everybody, and turning them \
             on would lock everybody else out. If that is meant, set {turn_on}",
            cluster.name
        )
    }

    pub(super) fn no_public_endpoint(&self, cluster: &Cluster, own: Ipv4Addr) -> String {
        let open_dns = self.spelling.spell_in("control_planes", "dns_access: true");
        format!(
            "cluster {} has no public endpoint, so admitting `self`, the public address {own}, \
             would open nothing. Give the runner's private range in its place, or use the DNS \
             endpoint, with {open_dns}",
            cluster.name
        )
    }

    pub(super) fn removals(&self, state: &State) -> impl Iterator<Item = Ipv4Net> {
        self.remove.iter().filter_map(|address| address.range(state.own))
    }
}

impl State {
    /// Whether the list has this range, or had it before one of the changes that were `made`.
    fn had(&self, range: Ipv4Net, made: &[Diff]) -> bool {
        let mut lines = self.ranges().chain(made.iter().flat_map(|diff| &diff.before));
        let range_in = |line: &str| line.split(' ').next()?.parse().ok().map(Cidr::network);
        lines.any(|line| range_in(line) == Some(range))
    }
}

pub fn no_ip_access(cluster: &Cluster) -> String {
    format!(
        "IP access is off on cluster {}, so authorized networks mean nothing there, and nothing \
         was changed. Reach it by its DNS endpoint, {}{}",
        cluster.name,
        cluster.dns_endpoint().unwrap_or("once it has one"),
        if cluster.dns_endpoint_is_open() { "" } else { ", which `dns_access` must open first" }
    )
}
