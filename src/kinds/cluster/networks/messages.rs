//! What an `authorized_networks` target says: its summary, warnings and refusals.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::keys::{AuthorizedNetworksSettings, GOOGLE_CLOUD_ACCESS};
use super::list::{State, expiry_of};
use crate::google::api::cluster::Cluster;
use crate::kinds::change::{Change, removed_by};
use crate::reason::{Reason, Sort};
use crate::values::address::Cidr;
use crate::values::text::list;

impl AuthorizedNetworksSettings {
    pub(super) fn who_is_admitted(&self, state: &State, made: &[Change]) -> String {
        let name = &state.cluster.name;
        if !state.stored().enabled {
            return format!("authorized networks are off on cluster {name}");
        }
        let others =
            if state.stored().admits_google_cloud() { ", and all of Google Cloud" } else { "" };
        let mut summary = format!("cluster {name} admits {}{others}", list(state.ranges()));
        let named = self.taken_out().filter_map(|it| it.range(state.own));
        let missed: Vec<_> = named.filter(|range| !state.had(*range, made)).collect();
        if !missed.is_empty() {
            summary += &format!("; not there to remove: {}", list(missed));
        }
        let switches = made.iter().flat_map(|change| &change.switches);
        if switches.into_iter().any(|it| it.name == GOOGLE_CLOUD_ACCESS && it.before && !it.after) {
            summary += "; Google Cloud's own addresses are no longer admitted, so Cloud Build's \
                        default pool and Cloud Run lose their way in";
        }
        summary
    }

    pub(super) fn dangers(&self, state: &State) -> Vec<String> {
        let name = &state.cluster.name;
        let stored = state.outcome();
        let mut warnings = Vec::new();
        if !stored.enabled || !state.cluster.has_ip_access() {
            return warnings;
        }
        if stored.admits_google_cloud() {
            warnings.push(format!(
                "cluster {name} also admits the public addresses of every Google Cloud customer. \
                 To end that, set `google_cloud_access: false` on an authorized_networks target \
                 in a config"
            ));
        }
        for block in stored.cidr_blocks.iter().filter(|block| !state.names(&self.remove, block)) {
            let range = &block.cidr_block;
            let is_everybody = block.range().is_some_and(|range| range.prefix_len() == 0);
            if is_everybody && !self.adds(state, block) {
                warnings.push(format!("cluster {name} has {range}, which admits everybody"));
            }
            if self.releases(state, block).next().is_some() && expiry_of(block).is_none() {
                warnings.push(format!(
                    "{range} stays: it has no expiry, so it is not gke-latch's to release"
                ));
            }
        }
        warnings
    }

    pub(super) fn list_is_off(&self, cluster: &Cluster) -> Reason {
        let turn_on = self.spelling.spell("enabled: true");
        Reason::refused(format!(
            "authorized networks are off on cluster {}, so it admits everybody, and turning them \
             on would lock everybody else out",
            cluster.name
        ))
        .hint(format!("If that is meant, set {turn_on}"))
    }

    pub(super) fn no_public_endpoint(&self, cluster: &Cluster, own: Ipv4Addr) -> Reason {
        let open_dns = self.spelling.spell_in("control_planes", "dns_access: true");
        let cause = format!(
            "cluster {} has no public endpoint, so admitting `self`, the public address {own}, \
             would open nothing",
            cluster.name
        );
        Reason::refused(cause).hint(format!(
            "Give the runner's private range in its place, or use the DNS endpoint, with {open_dns}"
        ))
    }
}

impl State {
    /// Whether the list has this range, or had it before one of the changes that were `made`.
    pub(super) fn had(&self, range: Ipv4Net, made: &[Change]) -> bool {
        let mut texts = self.ranges().map(String::as_str).chain(removed_by(made));
        texts.any(|text| text.parse().ok().map(Cidr::network) == Some(range))
    }
}

pub fn admitted_already(cluster: &Cluster) -> Reason {
    let cause = format!(
        "authorized networks are off on cluster {}, so it admits every address already, and \
         nothing was changed",
        cluster.name
    );
    Reason::new(Sort::NotApplicable, cause)
}

pub fn no_ip_access(sort: Sort, cluster: &Cluster) -> Reason {
    let cause = format!(
        "IP access is off on cluster {}, so authorized networks mean nothing there, and nothing \
         was changed",
        cluster.name
    );
    Reason::new(sort, cause).hint(format!(
        "Reach it by its DNS endpoint, {}{}",
        cluster.dns_endpoint().unwrap_or("once it has one"),
        if cluster.dns_endpoint_is_open() { "" } else { ", which `dns_access` must open first" }
    ))
}
