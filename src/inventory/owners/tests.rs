use serde_json::json;

use super::Placement::*;
use super::*;

const HERE: &str = "europe-west1-b";
const PROD: &str = "gke-prod-web-1a2b3c4d-x7k2";
const STAGING: &str = "gke-staging-web-1a2b3c4d-x7k2";
const OLD: &str = "2026-01-01T00:00:00Z";
const YOUNG: &str = "2027-02-01T00:00:00Z";

fn cluster(name: &str) -> Rc<Cluster> {
    let pool = format!("projects/p/zones/{HERE}/instanceGroupManagers/gke-{name}-web-1a2b3c4d-grp");
    let cluster = json!({
        "name": name, "location": "europe-west1", "createTime": "2027-01-01T00:00:00Z",
        "nodePools": [{"instanceGroupUrls": [pool]}],
    });
    let mut cluster: Cluster = serde_json::from_value(cluster).unwrap();
    cluster.project = "p".to_owned();
    Rc::new(cluster)
}

fn evidence() -> Evidence {
    Evidence {
        home: Home::Present(cluster("prod")),
        region: Some("europe-west1".to_owned()),
        clusters: vec![cluster("prod"), cluster("staging")],
        ..Evidence::default()
    }
}

fn neg(zone: &str) -> Link {
    format!("projects/p/zones/{zone}/networkEndpointGroups/g").into()
}

fn machines() -> Link {
    format!("projects/p/zones/{HERE}/instanceGroups/g").into()
}

fn uid(uid: &str) -> Creator {
    Creator::Cluster(uid.to_owned())
}

fn named() -> Creator {
    Creator::Named("g".to_owned())
}

fn read(evidence: &mut Evidence, creator: &Creator, link: Link, names: &[&str]) {
    let names = Rc::new(names.iter().map(|name| name.to_string()).collect());
    evidence.members.entry(creator.clone()).or_default().insert(link, names);
    evidence.weigh();
}

#[test]
fn only_the_whole_stem_in_the_same_zone_is_a_node() {
    let staging = || Elsewhere(cluster("staging").path());
    let table: [(Link, &[&str], Placement); 10] = [
        (neg(HERE), &[PROD], OnNodes),
        (neg(HERE), &[PROD, "other"], OnNodes),
        (machines(), &[PROD, "other"], Mixed),
        (neg(HERE), &[STAGING, "other"], staging()),
        (machines(), &[STAGING], staging()),
        (machines(), &[STAGING, "other"], Unknown),
        (neg("europe-west1-c"), &[PROD], Unknown),
        (neg(HERE), &["gke-prod-web-1a2b3c4d-two-99999999-x7k2"], Unknown),
        (neg(HERE), &["gke-1a2b3c-x7k2"], Unknown),
        (neg(HERE), &[], Empty),
    ];
    for (group, machines, expected) in table {
        let machines: Vec<_> = machines.iter().map(|name| name.to_string()).collect();
        assert_eq!(evidence().place(&group, &machines), expected, "{machines:?}");
    }
}

#[test]
fn namesakes_in_other_zones_spoil_a_proof_that_rests_on_a_name() {
    let table: [(Creator, &str, &[&str], Placement); 6] = [
        (named(), PROD, &[], Mixed),
        (named(), PROD, &["other"], Mixed),
        (named(), STAGING, &["other"], Unknown),
        (named(), STAGING, &[], Elsewhere(cluster("staging").path())),
        (Creator::Controller("1a2b3c4d".to_owned()), PROD, &[], OnNodes),
        (uid("a"), PROD, &["other"], OnNodes),
    ];
    for (creator, near, far, expected) in table {
        let mut evidence = evidence();
        read(&mut evidence, &creator, neg(HERE), &[near]);
        read(&mut evidence, &creator, neg("europe-west1-d"), far);
        assert_eq!(evidence.placements[&creator], expected, "{creator} {near} {far:?}");
    }
}

#[test]
fn owners() {
    let staging = || Some(Elsewhere(cluster("staging").path()));
    let table = [
        (uid("a"), YOUNG, HERE, None, Some(OnNodes), "Ours"),
        (uid("a"), "", HERE, None, Some(OnNodes), "Ours"),
        (uid("a"), YOUNG, HERE, Some("a"), None, "Ours"),
        (named(), OLD, HERE, Some("a"), Some(OnNodes), "Ours"),
        (uid("a"), YOUNG, HERE, Some("b"), Some(OnNodes), "Theirs"),
        (uid("a"), OLD, HERE, Some("a"), Some(OnNodes), "Theirs"),
        (uid("a"), YOUNG, "us-east1-b", None, None, "Theirs"),
        (named(), YOUNG, "us-east1-b", None, None, "Theirs"),
        (uid("a"), YOUNG, HERE, None, staging(), "Theirs"),
        (uid("a"), YOUNG, HERE, None, Some(Empty), "Unproven"),
        (uid("a"), YOUNG, HERE, None, Some(Unknown), "Unproven"),
        (named(), YOUNG, HERE, Some("a"), Some(Mixed), "Partly"),
        (named(), YOUNG, HERE, Some("a"), None, "Unproven"),
    ];
    for (row, (creator, created, zone, ours, placement, expected)) in table.into_iter().enumerate()
    {
        let evidence = Evidence {
            given_uid: ours.map(str::to_owned),
            placements: placement.map(|placed| (creator.clone(), placed)).into_iter().collect(),
            ..evidence()
        };
        let group = Group { creator, created: created.parse().ok(), ..Group::by_name(&neg(zone)) };
        let owner = format!("{:?}", evidence.owner_of_group(&group));
        assert!(owner.starts_with(expected), "row {row}: {owner}");
    }
}

#[test]
fn a_backend_services_age_counts_only_where_nothing_else_tells() {
    let table = [
        (None, YOUNG, "Unproven"),
        (None, "", "Unproven"),
        (None, OLD, "Theirs"),
        (Some((machines(), Empty)), OLD, "Theirs"),
        (Some((machines(), OnNodes)), OLD, "Ours"),
        (Some((neg(HERE), Empty)), OLD, "Unproven"),
    ];
    for (row, (group, created, expected)) in table.into_iter().enumerate() {
        let link = "projects/p/global/backendServices/b";
        let backend =
            json!({"name": "b", "id": "1", "selfLink": link, "creationTimestamp": created});
        let backend = Some(Rc::new(serde_json::from_value(backend).unwrap()));
        let (link, placement) = group.unzip();
        let group = link.map(|link| Rc::new(Group::by_name(&link)));
        let placements = placement.map(|placed| (named(), placed)).into_iter().collect();
        let owner = Evidence { placements, ..evidence() }.owner(&Candidate {
            group,
            backend,
            ..Candidate::default()
        });
        assert!(format!("{owner:?}").starts_with(expected), "row {row}: {owner:?}");
    }
}

#[test]
fn two_uids_on_the_nodes_prove_neither() {
    let mut evidence = evidence();
    read(&mut evidence, &uid("b"), neg(HERE), &[STAGING]);
    read(&mut evidence, &uid("a"), neg(HERE), &[PROD]);
    assert_eq!(evidence.proven_uid.take().as_deref(), Some("a"));
    read(&mut evidence, &uid("b"), neg(HERE), &[PROD]);
    assert_eq!(evidence.proven_uid, None);
}

#[test]
fn of_a_deleted_cluster_only_what_has_no_members_is_left() {
    for (members, is_left) in [(&[][..], true), (&["other"], false)] {
        let mut evidence = Evidence { home: Home::Deleted(None), ..evidence() };
        read(&mut evidence, &named(), neg(HERE), members);
        let owner = evidence.owner_of_group(&Group::by_name(&neg(HERE)));
        assert_eq!(matches!(owner, Owner::Unproven(_)), is_left);
    }
}

#[test]
fn with_no_cluster_only_a_given_uid_tells_groups_apart() {
    let owner = |given: Option<&str>, creator| {
        let evidence = Evidence { given_uid: given.map(str::to_owned), ..Evidence::default() };
        let group = Some(Rc::new(Group { creator, ..Group::by_name(&neg("us-east1-b")) }));
        evidence.owner(&Candidate { group, ..Candidate::default() })
    };
    assert_eq!(owner(None, uid("a")), Owner::Ours);
    assert_eq!(owner(Some("a"), uid("a")), Owner::Ours);
    assert!(matches!(owner(Some("a"), uid("b")), Owner::Theirs(_)));
    assert!(matches!(owner(Some("a"), named()), Owner::Unproven(_)));
}
