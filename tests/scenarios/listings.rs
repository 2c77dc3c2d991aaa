//! Listings whose pages fail or never end, and listings that miss a part of the world.

use simulator::{Fault, Reply, Shape, Site, Stage};

use crate::support::changes::*;
use crate::support::*;

#[test]
fn a_failed_page_is_tried_again_and_the_pages_before_it_are_not() {
    side_by_side(["apply", "wait", "plan", "external", "list"], |command| {
        let (scene, backend) = Scene::with_web();
        for n in 0..14 {
            scene.world().add_ingress(&scene.prod, &format!("shop/s{n}"), 80);
        }
        scene.world().grant(&backend, DEV);
        scene.world().quirks.page_size = Some(1);
        let mut pages = 0;
        scene.world().on_request(move |_, request| {
            pages += usize::from(request.path.contains("aggregated/networkEndpointGroups"));
            match pages % 10 {
                _ if !request.path.contains("aggregated/networkEndpointGroups") => None,
                4 => Some(Fault::Reply(Reply::rate_limited(Shape::Compute, 429))),
                9 => Some(Fault::Reply(Reply::unavailable())),
                _ => None,
            }
        });
        let config = if command == "list" { "" } else { GRANT };
        let run = under(&scene, command, config).exits(0);
        assert!(format!("{}{}", run.stdout, run.json).contains(&backend.name));
        let world = scene.world();
        let pages = world.requests("aggregated/networkEndpointGroups");
        assert_eq!(pages.iter().filter(|page| !page.query.contains_key("pageToken")).count(), 1);
    });
}

#[test]
fn a_failed_page_of_a_groups_members_is_tried_again() {
    let scene = Scene::new();
    let backend = scene.world().add_node_port_ingress(&scene.prod, "shop/web", "80", 30080);
    // Each group has two nodes, and the proof needs both.
    scene.world().quirks.page_size = Some(1);
    let mut failed = Vec::new();
    scene.world().on_request(move |_, request| {
        let page = (request.path.clone(), request.query.get("pageToken")?.clone());
        (!failed.contains(&page)).then(|| {
            failed.push(page);
            Fault::Reply(Reply::unavailable())
        })
    });
    scene.latch(GRANT).exits(0);
    scene.assert_granted_only(&[&backend]);
    let world = scene.world();
    let pages = world.requests("listInstances");
    assert!(pages.iter().filter(|page| !page.query.contains_key("pageToken")).count() <= 2);
}

#[test]
fn members_whose_pages_run_in_a_circle_are_given_up() {
    side_by_side(["listInstances", "listNetworkEndpoints"], |call| {
        let scene = Scene::new();
        match call {
            "listInstances" => {
                scene.world().add_node_port_ingress(&scene.prod, "shop/web", "80", 30080)
            }
            _ => scene.world().add_ingress(&scene.prod, "shop/web", 80),
        };
        scene.world().machines.values_mut().for_each(Vec::clear);
        scene.world().quirks.repeat_page_token = true;
        let mut running = scene.latch(GRANT).env("LATCH_TIMEOUT", "0").spawn();
        scene.eventually("its end", || running.has_ended() || scene.world().log.len() > 100);
        assert!((1..=6).contains(&scene.world().requests(call).len()));
        running.exits(3).says("circle");
        scene.assert_writes(0);
    });
}

/// The ways in which Compute tells of scopes that it cannot reach.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Told {
    InUnreachables,
    AsWarning,
    OnlyIfAsked,
}

const TOLD: [Told; 3] = [Told::InUnreachables, Told::AsWarning, Told::OnlyIfAsked];

fn with_outage(scopes: &[&str], told: Told) -> (Scene, Site) {
    let scene = Scene::new();
    let site = Site::new(&scene.prod, "shop/web", 80);
    let mut world = scene.world();
    world.add_site(&site, Stage::Serving);
    world.quirks.unreachable = scopes.iter().map(|scope| scope.to_string()).collect();
    world.quirks.unreachable_as_warning = told == Told::AsWarning;
    world.quirks.all_or_nothing = told == Told::OnlyIfAsked;
    drop(world);
    (scene, site)
}

#[test]
fn an_outage_in_another_region_blocks_nothing() {
    let config = "
backends:
  web: {service: shop/web, iap: {members: group:dev@example.com}, wait_for: certificate}
  old: {service: shop/old, wait_for: gone}
  maybe: {service: shop/maybe, if_missing: skip}
negs: {neg: {service: shop/web}}";
    side_by_side(TOLD, |told| {
        // The last one's name starts as the cluster's region's does.
        let scopes = ["regions/us-east4", "zones/us-east4-a", "zones/europe-west10-a"];
        let (scene, site) = with_outage(&scopes, told);
        let backend = scene.world().site_backend(&site);
        let run = scene.latch(config).exits(0);
        scene.assert_granted_only(&[&backend]);
        assert_eq!(run.output("web_address"), site.address);
        assert_eq!(run.output("neg_zones"), "europe-west1-b,europe-west1-c");
        assert_eq!(run.outcome("maybe"), "not_applicable");
        for command in ["wait", "plan", "external"] {
            under(&scene, command, GRANT).exits(0);
        }
        assert!(scene.latch("").args("list").exits(0).stdout.contains(&backend.name));
    });
}

#[test]
fn an_outage_in_the_clusters_own_region_or_in_global_is_waited_out() {
    let scopes = ["global", "regions/europe-west1", "zones/europe-west1-c"];
    side_by_side(pairs(&scopes, &TOLD), |(scope, told)| {
        let (scene, site) = with_outage(&[scope], told);
        let mut running = scene.latch(GRANT).spawn();
        running.wait_for(&format!("no answer from {scope}"));
        scene.assert_writes(0);
        scene.world().quirks.unreachable.clear();
        running.exits(0);
        let backend = scene.world().site_backend(&site);
        scene.assert_granted_only(&[&backend]);
    });
}

#[test]
fn with_no_cluster_only_a_backends_region_tells_what_is_elsewhere() {
    let (scene, _) = with_outage(&["regions/us-east4"], Told::InUnreachables);
    let regional = scene.world().add_gateway(&scene.prod, "shop/api", 80, Some("europe-west1"));
    let find = |keys: &str| {
        let config = format!("backends: {{t: {{service: shop/api, {keys}}}}}");
        scene.latch(&config).without("LATCH_CLUSTER")
    };
    assert_eq!(find("region: europe-west1").exits(0).output("t_id"), regional.id);
    find("").is_pending().says("no answer from regions/us-east4");
}

#[test]
fn zones_that_gke_cannot_list_block_no_cluster_whose_location_is_given() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        scene.world().quirks.missing_zones = vec!["us-east4-a".into()];
        let latch = scene.latch(&change.config()).env("LATCH_LOCATION", "europe-west1");
        change.assert_made(&scene, &latch.exits(0));
    });
}
