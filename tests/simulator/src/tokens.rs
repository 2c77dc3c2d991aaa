//! Everything that issues a token: OAuth, STS, IAM Credentials, the metadata server, GitHub's OIDC.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::http::{Answer, items, only, text};
use crate::{Reply, Request, World};

/// Every credential here has `s3cret` in it, so that a test can see that none is printed.
pub const STATIC_TOKEN: &str = "ya29.s3cret-static";
pub const METADATA_EMAIL: &str = "runner@shop.iam.gserviceaccount.com";
const REFRESH_TOKEN: &str = "1//s3cret-refresh";
const RUNNER_TOKEN: &str = "s3cret-github-runner";
const CLOUD_PLATFORM: &str = "https://www.googleapis.com/auth/cloud-platform";
const AUDIENCE: &str =
    "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/github";

#[derive(Default)]
pub struct Tokens {
    issued: BTreeMap<String, (String, Instant)>,
    /// These stay in `issued`, so that a test can still ask who sent an earlier request.
    revoked: Vec<String>,
    /// Each can be exchanged once, which shows that a renewal starts from a new one.
    pub identity_tokens: Vec<String>,
    public_key: Vec<u8>,
    /// Each refresh of a workforce login replaces it.
    pub workforce_refresh_token: String,
}

impl Tokens {
    pub fn authenticate(&self, request: &Request, now: Instant) -> Result<(), Reply> {
        let token = request.bearer();
        let is_current = self.issued.get(token).is_some_and(|(_, expires)| now < *expires);
        let is_revoked = self.revoked.iter().any(|revoked| revoked == token);
        let live = token == STATIC_TOKEN || (is_current && !is_revoked);
        live.then_some(()).ok_or_else(|| {
            Reply::rpc(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.")
        })
    }

    pub fn identity(&self, request: &Request) -> &str {
        self.issued.get(request.bearer()).map_or("static", |(identity, _)| identity)
    }

    pub fn revoke_all(&mut self) {
        self.revoked = self.issued.keys().cloned().collect();
    }
}

fn issue(world: &mut World, identity: &str) -> Value {
    let (token, seconds) = (
        format!("ya29.s3cret-{}", world.next_serial()),
        world.quirks.token_lifetime.unwrap_or(3600),
    );
    world.tokens.issued.insert(
        token.clone(),
        (identity.to_owned(), world.clock.instant() + Duration::from_secs(seconds)),
    );
    json!({"access_token": token, "expires_in": seconds, "token_type": "Bearer"})
}

/// For a token that is only to impersonate, Google's own library asks for the narrower scope.
fn is_enough(scopes: &str) -> bool {
    scopes.contains(CLOUD_PLATFORM) || scopes == "https://www.googleapis.com/auth/iam"
}

fn refuse(description: &str) -> Reply {
    Reply::json(400, &json!({"error": "invalid_grant", "error_description": description}))
}

/// `None`: the request is not for a token endpoint.
pub fn answer(world: &mut World, request: &Request, segments: &[&str]) -> Option<Answer> {
    let form: BTreeMap<String, String> =
        form_urlencoded::parse(request.body.as_bytes()).into_owned().collect();
    let field = |name: &str| form.get(name).map_or("", String::as_str);
    Some(match (request.method.as_str(), segments) {
        ("GET", [""]) if request.header("metadata-flavor") == "Google" => {
            Ok("computeMetadata/\n".into())
        }
        ("GET", ["computeMetadata", rest @ ..]) => metadata(world, request, rest),
        ("GET", ["oidc"]) if request.bearer() != RUNNER_TOKEN => {
            Err(Reply::json(401, &json!({"message": "Bad credentials"})))
        }
        ("GET", ["oidc"]) => {
            let token = format!("s3cret-identity-{}", world.next_serial());
            world.tokens.identity_tokens.push(token.clone());
            Ok(json!({"value": token}))
        }
        ("POST", ["oauth2", "token"]) => match field("grant_type") {
            "refresh_token"
                if field("refresh_token") == REFRESH_TOKEN
                    && !field("client_secret").is_empty() =>
            {
                Ok(issue(world, "user"))
            }
            "refresh_token" => Err(refuse("Token has been expired or revoked.")),
            "urn:ietf:params:oauth:grant-type:jwt-bearer" => {
                signer(world, field("assertion")).map(|email| issue(world, &email))
            }
            _ => Err(refuse("Invalid grant_type.")),
        },
        ("POST", ["sts", "v1", "oauthtoken"]) => {
            let client = format!("Basic {}", BASE64_STANDARD.encode("gcloud:s3cret-of-gcloud"));
            let is_valid = request.header("authorization") == client
                && field("grant_type") == "refresh_token"
                && field("refresh_token") == world.tokens.workforce_refresh_token;
            if !is_valid {
                return Some(Err(refuse("Refresh token has expired.")));
            }
            let mut token = issue(world, "workforce");
            world.tokens.workforce_refresh_token = format!("s3cret-next-{}", world.next_serial());
            token["refresh_token"] = world.tokens.workforce_refresh_token.clone().into();
            Ok(token)
        }
        ("POST", ["sts", "v1", "token"]) => {
            let fresh = world
                .tokens
                .identity_tokens
                .extract_if(.., |token| token == field("subject_token"))
                .count()
                > 0;
            let well_formed = field("grant_type")
                == "urn:ietf:params:oauth:grant-type:token-exchange"
                && field("requested_token_type") == "urn:ietf:params:oauth:token-type:access_token"
                && field("subject_token_type") == "urn:ietf:params:oauth:token-type:jwt"
                && field("audience") == AUDIENCE
                && is_enough(field("scope"));
            (fresh && well_formed)
                .then(|| issue(world, "federated"))
                .ok_or_else(|| refuse("The ID token is stale or malformed."))
        }
        _ => return None,
    })
}

fn metadata(world: &mut World, request: &Request, path: &[&str]) -> Answer {
    if request.header("metadata-flavor") != "Google" {
        return Err(Reply::text(403, "Missing Metadata-Flavor:Google header."));
    }
    let not_found = || Err(Reply::text(404, "Not Found"));
    let leaf = match path {
        ["v1", "project", "project-id"] => {
            return Ok(world.runner.pod_of.as_ref().map_or("shop", |it| &it.project).into());
        }
        ["v1", "instance", "attributes", name] => {
            return match (&world.runner.pod_of, *name) {
                (Some(cluster), "cluster-name") => Ok(cluster.name.clone().into()),
                (Some(cluster), "cluster-location") => Ok(cluster.location.clone().into()),
                _ => not_found(),
            };
        }
        ["v1", "universe", "universe-domain"] => return Ok("googleapis.com".into()),
        ["v1", "instance", "service-accounts", "default" | METADATA_EMAIL, leaf] => *leaf,
        _ => return not_found(),
    };
    let parameter = |name: &str| request.query.get(name).map(String::as_str);
    let is_scope =
        |scope: &str| scope == "openid" || (scope.starts_with("https://") && !scope.contains(' '));
    match leaf {
        // Scopes are joined by commas here, not by spaces.
        "token" if parameter("scopes").is_some_and(|scopes| !scopes.split(',').all(is_scope)) => {
            Err(Reply::text(400, "Invalid scopes."))
        }
        "token" => Ok(issue(world, "metadata")),
        "email" => Ok(METADATA_EMAIL.into()),
        "" if parameter("recursive") == Some("true") => {
            Ok(json!({"aliases": ["default"], "email": METADATA_EMAIL, "scopes": [CLOUD_PLATFORM]}))
        }
        _ => not_found(),
    }
}

/// The claims of a JWT that is signed with the known key.
fn verified_claims(world: &World, assertion: &str) -> Option<Value> {
    let (signed, signature) = assertion.rsplit_once('.')?;
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok();
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &world.tokens.public_key);
    key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
    serde_json::from_slice(&decode(signed.split_once('.')?.1)?).ok()
}

/// The issuer of a valid JWT.
fn signer(world: &World, assertion: &str) -> Result<String, Reply> {
    // Google allows some skew, but does not say how much.
    const SKEW: i64 = 300;
    let claims =
        verified_claims(world, assertion).ok_or_else(|| refuse("Invalid JWT Signature."))?;
    let [issued, expires] = ["iat", "exp"].map(|name| claims[name].as_i64().unwrap_or(0));
    if expires - issued > 3600 || !(issued - SKEW..expires).contains(&world.now().as_second()) {
        return Err(refuse(
            "Invalid JWT: Token must be a short-lived token (60 minutes) and in a reasonable \
             timeframe. Check your iat and exp values in the JWT claim.",
        ));
    }
    // Google's own library names the real endpoint, whatever the key's `token_uri`.
    if claims["aud"] != world.token_uri() && claims["aud"] != "https://oauth2.googleapis.com/token"
    {
        return Err(refuse("Invalid JWT: Failed audience check."));
    }
    if !is_enough(text(&claims["scope"])) {
        return Err(refuse("Invalid OAuth scope or ID token audience provided."));
    }
    Ok(text(&claims["iss"]).to_owned())
}

pub fn impersonate(world: &mut World, request: &Request, last: &str) -> Answer {
    let account = last.strip_suffix(":generateAccessToken").ok_or_else(Reply::no_such_method)?;
    let body = request.json()?;
    only(&body, &["scope", "lifetime", "delegates"])?;
    if !items(&body["scope"]).contains(&CLOUD_PLATFORM.into())
        || !items(&body["delegates"])
            .iter()
            .all(|name| text(name).starts_with("projects/-/serviceAccounts/"))
    {
        return Err(Reply::invalid("Request contains an invalid argument."));
    }
    if world.denied.contains(&(account.to_owned(), "iam.serviceAccounts.getAccessToken".to_owned()))
    {
        return Err(Reply::rpc(
            403,
            "PERMISSION_DENIED",
            "Permission 'iam.serviceAccounts.getAccessToken' denied on resource \
             (or it may not exist).",
        ));
    }
    let token = issue(world, account);
    let expires = world.now() + Duration::from_secs(token["expires_in"].as_u64().unwrap_or(0));
    let expires = expires.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    Ok(json!({"accessToken": token["access_token"], "expireTime": expires}))
}

/// The credentials files that this simulator honours.
impl World {
    fn token_uri(&self) -> String {
        format!("http://{}/oauth2/token", self.address)
    }

    pub fn service_account_key(&mut self, email: &str) -> Value {
        let key = KeyPair::generate(KeySize::Rsa2048).expect("an RSA key");
        self.tokens.public_key = key.public_key().as_ref().to_vec();
        let der = BASE64_STANDARD.encode(key.as_der().expect("PKCS#8").as_ref());
        let pem = format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n");
        json!({
            "type": "service_account", "project_id": "shop", "client_email": email,
            "private_key": pem, "token_uri": self.token_uri(),
        })
    }

    pub fn user_login(&self) -> Value {
        json!({
            "type": "authorized_user", "client_id": "gcloud", "client_secret": "s3cret-of-gcloud",
            "refresh_token": REFRESH_TOKEN, "token_uri": self.token_uri(),
        })
    }

    pub fn workforce_login(&mut self) -> Value {
        self.tokens.workforce_refresh_token = REFRESH_TOKEN.to_owned();
        json!({
            "type": "external_account_authorized_user",
            "audience": "//iam.googleapis.com/locations/global/workforcePools/staff/providers/sso",
            "client_id": "gcloud", "client_secret": "s3cret-of-gcloud",
            "refresh_token": REFRESH_TOKEN,
            "token_url": format!("http://{}/sts/v1/oauthtoken", self.address),
        })
    }

    /// What `gcloud config config-helper --format json` prints, with a new token.
    pub fn gcloud_answer(&mut self, account: &str) -> Value {
        let token = issue(self, account);
        let expires = self.now() + Duration::from_secs(token["expires_in"].as_u64().unwrap_or(0));
        json!({
            "configuration": {"properties": {"core": {"account": account, "project": "shop"}}},
            "credential": {
                "access_token": token["access_token"],
                "token_expiry": expires.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            },
        })
    }

    /// As google-github-actions/auth writes it.
    pub fn github_credentials(&self) -> Value {
        json!({
            "type": "external_account",
            "audience": AUDIENCE,
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": format!("http://{}/sts/v1/token", self.address),
            "credential_source": {
                "url": format!("http://{}/oidc?audience=google", self.address),
                "headers": {"Authorization": format!("Bearer {RUNNER_TOKEN}")},
                "format": {"type": "json", "subject_token_field_name": "value"},
            },
        })
    }

    pub fn impersonation_url(&self, email: &str) -> String {
        format!(
            "http://{}/iamcredentials/v1/projects/-/serviceAccounts/{email}:generateAccessToken",
            self.address
        )
    }
}
