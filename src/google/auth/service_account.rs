//! Gets tokens with a service account key. gcp_auth only signs the assertion. The exchange uses our
//! client, because gcp_auth's ignores proxies, has no timeout and hides why a request failed.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use gcp_auth::CustomServiceAccount;
use jiff::Timestamp;
use reqwest::{Method, Url};
use serde_json::json;

use super::file::{self, File, TOKEN_URL, given, required};
use super::token::{SCOPES, TOKEN_API, Token};
use crate::google::error::{ApiError, Class, Result};
use crate::google::http::client::{Http, Reply};
use crate::values::secret::Secret;

/// If our clock is further than this from Google's, a refused assertion is signed again with
/// Google's time.
const MAX_SKEW_SECONDS: i64 = 30;

pub struct Key {
    account: CustomServiceAccount,
    pub email: String,
    id: Option<String>,
    token_url: Url,
}

impl Key {
    pub fn read(file: &File) -> std::result::Result<Self, String> {
        let email = required("client_email", &file.client_email)?;
        let token_url = file::url("token_uri", given(&file.token_uri).unwrap_or(TOKEN_URL))?;
        let key = json!({
            "client_email": email,
            "private_key": required("private_key", &file.private_key)?,
            "token_uri": token_url.as_str(),
        });
        let account = CustomServiceAccount::from_json(&key.to_string())
            .map_err(|error| format!("{error}; create a new key"))?;
        let id = given(&file.private_key_id).map(str::to_owned);
        Ok(Self { account, email: email.to_owned(), id, token_url })
    }

    pub async fn fetch(&self, http: &Http) -> Result<Token> {
        let action = format!("get a token for {}", self.email);
        let now = http.host.now().as_second();
        let mut reply = self.exchange(http, &action, now).await?;
        if let Some(googles) = reply.date.map(Timestamp::as_second)
            && reply.status == 400
            && (googles - now).abs() > MAX_SKEW_SECONDS
        {
            reply = self.exchange(http, &action, googles).await?;
        }
        Token::of_reply(&action, reply)
    }

    async fn exchange(&self, http: &Http, action: &str, now: i64) -> Result<Reply> {
        let mut header = json!({"alg": "RS256", "typ": "JWT"});
        if let Some(id) = &self.id {
            header["kid"] = id.as_str().into();
        }
        let claims = json!({
            "iss": self.email,
            "aud": self.token_url.as_str(),
            "scope": SCOPES.join(" "),
            "iat": now,
            "exp": now + 3000,
        });
        let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
        let unsigned = [header, claims].map(|part| encode(part.to_string().as_bytes())).join(".");
        let signature = self.account.signer().sign(unsigned.as_bytes());
        let signature = signature.map_err(|error| ApiError::new(Class::Fatal, action, error))?;
        let assertion = Secret::from(format!("{unsigned}.{}", encode(&signature)));
        let form = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
            ("assertion", assertion.expose()),
        ];
        let request = http.request(Method::POST, self.token_url.clone())?.form(&form);
        http.send(TOKEN_API, action, request).await
    }
}
