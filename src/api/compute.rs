//! Compute's load balancing resources: backend services, NEGs and instance groups.

use std::fmt::{self, Display};

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::{Api, Call, Link, Result};

const BACKEND_FIELDS: &str = "name,id,region,description,backends/group,iap/enabled,securityPolicy";

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackendService {
    pub name: String,
    /// A uint64, which must stay text to stay exact.
    pub id: String,
    region: Option<Link>,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    backends: Vec<Backend>,
    #[serde(default)]
    iap: IapSwitch,
    pub security_policy: Option<Link>,
}

#[derive(Debug, Deserialize)]
struct Backend {
    #[serde(default)]
    group: Link,
}

#[derive(Debug, Default, Deserialize)]
struct IapSwitch {
    #[serde(default)]
    enabled: bool,
}

impl BackendService {
    pub fn region(&self) -> Option<&str> {
        self.region.as_ref().map(Link::name).filter(|name| !name.is_empty())
    }

    /// Its region, or `global`.
    pub fn scope(&self) -> &str {
        self.region().unwrap_or("global")
    }

    pub fn groups(&self) -> impl Iterator<Item = &Link> {
        self.backends.iter().map(|backend| &backend.group)
    }

    pub fn iap_enabled(&self) -> bool {
        self.iap.enabled
    }
}

impl Display for BackendService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.scope())
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NetworkEndpointGroup {
    pub self_link: Link,
    pub description: String,
    pub network_endpoint_type: String,
    pub size: Option<u32>,
    pub creation_timestamp: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Members {
    items: Vec<Member>,
    next_page_token: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Member {
    instance: Option<Link>,
    network_endpoint: Option<Box<Member>>,
}

impl Api {
    pub async fn list_backend_services(
        &self,
        project: &str,
        keep: impl FnMut(BackendService),
    ) -> Result<()> {
        self.aggregated((project, "backendServices", "backend services"), BACKEND_FIELDS, keep)
            .await
    }

    pub async fn list_negs(
        &self,
        project: &str,
        keep: impl FnMut(NetworkEndpointGroup),
    ) -> Result<()> {
        let fields = "selfLink,description,networkEndpointType,size,creationTimestamp";
        self.aggregated((project, "networkEndpointGroups", "NEGs"), fields, keep).await
    }

    /// Reads by name, so that a namesake which has replaced it shows by its new id.
    pub async fn reread_backend_service(
        &self,
        project: &str,
        known: &BackendService,
    ) -> Result<BackendService> {
        let (scope, permission) = match known.region() {
            Some(region) => (vec!["regions", region], "compute.regionBackendServices.get"),
            None => (vec!["global"], "compute.backendServices.get"),
        };
        let url = self.endpoints.compute.url(
            &[&["projects", project], &scope[..], &["backendServices", &known.name]].concat(),
        )?;
        self.json(
            Call::new(format!("read backend service {known}"), permission, project, url)
                .query("fields", BACKEND_FIELDS),
        )
        .await
    }

    /// The names of the VMs behind a zonal NEG or an instance group.
    pub async fn machines(&self, group: &Link) -> Result<Vec<String>> {
        let is_neg = group.is_neg();
        let (collection, method, permission, fields) = match is_neg {
            true => (
                "networkEndpointGroups",
                "listNetworkEndpoints",
                "compute.networkEndpointGroups.get",
                "items/networkEndpoint/instance",
            ),
            false => (
                "instanceGroups",
                "listInstances",
                "compute.instanceGroups.get and .list",
                "items/instance,nextPageToken",
            ),
        };
        let url = self.endpoints.compute.url(&[
            "projects",
            group.project(),
            "zones",
            group.zone(),
            collection,
            group.name(),
            method,
        ])?;
        let call = Call::new(
            format!("list the members of {}", group.name()),
            permission,
            group.project(),
            url,
        );
        let first = call.query("fields", fields).body(Method::POST, json!({}));
        let mut names = Vec::new();
        let mut call = first.clone();
        loop {
            let page: Members = self.json(call).await?;
            let instances = page
                .items
                .into_iter()
                .filter_map(|item| item.instance.or_else(|| item.network_endpoint?.instance));
            names.extend(instances.map(|instance| instance.name().to_owned()));
            // A NEG has one owner, so a sample will do. An instance group can mix clusters.
            if is_neg || page.next_page_token.is_empty() {
                return Ok(names);
            }
            call = first.clone().query("pageToken", &page.next_page_token);
        }
    }
}
