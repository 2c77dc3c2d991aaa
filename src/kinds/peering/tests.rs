use serde_json::{Value, json};

use super::*;
use crate::kinds::cluster::endpoints::tests::{DNS, Edits, IP, alone, assert_decides, cluster};

/// A network whose one peering, `peer`, is ACTIVE unless `fields` say otherwise.
fn network(fields: &Value) -> Rc<Network> {
    let mut peering = json!({"name": "peer", "state": "ACTIVE"});
    peering.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Rc::new(serde_json::from_value(json!({"peerings": [peering]})).unwrap())
}

fn state(network: Option<Rc<Network>>, matches: &[&str]) -> State {
    let path = NetworkPath { project: "shop".into(), name: "vpc".into() };
    State { path, owner: None, network, matches: matches.iter().map(|it| it.to_string()).collect() }
}

fn decide(keys: Value, state: State, written: Option<&Write>) -> Result<Decision, Reason> {
    let (target, wishes) = alone::<PeeringSettings>(&keys);
    if let Some(write) = written {
        Kind::require_others_kept(write, &state, &wishes)?;
    }
    let mut decision = Decision::AsAsked;
    for (_, peering) in target.pick(state.clone())?.resources {
        decision = target.decide(&peering, &state, &wishes, written)?;
    }
    target.require_in_effect(&state).map(|()| decision)
}

#[test]
fn what_each_peering_calls_for() {
    let export = || json!({"export_custom_routes": true});
    let consensus = |status| {
        json!({
            "exportCustomRoutes": true, "updateStrategy": "CONSENSUS",
            "connectionStatus": {"consensusState": {"updateStatus": status}},
        })
    };
    for (keys, fields, expected) in [
        (json!({}), json!({}), "done"),
        (export(), json!({"importCustomRoutes": true}), "export_custom_routes: false → true"),
        (export(), json!({"exportCustomRoutes": true}), "done"),
        (export(), json!({"state": "INACTIVE"}), "wait ... not ACTIVE: INACTIVE"),
        (json!({}), json!({"state": "A_NEW_STATE"}), "wait ... A_NEW_STATE"),
        (export(), consensus("PENDING_PEER_ACKNOWLEDGEMENT"), "wait ... both sides"),
        (export(), consensus("IN_SYNC"), "done"),
        (json!({"export_subnet_routes_with_public_ip": true}), json!({}), "done"),
        (
            json!({"export_subnet_routes_with_public_ip": false, "import_custom_routes": false}),
            json!({}),
            "export_subnet_routes_with_public_ip: true → false",
        ),
    ] {
        let state = state(Some(network(&fields)), &["peer"]);
        assert_decides(decide(keys, state, None), expected);
    }
}

#[test]
fn only_a_single_match_is_worked_on() {
    let there = || Some(network(&json!({})));
    for (state, expected) in [
        (state(None, &[]), "absent ... no network projects/shop/global/networks/vpc"),
        (state(there(), &[]), "absent ... did you mean peer?"),
        (state(there(), &["peer", "peer-2"]), "refused ... peer, peer-2"),
    ] {
        assert_decides(decide(json!({"name": "pear"}), state, None), expected);
    }
}

#[test]
fn a_cluster_without_a_peering_is_told_what_would_help() {
    let open = (DNS, json!({"allowExternalTraffic": true}));
    let table: &[(bool, Edits, &str)] = &[
        (false, &[], "not applicable ... {dns_access: true, reachable: true}"),
        (false, &[open], "not applicable ... {api: {reachable: true}}"),
        (false, &[(IP, json!({"privateEndpoint": ""}))], "not applicable ... only a public"),
        (true, &[], "refused ... Private Service Connect"),
    ];
    for (required, edits, expected) in table {
        let state = State { owner: Some(cluster(edits)), ..state(None, &[]) };
        assert_decides(decide(json!({"required": required}), state, None), expected);
    }
}

#[test]
fn the_read_back_names_a_flag_that_moved_unasked() {
    let before = network(&json!({"importCustomRoutes": true}));
    let after = state(Some(network(&json!({"exportCustomRoutes": true}))), &["peer"]);
    for (import, expected) in
        [(None, "refused ... `import_custom_routes: true`"), (Some(false), "done")]
    {
        let keys = json!({"export_custom_routes": true, "import_custom_routes": import});
        let flags = alone::<PeeringSettings>(&keys).0.flags();
        let write = Write::Peering { network: before.clone(), name: "peer".into(), flags };
        assert_decides(decide(keys, after.clone(), Some(&write)), expected);
    }
}
