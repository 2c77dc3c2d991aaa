//! From a backend service to its address: URL map → proxy → forwarding rule.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use futures_util::future::try_join_all;
use serde::de::DeserializeOwned;

use crate::google::api::Link;
use crate::google::api::compute::BackendService;
use crate::google::api::frontends::{
    CERTIFICATES, Certificate, FORWARDING_RULES, ForwardingRule, HTTP_PROXIES, HTTPS_PROXIES,
    Proxy, URL_MAPS, UrlMap,
};
use crate::google::api::listing::{Collection, Gaps};
use crate::google::error::Result;
use crate::inventory::reader::Reader;
use crate::inventory::routing::{ANY_HOST, Routing};
use crate::reason::Reason;

#[derive(Default)]
pub struct Front {
    pub addresses: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
}

/// A project's front ends, each kept under what it leads to.
#[derive(Default)]
pub struct Frontends {
    maps: HashMap<Link, Vec<(Link, Rc<Routing>)>>,
    proxies: HashMap<Link, Vec<Proxy>>,
    rules: HashMap<Link, Vec<ForwardingRule>>,
    /// `None`: not waited for.
    pub certificates: Option<HashMap<Link, Certificate>>,
    gaps: Vec<Gaps>,
}

/// One way in, which has no rules while it is still being made.
pub struct Path<'a> {
    map: &'a Link,
    pub routing: &'a Routing,
    pub proxy: &'a Proxy,
    pub rules: &'a [ForwardingRule],
}

pub async fn list(reader: &Reader<'_>, with_certificates: bool) -> Result<Rc<Frontends>> {
    let read = async {
        let certificates = async {
            if with_certificates { all(reader, &CERTIFICATES).await.map(Some) } else { Ok(None) }
        };
        let (maps, http, https, rules, certificates) = tokio::try_join!(
            all(reader, &URL_MAPS),
            all(reader, &HTTP_PROXIES),
            all(reader, &HTTPS_PROXIES),
            all(reader, &FORWARDING_RULES),
            certificates
        )?;
        let (certificates, certificate_gaps) = certificates.unzip();
        let mut frontends =
            Frontends::new(maps.0, [http.0, https.0].concat(), rules.0, certificates);
        frontends.gaps = vec![maps.1, http.1, https.1, rules.1];
        frontends.gaps.extend(certificate_gaps);
        Ok(frontends)
    };
    reader.of_round().shared(&format!("{} {with_certificates}", reader.place.project), read).await
}

async fn all<T: DeserializeOwned>(reader: &Reader<'_>, of: &Collection) -> Result<(Vec<T>, Gaps)> {
    let mut items = Vec::new();
    let gaps = reader.api().list(of, &reader.place.project, |item| items.push(item)).await?;
    Ok((items, gaps))
}

/// Those of the resources that are still there.
async fn get_each<T: DeserializeOwned + Clone + 'static>(
    reader: &Reader<'_>,
    of: &Collection,
    links: impl Iterator<Item = &Link>,
) -> Result<Vec<T>> {
    let links = BTreeSet::from_iter(links).into_iter();
    let read = try_join_all(links.map(|link| reader.get::<T>(of, link))).await?;
    Ok(read.into_iter().flatten().map(Rc::unwrap_or_clone).collect())
}

impl Frontends {
    fn new(
        maps: Vec<UrlMap>,
        proxies: Vec<Proxy>,
        rules: Vec<ForwardingRule>,
        certificates: Option<Vec<Certificate>>,
    ) -> Self {
        let mut frontends = Self::default();
        for map in maps {
            let routing = Rc::new(Routing::of(&map));
            for backend in routing.backends() {
                let leading = frontends.maps.entry(backend.clone()).or_default();
                leading.push((map.self_link.clone(), routing.clone()));
            }
        }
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

    fn rules_to(&self, link: &Link) -> &[ForwardingRule] {
        self.rules.get(link).map_or(&[], Vec::as_slice)
    }

    pub fn paths(&self, backend: &BackendService) -> Vec<Path<'_>> {
        let mut paths = Vec::new();
        for (map, routing) in self.maps.get(&backend.self_link).into_iter().flatten() {
            for proxy in self.proxies.get(map).into_iter().flatten() {
                paths.push(Path { map, routing, proxy, rules: self.rules_to(&proxy.self_link) });
            }
        }
        paths
    }

    /// A passthrough load balancer's rules lead to the backend service itself.
    fn all_rules(&self, backend: &BackendService) -> Vec<&ForwardingRule> {
        let proxied = self.paths(backend).into_iter().flat_map(|path| path.rules);
        proxied.chain(self.rules_to(&backend.self_link)).collect()
    }

    /// The part that leads to these backend services, read directly.
    pub async fn confirm(
        &self,
        reader: &Reader<'_>,
        backends: &[Rc<BackendService>],
    ) -> Result<Self> {
        let paths: Vec<_> = backends.iter().flat_map(|backend| self.paths(backend)).collect();
        let rules = backends.iter().flat_map(|backend| self.all_rules(backend));
        let proxies = |is_https: bool| {
            let proxies = paths.iter().map(|path| path.proxy);
            proxies.filter(move |proxy| proxy.is_https() == is_https)
        };
        let certificates = proxies(true).flat_map(|proxy| &proxy.ssl_certificates);
        let certificates = certificates
            .filter(|link| self.certificates.is_some() && link.get(CERTIFICATES.name).is_some());
        let (maps, http, https, rules, certificates) = tokio::try_join!(
            get_each(reader, &URL_MAPS, paths.iter().map(|path| path.map)),
            get_each(reader, &HTTP_PROXIES, proxies(false).map(|proxy| &proxy.self_link)),
            get_each(reader, &HTTPS_PROXIES, proxies(true).map(|proxy| &proxy.self_link)),
            get_each(reader, &FORWARDING_RULES, rules.map(|rule| &rule.self_link)),
            get_each(reader, &CERTIFICATES, certificates)
        )?;
        let certificates = self.certificates.is_some().then_some(certificates);
        Ok(Self::new(maps, [http, https].concat(), rules, certificates))
    }

    /// Whether the backend service can be reached. `front` gets all that leads to it. No I/O.
    pub fn judge(
        &self,
        backend: &BackendService,
        front: &mut Front,
    ) -> std::result::Result<(), Reason> {
        self.gaps.iter().try_for_each(|gaps| gaps.require_none_in(Some(backend.scope())))?;
        let rules = self.all_rules(backend);
        if rules.is_empty() {
            let cause = match self.maps.get(&backend.self_link).and_then(|maps| maps.first()) {
                Some((map, _)) => format!("no forwarding rule leads to URL map {}", map.name()),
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
