//! Compute's networks: their peerings, and the operation that updates one.

use std::fmt::{self, Display};

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Api, ApiError, Call, Result};

/// The API's names for the flags, in the order of `PeeringSettings::FLAGS`.
const FLAGS: [&str; 4] = [
    "exportCustomRoutes",
    "importCustomRoutes",
    "exportSubnetRoutesWithPublicIp",
    "importSubnetRoutesWithPublicIp",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
#[serde(default)]
pub struct Network {
    pub peerings: Vec<Peering>,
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
    pub fn flags(&self) -> [bool; 4] {
        [
            self.export_custom_routes,
            self.import_custom_routes,
            // The one flag whose documented default is true.
            self.export_subnet_routes_with_public_ip.unwrap_or(true),
            self.import_subnet_routes_with_public_ip,
        ]
    }

    /// Under `CONSENSUS` a flag has no effect until the peer agrees. This is the status until then.
    pub fn awaiting_consensus(&self) -> Option<&str> {
        let status =
            self.connection_status["consensusState"]["updateStatus"].as_str().unwrap_or("unknown");
        let consensus = self.update_strategy == "CONSENSUS"
            || self.connection_status["updateStrategy"] == "CONSENSUS";
        (consensus && status != "IN_SYNC").then_some(status)
    }
}

pub struct Operation {
    project: String,
    name: String,
    action: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OperationState {
    name: String,
    #[serde(default)]
    status: String,
    error: Option<Value>,
    http_error_message: Option<String>,
}

impl Api {
    pub async fn network(&self, path: &NetworkPath) -> Result<Network> {
        let url = self.endpoints.compute.url(&[
            "projects",
            &path.project,
            "global",
            "networks",
            &path.name,
        ])?;
        let call = Call::new(
            format!("read network {}", path.name),
            "compute.networks.get",
            &path.project,
            url,
        );
        self.json(call.query("fields", "peerings")).await
    }

    /// Sends only the given flags, as gcloud does: with no etag, a full set could undo a rival's write.
    pub async fn update_peering(
        &self,
        path: &NetworkPath,
        name: &str,
        flags: [Option<bool>; 4],
    ) -> Result<super::Operation> {
        let mut peering = json!({"name": name});
        for (flag, value) in FLAGS.into_iter().zip(flags) {
            if let Some(value) = value {
                peering[flag] = value.into();
            }
        }
        let url = self.endpoints.compute.url(&[
            "projects",
            &path.project,
            "global",
            "networks",
            &path.name,
            "updatePeering",
        ])?;
        let action = format!("update peering {name} of network {}", path.name);
        let call = Call::new(action.clone(), "compute.networks.updatePeering", &path.project, url)
            .query("requestId", &uuid::Uuid::new_v4().to_string())
            .body(Method::PATCH, json!({"networkPeering": peering}));
        let state: OperationState = self.json(call).await?;
        Ok(super::Operation::Compute(Operation {
            project: path.project.clone(),
            name: state.name,
            action,
        }))
    }

    pub(super) async fn wait_for_compute(
        &self,
        Operation { project, name, action }: &Operation,
    ) -> Result<Option<Result<()>>> {
        let url = self.endpoints.compute.url(&[
            "projects",
            project,
            "global",
            "operations",
            name,
            "wait",
        ])?;
        let call = Call::new(
            format!("follow operation {name}"),
            "compute.globalOperations.get",
            project,
            url,
        );
        // Google holds this request for up to two minutes; five default timeouts cover that.
        let state: OperationState =
            self.json(Call { method: Method::POST, patience: 5, ..call }).await?;
        let failure = (state.error.is_some() || state.http_error_message.is_some()).then(|| {
            let first = &state.error.as_ref().unwrap_or(&Value::Null)["errors"][0];
            let message = first["message"].as_str().or(state.http_error_message.as_deref());
            ApiError::of_operation(
                action,
                first["code"].as_str().unwrap_or("no code"),
                message.unwrap_or("no reason given"),
            )
        });
        Ok((state.status == "DONE").then(|| failure.map_or(Ok(()), Err)))
    }
}
