//! The release binary beside gcloud and jq, on one simulator. Times are only printed; counts of
//! requests and round trips, and memory, are held to their targets.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use simulator::{Fault, RateLimit, Reply};

use crate::gcloud;
use crate::support::*;
use crate::tools::*;

/// The main job as pipelines write it, but with no sleeps, no proof and no read-back.
const SCRIPT: &str = r#"
cluster=$(gcloud container clusters describe prod --location europe-west1 --format json)
gcloud compute networks peerings update "$(jq -r .privateClusterConfig.peeringName <<<"$cluster")" \
  --network "$(jq -r .network <<<"$cluster")" --export-custom-routes >/dev/null
backend=$(gcloud compute backend-services list --format json |
  jq -r '.[] | select(.description | fromjson | ."kubernetes.io/service-name" == "ci/jenkins")
    | .name')
gcloud iap web add-iam-policy-binding --resource-type backend-services --service "$backend" \
  --member group:dev@example.com --role roles/iap.httpsResourceAccessor >/dev/null
"#;

/// Requests a minute that waiting may cost.
const BUDGET: usize = 300;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    cpu_seconds: f64,
    mib: f64,
}

/// Wall time, processor time, and the peak memory of its largest process.
fn measure(scene: &Scene, latch: Latch, program: &[&str], code: i32) -> Cost {
    let running =
        latch.program(&[&["/usr/bin/time", "-f", "%U %S %M", "-o", "usage"], program].concat());
    let start = Instant::now();
    running.exits(code);
    let seconds = start.elapsed().as_secs_f64();
    let usage: Vec<f64> = scene
        .read("usage")
        .lines()
        .last()
        .unwrap()
        .split(' ')
        .map(|number| number.parse().unwrap())
        .collect();
    Cost { seconds, cpu_seconds: usage[0] + usage[1], mib: usage[2] / 1024.0 }
}

fn median(runs: usize, run: impl Fn() -> Cost) -> Cost {
    let mut costs: Vec<Cost> = (0..runs).map(|_| run()).collect();
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    costs[runs / 2]
}

fn big_project(services: usize) -> Scene {
    let scene = Scene::new();
    (0..services)
        .for_each(|n| drop(scene.world().add_ingress(&scene.prod, &format!("shop/s{n}"), 80)));
    scene
}

/// Writes a config of `count` backend targets, each with the keys that `keys` gives.
fn backends(scene: &Scene, count: usize, keys: impl Fn(usize) -> String) {
    let targets: String = (0..count).map(|n| format!("\n  t{n}: {{{}}}", keys(n))).collect();
    scene.write("latch.yaml", format!("project: shop\ncluster: prod\nbackends:{targets}"));
}

fn grants(scene: &Scene, namespace: &str, count: usize) {
    let keys = |n| format!("service: {namespace}/s{n}, port: 80, iap: {{members: [{DEV}]}}");
    backends(scene, count, keys);
}

fn show(work: &str, Cost { seconds, cpu_seconds, mib }: Cost, more: String) {
    println!("{work:46} {seconds:8.3} s {cpu_seconds:6.2} s CPU {mib:6.1} MiB  {more}")
}

/// The release binary, or the one that `BENCH_BINARY` names, such as an earlier release.
fn binary() -> &'static str {
    static BINARY: LazyLock<String> = LazyLock::new(|| {
        debian("time");
        std::env::var("BENCH_BINARY").unwrap_or_else(|_| release_binary().display().to_string())
    });
    println!();
    &BINARY
}

#[test]
fn beside_gcloud() {
    let binary = binary();
    let main_job = |latency: u64, tls: bool, by_script: bool| {
        let (scene, backend) = Scene::with_jenkins();
        scene.world().quirks.latency = Duration::from_millis(latency);
        let mut latch = scene.bare().envs(MAIN_JOB);
        if tls {
            let authority = simulator::Authority::generate();
            let roots = std::fs::read_to_string("/etc/ssl/certs/ca-certificates.crt").unwrap()
                + &authority.pem;
            let base = format!("https://127.0.0.1:{}", scene.simulator.serve_tls(&authority));
            latch = latch
                .envs(simulator::endpoint_overrides(&base))
                .env("SSL_CERT_FILE", &scene.write("roots.pem", roots));
        }
        let cost = match by_script {
            true => measure(
                &scene,
                gcloud::shell(&scene, ""),
                &["/bin/bash", "-euo", "pipefail", "-c", SCRIPT],
                0,
            ),
            false => measure(&scene, latch, &[binary], 0),
        };
        assert_eq!(scene.world().accessors(&backend), [DEV]);
        assert_eq!(scene.world().own_peering(&scene.prod)["exportCustomRoutes"], true);
        (cost, scene.world().round_trips())
    };
    main_job(0, false, true);
    let script = median(3, || main_job(0, false, true).0);
    show("main job: gcloud and jq", script, String::new());
    for (work, tls) in [("main job: gke-latch", false), ("main job: gke-latch, over TLS", true)] {
        let cost = median(11, || main_job(0, tls, false).0);
        show(work, cost, format!("{:.0} times faster", script.seconds / cost.seconds));
        assert!(cost.mib <= 8.0);
    }
    for (work, by_script) in
        [("50 ms a request: gcloud and jq", true), ("50 ms a request: gke-latch", false)]
    {
        let (cost, round_trips) = main_job(50, false, by_script);
        show(work, cost, format!("{round_trips} round trips"));
        assert!(by_script || round_trips <= 5);
    }
}

#[test]
fn many_grants() {
    let binary = binary();
    for (count, services) in [(200, 5_000), (2_000, 50_000)] {
        let scene = big_project(services);
        grants(&scene, "shop", count);
        let cost = measure(&scene, scene.bare(), &[binary], 0);
        let world = scene.world();
        assert_eq!(world.policies.len(), count);
        show(
            &format!("{count} grants among {services} Services"),
            cost,
            format!("{} requests, {} pages", world.log.len(), world.requests("/aggregated/").len()),
        );
        assert!(count != 200 || world.log.len() <= 1_035);
    }
}

#[test]
fn many_targets_on_one_backend_service() {
    let binary = binary();
    // With a member each, the policy that every write carries grows too, up to IAM's limit.
    let shapes = [("one member", [500, 1_000, 2_000]), ("a member each", [375, 750, 1_500])];
    for (shape, count) in shapes.into_iter().flat_map(|(shape, all)| all.map(|n| (shape, n))) {
        let members = if shape == "one member" { 1 } else { count };
        let (scene, backend) = Scene::with_web();
        let target = |n| {
            let member = format!("user:u{}@example.com", n % members);
            format!("\n  t{n}: {{service: shop/web, iap: {{members: {member}}}}}")
        };
        let targets: String = (0..count).map(target).collect();
        scene.write("latch.yaml", format!("project: shop\ncluster: prod\nbackends:{targets}"));
        for (state, due) in [("due", members), ("settled", 0)] {
            scene.world().log.clear();
            let cost = measure(&scene, scene.bare(), &[binary], 0);
            let world = scene.world();
            let requests = format!("{} requests, {} writes", world.log.len(), world.writes().len());
            show(&format!("{count} on one backend, {shape}, {state}"), cost, requests);
            assert_eq!((world.accessors(&backend).len(), world.writes().len()), (members, due));
            assert!(world.log.len() <= 12 + 3 * due);
        }
    }
}

/// The most requests in any minute, among those after the first `skipped`.
fn busiest_minute(scene: &Scene, skipped: usize) -> usize {
    let world = scene.world();
    let times: Vec<_> = world.log.iter().skip(skipped).map(|exchange| exchange.arrived).collect();
    let in_minute_from = |first: usize| {
        times[first..].partition_point(|time| time.duration_since(times[first]) < MINUTE)
    };
    (0..times.len()).map(in_minute_from).max().unwrap_or(0)
}

/// The requests of one pass that ends pending.
fn one_look(binary: &str, scene: &Scene) -> usize {
    scene.world().log.clear();
    scene.bare().program(&[binary, "--timeout", "0"]).exits(3);
    scene.world().log.len()
}

/// Waits out two minutes, and returns the cost and the busiest minute's requests. The first look
/// is not waiting, so that many requests are left out.
fn wait_in_vain(binary: &str, scene: &Scene, first_look: usize) -> (Cost, usize) {
    scene.world().log.clear();
    let cost = measure(scene, scene.bare(), &[binary, "--timeout", "2m"], 3);
    (cost, busiest_minute(scene, first_look))
}

#[test]
fn waiting() {
    let binary = binary();
    let for_iap = || {
        let scene = big_project(100);
        grants(&scene, "shop", 100);
        for backend in scene.world().backends.values_mut() {
            backend["iap"]["enabled"] = false.into();
        }
        // The grants are progress, so the pass that makes them is left out of the count.
        one_look(binary, &scene);
        assert_eq!(scene.world().policies.len(), 100);
        wait_in_vain(binary, &scene, one_look(binary, &scene))
    };
    let among_5000 = |count| {
        let scene = big_project(5_000);
        grants(&scene, "absent", count);
        wait_in_vain(binary, &scene, one_look(binary, &scene))
    };
    let rate_limited = || {
        let scene = big_project(200);
        grants(&scene, "shop", 200);
        scene.world().limit_rate("iap", RateLimit::new(0, MINUTE / 2));
        // The limit holds up the first look too, so every request counts.
        wait_in_vain(binary, &scene, 0)
    };
    // They mostly sleep, and the figure is a count, so they run at once.
    let rows = std::thread::scope(|scope| {
        let rows = [
            ("100 granted targets waiting for IAP", scope.spawn(for_iap)),
            ("1 waiting among 5000 Services", scope.spawn(move || among_5000(1))),
            ("200 waiting among 5000 Services", scope.spawn(move || among_5000(200))),
            ("200 grants against Retry-After: 30", scope.spawn(rate_limited)),
        ];
        rows.map(|(work, thread)| (work, thread.join().unwrap()))
    });
    for (work, (cost, requests)) in rows {
        show(work, cost, format!("{requests} requests in the busiest minute"));
    }
    assert!(rows.iter().all(|(_, (_, requests))| *requests <= BUDGET));
}

#[test]
fn a_late_backend() {
    let binary = binary();
    let scene = Scene::new();
    let prod = scene.prod.clone();
    scene.world().quirks.latency = Duration::from_millis(50);
    scene.world().after(MINUTE, move |world| drop(world.add_ingress(&prod, "shop/web", 80)));
    let cost = measure(&scene, scene.latch(GRANT), &[binary], 0);
    let requests = format!("{} requests", scene.world().log.len());
    show("a backend that appears after 60 s", cost, requests);
}

#[test]
fn thirty_jobs_open_one_cluster() {
    let binary = binary();
    let scene = Scene::new();
    scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
    scene.world().quirks.operation_time = Duration::from_secs(3);
    let start = |n| {
        let range = format!("203.0.113.{n}/32");
        let latch = scene.latch("").program(&[binary]);
        let running = latch.env("LATCH_AUTHORIZE", &range).spawn();
        (range, running)
    };
    let (began, mut jobs) = (Instant::now(), Vec::from_iter((1..=30).map(start)));
    let (mut admitted, mut delays) = (BTreeMap::new(), Vec::new());
    while !jobs.is_empty() {
        let ended = Vec::from_iter(jobs.extract_if(.., |(_, running)| running.has_ended()));
        for range in scene.world().authorized(&scene.prod).into_keys() {
            admitted.entry(range).or_insert_with(Instant::now);
        }
        for (range, running) in ended {
            running.exits(0);
            delays.push(admitted[&range].elapsed().as_secs_f64());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(scene.world().authorized(&scene.prod).len(), 31);
    delays.sort_by(f64::total_cmp);
    println!(
        "{:46} {:8.3} s  exits {:.1} s after its range is in (median), {:.1} s at most",
        "30 jobs open one cluster, 3 s an update",
        began.elapsed().as_secs_f64(),
        delays[15],
        delays[29]
    );
}

#[test]
fn gone_with_one_lagging_read() {
    const DELETION: Duration = Duration::from_secs(8);
    let binary = binary();
    for services in [100, 1_000] {
        let scene = big_project(services);
        let mut world = scene.world();
        let resources = world.negs.len() + world.backends.len();
        let mut stale = world
            .backends
            .first_key_value()
            .map(|(path, backend)| (path.clone(), Fault::Reply(Reply::json(200, backend))));
        world.on_request(move |world, request| {
            let lags = |(path, _): &mut (String, Fault)| {
                world.backends.is_empty() && request.path.ends_with(path.as_str())
            };
            stale.take_if(lags).map(|(_, reply)| reply)
        });
        // The NEGs go first, as they seem to when the two listings straddle the deletions.
        world.after(DELETION / 4, |world| world.negs.clear());
        world.after(DELETION, |world| {
            world.backends.clear();
            world.machines.clear();
        });
        drop(world);
        let cost = measure(&scene, scene.latch("backends: {all: {wait_for: gone}}"), &[binary], 0);
        let (delay, requests) = (cost.seconds - DELETION.as_secs_f64(), scene.world().log.len());
        show(
            &format!("gone: {services} Services, one lagging read"),
            cost,
            format!("{requests} requests, exits {delay:.1} s after the last deletion"),
        );
        // One read confirms each deletion, and the one that lags makes no other be repeated.
        assert!(requests <= resources + 100);
    }
}

#[test]
fn many_gone_targets() {
    let binary = binary();
    for (count, services) in [(200, 2_000), (2_000, 5_000)] {
        let scene = big_project(services);
        for n in 0..services {
            scene.world().drain(&scene.prod.negs(&format!("shop/s{n}"), 80));
        }
        backends(&scene, count, |n| format!("service: shop/s{n}, wait_for: gone"));
        let cost = measure(&scene, scene.bare(), &[binary, "--timeout", "0"], 3);
        let requests = format!("{} requests", scene.world().log.len());
        show(&format!("{count} gone among {services} without Pods"), cost, requests);
        assert!(cost.mib < 250.0);
    }
}

#[test]
fn absent_targets_among_namesakes() {
    let binary = binary();
    for count in [500, 1_000, 2_000] {
        let scene = Scene::new();
        for n in 0..count {
            scene.world().add_ingress(&scene.prod, &format!("team-{n}/web"), 80);
        }
        let shapes = [
            ("present", "team", "wait", 0),
            ("absent", "other", "wait", 3),
            ("skipped", "other", "skip", 0),
        ];
        for (state, namespace, if_missing, code) in shapes {
            let keys = |n| format!("service: {namespace}-{n}/web, if_missing: {if_missing}");
            backends(&scene, count, keys);
            scene.world().log.clear();
            let cost = measure(&scene, scene.bare(), &[binary, "--timeout", "0"], code);
            let requests = scene.world().log.len();
            let work = format!("{count} {state} among {count} called web");
            show(&work, cost, format!("{requests} requests"));
            // The listings, and at most one read for each target.
            assert!(requests <= 50 + count);
        }
    }
}

#[test]
fn a_grant_beside_slow_peering_updates() {
    const PEERINGS: usize = 32;
    let binary = binary();
    let scene = Scene::new();
    let mut config = format!("{GRANT}\npeerings:");
    for n in 0..PEERINGS {
        scene.world().add_peering(&format!("projects/shop/global/networks/n{n}"), "p");
        config += &format!("\n  p{n}: {{name: p, network: n{n}, export_custom_routes: true}}");
    }
    scene.world().quirks.operation_time = Duration::from_secs(8);
    let (prod, start) = (scene.prod.clone(), Instant::now());
    scene.world().after(Duration::from_secs(1), move |world| {
        world.add_ingress(&prod, "shop/web", 80);
    });
    let cost = measure(&scene, scene.latch(&config), &[binary], 0);
    scene.assert_writes(PEERINGS + 1);
    let world = scene.world();
    let grant = world.log.iter().find(|exchange| exchange.request.path.ends_with(":setIamPolicy"));
    let granted = (grant.unwrap().arrived - start).as_secs_f64();
    let work = "32 peerings of 8 s, a backend ready after 1 s";
    show(work, cost, format!("granted at {granted:.1} s"));
}

#[test]
fn many_members_to_remove() {
    let binary = binary();
    let (scene, backend) = Scene::with_web();
    for n in 0..1_400 {
        scene.world().grant(&backend, &format!("user:employee-{n:04}@example.com"));
    }
    // None of them is in the policy.
    let leavers = Vec::from_iter((0..600).map(|n| format!("user:contractor-{n:03}@example.com")));
    let members = leavers.join(", ");
    backends(&scene, 1, |_| format!("service: shop/web, iap: {{remove_members: [{members}]}}"));
    let cost = measure(&scene, scene.bare(), &[binary], 0);
    let requests = format!("{} requests", scene.world().log.len());
    show("600 remove_members, a policy of 1400", cost, requests);
    scene.assert_writes(0);
}

#[test]
fn a_leaver_and_a_list_of_every_app() {
    let binary = binary();
    let [few, many] = [500, 5_000].map(|services| {
        let scene = big_project(services);
        let ids = Vec::from_iter(scene.world().backends.values().map(|it| it["id"].clone()));
        for id in &ids {
            let members = admission::binding(admission::ACCESSOR, &[DEV, admission::ANA]);
            scene.world().bind(id.as_str().unwrap(), members);
        }
        let revoke = admission::revoke_ana(&scene, "*/*").without("LATCH_CLUSTER");
        let jobs = [
            ("list", scene.bare(), &[binary, "list", "--project", "shop"][..], 0),
            ("one member revoked from */*", revoke, &[binary], services),
        ];
        jobs.map(|(work, latch, program, writes)| {
            scene.world().log.clear();
            let cost = measure(&scene, latch, program, 0);
            let requests = scene.world().log.len();
            show(&format!("{work}, {services} Services"), cost, format!("{requests} requests"));
            scene.assert_writes(writes);
            assert!(cost.mib < 100.0);
            requests
        })
    });
    // Ten times the Services take at most ten times the requests.
    assert!(few.iter().zip(many).all(|(few, many)| many <= few * 10), "{few:?} {many:?}");
}

#[test]
fn a_huge_answer_from_the_address_service() {
    let binary = binary();
    let json = format!("[{}0]", "0,".repeat(2_500_000));
    let costs = [200, 400].map(|status| {
        let scene = Scene::new();
        scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
        scene.world().runner.lookup = Some(Reply::text(status, &json));
        let cost = measure(&scene, scene.latch("").env("LATCH_AUTHORIZE", "self"), &[binary], 1);
        show(&format!("an address lookup answers {status} with 5 MB"), cost, String::new());
        scene.assert_writes(0);
        cost
    });
    // The main job's limit, which leaves no room for the answer.
    assert!(costs.iter().all(|cost| cost.mib <= 8.0));
}
