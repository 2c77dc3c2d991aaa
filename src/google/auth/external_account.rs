//! Workload Identity Federation: a token from another provider, such as GitHub, is read from a file
//! or a URL and exchanged at Google's STS for an access token.

use std::path::PathBuf;

use reqwest::{Method, Url};
use serde_json::{Value, json};

use super::file::{self, File, given, read_text, required};
use super::token::{SCOPES, TOKEN_API, Token};
use crate::google::error::{ApiError, Class, Result};
use crate::google::http::client::Http;
use crate::values::secret::Secret;

const STS_URL: &str = "https://sts.googleapis.com/v1/token";

pub struct Exchange {
    audience: String,
    subject_token_type: String,
    token_url: Url,
    supplier: Supplier,
    /// The field of the supplier's JSON that holds the token. `None` if the whole text is the
    /// token.
    field: Option<String>,
    /// Who is billed for the users of a workforce pool.
    user_project: Option<String>,
}

enum Supplier {
    File(PathBuf),
    Url(Url, Vec<(String, Secret)>),
}

impl Exchange {
    pub fn read(file: &File) -> std::result::Result<Self, String> {
        let source = file.credential_source.as_ref();
        let source = source.ok_or("it has no `credential_source`; create it again")?;
        let supplier = match (given(&source.file), given(&source.url), &source.environment_id) {
            (Some(path), _, None) => Supplier::File(path.into()),
            (None, Some(url), None) => {
                let headers = source.headers.iter().flatten();
                let headers = headers.map(|(name, value)| (name.clone(), header_secret(value)));
                Supplier::Url(file::url("url", url)?, headers.collect())
            }
            _ => {
                let advice = "pass a token in CLOUDSDK_AUTH_ACCESS_TOKEN instead";
                return Err(format!(
                    "its `credential_source` is neither a file nor a URL; {advice}"
                ));
            }
        };
        let field = match &source.format {
            Some(format) if given(&format.kind) == Some("json") => {
                Some(required("subject_token_field_name", &format.subject_token_field_name)?)
            }
            _ => None,
        };
        Ok(Self {
            audience: required("audience", &file.audience)?.to_owned(),
            subject_token_type: required("subject_token_type", &file.subject_token_type)?.into(),
            token_url: file::url("token_url", given(&file.token_url).unwrap_or(STS_URL))?,
            supplier,
            field: field.map(str::to_owned),
            user_project: given(&file.workforce_pool_user_project).map(str::to_owned),
        })
    }

    /// Gets a new subject token for each exchange, because GitHub's tokens last only minutes.
    pub async fn fetch(&self, http: &Http) -> Result<Token> {
        let subject = self.subject_token(http).await?;
        let scope = SCOPES.join(" ");
        let options = self.user_project.as_ref().map(|it| json!({"userProject": it}).to_string());
        let mut form = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("audience", &self.audience),
            ("scope", &scope),
            ("subject_token", subject.expose()),
            ("subject_token_type", &self.subject_token_type),
        ];
        form.extend(options.as_deref().map(|options| ("options", options)));
        let action = "exchange the identity token with Google";
        let request = http.request(Method::POST, self.token_url.clone())?.form(&form);
        Token::of_reply(action, http.send(TOKEN_API, action, request).await?)
    }

    async fn subject_token(&self, http: &Http) -> Result<Secret> {
        let action = "get the identity token";
        let text = match &self.supplier {
            Supplier::File(path) => read_text(path).map_err(|error| {
                ApiError::new(Class::Fatal, action, format!("{}: {error}", path.display()))
            })?,
            Supplier::Url(url, headers) => {
                let mut request = http.request(Method::GET, url.clone())?;
                for (name, value) in headers {
                    request = request.header(name, value.expose());
                }
                let reply = http.send(TOKEN_API, action, request).await?.or_error(action)?;
                String::from_utf8_lossy(&reply.body).into_owned()
            }
        };
        let Some(field) = &self.field else { return Ok(text.trim().to_owned().into()) };
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let token = json[field].as_str().ok_or_else(|| {
            ApiError::new(Class::Fatal, action, format!("the answer has no `{field}`"))
        })?;
        Ok(token.to_owned().into())
    }
}

/// Also redacts the token without `Bearer `, since a server may echo it in that form.
fn header_secret(value: &str) -> Secret {
    crate::values::secret::hide(value.trim_start_matches("Bearer "));
    value.to_owned().into()
}
