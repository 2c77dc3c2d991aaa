use serde_json::json;
use simulator::{Authority, Cluster, Fault, Reply};

use crate::support::admission::{ANA, BO, PASS, binding};
use crate::support::roles::{Grants, printed};
use crate::support::*;

/// A Service without Pods, which only Kubernetes can prove.
fn drain_and_open(scene: &Scene) {
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    let negs = scene.world().add_negs(&scene.prod, "shop/web", 80);
    scene.world().drain(&negs);
    let mut world = scene.world();
    world.add_service(&scene.prod, "shop/web", None);
    world.add_object(
        &scene.prod,
        "ingresses",
        "shop/lb",
        json!({"ingress.kubernetes.io/backends": json!({&backend.name: "HEALTHY"}).to_string()}),
        json!({}),
    );
    world.add_object(
        &scene.prod,
        "gateways",
        "shop/lb",
        json!({"networking.gke.io/backend-services": backend.path}),
        json!({}),
    );
}

/// Only the listing of clusters shows whose the twin is.
fn beside_a_twin(scene: &Scene) {
    let staging = scene.add_staging();
    scene.world().add_ingress(&staging, "shop/web", 80);
    scene.world().add_node_port_ingress(&staging, "shop/web", "80", 30080);
    scene.world().add_ingress(&scene.prod, "shop/web", 80);
}

/// It has to look twice, and by then the listing leaves the cluster out.
fn dropped_from_the_listing(scene: &Scene) {
    let mut world = scene.world();
    world.add_ingress(&scene.prod, "shop/web", 80);
    world.fault(":getIamPolicy", 1, Fault::Reply(Reply::rpc(404, "NOT_FOUND", "Not yet")));
    world.on_request(|world, request| {
        let is_later = world.requests("/-/clusters").len() > 1;
        (is_later && request.path.ends_with("/-/clusters"))
            .then(|| Fault::Reply(Reply::json(200, &json!({}))))
    });
}

/// Each role is enough in every scene, and each of its permissions is needed in one. Any other
/// that is tried is printed as optional.
fn assert_smallest(config: &str, scenes: &[fn(&Scene)]) {
    for (command, location) in
        [("apply", ""), ("apply", "europe-west1"), ("plan", ""), ("wait", "europe-west1")]
    {
        let (mut role, mut used) = (Grants::new(), Grants::new());
        for prepare in scenes {
            let scene = Scene::new();
            prepare(&scene);
            let public = Authority::generate();
            let port = scene.simulator.serve_kubernetes(&scene.prod, &public);
            let latch = scene.latch(config).envs([
                ("LATCH_LOCATION", location),
                ("SSL_CERT_FILE", &scene.write("roots.pem", &public.pem)),
            ]);
            role = printed(&latch, command);
            // The first scene goes by the DNS endpoint, the others by address.
            if used.is_empty() {
                let open =
                    json!({"endpoint": format!("localhost:{port}"), "allowExternalTraffic": true});
                let mut world = scene.world();
                let endpoints = &mut world.cluster(&scene.prod)["controlPlaneEndpointsConfig"];
                endpoints["dnsEndpointConfig"] = open;
            }
            scene.simulator.open_control_plane(&scene.prod);
            scene.world().granted = Some(role.clone());
            let run = latch.clone().args(command).spawn().finish();
            assert!(run.code == 0 || (command == "plan" && run.code == 4), "{}", run.stderr);
            let text = latch.args(&format!("permissions --for {command}")).exits(0).stdout;
            let is_needed = |(_, name): &(String, String)| !text.contains(&format!("# - {name}\n"));
            used.extend(std::mem::take(&mut scene.world().checked).into_iter().filter(is_needed));
        }
        assert_eq!(role, used, "for {command} of {config}");
    }
}

#[test]
fn peerings() {
    assert_smallest(EXPORT, &[|_| ()]);
    const HOST: &str = "projects/shop-net/global/networks/shared";
    let shared = |scene: &Scene| {
        scene.world().add_cluster(&Cluster { network: HOST.into(), ..scene.prod.clone() })
    };
    assert_smallest(
        &format!("peerings: {{own: {{network: {HOST}, export_custom_routes: true}}}}"),
        &[shared],
    );
}

#[test]
fn backends() {
    let regional = |scene: &Scene| {
        drop(scene.world().add_gateway(&scene.prod, "shop/web", 80, Some("europe-west1")))
    };
    let node_port = |scene: &Scene| {
        drop(scene.world().add_node_port_ingress(&scene.prod, "shop/web", "80", 30080))
    };
    assert_smallest(GRANT, &[drain_and_open, drain_and_open, regional, node_port, beside_a_twin]);
    let scenes = [regional, node_port, beside_a_twin, dropped_from_the_listing];
    assert_smallest(&grant_with("discovery: compute"), &scenes);
    let named = |scene: &Scene| drop(scene.world().add_backend("shop", None, "known", &[]));
    assert_smallest(
        "backends: {b: {name: known, region: global, iap: {members: user:ana@example.com}}}",
        &[named],
    );
}

#[test]
fn revocations() {
    fn admit_by_custom_role(scene: &Scene, backend: &simulator::Backend) {
        let mut world = scene.world();
        world.add_role(PASS, &["iap.webServiceVersions.accessViaIAP"]);
        world.bind(&backend.id, binding(PASS, &[ANA]));
        world.grant(backend, ANA);
    }
    let regional = |scene: &Scene| {
        let backend = scene.world().add_gateway(&scene.prod, "shop/web", 80, Some("europe-west1"));
        admit_by_custom_role(scene, &backend);
    };
    let node_port = |scene: &Scene| {
        let backend = scene.world().add_node_port_ingress(&scene.prod, "shop/web", "80", 30080);
        admit_by_custom_role(scene, &backend);
    };
    for keys in [
        format!("remove_members: {ANA}"),
        format!("members: {BO}, exclusive: true, allow_others: [{ANA}]"),
    ] {
        let config = sites::web(&format!("discovery: compute, iap: {{{keys}}}"));
        assert_smallest(&config, &[regional, node_port, beside_a_twin, dropped_from_the_listing]);
    }
}

#[test]
fn only_a_target_that_checks_who_is_admitted_needs_to_read_above() {
    let scene = Scene::empty();
    let role = |keys: &str| printed(&admission::with_iap(&scene, keys), "apply");
    let (grant, revoke) = (role(&format!("members: {DEV}")), format!("remove_members: {ANA}"));
    let added = |keys: &str| Vec::from_iter(role(keys).difference(&grant).map(|it| it.1.clone()));
    let above = [
        "iam.roles.get",
        "iap.web.getIamPolicy",
        "iap.webTypes.getIamPolicy",
        "resourcemanager.projects.getIamPolicy",
    ];
    assert_eq!(added(&revoke), above);
    assert_eq!(added("members: [], exclusive: true"), above);
    let revoking_with = |keys: &str| added(&format!("{revoke}, {keys}"));
    assert_eq!(revoking_with("condition: {title: t, expression: x}"), above);
    assert_eq!(revoking_with("role: roles/iap.admin"), [""; 0]);
    // It still has to know which of the backend service's own bindings admit her.
    assert_eq!(revoking_with("allow_others: true"), ["iam.roles.get"]);
}

#[test]
fn the_role_for_a_wildcard_with_no_cluster_is_enough_and_all_used() {
    let (scene, web) = admission::web_with(&[binding(PASS, &[ANA])]);
    let api = scene.world().add_gateway(&scene.prod, "shop/api", 80, Some("europe-west1"));
    scene.world().grant(&api, ANA);
    let latch = admission::revoke_ana(&scene, "*/*").without("LATCH_CLUSTER");
    let role = printed(&latch, "apply");
    scene.world().granted = Some(role.clone());
    // A project's role cannot reach its folders.
    latch.converges().says("not checked");
    let world = scene.world();
    assert!(world.bindings(&web).is_empty() && world.bindings(&api).is_empty());
    assert_eq!(
        role,
        world.checked.iter().filter(|(holder, _)| holder == "shop").cloned().collect()
    );
}

#[test]
fn an_ingress_and_a_gateway_each_add_one_permission() {
    for (key, permission) in
        [("ingress", "container.ingresses.get"), ("gateway", "container.thirdPartyObjects.get")]
    {
        let scene = Scene::new();
        drain_and_open(&scene);
        scene.simulator.open_control_plane(&scene.prod);
        let latch = scene.latch(&grant_with(&format!("{key}: shop/lb")));
        let (role, added) = (printed(&latch, "apply"), ("shop".to_owned(), permission.to_owned()));
        assert_eq!(
            Vec::from_iter(role.difference(&printed(&scene.latch(GRANT), "apply"))),
            [&added]
        );
        scene.world().granted = Some(role);
        latch.converges();
        assert!(scene.world().checked.contains(&added));
    }
}

#[test]
fn negs() {
    let with_pods = |scene: &Scene| drop(scene.world().add_negs(&scene.prod, "shop/web", 80));
    let beside_a_mesh = |scene: &Scene| {
        scene.world().add_negs(&scene.prod, "shop/web", 80);
        let metrics = scene.world().add_negs(&scene.prod, "shop/web", 9090);
        scene.world().add_mesh_backend(&scene.prod, &metrics);
    };
    let empty_beside_a_twin = |scene: &Scene| {
        beside_a_twin(scene);
        drain_and_open(scene);
    };
    let scenes = [drain_and_open, drain_and_open, with_pods, beside_a_mesh, empty_beside_a_twin];
    assert_smallest("negs: {n: {service: shop/web}}", &scenes);
}

#[test]
fn cluster_settings() {
    assert_smallest("authorized_networks: {a: {enabled: true}}", &[|_| ()]);
    assert_smallest("node_tags: {t: {add: a}}", &[|_| ()]);
}

#[test]
fn each_project_gets_a_file() {
    let scene = Scene::empty();
    let config = "
peerings:
  own: {}
  pool: {name: a, network: projects/build/global/networks/n, export_custom_routes: true}";
    let run = scene.latch(config).env("LATCH_OUTPUT_DIR", "roles").args("permissions").exits(0);
    insta::assert_snapshot!(run.stdout);
    assert_eq!(
        run.stdout,
        ["build", "shop"]
            .map(|project| scene.read(&format!("roles/latch-role-{project}.yaml")))
            .join("---\n")
    );
    assert!(scene.world().log.is_empty());
}
