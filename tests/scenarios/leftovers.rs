//! `gone` and what else blocks the deletion of a network: target pools, instance groups, firewall
//! rules and Gateways.

use std::time::Duration;

use serde_json::json;
use simulator::{Cluster, Lag, Part, Site, Stage, Style, World};

use crate::support::changes::{pairs, side_by_side};
use crate::support::roles::printed;
use crate::support::sites::*;
use crate::support::stuck::explains;
use crate::support::*;

const REGION: &str = "europe-west1";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sort {
    TargetPool,
    InstanceGroups,
    Internal,
    LocalInternal,
    Gateway,
    RegionalGateway,
}

use Sort::*;

impl Sort {
    const ALL: [Self; 6] =
        [TargetPool, InstanceGroups, Internal, LocalInternal, Gateway, RegionalGateway];

    fn add(self, world: &mut World, cluster: &Cluster) -> Vec<Part> {
        match self {
            TargetPool => world.add_target_pool_balancer(cluster, "shop/web"),
            InstanceGroups => world.add_instance_group_balancer(cluster, "shop/web", 30080),
            Internal => world.add_internal_balancer(cluster, "shop/web"),
            LocalInternal => world.add_local_internal_balancer(cluster, "shop/web"),
            Gateway => world.add_bare_gateway(cluster, None),
            RegionalGateway => world.add_bare_gateway(cluster, Some(&cluster.region())),
        }
    }
}

fn first<'a>(parts: &'a [Part], collection: &str) -> &'a Part {
    parts.iter().find(|part| part.collection() == collection).unwrap()
}

fn delete<'a>(scene: &Scene, parts: impl IntoIterator<Item = &'a Part>) {
    parts.into_iter().for_each(|part| scene.world().delete(&part.path));
}

/// The first part of that collection, and nothing else of its load balancer.
fn leave_only(scene: &Scene, sort: Sort, collection: &str) -> Part {
    let parts = sort.add(&mut scene.world(), &scene.prod);
    let kept = first(&parts, collection);
    delete(scene, parts.iter().filter(|part| *part != kept));
    kept.clone()
}

const EACH_NEW_KIND: [(Sort, &str); 4] = [
    (TargetPool, "targetPools"),
    (InstanceGroups, "instanceGroups"),
    (InstanceGroups, "firewalls"),
    (Gateway, "urlMaps"),
];

/// The run goes on until the last of them is deleted, and then succeeds.
fn assert_waits_for(scene: &Scene, config: &str, parts: &[Part]) {
    let mut running = scene.latch(config).spawn();
    for part in parts {
        // A front end goes before what it leads to, so nothing need look for it.
        let front_end = ["forwardingRules", "targetHttpProxies", "targetHttpsProxies", "urlMaps"];
        if !front_end.contains(&part.collection()) {
            running.wait_for(part.name());
            assert_goes_on(scene, &mut running, NEG_LISTING, 3);
        }
        scene.world().delete(&part.path);
    }
    assert_eq!(running.exits(0).outcome("web"), "unchanged");
    scene.assert_writes(0);
}

#[test]
fn a_whole_cluster_waits_for_every_part_in_the_controllers_order() {
    side_by_side(
        pairs(&[TargetPool, InstanceGroups, Internal, LocalInternal], &[None, Some(2)]),
        |(sort, size)| {
            let scene = Scene::new();
            scene.world().quirks.page_size = size;
            let parts = sort.add(&mut scene.world(), &scene.prod);
            assert_waits_for(&scene, ALL_GONE, &parts);
        },
    );
}

#[test]
fn a_service_waits_for_its_own_parts_and_not_for_shared_ones_or_another_services() {
    side_by_side([TargetPool, InstanceGroups, Internal, LocalInternal], |sort| {
        let scene = Scene::new();
        scene.world().add_local_internal_balancer(&scene.prod, "shop/web-3");
        scene.world().add_target_pool_balancer(&scene.prod, "shop/web-2");
        scene.world().add_internal_balancer(&scene.prod, "other/web");
        scene.world().add_bare_gateway(&scene.prod, None);
        let mut parts = sort.add(&mut scene.world(), &scene.prod);
        parts.retain(|part| !part.is_shared);
        assert_waits_for(&scene, WEB_GONE, &parts);
    });
}

#[test]
fn a_services_own_rule_counts_when_nothing_else_is_left() {
    side_by_side(pairs(&[TargetPool, Internal], &[WEB_GONE, ALL_GONE]), |(sort, config)| {
        let scene = Scene::new();
        let rule = leave_only(&scene, sort, "firewalls");
        assert_waits_for(&scene, config, &[rule]);
    });
}

#[test]
fn a_gateway_with_no_routes_is_waited_for_whether_or_not_it_names_its_cluster() {
    side_by_side(pairs(&[Gateway, RegionalGateway], &[false, true]), |(sort, is_nameless)| {
        let scene = Scene::new();
        scene.world().quirks.gateways_name_no_cluster = is_nameless;
        let parts = sort.add(&mut scene.world(), &scene.prod);
        let map = first(&parts, "urlMaps");
        let mut running = scene.latch(ALL_GONE).spawn();
        running.wait_for(map.name());
        assert_goes_on(&scene, &mut running, NEG_LISTING, 3);
        delete(&scene, &parts);
        assert_has(running.exits(0).message("web"), &["are gone", "may outlive", "-l7-vpc-"]);
        scene.assert_writes(0);
    });
}

#[test]
fn what_goes_with_the_cluster_and_what_people_made_never_hold_it_up() {
    type Change = fn(&mut World, &Cluster);
    let changes: [Change; 3] = [
        |_, _| (),
        |world, prod| world.hide_pools(prod),
        |world, prod| world.remove_pool(prod, "nodes"),
    ];
    side_by_side(changes, |change| {
        let scene = Scene::new();
        let mut world = scene.world();
        change(&mut world, &scene.prod);
        world.add_firewall(&scene.prod, "allow-webhooks", "");
        world.add_firewall(&scene.prod, "k8s-allow-webhooks", "");
        world.add_untagged_firewall(&scene.prod, "gkegw1-ab12-l7-vpc-global");
        let by_hand = world.add_backend("shop", None, "made-by-hand", &[]);
        let front = world.add_front_end(&by_hand, Style::Ingress, HOST, ADDRESS);
        let mut map = world.front_ends.remove(&front.url_map).unwrap();
        let path = "projects/shop/global/urlMaps/made-by-hand";
        map["name"] = "made-by-hand".into();
        map["selfLink"] = format!("https://www.googleapis.com/compute/v1/{path}").into();
        world.front_ends.insert(path.to_owned(), map);
        drop(world);
        scene.latch(ALL_GONE).args("--timeout 0").exits(0);
    });
}

#[test]
fn another_clusters_parts_never_hold_it_up() {
    let far = Cluster { location: "us-east1".into(), ..Cluster::new("shop", "prod").another("us") };
    let others = [Cluster::new("shop", "staging"), Cluster::new("shop", "prod-nodes"), far];
    side_by_side(pairs(&others, &[WEB_GONE, ALL_GONE]), |(other, config)| {
        let scene = Scene::new();
        scene.world().add_cluster(&other);
        for sort in Sort::ALL {
            sort.add(&mut scene.world(), &other);
        }
        let latch = scene.latch(config).env("LATCH_LOCATION", REGION).args("--timeout 0");
        latch.exits(0).never_says("may outlive");
    });
}

#[test]
fn a_gateway_that_names_no_cluster_is_anothers_by_its_routes() {
    let scene = Scene::new();
    scene.world().quirks.gateways_name_no_cluster = true;
    let site = Site { style: Style::Gateway, ..Site::new(&scene.add_staging(), "shop/web", 80) };
    scene.world().add_site(&site, Stage::Serving);
    scene.latch(ALL_GONE).args("--timeout 0").exits(0);
}

#[test]
fn a_rule_is_the_clusters_by_the_id_in_its_tag_and_not_by_the_name() {
    let scene = Scene::new();
    scene.world().add_firewall(&scene.prod.another("deleted"), "k8s-fw-l7--0123456789abcdef", "");
    scene.latch(ALL_GONE).args("--timeout 0").exits(0);

    // A long name may be cut in the tag.
    let rule = leave_only(&scene, InstanceGroups, "firewalls");
    let tag = scene.prod.node_tag().replace("prod", "pr");
    scene.world().part(&rule.path)["targetTags"] = json!([tag]);
    assert_has(scene.latch(ALL_GONE).is_pending().message("web"), &[rule.name()]);
}

#[test]
fn a_pool_or_a_group_with_no_members_counts_until_it_is_shown_to_be_anothers() {
    side_by_side(
        [(TargetPool, "targetPools"), (InstanceGroups, "instanceGroups")],
        |(sort, of)| {
            let scene = Scene::new();
            let part = leave_only(&scene, sort, of);
            scene.world().part(&part.path).as_object_mut().unwrap().remove("instances");
            scene.world().machines.entry(part.path.clone()).and_modify(Vec::clear);
            assert_has(scene.latch(ALL_GONE).is_pending().message("web"), &[part.name()]);
            let before_the_cluster = "2020-01-01T00:00:00.000-08:00";
            scene.world().part(&part.path)["creationTimestamp"] = before_the_cluster.into();
            scene.latch(ALL_GONE).args("--timeout 0").exits(0);
        },
    );
}

#[test]
fn a_part_that_drops_out_of_its_listing_is_asked_for_by_name() {
    side_by_side(EACH_NEW_KIND, |(sort, collection)| {
        let scene = Scene::new();
        let part = leave_only(&scene, sort, collection);
        let mut running = scene.latch(ALL_GONE).spawn();
        running.wait_for(part.name());
        let mut world = scene.world();
        let resource = world.front_ends.remove(&part.path).unwrap();
        world.set_lag(Lag { listings: Duration::from_secs(3600), ..Lag::default() });
        world.front_ends.insert(part.path.clone(), resource);
        drop(world);
        assert_goes_on(&scene, &mut running, NEG_LISTING, 6);
        scene.world().delete(&part.path);
        running.exits(0);
    });
}

#[test]
fn a_region_that_cannot_be_listed_may_hold_a_target_pool() {
    let scene = Scene::new();
    leave_only(&scene, TargetPool, "targetPools");
    scene.world().quirks.unreachable = vec![format!("regions/{REGION}")];
    scene.latch(ALL_GONE).is_pending().says(REGION);
}

#[test]
fn what_a_deleted_cluster_left_is_listed_in_the_order_in_which_it_can_be_deleted() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    let theirs = TargetPool.add(&mut scene.world(), &staging);
    let [pool, groups, gateway] =
        [TargetPool, InstanceGroups, Gateway].map(|sort| sort.add(&mut scene.world(), &scene.prod));
    let negs = scene.world().add_named_negs(&scene.prod, "shop/api", 80, "a-standalone-neg");
    let mut running = scene.latch(ALL_GONE).spawn();
    running.wait_for("still there");
    scene.world().remove_cluster(&scene.prod);
    let run = running.exits(1);

    let message = run.message("web");
    // The pool's name is also the end of its rule's.
    let pool_name = format!(" {}", first(&pool, "targetPools").name());
    let ranks = [
        vec![first(&gateway, "urlMaps").name()],
        vec![first(&groups, "backendServices").name(), &pool_name],
        vec![&negs.name, first(&groups, "instanceGroups").name()],
        vec![first(&pool, "firewalls").name(), first(&groups, "firewalls").name()],
    ];
    assert_has(message, &ranks.concat());
    for pair in ranks.windows(2) {
        for (earlier, later) in pairs(&pair[0], &pair[1]) {
            assert!(message.find(earlier) < message.find(later), "{earlier}, {later}: {message}");
        }
    }
    assert_lacks(message, &Vec::from_iter(theirs.iter().map(Part::name)));
    scene.assert_writes(0);
}

#[test]
fn a_cluster_that_was_never_seen_is_known_by_its_name_in_a_rules_tag() {
    side_by_side(["gone", "gone, if_missing: skip"], |keys| {
        let scene = Scene::new();
        let ours = leave_only(&scene, InstanceGroups, "firewalls");
        let other = Cluster::new("shop", "prod-nodes");
        scene.world().add_cluster(&other);
        scene.world().add_firewall(&other, "k8s-fw-l7--0123456789abcdef", "");
        scene.world().remove_cluster(&scene.prod);
        let run = scene.latch(&ALL_GONE.replace("gone", keys)).exits(1);
        assert_has(run.message("web"), &[ours.name()]);
        assert_lacks(run.message("web"), &["0123456789abcdef"]);
    });
}

fn on_shared_vpc() -> Scene {
    let mut scene = Scene::empty();
    scene.prod.network = "projects/host/global/networks/vpc".into();
    scene.world().add_cluster(&scene.prod);
    scene
}

#[test]
fn under_shared_vpc_the_rules_are_in_the_host_project() {
    let scene = on_shared_vpc();
    let rule = leave_only(&scene, InstanceGroups, "firewalls");
    assert!(rule.path.starts_with("projects/host/"));
    assert_waits_for(&scene, ALL_GONE, &[rule]);
    assert_lacks(scene.latch(ALL_GONE).exits(0).message("web"), &["not checked"]);
}

#[test]
fn rules_in_a_host_project_that_may_not_be_read_are_said_to_be_unchecked() {
    side_by_side([WEB_GONE, ALL_GONE], |config| {
        let scene = on_shared_vpc();
        scene.world().denied.insert(("host".into(), "compute.firewalls.list".into()));
        let parts = TargetPool.add(&mut scene.world(), &scene.prod);
        let pool = first(&parts, "targetPools");
        scene.latch(config).is_pending().says(pool.name());
        delete(&scene, [pool]);
        assert_has(scene.latch(config).exits(0).message("web"), &["firewall", "not checked"]);
    });
}

#[test]
fn a_listing_that_is_denied_in_the_clusters_own_project_fails() {
    let cases = [
        (ALL_GONE, "compute.targetPools.list"),
        (ALL_GONE, "compute.instanceGroups.list"),
        (ALL_GONE, "compute.firewalls.list"),
        (ALL_GONE, "compute.urlMaps.list"),
        (WEB_GONE, "compute.targetPools.list"),
        (WEB_GONE, "compute.firewalls.list"),
    ];
    side_by_side(cases, |(config, permission)| {
        let scene = Scene::new();
        scene.deny(permission);
        assert_has(scene.latch(config).exits(1).message("web"), &[permission]);
    });
}

#[test]
fn the_printed_role_is_enough_for_every_sort() {
    side_by_side(pairs(&Sort::ALL, &[WEB_GONE, ALL_GONE]), |(sort, config)| {
        let scene = Scene::new();
        let parts = sort.add(&mut scene.world(), &scene.prod);
        let role = printed(&scene.latch(config), "apply");
        scene.world().granted = Some(role);
        let mut running = scene.latch(config).spawn();
        if config == ALL_GONE || !matches!(sort, Gateway | RegionalGateway) {
            assert_goes_on(&scene, &mut running, NEG_LISTING, 4);
        }
        delete(&scene, &parts);
        running.exits(0);
    });
}

#[test]
fn a_stuck_wait_says_if_the_service_still_exists() {
    side_by_side([TargetPool, InstanceGroups, Internal], |sort| {
        let scene = Scene::new();
        scene.simulator.open_control_plane(&scene.prod);
        sort.add(&mut scene.world(), &scene.prod);
        scene.world().add_service(&scene.prod, "shop/web", None);
        explains(&scene, WEB_GONE, &["shop/web", "still exists"]);
        scene.world().remove_object(&scene.prod, "services", "shop/web");
        scene.latch(WEB_GONE).args("--timeout 1m").exits(3).never_says("still exists");
    });
}

#[test]
fn a_gateways_own_backend_service_is_waited_for_after_its_url_map() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    Gateway.add(&mut scene.world(), &staging);
    let parts = Gateway.add(&mut scene.world(), &scene.prod);
    let backend = first(&parts, "backendServices");
    let mut running = scene.latch(ALL_GONE).spawn();
    running.wait_for(first(&parts, "urlMaps").name());
    delete(&scene, parts.iter().filter(|part| *part != backend));
    assert_goes_on(&scene, &mut running, NEG_LISTING, 6);
    // A run that never saw the map cannot tell whose it is.
    assert_has(scene.latch(ALL_GONE).is_pending().message("web"), &[backend.name(), "unproven"]);
    delete(&scene, [backend]);
    running.exits(0);
    scene.assert_writes(0);
}

#[test]
fn what_another_project_has_is_not_this_clusters() {
    let scene = Scene::new();
    let (other, mut world) = (Cluster::new("fronts", "prod"), scene.world());
    world.add_cluster(&other);
    world.add_node_port_ingress(&other, "shop/web", "80", 30080);
    Gateway.add(&mut world, &other);
    drop(world);
    let keys = format!("project: fronts, cluster: {}, wait_for: gone", scene.prod.path());
    let latch = scene.latch(&format!("backends: {{all: {{{keys}}}}}"));
    scene.world().granted = Some(printed(&latch, "apply"));
    latch.args("--timeout 0").exits(0);
}

#[test]
fn a_health_checks_rule_counts_when_nothing_tells_its_service_any_more() {
    side_by_side([WEB_GONE, ALL_GONE], |config| {
        let scene = Scene::new();
        let mut parts = LocalInternal.add(&mut scene.world(), &scene.prod);
        let rule = parts.extract_if(.., |part| part.name().ends_with("-hc")).next().unwrap();
        delete(&scene, &parts);
        assert_waits_for(&scene, config, &[rule]);
    });
}

#[test]
fn an_empty_group_in_another_network_is_another_clusters() {
    let scene = Scene::new();
    let group = leave_only(&scene, InstanceGroups, "instanceGroups");
    let other = "https://www.googleapis.com/compute/v1/projects/shop/global/networks/lab";
    scene.world().part(&group.path)["network"] = other.into();
    // Its members still prove it ours.
    scene.latch(ALL_GONE).is_pending().says(group.name());
    scene.world().machines.entry(group.path.clone()).and_modify(Vec::clear);
    scene.latch(ALL_GONE).args("--timeout 0").exits(0);
}

#[test]
fn a_wait_for_many_services_names_them_and_not_their_resources() {
    let scene = Scene::new();
    for app in 0..25 {
        scene.world().add_ingress(&scene.prod, &format!("data/app{app:02}"), 80);
    }
    scene.latch(ALL_GONE).is_pending().says("25 Services remain: data/app00, ").never_says("k8s1-");
}
