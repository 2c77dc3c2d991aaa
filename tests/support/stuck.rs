//! An Ingress that is stuck, and what a wait says about it.

use serde_json::json;

use crate::support::sites::assert_has;
use crate::support::*;

pub const BACKEND_CONFIG: &str = "cloud.google.com/backend-config";

pub const NO_SUBNET: &str = "Error syncing to GCP: error running load balancer syncing routine: \
    An active proxy-only subnetwork is required in the same region and VPC as the forwarding rule.";

/// Service `shop/web` asks for NEGs and for BackendConfig `iap`; Ingress `shop/front` names it.
pub fn with_ingress() -> Scene {
    let scene = Scene::new();
    scene.simulator.open_control_plane(&scene.prod);
    let mut world = scene.world();
    world.add_cluster_ip_service(&scene.prod, "shop/web")["metadata"]["annotations"] = json!({
        "cloud.google.com/neg": r#"{"ingress": true}"#,
        BACKEND_CONFIG: r#"{"default": "iap"}"#,
    });
    world.add_backend_config(&scene.prod, "shop/iap", Some("oauth-client"));
    world.add_ingress_object(&scene.prod, "shop/front", "web", 80);
    world.add_object(&scene.prod, "secrets", "shop/oauth-client", json!({}), json!("s3cret"));
    drop(world);
    scene
}

pub fn warn_on_ingress(scene: &Scene, reason: &str, message: &str) {
    scene.world().add_event(&scene.prod, "ingresses", "shop/front", reason, message);
}

/// The log gives `words` while the run goes on, and so does its final message, which is returned.
#[track_caller]
pub fn explains(scene: &Scene, config: &str, words: &[&str]) -> String {
    let mut running = scene.latch(config).spawn();
    for word in words {
        running.wait_for(word);
    }
    running.signal("TERM");
    let run = running.exits(143);
    assert_has(run.message("web"), words);
    assert!(scene.world().requests("/secrets").is_empty());
    run.message("web").to_owned()
}
