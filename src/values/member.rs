//! An IAM member from the config. Its form is checked before any request, and two members are
//! compared as Google compares them.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::names::{is_label, is_project};
use crate::values::parse::{from_text, is_not};
use crate::values::text::is_invisible;

pub const PUBLIC: [&str; 2] = ["allUsers", "allAuthenticatedUsers"];
const BY_URL: [&str; 3] = ["principal", "principalSet", "principalHierarchy"];
const BY_NAME: [&str; 8] = [
    "user",
    "group",
    "serviceAccount",
    "domain",
    "deleted",
    "projectOwner",
    "projectEditor",
    "projectViewer",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Member(String);

impl Member {
    pub fn is_public(&self) -> bool {
        PUBLIC.contains(&self.0.as_str())
    }

    pub fn is_deleted(&self) -> bool {
        self.0.starts_with("deleted:")
    }

    pub fn identity(&self) -> String {
        identity(&self.0)
    }
}

/// A key that is equal for two spellings of one member. Case is ignored in addresses, but not in
/// `principal` URLs.
pub fn identity(member: &str) -> String {
    match member.split_once(':') {
        Some((kind, value)) if !BY_URL.contains(&kind) && !value.starts_with("principal://") => {
            format!("{kind}:{}", value.to_lowercase())
        }
        _ => member.to_owned(),
    }
}

/// As `identity`, but a `deleted:` member gives the identity that it had before its deletion.
pub fn living_identity(member: &str) -> String {
    match member.strip_prefix("deleted:") {
        Some(former) => identity(former.rsplit_once("?uid=").map_or(former, |(former, _)| former)),
        None => identity(member),
    }
}

impl FromStr for Member {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(public) = PUBLIC.iter().find(|name| name.eq_ignore_ascii_case(text)) {
            return Ok(Self((*public).to_owned()));
        }
        let Some((kind, value)) = text.split_once(':') else {
            return Err(is_not(text, &format!("an IAM member; write {}", with_prefix(text))));
        };
        let Some(kind) = known_kind(kind) else {
            let advice = "an IAM member; start with user:, group:, serviceAccount:, domain:, \
                          principal:// or principalSet://";
            return Err(is_not(text, advice));
        };
        if !is_well_formed(kind, value) {
            let advice = "one IAM member, such as group:developers@example.com; separate several \
                          with commas";
            return Err(is_not(text, advice));
        }
        Ok(Self(format!("{kind}:{value}")))
    }
}

fn known_kind(kind: &str) -> Option<&'static str> {
    BY_NAME.into_iter().chain(BY_URL).find(|known| known.eq_ignore_ascii_case(kind))
}

fn with_prefix(text: &str) -> String {
    match text {
        _ if !is_email(text) => "user:, group:, serviceAccount: or domain: before it".to_owned(),
        _ if text.ends_with(".gserviceaccount.com") => format!("serviceAccount:{text}"),
        _ => format!("user:{text} or group:{text}"),
    }
}

fn is_well_formed(kind: &str, value: &str) -> bool {
    match kind {
        "user" | "group" => is_email(value),
        "serviceAccount" => is_email(value) || is_kubernetes_account(value),
        "domain" => is_domain(value),
        "projectOwner" | "projectEditor" | "projectViewer" => is_project(&value.to_lowercase()),
        "deleted" => is_deleted(value),
        _ => is_principal(value),
    }
}

fn is_domain(text: &str) -> bool {
    text.contains('.') && text.to_ascii_lowercase().split('.').all(is_label)
}

/// Stricter than the mail standard: here `*`, `$` or a brace means a wildcard, or a template that
/// was never filled in. The rarer characters that are allowed occur in other providers' accounts.
fn is_email(text: &str) -> bool {
    let Some((local, domain)) = text.split_once('@') else { return false };
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_'+=&%#!".contains(c);
    local.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && local.split('.').all(|part| !part.is_empty() && part.chars().all(is_allowed))
        && is_domain(domain)
}

/// `PROJECT.svc.id.goog[NAMESPACE/NAME]`.
fn is_kubernetes_account(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let Some((pool, account)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) else {
        return false;
    };
    pool.ends_with(".id.goog")
        && pool.split(['.', ':']).all(is_label)
        && account.split(['/', '.']).all(is_label)
}

/// `user:ADDRESS?uid=NUMBER`, as Google lists it, or a principal.
fn is_deleted(text: &str) -> bool {
    match text.split_once(':') {
        Some(("principal", rest)) => is_principal(rest),
        Some(("user" | "group" | "serviceAccount", rest)) => {
            rest.rsplit_once("?uid=").is_some_and(|(address, uid)| {
                is_email(address) && !uid.is_empty() && uid.bytes().all(|c| c.is_ascii_digit())
            })
        }
        _ => false,
    }
}

/// A principal's subject may contain nearly anything. So this refuses only invisible characters, an
/// unfilled template, and a second member after a separator.
fn is_principal(text: &str) -> bool {
    let Some((host, path)) = text.strip_prefix("//").and_then(|rest| rest.split_once('/')) else {
        return false;
    };
    let is_member =
        |part: &str| part.split_once(':').is_some_and(|(kind, _)| known_kind(kind).is_some());
    host.split('.').all(is_label)
        && !path.is_empty()
        && !path.contains(is_invisible)
        && !path.contains("{{")
        && !path.split([';', ',', ' ']).skip(1).any(is_member)
}

impl Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

from_text!(Member);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_that_google_accepts_is_a_member() {
        for text in [
            "user:o'neil+ci@example.co.uk",
            "serviceAccount:1-compute@developer.gserviceaccount.com",
            "serviceAccount:shop.svc.id.goog[shop/web]",
            "user:ana%example.com@gtempaccount.com",
            "domain:Example.com",
            "deleted:group:dev@example.com?uid=123",
            "projectViewer:example.com:shop",
            "principal://iam.googleapis.com/locations/global/workforcePools/p/subject/repo:a/b c",
            "principalSet://goog/public:all",
        ] {
            assert_eq!(text.parse::<Member>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn nothing_else_is() {
        for text in [
            "user:ana@example.com;user:bo@example.com",
            "user:ana@example.com;",
            "user:ana@example.com.",
            "user:ana@example",
            "user:ana.@example.com",
            "user:*@example.com",
            "user:%LEAVER%@example.com",
            "principal://iam.googleapis.com/subject/{{leaver}}",
            "user:<ana@example.com>",
            "user:user:ana@example.com",
            "user:ana\u{200b}@example.com",
            "group:dev@example.com\"",
            "serviceAccount:robot",
            "domain:@example.com",
            "deleted:user:ana@example.com",
            "principal://iam.googleapis.com/a;principal://iam.googleapis.com/b",
            "principal://",
        ] {
            assert!(text.parse::<Member>().is_err(), "{text}");
        }
    }
}
