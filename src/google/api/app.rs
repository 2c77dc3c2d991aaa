//! Fetches the user's own app, for the keys `url` and `sign_in_as`.
//!
//! Only the status and two headers are read, and never the app's page. The one body that is read is
//! IAP's refusal of a JWT, because it says what is wrong.

use std::fmt::{self, Display};
use std::net::IpAddr;

use reqwest::{Response, Url};

use super::Api;
use crate::google::error::Result;
use crate::values::secret::Secret;
use crate::values::text::{join, visible, without_query};

pub const FETCH: &str = "fetch the URL";
const IAP_HEADER: &str = "x-goog-iap-generated-response";
const MAX_QUOTED_CHARS: usize = 200;
/// A longer word in IAP's refusal may be a part of the JWT, so it is left out.
const MAX_WORD_BYTES: usize = 30;

#[derive(Default)]
pub struct Answer {
    pub status: u16,
    /// True if IAP made this reply itself, without asking the app.
    pub is_iaps: bool,
    pub location: Option<String>,
    pub redirect: Option<Redirect>,
    /// The address that answered, which is a proxy's if there is one.
    pub address: Option<IpAddr>,
    /// Why IAP rejected the JWT, in its own words.
    pub refusal: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Redirect {
    ToItself,
    /// From http to the same host on https. The load balancer does that without asking the app.
    ToHttps,
    Elsewhere,
}

impl Answer {
    pub fn is_the_apps(&self) -> bool {
        !self.is_iaps && (200..400).contains(&self.status) && self.leads_on()
    }

    /// Whether IAP asked the caller to sign in.
    pub fn is_challenge(&self) -> bool {
        self.is_iaps && matches!(self.status, 302 | 401) && self.leads_on()
    }

    pub fn is_open(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// False for a redirect to the same page or to https, which does not show that the app serves.
    fn leads_on(&self) -> bool {
        matches!(self.redirect, None | Some(Redirect::Elsewhere))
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
        self.spend_budget(1).await;
        let response = self.http.get_headers(FETCH, url, jwt).await?;
        let header = |name| response.headers().get(name)?.to_str().ok();
        let status = response.status().as_u16();
        let is_iaps = header(IAP_HEADER).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let location = header("location").filter(|_| response.status().is_redirection());
        let leads_to = location.and_then(|location| url.join(location).ok());
        let mut answer = Answer {
            status,
            is_iaps,
            location: location.map(|to| visible(without_query(to), MAX_QUOTED_CHARS)),
            redirect: leads_to.map(|to| redirect(url, &to, is_iaps)),
            address: response.remote_addr().map(|socket| socket.ip().to_canonical()),
            refusal: None,
        };
        if jwt.is_some() && is_iaps && status == 401 {
            let read = tokio::time::timeout(self.http.timing.request_timeout, refusal(response));
            answer.refusal = read.await.ok().flatten();
        }
        Ok(answer)
    }
}

fn redirect(from: &Url, to: &Url, is_iaps: bool) -> Redirect {
    let is_same_page = (to.origin(), to.path()) == (from.origin(), from.path());
    // An app may send a caller on to its own page with another query, such as `?lang=en`.
    if is_same_page && (is_iaps || to.query() == from.query()) {
        Redirect::ToItself
    } else if (from.scheme(), to.scheme()) == ("http", "https") && to.host() == from.host() {
        Redirect::ToHttps
    } else {
        Redirect::Elsewhere
    }
}

/// IAP's reason for refusing a JWT. `None` if the body is empty or is HTML.
async fn refusal(mut response: Response) -> Option<String> {
    let start = response.chunk().await.ok()??;
    let text = String::from_utf8_lossy(&start);
    let words = join(text.split_whitespace().filter(|word| word.len() <= MAX_WORD_BYTES), " ");
    (!words.is_empty() && !text.contains('<')).then(|| visible(&words, MAX_QUOTED_CHARS))
}
