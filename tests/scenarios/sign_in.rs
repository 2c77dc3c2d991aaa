//! `sign_in_as`: the call that proves a grant, and where its token may go.

use std::time::Duration;

use serde_json::{Value, json};
use simulator::{Authority, Fault, Reply, Request, Server, Site, Stage, World};

use crate::support::changes::side_by_side;
use crate::support::sites::*;
use crate::support::*;

const MEMBER: &str = "serviceAccount:smoke@shop.iam.gserviceaccount.com";
const GRANT_SMOKE: &str = "iap: {members: [serviceAccount:smoke@shop.iam.gserviceaccount.com]}";
const SIGN_JWT: &str = "iam.serviceAccounts.signJwt";
const HOUR: Duration = Duration::from_secs(3600);

struct Shop {
    scene: Scene,
    site: Site,
    url: String,
}

impl Shop {
    /// It serves behind IAP, and admits nobody yet.
    fn new() -> Self {
        let scene = Scene::new();
        let site = Site::on_shared_gateway(&scene.prod, "shop/web", HOST);
        scene.world().add_site(&site, Stage::Serving);
        let url = scene.simulator.serve_app(&site.backend_path()).url + "app";
        Self { scene, site, url }
    }

    fn admitting() -> Self {
        let shop = Self::new();
        let backend = shop.scene.world().site_backend(&shop.site);
        shop.scene.world().grant(&backend, MEMBER);
        shop
    }

    fn latch(&self, keys: &str) -> Latch<'_> {
        let config = web(&format!("url: '{}', sign_in_as: {SMOKE}, {keys}", self.url));
        self.scene.latch(&config).env("SSL_CERT_FILE", &self.scene.public_roots())
    }

    fn delay_grants(&self, delay: Duration) {
        self.scene.world().app(&self.site.backend_path()).grant_delay = Some(delay);
    }

    fn answer_signed_calls(&self, reply: Reply) {
        self.scene.world().on_request(move |world, request| {
            is_signed_call(world, request).then(|| Fault::Reply(reply.clone()))
        });
    }

    /// The status of each call that had a token. Each followed a challenge, with a JWT alone.
    #[track_caller]
    fn signed_calls(&self) -> Vec<u16> {
        let world = self.scene.world();
        let (mut statuses, mut was_challenged) = (Vec::new(), false);
        for exchange in world.log.iter().filter(|exchange| exchange.server == Server::App) {
            let request = &exchange.request;
            assert!(!format!("{request:?}").contains("ya29."), "an access token: {request:?}");
            if request.iap_token().is_none() {
                assert!(!format!("{request:?}").contains("s3cret"), "{request:?}");
                was_challenged = matches!(exchange.status, Some(302 | 401));
                continue;
            }
            assert!(was_challenged, "a token with no challenge before it: {request:?}");
            assert_eq!((&*request.method, &*request.path), ("GET", "/app"));
            statuses.extend(exchange.status);
        }
        statuses
    }
}

fn is_signed_call(world: &World, request: &Request) -> bool {
    let is_to_app = world.log.last().is_some_and(|exchange| exchange.server == Server::App);
    is_to_app && request.iap_token().is_some()
}

#[test]
fn it_ends_only_once_the_grant_has_reached_iap() {
    let shop = Shop::new();
    shop.delay_grants(HOUR);
    // IAP's 403 is no error, so no grace limits the wait.
    let latch = shop.latch(GRANT_SMOKE).env("LATCH_PROPAGATION_GRACE", "0");
    let mut running = latch.spawn();
    running.wait_for("403");
    assert_goes_on(&shop.scene, &mut running, "/app", 12);
    shop.delay_grants(Duration::ZERO);
    assert_eq!(running.exits(0).outcome("web"), "changed");
    assert!(shop.signed_calls().ends_with(&[403, 200]), "{:?}", shop.signed_calls());
    shop.scene.assert_writes(1);
    latch.is_settled();
}

#[test]
fn the_jwt_is_for_that_url_and_ten_minutes_of_googles_time() {
    side_by_side([0, -3600, 3600], |skew| {
        let shop = Shop::admitting();
        shop.scene.world().quirks.clock_offset_seconds = skew;
        shop.latch("").args("--timeout 0").exits(0);
        let world = shop.scene.world();
        let claims = world.requests_to(Server::App).last().unwrap().verified_claims().unwrap();
        assert_eq!([&claims["iss"], &claims["sub"], &claims["aud"]], [SMOKE, SMOKE, &shop.url]);
        assert_eq!(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap(), 600);
    });
}

#[test]
fn a_wait_that_outlasts_its_jwt_gets_a_new_one() {
    let shop = Shop::new();
    shop.delay_grants(HOUR);
    let mut running = shop.latch(GRANT_SMOKE).spawn();
    running.wait_for("403");
    shop.scene.world().quirks.clock_offset_seconds = 11 * 60;
    shop.delay_grants(Duration::ZERO);
    running.exits(0);
}

#[test]
fn only_the_apps_own_2xx_or_3xx_ends_the_wait() {
    let own = |status| Reply::text(status, "");
    let cases = [
        (own(200), 0),
        (own(204), 0),
        (own(302).with_header("location", "/home"), 0),
        (own(401), 3),
        (own(403), 3),
        (own(404), 3),
        (own(502), 3),
        (Reply::from_iap(302), 3),
        (Reply::from_iap(403), 3),
        (Reply::from_iap(429), 3),
        (Reply::from_iap(502), 3),
    ];
    side_by_side(cases, |(reply, code)| {
        let shop = Shop::admitting();
        shop.answer_signed_calls(reply.clone());
        let run = shop.latch("").args("--timeout 0").exits(code);
        assert_eq!(shop.signed_calls().last(), Some(&reply.status));
        if code != 0 {
            assert_has(run.message("web"), &[&reply.status.to_string()]);
        }
    });
}

#[test]
fn iaps_401_fails_after_the_propagation_grace() {
    let shop = Shop::admitting();
    shop.answer_signed_calls(Reply::from_iap(401));
    let run = shop.latch("").exits(1);
    assert_has(run.message("web"), &["401", SMOKE]);

    let mut running = shop.latch("").spawn();
    running.wait_for("401");
    assert_goes_on(&shop.scene, &mut running, "/app", 8);
    shop.scene.world().clear_hooks();
    running.exits(0);
}

#[test]
fn iaps_own_reason_for_a_401_is_quoted_but_not_a_page_or_a_token() {
    let token = "eyJ".repeat(20);
    for (body, quoted) in [
        ("Invalid IAP credentials: JWT signature is invalid\n", "JWT signature is invalid"),
        (&*format!("Cannot parse {token} at all"), "Cannot parse at all"),
        ("<html>the s3cret page</html>", "no reason"),
    ] {
        let shop = Shop::admitting();
        shop.answer_signed_calls(Reply { body: body.into(), ..Reply::from_iap(401) });
        assert_has(shop.latch("").exits(1).never_says("eyJ").message("web"), &[quoted]);
    }
}

#[test]
fn a_timeout_on_iaps_403_says_whether_the_account_is_among_the_members() {
    let [granted, left_out] = [GRANT_SMOKE, IAP].map(|keys| {
        let shop = Shop::new();
        shop.delay_grants(HOUR);
        let run = shop.latch(keys).is_pending();
        assert_has(run.message("web"), &["403", SMOKE, "member"]);
        run.message("web").to_owned()
    });
    assert_has(&left_out, &["not among"]);
    assert_lacks(&granted, &["not among"]);
}

#[test]
fn a_denied_signature_names_the_role_and_the_account_and_keeps_the_grant() {
    let shop = Shop::new();
    shop.scene.world().denied.insert((SMOKE.into(), SIGN_JWT.into()));
    let run = shop.latch(GRANT_SMOKE).exits(1);
    assert_has(run.message("web"), &["roles/iam.serviceAccountTokenCreator", SMOKE]);
    shop.scene.assert_writes(1);
    assert!(shop.signed_calls().is_empty());
}

#[test]
fn permissions_names_the_role_on_the_account_and_keeps_it_out_of_the_projects() {
    let shop = Shop::new();
    let latch = shop.latch(GRANT_SMOKE);
    let text = latch.clone().args("permissions").exits(0).stdout;
    assert_has(&text, &["roles/iam.serviceAccountTokenCreator", SMOKE]);
    // In a project's role it would let the runner sign as every account there.
    let mut role = role_for(&latch, "apply");
    assert!(role.iter().all(|(_, name)| name != SIGN_JWT), "{role:?}");
    role.insert((SMOKE.into(), SIGN_JWT.into()));
    shop.scene.world().granted = Some(role);
    latch.converges();
}

#[test]
fn no_token_reaches_an_open_app() {
    // The keys, and whether Compute says that IAP is on.
    side_by_side([("", true), ("", false), (GRANT_SMOKE, true)], |(keys, enabled)| {
        let shop = Shop::admitting();
        set_iap(&shop.scene, &shop.site, enabled);
        shop.scene.world().app(&shop.site.backend_path()).iap_pending = true;
        assert_has(shop.latch(keys).is_pending().message("web"), &["200"]);
        assert!(shop.signed_calls().is_empty());
    });
}

#[test]
fn no_token_follows_a_challenge_that_is_not_iaps_or_does_not_last() {
    let own_sign_in = Reply::text(302, "").with_header("location", "/login");
    let cases = [
        vec![own_sign_in; 9],
        vec![Reply::text(401, ""); 9],
        vec![Reply::from_iap(302), Reply::from_iap(302), Reply::text(200, "")],
    ];
    side_by_side(cases, |replies| {
        let shop = Shop::admitting();
        shop.scene.world().app(&shop.site.backend_path()).script.extend(replies);
        shop.latch("").is_pending();
        assert!(shop.signed_calls().is_empty());
    });
}

#[test]
fn an_app_that_falls_open_during_the_wait_gets_no_more_tokens() {
    let shop = Shop::new();
    let path = shop.site.backend_path();
    shop.scene.world().on_request(move |world, request| {
        is_signed_call(world, request).then(|| {
            world.app(&path).iap_pending = true;
            Fault::Reply(Reply::from_iap(403))
        })
    });
    let mut running = shop.latch("").spawn();
    running.wait_for("is open");
    assert_goes_on(&shop.scene, &mut running, "/app", 4);
    assert_eq!(shop.signed_calls(), [403]);
}

#[test]
fn no_token_reaches_a_redirects_target() {
    use_real_binary();
    side_by_side([301, 302, 307, 308], |status| {
        let shop = Shop::admitting();
        let other = shop.scene.simulator.serve_app(&shop.site.backend_path()).url;
        for target in ["/elsewhere".to_owned(), other + "elsewhere"] {
            shop.scene.world().clear_hooks();
            shop.answer_signed_calls(Reply::text(status, "").with_header("location", &target));
            shop.latch("").exits(0);
        }
        assert_eq!(shop.signed_calls(), [status; 2]);
        assert!(shop.scene.world().requests("elsewhere").is_empty());
    });
}

#[test]
fn no_token_reaches_a_host_whose_certificate_does_not_verify() {
    use_real_binary();
    let shop = Shop::admitting();
    let strangers = shop.scene.write("other-roots.pem", Authority::generate().pem);
    shop.latch("").env("SSL_CERT_FILE", &strangers).is_pending().says("does not verify");
    assert!(shop.scene.world().requests_to(Server::App).is_empty());
}

#[test]
fn no_token_reaches_a_log_or_an_output_even_if_the_app_repeats_it() {
    side_by_side([(302, false, 0), (302, true, 3), (403, true, 3)], |(status, is_iaps, code)| {
        let shop = Shop::admitting();
        shop.scene.world().on_request(move |world, request| {
            let token = request.iap_token().filter(|_| is_signed_call(world, request))?;
            let reply = Reply::text(status, token)
                .with_header("location", &format!("/{token}"))
                .with_header("x-goog-iap-generated-response", &is_iaps.to_string());
            Some(Fault::Reply(reply))
        });
        let files = [("GITHUB_OUTPUT", "output"), ("GITHUB_STEP_SUMMARY", "summary")];
        let latch = shop.latch("").envs(files).env("GITHUB_ACTIONS", "true");
        let run = latch.env("LATCH_LOG", "debug").args("--timeout 0").exits(code);
        assert_eq!(shop.signed_calls(), [status]);
        let files = ["output", "summary", "latch-outputs.env", "latch-outputs.json"];
        for text in files.map(|file| shop.scene.read(file)).iter().chain([&run.stdout, &run.stderr])
        {
            // Every JWT starts with the first, and the simulator's end with the second.
            assert_lacks(text, &["eyJ", "s3cret"]);
        }
    });
}

#[test]
fn a_signature_that_is_missing_from_the_reply_is_never_sent() {
    let shop = Shop::admitting();
    let empty = Fault::Reply(Reply::json(200, &json!({})));
    shop.scene.world().fault(":signJwt", usize::MAX, empty);
    let run = shop.latch("").args("--timeout 0").spawn().finish();
    assert!([1, 3].contains(&run.code), "{}", run.stderr);
    assert!(shop.signed_calls().is_empty());
}

#[test]
fn the_variable_the_action_and_external_all_sign_in() {
    let shop = Shop::new();
    let url = shop.scene.simulator.serve_app(&shop.site.backend_path()).plain_url + "app";
    let bare = shop.scene.bare().envs([("LATCH_PROJECT", "shop"), ("LATCH_CLUSTER", "prod")]);
    let keys = [("service", "shop/web"), ("url", &url), ("sign_in_as", SMOKE)];
    let named =
        |prefix| keys.map(|(key, value)| (format!("{prefix}_{}", key.to_uppercase()), value));
    let query = Value::from_iter(keys).to_string();
    let on_github = [("GITHUB_ACTIONS", "true"), ("GITHUB_STATE", "state")];
    let runs = [
        bare.clone().envs(named("LATCH")).env("LATCH_IAP_MEMBERS", MEMBER),
        bare.clone().envs(named("LATCH")).args("wait"),
        bare.clone().envs(named("INPUT")).envs(on_github).args("--github-action"),
        bare.args("external").stdin(&query),
    ];
    for (count, latch) in (1..).zip(runs) {
        latch.exits(0);
        assert_eq!(shop.signed_calls().iter().filter(|status| **status == 200).count(), count);
    }
    let action: Value = serde_saphyr::from_str(&read("action.yml")).unwrap();
    assert!(action["inputs"]["sign_in_as"].is_object());
    assert!(action["outputs"]["backend_oauth_client_id"].is_object());
}

#[test]
fn plan_reports_an_account_that_does_not_get_through() {
    let shop = Shop::new();
    assert_has(&shop.latch("").args("plan").exits(4).stdout, &["403"]);
    Shop::admitting().latch(GRANT_SMOKE).args("plan").exits(0);
    shop.scene.assert_writes(0);
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let scene = Scene::new();
    let https = "https://localhost:1/";
    // The URL, the account, and a word of the cause. `validate` shows that the rest would do.
    let cases = [
        (None, SMOKE, "url"),
        (Some("http://shop.example.com/"), SMOKE, "https"),
        (Some("http://127.0.0.1.example.com/"), SMOKE, "https"),
        (Some("http://localhost.example.com/"), SMOKE, "https"),
        (Some("http://192.0.2.1/"), SMOKE, "https"),
        (Some(https), "ana@example.com", "service account"),
        (Some(https), "user:ana@example.com", "service account"),
        (Some(https), MEMBER, "service account"),
        (Some(https), "smoke", "service account"),
        (Some(https), "smoke@shop.iam.gserviceaccount.com.example.com", "service account"),
        (Some(https), "a/../smoke@shop.iam.gserviceaccount.com", "service account"),
    ];
    for (url, account, cause) in cases {
        let url_key = url.map(|url| format!("url: '{url}'")).unwrap_or_default();
        let config = web(&format!("sign_in_as: '{account}', {url_key}"));
        scene.latch(&config).args("validate").exits(2).says("sign_in_as").says(cause);
        let variables = [("LATCH_SERVICE", "shop/web"), ("LATCH_SIGN_IN_AS", account)];
        let latch = scene.bare().env("LATCH_PROJECT", "shop").envs(variables);
        let latch = latch.envs(url.map(|url| ("LATCH_URL", url)));
        latch.args("validate").exits(2).says("LATCH_SIGN_IN_AS");
    }
    scene.latch(&web(&format!("sign_in_as: {SMOKE}"))).exits(2);
    for url in [https, "http://127.0.0.1:1/", "http://localhost:1/", "http://[::1]:1/"] {
        for account in [SMOKE, "123456-compute@developer.gserviceaccount.com"] {
            let config = web(&format!("sign_in_as: {account}, url: '{url}'"));
            scene.latch(&config).args("validate").exits(0);
        }
    }
    assert!(scene.world().log.is_empty());
}

#[test]
fn the_oauth_client_is_output_unless_it_is_googles() {
    let own = "123-abc.apps.googleusercontent.com";
    for (stored, output) in [(None, ""), (Some(""), ""), (Some(" "), ""), (Some(own), own)] {
        let (scene, backend) = Scene::with_web();
        let mut world = scene.world();
        let iap = world.backend(&backend)["iap"].as_object_mut().unwrap();
        iap.remove("oauth2ClientId");
        iap.extend(stored.map(|id| ("oauth2ClientId".to_owned(), id.into())));
        drop(world);
        assert_eq!(scene.latch(GRANT).exits(0).output("web_oauth_client_id"), output);
    }
}
