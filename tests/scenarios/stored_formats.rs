//! What version 1 of each stored format holds still opens. Never edit these to fit the code.

use serde_json::json;

use crate::support::access::{ranges, with_office};
use crate::support::*;

/// Every section and every key of version 1.
const CONFIG: &str = "
project: shop
cluster: prod
location: europe-west1
timeout: 30s
poll_interval: 50ms
permission_grace: 0s
peerings:
  own: {export_custom_routes: true, required: true}
  pool:
    <<: &prod {project: shop, cluster: prod, location: europe-west1}
    name: pool-*
    network: vpc
    export_custom_routes: true
    import_custom_routes: true
    export_subnet_routes_with_public_ip: false
    import_subnet_routes_with_public_ip: true
backends:
  web:
    <<: *prod
    service: ${NAMESPACE:-shop}/web
    port: 80
    name: ${WEB_BACKEND}
    region: global
    ingress: shop/lb
    match: all
    min_matches: 1
    cluster_uid: ${CLUSTER_UID}
    allow_shared: false
    discovery: auto
    iap:
      members: [group:dev@example.com]
      remove_members: [user:ana@example.com]
      role: roles/iap.httpsResourceAccessor
      require_enabled: true
      allow_public: false
  admin:
    service: shop/admin
    gateway: shop/lb
    match: one
    discovery: kubernetes
    iap:
      members: user:ana@example.com
      exclusive: true
      condition: {title: admin, expression: 'true', description: always}
negs:
  api: {<<: *prod, service: shop/web, port: 80, discovery: compute, zones: [europe-west1-b]}
authorized_networks:
  runner:
    <<: *prod
    enabled: true
    add: [192.0.2.0/28, {cidr: 203.0.113.7, name: ci, expires_after: 1h}]
    remove: [198.51.100.0/24]
    release: [203.0.113.8]
node_tags:
  hooks: {<<: *prod, pools: [nodes], add: [allow-webhooks], remove: [egress]}
";

/// Applies `CONFIG` to a project that has all that it names.
fn apply() -> (Scene, Run) {
    let scene = with_office();
    let prod = &scene.prod;
    scene.simulator.open_control_plane(prod);
    let mut world = scene.world();
    world.add_peering(&prod.network, "pool-1");
    world.authorize(prod, "203.0.113.8/32", "gke-latch-expires-29990101T000000Z");
    world.touch_pool(&prod.path(), "nodes")["config"]["tags"] = json!(["egress"]);
    let web = world.add_ingress(prod, "shop/web", 80);
    let admin = world.add_gateway(prod, "shop/admin", 80, None);
    world.grant(&web, "user:ana@example.com");
    world.add_service(prod, "shop/web", None);
    world.add_service(prod, "shop/admin", None);
    let health = json!({&web.name: "HEALTHY"}).to_string();
    for (resource, annotations) in [
        ("ingresses", json!({"ingress.kubernetes.io/backends": health})),
        ("gateways", json!({"networking.gke.io/backend-services": admin.path})),
    ] {
        world.add_object(prod, resource, "shop/lb", annotations, json!({}));
    }
    drop(world);

    scene.write("latch.yaml", CONFIG);
    let latch = scene.bare().envs([("WEB_BACKEND", &web.name), ("CLUSTER_UID", &prod.uid)]);
    latch.clone().args("validate").exits(0);
    let run = latch.converges();
    assert_eq!(scene.world().accessors(&web), [DEV]);
    let binding = scene.world().policies[&admin.id]["bindings"][0].clone();
    assert_eq!(binding["members"], json!(["user:ana@example.com"]));
    assert_eq!(binding["condition"]["description"], "always");
    (scene, run)
}

#[test]
fn a_config_validates_and_applies() {
    let (scene, _) = apply();
    assert_eq!(ranges(&scene), ["192.0.2.0/28", RUNNER]);
    let (prod, mut world) = (&scene.prod, scene.world());
    assert_eq!(world.pool_tags(prod, "nodes"), ["allow-webhooks"]);
    assert_eq!(world.own_peering(prod)["exportCustomRoutes"], true);
    let pool = world.peering(&prod.network, "pool-1");
    assert_eq!([&pool["exportCustomRoutes"], &pool["importCustomRoutes"]], [true, true]);
    assert_eq!(pool["exportSubnetRoutesWithPublicIp"], false);
    assert_eq!(pool["importSubnetRoutesWithPublicIp"], true);
}

#[test]
fn the_outputs_have_schema_1_and_each_of_its_keys() {
    let (_scene, run) = apply();
    assert_eq!(run.json["schema"], 1);
    assert_eq!(run.json["status"], "succeeded");
    assert_eq!(run.output("changed"), "true");
    for (id, kind, outcome, keys) in [
        ("own", "peering", "changed", "name network connectivity private_endpoint dns_endpoint"),
        ("web", "backend", "changed", "name id region audience iap_enabled neg security_policy"),
        ("api", "neg", "unchanged", "name zones self_links"),
        ("runner", "authorized_networks", "changed", "enabled cidrs"),
        ("hooks", "node_tags", "changed", "pools"),
    ] {
        let target = &run.json["targets"][id];
        assert_eq!([&target["kind"], &target["outcome"]], [kind, outcome]);
        assert!(target["message"].is_string(), "{target}");
        for key in keys.split(' ') {
            assert!(run.json["outputs"][format!("{id}_{key}")].is_string(), "no {id}_{key}");
        }
    }
}

#[test]
fn a_range_is_kept_until_the_time_in_its_display_name_and_then_pruned() {
    for suffix in ["", "-ci"] {
        let scene = with_office();
        let in_an_hour = scene.world().now() + jiff::SignedDuration::from_hours(1);
        let name = format!("gke-latch-expires-{}{suffix}", in_an_hour.strftime("%Y%m%dT%H%M%SZ"));
        scene.world().authorize(&scene.prod, RUNNER, &name);
        let latch = scene.latch("authorized_networks: {cleanup: {}}");
        latch.is_settled();
        assert_eq!(ranges(&scene), [OFFICE, RUNNER]);

        scene.world().quirks.clock_offset_seconds = 70 * 60;
        latch.converges();
        assert_eq!(ranges(&scene), [OFFICE]);
    }
}
