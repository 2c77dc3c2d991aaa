//! Service account impersonation: exchanges the token of any other source for a service account's.

use reqwest::{Method, Url};
use serde::Deserialize;
use serde_json::json;

use super::file::{self, File, required};
use super::token::{SCOPES, TOKEN_API, Token};
use crate::google::error::{ApiError, Result};
use crate::google::http::client::Http;
use crate::google::http::endpoints::Endpoint;
use crate::values::secret::Secret;
use crate::values::text::split_list;

const METHOD: &str = ":generateAccessToken";
const DEFAULT_LIFETIME_SECONDS: u64 = 3600;

pub struct Impersonation {
    url: Url,
    delegates: Vec<String>,
    lifetime_seconds: u64,
}

impl Impersonation {
    pub fn of_file(file: &File) -> std::result::Result<Self, String> {
        let name = "service_account_impersonation_url";
        // A template may have put the number in quotes, which Google's Python library takes too.
        let lifetime = &file.service_account_impersonation["token_lifetime_seconds"];
        let lifetime = lifetime.as_u64().or_else(|| lifetime.as_str()?.parse().ok());
        Ok(Self {
            url: file::url(name, required(name, &file.service_account_impersonation_url)?)?,
            delegates: file.delegates.iter().flatten().map(|name| account_path(name)).collect(),
            lifetime_seconds: lifetime.unwrap_or(DEFAULT_LIFETIME_SECONDS),
        })
    }

    /// As for gcloud, the last account of a list is the target and the others are delegates.
    pub fn of_chain(chain: &str, endpoint: &Endpoint) -> std::result::Result<Self, String> {
        const MALFORMED: &str = "it must be a service account's address";
        let mut accounts: Vec<&str> = split_list(chain).collect();
        let target = accounts.pop().filter(|account| account.contains('@')).ok_or(MALFORMED)?;
        let url =
            endpoint.url(&["v1", "projects", "-", "serviceAccounts", &[target, METHOD].concat()]);
        Ok(Self {
            url: url.map_err(|_| MALFORMED)?,
            delegates: accounts.into_iter().map(account_path).collect(),
            lifetime_seconds: DEFAULT_LIFETIME_SECONDS,
        })
    }

    pub fn account(&self) -> &str {
        self.url.path().rsplit('/').next().unwrap_or_default().trim_end_matches(METHOD)
    }

    /// `own` is the caller's token. `caller` names it in advice, and is `None` for a federated
    /// identity.
    pub async fn fetch(&self, http: &Http, own: &Token, caller: Option<&str>) -> Result<Token> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Granted {
            access_token: Secret,
            expire_time: String,
        }
        let action = format!("impersonate {}", self.account());
        let lifetime = format!("{}s", self.lifetime_seconds);
        let body = json!({"scope": SCOPES, "delegates": self.delegates, "lifetime": lifetime});
        let request = http.request(Method::POST, self.url.clone())?;
        let request = request.bearer_auth(own.secret.expose()).json(&body);
        let reply = http.send(TOKEN_API, &action, request).await?;
        let reply = reply.or_error(&action).map_err(|error| with_grant(error, caller))?;
        let granted: Granted = reply.json(&action)?;
        let now = reply.date.unwrap_or_else(|| http.host.now());
        let expires = granted.expire_time.parse::<jiff::Timestamp>().ok();
        let seconds = expires.and_then(|at| (at.as_second() - now.as_second()).try_into().ok());
        Ok(Token::lasting(granted.access_token, seconds))
    }
}

fn with_grant(error: ApiError, caller: Option<&str>) -> ApiError {
    if !error.lacks_a_role() {
        return error;
    }
    let (role, caller) = match caller {
        Some(caller) => ("serviceAccountTokenCreator", caller),
        None => ("workloadIdentityUser", "the federated identity"),
    };
    error.advise(format!("Grant roles/iam.{role} on that account to {caller}"))
}

fn account_path(name: &str) -> String {
    format!("projects/-/serviceAccounts/{}", name.rsplit('/').next().unwrap_or(name))
}
