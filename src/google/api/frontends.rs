//! The parts of a load balancer in front of a backend service: URL maps, proxies, forwarding rules
//! and certificates. They are listed and read through `listing`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Link;
use super::listing::Collection;

pub const URL_MAPS: Collection = Collection {
    name: "urlMaps",
    noun: "URL map",
    fields: "selfLink,creationTimestamp,description,defaultService,defaultRouteAction,hostRules,\
             pathMatchers",
    permissions: &["compute.urlMaps", "compute.regionUrlMaps"],
};

pub const HTTP_PROXIES: Collection = Collection {
    name: "targetHttpProxies",
    noun: "HTTP target",
    fields: "selfLink,urlMap",
    permissions: &["compute.targetHttpProxies", "compute.regionTargetHttpProxies"],
};

pub const HTTPS_PROXIES: Collection = Collection {
    name: "targetHttpsProxies",
    noun: "HTTPS target",
    fields: "selfLink,urlMap,sslCertificates,certificateMap",
    permissions: &["compute.targetHttpsProxies", "compute.regionTargetHttpsProxies"],
};

pub const FORWARDING_RULES: Collection = Collection {
    name: "forwardingRules",
    noun: "forwarding rule",
    fields: "selfLink,target,backendService,IPAddress",
    permissions: &["compute.globalForwardingRules", "compute.forwardingRules"],
};

pub const CERTIFICATES: Collection = Collection {
    name: "sslCertificates",
    noun: "certificate",
    fields: "selfLink,type,managed,subjectAlternativeNames,expireTime",
    permissions: &["compute.sslCertificates", "compute.regionSslCertificates"],
};

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct UrlMap {
    pub self_link: Link,
    pub creation_timestamp: String,
    pub description: String,
    pub default_service: Link,
    pub default_route_action: Value,
    pub host_rules: Vec<HostRule>,
    /// Left untyped, because backend services are named at several depths inside them.
    pub path_matchers: Vec<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HostRule {
    pub hosts: Vec<String>,
    pub path_matcher: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Proxy {
    pub self_link: Link,
    pub url_map: Link,
    pub ssl_certificates: Vec<Link>,
    pub certificate_map: Link,
}

impl Proxy {
    pub fn is_https(&self) -> bool {
        self.self_link.get(HTTPS_PROXIES.name).is_some()
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ForwardingRule {
    pub self_link: Link,
    target: Link,
    /// A passthrough load balancer has this in place of a target.
    backend_service: Link,
    #[serde(rename = "IPAddress")]
    address: String,
}

impl ForwardingRule {
    /// A passthrough rule's IPv6 address comes as a range.
    pub fn address(&self) -> &str {
        self.address.split('/').next().unwrap_or_default()
    }

    pub fn leads_to(&self) -> &Link {
        if self.target.path().is_empty() { &self.backend_service } else { &self.target }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Certificate {
    pub self_link: Link,
    /// Absent if it is self-managed.
    pub managed: Option<Managed>,
    pub subject_alternative_names: Vec<String>,
    pub expire_time: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Managed {
    pub status: String,
    pub domains: Vec<String>,
    pub domain_status: BTreeMap<String, String>,
}
