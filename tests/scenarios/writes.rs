//! What a run says about its writes is what happened to them.

use std::fs;
use std::time::Duration;

use serde_json::Value;
use simulator::{Fault, Lag, Reply, World};

use crate::support::changes::*;
use crate::support::*;

/// Meets the first write with `fault`, just after `event`.
fn at_first_write(scene: &Scene, fault: Fault, event: impl Fn(&mut World) + Send + 'static) {
    scene.world().on_request(move |world, request| {
        (request.is_write() && world.writes().len() == 1).then(|| {
            event(world);
            fault.clone()
        })
    });
}

fn claims_a_change(run: &Run) -> bool {
    run.stderr.to_lowercase().contains("already changed")
}

#[test]
fn writes_that_are_undone_count_as_a_change_but_are_not_said_to_hold() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        let prod = scene.prod.clone();
        scene.world().on_request(move |world, _| {
            if change.holds(world, &prod) {
                change.set(world, &prod, false);
            }
            None
        });
        let run = scene.latch(&change.config()).exits(1).says("undoing");
        assert_eq!([run.outcome("t"), run.output("changed")], ["failed", "true"]);
        assert!(!claims_a_change(&run), "{}", run.stderr);
        scene.assert_writes(3);
    });
}

#[test]
fn a_write_that_got_a_503_and_cannot_be_read_back_is_unconfirmed() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        let prod = scene.prod.clone();
        at_first_write(&scene, Fault::Reply(Reply::unavailable()), move |world| match change {
            Change::Peering => world.own_peering(&prod)["state"] = "INACTIVE".into(),
            Change::Grant => world.remove_backend(&web(world, &prod)),
            _ => world.remove_cluster(&prod),
        });
        let mut running = scene.latch(&change.config()).spawn();
        running.wait_for(match change {
            Change::Peering => "INACTIVE",
            Change::Grant => "no backend service",
            _ => "no cluster prod",
        });
        running.signal("TERM");
        let run = running.exits(143);
        assert!(run.message("t").contains("unconfirmed"), "{}", run.stderr);
        assert!(!claims_a_change(&run), "{}", run.stderr);
        assert_eq!(run.output("changed"), "true");
    });
}

#[test]
fn a_refused_write_is_no_change() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        at_first_write(&scene, Fault::Reply(Reply::invalid("Not today.")), |_| ());
        let run = scene.latch(&change.config()).exits(1).says("Not today");
        assert_eq!(run.output("changed"), "false");
        assert!(!claims_a_change(&run) && !run.stderr.contains("unconfirmed"), "{}", run.stderr);
    });
}

#[test]
fn a_change_that_somebody_else_got_in_first_is_not_ours() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        let prod = scene.prod.clone();
        let conflict = Reply::rpc(409, "ABORTED", "The etag does not match.");
        at_first_write(&scene, Fault::Reply(conflict), move |world| change.set(world, &prod, true));
        let run = scene.latch(&change.config()).exits(0);
        assert_eq!([run.outcome("t"), run.output("changed")], ["unchanged", "false"]);
        scene.assert_writes(1);
    });
}

#[test]
fn a_write_whose_reply_is_lost_is_confirmed_by_a_read_even_a_late_one() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        scene.world().set_lag(Lag::all(Duration::from_secs(1)));
        at_first_write(&scene, Fault::LoseReply, |_| ());
        let run = scene.latch(&change.config()).exits(0);
        change.assert_made(&scene, &run);
        assert!(!run.message("t").contains("unconfirmed"), "{}", run.stderr);
        scene.assert_writes(1);
    });
}

#[test]
fn a_confirmed_write_is_reported_when_the_target_fails_later() {
    let scene = Scene::new();
    scene.world().add_pool(&scene.prod, "other");
    scene.world().on_request(|world, request| {
        let is_second = request.is_write() && world.writes().len() == 2;
        is_second.then(|| Fault::Reply(Reply::invalid("Not today.")))
    });
    let run = scene.latch(&Change::PoolTag.config()).exits(1);
    assert_eq!(run.output("changed"), "true");
    let message = run.message("t").to_lowercase();
    let (_, made) = message.split_once("already changed").expect(&message);
    for pool in ["nodes", "other"] {
        let is_tagged = scene.world().pool_tags(&scene.prod, pool) == ["hooks"];
        assert_eq!(made.contains(pool), is_tagged, "{message}");
    }
}

/// Target `a` names the project by its id, and `b` by its number.
fn by_id_and_by_number(scene: &Scene, section: &str, a: &str, b: &str) -> String {
    let number = scene.world().project_number("shop");
    format!("{section}: {{a: {{{a}}}, b: {{project: '{number}', {b}}}}}")
}

#[test]
fn opposite_targets_clash_however_the_project_is_spelt() {
    side_by_side(pairs(&Change::ALL, &["apply", "plan"]), |(change, command)| {
        let scene = change.scene();
        let (on, off) = (change.keys(true), change.keys(false));
        let config = by_id_and_by_number(&scene, change.section(), &on, &off);
        let run = under(&scene, command, &config).exits(1).says("opposite");
        assert_eq!([run.outcome("a"), run.outcome("b")], ["failed"; 2]);
        assert!(scene.world().writes().len() <= 1);
    });
}

#[test]
fn targets_that_agree_write_once_however_the_project_is_spelt() {
    side_by_side(Change::ALL, |change| {
        let scene = change.scene();
        scene.world().quirks.operation_time = Duration::from_secs(20);
        let keys = change.keys(true);
        scene.latch(&by_id_and_by_number(&scene, change.section(), &keys, &keys)).exits(0);
        assert!(change.holds(&mut scene.world(), &scene.prod));
        scene.assert_writes(1);
    });
}

#[test]
fn writes_to_namesakes_are_not_writes_that_do_not_stick() {
    side_by_side([Change::Grant, Change::Range, Change::PoolTag, Change::DnsAccess], |change| {
        let scene = change.scene();
        let prod = scene.prod.clone();
        scene.world().on_request(move |world, _| {
            let writes = world.writes().len();
            if writes <= 3 && change.holds(world, &prod) {
                change.set_up(world, &prod);
                if change != Change::Grant {
                    world.cluster(&prod)["id"] = format!("{writes:064}").into();
                }
            }
            None
        });
        change.assert_made(&scene, &scene.latch(&change.config()).exits(0));
        scene.assert_writes(4);
    });
}

#[test]
fn if_one_output_cannot_be_written_the_others_say_failed() {
    let files = ["github-output", "latch-outputs.env", "latch-outputs.json"];
    side_by_side(pairs(&files, &["apply", "wait", "plan"]), |(broken, command)| {
        let (scene, _) = Scene::with_web();
        let path = scene.path(broken);
        scene.world().before(1, "", move |_| {
            let _ = fs::remove_file(&path);
            fs::create_dir(&path).unwrap();
        });
        let latch = under(&scene, command, GRANT)
            .envs([("GITHUB_OUTPUT", "github-output"), ("BUILDER_OUTPUT", "builder")]);
        latch.exits(1).says(broken);
        for file in ["latch-outputs.json", "builder/output"] {
            if file != broken {
                let document: Value = serde_json::from_str(&scene.read(file)).unwrap();
                assert_eq!(document["status"], "failed", "{file}");
            }
        }
    });
}

#[test]
fn a_cluster_or_a_pool_with_no_etag_is_not_written() {
    for etag in [serde_json::Value::Null, "".into()] {
        let scene = crate::support::access::with_office();
        scene.world().cluster(&scene.prod)["etag"] = etag.clone();
        scene.world().cluster(&scene.prod)["nodePools"][0]["etag"] = etag;
        for config in [
            "authorized_networks: {t: {add: 192.0.2.1}}",
            "control_planes: {t: {dns_access: true}}",
            "node_tags: {t: {add: hooks}}",
        ] {
            assert_eq!(scene.latch(config).exits(1).says("no etag").output("changed"), "false");
        }
        scene.latch("authorized_networks: {t: {add: 198.51.100.0/24}}").exits(0);
        scene.assert_writes(0);
    }
}
