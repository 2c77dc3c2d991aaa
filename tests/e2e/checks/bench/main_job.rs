//! One peering and one grant, and the least memory that a run needs.

use simulator::Reply;

use super::*;
use crate::gcloud;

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

fn median(runs: usize, run: impl Fn() -> Cost) -> Cost {
    let mut costs: Vec<Cost> = (0..runs).map(|_| run()).collect();
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    costs[runs / 2]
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
fn with_googles_delays() {
    let binary = binary();
    let (scene, backend) = Scene::with_jenkins();
    let scene = as_slow_as_google(scene);
    let cost = measure(&scene, scene.bare().envs(MAIN_JOB), &[binary], 0);
    scene.assert_main_job_done(&backend);
    show("main job, with Google's delays", cost, requests(&scene));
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
