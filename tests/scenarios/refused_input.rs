//! Input that cannot mean what was intended is refused, before any request.

use crate::support::*;

const ANA: &str = "user:ana@example.com";
const BO: &str = "user:bo@example.com";

fn iap(keys: &str) -> String {
    format!("backends:\n  web:\n    service: shop/web\n    iap:\n      {keys}")
}

#[test]
fn a_mistyped_revocation_is_refused() {
    let (scene, backend) = Scene::with_web();
    scene.world().grant(&backend, ANA);
    scene.world().grant(&backend, BO);
    for member in [
        "user:ana@example.com;user:bo@example.com",
        "user:ana@example.com|user:bo@example.com",
        "user:ana@example.com/user:bo@example.com",
        "user:ana@example.comuser:bo@example.com",
        "user:ana@example.com;",
        "user:ana@example.com.",
        "user:ana@example",
        "user:ana",
        "user:<ana@example.com>",
        "user:\"ana@example.com\"",
        "user:`ana@example.com",
        "user:.ana@example.com",
        "user:mailto:ana@example.com",
        "user:user:ana@example.com",
        "user:*@example.com",
        "user:$LEAVER@example.com",
        "user:{{leaver}}@example.com",
        "user:\u{430}na@example.com",
        "domain:@example.com",
        "serviceAccount:robot",
        "principal://iam.googleapis.com/a;principal://iam.googleapis.com/b",
    ] {
        let latch = scene.latch(&iap(&format!("remove_members: '{member}'")));
        latch.exits(2).says("line 5").says("IAM member");
    }
    assert!(scene.world().log.is_empty());
    assert_eq!(scene.world().accessors(&backend), [ANA, BO]);
}

#[test]
fn a_list_of_separators_alone_is_refused() {
    let scene = Scene::new();
    scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
    for name in ["LATCH_AUTHORIZE", "LATCH_RELEASE", "LATCH_IAP_MEMBERS", "LATCH_WAIT_FOR"] {
        for value in [",", " , ,", "[]", "[\"\"]"] {
            scene.latch("").env(name, value).exits(2).says(name).says("no value");
        }
    }
    scene.latch(GRANT).env("LATCH_ONLY", ",").exits(2).says("LATCH_ONLY");
    scene.latch(&iap("members: ','")).exits(2).says("line 5");
    scene.latch(&iap("remove_members: ','")).exits(2).says("line 5");
    assert!(scene.world().log.is_empty());
}

#[test]
fn a_range_with_host_bits_is_refused_with_both_readings() {
    let scene = Scene::new();
    scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
    for range in
        ["203.0.113.7/2", "203.0.113.7/8", "203.0.113.7/31", "203.0.113.0/4", "203.0.113.7/0"]
    {
        scene.latch("").env("LATCH_AUTHORIZE", range).exits(2).says(range).says("host bits");
        for key in ["add", "remove", "release"] {
            let config = format!("authorized_networks: {{a: {{{key}: {range}}}}}");
            scene.latch(&config).exits(2).says("host bits");
        }
    }
    let run = scene.latch("").env("LATCH_AUTHORIZE", "10.1.2.3/8").exits(2);
    run.says("10.1.2.3/32").says("10.0.0.0/8");
    assert!(scene.world().log.is_empty());
}

#[test]
fn an_invisible_character_in_a_key_or_a_value_is_shown() {
    let scene = Scene::new();
    for (config, shown) in [
        ("peerings:\n  own:\n    export_custom_routes:\u{a0}true", r"\u{a0}"),
        ("timeout:\u{a0}9m\n\n# The parser blames the next key.\npeerings: {}", r"t:\u{a0}9m"),
        ("peerings:\n  own:\n\u{a0}\u{a0}\u{a0}\u{a0}export_custom_routes: true", r"\u{a0}"),
        ("peerings:\n\u{a0}\u{a0}own:\n    export_custom_routes: true", r"\u{a0}"),
        ("peerings:\n  own\u{200b}: {}", r"own\u{200b}"),
        ("negs:\n  api:\n    service: shop/\u{200b}web", r"shop/\u{200b}web"),
        ("node_tags:\n  hooks:\n    add: [allow\u{ad}webhooks]", r"allow\u{ad}webhooks"),
        (&iap("remove_members: user:ana@example.com\u{200e}"), r"example.com\u{200e}"),
    ] {
        let step = if shown.contains("a0") { "replace it with a plain one" } else { "delete it" };
        scene.latch(config).exits(2).says(shown).says(step);
    }
    scene.latch("").env("LATCH_SERVICE", "shop/web\u{200b}").exits(2).says(r"web\u{200b}");
    scene.latch(GRANT).args("--only web\u{200b}").exits(2).says(r"web\u{200b}");
    let external = scene.latch("").args("external").stdin("{\"service\u{a0}\": \"web\"}");
    external.exits(2).says(r"service\u{a0}");
    assert!(scene.world().log.is_empty());
}

#[test]
fn a_variable_that_is_not_utf8_is_refused_only_if_it_is_used() {
    use_real_binary();
    let (scene, backend) = Scene::with_web();
    let garbling = |name: &str, config: &str| {
        let script = format!(r#"export {name}="$(printf 'caf\351')"; exec "$0""#);
        scene.latch(config).program(&["/bin/sh", "-c", &script, BINARY])
    };
    garbling("LATCH_OUTPUT_DIR", GRANT).exits(2).says("LATCH_OUTPUT_DIR").says("UTF-8");
    assert!(!scene.path("caf\u{fffd}").exists());
    let titled = iap("members: allUsers\n      condition: {title: '${TITLE}', expression: 'true'}");
    garbling("TITLE", &titled.replace("allUsers", DEV)).exits(2).says("TITLE").says("UTF-8");
    garbling("LATCH_CONFIG", "").exits(2).says("LATCH_CONFIG").says("UTF-8");
    assert!(scene.world().log.is_empty());

    garbling("COMMIT_AUTHOR", GRANT).converges();
    scene.assert_granted_only(&[&backend]);
}

#[test]
fn a_value_that_google_has_no_form_for_is_refused() {
    let scene = Scene::new();
    let web = |keys: &str| format!("backends: {{web: {{service: shop/web, {keys}}}}}");
    for (config, value) in [
        (web("region: europe-west1-b"), "europe-west1-b"),
        (web("region: europe"), "europe"),
        (web("location: europe"), "europe"),
        (web("location: global"), "global"),
        (web("cluster: projects/shop/locations/europe/clusters/prod"), "`europe`"),
        ("backends: {web: {service: web.shop, wait_for: gone}}".to_owned(), "web.shop"),
        (web("port: 80/TCP"), "80/TCP"),
        (web("port: '80:8080'"), "80:8080"),
        (web("cluster: gke_shop_prod"), "gke_shop_prod"),
        (web("cluster_uid: 1a2b3c4d"), "1a2b3c4d"),
        (web("iap: {role: iap.httpsResourceAccessor}"), "iap.httpsResourceAccessor"),
        (web("url: shop.example.com"), "shop.example.com"),
        (web("wait_for: [ready]"), "ready"),
        ("negs: {api: {service: web.shop}}".to_owned(), "web.shop"),
        ("negs: {api: {service: 'shop/web:80'}}".to_owned(), "shop/web:80"),
        ("negs: {api: {service: shop/web, zones: [europe-west1]}}".to_owned(), "europe-west1"),
        ("negs: {api: {service: shop/web, zones: [b]}}".to_owned(), "`b`"),
        ("node_tags: {t: {remove: 'a;b'}}".to_owned(), "a;b"),
        ("authorized_networks: {a: {remove: '192.0.2.1;192.0.2.2'}}".to_owned(), "192.0.2.1;"),
        ("authorized_networks: {a: {add: 192.0.2.1/+8}}".to_owned(), "192.0.2.1/+8"),
    ] {
        scene.latch(&config).args("validate").exits(2).says("line 1").says(value);
    }
    assert!(scene.world().log.is_empty());
}

#[test]
fn a_location_that_no_cluster_goes_with_may_be_anything() {
    let (scene, backend) = Scene::with_web();
    let latch = scene.latch("backends: {web: {service: shop/web}}").without("LATCH_CLUSTER");
    assert_eq!(latch.env("LATCH_LOCATION", "global").exits(0).output("web_id"), backend.id);
}

#[test]
fn only_the_top_level_ignores_keys_that_start_with_x() {
    let scene = Scene::new();
    scene.latch(&grant_with("x-note: mine")).exits(2).says("unknown key `x-note`");
    scene.latch(&format!("x_note: mine\n{GRANT}")).exits(2).says("unknown key `x_note`");
    scene.latch("x-note: mine").exits(2).says("there is no target");
    assert!(scene.world().log.is_empty());
}
