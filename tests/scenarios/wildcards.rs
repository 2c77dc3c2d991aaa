//! `service: NAMESPACE/*` and `*/*`.

use simulator::{Backend, Level};

use crate::support::admission::*;
use crate::support::changes::side_by_side;
use crate::support::sites::{assert_has, assert_lacks};
use crate::support::*;

/// Backend services that admit `ANA` and `BO`: four in prod's `shop`, one in its `shop-eu`, one in
/// staging's `shop`, and one that is no Service's.
fn project() -> (Scene, [Backend; 7]) {
    let (scene, web) = Scene::with_web();
    let staging = scene.add_staging();
    let (prod, mut world) = (&scene.prod, scene.world());
    let backends = [
        web,
        world.add_ingress(prod, "shop/web", 8080),
        world.add_gateway(prod, "shop/admin", 80, Some("europe-west1")),
        world.add_node_port_ingress(prod, "shop/old", "http", 30080),
        world.add_ingress(prod, "shop-eu/web", 80),
        world.add_ingress(&staging, "shop/web", 80),
        world.add_backend("shop", None, "made-by-hand", &[]),
    ];
    for backend in &backends {
        world.bind(&backend.id, conditional(ACCESSOR, &[ANA, BO], "always", "true"));
    }
    world.backend(&backends[1])["iap"]["enabled"] = false.into();
    // IAP can guard neither of these.
    world.add_passthrough(prod, "shop/db");
    world.add_named_negs(prod, "shop/worker", 9000, "worker");
    drop(world);
    (scene, backends)
}

#[track_caller]
fn assert_revoked_only(scene: &Scene, backends: &[Backend], revoked: &[usize]) {
    for (index, backend) in backends.iter().enumerate() {
        let left: &[&str] = if revoked.contains(&index) { &[BO] } else { &[ANA, BO] };
        assert_policy(scene, backend, &[conditional(ACCESSOR, left, "always", "true")]);
    }
    scene.assert_writes(revoked.len());
}

#[test]
fn a_wildcard_revokes_from_every_match_and_no_other() {
    let table: [(&str, bool, &[usize]); 4] = [
        ("shop/*", true, &[0, 1, 2, 3]),
        ("*/*", true, &[0, 1, 2, 3, 4]),
        ("shop/*", false, &[0, 1, 2, 3, 5]),
        ("*/*", false, &[0, 1, 2, 3, 4, 5]),
    ];
    side_by_side(table, |(service, has_cluster, revoked)| {
        let (scene, backends) = project();
        let latch = revoke_ana(&scene, service);
        let latch = if has_cluster { latch } else { latch.without("LATCH_CLUSTER") };
        latch.converges();
        assert_revoked_only(&scene, &backends, revoked);
    });
}

#[test]
fn with_no_cluster_it_needs_neither_proof_nor_allow_shared() {
    let scene = Scene::new();
    let staging = scene.add_staging();
    let mut world = scene.world();
    let idle = world.add_ingress(&scene.prod, "shop/idle", 80);
    world.drain(&scene.prod.negs("shop/idle", 80));
    let groups = [&scene.prod, &staging].map(|cluster| world.add_negs(cluster, "shop/web", 80));
    let shared = world.add_backend("shop", None, "shared", &groups.map(|negs| negs.paths).concat());
    world.grant(&idle, ANA);
    world.grant(&shared, ANA);
    drop(world);

    // With a cluster, the shared one is refused, but only after the others are done.
    revoke_ana(&scene, "*/*").args("--timeout 0").exits(1).says("allow_shared");
    assert_eq!(scene.world().accessors(&shared), [ANA]);
    assert_policy(&scene, &idle, &[]);
    scene.world().grant(&idle, ANA);
    scene.world().machines.clear();
    revoke_ana(&scene, "*/*").without("LATCH_CLUSTER").converges();
    assert_policy(&scene, &idle, &[]);
    assert_policy(&scene, &shared, &[]);
}

#[test]
fn plan_shows_where_a_leaver_is_admitted_and_changes_nothing() {
    let (scene, backends) = project();
    let clean = scene.world().add_ingress(&scene.prod, "shop/clean", 80);
    let latch = revoke_ana(&scene, "*/*").without("LATCH_CLUSTER");
    let plan = latch.clone().args("plan").exits(4).stdout;
    backends[..6].iter().for_each(|backend| assert_has(&plan, &[&backend.name, ANA]));
    assert_lacks(&plan, &[&clean.name, &backends[6].name]);
    scene.assert_writes(0);
    latch.exits(0);
    latch.args("plan").exits(0);
}

#[test]
fn a_grant_above_fails_the_run_and_stops_no_removal() {
    let (scene, backends) = project();
    bind_above(&scene, Level::Web, binding(ACCESSOR, &[ANA]));
    revoke_ana(&scene, "*/*").without("LATCH_CLUSTER").exits(1).says(ANA).says("iap_web");
    assert_revoked_only(&scene, &backends, &[0, 1, 2, 3, 4, 5]);
    assert_eq!(scene.world().requests("/iap_web:getIamPolicy").len(), 1);
}

#[test]
fn an_incomplete_listing_or_a_misspelt_namespace_is_no_success() {
    let (scene, _) = project();
    let misspelt = revoke_ana(&scene, "shpo/*").args("--timeout 0").spawn().finish();
    assert!([1, 3].contains(&misspelt.code), "{}", misspelt.stderr);
    scene.assert_writes(0);
    scene.world().quirks.unreachable = vec!["regions/europe-west1".into()];
    revoke_ana(&scene, "*/*").without("LATCH_CLUSTER").is_pending().says("europe-west1");
}

#[test]
fn gone_waits_for_every_match_and_no_other() {
    side_by_side(["shop/*", "*/*"], |service| {
        let scene = Scene::new();
        let staging = scene.add_staging();
        scene.world().add_ingress(&staging, "shop/web", 80);
        let services = ["shop/web", "shop/admin", "shop-eu/web"];
        let backends = services.map(|name| scene.world().add_ingress(&scene.prod, name, 80));
        let latch =
            scene.latch(&format!("backends: {{a: {{service: '{service}', wait_for: gone}}}}"));
        for index in 0..if service == "*/*" { 3 } else { 2 } {
            latch.is_pending();
            scene.world().remove_backend(&backends[index]);
            latch.is_pending();
            scene.world().remove_negs(&scene.prod.negs(services[index], 80));
        }
        latch.exits(0);
        // With no cluster, staging's counts.
        latch.without("LATCH_CLUSTER").is_pending();
        scene.assert_writes(0);
    });
}

#[test]
fn a_wildcard_beside_anything_but_a_revocation_or_gone_is_refused() {
    let (scene, _) = project();
    let revoke = format!("remove_members: {ANA}");
    let others = [
        format!("iap: {{members: {DEV}}}"),
        format!("iap: {{members: {DEV}, {revoke}}}"),
        "iap: {members: [], exclusive: true}".to_owned(),
        format!("iap: {{members: [], exclusive: true, {revoke}}}"),
        "wait_for: healthy".to_owned(),
        "match: all".to_owned(),
    ];
    for service in ["shop/*", "*/*"] {
        for keys in &others {
            let config = format!("backends: {{a: {{service: '{service}', {keys}}}}}");
            scene.latch(&config).exits(2).says("remove_members");
        }
        revoke_ana(&scene, service).env("LATCH_IAP_MEMBERS", DEV).exits(2);
        scene.latch(&format!("negs: {{a: {{service: '{service}'}}}}")).exits(2);
    }
    for service in ["*", "*/web", "shop/w*", "sh*/*"] {
        revoke_ana(&scene, service).exits(2).says("LATCH_SERVICE");
    }
    assert!(scene.world().log.is_empty());
}

#[test]
fn a_policy_that_cannot_be_read_fails_the_run_only_after_the_others_are_revoked() {
    let (scene, backends) = project();
    scene.world().quirks.unknown_to_iap.insert(backends[1].id.clone());
    let latch = revoke_ana(&scene, "*/*");
    latch.exits(1).says(&backends[1].name);
    assert_revoked_only(&scene, &backends, &[0, 2, 3, 4]);
}

#[test]
fn a_tcp_proxys_backend_service_has_no_policy_to_revoke_from_or_to_list() {
    let (scene, backends) = project();
    let mut world = scene.world();
    let negs = world.add_negs(&scene.prod, "shop/mqtt", 1883);
    let tcp = world.add_backend("shop", None, "mqtt", &negs.paths);
    world.backend(&tcp)["protocol"] = "TCP".into();
    world.backend(&tcp)["iap"]["enabled"] = false.into();
    world.quirks.unknown_to_iap.insert(tcp.id);
    drop(world);
    revoke_ana(&scene, "*/*").exits(0);
    assert_revoked_only(&scene, &backends, &[0, 1, 2, 3, 4]);
    assert_has(&scene.bare().args("list --project shop").exits(0).stdout, &["mqtt"]);
}

#[test]
fn another_projects_negs_in_a_shared_backend_service_are_another_clusters() {
    let (scene, web) = web_with(&[binding(ACCESSOR, &[ANA, BO])]);
    let (fleet, mut world) = (simulator::Cluster::new("apps", "prod"), scene.world());
    world.add_cluster(&fleet);
    let (ours, theirs) = (scene.prod.negs("shop/web", 80), world.add_negs(&fleet, "shop/web", 80));
    world.link_groups(&web, &[ours.paths.clone(), theirs.paths.clone()].concat());
    drop(world);
    let keys = format!("service: '*/*', allow_shared: true, iap: {{remove_members: {ANA}}}");
    scene.latch(&format!("backends: {{leaver: {{{keys}}}}}")).args("--timeout 0").exits(0);
    assert_policy(&scene, &web, &[binding(ACCESSOR, &[BO])]);

    let mut world = scene.world();
    world.backend(&web)["backends"] = serde_json::json!([]);
    world.link_groups(&web, &theirs.paths);
    world.remove_negs(&ours);
    drop(world);
    scene.latch("backends: {all: {wait_for: gone}}").args("--timeout 0").exits(0);
}

#[test]
fn a_namespace_that_is_cut_short_in_an_undescribed_negs_name_is_not_passed_over() {
    let (scene, web) = web_with(&[]);
    let mut world = scene.world();
    let other = world.add_ingress(&scene.prod, "payments/web", 80);
    let negs = world.add_negs(&scene.prod, &format!("payments/{}", "long".repeat(15)), 8080);
    world.edit_negs(&negs, "description", "".into());
    let hidden = world.add_backend("shop", None, "hidden", &negs.paths);
    [&web, &other, &hidden].iter().for_each(|backend| world.grant(backend, ANA));
    drop(world);
    revoke_ana(&scene, "payments/*").is_pending().says("hidden");
    assert_eq!([&web, &other].map(|it| scene.world().accessors(it).len()), [1, 0]);
}
