//! Parses a credentials file, from which `source` builds a source of tokens. The file holds
//! secrets, so no error quotes its contents.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use crate::google::http::endpoints::checked_url;

pub const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";

/// The fields of every type of file. Each source takes those that it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct File {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub universe_domain: Option<String>,
    pub project_id: Option<String>,
    pub quota_project_id: Option<String>,
    pub token_uri: Option<String>,

    pub client_email: Option<String>,
    pub private_key: Option<String>,
    pub private_key_id: Option<String>,

    pub account: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub refresh_token: Option<String>,

    pub audience: Option<String>,
    pub subject_token_type: Option<String>,
    pub token_url: Option<String>,
    pub credential_source: Option<CredentialSource>,
    pub workforce_pool_user_project: Option<String>,

    pub source_credentials: Option<Box<File>>,
    pub service_account_impersonation_url: Option<String>,
    pub service_account_impersonation: Value,
    pub delegates: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CredentialSource {
    pub file: Option<String>,
    pub url: Option<String>,
    pub headers: Option<BTreeMap<String, String>>,
    pub environment_id: Option<String>,
    pub format: Option<TokenFormat>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenFormat {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub subject_token_field_name: Option<String>,
}

/// Whether `text` looks like a path. People paste the key itself where its path belongs, and then
/// it must not be printed.
pub fn is_path(text: &str) -> bool {
    !text.contains(['{', '\n']) && text.len() <= 300
}

pub fn read_text(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(1 << 20).read_to_end(&mut bytes)?;
    // `decode` honours a byte order mark, which PowerShell writes.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

impl File {
    pub fn read(path: &Path) -> Result<Self, String> {
        Self::parse(&read_text(path).map_err(|error| error.to_string())?)
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        // The parser's own message would quote a value.
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            let fault = if error.is_data() {
                "it has no `type`, or a field of the wrong sort"
            } else {
                "it is not JSON"
            };
            format!("{fault} (line {}); create it again", error.line())
        })
    }
}

pub fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

pub fn required<'a>(name: &str, field: &'a Option<String>) -> Result<&'a str, String> {
    given(field).ok_or_else(|| format!("it has no `{name}`; create it again"))
}

pub fn url(name: &str, text: &str) -> Result<Url, String> {
    checked_url(text).map_err(|message| format!("its `{name}` {message}"))
}
