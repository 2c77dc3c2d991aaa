//! Polls an operation: a write that Google has accepted and may still be carrying out. `write`
//! starts operations, and the engine's workers poll them until they end.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::cluster::ClusterPath;
use super::{Api, Call};
use crate::google::error::{ApiError, Result};
use crate::google::http::classify;

pub const GET_COMPUTE_OPERATION: &str = "compute.globalOperations.get";
pub const GET_CLUSTER_OPERATION: &str = "container.operations.get";

pub struct Operation {
    pub name: String,
    pub(super) home: Home,
    /// What the write does, worded to follow "could not".
    pub(super) action: String,
}

pub(super) enum Home {
    Compute { project: String },
    Cluster(ClusterPath),
}

pub enum Polled {
    Running,
    Succeeded,
    Failed(ApiError),
}

/// The fields of both APIs' operations.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct State {
    pub name: String,
    #[serde(default)]
    status: String,
    #[serde(default)]
    error: Value,
    #[serde(default)]
    http_error_message: String,
    #[serde(default)]
    status_message: String,
}

impl Api {
    /// Asks once, since the caller polls on a schedule of its own.
    pub async fn poll(&self, operation: &Operation) -> Result<Polled> {
        let Operation { name, home, action } = operation;
        let following = format!("follow operation {name}");
        let state: State = match home {
            Home::Compute { project } => self.poll_compute(following, project, name).await?,
            Home::Cluster(path) => {
                let below = ["operations", name];
                let call = self.in_location(following, path, &below, GET_CLUSTER_OPERATION)?;
                self.json(call.once()).await?
            }
        };
        if state.status != "DONE" {
            return Ok(Polled::Running);
        }
        // GKE's older failures have only the deprecated `statusMessage`.
        let message = match home {
            Home::Compute { .. } => state.http_error_message,
            Home::Cluster(_) => state.status_message,
        };
        let error = match state.error {
            Value::Object(fields) if fields.values().any(|value| *value != 0) => fields.into(),
            _ if !message.is_empty() => json!({"message": message}),
            _ => return Ok(Polled::Succeeded),
        };
        Ok(Polled::Failed(classify::operation(action, name, &error)))
    }

    async fn poll_compute(&self, action: String, project: &str, name: &str) -> Result<State> {
        let call = |method: &[&str]| {
            let path = [&["projects", project, "global", "operations", name], method].concat();
            let call = Call::new(action.clone(), &self.endpoints.compute, &path)?;
            Result::Ok(call.needs(GET_COMPUTE_OPERATION, project).once())
        };
        let Ok(_long_poll) = self.long_polls.try_acquire() else {
            return self.json(call(&[])?).await;
        };
        // Google holds this request for up to two minutes; five default timeouts cover that.
        self.json(Call { method: Method::POST, timeouts: 5, ..call(&["wait"])? }).await
    }
}
