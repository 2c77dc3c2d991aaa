//! What waiting costs, and how soon a wait ends.

use std::collections::BTreeMap;

use simulator::{Fault, Reply};

use super::*;

/// Requests a minute that waiting may cost.
const BUDGET: usize = 300;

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
fn the_budget() {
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
        scope.spawn(|| wait_for_a_late_backend(binary));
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

fn wait_for_a_late_backend(binary: &str) {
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
    at_once([100, 1_000], |services| {
        let scene = big_project(services);
        let mut world = scene.world();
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
        // At most 100 deletions are confirmed by a direct read, and the one that lags repeats none.
        assert!(requests <= 200);
    });
}

#[test]
fn a_grant_beside_slow_peering_updates() {
    const PEERINGS: usize = 64;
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
    let work = "64 peerings of 8 s, a backend ready after 1 s";
    show(work, cost, format!("granted at {granted:.1} s"));
}
