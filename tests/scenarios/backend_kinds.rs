use serde_json::json;

use crate::support::*;

/// With staging's twin and the default backend in the way.
fn crowded() -> Scene {
    let scene = Scene::new();
    let staging = scene.add_staging();
    scene.world().add_ingress(&staging, "shop/web", 80);
    scene.world().add_node_port_ingress(
        &scene.prod,
        "kube-system/default-http-backend",
        "80",
        30001,
    );
    scene
}

#[test]
fn an_external_ingress_that_comes_in_stages() {
    let scene = crowded();
    let name = scene.prod.neg_name("shop/web", 80);
    let backend = scene.world().add_backend("shop", None, &name, &[]);
    scene.world().describe_as_ingress(&backend, "shop/web", "80");
    scene.latch(GRANT).converges_after("it has no NEG or instance group", |world| {
        let negs = world.add_negs(&scene.prod, "shop/web", 80);
        world.link_groups(&backend, &negs.paths);
    });
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn internal_and_regional_ingresses() {
    for infix in ["-shop", "-e-shop"] {
        let scene = crowded();
        let negs = scene.world().add_negs(&scene.prod, "shop/web", 80);
        let backend = scene.world().add_backend(
            "shop",
            Some("europe-west1"),
            &negs.name.replace("-shop", infix),
            &negs.paths,
        );
        let policy = "https://www.googleapis.com/compute/v1/projects/shop/regions/europe-west1/\
                      securityPolicies/waf";
        scene.world().backend(&backend)["securityPolicy"] = policy.into();
        let run = scene.latch(GRANT).converges();
        scene.assert_granted_only(&[&backend]);
        assert_eq!(
            ["web_region", "web_neg", "web_security_policy"].map(|key| run.output(key)),
            ["europe-west1", &negs.name, "waf"]
        );
        assert_eq!(
            run.output("web_audience"),
            format!("/projects/100200300400/europe-west1/backendServices/{}", backend.id)
        );
    }
}

#[test]
fn a_gateway_is_joined_by_its_groups_and_never_by_name() {
    let scene = crowded();
    let admin = scene.world().add_negs(&scene.prod, "shop/admin", 80);
    scene.world().add_backend("shop", None, &scene.prod.neg_name("shop/web", 80), &admin.paths);
    let backend = scene
        .latch(GRANT)
        .converges_after("no NEG", |world| world.add_gateway(&scene.prod, "shop/web", 80, None));
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_custom_named_neg_with_an_additional_subnet() {
    let scene = crowded();
    let paths = ["my-neg", "my-neg-a1b2c3"]
        .map(|name| scene.world().add_named_negs(&scene.prod, "shop/web", 80, name).paths)
        .concat();
    let backend = scene.world().add_backend("shop", None, "hand-made", &paths);
    assert_eq!(scene.latch(GRANT).converges().output("web_neg"), "my-neg");
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn cut_names_without_descriptions() {
    let scene = crowded();
    let [backend, _] = ["service", "servant"].map(|end| {
        let mut world = scene.world();
        let negs = world.add_negs(
            &scene.prod,
            &format!("payments-production/checkout-frontend-{end}"),
            8080,
        );
        world.edit_negs(&negs, "description", "".into());
        world.add_backend("shop", None, end, &negs.paths)
    });
    let service = "payments-production/checkout-frontend-service";
    // The port is cut too, so without one the Service is neither found nor absent.
    let keys = format!("service: {service}, iap: {{remove_members: {DEV}}}, if_missing: skip");
    scene.latch(&format!("backends: {{web: {{{keys}}}}}")).is_pending().says("port");
    scene
        .latch(&GRANT.replace("shop/web, port: 80", &format!("{service}, port: 8080")))
        .converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn instance_groups_on_one_node_port() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    scene.world().quirks.page_size = Some(1);
    scene.world().add_node_port_ingress(&staging, "shop/web", "80", 30080);
    let l4 = scene.world().add_node_port_ingress(&scene.prod, "shop/web", "80", 30099);
    scene.world().backend(&l4)["description"] =
        r#"{"kubernetes.io/service-name":"shop/web"}"#.into();
    let backend = scene.latch(GRANT).converges_after("another cluster's", |world| {
        world.add_node_port_ingress(&scene.prod, "shop/web", "80", 30080)
    });
    scene.assert_granted_only(&[&backend]);

    let second = scene.world().add_node_port_ingress(&scene.prod, "shop/web", "80", 30081);
    scene.latch(GRANT).exits(1).says(&backend.name).says(&second.name);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_named_port_through_an_ingress_description() {
    let scene = crowded();
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    scene.world().add_ingress(&scene.prod, "shop/web", 9090);
    let latch = scene.latch(&GRANT.replace("80", "http"));
    latch.is_pending().says("a named port needs the Kubernetes API or an Ingress that names it");
    scene.world().describe_as_ingress(&backend, "shop/web", "http");
    latch.converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn the_port_may_be_left_out_only_if_there_is_one() {
    let (scene, backend) = Scene::with_web();
    let latch = scene.latch(&GRANT.replace("port: 80, ", ""));
    let other = scene.world().add_negs(&scene.prod, "shop/web", 9090);
    latch.exits(1).says("ports 80, 9090");
    scene.assert_writes(0);
    scene.world().negs.retain(|path, _| !other.paths.contains(path));
    latch.converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn several_matches_fail_unless_narrowed_or_all_are_wanted() {
    let (scene, global) = Scene::with_web();
    let regional = scene.world().add_gateway(&scene.prod, "shop/web", 80, Some("europe-west1"));
    insta::assert_snapshot!(scene.latch(GRANT).exits(1).message("web"));
    scene.assert_writes(0);

    scene.latch(&grant_with("region: global")).converges();
    scene.assert_granted_only(&[&global]);
    scene.latch(&grant_with(&format!("name: {}", regional.name))).converges();
    scene.assert_granted_only(&[&global, &regional]);

    let latch = scene.latch(&grant_with("match: all, min_matches: 3"));
    let third = latch
        .converges_after("2 of 3", |world| world.add_gateway(&scene.prod, "shop/web", 80, None));
    scene.assert_granted_only(&[&global, &regional, &third]);
    let run = latch.exits(0);
    let listed: Vec<_> =
        run.output("web_id").split(',').zip(run.output("web_region").split(',')).collect();
    assert!(
        listed.len() == 3
            && listed.contains(&(&regional.id, "europe-west1"))
            && listed.contains(&(&global.id, ""))
    );
}

#[test]
fn a_known_name_needs_no_cluster() {
    let (scene, backend) = Scene::with_web();
    scene
        .latch(&GRANT.replace("service: shop/web, port: 80", &format!("name: {}", backend.name)))
        .without("LATCH_CLUSTER")
        .converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn malformed_descriptions_match_nothing() {
    let scene = Scene::new();
    let uid = &scene.prod.uid;
    let descriptions = [
        "{".to_owned(),
        json!([uid, "shop", "web", "80"]).to_string(),
        json!({"cluster-uid": uid, "namespace": "shop", "service-name": "web", "port": 80})
            .to_string(),
        json!({"cluster-uid": uid, "namespace": "", "service-name": "shop/web", "port": "80"})
            .to_string(),
        json!({"cluster-name": "prod", "namespace": "shop", "backend-ref": "web"}).to_string(),
    ];
    for (n, description) in descriptions.into_iter().enumerate() {
        let mut world = scene.world();
        let negs = world.add_named_negs(
            &scene.prod,
            "shop/web",
            80,
            &format!("k8s1-{n}-shop-web-80-00000000"),
        );
        world.edit_negs(&negs, "description", description.as_str().into());
        let backend = world.add_backend("shop", None, &negs.name, &negs.paths);
        world.backend(&backend)["description"] = description.into();
    }
    scene.latch(GRANT).is_pending().says("no proven NEG for shop/web:80");
    scene.assert_writes(0);
}

#[test]
fn negs_are_listed_once_every_wanted_zone_has_one() {
    let scene = crowded();
    let negs = scene.world().add_negs(&scene.prod, "shop/web", 80);
    scene.world().negs.remove(&negs.paths[1]);
    let latch =
        scene.latch("negs: {api: {service: shop/web, zones: [europe-west1-b, europe-west1-c]}}");
    latch.converges_after("not yet in europe-west1-c", |world| {
        world.add_negs(&scene.prod, "shop/web", 80)
    });
    let run = latch.exits(0);
    let links: Vec<_> = negs
        .paths
        .iter()
        .map(|path| format!("https://www.googleapis.com/compute/v1/{path}"))
        .collect();
    assert_eq!(
        ["api_name", "api_zones", "api_self_links"].map(|key| run.output(key)),
        [&negs.name, "europe-west1-b,europe-west1-c", &links.join(",")]
    );
    assert!(scene.world().requests("backendServices").is_empty());
}
