//! Uses gcloud's own login, from `gcloud auth login`, by running gcloud for each token. This is the
//! last source that `choice` tries, and it is meant for a person's own machine.

use std::cell::Cell;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Output;

use jiff::Timestamp;
use serde_json::Value;

use super::token::Token;
use crate::google::error::{ApiError, Class, Result};
use crate::google::http::client::Http;
use crate::values::env::Env;
use crate::values::text::{duration, join, shorten, split_list};

const ACTION: &str = "get a token from gcloud";

pub struct Login {
    program: PathBuf,
    pub properties: Properties,
    /// The token that came with the properties, until it is used.
    first_token: Cell<Option<Token>>,
}

/// gcloud's settings, by section and name.
pub struct Properties(Value);

impl Properties {
    pub fn get(&self, section: &str, name: &str) -> Option<&str> {
        self.0[section][name].as_str().filter(|value| !value.is_empty())
    }

    /// The account that gcloud's tokens are for, if its settings show that.
    pub fn account(&self) -> Option<&str> {
        let impersonated = self.get("auth", "impersonate_service_account");
        let overrides = ["access_token_file", "credential_file_override"];
        let uses_login = overrides.iter().all(|name| self.get("auth", name).is_none());
        let signed_in = self.get("core", "account").filter(|_| uses_login);
        impersonated.and_then(|chain| split_list(chain).last()).or(signed_in)
    }
}

/// Finds gcloud on the `PATH`. Relative entries are skipped, because they could run a file named
/// gcloud from whatever repository is checked out.
pub fn find(env: &Env) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let folders = std::env::split_paths(env.get("PATH")?).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join("gcloud")).find(is_executable)
}

impl Login {
    pub async fn read(program: PathBuf, http: &Http) -> Result<Self> {
        let (token, properties) = ask(&program, "--min-expiry=5m", http).await?;
        Ok(Self { program, properties, first_token: Cell::new(Some(token)) })
    }

    pub async fn fetch(&self, http: &Http) -> Result<Token> {
        if let Some(token) = self.first_token.take().filter(|token| !token.is_due()) {
            return Ok(token);
        }
        // Without this flag, gcloud would return its cached token, even one that Google has
        // rejected.
        let (token, properties) = ask(&self.program, "--force-auth-refresh", http).await?;
        if properties.account() != self.properties.account() {
            let [now, before] =
                [&properties, &self.properties].map(|it| it.account().unwrap_or("somebody else"));
            let reason = format!("gcloud now acts as {now}, but this run began as {before}");
            return Err(ApiError::new(Class::Fatal, ACTION, reason).advise("Run again"));
        }
        Ok(token)
    }
}

/// Runs `gcloud config config-helper`, which gcloud provides for other tools to get its token and
/// settings. `freshness` is a flag that says how new the token must be.
async fn ask(program: &Path, freshness: &str, http: &Http) -> Result<(Token, Properties)> {
    let failed = |reason: &str| {
        ApiError::new(Class::Fatal, ACTION, reason).advise(
            "Run `gcloud auth login`, or set GOOGLE_APPLICATION_CREDENTIALS or \
             CLOUDSDK_AUTH_ACCESS_TOKEN",
        )
    };
    let arguments = ["config", "config-helper", "--format=json", "--quiet", freshness];
    let limit = http.timing.request_timeout;
    let output = match tokio::time::timeout(limit, http.host.run(program, &arguments)).await {
        Ok(Ok(output)) if output.status.success() => output.stdout,
        Ok(Ok(output)) => return Err(failed(&complaint(&output))),
        Ok(Err(error)) => return Err(failed(&format!("{}: {error}", program.display()))),
        Err(_) => {
            let reason = format!("it did not answer within {}", duration(limit));
            let advice = "See whether `gcloud auth print-access-token` works";
            return Err(ApiError::new(Class::Busy, ACTION, reason).advise(advice));
        }
    };
    // No message quotes this output, since it holds the token.
    let mut answer: Value = serde_json::from_slice(&output).unwrap_or_default();
    let credential = &answer["credential"];
    let secret = credential["access_token"].as_str().filter(|token| !token.is_empty());
    let secret = secret.ok_or_else(|| failed("its answer holds no token"))?.to_owned();
    let expiry = credential["token_expiry"].as_str().and_then(|text| text.parse().ok());
    let seconds_left = |expiry: Timestamp| expiry.duration_since(http.host.now()).as_secs();
    let lifetime = expiry.map(|expiry| u64::try_from(seconds_left(expiry)).unwrap_or(0));
    let properties = answer.pointer_mut("/configuration/properties").map(Value::take);
    Ok((Token::lasting(secret.into(), lifetime), Properties(properties.unwrap_or_default())))
}

/// The first paragraph of gcloud's error. Earlier output is left out, as it may log gcloud's
/// requests.
fn complaint(output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let Some((_, error)) = stderr.rsplit_once("ERROR: ") else {
        return format!("it ended with {}, and named no error", output.status);
    };
    let error = error.trim_start_matches("(gcloud.config.config-helper) ");
    let lines = error.lines().take_while(|line| !line.is_empty() && *line != "Please run:");
    shorten(join(lines, " ").trim_end_matches('.'), 300)
}
