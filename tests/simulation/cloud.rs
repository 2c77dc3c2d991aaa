//! Builds a case's project in the simulator, changes it as events say, and reads its true state.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};
use simulator::{Authority, Fault, FrontEnd, Negs, Part, Style, World};

use crate::case::*;
use crate::facts::{facts_of_cluster, grants_in, set_grant, set_on_cluster};
use crate::state::{LiveApp, State};
use crate::support::Scene;
use crate::support::admission::add_hierarchy;

static AUTHORITY: LazyLock<Authority> = LazyLock::new(Authority::generate);

/// Which of the simulator's resources belong to which cluster and app of the case.
pub struct Cloud {
    project: Project,
    /// The address of each control plane that takes connections.
    control_planes: BTreeMap<Name, String>,
    built: BTreeMap<usize, BuiltApp>,
}

struct BuiltApp {
    backend: Option<simulator::Backend>,
    front_end: Option<FrontEnd>,
    /// The parts that it has not given up yet, in the order in which they are deleted.
    parts: Vec<Part>,
}

impl Cloud {
    pub fn build(scene: &Scene, project: &Project) -> Self {
        let mut control_planes = BTreeMap::new();
        for cluster in &project.clusters {
            if cluster.control_plane != ControlPlane::HangsUp {
                let port =
                    scene.simulator.serve_kubernetes(&in_simulator(cluster.name), &AUTHORITY);
                control_planes.insert(cluster.name, format!("127.0.0.1:{port}"));
            }
        }
        let mut cloud = Self { project: project.clone(), control_planes, built: BTreeMap::new() };

        add_hierarchy(scene);
        let world = &mut *scene.world();
        world.add_role(DISABLED, &["iap.webServiceVersions.accessViaIAP"])["stage"] =
            "DISABLED".into();
        world.quirks.foreign_members.insert(OUTSIDER.to_owned());
        for quirk in &project.quirks {
            match quirk {
                Quirk::SmallPages => world.quirks.page_size = Some(7),
                Quirk::NegSizes(size) => world.quirks.neg_size = *size,
                Quirk::EffectBeforeDone => world.quirks.effect_before_done = true,
                Quirk::WaitReturnsEarly => world.quirks.wait_returns_early = true,
                Quirk::BusyInOperation => world.quirks.busy_in_operation = true,
            }
        }

        // A deleted cluster comes first, since a live one takes its name.
        let mut clusters = project.clusters.clone();
        clusters.sort_by_key(|cluster| !cluster.is_deleted());
        for cluster in clusters.iter().filter(|cluster| cluster.presence != Presence::NotYet) {
            if cluster.presence == Presence::DeletedLongAgo {
                world.quirks.clock_offset_seconds = -86_400;
            }
            cloud.create_cluster(world, cluster.name);
            for app in project.apps.iter().filter(|app| app.cluster == cluster.name && !app.is_late)
            {
                cloud.create_app(world, app.number);
            }
            if cluster.is_deleted() {
                world.remove_cluster(&in_simulator(cluster.name));
            }
            world.quirks.clock_offset_seconds = 0;
        }
        for fact in project.facts.iter().filter(|it| matches!(it.resource, Resource::Above(_))) {
            cloud.set(world, fact, true);
        }
        cloud.silence_control_planes(world);
        cloud
    }

    /// Makes the silent control planes stall every request.
    pub fn silence_control_planes(&self, world: &mut World) {
        for cluster in &self.project.clusters {
            if cluster.control_plane == ControlPlane::Silent {
                let address = self.control_planes[cluster.name].clone();
                world.on_request(move |_, request| {
                    (request.header("host") == address).then_some(Fault::Stall)
                });
            }
        }
    }

    fn cluster(&self, name: Name) -> Option<Cluster> {
        self.project.clusters.iter().find(|cluster| cluster.name == name).copied()
    }

    fn exists(&self, world: &World, name: Name) -> bool {
        name != FORMER_PROD && world.clusters.contains_key(&in_simulator(name).path())
    }

    fn app(&self, number: usize) -> Option<App> {
        self.project.apps.iter().find(|app| app.number == number).copied()
    }

    /// The app's backend service, if it exists and has a policy.
    pub fn backend(&self, world: &World, number: usize) -> Option<simulator::Backend> {
        let backend = self.built.get(&number)?.backend.clone()?;
        world.backends.contains_key(&backend.path).then_some(backend)
    }

    /// An event about something that does not exist does nothing, so a case can lose any part.
    pub fn apply(&mut self, world: &mut World, event: &Event) {
        // Google lets no rival write to a cluster or a network while an operation runs there.
        let is_busy = world.operations.values().any(|operation| operation["status"] != "DONE");
        match event {
            Event::CreateCluster(name) => self.create_cluster(world, name),
            Event::CreateApp(number) => self.create_app(world, *number),
            Event::RepairApp(number) => self.repair_app(world, *number),
            Event::TurnIapOff(number) => self.switch_iap(world, *number, false),
            Event::ReplaceApp(number) => self.replace_app(world, *number),
            Event::DeleteApp { app, .. } => self.drain_app(world, *app),
            Event::RivalAdds(fact) | Event::RivalRemoves(fact) => {
                if !is_busy || matches!(fact.setting, Setting::Grant(_)) {
                    self.set(world, fact, matches!(event, Event::RivalAdds(_)));
                }
            }
            Event::RivalOperations(name) => {
                if self.exists(world, name) {
                    world.run_rivals(&in_simulator(name), 2, Duration::from_secs(5));
                }
            }
        }
    }

    fn create_cluster(&mut self, world: &mut World, name: Name) {
        let Some(wanted) = self.cluster(name) else { return };
        if self.exists(world, name) {
            return;
        }
        let mut cluster = in_simulator(name);
        if !wanted.has_peering {
            cluster.peering = None;
        }
        world.add_cluster(&cluster);
        if matches!(wanted.pools, Pools::Two | Pools::Unlisted) {
            world.add_pool(&cluster, "system");
        }
        match wanted.pools {
            Pools::Unlisted => world.remove_pool(&cluster, "nodes"),
            Pools::Hidden => world.hide_pools(&cluster),
            Pools::One | Pools::Two => {}
        }
        if wanted.presence == Presence::Stopping {
            world.cluster(&cluster)["status"] = "STOPPING".into();
        }
        if let Some(address) = self.control_planes.get(name) {
            world.set_control_plane(&cluster, address, &AUTHORITY.pem);
        }
        for fact in &self.project.facts {
            let belongs_here = match &fact.resource {
                Resource::Cluster(of) | Resource::Pool(of, _) | Resource::Peering(of) => {
                    *of == name
                }
                Resource::Policy(_) | Resource::Above(_) => false,
            };
            if belongs_here {
                self.set(world, fact, true);
            }
        }
    }

    fn create_app(&mut self, world: &mut World, number: usize) {
        let Some(app) = self.app(number) else { return };
        let cluster = in_simulator(app.cluster);
        if self.built.contains_key(&number) || !world.clusters.contains_key(&cluster.path()) {
            return;
        }
        let built = add_load_balancer(world, &app);
        self.built.insert(number, built);
        self.update_service(world, &app);
        match app.flaw {
            Some(Flaw::IapIsOff) => self.switch_iap(world, number, false),
            Some(Flaw::NoPods) => self.drain_app(world, number),
            _ => {}
        }
        if !matches!(app.flaw, Some(Flaw::NotServing | Flaw::NoPods)) {
            self.serve(world, &app);
        }
        for fact in self.project.facts.iter().filter(|it| it.resource == Resource::Policy(number)) {
            self.set(world, fact, true);
        }
    }

    /// Gives the app a healthy endpoint, an address and a certificate.
    fn serve(&mut self, world: &mut World, app: &App) {
        let Some(backend) = self.backend(world, app.number) else { return };
        world.set_health(&backend, 2, 3);
        let built = self.built.get_mut(&app.number).expect("an app with a backend service");
        if built.front_end.is_none() {
            let host = format!("app{}.example.com", app.number);
            let address = format!("198.51.100.{}", 10 + app.number);
            let front_end = world.add_front_end(&backend, Style::Ingress, &host, &address);
            let certificate = world.add_managed_certificate(&front_end, &[&host]);
            world.set_certificate(&certificate, "ACTIVE", "ACTIVE");
            built.front_end = Some(front_end);
        }
    }

    fn repair_app(&mut self, world: &mut World, number: usize) {
        let Some(app) = self.app(number) else { return };
        if self.backend(world, number).is_none() {
            return;
        }
        self.switch_iap(world, number, true);
        for part in &self.built[&number].parts {
            if let Some(machines) = world.machines.get_mut(&part.path) {
                let zone = part.path.split('/').nth(3).expect("a zonal group");
                let stem = in_simulator(app.cluster).node_stem("nodes", zone);
                *machines = vec![format!("{stem}-x7k2")];
            }
            if let Some(neg) = world.negs.get_mut(&part.path) {
                neg["size"] = 1.into();
            }
        }
        self.serve(world, &app);
    }

    fn switch_iap(&self, world: &mut World, number: usize, is_on: bool) {
        if let Some(backend) = self.backend(world, number) {
            world.backend(&backend)["iap"]["enabled"] = is_on.into();
        }
    }

    fn replace_app(&mut self, world: &mut World, number: usize) {
        let Some(old) = self.backend(world, number) else { return };
        let mut resource = world.backend(&old).clone();
        let health = world.health.get(&old.path).cloned();
        world.remove_backend(&old);
        let region = old.path.split("/regions/").nth(1).and_then(|rest| rest.split('/').next());
        let new = world.add_backend("shop", region, &old.name, &[]);
        for field in ["id", "creationTimestamp"] {
            resource[field] = world.backend(&new)[field].clone();
        }
        *world.backend(&new) = resource;
        world.health.extend(health.map(|health| (new.path.clone(), health)));
        self.built.get_mut(&number).expect("an app with a backend service").backend = Some(new);
    }

    fn is_used_by_another_app(&self, number: usize, part: &Part) -> bool {
        let mut others = self.built.iter().filter(|(other, _)| **other != number);
        others.any(|(_, other)| other.parts.iter().any(|used| used.path == part.path))
    }

    fn drain_app(&self, world: &mut World, number: usize) {
        let Some(built) = self.built.get(&number) else { return };
        for part in built.parts.iter().filter(|part| !self.is_used_by_another_app(number, part)) {
            if world.negs.contains_key(&part.path) {
                world.drain(&Negs { name: String::new(), paths: vec![part.path.clone()] });
            } else if let Some(machines) = world.machines.get_mut(&part.path) {
                machines.clear();
            }
        }
        if let Some(backend) = &built.backend {
            world.health.remove(&backend.path);
        }
    }

    /// Returns false once the app has no part left.
    pub fn delete_next_part(&mut self, world: &mut World, number: usize) -> bool {
        let Some(built) = self.built.get_mut(&number).filter(|built| !built.parts.is_empty())
        else {
            return false;
        };
        if let Some(front_end) = built.front_end.take() {
            world.remove_front_end(&front_end);
        }
        let part = built.parts.remove(0);
        if !self.is_used_by_another_app(number, &part) {
            world.delete(&part.path);
        }
        self.update_service(world, &self.app(number).expect("an app that was built"));
        true
    }

    /// Makes the Kubernetes Service agree with the load balancers that it has now.
    fn update_service(&self, world: &mut World, changed: &App) {
        let cluster = in_simulator(changed.cluster);
        let apps: Vec<&App> = (self.project.apps.iter())
            .filter(|app| (app.cluster, app.service) == (changed.cluster, changed.service))
            .filter(|app| self.built.get(&app.number).is_some_and(|built| !built.parts.is_empty()))
            .collect();
        if apps.is_empty() || changed.sort == Sort::HandMade {
            return world.remove_object(&cluster, "services", changed.service);
        }
        let custom = apps.iter().find(|app| app.sort == Sort::CustomNeg);
        let neg = custom.map(|app| custom_name(app));
        let service = world.add_service(&cluster, changed.service, neg.as_deref());
        let ports = service["spec"]["ports"].as_array_mut().expect("a Service's ports");
        ports[0]["nodePort"] = node_port(changed).into();
        if apps.iter().any(|app| app.port == 443) {
            ports.push(json!({"name": "https", "port": 443, "targetPort": 8443}));
        }
    }

    /// Makes a fact hold or not, as somebody else would.
    fn set(&self, world: &mut World, fact: &Fact, holds: bool) {
        match (&fact.resource, &fact.setting) {
            (Resource::Policy(number), Setting::Grant(grant)) => {
                if let Some(backend) = self.backend(world, *number) {
                    set_grant(world, &backend.id, grant, holds);
                }
            }
            (Resource::Above(level), Setting::Grant(grant)) => {
                set_grant(world, level, grant, holds)
            }
            (Resource::Cluster(name) | Resource::Pool(name, _) | Resource::Peering(name), _) => {
                if let Some(cluster) = self.cluster(name).filter(|_| self.exists(world, name)) {
                    set_on_cluster(world, &cluster, fact, holds);
                }
            }
            _ => unreachable!("a policy has only grants: {fact}"),
        }
    }

    pub fn observe(&self, world: &World) -> State {
        let mut clusters = self.project.clusters.clone();
        clusters.retain(|cluster| self.exists(world, cluster.name));
        let apps = Vec::from_iter(self.built.keys().filter_map(|app| self.live_app(world, *app)));

        let mut facts = BTreeSet::new();
        for cluster in &clusters {
            facts.extend(facts_of_cluster(world, cluster));
        }
        for (key, policy) in &world.policies {
            let owner = apps.iter().find(|app| app.backend_id.as_ref() == Some(key));
            let resource = owner.map_or_else(|| Resource::Above(key.clone()), LiveApp::policy);
            facts.extend(grants_in(policy).map(|grant| resource.with(Setting::Grant(grant))));
        }
        State { clusters, apps, facts }
    }

    fn live_app(&self, world: &World, number: usize) -> Option<LiveApp> {
        let (app, built) = (self.app(number)?, &self.built[&number]);
        if built.parts.is_empty() {
            return None;
        }
        let backend = self.backend(world, number);
        let resource = backend.as_ref().map_or(&Value::Null, |it| &world.backends[&it.path]);
        let groups = built.parts.iter().filter_map(|part| world.machines.get(&part.path));
        let groups = Vec::from_iter(groups);
        let is_on_nodes = matches!(app.sort, Sort::TargetPool | Sort::HandMade);
        let health = backend.as_ref().and_then(|backend| world.health.get(&backend.path));
        let neg = built.parts.iter().find(|part| world.negs.contains_key(&part.path));
        Some(LiveApp {
            origin: app,
            number,
            cluster: self.cluster(app.cluster)?,
            service: app.service,
            port: app.port,
            sort: app.sort,
            names_its_port: app.flaw == Some(Flaw::NamesItsPort),
            neg_name: neg.map(|neg| neg.name().to_owned()),
            has_own_parts: built.parts.iter().any(|part| !part.is_shared),
            has_pods: is_on_nodes || groups.iter().any(|machines| !machines.is_empty()),
            is_iap_on: resource["iap"]["enabled"] == true,
            is_healthy: health.is_some_and(|health| *health != json!({})),
            has_front_end: built.front_end.is_some(),
            backend_id: backend.map(|backend| backend.id),
        })
    }
}

/// The name that the app's backend service has, or will have.
pub fn backend_name(project: &Project, number: usize) -> String {
    let Some(app) = project.apps.iter().find(|app| app.number == number) else {
        return format!("absent-{number}");
    };
    let mut world = World::default();
    world.add_cluster(&in_simulator(app.cluster));
    add_load_balancer(&mut world, app).backend.expect("an app with a policy").name
}

fn custom_name(app: &App) -> String {
    format!("custom-{}", app.number)
}

/// Each Service has its own. The sum of its name's bytes is distinct enough for the names in use.
fn node_port(app: &App) -> u16 {
    30_000 + app.service.bytes().map(u16::from).sum::<u16>()
}

fn add_load_balancer(world: &mut World, app: &App) -> BuiltApp {
    let (cluster, service, port) = (&in_simulator(app.cluster), app.service, app.port);
    let own = |path: &String| Part { path: path.clone(), is_shared: false };
    let shared = |path: String| Part { path, is_shared: true };
    let without_policy = |parts| BuiltApp { backend: None, front_end: None, parts };
    let negs = cluster.negs(service, port);
    let mut groups = Vec::from_iter(negs.paths.iter().map(own));

    let backend = match app.sort {
        Sort::Ingress => world.add_ingress(cluster, service, port),
        Sort::Gateway => world.add_gateway(cluster, service, port, None),
        Sort::RegionalGateway => world.add_gateway(cluster, service, port, Some(&cluster.region())),
        Sort::InstanceGroups => {
            groups = world.add_instance_groups(cluster).into_iter().map(shared).collect();
            let rule = format!("k8s-fw-l7--{}", cluster.controller_id());
            groups.push(shared(world.add_firewall(cluster, &rule, "GCE L7 firewall rule")));
            world.add_node_port_ingress(cluster, service, "80", node_port(app))
        }
        Sort::NoGroups => {
            groups.clear();
            let backend = world.add_backend("shop", None, &negs.name, &[]);
            world.describe_as_ingress(&backend, service, "80");
            backend
        }
        Sort::Undescribed => {
            let backend = world.add_gateway(cluster, service, port, None);
            world.edit_negs(&negs, "description", "".into());
            backend
        }
        Sort::CustomNeg => {
            let negs = world.add_named_negs(cluster, service, port, &custom_name(app));
            world.edit_negs(&negs, "description", "".into());
            groups = negs.paths.iter().map(own).collect();
            world.add_backend("shop", None, &negs.name, &negs.paths)
        }
        Sort::HandMade => {
            groups.clear();
            let pool_group = |zone: &String| {
                let stem = cluster.node_stem("nodes", zone);
                format!("projects/shop/zones/{zone}/instanceGroups/{stem}-grp")
            };
            let pool_groups = Vec::from_iter(cluster.zones().iter().map(pool_group));
            world.add_backend("shop", None, &custom_name(app), &pool_groups)
        }
        Sort::Mesh => {
            world.add_negs(cluster, service, port);
            let backend = world.add_mesh_backend(cluster, &negs);
            return without_policy([vec![own(&backend.path)], groups].concat());
        }
        Sort::TargetPool => {
            return without_policy(world.add_target_pool_balancer(cluster, service));
        }
        Sort::PassthroughOnNegs => {
            return without_policy(world.add_internal_balancer(cluster, service));
        }
        Sort::PassthroughOnGroups => {
            let backend = world.add_instance_group_passthrough(cluster, service);
            groups = world.add_instance_groups(cluster).into_iter().map(shared).collect();
            return without_policy([vec![own(&backend.path)], groups].concat());
        }
    };
    if app.flaw == Some(Flaw::NamesItsPort) {
        world.describe_as_ingress(&backend, service, "http");
    }
    let parts = [vec![own(&backend.path)], groups].concat();
    BuiltApp { backend: Some(backend), front_end: None, parts }
}
