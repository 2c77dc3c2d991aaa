//! A test for each row of the retry table in docs/reference/behaviour.md.

use std::time::Duration;

use serde_json::json;
use simulator::{Fault, Reply};

use crate::support::changes::{Change, pairs, side_by_side};
use crate::support::conditions::{Condition, unmet};
use crate::support::*;

const ROBOT: &str = "serviceAccount:new@shop.iam.gserviceaccount.com";

fn passing_errors() -> [Fault; 7] {
    let busy = "There is a route operation in progress on the local or peer network.";
    [
        Fault::Reply(Reply::compute(400, "badRequest", busy)),
        Fault::Reply(Reply::compute(400, "resourceNotReady", "The resource 'vpc' is not ready")),
        Fault::Reply(Reply::compute(403, "rateLimitExceeded", "Rate Limit Exceeded")),
        Fault::Reply(Reply::rpc(429, "RESOURCE_EXHAUSTED", "Too many operations")),
        Fault::Reply(Reply::text(502, "<html>Bad gateway</html>")),
        Fault::Reply(Reply::text(200, "<html>Sign in</html>")),
        Fault::LoseReply,
    ]
}

#[test]
fn passing_errors_are_waited_out() {
    side_by_side(passing_errors(), |fault| {
        let (scene, backend) = Scene::with_jenkins();
        for part in ["/clusters", "/networks/vpc", "updatePeering", "aggregated", ":setIamPolicy"] {
            scene.world().fault(part, 4, fault.clone());
        }
        scene.bare().envs(MAIN_JOB).env("LATCH_DNS_ACCESS", "true").converges();
        scene.assert_main_job_done(&backend);
        assert!(Change::DnsAccess.holds(&mut scene.world(), &scene.prod));
    });
}

#[test]
fn passing_errors_end_no_wait() {
    side_by_side(passing_errors(), |fault| {
        let (scene, config) = unmet(&Condition::ALL);
        for condition in Condition::ALL {
            condition.meet(&mut scene.world(), &scene.prod);
            scene.world().fault(condition.read(), 4, fault.clone());
        }
        let run = scene.latch(&config).exits(0);
        Condition::ALL.iter().for_each(|condition| condition.assert_met(&scene, &run));
    });
}

#[test]
fn a_read_that_breaks_is_sent_again_and_the_reads_before_it_are_not() {
    side_by_side(["/backendServices/", ":getIamPolicy", "listNetworkEndpoints"], |part| {
        let (scene, backend) = Scene::with_web();
        scene.world().fault(part, 2, Fault::Reply(Reply::unavailable()));
        scene.latch(GRANT).exits(0);
        scene.assert_granted_only(&[&backend]);
        assert_eq!(scene.world().requests("aggregated/backendServices").len(), 1);
    });
}

#[test]
fn a_write_that_breaks_is_sent_again_only_after_a_read() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        scene.world().on_request(|world, request| {
            let is_first = request.is_write() && world.writes().len() == 1;
            is_first.then(|| Fault::Reply(Reply::unavailable()))
        });
        change.assert_made(&scene, &scene.latch(&change.config()).exits(0));
        scene.assert_writes(2);
        assert!(!scene.world().requests("").windows(2).any(|two| two.iter().all(|r| r.is_write())));
    });
}

#[test]
fn a_wait_that_is_denied_its_read_fails_at_once_or_after_its_grace() {
    side_by_side(Condition::ALL, |condition| {
        let (scene, config) = unmet(&[condition]);
        let denial = Reply::compute(403, "forbidden", "Required a permission");
        scene.world().fault(condition.read(), usize::MAX, Fault::Reply(denial));
        condition.meet(&mut scene.world(), &scene.prod);
        scene.latch(&config).exits(1).says("Grant ");
        let mut running = scene.latch(&config).env("LATCH_PERMISSION_GRACE", "1m").spawn();
        running.wait_for("Required a permission");
        scene.world().clear_hooks();
        condition.assert_met(&scene, &running.exits(0));
    });
}

#[test]
fn an_unknown_state_is_waited_for() {
    let scene = Scene::new();
    scene.world().cluster(&scene.prod)["status"] = "STATUS_UNSPECIFIED".into();
    scene.latch(EXPORT).converges_after("is STATUS_UNSPECIFIED", |world| {
        assert!(world.writes().is_empty());
        world.cluster(&scene.prod)["status"] = "DEGRADED".into();
    });
    scene.assert_writes(1);
}

#[test]
fn an_incomplete_listing_proves_nothing() {
    for as_warning in [false, true] {
        let (scene, _) = Scene::with_web();
        scene.world().add_gateway(&scene.prod, "shop/web", 80, Some("europe-west1"));
        scene.world().quirks.unreachable = vec!["regions/europe-west1".into()];
        scene.world().quirks.unreachable_as_warning = as_warning;
        let mut running = scene.latch(GRANT).spawn();
        running.wait_for("no answer from regions/europe-west1");
        scene.world().quirks.unreachable.clear();
        running.exits(1).says("2 backend services match");
        scene.assert_writes(0);
    }
    let scene = Scene::new();
    scene.world().quirks.missing_zones = vec!["us-east1-b".into()];
    scene.latch(EXPORT).is_pending().says("no answer from us-east1-b");
    scene.assert_writes(0);
}

#[test]
fn a_failed_page_voids_the_listing() {
    let (scene, _) = Scene::with_web();
    scene.world().add_gateway(&scene.prod, "shop/web", 80, None);
    scene.world().quirks.page_size = Some(1);
    scene.world().on_request(|_, request| {
        request
            .query
            .get("pageToken")?
            .contains("backendServices")
            .then(|| Fault::Reply(Reply::unavailable()))
    });
    scene.latch(GRANT).is_pending().says("could not list backend services");
    scene.assert_writes(0);
}

#[test]
fn a_conflict_is_decided_again() {
    let (scene, backend) = Scene::with_web();
    let rival = backend.clone();
    scene
        .world()
        .before(1, ":setIamPolicy", move |world| world.grant(&rival, "user:ana@example.com"));
    scene.latch(GRANT).converges();
    let world = scene.world();
    assert_eq!(world.accessors(&backend), [DEV, "user:ana@example.com"]);
    assert_ne!(world.writes()[0].body, world.writes()[1].body);
}

#[test]
fn a_write_whose_reply_is_lost_is_not_sent_again() {
    let (scene, backend) = Scene::with_jenkins();
    scene.world().fault(":setIamPolicy", 1, Fault::LoseReply);
    scene.world().fault("updatePeering", 1, Fault::LoseReply);
    let run = scene.bare().envs(MAIN_JOB).converges();
    assert_eq!([run.outcome("peering"), run.outcome("backend")], ["changed"; 2]);
    scene.assert_main_job_done(&backend);
    scene.assert_writes(2);
}

#[test]
fn a_new_service_account_or_group_gets_a_grace_period() {
    side_by_side([ROBOT, DEV], |member| {
        let (scene, backend) = Scene::with_web();
        scene.world().quirks.unknown_members.insert(member.into());
        let latch = scene.latch(&GRANT.replace(DEV, member));
        let refusal = format!("{} does not exist", member.split_once(':').unwrap().1);
        latch.exits(1).says(&refusal);
        latch.converges_after(&refusal, |world| world.quirks.unknown_members.clear());
        assert_eq!(scene.world().accessors(&backend), [member]);
    });
}

#[test]
fn a_backend_that_iap_has_not_heard_of_gets_a_grace_period() {
    let (scene, backend) = Scene::with_web();
    scene.world().quirks.unknown_to_iap.insert(backend.id.clone());
    scene.latch(GRANT).exits(1).says("Requested entity was not found");
    scene
        .latch(GRANT)
        .converges_after("was not found", |world| world.quirks.unknown_to_iap.clear());
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_denial_fails_at_once_or_after_its_grace() {
    let scene = Scene::empty();
    scene.world().denied.insert(("shop".into(), "compute.networkEndpointGroups.list".into()));
    // The cluster is missing too, and that must not hide the denial.
    scene.latch(GRANT).exits(1).says("Grant compute.networkEndpointGroups.list in project shop");
    assert_eq!(scene.world().requests("networkEndpointGroups").len(), 1);
    scene.latch(GRANT).env("LATCH_PERMISSION_GRACE", "1m").exits(1);
    let backend = scene.latch(GRANT).env("LATCH_PERMISSION_GRACE", "1m").converges_after(
        "Required",
        |world| {
            world.denied.clear();
            world.add_cluster(&scene.prod);
            world.add_ingress(&scene.prod, "shop/web", 80)
        },
    );
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn errors_that_time_cannot_mend_fail_at_once() {
    let disabled = Reply::with_reason(
        403,
        "PERMISSION_DENIED",
        "Compute Engine API has not been used in project 1",
        "SERVICE_DISABLED",
    );
    let scopes = Reply::with_reason(
        403,
        "PERMISSION_DENIED",
        "Request had insufficient authentication scopes.",
        "ACCESS_TOKEN_SCOPE_INSUFFICIENT",
    );
    let cases = [
        (disabled, "0s", "gcloud services enable"),
        (
            Reply::compute(403, "insufficientPermissions", "Insufficient Permission"),
            "1m",
            "no role would help",
        ),
        (scopes, "1m", "auth/cloud-platform; no role would help"),
        (
            Reply::rpc(400, "FAILED_PRECONDITION", "Users do not belong to a permitted customer."),
            "1m",
            "permitted customer",
        ),
        (
            Reply::compute(404, "notFound", "The resource 'projects/shop' was not found"),
            "1m",
            "was not found",
        ),
        (
            Reply::rpc(401, "UNAUTHENTICATED", "Invalid token ya29.s3cret-static"),
            "1m",
            "cannot be renewed",
        ),
    ];
    for (reply, grace, advice) in cases {
        let (scene, _) = Scene::with_web();
        scene.world().fault("aggregated/backendServices", 1, Fault::Reply(reply));
        scene.latch(GRANT).env("LATCH_PERMISSION_GRACE", grace).exits(1).says(advice);
        scene.assert_writes(0);
    }
}

#[test]
fn a_rejected_token_is_renewed_once() {
    let (scene, backend) = Scene::with_web();
    let latch = scene.latch(GRANT).without("CLOUDSDK_AUTH_ACCESS_TOKEN");
    scene.world().before(1, ":setIamPolicy", |world| world.tokens.revoke_all());
    latch.exits(0);
    scene.assert_granted_only(&[&backend]);
    assert_eq!(scene.world().requests("/token").len(), 2);

    scene.world().fault(
        ":getIamPolicy",
        2,
        Fault::Reply(Reply::rpc(401, "UNAUTHENTICATED", "Invalid")),
    );
    latch.exits(1).says("A new token was rejected too");
}

#[test]
fn a_failed_operation_fails_at_once() {
    side_by_side(pairs(&Change::WITH_OPERATION, &[false, true]), |(change, old_style)| {
        let scene = change.scene();
        scene.world().quirks.operation_failure = Some("The zone is on fire.".into());
        scene.world().quirks.status_message_only = old_style;
        let run = scene.latch(&change.config()).exits(1).says("The zone is on fire");
        // It may have failed after it stored the change.
        assert_eq!(run.output("changed"), "true");
        scene.assert_writes(1);
    });
}

#[test]
fn a_broken_cluster_fails_at_once() {
    side_by_side(pairs(&Change::ALL, &["ERROR", "STOPPING"]), |(change, status)| {
        let scene = change.scene();
        scene.world().cluster(&scene.prod)["status"] = status.into();
        scene.world().cluster(&scene.prod)["conditions"] =
            json!([{"message": "Out of addresses."}]);
        scene.latch(&change.config()).exits(1).says(&format!("{status}: Out of addresses"));
        scene.assert_writes(0);
    });
}

#[test]
fn three_writes_that_do_not_stick_fail() {
    let (scene, _) = Scene::with_web();
    scene.world().quirks.aliases.insert(DEV.into(), "group:developers@example.com".into());
    insta::assert_snapshot!(scene.latch(GRANT).exits(1).message("web"));
    scene.assert_writes(3);
}

#[test]
fn opposite_targets_are_a_config_error_or_both_fail() {
    let (scene, backend) = Scene::with_web();
    let peerings = "peerings: {a: {export_custom_routes: true}, b: {export_custom_routes: false}}";
    scene.latch(peerings).exits(2).says("targets a and b ask opposite things");
    assert!(scene.world().log.is_empty());

    let by_name =
        format!("b: {{name: {}, iap: {{remove_members: group:DEV@example.com}}}}", backend.name);
    let run = scene
        .latch(&GRANT.replace("{web:", &format!("{{{by_name}, a:")))
        .exits(1)
        .says("ask opposite things");
    assert_eq!([run.outcome("a"), run.outcome("b")], ["failed"; 2]);
    assert!(scene.world().writes().len() <= 1);
}

#[test]
fn the_read_back_begins_after_the_operation_ends() {
    for wait_returns_early in [false, true] {
        let scene = Scene::new();
        scene.world().quirks = simulator::Quirks {
            wait_returns_early,
            effect_before_done: true,
            operation_time: Duration::from_secs(20),
            ..Default::default()
        };
        scene.world().fault("/wait", 1, Fault::Reply(Reply::unavailable()));
        scene.latch(EXPORT).exits(0);
        let world = scene.world();
        assert!(world.operations.values().all(|operation| operation["status"] == "DONE"));
        assert!(world.log.last().unwrap().request.path.ends_with("/networks/vpc"));
    }
}

#[test]
fn waiting_targets_share_their_listings() {
    let scene = Scene::new();
    let targets: String =
        (0..100).map(|n| format!("\n  t{n}: {{service: shop/s{n}, discovery: compute}}")).collect();
    scene.latch(&format!("backends:{targets}")).args("--timeout 30s").exits(3);
    // At most five short pauses, and then at least half the interval each.
    assert!((1..=26).contains(&scene.world().requests("aggregated/backendServices").len()));
}
