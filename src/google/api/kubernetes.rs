//! Reads from a cluster's Kubernetes API, to prove which cluster a NEG belongs to, to check that
//! the API is reachable, and to explain waits. It never writes, and never reads a Secret.

use std::collections::HashMap;
use std::fmt::{self, Display};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Certificate, Client};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::cluster::Cluster;
use super::pager::Pages;
use super::{Api, Call};
use crate::google::error::{ApiError, Class, Result, optional};
use crate::google::http::endpoints::Endpoint;
use crate::values::names::ObjectName;

pub const CONNECT: &str = "container.clusters.connect";
pub const GET_NAMESPACE: &str = "container.namespaces.get";
pub const REACH: &str = "reach the Kubernetes API";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Dns,
    Public,
    Private,
}

impl Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dns => "DNS endpoint",
            Self::Public => "public endpoint",
            Self::Private => "private endpoint",
        })
    }
}

/// One endpoint of a control plane. Its client sends nothing until the certificate is verified.
#[derive(Clone)]
pub struct ControlPlane {
    pub host: String,
    route: Route,
    project: String,
    client: Client,
    endpoint: Endpoint,
}

/// What the Kubernetes API itself said when it was asked for `kube-system`.
#[derive(Clone)]
pub enum Greeting {
    /// The namespace's UID, which NEGs carry as `cluster-uid`.
    Uid(String),
    Forbidden,
    TokenRejected(ApiError),
}

/// The result of trying a cluster's endpoints.
pub enum Reach {
    Answered(Box<ControlPlane>, Greeting),
    /// The error from each endpoint that was tried.
    Failed(Vec<(Route, ApiError)>),
}

pub struct Resource {
    pub kind: &'static str,
    group: &'static [&'static str],
    plural: &'static str,
    /// The resource's name in IAM permissions.
    iam: &'static str,
}

impl Resource {
    const fn new(
        kind: &'static str,
        group: &'static [&'static str],
        plural: &'static str,
        iam: &'static str,
    ) -> Self {
        Self { kind, group, plural, iam }
    }

    pub fn permission(&self, verb: &str) -> String {
        format!("container.{}.{verb}", self.iam)
    }
}

const CORE: &[&str] = &["api", "v1"];
const GATEWAY_API: &[&str] = &["apis", "gateway.networking.k8s.io", "v1"];
const CUSTOM: &str = "thirdPartyObjects";

pub const SERVICE: Resource = Resource::new("Service", CORE, "services", "services");
pub const EVENT: Resource = Resource::new("Event", CORE, "events", "events");
pub const INGRESS: Resource =
    Resource::new("Ingress", &["apis", "networking.k8s.io", "v1"], "ingresses", "ingresses");
pub const GATEWAY: Resource = Resource::new("Gateway", GATEWAY_API, "gateways", CUSTOM);
pub const HTTP_ROUTE: Resource = Resource::new("HTTPRoute", GATEWAY_API, "httproutes", CUSTOM);
pub const BACKEND_CONFIG: Resource = Resource::new(
    "BackendConfig",
    &["apis", "cloud.google.com", "v1"],
    "backendconfigs",
    "backendConfigs",
);
pub const BACKEND_POLICY: Resource = Resource::new(
    "GCPBackendPolicy",
    &["apis", "networking.gke.io", "v1"],
    "gcpbackendpolicies",
    CUSTOM,
);

#[derive(Clone, Deserialize)]
pub struct Object {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub generation: Option<i64>,
    annotations: HashMap<String, String>,
}

impl Object {
    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.get(name).map(String::as_str)
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }
}

#[derive(Deserialize)]
struct List<T> {
    items: Option<Vec<T>>,
}

impl ControlPlane {
    /// Replaces the advice for an untrusted certificate. The usual advice names SSL_CERT_FILE,
    /// which applies only to the DNS endpoint.
    fn advise_on_certificate(&self, error: ApiError) -> ApiError {
        if error.class != Class::Untrusted {
            return error;
        }
        let suspect = match self.route {
            Route::Dns => return error,
            Route::Public => "",
            Route::Private => " Another machine may have that address on this network.",
        };
        error.advise(format!(
            "No token was sent, since only the cluster's own CA is trusted there.{suspect} Behind \
             a proxy that inspects TLS, exempt the address in NO_PROXY"
        ))
    }

    fn call(&self, action: String, path: &[&str], permission: &str) -> Result<Call> {
        let call = Call::new(action, &self.endpoint, path)?.needs(permission, &self.project);
        Ok(Call { client: Some(self.client.clone()), ..call.once() })
    }

    fn read(&self, resource: &Resource, namespace: &str, name: Option<&str>) -> Result<Call> {
        let Resource { kind, group, plural, .. } = resource;
        let (verb, action) = match name {
            Some(name) => ("get", format!("read {kind} {namespace}/{name} from Kubernetes")),
            None => ("list", format!("list {plural} in namespace {namespace}")),
        };
        let path = [group, &["namespaces", namespace, plural][..], name.as_slice()].concat();
        let remedy = format!("or bind a Role with `{verb}` on {plural} in namespace {namespace}");
        Ok(Call { remedy, ..self.call(action, &path, &resource.permission(verb))? })
    }
}

impl Api {
    /// Makes the client for one endpoint. The DNS endpoint has a public certificate. For the IP
    /// endpoints, only the cluster's own CA is trusted.
    pub fn control_plane(
        &self,
        cluster: &Cluster,
        route: Route,
        host: &str,
    ) -> Result<ControlPlane> {
        let unusable = |reason| ApiError::new(Class::Fatal, REACH, reason);
        let mut authority = None;
        if route != Route::Dns {
            let pem = BASE64_STANDARD.decode(cluster.ca_certificate()).unwrap_or_default();
            let certificates = Certificate::from_pem_bundle(&pem).unwrap_or_default();
            if certificates.is_empty() {
                return Err(unusable("the cluster has no readable CA certificate"));
            }
            authority = Some(certificates);
        }
        Ok(ControlPlane {
            host: host.to_owned(),
            route,
            project: cluster.project.clone(),
            endpoint: Endpoint::of_host("https", host)
                .ok_or_else(|| unusable("the cluster's endpoint is not an address"))?,
            client: self.http.client_for_control_plane(authority)?,
        })
    }

    /// Asks for the namespace `kube-system`. Succeeds only if Kubernetes itself answers, even with
    /// a refusal. A refusal from a proxy or from Google's front end is HTML, and is an error.
    pub async fn greet(&self, plane: &ControlPlane) -> Result<Greeting> {
        let path = ["api", "v1", "namespaces", "kube-system"];
        let call = plane.call(REACH.to_owned(), &path, CONNECT)?;
        let reply = Box::pin(self.send_with_token(&call)).await;
        let reply = reply.map_err(|error| match error.class {
            // An endpoint that gives no reply is out of reach, however far the connection got.
            Class::Broken => ApiError { class: Class::Busy, ..error },
            _ => plane.advise_on_certificate(error),
        })?;
        let answer = reply.json::<Value>(REACH).unwrap_or_default();
        let names_connect = String::from_utf8_lossy(&reply.body).contains(CONNECT);
        match (reply.status, answer["kind"].as_str(), answer["metadata"]["uid"].as_str()) {
            (200, Some("Namespace"), Some(uid)) if !uid.is_empty() => Ok(Greeting::Uid(uid.into())),
            (403 | 404, Some("Status"), _) => Ok(Greeting::Forbidden),
            (401, Some("Status"), _) => {
                Ok(Greeting::TokenRejected(self.explain(&call, &reply).await))
            }
            (200..300, ..) => {
                Err(ApiError::new(Class::Broken, REACH, "the reply is not Kubernetes'"))
            }
            // Only the DNS endpoint has a front end. Its 403 names the permission if IAM denied the
            // call, so any other 403 means that the endpoint is closed.
            (403, ..) if plane.route == Route::Dns && !names_connect => Err(ApiError::new(
                Class::Busy,
                REACH,
                "it is closed, or is still opening (HTTP 403)",
            )),
            _ if plane.route == Route::Dns => Err(self.explain(&call, &reply).await),
            _ => Err(reply.error(REACH)),
        }
    }

    pub async fn object(
        &self,
        plane: &ControlPlane,
        resource: &Resource,
        object: &ObjectName,
    ) -> Result<Option<Object>> {
        let (namespace, name) = object.parts();
        optional(self.json(plane.read(resource, namespace, Some(name))?).await)
    }

    /// Lists a namespace's objects, or those that `selector` picks. The list is empty if their CRD
    /// is not installed.
    pub async fn objects<T: DeserializeOwned>(
        &self,
        plane: &ControlPlane,
        resource: &Resource,
        namespace: &str,
        selector: Option<&str>,
    ) -> Result<Vec<T>> {
        let mut call = plane.read(resource, namespace, None)?.query("limit", "500");
        if let Some(selector) = selector {
            call = call.query("fieldSelector", selector);
        }
        let mut objects = Vec::new();
        let mut pages = Pages::new(self, call);
        while let Some(page) = optional(pages.next::<List<T>>().await)?.flatten() {
            objects.extend(page.items.into_iter().flatten());
        }
        Ok(objects)
    }
}
