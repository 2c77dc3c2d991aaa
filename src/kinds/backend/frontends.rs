//! Reads the URL maps, proxies, forwarding rules and certificates in front of backend services.
//! Waiting targets share `list`, and each calls `confirm` before it succeeds.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::future::try_join_all;
use serde::de::DeserializeOwned;

use crate::google::api::Link;
use crate::google::api::compute::BackendService;
use crate::google::api::frontends::{
    CERTIFICATES, FORWARDING_RULES, HTTP_PROXIES, HTTPS_PROXIES, URL_MAPS,
};
use crate::google::api::listing::{Collection, Gaps};
use crate::google::error::Result;
use crate::inventory::frontends::Frontends;
use crate::inventory::reader::{Reader, Sort};
use crate::inventory::routing::Routing;

pub async fn list(reader: &Reader, with_certificates: bool) -> Result<Rc<Frontends>> {
    let read = async {
        let certificates = async {
            if with_certificates { all(reader, &CERTIFICATES).await.map(Some) } else { Ok(None) }
        };
        let (maps, http, https, rules, certificates) = tokio::try_join!(
            all::<Routing>(reader, &URL_MAPS),
            all(reader, &HTTP_PROXIES),
            all(reader, &HTTPS_PROXIES),
            all(reader, &FORWARDING_RULES),
            certificates
        )?;
        let (certificates, certificate_gaps) = certificates.unzip();
        let mut frontends = Frontends::new([http.0, https.0].concat(), rules.0, certificates);
        for routing in maps.0.into_iter().map(Rc::new) {
            routing.backends().for_each(|backend| frontends.add_map(backend, &routing));
            frontends.mirrors.extend(routing.mirrors.iter().cloned());
        }
        frontends.gaps = vec![maps.1, http.1, https.1, rules.1];
        frontends.gaps.extend(certificate_gaps);
        Ok(frontends)
    };
    let key = format!("{} {with_certificates}", reader.place.project);
    reader.shared(|reads| &reads.frontends, &key, read).await
}

async fn all<T: DeserializeOwned>(reader: &Reader, of: &Collection) -> Result<(Vec<T>, Gaps)> {
    let mut items = Vec::new();
    let gaps = reader.api().list(of, &reader.place.project, |item| items.push(item)).await?;
    Ok((items, gaps))
}

/// The part of `listed` that leads to these backend services, read directly.
pub async fn confirm(
    reader: &Reader,
    listed: &Frontends,
    backends: &[Rc<BackendService>],
) -> Result<Frontends> {
    let paths: Vec<_> = backends.iter().flat_map(|backend| listed.paths(backend)).collect();
    let maps = paths.iter().map(|path| &path.routing.map);
    let rules = backends.iter().flat_map(|backend| listed.all_rules(backend));
    let rules = rules.map(|rule| &rule.self_link);
    let (https, http): (Vec<_>, Vec<_>) =
        paths.iter().map(|path| path.proxy).partition(|proxy| proxy.is_https());
    let certificates = https.iter().flat_map(|proxy| &proxy.ssl_certificates);
    let certificates = certificates
        .filter(|link| listed.certificates.is_some() && link.get(CERTIFICATES.name).is_some());
    let [http, https] = [&http, &https].map(|all| all.iter().map(|proxy| &proxy.self_link));
    let (maps, http, https, rules, certificates) = tokio::try_join!(
        get_each(reader, |reads| &reads.routing, &URL_MAPS, maps),
        get_each(reader, |reads| &reads.proxy, &HTTP_PROXIES, http),
        get_each(reader, |reads| &reads.proxy, &HTTPS_PROXIES, https),
        get_each(reader, |reads| &reads.forwarding_rule, &FORWARDING_RULES, rules),
        get_each(reader, |reads| &reads.certificate, &CERTIFICATES, certificates)
    )?;
    let certificates = listed.certificates.is_some().then(|| owned(certificates));
    let mut frontends = Frontends::new(owned([http, https].concat()), owned(rules), certificates);
    for BackendService { self_link, .. } in backends.iter().map(Rc::as_ref) {
        let leading = maps.iter().filter(|routing| !routing.hosts(self_link).is_empty());
        leading.for_each(|routing| frontends.add_map(self_link, routing));
    }
    Ok(frontends)
}

/// Reads each link directly, and returns the resources that still exist.
async fn get_each<T: DeserializeOwned + 'static>(
    reader: &Reader,
    sort: Sort<T>,
    of: &Collection,
    links: impl Iterator<Item = &Link>,
) -> Result<Vec<Rc<T>>> {
    let links = BTreeSet::from_iter(links).into_iter();
    let read = try_join_all(links.map(|link| reader.get(sort, of, link))).await?;
    Ok(read.into_iter().flatten().collect())
}

fn owned<T: Clone>(shared: Vec<Rc<T>>) -> Vec<T> {
    shared.into_iter().map(Rc::unwrap_or_clone).collect()
}
