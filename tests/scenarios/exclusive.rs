//! With `exclusive`, nobody else is admitted by any binding, unless `allow_others` says so.

use simulator::{Fault, Level, Reply};

use crate::support::admission::*;
use crate::support::changes::side_by_side;
use crate::support::sites::{assert_has, assert_lacks};
use crate::support::*;

const ONLY_DEV: &str = "members: [group:dev@example.com], exclusive: true";

#[test]
fn an_outsider_in_another_binding_is_drift_that_it_never_edits() {
    let ways = [
        conditional(ACCESSOR, &[ANA], "always", "true"),
        conditional(ACCESSOR, &[ANA], "contract", UNEXPIRED),
        binding(PASS, &["allUsers"]),
        binding(ORG_PASS, &["domain:example.com"]),
    ];
    side_by_side(ways, |way| {
        let (scene, backend) = web_with(&[binding(ACCESSOR, &[DEV])]);
        let latch = with_iap(&scene, ONLY_DEV);
        latch.clone().args("plan").exits(0);
        scene.world().bind(&backend.id, way.clone());
        let words = [&way["members"][0], &way["role"]].map(|word| word.as_str().unwrap());
        assert_has(&printed_by(&latch.clone().args("plan").exits(4)), &words);
        scene.assert_writes(0);

        scene.world().grant(&backend, BO);
        assert_has(&latch.exits(1).says("allow_others").stderr, &words);
        assert_policy(&scene, &backend, &[binding(ACCESSOR, &[DEV]), way]);
    });
}

#[test]
fn an_outsider_above_is_drift_until_allow_others_names_them() {
    side_by_side(LEVELS, |level| {
        let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV])]);
        bind_above(&scene, level, binding(ACCESSOR, &[ANA, BO]));
        assert_has(&printed_by(&with_iap(&scene, ONLY_DEV).args("plan").exits(4)), &[ANA, BO]);
        let allowing = |who: &str| with_iap(&scene, &format!("{ONLY_DEV}, allow_others: [{who}]"));
        assert_lacks(allowing(ANA).exits(1).says(BO).message("web"), &[ANA]);
        allowing(&format!("user:ANA@example.com, {BO}")).is_settled();
        scene.assert_writes(0);
    });
}

#[test]
fn those_who_are_not_admitted_are_no_drift() {
    let harmless = [
        conditional(ACCESSOR, &[ANA], "contract", EXPIRED),
        binding(ADMIN, &[ANA]),
        binding(AUDIT, &[ANA]),
    ];
    let (scene, web) = web_with(&harmless);
    scene.world().grant(&web, DEV);
    for level in LEVELS {
        harmless.iter().for_each(|binding| bind_above(&scene, level, binding.clone()));
    }
    with_iap(&scene, ONLY_DEV).args("plan").exits(0);
    with_iap(&scene, ONLY_DEV).is_settled();
}

#[test]
fn its_own_member_in_another_binding_or_on_another_level_is_drift() {
    let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV]), binding(PASS, &[DEV])]);
    with_iap(&scene, ONLY_DEV).exits(1).says(PASS);
    let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV])]);
    bind_above(&scene, Level::Project, binding(ACCESSOR, &[DEV]));
    with_iap(&scene, ONLY_DEV).exits(1).says("project shop").says("allow_inherited");
    scene.assert_writes(0);
}

#[test]
fn allow_others_grants_nothing_and_keeps_nobody_in_the_targets_own_binding() {
    let nights = conditional(ACCESSOR, &[ANA], "nights", "true");
    let (scene, backend) = web_with(&[binding(ACCESSOR, &[ANA]), nights.clone()]);
    with_iap(&scene, &format!("{ONLY_DEV}, allow_others: [{ANA}, {BO}]")).converges();
    assert_policy(&scene, &backend, &[binding(ACCESSOR, &[DEV]), nights]);
}

#[test]
fn allow_others_true_narrows_no_edit_and_reads_no_higher_level() {
    side_by_side([ONLY_DEV.to_owned(), format!("remove_members: {ANA}")], |keys| {
        let policy = |own: &[&str]| {
            let nights = conditional(ACCESSOR, &[ANA], "nights", "true");
            [binding(ACCESSOR, own), nights, binding(PASS, &[ANA])]
        };
        let (scene, backend) = web_with(&policy(&[DEV, ANA]));
        bind_above(&scene, Level::Project, binding(ACCESSOR, &[ANA]));
        with_iap(&scene, &format!("{keys}, allow_others: true")).converges();
        let left = if keys == ONLY_DEV { 3 } else { 1 };
        assert_policy(&scene, &backend, &policy(&[DEV])[..left]);
        let reads = reads_above(&scene);
        assert!(reads.iter().all(|path| path.ends_with(PASS)), "{reads:#?}");
    });
}

#[test]
fn allow_others_false_allows_nobody_and_a_bare_address_is_refused() {
    let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV]), binding(PASS, &[ANA])]);
    with_iap(&scene, &format!("{ONLY_DEV}, allow_others: false")).exits(1).says(ANA);
    with_iap(&scene, &format!("{ONLY_DEV}, allow_others: [ana@example.com]"))
        .exits(2)
        .says("user:");
    scene.assert_writes(0);
}

#[test]
fn remove_members_ends_the_drift_that_exclusive_reports() {
    let (scene, backend) = web_with(&[conditional(ACCESSOR, &[ANA], "always", "true")]);
    with_iap(&scene, &format!("{ONLY_DEV}, remove_members: [{ANA}]")).converges();
    assert_policy(&scene, &backend, &[binding(ACCESSOR, &[DEV])]);
}

#[test]
fn a_member_that_another_target_grants_there_is_accepted_there_alone() {
    let (scene, web) = web_with(&[]);
    let api = scene.world().add_ingress(&scene.prod, "shop/api", 80);
    let config = format!(
        "backends:
  web: {{service: shop/web, iap: {{{ONLY_DEV}}}}}
  api: {{service: shop/api, iap: {{{ONLY_DEV}}}}}
  guest: {{name: {}, iap: {{members: {ANA}, condition: {{title: t, expression: 'true'}}}}}}",
        web.name
    );
    let guest = conditional(ACCESSOR, &[ANA], "t", "true");
    scene.latch(&config).converges();
    scene.latch(&config).args("plan").exits(0);
    assert_policy(&scene, &web, &[binding(ACCESSOR, &[DEV]), guest.clone()]);

    scene.world().bind(&api.id, guest);
    let run = scene.latch(&config).exits(1);
    assert_eq!([run.outcome("web"), run.outcome("api")], ["unchanged", "failed"]);
}

#[test]
fn a_member_is_accepted_although_the_target_that_grants_it_is_slow_to_find_its_backend() {
    side_by_side([false, true], |is_inherited| {
        let policy = [binding(ACCESSOR, &[DEV]), conditional(ACCESSOR, &[ANA], "t", "true")];
        let (scene, web) = web_with(&policy[..if is_inherited { 1 } else { 2 }]);
        if is_inherited {
            bind_above(&scene, Level::Project, binding(ACCESSOR, &[ANA]));
        }
        scene.world().fault("/clusters", 8, Fault::Reply(Reply::unavailable()));
        let config = format!(
            "backends:
  web: {{name: {}, iap: {{{ONLY_DEV}}}}}
  guest:
    service: shop/web
    iap: {{members: {ANA}, condition: {{title: t, expression: 'true'}}}}",
            web.name
        );
        // The other target asks for her on the backend service, and not on the project.
        scene.latch(&config).exits(if is_inherited { 1 } else { 0 });
        assert_policy(&scene, &web, &policy);
    });
}

#[test]
fn another_targets_grant_that_admits_nobody_does_not_shield_a_member() {
    let expired = format!("condition: {{title: t, expression: '{EXPIRED}'}}");
    side_by_side([format!("role: {ADMIN}"), format!("role: {AUDIT}"), expired], |keys| {
        let (scene, web) = web_with(&[conditional(ACCESSOR, &[ANA, BO], "always", "true")]);
        let config = format!(
            "backends:
  leaver: {{service: shop/web, iap: {{remove_members: {ANA}}}}}
  other: {{service: shop/web, iap: {{members: {ANA}, {keys}}}}}"
        );
        scene.latch(&config).converges();
        let bindings = scene.world().bindings(&web);
        assert!(bindings.contains(&conditional(ACCESSOR, &[BO], "always", "true")), "{bindings:?}");
        assert_eq!(bindings.len(), 2);
    });
}

#[test]
fn a_custom_role_that_is_still_to_be_granted_is_read_before_it_shields_a_member() {
    let held = [binding(ACCESSOR, &[ANA]), conditional(ACCESSOR, &[ANA, BO], "always", "true")];
    let (scene, web) = web_with(&held);
    let config = format!(
        "backends:
  leaver: {{service: shop/web, iap: {{remove_members: {ANA}}}}}
  other: {{service: shop/web, iap: {{members: {ANA}, role: {AUDIT}}}}}"
    );
    assert_has(&scene.latch(&config).args("plan").exits(4).stdout, &["always"]);
    scene.latch(&config).converges();
    let left = [conditional(ACCESSOR, &[BO], "always", "true"), binding(AUDIT, &[ANA])];
    assert_policy(&scene, &web, &left);
}
