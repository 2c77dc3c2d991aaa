//! `signJwt`, and what IAP makes of a caller who brings such a JWT.

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::fixtures::hash;
use crate::http::{Answer, only, text};
use crate::{Backend, Reply, Request, World};

/// How long IAP takes to learn of a grant, unless `AppState` says otherwise. Google takes minutes.
const GRANT_DELAY: Duration = Duration::from_millis(400);
/// Google does not say how much it allows.
const SKEW: i64 = 30;

/// Only the simulator ever verifies it, so a keyed hash stands for RSA. Like every credential here
/// it has `s3cret` in it.
fn signature(account: &str, signed: &str) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, account.as_bytes()), signed.as_bytes());
    format!("s3cret--{}", BASE64_URL_SAFE_NO_PAD.encode(tag))
}

pub fn sign_jwt(world: &mut World, request: &Request, last: &str) -> Answer {
    let account = last.trim_end_matches(":signJwt").replace("%40", "@");
    let body = request.json()?;
    only(&body, &["payload", "delegates"])?;
    world.require(&account, "iam.serviceAccounts.signJwt").map_err(|permission| {
        let message =
            format!("Permission '{permission}' denied on resource (or it may not exist).");
        Reply::with_reason(403, "PERMISSION_DENIED", &message, "IAM_PERMISSION_DENIED")
    })?;
    let payload = text(&body["payload"]);
    let claims: Value = serde_json::from_str(payload).unwrap_or_default();
    if !claims.is_object() {
        return Err(Reply::invalid("The payload must be a serialized JSON object."));
    }
    let now = world.now().as_second();
    let is_near =
        |expires: &Value| expires.as_i64().is_some_and(|at| (now..=now + 43_200).contains(&at));
    if !claims.get("exp").is_none_or(is_near) {
        return Err(Reply::invalid("The exp claim must be within the next 12 hours."));
    }
    let key = hash(&account, 40);
    let header = json!({"alg": "RS256", "kid": key, "typ": "JWT"}).to_string();
    let signed = [&header, payload].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
    Ok(json!({"keyId": key, "signedJwt": format!("{signed}.{}", signature(&account, &signed))}))
}

impl Request {
    /// The token that IAP would read.
    pub fn iap_token(&self) -> Option<&str> {
        let headers = ["proxy-authorization", "authorization"].map(|name| self.header(name));
        headers.into_iter().find_map(|value| value.strip_prefix("Bearer "))
    }

    /// The claims of that token, if its issuer signed them.
    pub fn verified_claims(&self) -> Option<Value> {
        let (signed, given) = self.iap_token()?.rsplit_once('.')?;
        let payload = BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?;
        let claims: Value = serde_json::from_slice(&payload).ok()?;
        (given == signature(text(&claims["iss"]), signed)).then_some(claims)
    }
}

fn is_audience(audience: &str, tls: bool, request: &Request) -> bool {
    let scheme = if tls { "https" } else { "http" };
    let url = format!("{scheme}://{}{}", request.header("host"), request.path);
    match audience.strip_suffix('*').filter(|prefix| prefix.ends_with('/')) {
        Some(prefix) => url.starts_with(prefix),
        // How a query counts is not documented.
        None => audience.split('?').next() == Some(&url),
    }
}

impl World {
    /// IAP's answer to a request with a token, unless it lets the request through.
    pub(crate) fn sign_in(
        &self,
        backend: &Backend,
        tls: bool,
        request: &Request,
    ) -> Result<(), Reply> {
        let refusal = |status, body| Reply { body, ..Reply::from_iap(status) };
        let invalid = |cause: &str| refusal(401, format!("Invalid IAP credentials: {cause}"));
        let claims =
            request.verified_claims().ok_or_else(|| invalid("JWT signature is invalid"))?;
        if claims["sub"] != claims["iss"] {
            return Err(invalid("JWT 'sub' must match 'iss'"));
        }
        if !is_audience(text(&claims["aud"]), tls, request) {
            return Err(invalid("Audience specified does not match requested endpoint"));
        }
        let [issued, expires] = ["iat", "exp"].map(|name| claims[name].as_i64().unwrap_or(0));
        if expires - issued > 3600 || !(issued - SKEW..expires).contains(&self.now().as_second()) {
            return Err(invalid("JWT is expired, not yet valid, or valid for too long"));
        }
        let account = text(&claims["iss"]);
        let names = [format!("serviceAccount:{account}"), "allAuthenticatedUsers".to_owned()];
        let members = self.accessors(backend);
        if !names.iter().any(|name| members.contains(name) && self.iap_knows(backend, name)) {
            return Err(refusal(403, format!("Access denied. For user {account}")));
        }
        Ok(())
    }

    /// A grant that no request made has always been there.
    fn iap_knows(&self, backend: &Backend, member: &str) -> bool {
        let delay = self.apps.get(&backend.path).and_then(|app| app.grant_delay);
        let write = format!("/{}:setIamPolicy", backend.id);
        let grant = self.log.iter().find(|exchange| {
            exchange.request.path.ends_with(&write) && exchange.request.body.contains(member)
        });
        grant.is_none_or(|grant| self.clock.since(grant.arrived) >= delay.unwrap_or(GRANT_DELAY))
    }
}
