//! The release binary beside gcloud and jq, on one simulator. It prints figures and gates nothing.

use std::time::{Duration, Instant};

use crate::gcloud;
use crate::support::*;
use crate::tools::*;

/// The main job as pipelines write it, but with no sleeps, no proof and no read-back.
const SCRIPT: &str = r#"
cluster=$(gcloud container clusters describe prod --location europe-west1 --format json)
gcloud compute networks peerings update "$(jq -r .privateClusterConfig.peeringName <<<"$cluster")" \
  --network "$(jq -r .network <<<"$cluster")" --export-custom-routes >/dev/null
backend=$(gcloud compute backend-services list --format json |
  jq -r '.[] | select(.description | fromjson | ."kubernetes.io/service-name" == "ci/jenkins") | .name')
gcloud iap web add-iam-policy-binding --resource-type backend-services --service "$backend" \
  --member group:dev@example.com --role roles/iap.httpsResourceAccessor >/dev/null
"#;

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    cpu_seconds: f64,
    mib: f64,
}

/// Wall time, processor time, and the peak memory of its largest process.
fn measure(scene: &Scene, latch: Latch, program: &[&str], code: i32) -> Cost {
    let latch = latch.without("LATCH_POLL_INTERVAL").env("LATCH_TIMEOUT", "9m");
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

fn grants(scene: &Scene, namespace: &str, count: usize) {
    let target =
        |n| format!("\n  t{n}: {{service: {namespace}/s{n}, port: 80, iap: {{members: [{DEV}]}}}}");
    scene.write(
        "latch.yaml",
        format!(
            "project: shop\ncluster: prod\nbackends:{}",
            (0..count).map(target).collect::<String>()
        ),
    );
}

#[test]
fn beside_gcloud() {
    debian("time");
    let binary = release_binary();
    let binary = binary.to_str().unwrap();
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
    let show = |work: &str, Cost { seconds, cpu_seconds, mib }: Cost, more: String| {
        println!("{work:46} {seconds:8.3} s {cpu_seconds:6.2} s CPU {mib:6.1} MiB  {more}")
    };
    println!();
    main_job(0, false, true);
    let script = median(3, || main_job(0, false, true).0);
    show("main job: gcloud and jq", script, String::new());
    for (work, tls) in [("main job: gke-latch", false), ("main job: gke-latch, over TLS", true)] {
        let cost = median(11, || main_job(0, tls, false).0);
        show(work, cost, format!("{:.0} times faster", script.seconds / cost.seconds));
    }
    for (work, by_script) in
        [("50 ms a request: gcloud and jq", true), ("50 ms a request: gke-latch", false)]
    {
        let (cost, round_trips) = main_job(50, false, by_script);
        show(work, cost, format!("{round_trips} round trips"));
    }

    let scene = Scene::new();
    let prod = scene.prod.clone();
    scene.world().quirks.latency = Duration::from_millis(50);
    scene.world().after(Duration::from_secs(60), move |world| {
        drop(world.add_ingress(&prod, "shop/web", 80))
    });
    let cost = measure(&scene, scene.latch(GRANT), &[binary], 0);
    show(
        "a backend that appears after 60 s",
        cost,
        format!("{} requests", scene.world().log.len()),
    );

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
    }
    for count in [1, 200] {
        let scene = big_project(5_000);
        grants(&scene, "absent", count);
        let cost = measure(&scene, scene.bare(), &[binary, "--timeout", "60s"], 3);
        show(
            &format!("{count} waiting for 60 s among 5000 Services"),
            cost,
            format!("{} pages", scene.world().requests("/aggregated/").len()),
        );
    }
}
