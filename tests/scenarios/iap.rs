use serde_json::{Value, json};
use simulator::Backend;

use crate::support::*;

const ROLE: &str = "roles/iap.httpsResourceAccessor";
const GONE: &str = "deleted:group:dev@example.com?uid=123";

fn iap(keys: &str) -> String {
    format!("backends: {{web: {{service: shop/web, iap: {{{keys}}}}}}}")
}

fn others() -> [Value; 2] {
    [
        json!({
            "role": ROLE, "members": ["group:oncall@example.com", "user:ana@example.com"],
            "condition": {"title": "nights", "expression": "true"},
        }),
        json!({"role": "roles/iap.admin", "members": ["user:ana@example.com"], "futureField": 1}),
    ]
}

fn busy_policy() -> (Scene, Backend) {
    let (scene, backend) = Scene::with_web();
    let [conditional, admin] = others();
    let plain = json!({"role": ROLE, "members": [GONE, "user:ana@example.com"]});
    scene.world().store_policy(
        &backend.id,
        json!({"bindings": [conditional, admin, plain], "futureField": {"a": 1}}),
    );
    (scene, backend)
}

#[track_caller]
fn assert_others_kept(scene: &Scene, backend: &Backend) {
    let world = scene.world();
    assert_eq!(world.bindings(backend)[..2], others());
    assert_eq!(world.policies[&backend.id]["futureField"], json!({"a": 1}));
}

#[test]
fn a_grant_keeps_everything_else() {
    let (scene, backend) = busy_policy();
    scene.latch(GRANT).converges();
    assert_eq!(scene.world().accessors(&backend), [GONE, DEV, "user:ana@example.com"]);
    assert_others_kept(&scene, &backend);
}

#[test]
fn a_revocation_keeps_everything_else() {
    let (scene, backend) = busy_policy();
    scene.latch(&iap("remove_members: [user:ANA@example.com]")).converges();
    let world = scene.world();
    assert_eq!(world.accessors(&backend), [GONE]);
    let mut kept = others();
    kept[0]["members"] = json!(["group:oncall@example.com"]);
    assert_eq!(world.bindings(&backend)[..2], kept);
    assert_eq!(world.policies[&backend.id]["futureField"], json!({"a": 1}));
}

#[test]
fn exclusive_edits_this_role_and_condition_only() {
    let (scene, backend) = busy_policy();
    let exclusive =
        "exclusive: true, allow_others: [group:oncall@example.com, user:ana@example.com]";
    scene.latch(&iap(&format!("members: [{DEV}], {exclusive}"))).converges();
    assert_eq!(scene.world().accessors(&backend), [DEV]);
    scene.latch(&iap(&format!("members: [], {exclusive}"))).converges();
    assert_eq!(scene.world().bindings(&backend).len(), 2);
    assert_others_kept(&scene, &backend);
}

#[test]
fn a_role_and_a_condition_make_their_own_binding() {
    let (scene, backend) = busy_policy();
    let keys = "members: group:dev@example.com, role: projects/shop/roles/pass, \
                condition: {title: nights, expression: 'true', description: x}";
    scene.latch(&iap(keys)).converges();
    let condition = json!({"title": "nights", "expression": "true", "description": "x"});
    assert_eq!(
        scene.world().bindings(&backend)[3],
        json!({"role": "projects/shop/roles/pass", "members": [DEV], "condition": condition})
    );
    assert_others_kept(&scene, &backend);
    scene
        .latch(&iap(
            "members: group:dev@example.com, condition: {title: nights, expression: 'true'}",
        ))
        .converges();
    assert_eq!(scene.world().bindings(&backend)[0]["members"][0], DEV);
}

#[test]
fn addresses_ignore_case_and_principals_do_not() {
    let (scene, backend) = Scene::with_web();
    let principal = "principal://iam.googleapis.com/locations/global/workforcePools/p/subject/";
    scene.world().grant(&backend, &format!("{principal}ana"));
    scene
        .latch(&iap(&format!(
            "members: [Group:Dev@Example.com, group:dev@example.com, '{principal}Ana']"
        )))
        .converges();
    assert_eq!(
        scene.world().accessors(&backend),
        [DEV, &format!("{principal}Ana"), &format!("{principal}ana")]
    );
    scene.assert_writes(1);
}

#[test]
fn it_waits_for_iap_to_be_on_and_never_turns_it_on() {
    let (scene, backend) = Scene::with_web();
    scene.world().backend(&backend)["iap"] = json!({});
    let run = scene.latch(GRANT).is_pending().says("BackendConfig").says("Already changed");
    assert_eq!([run.output("web_iap_enabled"), run.output("changed")], ["false", "true"]);
    scene
        .latch(&iap("members: group:dev@example.com, require_enabled: false"))
        .exits(0)
        .says("warning: web: shop/web is open to anybody, since IAP is off");
    scene.latch(GRANT).converges_after("IAP is off", |world| {
        world.backend(&backend)["iap"]["enabled"] = true.into()
    });
    scene.assert_granted_only(&[&backend]);
    scene.assert_writes(1);
}

#[test]
fn the_public_needs_saying_so() {
    let (scene, backend) = Scene::with_web();
    scene.latch(&iap("members: [ALLUSERS]")).exits(2).says("allow_public");
    scene.latch(&iap("members: [allUsers], allow_public: true")).converges();
    assert_eq!(scene.world().accessors(&backend), ["allUsers"]);
    scene.latch(&iap("remove_members: [allUsers]")).converges();
    assert!(scene.world().bindings(&backend).is_empty());
}

#[test]
fn a_policy_without_an_etag_is_never_written_over() {
    let (scene, _) = busy_policy();
    scene.world().fault(
        ":getIamPolicy",
        1,
        simulator::Fault::Reply(simulator::Reply::json(200, &json!({}))),
    );
    scene.latch(GRANT).exits(1).says("the policy has no etag");
    scene.assert_writes(0);
}
