//! Reads a listing one page at a time. Every paged call, to Google or to Kubernetes, uses it.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Api, Call, Retried};
use crate::google::error::{ApiError, Class, Result};

/// Enough for half a million resources. It stops a server that hands out new tokens for ever.
const MAX_PAGES: usize = 1000;

pub(super) struct Pages<'a> {
    api: &'a Api,
    first: Call,
    /// The token that came with each page so far. The last page's is empty.
    tokens: Vec<String>,
}

/// The token for the next page. Google puts it in `nextPageToken`, and Kubernetes in `metadata`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Continuation {
    next_page_token: String,
    metadata: Value,
}

impl<'a> Pages<'a> {
    pub fn new(api: &'a Api, first: Call) -> Self {
        Self { api, first, tokens: Vec::new() }
    }

    /// Requests the next page. Returns `None` after the last one.
    pub async fn next<P: DeserializeOwned>(&mut self) -> Result<Option<P>> {
        let mut call = self.first.clone();
        let is_kubernetes = call.client.is_some();
        if let Some((token, earlier)) = self.tokens.split_last() {
            if token.is_empty() {
                return Ok(None);
            }
            if earlier.contains(token) || self.tokens.len() >= MAX_PAGES {
                let reason = "its pages run in a circle, or never end";
                return Err(ApiError::new(Class::Busy, call.action, reason));
            }
            call = call.query(if is_kubernetes { "continue" } else { "pageToken" }, token);
            call.retried = Retried::IfPassing;
        }
        let reply = Box::pin(self.api.send(&call)).await?;
        let Continuation { next_page_token, metadata } = reply.json(&call.action)?;
        self.tokens.push(metadata["continue"].as_str().map_or(next_page_token, str::to_owned));
        reply.json(&call.action).map(Some)
    }
}
