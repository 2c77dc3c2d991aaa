//! Explaining a wait, with the documented Roles. A run waits while each mistake is mended in turn.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use simulator::condition;

use super::ROLES;
use super::server::{Kubernetes, manifest, object, service};
use crate::support::*;

const CLASS: &str = "kubernetes.io/ingress.class";
const BACKEND_CONFIG: &str = "cloud.google.com/backend-config";
/// Objects are read again every third pause, so by default each mending would take nine seconds.
const QUICK_LOOKS: (&str, &str) = ("LATCH_POLL_INTERVAL", "200ms");

fn ingress(name: &str, service: &str) -> Value {
    let backend = json!({"service": {"name": service, "port": {"number": 80}}});
    let path = json!({"path": "/", "pathType": "Prefix", "backend": backend});
    object("Ingress", name, json!({"spec": {"rules": [{"http": {"paths": [path]}}]}}))
}

fn reference(object: &Value) -> Value {
    let metadata = &object["metadata"];
    json!({
        "apiVersion": object["apiVersion"], "kind": object["kind"],
        "namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"],
    })
}

fn warning(about: &Value, reason: &str, message: &str, seconds_ago: u64) -> Value {
    let namespace = about["metadata"]["namespace"].as_str().unwrap();
    let time = jiff::Timestamp::now() - std::time::Duration::from_secs(seconds_ago);
    let fields = json!({
        "involvedObject": reference(about), "type": "Warning", "reason": reason,
        "message": message, "lastTimestamp": time.strftime("%FT%TZ").to_string(),
    });
    object("Event", &format!("{namespace}/event.{}", fastrand::u64(..)), fields)
}

/// Each verb and resource that the server allowed. It refused nothing, and was only read.
#[track_caller]
fn rights_used(kubernetes: &Kubernetes) -> BTreeSet<String> {
    let mut used = BTreeSet::new();
    for entry in kubernetes.audit() {
        assert_eq!(entry["annotations"]["authorization.k8s.io/decision"], "allow", "{entry}");
        let [verb, resource] =
            [&entry["verb"], &entry["objectRef"]["resource"]].map(|it| it.as_str().unwrap());
        if resource == "events" {
            assert!(entry["requestURI"].as_str().unwrap().contains("fieldSelector="), "{entry}");
        }
        used.insert(format!("{verb} {resource}"));
    }
    used
}

fn documented_rights() -> BTreeSet<String> {
    let words = |list: &Value| -> Vec<String> { serde_json::from_value(list.clone()).unwrap() };
    let mut rights = BTreeSet::new();
    for role in manifest(ROLES) {
        for rule in role["rules"].as_array().into_iter().flatten() {
            for verb in words(&rule["verbs"]) {
                rights.extend(words(&rule["resources"]).iter().map(|it| format!("{verb} {it}")));
            }
        }
    }
    rights
}

fn explain_an_ingress(scene: &Scene, kubernetes: &Kubernetes) {
    // Neither a neighbour's troubles nor those of a deleted namesake are this Service's.
    let neighbour = kubernetes.create(&ingress("shop/neighbour", "other"));
    kubernetes.create(&warning(&neighbour, "Sync", "a decoy", 0));
    let namesake = kubernetes.create(&ingress("shop/front", "web"));
    kubernetes.create(&warning(&namesake, "Sync", "a decoy", 0));
    kubernetes.delete(&namesake);

    // The Gateway API is not installed yet, which is no error.
    let web = kubernetes.create(&service("shop/web"));
    let mut running = scene.latch(GRANT).envs([QUICK_LOOKS]).spawn();
    running.wait_for("no Ingress or HTTPRoute");

    let mut front = ingress("shop/front", "web");
    front["spec"]["ingressClassName"] = "nginx".into();
    let front = kubernetes.create(&front);
    running.wait_for("Ingress shop/front is of class nginx");
    kubernetes.patch(&front, json!({"spec": {"ingressClassName": "gce"}}));
    running.wait_for("only `ingressClassName`");
    kubernetes.annotate(&front, CLASS, "gce");
    running.wait_for("of type ClusterIP");
    kubernetes.annotate(&web, "cloud.google.com/neg", r#"{"ingress": true}"#);
    running.wait_for(&format!("no {BACKEND_CONFIG} annotation"));
    kubernetes.annotate(&web, BACKEND_CONFIG, r#"{"ports": {"8080": "iap"}}"#);
    running.wait_for("misses port http or 80");
    kubernetes.annotate(&web, BACKEND_CONFIG, r#"{"ports": {"http": "iap"}}"#);
    running.wait_for("BackendConfig shop/iap");
    let iap = json!({"enabled": true, "oauthclientCredentials": {"secretName": "oauth"}});
    kubernetes.create(&object("BackendConfig", "shop/iap", json!({"spec": {"iap": iap}})));

    let no_secret = "Translation failed: invalid ingress spec: BackendConfig shop/iap is not \
                     valid: error retrieving secret oauth";
    kubernetes.create(&warning(&front, "Translate", no_secret, 60));
    running.wait_for("error retrieving secret oauth");
    // A newer writer's event has `eventTime` and no `lastTimestamp`.
    let event = json!({
        "metadata": {"name": "a-later-event"}, "regarding": reference(&front), "type": "Warning",
        "eventTime": jiff::Timestamp::now().strftime("%FT%T%.6fZ").to_string(),
        "reportingController": "example.com/ingress", "reportingInstance": "one",
        "action": "Sync", "reason": "Sync",
        "note": "An active proxy-only subnetwork is required\n::error::in the same region",
    });
    kubernetes.create_new_style_event("shop", &event);
    running.wait_for("proxy-only subnetwork is required");

    running.signal("TERM");
    let run = running.exits(143);
    println!("{}", run.stderr);
    let last = run.message("web");
    assert!(last.contains("proxy-only") && !last.contains("of type ClusterIP"), "{last}");
    assert!(!run.stderr.contains("decoy") && !run.stderr.contains("\n::error"), "{}", run.stderr);
    scene.assert_writes(0);

    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    let backends = json!({&backend.name: "HEALTHY"}).to_string();
    kubernetes.annotate(&front, "ingress.kubernetes.io/backends", &backends);
    scene.latch(&grant_with("ingress: shop/front")).converges();
    scene.assert_granted_only(&[&backend]);
}

fn explain_a_gateway(scene: &Scene, kubernetes: &Kubernetes) {
    for kind in ["Gateway", "HTTPRoute", "GCPBackendPolicy"] {
        kubernetes.define(kind);
    }
    let create = |kind, name, spec| kubernetes.create(&object(kind, name, json!({"spec": spec})));
    kubernetes.create(&service("shop/api"));
    let gateway = create("Gateway", "shop/edge", json!({"gatewayClassName": "gke-l7-rilb"}));
    let rules = json!([{"backendRefs": [{"name": "api", "port": 80}]}]);
    let parent = json!({"name": "edge"});
    let route = create("HTTPRoute", "shop/api", json!({"parentRefs": [parent], "rules": rules}));
    let latch = scene.latch(&GRANT.replace("shop/web", "shop/api")).envs([QUICK_LOOKS]);
    let mut running = latch.spawn();
    running.wait_for("no Gateway has accepted HTTPRoute shop/api");

    let judge_route = |holds, reason| {
        let conditions = [condition("Accepted", holds, reason, "")];
        let status = json!({"parents": [{"parentRef": parent, "conditions": conditions}]});
        kubernetes.set_status(&route, status);
    };
    judge_route(false, "NotAllowedByListeners");
    running.wait_for("Accepted=False (NotAllowedByListeners)");
    judge_route(true, "Accepted");

    let no_subnet = condition("Programmed", false, "Pending", "no REGIONAL_MANAGED_PROXY subnet");
    kubernetes.set_status(&gateway, json!({"conditions": [no_subnet]}));
    running.wait_for("REGIONAL_MANAGED_PROXY");
    kubernetes.create(&warning(&gateway, "SYNC", "GWCER102: Secret shop/tls not found", 0));
    running.wait_for("GWCER102");

    running.wait_for("no GCPBackendPolicy turns IAP on");
    let target = json!({"group": "", "kind": "Service", "name": "api"});
    let spec = json!({"default": {"iap": {"enabled": true}}, "targetRef": target});
    let policy = create("GCPBackendPolicy", "shop/iap", spec);
    let conflicted = condition("Attached", false, "Conflicted", "an older policy wins");
    kubernetes.set_status(&policy, json!({"conditions": [conflicted]}));
    running.wait_for("Attached=False (Conflicted)");

    // An edit raises the generation, so the verdict on the earlier one no longer counts.
    kubernetes.patch(&gateway, json!({"spec": {"gatewayClassName": "gke-l7-gxlb"}}));
    let mut second = latch.spawn();
    second.wait_for("Conflicted");
    second.signal("TERM");
    let stale = second.exits(143).stderr;
    assert!(!stale.contains("REGIONAL_MANAGED_PROXY") && !stale.contains("NotAllowed"), "{stale}");

    let backend = scene.world().add_gateway(&scene.prod, "shop/api", 80, None);
    println!("{}", running.exits(0).stderr);
    assert_eq!(scene.world().accessors(&backend), [DEV]);
}

#[test]
fn the_documented_roles_explain_each_mistake_and_hold_no_other_right() {
    let mut scene = Scene::empty();
    let kubernetes = Kubernetes::start_for(&mut scene);
    kubernetes.create_all(&manifest(ROLES));
    kubernetes.define("BackendConfig");
    explain_an_ingress(&scene, &kubernetes);
    explain_a_gateway(&scene, &kubernetes);
    assert_eq!(rights_used(&kubernetes), documented_rights());
}
