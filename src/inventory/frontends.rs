//! Follows a backend service to its addresses: URL map → proxy → forwarding rule. No I/O:
//! `kinds/backend/frontends.rs` makes the reads.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::routing::{ANY_HOST, Routing};
use crate::google::api::Link;
use crate::google::api::compute::BackendService;
use crate::google::api::frontends::{Certificate, ForwardingRule, Proxy};
use crate::google::api::listing::Gaps;
use crate::reason::Reason;

/// What was found in front of a target's backend services.
#[derive(Default)]
pub struct Front {
    pub addresses: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
}

/// A project's front ends, each kept under what it leads to.
#[derive(Default)]
pub struct Frontends {
    maps: HashMap<Link, Vec<Rc<Routing>>>,
    proxies: HashMap<Link, Vec<Proxy>>,
    rules: BTreeMap<Link, Vec<ForwardingRule>>,
    /// `None` unless the target waits for `certificate`.
    pub certificates: Option<HashMap<Link, Certificate>>,
    pub gaps: Vec<Gaps>,
    /// The backend services to which a URL map sends copies of requests.
    pub mirrors: BTreeSet<Link>,
}

/// One route to a backend service. It has no `rules` while GKE is still building it.
pub struct Path<'a> {
    pub routing: &'a Routing,
    pub proxy: &'a Proxy,
    pub rules: &'a [ForwardingRule],
}

impl Frontends {
    /// The URL maps are added with `add_map`.
    pub fn new(
        proxies: Vec<Proxy>,
        rules: Vec<ForwardingRule>,
        certificates: Option<Vec<Certificate>>,
    ) -> Self {
        let mut frontends = Self::default();
        for proxy in proxies {
            frontends.proxies.entry(proxy.url_map.clone()).or_default().push(proxy);
        }
        for rule in rules.into_iter().filter(|rule| !rule.address().is_empty()) {
            frontends.rules.entry(rule.leads_to().clone()).or_default().push(rule);
        }
        let by_link = |certificate: Certificate| (certificate.self_link.clone(), certificate);
        frontends.certificates = certificates.map(|all| all.into_iter().map(by_link).collect());
        frontends
    }

    pub fn add_map(&mut self, backend: &Link, routing: &Rc<Routing>) {
        self.maps.entry(backend.clone()).or_default().push(routing.clone());
    }

    pub fn maps(&self) -> impl Iterator<Item = &Rc<Routing>> {
        self.maps.values().flatten()
    }

    pub fn proxies(&self) -> impl Iterator<Item = &Proxy> {
        self.proxies.values().flatten()
    }

    pub fn rules(&self) -> impl Iterator<Item = &ForwardingRule> {
        self.rules.values().flatten()
    }

    fn rules_to(&self, link: &Link) -> &[ForwardingRule] {
        self.rules.get(link).map_or(&[], Vec::as_slice)
    }

    pub fn paths(&self, backend: &BackendService) -> Vec<Path<'_>> {
        let mut paths = Vec::new();
        for routing in self.maps.get(&backend.self_link).into_iter().flatten() {
            for proxy in self.proxies.get(&routing.map).into_iter().flatten() {
                paths.push(Path { routing, proxy, rules: self.rules_to(&proxy.self_link) });
            }
        }
        paths
    }

    /// A passthrough load balancer's rules lead to the backend service itself.
    pub fn all_rules(&self, backend: &BackendService) -> Vec<&ForwardingRule> {
        let proxied = self.paths(backend).into_iter().flat_map(|path| path.rules);
        proxied.chain(self.rules_to(&backend.self_link)).collect()
    }

    /// Fails unless a forwarding rule leads to the backend service. Adds its addresses and hosts to
    /// `front`.
    pub fn judge(&self, backend: &BackendService, front: &mut Front) -> Result<(), Reason> {
        self.gaps.iter().try_for_each(|gaps| gaps.require_none_in(Some(backend.scope())))?;
        let rules = self.all_rules(backend);
        if rules.is_empty() {
            let cause = match self.maps.get(&backend.self_link).and_then(|maps| maps.first()) {
                Some(first) => format!("no forwarding rule leads to URL map {}", first.map.name()),
                None if self.mirrors.contains(&backend.self_link) => {
                    "it only receives mirrored requests".to_owned()
                }
                None => "no URL map of its project names it".to_owned(),
            };
            return Err(Reason::not_yet(format!("{backend} has no address yet: {cause}")));
        }
        front.addresses.extend(rules.iter().map(|rule| rule.address().to_owned()));
        for path in self.paths(backend).iter().filter(|path| !path.rules.is_empty()) {
            let hosts = path.routing.hosts(&backend.self_link).into_iter();
            front.hosts.extend(hosts.filter(|host| *host != ANY_HOST).map(str::to_owned));
        }
        Ok(())
    }
}
