//! The kind `control_planes`: its switches and its outputs.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::{Fault, Reply, Route};

use crate::support::access::ranges;
use crate::support::endpoints::{closed_peered_cluster, closed_psc_cluster, open_dns, plane};
use crate::support::roles::{Grants, printed};
use crate::support::*;

fn dns_access(scene: &Scene) -> bool {
    scene.world().dns_config(&scene.prod)["allowExternalTraffic"] == true
}

fn global_access(scene: &Scene) -> bool {
    scene.world().ip_config(&scene.prod)["globalAccess"] == true
}

fn without_etag(scene: &Scene) -> Value {
    let mut cluster = scene.world().cluster(&scene.prod).clone();
    cluster["etag"].take();
    cluster
}

/// Turns on what sits beside each switch, so that losing it would show.
fn set_siblings(scene: &Scene) {
    let (mut world, path) = (scene.world(), scene.prod.path());
    world.dns_config(&scene.prod)["enableK8sTokensViaDns"] = true.into();
    world.dns_config(&scene.prod)["enableK8sCertsViaDns"] = true.into();
    world.store_global_access(&path, false);
    let networks = json!({
        "enabled": true, "cidrBlocks": [{"cidrBlock": OFFICE, "displayName": "office"}],
        "gcpPublicCidrsAccessEnabled": false, "privateEndpointEnforcementEnabled": true,
    });
    world.store_authorized_networks(&path, networks);
}

#[test]
fn each_switch_goes_on_and_off_and_nothing_else_moves() {
    for resets in [false, true] {
        let (scene, _) = closed_psc_cluster();
        set_siblings(&scene);
        scene.world().quirks.omitted_fields_reset = resets;
        let before = without_etag(&scene);
        for (key, expected) in [("dns_access", [true, false]), ("global_access", [false, true])] {
            let run = plane(&scene, &format!("{key}: true")).converges();
            run.says(key).says("false → true");
            assert_eq!([dns_access(&scene), global_access(&scene)], expected);
            plane(&scene, &format!("{key}: false")).converges().says("true → false");
            assert_eq!(without_etag(&scene), before, "{key}");
        }
        scene.assert_writes(4);
    }
}

#[test]
fn the_variables_make_the_target_api_and_turn_the_default_file_off() {
    let (scene, endpoints) = closed_psc_cluster();
    scene.write("latch.yaml", "node_tags: {t: {add: a}}");
    let both = [("LATCH_DNS_ACCESS", "true"), ("LATCH_GLOBAL_ACCESS", "true")];
    let run = scene.latch("").envs(both).converges();
    assert!(dns_access(&scene) && global_access(&scene));
    scene.assert_writes(2);
    assert_eq!(run.json["targets"]["api"]["kind"], "control_plane");
    let expected = json!({
        "changed": "true", "api_connectivity": "psc", "api_dns_access": "true",
        "api_dns_endpoint": endpoints.dns, "api_public_endpoint": endpoints.public,
        "api_private_endpoint": endpoints.private, "api_endpoint": "",
    });
    assert_eq!(run.json["outputs"], expected);
    assert!(scene.world().requests("/api/v1").is_empty() && scene.world().turned_away.is_empty());
}

#[test]
fn an_empty_target_only_reads_and_an_endpoint_that_is_off_is_empty() {
    let (scene, endpoints) = closed_peered_cluster();
    let outputs = || {
        let run = scene.latch("control_planes:\n  api:").exits(0);
        ["connectivity", "dns_access", "public_endpoint", "private_endpoint"]
            .map(|key| run.output(&format!("api_{key}")).to_owned())
    };
    assert_eq!(outputs(), ["peering", "false", &endpoints.public, &endpoints.private]);
    scene.world().make_private_only(&scene.prod);
    assert_eq!(outputs(), ["peering", "false", "", &endpoints.private]);
    scene.world().make_dns_only(&scene.prod);
    assert_eq!(outputs(), ["psc", "true", "", ""]);
    scene.assert_writes(0);
}

#[test]
fn plan_shows_both_changes_and_wait_and_external_make_neither() {
    let (scene, endpoints) = closed_psc_cluster();
    let latch = plane(&scene, "dns_access: true, global_access: true");
    let plan = latch.clone().args("plan").exits(4);
    for key in ["dns_access", "global_access"] {
        let is_change = |line: &str| line.contains(key) && line.contains("false → true");
        assert!(plan.stdout.lines().any(is_change), "{}", plan.stdout);
    }
    let waited = latch.clone().args("wait").exits(0);
    assert_eq!(waited.output("api_dns_access"), "false");
    assert_eq!(waited.output("api_dns_endpoint"), endpoints.dns);
    let external = scene.latch("").args("external").stdin(r#"{"dns_access": "true"}"#).exits(0);
    assert_eq!(serde_json::from_str::<Value>(&external.stdout).unwrap(), waited.json["outputs"]);
    scene.assert_writes(0);
    latch.exits(0);
    assert_eq!(latch.args("plan").exits(0).stdout, "");
}

#[test]
fn turning_off_the_last_way_in_is_refused() {
    let (scene, _) = closed_psc_cluster();
    scene.world().make_dns_only(&scene.prod);
    for command in ["plan", "apply"] {
        plane(&scene, "dns_access: false").args(command).exits(1).says("dns_access").says("way in");
    }
    assert!(dns_access(&scene));
    scene.assert_writes(0);
}

#[test]
fn the_last_way_in_stays_when_the_ip_endpoints_go_between_the_read_and_the_write() {
    let (scene, _) = closed_psc_cluster();
    open_dns(&scene);
    let prod = scene.prod.clone();
    scene.world().on_request(move |world, request| {
        if request.is_write() && world.writes().len() == 1 {
            world.make_dns_only(&prod);
        }
        None
    });
    plane(&scene, "dns_access: false").exits(1).says("way in");
    assert!(dns_access(&scene));
}

#[test]
fn global_access_on_a_cluster_without_ip_endpoints_is_never_written() {
    let (scene, _) = closed_psc_cluster();
    scene.world().make_dns_only(&scene.prod);
    plane(&scene, "global_access: false").is_settled();
    let run = plane(&scene, "global_access: true").exits(0).warns_of(&["IP endpoints"]);
    assert_eq!(run.outcome("api"), "not_applicable");
    // The target's other keys still hold.
    let latch = plane(&scene, "global_access: true, reachable: true");
    let run = latch.clone().exits(0).warns_of(&["IP endpoints"]);
    assert_eq!(run.output("api_endpoint"), run.output("api_dns_endpoint"));
    scene.deny("container.clusters.connect");
    latch.is_pending();
    scene.assert_writes(0);
}

#[test]
fn the_read_back_names_the_settings_that_an_update_lost() {
    let office = "-198.51.100.0/24 (office)";
    for (config, lost) in [
        ("control_planes: {a: {dns_access: true}}", ["enableK8sTokensViaDns", "CertsViaDns"]),
        ("control_planes: {a: {global_access: false}}", ["authorized networks: on → off", office]),
        ("authorized_networks: {a: {add: self}}", ["global_access: true → false", "set it back"]),
    ] {
        let (scene, _) = closed_psc_cluster();
        set_siblings(&scene);
        scene.world().store_global_access(&scene.prod.path(), true);
        scene.world().quirks.endpoint_update_resets_siblings = true;
        let run = scene.latch(config).exits(1).says(lost[0]).says(lost[1]);
        assert_eq!(run.output("changed"), "true");
        scene.assert_writes(1);
    }
}

#[test]
fn an_entry_that_another_job_adds_meanwhile_is_kept_and_fails_nothing() {
    for path in ["/clusters/prod", "/operations/"] {
        let (scene, _) = closed_psc_cluster();
        let (prod, mut is_due) = (scene.prod.clone(), true);
        // Just before the write, or between the write and the read-back.
        scene.world().on_request(move |world, request| {
            if is_due && request.path.contains(path) && !world.writes().is_empty() {
                is_due = false;
                world.settle();
                world.authorize(&prod, "192.0.2.1/32", "rival");
            }
            None
        });
        plane(&scene, "global_access: true").converges();
        assert!(global_access(&scene));
        assert_eq!(ranges(&scene), ["192.0.2.1/32", OFFICE]);
    }
}

#[test]
fn beside_an_authorize_neither_undoes_the_other() {
    for resets in [false, true] {
        let (scene, _) = closed_psc_cluster();
        scene.world().quirks.omitted_fields_reset = resets;
        scene.world().quirks.operation_time = Duration::from_secs(20);
        let latch = plane(&scene, "dns_access: true, global_access: true");
        latch.env("LATCH_AUTHORIZE", "self").converges();
        assert_eq!(ranges(&scene), [OFFICE, RUNNER]);
        scene.assert_writes(3);
        scene.latch("").env("LATCH_RELEASE", "self").exits(0);
        assert!(dns_access(&scene) && global_access(&scene));
    }
}

#[test]
fn a_late_or_busy_cluster_is_waited_for() {
    let scene = Scene::empty();
    plane(&scene, "dns_access: true").converges_after("no cluster", |world| {
        world.add_cluster(&scene.prod);
    });
    assert!(dns_access(&scene));

    scene.world().quirks.operation_time = Duration::from_secs(3600);
    scene.world().start_cluster_operation(&scene.prod.path(), "UPGRADE_MASTER", |_| ());
    scene.world().quirks.operation_time = Duration::ZERO;
    plane(&scene, "global_access: true").converges_after("operation", |world| world.settle());
    assert!(global_access(&scene));
}

#[test]
fn when_the_second_switch_is_refused_the_first_is_reported_as_changed() {
    let (scene, _) = closed_psc_cluster();
    scene.world().on_request(|world, request| {
        let is_second = request.is_write() && world.writes().len() > 1;
        is_second.then(|| Fault::Reply(Reply::invalid("A constraint forbids this.")))
    });
    let run = plane(&scene, "dns_access: true, global_access: true").exits(1).says("constraint");
    assert_ne!(dns_access(&scene), global_access(&scene));
    assert_eq!(run.output("changed"), "true");
}

#[test]
fn mistakes_are_named_before_any_request() {
    let (scene, _) = closed_psc_cluster();
    plane(&scene, "dns_acess: true").exits(2).says("did you mean `dns_access`");
    plane(&scene, "reachable: soon").exits(2).says("reachable");
    plane(&scene, "dns_access: true").without("LATCH_CLUSTER").exits(2).says("cluster");
    plane(&scene, "reachable: true, if_missing: skip").exits(2).says("if_missing");
    plane(&scene, "dns_access: true, if_missing: skip").exits(2).says("if_missing");
    scene.latch("").env("LATCH_DNS_ACCESS", "maybe").exits(2).says("LATCH_DNS_ACCESS");
    for key in ["dns_access", "global_access"] {
        let config = format!("control_planes: {{a: {{{key}: true}}, b: {{{key}: false}}}}");
        scene.latch(&config).exits(2).says(key);
    }
    plane(&scene, "dns_access: true, reachable: true").args("validate").exits(0);
    assert!(scene.world().log.is_empty());
}

#[test]
fn closing_a_cluster_that_is_gone_can_be_skipped() {
    let scene = Scene::empty();
    let run = plane(&scene, "dns_access: false, if_missing: skip").exits(0);
    assert_eq!(run.outcome("api"), "not_applicable");
}

#[test]
fn the_printed_role_is_enough_and_only_apply_may_write() {
    let has = |role: &Grants, permission: &str| {
        role.contains(&("shop".to_owned(), permission.to_owned()))
    };
    for (command, code) in [("apply", 0), ("plan", 4), ("wait", 0)] {
        for by_dns in [true, false] {
            let (scene, endpoints) = closed_psc_cluster();
            let latch = plane(&scene, "dns_access: true, global_access: true, reachable: true");
            let role = printed(&latch, command);
            assert!(scene.world().log.is_empty());
            assert_eq!(has(&role, "container.clusters.update"), command == "apply");
            if by_dns {
                open_dns(&scene);
            } else {
                scene.world().runner.route = Route::SameRegion;
            }
            scene.world().granted = Some(role);
            let run = latch.args(command).exits(code);
            assert!(!run.stderr.contains("warning"), "{}", run.stderr);
            if by_dns && code == 0 {
                assert_eq!(run.output("api_endpoint"), endpoints.dns);
            }
        }
    }
    let scene = Scene::new();
    assert!(!has(
        &printed(&plane(&scene, "reachable: true"), "apply"),
        "container.clusters.update"
    ));
    let switch_only = printed(&plane(&scene, "dns_access: true"), "apply");
    assert!(!has(&switch_only, "container.clusters.connect"));
}
