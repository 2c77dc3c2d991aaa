use std::time::Duration;

use simulator::{Fault, Reply};

use crate::support::*;

/// At most 1 GiB of address space and 20 s of processor time.
fn capped(latch: Latch) -> Latch {
    latch.program(&["/bin/sh", "-c", "ulimit -v 1048576; ulimit -t 20; exec \"$0\" \"$@\"", BINARY])
}

#[test]
fn a_config_past_a_limit_is_refused() {
    use_real_binary();
    let scene = Scene::new();
    let bomb: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let cases = [
        ("#".repeat((1 << 20) + 1), "larger than 1 MiB"),
        (
            format!(
                "negs:{}",
                (0..2001).map(|n| format!("\n  n{n}: {{service: a}}")).collect::<String>()
            ),
            "more than 2000 targets",
        ),
        (format!("a: {}", "[".repeat(100_000)), "YAML"),
        (format!("a: {}{}", "[".repeat(40), "]".repeat(40)), "nests too deeply"),
        (format!("a0: &a0 x\n{bomb}"), "repeats aliases"),
        (
            format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(20_000)),
            "repeats aliases",
        ),
        (format!("cluster: {}", "${BIG}".repeat(100_000)), "more than 8 MiB"),
    ];
    for (config, message) in cases {
        scene.write("latch.yaml", config);
        let run = capped(scene.bare()).env("BIG", &"x".repeat(100_000)).exits(2).says(message);
        assert!(run.stderr.len() < 2000);
    }
    capped(scene.bare()).args("--config /dev/zero").exits(2).says("larger than 1 MiB");
    assert!(scene.world().log.is_empty());
}

#[test]
fn a_reply_past_64_mib_is_refused_however_well_it_compresses() {
    use_real_binary();
    let scene = Scene::new();
    scene.world().fault("/clusters", 1, Fault::Reply(Reply::text(200, " ".repeat(65 << 20))));
    capped(scene.latch(EXPORT)).exits(1).says("larger than 64 MiB");
    scene.assert_writes(0);
}

#[test]
fn pages_that_run_in_a_circle_are_given_up() {
    let scene = Scene::new();
    scene.world().fault(
        "aggregated",
        usize::MAX,
        Fault::Reply(Reply::json(200, &serde_json::json!({"nextPageToken": "again"}))),
    );
    scene.latch(GRANT).is_pending().says("run in a circle");
}

#[test]
fn at_most_64_requests_are_in_flight() {
    let scene = Scene::new();
    scene.world().fault("/networks/", usize::MAX, Fault::Stall);
    let targets: String =
        (0..80).map(|n| format!("\n  p{n}: {{name: a, network: n{n}}}")).collect();
    let _running = scene.latch(&format!("peerings:{targets}")).spawn();
    scene.eventually("64 requests", || scene.world().log.len() >= 64);
    scene.pass(Duration::from_secs(10));
    assert_eq!(scene.world().log.len(), 64);
}
