//! Works out why a load balancer is not coming up, from the Kubernetes objects and events that
//! `objects` has read. It makes no request.

use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::google::api::cluster::Cluster;
use crate::google::api::kubernetes::Object;
use crate::values::names::{ObjectName, Port};
use crate::values::text::{list, visible};

const GKE_CLASSES: [&str; 3] = ["gce", "gce-internal", "gce-regional-external"];
const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";
const NEG_ANNOTATION: &str = "cloud.google.com/neg";
const CONFIG_ANNOTATION: &str = "cloud.google.com/backend-config";
/// Quotations are cut short, since anybody who can write an event chooses its text.
const MAX_QUOTED_CHARS: usize = 400;
const MAX_WORD_CHARS: usize = 80;
const MAX_CAUSES: usize = 8;
/// A controller repeats a warning while its cause lasts, so an older event is out of date.
const MAX_EVENT_AGE: SignedDuration = SignedDuration::from_hours(1);

pub struct Question<'a> {
    pub service: &'a ObjectName,
    pub port: Option<&'a Port>,
    pub wants_iap: bool,
}

/// The objects that refer to a Service. A list that is `None` could not be read.
#[derive(Default)]
pub struct Objects {
    pub service: Option<Object>,
    pub lacks_service: bool,
    pub ingresses: Option<Vec<Object>>,
    pub backend_configs: Option<Rc<Vec<Object>>>,
    pub routes: Option<Vec<Object>>,
    pub gateways: Vec<Object>,
    pub absent_gateways: Vec<String>,
    pub policies: Option<Vec<Object>>,
    /// The events, grouped by the name of the object that they are about.
    pub events: Vec<(String, Vec<Value>)>,
    /// The permissions that were missing for some of these reads.
    pub denied: BTreeSet<String>,
    /// When the cluster was read, by Google's clock.
    pub read_at: Option<Timestamp>,
}

pub fn add_on(cluster: &Cluster, question: &Question) -> Option<String> {
    cluster.load_balancing_is_off().then(|| {
        format!(
            "the HTTP load balancing add-on (HttpLoadBalancing) is off on cluster {}, so nothing \
             acts on {}; turn it on",
            cluster.name, question.service
        )
    })
}

pub fn causes(objects: &Objects, question: &Question) -> Vec<String> {
    let mut causes = Vec::new();
    let mut has_gke_ingress = false;
    for ingress in objects.ingresses.iter().flatten() {
        match wrong_class(ingress) {
            Some(cause) => causes.push(cause),
            None => has_gke_ingress = true,
        }
    }
    if objects.lacks_service {
        causes.push(format!("Kubernetes has no Service {}", question.service));
    }
    if let Some(service) = &objects.service {
        causes.extend(other_ports(service, question.port));
        causes.extend(unreferenced(objects, service));
        if has_gke_ingress {
            causes.extend(cluster_ip_without_neg(service));
            causes.extend(backend_config(objects, service, question));
        }
    }
    causes.extend(gateway_causes(objects, question));
    for (subject, events) in &objects.events {
        causes.extend(latest_warning(subject, events, objects.read_at));
    }
    causes.truncate(MAX_CAUSES);
    causes
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    visible(value.as_str().unwrap_or_default().trim(), MAX_QUOTED_CHARS)
}

fn word(value: &Value) -> String {
    visible(value.as_str().unwrap_or_default(), MAX_WORD_CHARS)
}

/// Whether a reference points to this kind. A reference that states no kind defaults to it.
fn is_to(reference: &Value, kind: &str) -> bool {
    reference["kind"].as_str().is_none_or(|stated| stated == kind)
}

pub fn ingress_names(ingress: &Object, service: &str) -> bool {
    let paths = items(&ingress.spec["rules"]).flat_map(|rule| items(&rule["http"]["paths"]));
    let mut backends = paths.map(|path| &path["backend"]).chain([&ingress.spec["defaultBackend"]]);
    backends.any(|backend| backend["service"]["name"] == service)
}

pub fn route_names(route: &Object, service: &str) -> bool {
    let mut backends = items(&route.spec["rules"]).flat_map(|rule| items(&rule["backendRefs"]));
    backends.any(|backend| {
        let is_here = backend["namespace"].as_str().is_none_or(|of| of == route.metadata.namespace);
        backend["name"] == service && is_to(backend, "Service") && is_here
    })
}

pub fn policy_names(policy: &Object, service: &str) -> bool {
    policy.spec["targetRef"]["name"] == service && is_to(&policy.spec["targetRef"], "Service")
}

/// The Gateways that a route asks to be attached to.
pub fn parents(route: &Object) -> Vec<ObjectName> {
    let name = |parent: &Value| {
        let namespace = parent["namespace"].as_str().unwrap_or(&route.metadata.namespace);
        format!("{namespace}/{}", parent["name"].as_str()?).parse().ok()
    };
    items(&route.spec["parentRefs"])
        .filter(|parent| is_to(parent, "Gateway"))
        .filter_map(name)
        .collect()
}

/// GKE's controller reads only the annotation, and emits no event for an Ingress that it ignores.
fn wrong_class(ingress: &Object) -> Option<String> {
    let name = ingress.full_name();
    match (ingress.annotation(CLASS_ANNOTATION), ingress.spec["ingressClassName"].as_str()) {
        (Some(class), _) if GKE_CLASSES.contains(&class) => None,
        (None, None) => None,
        (None, Some(class)) if GKE_CLASSES.contains(&class) => Some(format!(
            "Ingress {name} has only `ingressClassName`, so GKE ignores it; add the annotation \
             {CLASS_ANNOTATION}: {class}"
        )),
        (Some(class), _) | (None, Some(class)) => Some(format!(
            "Ingress {name} is of class {}, so GKE ignores it; its own are {}, in the annotation \
             {CLASS_ANNOTATION}",
            visible(class, MAX_WORD_CHARS),
            list(GKE_CLASSES)
        )),
    }
}

fn json_annotation(object: &Object, name: &str) -> Option<Value> {
    Some(serde_json::from_str(object.annotation(name)?).unwrap_or_default())
}

fn unreferenced(objects: &Objects, service: &Object) -> Option<String> {
    let is_none = |found: &Option<Vec<Object>>| found.as_ref().is_some_and(Vec::is_empty);
    let neg = json_annotation(service, NEG_ANNOTATION).unwrap_or_default();
    (is_none(&objects.ingresses) && is_none(&objects.routes) && neg["exposed_ports"].is_null())
        .then(|| {
            format!(
                "no Ingress or HTTPRoute in its namespace names Service {}, and its \
                 {NEG_ANNOTATION} annotation exposes no port; other namespaces were not \
                 searched for a route",
                service.full_name()
            )
        })
}

fn other_ports(service: &Object, wanted: Option<&Port>) -> Option<String> {
    let is_known = port_spellings(service, None).contains(&wanted?.to_string());
    let numbers = items(&service.spec["ports"]).map(|port| &port["port"]);
    (!is_known).then(|| format!("the Service's ports are {}", list(numbers)))
}

fn cluster_ip_without_neg(service: &Object) -> Option<String> {
    let neg = json_annotation(service, NEG_ANNOTATION).unwrap_or_default();
    let is_cluster_ip = service.spec["type"].as_str().is_none_or(|kind| kind == "ClusterIP");
    (is_cluster_ip && neg["ingress"] != true).then(|| {
        format!(
            "Service {} is of type ClusterIP and asks for no NEG; annotate it with \
             {NEG_ANNOTATION}: '{{\"ingress\": true}}'",
            service.full_name()
        )
    })
}

fn backend_config(objects: &Objects, service: &Object, question: &Question) -> Option<String> {
    let name = service.full_name();
    let annotation = json_annotation(service, CONFIG_ANNOTATION)
        .or_else(|| json_annotation(service, "beta.cloud.google.com/backend-config"));
    let Some(annotation) = annotation else {
        return question.wants_iap.then(|| {
            format!("Service {name} has no {CONFIG_ANNOTATION} annotation, so it gets no IAP")
        });
    };
    if !annotation.is_object() {
        return Some(format!("the {CONFIG_ANNOTATION} annotation of Service {name} is not JSON"));
    }
    let spellings = port_spellings(service, question.port);
    let for_port = spellings.iter().find_map(|port| annotation["ports"][port].as_str());
    let Some(wanted) = for_port.or(annotation["default"].as_str()) else {
        return question.wants_iap.then(|| {
            format!(
                "the {CONFIG_ANNOTATION} annotation of Service {name} misses port {} and has no \
                 default, so that port gets no IAP",
                spellings.join(" or ")
            )
        });
    };
    let found = objects.backend_configs.as_ref()?.iter().find(|it| it.metadata.name == wanted);
    let wanted = visible(wanted, MAX_WORD_CHARS);
    let wanted = format!("BackendConfig {}/{wanted}", service.metadata.namespace);
    match found {
        None => Some(format!("{wanted}, which Service {name} names, does not exist")),
        Some(config) if question.wants_iap && config.spec["iap"]["enabled"] != true => {
            Some(format!("{wanted} does not set iap.enabled"))
        }
        Some(_) => None,
    }
}

/// The wanted port's name and number, in the order in which GKE tries them. If no port is wanted,
/// those of every port.
fn port_spellings(service: &Object, wanted: Option<&Port>) -> Vec<String> {
    let mut all = Vec::new();
    for port in items(&service.spec["ports"]) {
        let mut spellings = Vec::from_iter(port["name"].as_str().map(str::to_owned));
        spellings.push(port["port"].to_string());
        if wanted.is_none_or(|wanted| spellings.contains(&wanted.to_string())) {
            all.extend(spellings);
        }
    }
    if all.is_empty() {
        all.extend(wanted.map(Port::to_string));
    }
    all
}

fn gateway_causes(objects: &Objects, question: &Question) -> Vec<String> {
    let absent = objects.absent_gateways.iter();
    let mut causes: Vec<_> = absent.map(|name| format!("there is no Gateway {name}")).collect();
    let routes = objects.routes.as_deref().unwrap_or_default();
    for route in routes {
        if items(&route.status["parents"]).next().is_none() {
            let name = route.full_name();
            causes
                .push(format!("no Gateway has accepted HTTPRoute {name} yet; see its parentRefs"));
        }
        causes.extend(false_conditions("HTTPRoute", route));
    }
    for gateway in &objects.gateways {
        causes.extend(false_conditions("Gateway", gateway));
    }
    let Some(policies) = objects.policies.as_ref().filter(|_| !routes.is_empty()) else {
        return causes;
    };
    for policy in policies {
        causes.extend(false_conditions("GCPBackendPolicy", policy));
    }
    let enables_iap = |policy: &Object| policy.spec["default"]["iap"]["enabled"] == true;
    if question.wants_iap && !policies.iter().any(enables_iap) {
        causes.push(format!(
            "no GCPBackendPolicy turns IAP on for Service {}, and a Gateway ignores BackendConfigs",
            question.service
        ));
    }
    causes
}

fn false_conditions(kind: &str, object: &Object) -> BTreeSet<String> {
    let status = &object.status;
    let holders = items(&status["parents"]).chain(items(&status["ancestors"])).chain([status]);
    // A condition about an earlier version of the object may already be fixed.
    let is_current = |condition: &&Value| {
        let generations = condition["observedGeneration"].as_i64().zip(object.metadata.generation);
        generations.is_none_or(|(observed, latest)| observed >= latest)
    };
    let describe = |condition: &Value| {
        let (name, reason) = (word(&condition["type"]), word(&condition["reason"]));
        let message = text(&condition["message"]);
        let quoted =
            format!("{kind} {} has {name}=False ({reason}): {message}", object.full_name());
        quoted.trim_end_matches([':', ' ', '.']).to_owned()
    };
    let conditions = holders.flat_map(|holder| items(&holder["conditions"]));
    conditions.filter(|it| it["status"] == "False").filter(is_current).map(describe).collect()
}

fn latest_warning(subject: &str, events: &[Value], now: Option<Timestamp>) -> Option<String> {
    let time = |event: &&Value| {
        let fields =
            [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]];
        fields.into_iter().find_map(|time| time.as_str()?.parse::<Timestamp>().ok())
    };
    // GKE reports a missing Shared VPC firewall rule as a normal event, with the reason `XPN`.
    let is_warning = |event: &&Value| event["type"] == "Warning" || event["reason"] == "XPN";
    let event = events.iter().filter(is_warning).max_by_key(time)?;
    let age = time(&event).zip(now).map(|(then, now)| now.duration_since(then));
    if age.is_some_and(|age| age > MAX_EVENT_AGE) {
        return None;
    }
    let (reason, message) = (word(&event["reason"]), text(&event["message"]));
    Some(format!("the latest warning on {subject} is {reason}: {}", message.trim_end_matches('.')))
}

#[cfg(test)]
mod tests;
