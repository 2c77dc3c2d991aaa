//! What `list` says of who reaches each app.

use serde_json::{Value, json};
use simulator::{Level, Style};

use crate::support::admission::*;
use crate::support::changes::side_by_side;
use crate::support::sites::*;
use crate::support::*;

fn list(scene: &Scene) -> Latch<'_> {
    scene.bare().args("list --project shop")
}

#[track_caller]
fn rows(scene: &Scene, code: i32) -> Vec<Value> {
    serde_json::from_str(&list(scene).args("--format json").exits(code).stdout).unwrap()
}

/// A Service's line of the table, and the indented lines that continue it.
#[track_caller]
fn row(table: &str, service: &str) -> String {
    let mut lines = table.lines().skip_while(|line| !line.contains(service));
    let first = lines.next().unwrap_or_else(|| panic!("{service}:\n{table}"));
    lines.take_while(|line| line.starts_with(' ')).fold(first.to_owned(), |row, line| row + line)
}

fn sorted(list: &Value) -> Vec<String> {
    let items = list.as_array().unwrap_or_else(|| panic!("{list} is no list"));
    let mut items = Vec::from_iter(items.iter().map(Value::to_string));
    items.sort();
    items
}

fn way(member: &str, role: &str, condition: Option<&str>, level: &str) -> Value {
    json!({"member": member, "role": role, "condition": condition, "level": level})
}

#[test]
fn a_row_has_its_cluster_its_exposure_and_its_hosts() {
    let (scene, web) = Scene::with_web();
    let staging = scene.add_staging();
    let mut world = scene.world();
    let front = world.add_front_end(&web, Style::Ingress, HOST, ADDRESS);
    world.add_route(&front, "www.example.com", &web);
    let admin = world.add_gateway(&staging, "shop/admin", 80, Some("europe-west1"));
    world.backend(&admin)["loadBalancingScheme"] = "INTERNAL_MANAGED".into();
    world.add_front_end(&admin, Style::Gateway, "admin.example.com", "10.0.0.9");
    world.add_gateway(&scene.prod, "shop/api", 80, Some("europe-west1"));
    // Its cluster has gone.
    world.add_ingress(&simulator::Cluster::new("shop", "old"), "shop/zombie", 80);
    drop(world);

    let fields = |row: &Value| json!([row["cluster"], row["exposure"], row["hosts"]]);
    let expected = [
        json!(["staging", "internal", ["admin.example.com"]]),
        json!(["prod", "external", []]),
        json!(["prod", "external", [HOST, "www.example.com"]]),
        json!([null, "external", []]),
    ];
    assert_eq!(Vec::from_iter(rows(&scene, 0).iter().map(fields)), expected);
    let table = list(&scene).exits(0).stdout;
    assert_has(&row(&table, "shop/web"), &["prod", "external", HOST]);
    assert_has(&row(&table, "shop/admin"), &["staging", "internal", "admin.example.com"]);
}

#[test]
fn access_has_every_way_in_and_nothing_else() {
    let (scene, _) = web_with(&[
        binding(ACCESSOR, &[DEV]),
        conditional(ACCESSOR, &[ANA], "contract", UNEXPIRED),
        conditional(ACCESSOR, &["user:expired@example.com"], "contract", EXPIRED),
        binding(PASS, &[ANA]),
        binding(AUDIT, &["user:auditor@example.com"]),
        binding(ADMIN, &["user:admin@example.com"]),
    ]);
    let mut expected = vec![
        way(DEV, ACCESSOR, None, "backend"),
        way(ANA, ACCESSOR, Some(UNEXPIRED), "backend"),
        way(ANA, PASS, None, "backend"),
    ];
    let mut members = vec![DEV.to_owned(), ANA.to_owned()];
    let names = ["iap", "iap", "project", "folder", "folder", "organization"];
    for (n, (level, name)) in LEVELS.into_iter().zip(names).enumerate() {
        let member = format!("group:level{n}@example.com");
        bind_above(&scene, level, conditional(ORG_PASS, &[&member], "always", "true"));
        bind_above(&scene, level, binding("roles/owner", &[BO]));
        expected.push(way(&member, ORG_PASS, Some("true"), name));
        members.push(member);
    }
    bind_above(&scene, Level::Region("europe-west1"), binding(ACCESSOR, &[BO]));
    let row = &rows(&scene, 0)[0];
    assert_eq!(sorted(&row["access"]), sorted(&json!(expected)));
    assert_eq!(sorted(&row["members"]), sorted(&json!(members)));
    scene.assert_writes(0);
}

#[test]
fn a_deleted_account_never_passes_for_a_live_one() {
    let (scene, _) = web_with(&[binding(ACCESSOR, &[DELETED_ANA, DEV])]);
    let members = sorted(&rows(&scene, 0)[0]["members"]);
    assert!(!members.contains(&json!(ANA).to_string()), "{members:?}");
    let table = list(&scene).exits(0).stdout;
    assert_eq!(table.matches(ANA).count(), table.matches("deleted").count(), "{table}");
}

#[test]
fn the_table_marks_conditions_and_open_apps_and_has_inherited_members_once() {
    let (scene, _) = web_with(&[binding(ACCESSOR, &[ANA])]);
    let mut world = scene.world();
    let open = world.add_ingress(&scene.prod, "shop/open", 80);
    world.backend(&open)["iap"]["enabled"] = false.into();
    let guest = world.add_ingress(&scene.prod, "shop/guest", 80);
    world.bind(&guest.id, conditional(ACCESSOR, &[ANA], "contract", UNEXPIRED));
    world.bind(&guest.id, conditional(ACCESSOR, &[BO], "contract", EXPIRED));
    drop(world);
    bind_above(&scene, Level::Project, binding(ACCESSOR, &[DEV]));

    let table = list(&scene).exits(0).stdout;
    assert_has(&row(&table, "shop/open"), &["anybody"]);
    assert_lacks(&row(&table, "shop/web"), &["anybody"]);
    let after_ana = |service| row(&table, service).split_once(ANA).unwrap().1.trim().to_owned();
    assert!(after_ana("shop/guest").len() > after_ana("shop/web").len(), "{table}");
    assert_lacks(&table, &[BO]);
    assert_eq!(table.matches(DEV).count(), 1, "{table}");
    assert!(table.find(DEV) > table.find("shop/web"), "{table}");
    assert_lacks(&row(&table, "shop/web"), &[DEV]);
    assert_eq!(scene.world().requests("/iap_web:getIamPolicy").len(), 1);
}

#[test]
fn without_a_level_of_the_project_it_prints_what_it_has_and_exits_1() {
    side_by_side(["resourcemanager.projects", "iap.web", "iap.webTypes"], |name| {
        let (scene, _) = web_with(&[binding(ACCESSOR, &[DEV])]);
        let permission = format!("{name}.getIamPolicy");
        scene.deny(&permission);
        assert_has(&row(&list(&scene).exits(1).says(&permission).stdout, "shop/web"), &[DEV]);
        assert_eq!(rows(&scene, 1)[0]["members"], json!([DEV]));
        list(&scene).args("--format config").exits(1);
    });
}

#[test]
fn a_folder_that_cannot_be_read_is_named_once_as_not_checked() {
    let (scene, _) = web_with(&[]);
    scene.world().add_ingress(&scene.prod, "shop/api", 80);
    let denial = ("folders/4101".into(), "resourcemanager.folders.getIamPolicy".into());
    scene.world().denied.insert(denial);
    let text = printed_by(&list(&scene).exits(0));
    let lines = Vec::from_iter(text.lines().filter(|line| line.contains("4101")));
    assert!(matches!(lines[..], [line] if line.contains("not checked")), "{text}");
}

#[test]
fn a_host_or_a_condition_stays_text() {
    let hostile = "x\n::error::y ##[error]z\x1b[2J";
    let (scene, web) = web_with(&[conditional(ACCESSOR, &[ANA], hostile, hostile)]);
    bind_above(&scene, Level::Project, conditional(ACCESSOR, &[BO], hostile, hostile));
    scene.world().add_front_end(&web, Style::Ingress, hostile, ADDRESS);
    for format in ["text", "json", "config"] {
        let run = list(&scene).args("--format").args(format).exits(0);
        assert_lacks(&printed_by(&run), &["\x1b", "\n::", "##["]);
    }
    assert_eq!(rows(&scene, 0)[0]["access"][0]["condition"], hostile);
}
