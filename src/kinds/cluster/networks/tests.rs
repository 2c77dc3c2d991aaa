use serde_json::{Value, json};

use super::*;
use crate::kinds::cluster::endpoints::tests::{
    DNS, Edits, IP, LIST, alone, assert_decides, cluster,
};

const RUNNER: &str = "203.0.113.7/32";

fn decide(keys: &Value, edits: Edits, written: Option<&Write>) -> Result<Decision, Reason> {
    let (target, wishes) = alone::<AuthorizedNetworksSettings>(keys);
    let state =
        State { cluster: cluster(edits), own: Some([203, 0, 113, 7].into()), planned: None };
    if let Some(write) = written {
        Kind::require_others_kept(write, &state, &wishes)?;
        return Ok(Decision::AsAsked);
    }
    let decision = target.decide(&state, &state, &wishes, None)?;
    if matches!(decision, Decision::Change(_)) {
        Kind::merge(&state, &state, &[&*target], &wishes)?;
    }
    Ok(decision)
}

fn add(cidr: &str) -> Value {
    json!({"add": [{"cidr": cidr}]})
}

/// The runner's address is the list's only entry.
fn named(name: &str) -> (&'static str, Value) {
    (LIST, json!({"cidrBlocks": [{"cidrBlock": RUNNER, "displayName": name}]}))
}

fn expires(time: &str) -> (&'static str, Value) {
    named(&format!("gke-latch-expires-20270101T{time}00Z"))
}

#[test]
fn what_each_list_calls_for_at_noon() {
    let for_an_hour = || json!({"add": [{"cidr": "self", "expires_after": "1h"}]});
    let until_one = "+203.0.113.7/32 (gke-latch-expires-20270101T130000Z)";
    let table: &[(Value, Edits, &str)] = &[
        (add(RUNNER), &[], "+203.0.113.7/32"),
        (add("198.51.100.0/24"), &[], "done"),
        (for_an_hour(), &[], until_one),
        (for_an_hour(), &[named("nat")], "done"),
        (for_an_hour(), &[expires("1230")], "done"),
        (for_an_hour(), &[expires("1229")], &format!("- ... {until_one}")),
        (add(RUNNER), &[expires("1300")], "- ... Z), +203.0.113.7/32"),
        (json!({"release": [{"cidr": "self"}]}), &[expires("1300")], "-203.0.113.7/32 ... Z)"),
        (json!({"release": [{"cidr": "self"}]}), &[named("nat")], "done if still absent"),
        (json!({"remove": ["self"]}), &[named("nat")], "-203.0.113.7/32 (nat)"),
        (json!({"remove": ["198.51.100.0/25"]}), &[], "done if still absent"),
        (json!({}), &[expires("1155")], "done"),
        (json!({}), &[expires("1154")], "-203.0.113.7/32 ... Z)"),
    ];
    for (keys, edits, expected) in table {
        assert_decides(decide(keys, edits, None), expected);
    }
}

#[test]
fn what_each_sort_of_cluster_calls_for() {
    let off = || (LIST, json!({"enabled": false, "cidrBlocks": []}));
    let no_ip = || (IP, json!({"enabled": false}));
    let open_dns = || (DNS, json!({"allowExternalTraffic": true}));
    let no_public = || (IP, json!({"enablePublicEndpoint": false}));
    let google = || (LIST, json!({"gcpPublicCidrsAccessEnabled": true}));
    let full = |count: usize| {
        let blocks = (0..count).map(|n| json!({"cidrBlock": format!("192.0.2.{n}/32")}));
        (LIST, json!({"cidrBlocks": Value::from_iter(blocks)}))
    };
    let shut_out = || json!({"google_cloud_access": false});
    let table: &[(Value, Edits, &str)] = &[
        (add(RUNNER), &[off()], "refused ... `enabled: true`"),
        (shut_out(), &[off(), google()], "refused ... admits everybody"),
        (json!({"google_cloud_access": true}), &[off()], "done"),
        (json!({"enabled": true}), &[off()], "enabled: false → true"),
        (json!({"enabled": false}), &[], "enabled: true → false, -198.51.100.0/24 (office)"),
        (shut_out(), &[google()], "google_cloud_access: true → false"),
        (shut_out(), &[], "done if still absent"),
        (add(RUNNER), &[no_ip(), open_dns()], "not applicable ... prod.example.com"),
        (json!({"google_cloud_access": true}), &[no_ip()], "not applicable ... IP access is off"),
        (add("self"), &[no_public()], "refused ... no public endpoint"),
        (add("10.20.0.0/16"), &[no_public()], "+10.20.0.0/16"),
        (add(RUNNER), &[full(99)], "+203.0.113.7/32"),
        (add(RUNNER), &[full(100)], "refused ... GKE allows 100"),
        (
            add(RUNNER),
            &[full(50), (IP, json!({"privateEndpoint": ""}))],
            "refused ... GKE allows 50",
        ),
        (json!({"remove": ["192.0.2.0"]}), &[full(120)], "-192.0.2.0/32"),
    ];
    for (keys, edits, expected) in table {
        assert_decides(decide(keys, edits, None), expected);
    }
}

#[test]
fn the_read_back_names_a_neighbouring_setting_that_was_reset() {
    let google = || (LIST, json!({"gcpPublicCidrsAccessEnabled": true}));
    let table: &[(Value, Edits, Edits, &str)] = &[
        (json!({"remove": ["198.51.100.0/24"]}), &[], &[(LIST, json!({"cidrBlocks": []}))], "done"),
        (json!({"google_cloud_access": true}), &[], &[google()], "done"),
        (json!({}), &[], &[google()], "refused ... google_cloud_access: false → true"),
        (json!({}), &[(IP, json!({"globalAccess": true}))], &[], "refused ... global_access"),
        (json!({}), &[(DNS, json!({"allowExternalTraffic": true}))], &[], "refused ... dns_access"),
    ];
    for (keys, before, after, expected) in table {
        let update = ClusterUpdate::AuthorizedNetworks(AuthorizedNetworks::default());
        let write = Write::Cluster { cluster: cluster(before), update };
        assert_decides(decide(keys, after, Some(&write)), expected);
    }
}
