//! `self`: the runner's own address, from the lookup service.

use serde_json::{Value, json};
use simulator::{Authority, Fault, Reply};

use crate::support::access::{access, lookups, minutes_left, ranges, with_office};
use crate::support::*;

fn open(scene: &Scene) -> Latch<'_> {
    scene.latch("").env("LATCH_AUTHORIZE", "self")
}

fn close(scene: &Scene) -> Latch<'_> {
    scene.latch("").env("LATCH_RELEASE", "self")
}

#[test]
fn open_then_close_leaves_the_cluster_as_it_was() {
    let scene = with_office();
    let mut before = scene.world().cluster(&scene.prod).clone();
    let run = open(&scene).converges().says("203.0.113.7");
    assert_eq!(run.output("access_self"), RUNNER);
    assert_eq!(run.output("access_cidrs"), format!("{OFFICE},{RUNNER}"));
    assert_eq!(minutes_left(&scene), 60);

    let run = close(&scene).exits(0);
    assert!(!run.stderr.contains("may have changed"), "{}", run.stderr);
    let after = scene.world().cluster(&scene.prod).clone();
    before["etag"] = after["etag"].clone();
    assert_eq!(after, before);
}

#[test]
fn in_add_it_always_expires() {
    for (keys, minutes, suffix) in [
        ("add: self", 60, "Z"),
        ("add: [192.0.2.0/24, self]", 60, "Z"),
        ("add: {cidr: self, name: ci}", 60, "Z-ci"),
        ("add: {cidr: self, expires_after: 10m}", 10, "Z"),
    ] {
        let scene = with_office();
        access(&scene, keys).converges();
        assert_eq!(minutes_left(&scene), minutes, "{keys}");
        let names = scene.world().authorized(&scene.prod);
        assert!(names[RUNNER].ends_with(suffix), "{names:?}");
        assert!(names.get("192.0.2.0/24").is_none_or(|name| !name.contains("expires")));
    }
}

#[test]
fn remove_takes_out_a_permanent_entry_and_release_does_not() {
    let scene = with_office();
    scene.world().authorize(&scene.prod, RUNNER, "nat");
    open(&scene).is_settled();
    close(&scene).is_settled();
    assert_eq!(access(&scene, "remove: self").converges().output("a_self"), RUNNER);
    assert_eq!(ranges(&scene), [OFFICE]);
}

#[test]
fn a_release_that_finds_nothing_fails_if_an_entry_may_be_the_runners_earlier_address() {
    let scene = with_office();
    assert!(close(&scene).exits(0).message("access").contains("not there"));
    open(&scene).exits(0);
    scene.world().runner.address = [203, 0, 113, 8].into();
    close(&scene).exits(1).says("203.0.113.8").says(RUNNER).says("LATCH_IF_MISSING=skip");
    close(&scene).env("LATCH_IF_MISSING", "skip").exits(0);
    assert_eq!(ranges(&scene), [OFFICE, RUNNER]);

    // Once it has found its own, the rest are other jobs'.
    open(&scene).exits(0);
    close(&scene).exits(0);
    assert_eq!(ranges(&scene), [OFFICE, RUNNER]);
    close(&scene).env("LATCH_RELEASE", RUNNER).exits(0);
    assert_eq!(ranges(&scene), [OFFICE]);
}

#[test]
fn it_is_asked_once_a_run_with_no_credentials() {
    let scene = with_office();
    let staging = simulator::Cluster::new("shop", "staging");
    let config = "authorized_networks: {a: {add: self}, b: {cluster: staging, add: self}}";
    let mut running = scene.latch(config).env("GOOGLE_CLOUD_QUOTA_PROJECT", "billing").spawn();
    running.wait_for("no cluster");
    {
        let mut world = scene.world();
        world.runner.address = [203, 0, 113, 8].into();
        world.add_cluster(&staging);
        world.authorize(&staging, OFFICE, "office");
    }
    let run = running.exits(0);
    assert_eq!([run.output("a_self"), run.output("b_self")], [RUNNER, RUNNER]);
    assert!(scene.world().authorized(&staging).contains_key(RUNNER));
    assert_eq!(lookups(&scene), 1);
    let lookup = scene.world().requests("/address")[0].clone();
    let sent = format!("{lookup:?}");
    assert!(["authorization", "billing", "shop"].iter().all(|it| !sent.contains(it)), "{sent}");
}

#[test]
fn it_is_asked_only_if_a_target_that_runs_uses_it() {
    let scene = with_office();
    assert_eq!(access(&scene, "add: 192.0.2.1").exits(0).output("a_self"), "");
    let config = format!("authorized_networks: {{a: {{add: self}}}}\n{EXPORT}");
    scene.latch(&config).env("LATCH_ONLY", "own").exits(0);
    assert_eq!(lookups(&scene), 0);
}

#[test]
fn validate_and_permissions_stay_offline() {
    let scene = with_office();
    let latch = access(&scene, "add: self, remove: 192.0.2.1");
    latch.clone().args("validate").exits(0);
    let role = latch.args("permissions").exits(0).stdout;
    assert_eq!(role, access(&scene, "add: 192.0.2.1").args("permissions").exits(0).stdout);
    assert!(scene.world().log.is_empty());
}

#[test]
fn plan_shows_the_address_and_writes_nothing() {
    let scene = with_office();
    let run = open(&scene).args("plan").exits(4);
    assert!(run.stdout.contains(RUNNER), "{}", run.stdout);
    assert_eq!(run.output("access_self"), RUNNER);
    scene.assert_writes(0);
    open(&scene).exits(0);
    open(&scene).args("plan").exits(0);
    assert!(close(&scene).args("plan").exits(4).stdout.contains(RUNNER));
    scene.assert_writes(1);
}

#[test]
fn wait_and_external_admit_nobody_and_need_no_lookup() {
    let scene = with_office();
    scene.world().runner.lookup = Some(Reply::text(404, "gone"));
    assert_eq!(open(&scene).args("wait").exits(0).output("access_cidrs"), OFFICE);
    let query = json!({"authorize": "self"}).to_string();
    let external = scene.latch("").args("external").stdin(&query).exits(0);
    let outputs: Value = serde_json::from_str(&external.stdout).unwrap();
    assert_eq!([&outputs["access_cidrs"], &outputs["access_self"]], [OFFICE, ""]);
    scene.assert_writes(0);
}

#[test]
fn it_is_resolved_before_targets_are_checked_against_each_other() {
    for targets in [
        "a: {add: self}, b: {remove: 203.0.113.7}",
        "a: {add: 203.0.113.7/32}, b: {release: self}",
        "a: {add: self, remove: 203.0.113.7}",
    ] {
        let scene = with_office();
        let latch = scene.latch(&format!("authorized_networks: {{{targets}}}"));
        latch.clone().args("validate").exits(0);
        latch.clone().args("plan").exits(2).says("203.0.113.7");
        latch.exits(2).says("203.0.113.7");
        scene.assert_writes(0);
    }
}

#[test]
fn adding_and_releasing_it_at_once_is_refused_offline() {
    let scene = with_office();
    access(&scene, "remove: self, release: self").args("validate").exits(0);
    for targets in ["a: {add: self, release: self}", "a: {add: self}, b: {remove: self}"] {
        let latch = scene.latch(&format!("authorized_networks: {{{targets}}}"));
        latch.args("validate").exits(2).says("self");
    }
    open(&scene).env("LATCH_AUTHORIZE", "self/24").exits(2).says("self/24");
    assert!(scene.world().log.is_empty());
}

#[test]
fn beside_the_same_address_written_out_it_makes_one_entry() {
    let scene = with_office();
    open(&scene).env("LATCH_AUTHORIZE", "self, 203.0.113.7").converges();
    let networks = scene.world().cluster(&scene.prod)["masterAuthorizedNetworksConfig"].clone();
    assert_eq!(networks["cidrBlocks"].as_array().unwrap().len(), 2);
}

#[test]
fn any_answer_but_one_public_ipv4_address_admits_nobody() {
    let scene = with_office();
    for (answer, shown) in [
        ("203.0.113.0/24", "203.0.113.0/24"),
        ("0.0.0.0/0", "0.0.0.0/0"),
        ("0.0.0.0", "0.0.0.0"),
        ("10.1.2.3", "10.1.2.3"),
        ("100.64.0.1", "100.64.0.1"),
        ("127.0.0.1", "127.0.0.1"),
        ("2001:db8::1", "2001:db8::1"),
        ("::ffff:203.0.113.7", "::ffff:203.0.113.7"),
        ("203.0.113.7, 203.0.113.8", "203.0.113.7, 203.0.113.8"),
        ("203.0.113.7\n203.0.113.8\n", "203.0.113.8"),
        ("<html><h1>Sign in to the guest network</h1>203.0.113.7</html>", "<html>"),
        ("self", "self"),
        ("\n", "empty"),
    ] {
        scene.world().runner.lookup = Some(Reply::text(200, answer));
        let latch = open(&scene).env("LATCH_AUTHORIZE", "self, 192.0.2.1");
        latch.exits(1).says(shown).says("LATCH_ADDRESS_URL");
    }
    open(&scene).args("plan").exits(1);
    scene.assert_writes(0);
}

#[test]
fn a_long_or_garbled_answer_stays_one_short_line() {
    let scene = with_office();
    let answer = format!("\x1b[2J\n::error::x\n{}", "y".repeat(100_000));
    scene.world().runner.lookup = Some(Reply::text(200, answer));
    let run = open(&scene).exits(1);
    assert!(run.stderr.len() < 2000 && !run.stderr.contains('\x1b'), "{}", run.stderr);
    assert!(!run.stderr.contains("\n::error"), "{}", run.stderr);
}

#[test]
fn a_refusal_or_a_redirect_admits_nobody_even_with_an_address_in_it() {
    use_real_binary();
    let scene = with_office();
    let elsewhere = format!("http://{}/elsewhere", scene.simulator.address);
    for status in [302, 403, 404] {
        let reply = Reply::text(status, "203.0.113.7").with_header("location", &elsewhere);
        scene.world().runner.lookup = Some(reply);
        let run = open(&scene).exits(1).says(&status.to_string()).says("LATCH_ADDRESS_URL");
        assert!(!run.stderr.contains("role"), "{}", run.stderr);
    }
    assert!(scene.world().requests("/elsewhere").is_empty());
    scene.assert_writes(0);
}

#[test]
fn a_lookup_that_stumbles_is_tried_again() {
    use_real_binary();
    for fault in [Fault::Reply(Reply::text(503, "busy")), Fault::LoseReply, Fault::CutBody] {
        let scene = with_office();
        // Cut short, this would be another valid address.
        scene.world().runner.address = [203, 0, 113, 77].into();
        scene.world().fault("/address", 2, fault);
        open(&scene).exits(0);
        assert_eq!(ranges(&scene), [OFFICE, "203.0.113.77/32"]);
    }
}

#[test]
fn a_failed_lookup_stops_no_other_target_and_leaves_outputs() {
    let scene = with_office();
    scene.world().runner.lookup = Some(Reply::text(200, "10.0.0.1"));
    let run = scene.latch(EXPORT).env("LATCH_AUTHORIZE", "self").exits(1);
    assert_eq!([run.outcome("access"), run.outcome("own")], ["failed", "changed"]);
    assert!(run.message("access").contains("10.0.0.1"));
    assert_eq!(ranges(&scene), [OFFICE]);
}

#[test]
fn a_silent_lookup_ends_with_a_cancel_or_the_deadline() {
    let scene = with_office();
    scene.world().fault("/address", usize::MAX, Fault::Stall);
    let running = open(&scene).spawn();
    scene.eventually("the lookup", || lookups(&scene) > 0);
    running.signal("TERM");
    let run = running.exits(143);
    assert_eq!(run.output("changed"), "false");

    // The deadline comes before the lookup's own limit.
    let run = open(&scene).args("--timeout 5s").exits(3);
    assert!(run.message("access").contains("address"), "{}", run.json);
    scene.assert_writes(0);
}

#[test]
fn the_lookup_is_over_verified_tls_or_on_loopback() {
    use_real_binary();
    let scene = with_office();
    // `validate` connects to nothing.
    for url in ["http://lookup.example.com/", "ftp://localhost/", "localhost"] {
        let latch = open(&scene).env("LATCH_ADDRESS_URL", url).args("validate");
        latch.exits(2).says("LATCH_ADDRESS_URL");
    }

    let authority = Authority::generate();
    let url = format!("https://localhost:{}/address", scene.simulator.serve_tls(&authority));
    let latch = open(&scene).env("LATCH_ADDRESS_URL", &url);
    latch.clone().env("SSL_CERT_FILE", &scene.public_roots()).exits(1).says("does not verify");
    assert_eq!(lookups(&scene), 0);
    latch.env("SSL_CERT_FILE", &scene.write("roots.pem", &authority.pem)).exits(0);
    assert_eq!(ranges(&scene), [OFFICE, RUNNER]);
}

#[test]
fn on_a_cluster_with_no_public_endpoint_it_says_what_would_work() {
    let scene = with_office();
    scene.world().make_dns_only(&scene.prod);
    let run = open(&scene).exits(0).says("warning").says("DNS endpoint");
    assert_eq!(run.outcome("access"), "not_applicable");
    scene.assert_writes(0);

    let scene = Scene::new();
    scene.world().make_private_only(&scene.prod);
    open(&scene).exits(1).says("203.0.113.7").says("private").says("LATCH_DNS_ACCESS=true");
    scene.assert_writes(0);
}
