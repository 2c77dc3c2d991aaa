//! "Ours", "another cluster's" and "absent" each take evidence, whichever command asks.

use serde_json::{Value, json};
use simulator::{Backend, Cluster, Fault, Reply, World};

use crate::support::changes::{pairs, side_by_side};
use crate::support::sites::{ALL_GONE, NEG_LISTING, assert_goes_on, assert_has, assert_lacks, web};
use crate::support::*;

const ANA: &str = "user:ana@example.com";
const REVOKE: &str = "iap: {remove_members: [user:ana@example.com]}, if_missing: skip";
/// As many times as it is asked.
const ALWAYS: usize = usize::MAX;
const CLUSTER_LISTING: &str = "locations/-/clusters";

/// Each way to ask about `shop/web:80`. Every target is called `web`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Asker {
    Grant,
    Revocation,
    Negs,
    Gone,
    AllGone,
    List,
}

use Asker::*;

impl Asker {
    const ALL: [Self; 6] = [Grant, Revocation, Negs, Gone, AllGone, List];

    fn latch(self, scene: &Scene) -> Latch<'_> {
        match self {
            Grant => scene.latch(GRANT),
            Revocation => scene.latch(&web(REVOKE)),
            Negs => scene.latch("negs: {web: {service: shop/web, port: 80, if_missing: skip}}"),
            Gone => scene.latch(&web("wait_for: gone")),
            AllGone => scene.latch(ALL_GONE),
            List => scene.latch("").args("list --format json"),
        }
    }

    /// It neither acts on the backend service, nor takes it for absent or for another cluster's.
    fn assert_unproven(self, scene: &Scene, backend: &Backend) {
        match self {
            Grant | Revocation | Negs => {
                let run = self.latch(scene).is_pending();
                assert_has(run.message("web"), &["not proven"]);
                assert_lacks(run.message("web"), &["another cluster's"]);
            }
            Gone | AllGone => {
                assert_has(self.latch(scene).is_pending().message("web"), &[&backend.name])
            }
            List => assert_eq!(listed_as_proven(scene, backend), Some(false)),
        }
        scene.assert_writes(0);
    }

    /// In one pass it does its work on the backend service, which admits `ANA` alone.
    fn assert_ours(self, scene: &Scene, backend: &Backend) {
        let accessors = || scene.world().accessors(backend);
        let succeed = || self.latch(scene).args("--timeout 0").exits(0);
        match self {
            Grant => {
                succeed();
                assert_eq!(accessors(), [DEV, ANA]);
            }
            Revocation => {
                assert_eq!(succeed().outcome("web"), "changed");
                assert!(accessors().is_empty());
            }
            Negs => assert_eq!(succeed().outcome("web"), "unchanged"),
            Gone | AllGone => {
                assert_has(self.latch(scene).is_pending().message("web"), &[&backend.name])
            }
            List => assert_eq!(listed_as_proven(scene, backend), Some(true)),
        }
    }
}

/// What an Ingress leads to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Groups {
    OfPods,
    OfNodes,
}

use Groups::*;

impl Groups {
    /// The cluster's Ingress for `shop/web:80`, which admits `ANA`.
    fn add(self, world: &mut World, cluster: &Cluster) -> Backend {
        let backend = match self {
            OfPods => world.add_ingress(cluster, "shop/web", 80),
            OfNodes => world.add_node_port_ingress(cluster, "shop/web", "80", 30080),
        };
        world.grant(&backend, ANA);
        backend
    }
}

/// Each asker with each sort of group that it looks at.
fn askers_and_groups() -> Vec<(Asker, Groups)> {
    let mut all = pairs(&Asker::ALL, &[OfPods, OfNodes]);
    all.retain(|pair| *pair != (Negs, OfNodes));
    all
}

/// `None`: `list` has no row for it.
fn listed_as_proven(scene: &Scene, backend: &Backend) -> Option<bool> {
    let rows: Vec<Value> = serde_json::from_str(&List.latch(scene).exits(0).stdout).unwrap();
    rows.iter().find(|row| row["id"] == backend.id).map(|row| row["proven"] == true)
}

/// Puts the members of every group so far on the machine that `name` gives for the group's zone.
fn move_members(world: &mut World, name: impl Fn(&str) -> String) {
    for (group, machines) in &mut world.machines {
        *machines = vec![name(group.split('/').nth(3).unwrap())];
    }
}

fn move_to_pool(world: &mut World, cluster: &Cluster, pool: &str) {
    move_members(world, |zone| format!("{}-x7kq", cluster.node_stem(pool, zone)));
}

/// As the Ingress controller first makes it.
fn add_without_groups(world: &mut World, name: &str, region: Option<&str>) -> Backend {
    let backend = world.add_backend("shop", region, name, &[]);
    world.describe_as_ingress(&backend, "shop/web", "80");
    backend
}

#[test]
fn pods_on_a_pool_that_is_not_listed_yet_are_unproven_until_it_is() {
    side_by_side(askers_and_groups(), |(asker, groups)| {
        let scene = Scene::new();
        let backend = groups.add(&mut scene.world(), &scene.prod);
        move_to_pool(&mut scene.world(), &scene.prod, "burst");
        asker.assert_unproven(&scene, &backend);
        scene.world().add_pool(&scene.prod, "burst");
        asker.assert_ours(&scene, &backend);
    });
}

#[test]
fn a_neighbour_does_not_own_the_pods_that_are_on_none_of_its_listed_nodes() {
    side_by_side(pairs(&askers_and_groups(), &[true, false]), |((asker, groups), lists_pools)| {
        let scene = Scene::new();
        let staging = scene.add_staging();
        if !lists_pools {
            scene.world().hide_pools(&staging);
        }
        let backend = groups.add(&mut scene.world(), &scene.prod);
        move_to_pool(&mut scene.world(), &scene.prod, "burst");
        asker.assert_unproven(&scene, &backend);
    });
}

#[test]
fn a_twin_on_another_clusters_nodes_is_that_clusters_by_name() {
    side_by_side(pairs(&askers_and_groups(), &[true, false]), |((asker, groups), lists_pools)| {
        let scene = Scene::new();
        let staging = scene.add_staging();
        if !lists_pools {
            scene.world().hide_pools(&scene.prod);
        }
        let twin = groups.add(&mut scene.world(), &staging);
        let latch = asker.latch(&scene);
        match asker {
            Grant => {
                assert_has(latch.is_pending().message("web"), &["another cluster's", "staging"])
            }
            Revocation | Negs => {
                let run = latch.args("--timeout 0").exits(0);
                assert_eq!(run.outcome("web"), "not_applicable");
            }
            Gone | AllGone => drop(latch.args("--timeout 0").exits(0)),
            List => assert_eq!(listed_as_proven(&scene, &twin), None),
        }
        scene.assert_writes(0);
    });
}

#[test]
fn instance_groups_that_outlive_their_backend_service_hold_up_only_the_whole_cluster() {
    side_by_side(["nodes", "burst"], |pool| {
        let scene = Scene::new();
        let backend = OfNodes.add(&mut scene.world(), &scene.prod);
        move_to_pool(&mut scene.world(), &scene.prod, pool);
        scene.world().remove_backend(&backend);
        assert_has(AllGone.latch(&scene).is_pending().message("web"), &["k8s-ig--"]);
        for asker in [Gone, Revocation] {
            asker.latch(&scene).args("--timeout 0").exits(0);
        }
        scene.assert_writes(0);
    });
}

#[test]
fn a_sample_that_proves_nothing_does_not_keep_the_targets_own_negs_from_being_read() {
    #[derive(Clone, Copy, Debug)]
    enum Others {
        OnNamelessNodes,
        OnAnUnlistedPool,
        Empty,
    }
    let others = [Others::OnNamelessNodes, Others::OnAnUnlistedPool, Others::Empty];
    let cases = pairs(&[Grant, Revocation, Negs, List], &pairs(&others, &[3, 20]));
    side_by_side(cases, |(asker, (others, count))| {
        let scene = Scene::new();
        let mut world = scene.world();
        // They sort before `shop/web`.
        for n in 0..count {
            world.add_negs(&scene.prod, &format!("apps/a{n}"), 80);
        }
        match others {
            Others::OnNamelessNodes => move_members(&mut world, |_| "gke-ab12cd-x7kq".into()),
            Others::OnAnUnlistedPool => move_to_pool(&mut world, &scene.prod, "burst"),
            Others::Empty => world.machines.values_mut().for_each(Vec::clear),
        }
        let backend = OfPods.add(&mut world, &scene.prod);
        drop(world);
        asker.assert_ours(&scene, &backend);
    });
}

#[test]
fn a_port_that_only_kubernetes_can_number_is_waited_for() {
    for (in_ingress, in_config) in [("http", "80"), ("80", "http")] {
        let scene = Scene::new();
        let backend =
            scene.world().add_node_port_ingress(&scene.prod, "shop/web", in_ingress, 30080);
        scene.world().grant(&backend, ANA);
        scene.world().add_service(&scene.prod, "shop/web", None);
        let latch = |keys| scene.latch(&web(keys).replace("80", in_config));
        latch("wait_for: gone").is_pending().says(&backend.name);
        latch(REVOKE).is_pending();
        // That another port of the Service is known says nothing of this one.
        let other_port = scene.world().add_ingress(&scene.prod, "shop/web", 8080);
        latch(REVOKE).is_pending();
        scene.assert_writes(0);

        scene.world().remove_backend(&other_port);
        scene.simulator.open_control_plane(&scene.prod);
        assert_eq!(latch(REVOKE).exits(0).outcome("web"), "changed");
        assert!(scene.world().accessors(&backend).is_empty());
    }
}

#[test]
fn a_port_that_is_known_to_differ_is_absent() {
    side_by_side([("9000", false), ("admin", true)], |(in_ingress, control_plane_answers)| {
        let scene = Scene::new();
        let backend =
            scene.world().add_node_port_ingress(&scene.prod, "shop/web", in_ingress, 30090);
        scene.world().grant(&backend, ANA);
        scene.world().add_service(&scene.prod, "shop/web", None)["spec"]["ports"] = json!([
            {"name": "http", "port": 80, "nodePort": 30080},
            {"name": "admin", "port": 9000, "nodePort": 30090},
        ]);
        if control_plane_answers {
            scene.simulator.open_control_plane(&scene.prod);
        }
        assert_eq!(Revocation.latch(&scene).exits(0).outcome("web"), "not_applicable");
        scene.assert_writes(0);
    });
}

#[test]
fn a_cluster_uid_whose_negs_run_on_another_clusters_nodes_is_refused() {
    let grant = "iap: {members: [group:dev@example.com]}";
    side_by_side([grant, REVOKE, "wait_for: gone"], |keys| {
        let scene = Scene::new();
        let staging = scene.add_staging();
        OfPods.add(&mut scene.world(), &staging);
        let latch = scene.latch(&web(&format!("{keys}, cluster_uid: {}", staging.uid)));
        let run = latch.args("--timeout 0").exits(1);
        assert_has(run.message("web"), &["cluster_uid", "staging"]);
        scene.assert_writes(0);
    });
}

#[test]
fn samples_that_prove_nothing_do_not_let_another_clusters_uid_pass() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    let mut world = scene.world();
    for n in 0..20 {
        world.add_negs(&staging, &format!("apps/a{n}"), 80);
    }
    move_to_pool(&mut world, &staging, "burst");
    OfPods.add(&mut world, &staging);
    drop(world);
    let latch = scene.latch(&grant_with(&format!("cluster_uid: {}", staging.uid)));
    assert_has(latch.exits(1).message("web"), &["cluster_uid", "staging"]);
    scene.assert_writes(0);
}

#[test]
fn another_clusters_uid_does_not_make_the_clusters_own_service_absent() {
    side_by_side([REVOKE, "wait_for: gone"], |keys| {
        let scene = Scene::new();
        let staging = scene.add_staging();
        OfPods.add(&mut scene.world(), &scene.prod);
        scene.world().drain(&scene.prod.negs("shop/web", 80));
        scene.world().add_negs(&staging, "other/app", 80);
        let latch = scene.latch(&web(&format!("{keys}, cluster_uid: {}", staging.uid)));
        let run = latch.args("--timeout 0").exits(1);
        assert_has(run.message("web"), &["cluster_uid", "staging"]);
        scene.assert_writes(0);
    });
}

/// How far the controller has come with the successor of a backend service on instance groups.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Successor {
    NoGroups,
    NegsNotLinked,
    EmptyNegs,
    Pods,
}

impl Successor {
    const ALL: [Self; 4] = [Self::NoGroups, Self::NegsNotLinked, Self::EmptyNegs, Self::Pods];

    /// The outgoing backend service, and its successor at this stage.
    fn scene(self) -> (Scene, Backend, Backend) {
        let scene = Scene::new();
        let mut world = scene.world();
        world.quirks.clock_offset_seconds = -300;
        let old = OfNodes.add(&mut world, &scene.prod);
        world.quirks.clock_offset_seconds = 0;
        let new = add_without_groups(&mut world, &scene.prod.neg_name("shop/web", 80), None);
        for stage in Self::ALL.into_iter().filter(|stage| *stage <= self) {
            stage.reach(&mut world, &scene.prod, &new);
        }
        drop(world);
        (scene, old, new)
    }

    fn reach(self, world: &mut World, prod: &Cluster, new: &Backend) {
        match self {
            Self::NoGroups => {}
            Self::NegsNotLinked => {
                let negs = world.add_negs(prod, "shop/web", 80);
                world.drain(&negs);
            }
            Self::EmptyNegs => world.link_groups(new, &prod.negs("shop/web", 80).paths),
            Self::Pods => drop(world.add_negs(prod, "shop/web", 80)),
        }
    }

    /// The run goes on through this stage and the later ones. Then the outgoing one is deleted.
    fn finish(self, scene: &Scene, running: &mut Running, old: &Backend, new: &Backend) {
        assert_goes_on(scene, running, NEG_LISTING, 3);
        for stage in Self::ALL.into_iter().filter(|stage| *stage > self) {
            stage.reach(&mut scene.world(), &scene.prod, new);
            assert_goes_on(scene, running, NEG_LISTING, 3);
        }
        scene.world().remove_backend(old);
    }
}

#[test]
fn a_grant_waits_while_its_match_is_being_replaced_and_goes_to_the_one_that_stays() {
    side_by_side(pairs(&Successor::ALL, &["one", "all"]), |(stage, matches)| {
        let (scene, old, new) = stage.scene();
        let latch = scene.latch(&grant_with(&format!("match: {matches}")));
        latch.is_pending();
        let mut running = latch.spawn();
        stage.finish(&scene, &mut running, &old, &new);
        assert_eq!(running.exits(0).output("web_id"), new.id);
        scene.assert_granted_only(&[&new]);
    });
}

#[test]
fn a_revocation_does_not_end_while_its_match_is_being_replaced() {
    side_by_side(Successor::ALL, |stage| {
        let (scene, old, new) = stage.scene();
        scene.world().grant(&new, ANA);
        Revocation.latch(&scene).is_pending();
        let mut running = Revocation.latch(&scene).spawn();
        stage.finish(&scene, &mut running, &old, &new);
        running.exits(0);
        assert!(scene.world().accessors(&new).is_empty());
    });
}

#[test]
fn gone_and_list_see_both_the_outgoing_backend_service_and_its_successor() {
    side_by_side(pairs(&Successor::ALL, &[Gone, AllGone, List]), |(stage, asker)| {
        let (scene, old, new) = stage.scene();
        if asker == List {
            assert_eq!(listed_as_proven(&scene, &old), Some(true));
            assert!(listed_as_proven(&scene, &new).is_some(), "the successor has no row");
        } else {
            assert_has(asker.latch(&scene).is_pending().message("web"), &[&old.name, &new.name]);
        }
    });
}

#[test]
fn a_backend_service_that_names_the_service_and_has_no_groups_is_unproven() {
    side_by_side([Grant, Revocation, Gone, AllGone, List], |asker| {
        let scene = Scene::new();
        let backend = add_without_groups(&mut scene.world(), "k8s-be-30080--1f0ca801", None);
        asker.assert_unproven(&scene, &backend);
    });
}

#[test]
fn without_groups_it_is_still_anothers_by_its_age_or_its_region() {
    side_by_side([Revocation, Gone, AllGone], |asker| {
        let scene = Scene::new();
        let mut world = scene.world();
        add_without_groups(&mut world, "far", Some("us-east1"));
        let old = add_without_groups(&mut world, "old", None);
        world.backend(&old)["creationTimestamp"] = "2020-01-01T00:00:00.000-08:00".into();
        drop(world);
        asker.latch(&scene).args("--timeout 0").exits(0);
        scene.assert_writes(0);
    });
}

#[test]
fn a_revocation_that_is_made_does_not_end_while_another_backend_service_is_unproven() {
    side_by_side(pairs(&[OfPods, OfNodes], &["one", "all"]), |(groups, matches)| {
        let scene = Scene::new();
        let staging = scene.add_staging();
        let mut world = scene.world();
        // With no members and no `cluster-uid`, nothing says whose it is.
        let twin = groups.add(&mut world, &staging);
        world.negs.values_mut().for_each(|neg| neg["description"] = "".into());
        let members = world.machines.clone();
        world.machines.values_mut().for_each(Vec::clear);
        let ours = groups.add(&mut world, &scene.prod);
        drop(world);

        let latch = scene.latch(&web(&format!("{REVOKE}, match: {matches}")));
        assert_has(latch.is_pending().message("web"), &["not proven", &twin.name]);
        assert!(scene.world().accessors(&ours).is_empty());
        scene.world().machines.extend(members);
        latch.exits(0);
        assert_eq!(scene.world().accessors(&twin), [ANA]);
    });
}

#[test]
fn a_revocation_reaches_a_second_load_balancer_that_gets_its_groups_late() {
    let scene = Scene::new();
    let external = OfPods.add(&mut scene.world(), &scene.prod);
    let internal = add_without_groups(&mut scene.world(), &external.name, Some("europe-west1"));
    scene.world().grant(&internal, ANA);
    let latch = scene.latch(&web(&format!("{REVOKE}, match: all")));
    latch.is_pending();
    scene.world().link_groups(&internal, &scene.prod.negs("shop/web", 80).paths);
    latch.exits(0);
    assert!([external, internal].iter().all(|one| scene.world().accessors(one).is_empty()));
}

#[test]
fn what_kubernetes_lacks_does_not_let_a_revocation_skip_while_the_backend_service_stands() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Lacks {
        Service,
        /// The Service was made again, on another node port.
        NodePort,
        Ingress,
        Gateway,
    }
    let cases = [
        (Lacks::Service, OfPods, "discovery: kubernetes"),
        (Lacks::Service, OfNodes, "discovery: kubernetes"),
        (Lacks::Service, OfPods, "ingress: shop/front"),
        (Lacks::NodePort, OfNodes, "discovery: kubernetes"),
        (Lacks::Ingress, OfPods, "ingress: shop/front"),
        (Lacks::Ingress, OfNodes, "ingress: shop/front"),
        (Lacks::Gateway, OfPods, "gateway: shop/front"),
    ];
    side_by_side(cases, |(lacks, groups, keys)| {
        let scene = Scene::new();
        scene.simulator.open_control_plane(&scene.prod);
        let mut world = scene.world();
        let backend = match lacks {
            Lacks::Gateway => world.add_gateway(&scene.prod, "shop/web", 80, None),
            _ => groups.add(&mut world, &scene.prod),
        };
        if lacks == Lacks::Gateway {
            world.grant(&backend, ANA);
        }
        if lacks != Lacks::Service {
            let port = &mut world.add_service(&scene.prod, "shop/web", None)["spec"]["ports"][0];
            port["nodePort"] = if lacks == Lacks::NodePort { 30999 } else { 30080 }.into();
        }
        drop(world);

        // To revoke there is as right as to wait.
        let latch = scene.latch(&web(&format!("{REVOKE}, {keys}")));
        let run = latch.clone().args("--timeout 0").spawn().finish();
        let is_revoked = scene.world().accessors(&backend).is_empty();
        let expected = if is_revoked { (0, "changed") } else { (3, "pending") };
        assert_eq!((run.code, run.outcome("web")), expected, "{}", run.stderr);

        scene.world().remove_backend(&backend);
        scene.world().remove_negs(&scene.prod.negs("shop/web", 80));
        assert_eq!(latch.exits(0).outcome("web"), "not_applicable");
    });
}

#[test]
fn a_service_that_kubernetes_lacks_does_not_let_negs_skip_while_they_stand() {
    let (scene, _) = Scene::with_web();
    scene.simulator.open_control_plane(&scene.prod);
    let config = "negs: {web: {service: shop/web, discovery: kubernetes, if_missing: skip}}";
    let run = scene.latch(config).args("--timeout 0").spawn().finish();
    let ending = (run.code, run.outcome("web"));
    assert!(matches!(ending, (0, "unchanged") | (3, "pending")), "{}", run.stderr);
}

#[test]
fn a_cluster_that_was_seen_is_not_gone_because_listings_omit_it() {
    side_by_side(pairs(&[Revocation, Negs, Gone, AllGone], &[1, ALWAYS]), |(asker, times)| {
        let scene = Scene::new();
        let negs = scene.prod.negs("shop/web", 80);
        let backend = OfPods.add(&mut scene.world(), &scene.prod);
        scene.world().drain(&negs);
        let mut running = asker.latch(&scene).spawn();
        running.wait_for(&negs.name);
        scene.world().fault(CLUSTER_LISTING, times, Fault::Reply(Reply::json(200, &json!({}))));
        assert_goes_on(&scene, &mut running, NEG_LISTING, 6);

        let mut world = scene.world();
        if matches!(asker, Gone | AllGone) {
            world.remove_backend(&backend);
            world.remove_negs(&negs);
        } else {
            world.add_negs(&scene.prod, "shop/web", 80);
        }
        drop(world);
        let outcome = if asker == Revocation { "changed" } else { "unchanged" };
        assert_eq!(running.exits(0).outcome("web"), outcome);
    });
}

#[test]
fn an_absent_cluster_is_skipped_however_the_other_clusters_are_listed() {
    #[derive(Clone, Copy, Debug)]
    enum EachListing {
        SwapsThem,
        HasOneMore,
    }
    let changes = [EachListing::SwapsThem, EachListing::HasOneMore];
    let cases = pairs(&changes, &pairs(&[Revocation, Negs], &["", "europe-west1"]));
    side_by_side(cases, |(change, (asker, location))| {
        let scene = Scene::empty();
        for name in ["blue", "green"] {
            scene.world().add_cluster(&Cluster::new("shop", name));
        }
        scene.world().on_request(move |world, request| {
            if !request.path.ends_with(CLUSTER_LISTING) {
                return None;
            }
            let count = world.requests(CLUSTER_LISTING).len();
            if let EachListing::HasOneMore = change {
                world.add_cluster(&Cluster::new("shop", &format!("batch-{count}")));
                return None;
            }
            let mut clusters = Vec::from_iter(world.clusters.values());
            clusters.rotate_left(count % 2);
            Some(Fault::Reply(Reply::json(200, &json!({"clusters": clusters}))))
        });
        let mut running = asker.latch(&scene).env("LATCH_LOCATION", location).spawn();
        let listings = || scene.world().requests(CLUSTER_LISTING).len();
        scene.eventually("its end", || running.has_ended() || listings() > 4);
        assert!(running.has_ended(), "it still looks after {} listings", listings());
        assert_eq!(running.exits(0).outcome("web"), "not_applicable");
    });
}

#[test]
fn a_listing_does_not_stand_in_for_a_direct_read_that_is_denied() {
    let cases = [
        ("compute.backendServices.get", GRANT.to_owned()),
        ("compute.backendServices.get", web(REVOKE)),
        ("compute.backendServices.get", web("wait_for: iap")),
        ("compute.backendServices.get", web("match: one")),
        ("container.clusters.get", "peerings: {web: {}}".to_owned()),
        ("container.clusters.get", "control_planes: {web: {}}".to_owned()),
        ("container.clusters.get", "authorized_networks: {web: {}}".to_owned()),
        ("container.clusters.get", "node_tags: {web: {}}".to_owned()),
        ("container.clusters.get", "node_tags: {web: {add: hooks}}".to_owned()),
    ];
    side_by_side(cases, |(permission, config)| {
        let scene = Scene::new();
        OfPods.add(&mut scene.world(), &scene.prod);
        scene.deny(permission);
        assert_has(scene.latch(&config).exits(1).message("web"), &[permission]);
        scene.assert_writes(0);
    });
}

#[test]
fn negs_do_not_trust_a_listing_either() {
    let (scene, _) = Scene::with_web();
    let permission = "compute.networkEndpointGroups.get";
    scene.deny(permission);
    // With no cluster nothing needs a proof, so only the direct read needs the permission.
    Negs.latch(&scene).without("LATCH_CLUSTER").exits(1).says(permission);
}
