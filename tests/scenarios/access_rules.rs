//! What `members`, `remove_members` and `exclusive` edit beside a condition, and what then fails.

use serde_json::Value;
use simulator::Level;

use crate::support::admission::*;
use crate::support::changes::{pairs, side_by_side};
use crate::support::roles::printed;
use crate::support::sites::assert_has;
use crate::support::*;

const EVE: &str = "user:eve@example.com";
const ONLY_DEV: &str = "members: [group:dev@example.com], exclusive: true";

fn until(year: u32) -> String {
    UNEXPIRED.replace("2999", &year.to_string())
}

fn contract(members: &[&str], year: u32) -> Value {
    conditional(ACCESSOR, members, "contract", &until(year))
}

/// The `condition` key that asks for `contract`.
fn on_contract(year: u32) -> String {
    format!("condition: {{title: contract, expression: '{}'}}", until(year))
}

/// Targets on `shop/web`, each with an id and its keys under `iap`.
fn on_web(targets: &[(&str, &str)]) -> String {
    let line =
        |(id, keys): &(&str, &str)| format!("\n  {id}: {{service: shop/web, iap: {{{keys}}}}}");
    format!("backends:{}", String::from_iter(targets.iter().map(line)))
}

#[test]
fn a_member_who_is_dropped_while_the_expiry_moves_is_out_of_the_old_version_too() {
    side_by_side([format!("remove_members: {BO}"), "exclusive: true".to_owned()], |drop_bo| {
        let (scene, web) = web_with(&[contract(&[BO, EVE], 2098)]);
        with_iap(&scene, &format!("members: {EVE}, {drop_bo}, {}", on_contract(2099))).converges();
        assert_policy(&scene, &web, &[contract(&[EVE], 2099)]);
    });
}

#[test]
fn members_stay_in_an_expired_version_and_revoked_ones_do_not() {
    let (scene, web) = web_with(&[contract(&[BO, EVE], 2020)]);
    let keys = format!("members: {EVE}, remove_members: {BO}, {}", on_contract(2099));
    with_iap(&scene, &keys).converges();
    assert_policy(&scene, &web, &[contract(&[EVE], 2020), contract(&[EVE], 2099)]);
}

#[test]
fn a_condition_that_is_added_to_a_plain_grant_fails_until_that_grant_is_ended() {
    let (scene, web) = web_with(&[binding(ACCESSOR, &[BO])]);
    let limited = format!("members: {BO}, {}", on_contract(2099));
    let run = with_iap(&scene, &limited).exits(1).says("limits nothing").says("second target");
    assert_has(run.message("web"), &[BO, ACCESSOR, &web.name]);
    assert_policy(&scene, &web, &[binding(ACCESSOR, &[BO]), contract(&[BO], 2099)]);
    with_iap(&scene, &limited).args("plan").exits(4);
    assert_eq!(reads_above(&scene), [""; 0]);

    // The remedy that it gave. One target grants Bo, while another takes away his other grants.
    let targets = [("web", &*limited), ("end", &format!("remove_members: {BO}"))];
    scene.latch(&on_web(&targets)).converges();
    assert_policy(&scene, &web, &[contract(&[BO], 2099)]);
}

#[test]
fn a_plain_grant_that_is_asked_for_or_allowed_does_not_fail_a_condition() {
    let policy = [binding(ACCESSOR, &[BO]), contract(&[BO], 2099)];
    let (scene, web) = web_with(&policy);
    let limited = format!("members: {BO}, {}", on_contract(2099));
    scene.latch(&on_web(&[("web", &limited), ("plain", &format!("members: {BO}"))])).is_settled();
    with_iap(&scene, &format!("{limited}, allow_others: [{BO}]")).is_settled();
    assert_policy(&scene, &web, &policy);
}

#[test]
fn an_exclusive_target_with_a_condition_fails_on_a_stranger_without_one() {
    let policy = [contract(&[BO], 2099), binding(ACCESSOR, &[EVE])];
    let (scene, web) = web_with(&policy);
    let keys = format!("members: {BO}, exclusive: true, {}", on_contract(2099));
    with_iap(&scene, &keys).exits(1).says(EVE).says("second target");
    assert_policy(&scene, &web, &policy);
}

#[test]
fn a_second_target_ends_a_members_grant_in_another_binding_as_the_refusal_advises() {
    let (scene, web) = web_with(&[binding(ACCESSOR, &[DEV]), binding(PASS, &[DEV])]);
    with_iap(&scene, ONLY_DEV).exits(1).says(PASS).says("second target");
    let end = format!("remove_members: {DEV}, role: {PASS}");
    scene.latch(&on_web(&[("web", ONLY_DEV), ("end", &end)])).converges();
    assert_policy(&scene, &web, &[binding(ACCESSOR, &[DEV])]);
}

#[test]
fn a_wildcard_revocation_contradicts_a_conditional_grant() {
    side_by_side([String::new(), on_contract(2098)], |condition| {
        let (scene, web) = web_with(&[]);
        let config = format!(
            "{}\n  leaver: {{service: '*/*', iap: {{remove_members: {BO}, {condition}}}}}",
            on_web(&[("web", &format!("members: {BO}, {}", on_contract(2099)))])
        );
        scene.latch(&config).exits(2).says("opposite").says(BO);
        assert!(scene.world().log.is_empty());

        // Only the listings show that this name is within the wildcard's reach.
        let by_name = config.replace("service: shop/web", &format!("name: {}", web.name));
        scene.latch(&by_name).exits(1).says("opposite");
    });
}

#[test]
fn a_contractor_who_gains_a_permanent_grant_on_the_project_is_drift() {
    let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV]), contract(&[BO], 2099)]);
    let limited = format!("members: {BO}, {}", on_contract(2099));
    let plan = scene.latch(&on_web(&[("web", ONLY_DEV), ("bo", &limited)])).args("plan");
    plan.exits(0);
    bind_above(&scene, Level::Project, binding(ACCESSOR, &[BO]));
    assert_has(&plan.exits(4).stdout, &[BO, "project shop", "allow_inherited"]);
    scene.assert_writes(0);
}

#[test]
fn allow_others_never_keeps_a_revoked_member() {
    side_by_side([BO, "true"], |allowed| {
        let (scene, web) = web_with(&[contract(&[BO, EVE], 2099)]);
        with_iap(&scene, &format!("remove_members: {BO}, allow_others: {allowed}")).converges();
        assert_policy(&scene, &web, &[contract(&[EVE], 2099)]);

        // Only `true` exempts the target from its checks.
        bind_above(&scene, Level::Project, binding(ACCESSOR, &[BO]));
        let latch = with_iap(&scene, &format!("remove_members: {BO}, allow_others: {allowed}"));
        latch.exits(if allowed == BO { 1 } else { 0 });
    });
}

#[test]
fn a_revocation_from_a_named_app_that_is_open_removes_the_member_and_fails() {
    side_by_side(["allUsers", "allAuthenticatedUsers", "domain:example.com"], |crowd| {
        let (scene, web) = web_with(&[binding(ACCESSOR, &[ANA, crowd])]);
        let run = revoke_ana(&scene, "shop/web").exits(1).says("LATCH_IAP_ALLOW_OTHERS");
        assert_has(run.message("backend"), &[ANA, crowd, &web.name]);
        assert_policy(&scene, &web, &[binding(ACCESSOR, &[crowd])]);
        revoke_ana(&scene, "shop/web").args("plan").exits(4);
        with_iap(&scene, &format!("remove_members: {ANA}, allow_others: [{crowd}]")).is_settled();
    });
    let (scene, web) = web_with(&[binding(ACCESSOR, &[ANA])]);
    scene.world().backend(&web)["iap"]["enabled"] = false.into();
    revoke_ana(&scene, "shop/web").exits(1).says("IAP is off");
    assert_policy(&scene, &web, &[]);
    revoke_ana(&scene, "shop/web").args("plan").exits(4);
}

#[test]
fn a_domain_admits_only_the_users_of_that_very_domain() {
    let policy = [binding(ACCESSOR, &["domain:example.com", "domain:ample.org"])];
    let (scene, web) = web_with(&policy);
    let others = "group:ana@example.com, user:bo@eu.example.com, user:eve@example.org";
    with_iap(&scene, &format!("remove_members: [{others}]")).is_settled();
    with_iap(&scene, "remove_members: user:Ana@Example.COM").exits(1).says("domain:example.com");
    assert_policy(&scene, &web, &policy);
}

#[test]
fn a_revocation_takes_every_port_and_load_balancer_unless_it_is_narrowed() {
    let table: [(&str, i32, &[usize]); 4] = [
        ("", 0, &[0, 1, 2]),
        ("port: 80,", 0, &[0, 1]),
        ("region: europe-west1,", 0, &[1]),
        ("match: one,", 1, &[]),
    ];
    side_by_side(table, |(keys, code, revoked)| {
        let (scene, web) = Scene::with_web();
        let mut world = scene.world();
        let backends = [
            web,
            world.add_gateway(&scene.prod, "shop/web", 80, Some("europe-west1")),
            world.add_ingress(&scene.prod, "shop/web", 8080),
        ];
        backends.iter().for_each(|backend| world.grant(backend, ANA));
        drop(world);
        let target = format!("{{service: shop/web, {keys} iap: {{remove_members: {ANA}}}}}");
        scene.latch(&format!("backends: {{web: {target}}}")).exits(code);
        for (index, backend) in backends.iter().enumerate() {
            assert_eq!(scene.world().accessors(backend).is_empty(), revoked.contains(&index));
        }
    });
}

#[test]
fn a_target_that_only_omits_narrows_no_edit_and_excuses_no_revoked_member() {
    let limited = format!("members: {BO}, {}", on_contract(2099));
    let config = on_web(&[("bo", &limited), ("end", &format!("remove_members: {BO}"))]);
    let (scene, web) = web_with(&[contract(&[BO], 2099)]);
    scene.latch(&config).is_settled();
    scene.latch(&config).args("--only end").converges();
    assert_policy(&scene, &web, &[]);

    // With a condition of its own, its edit does not reach his contract, so its check meets it.
    let nights = format!("remove_members: {BO}, condition: {{title: nights, expression: 'true'}}");
    let config = on_web(&[("bo", &limited), ("end", &nights)]);
    scene.latch(&config).converges();
    scene.latch(&config).args("--only end").exits(1).says("still admitted");
    assert_policy(&scene, &web, &[contract(&[BO], 2099)]);
}

#[test]
fn the_other_checks_accept_an_omitted_targets_grants_if_its_variables_are_set() {
    let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV]), contract(&[BO], 2099)]);
    let limited = format!("members: '${{CONTRACTOR}}', {}", on_contract(2099));
    let config = on_web(&[("web", ONLY_DEV), ("bo", &limited)]);
    let alone = |config: &str| scene.latch(config).args("--only web");
    alone(&config).env("CONTRACTOR", BO).is_settled();
    alone(&config).exits(1).says(BO).never_says("CONTRACTOR");

    // It must fit this backend service.
    for elsewhere in
        ["service: shop/api", "service: shop/web, port: 81", "service: shop/web, cluster: staging"]
    {
        let config = config.replace("bo: {service: shop/web", &format!("bo: {{{elsewhere}"));
        alone(&config).env("CONTRACTOR", BO).exits(1).says(BO);
    }
    scene.assert_writes(0);
}

#[test]
fn allow_inherited_accepts_a_grant_on_any_higher_level_and_none_on_the_app() {
    let config = format!("allow_inherited: [{ANA}]\n{}", on_web(&[("web", ONLY_DEV)]));
    let (scene, web) = web_with(&[binding(ACCESSOR, &[DEV])]);
    for (level, role) in pairs(&LEVELS, &[ACCESSOR, ORG_PASS]) {
        bind_above(&scene, level, binding(role, &[ANA]));
    }
    bind_above(&scene, Level::Project, contract(&[ANA], 2099));
    scene.latch(&config).is_settled();
    scene.world().bind(&web.id, contract(&[ANA], 2099));
    scene.latch(&config).exits(1).says(&web.name).says("allow_others");
    scene.assert_writes(0);
}

#[test]
fn allow_inherited_never_excuses_a_revoked_member() {
    side_by_side([ANA, "domain:example.com"], |inherited| {
        let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV])]);
        bind_above(&scene, Level::Project, binding(ACCESSOR, &[inherited]));
        let target = on_web(&[("web", &format!("{ONLY_DEV}, remove_members: {ANA}"))]);
        let latch = scene.latch(&format!("allow_inherited: [{inherited}]\n{target}"));
        latch.exits(1).says("still admitted").says("project shop");
        scene.assert_writes(0);
    });
}

#[test]
fn a_refusal_says_its_heading_and_each_remedy_once_and_counts_a_long_list() {
    let strangers = Vec::from_iter((10..24).map(|n| format!("user:u{n}@example.com")));
    let strangers = Vec::from_iter(strangers.iter().map(String::as_str));
    let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV]), binding(PASS, &strangers[..2])]);
    bind_above(&scene, TEAM_FOLDER, binding(ACCESSOR, &strangers[2..]));
    let run = with_iap(&scene, ONLY_DEV).exits(1);
    let line = &run.errors()[0];
    for once in ["not in the config", "remove_members", "allow_others", "allow_inherited", "4 more"]
    {
        assert_eq!(line.matches(once).count(), 1, "{once}: {line}");
    }
    assert_has(line, &[strangers[0], strangers[9], "folder 4101"]);
}

#[test]
fn a_plain_grant_makes_the_requests_and_needs_the_role_that_it_did_in_0_2_0() {
    let (scene, web) = web_with(&[binding(PASS, &[ANA]), binding(ACCESSOR, &["allUsers"])]);
    let latch = scene.latch(GRANT);
    let role = printed(&latch, "apply");
    let ready_made: Value =
        serde_saphyr::from_str(&read("examples/cloud-build/roles/iap.yaml")).unwrap();
    assert_eq!(Value::from_iter(role.iter().map(|it| &*it.1)), ready_made["includedPermissions"]);
    scene.world().granted = Some(role);
    latch.exits(0);
    assert_policy(&scene, &web, &[binding(PASS, &[ANA]), binding(ACCESSOR, &["allUsers", DEV])]);
    assert_eq!(reads_above(&scene), [""; 0]);
    let paths = Vec::from_iter(scene.world().requests("").iter().map(|it| it.path.clone()));
    assert_eq!(paths.len(), 11, "{paths:#?}");
}
