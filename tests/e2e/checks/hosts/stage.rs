//! The project that the examples are written for, and what they may be asked to have done to it.

use simulator::{Backend, Route, Server, Site};

use crate::support::*;
use crate::tools::{eventually, stand_in};

/// The public address of the runner or the build.
pub const ADDRESS: &str = "203.0.113.7";
const POOL_PEERING: &str = "servicenetworking-googleapis-com";
const PUBLIC_ROUTES: &str = "exportSubnetRoutesWithPublicIp";

/// A step's environment before the host adds to it. Nothing in it can leave this machine.
pub fn on_a_host(scene: &Scene) -> Latch<'_> {
    let latch = scene.bare().without("CLOUDSDK_AUTH_ACCESS_TOKEN").fenced();
    latch.env("no_proxy", "127.0.0.1,localhost").env("SSL_CERT_FILE", &scene.public_roots())
}

/// The examples' own deadlines are too long to wait for.
pub fn finish(mut step: Running) -> Run {
    eventually("the end of a step", || step.has_ended());
    step.finish()
}

pub struct Stage {
    pub scene: Scene,
    /// The backend services of `ci/jenkins` on the two clusters.
    pub prod: Backend,
    pub staging: Backend,
}

impl Stage {
    /// Everything that the examples name, and stand-ins for the programs that their scripts call.
    pub fn new() -> Self {
        let (scene, prod) = Scene::with_jenkins();
        let cluster = scene.add_staging();
        let staging = scene.world().add_ingress(&cluster, "ci/jenkins", 8080);
        scene.world().add_peering(&scene.prod.network, POOL_PEERING);
        scene.world().add_negs(&scene.prod, "shop/api", 80);
        scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
        stand_in(&scene, "curl", "exit 1");
        for program in ["kubectl", "gcloud"] {
            stand_in(&scene, program, "echo \"$@\" >> calls");
        }
        Self { scene, prod, staging }
    }

    /// One of the repository's files, with the site's address in the simulator in place of `url`.
    pub fn read_with_site(&self, file: &str, url: &str, site: &Site) -> String {
        assert!(read(file).contains(url), "{file} has no {url}");
        read(file).replace(url, &self.scene.simulator.serve_app(&site.backend_path()).url)
    }

    /// `latch.yaml`, and what it waits for.
    pub fn add_example_config(&self) {
        self.serve_control_plane();
        let mut site = Site::new(&self.scene.prod, "ci/jenkins", 8080);
        site.host = "jenkins.example.com".into();
        let later = simulator::Stage::ALL.into_iter();
        for stage in later.filter(|stage| *stage > simulator::Stage::BackendService) {
            self.scene.world().advance(&site, stage);
        }
        let url = format!("https://{}/", site.host);
        self.scene.write("latch.yaml", self.read_with_site("examples/latch.yaml", &url, &site));
    }

    /// From now on prod's endpoints answer whomever its settings admit.
    pub fn serve_control_plane(&self) {
        self.scene.simulator.serve_endpoints(&self.scene.prod);
    }

    /// Leaves only prod's private endpoint, at the far end of the pool's VPN.
    pub fn move_to_a_private_pool(&self) {
        self.serve_control_plane();
        let mut world = self.scene.world();
        world.make_private_only(&self.scene.prod);
        let office = serde_json::json!([{"cidrBlock": "10.1.0.0/16", "displayName": "office"}]);
        let mut networks = world.ip_config(&self.scene.prod)["authorizedNetworksConfig"].clone();
        networks["cidrBlocks"] = office;
        networks["privateEndpointEnforcementEnabled"] = true.into();
        world.store_authorized_networks(&self.scene.prod.path(), networks);
        world.peering(&self.scene.prod.network, POOL_PEERING)[PUBLIC_ROUTES] = true.into();
        world.runner.route = Route::ExportedRoutes;
    }

    /// Makes prod a Private Service Connect cluster.
    pub fn remove_the_peering(&mut self) {
        self.scene.prod.peering = None;
        let mut world = self.scene.world();
        world.networks.clear();
        world.add_cluster(&self.scene.prod);
        world.add_peering(&self.scene.prod.network, POOL_PEERING);
    }

    pub fn break_the_deployment(&self) {
        stand_in(&self.scene, "kubectl", "exit 1");
    }

    pub fn is_open(&self) -> bool {
        self.scene.world().authorized(&self.scene.prod).contains_key(&format!("{ADDRESS}/32"))
    }

    #[track_caller]
    pub fn assert_granted_and_audience_passed_on(&self) {
        self.scene.assert_granted_only(&[&self.prod]);
        let audience = format!("/projects/100200300400/global/backendServices/{}", self.prod.id);
        assert!(self.scene.read("calls").contains(&format!("IAP_AUDIENCE={audience}")));
    }

    #[track_caller]
    pub fn assert_opened_and_closed(&self) {
        let mut world = self.scene.world();
        assert!(world.writes()[0].body.contains(ADDRESS));
        assert_eq!(Vec::from_iter(world.authorized(&self.scene.prod).into_values()), ["office"]);
    }

    /// The Kubernetes API itself had the request. The smallest role gets its refusal for an answer.
    #[track_caller]
    pub fn assert_answered_by(&self, endpoint: Server) {
        let world = self.scene.world();
        let read = ("shop".to_owned(), "container.namespaces.get".to_owned());
        let may_read = world.granted.as_ref().is_none_or(|granted| granted.contains(&read));
        let status = Some(if may_read { 200 } else { 403 });
        assert!(world.checked.contains(&read));
        assert!(world.log.iter().any(|one| one.server == endpoint && one.status == status));
    }

    /// The app's last three answers were IAP's challenge, and it was never sent a token.
    #[track_caller]
    pub fn assert_challenged(&self) {
        let world = self.scene.world();
        let visits = Vec::from_iter(world.log.iter().filter(|one| one.server == Server::App));
        let last = Vec::from_iter(visits.iter().rev().take(3).map(|visit| visit.status));
        assert!(last == [Some(302); 3] || last == [Some(401); 3], "{last:?}");
        assert!(visits.iter().all(|visit| visit.request.bearer().is_empty()));
    }

    /// Every peering that prod has, and the pool's, is set as Google's guide to pools sets it.
    #[track_caller]
    pub fn assert_pool_admitted(&self) {
        let (mut world, prod) = (self.scene.world(), &self.scene.prod);
        for name in prod.peering.as_deref().into_iter().chain([POOL_PEERING]) {
            let peering = world.peering(&prod.network, name);
            assert_eq!([&peering["exportCustomRoutes"], &peering[PUBLIC_ROUTES]], [true, false]);
        }
        assert_eq!(Vec::from_iter(world.authorized(prod).into_values()), ["office", "build-pool"]);
    }

    #[track_caller]
    pub fn assert_both_peerings_export(&self) {
        let (mut world, prod) = (self.scene.world(), &self.scene.prod);
        assert_eq!(world.own_peering(prod)["exportCustomRoutes"], true);
        assert_eq!(world.peering(&prod.network, POOL_PEERING)["exportCustomRoutes"], true);
    }

    /// `run` must fail and write nothing while the cloud differs from `latch.yaml`, then pass.
    #[track_caller]
    pub fn assert_detects_drift(&self, run: impl Fn() -> bool) {
        self.add_example_config();
        assert!(!run());
        assert!(self.scene.read("latch-outputs.json").contains("changes_pending"));
        self.scene.assert_writes(0);
        let read_only = self.scene.world().granted.take();
        on_a_host(&self.scene).exits(0);
        self.scene.world().granted = read_only;
        assert!(run());
    }

    /// `run` must go on to prod when staging fails, and say that it failed; then do both.
    #[track_caller]
    pub fn assert_covers_the_fleet(&self, run: impl Fn() -> bool) {
        let refusal = simulator::Fault::Reply(simulator::Reply::invalid("Refused for the test."));
        self.scene.world().fault(&format!("{}:getIamPolicy", self.staging.id), 1, refusal);
        assert!(!run());
        self.scene.assert_granted_only(&[&self.prod]);
        assert!(run());
        self.scene.assert_granted_only(&[&self.prod, &self.staging]);
    }
}
