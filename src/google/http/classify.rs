//! Gives every error reply and failed operation its `Class`, which decides whether the run retries,
//! waits or fails.

use serde_json::Value;

use crate::google::error::{ApiError, Class};
use crate::values::text::shorten;

const SCOPE_ADVICE: &str = "The token needs the scope \
    https://www.googleapis.com/auth/cloud-platform; no role would help. On a VM or a node, change \
    its access scopes";
const PERIMETER_ADVICE: &str = "A VPC Service Controls perimeter refused the call. Give that id \
    to whoever runs the perimeter, or run from inside it";
const PROXY_ADVICE: &str = "That is not a reply of the API's, so check any proxy or firewall";

/// Classifies an HTTP error from Google, an OAuth endpoint or Kubernetes. A denial that a role
/// would fix gets no advice here, because only the caller knows the permission.
pub fn reply(action: &str, status: u16, body: &[u8]) -> ApiError {
    let cause = Cause::of_body(body);
    let error = |class| ApiError::new(class, action, format!("{} (HTTP {status})", cause.text));
    match status {
        401 => error(Class::Unauthenticated),
        400 | 403 | 409 | 429 if cause.is_busy() => error(Class::Busy),
        429 => error(Class::RateLimited),
        400 | 403 if cause.is_rate_limit() => error(Class::RateLimited),
        403 if cause.is_about_scopes() => error(Class::Fatal).advise(SCOPE_ADVICE),
        403 if cause.is_about_a_perimeter() => error(Class::Denied).advise(PERIMETER_ADVICE),
        403 if cause.has(&["SERVICE_DISABLED", "accessNotConfigured"]) => error(Class::Denied)
            .advise("Enable that API with `gcloud services enable`, then run again"),
        403 if cause.is_about_the_project() => error(Class::Fatal),
        403 if !cause.is_json => error(Class::Denied).advise(PROXY_ADVICE),
        403 => error(Class::Denied),
        400 if cause.is_unknown_member() => {
            error(Class::Propagating).advise("Check that member's address")
        }
        400 if cause.has(&["FAILED_PRECONDITION", "failedPrecondition"]) => {
            error(Class::Precondition)
        }
        404 => error(Class::NotFound),
        409 | 412 if cause.has(&["ALREADY_EXISTS", "alreadyExists"]) => error(Class::Fatal),
        412 if cause.says(&["constraint"]) => error(Class::Fatal),
        409 | 412 => error(Class::Conflict),
        408 | 500.. => error(Class::Broken),
        _ => error(Class::Fatal),
    }
}

/// Whether a 403 is about the project that is billed, not the one that is called.
pub fn blames_quota_project(body: &[u8]) -> bool {
    Cause::of_body(body).has(&["USER_PROJECT_DENIED"])
}

/// An operation that finished with `error`: Compute's `{errors: [...]}`, or GKE's status.
pub fn operation(action: &str, name: &str, error: &Value) -> ApiError {
    const GRPC_NOT_FOUND: i64 = 5;
    const GRPC_ABORTED: i64 = 10;
    let cause = Cause::of_json(error);
    let class = match error["code"].as_i64() {
        _ if cause.is_busy() || cause.is_rate_limit() => Class::Busy,
        Some(GRPC_ABORTED) if cause.says(&["etag"]) => Class::Conflict,
        Some(GRPC_NOT_FOUND) => Class::Outdated,
        _ if cause.has(&["ABORTED"]) => Class::Conflict,
        _ if cause.has(&["RESOURCE_NOT_FOUND"]) => Class::Outdated,
        _ => Class::Fatal,
    };
    let code = error["errors"][0]["code"].as_str().unwrap_or(name);
    ApiError::new(class, action, format!("the operation failed: {} ({code})", cause.text))
}

/// The messages and codes of an error reply, collected from any depth of its JSON.
#[derive(Default)]
struct Cause {
    text: String,
    codes: Vec<String>,
    is_json: bool,
}

impl Cause {
    fn of_body(body: &[u8]) -> Self {
        match serde_json::from_slice(body) {
            Ok(json) => Self::of_json(&json),
            Err(_) => {
                let text = shorten(String::from_utf8_lossy(body).trim(), 200);
                Self { text, ..Self::default() }
            }
        }
    }

    fn of_json(json: &Value) -> Self {
        let mut cause = Self { is_json: true, ..Self::default() };
        cause.collect(json);
        if cause.text.is_empty() {
            cause.text = shorten(&json.to_string(), 200);
        }
        cause
    }

    fn collect(&mut self, json: &Value) {
        const WORDS: [&str; 7] =
            ["message", "error_description", "error", "field", "subject", "description", "uid"];
        const CODES: [&str; 4] = ["reason", "status", "code", "type"];
        match json {
            Value::Array(items) => items.iter().for_each(|item| self.collect(item)),
            Value::Object(fields) => {
                for words in WORDS.iter().filter_map(|key| fields.get(*key)?.as_str()) {
                    self.add(words.trim().trim_end_matches('.'));
                }
                let codes = CODES.iter().filter_map(|key| fields.get(*key)?.as_str());
                self.codes.extend(codes.map(str::to_owned));
                // A link's description is the title of a help page.
                for (_, inner) in fields.iter().filter(|(key, _)| *key != "links") {
                    self.collect(inner);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, words: &str) {
        const ENOUGH: usize = 4000;
        if self.text.len() > ENOUGH || self.text.contains(words) {
            return;
        }
        if !self.text.is_empty() {
            self.text += "; ";
        }
        self.text += words;
    }

    fn has(&self, codes: &[&str]) -> bool {
        self.codes.iter().any(|code| codes.contains(&code.as_str()))
    }

    fn says(&self, phrases: &[&str]) -> bool {
        let text = self.text.to_lowercase();
        phrases.iter().any(|phrase| text.contains(phrase))
    }

    /// Several busy replies share their code with real mistakes, and differ only in the message.
    fn is_busy(&self) -> bool {
        self.has(&[
            "RESOURCE_OPERATION_RATE_EXCEEDED",
            "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED",
            "resourceNotReady",
            "RESOURCE_NOT_READY",
            "operationInProgress",
            "CLUSTER_ALREADY_HAS_OPERATION",
        ]) || self.says(&[
            "operation in progress",
            "running incompatible operation",
            "try again once it is done",
            "currently being created, deleted, updated or repaired",
            "concurrent operations quota",
        ])
    }

    fn is_rate_limit(&self) -> bool {
        self.has(&["rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"])
            || self.says(&["quota exceeded for quota metric"])
    }

    fn is_about_a_perimeter(&self) -> bool {
        self.has(&["SECURITY_POLICY_VIOLATED", "VPC_SERVICE_CONTROLS", "vpcServiceControls"])
    }

    fn is_unknown_member(&self) -> bool {
        self.says(&["service account", "group ", "user "]) && self.says(&["does not exist"])
    }

    fn is_about_scopes(&self) -> bool {
        self.has(&["ACCESS_TOKEN_SCOPE_INSUFFICIENT", "insufficientPermissions"])
            || self.says(&["insufficient authentication scopes"])
    }

    /// Whether the cause is the project's billing, suspension, quota or policy, which no role can
    /// fix.
    fn is_about_the_project(&self) -> bool {
        self.has(&[
            "BILLING_DISABLED",
            "CONSUMER_SUSPENDED",
            "CONSUMER_INVALID",
            "LOCATION_POLICY_VIOLATED",
            "RESOURCE_USAGE_RESTRICTION_VIOLATED",
            "ORG_RESTRICTION_VIOLATION",
            "quotaExceeded",
            "QUOTA_EXCEEDED",
        ])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compute(reason: &str, message: &str) -> Value {
        json!({"error": {"message": message, "errors": [{"reason": reason, "message": message}]}})
    }

    fn rpc(status: &str, message: &str, details: Value) -> Value {
        json!({"error": {"message": message, "status": status, "details": [details]}})
    }

    fn denied(reason: &str) -> Value {
        rpc("PERMISSION_DENIED", "No.", json!({"reason": reason}))
    }

    #[test]
    fn classes_and_whether_a_role_is_blamed() {
        let plain = |status, message| rpc(status, message, json!({}));
        let table = [
            (400, compute("badRequest", "There is a peering operation in progress"), Class::Busy),
            (302, json!({}), Class::Fatal),
            (400, denied("CLUSTER_ALREADY_HAS_OPERATION"), Class::Busy),
            (400, compute("required", "Required field '' not specified"), Class::Fatal),
            (400, plain("INVALID_ARGUMENT", "Group a@b.c does not exist."), Class::Propagating),
            (400, plain("INVALID_ARGUMENT", "Role r does not exist."), Class::Fatal),
            (400, plain("FAILED_PRECONDITION", "Pool is resizing."), Class::Precondition),
            (401, plain("UNAUTHENTICATED", "Expired"), Class::Unauthenticated),
            (403, compute("rateLimitExceeded", "Rate Limit Exceeded"), Class::RateLimited),
            (403, denied("CONCURRENT_OPERATIONS_QUOTA_EXCEEDED"), Class::Busy),
            (403, denied("SECURITY_POLICY_VIOLATED"), Class::Denied),
            (403, denied("SERVICE_DISABLED"), Class::Denied),
            (403, denied("BILLING_DISABLED"), Class::Fatal),
            (403, denied("ACCESS_TOKEN_SCOPE_INSUFFICIENT"), Class::Fatal),
            (404, compute("notFound", "Not found"), Class::NotFound),
            (409, plain("ABORTED", "There were concurrent policy changes"), Class::Conflict),
            (409, plain("ALREADY_EXISTS", "Exists"), Class::Fatal),
            (408, json!({}), Class::Broken),
            (412, compute("conditionNotMet", "Supplied fingerprint is stale"), Class::Conflict),
            (412, compute("conditionNotMet", "Constraint constraints/x violated"), Class::Fatal),
            (429, plain("RESOURCE_EXHAUSTED", "hits the concurrent operations quota"), Class::Busy),
            (429, json!({}), Class::RateLimited),
            (503, plain("UNAVAILABLE", "Down"), Class::Broken),
        ];
        for (status, body, class) in table {
            let error = reply("act", status, body.to_string().as_bytes());
            assert_eq!((error.class, error.lacks_a_role()), (class, false), "{body}");
        }
        let forbidden = compute("forbidden", "Required 'compute.networks.get' permission");
        assert!(reply("act", 403, forbidden.to_string().as_bytes()).lacks_a_role());
        assert!(!reply("act", 403, b"<html>Blocked</html>").lacks_a_role());
    }

    #[test]
    fn the_cause_is_shown_whole_and_once() {
        let violation = json!({"type": "t", "subject": "orgpolicy:shop", "description": "User a."});
        let body = rpc("FAILED_PRECONDITION", "Not permitted.", json!({"violations": [violation]}));
        let reason = |body: Value| reply("act", 400, body.to_string().as_bytes()).reason;
        assert_eq!(reason(body), "Not permitted; orgpolicy:shop; User a (HTTP 400)");
        assert_eq!(reason(compute("invalid", "Bad field.")), "Bad field (HTTP 400)");
    }

    #[test]
    fn failed_operations() {
        let of_compute = |code| json!({"errors": [{"code": code, "message": "m"}]});
        let table = [
            (of_compute("RESOURCE_NOT_READY"), Class::Busy),
            (of_compute("RESOURCE_NOT_FOUND"), Class::Outdated),
            (of_compute("INVALID_USAGE"), Class::Fatal),
            (json!({"code": 10, "message": "stale etag"}), Class::Conflict),
            (json!({"code": 10, "message": "Aborted by the user"}), Class::Fatal),
        ];
        for (error, class) in table {
            assert_eq!(operation("act", "operation-1", &error).class, class, "{error}");
        }
    }
}
