//! `wait_for: certificate`. This file reads the certificates of each HTTPS proxy in front of a
//! backend service, and `judge` decides whether they cover its hosts.

pub mod judge;
mod plain;

use std::collections::BTreeMap;

use futures_util::future::{join_all, try_join_all};

use self::judge::{Offer, may_take_long};
use self::plain::Certificate;
use crate::google::api::Link;
use crate::google::api::compute::BackendService;
use crate::google::api::frontends::CERTIFICATES;
use crate::google::error::optional;
use crate::inventory::frontends::{Frontends, Path};
use crate::inventory::reader::Reader;
use crate::reason::{Reason, every};
use crate::values::text::list;

/// Fails unless every HTTPS proxy has a serving certificate for each host. Returns any warnings.
pub async fn require_serving(
    reader: &Reader,
    frontends: &Frontends,
    backend: &BackendService,
) -> Result<Vec<String>, Reason> {
    let mut secure = frontends.paths(backend);
    secure.retain(|path| path.proxy.is_https());
    if secure.is_empty() {
        let cause = format!("{backend} has no HTTPS front end yet");
        return Err(may_take_long(Reason::not_yet(cause)));
    }
    let verdicts =
        join_all(secure.iter().map(|path| of_proxy(reader, frontends, path, backend))).await;
    every(verdicts.iter().map(|verdict| verdict.clone().map(drop)))?;
    Ok(verdicts.into_iter().flatten().flatten().collect())
}

async fn of_proxy(
    reader: &Reader,
    frontends: &Frontends,
    Path { routing, proxy, rules }: &Path<'_>,
    backend: &BackendService,
) -> Result<Vec<String>, Reason> {
    let (name, map) = (proxy.self_link.name(), &proxy.certificate_map);
    if rules.is_empty() {
        let hosts = list(routing.hosts(&backend.self_link));
        let cause = format!("no forwarding rule leads to HTTPS proxy {name} yet, for {hosts}");
        return Err(may_take_long(Reason::not_yet(cause)));
    }
    let entries = match map.path() {
        "" => None,
        path => {
            let read = reader.api().map_entries(map);
            let entries = optional(reader.shared(|reads| &reads.map_entries, path, read).await)?;
            Some(entries.ok_or_else(|| not_there("certificate map", map))?)
        }
    };
    let mut offer = Offer {
        holder: match entries {
            Some(_) => format!("certificate map {}", map.name()),
            None => format!("proxy {name}"),
        },
        map: entries.as_deref().map(Vec::as_slice),
        certificates: BTreeMap::new(),
    };
    // A shared map can have hundreds, so only those for this backend service's hosts are read.
    let links: Vec<Link> = match offer.map {
        Some(_) => {
            let hosts = offer.hosts(routing, &backend.self_link);
            let entries = hosts.iter().filter_map(|host| offer.entry_for(host));
            entries.flat_map(|entry| entry.certificates.clone()).collect()
        }
        None => proxy.ssl_certificates.clone(),
    };
    let addresses: Vec<&str> = rules.iter().map(|rule| rule.address()).collect();
    let read = async |link: Link| {
        let certificate = if link.get(CERTIFICATES.name).is_some() {
            let listed = frontends.certificates.as_ref().and_then(|all| all.get(&link));
            listed.map(|listed| Certificate::of_compute(listed, &addresses))
        } else {
            let read = reader.api().manager_certificate(&link);
            let read = reader.shared(|reads| &reads.manager_certificate, link.path(), read).await;
            optional(read)?.map(|read| Certificate::of_manager(&link, &read, &addresses))
        };
        let certificate = certificate.ok_or_else(|| not_there("certificate", &link))?;
        Ok::<_, Reason>((link, certificate))
    };
    offer.certificates = try_join_all(links.into_iter().map(read)).await?.into_iter().collect();
    let hosts = offer.hosts(routing, &backend.self_link);
    offer.require_serving(&hosts, backend.iap_enabled(), reader.api().googles_time())
}

fn not_there(noun: &str, link: &Link) -> Reason {
    Reason::not_yet(format!("{noun} {} is not there yet", link.name()))
}
