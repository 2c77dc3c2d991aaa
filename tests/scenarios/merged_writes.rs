//! Targets that share a resource share its write, and each keeps its own outcome.

use crate::support::access::{ranges, with_office};
use crate::support::admission::*;
use crate::support::changes::{many, side_by_side};
use crate::support::sites::assert_lacks;
use crate::support::*;

/// Targets `t0`, `t1` and so on for `shop/web`, each with these keys under `iap`.
fn on_web(targets: &[String]) -> String {
    many("backends", targets.len(), |n| format!("service: shop/web, iap: {{{}}}", targets[n]))
}

#[test]
fn three_targets_that_each_add_an_address_make_one_update() {
    let scene = with_office();
    let config = many("authorized_networks", 3, |n| format!("add: 203.0.113.{n}"));
    let run = scene.latch(&config).exits(0);
    assert_eq!(ranges(&scene), [OFFICE, "203.0.113.0/32", "203.0.113.1/32", "203.0.113.2/32"]);
    assert_eq!(["t0", "t1", "t2"].map(|id| run.outcome(id)), ["changed"; 3]);
    scene.assert_writes(1);
}

#[test]
fn more_targets_than_the_runtime_wakes_at_once_still_make_one_write() {
    let (scene, web) = Scene::with_web();
    let members = Vec::from_iter((0..200).map(|n| format!("members: user:u{n}@example.com")));
    scene.latch(&on_web(&members)).exits(0);
    assert_eq!(scene.world().accessors(&web).len(), members.len());
    assert_eq!(scene.world().writes().len(), 1);
}

#[test]
fn a_target_is_changed_only_if_its_own_wish_needed_the_write() {
    let (scene, web) = web_with(&[binding(ACCESSOR, &[BO])]);
    let config = on_web(&[BO, DEV, ANA].map(|member| format!("members: {member}")));
    let run = scene.latch(&config).exits(0);
    assert_eq!(["t0", "t1", "t2"].map(|id| run.outcome(id)), ["unchanged", "changed", "changed"]);
    assert_eq!(scene.world().accessors(&web), [DEV, ANA, BO]);
    scene.assert_writes(1);
}

#[test]
fn after_a_refused_merged_write_each_target_writes_alone_and_removals_come_first() {
    const TYPO: &str = "group:dev@exmaple.com";
    side_by_side(["outside the organization", "unknown"], |fault| {
        let (scene, web) = web_with(&[binding(ACCESSOR, &[ANA, BO])]);
        match fault {
            "unknown" => scene.world().quirks.unknown_members.insert(TYPO.into()),
            _ => scene.world().quirks.foreign_members.insert(TYPO.into()),
        };
        let wishes = [("members", TYPO), ("members", DEV), ("remove_members", ANA)];
        let config = on_web(&wishes.map(|(key, member)| format!("{key}: {member}")));
        let run = scene.latch(&config).exits(1);
        assert_eq!(["t0", "t1", "t2"].map(|id| run.outcome(id)), ["failed", "changed", "changed"]);
        assert_eq!(scene.world().accessors(&web), [DEV, BO]);
        assert_lacks(&scene.world().writes()[1].body, &[TYPO, DEV, ANA]);
        // An unknown group may be a new one, so its write is repeated for the propagation grace.
        if fault != "unknown" {
            scene.assert_writes(4);
        }
    });
}

#[test]
fn add_works_when_only_a_sibling_turns_the_list_on() {
    let (add, turn_on) = ("add: 203.0.113.7", "enabled: true");
    side_by_side([[add, turn_on], [turn_on, add]], |keys| {
        let scene = Scene::new();
        scene.latch(&many("authorized_networks", 2, |n| keys[n])).exits(0);
        assert_eq!(ranges(&scene), [RUNNER]);
        let mut world = scene.world();
        assert_eq!(world.cluster(&scene.prod)["masterAuthorizedNetworksConfig"]["enabled"], true);
        assert_eq!(world.writes().len(), 1);
    });
}

#[test]
fn a_removal_does_not_wait_for_a_target_whose_cluster_does_not_exist_yet() {
    let scene = with_office();
    scene.world().authorize(&scene.prod, RUNNER, "");
    let keys = [format!("remove: {RUNNER}"), format!("cluster: later, add: {RUNNER}")];
    let run = scene.latch(&many("authorized_networks", 2, |n| &keys[n])).exits(3);
    assert_eq!([run.outcome("t0"), run.outcome("t1")], ["changed", "pending"]);
    assert_eq!(ranges(&scene), [OFFICE]);
}
