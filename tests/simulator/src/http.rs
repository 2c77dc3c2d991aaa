//! Requests and replies, and Google's shapes for errors.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::errors::error_info;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn bearer(&self) -> &str {
        self.header("authorization").strip_prefix("Bearer ").unwrap_or_default()
    }

    pub fn is_write(&self) -> bool {
        matches!(self.method.as_str(), "PUT" | "PATCH" | "DELETE")
            || self.path.ends_with(":setIamPolicy")
    }

    pub fn json(&self) -> Result<Value, Reply> {
        match self.body.as_str() {
            "" => Ok(json!({})),
            body => serde_json::from_str(body)
                .map_err(|_| Reply::invalid("Invalid JSON payload received.")),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    /// With lower-case names.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

pub type Answer = Result<Value, Reply>;

impl Reply {
    pub fn json(status: u16, body: &Value) -> Self {
        Self::text(status, body.to_string())
    }

    pub fn text(status: u16, body: impl Into<String>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_lowercase(), value.to_owned()));
        self
    }

    /// Compute's shape, which has a reason and no status.
    pub fn compute(code: u16, reason: &str, message: &str) -> Self {
        let errors = json!([{"message": message, "domain": "global", "reason": reason}]);
        Self::json(code, &json!({"error": {"code": code, "message": message, "errors": errors}}))
    }

    /// The shape of the other APIs.
    pub fn rpc(code: u16, status: &str, message: &str) -> Self {
        Self::json(code, &json!({"error": {"code": code, "message": message, "status": status}}))
    }

    pub fn with_reason(code: u16, status: &str, message: &str, reason: &str) -> Self {
        Self::rpc(code, status, message).with_detail(error_info(reason, json!({})))
    }

    pub fn invalid(message: &str) -> Self {
        Self::rpc(400, "INVALID_ARGUMENT", message)
    }

    pub fn unavailable() -> Self {
        Self::rpc(503, "UNAVAILABLE", "The service is currently unavailable.")
    }

    pub fn internal() -> Self {
        Self::rpc(500, "INTERNAL", "Internal error encountered.")
    }

    pub fn no_such_method() -> Self {
        Self::text(404, "<html><title>Error 404 (Not Found)</title></html>")
    }
}

/// Refuses an object that has a field other than these.
pub fn only(object: &Value, fields: &[&str]) -> Result<(), Reply> {
    match object
        .as_object()
        .into_iter()
        .flatten()
        .find(|(name, _)| !fields.contains(&name.as_str()))
    {
        Some((name, _)) => Err(Reply::invalid(&format!(
            "Invalid JSON payload received. Unknown name \"{name}\": Cannot find field."
        ))),
        None => Ok(()),
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Appends to a list that may not be there yet.
pub fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
