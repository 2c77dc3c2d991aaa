use std::time::Duration;

use serde_json::json;

use crate::support::access::{access, minutes_left, ranges, with_office};
use crate::support::*;

fn open(scene: &Scene) -> Latch<'_> {
    scene.latch("").env("LATCH_AUTHORIZE", "203.0.113.7")
}

fn close(scene: &Scene) -> Latch<'_> {
    scene.latch("").env("LATCH_RELEASE", "203.0.113.7")
}

#[test]
fn open_then_close_leaves_the_cluster_as_it_was() {
    for omitted_fields_reset in [false, true] {
        let scene = with_office();
        scene.world().quirks.omitted_fields_reset = omitted_fields_reset;
        let mut before = scene.world().cluster(&scene.prod).clone();
        assert_eq!(open(&scene).converges().output("access_cidrs"), format!("{OFFICE},{RUNNER}"));
        assert_eq!(minutes_left(&scene), 60);
        close(&scene).converges();
        let after = scene.world().cluster(&scene.prod).clone();
        before["etag"] = after["etag"].clone();
        assert_eq!(after, before);
    }
}

#[test]
fn eight_processes_at_once_lose_nothing() {
    for effect_before_done in [false, true] {
        let scene = with_office();
        scene.world().quirks.effect_before_done = effect_before_done;
        scene.world().quirks.operation_time = Duration::from_secs(20);
        scene.world().quirks.latency = Duration::from_millis(100);
        let running: Vec<_> = (1..=8)
            .map(|n| scene.latch("").env("LATCH_AUTHORIZE", &format!("203.0.113.{n}")).spawn())
            .collect();
        running.into_iter().for_each(|running| drop(running.exits(0)));
        assert_eq!(
            ranges(&scene),
            [vec![OFFICE.to_owned()], (1..=8).map(|n| format!("203.0.113.{n}/32")).collect()]
                .concat()
        );
    }
}

#[test]
fn an_expiry_goes_by_googles_clock_and_is_renewed_under_half_and_never_shortened() {
    let scene = with_office();
    let at_minute = |minute: i64| scene.world().quirks.clock_offset_seconds = 86_400 + minute * 60;
    at_minute(0);
    access(&scene, "add: {cidr: 203.0.113.7, name: ci, expires_after: 1h}").converges();
    at_minute(25);
    open(&scene).is_settled();
    access(&scene, "add: {cidr: 203.0.113.7, expires_after: 5m}").is_settled();
    at_minute(35);
    open(&scene).converges();
    assert_eq!(minutes_left(&scene), 60);
    access(&scene, "add: 203.0.113.7").converges();
    assert_eq!(scene.world().authorized(&scene.prod)[RUNNER], "ci");
    open(&scene).is_settled();
    close(&scene).is_settled();
}

#[test]
fn a_slow_operation_does_not_call_for_a_renewal() {
    let scene = with_office();
    scene.world().before(1, "/operations/", |world| world.quirks.clock_offset_seconds = 50);
    access(&scene, "add: {cidr: 203.0.113.7, expires_after: 1m}").exits(0);
    scene.assert_writes(1);
}

#[test]
fn a_later_run_prunes_a_killed_jobs_entry_and_no_lookalike() {
    let scene = with_office();
    scene.world().authorize(
        &scene.prod,
        "192.0.2.1/32",
        "gke-latch-expires-20200101T000000Z (keep)",
    );
    open(&scene).exits(0);
    let empty = scene.latch("authorized_networks:\n  cleanup:");
    scene.world().quirks.clock_offset_seconds = 64 * 60;
    empty.is_settled();
    scene.world().quirks.clock_offset_seconds = 66 * 60;
    empty.converges();
    assert_eq!(ranges(&scene), ["192.0.2.1/32", OFFICE]);
}

#[test]
fn a_release_waits_for_a_killed_jobs_add() {
    let scene = with_office();
    scene.world().quirks.operation_time = Duration::from_secs(3600);
    let killed = open(&scene).spawn();
    scene.eventually("the add", || !scene.world().operations.is_empty());
    drop(killed);
    close(&scene).converges_after("is still running", |world| {
        world.quirks.operation_time = Duration::ZERO;
        world.settle();
    });
    assert_eq!(ranges(&scene), [OFFICE]);
    scene.assert_writes(2);
}

#[test]
fn a_cluster_that_is_upgrading_is_waited_for() {
    let scene = with_office();
    scene.world().quirks.operation_time = Duration::from_secs(3600);
    scene.world().start_cluster_operation(&scene.prod.path(), "UPGRADE_MASTER", |_| ());
    scene.world().quirks.operation_time = Duration::ZERO;
    close(&scene).is_settled();
    open(&scene).converges_after("incompatible operation", |world| world.settle());
    assert_eq!(ranges(&scene), [OFFICE, RUNNER]);
}

#[test]
fn terraform_drops_the_entry_in_the_middle_of_a_pipeline() {
    let scene = with_office();
    let drop_it = || {
        scene.world().store_authorized_networks(
            &scene.prod.path(),
            json!({"enabled": true, "cidrBlocks": [{"cidrBlock": OFFICE}]}),
        )
    };
    open(&scene).exits(0);
    drop_it();
    open(&scene).args("plan").exits(4);
    open(&scene).converges();
    assert_eq!(ranges(&scene), [OFFICE, RUNNER]);
    drop_it();
    close(&scene).is_settled();
}

#[test]
fn removing_the_last_entry_leaves_the_feature_on() {
    let scene = with_office();
    let public_endpoint =
        |on: bool| scene.world().ip_config(&scene.prod)["enablePublicEndpoint"] = on.into();
    public_endpoint(false);
    let run = access(&scene, "remove: 198.51.100.0/24").converges();
    assert_eq!([run.output("a_enabled"), run.output("a_cidrs")], ["true", ""]);
    access(&scene, "enabled: false")
        .exits(1)
        .says("must be enabled if private endpoint is enabled");
    public_endpoint(true);
    access(&scene, "enabled: false").converges();
    assert_eq!(
        scene.world().cluster(&scene.prod)["masterAuthorizedNetworksConfig"]["enabled"],
        false
    );
}

#[test]
fn while_the_list_is_off_a_runner_is_admitted_already_and_a_lasting_entry_needs_it_turned_on() {
    let scene = Scene::new();
    assert_eq!(open(&scene).exits(0).outcome("access"), "not_applicable");
    close(&scene).is_settled();
    access(&scene, "add: 203.0.113.7").exits(1).says("lock everybody else out");
    scene.assert_writes(0);
    access(&scene, "enabled: true, add: 203.0.113.7").converges();
    assert_eq!(ranges(&scene), [RUNNER]);
}

fn admits_google_cloud(scene: &Scene) -> bool {
    let mut world = scene.world();
    world.cluster(&scene.prod)["masterAuthorizedNetworksConfig"]["gcpPublicCidrsAccessEnabled"]
        == true
}

#[test]
fn turning_the_list_on_shuts_out_google_cloud_unless_a_target_asks_for_it() {
    let on = "enabled: true, add: 198.51.100.0/24";
    let scene = Scene::new();
    assert!(admits_google_cloud(&scene));
    access(&scene, on).converges().says("Cloud Build's default pool and Cloud Run lose");
    assert!(!admits_google_cloud(&scene));

    for ids in [["a", "b"], ["b", "a"]] {
        let scene = Scene::new();
        let [turns_on, keeps] = ids;
        let targets = format!("{turns_on}: {{{on}}}, {keeps}: {{google_cloud_access: true}}");
        scene.latch(&format!("authorized_networks: {{{targets}}}")).converges();
        assert!(admits_google_cloud(&scene));
        assert_eq!(ranges(&scene), [OFFICE]);
        scene.assert_writes(1);
    }
}

#[test]
fn an_expiring_entry_is_added_if_another_target_turns_the_list_on() {
    for (adds, turns_on) in [("a", "b"), ("b", "a")] {
        let scene = Scene::new();
        let targets = format!("{adds}: {{add: self}}, {turns_on}: {{enabled: true}}");
        scene.latch(&format!("authorized_networks: {{{targets}}}")).converges();
        assert_eq!(ranges(&scene), [RUNNER]);
    }
}

#[test]
fn closing_after_a_build_leaves_a_contractors_entry_on_the_same_address() {
    let scene = with_office();
    access(&scene, "add: {cidr: self, name: contractor, expires_after: 8h}").converges();
    let entry = scene.world().authorized(&scene.prod)[RUNNER].clone();
    access(&scene, "add: self").is_settled();
    access(&scene, "release: self").exits(1).says("contractor");
    access(&scene, "release: self, if_missing: skip").exits(0);
    assert_eq!(scene.world().authorized(&scene.prod)[RUNNER], entry);

    // Even a build that must lengthen the entry does not make it its own.
    access(&scene, "add: {cidr: self, name: ci, expires_after: 24h}").converges();
    access(&scene, "release: {cidr: self, name: ci}").exits(1).says("contractor");
    access(&scene, "release: {cidr: self, name: contractor}").converges();
    assert_eq!(ranges(&scene), [OFFICE]);
}

#[test]
fn a_release_that_finds_nothing_suspects_only_entries_with_its_own_name() {
    let scene = with_office();
    access(&scene, "add: {cidr: 192.0.2.9, name: contractor, expires_after: 8h}").converges();
    access(&scene, "release: self").exits(0);
    access(&scene, "release: {cidr: self, name: contractor}").exits(1).says("192.0.2.9/32");
    assert_eq!(ranges(&scene), ["192.0.2.9/32", OFFICE]);
}

#[test]
fn a_bastion_admits_itself_for_good() {
    let scene = with_office();
    access(&scene, "add: {cidr: self, name: bastion, expires_after: never}").converges();
    assert_eq!(scene.world().authorized(&scene.prod)[RUNNER], "bastion");
}

#[test]
fn the_limit_on_ranges_is_refused_before_the_write() {
    let scene = with_office();
    (0..99).for_each(|n| scene.world().authorize(&scene.prod, &format!("192.0.2.{n}/32"), ""));
    open(&scene).exits(1).says("would have 101 authorized networks, and GKE allows 100");
    scene.assert_writes(0);
}

#[test]
fn a_write_that_is_tried_again_gets_a_fresh_expiry() {
    let scene = with_office();
    scene.world().on_request(|world, request| {
        let first = request.is_write() && world.writes().len() == 1;
        world.quirks.clock_offset_seconds += if first { 7200 } else { 0 };
        first.then(|| simulator::Fault::Reply(simulator::Reply::unavailable()))
    });
    open(&scene).exits(0);
    assert_eq!(minutes_left(&scene), 60);
}
