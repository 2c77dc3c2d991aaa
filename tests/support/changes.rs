//! One example of each write that gke-latch makes, for rules that hold for all of them.

use std::fmt::{Debug, Display};

use serde_json::json;
use simulator::{Backend, Cluster, World};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Peering,
    Grant,
    Range,
    PoolTag,
    AutopilotTag,
    DnsAccess,
}

use Change::*;

impl Change {
    pub const ALL: [Self; 6] = [Peering, Grant, Range, PoolTag, AutopilotTag, DnsAccess];
    pub const WITH_OPERATION: [Self; 5] = [Peering, Range, PoolTag, AutopilotTag, DnsAccess];
    pub const OF_CLUSTER: [Self; 4] = [Range, PoolTag, AutopilotTag, DnsAccess];

    /// A project in which it is due.
    pub fn scene(self) -> Scene {
        let scene = Scene::empty();
        self.set_up(&mut scene.world(), &scene.prod);
        scene
    }

    /// Makes the cluster and its load balancer, or makes them anew.
    pub fn set_up(self, world: &mut World, prod: &Cluster) {
        world.add_cluster(prod);
        world.add_ingress(prod, "shop/web", 80);
        world.authorize(prod, OFFICE, "office");
        world.cluster(prod)["autopilot"]["enabled"] = (self == AutopilotTag).into();
    }

    pub fn section(self) -> &'static str {
        match self {
            Peering => "peerings",
            Grant => "backends",
            Range => "authorized_networks",
            PoolTag | AutopilotTag => "node_tags",
            DnsAccess => "control_planes",
        }
    }

    /// The keys of a target that makes it, or with `on` false of one that takes it back.
    pub fn keys(self, on: bool) -> String {
        let verb = if on { "add" } else { "remove" };
        match self {
            Peering => format!("export_custom_routes: {on}"),
            Grant if on => format!("service: shop/web, iap: {{members: [{DEV}]}}"),
            Grant => format!("service: shop/web, iap: {{remove_members: [{DEV}]}}"),
            Range => format!("{verb}: {RUNNER}"),
            PoolTag | AutopilotTag => format!("{verb}: hooks"),
            DnsAccess => format!("dns_access: {on}"),
        }
    }

    /// A config in which target `t` makes it.
    pub fn config(self) -> String {
        format!("{}: {{t: {{{}}}}}", self.section(), self.keys(true))
    }

    /// A config in which target `t` takes it back.
    pub fn opposite(self) -> String {
        format!("{}: {{t: {{{}}}}}", self.section(), self.keys(false))
    }

    /// The API that takes the write.
    pub fn api(self) -> &'static str {
        match self {
            Peering => "compute",
            Grant => "iap",
            _ => "container",
        }
    }

    pub fn holds(self, world: &mut World, prod: &Cluster) -> bool {
        match self {
            Peering => world.own_peering(prod)["exportCustomRoutes"] == true,
            Grant => world.accessors(&web(world, prod)) == [DEV],
            Range => world.authorized(prod).contains_key(RUNNER),
            PoolTag => world.pool_tags(prod, "nodes") == ["hooks"],
            AutopilotTag => {
                world.cluster(prod)["nodePoolAutoConfig"]["networkTags"]["tags"] == json!(["hooks"])
            }
            DnsAccess => world.dns_config(prod)["allowExternalTraffic"] == true,
        }
    }

    /// Somebody else makes it, or with `on` false takes it back.
    pub fn set(self, world: &mut World, prod: &Cluster, on: bool) {
        let (path, tags) = (prod.path(), if on { json!(["hooks"]) } else { json!([]) });
        match self {
            Peering => world.own_peering(prod)["exportCustomRoutes"] = on.into(),
            Grant if on => world.grant(&web(world, prod), DEV),
            Grant => drop(world.store_policy(&web(world, prod).id, json!({}))),
            Range if on => world.authorize(prod, RUNNER, ""),
            Range => {
                let office = json!({"cidrBlock": OFFICE, "displayName": "office"});
                let networks = json!({"enabled": true, "cidrBlocks": [office]});
                world.store_authorized_networks(&path, networks);
            }
            PoolTag => world.touch_pool(&path, "nodes")["config"]["tags"] = tags,
            AutopilotTag => {
                world.touch(&path)["nodePoolAutoConfig"] = json!({"networkTags": {"tags": tags}})
            }
            DnsAccess => {
                world.touch(&path);
                world.dns_config(prod)["allowExternalTraffic"] = on.into();
            }
        }
    }

    /// It holds, and the run owns up to it.
    #[track_caller]
    pub fn assert_made(self, scene: &Scene, run: &Run) {
        assert!(self.holds(&mut scene.world(), &scene.prod), "{}", run.stderr);
        assert_eq!([run.outcome("t"), run.output("changed")], ["changed", "true"]);
    }
}

/// The backend service that `shop/web:80` has now.
pub fn web(world: &World, prod: &Cluster) -> Backend {
    let name = prod.neg_name("shop/web", 80);
    let path = format!("projects/shop/global/backendServices/{name}");
    Backend { id: world.backends[&path]["id"].as_str().unwrap().to_owned(), name, path }
}

/// A section with targets `t0`, `t1` and so on.
pub fn many<T: Display>(section: &str, count: usize, keys: impl Fn(usize) -> T) -> String {
    let targets: String = (0..count).map(|n| format!("\n  t{n}: {{{}}}", keys(n))).collect();
    format!("{section}:{targets}\n")
}

/// The binary with this config, under any command that takes one.
pub fn under<'a>(scene: &'a Scene, command: &str, config: &str) -> Latch<'a> {
    match command {
        "external" => {
            scene.latch("").args(command).stdin(&json!({"config_yaml": config}).to_string())
        }
        _ => scene.latch(config).args(command),
    }
}

/// Runs the cases on every core. Each has a thread that is named after it, so a panic names it.
pub fn side_by_side<T: Debug + Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    let uses_real_binary = USES_REAL_BINARY.get();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // In real time the cases mostly wait, so they need no core each.
    let at_once = if uses_real_binary { 24 } else { cores };
    let mut cases = cases.into_iter().peekable();
    while cases.peek().is_some() {
        std::thread::scope(|scope| {
            for case in cases.by_ref().take(at_once) {
                let thread = std::thread::Builder::new().name(format!("{case:?}"));
                let run = || {
                    USES_REAL_BINARY.set(uses_real_binary);
                    test(case);
                };
                thread.spawn_scoped(scope, run).unwrap();
            }
        });
    }
}

/// Each of `left` with each of `right`.
pub fn pairs<A: Clone, B: Clone>(left: &[A], right: &[B]) -> Vec<(A, B)> {
    left.iter().flat_map(|a| right.iter().map(|b| (a.clone(), b.clone()))).collect()
}
