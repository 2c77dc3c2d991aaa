//! Whole runs for the faults to break: every write, a revocation, and every wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use simulator::{Backend, Cluster, World};

use crate::support::admission::*;
use crate::support::conditions::{Condition, unmet};
use crate::support::*;

pub trait Job {
    fn new() -> Self;
    fn scene(&self) -> &Scene;
    fn config(&self) -> &str;
    /// It exited 0, and had every right to.
    fn assert_true(&self, run: &Run);

    fn latch(&self) -> Latch<'_> {
        self.scene().latch(self.config()).without("CLOUDSDK_AUTH_ACCESS_TOKEN")
    }

    #[track_caller]
    fn succeeds(&self) {
        self.assert_true(&self.latch().exits(0));
    }
}

pub struct Settings {
    pub scene: Scene,
    backend: Backend,
    staging: Cluster,
    rival_wrote: Arc<AtomicBool>,
}

impl Settings {
    /// Somebody else changes a setting beside each of ours.
    pub fn rival(&self) -> impl FnOnce(&mut World) + Send + 'static {
        let (prod, backend) = (self.scene.prod.clone(), self.backend.clone());
        let wrote = self.rival_wrote.clone();
        move |world| {
            // Google would not let the rival in while one of our operations runs.
            world.settle();
            world.grant(&backend, "user:rival@example.com");
            world.authorize(&prod, "192.0.2.0/24", "rival");
            let tags = [world.pool_tags(&prod, "nodes"), vec!["rival".to_owned()]].concat();
            world.touch_pool(&prod.path(), "nodes")["config"]["tags"] = json!(tags);
            world.add_peering(&prod.network, "rival")["importCustomRoutes"] = true.into();
            world.touch(&prod.path());
            world.dns_config(&prod)["enableK8sTokensViaDns"] = true.into();
            wrote.store(true, Ordering::SeqCst);
        }
    }
}

impl Job for Settings {
    fn new() -> Self {
        let (scene, backend) = Scene::with_web();
        let staging = scene.add_staging();
        let mut world = scene.world();
        world.add_ingress(&staging, "shop/web", 80);
        world.grant(&backend, "user:ana@example.com");
        world.authorize(&scene.prod, OFFICE, "office");
        world.touch_pool(&scene.prod.path(), "nodes")["config"]["tags"] = json!(["egress"]);
        world.own_peering(&scene.prod)["importCustomRoutes"] = true.into();
        world.dns_config(&scene.prod)["enableK8sCertsViaDns"] = true.into();
        drop(world);
        Self { scene, backend, staging, rival_wrote: Arc::default() }
    }

    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn config(&self) -> &str {
        "
peerings: {own: {export_custom_routes: true}}
backends: {web: {service: shop/web, port: 80, iap: {members: group:dev@example.com}}}
negs: {neg: {service: shop/web}}
authorized_networks: {runner: {add: {cidr: 203.0.113.7, expires_after: 1h}}}
node_tags: {hooks: {add: allow-webhooks}}
control_planes: {api: {dns_access: true, global_access: true}}"
    }

    /// Everything asked for is there, everybody else's settings are too, and staging is untouched.
    fn assert_true(&self, run: &Run) {
        let log = &run.stderr;
        assert_eq!((run.code, run.output("web_id")), (0, self.backend.id.as_str()), "{log}");
        assert_eq!(run.output("neg_name"), self.backend.name, "{log}");
        let (prod, mut world) = (&self.scene.prod, self.scene.world());
        let rival_wrote = self.rival_wrote.load(Ordering::SeqCst);
        let assert_holds = |mut stored: Vec<String>, ours: [&str; 2], rivals: &str| {
            let mut expected = ours.to_vec();
            expected.extend(rival_wrote.then_some(rivals));
            expected.sort();
            stored.sort();
            assert_eq!(stored, expected, "{log}");
        };
        assert_holds(world.pool_tags(prod, "nodes"), ["egress", "allow-webhooks"], "rival");
        let members = world.accessors(&self.backend);
        assert_holds(members, [DEV, "user:ana@example.com"], "user:rival@example.com");
        let ranges = world.authorized(prod).into_keys().collect();
        assert_holds(ranges, [OFFICE, RUNNER], "192.0.2.0/24");

        let peering = world.own_peering(prod);
        assert_eq!(peering["exportCustomRoutes"], true, "{log}");
        assert_eq!(peering["importCustomRoutes"], true, "{log}");
        assert_eq!(world.ip_config(prod)["globalAccess"], true, "{log}");
        assert_eq!(world.dns_config(prod)["allowExternalTraffic"], true, "{log}");
        assert_eq!(world.dns_config(prod)["enableK8sCertsViaDns"], true, "{log}");
        assert_eq!(world.dns_config(prod)["enableK8sTokensViaDns"] == true, rival_wrote, "{log}");

        assert_eq!(world.own_peering(&self.staging)["exportCustomRoutes"], false, "{log}");
        assert_eq!(world.policies.len(), 1, "{log}");
        assert!(world.writes().iter().all(|write| !write.path.contains("staging")), "{log}");
    }
}

/// A leaver is admitted to two apps, by three bindings on each.
pub struct Leaver {
    pub scene: Scene,
    backends: [Backend; 2],
    rival_wrote: Arc<AtomicBool>,
}

impl Leaver {
    /// Somebody else adds a member and a binding to each policy.
    pub fn rival(&self) -> impl FnOnce(&mut World) + Send + 'static {
        let (backends, wrote) = (self.backends.clone(), self.rival_wrote.clone());
        move |world| {
            for backend in &backends {
                world.grant(backend, BO);
                world.bind(&backend.id, conditional(PASS, &[BO], "rival", "true"));
            }
            wrote.store(true, Ordering::SeqCst);
        }
    }
}

impl Job for Leaver {
    fn new() -> Self {
        let (scene, web) = web_with(&[]);
        let mut world = scene.world();
        let backends = [web, world.add_gateway(&scene.prod, "shop/api", 80, Some("europe-west1"))];
        for backend in &backends {
            world.bind(&backend.id, binding(ACCESSOR, &[DEV, ANA]));
            world.bind(&backend.id, conditional(ACCESSOR, &[DELETED_ANA], "nights", "true"));
            world.bind(&backend.id, binding(PASS, &[ANA]));
            world.bind(&backend.id, binding(AUDIT, &[ANA]));
        }
        drop(world);
        Self { scene, backends, rival_wrote: Arc::default() }
    }

    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn config(&self) -> &str {
        "backends: {leaver: {service: '*/*', iap: {remove_members: [user:ana@example.com]}}}"
    }

    /// She keeps only the role that admits nobody, and the rival's grants are there.
    fn assert_true(&self, run: &Run) {
        assert_eq!(run.code, 0, "{}", run.stderr);
        assert!(!run.stderr.contains("not checked"), "{}", run.stderr);
        let mut expected = vec![binding(ACCESSOR, &[DEV]), binding(AUDIT, &[ANA])];
        if self.rival_wrote.load(Ordering::SeqCst) {
            expected.extend([binding(ACCESSOR, &[BO]), conditional(PASS, &[BO], "rival", "true")]);
        }
        self.backends.iter().for_each(|backend| assert_policy(&self.scene, backend, &expected));
    }
}

/// Every condition is met from the start.
pub struct Waits {
    pub scene: Scene,
    config: String,
}

impl Waits {
    pub fn unmet() -> Self {
        let (scene, config) = unmet(&Condition::ALL);
        Self { scene, config }
    }
}

impl Job for Waits {
    fn new() -> Self {
        let job = Self::unmet();
        for condition in Condition::ALL {
            condition.meet(&mut job.scene.world(), &job.scene.prod);
        }
        job
    }

    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn config(&self) -> &str {
        &self.config
    }

    fn assert_true(&self, run: &Run) {
        assert_eq!(run.code, 0, "{}", run.stderr);
        Condition::ALL.iter().for_each(|condition| condition.assert_met(&self.scene, run));
        self.scene.assert_writes(0);
    }
}
