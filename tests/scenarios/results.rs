//! A result says what changed, in the words of the person who asked for it.

use crate::support::admission::*;
use crate::support::sites::{assert_has, assert_lacks};
use crate::support::*;

#[test]
fn an_offboarding_names_its_apps_and_the_roles_that_the_leaver_keeps() {
    let expired = conditional(AUDIT, &[ANA], "old", EXPIRED);
    let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV, ANA]), binding(ADMIN, &[ANA]), expired]);
    for service in ["data/dashboard", "data/admin"] {
        let backend = scene.world().add_ingress(&scene.prod, service, 80);
        scene.world().grant(&backend, ANA);
    }
    scene.world().add_ingress(&scene.prod, "shop/api", 80);
    let apps = format!("{ANA} from 3 apps: data/admin, data/dashboard, shop/web");
    let keeps = format!("{ANA} keeps {ADMIN} on shop/web; ");
    let latch = revoke_ana(&scene, "*/*");
    latch.clone().args("plan").exits(4).says(&format!("would revoke {apps}"));
    latch.exits(0).says(&format!("changed  revoked {apps}; {keeps}")).never_says(AUDIT);
    latch.exits(0).says(&format!("nothing to revoke from {ANA}; {keeps}"));
}

#[test]
fn a_plan_of_an_offboarding_names_the_apps_that_will_stay_open() {
    let (scene, _) = web_with(&[binding(ACCESSOR, &[ANA, "domain:example.com"])]);
    revoke_ana(&scene, "*/*").args("plan").exits(4).says(&format!(
        "would revoke {ANA} from shop/web; \
         still open to whoever was revoked: shop/web (it admits domain:example.com)"
    ));
    scene.assert_writes(0);
}

#[test]
fn the_outputs_of_a_plan_name_each_resource_that_would_change() {
    let (scene, backend) = web_with(&[binding(ACCESSOR, &[ANA])]);
    let run = revoke_ana(&scene, "*/*").args("plan").exits(4);
    assert_has(run.message("backend"), &[&backend.name, &format!("-{ANA}")]);
}

#[test]
fn a_new_expression_is_a_grant_and_no_revocation() {
    let (scene, _) = web_with(&[conditional(ACCESSOR, &[BO], "contract", UNEXPIRED)]);
    let keys = format!("members: {BO}, condition: {{title: contract, expression: 'true'}}");
    let binding = format!("{ACCESSOR} with condition \"contract\"");
    let run = with_iap(&scene, &keys).exits(0).never_says("revoked").never_says("keeps");
    run.says(&format!("granted {BO} access to shop/web, as {binding};"));
}

#[test]
fn exclusive_says_whom_it_took_out_and_what_they_keep() {
    let (scene, _) = web_with(&[binding(ACCESSOR, &[ANA, BO]), binding(ADMIN, &[BO])]);
    with_iap(&scene, &format!("members: {DEV}, exclusive: true")).exits(0).says(&format!(
        "revoked {ANA}, {BO} from shop/web; granted {DEV} access to shop/web; \
         {BO} keeps {ADMIN} on shop/web"
    ));
}

#[test]
fn a_plan_says_that_an_app_whose_iap_was_turned_off_is_open() {
    for members in [&[DEV][..], &[]] {
        let (scene, web) = Scene::with_web();
        members.iter().for_each(|member| scene.world().grant(&web, member));
        scene.world().backend(&web)["iap"]["enabled"] = false.into();
        let run = scene.latch(GRANT).args("plan").exits(4).says("shop/web is open to anybody");
        assert_has(&run.stdout, &["web: not met: shop/web is open to anybody"]);
    }
}

#[test]
fn a_target_that_fails_still_says_what_it_changed() {
    let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV, ANA])]);
    bind_above(&scene, TEAM_FOLDER, binding(ACCESSOR, &[ANA]));
    let run = revoke_ana(&scene, "*/*").exits(1);
    assert_lacks(&run.errors()[0], &["Already changed"]);
    run.says(&format!("Already changed: revoked {ANA} from shop/web"));
}
