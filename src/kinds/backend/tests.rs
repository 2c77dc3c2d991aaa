use serde_json::{Value, from_value, json};

use super::state::Found;
use super::*;
use crate::google::api::compute::BackendService;
use crate::inventory::matching::Match;
use crate::kinds::cluster::endpoints::tests::alone;

const ANA: &str = "user:ana@example.com";

/// Backend services with ids from 0: who holds the role, how many it serves, and IAP's switch.
fn state(backends: &[(&[&str], usize, bool)]) -> State {
    let mut found = Vec::new();
    for (id, (members, serves, enabled)) in backends.iter().enumerate() {
        let link = "projects/p/global/backendServices/web";
        let backend = json!({
            "name": "web", "id": id.to_string(), "selfLink": link, "iap": {"enabled": enabled},
        });
        let backend: Rc<BackendService> = Rc::new(from_value(backend).unwrap());
        let binding = json!({"role": "roles/iap.httpsResourceAccessor", "members": members});
        let policy = from_value(json!({"etag": "e", "bindings": [binding]})).unwrap();
        let serves = (0..*serves).map(|number| format!("shop/app{number}")).collect();
        let matched = Rc::new(Match {
            backend: backend.clone(),
            groups: Vec::new(),
            serves,
            services: Default::default(),
            cluster_uids: Default::default(),
            cluster: None,
        });
        let access = Access {
            layer: Layer::of_backend(&backend, Rc::new(policy)),
            roles: Default::default(),
            wanted: Wanted::default(),
        };
        found.push(Found { matched, backend, access: Some(access) });
    }
    State { found, ..State::default() }
}

fn decision(keys: &Value, state: State) -> String {
    let (target, wishes) = alone::<BackendSettings>(keys);
    let (mut writes, mut verdict) = (Vec::new(), "done");
    for Found { matched, backend, access } in state.found {
        let resource = Resource { project: Rc::default(), matched, unproven: None };
        let policy = access.map(|access| access.layer.policy);
        let stored = Stored { backend: Some(backend.clone()), policy, roles: Default::default() };
        match target.decide(&resource, &stored, &wishes, None) {
            Ok(Decision::AsAsked) => {}
            Ok(Decision::AsAskedByAbsence) => verdict = "look again",
            Ok(Decision::Change(_)) => writes.push(backend.id.clone()),
            Err(_) => return "refuse".to_owned(),
        }
    }
    if writes.is_empty() { verdict.to_owned() } else { format!("write {}", join(writes, " ")) }
}

#[test]
fn what_is_written_and_what_must_be_seen_twice() {
    let grant = json!({"iap": {"members": [ANA]}});
    let revoke = json!({"iap": {"remove_members": [ANA]}});
    let clear = json!({"iap": {"members": [], "exclusive": true}});
    let shared = json!({"iap": {"members": [ANA]}, "allow_shared": true});
    let table = [
        (&json!({}), state(&[(&[], 2, false)]), "done"),
        (&grant, state(&[(&[ANA], 1, true)]), "done"),
        (&grant, state(&[(&[], 1, false)]), "write 0"),
        (&grant, state(&[(&[], 1, true), (&[ANA], 1, true), (&[], 1, true)]), "write 0 2"),
        (&grant, state(&[(&[], 1, true), (&[], 2, true)]), "refuse"),
        (&grant, state(&[(&[ANA], 2, true)]), "done"),
        (&shared, state(&[(&[], 2, true)]), "write 0"),
        (&revoke, state(&[(&[ANA], 1, true)]), "write 0"),
        (&revoke, state(&[(&[ANA], 2, true)]), "refuse"),
        (&revoke, state(&[(&[], 1, true)]), "look again"),
        (&clear, state(&[(&[ANA], 1, true)]), "write 0"),
        (&clear, state(&[(&[], 1, true)]), "look again"),
    ];
    for (row, (keys, state, expected)) in table.into_iter().enumerate() {
        assert_eq!(decision(keys, state), expected, "row {row}");
    }
}

#[test]
fn iap_that_is_off_is_waited_for_or_fails_the_target_or_is_warned_of() {
    let table = [
        (json!({"members": [ANA]}), "waits"),
        (json!({}), "waits"),
        (json!({"members": [ANA], "require_enabled": false}), "warns"),
        (json!({"remove_members": [ANA]}), "fails"),
        (json!({"remove_members": [ANA], "require_enabled": true}), "waits"),
        (json!({"remove_members": [ANA], "require_enabled": false}), "warns"),
        (json!({"remove_members": [ANA], "allow_others": ["true"]}), "warns"),
        (json!({"members": [], "exclusive": true}), "fails"),
    ];
    for (iap, expected) in table {
        let target: BackendSettings = from_value(json!({"iap": iap})).unwrap();
        let warnings = target.warnings(&state(&[(&[], 1, true), (&[], 1, false)]));
        let fails = target.iap.as_ref().is_some_and(Iap::fails_if_off);
        let seen = [target.waits_for(Wait::Iap), fails, !warnings.is_empty()];
        assert_eq!(seen, ["waits", "fails", "warns"].map(|it| it == expected), "{iap}");
    }
}
