//! A run with all five kinds, broken at every request in turn and at random.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;
use simulator::{Backend, Cluster, Fault, Reply, World};

use crate::support::*;

const CONFIG: &str = "
peerings: {own: {export_custom_routes: true}}
backends: {web: {service: shop/web, port: 80, iap: {members: group:dev@example.com}}}
negs: {neg: {service: shop/web}}
authorized_networks: {runner: {add: {cidr: 203.0.113.7, expires_after: 1h}}}
node_tags: {hooks: {add: allow-webhooks}}";

/// Well past the number of requests in a clean run; each sweep checks that it reached the end.
const MOST_REQUESTS: usize = 60;

struct Stage {
    scene: Scene,
    backend: Backend,
    staging: Cluster,
    rival_wrote: Arc<AtomicBool>,
}

/// Somebody else changes a setting beside each of ours.
fn rival(world: &mut World, prod: &Cluster, backend: &Backend) {
    // Google would not let the rival in while one of our operations runs.
    world.settle();
    world.grant(backend, "user:rival@example.com");
    world.authorize(prod, "192.0.2.0/24", "rival");
    let tags = [world.pool_tags(prod, "nodes"), vec!["rival".to_owned()]].concat();
    world.touch_pool(&prod.path(), "nodes")["config"]["tags"] = json!(tags);
    world.add_peering(&prod.network, "rival")["importCustomRoutes"] = true.into();
}

impl Stage {
    fn new() -> Self {
        let (scene, backend) = Scene::with_web();
        let staging = scene.add_staging();
        let mut world = scene.world();
        world.add_ingress(&staging, "shop/web", 80);
        world.grant(&backend, "user:ana@example.com");
        world.authorize(&scene.prod, "198.51.100.0/24", "office");
        world.touch_pool(&scene.prod.path(), "nodes")["config"]["tags"] = json!(["egress"]);
        world.own_peering(&scene.prod)["importCustomRoutes"] = true.into();
        drop(world);
        Self { scene, backend, staging, rival_wrote: Arc::default() }
    }

    fn latch(&self) -> Latch<'_> {
        self.scene
            .latch(CONFIG)
            .without("CLOUDSDK_AUTH_ACCESS_TOKEN")
            .env("LATCH_POLL_INTERVAL", "10ms")
    }

    fn fault_at(&self, nth: usize, fault: Fault) {
        self.scene
            .world()
            .on_request(move |world, _| (world.log.len() == nth).then(|| fault.clone()));
    }

    /// Everything asked for is there, everybody else's settings are too, and staging is untouched.
    #[track_caller]
    fn assert_true(&self, run: &Run, case: &str) {
        let case = format!("{case}\n{}", run.stderr);
        assert_eq!((run.code, run.output("web_id")), (0, self.backend.id.as_str()), "{case}");
        assert_eq!(run.output("neg_name"), self.backend.name, "{case}");
        let (prod, mut world) = (&self.scene.prod, self.scene.world());
        let with_rival = |ours: &[&str], rivals: &str| {
            let mut all: Vec<String> = ours
                .iter()
                .chain(self.rival_wrote.load(Ordering::SeqCst).then_some(&rivals))
                .map(|text| text.to_string())
                .collect();
            all.sort();
            all
        };
        let mut tags = world.pool_tags(prod, "nodes");
        tags.sort();
        assert_eq!(tags, with_rival(&["egress", "allow-webhooks"], "rival"), "{case}");
        assert_eq!(
            world.accessors(&self.backend),
            with_rival(&[DEV, "user:ana@example.com"], "user:rival@example.com"),
            "{case}"
        );
        assert_eq!(
            Vec::from_iter(world.authorized(prod).into_keys()),
            with_rival(&["198.51.100.0/24", "203.0.113.7/32"], "192.0.2.0/24"),
            "{case}"
        );
        let peering = world.own_peering(prod);
        assert_eq!(
            [&peering["exportCustomRoutes"], &peering["importCustomRoutes"]],
            [true, true],
            "{case}"
        );
        assert_eq!(world.own_peering(&self.staging)["exportCustomRoutes"], false, "{case}");
        assert_eq!(world.policies.len(), 1, "{case}");
        assert!(world.writes().iter().all(|write| !write.path.contains("staging")), "{case}");
    }
}

/// Runs `case` for each request number until one lies past the end of the run.
fn sweep(case: impl Fn(&Stage, usize) + Sync) {
    let reached = |nth: &usize| {
        let stage = Stage::new();
        case(&stage, *nth);
        stage.scene.world().log.len() >= *nth
    };
    // Most of the time is spent waiting, so the lanes overlap.
    let swept: usize = std::thread::scope(|scope| {
        let lanes = [1, 2, 3].map(|first| {
            scope.spawn(move || (first..MOST_REQUESTS).step_by(3).take_while(reached).count())
        });
        lanes.map(|lane| lane.join().unwrap()).iter().sum()
    });
    assert!((25..MOST_REQUESTS - 3).contains(&swept), "{swept}");
}

fn sweep_with(fault: Fault) {
    sweep(|stage, nth| {
        stage.fault_at(nth, fault.clone());
        let latch = stage.latch().env(
            "LATCH_REQUEST_TIMEOUT",
            if matches!(fault, Fault::Stall) { "400ms" } else { "30s" },
        );
        stage.assert_true(&latch.spawn().finish(), &format!("{fault:?} at request {nth}"));
    });
}

#[test]
fn each_request_fails() {
    sweep_with(Fault::Reply(Reply::unavailable()));
}

#[test]
fn each_reply_is_lost() {
    sweep_with(Fault::LoseReply);
}

#[test]
fn each_body_is_cut_short() {
    sweep_with(Fault::CutBody);
}

#[test]
fn each_request_stalls() {
    sweep_with(Fault::Stall);
}

#[test]
fn each_request_is_refused_for_good() {
    sweep(|stage, nth| {
        stage.fault_at(nth, Fault::Reply(Reply::invalid("Refused.")));
        let run = stage.latch().spawn().finish();
        let requests = stage.scene.world().log.len();
        assert_eq!(run.code, i32::from(requests >= nth), "request {nth}\n{}", run.stderr);
        stage.scene.world().clear_hooks();
        stage.assert_true(
            &stage.latch().spawn().finish(),
            &format!("after a refusal at request {nth}"),
        );
        // The sweep ends by the length of the first run.
        stage.scene.world().log.truncate(requests);
    });
}

#[test]
fn a_rival_writes_before_each_request() {
    sweep(|stage, nth| {
        let (prod, backend, wrote) =
            (stage.scene.prod.clone(), stage.backend.clone(), stage.rival_wrote.clone());
        stage.scene.world().before(nth, "", move |world| {
            rival(world, &prod, &backend);
            wrote.store(true, Ordering::SeqCst);
        });
        stage.assert_true(&stage.latch().spawn().finish(), &format!("a rival at request {nth}"));
    });
}

#[test]
fn a_run_after_a_kill_at_each_request_finishes_the_job() {
    sweep(|stage, nth| {
        let scene = &stage.scene;
        scene.write(
            "latch-outputs.json",
            r#"{"status": "succeeded", "outputs": {"web_id": "stale"}}"#,
        );
        scene.write("latch-outputs.env", "export WEB_ID='stale'");
        stage.fault_at(nth, Fault::StallReply);
        let mut running = stage.latch().spawn();
        eventually("that request", || {
            scene.world().log.get(nth - 1).is_some_and(|exchange| exchange.status.is_some())
                || running.has_ended()
        });
        if running.has_ended() {
            return stage.assert_true(&running.finish(), "no kill");
        }
        running.signal("KILL");
        assert_eq!(
            running.finish().json,
            json!({"schema": 1, "status": "interrupted", "outputs": {}, "targets": {}})
        );
        assert_eq!(scene.read("latch-outputs.env"), "");
        stage.assert_true(
            &stage.latch().spawn().finish(),
            &format!("after a kill at request {nth}"),
        );
    });
}

#[test]
fn a_third_of_the_replies_fail() {
    let runs = std::env::var("FAULT_RUNS").map_or(36, |runs| runs.parse().unwrap());
    for seed in 0..runs {
        let stage = Stage::new();
        let mut random = fastrand::Rng::with_seed(seed);
        {
            let quirks = &mut stage.scene.world().quirks;
            quirks.operation_time = Duration::from_millis(random.u64(0..30));
            [quirks.effect_before_done, quirks.wait_returns_early, quirks.busy_in_operation] =
                [(); 3].map(|()| random.bool());
        }
        stage.scene.world().on_request(move |_, _| match random.u8(0..12) {
            0 => Some(Fault::Reply(Reply::unavailable())),
            1 => {
                Some(Fault::Reply(Reply::compute(403, "rateLimitExceeded", "Rate Limit Exceeded")))
            }
            2 => Some(Fault::LoseReply),
            3 => Some(Fault::CutBody),
            _ => None,
        });
        stage.assert_true(
            &stage.latch().env("LATCH_POLL_INTERVAL", "2ms").spawn().finish(),
            &format!("seed {seed}"),
        );
    }
}
