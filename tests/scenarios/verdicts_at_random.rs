//! In awkward projects a grant, a revocation that may skip, `gone` and `list` contradict neither
//! the truth nor each other.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;
use simulator::{Backend, Cluster, Fault, Lag, NegSize, World};

use crate::support::changes::side_by_side;
use crate::support::sites::{ALL_GONE, web};
use crate::support::*;

const PROJECTS: u64 = 84;
const ANA: &str = "user:ana@example.com";
/// Less than the second that lies between two sightings of an absence.
const LAG: Duration = Duration::from_millis(800);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pools {
    Listed,
    /// It lists a pool, but not the one that its Pods are on.
    Unlisted,
    NoneListed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sort {
    Ingress,
    Gateway,
    InstanceGroups,
    NoGroups,
}

/// A backend service for port 80 of `shop/web`, which is called `http`.
#[derive(Clone, Copy, Debug)]
struct Exposure {
    sort: Sort,
    names_port: bool,
    has_members: bool,
}

#[derive(Clone, Copy, Debug)]
struct Twin {
    pools: Pools,
    exposure: Exposure,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum ControlPlane {
    Answers,
    HangsUp,
    Silent,
}

#[derive(Debug)]
struct Project {
    pools: Pools,
    own: Option<Exposure>,
    /// One on instance groups, which the controller is replacing with `own`.
    outgoing: Option<Exposure>,
    has_other_pods: bool,
    /// In the clusters of `neighbours`.
    twins: [Option<Twin>; 3],
    control_plane: ControlPlane,
    neg_size: NegSize,
    /// The cluster's own were made so recently that Compute's listings lack them.
    lags: bool,
    location: &'static str,
}

/// Whose each backend service is. All of them admit `ANA`.
struct Truth {
    /// The one that stays comes first.
    ours: Vec<Backend>,
    theirs: Vec<Backend>,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn neighbours() -> [Cluster; 3] {
    let far = Cluster { location: "us-east1".into(), ..Cluster::new("shop", "far") };
    [Cluster::new("shop", "staging"), Cluster::new("shop", "prod-nodes"), far]
}

impl Pools {
    fn random(rng: &mut Rng) -> Self {
        pick(rng, &[Self::Listed, Self::Listed, Self::Unlisted, Self::NoneListed])
    }

    fn add_cluster(self, world: &mut World, cluster: &Cluster) {
        world.add_cluster(cluster);
        match self {
            Self::Listed => {}
            Self::Unlisted => {
                world.add_pool(cluster, "system");
                world.remove_pool(cluster, "nodes");
            }
            Self::NoneListed => world.hide_pools(cluster),
        }
    }
}

impl Exposure {
    fn random(rng: &mut Rng) -> Self {
        use Sort::*;
        let sorts = [Ingress, Ingress, Gateway, InstanceGroups, InstanceGroups, NoGroups];
        Self { sort: pick(rng, &sorts), names_port: rng.bool(), has_members: rng.f32() < 0.7 }
    }

    fn add(self, world: &mut World, cluster: &Cluster) -> Backend {
        let negs = cluster.negs("shop/web", 80);
        let port = if self.names_port { "http" } else { "80" };
        let backend = match self.sort {
            Sort::Ingress => world.add_ingress(cluster, "shop/web", 80),
            Sort::Gateway => world.add_gateway(cluster, "shop/web", 80, Some(&cluster.region())),
            Sort::InstanceGroups => world.add_node_port_ingress(cluster, "shop/web", port, 30080),
            Sort::NoGroups => world.add_backend("shop", None, &negs.name, &[]),
        };
        if self.sort != Sort::Gateway {
            world.describe_as_ingress(&backend, "shop/web", port);
        }
        match self.sort {
            Sort::Ingress | Sort::Gateway if !self.has_members => world.drain(&negs),
            Sort::InstanceGroups if !self.has_members => {
                for group in world.add_instance_groups(cluster) {
                    world.machines.insert(group, Vec::new());
                }
            }
            _ => {}
        }
        world.grant(&backend, ANA);
        backend
    }

    /// Whether the nodes that its cluster lists show whose it is.
    fn is_evident(self, pools: Pools) -> bool {
        self.sort != Sort::NoGroups && self.has_members && pools == Pools::Listed
    }
}

impl Project {
    fn random(seed: u64) -> Self {
        use ControlPlane::*;
        let rng = &mut Rng::with_seed(seed);
        let own = (rng.f32() < 0.65).then(|| Exposure::random(rng));
        let is_successor =
            own.is_some_and(|own| matches!(own.sort, Sort::Ingress | Sort::NoGroups));
        let outgoing = (is_successor && rng.f32() < 0.3)
            .then(|| Exposure { sort: Sort::InstanceGroups, ..Exposure::random(rng) });
        let twins = [(); 3].map(|()| {
            let twin = Twin { pools: Pools::random(rng), exposure: Exposure::random(rng) };
            (rng.f32() < 0.4).then_some(twin)
        });
        Self {
            pools: Pools::random(rng),
            own,
            outgoing,
            has_other_pods: rng.bool(),
            twins,
            control_plane: pick(rng, &[Answers, Answers, HangsUp, HangsUp, Silent]),
            neg_size: pick(rng, &[NegSize::True, NegSize::True, NegSize::Zero, NegSize::Absent]),
            lags: rng.f32() < 0.3,
            location: pick(rng, &["", "europe-west1"]),
        }
    }

    /// Each command gets a copy of its own, since it may write.
    fn build(&self, lags: bool) -> (Scene, Truth) {
        let scene = Scene::empty();
        self.pools.add_cluster(&mut scene.world(), &scene.prod);
        if self.control_plane != ControlPlane::HangsUp {
            scene.simulator.open_control_plane(&scene.prod);
        }
        let mut world = scene.world();
        if self.control_plane == ControlPlane::Silent {
            world.fault("/api/v1/", usize::MAX, Fault::Stall);
        }
        world.quirks.neg_size = self.neg_size;
        if self.has_other_pods {
            world.add_negs(&scene.prod, "other/app", 80);
        }
        let mut theirs = Vec::new();
        for (twin, cluster) in self.twins.into_iter().zip(neighbours()) {
            let Some(Twin { pools, exposure }) = twin else { continue };
            pools.add_cluster(&mut world, &cluster);
            theirs.push(exposure.add(&mut world, &cluster));
        }
        if lags {
            world.set_lag(Lag { listings: LAG, only: Some("/aggregated/"), ..Lag::default() });
        }
        if self.own.is_some() {
            world.add_service(&scene.prod, "shop/web", None);
        }
        let own = self.own.into_iter().chain(self.outgoing);
        let ours = own.map(|exposure| exposure.add(&mut world, &scene.prod)).collect();
        drop(world);
        (scene, Truth { ours, theirs })
    }

    fn latch<'a>(&self, scene: &'a Scene, config: &str) -> Latch<'a> {
        let latch = scene.latch(config).env("LATCH_LOCATION", self.location);
        match self.control_plane {
            ControlPlane::Silent => latch.env("LATCH_REQUEST_TIMEOUT", "2s"),
            _ => latch,
        }
    }

    /// One pass, unless it must succeed, which may take an answer from the control plane.
    fn run(&self, scene: &Scene, config: &str, must_succeed: bool) -> Run {
        let timeout = if must_succeed { "9m" } else { "0" };
        let run = self.latch(scene, config).env("LATCH_TIMEOUT", timeout).spawn().finish();
        let is_right = run.code == 0 || (run.code == 3 && !must_succeed);
        assert!(is_right, "exit {} for {config}:\n{}", run.code, run.stderr);
        run
    }

    /// The rows of `shop/web`. `list` looks only once, so nothing lags.
    fn list(&self, seen: &Verdicts) -> Vec<Value> {
        let (scene, truth) = self.build(false);
        let text = self.latch(&scene, "").args("list --format json").exits(0).stdout;
        let mut rows: Vec<Value> = serde_json::from_str(&text).unwrap();
        rows.retain(|row| row["service"] == "shop/web");
        let is_proven = |backend: &Backend| {
            rows.iter().find(|row| row["id"] == backend.id).map(|row| row["proven"] == true)
        };
        for (backend, exposure) in truth.ours.iter().zip(self.own.iter().chain(&self.outgoing)) {
            match is_proven(backend) {
                None => panic!("list drops our {}:\n{text}", backend.name),
                Some(true) => seen.note("ours is listed as proven"),
                Some(false) => {
                    assert!(!exposure.is_evident(self.pools), "list doubts {}", backend.name);
                    seen.note("ours is listed as unproven");
                }
            }
        }
        for backend in &truth.theirs {
            match is_proven(backend) {
                None => seen.note("a twin is left out"),
                Some(true) => panic!("list proves another's {}:\n{text}", backend.name),
                Some(false) => seen.note("a twin is listed as unproven"),
            }
        }
        rows
    }

    fn is_gone(&self, seen: &Verdicts) -> bool {
        let (scene, truth) = self.build(self.lags);
        let mut twins = self.twins.iter().flatten();
        let is_evident =
            truth.ours.is_empty() && twins.all(|twin| twin.exposure.is_evident(twin.pools));
        let run = self.run(&scene, &web("wait_for: gone"), is_evident);
        assert!(run.code != 0 || truth.ours.is_empty(), "gone while ours stands:\n{}", run.stderr);
        scene.assert_writes(0);
        seen.note(if run.code == 0 { "gone ends" } else { "gone waits" });
        run.code == 0
    }

    /// Instance groups outlast their backend service, and still hold up the whole cluster.
    fn check_groups_are_waited_for(&self) {
        let mut own = self.own.iter().chain(&self.outgoing);
        if own.any(|exposure| exposure.sort == Sort::InstanceGroups) {
            let (scene, truth) = self.build(false);
            truth.ours.iter().for_each(|backend| scene.world().remove_backend(backend));
            let run = self.run(&scene, ALL_GONE, false);
            let group = format!("k8s-ig--{}", scene.prod.controller_id());
            assert!(run.code == 3 && run.stderr.contains(&group), "no {group}:\n{}", run.stderr);
        }
    }

    fn revoke(&self, must_succeed: bool, seen: &Verdicts) -> Run {
        let (scene, truth) = self.build(self.lags);
        let config = web(&format!("iap: {{remove_members: [{ANA}]}}, if_missing: skip"));
        let run = self.run(&scene, &config, must_succeed);
        assert_writes_only_on(&scene, &truth.ours, &run);
        let keeps_access = truth.ours.iter().any(|ours| scene.world().accessors(ours) == [ANA]);
        assert!(run.code != 0 || !keeps_access, "exit 0, and ana keeps access:\n{}", run.stderr);
        seen.note(match run.outcome("web") {
            "not_applicable" => "a revocation skips",
            "pending" => "a revocation waits",
            _ => "a revocation is made",
        });
        run
    }

    /// Returns the id of the backend service that it granted on.
    fn grant(&self, must_succeed: bool, seen: &Verdicts) -> Option<String> {
        let (scene, mut truth) = self.build(false);
        let run = self.run(&scene, GRANT, must_succeed);
        truth.ours.truncate(1);
        assert_writes_only_on(&scene, &truth.ours, &run);
        if run.code != 0 {
            seen.note("a grant waits");
            return None;
        }
        let stays = truth.ours.pop().expect("exit 0 with nothing to grant on");
        assert_eq!(scene.world().accessors(&stays), [DEV, ANA]);
        seen.note("a grant is made");
        Some(stays.id)
    }

    fn check(&self, seen: &Verdicts) {
        let rows = self.list(seen);
        self.check_groups_are_waited_for();
        let is_gone = self.is_gone(seen);
        assert!(!is_gone || rows.is_empty(), "gone, but listed: {rows:#?}");

        let knows_port =
            |row: &Value| row["port"] == "80" || self.control_plane == ControlPlane::Answers;
        let is_settled = matches!(&rows[..], [row] if row["proven"] == true && knows_port(row));
        let revocation = self.revoke(is_gone || is_settled, seen);
        let is_skipped = revocation.outcome("web") == "not_applicable";
        assert!(!is_gone || is_skipped, "gone, but not skipped:\n{}", revocation.stderr);
        assert!(!is_skipped || rows.is_empty(), "skipped, but listed: {rows:#?}");

        if let Some(id) = self.grant(is_settled, seen) {
            let is_listed = rows.iter().any(|row| row["id"] == id && row["proven"] == true);
            assert!(is_listed, "granted on {id}, which is not listed as proven: {rows:#?}");
        }
    }
}

#[track_caller]
fn assert_writes_only_on(scene: &Scene, allowed: &[Backend], run: &Run) {
    for write in scene.world().writes() {
        let is_allowed = allowed.iter().any(|backend| write.path.contains(&backend.id));
        assert!(is_allowed, "it wrote {}:\n{}", write.path, run.stderr);
    }
}

/// Those that some project drew. A run that always waited would contradict nothing.
#[derive(Default)]
struct Verdicts(Mutex<BTreeSet<&'static str>>);

impl Verdicts {
    fn note(&self, verdict: &'static str) {
        self.0.lock().unwrap().insert(verdict);
    }
}

#[test]
fn no_verdict_contradicts_the_truth_or_another() {
    let seen = Verdicts::default();
    // A silent control plane costs seconds, so those projects run beside all the others.
    let is_silent = |project: &Project| project.control_plane == ControlPlane::Silent;
    let (slow, quick): (Vec<_>, Vec<_>) = (0..PROJECTS).map(Project::random).partition(is_silent);
    std::thread::scope(|scope| {
        for projects in [slow, quick] {
            scope.spawn(|| side_by_side(projects, |project| project.check(&seen)));
        }
    });
    let expected = BTreeSet::from([
        "a grant is made",
        "a grant waits",
        "a revocation is made",
        "a revocation skips",
        "a revocation waits",
        "a twin is left out",
        "a twin is listed as unproven",
        "gone ends",
        "gone waits",
        "ours is listed as proven",
        "ours is listed as unproven",
    ]);
    assert_eq!(seen.0.into_inner().unwrap(), expected);
}
