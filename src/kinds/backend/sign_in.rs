//! `sign_in_as`: a signed-in call, which shows that a grant has reached IAP.
//!
//! This is the only credential that ever goes to a URL of the user's.

use serde_json::json;

use super::url::AppUrl;
use crate::google::api::app::Answer;
use crate::google::error::{ApiError, Class};
use crate::google::http::endpoints::checked_url;
use crate::inventory::reader::Reader;
use crate::reason::Reason;

const LIFETIME_SECONDS: i64 = 600;

/// `anonymous` is what the URL has just answered without credentials.
pub async fn require_admitted(
    reader: &Reader,
    url: &AppUrl,
    anonymous: &Answer,
    account: &str,
    is_member: bool,
) -> Result<String, Reason> {
    let key = format!("{} {account}", url.exact());
    let answer =
        reader.shared(|reads| &reads.app_answer, &key, call(reader, url, anonymous, account)).await;
    let answer = answer.map_err(|error| url.silence(error))?;
    let hint = match answer.status {
        _ if answer.is_the_apps() => {
            return Ok(format!("{url} is behind IAP, and answers {answer} to {account}"));
        }
        401 if answer.is_iaps => {
            let action = format!("sign in at {url} as {account}");
            let words = answer.refusal.as_deref().unwrap_or("it gives no reason");
            let reason = format!("IAP rejects the JWT (HTTP 401): {words}");
            let advice = "The JWT's audience is `url`, exactly as you gave it";
            return Err(ApiError::new(Class::Propagating, action, reason).advise(advice).into());
        }
        403 if answer.is_iaps && is_member => {
            Some("it is among the members, and a grant can take seven minutes to reach IAP")
        }
        403 if answer.is_iaps => {
            Some("it is not among the members of this target, so only another grant can admit it")
        }
        _ => None,
    };
    let hint = hint.map(str::to_owned);
    Err(Reason::not_yet(format!("{url} answers {answer} to {account}")).explained(hint))
}

/// Calls the URL with a signed JWT. The JWT is valid only for this URL, for ten minutes. It is sent
/// only over verified TLS or to loopback, and only if IAP has just challenged an anonymous request
/// there. No redirect is followed.
async fn call(
    reader: &Reader,
    url: &AppUrl,
    anonymous: &Answer,
    account: &str,
) -> Result<Answer, ApiError> {
    if !anonymous.is_challenge() || checked_url(url.exact()).is_err() {
        let reason = "IAP does not guard that URL over https";
        return Err(ApiError::new(Class::Fatal, "sign in", reason));
    }
    let now = reader.api().googles_time().as_second();
    let claims = json!({
        "iss": account, "sub": account, "aud": url.exact(),
        "iat": now, "exp": now + LIFETIME_SECONDS,
    });
    let jwt = reader.api().sign_jwt(account, &claims, &reader.place.project).await?;
    url.fetch(reader, Some(&jwt)).await
}
