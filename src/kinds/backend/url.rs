//! The `url` wait: requests the app's URL without credentials, and checks who answers.
//!
//! With IAP, the answer must be IAP's *challenge*, which is its redirect to sign in or its 401.
//! Without IAP, the app itself must answer.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::rc::Rc;
use std::str::FromStr;
use std::time::Duration;

use reqwest::Url;

use super::certificates::judge::may_take_long;
use crate::google::api::app::{Answer, FETCH, Redirect};
use crate::google::error::{self, ApiError};
use crate::inventory::reader::Reader;
use crate::reason::Reason;
use crate::values::parse::{from_text, is_not};
use crate::values::secret::Secret;
use crate::values::text::{is_invisible, without_query};

/// How many challenges in a row are needed. A load balancer's front ends learn of IAP one by one,
/// so a single challenge does not show that the app is closed.
const CHALLENGES: usize = 3;
const MAX_GAP: Duration = Duration::from_millis(500);
const EXPECTED: &str = "an http or https URL, such as https://shop.example.com/";

pub struct AppUrl(Url);

impl FromStr for AppUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = text.contains("://") && !text.contains(|c| c == ' ' || is_invisible(c));
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        match url.filter(|_| is_plain) {
            Some(url) if url.username().is_empty() && url.password().is_none() => Ok(Self(url)),
            Some(_) => {
                Err("`url` is fetched anonymously; remove its user name and password".into())
            }
            // The text may hold a password that cannot be cut out, so the error does not repeat it.
            None if text.contains('@') => Err(format!("`url` is not {EXPECTED}")),
            None => Err(is_not(without_query(text), EXPECTED)),
        }
    }
}

/// Without its query, which may hold a secret.
impl Display for AppUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0.origin().ascii_serialization(), self.0.path())
    }
}

from_text!(AppUrl);

/// Fetches the URL, and returns the answer if it is the expected one. `by_iap` says that IAP must
/// answer.
pub async fn require_answer(
    reader: &Reader,
    url: &AppUrl,
    by_iap: bool,
    was_open: &Cell<bool>,
) -> Result<Rc<Answer>, Reason> {
    // If the URL was once open although IAP was expected, a challenge stays required, even if
    // Compute later shows IAP as off.
    let by_iap = by_iap || was_open.get();
    let key = format!("{} {by_iap}", url.0);
    let answer = reader.shared(|reads| &reads.app_answer, &key, probe(reader, url, by_iap)).await;
    let answer = answer.map_err(|error| url.silence(error))?;
    if by_iap && answer.is_open() {
        was_open.set(true);
        reader
            .warn(format!("{url} is open: an anonymous caller gets {} without IAP", answer.status));
    }
    judge(url, &answer, by_iap).map(|()| answer)
}

/// Fetches the URL up to `CHALLENGES` times, and stops at the first answer that is not a challenge.
async fn probe(reader: &Reader, url: &AppUrl, by_iap: bool) -> error::Result<Answer> {
    for _ in 1..CHALLENGES {
        let answer = url.fetch(reader, None).await?;
        if !by_iap || !answer.is_challenge() {
            return Ok(answer);
        }
        tokio::time::sleep(reader.api().http.timing.usual_pause().min(MAX_GAP)).await;
    }
    url.fetch(reader, None).await
}

impl AppUrl {
    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        self.0.path()
    }

    /// The URL as it is requested, with its query.
    pub fn exact(&self) -> &str {
        self.0.as_str().split('#').next().unwrap_or_default()
    }

    pub async fn fetch(&self, reader: &Reader, jwt: Option<&Secret>) -> error::Result<Answer> {
        reader.api().fetch(&self.0, jwt).await
    }

    /// Turns a failed fetch into a reason to wait. Any other error stays an error.
    pub fn silence(&self, error: ApiError) -> Reason {
        if error.action != FETCH {
            return error.into();
        }
        let silence = Reason::not_yet(format!("{self} does not answer: {}", error.reason));
        // Until its certificate is ready, a load balancer cuts the handshake.
        if self.0.scheme() == "https" { may_take_long(silence) } else { silence }
    }
}

fn judge(url: &AppUrl, answer: &Answer, by_iap: bool) -> Result<(), Reason> {
    if answer.redirect == Some(Redirect::ToHttps) {
        let cause = format!("{url} answers {answer}, which says nothing about the app");
        let secure = answer.location.as_deref().unwrap_or_default();
        return Err(Reason::refused(cause).hint(format!("Set `url` to {secure}")));
    }
    let flaw = match answer.status {
        _ if by_iap && answer.is_challenge() => return Ok(()),
        _ if !by_iap && answer.is_the_apps() => return Ok(()),
        200..300 if !answer.is_iaps => ", without IAP: the app is open",
        502 if answer.is_iaps => ", as it does when it has no OAuth client",
        _ if answer.redirect == Some(Redirect::ToItself) => ", a redirect to the URL itself",
        _ if by_iap => ", which is not IAP's challenge",
        _ => "",
    };
    Err(Reason::not_yet(format!("{url} answers {answer}{flaw}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_will_do_with_iap_and_without() {
        let url: AppUrl = "https://shop.example.com/".parse().unwrap();
        // The status, whether it has IAP's header, and whether it will do with IAP and without.
        let table = [
            (302, true, true, false),
            (401, true, true, false),
            (200, false, false, true),
            (200, true, false, false),
            (204, false, false, true),
            (301, true, false, false),
            (302, false, false, true),
            (101, false, false, false),
            (401, false, false, false),
            (403, true, false, false),
            (404, false, false, false),
            (502, true, false, false),
        ];
        for (status, is_iaps, with_iap, without_iap) in table {
            let answer = Answer { status, is_iaps, ..Answer::default() };
            let passes = [true, false].map(|by_iap| judge(&url, &answer, by_iap).is_ok());
            assert_eq!(passes, [with_iap, without_iap], "{answer}");
        }
    }

    #[test]
    fn a_password_or_a_query_is_never_repeated() {
        for text in [
            "https://ana:hidden@host/",
            "https://hidden@host/",
            "https://ana:hid/den@host/",
            "ana:hidden@host/",
            "ftp://host/?key=hidden",
            "https://host/a b?key=hidden",
        ] {
            let error = text.parse::<AppUrl>().err().unwrap();
            assert!(!error.contains("hid"), "{error}");
        }
        let url: AppUrl = "https://host:8443/@ana?key=hidden#hidden".parse().unwrap();
        assert_eq!(url.to_string(), "https://host:8443/@ana");
    }
}
