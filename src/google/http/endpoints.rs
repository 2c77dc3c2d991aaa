//! The base URL of each API, with gcloud's overrides. Every API path is built by `Endpoint::url`,
//! and every configured URL that may receive a credential passes `checked_url`.

use reqwest::Url;

use crate::google::error::{ApiError, Class, Result};
use crate::values::env::Env;
use crate::values::text::quote;
use crate::yaml::node::ConfigError;

/// A base URL that ends in a slash.
#[derive(Clone)]
pub struct Endpoint(Url);

pub struct Endpoints {
    pub compute: Endpoint,
    pub container: Endpoint,
    pub iap: Endpoint,
    pub resource_manager: Endpoint,
    pub certificate_manager: Endpoint,
    pub iam: Endpoint,
    pub iam_credentials: Endpoint,
}

impl Endpoints {
    pub fn from_env(env: &Env) -> std::result::Result<Self, ConfigError> {
        let endpoint = |api: &str, default_path: &str| {
            let variable = format!("CLOUDSDK_API_ENDPOINT_OVERRIDES_{}", api.to_uppercase());
            let default = format!("https://{api}.googleapis.com/");
            let mut url = checked_url(env.get(&variable).unwrap_or(&default))
                .map_err(|message| ConfigError::new(format!("{variable} {message}")))?;
            let path = if url.path() == "/" { default_path } else { url.path() };
            url.set_path(&format!("{}/", path.trim_end_matches('/')));
            Ok(Endpoint(url))
        };
        Ok(Self {
            compute: endpoint("compute", "/compute/v1")?,
            container: endpoint("container", "")?,
            iap: endpoint("iap", "")?,
            resource_manager: endpoint("cloudresourcemanager", "")?,
            certificate_manager: endpoint("certificatemanager", "")?,
            iam: endpoint("iam", "")?,
            iam_credentials: endpoint("iamcredentials", "")?,
        })
    }
}

impl Endpoint {
    /// For an address such as `203.0.113.1` or `host:443`.
    pub fn of_host(scheme: &str, host: &str) -> Option<Self> {
        let plain = host.bytes().all(|c| c.is_ascii_alphanumeric() || b".-_:[]".contains(&c));
        Url::parse(&format!("{scheme}://{host}/")).ok().filter(|_| plain).map(Self)
    }

    /// Names the API for its slots and its rate limit.
    pub fn api(&self) -> &str {
        self.0.as_str()
    }

    /// Appends path segments. Some come from replies, so each is checked: none can lead to another
    /// path.
    pub fn url(&self, segments: &[&str]) -> Result<Url> {
        let is_name = |text: &str| {
            !text.is_empty()
                && !text.starts_with('.')
                && text.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.:@".contains(&c))
        };
        if let Some(odd) = segments.iter().find(|segment| !is_name(segment)) {
            let reason = format!("{} is not a resource name", quote(odd));
            return Err(ApiError::new(Class::Fatal, "build a URL", reason));
        }
        let mut url = self.0.clone();
        url.set_path(&format!("{}{}", self.0.path(), segments.join("/")));
        Ok(url)
    }
}

/// Accepts only a URL that may receive a credential: https, or http on loopback. The error never
/// quotes the URL, which may hold a password.
pub fn checked_url(text: &str) -> std::result::Result<Url, &'static str> {
    let url = Url::parse(text).map_err(|_| "is not a URL; write it as https://host/")?;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let loopback = host == "localhost"
        || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
    match url.scheme() {
        "https" => Ok(url),
        "http" if loopback => Ok(url),
        _ => Err("must use https; plain http is accepted for loopback only"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults() {
        let Endpoints {
            compute,
            container,
            iap,
            resource_manager,
            certificate_manager,
            iam,
            iam_credentials,
        } = Endpoints::from_env(&Env::default()).unwrap();
        assert_eq!(
            [compute, container, iap, resource_manager, certificate_manager, iam, iam_credentials]
                .map(|endpoint| endpoint.0.to_string()),
            [
                "https://compute.googleapis.com/compute/v1/",
                "https://container.googleapis.com/",
                "https://iap.googleapis.com/",
                "https://cloudresourcemanager.googleapis.com/",
                "https://certificatemanager.googleapis.com/",
                "https://iam.googleapis.com/",
                "https://iamcredentials.googleapis.com/",
            ]
        );
    }

    #[test]
    fn plain_http_is_for_loopback_only() {
        for url in ["http://127.0.0.1:1/", "http://localhost/", "http://[::1]/"] {
            assert!(checked_url(url).is_ok(), "{url}");
        }
        for url in [
            "http://example.com/",
            "http://localhost.example.com/",
            "http://127.0.0.1@example.com/",
            "ftp://localhost/",
        ] {
            assert!(checked_url(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_segment() {
        let endpoint = Endpoint::of_host("https", "host").unwrap();
        for name in ["..", "a/b", "a?b", "a#b", "%2e%2e", "a\\b", ""] {
            assert!(endpoint.url(&["v1", name]).is_err(), "{name}");
        }
        assert!(Endpoint::of_host("https", "host@other").is_none());
    }
}
