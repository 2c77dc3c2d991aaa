//! The metadata server of Cloud Build, Cloud Run, GKE and Compute Engine. It supplies tokens when
//! no variable or file does, a default project, and the cluster that `self` means in a Pod.

use std::cell::Cell;

use reqwest::{Method, Url};
use tokio::time::{Instant, sleep};

use super::token::{SCOPES, TOKEN_API, Token};
use crate::google::error::{ApiError, Class, Result};
use crate::google::http::client::{Http, Reply};
use crate::google::http::endpoints::Endpoint;
use crate::values::env::Env;
use crate::values::scope::ClusterName;
use crate::values::text::shorten;

/// The name fails to resolve at once outside Google Cloud. The link-local address is not used,
/// because other clouds answer on it too.
const DEFAULT_HOST: &str = "metadata.google.internal";

/// These variables show that the host is Cloud Run, Cloud Build or a Pod. Each of those has a
/// metadata server, though it may be slow to start.
const HOSTS_WITH_ONE: [&str; 3] = ["CLOUD_RUN_JOB", "BUILDER_OUTPUT", SET_IN_A_POD];
pub const SET_IN_A_POD: &str = "KUBERNETES_SERVICE_HOST";

/// The cluster that this Pod runs in. A new Pod's server may take some seconds to answer.
pub async fn own_cluster(env: &Env, http: &Http) -> Result<ClusterName> {
    let action = "tell which cluster `self` is";
    let malformed = || ApiError::new(Class::Fatal, action, "GCE_METADATA_HOST is not a host");
    let server = Server::from_env(env).ok_or_else(malformed)?;
    let ask = async || {
        let project = server.text(http, action, &["project", "project-id"]).await?;
        let attribute =
            async |name| server.text(http, action, &["instance", "attributes", name]).await;
        let (location, name) =
            (attribute("cluster-location").await?, attribute("cluster-name").await?);
        ClusterName::at(&project, &location, &name)
            .map_err(|message| ApiError::new(Class::Fatal, action, message))
    };
    let give_up = Instant::now() + http.timing.request_timeout.min(http.timing.timeout);
    let mut pauses = http.timing.pauses();
    loop {
        let (answer, pause) = (ask().await, pauses.next());
        let may_pass = answer.as_ref().is_err_and(|error| error.class.is_passing());
        if !may_pass || Instant::now() + pause >= give_up {
            let advice = "Only GKE's metadata server knows that; elsewhere, name the cluster";
            return answer.map_err(|error| error.advise(advice));
        }
        sleep(pause).await;
    }
}

pub struct Server {
    endpoint: Endpoint,
    /// If true, a failure to connect is temporary. If false, it means that there is no server.
    known_to_exist: Cell<bool>,
}

impl Server {
    /// `None` if GCE_METADATA_HOST is malformed.
    pub fn from_env(env: &Env) -> Option<Self> {
        let host = env.get("GCE_METADATA_HOST").unwrap_or(DEFAULT_HOST);
        Some(Self {
            endpoint: Endpoint::of_host("http", host)?,
            known_to_exist: Cell::new(HOSTS_WITH_ONE.iter().any(|name| env.get(name).is_some())),
        })
    }

    pub async fn fetch(&self, http: &Http) -> Result<Token> {
        let action = "get a token from the metadata server";
        let mut url = self.url(&["instance", "service-accounts", "default", "token"])?;
        url.query_pairs_mut().append_pair("scopes", &SCOPES.join(","));
        Token::of_reply(action, self.get(http, action, url).await?)
    }

    /// True if there is no server, or the machine has no service account. On a host that always has
    /// both, this is false without a request, so that an outage cannot switch the run to another
    /// identity.
    pub async fn has_no_credentials(&self, http: &Http) -> bool {
        if self.known_to_exist.get() {
            return false;
        }
        let error = self.fetch(http).await.err();
        !self.known_to_exist.get() || error.is_some_and(|error| error.class == Class::NotFound)
    }

    pub async fn project(&self, http: &Http) -> Result<String> {
        self.text(http, "ask the metadata server for the project", &["project", "project-id"]).await
    }

    pub async fn email(&self, http: &Http) -> Result<String> {
        let path = ["instance", "service-accounts", "default", "email"];
        self.text(http, "ask the metadata server for its account", &path).await
    }

    async fn text(&self, http: &Http, action: &str, path: &[&str]) -> Result<String> {
        let reply = self.get(http, action, self.url(path)?).await?.or_error(action)?;
        Ok(shorten(String::from_utf8_lossy(&reply.body).trim(), 300))
    }

    fn url(&self, path: &[&str]) -> Result<Url> {
        self.endpoint.url(&[&["computeMetadata", "v1"], path].concat())
    }

    async fn get(&self, http: &Http, action: &str, url: Url) -> Result<Reply> {
        let request = http.request(Method::GET, url)?.header("metadata-flavor", "Google");
        match http.send(TOKEN_API, action, request).await {
            Err(error) if error.class == Class::Busy && !self.known_to_exist.get() => {
                let reason = format!(
                    "no variable or file gives any, and there is no metadata server ({})",
                    error.reason
                );
                Err(ApiError::new(Class::Fatal, "find credentials", reason).advise(
                    "Run `gcloud auth application-default login`, or set \
                     GOOGLE_APPLICATION_CREDENTIALS or CLOUDSDK_AUTH_ACCESS_TOKEN",
                ))
            }
            result => {
                self.known_to_exist.set(true);
                result
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_addresses() {
        let server = Server::from_env(&Env::default()).unwrap();
        assert_eq!(
            server.endpoint.url(&["x"]).unwrap().as_str(),
            "http://metadata.google.internal/x"
        );
        assert_eq!(crate::google::auth::file::TOKEN_URL, "https://oauth2.googleapis.com/token");
    }
}
