//! Where tokens come from: one base identity, and any service accounts that it then impersonates.
//! `choice` builds the `Source`, and `credentials` caches the tokens that it fetches.

use super::file::{File, given, required};
use super::impersonation::Impersonation;
use super::token::Token;
use super::{external_account, gcloud, metadata, service_account, user};
use crate::google::error::Result;
use crate::google::http::client::Http;
use crate::values::secret::Secret;
use crate::values::text::quote;

const UNIVERSE: &str = "googleapis.com";

pub struct Source {
    pub base: Base,
    /// Each account is impersonated with the token of the one before it.
    pub impersonations: Vec<Impersonation>,
}

pub enum Base {
    Static(Secret),
    Key(Box<service_account::Key>),
    User(Box<user::Login>),
    External(Box<external_account::Exchange>),
    Metadata(metadata::Server),
    Gcloud(Box<gcloud::Login>),
}

impl From<Base> for Source {
    fn from(base: Base) -> Self {
        Self { base, impersonations: Vec::new() }
    }
}

impl Source {
    pub fn of_file(file: &File) -> std::result::Result<Self, String> {
        if let Some(universe) = given(&file.universe_domain).filter(|name| *name != UNIVERSE) {
            return Err(format!(
                "its `universe_domain` is {}, and gke-latch works only with {UNIVERSE}",
                quote(universe)
            ));
        }
        let kind = required("type", &file.kind)?;
        let mut source: Self = match kind {
            "service_account" => Base::Key(service_account::Key::read(file)?.into()).into(),
            "authorized_user" | user::WORKFORCE => {
                Base::User(user::Login::read(file)?.into()).into()
            }
            "external_account" => {
                Base::External(external_account::Exchange::read(file)?.into()).into()
            }
            "impersonated_service_account" => {
                let inner = file.source_credentials.as_ref();
                Self::of_file(inner.ok_or("it has no `source_credentials`; create it again")?)?
            }
            other => {
                return Err(format!(
                    "its type {} is not supported; use service_account, authorized_user, \
                     external_account, external_account_authorized_user or \
                     impersonated_service_account, or pass a token in CLOUDSDK_AUTH_ACCESS_TOKEN",
                    quote(other)
                ));
            }
        };
        let has_url = given(&file.service_account_impersonation_url).is_some();
        let impersonates =
            kind == "impersonated_service_account" || (kind == "external_account" && has_url);
        if impersonates {
            source.impersonations.push(Impersonation::of_file(file)?);
        }
        Ok(source)
    }

    pub async fn fetch(&self, http: &Http) -> Result<Token> {
        let mut token = match &self.base {
            Base::Static(secret) => Token::lasting(secret.clone(), None),
            Base::Key(key) => key.fetch(http).await?,
            Base::User(login) => login.fetch(http).await?,
            Base::External(exchange) => exchange.fetch(http).await?,
            Base::Metadata(server) => server.fetch(http).await?,
            Base::Gcloud(login) => login.fetch(http).await?,
        };
        let mut caller = match &self.base {
            Base::External(_) => None,
            _ => Some(self.base.account().unwrap_or("the caller")),
        };
        for impersonation in &self.impersonations {
            token = impersonation.fetch(http, &token, caller).await?;
            caller = Some(impersonation.account());
        }
        Ok(token)
    }

    /// The account that the tokens are for, if that is known without a request.
    pub fn account(&self) -> Option<&str> {
        self.impersonations.last().map(Impersonation::account).or(self.base.account())
    }

    pub fn metadata_server(&self) -> Option<&metadata::Server> {
        match &self.base {
            Base::Metadata(server) => Some(server),
            _ => None,
        }
    }
}

impl Base {
    fn account(&self) -> Option<&str> {
        match self {
            Self::Key(key) => Some(&key.email),
            Self::User(login) => login.account.as_deref(),
            Self::Gcloud(login) => login.properties.account(),
            Self::Static(_) | Self::External(_) | Self::Metadata(_) => None,
        }
    }
}
