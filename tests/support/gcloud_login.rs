//! A machine whose only credentials are the login of a stand-in for gcloud.

use serde_json::Value;

use crate::support::*;

pub const OPERATOR: &str = "olga@example.com";

/// The stand-in is on the `PATH`, and no metadata server answers.
pub fn on_a_laptop<'a>(scene: &Scene, latch: Latch<'a>) -> Latch<'a> {
    latch.without("CLOUDSDK_AUTH_ACCESS_TOKEN").envs([
        ("PATH", in_repository("tests/support/bin").display().to_string()),
        ("GCE_METADATA_HOST", closed_port(scene)),
    ])
}

/// The simulator's own port, on a loopback address where it does not listen.
pub fn closed_port(scene: &Scene) -> String {
    scene.simulator.address.replace("127.0.0.1", "127.0.0.2")
}

/// From now on, gcloud runs these shell commands.
pub fn gcloud_does(scene: &Scene, commands: &str) {
    scene.write("gcloud.sh", commands);
}

pub fn gcloud_answers(scene: &Scene, answer: &Value) {
    gcloud_does(scene, &format!("echo '{answer}'"));
}

/// From now on, gcloud gives one new token of this account.
pub fn log_in(scene: &Scene, account: &str) {
    let answer = scene.world().gcloud_answer(account);
    gcloud_answers(scene, &answer);
}

/// The arguments of each call so far.
pub fn gcloud_calls(scene: &Scene) -> Vec<String> {
    scene.read("gcloud-calls").lines().map(str::to_owned).collect()
}
