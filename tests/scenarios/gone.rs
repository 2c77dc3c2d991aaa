//! `wait_for: gone`.

use std::time::Duration;

use serde_json::json;
use simulator::{Cluster, Lag, NegSize, Server, Site, Stage, Teardown, World};

use crate::support::changes::{pairs, side_by_side};
use crate::support::sites::*;
use crate::support::*;

fn skipping(config: &str) -> String {
    config.replace("gone", "gone, if_missing: skip")
}

fn take_down(scene: &Scene, site: &Site) {
    Teardown::ALL.into_iter().for_each(|stage| scene.world().tear_down(site, stage));
}

#[test]
fn it_waits_through_each_stage_of_a_teardown_and_deletes_nothing() {
    for (shape, config) in SHAPES.into_iter().zip([WEB_GONE, ALL_GONE, ALL_GONE, WEB_GONE]) {
        let (scene, site) = shaped_site_at(shape, Stage::Serving);
        let mut running = scene.latch(config).spawn();
        running.wait_for(&scene.prod.neg_name("shop/web", 80));
        for stage in Teardown::ALL {
            assert_goes_on(&scene, &mut running, NEG_LISTING, 3);
            scene.world().tear_down(&site, stage);
        }
        let run = running.exits(0);
        assert_eq!([run.outcome("web"), run.output("changed")], ["unchanged", "false"]);
        assert_lacks(&run.stderr, &["typo"]);
        scene.assert_writes(0);
    }
}

#[test]
fn every_command_sees_what_is_left_and_then_that_it_is_gone() {
    let (scene, site) = site_at(Stage::Serving);
    let name = scene.world().site_backend(&site).name;
    let by_variable = scene.latch("").env("LATCH_WAIT_FOR", "gone");
    let query = json!({"wait_for": "gone", "timeout": "0"}).to_string();
    let external = scene.latch("").args("external").stdin(&query);
    let (plan, wait) = (by_variable.clone().args("plan"), by_variable.clone().args("wait"));
    assert_has(by_variable.is_pending().message("backend"), &[&name, "NEG", "backend service"]);
    wait.is_pending().says(&name);
    assert_has(&plan.exits(4).stdout, &[&name]);
    assert_eq!(external.exits(3).says(&name).stdout, "");
    take_down(&scene, &site);
    for running in [by_variable.args("--timeout 0"), wait, plan, external].map(|run| run.spawn()) {
        running.exits(0);
    }
}

#[test]
fn a_service_or_a_port_waits_only_for_its_own() {
    let (scene, site) = site_at(Stage::Serving);
    scene.world().add_ingress(&scene.prod, "shop/web-2", 80);
    scene.world().add_node_port_ingress(&scene.prod, "shop/admin", "80", 30080);
    let other_port = scene.world().add_ingress(&scene.prod, "shop/web", 8080);
    take_down(&scene, &site);
    scene.latch(&web("wait_for: gone")).exits(0);
    let run = scene.latch(WEB_GONE).is_pending();
    assert_has(run.message("web"), &[&other_port.name]);
    assert_lacks(run.message("web"), &["web-2", "30080"]);
}

#[test]
fn a_name_waits_for_that_backend_service() {
    let scene = Scene::new();
    let backend = scene.world().add_backend("shop", Some("europe-west1"), "known", &[]);
    scene.world().add_ingress(&scene.prod, "shop/web", 80);
    for keys in ["name: known", "name: known, region: europe-west1"] {
        let config = format!("backends: {{b: {{{keys}, wait_for: gone}}}}");
        scene.latch(&config).without("LATCH_CLUSTER").is_pending().says("known");
    }
    let mut running = scene.latch("backends: {b: {name: known, wait_for: gone}}").spawn();
    running.wait_for("known");
    scene.world().remove_backend(&backend);
    running.exits(0);
}

#[test]
fn meshes_passthroughs_node_ports_and_odd_negs_count() {
    type Leftover = fn(&mut World, &Cluster) -> String;
    let leftovers: [Leftover; 7] = [
        |world, prod| world.add_passthrough(prod, "shop/web").0.name,
        |world, prod| world.add_instance_group_passthrough(prod, "shop/web").name,
        |world, prod| world.add_node_port_ingress(prod, "shop/web", "80", 30080).name,
        |world, prod| world.add_named_negs(prod, "shop/web", 80, "standalone").name,
        |world, prod| {
            let negs = world.add_negs(prod, "shop/web", 80);
            world.add_mesh_backend(prod, &negs).name
        },
        |world, prod| {
            let negs = world.add_named_negs(prod, "shop/web", 80, "newer");
            world.describe_the_new_way(prod, &negs, "shop/web");
            world.drain(&negs);
            negs.name
        },
        |world, prod| {
            let negs = world.add_negs(prod, "shop/web", 80);
            world.edit_negs(&negs, "description", "".into());
            world.drain(&negs);
            negs.name
        },
    ];
    for leftover in leftovers {
        let scene = Scene::new();
        let name = leftover(&mut scene.world(), &scene.prod);
        for config in [WEB_GONE, ALL_GONE] {
            assert_has(scene.latch(config).is_pending().message("web"), &[&name]);
        }
    }
}

#[test]
fn a_backend_service_that_outlives_its_negs_still_counts() {
    // An Ingress's says whose Service it is. A Gateway's is known only by the NEGs that it had.
    for shape in [SHAPES[0], SHAPES[2]] {
        let (scene, site) = shaped_site_at(shape, Stage::BackendService);
        let backend = scene.world().site_backend(&site);
        let mut running = scene.latch(WEB_GONE).spawn();
        running.wait_for(&backend.name);
        let mut world = scene.world();
        world.backend(&backend)["backends"] = json!([]);
        world.tear_down(&site, Teardown::AllNegs);
        drop(world);
        assert_goes_on(&scene, &mut running, NEG_LISTING, 6);
        scene.world().remove_backend(&backend);
        running.exits(0);
    }
}

#[test]
fn a_backend_service_that_other_clusters_share_need_only_drop_this_ones_negs() {
    for (location, config) in [("europe-west1", ALL_GONE), ("us-east1", WEB_GONE)] {
        let scene = Scene::new();
        let other = Cluster { location: location.into(), ..Cluster::new("shop", "other") };
        let mut world = scene.world();
        world.add_cluster(&other);
        let [ours, theirs] = [&scene.prod, &other].map(|of| world.add_negs(of, "shop/web", 80));
        let groups = [&ours.paths[..], &theirs.paths].concat();
        let shared = world.add_backend("shop", None, "gkemcg1-web", &groups);
        drop(world);
        let mut running = scene.latch(config).spawn();
        running.wait_for(&shared.name);
        scene.world().link_groups(&shared, &theirs.paths);
        scene.world().remove_negs(&ours);
        running.exits(0);
    }
}

#[test]
fn a_namesake_does_not_hide_what_the_first_cluster_left() {
    let (scene, _) = site_at(Stage::Negs);
    let name = scene.prod.neg_name("shop/web", 80);
    let mut running = scene.latch(ALL_GONE).spawn();
    running.wait_for(&name);
    let mut world = scene.world();
    world.remove_cluster(&scene.prod);
    let namesake = scene.prod.another("again");
    world.add_cluster(&namesake);
    world.cluster(&namesake)["createTime"] = "2099-01-01T00:00:00+00:00".into();
    drop(world);
    assert_has(running.exits(1).message("web"), &["namesake", &name]);
}

#[test]
fn a_cluster_with_no_pools_left_is_not_held_up_by_its_neighbours_pods() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    scene.world().add_ingress(&staging, "shop/web", 80);
    scene.world().add_node_port_ingress(&staging, "shop/admin", "80", 30080);
    scene.world().remove_pool(&scene.prod, "nodes");
    scene.latch(ALL_GONE).args("--timeout 0").exits(0);
}

#[test]
fn a_twin_counts_until_it_is_shown_to_be_another_clusters() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    let twin = Site::new(&staging, "shop/web", 80);
    scene.world().add_site(&twin, Stage::Serving);
    scene.world().tear_down(&twin, Teardown::Pods);
    let name = staging.neg_name("shop/web", 80);
    assert_has(scene.latch(WEB_GONE).is_pending().message("web"), &[&name, "cluster_uid"]);
    let by_uid = WEB_GONE.replace("gone", &format!("gone, cluster_uid: {}", scene.prod.uid));
    scene.latch(&by_uid).exits(0);

    // The control plane tells them apart, and so does any Pod of either cluster.
    let closed = scene.world().cluster(&scene.prod).clone();
    scene.simulator.open_control_plane(&scene.prod);
    scene.latch(ALL_GONE).exits(0);
    *scene.world().cluster(&scene.prod) = closed;
    for cluster in [&staging, &scene.prod] {
        let negs = scene.world().add_negs(cluster, "other/app", 80);
        scene.latch(WEB_GONE).exits(0);
        scene.world().remove_negs(&negs);
    }
}

#[test]
fn what_cannot_be_the_clusters_does_not_count() {
    let scene = Scene::new();
    let far = Cluster { location: "us-east1".into(), ..scene.prod.another("far") };
    let deleted = scene.prod.another("deleted");
    let mut world = scene.world();
    for cluster in [&far, &deleted] {
        world.add_ingress(cluster, "shop/web", 80);
        world.drain(&cluster.negs("shop/web", 80));
    }
    let old = "2020-01-01T00:00:00.000-08:00";
    world.edit_negs(&deleted.negs("shop/web", 80), "creationTimestamp", old.into());
    let serverless = "projects/shop/regions/europe-west1/networkEndpointGroups/run".to_owned();
    world.add_backend("shop", None, "cloud-run", &[serverless]);
    world.add_backend("shop", None, "made-by-hand", &[]);
    drop(world);
    for running in [WEB_GONE, ALL_GONE].map(|config| scene.latch(config).spawn()) {
        running.exits(0);
    }
}

#[test]
fn a_cluster_whose_nodes_are_unknown_cannot_disown_its_negs() {
    type Change = fn(&mut World, &Cluster);
    let changes: [Change; 2] =
        [|world, prod| world.hide_pools(prod), |world, prod| world.remove_pool(prod, "nodes")];
    for change in changes {
        let (scene, _) = site_at(Stage::BackendService);
        change(&mut scene.world(), &scene.prod);
        scene.latch(ALL_GONE).is_pending().says(&scene.prod.neg_name("shop/web", 80));
    }
}

#[test]
fn a_pool_that_is_newer_than_the_look_at_the_cluster_does_not_disown_a_neg() {
    let (scene, _) = site_at(Stage::BackendService);
    // The Pods run on a pool that the cluster does not list any more, or not yet.
    scene.world().add_pool(&scene.prod, "other");
    scene.world().remove_pool(&scene.prod, "nodes");
    scene.latch(ALL_GONE).is_pending().says(&scene.prod.neg_name("shop/web", 80));
}

#[test]
fn an_incomplete_listing_proves_nothing_but_an_outage_elsewhere_is_no_matter() {
    for as_warning in [false, true] {
        let (scene, site) = site_at(Stage::Negs);
        scene.world().tear_down(&site, Teardown::FirstNeg);
        scene.world().quirks.unreachable_as_warning = as_warning;
        scene.world().quirks.unreachable = vec!["zones/europe-west1-c".into()];
        scene.latch(ALL_GONE).is_pending().says("europe-west1-c");
        scene.world().tear_down(&site, Teardown::AllNegs);
        scene.world().quirks.unreachable = vec!["zones/asia-east1-a".into()];
        scene.latch(ALL_GONE).exits(0);
    }
}

#[test]
fn absence_is_seen_twice() {
    let scene = Scene::new();
    let prod = scene.prod.clone();
    scene.world().before(2, NEG_LISTING, move |world| drop(world.add_negs(&prod, "shop/web", 80)));
    scene.latch(WEB_GONE).is_pending().says(&scene.prod.neg_name("shop/web", 80));
}

#[test]
fn a_neg_that_drops_out_of_the_listing_is_asked_for_by_name() {
    let scene = Scene::new();
    let negs = scene.world().add_negs(&scene.prod, "shop/web", 80);
    let mut running = scene.latch(WEB_GONE).spawn();
    running.wait_for(&negs.name);
    let mut world = scene.world();
    world.remove_negs(&negs);
    world.set_lag(Lag { listings: Duration::from_secs(3600), ..Default::default() });
    world.add_negs(&scene.prod, "shop/web", 80);
    drop(world);
    assert_goes_on(&scene, &mut running, NEG_LISTING, 6);
    scene.world().remove_negs(&negs);
    running.exits(0);
}

#[test]
fn a_stopping_cluster_is_waited_for_and_what_it_leaves_behind_fails() {
    let (scene, site) = site_at(Stage::Serving);
    let staging = scene.add_staging();
    scene.world().add_ingress(&staging, "shop/web", 80);
    scene.world().cluster(&scene.prod)["status"] = "STOPPING".into();
    let mut running = scene.latch(ALL_GONE).spawn();
    assert_goes_on(&scene, &mut running, NEG_LISTING, 3);
    scene.world().remove_cluster(&scene.prod);
    let (ours, theirs) = (scene.prod.neg_name("shop/web", 80), staging.neg_name("shop/web", 80));
    // The second run never saw the cluster.
    for run in [running.exits(1), scene.latch(WEB_GONE).exits(1)] {
        assert_has(run.message("web"), &[&ours, "europe-west1-b", "europe-west1-c", "delete"]);
        assert_lacks(run.message("web"), &[&theirs]);
    }
    assert_has(scene.latch(&skipping(ALL_GONE)).exits(1).message("web"), &[&ours]);
    take_down(&scene, &site);
    assert_lacks(scene.latch(ALL_GONE).exits(1).message("web"), &[&ours, &theirs]);
    assert_eq!(scene.latch(&skipping(ALL_GONE)).exits(0).outcome("web"), "not_applicable");
    scene.assert_writes(0);
}

#[test]
fn once_the_cluster_is_gone_a_size_of_zero_does_not_make_a_neg_a_leftover() {
    for size in [NegSize::Zero, NegSize::Absent] {
        let scene = Scene::empty();
        let staging = scene.add_staging();
        scene.world().add_ingress(&staging, "shop/web", 80);
        scene.world().quirks.neg_size = size;
        assert_eq!(scene.latch(&skipping(ALL_GONE)).exits(0).outcome("web"), "not_applicable");
    }
}

#[test]
fn what_was_never_seen_may_be_a_typo() {
    let (scene, _) = site_at(Stage::Serving);
    let warnings = |latch: Latch| latch.env("LATCH_LOG", "warn").exits(0).stderr;
    let service = warnings(scene.latch(&WEB_GONE.replace("shop/web", "shop/wbe")));
    assert_has(&service, &["shop/wbe", "shop/web"]);
    let by_uid =
        ALL_GONE.replace("gone", &format!("gone, cluster_uid: {}", scene.prod.another("x").uid));
    assert_has(&warnings(scene.latch(&by_uid).without("LATCH_CLUSTER")), &["cluster_uid", "typo"]);
}

#[test]
fn a_cluster_that_was_never_seen_fails() {
    let slips =
        [("LATCH_CLUSTER", "prdo", "prod"), ("LATCH_LOCATION", "europe-west1-b", "europe-west1")];
    side_by_side(pairs(&slips, &[WEB_GONE, ALL_GONE]), |((variable, wrong, right), config)| {
        let (scene, _) = site_at(Stage::Serving);
        for command in ["apply", "wait"] {
            let run = scene.latch(config).env(variable, wrong).args(command).exits(1);
            assert_has(run.message("web"), &[wrong]);
            assert_has(&run.message("web").replace(wrong, ""), &[right]);
            run.never_says("are gone");
        }
        scene.assert_writes(0);
    });
    assert_has(Scene::empty().latch(ALL_GONE).exits(1).message("web"), &["prod", "skip"]);
}

#[test]
fn a_cluster_that_was_seen_and_left_nothing_may_go() {
    let (scene, site) = site_at(Stage::Serving);
    let mut running = scene.latch(ALL_GONE).spawn();
    running.wait_for(&scene.prod.neg_name("shop/web", 80));
    let mut world = scene.world();
    Teardown::ALL.into_iter().for_each(|stage| world.tear_down(&site, stage));
    world.remove_cluster(&scene.prod);
    drop(world);
    assert_eq!(running.exits(0).outcome("web"), "unchanged");
}

#[test]
fn skip_changes_nothing_while_the_cluster_is_there() {
    side_by_side(pairs(&["RUNNING", "STOPPING"], &[WEB_GONE, ALL_GONE]), |(status, config)| {
        let (scene, site) = site_at(Stage::Serving);
        scene.world().cluster(&scene.prod)["status"] = status.into();
        let latch = scene.latch(&skipping(config));
        latch.is_pending().says(&scene.prod.neg_name("shop/web", 80));
        take_down(&scene, &site);
        latch.exits(0);
    });
}

#[test]
fn all_of_a_cluster_needs_a_cluster() {
    let scene = Scene::new();
    scene.latch(ALL_GONE).without("LATCH_CLUSTER").exits(2).says("LATCH_CLUSTER");
    assert!(scene.world().log.is_empty());
}

#[test]
fn the_printed_role_is_enough_and_can_change_nothing() {
    for config in [WEB_GONE, ALL_GONE, &WEB_GONE.replace("gone", "gone, discovery: compute")] {
        let scene = Scene::new();
        let staging = scene.add_staging();
        scene.world().add_gateway(&staging, "shop/web", 80, Some("europe-west1"));
        scene.world().add_node_port_ingress(&staging, "shop/web", "80", 30080);
        let ours = scene.world().add_ingress(&scene.prod, "shop/web", 80);
        let latch = scene.latch(config).env("LATCH_LOCATION", "europe-west1");
        let role = role_for(&latch, "apply");
        let reads = |name: &str| [".get", ".list", ".connect"].iter().any(|v| name.ends_with(v));
        assert!(role.iter().all(|(_, name)| reads(name)), "{role:?}");
        scene.world().granted = Some(role);
        let mut running = latch.spawn();
        running.wait_for(&ours.name);
        scene.world().remove_backend(&ours);
        scene.world().remove_negs(&scene.prod.negs("shop/web", 80));
        running.exits(0);
        assert!(scene.world().requests_to(Server::App).is_empty());
    }
}

#[test]
fn a_backend_service_of_the_users_need_only_drop_the_negs() {
    let scene = Scene::new();
    let negs = scene.world().add_negs(&scene.prod, "shop/web", 80);
    let backend = scene.world().add_backend("shop", None, "k8s-web-backend", &negs.paths);
    let mut running = scene.latch(WEB_GONE).spawn();
    running.wait_for(&backend.name);
    scene.world().backend(&backend)["backends"] = json!([]);
    scene.world().remove_negs(&negs);
    running.exits(0);
    assert!(scene.world().backends.contains_key(&backend.path));
}

#[test]
fn a_neg_is_let_go_once_it_is_another_clusters_namesake_or_is_hand_made_and_empty() {
    side_by_side([true, false], |is_hand_made| {
        let scene = Scene::new();
        let staging = scene.add_staging();
        let negs = scene.world().add_named_negs(&scene.prod, "shop/web", 80, "front");
        if is_hand_made {
            scene.world().edit_negs(&negs, "description", "".into());
        }
        let mut running = scene.latch(ALL_GONE).spawn();
        running.wait_for("NEG front");
        let mut world = scene.world();
        if is_hand_made {
            world.drain(&negs);
        } else {
            world.remove_negs(&negs);
            world.add_named_negs(&staging, "shop/web", 80, "front");
        }
        drop(world);
        running.exits(0);
        scene.assert_writes(0);
    });
}
