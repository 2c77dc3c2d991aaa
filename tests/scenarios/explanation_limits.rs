//! An explanation never fails or delays a run, needs no permission, and stays short text.

use simulator::{Fault, Server, Site, Stage};

use crate::support::sites::*;
use crate::support::stuck::{NO_SUBNET, explains, warn_on_ingress, with_ingress};
use crate::support::*;

#[test]
fn a_cause_is_logged_when_it_changes_and_never_fails_the_run() {
    let scene = with_ingress();
    scene.world().quirks.missing_crds =
        ["httproutes", "gateways", "gcpbackendpolicies"].map(String::from).into();
    scene.world().quirks.page_size = Some(1);
    scene.world().add_ingress_object(&scene.prod, "shop/blog", "blog", 80);
    scene.world().remove_object(&scene.prod, "backendconfigs", "shop/iap");
    let mut running = scene.latch(GRANT).spawn();
    running.wait_for("BackendConfig shop/iap");
    assert_goes_on(&scene, &mut running, NEG_LISTING, 5);
    scene.world().add_backend_config(&scene.prod, "shop/iap", None);
    warn_on_ingress(&scene, "Sync", NO_SUBNET);
    running.wait_for("proxy-only");
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    let run = running.exits(0);
    assert!(run.stderr.matches("BackendConfig shop/iap").count() <= 2, "{}", run.stderr);
    assert_lacks(run.message("web"), &["proxy-only"]);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn an_events_text_stays_short_text() {
    let scene = with_ingress();
    let hostile = format!("MARK\n::add-mask::x\r\n##[error]y \x1b[2J {}", "é".repeat(50_000));
    for _ in 0..30 {
        warn_on_ingress(&scene, &"R".repeat(5000), &hostile);
    }
    let mut running = scene.latch(GRANT).env("GITHUB_ACTIONS", "true").spawn();
    running.wait_for("MARK");
    running.signal("TERM");
    let run = running.exits(143);
    assert!(run.message("web").chars().count() < 2000, "{}", run.message("web"));
    assert_lacks(&run.stderr, &["\n::add-mask", "##[", "\r", "\x1b"]);
}

#[test]
fn the_printed_role_waits_and_its_comments_explain() {
    let scene = with_ingress();
    warn_on_ingress(&scene, "Sync", NO_SUBNET);
    let latch = scene.latch(GRANT);
    let mut role = role_for(&latch, "apply");
    scene.world().granted = Some(role.clone());
    explains(&scene, GRANT, &["container.ingresses.list"]);

    let printed = latch.clone().args("permissions").exits(0).stdout;
    assert_lacks(&printed, &["secrets"]);
    let optional = printed.split_whitespace().filter(|word| word.starts_with("container."));
    role.extend(optional.map(|word| ("shop".to_owned(), word.to_owned())));
    scene.world().granted = Some(role);
    assert_lacks(&explains(&scene, GRANT, &["proxy-only"]), &["container."]);
}

#[test]
fn a_denied_read_hides_only_what_it_would_have_shown() {
    let scene = with_ingress();
    scene.deny("container.events.list");
    scene.deny("container.backendConfigs.get");
    scene.deny("container.backendConfigs.list");
    let message = explains(&scene, GRANT, &["container.events.list"]);
    assert_lacks(&message, &["shop/iap", "no Ingress"]);
    scene.world().object(&scene.prod, "ingresses", "shop/front")["spec"]["ingressClassName"] =
        "nginx".into();
    explains(&scene, GRANT, &["nginx"]);
}

#[test]
fn a_run_that_goes_well_or_keeps_to_compute_asks_kubernetes_nothing() {
    let scene = with_ingress();
    let mut running = scene.latch(&grant_with("discovery: compute")).spawn();
    assert_goes_on(&scene, &mut running, NEG_LISTING, 5);
    scene.world().add_site(&Site::new(&scene.prod, "shop/web", 80), Stage::Serving);
    running.exits(0);
    scene.latch(&grant_with("wait_for: [healthy, certificate]")).exits(0);
    assert!(scene.world().requests_to(Server::Kubernetes).is_empty());
}

#[test]
fn a_control_plane_that_stalls_delays_nothing() {
    let scene = with_ingress();
    scene.world().fault("/ingresses", usize::MAX, Fault::Stall);
    let running = scene.latch(GRANT).env("LATCH_REQUEST_TIMEOUT", "1h").spawn();
    scene.eventually("a stalled read", || !scene.world().requests("/ingresses").is_empty());
    let backend = scene.world().add_ingress(&scene.prod, "shop/web", 80);
    running.exits(0);
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn targets_in_one_namespace_share_the_lists() {
    const APPS: usize = 10;
    let scene = with_ingress();
    let mut config = String::from("backends:");
    for app in 0..APPS {
        let (mut world, name) = (scene.world(), format!("app{app}"));
        world.add_service(&scene.prod, &format!("shop/{name}"), None);
        let ingress = world.add_ingress_object(&scene.prod, &format!("shop/{name}"), &name, 80);
        ingress["spec"]["ingressClassName"] = format!("class{app}").into();
        config += &format!("\n  {name}: {{service: shop/{name}}}");
    }
    let mut running = scene.latch(&config).spawn();
    (0..APPS).for_each(|app| running.wait_for(&format!("class{app}")));
    for part in ["/ingresses", "/httproutes", "/events"] {
        let reads = scene.world().requests(part).len();
        assert!(reads < APPS, "{reads} reads of {part}");
    }
}
