use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::discovery_documents::Documents;
use crate::gcloud;
use crate::support::*;
use crate::tools::*;

#[test]
fn the_scenarios_traffic_fits_googles_discovery_documents() {
    let traffic = tools("traffic.jsonl");
    std::fs::write(&traffic, "").unwrap();
    stdout(
        command(env!("CARGO"), "test --locked --test scenarios").env("SIMULATOR_TRAFFIC", &traffic),
    );
    let text = std::fs::read_to_string(traffic).unwrap();
    let exchanges: BTreeSet<&str> = text.lines().collect();

    let documents = Documents::load();
    let (mut methods, mut problems) = (BTreeSet::new(), BTreeSet::new());
    for exchange in &exchanges {
        match documents.check(&serde_json::from_str(exchange).unwrap()) {
            Ok(method) => methods.extend(method),
            Err(problem) => drop(problems.insert(problem)),
        }
    }
    assert!(problems.is_empty(), "{problems:#?}");
    println!("{} distinct exchanges of {} methods conform", exchanges.len(), methods.len());
    assert_eq!(methods.len(), 19, "{methods:#?}");

    // The check itself must notice each sort of slip.
    let slips = [
        ("{\\\"networkPeering", "exportCustomRoutes", "exportCustomRoute"),
        ("nodePools(", "instanceGroupUrls)", "instanceGroupURLs)"),
        ("requestId", "requestId", "requestID"),
        ("\"PATCH\"", "\"PATCH\"", "\"POST\""),
        ("\"ACTIVE\"", "\"ACTIVE\"", "\"READY\""),
        ("\"size\":1", "\"size\":1", "\"size\":\"1\""),
    ];
    for (marker, right, wrong) in slips {
        let slipped = exchanges
            .iter()
            .find(|exchange| exchange.contains(marker) && exchange.contains(right))
            .unwrap()
            .replace(right, wrong);
        assert!(documents.check(&serde_json::from_str(&slipped).unwrap()).is_err(), "{wrong}");
    }
}

/// Everything that a write could change, without etags and times.
fn state(scene: &Scene) -> Value {
    fn strip(value: Value) -> Value {
        match value {
            Value::Object(fields) => {
                let kept = fields.into_iter().filter(|(name, _)| {
                    !["etag", "createTime", "endpoint", "masterAuth"].contains(&name.as_str())
                });
                kept.map(|(name, inner)| (name, strip(inner))).collect()
            }
            Value::Array(items) => items.into_iter().map(strip).collect(),
            other => other,
        }
    }
    let world = scene.world();
    strip(json!([world.clusters, world.networks, world.policies]))
}

#[test]
fn gcloud_leaves_the_same_state() {
    let prepare = || {
        let (scene, global) = Scene::with_web();
        let mut world = scene.world();
        let regional = world.add_gateway(&scene.prod, "shop/api", 80, Some("europe-west1"));
        world.grant(&global, "user:ana@example.com");
        world.own_peering(&scene.prod)["importCustomRoutes"] = true.into();
        world.touch_pool(&scene.prod.path(), "nodes")["config"]["tags"] = json!(["egress"]);
        drop(world);
        (scene, global, regional)
    };
    let ((theirs, global, regional), (ours, _, _)) = (prepare(), prepare());
    let grant = format!(
        "iap web add-iam-policy-binding --resource-type backend-services --member {DEV} --role roles/iap.httpsResourceAccessor"
    );
    let update = "container clusters update prod --location europe-west1";
    let pairs = [
        (format!("compute networks peerings update {} --network vpc --export-custom-routes", ours.prod.peering.as_ref().unwrap()), EXPORT.to_owned()),
        (format!("{grant} --service {}", global.name), GRANT.to_owned()),
        (format!("{grant} --service {} --region europe-west1", regional.name), GRANT.replace("shop/web", "shop/api")),
        (
            format!("{update} --enable-master-authorized-networks --master-authorized-networks 203.0.113.0/24"),
            "authorized_networks: {a: {enabled: true, add: 203.0.113.0/24}}".to_owned(),
        ),
        (format!("{update} --no-enable-master-authorized-networks"), "authorized_networks: {a: {enabled: false}}".to_owned()),
        (
            "container node-pools update nodes --cluster prod --location europe-west1 --tags egress,allow-webhooks".to_owned(),
            "node_tags: {t: {pools: nodes, add: allow-webhooks}}".to_owned(),
        ),
    ];
    for (words, config) in pairs {
        let before = state(&theirs);
        // gcloud's own output is not held to ours: it may print the whole cluster.
        gcloud::shell(&theirs, &format!("gcloud {words} >/dev/null")).exits(0);
        ours.latch(&config).converges();
        assert_ne!(state(&theirs), before, "{words}");
        assert_eq!(state(&ours), state(&theirs), "{words}");
    }
}
