//! The message for a control plane that does not answer: what each endpoint did, and what would
//! open it.

use std::net::Ipv4Addr;

use super::keys::ControlPlaneSettings;
use crate::google::api::cluster::Cluster;
use crate::google::api::kubernetes::Route;
use crate::google::error::ApiError;
use crate::reason::Reason;

impl ControlPlaneSettings {
    /// `own` is the runner's address, if this run has looked it up.
    pub(super) fn no_answer(
        &self,
        cluster: &Cluster,
        failures: &[(Route, ApiError)],
        own: Option<Ipv4Addr>,
    ) -> Reason {
        let mut parts = Vec::new();
        if !cluster.dns_endpoint_is_open() {
            let open = self.remedy("control_planes", "dns_access: true");
            parts.push(format!("DNS endpoint: closed ({open} opens it)"));
        }
        for (route, error) in failures {
            let remedy = match route {
                Route::Dns => None,
                Route::Public => self.public_remedy(cluster, own),
                Route::Private => Some(self.private_remedy(cluster)),
            };
            let remedy = error.advice.clone().or(remedy).map(|remedy| format!(" ({remedy})"));
            parts.push(format!("{route}: {}{}", error.reason, remedy.unwrap_or_default()));
        }
        if !cluster.has_ip_access() {
            parts.push("IP endpoints: off".to_owned());
        } else if cluster.public_endpoint().is_none() {
            parts.push("public endpoint: off".to_owned());
        }
        if cluster.is_in_a_fleet() {
            parts.push("Connect Gateway: gke-latch does not use that way in".to_owned());
        }
        let cause = format!("cluster {} does not answer", cluster.name);
        Reason { details: parts, ..Reason::not_yet(cause) }
    }

    /// Spells a setting as this user would write it, for a hint.
    pub(super) fn remedy(&self, section: &str, setting: &str) -> String {
        let setting = self.spelling.spell_in(section, setting);
        if self.only_waits { format!("`apply` with {setting}") } else { setting }
    }

    fn public_remedy(&self, cluster: &Cluster, own: Option<Ipv4Addr>) -> Option<String> {
        let networks = cluster.authorized_networks();
        if !networks.enabled {
            return None;
        }
        if let Some(own) = own.filter(|own| networks.lists(*own)) {
            return Some(format!(
                "{own} is admitted, but a runner's address may differ from one connection to the \
                 next; the DNS endpoint needs no authorized address"
            ));
        }
        let add = self.remedy("authorized_networks", "add: self");
        Some(format!("authorized networks are on; {add} admits this runner"))
    }

    fn private_remedy(&self, cluster: &Cluster) -> String {
        let (networks, is_peered) =
            (cluster.authorized_networks(), cluster.peering_name().is_some());
        let mut remedy = "it needs a route from this runner to the cluster's network".to_owned();
        if is_peered {
            remedy += ", and over a VPN export_custom_routes on the cluster's peering";
        }
        if networks.enabled && (is_peered || networks.filters_private_endpoint() != Some(false)) {
            remedy += ", and the runner's range among the authorized networks";
        }
        if !cluster.global_access() {
            let open = self.remedy("control_planes", "global_access: true");
            remedy += &format!(", and from another region {open}");
        }
        remedy
    }
}
