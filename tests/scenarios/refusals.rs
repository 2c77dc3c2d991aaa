//! Google's cause is shown whole, and advice is given only where it would help.

use std::time::Duration;

use serde_json::json;
use simulator::{Fault, METADATA_EMAIL, Reply, Shape, VIOLATION_ID};

use crate::support::*;

const TAG: &str = "node_tags: {hooks: {pools: nodes, add: hooks}}";
const SHAPES: [Shape; 2] = [Shape::Compute, Shape::Rpc];

#[test]
fn a_member_made_a_moment_ago_gets_the_propagation_grace() {
    let (scene, backend) = Scene::with_web();
    scene.world().quirks.unknown_members.insert(DEV.into());
    let hurried = scene.latch(GRANT).env("LATCH_PROPAGATION_GRACE", "10s");
    let run = hurried.exits(1).says("Group dev@example.com does not exist");
    assert_eq!(run.output("changed"), "false");
    scene.latch(GRANT).converges_after("does not exist", |world| {
        world.quirks.unknown_members.clear();
    });
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_service_perimeter_keeps_its_id_and_blames_no_role() {
    for api in ["container", "compute", "iap", "cloudresourcemanager"] {
        let (scene, _) = Scene::with_web();
        scene.world().quirks.behind_perimeter.insert(api.into());
        let run = scene.latch(GRANT).exits(1).says("VPC Service Controls").never_says("Grant ");
        assert!(run.message("web").contains(VIOLATION_ID), "{}", run.message("web"));
        scene.assert_writes(0);
    }
}

#[test]
fn a_refused_quota_project_is_named_with_where_it_came_from() {
    let (scene, _) = Scene::with_web();
    scene.world().denied.insert(("billing".into(), "serviceusage.services.use".into()));
    let mut login = scene.world().user_login();
    login["quota_project_id"] = "billing".into();
    let file = scene.write("login.json", login.to_string());
    for (variable, value, origin) in [
        ("GOOGLE_CLOUD_QUOTA_PROJECT", "billing", "GOOGLE_CLOUD_QUOTA_PROJECT"),
        ("CLOUDSDK_BILLING_QUOTA_PROJECT", "billing", "CLOUDSDK_BILLING_QUOTA_PROJECT"),
        ("GOOGLE_APPLICATION_CREDENTIALS", &file, "`quota_project_id`"),
    ] {
        for config in [EXPORT, "backends: {web: {name: web}}"] {
            let latch = scene.latch(config).without("CLOUDSDK_AUTH_ACCESS_TOKEN");
            let run = latch.env(variable, value).exits(1).says("quota project billing");
            run.says(origin).never_says("Grant container.").never_says("Grant compute.");
        }
    }
    scene.assert_writes(0);
}

#[test]
fn a_cause_that_no_role_would_mend_gets_no_advice_about_roles() {
    for (reason, message) in [
        ("BILLING_DISABLED", "This API method requires billing to be enabled"),
        ("CONSUMER_SUSPENDED", "Consumer 'projects/shop' has been suspended"),
        ("SERVICE_DISABLED", "Kubernetes Engine API has not been used in project shop"),
        ("ORG_RESTRICTION_VIOLATION", "Access denied by organization restriction"),
        ("RESOURCE_USAGE_RESTRICTION_VIOLATED", "Request is disallowed by a constraint"),
    ] {
        let scene = Scene::new();
        let reply = Reply::with_reason(403, "PERMISSION_DENIED", message, reason);
        scene.world().fault("/clusters", usize::MAX, Fault::Reply(reply));
        scene.latch(EXPORT).exits(1).says(message).never_says("Grant ");
        scene.assert_writes(0);
    }
}

#[test]
fn a_denial_says_whom_to_grant_what() {
    let scene = Scene::new();
    scene.deny("compute.networks.updatePeering");
    let latch = scene.latch(EXPORT).without("CLOUDSDK_AUTH_ACCESS_TOKEN");
    let advice = "Grant compute.networks.updatePeering in project shop to";
    latch.exits(1).says(&format!("{advice} {METADATA_EMAIL}"));
    let robot = "latch@shop.iam.gserviceaccount.com";
    let impersonating = latch.env("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", robot);
    impersonating.exits(1).says(&format!("{advice} {robot}"));
    assert_eq!(scene.world().own_peering(&scene.prod)["exportCustomRoutes"], false);
}

#[test]
fn the_cause_is_shown_wherever_in_the_reply_it_is() {
    let bad_field = json!({
        "@type": "type.googleapis.com/google.rpc.BadRequest",
        "fieldViolations": [{"field": "policy.bindings[0]", "description": "Unknown function"}],
    });
    let second_error = json!({"error": {
        "code": 400, "message": "Invalid request",
        "errors": [{"message": "Invalid request"}, {"message": "The role is not grantable"}],
    }});
    let mut cases = vec![
        (Reply::invalid("Invalid argument.").with_detail(bad_field), "Unknown function"),
        (Reply::json(400, &second_error), "The role is not grantable"),
    ];
    let foreign = "User dev@example.com is not in permitted organization";
    cases.extend(SHAPES.map(|shape| (Reply::domain_restricted(shape, DEV), foreign)));
    for (reply, cause) in cases {
        let (scene, backend) = Scene::with_web();
        scene.world().fault(":setIamPolicy", usize::MAX, Fault::Reply(reply));
        let run = scene.latch(GRANT).exits(1);
        assert!(run.message("web").contains(cause), "{}", run.message("web"));
        assert!(scene.world().accessors(&backend).is_empty());
    }
}

#[test]
fn the_quota_on_concurrent_operations_is_waited_out() {
    for shape in SHAPES {
        let scene = Scene::new();
        for write in ["/updatePeering", "/nodePools/"] {
            scene.world().fault(write, 2, Fault::Reply(Reply::too_many_operations(shape)));
        }
        scene.latch(&format!("{EXPORT}\n{TAG}")).converges().says("concurrent operations");
        assert_eq!(scene.world().own_peering(&scene.prod)["exportCustomRoutes"], true);
        assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), ["hooks"]);
    }
}

#[test]
fn a_refusal_in_unknown_words_is_waited_out_while_an_operation_runs() {
    for ends_unseen in [false, true] {
        let scene = Scene::new();
        let prod = scene.prod.clone();
        scene.world().quirks.busy_in_unknown_words = true;
        let mut writes = 0;
        // It starts just before the write, so that no earlier read can have shown it.
        scene.world().on_request(move |world, request| {
            writes += usize::from(request.is_write());
            if request.is_write() && writes == 1 {
                world.run_rivals(&prod, 1, Duration::from_secs(3600));
            } else if writes == 1 && ends_unseen {
                world.settle();
            }
            None
        });
        let latch = scene.latch(TAG);
        if ends_unseen {
            latch.converges();
        } else {
            latch.converges_after("operation-", |world| world.settle());
        }
        assert_eq!(scene.world().pool_tags(&scene.prod, "nodes"), ["hooks"]);
    }
}

#[test]
fn a_refusal_in_unknown_words_fails_on_an_idle_cluster() {
    let scene = Scene::new();
    let reply = Reply::rpc(400, "FAILED_PRECONDITION", "The pool's version is too old.");
    scene.world().fault("/nodePools/", usize::MAX, Fault::Reply(reply));
    let run = scene.latch(TAG).exits(1).says("The pool's version is too old");
    assert_eq!(run.output("changed"), "false");
    assert!(scene.world().pool_tags(&scene.prod, "nodes").is_empty());
}
