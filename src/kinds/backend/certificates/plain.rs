//! One type for the certificates of Compute and of Certificate Manager, so that `judge` can treat
//! them alike. No I/O.

use jiff::Timestamp;
use serde_json::Value;

use crate::google::api::Link;
use crate::google::api::certificate_manager::ManagerCertificate;
use crate::google::api::frontends;
use crate::values::text::{join, list, visible};

const MAX_DETAIL_CHARS: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Issued,
    /// The certificate still serves, but only until it expires.
    RenewalFailed,
    Pending,
    /// Google will not try again.
    Dead,
}

pub struct Certificate {
    /// The hosts that the certificate is for. A self-managed one may list none, and is then assumed
    /// to cover every host.
    pub names: Vec<String>,
    pub stage: Stage,
    pub expires: Option<Timestamp>,
    /// For messages: the certificate's name, its state in Google's words, and what to do about it.
    pub state: String,
}

impl Certificate {
    /// `addresses` are those of its load balancer.
    pub fn of_compute(read: &frontends::Certificate, addresses: &[&str]) -> Self {
        let mut state = format!("certificate {}", read.self_link.name());
        let mut names = read.subject_alternative_names.clone();
        let mut stage = Stage::Issued;
        if let Some(managed) = &read.managed {
            names.extend(managed.domains.iter().cloned());
            stage = match managed.status.as_str() {
                "ACTIVE" => Stage::Issued,
                "RENEWAL_FAILED" => Stage::RenewalFailed,
                "PROVISIONING_FAILED_PERMANENTLY" => Stage::Dead,
                _ => Stage::Pending,
            };
            let domains = managed.domain_status.iter().map(|(domain, status)| match &**status {
                "FAILED_NOT_VISIBLE" => {
                    format!("{domain}: {status}, so DNS must give {}", list(addresses))
                }
                _ => format!("{domain}: {status}"),
            });
            let domains = if managed.domain_status.is_empty() {
                list(&managed.domains)
            } else {
                list(domains)
            };
            state += &format!(" is {} ({domains})", managed.status);
        }
        Self { names: folded(&names), stage, expires: read.expire_time.parse().ok(), state }
    }

    pub fn of_manager(link: &Link, read: &ManagerCertificate, addresses: &[&str]) -> Self {
        let (managed, expires) = (&read.managed, read.expire_time.parse().ok());
        let status = managed["state"].as_str().unwrap_or("SELF_MANAGED");
        let stage = match status {
            // A self-managed certificate always has an expiry, so an empty reply cannot pass for
            // one.
            _ if managed.is_null() && expires.is_some() => Stage::Issued,
            "ACTIVE" => Stage::Issued,
            // A certificate is also PROVISIONING during a renewal, while the old one serves.
            "PROVISIONING" if expires.is_some() => Stage::Issued,
            "FAILED" => Stage::Dead,
            _ => Stage::Pending,
        };
        let attempts = managed["authorizationAttemptInfo"].as_array().into_iter().flatten();
        let mut causes: Vec<String> = attempts.map(|it| describe_attempt(it, addresses)).collect();
        causes.extend(managed["provisioningIssue"]["reason"].as_str().map(str::to_owned));
        let causes = if causes.is_empty() { list(&read.san_dnsnames) } else { list(causes) };
        let state = format!("certificate {} is {status} ({causes})", link.name());
        Self { names: folded(&read.san_dnsnames), stage, expires, state }
    }

    pub fn covers(&self, host: &str) -> bool {
        self.names.iter().any(|name| takes(name, host))
            || self.names.is_empty() && self.stage == Stage::Issued
    }
}

/// Whether a certificate's `name` covers `host`. A wildcard spans exactly one label.
pub fn takes(name: &str, host: &str) -> bool {
    let parent = host.split_once('.').map(|(_, parent)| parent);
    name == host || name.strip_prefix("*.").is_some_and(|of| Some(of) == parent)
}

pub fn fold(name: &str) -> String {
    name.trim_end_matches('.').to_lowercase()
}

fn folded(names: &[String]) -> Vec<String> {
    names.iter().map(|name| fold(name)).collect()
}

fn describe_attempt(attempt: &Value, addresses: &[&str]) -> String {
    let text = |value: &Value| visible(value.as_str().unwrap_or_default(), MAX_DETAIL_CHARS);
    let words = [&attempt["state"], &attempt["failureReason"]].map(text);
    let (cname, ips) = (&attempt["troubleshooting"]["cname"], &attempt["troubleshooting"]["ips"]);
    let remedy = if cname["expectedData"].is_string() {
        let (name, data) = (text(&cname["name"]), text(&cname["expectedData"]));
        format!(", so create the CNAME {name} with {data}")
    } else if let Some(serving) = ips["serving"].as_array() {
        format!(", so DNS must give {} and nothing else", list(serving.iter().map(text)))
    } else if ips.is_object() {
        format!(", so DNS must give {} and nothing else", list(addresses))
    } else {
        String::new()
    };
    format!("{}: {}{remedy}", text(&attempt["domain"]), join(words, " ").trim_end())
}
