//! What `gone` says once the cluster is deleted: the leftovers, and the commands that delete them.

use std::collections::BTreeSet;

use simulator::{Cluster, Site, Stage, Teardown};

use crate::support::sites::*;
use crate::support::teardown::{commands, deleted_while_waiting, with_every_load_balancer};
use crate::support::*;

fn names(run: &Run) -> Vec<&str> {
    commands(run)
        .into_iter()
        .map(|it| it.split(" delete ").nth(1).unwrap().split(' ').next().unwrap())
        .collect()
}

#[test]
fn the_commands_name_all_of_the_clusters_leftovers_and_nothing_of_a_neighbours() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    with_every_load_balancer(&scene, &staging);
    let paths = || {
        let world = scene.world();
        let all = world.front_ends.keys().chain(world.backends.keys()).chain(world.negs.keys());
        BTreeSet::from_iter(all.cloned())
    };
    let before = paths();
    with_every_load_balancer(&scene, &scene.prod);
    let run = deleted_while_waiting(&scene);

    // Certificates and health checks do not keep a network from being deleted.
    let is_left =
        |path: &&String| !path.contains("/sslCertificates/") && !path.contains("/healthChecks/");
    let after = paths();
    let left = after.difference(&before).filter(is_left).map(|it| it.rsplit('/').next().unwrap());
    let (mut left, mut named) = (Vec::from_iter(left), names(&run));
    left.sort();
    named.sort();
    assert_eq!(named, left);
    scene.assert_writes(0);
}

#[test]
fn what_somebody_made_or_another_cluster_shares_is_only_named() {
    let scene = Scene::new();
    let (staging, mut world) = (scene.add_staging(), scene.world());
    let [ours, theirs] = [&scene.prod, &staging].map(|it| world.add_negs(it, "shop/web", 80));
    world.add_backend("shop", None, "made-by-hand", &ours.paths);
    world.add_backend("shop", None, "k8s1-shared", &[ours.paths.clone(), theirs.paths].concat());
    world.add_backend("shop", None, "gkemcg1-shop-web", &ours.paths);
    drop(world);
    let run = deleted_while_waiting(&scene);
    assert_has(run.message("web"), &["made-by-hand", "k8s1-shared", "gkemcg1-shop-web"]);
    assert_eq!(BTreeSet::from_iter(names(&run)), [&*ours.name].into());
}

#[test]
fn a_url_map_that_also_leads_to_another_clusters_app_stays() {
    let scene = Scene::new();
    let (site, staging) = (Site::new(&scene.prod, "shop/web", 80), scene.add_staging());
    let mut world = scene.world();
    world.add_site(&site, Stage::Serving);
    let theirs = world.add_ingress(&staging, "shop/web", 80);
    world.add_route(&site.front_end(), "staging.example.com", &theirs);
    drop(world);
    let printed = commands(&deleted_while_waiting(&scene)).join("\n");
    assert_has(&printed, &["backend-services"]);
    assert_lacks(&printed, &["url-maps", "proxies", "forwarding-rules", &theirs.name]);
}

#[test]
fn only_rules_that_gke_named_fail_a_cluster_that_was_never_seen() {
    let scene = Scene::new();
    let mut world = scene.world();
    for name in ["allow-webhooks", "gke-prod-webhooks", "k8s-allow-webhooks"] {
        world.add_firewall(&scene.prod, name, "");
    }
    world.add_untagged_firewall(&scene.prod, "gkegw1-ab12-l7-vpc-global");
    world.remove_cluster(&scene.prod);
    drop(world);
    let latch = scene.latch(&ALL_GONE.replace("gone", "gone, if_missing: skip"));
    latch.exits(0);

    let multi_cluster = format!("gke-prod-{}-mcsd", &scene.prod.id()[..8]);
    scene.world().add_firewall(&scene.prod, &multi_cluster, "");
    assert_eq!(names(&latch.exits(1)), [multi_cluster]);
}

#[test]
fn the_negs_of_a_cluster_that_was_never_seen_get_commands_once_its_uid_is_given() {
    let (scene, site) = site_at(Stage::Serving);
    scene.world().tear_down(&site, Teardown::Pods);
    scene.world().remove_cluster(&scene.prod);
    let neg = scene.prod.neg_name("shop/web", 80);
    let latch = scene.latch("").args("--wait-for gone --if-missing skip");
    let unproven = latch.exits(1).says(&neg).says("--cluster-uid").never_says("Kubernetes API");
    assert!(!names(&unproven).contains(&&*neg));
    let proven = latch.args(&format!("--cluster-uid {}", scene.prod.uid)).exits(1);
    assert!(names(&proven).contains(&&*neg));
}

#[test]
fn the_rules_of_a_namesake_that_runs_in_another_project_get_no_command() {
    let scene = Scene::empty();
    let namesake = Cluster { network: scene.prod.network.clone(), ..Cluster::new("team", "prod") };
    scene.world().add_cluster(&namesake);
    scene.world().add_firewall(&namesake, "k8s-fw-l7--0123456789abcdef", "");
    let run = scene.latch(ALL_GONE).exits(1).says("k8s-fw-l7--0123456789abcdef");
    assert_eq!(commands(&run), [""; 0]);
}

#[test]
fn a_name_from_google_stays_one_word() {
    let (scene, site) = site_at(Stage::Serving);
    let rule = site.front_end().http_rule;
    let pool = scene.world().add_target_pool_balancer(&scene.prod, "shop/pool").remove(2);
    let mut world = scene.world();
    world.part(&rule)["selfLink"] = format!("{rule}'s;$(true)").into();
    world.part(&rule)["target"] = pool.path.into();
    drop(world);
    let run = deleted_while_waiting(&scene);
    assert_has(&commands(&run).join("\n"), &["delete 'k8s2-fr-", r"'\''s;$(true)' --project=shop"]);
}

#[test]
fn without_the_right_to_list_front_ends_it_says_that_they_must_go_first() {
    let scene = Scene::new();
    scene.world().add_site(&Site::new(&scene.prod, "shop/web", 80), Stage::Serving);
    scene.deny("compute.forwardingRules.list");
    let run = deleted_while_waiting(&scene).says("front ends must go first");
    assert_has(&commands(&run).join("\n"), &["backend-services"]);
}
