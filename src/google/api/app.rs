//! A request to the user's own app, of which only the status and two headers are read.

use std::fmt::{self, Display};

use reqwest::Url;

use super::Api;
use crate::google::error::Result;
use crate::values::secret::Secret;
use crate::values::text::{visible, without_query};

pub const FETCH: &str = "fetch the URL";
const IAP_HEADER: &str = "x-goog-iap-generated-response";
const MAX_HEADER_CHARS: usize = 200;

#[derive(Default)]
pub struct Answer {
    pub status: u16,
    pub is_iaps: bool,
    pub location: Option<String>,
    /// Whether it redirects to the URL itself.
    pub is_a_loop: bool,
}

impl Answer {
    pub fn is_the_apps(&self) -> bool {
        !self.is_iaps && (200..400).contains(&self.status)
    }

    pub fn is_challenge(&self) -> bool {
        self.is_iaps && matches!(self.status, 302 | 401) && !self.is_a_loop
    }

    pub fn is_open(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn leads_to_https(&self) -> bool {
        self.location.as_ref().is_some_and(|to| to.starts_with("https://"))
    }
}

impl Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.status.fmt(f)?;
        match &self.location {
            _ if self.is_iaps => f.write_str(" from IAP"),
            Some(location) => write!(f, " to {location}"),
            None => Ok(()),
        }
    }
}

impl Api {
    /// Sends no credential but `jwt`, and follows no redirect.
    pub async fn fetch(&self, url: &Url, jwt: Option<&Secret>) -> Result<Answer> {
        self.spend_budget().await;
        let response = self.http.get_headers(FETCH, url, jwt).await?;
        let header = |name| response.headers().get(name)?.to_str().ok();
        let leads_to = header("location").and_then(|location| url.join(location).ok());
        Ok(Answer {
            status: response.status().as_u16(),
            is_iaps: header(IAP_HEADER).is_some_and(|value| value.eq_ignore_ascii_case("true")),
            location: header("location").map(|to| visible(without_query(to), MAX_HEADER_CHARS)),
            is_a_loop: leads_to
                .is_some_and(|to| (to.origin(), to.path()) == (url.origin(), url.path())),
        })
    }
}
