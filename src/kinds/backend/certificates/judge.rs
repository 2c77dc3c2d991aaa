//! Decides whether each of a backend service's hosts has a certificate that serves, from what
//! `mod.rs` has read. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::plain::{Certificate, Stage, fold, takes};
use crate::google::api::Link;
use crate::google::api::certificate_manager::MapEntry;
use crate::inventory::routing::{ANY_HOST, Routing};
use crate::reason::{Reason, every};
use crate::values::text::join;

const PATIENCE: &str =
    "a certificate can take an hour, so raise the deadline with `timeout` or LATCH_TIMEOUT";

/// Adds to a "not yet" how long a certificate can take.
pub fn may_take_long(reason: Reason) -> Reason {
    reason.explained([PATIENCE.to_owned()])
}

/// What one HTTPS proxy can present.
pub struct Offer<'a> {
    /// The proxy or its certificate map, for messages.
    pub holder: String,
    /// The entries of the proxy's certificate map, if it has one. They pick each host's
    /// certificate.
    pub map: Option<&'a [MapEntry]>,
    pub certificates: BTreeMap<Link, Certificate>,
}

impl Offer<'_> {
    /// The hosts that need a certificate. A wildcard in a host rule is replaced by the
    /// certificates' names that fall under it, if there are any.
    pub fn hosts(&self, routing: &Routing, backend: &Link) -> BTreeSet<String> {
        let mut hosts: BTreeSet<String> = match self.map {
            Some(entries) => {
                entries.iter().filter_map(|it| it.hostname.as_deref()).map(fold).collect()
            }
            None => self.certificates.values().flat_map(|it| it.names.clone()).collect(),
        };
        hosts.retain(|name| routing.leads(name, backend));
        let mut rules = routing.hosts(backend);
        let has_others = rules.len() > 1;
        rules.retain(|rule| match rule.strip_prefix('*') {
            _ if *rule == ANY_HOST && has_others => false,
            Some(end) => !hosts.iter().any(|name| name.ends_with(end)),
            None => true,
        });
        hosts.extend(rules.into_iter().map(str::to_owned));
        hosts
    }

    /// The map's entry for a host. An exact name wins, then a wildcard, then the primary entry.
    pub fn entry_for(&self, host: &str) -> Option<&MapEntry> {
        let rank = |entry: &MapEntry| match entry.hostname.as_deref().map(fold) {
            Some(name) if name == host => Some(0),
            Some(name) => takes(&name, host).then_some(1),
            None => Some(2),
        };
        let ranked = self.map?.iter().filter_map(|entry| Some((rank(entry)?, entry)));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
    }

    /// Fails unless each host has a certificate that serves. Returns any warnings.
    pub fn require_serving(
        &self,
        hosts: &BTreeSet<String>,
        has_iap: bool,
        now: Timestamp,
    ) -> Result<Vec<String>, Reason> {
        let (mut warnings, mut reasons) = (Vec::new(), BTreeMap::new());
        for host in hosts {
            match self.serving(host, has_iap, now) {
                Ok(found) if found.stage == Stage::RenewalFailed => {
                    warnings.push(format!("{}; it serves only until it expires", found.state));
                }
                Ok(_) => {}
                // Several hosts may wait for one certificate.
                Err(reason) => drop(reasons.insert(reason.to_string(), reason)),
            }
        }
        let is_coming = |it: &Certificate| {
            it.stage == Stage::Pending && hosts.iter().any(|host| it.covers(host))
        };
        match every(reasons.into_values().map(Err)) {
            Err(reason) if self.certificates.values().any(is_coming) => Err(may_take_long(reason)),
            result => result.map(|()| warnings),
        }
    }

    fn serving(&self, host: &str, has_iap: bool, now: Timestamp) -> Result<&Certificate, Reason> {
        let (holder, entry) = (&self.holder, self.entry_for(host));
        if entry.is_some_and(|entry| entry.hostname.is_none()) && has_iap {
            return Err(Reason::refused(format!(
                "only the primary entry of {holder} takes {host}, and IAP refuses those requests"
            ))
            .hint("Add an entry with that hostname"));
        }
        let is_offered = |link: &Link| {
            self.map.is_none() || entry.is_some_and(|it| it.certificates.contains(link))
        };
        let offered =
            self.certificates.iter().filter(|(link, _)| is_offered(link)).map(|(_, it)| it);
        // With no host of its own, a backend service gets whatever the primary entry has.
        let takes_any = host == ANY_HOST && entry.is_some();
        let mut covering: Vec<&Certificate> =
            offered.filter(|it| takes_any || it.covers(host)).collect();
        covering.sort_by_key(|it| it.stage != Stage::Issued);
        let has_expired = |it: &Certificate| it.expires.is_some_and(|expires| expires <= now);
        let serves = |it: &&&Certificate| {
            matches!(it.stage, Stage::Issued | Stage::RenewalFailed) && !has_expired(it)
        };
        let describe = |it: &&Certificate| match it.expires.filter(|_| has_expired(it)) {
            Some(expired) => format!("{}, which expired at {expired}", it.state),
            None => it.state.clone(),
        };
        match (covering.iter().find(serves), entry.filter(|entry| entry.state != "ACTIVE")) {
            (Some(found), None) => Ok(found),
            (Some(_), Some(entry)) => Err(Reason::not_yet(format!(
                "the certificate map's entry for {host} is {}",
                entry.state
            ))),
            _ if covering.is_empty() => Err(Reason::not_yet(format!(
                "{holder} has no certificate for {host} yet: none has that name"
            ))),
            _ if covering.iter().all(|it| it.stage == Stage::Dead) => {
                let states = join(covering.iter().map(describe), "; ");
                Err(Reason::refused(states).hint("Fix the cause, then make a new certificate"))
            }
            _ => Err(Reason::not_yet(join(covering.iter().map(describe), "; "))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    const BACKEND: &str = "projects/p/global/backendServices/web";
    const OWN: &str = "";
    const DEAD: &str = "PROVISIONING_FAILED_PERMANENTLY";

    /// The map sends `hosts` to the backend service, and `other.a.com` elsewhere. Each certificate
    /// is its status and its names.
    fn verdict(hosts: &[&str], certificates: &[(&str, &[&str])]) -> &'static str {
        let map = json!({
            "hostRules": [
                {"hosts": hosts, "pathMatcher": "ours"},
                {"hosts": ["other.a.com"], "pathMatcher": "theirs"},
            ],
            "pathMatchers": [{"name": "ours", "defaultService": BACKEND}],
        });
        let mut all = BTreeMap::new();
        for (index, (status, names)) in certificates.iter().enumerate() {
            let link = Link::from(format!("projects/p/global/sslCertificates/c{index}"));
            let certificate: Value = match *status {
                OWN => json!({"subjectAlternativeNames": names}),
                _ => json!({"managed": {"status": status, "domains": names}}),
            };
            all.insert(link, Certificate::of_compute(&from_value(certificate).unwrap(), &[]));
        }
        let offer = Offer { holder: "proxy".into(), map: None, certificates: all };
        let routing = Routing::of(&from_value(map).unwrap());
        let hosts = offer.hosts(&routing, &BACKEND.to_owned().into());
        match offer.require_serving(&hosts, true, Timestamp::UNIX_EPOCH) {
            Ok(warnings) if warnings.is_empty() => "done",
            Ok(_) => "warn",
            Err(reason) if matches!(reason.sort, crate::reason::Sort::NotYet) => "wait",
            Err(_) => "fail",
        }
    }

    #[test]
    fn each_host_needs_its_own_and_no_other() {
        type Row<'a> = (&'a [&'a str], &'a [(&'a str, &'a [&'a str])], &'a str);
        let (web, other): (&[&str], &[&str]) = (&["web.a.com"], &["other.a.com"]);
        let both: &[&str] = &["web.a.com", "api.a.com"];
        let table: [Row; 22] = [
            (web, &[], "wait"),
            (web, &[("ACTIVE", &["WEB.a.com."])], "done"),
            (web, &[("PROVISIONING_FAILED", web)], "wait"),
            (web, &[("RENEWAL_FAILED", web)], "warn"),
            (web, &[(DEAD, web)], "fail"),
            (web, &[("ACTIVE", other)], "wait"),
            (web, &[("ACTIVE", web), (DEAD, other)], "done"),
            (web, &[("ACTIVE", web), ("PROVISIONING", other)], "done"),
            (web, &[("ACTIVE", web), ("PROVISIONING", web)], "done"),
            (web, &[(DEAD, web), ("PROVISIONING", web)], "wait"),
            (web, &[(DEAD, web), ("ACTIVE", web)], "done"),
            (both, &[(DEAD, both), ("ACTIVE", web)], "fail"),
            (both, &[("ACTIVE", web)], "wait"),
            (both, &[(OWN, &["*.a.com"])], "done"),
            (&["deep.web.a.com"], &[(OWN, &["*.a.com"])], "wait"),
            (web, &[(OWN, &[])], "done"),
            (&["*"], &[], "wait"),
            (&["web.a.com", "*.b.com"], &[("ACTIVE", web)], "wait"),
            (&["*"], &[(OWN, &[])], "done"),
            (&["*"], &[("ACTIVE", other)], "wait"),
            (&["*.a.com"], &[("PROVISIONING", web)], "wait"),
            (&["*.a.com"], &[("ACTIVE", web), (DEAD, other)], "done"),
        ];
        for (hosts, certificates, expected) in table {
            assert_eq!(verdict(hosts, certificates), expected, "{hosts:?} {certificates:?}");
        }
    }
}
