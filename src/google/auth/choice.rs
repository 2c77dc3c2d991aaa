//! Chooses the credentials from the environment, then applies any impersonation and quota project.
//! `first_present` has the order of preference.

use std::fmt::Display;
use std::path::PathBuf;

use super::credentials::{Credentials, QuotaProject};
use super::file::{self, File, given};
use super::impersonation::Impersonation;
use super::source::{Base, Source};
use super::{gcloud, metadata};
use crate::google::http::client::Http;
use crate::google::http::endpoints::Endpoints;
use crate::values::env::Env;
use crate::values::names::Project;
use crate::values::secret;
use crate::values::text::{quote, split_list};

const TOKEN_VARIABLES: [&str; 2] = ["CLOUDSDK_AUTH_ACCESS_TOKEN", "GOOGLE_OAUTH_ACCESS_TOKEN"];
const TOKEN_FILE_VARIABLE: &str = "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE";
const FILE_VARIABLE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
/// Each of these variables holds either a path or the JSON itself.
const TERRAFORM_VARIABLES: [&str; 3] =
    ["GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"];
const OVERRIDE_VARIABLE: &str = "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE";
/// These are applied in order. gcloud's comes first, because Terraform's variable names only the
/// final account, and none of its delegates.
const IMPERSONATION_VARIABLES: [&str; 2] =
    ["CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"];
const QUOTA_VARIABLES: [&str; 2] = ["GOOGLE_CLOUD_QUOTA_PROJECT", "CLOUDSDK_BILLING_QUOTA_PROJECT"];

/// The message for credentials that are present but broken. `origin` is a variable or a file.
fn unusable(origin: &str, fault: impl Display) -> String {
    format!("cannot use {origin}: {fault}")
}

/// Where the credentials are. A `&'static str` is the name of the variable that gave them.
enum Found<'a> {
    Token(&'static str, &'a str),
    TokenFile(PathBuf),
    Json(&'static str, &'a str),
    File(&'static str, PathBuf),
    GcloudsDefault(PathBuf),
    MetadataServer,
}

/// The first source that is present. gcloud's own login is tried later, and only if the metadata
/// server has no credentials.
fn first_present(env: &Env) -> Found<'_> {
    if let Some((name, token)) = env.first(&TOKEN_VARIABLES) {
        Found::Token(name, token)
    } else if let Some(path) = env.path(TOKEN_FILE_VARIABLE) {
        Found::TokenFile(path)
    } else if let Some(path) = env.path(FILE_VARIABLE) {
        Found::File(FILE_VARIABLE, path)
    } else if let Some((name, text)) = env.first(&TERRAFORM_VARIABLES) {
        match text.strip_prefix("~/").zip(env.path("HOME")) {
            Some((rest, home)) => Found::File(name, home.join(rest)),
            None if file::is_path(text) => Found::File(name, env.resolve(text)),
            None => Found::Json(name, text),
        }
    } else if let Some(path) = env.path(OVERRIDE_VARIABLE) {
        Found::File(OVERRIDE_VARIABLE, path)
    } else {
        gcloud_file(env).map_or(Found::MetadataServer, Found::GcloudsDefault)
    }
}

/// The credentials file that a run would read, and the variable that could point it at a copy.
pub fn file_in_use(env: &Env) -> Option<(&'static str, PathBuf)> {
    match first_present(env) {
        Found::TokenFile(path) => Some((TOKEN_FILE_VARIABLE, path)),
        Found::File(name, path) => Some((name, path)),
        Found::GcloudsDefault(path) => Some((FILE_VARIABLE, path)),
        Found::Token(..) | Found::Json(..) | Found::MetadataServer => None,
    }
}

/// The variables that decide who a run acts as, except the one that `file_in_use` returns.
pub fn variables_in_use(env: &Env) -> impl Iterator<Item = &'static str> {
    let holder = match first_present(env) {
        Found::Token(name, _) | Found::Json(name, _) => Some(name),
        _ => None,
    };
    holder.into_iter().chain(IMPERSONATION_VARIABLES).chain(QUOTA_VARIABLES)
}

/// Registers the secrets in the environment for redaction. Call it before reading the config, whose
/// errors quote the variables that it expands.
pub fn hide_secrets(env: &Env) {
    TOKEN_VARIABLES.iter().filter_map(|name| env.get(name)).for_each(secret::hide);
    let terraforms = TERRAFORM_VARIABLES.iter().filter_map(|name| env.get(name));
    terraforms.filter(|text| !file::is_path(text)).for_each(secret::hide);
}

/// Refuses the two impersonation variables if they end in different accounts, since both apply.
pub fn require_one_account(env: &Env) -> Result<(), String> {
    let [gclouds, terraforms] = IMPERSONATION_VARIABLES;
    match IMPERSONATION_VARIABLES.map(|name| split_list(env.get(name)?).last()) {
        [Some(one), Some(other)] if !one.eq_ignore_ascii_case(other) => Err(format!(
            "{gclouds} names {}, but {terraforms} names {}; unset one",
            quote(one),
            quote(other)
        )),
        _ => Ok(()),
    }
}

impl Credentials {
    /// Uses the first source that is present. If that source is broken, this fails, and never falls
    /// back to another identity.
    ///
    /// The Action's post step sets `skips_default_file`, because a later step of the job may have
    /// written gcloud's default credentials.
    pub async fn choose(
        env: &Env,
        endpoints: &Endpoints,
        http: &Http,
        skips_default_file: bool,
    ) -> Result<Self, String> {
        let mut credentials = match first_present(env) {
            Found::GcloudsDefault(_) if skips_default_file => read(Found::MetadataServer, env)?,
            found => read(found, env)?,
        };
        if let Some(server) = credentials.source.metadata_server()
            && let Some(program) = gcloud::find(env)
            && server.has_no_credentials(http).await
        {
            credentials = of_gcloud(program, env, http).await?;
        }
        for name in IMPERSONATION_VARIABLES {
            let Some(chain) = env.get(name) else { continue };
            let account = Impersonation::of_chain(chain, &endpoints.iam_credentials)
                .map_err(|message| unusable(name, message))?;
            // An account needs a role to impersonate itself, so that step is skipped. This also
            // skips the variable that gcloud has already applied to its own login.
            let current = credentials.source.account().unwrap_or_default();
            if !current.eq_ignore_ascii_case(account.account()) {
                credentials.source.impersonations.push(account);
                // The file's quota project was chosen for the user, not for this account.
                credentials.quota_project = None;
            }
        }
        if let Some((name, value)) = env.first(&QUOTA_VARIABLES) {
            credentials.quota_project = quota_project(name, value, env)?;
        }
        Ok(credentials)
    }
}

fn read(found: Found, env: &Env) -> Result<Credentials, String> {
    match found {
        Found::Token(name, token) => of_token(name, token),
        // The path is not printed, since it may be the token itself.
        Found::TokenFile(path) => match file::read_text(&path) {
            Ok(token) => of_token(TOKEN_FILE_VARIABLE, token.trim()),
            Err(error) => Err(unusable(TOKEN_FILE_VARIABLE, error)),
        },
        Found::Json(name, text) => of_file(name, File::parse(text)),
        Found::File(name, path) if !file::is_path(&path.to_string_lossy()) => {
            Err(unusable(name, "it must be the path of a file, not the file's contents"))
        }
        Found::File(name, path) => {
            of_file(&format!("{name} ({})", path.display()), File::read(&path))
        }
        Found::GcloudsDefault(path) => {
            let origin = format!("gcloud's default credentials ({})", path.display());
            of_file(&origin, File::read(&path))
        }
        Found::MetadataServer => {
            let malformed = || unusable("GCE_METADATA_HOST", "write it as host or host:port");
            let server = metadata::Server::from_env(env).ok_or_else(malformed)?;
            Ok(Credentials::new(Base::Metadata(server).into(), "the metadata server".to_owned()))
        }
    }
}

fn of_token(origin: &str, token: &str) -> Result<Credentials, String> {
    if token.is_empty() || !token.bytes().all(|c| c.is_ascii_graphic()) {
        return Err(unusable(origin, "it must hold the token alone, with no spaces"));
    }
    Ok(Credentials::new(Base::Static(token.to_owned().into()).into(), origin.to_owned()))
}

fn of_file(origin: &str, file: Result<File, String>) -> Result<Credentials, String> {
    let broken = |message| unusable(origin, message);
    let file = file.map_err(broken)?;
    let source = Source::of_file(&file).map_err(broken)?;
    let mut credentials = Credentials::new(source, origin.to_owned());
    credentials.project = given(&file.project_id).map(str::to_owned);
    credentials.quota_project = given(&file.quota_project_id).map(|project| QuotaProject {
        project: Some(project.to_owned()),
        origin: format!("`quota_project_id` in {origin}"),
    });
    Ok(credentials)
}

async fn of_gcloud(program: PathBuf, env: &Env, http: &Http) -> Result<Credentials, String> {
    let origin = "gcloud's login";
    let login = gcloud::Login::read(program, http).await.map_err(|error| {
        let advice = error.advice.unwrap_or_default();
        unusable(origin, format!("{}. {advice}", error.reason))
    })?;
    let project = login.properties.get("core", "project").map(str::to_owned);
    let quota_project = match login.properties.get("billing", "quota_project") {
        Some(value) => quota_project("gcloud's billing/quota_project", value, env)?,
        None => None,
    };
    let mut credentials = Credentials::new(Base::Gcloud(login.into()).into(), origin.to_owned());
    credentials.project = project;
    credentials.quota_project = quota_project;
    Ok(credentials)
}

fn gcloud_file(env: &Env) -> Option<PathBuf> {
    let folder = match env.path("CLOUDSDK_CONFIG") {
        Some(folder) => folder,
        None => env.path("HOME")?.join(".config/gcloud"),
    };
    let path = folder.join("application_default_credentials.json");
    path.symlink_metadata().is_ok().then_some(path)
}

fn quota_project(name: &str, value: &str, env: &Env) -> Result<Option<QuotaProject>, String> {
    // These are gcloud's special values. With the fallback, gcloud drops the quota project if
    // Google refuses it, so none is sent.
    let project = match value {
        "LEGACY" | "CURRENT_PROJECT_WITH_FALLBACK" => return Ok(None),
        "CURRENT_PROJECT" => env.get("CLOUDSDK_CORE_PROJECT"),
        project => Some(project),
    };
    let project = project.map(str::parse::<Project>).transpose();
    let project = project.map_err(|message| unusable(name, message))?;
    let project = project.map(|project| project.to_string());
    Ok(Some(QuotaProject { project, origin: name.to_owned() }))
}
