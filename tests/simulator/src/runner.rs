//! Where the caller is, and so which of a cluster's IP endpoints it can reach.

use std::net::Ipv4Addr;

use serde_json::Value;

use crate::endpoint_updates::parse_cidr;
use crate::http::{items, text};
use crate::{Cluster, Reply, Server, World};

/// The runner's way to private endpoints.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    None,
    SameRegion,
    /// Needs global access.
    OtherRegion,
    /// Needs custom routes exported on the cluster's own peering, if it has one.
    ExportedRoutes,
}

#[derive(Clone, Debug)]
pub struct Runner {
    /// What public endpoints see, and what the lookup answers.
    pub address: Ipv4Addr,
    /// What the lookup answers instead.
    pub lookup: Option<Reply>,
    /// Its address is one of Google Cloud's.
    pub in_google_cloud: bool,
    pub route: Route,
    /// The cluster that it runs in as a Pod, which its metadata server then tells.
    pub pod_of: Option<Cluster>,
    /// What private endpoints see.
    pub private_address: Ipv4Addr,
}

impl Default for Runner {
    fn default() -> Self {
        Self {
            address: Ipv4Addr::new(203, 0, 113, 7),
            lookup: None,
            pod_of: None,
            in_google_cloud: false,
            route: Route::None,
            private_address: Ipv4Addr::new(10, 20, 0, 7),
        }
    }
}

impl Runner {
    pub(crate) fn look_up(&self) -> Reply {
        self.lookup.clone().unwrap_or_else(|| Reply::text(200, format!("{}\n", self.address)))
    }
}

fn admits(networks: &Value, address: Ipv4Addr) -> bool {
    let holds = |(start, length): (Ipv4Addr, u8)| {
        (start.to_bits() ^ address.to_bits()).leading_zeros() >= u32::from(length)
    };
    networks["enabled"] != true
        || items(&networks["cidrBlocks"])
            .iter()
            .any(|block| parse_cidr(text(&block["cidrBlock"])).is_some_and(holds))
}

impl World {
    /// Whether the runner's packets get to the cluster's public or private endpoint.
    pub(crate) fn reaches(&self, cluster: &Cluster, endpoint: Server) -> bool {
        let Some(resource) = self.clusters.get(&cluster.path()) else { return false };
        let config = &resource["controlPlaneEndpointsConfig"]["ipEndpointsConfig"];
        let (networks, runner) = (&config["authorizedNetworksConfig"], &self.runner);
        if config["enabled"] != true || resource["status"] == "PROVISIONING" {
            return false;
        }
        if endpoint == Server::PublicEndpoint {
            let as_customer =
                runner.in_google_cloud && networks["gcpPublicCidrsAccessEnabled"] == true;
            return config["enablePublicEndpoint"] == true
                && (as_customer || admits(networks, runner.address));
        }
        let has_route = match runner.route {
            Route::None => false,
            Route::SameRegion => true,
            Route::OtherRegion => config["globalAccess"] == true,
            Route::ExportedRoutes => self.exports_routes(cluster),
        };
        let is_filtered =
            cluster.peering.is_some() || networks["privateEndpointEnforcementEnabled"] == true;
        has_route && (!is_filtered || admits(networks, runner.private_address))
    }

    fn exports_routes(&self, cluster: &Cluster) -> bool {
        let Some(name) = &cluster.peering else { return true };
        self.networks.get(&cluster.network).is_some_and(|network| {
            items(&network["peerings"])
                .iter()
                .any(|peering| peering["name"] == *name && peering["exportCustomRoutes"] == true)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_endpoint_opens_by_its_own_settings() {
        let (mut world, prod) = (World::default(), Cluster::new("shop", "prod"));
        let reached = |world: &World| {
            [Server::PublicEndpoint, Server::PrivateEndpoint].map(|ip| world.reaches(&prod, ip))
        };
        world.add_cluster(&prod);
        world.runner.route = Route::ExportedRoutes;
        assert_eq!(reached(&world), [true, false]);
        world.own_peering(&prod)["exportCustomRoutes"] = true.into();
        world.authorize(&prod, "10.20.0.0/16", "pool");
        assert_eq!(reached(&world), [false, true]);
        world.authorize(&prod, "203.0.113.7/32", "runner");
        assert_eq!(reached(&world), [true, true]);
        world.make_dns_only(&prod);
        assert_eq!(reached(&world), [false, false]);
    }
}
