//! Evidence that may be missing or wrong makes a thing unproven, never somebody else's or absent.

use serde_json::{Value, json};
use simulator::{Backend, NegSize};

use crate::support::*;

const FIND: &str = "backends: {web: {service: shop/web}}";
const CLEAN_UP: &str = "backends: {web: {service: shop/web, if_missing: skip, \
                        iap: {remove_members: group:dev@example.com}}}";

fn with_mesh() -> (Scene, Backend) {
    let scene = Scene::new();
    let negs = scene.world().add_negs(&scene.prod, "shop/web", 80);
    let mesh = scene.world().add_mesh_backend(&scene.prod, &negs);
    (scene, mesh)
}

#[test]
fn a_mesh_that_comes_first_is_not_granted_on() {
    for config in [GRANT.to_owned(), grant_with("match: all")] {
        let (scene, mesh) = with_mesh();
        let latch = scene.latch(&config);
        latch.is_pending().says(&mesh.name).says("mesh");
        scene.assert_writes(0);
        let backend =
            latch.converges_after("mesh", |world| world.add_ingress(&scene.prod, "shop/web", 80));
        scene.assert_granted_only(&[&backend]);
        assert_eq!(scene.latch(FIND).exits(0).never_says("warning").output("web_id"), backend.id);
    }
}

#[test]
fn a_lone_mesh_is_found_only_by_name_and_meets_no_wait() {
    let (scene, mesh) = with_mesh();
    let by_name = format!("backends: {{web: {{name: {}}}}}", mesh.name);
    assert_eq!(scene.latch(&by_name).exits(0).output("web_id"), mesh.id);
    let url = scene.simulator.serve_app(&mesh.path).plain_url;
    let waits = [
        FIND.to_owned(),
        FIND.replace("}}", ", wait_for: healthy}}"),
        FIND.replace("}}", &format!(", url: '{url}'}}}}")),
        GRANT.to_owned(),
    ];
    scene.world().set_health(&mesh, 2, 2);
    for config in waits {
        assert_eq!(
            scene.latch(&config).args("wait").is_pending().says("mesh").output("web_id"),
            ""
        );
    }
    scene.assert_writes(0);
}

#[test]
fn a_neg_that_only_a_mesh_uses_is_no_rival_port() {
    let (scene, backend) = Scene::with_web();
    let metrics = scene.world().add_negs(&scene.prod, "shop/web", 9090);
    scene.world().add_mesh_backend(&scene.prod, &metrics);
    scene.latch(&GRANT.replace("port: 80, ", "")).converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_negs_size_only_orders_the_samples() {
    for size in [NegSize::Zero, NegSize::Absent] {
        let (scene, backend) = Scene::with_web();
        let staging = scene.add_staging();
        scene.world().add_ingress(&staging, "shop/web", 80);
        scene.world().quirks.neg_size = size;
        scene.latch(&grant_with("discovery: compute")).args("--timeout 0").converges();
        scene.assert_granted_only(&[&backend]);
    }
}

#[test]
fn one_pod_behind_any_of_many_negs_that_report_no_size_is_proof() {
    let (scene, backend) = Scene::with_web();
    let mut world = scene.world();
    world.quirks.neg_size = NegSize::Zero;
    world.drain(&scene.prod.negs("shop/web", 80));
    for n in 0..12 {
        let idle = world.add_negs(&scene.prod, &format!("idle/app-{n}"), 80);
        world.drain(&idle);
    }
    world.add_negs(&scene.prod, "tail/app", 80);
    drop(world);
    scene.latch(&grant_with("discovery: compute")).converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_neg_that_claims_a_size_but_has_no_pods_proves_nothing() {
    let (scene, _) = Scene::with_web();
    let negs = scene.prod.negs("shop/web", 80);
    scene.world().drain(&negs);
    scene.world().edit_negs(&negs, "size", 3.into());
    scene.latch(GRANT).is_pending().says("not proven").never_says("another cluster's");
    scene.assert_writes(0);
}

#[test]
fn a_cluster_that_does_not_list_its_nodes_leaves_its_negs_unproven() {
    let hidings: [fn(&Scene); 3] = [
        |scene| scene.world().hide_pools(&scene.prod),
        |scene| {
            scene.world().touch_pool(&scene.prod.path(), "nodes")["instanceGroupUrls"] = json!([])
        },
        // A pool that was deleted a moment ago still has Pods.
        |scene| scene.world().remove_pool(&scene.prod, "nodes"),
    ];
    for hide in hidings {
        let (scene, backend) = Scene::with_web();
        hide(&scene);
        let run =
            scene.latch(GRANT).is_pending().says("not proven").never_says("another cluster's");
        run.says("kube-system").says("`cluster_uid`");
        assert_eq!(scene.latch(CLEAN_UP).is_pending().outcome("web"), "pending");
        scene.assert_writes(0);
        scene.simulator.open_control_plane(&scene.prod);
        scene.latch(GRANT).converges();
        scene.assert_granted_only(&[&backend]);
    }
}

#[test]
fn a_passthrough_load_balancer_is_named_and_is_no_match() {
    let kinds: [fn(&Scene) -> Backend; 2] = [
        |scene| scene.world().add_passthrough(&scene.prod, "shop/web").0,
        |scene| scene.world().add_instance_group_passthrough(&scene.prod, "shop/web"),
    ];
    for add in kinds {
        let scene = Scene::new();
        let passthrough = add(&scene);
        for config in [GRANT, FIND] {
            let run = scene.latch(config).is_pending();
            run.says(&passthrough.name).says("passthrough").says("`name`");
        }
        let by_name = format!("backends: {{web: {{name: {}}}}}", passthrough.name);
        assert_eq!(scene.latch(&by_name).exits(0).output("web_id"), passthrough.id);
        let backend = scene
            .latch(&GRANT.replace("port: 80, ", ""))
            .converges_after("passthrough", |world| world.add_ingress(&scene.prod, "shop/web", 80));
        scene.assert_granted_only(&[&backend]);
    }
}

#[test]
fn a_neg_with_the_newer_description_is_named_and_is_not_absent() {
    let scene = Scene::new();
    let negs = scene.world().add_named_negs(&scene.prod, "shop/web", 80, "web-neg");
    scene.world().describe_the_new_way(&scene.prod, &negs, "shop/web");
    let backend = scene.world().add_backend("shop", None, "web", &negs.paths);
    for config in [GRANT, CLEAN_UP, "negs: {web: {service: shop/web}}"] {
        scene.latch(config).is_pending().says("NEG web-neg");
    }
    scene.assert_writes(0);

    scene.simulator.open_control_plane(&scene.prod);
    scene.world().add_service(&scene.prod, "shop/web", Some("web-neg"));
    scene.latch(GRANT).converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_backend_service_whose_groups_are_not_linked_is_unproven_and_is_not_absent() {
    for has_negs in [true, false] {
        let (scene, backend) = Scene::with_web();
        let mut world = scene.world();
        world.grant(&backend, DEV);
        world.link_groups(&backend, &[]);
        if !has_negs {
            world.remove_negs(&scene.prod.negs("shop/web", 80));
        }
        drop(world);
        scene.latch(CLEAN_UP).is_pending().says(&backend.name).says("is not proven");
        let another_port = CLEAN_UP.replace("if_missing", "port: 443, if_missing");
        assert_eq!(scene.latch(&another_port).exits(0).outcome("web"), "not_applicable");

        let long_ago = "2020-01-01T00:00:00.000-08:00";
        scene.world().backend(&backend)["creationTimestamp"] = long_ago.into();
        assert_eq!(scene.latch(CLEAN_UP).exits(0).outcome("web"), "not_applicable");
        scene.assert_writes(0);
    }
}

#[test]
fn a_status_proves_nothing_without_both_creation_times() {
    for lacking in ["Service", "NEG"] {
        let scene = Scene::new();
        let staging = scene.add_staging();
        let negs = staging.negs("shop/web", 80);
        scene.simulator.open_control_plane(&scene.prod);
        scene.deny("container.namespaces.get");
        let mut world = scene.world();
        world.add_service(&scene.prod, "shop/web", Some(&negs.name));
        world.add_ingress(&staging, "shop/web", 80);
        world.drain(&negs);
        if lacking == "Service" {
            let service = world.object(&scene.prod, "services", "shop/web");
            service["metadata"]["creationTimestamp"] = Value::Null;
        } else {
            world.edit_negs(&negs, "creationTimestamp", "".into());
        }
        drop(world);
        scene.latch(&grant_with("discovery: kubernetes")).is_pending().says("not proven");
        scene.assert_writes(0);
    }
}

#[test]
fn a_policy_with_no_etag_is_refused_at_once() {
    let (scene, _) = Scene::with_web();
    scene.world().quirks.empty_policy_has_no_etag = true;
    let run = scene.latch(GRANT).exits(1).says("etag");
    assert_eq!(run.output("changed"), "false");
    assert_eq!(scene.world().requests(":getIamPolicy").len(), 1);
    // With nothing to revoke there is no write, which alone needs the etag.
    let run = scene.latch(CLEAN_UP).exits(0).says("nothing to revoke");
    assert_eq!(run.outcome("web"), "unchanged");
    scene.assert_writes(0);
}
