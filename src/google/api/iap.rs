//! Reads and writes the IAP policy of a backend service, and reads the IAP policies that it
//! inherits.

use jiff::Timestamp;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::compute::BackendService;
use super::{Api, Call};
use crate::google::error::{ApiError, Class, Result};

pub const GET_POLICY: &str = "iap.webServices.getIamPolicy";
pub const SET_POLICY: &str = "iap.webServices.setIamPolicy";
pub const GET_WEB_POLICY: &str = "iap.web.getIamPolicy";
pub const GET_TYPE_POLICY: &str = "iap.webTypes.getIamPolicy";

/// Below version 3, Google hides conditions on a read and erases them on a write.
const VERSION: u32 = 3;

/// Written back whole, so fields that gke-latch does not know are kept.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Policy {
    /// Google's time when it was read.
    #[serde(skip)]
    pub read_at: Option<Timestamp>,
    /// No write is made without an etag, since it could overwrite somebody else's change.
    #[serde(default)]
    etag: String,
    #[serde(default)]
    version: u32,
    #[serde(default)]
    pub bindings: Vec<Binding>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Policy {
    pub fn require_etag(&self, backend: &BackendService) -> Result<()> {
        if !self.etag.is_empty() {
            return Ok(());
        }
        let action = format!("change the IAP policy of {backend}");
        let reason = "the policy has no etag, so a write could erase somebody else's grant";
        Err(ApiError::new(Class::Fatal, action, reason)
            .advise("Make one grant with gcloud, which gives it an etag, then run again"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Binding {
    pub role: String,
    #[serde(default)]
    pub members: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<Value>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

#[derive(Clone, Default)]
pub struct IapProject {
    pub id: String,
    pub number: String,
}

/// The resource under `iap_web` that holds the backend services of a region, or the global ones.
pub fn web_type(region: Option<&str>) -> String {
    region.map_or("compute".to_owned(), |region| format!("compute-{region}"))
}

impl Api {
    pub async fn iap_policy(
        &self,
        project: &IapProject,
        backend: &BackendService,
    ) -> Result<Policy> {
        let action = format!("read the IAP policy of {backend}");
        let call = self.on_backend(action, project, backend, "getIamPolicy")?;
        self.policy(call.needs(GET_POLICY, &project.id)).await.map_err(unknown_to_iap)
    }

    pub(super) async fn set_iap_policy(
        &self,
        project: &IapProject,
        backend: &BackendService,
        policy: &Policy,
    ) -> Result<()> {
        policy.require_etag(backend)?;
        let action = format!("write the IAP policy of {backend}");
        let body = json!({"policy": Policy { version: VERSION, ..policy.clone() }});
        let call = self.on_backend(action, project, backend, "setIamPolicy")?;
        let call = call.needs(SET_POLICY, &project.id).body(Method::POST, body).once();
        self.json::<Policy>(call).await.map(drop).map_err(unknown_to_iap)
    }

    /// Reads the policy of the project's `iap_web`, or of one `web_type` below it.
    pub async fn iap_level_policy(
        &self,
        project: &IapProject,
        web_type: Option<&str>,
    ) -> Result<Policy> {
        let last = format!("{}:getIamPolicy", web_type.unwrap_or("iap_web"));
        let mut path = vec!["v1", "projects", &project.number];
        path.extend(web_type.map(|_| "iap_web"));
        path.push(&last);
        let action = format!("read the IAP policy of {}", web_type.unwrap_or("iap_web"));
        let permission = if web_type.is_some() { GET_TYPE_POLICY } else { GET_WEB_POLICY };
        self.policy(Call::new(action, &self.endpoints.iap, &path)?.needs(permission, &project.id))
            .await
    }

    /// Makes a `getIamPolicy` call, of any API.
    pub(super) async fn policy(&self, call: Call) -> Result<Policy> {
        let call = call.body(Method::POST, json!({"options": {"requestedPolicyVersion": VERSION}}));
        let reply = self.send(&call).await?;
        Ok(Policy { read_at: reply.date, ..reply.json(&call.action)? })
    }

    /// Addresses the backend service by its numeric id, so that the call cannot reach a newer
    /// backend service of the same name.
    fn on_backend(
        &self,
        action: String,
        project: &IapProject,
        backend: &BackendService,
        method: &str,
    ) -> Result<Call> {
        let (web_type, last) = (web_type(backend.region()), format!("{}:{method}", backend.id));
        let path = ["v1", "projects", &project.number, "iap_web", &web_type, "services", &last];
        Call::new(action, &self.endpoints.iap, &path)
    }
}

/// Makes a 404 temporary, since IAP learns of a backend service some time after Compute lists it.
fn unknown_to_iap(error: ApiError) -> ApiError {
    if error.class != Class::NotFound {
        return error;
    }
    ApiError { class: Class::Propagating, ..error }
        .advise("Compute shows it, so check that it is an HTTP(S) backend")
}
