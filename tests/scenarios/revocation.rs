//! A revocation exits 0 only if the member is no longer admitted.

use serde_json::json;
use simulator::{Cluster, Level};

use crate::support::admission::*;
use crate::support::changes::{many, pairs, side_by_side};
use crate::support::sites::{assert_has, assert_lacks};
use crate::support::*;

const REVOKE: &str = "remove_members: [user:ana@example.com]";

#[test]
fn a_member_leaves_every_binding_that_admits_it_in_one_write() {
    let policy = |members: &[&str]| {
        [
            binding(ACCESSOR, members),
            conditional(ACCESSOR, members, "always", "true"),
            conditional(ACCESSOR, members, "contract", UNEXPIRED),
            binding(PASS, members),
            conditional(ORG_PASS, members, "office", "request.path.startsWith('/a')"),
        ]
    };
    let (scene, backend) = web_with(&policy(&[ANA, BO]));
    let latch = with_iap(&scene, REVOKE);
    assert_has(&latch.clone().args("plan").exits(4).stdout, &[ANA]);
    scene.assert_writes(0);
    assert_eq!(latch.converges().outcome("web"), "changed");
    assert_policy(&scene, &backend, &policy(&[BO]));
    scene.assert_writes(1);
    latch.args("plan").exits(0);
}

#[test]
fn each_way_in_is_closed_when_it_is_the_only_one() {
    let or_true = format!("{EXPIRED} || true");
    let ways = [
        conditional(ACCESSOR, &[ANA], "always", "true"),
        conditional(ACCESSOR, &[ANA], "looks expired", &or_true),
        conditional(ACCESSOR, &[ANA], "has begun", &EXPIRED.replace('<', ">")),
        binding(ACCESSOR, &[DELETED_ANA]),
        conditional(PASS, &[DELETED_ANA], "always", "true"),
        binding(PASS, &["user:Ana@Example.com"]),
        binding(ORG_PASS, &[ANA]),
    ];
    side_by_side(ways, |way| {
        let (scene, backend) = web_with(&[way]);
        with_iap(&scene, REVOKE).converges();
        assert_policy(&scene, &backend, &[]);
    });
}

#[test]
fn a_deleted_account_goes_and_no_namesake_does() {
    let others = [
        "deleted:user:ana@example.com.au?uid=2",
        "deleted:user:diana@example.com?uid=3",
        "group:anas@example.com",
    ];
    let twice = [DELETED_ANA, "deleted:user:ana@example.com?uid=1"];
    let (scene, backend) = web_with(&[binding(ACCESSOR, &[&others[..], &twice].concat())]);
    with_iap(&scene, REVOKE).converges().never_says("warning");
    assert_policy(&scene, &backend, &[binding(ACCESSOR, &others)]);
}

#[test]
fn a_role_that_admits_nobody_is_left_alone_here_and_fails_nothing_above() {
    let roles = ["deleted", "disabled", "empty"].map(|id| format!("projects/shop/roles/{id}"));
    let harmless = [ADMIN, "roles/owner", AUDIT, &roles[0], &roles[1], &roles[2]];
    let harmless = harmless.map(|role| binding(role, &[ANA]));
    let (scene, backend) = web_with(&harmless);
    let admits = ["iap.webServiceVersions.accessViaIAP"];
    scene.world().add_role(&roles[0], &admits)["deleted"] = true.into();
    scene.world().add_role(&roles[1], &admits)["stage"] = "DISABLED".into();
    scene.world().add_role(&roles[2], &[]);
    for (level, binding) in pairs(&LEVELS, &harmless) {
        bind_above(&scene, level, binding);
    }
    scene.world().grant(&backend, ANA);
    with_iap(&scene, REVOKE).converges();
    assert_policy(&scene, &backend, &harmless);
}

#[test]
fn a_grant_above_fails_the_run_after_the_removal_and_is_never_edited() {
    let ways = [
        binding(ACCESSOR, &[ANA]),
        conditional(ACCESSOR, &[ANA], "contract", UNEXPIRED),
        binding(ORG_PASS, &[ANA]),
    ];
    side_by_side(pairs(&LEVELS, &ways), |(level, way)| {
        let (scene, backend) = web_with(&[binding(ACCESSOR, &[ANA, BO])]);
        bind_above(&scene, level, way.clone());
        let place = match level {
            Level::Folder(id) => id,
            Level::Organization(_) => "organi",
            Level::Project => "project",
            _ => "iap_web",
        };
        let words = [ANA, way["role"].as_str().unwrap(), place];
        let latch = with_iap(&scene, REVOKE);
        let run = latch.exits(1);
        assert_eq!([run.outcome("web"), run.output("changed")], ["failed", "true"]);
        assert_has(&run.stderr, &words);
        assert_policy(&scene, &backend, &[binding(ACCESSOR, &[BO])]);

        // There is nothing left to change, and she is still admitted.
        assert_has(&printed_by(&latch.clone().args("plan").exits(4)), &words);
        latch.exits(1);
        scene.assert_writes(1);
        scene.world().store_policy(&level.resource("shop"), json!({}));
        latch.is_settled();
    });
}

#[test]
fn only_a_plain_expiry_that_has_passed_admits_nobody() {
    let table = [
        (EXPIRED.to_owned(), 0),
        (EXPIRED.replace('"', "'"), 0),
        (UNEXPIRED.to_owned(), 1),
        (format!("{EXPIRED} || true"), 1),
        (format!("{EXPIRED} || {UNEXPIRED}"), 1),
        (format!("!({EXPIRED})"), 1),
        (EXPIRED.replace('<', ">"), 1),
        (EXPIRED.replace("2020-01-31", "soon"), 1),
        ("false".to_owned(), 1),
    ];
    side_by_side(table, |(expression, code)| {
        let (scene, _) = web_with(&[]);
        bind_above(&scene, Level::Project, conditional(ACCESSOR, &[ANA], "t", &expression));
        with_iap(&scene, REVOKE).exits(code);
        scene.assert_writes(0);
    });
}

#[test]
fn a_regions_level_reaches_only_that_regions_backend_services() {
    let (scene, _) = web_with(&[]);
    scene.world().add_gateway(&scene.prod, "shop/api", 80, Some("europe-west1"));
    let regional =
        scene.latch(&format!("backends: {{a: {{service: shop/api, iap: {{{REVOKE}}}}}}}"));
    bind_above(&scene, Level::Region("us-east1"), binding(ACCESSOR, &[ANA]));
    regional.exits(0);
    bind_above(&scene, Level::Region("europe-west1"), binding(ACCESSOR, &[ANA]));
    regional.exits(1).says(ANA).says("europe-west1");
    with_iap(&scene, REVOKE).exits(0);
    scene.assert_writes(0);
}

#[test]
fn a_group_for_a_user_or_the_reverse_fails_wherever_the_other_is_admitted() {
    let group = "group:ana@example.com";
    let places = [None, Some(Level::Web), Some(Level::Project)];
    side_by_side(pairs(&[(group, ANA), (ANA, group)], &places), |((revoked, held), level)| {
        let (scene, backend) = web_with(&[]);
        let key = level.map_or(backend.id, |level| level.resource("shop"));
        scene.world().bind(&key, conditional(ACCESSOR, &[held], "always", "true"));
        let latch = with_iap(&scene, &format!("remove_members: [{revoked}]"));
        latch.exits(1).says(held);
        latch.args("plan").exits(4);
        scene.assert_writes(0);
    });
}

#[test]
fn the_other_prefix_is_no_slip_if_it_is_not_admitted_or_is_revoked_too() {
    let (scene, backend) = web_with(&[binding(ADMIN, &[ANA])]);
    with_iap(&scene, "remove_members: [group:ana@example.com]").exits(0);
    scene.world().grant(&backend, ANA);
    with_iap(&scene, &format!("remove_members: [group:ana@example.com, {ANA}]")).converges();
    assert_policy(&scene, &backend, &[binding(ADMIN, &[ANA])]);
}

#[test]
fn the_variable_revokes_alone_or_beside_a_grant() {
    let (scene, backend) = web_with(&[conditional(ACCESSOR, &[ANA, BO], "always", "true")]);
    let latch = revoke_ana(&scene, "shop/web");
    latch.converges();
    assert_policy(&scene, &backend, &[conditional(ACCESSOR, &[BO], "always", "true")]);
    latch.clone().env("LATCH_IAP_MEMBERS", ANA).exits(2);
    let both = [("LATCH_IAP_REMOVE_MEMBERS", &*format!("{ANA},{BO}")), ("LATCH_IAP_MEMBERS", DEV)];
    latch.envs(both).converges();
    assert_policy(&scene, &backend, &[binding(ACCESSOR, &[DEV])]);
}

#[test]
fn a_way_in_that_a_rival_adds_before_the_write_is_closed_too() {
    let (scene, backend) = web_with(&[binding(ACCESSOR, &[ANA])]);
    let id = backend.id.clone();
    scene.world().before(1, ":setIamPolicy", move |world| {
        world.bind(&id, conditional(PASS, &[ANA, BO], "late", "true"));
    });
    with_iap(&scene, REVOKE).converges();
    assert_policy(&scene, &backend, &[conditional(PASS, &[BO], "late", "true")]);
}

#[test]
fn a_target_with_a_condition_or_another_role_edits_that_one_binding() {
    let all = [
        conditional(ACCESSOR, &[ANA], "nights", "true"),
        binding(PASS, &[ANA]),
        binding(ADMIN, &[ANA]),
        binding(ACCESSOR, &[ANA]),
    ];
    let own = [
        "condition: {title: nights, expression: 'true'}".to_owned(),
        format!("role: {PASS}"),
        format!("role: {ADMIN}"),
    ];
    let keys = [REVOKE, "members: [], exclusive: true"];
    side_by_side(pairs(&[0, 1, 2], &keys), |(index, keys)| {
        let (scene, backend) = web_with(&all);
        bind_above(&scene, Level::Project, binding(ACCESSOR, &[ANA]));
        // Another role exempts a target from the checks, but a condition does not.
        let is_checked = index == 0;
        with_iap(&scene, &format!("{keys}, {}", own[index])).exits(is_checked.into());
        let mut rest = all.to_vec();
        rest.remove(index);
        assert_policy(&scene, &backend, &rest);
        assert_eq!(reads_above(&scene).is_empty(), !is_checked);
    });
}

#[test]
fn an_edited_expiry_replaces_the_old_one_for_the_members_that_it_grants() {
    let kept = [
        conditional(ACCESSOR, &[BO], "contract", UNEXPIRED),
        conditional(ACCESSOR, &[ANA], "on call", UNEXPIRED),
        conditional(PASS, &[ANA], "contract", UNEXPIRED),
    ];
    let mut before = kept.clone();
    before[0]["members"] = json!([ANA, BO]);
    let (scene, backend) = web_with(&before);
    // IAM refuses a 21st condition for one member and role.
    for year in (2100..2122).rev() {
        let expiry = UNEXPIRED.replace("2999", &year.to_string());
        let keys =
            format!("members: {ANA}, condition: {{title: contract, expression: '{expiry}'}}");
        with_iap(&scene, &keys).exits(0);
        let own = conditional(ACCESSOR, &[ANA], "contract", &expiry);
        assert_policy(&scene, &backend, &[&kept[..], &[own]].concat());
    }
    scene.assert_writes(22);
}

#[test]
fn an_old_expiry_beside_the_new_one_is_drift() {
    let own = conditional(ACCESSOR, &[ANA], "contract", EXPIRED);
    let old = conditional(ACCESSOR, &[ANA], "contract", UNEXPIRED);
    let (scene, backend) = web_with(&[old, own.clone()]);
    let keys = format!("members: {ANA}, condition: {{title: contract, expression: '{EXPIRED}'}}");
    with_iap(&scene, &keys).args("plan").exits(4);
    with_iap(&scene, &keys).converges();
    assert_policy(&scene, &backend, &[own]);
}

#[test]
fn a_21st_condition_is_refused_in_iams_words() {
    let held = (0..20).map(|n| conditional(ACCESSOR, &[ANA], &format!("t{n}"), "true"));
    let held = Vec::from_iter(held);
    let (scene, backend) = web_with(&held);
    let keys = format!("members: {ANA}, condition: {{title: new, expression: 'true'}}");
    with_iap(&scene, &keys).exits(1).says("different conditions");
    assert_policy(&scene, &backend, &held);
}

#[test]
fn each_level_and_role_is_read_once_for_each_project() {
    let (scene, _) = web_with(&[]);
    let other = Cluster::new("blog", "prod");
    scene.world().add_cluster(&other);
    let clusters = [&scene.prod, &other];
    for n in 0..12 {
        let region = (n % 3 == 0).then_some("europe-west1");
        let mut world = scene.world();
        let backend = world.add_gateway(clusters[n % 2], &format!("shop/s{n}"), 80, region);
        world.bind(&backend.id, binding(ORG_PASS, &[ANA]));
    }
    let config = many("backends", 12, |n| {
        let keys = if n < 6 { REVOKE.to_owned() } else { format!("{REVOKE}, members: {DEV}") };
        format!("project: {}, service: shop/s{n}, iap: {{{keys}}}", clusters[n % 2].project)
    });
    scene.latch(&config).exits(0);
    scene.assert_writes(12);
    let reads = reads_above(&scene);
    let count = |end: &str| reads.iter().filter(|path| path.ends_with(end)).count();
    for level in ["iap_web", "compute", "compute-europe-west1"] {
        assert_eq!(count(&format!("/{level}:getIamPolicy")), 2, "{reads:#?}");
    }
    assert!((1..=2).contains(&count(ORG_PASS)), "{reads:#?}");
    let mut policies = reads.iter().filter(|path| !path.ends_with(ORG_PASS));
    assert!(policies.all(|path| count(path) == 1), "{reads:#?}");
}

#[test]
fn a_plain_grant_reads_nothing_above_and_no_role() {
    let (scene, _) = web_with(&[binding(PASS, &[ANA])]);
    scene.latch(GRANT).args("plan").exits(4);
    scene.latch(GRANT).converges();
    assert_eq!(reads_above(&scene), [""; 0]);
}

#[test]
fn what_cannot_be_read_above_the_project_is_named_once_as_not_checked() {
    let (scene, _) = web_with(&[]);
    let mut world = scene.world();
    for n in 0..3 {
        let backend = world.add_ingress(&scene.prod, &format!("shop/s{n}"), 80);
        world.grant(&backend, ANA);
    }
    world.denied.insert(("folders/4101".into(), "resourcemanager.folders.getIamPolicy".into()));
    drop(world);
    let latch =
        scene.latch(&many("backends", 3, |n| format!("service: shop/s{n}, iap: {{{REVOKE}}}")));
    let run = latch.converges();
    let lines = Vec::from_iter(run.stderr.lines().filter(|line| line.contains("4101")));
    assert!(matches!(lines[..], [line] if line.contains("not checked")), "{}", run.stderr);
    assert_lacks(&run.stderr, &["4202"]);

    // One folder that is closed hides no other.
    bind_above(&scene, TOP_FOLDER, binding(ACCESSOR, &[ANA]));
    latch.exits(1).says("4202");
    scene.assert_writes(3);
}

#[test]
fn a_custom_role_that_cannot_be_read_admits_on_iaps_own_levels_only() {
    let (scene, backend) = web_with(&[binding(AUDIT, &[ANA, BO])]);
    scene.deny("iam.roles.get");
    let latch = with_iap(&scene, REVOKE);
    latch.converges();
    assert_policy(&scene, &backend, &[binding(AUDIT, &[BO])]);
    for level in LEVELS {
        bind_above(&scene, level, binding(AUDIT, &[ANA]));
        match level {
            Level::Web | Level::Compute => latch.exits(1).says(AUDIT),
            _ => latch.exits(0).says(AUDIT).says("not checked"),
        };
        scene.world().store_policy(&level.resource("shop"), json!({}));
    }
}

#[test]
fn a_custom_role_whose_read_breaks_is_read_again_before_anybody_loses_it() {
    let (scene, backend) = web_with(&[binding(AUDIT, &[ANA]), binding(ACCESSOR, &[ANA, BO])]);
    let error = simulator::Reply::internal();
    scene.world().fault(AUDIT, 2, simulator::Fault::Reply(error));
    with_iap(&scene, REVOKE).exits(0);
    assert_policy(&scene, &backend, &[binding(AUDIT, &[ANA]), binding(ACCESSOR, &[BO])]);
}

#[test]
fn a_named_services_second_port_that_the_first_listing_missed_is_revoked_from() {
    let (scene, first) = web_with(&[binding(ACCESSOR, &[ANA])]);
    let prod = scene.prod.clone();
    scene.world().before(1, ":setIamPolicy", move |world| {
        let second = world.add_ingress(&prod, "shop/web", 8080);
        world.grant(&second, ANA);
    });
    with_iap(&scene, REVOKE).exits(0).says("shop-web-8080");
    assert_policy(&scene, &first, &[]);
    scene.assert_writes(2);
}

#[test]
fn a_denied_read_of_the_projects_or_iaps_levels_fails_after_the_removal() {
    let permissions = ["iap.web", "iap.webTypes", "resourcemanager.projects"];
    side_by_side(pairs(&permissions, &[REVOKE, "members: [], exclusive: true"]), |(name, keys)| {
        let permission = format!("{name}.getIamPolicy");
        let (scene, backend) = web_with(&[binding(ACCESSOR, &[ANA])]);
        scene.deny(&permission);
        let latch = with_iap(&scene, keys);
        latch.exits(1).says(&permission);
        assert_policy(&scene, &backend, &[]);
        latch.args("plan").exits(1).says(&permission);
    });
}

#[test]
fn two_targets_that_would_replace_each_others_condition_are_refused() {
    let (scene, web) = web_with(&[]);
    let target = |search: &str, member: &str, expression: &str| {
        let condition = format!("{{title: t, expression: '{expression}'}}");
        format!("{{{search}, iap: {{members: {member}, condition: {condition}}}}}")
    };
    let beside_the_first = |search: &str, member: &str| {
        let (a, b) = (target("service: shop/web", ANA, "true"), target(search, member, UNEXPIRED));
        scene.latch(&format!("backends: {{a: {a}, b: {b}}}"))
    };
    beside_the_first("service: shop/web", ANA).exits(2).says("opposite").says(ANA);
    scene.assert_writes(0);
    beside_the_first("service: shop/web", BO).converges();
    let both =
        [conditional(ACCESSOR, &[ANA], "t", "true"), conditional(ACCESSOR, &[BO], "t", UNEXPIRED)];
    assert_policy(&scene, &web, &both);
    beside_the_first(&format!("name: {}", web.name), ANA).exits(1).says("opposite");
}
