//! Google's `google-auth` and gke-latch get the same credentials, and must make the same requests.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use simulator::{Request, World};

use crate::support::*;
use crate::tools::python_with_google_auth;

const ROBOT: &str = "latch@shop.iam.gserviceaccount.com";
const FROM_A_FILE: &str = "s3cret-identity-from-a-file";

fn with(mut file: Value, fields: Value) -> Value {
    file.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    file
}

/// `Null` stands for no file, and so for the metadata server.
fn credentials(scene: &Scene) -> Vec<(&'static str, Value)> {
    let token_file = scene.write("identity-token", FROM_A_FILE);
    let json_file = scene.write("identity.json", json!({"id_token": FROM_A_FILE}).to_string());
    let json_format = json!({"type": "json", "subject_token_field_name": "id_token"});
    let mut world = scene.world();
    let key = with(world.service_account_key(ROBOT), json!({"private_key_id": "key-1"}));
    let (login, keyless) = (world.user_login(), world.github_credentials());
    let url = world.impersonation_url(ROBOT);
    let as_robot = with(keyless.clone(), json!({"service_account_impersonation_url": url}));
    let impersonating = |source: &Value, delegates: Value| {
        json!({
            "type": "impersonated_service_account", "service_account_impersonation_url": url,
            "source_credentials": source, "delegates": delegates,
        })
    };
    let delegate = "projects/-/serviceAccounts/mid@shop.iam.gserviceaccount.com";
    let lifetime = json!({"service_account_impersonation": {"token_lifetime_seconds": 600}});
    let sourced = |source: Value| with(keyless.clone(), json!({"credential_source": source}));
    vec![
        ("the metadata server", Value::Null),
        ("a key", key.clone()),
        ("a login", login.clone()),
        ("a login with a quota project", with(login.clone(), json!({"quota_project_id": "bill"}))),
        ("a workforce login", world.workforce_login()),
        ("keyless, by URL", keyless.clone()),
        ("keyless, by a text file", sourced(json!({"file": token_file}))),
        ("keyless, by a JSON file", sourced(json!({"file": json_file, "format": json_format}))),
        ("keyless, as an account", as_robot.clone()),
        ("keyless, with a lifetime", with(as_robot, lifetime)),
        ("a login, impersonating", impersonating(&login, json!([]))),
        ("a key, impersonating by a delegate", impersonating(&key, json!([delegate]))),
    ]
}

fn form(text: &str) -> Value {
    let url = reqwest::Url::parse(&format!("http://form/?{text}")).unwrap();
    url.query_pairs().map(|(name, value)| (name.into_owned(), json!(value))).collect()
}

/// Its header and claims, but for the times, which the simulator checks.
fn readable_jwt(jwt: &str) -> Value {
    let part = |index| -> Value {
        let text = jwt.split('.').nth(index).unwrap();
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).unwrap()).unwrap()
    };
    json!({"header": part(0), "claims": with(part(1), json!({"iat": null, "exp": null}))})
}

/// What Google would take from a request for a token.
fn meaning(world: &World, request: &Request) -> Value {
    let content_type = request.header("content-type");
    let mut body = match content_type {
        "application/json" => request.json().unwrap(),
        _ => form(&request.body),
    };
    if let Some(jwt) = body["assertion"].as_str() {
        body["assertion"] = readable_jwt(jwt);
    }
    // Each can be exchanged only once, so the two never have the same.
    if let Some(token) = body.get_mut("subject_token").filter(|token| **token != FROM_A_FILE) {
        *token = "a fresh one".into();
    }
    json!({
        "request": format!("{} {}", request.method, request.path), "query": request.query,
        "content type": content_type, "body": body,
        "as": (!request.bearer().is_empty()).then(|| world.tokens.identity(request)),
        "flavor": request.header("metadata-flavor"),
    })
}

/// The requests for a token, and then whom the first call of an API is by and billed to.
fn exchanges(scene: &Scene, program: Latch) -> Vec<Value> {
    let earlier = scene.world().log.len();
    scene.world().tokens.identity_tokens.push(FROM_A_FILE.into());
    // The other program has used up this login.
    scene.world().workforce_login();
    program.exits(0);
    let world = scene.world();
    let mut seen = Vec::new();
    for request in world.log[earlier..].iter().map(|exchange| &exchange.request) {
        if request.path.starts_with("/container/") {
            let billed = request.header("x-goog-user-project");
            seen.push(json!({"as": world.tokens.identity(request), "billed to": billed}));
            break;
        }
        // The library also asks whether there is a metadata server, and what it has.
        let is_metadata = request.header("metadata-flavor") == "Google";
        if !is_metadata || request.path.ends_with("/token") {
            seen.push(meaning(&world, request));
        }
    }
    seen
}

/// The library's requests as they would be, had it made gke-latch's choices.
fn but_for_known_differences(theirs: Vec<Value>, address: &str) -> Value {
    let scope = |name: &str| format!("https://www.googleapis.com/auth/{name}");
    let differences = [
        // A key's JWT is addressed to the key's own `token_uri`. In a real key the two are equal.
        (
            json!("https://oauth2.googleapis.com/token"),
            json!(format!("http://{address}/oauth2/token")),
        ),
        // A token that is only to impersonate has the scopes of any other.
        (json!(scope("iam")), json!(["cloud-platform", "userinfo.email"].map(scope).join(" "))),
    ];
    let mut text = json!(theirs).to_string().replace(r#""delegates":null"#, r#""delegates":[]"#);
    for (theirs, ours) in differences {
        text = text.replace(&theirs.to_string(), &ours.to_string());
    }
    serde_json::from_str(&text).unwrap()
}

#[test]
fn googles_library_makes_the_same_token_requests() {
    let python = python_with_google_auth().join("bin/python");
    let script = in_repository("tests/e2e/google_auth.py");
    let scene = Scene::new();
    let address = &scene.simulator.address;
    for (name, file) in credentials(&scene) {
        let given = |text: String| {
            let path = if file.is_null() { String::new() } else { scene.write("file.json", text) };
            let latch = scene.latch("node_tags: {pools: {}}").fenced();
            latch.without("CLOUDSDK_AUTH_ACCESS_TOKEN").envs([
                ("GOOGLE_APPLICATION_CREDENTIALS", path.as_str()),
                ("CLOUDSDK_CONFIG", "no-gcloud"),
                ("GCE_METADATA_IP", address),
            ])
        };
        let ours = exchanges(&scene, given(file.to_string()));
        // The library impersonates only at Google's own host. The script serves that from here.
        let here = format!("http://{address}/iamcredentials");
        let as_issued = file.to_string().replace(&here, "https://iamcredentials.googleapis.com");
        let library = [python.to_str().unwrap(), script.to_str().unwrap(), address];
        let theirs = exchanges(&scene, given(as_issued).program(&library));
        assert!(ours.len() > 1, "{name}");
        assert_eq!(json!(ours), but_for_known_differences(theirs, address), "{name}");
    }
}
