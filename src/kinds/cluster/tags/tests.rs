use serde_json::{Value, json};

use super::*;
use crate::reason::Sort;
use crate::yaml::{parser, typed};

fn pool(name: &str, status: &str, tags: &[&str]) -> Value {
    let is_managed = name.starts_with("nap");
    json!({
        "name": name, "status": status, "config": {"tags": tags},
        "autoscaling": {"autoprovisioned": is_managed},
    })
}

fn running(name: &str, tags: &[&str]) -> Value {
    pool(name, "RUNNING", tags)
}

/// The decision, in few words.
fn decide(keys: &str, pools: &[Value], skips_missing: bool) -> String {
    let settings = typed::read(&parser::parse("keys", keys).unwrap(), &[]).unwrap();
    let settings = NodeTagsSettings { skips_missing, ..settings };
    let cluster = serde_json::from_value(json!({"name": "prod", "nodePools": pools})).unwrap();
    match writes(&settings, Rc::new(cluster)) {
        Ok(writes) if !writes.is_empty() => join(writes, " "),
        Ok(_) if settings.remove.is_empty() => "done".to_owned(),
        Ok(_) => "done if still absent".to_owned(),
        Err(reason) => match reason.sort {
            Sort::NotYet => "wait".to_owned(),
            Sort::Absent { .. } => "absent".to_owned(),
            Sort::Refused => "refuse".to_owned(),
            _ => "something else".to_owned(),
        },
    }
}

/// Every write that is due, or the first reason that keeps the target from ending.
fn writes(target: &NodeTagsSettings, cluster: Rc<Cluster>) -> Result<Vec<String>, Reason> {
    let Selection { found, resources, doubt, .. } = target.pick(cluster.clone(), false)?;
    let (wishes, mut writes) = (Wishes { in_force: Vec::new(), possible: Vec::new() }, Vec::new());
    for (_, holder) in &resources {
        match target.decide(holder, &cluster, &wishes, None)? {
            Decision::Change(_) => {
                writes.push(match Kind::merge(holder, &cluster, &[target], &wishes)? {
                    Write::PoolTags { pool, tags, .. } => {
                        format!("{}={}", pool.name, tags.join(","))
                    }
                    Write::Cluster { update: ClusterUpdate::AutoConfigTags(tags), .. } => {
                        format!("auto-config={}", tags.join(","))
                    }
                    _ => unreachable!(),
                })
            }
            as_asked => assert_eq!(matches!(as_asked, Decision::AsAsked), target.remove.is_empty()),
        }
    }
    target.require_all_tagged(&found, &[])?;
    doubt.map_or(Ok(writes), Err)
}

#[test]
fn tags_are_edited_in_place() {
    let table = [
        ("add: x", vec![running("a", &["x"])], "done"),
        ("remove: x", vec![running("a", &["y"])], "done if still absent"),
        ("{add: [z, z], remove: x}", vec![running("a", &["y", "x", "w"])], "a=y,w,z"),
        ("add: x", vec![running("a", &[]), running("b", &["x"]), running("c", &[])], "a=x c=x"),
        ("{add: x, pools: b}", vec![running("a", &[]), running("b", &[])], "b=x"),
        ("add: x", vec![running("a", &[]), running("nap", &[])], "a=x auto-config=x"),
        ("{add: x, pools: a}", vec![running("a", &[]), running("nap", &[])], "a=x"),
        ("{add: x, pools: nap}", vec![running("nap", &[])], "refuse"),
        ("pools: nap", vec![running("nap", &[])], "done"),
        ("remove: x", vec![running("nap", &["x"])], "wait"),
    ];
    for (keys, pools, expected) in table {
        assert_eq!(decide(keys, &pools, false), expected, "{keys} on {pools:?}");
    }
}

#[test]
fn a_pool_is_changed_only_in_a_state_that_allows_it() {
    let table = [
        ("RECONCILING", "a=x b=x", "b=x"),
        ("RUNNING_WITH_ERROR", "a=x b=x", "b=x"),
        ("PROVISIONING", "wait", "wait"),
        ("SOMETHING_NEW", "wait", "wait"),
        ("ERROR", "refuse", "refuse"),
        ("STOPPING", "a=x", "refuse"),
    ];
    for (status, of_all, if_named) in table {
        let pools = [running("a", &[]), pool("b", status, &[])];
        assert_eq!(decide("add: x", &pools, false), of_all, "{status}");
        assert_eq!(decide("{add: x, pools: b}", &pools, false), if_named, "{status}");
    }
}

#[test]
fn a_missing_pool_holds_up_all_but_a_clean_up_of_the_others() {
    let keys = "{remove: x, pools: [a, b]}";
    let table = [
        (vec![running("a", &["x"])], "absent", "a="),
        (vec![running("a", &["x"]), pool("b", "STOPPING", &["x"])], "refuse", "a="),
        (vec![running("c", &["x"])], "absent", "absent"),
    ];
    for (pools, waiting, skipping) in table {
        assert_eq!([false, true].map(|skips| decide(keys, &pools, skips)), [waiting, skipping]);
    }
    assert_eq!(decide("add: x", &[], false), "absent");
}

#[test]
fn a_full_pool_can_lose_a_tag_but_not_gain_one() {
    let tags: Vec<String> = (0..64).map(|n| format!("t{n}")).collect();
    let with = |count| [running("a", &Vec::from_iter(tags.iter().take(count).map(|t| &**t)))];
    assert!(decide("add: x", &with(62), false).ends_with("t61,x"));
    assert_eq!(decide("add: x", &with(63), false), "refuse");
    assert!(decide("{add: x, remove: t0}", &with(64), false).ends_with("t63,x"));
}
