//! Runs with every kind and every wait, broken at each request in turn.

use std::time::Duration;

use serde_json::json;
use simulator::{Fault, Lag, Reply};

use crate::support::admission::{ACCESSOR, ANA, TOP_FOLDER, bind_above, binding};
use crate::support::changes::side_by_side;
use crate::support::conditions::Condition;
use crate::support::jobs::{Job, Leaver, Settings, Waits};
use crate::support::*;

/// Longer than the first pauses, so that some look meets it.
const LAG: Duration = Duration::from_secs(1);

/// Runs `case` on a new job for each request of a clean run. A panic names the request.
fn sweep<J: Job>(case: impl Fn(&J, usize) + Sync) {
    let clean = J::new();
    clean.succeeds();
    let requests = clean.scene().world().log.len();
    assert!(requests >= 20, "{requests}");
    side_by_side(1..=requests, |nth| case(&J::new(), nth));
}

fn fault_at(scene: &Scene, nth: usize, fault: Fault) {
    scene.world().on_request(move |world, _| (world.log.len() == nth).then(|| fault.clone()));
}

/// As `fault_at`, and for its next two tries, so that the whole look fails.
fn lasting_fault_at(scene: &Scene, nth: usize, fault: Fault) {
    let mut tries = 0..3;
    scene.world().on_request(move |world, request| {
        let first = &world.log.get(nth - 1)?.request;
        let is_same = (&first.method, &first.path) == (&request.method, &request.path);
        (is_same && tries.next().is_some()).then(|| fault.clone())
    });
}

/// Every other run lags, and `parity` says which.
fn lag_if_odd(scene: &Scene, parity: usize) {
    if parity % 2 == 1 {
        scene.world().set_lag(Lag::all(LAG));
    }
}

fn survives<J: Job>(fault: Fault, parity: usize) {
    sweep(|job: &J, nth| {
        lag_if_odd(job.scene(), nth + parity);
        match fault {
            Fault::Reply(_) => lasting_fault_at(job.scene(), nth, fault.clone()),
            _ => fault_at(job.scene(), nth, fault.clone()),
        }
        job.succeeds();
    });
}

#[test]
fn each_request_fails() {
    survives::<Settings>(Fault::Reply(Reply::unavailable()), 0);
    survives::<Waits>(Fault::Reply(Reply::unavailable()), 0);
}

#[test]
fn each_reply_is_lost() {
    survives::<Settings>(Fault::LoseReply, 0);
    survives::<Waits>(Fault::LoseReply, 0);
}

/// To a writer this is a lost reply, so it lags at the requests at which that test does not.
#[test]
fn each_body_is_cut_short() {
    survives::<Settings>(Fault::CutBody, 1);
}

#[test]
fn each_request_stalls() {
    survives::<Settings>(Fault::Stall, 1);
    survives::<Waits>(Fault::Stall, 1);
}

#[test]
fn each_request_is_refused_for_good() {
    sweep(|job: &Settings, nth| {
        fault_at(&job.scene, nth, Fault::Reply(Reply::invalid("Refused.")));
        let run = job.latch().spawn().finish();
        let refused = job.scene.world().log.get(nth - 1).map(|it| it.request.path.clone());
        // The members of any other NEG of the cluster prove as much.
        let was_needed = refused.is_some_and(|path| !path.ends_with("/listNetworkEndpoints"));
        assert_eq!(run.code, i32::from(was_needed), "{}", run.stderr);
        job.scene.world().clear_hooks();
        job.succeeds();
    });
}

#[test]
fn a_rival_writes_before_each_request() {
    sweep(|job: &Settings, nth| {
        lag_if_odd(&job.scene, nth);
        job.scene.world().before(nth, "", job.rival());
        job.succeeds();
    });
}

#[test]
fn a_revocation_survives_each_failed_request_and_each_lost_reply() {
    survives::<Leaver>(Fault::Reply(Reply::unavailable()), 0);
    survives::<Leaver>(Fault::LoseReply, 1);
}

#[test]
fn a_rival_writes_to_the_policy_before_each_request_of_a_revocation() {
    sweep(|job: &Leaver, nth| {
        lag_if_odd(&job.scene, nth);
        job.scene.world().before(nth, "", job.rival());
        job.succeeds();
    });
}

#[test]
fn no_failed_request_of_a_revocation_hides_a_grant_on_a_folder() {
    sweep(|job: &Leaver, nth| {
        bind_above(&job.scene, TOP_FOLDER, binding(ACCESSOR, &[ANA]));
        lasting_fault_at(&job.scene, nth, Fault::Reply(Reply::unavailable()));
        job.latch().exits(1).says(ANA).says("4202");
    });
}

#[test]
fn a_run_after_a_kill_at_each_request_finishes_the_job() {
    sweep(|job: &Settings, nth| {
        let scene = &job.scene;
        let stale = json!({"status": "succeeded", "outputs": {"web_id": "stale"}});
        scene.write("latch-outputs.json", stale.to_string());
        scene.write("latch-outputs.env", "export WEB_ID='stale'");
        lag_if_odd(scene, nth);
        fault_at(scene, nth, Fault::StallReply);
        let mut running = job.latch().spawn();
        scene.eventually("that request", || {
            scene.world().log.get(nth - 1).is_some_and(|exchange| exchange.status.is_some())
                || running.has_ended()
        });
        if running.has_ended() {
            return job.assert_true(&running.finish());
        }
        running.signal("KILL");
        assert_eq!(
            running.finish().json,
            json!({"schema": 1, "status": "interrupted", "outputs": {}, "targets": {}})
        );
        assert_eq!(scene.read("latch-outputs.env"), "");
        job.succeeds();
    });
}

#[test]
fn no_one_reply_makes_an_unmet_condition_pass_for_met() {
    let one_pass = |job: &Waits| {
        let run = job.latch().args("--timeout 0").spawn().finish();
        for condition in Condition::ALL {
            let outcome = run.outcome(&condition.id());
            assert!(["pending", "failed"].contains(&outcome), "{condition:?}\n{}", run.stderr);
        }
        job.scene.world().log.len()
    };
    let requests = one_pass(&Waits::unmet());
    let replies = [
        Reply::unavailable(),
        Reply::compute(403, "forbidden", "Required permission"),
        Reply::compute(404, "notFound", "Not found"),
        Reply::json(200, &json!({})),
    ];
    for reply in replies {
        side_by_side((1..=requests).map(|nth| (reply.status, nth)), |(_, nth)| {
            let job = Waits::unmet();
            let reply = reply.clone();
            job.scene.world().on_request(move |world, request| {
                // To a signed-in call, a 200 is the very thing that is waited for.
                let is_proof = reply.status == 200 && request.verified_claims().is_some();
                (world.log.len() == nth && !is_proof).then(|| Fault::Reply(reply.clone()))
            });
            one_pass(&job);
        });
    }
}
