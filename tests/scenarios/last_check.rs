//! Exit 0 means that every target holds when the run ends, not that each held once.

use simulator::Fault;

use crate::support::changes::{Change, side_by_side};
use crate::support::endpoints::{closed_psc_cluster, trusting};
use crate::support::sites::{NEG_LISTING, assert_goes_on, web};
use crate::support::*;

const LATE: &str = "negs: {late: {service: shop/late}}";

/// The binary with this config, and with a target that waits until `end_the_wait`.
fn beside_a_wait<'a>(scene: &'a Scene, config: &str) -> Latch<'a> {
    scene.latch(&format!("{config}\n{LATE}"))
}

/// Starts it, and returns once it has logged `ending` and the other target waits.
fn start<'a>(latch: &Latch<'a>, ending: &str) -> Running<'a> {
    let mut running = latch.spawn();
    running.wait_for(ending);
    running.wait_for("late: waiting");
    running
}

fn end_the_wait(scene: &Scene) {
    scene.world().add_negs(&scene.prod, "shop/late", 80);
}

#[test]
fn a_backend_service_that_is_made_again_while_another_target_waits_is_granted_on() {
    let (scene, old) = Scene::with_web();
    let running = start(&beside_a_wait(&scene, GRANT), "web: done");
    scene.world().remove_backend(&old);
    let new = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    end_the_wait(&scene);
    let run = running.exits(0);
    assert_eq!([run.output("web_id"), run.outcome("web")], [&new.id, "changed"]);
    assert_eq!(scene.world().accessors(&new), [DEV]);
}

#[test]
fn wait_outputs_the_backend_service_that_is_there_at_the_end() {
    let (scene, old) = Scene::with_web();
    let mut running = start(&beside_a_wait(&scene, GRANT).args("wait"), "web: done");
    scene.world().remove_backend(&old);
    end_the_wait(&scene);
    running.wait_for("web: waiting");
    assert_goes_on(&scene, &mut running, NEG_LISTING, 3);
    let new = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    assert_eq!(running.exits(0).output("web_id"), new.id);
    scene.assert_writes(0);
}

#[test]
fn a_change_that_is_undone_meanwhile_is_made_again() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        let running = start(&beside_a_wait(&scene, &change.config()), "t: done");
        change.set(&mut scene.world(), &scene.prod, false);
        end_the_wait(&scene);
        change.assert_made(&scene, &running.exits(0));
        scene.assert_writes(2);
    });
}

#[test]
fn what_had_nothing_to_remove_removes_what_came_meanwhile() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        let running = start(&beside_a_wait(&scene, &change.opposite()), "t: done");
        change.set(&mut scene.world(), &scene.prod, true);
        end_the_wait(&scene);
        let run = running.exits(0);
        assert!(!change.holds(&mut scene.world(), &scene.prod), "{}", run.stderr);
        assert_eq!([run.outcome("t"), run.output("changed")], ["changed", "true"]);
    });
}

#[test]
fn a_change_that_still_holds_is_not_made_again_and_is_still_owned_up_to() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        let running = start(&beside_a_wait(&scene, &change.config()), "t: done");
        end_the_wait(&scene);
        change.assert_made(&scene, &running.exits(0));
        scene.assert_writes(1);
    });
}

#[test]
fn what_was_gone_and_has_come_back_is_waited_for() {
    let scene = Scene::new();
    let mut running = start(&beside_a_wait(&scene, &web("wait_for: gone")), "web: done");
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    end_the_wait(&scene);
    running.wait_for(&backend.name);
    assert_goes_on(&scene, &mut running, NEG_LISTING, 3);
    scene.world().remove_backend(&backend);
    scene.world().remove_negs(&scene.prod.negs("shop/web", 80));
    running.exits(0);
}

#[test]
fn a_revocation_that_was_skipped_is_made_if_its_backend_service_has_come() {
    let scene = Scene::new();
    let config = web(&format!("iap: {{remove_members: [{DEV}]}}, if_missing: skip"));
    let running = start(&beside_a_wait(&scene, &config), "skipped");
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    scene.world().grant(&backend, DEV);
    end_the_wait(&scene);
    let run = running.exits(0);
    assert_eq!([run.outcome("web"), run.output("web_id")], ["changed", &backend.id]);
    assert!(scene.world().accessors(&backend).is_empty());
}

#[test]
fn a_target_that_went_back_to_work_is_a_wait_after_which_the_others_are_checked() {
    let (scene, backend) = Scene::with_web();
    let mut running = start(&beside_a_wait(&scene, &format!("{GRANT}\n{EXPORT}")), "web: done");
    running.wait_for("own: done");
    scene.world().backend(&backend)["iap"]["enabled"] = false.into();
    end_the_wait(&scene);
    running.wait_for("web: waiting");
    assert_goes_on(&scene, &mut running, NEG_LISTING, 3);
    scene.world().own_peering(&scene.prod)["exportCustomRoutes"] = false.into();
    scene.world().backend(&backend)["iap"]["enabled"] = true.into();
    running.exits(0);
    scene.assert_main_job_done(&backend);
}

#[test]
fn a_write_in_the_last_check_calls_for_another() {
    let (scene, backend) = Scene::with_web();
    let mut running = start(&beside_a_wait(&scene, &format!("{GRANT}\n{EXPORT}")), "web: done");
    running.wait_for("own: done");
    scene.world().store_policy(&backend.id, serde_json::json!({}));
    let prod = scene.prod.clone();
    scene.world().before(1, ":setIamPolicy", move |world| {
        world.own_peering(&prod)["exportCustomRoutes"] = false.into();
    });
    end_the_wait(&scene);
    running.exits(0);
    scene.assert_main_job_done(&backend);
}

#[test]
fn a_deadline_that_passes_during_the_last_check_is_exit_3() {
    side_by_side(["IAP is off", "no answer"], |trouble| {
        let (scene, backend) = Scene::with_web();
        let latch = beside_a_wait(&scene, GRANT);
        let running = start(&latch, "web: done");
        match trouble {
            "IAP is off" => scene.world().backend(&backend)["iap"]["enabled"] = false.into(),
            _ => scene.world().fault(":getIamPolicy", usize::MAX, Fault::Stall),
        }
        end_the_wait(&scene);
        let run = running.exits(3);
        assert_eq!([run.outcome("web"), run.output("changed")], ["pending", "true"]);
    });
}

#[test]
fn a_run_that_never_waited_makes_no_request_for_a_last_check() {
    let (scene, backend) = Scene::with_jenkins();
    // First with both changes due, and then with neither.
    for most in [16, 10] {
        scene.world().log.clear();
        scene.bare().envs(MAIN_JOB).exits(0);
        scene.assert_main_job_done(&backend);
        let world = scene.world();
        let paths = Vec::from_iter(world.log.iter().map(|exchange| &exchange.request.path));
        assert!(paths.len() <= most, "{paths:#?}");
    }
}

#[test]
fn a_change_that_is_undone_is_made_again_although_the_targets_own_wait_needs_it() {
    let (scene, _) = closed_psc_cluster();
    let config = format!("control_planes: {{api: {{dns_access: true, reachable: true}}}}\n{LATE}");
    let latch = trusting(&scene, &config);
    let running = start(&latch, "api: done");
    scene.world().dns_config(&scene.prod)["allowExternalTraffic"] = false.into();
    end_the_wait(&scene);
    running.exits(0);
    assert_eq!(scene.world().dns_config(&scene.prod)["allowExternalTraffic"], true);
}
