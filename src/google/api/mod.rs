//! Typed calls to Google's APIs and the Kubernetes API. Each call names the permission that it
//! needs, so that a denial can say what to grant.
//!
//! Every write is in `write`. This layer retries only a rejected token, a read that got no usable
//! reply, and a later page of a listing. The engine decides on all other retries.

pub mod app;
pub mod certificate_manager;
pub mod cluster;
pub mod compute;
pub mod container;
pub mod frontends;
pub mod iap;
pub mod kubernetes;
mod link;
pub mod listing;
pub mod networks;
pub mod operation;
pub mod own_address;
mod pager;
pub mod resource_manager;
pub mod signing;
pub mod write;

use std::cell::Cell;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use reqwest::{Client, Method, RequestBuilder, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::Instant;

pub use self::link::Link;
use crate::google::auth::credentials::Credentials;
use crate::google::budget::Budget;
use crate::google::error::{ApiError, Class, Result};
use crate::google::http::classify;
use crate::google::http::client::{Http, Reply};
use crate::google::http::endpoints::{Endpoint, Endpoints};

/// A long poll occupies a request slot for minutes, so only this many run at once.
const MAX_LONG_POLLS: usize = 8;

#[derive(Clone)]
pub struct Api {
    pub http: Rc<Http>,
    endpoints: Rc<Endpoints>,
    pub credentials: Rc<Credentials>,
    long_polls: Rc<Semaphore>,
    /// How far Google's clock is ahead of the runner's, by the latest reply.
    skew: Rc<Cell<SignedDuration>>,
    /// Set if this `Api` is used for waiting. Its requests then keep to the budget.
    budget: Option<Rc<Budget>>,
}

/// One request, with the words to explain its failure.
#[derive(Clone)]
struct Call {
    /// Names the API, for its request slots and its rate limit.
    api: String,
    method: Method,
    url: Url,
    body: Option<Value>,
    /// What the call does, worded to follow "could not".
    action: String,
    /// The permission or role to grant if the call is denied, and where.
    grant: String,
    project: String,
    /// Further advice for a denial.
    remedy: String,
    /// The dated version of Compute's API to ask for, if any.
    version: Option<&'static str>,
    /// The call's time limit, as a multiple of the request timeout.
    timeouts: u32,
    /// How many requests it counts as, in the budget for waiting.
    cost: u32,
    retried: Retried,
    /// A control plane's own client. Absent for Google's APIs.
    client: Option<Client>,
}

/// After which errors a call is sent again. The engine deals with the rest.
#[derive(Clone, Copy)]
enum Retried {
    /// For a write, whose effect must be read before it is repeated, and for a call whose caller
    /// polls on its own schedule.
    Never,
    /// After a 5xx or a broken reply, unless the attempts have already taken a whole request
    /// timeout.
    IfBroken,
    /// After any temporary error. For a later page, since giving up would waste the earlier pages.
    IfPassing,
}

impl Call {
    fn new(action: String, endpoint: &Endpoint, path: &[&str]) -> Result<Self> {
        Ok(Self {
            api: endpoint.api().to_owned(),
            method: Method::GET,
            url: endpoint.url(path)?,
            body: None,
            action,
            grant: String::new(),
            project: String::new(),
            remedy: "`gke-latch permissions` prints the whole role".to_owned(),
            version: None,
            timeouts: 1,
            cost: 1,
            retried: Retried::IfBroken,
            client: None,
        })
    }

    fn needs(self, permission: &str, project: &str) -> Self {
        Self {
            grant: format!("{permission} in project {project}"),
            project: project.to_owned(),
            ..self
        }
    }

    fn query(mut self, name: &str, value: &str) -> Self {
        self.url.query_pairs_mut().append_pair(name, value);
        self
    }

    fn body(self, method: Method, body: Value) -> Self {
        Self { method, body: Some(body), ..self }
    }

    fn once(self) -> Self {
        Self { retried: Retried::Never, ..self }
    }
}

impl Api {
    pub fn new(http: Http, endpoints: Endpoints, credentials: Credentials) -> Self {
        Self {
            http: Rc::new(http),
            endpoints: Rc::new(endpoints),
            credentials: Rc::new(credentials),
            long_polls: Rc::new(Semaphore::new(MAX_LONG_POLLS)),
            skew: Rc::default(),
            budget: None,
        }
    }

    /// A copy for the requests that are made while waiting. If the user gave a `poll_interval`, it
    /// is honoured however many requests that takes, so the copy has no budget.
    pub fn within_budget(&self) -> Self {
        let has_budget = self.http.timing.poll_interval.is_none();
        Self { budget: has_budget.then(|| Rc::new(Budget::new())), ..self.clone() }
    }

    pub fn googles_time(&self) -> Timestamp {
        self.http.host.now().checked_add(self.skew.get()).unwrap_or(Timestamp::MAX)
    }

    async fn spend_budget(&self, cost: u32) {
        if let Some(budget) = &self.budget {
            budget.spend(cost).await;
        }
    }

    pub fn has_a_budget(&self) -> bool {
        self.budget.is_some()
    }

    async fn json<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        Box::pin(self.send(&call)).await?.json(&call.action)
    }

    /// A successful reply, or the error with its advice.
    async fn send(&self, call: &Call) -> Result<Reply> {
        let start = Instant::now();
        let may_pass = |error: &ApiError| match call.retried {
            Retried::Never => false,
            Retried::IfBroken => {
                error.class == Class::Broken && start.elapsed() < self.http.timing.request_timeout
            }
            Retried::IfPassing => error.class.is_passing(),
        };
        self.http.retry(may_pass, async || self.send_once(call).await).await
    }

    async fn send_once(&self, call: &Call) -> Result<Reply> {
        // The futures are boxed, or every waiting target would reserve memory for all possible
        // requests.
        let reply = Box::pin(self.send_with_token(call)).await?;
        match reply.status {
            200..300 => Ok(reply),
            _ => Err(Box::pin(self.explain(call, &reply)).await),
        }
    }

    /// Returns the reply, whatever its status. After a 401, the token is renewed and tried once
    /// more.
    async fn send_with_token(&self, call: &Call) -> Result<Reply> {
        let mut limits = self.http.limits();
        limits.time *= call.timeouts;
        let mut rejected = None;
        // The wait for the budget comes first, so that the token cannot expire during it.
        self.spend_budget(call.cost).await;
        loop {
            let token = self.credentials.token(&self.http, rejected.as_ref()).await?;
            let request = self.request(call)?.bearer_auth(token.expose());
            let reply = self.http.send_within(limits, &call.api, &call.action, request).await?;
            if let Some(date) = reply.date.filter(|_| call.client.is_none()) {
                self.skew.set(date.duration_since(self.http.host.now()));
            }
            let should_renew =
                reply.status == 401 && rejected.is_none() && self.credentials.can_renew();
            if !should_renew {
                return Ok(reply);
            }
            rejected = Some(token);
        }
    }

    fn request(&self, call: &Call) -> Result<RequestBuilder> {
        let mut url = call.url.clone();
        if let Some(client) = &call.client {
            return Ok(client.request(call.method.clone(), url));
        }
        url.query_pairs_mut().append_pair("prettyPrint", "false");
        let mut request = self.http.request(call.method.clone(), url)?;
        if let Some(quota) = &self.credentials.quota_project {
            let project = quota.project.as_ref().unwrap_or(&call.project);
            request = request.header("x-goog-user-project", project);
        }
        if let Some(version) = call.version {
            request = request.header("x-goog-api-version", version);
        }
        Ok(match &call.body {
            Some(body) => request.json(body),
            // Google answers 411 to a POST without a length.
            None if call.method == Method::POST => request.header("content-length", 0),
            None => request,
        })
    }

    /// Turns an error reply into an `ApiError`, with advice on the credentials or the missing role.
    async fn explain(&self, call: &Call, reply: &Reply) -> ApiError {
        let error = reply.error(&call.action);
        if error.class == Class::Unauthenticated {
            return error.advise(self.credentials.advice_when_rejected());
        }
        // The DNS endpoint of a control plane refuses in HTML.
        let is_front_end = call.client.is_some() && error.class == Class::Denied;
        if !error.lacks_a_role() && !is_front_end {
            return error;
        }
        let grantee = self.credentials.grantee(&self.http).await;
        let Call { grant, project, remedy, .. } = call;
        match &self.credentials.quota_project {
            Some(quota) if classify::blames_quota_project(&reply.body) => error.advise(format!(
                "The quota project {} comes from {}. Remove it there, or let {grantee} use that \
                 project (serviceusage.services.use)",
                quota.project.as_ref().unwrap_or(project),
                quota.origin
            )),
            _ => error.advise(format!("Grant {grant} to {grantee}; {remedy}")),
        }
    }
}
