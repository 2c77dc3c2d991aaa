//! `gone` never ends while something of the cluster's is left, and a proven twin never holds it up.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use simulator::{Cluster, NegSize, Negs, Part, World};

use crate::support::sites::*;
use crate::support::*;

const SERVICES: [&str; 2] = ["shop/web", "shop/admin"];
/// After the last of the cluster's own has gone.
const MAX_IDLE_LOOKS: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Sort {
    Ingress,
    RegionalGateway,
    NodePort,
    PassthroughOnGroups,
    PassthroughOnNegs,
    Mesh,
    Undescribed,
    TargetPool,
}

#[derive(Debug)]
struct Project {
    /// For each of `SERVICES`.
    own: [Sort; 2],
    twins: [[Sort; 2]; 3],
    whole_cluster: bool,
    is_stopping: bool,
    small_pages: bool,
    neg_size: NegSize,
    /// Which load balancer loses a part next, and how many looks pass before it does.
    order: Vec<(usize, usize)>,
}

fn projects() -> impl Strategy<Value = Project> {
    use Sort::*;
    let all = [Ingress, RegionalGateway, NodePort, PassthroughOnGroups, PassthroughOnNegs];
    let sort = select([&all[..], &[Mesh, Undescribed, TargetPool, TargetPool]].concat());
    let pair = [sort.clone(), sort];
    let sizes = select(vec![NegSize::True, NegSize::Zero, NegSize::Absent]);
    // Four looks are more than absence takes to confirm.
    let order = prop::collection::vec((0..2usize, select(vec![0, 0, 0, 4])), 24);
    let twins = [pair.clone(), pair.clone(), pair.clone()];
    (pair, twins, any::<[bool; 2]>(), prop::bool::weighted(0.25), sizes, order).prop_map(
        |(own, twins, [whole_cluster, small_pages], is_stopping, neg_size, order)| Project {
            own,
            twins,
            whole_cluster,
            is_stopping,
            small_pages,
            neg_size,
            order,
        },
    )
}

type Step = Box<dyn FnOnce(&mut World) + Send>;

/// Adds a load balancer. Returns its parts, in the order in which they are deleted.
fn add(world: &mut World, sort: Sort, cluster: &Cluster, service: &str) -> Vec<Part> {
    let negs = cluster.negs(service, 80);
    let part = |path: String, is_shared| Part { path, is_shared };
    let backend = match sort {
        Sort::TargetPool => return world.add_target_pool_balancer(cluster, service),
        Sort::PassthroughOnNegs => return world.add_internal_balancer(cluster, service),
        Sort::NodePort => {
            let node_port = 30000 + service.len() as u16;
            return world.add_instance_group_balancer(cluster, service, node_port);
        }
        Sort::PassthroughOnGroups => {
            let backend = world.add_instance_group_passthrough(cluster, service);
            let groups = world.add_instance_groups(cluster).into_iter();
            let groups = groups.map(|group| part(group, true));
            return [part(backend.path, false)].into_iter().chain(groups).collect();
        }
        Sort::Ingress => world.add_ingress(cluster, service, 80),
        Sort::RegionalGateway => world.add_gateway(cluster, service, 80, Some(&cluster.region())),
        Sort::Mesh => {
            world.add_negs(cluster, service, 80);
            world.add_mesh_backend(cluster, &negs)
        }
        Sort::Undescribed => {
            let backend = world.add_gateway(cluster, service, 80, None);
            world.edit_negs(&negs, "description", "".into());
            backend
        }
    };
    [backend.path].into_iter().chain(negs.paths).map(|path| part(path, false)).collect()
}

/// What takes these down, the last step first. The NEGs lose their endpoints before all else.
fn steps(parts: Vec<Part>) -> Vec<Step> {
    let negs = parts.iter().filter(|part| part.collection() == "networkEndpointGroups");
    let negs = Negs { name: String::new(), paths: negs.map(|neg| neg.path.clone()).collect() };
    let mut steps: Vec<Step> = Vec::new();
    for part in parts.into_iter().rev() {
        steps.push(Box::new(move |world| world.delete(&part.path)));
    }
    steps.push(Box::new(move |world| world.drain(&negs)));
    steps
}

/// Fills the project. The twins keep their Pods. Returns the steps that the run must wait for.
fn build(world: &mut World, prod: &Cluster, project: &Project) -> Vec<Vec<Step>> {
    let twins = [
        Cluster::new("shop", "staging"),
        Cluster::new("shop", "prod-nodes"),
        Cluster { location: "us-east1".into(), ..prod.another("us") },
    ];
    for (twin, sorts) in twins.iter().zip(project.twins) {
        world.add_cluster(twin);
        for (sort, service) in sorts.into_iter().zip(SERVICES) {
            add(world, sort, twin, service);
        }
    }
    world.quirks.page_size = project.small_pages.then_some(7);
    world.quirks.neg_size = project.neg_size;
    if project.is_stopping {
        world.cluster(prod)["status"] = "STOPPING".into();
    }
    let own = project.own.into_iter().zip(SERVICES);
    let own: Vec<_> = own.map(|(sort, service)| add(world, sort, prod, service)).collect();
    let [mut web, admin] = own.try_into().unwrap();
    if !project.whole_cluster {
        web.retain(|part| !part.is_shared);
        return vec![steps(web)];
    }
    // What both use goes after both.
    if web.iter().any(|part| admin.contains(part)) {
        web.retain(|part| !admin.contains(part));
        return vec![steps([web, admin].concat())];
    }
    vec![steps(web), steps(admin)]
}

fn tear_down(project: Project) -> Result<(), TestCaseError> {
    let scene = Scene::new();
    let doomed = Arc::new(Mutex::new(build(&mut scene.world(), &scene.prod, &project)));
    let (left, mut order) = (doomed.clone(), project.order);
    let idle_looks = Arc::new(AtomicUsize::new(0));
    let idle = idle_looks.clone();
    scene.world().on_request(move |world, request| {
        let mut left = left.lock().unwrap();
        let is_first_page = !request.query.contains_key("pageToken");
        if !request.path.contains(NEG_LISTING) || !is_first_page {
            return None;
        }
        if left.is_empty() {
            idle.fetch_add(1, Ordering::Relaxed);
            return None;
        }
        match order.last_mut()? {
            (which, 0) => {
                let which = *which % left.len();
                left[which].pop()?(world);
                left.retain(|steps| !steps.is_empty());
                order.pop();
            }
            (_, looks) => *looks -= 1,
        }
        None
    });

    let latch = scene.latch(if project.whole_cluster { ALL_GONE } else { WEB_GONE });
    let latch = latch.envs([("LATCH_LOCATION", "europe-west1"), ("LATCH_TIMEOUT", "10h")]);
    let mut running = latch.spawn();
    // Counted in looks, since a busy machine makes few of them in any given time.
    while !running.has_ended() {
        if idle_looks.load(Ordering::Relaxed) > MAX_IDLE_LOOKS {
            running.signal("TERM");
            break;
        }
        scene.pass(Duration::from_secs(1));
    }
    let run = running.finish();
    prop_assert_eq!(run.code, 0, "it was held up:\n{}", run.stderr);
    prop_assert!(doomed.lock().unwrap().is_empty(), "it ended too soon:\n{}", run.stderr);
    scene.assert_writes(0);
    Ok(())
}

#[test]
fn it_ends_when_the_clusters_own_are_gone_and_no_sooner() {
    // A run spends most of its time in pauses, so many go side by side.
    std::thread::scope(|scope| {
        for seed in 0..8 {
            let config = Config {
                cases: 4,
                rng_seed: RngSeed::Fixed(seed),
                max_shrink_iters: 0,
                failure_persistence: None,
                ..Config::default()
            };
            scope.spawn(|| TestRunner::new(config).run(&projects(), tear_down).unwrap());
        }
    });
}
