//! `decide`, on clusters as GKE gives them. The peering and authorized networks use these too.

use serde_json::{Value, json};

use super::*;

pub const DNS: &str = "/controlPlaneEndpointsConfig/dnsEndpointConfig";
pub const IP: &str = "/controlPlaneEndpointsConfig/ipEndpointsConfig";
pub const LIST: &str = "/controlPlaneEndpointsConfig/ipEndpointsConfig/authorizedNetworksConfig";

/// Fields to set, each in the object at a JSON pointer.
pub type Edits<'a> = &'a [(&'a str, Value)];

/// A Private Service Connect cluster that admits an office, read at noon, after `edits`.
pub fn cluster(edits: Edits) -> Rc<Cluster> {
    let office = json!({"cidrBlock": "198.51.100.0/24", "displayName": "office"});
    let mut reply = json!({
        "name": "prod", "endpoint": "192.0.2.9",
        "controlPlaneEndpointsConfig": {
            "dnsEndpointConfig": {"endpoint": "prod.example.com"},
            "ipEndpointsConfig": {
                "enabled": true, "privateEndpoint": "10.0.0.2",
                "authorizedNetworksConfig": {"enabled": true, "cidrBlocks": [office]},
            },
        },
    });
    for (pointer, fields) in edits {
        let object = reply.pointer_mut(pointer).and_then(Value::as_object_mut).unwrap();
        object.extend(fields.as_object().unwrap().clone());
    }
    let mut cluster: Cluster = serde_json::from_value(reply).unwrap();
    cluster.read_at = "2027-01-01T12:00:00Z".parse().ok();
    Rc::new(cluster)
}

/// `expected` is the whole verdict, or its start and some later words, apart by ` ... `.
#[track_caller]
pub fn assert_decides(decision: Result<Decision, Reason>, expected: &str) {
    let verdict = match decision {
        Ok(Decision::AsAsked) => "done".to_owned(),
        Ok(Decision::AsAskedByAbsence) => "done if still absent".to_owned(),
        Ok(Decision::Change(change)) => change.summary(),
        Err(reason) => match reason.sort {
            Sort::NotApplicable => format!("not applicable: {reason}"),
            Sort::Refused => format!("refused: {reason}"),
            Sort::Absent { .. } => format!("absent: {reason}"),
            Sort::NotYet => format!("wait: {reason}"),
            _ => format!("error: {reason}"),
        },
    };
    let holds = match expected.split_once(" ... ") {
        Some((start, words)) => verdict.starts_with(start) && verdict.contains(words),
        None => verdict == expected,
    };
    assert!(holds, "expected {expected:?}, got {verdict:?}");
}

/// The wishes of a run that has only this target.
pub fn alone<K: serde::de::DeserializeOwned>(keys: &Value) -> (Rc<K>, Wishes<K>) {
    let target: Rc<K> = Rc::new(serde_json::from_value(keys.clone()).unwrap());
    (target.clone(), Wishes { in_force: vec![target], possible: Vec::new() })
}

/// The decisions on both settings, as one.
fn decide(keys: &Value, edits: Edits, written: Option<&Write>) -> Result<Decision, Reason> {
    let ((target, wishes), cluster) = (alone::<ControlPlaneSettings>(keys), cluster(edits));
    if let Some(write) = written {
        Kind::require_others_kept(write, &cluster, &wishes)?;
    }
    let (mut switches, mut removes) = (Vec::new(), false);
    for which in [Setting::DnsAccess, Setting::GlobalAccess] {
        match target.decide(&(cluster.clone(), which), &cluster, &wishes, written)? {
            Decision::Change(change) => switches.extend(change.switches),
            decision => removes |= matches!(decision, Decision::AsAskedByAbsence),
        }
    }
    match target.not_applicable(&cluster) {
        Some(reason) => Err(reason),
        None if switches.is_empty() => Ok(Decision::as_asked(removes)),
        None => Ok(Decision::Change(Change::of_switches(String::new(), switches))),
    }
}

#[test]
fn what_each_cluster_calls_for() {
    let dns = || (DNS, json!({"allowExternalTraffic": true}));
    let global = || (IP, json!({"globalAccess": true}));
    let deprecated =
        json!({"privateClusterConfig": {"masterGlobalAccessConfig": {"enabled": true}}});
    let no_ip = || (IP, json!({"enabled": false}));
    let both = json!({"dns_access": true, "global_access": true});
    let table: &[(Value, Edits, &str)] = &[
        (json!({}), &[dns(), global()], "done"),
        (both.clone(), &[], "dns_access: false → true, global_access: false → true"),
        (both.clone(), &[dns()], "global_access: false → true"),
        (both.clone(), &[dns(), global()], "done"),
        (both.clone(), &[dns(), ("", deprecated)], "done"),
        (both, &[no_ip()], "dns_access: false → true"),
        (json!({"dns_access": false}), &[], "done if still absent"),
        (json!({"dns_access": false}), &[dns()], "dns_access: true → false"),
        (json!({"dns_access": false}), &[dns(), no_ip()], "refused ... last way in"),
        (json!({"global_access": false}), &[global()], "global_access: true → false"),
        (json!({"global_access": true}), &[no_ip()], "not applicable ... dns_access: true"),
        (json!({"global_access": true, "reachable": true}), &[no_ip()], "done"),
        (
            json!({"global_access": true}),
            &[(IP, json!({"privateEndpoint": ""}))],
            "not applicable ... no private endpoint",
        ),
    ];
    for (keys, edits, expected) in table {
        assert_decides(decide(keys, edits, None), expected);
    }
}

#[test]
fn the_read_back_fails_on_a_reset_and_not_on_another_jobs_change() {
    let on = |place, field: &str| (place, json!({field: true}));
    let off = |place, field: &str| (place, json!({field: false}));
    let ranges = |name| {
        (LIST, json!({"cidrBlocks": [{"cidrBlock": "203.0.113.7/32", "displayName": name}]}))
    };
    let no_ranges = || (LIST, json!({"cidrBlocks": []}));
    let table: &[(Edits, Edits, &str)] = &[
        (&[], &[], "done"),
        (&[], &[on(DNS, "allowExternalTraffic")], "done"),
        (&[], &[ranges("rival")], "done"),
        (&[ranges("gke-latch-expires-20270101T130000Z")], &[no_ranges()], "done"),
        (&[on(LIST, "gcpPublicCidrsAccessEnabled")], &[], "done"),
        (&[on(DNS, "allowExternalTraffic")], &[], "refused ... dns_access: true → false"),
        (&[on(DNS, "enableK8sCertsViaDns")], &[], "refused ... enableK8sCertsViaDns"),
        (&[], &[off(IP, "enabled")], "refused ... IP access: true → false"),
        (&[off(IP, "enablePublicEndpoint")], &[], "refused ... public endpoint: false → true"),
        (&[], &[on(LIST, "gcpPublicCidrsAccessEnabled")], "refused ... google_cloud_access"),
        (&[on(LIST, "privateEndpointEnforcementEnabled")], &[], "refused ... Enforcement"),
        (&[], &[off(LIST, "enabled")], "refused ... authorized networks: on → off"),
        (&[], &[no_ranges()], "refused ... -198.51.100.0/24 (office)"),
    ];
    for (before, after, expected) in table {
        let update = ClusterUpdate::GlobalAccess(true);
        let write = Write::Cluster { cluster: cluster(before), update };
        let after = [*after, &[on(IP, "globalAccess")]].concat();
        assert_decides(decide(&json!({"global_access": true}), &after, Some(&write)), expected);
    }

    // A twin job has made this target's other change meanwhile.
    let before = cluster(&[on(DNS, "allowExternalTraffic"), on(IP, "globalAccess")]);
    let write = Write::Cluster { cluster: before, update: ClusterUpdate::DnsAccess(false) };
    let keys = json!({"dns_access": false, "global_access": false});
    assert_decides(decide(&keys, &[], Some(&write)), "done if still absent");
}
