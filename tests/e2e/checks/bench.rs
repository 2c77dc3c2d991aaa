//! The release binary beside gcloud and jq, on one simulator. Times are only printed; counts of
//! requests and round trips, and memory, are held to their targets.
//!
//! Each test is one group of rows: `cargo test --test e2e -- --nocapture bench::fleet::list`.

mod fleet;
mod interfaces;
mod main_job;
mod sizes;
mod waiting;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use simulator::{Delays, RateLimit};

use crate::support::admission::{ACCESSOR, ANA, binding};
use crate::support::*;
use crate::tools::*;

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

fn big_project(services: usize) -> Scene {
    let scene = Scene::new();
    (0..services)
        .for_each(|n| drop(scene.world().add_ingress(&scene.prod, &format!("shop/s{n}"), 80)));
    scene
}

/// Every app admits `DEV`, and the first `with_ana` admit `ANA` too.
fn project_with_a_leaver(apps: usize, with_ana: usize) -> Scene {
    let scene = big_project(apps);
    let ids = Vec::from_iter(scene.world().backends.values().map(|it| it["id"].clone()));
    for (index, id) in ids.iter().enumerate() {
        let members: &[&str] = if index < with_ana { &[DEV, ANA] } else { &[DEV] };
        scene.world().bind(id.as_str().unwrap(), binding(ACCESSOR, members));
    }
    scene
}

/// Google's delays, and Compute's quota, which refuses with a 403 and no `Retry-After`.
fn as_slow_as_google(scene: Scene) -> Scene {
    let quota = RateLimit { retry_after: None, as_403: true, ..RateLimit::new(1_500, MINUTE) };
    scene.world().limit_rate("compute", quota);
    scene.world().delays = Some(Delays::googles(1));
    scene
}

fn requests(scene: &Scene) -> String {
    format!("{} requests", scene.world().log.len())
}

/// Runs the cases at once, which suits those that mostly sleep.
fn at_once<T: Send, R: Send, const N: usize>(cases: [T; N], run: impl Fn(T) -> R + Sync) -> [R; N] {
    std::thread::scope(|scope| {
        cases.map(|case| scope.spawn(|| run(case))).map(|thread| thread.join().unwrap())
    })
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
