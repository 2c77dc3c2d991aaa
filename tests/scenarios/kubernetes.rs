use serde_json::json;
use simulator::{Authority, Backend, Fault, Negs};

use crate::support::*;

/// A Gateway whose NEGs have no Pods, so that Compute can prove nothing.
fn unprovable() -> (Scene, Backend, Negs) {
    let scene = Scene::new();
    let mut world = scene.world();
    world.add_service(&scene.prod, "shop/web", Some(&scene.prod.neg_name("shop/web", 80)));
    let backend = world.add_gateway(&scene.prod, "shop/web", 80, None);
    let negs = world.add_negs(&scene.prod, "shop/web", 80);
    world.drain(&negs);
    drop(world);
    scene.simulator.open_control_plane(&scene.prod);
    (scene, backend, negs)
}

#[test]
fn kubernetes_proves_it_and_numbers_a_named_port() {
    for discovery in ["auto", "kubernetes"] {
        let (scene, backend, _) = unprovable();
        scene.latch(&grant_with("discovery: compute")).is_pending();
        assert!(scene.world().requests("/api/v1/").is_empty());
        scene
            .latch(&grant_with(&format!("discovery: {discovery}")).replace("80", "http"))
            .converges();
        scene.assert_granted_only(&[&backend]);
    }
}

#[test]
fn neg_status_finds_a_neg_but_only_a_pod_proves_it() {
    let (scene, backend, negs) = unprovable();
    scene.deny("container.namespaces.get");
    scene.world().edit_negs(&negs, "description", "".into());
    scene.latch(GRANT).converges_after("not proven", |world| {
        assert!(world.writes().is_empty());
        world.add_negs(&scene.prod, "shop/web", 80);
        world.edit_negs(&negs, "description", "".into());
    });
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_status_copied_from_staging_proves_nothing() {
    for (may_read_uid, has_pods) in [(true, false), (false, false), (false, true)] {
        let scene = Scene::new();
        let staging = scene.add_staging();
        scene.simulator.open_control_plane(&scene.prod);
        scene.world().add_ingress(&staging, "shop/web", 80);
        let negs = scene.world().add_negs(&staging, "shop/web", 80);
        if !has_pods {
            scene.world().drain(&negs);
            scene.world().quirks.clock_offset_seconds = 60;
        }
        scene.world().add_service(&scene.prod, "shop/web", Some(&negs.name));
        if !may_read_uid {
            scene.deny("container.namespaces.get");
        }
        scene.latch(&grant_with("discovery: kubernetes")).is_pending().says(&negs.name);
        scene.assert_writes(0);
    }
}

#[test]
fn a_status_alone_lists_no_neg_and_a_broken_one_is_ignored() {
    let (scene, _, negs) = unprovable();
    scene.world().negs.remove(&negs.paths[1]);
    // The other zone has had its minute.
    scene.world().quirks.clock_offset_seconds = 65;
    let latch = scene.latch("negs: {api: {service: shop/web, port: http, discovery: kubernetes}}");
    assert_eq!(latch.exits(0).output("api_zones"), "europe-west1-b");
    scene.deny("container.namespaces.get");
    scene.world().add_service(&scene.prod, "shop/web", None)["metadata"]["annotations"] =
        json!({"cloud.google.com/neg-status": "{\"network_endpoint_groups\":[7]"});
    latch.is_pending().says("not proven");
}

#[test]
fn in_auto_a_silent_or_forbidding_control_plane_holds_nothing_up() {
    for silent in [true, false] {
        let (scene, backend, _) = unprovable();
        match silent {
            true => scene.world().fault("/api/v1/", usize::MAX, Fault::Stall),
            false => ["namespaces", "services"]
                .iter()
                .for_each(|kind| scene.deny(&format!("container.{kind}.get"))),
        }
        let latch = scene.latch(GRANT).env("LATCH_REQUEST_TIMEOUT", "1h");
        latch.converges_after("not proven", |world| world.add_negs(&scene.prod, "shop/web", 80));
        scene.assert_granted_only(&[&backend]);
        let asked = scene.world().requests("/api/v1/").len();
        latch.exits(0);
        assert_eq!(scene.world().requests("/api/v1/").len(), asked);
    }
}

#[test]
fn kubernetes_stands_in_when_endpoints_may_not_be_listed() {
    let (scene, backend) = Scene::with_web();
    scene.deny("compute.networkEndpointGroups.get");
    scene.latch(GRANT).exits(1).says("compute.networkEndpointGroups.get");
    scene.simulator.open_control_plane(&scene.prod);
    scene.latch(GRANT).converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn the_token_goes_only_to_a_server_that_verifies() {
    use_real_binary();
    let (scene, _, _) = unprovable();
    let (public, own) = (Authority::generate(), Authority::generate());
    let port = scene.simulator.serve_kubernetes(&scene.prod, &public);
    scene.world().set_control_plane(&scene.prod, &format!("127.0.0.1:{port}"), &own.pem);
    // Even a publicly trusted certificate will not do for the IP endpoint.
    let roots = scene.write("roots.pem", &public.pem);
    scene
        .latch(&grant_with("discovery: kubernetes"))
        .env("SSL_CERT_FILE", &roots)
        .exits(1)
        .says("does not verify");
    assert!(scene.world().requests("/api/v1/").is_empty());
}

#[test]
fn the_dns_endpoint_uses_public_roots_and_falls_back_to_the_address() {
    use_real_binary();
    let (scene, backend, _) = unprovable();
    let public = Authority::generate();
    let host = format!("localhost:{}", scene.simulator.serve_kubernetes(&scene.prod, &public));
    scene.world().cluster(&scene.prod)["controlPlaneEndpointsConfig"]["dnsEndpointConfig"] =
        json!({"endpoint": host, "allowExternalTraffic": true});
    let latch = scene
        .latch(&grant_with("discovery: kubernetes"))
        .env("SSL_CERT_FILE", &scene.write("roots.pem", &public.pem));
    latch.converges();
    scene.assert_granted_only(&[&backend]);
    assert!(
        scene.world().requests("/api/v1/").iter().all(|request| request.header("host") == host)
    );
    scene.deny("container.clusters.connect");
    latch.exits(0);
    scene.world().ip_config(&scene.prod)["enabled"] = false.into();
    latch.exits(1).says("container.clusters.connect");
}

#[test]
fn an_ingress_or_a_gateway_narrows_the_match() {
    let (scene, gateway, negs) = unprovable();
    let external = scene.world().add_backend("shop", None, &negs.name, &negs.paths);
    let internal = scene.world().add_backend("shop", Some("europe-west1"), &negs.name, &negs.paths);
    let backends = json!({&negs.name: "HEALTHY", "k8s-be-30001--0": "HEALTHY"}).to_string();

    let latch = scene.latch(&grant_with("ingress: shop/inside"));
    latch.converges_after("no Ingress shop/inside", |world| {
        let annotations = json!({
            "ingress.kubernetes.io/backends": backends,
            "kubernetes.io/ingress.class": "gce-internal",
        });
        world.add_object(&scene.prod, "ingresses", "shop/inside", annotations, json!({}));
    });
    scene.assert_granted_only(&[&internal]);

    scene.world().add_object(
        &scene.prod,
        "ingresses",
        "shop/outside",
        json!({"ingress.kubernetes.io/backends": backends}),
        json!({}),
    );
    scene.latch(&grant_with("ingress: shop/outside")).converges();
    scene.assert_granted_only(&[&internal, &external]);

    let paths = format!(
        "/projects/1/global/backendServices/gw-serve404,\n  \
         /projects/1/global/backendServices/{}",
        gateway.name
    );
    scene.world().add_object(
        &scene.prod,
        "gateways",
        "infra/edge",
        json!({"networking.gke.io/backend-services": paths}),
        json!({}),
    );
    scene.latch(&grant_with("gateway: infra/edge")).converges();
    scene.assert_granted_only(&[&internal, &external, &gateway]);
}

#[test]
fn a_custom_name_in_the_status_may_be_another_clusters() {
    let scene = Scene::new();
    let elsewhere = simulator::Cluster {
        location: "us-east1".into(),
        ..simulator::Cluster::new("shop", "staging")
    };
    scene.simulator.open_control_plane(&scene.prod);
    scene.deny("container.namespaces.get");
    scene.world().add_service(&scene.prod, "shop/web", Some("web-neg"));
    let theirs = scene.world().add_named_negs(&elsewhere, "shop/web", 80, "web-neg");
    scene.world().add_backend("shop", None, "staging", &theirs.paths);
    scene.world().drain(&theirs);
    let latch = scene.latch(&grant_with("discovery: kubernetes, match: all"));
    latch.is_pending().says("it is in another region");

    // Without descriptions, ours does not prove its namesake either.
    for cluster in [&elsewhere, &scene.prod] {
        let negs = scene.world().add_named_negs(cluster, "shop/web", 80, "web-neg");
        scene.world().edit_negs(&negs, "description", "".into());
    }
    latch.is_pending().says("it is in another region");
    scene.world().drain(&theirs);
    latch.is_pending().says("it is in another region");
    scene.assert_writes(0);
}
