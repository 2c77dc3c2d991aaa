//! Reads a VPC network and its peerings. The update of a peering is in `write`.

use std::fmt::{self, Display};

use serde::Deserialize;
use serde_json::Value;

use super::{Api, Call, Link};
use crate::google::error::Result;

pub const GET_NETWORK: &str = "compute.networks.get";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flag {
    ExportCustom,
    ImportCustom,
    ExportPublic,
    ImportPublic,
}

impl Flag {
    pub const ALL: [Self; 4] =
        [Self::ExportCustom, Self::ImportCustom, Self::ExportPublic, Self::ImportPublic];

    pub(super) fn field(self) -> &'static str {
        match self {
            Self::ExportCustom => "exportCustomRoutes",
            Self::ImportCustom => "importCustomRoutes",
            Self::ExportPublic => "exportSubnetRoutesWithPublicIp",
            Self::ImportPublic => "importSubnetRoutesWithPublicIp",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkPath {
    pub project: String,
    pub name: String,
}

impl Display for NetworkPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "projects/{}/global/networks/{}", self.project, self.name)
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Network {
    /// The path as it was given in the request, which may have the project's number.
    #[serde(skip)]
    pub path: NetworkPath,
    id: String,
    pub self_link: Link,
    pub peerings: Vec<Peering>,
}

impl Network {
    /// A key that is the same whether the project is given by id or by number, and that changes if
    /// the network is recreated under the same name.
    pub fn identity(&self) -> String {
        format!("{} {}", self.self_link.path(), self.id)
    }

    pub fn peering(&self, name: &str) -> Option<&Peering> {
        self.peerings.iter().find(|peering| peering.name == name)
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Peering {
    pub name: String,
    pub state: String,
    pub state_details: String,
    export_custom_routes: bool,
    import_custom_routes: bool,
    export_subnet_routes_with_public_ip: Option<bool>,
    import_subnet_routes_with_public_ip: bool,
    update_strategy: String,
    connection_status: Value,
}

impl Peering {
    pub fn flag(&self, flag: Flag) -> bool {
        match flag {
            Flag::ExportCustom => self.export_custom_routes,
            Flag::ImportCustom => self.import_custom_routes,
            // The one flag whose documented default is true.
            Flag::ExportPublic => self.export_subnet_routes_with_public_ip.unwrap_or(true),
            Flag::ImportPublic => self.import_subnet_routes_with_public_ip,
        }
    }

    /// Under the strategy `CONSENSUS`, a flag has no effect until the peer agrees. Returns the
    /// update's status until then, and `None` afterwards.
    pub fn awaiting_consensus(&self) -> Option<&str> {
        let status =
            self.connection_status["consensusState"]["updateStatus"].as_str().unwrap_or("unknown");
        let consensus = self.update_strategy == "CONSENSUS"
            || self.connection_status["updateStrategy"] == "CONSENSUS";
        (consensus && status != "IN_SYNC").then_some(status)
    }
}

impl Api {
    pub async fn network(&self, path: &NetworkPath) -> Result<Network> {
        let segments = ["projects", &path.project, "global", "networks", &path.name];
        let call =
            Call::new(format!("read network {}", path.name), &self.endpoints.compute, &segments)?
                .needs(GET_NETWORK, &path.project)
                .query("fields", "id,selfLink,peerings");
        Ok(Network { path: path.clone(), ..self.json(call).await? })
    }
}
