//! Gets tokens with a person's refresh token, from `gcloud auth application-default login`.

use std::cell::RefCell;

use reqwest::{Method, Url};
use serde_json::Value;

use super::file::{self, File, TOKEN_URL, given, required};
use super::token::{TOKEN_API, Token};
use crate::google::error::Result;
use crate::google::http::client::Http;
use crate::values::secret::Secret;

/// The type of file that a login through a workforce identity pool writes.
pub const WORKFORCE: &str = "external_account_authorized_user";
const WORKFORCE_TOKEN_URL: &str = "https://sts.googleapis.com/v1/oauthtoken";

pub struct Login {
    pub account: Option<String>,
    is_workforce: bool,
    client_id: String,
    client_secret: Secret,
    /// A workforce pool may send a new refresh token with each access token.
    refresh_token: RefCell<Secret>,
    token_url: Url,
}

impl Login {
    pub fn read(file: &File) -> std::result::Result<Self, String> {
        let is_workforce = given(&file.kind) == Some(WORKFORCE);
        let token_url = if is_workforce {
            file::url("token_url", given(&file.token_url).unwrap_or(WORKFORCE_TOKEN_URL))
        } else {
            file::url("token_uri", given(&file.token_uri).unwrap_or(TOKEN_URL))
        };
        let secret = |name, field| required(name, field).map(|text| Secret::from(text.to_owned()));
        Ok(Self {
            account: given(&file.account).map(str::to_owned),
            is_workforce,
            client_id: required("client_id", &file.client_id)?.to_owned(),
            client_secret: secret("client_secret", &file.client_secret)?,
            refresh_token: secret("refresh_token", &file.refresh_token)?.into(),
            token_url: token_url?,
        })
    }

    pub async fn fetch(&self, http: &Http) -> Result<Token> {
        self.refresh(http).await.map_err(|error| {
            error.advise("If this lasts, run `gcloud auth application-default login`")
        })
    }

    async fn refresh(&self, http: &Http) -> Result<Token> {
        let action = "refresh gcloud's login";
        let refresh_token = self.refresh_token.borrow().clone();
        let mut form =
            vec![("grant_type", "refresh_token"), ("refresh_token", refresh_token.expose())];
        let mut request = http.request(Method::POST, self.token_url.clone())?;
        let (id, secret) = (&self.client_id, self.client_secret.expose());
        if self.is_workforce {
            request = request.basic_auth(id, Some(secret));
        } else {
            form.extend([("client_id", &**id), ("client_secret", secret)]);
        }
        let reply = http.send(TOKEN_API, action, request.form(&form)).await?.or_error(action)?;
        if let Some(next) = reply.json::<Value>(action)?["refresh_token"].as_str() {
            self.refresh_token.replace(next.to_owned().into());
        }
        Token::of_reply(action, reply)
    }
}
