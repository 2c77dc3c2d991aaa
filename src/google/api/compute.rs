//! Compute's backend services, NEGs and other groups: their fields, their members and their health.
//! They are listed and read through `listing`.

use std::fmt::{self, Display};
use std::iter::Sum;

use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::listing::{Collection, Items};
use super::pager::Pages;
use super::{Api, Link};
use crate::google::error::Result;

pub const BACKEND_SERVICES: Collection = Collection {
    name: "backendServices",
    noun: "backend service",
    fields: "name,id,selfLink,creationTimestamp,description,loadBalancingScheme,protocol,\
             backends/group,iap(enabled,oauth2ClientId),securityPolicy,healthChecks",
    permissions: &["compute.backendServices", "compute.regionBackendServices"],
};

pub const NEGS: Collection = Collection {
    name: "networkEndpointGroups",
    noun: "NEG",
    fields: "selfLink,description,networkEndpointType,size,creationTimestamp,network",
    permissions: &["compute.networkEndpointGroups"],
};

pub const INSTANCE_GROUPS: Collection = Collection {
    name: "instanceGroups",
    noun: "instance group",
    fields: "selfLink,creationTimestamp,network",
    permissions: &["compute.instanceGroups"],
};

pub const TARGET_POOLS: Collection = Collection {
    name: "targetPools",
    noun: "target pool",
    fields: "selfLink,creationTimestamp,description,instances",
    permissions: &["compute.targetPools"],
};

pub const HEALTH_CHECKS: Collection = Collection {
    name: "healthChecks",
    noun: "health check",
    fields: "httpHealthCheck,httpsHealthCheck,http2HealthCheck",
    permissions: &["compute.healthChecks", "compute.regionHealthChecks"],
};

pub const FIREWALLS: Collection = Collection {
    name: "firewalls",
    noun: "firewall rule",
    fields: "selfLink,creationTimestamp,description,targetTags,network",
    permissions: &["compute.firewalls"],
};

/// Both are asked for, because sources disagree on which of them `listInstances` checks.
pub const LIST_INSTANCES: [&str; 2] = ["compute.instanceGroups.get", "compute.instanceGroups.list"];

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackendService {
    pub name: String,
    /// A uint64, which must stay text to stay exact.
    pub id: String,
    pub self_link: Link,
    #[serde(default)]
    creation_timestamp: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    load_balancing_scheme: String,
    #[serde(default)]
    protocol: String,
    #[serde(default)]
    backends: Vec<Backend>,
    #[serde(default)]
    iap: IapSwitch,
    security_policy: Option<Link>,
    #[serde(default)]
    pub health_checks: Vec<Link>,
}

#[derive(Debug, Deserialize)]
struct Backend {
    #[serde(default)]
    group: Link,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct IapSwitch {
    enabled: bool,
    oauth2_client_id: String,
}

impl BackendService {
    pub fn region(&self) -> Option<&str> {
        self.self_link.get("regions")
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.creation_timestamp.parse().ok()
    }

    /// Its region, or `global`.
    pub fn scope(&self) -> &str {
        self.region().unwrap_or("global")
    }

    pub fn groups(&self) -> impl Iterator<Item = &Link> {
        self.backends.iter().map(|backend| &backend.group)
    }

    /// The name of its Cloud Armor policy, if any.
    pub fn security_policy(&self) -> &str {
        self.security_policy.as_ref().map_or("", Link::name)
    }

    pub fn iap_enabled(&self) -> bool {
        self.iap.enabled
    }

    /// Empty if IAP uses Google's managed client, or one from its own settings.
    pub fn oauth_client_id(&self) -> &str {
        self.iap.oauth2_client_id.trim()
    }

    /// True for the backend service of a passthrough load balancer, or of a TCP or SSL proxy.
    pub fn cannot_have_iap(&self) -> bool {
        let scheme = self.load_balancing_scheme.as_str();
        matches!(scheme, "INTERNAL" | "EXTERNAL_PASSTHROUGH")
            || matches!(self.protocol.as_str(), "TCP" | "SSL")
            || (scheme == "EXTERNAL" && self.region().is_some())
    }

    pub fn is_internal(&self) -> bool {
        self.load_balancing_scheme.starts_with("INTERNAL")
    }

    /// True if it belongs to a service mesh or to multi-cluster Services. It then has no load
    /// balancer, and so no IAP.
    pub fn is_mesh(&self) -> bool {
        self.load_balancing_scheme == "INTERNAL_SELF_MANAGED"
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
    pub size: u32,
    pub network: Link,
    pub creation_timestamp: String,
}

/// A target pool, an instance group or a firewall rule.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Listed {
    pub self_link: Link,
    pub creation_timestamp: String,
    pub description: String,
    pub instances: Vec<Link>,
    pub target_tags: Vec<String>,
    pub network: Link,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Member {
    instance: Option<Link>,
    network_endpoint: Option<Box<Member>>,
}

#[derive(Clone, Copy, Default)]
pub struct Health {
    pub healthy: usize,
    pub endpoints: usize,
}

impl Sum for Health {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            healthy: sum.healthy + part.healthy,
            endpoints: sum.endpoints + part.endpoints,
        })
    }
}

impl Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.healthy, self.endpoints)
    }
}

impl Api {
    /// The names of the VMs behind a zonal NEG or an instance group.
    pub async fn machines(&self, group: &Link) -> Result<Vec<String>> {
        let action = format!("list the members of {}", group.name());
        let call = if group.is_neg() {
            self.call_on(action, &NEGS, group, Some("listNetworkEndpoints"))?
                .query("fields", "items/networkEndpoint/instance,nextPageToken")
        } else {
            self.call_on(action, &INSTANCE_GROUPS, group, Some("listInstances"))?
                .needs(&LIST_INSTANCES.join(" and "), group.project())
                .query("fields", "items/instance,nextPageToken")
        };
        let mut names = Vec::new();
        let mut pages = Pages::new(self, call.body(Method::POST, json!({})));
        while let Some(page) = pages.next::<Items<Member>>().await? {
            for member in page.items {
                let instance = member.instance.or_else(|| member.network_endpoint?.instance);
                names.extend(instance.map(|instance| instance.name().to_owned()));
            }
            // A NEG belongs to one cluster, so a sample is enough. An instance group can mix
            // clusters.
            if group.is_neg() && !names.is_empty() {
                break;
            }
        }
        Ok(names)
    }

    /// The health of the endpoints in one of a backend service's groups.
    pub async fn health(&self, backend: &BackendService, group: &Link) -> Result<Health> {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        struct GroupHealth {
            health_status: Vec<Endpoint>,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        struct Endpoint {
            health_state: String,
            ipv6_health_state: String,
        }
        let action = format!("read the health of {backend}");
        let call = self
            .call_on(action, &BACKEND_SERVICES, &backend.self_link, Some("getHealth"))?
            .query("fields", "healthStatus(healthState,ipv6HealthState)")
            .body(Method::POST, json!({"group": group.url()}));
        let endpoints = self.json::<GroupHealth>(call).await?.health_status;
        let healthy = endpoints.iter().filter(|endpoint| {
            endpoint.health_state == "HEALTHY" || endpoint.ipv6_health_state == "HEALTHY"
        });
        Ok(Health { healthy: healthy.count(), endpoints: endpoints.len() })
    }
}
