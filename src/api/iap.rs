//! IAP: the IAM policy of one backend service.

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::compute::BackendService;
use super::{Api, ApiError, Call, Class, Result};

/// Below version 3, Google hides conditions on a read and erases them on a write.
const VERSION: u32 = 3;

/// Written back whole, so fields that gke-latch does not know are kept.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Policy {
    /// Required: a write without it would overwrite whatever is there.
    etag: String,
    #[serde(default)]
    version: u32,
    #[serde(default)]
    pub bindings: Vec<Binding>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Binding {
    pub role: String,
    #[serde(default)]
    pub members: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<Value>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

#[derive(Clone)]
pub struct IapProject {
    pub id: String,
    pub number: String,
}

impl Api {
    pub async fn iap_policy(
        &self,
        project: &IapProject,
        backend: &BackendService,
    ) -> Result<Policy> {
        let body = json!({"options": {"requestedPolicyVersion": VERSION}});
        self.policy_call(project, backend, ("read", "getIamPolicy"), body).await
    }

    pub async fn set_iap_policy(
        &self,
        project: &IapProject,
        backend: &BackendService,
        policy: &Policy,
    ) -> Result<()> {
        let body = json!({"policy": Policy { version: VERSION, ..policy.clone() }});
        self.policy_call(project, backend, ("write", "setIamPolicy"), body).await.map(drop)
    }

    /// Goes by numeric id, which a namesake made later cannot have.
    async fn policy_call(
        &self,
        project: &IapProject,
        backend: &BackendService,
        (verb, method): (&str, &str),
        body: Value,
    ) -> Result<Policy> {
        let kind =
            backend.region().map_or("compute".to_owned(), |region| format!("compute-{region}"));
        let last = format!("{}:{method}", backend.id);
        let url = self.endpoints.iap.url(&[
            "v1",
            "projects",
            &project.number,
            "iap_web",
            &kind,
            "services",
            &last,
        ])?;
        let call = Call::new(
            format!("{verb} the IAP policy of {backend}"),
            &format!("iap.webServices.{method}"),
            &project.id,
            url,
        );
        self.json(call.body(Method::POST, body)).await.map_err(|error| match error.class {
            // IAP learns of a backend service some time after Compute shows it.
            Class::NotFound => ApiError { class: Class::Propagating, ..error }
                .advise("Compute shows it, so check that it is an HTTP(S) backend"),
            _ => error,
        })
    }
}
