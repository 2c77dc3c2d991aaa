//! Parses what GKE's controllers write into names, descriptions and annotations.
//!
//! Anybody can write such text, so each parser accepts only the whole form. The results say what a
//! resource claims to be, and `owners` decides whether to believe that.

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::values::names::{ObjectName, Port};

/// The controller shortens a long generated name to this length.
const MAX_NAME: usize = 63;

/// What a NEG's description says that it serves.
#[derive(Debug, PartialEq)]
pub struct Serves {
    pub cluster_uid: String,
    pub service: String,
    pub port: u16,
}

/// What a backend service's description says that it serves.
#[derive(Debug, PartialEq)]
pub struct Described {
    pub service: String,
    /// `None` for a passthrough load balancer, which serves all the Service's ports.
    pub port: Option<Port>,
}

fn object(text: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(text).ok()
}

pub fn neg_description(text: &str) -> Option<Serves> {
    let fields = object(text)?;
    let field = |name: &str| {
        fields.get(name)?.as_str().filter(|text| !text.is_empty() && !text.contains('/'))
    };
    Some(Serves {
        cluster_uid: field("cluster-uid")?.to_owned(),
        service: format!("{}/{}", field("namespace")?, field("service-name")?),
        port: field("port")?.parse().ok()?,
    })
}

/// The Service in a NEG's newer description, which has no port and no `cluster-uid`.
pub fn newer_neg_description(text: &str) -> Option<String> {
    let fields = object(text)?;
    let field = |name: &str| fields.get(name)?.as_str();
    Some(format!("{}/{}", field("namespace")?, field("backend-ref")?))
}

pub fn backend_description(text: &str) -> Option<Described> {
    let fields = object(text)?;
    let field = |name: &str| fields.get(name)?.as_str();
    let service =
        field("kubernetes.io/service-name").or(field("networking.gke.io/service-name"))?;
    let port = match field("kubernetes.io/service-port") {
        Some(port) => Some(ingress_port(port)?),
        None => None,
    };
    Some(Described { service: service.to_owned(), port })
}

/// The cluster in the description of a Gateway's URL map.
pub fn gateway_cluster(text: &str) -> Option<String> {
    Some(object(text)?.get("k8sCluster")?.as_str()?.to_owned())
}

/// The cluster's name in a node tag, `gke-NAME-ID8-node`.
pub fn tagged_cluster(tag: &str) -> Option<&str> {
    let (name, id) = tag.strip_prefix("gke-")?.strip_suffix("-node")?.rsplit_once('-')?;
    (id.len() == 8).then_some(name)
}

/// Whether a NEG without a description may be in this namespace. Its name may hold only the start
/// of the namespace.
pub fn may_be_in(neg: &str, namespace: &str) -> bool {
    neg.contains(namespace.get(..8).unwrap_or(namespace)) || is_cut_from(neg, &[namespace])
}

/// The `ID` in `gkegw1-ID-`, which starts the name of everything that one cluster's Gateways have.
pub fn gateway_id(name: &str) -> Option<&str> {
    Some(name.strip_prefix("gkegw1-")?.split_once('-')?.0)
}

/// The sorts of firewall rule that GKE makes.
#[derive(PartialEq)]
pub enum Rule<'a> {
    /// A load balancer's rule, which the controller deletes with that load balancer.
    OfController,
    /// A health check's rule, `LBNAME-hc`, which has no description. The value is `LBNAME`.
    HealthCheckOf(&'a str),
    /// A rule that GKE makes and deletes with the cluster.
    OfCluster,
    /// A rule for Gateways, a mesh or multi-cluster Services. Such rules can outlive their cluster.
    Lingering,
}

/// The sort of a firewall rule, or `None` if its name is not one that GKE generates.
pub fn firewall_rule<'a>(name: &'a str, target_tags: &[String]) -> Option<Rule<'a>> {
    let is_id = |word: &str| word.len() >= 16 && word.chars().all(|c| c.is_ascii_hexdigit());
    // The cluster's own rules have the same `ID8` as its node tag.
    let has_id_of = |tag: &String| {
        let id = tag.strip_suffix("-node").and_then(|rest| rest.rsplit('-').next());
        id.is_some_and(|id| id.len() == 8 && name.contains(&format!("-{id}-")))
    };
    match Vec::from_iter(name.split('-'))[..] {
        ["k8s2", ..] | ["k8s", "fw", ..] => Some(Rule::OfController),
        ["k8s", id, ..] if is_id(id) => Some(Rule::OfController),
        [balancer, "hc"] if is_id(balancer) => Some(Rule::HealthCheckOf(balancer)),
        ["gkegw1" | "gkemcg1", ..] | ["gke", "csm", "thc", ..] => Some(Rule::Lingering),
        ["gke", .., "mcsd"] => Some(Rule::Lingering),
        ["gke", ..] if target_tags.iter().any(has_id_of) => Some(Rule::OfCluster),
        _ => None,
    }
}

/// Whether this is a Service that GKE runs to answer the requests which match no app.
pub fn is_gkes_own(service: &str) -> bool {
    let name = service.strip_prefix("kube-system/");
    matches!(name, Some("default-http-backend" | "gw-serve404" | "gw-serve500"))
}

/// The controller prints a Go struct: `&ServiceBackendPort{Name:http,Number:0,}`.
fn ingress_port(text: &str) -> Option<Port> {
    let Some(rest) = text.strip_prefix("&ServiceBackendPort{Name:") else {
        return text.parse().ok();
    };
    match rest.strip_suffix(",}")?.split_once(",Number:")? {
        ("", one) | (one, "0") => one.parse().ok(),
        _ => None,
    }
}

/// The id of the controller that generated this name, as in `k8s1-ID-...` and `k8s-be-...--ID`.
pub fn controller(name: &str) -> Option<&str> {
    let id = match name.strip_prefix("k8s1-") {
        Some(rest) => rest.split_once('-')?.0,
        None => name.strip_prefix("k8s-")?.split_once("--")?.1.get(..8)?,
    };
    (id.len() == 8 && id.bytes().all(|c| c.is_ascii_hexdigit())).then_some(id)
}

/// The port of a NEG that has no description, if the hash at the end of its name is this Service's.
/// Shortening a long name can cut the port out, so the `stated` port is tried too.
pub fn generated_port(name: &str, service: &ObjectName, stated: Option<u16>) -> Option<u16> {
    let (controller, rest) = name.strip_prefix("k8s1-")?.split_once('-')?;
    let (middle, hash) = rest.rsplit_once('-')?;
    let hash = u32::from_str_radix(hash, 16).ok()?;
    let (namespace, service) = service.parts();
    // The port is last, or last but one where an additional subnet's hash follows it.
    let written = middle.rsplit('-').take(2).filter_map(|part| part.parse().ok());
    let is_hashed = |port: &u16| {
        let hashed = format!("{controller};{namespace};{service};{port}");
        digest(&SHA256, hashed.as_bytes()).as_ref().starts_with(&hash.to_be_bytes())
    };
    stated.into_iter().chain(written).find(is_hashed)
}

/// Whether a generated name was shortened, and could have been made from these `words`: a
/// namespace, or a namespace and a Service.
pub fn is_cut_from(name: &str, words: &[&str]) -> bool {
    name.len() == MAX_NAME && name.splitn(3, '-').nth(2).is_some_and(|rest| spells(rest, words))
}

/// Whether the text starts with the beginning of each word, and a dash after each.
fn spells(text: &str, words: &[&str]) -> bool {
    let Some((word, others)) = words.split_first() else { return true };
    let mut dashes = text.match_indices('-').map(|(at, _)| at);
    dashes.any(|at| word.starts_with(&text[..at]) && spells(&text[at + 1..], others))
}

/// The node port in the name of an Ingress's instance-group backend service.
pub fn node_port(name: &str) -> Option<u16> {
    name.strip_prefix("k8s-be-")?.split_once("--")?.0.parse().ok()
}

/// Service port → NEG name, from `cloud.google.com/neg-status`.
pub fn neg_status(text: &str) -> BTreeMap<u16, String> {
    #[derive(Default, Deserialize)]
    struct Status {
        network_endpoint_groups: BTreeMap<u16, String>,
    }
    serde_json::from_str::<Status>(text).unwrap_or_default().network_endpoint_groups
}

/// The backend service names in an Ingress's `ingress.kubernetes.io/backends`.
pub fn ingress_backends(text: &str) -> Vec<String> {
    object(text).unwrap_or_default().into_iter().map(|(name, _health)| name).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NEG: &str = r#"{"cluster-uid":"u","namespace":"shop","service-name":"web","port":"80"}"#;

    #[test]
    fn ingress_ports() {
        assert_eq!(ingress_port("&ServiceBackendPort{Name:,Number:80,}"), Some(Port::Number(80)));
        assert_eq!(ingress_port("&ServiceBackendPort{Name:http,Number:0,}"), "http".parse().ok());
        assert_eq!(ingress_port("80"), Some(Port::Number(80)));
        assert_eq!(ingress_port("&ServiceBackendPort{Name:,Number:80"), None);
        let passthrough = backend_description(r#"{"kubernetes.io/service-name":"shop/web"}"#);
        assert_eq!(passthrough, Some(Described { service: "shop/web".to_owned(), port: None }));
    }

    #[test]
    fn a_cut_name_is_known_by_its_hash() {
        let name = "k8s1-1a2b3c4d-payments-product-checkout-frontend-s-808-0036c953";
        let port =
            |service: &str, port| generated_port(name, &service.parse().unwrap(), Some(port));
        assert_eq!(port("payments-production/checkout-frontend-service", 8080), Some(8080));
        assert_eq!(port("payments-production/checkout-frontend-service", 808), None);
        assert_eq!(port("payments-product/checkout-frontend-s", 8080), None);
        assert_eq!(controller(name), controller("k8s-be-30080--1a2b3c4d5e6f7a8b"));
    }

    #[test]
    fn a_description_is_an_object() {
        let whole = Serves { cluster_uid: "u".into(), service: "shop/web".into(), port: 80 };
        assert_eq!(neg_description(NEG), Some(whole));
        assert_eq!(neg_description(r#"["u","shop","web","80"]"#), None);
    }

    proptest! {
        #![proptest_config(crate::values::seeded())]

        #[test]
        fn a_damaged_description_never_reads_as_the_whole_one(
            at in 0..NEG.len(),
            damage in "[é/\"{9\0]?",
        ) {
            let mut text = NEG.to_owned();
            text.replace_range(at..=at, &damage);
            assert!(text == NEG || neg_description(&text) != neg_description(NEG), "{text}");
            assert!(backend_description(&text).is_none() && neg_status(&text).is_empty());
        }
    }
}
