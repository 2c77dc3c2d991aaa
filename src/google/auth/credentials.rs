//! The credentials that `choice` picked. They cache an access token and renew it when needed, and
//! they describe the identity in the log and in advice.

use std::cell::RefCell;
use std::rc::Rc;

use tokio::sync::OnceCell;

use super::gcloud::Properties;
use super::source::{Base, Source};
use super::token::Token;
use crate::google::error::{ApiError, Class, Result};
use crate::google::http::client::Http;
use crate::values::secret::Secret;

pub struct QuotaProject {
    /// `None` means the project that each call is about.
    pub project: Option<String>,
    pub origin: String,
}

pub struct Credentials {
    pub(super) source: Source,
    /// Where the credentials came from, for messages.
    origin: String,
    /// The credentials' own project, if a file or gcloud's settings name one.
    pub project: Option<String>,
    pub quota_project: Option<QuotaProject>,
    /// The current token. Concurrent requests share one fetch, and also its failure.
    current: RefCell<Rc<OnceCell<Result<Token>>>>,
    grantee: OnceCell<String>,
}

impl Credentials {
    pub(super) fn new(source: Source, origin: String) -> Self {
        Self {
            source,
            origin,
            project: None,
            quota_project: None,
            current: RefCell::default(),
            grantee: OnceCell::new(),
        }
    }

    /// Who this runs as, as far as that is known without a request.
    pub fn describe(&self) -> String {
        let origin = &self.origin;
        match (self.source.account(), &self.source.base) {
            (Some(account), _) if !self.source.impersonations.is_empty() => {
                format!("{account}, by way of {origin}")
            }
            (Some(account), _) => format!("{account}, from {origin}"),
            (None, Base::Metadata(_)) => "the metadata server's service account".to_owned(),
            (None, Base::Static(_)) => format!("the owner of the token in {origin}"),
            (None, Base::User(_) | Base::Gcloud(_)) => format!("the user of {origin}"),
            (None, _) => format!("the federated identity of {origin}"),
        }
    }

    /// The account to name in advice about a missing permission. It may ask the metadata server.
    pub async fn grantee(&self, http: &Http) -> &str {
        let find = async || {
            let account = match (self.source.account(), self.source.metadata_server()) {
                (None, Some(server)) => server.email(http).await.ok(),
                (account, _) => account.map(str::to_owned),
            };
            account.unwrap_or_else(|| self.describe())
        };
        self.grantee.get_or_init(find).await
    }

    /// Returns the cached token. A new one is fetched if that is about to expire, or was
    /// `rejected`.
    pub async fn token(&self, http: &Http, rejected: Option<&Secret>) -> Result<Secret> {
        let is_spent = |fetched: &Result<Token>| match fetched {
            Ok(token) => token.is_due() || Some(&token.secret) == rejected,
            Err(_) => true,
        };
        if self.current.borrow().get().is_some_and(is_spent) {
            self.current.take();
        }
        let current = self.current.borrow().clone();
        match current.get_or_init(|| Box::pin(self.source.fetch(http))).await {
            Ok(token) => Ok(token.secret.clone()),
            Err(error) => Err(self.explain(error.clone())),
        }
    }

    /// Reclassifies a failure to get a token, so that it is not taken for an answer about a
    /// resource. For example, a 404 from the token endpoint must not mean that the cluster is
    /// absent.
    fn explain(&self, error: ApiError) -> ApiError {
        match error.class {
            Class::RateLimited => error,
            Class::Busy | Class::Broken => ApiError { class: Class::Busy, ..error },
            Class::Denied if error.advice.is_some() => error,
            _ => ApiError {
                class: Class::Fatal,
                advice: error.advice.or_else(|| Some(format!("Check {}", self.origin))),
                ..error
            },
        }
    }

    pub fn can_renew(&self) -> bool {
        !matches!(self.source.base, Base::Static(_)) || !self.source.impersonations.is_empty()
    }

    pub fn advice_when_rejected(&self) -> String {
        let origin = &self.origin;
        if self.can_renew() {
            return format!("A new token was rejected too; check {origin}");
        }
        format!(
            "The token in {origin} cannot be renewed; supply a fresh one, or use credentials that \
             can"
        )
    }

    /// gcloud's settings, if the credentials are gcloud's own login.
    pub fn gcloud_properties(&self) -> Option<&Properties> {
        match &self.source.base {
            Base::Gcloud(login) => Some(&login.properties),
            _ => None,
        }
    }

    pub fn have_project(&self) -> bool {
        self.project.is_some() || self.source.metadata_server().is_some()
    }

    pub async fn own_project(&self, http: &Http) -> Result<String> {
        match (&self.project, self.source.metadata_server()) {
            (Some(project), _) => Ok(project.clone()),
            (None, Some(server)) => server.project(http).await.map_err(|error| self.explain(error)),
            (None, None) => {
                Err(ApiError::new(Class::Fatal, "choose a project", "the credentials name none"))
            }
        }
    }
}
