//! Whose is it?

mod random_project;

use std::sync::atomic::Ordering;

use proptest::prelude::*;
use simulator::{Backend, Cluster, World};

use self::random_project::{project, wanted_backend};
use crate::support::*;

#[test]
fn a_leftover_of_a_deleted_namesake_is_never_granted_on() {
    let scene = Scene::new();
    let deleted = scene.prod.another("deleted");
    scene.world().add_ingress(&deleted, "shop/web", 80);
    let negs = scene.world().add_negs(&deleted, "shop/web", 80);
    scene.world().drain(&negs);
    insta::assert_snapshot!(
        scene.latch(&grant_with("discovery: compute")).is_pending().message("web")
    );
    scene.world().edit_negs(&negs, "creationTimestamp", "2020-01-01T00:00:00.000-08:00".into());
    let backend = scene.latch(GRANT).converges_after("older than the cluster", |world| {
        world.add_ingress(&scene.prod, "shop/web", 80)
    });
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_neg_without_pods_is_proven_by_another_of_its_cluster() {
    for instances_as_urls in [false, true] {
        let (scene, backend) = Scene::with_web();
        scene.world().quirks.instances_as_urls = instances_as_urls;
        let negs = scene.world().add_negs(&scene.prod, "shop/web", 80);
        scene.world().drain(&negs);
        scene.latch(GRANT).converges_after("not proven", |world| {
            assert!(world.writes().is_empty());
            world.add_negs(&scene.prod, "other/app", 80);
        });
        scene.assert_granted_only(&[&backend]);
    }
}

#[test]
fn a_cluster_uid_is_proof() {
    let (scene, backend) = Scene::with_web();
    let staging = scene.add_staging();
    scene.world().add_ingress(&staging, "shop/web", 80);
    scene.world().machines.clear();
    scene
        .latch(&grant_with(&format!("cluster_uid: {}", scene.prod.uid.to_uppercase())))
        .without("LATCH_CLUSTER")
        .converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn without_a_cluster_a_lone_candidate_is_found_and_two_are_ambiguous() {
    let (scene, backend) = Scene::with_web();
    let latch = scene
        .latch("backends: {web: {service: shop/web, match: all}}\nnegs: {neg: {service: shop/web}}")
        .without("LATCH_CLUSTER");
    assert_eq!(latch.exits(0).output("web_id"), backend.id);
    let staging = scene.add_staging();
    scene.world().add_negs(&staging, "shop/web", 80);
    let run = latch.exits(1).says("more than one cluster").says(&staging.uid);
    assert_eq!([run.outcome("web"), run.outcome("neg")], ["failed"; 2]);
}

#[test]
fn a_shared_backend_is_refused_unless_allowed() {
    type Other = fn(&mut World, &Cluster) -> Vec<String>;
    let others: [Other; 4] = [
        |world, prod| world.add_negs(&prod.another("twin"), "shop/web", 80).paths,
        |world, prod| world.add_negs(prod, "shop/admin", 80).paths,
        |world, _| world.add_negs(&Cluster::new("elsewhere", "prod"), "shop/web", 80).paths,
        |_, _| vec!["projects/shop/regions/europe-west1/networkEndpointGroups/cloud-run".into()],
    ];
    for other in others {
        let scene = Scene::new();
        let ours = scene.world().add_negs(&scene.prod, "shop/web", 80).paths;
        let theirs = other(&mut scene.world(), &scene.prod);
        let backend = scene.world().add_backend("shop", None, "both", &[ours, theirs].concat());
        scene.latch(GRANT).exits(1).says("allow_shared");
        scene
            .latch(&GRANT.replace("service: shop/web, port: 80", "name: both"))
            .exits(1)
            .says("allow_shared");
        scene.latch(GRANT).args("wait").exits(0);
        scene.assert_writes(0);
        scene.latch(&grant_with("allow_shared: true")).converges();
        scene.assert_granted_only(&[&backend]);
    }
}

#[test]
fn a_backend_that_is_repointed_after_the_listing_is_left_alone() {
    let (scene, backend) = Scene::with_web();
    let admin = scene.world().add_negs(&scene.prod, "shop/admin", 80);
    scene.world().before(1, "global/backendServices/", move |world| {
        world.link_groups(&backend, &admin.paths)
    });
    scene.latch(GRANT).spawn().wait_for("no backend service uses");
    scene.assert_writes(0);
}

#[test]
fn a_backend_that_is_recreated_after_the_write_is_granted_again() {
    let (scene, old) = Scene::with_web();
    let prod = scene.prod.clone();
    scene.world().before(2, "global/backendServices/", move |world| {
        drop(world.add_ingress(&prod, "shop/web", 80))
    });
    let run = scene.latch(GRANT).converges();
    let new = Backend { id: run.output("web_id").to_owned(), ..old.clone() };
    assert_ne!(new.id, old.id);
    assert_eq!(scene.world().backend(&new)["id"], new.id);
    scene.assert_granted_only(&[&old, &new]);
}

#[test]
fn a_cluster_uid_kept_from_a_deleted_cluster_proves_nothing() {
    let scene = Scene::new();
    let deleted = scene.prod.another("deleted");
    scene.world().quirks.clock_offset_seconds = -86_400;
    scene.world().add_ingress(&deleted, "shop/web", 80);
    scene
        .latch(&grant_with(&format!("cluster_uid: {}", deleted.uid)))
        .is_pending()
        .says("older than the cluster");
    scene.assert_writes(0);
}

#[test]
fn a_cluster_uid_that_the_named_cluster_contradicts_is_refused() {
    let (scene, backend) = Scene::with_web();
    let staging = scene.add_staging();
    scene.world().add_ingress(&staging, "shop/web", 80);
    scene
        .latch(&grant_with(&format!("cluster_uid: {}", staging.uid)))
        .exits(1)
        .says(&format!("cluster prod has {}", scene.prod.uid));
    scene.assert_writes(0);
    scene.world().denied.insert(("shop".into(), "compute.networkEndpointGroups.get".into()));
    let latch = scene.latch(&grant_with(&format!("cluster_uid: {}", scene.prod.uid)));
    latch.exits(1).says("compute.networkEndpointGroups.get");
    scene.world().denied.clear();
    latch.converges();
    scene.assert_granted_only(&[&backend]);
}

proptest! {
    #![proptest_config(seeded_cases(48))]

    #[test]
    fn in_random_projects_only_the_named_clusters_service_is_granted_on(project in project()) {
        let scene = Scene::empty();
        let to_come = project.arrive_during_the_run(&scene);
        let latch = scene.latch(GRANT).env("LATCH_LOCATION", "europe-west1");
        if project.is_provable() {
            latch.exits(0);
            let wanted = wanted_backend(&scene);
            prop_assert_eq!(Vec::from_iter(scene.world().policies.keys().cloned()), [wanted]);
            scene.assert_writes(1);
        } else {
            let running = latch.spawn();
            scene.eventually("the whole project", || to_come.load(Ordering::Relaxed) == 0);
            drop(running);
            latch.is_pending().says("is not proven");
            scene.assert_writes(0);
        }
    }
}
