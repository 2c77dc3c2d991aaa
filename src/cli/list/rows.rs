//! Reading each entry directly, with its hosts and who is admitted.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use serde::de::IgnoredAny;

use super::entries::Entry;
use crate::google::api::Link;
use crate::google::api::compute::{BACKEND_SERVICES, BackendService, NEGS};
use crate::google::error::{self, Class};
use crate::inventory::reader::Reader;
use crate::inventory::routing::ANY_HOST;
use crate::kinds::backend::access::{self, Grant, Layer, Level, Roles};
use crate::kinds::backend::inherited::{self, Inherited};

pub type Hosts = HashMap<Link, BTreeSet<String>>;

pub struct Row {
    /// With its backend service as it was read directly.
    pub entry: Entry,
    /// `None`: it has no policy, or that could not be read.
    pub own: Option<(Layer, Roles)>,
    pub inherited: Rc<Inherited>,
    /// Why it may admit more than it shows.
    pub gap: Option<String>,
}

impl Row {
    /// `None`: unknown.
    pub fn grants(&self) -> Option<Vec<Grant<'_>>> {
        let Some((own, roles)) = &self.own else {
            return self
                .entry
                .backend
                .as_ref()
                .filter(|it| it.cannot_have_iap())
                .map(|_| Vec::new());
        };
        let mut grants = access::admitted([own], roles);
        grants.extend(access::admitted(&self.inherited.layers, &self.inherited.roles));
        Some(grants)
    }
}

/// `None`: the URL maps may not be read.
pub async fn hosts(reader: &Reader<'_>) -> error::Result<Option<Hosts>> {
    let maps = match reader.url_maps(&reader.place.project).await {
        Err(error) if error.class == Class::Denied => {
            reader.warn(format!("hosts are blank: {error}"));
            return Ok(None);
        }
        maps => maps?,
    };
    let mut hosts = Hosts::new();
    for (_, routing) in &maps.all {
        for (host, backend) in routing.pairs().filter(|(host, _)| *host != ANY_HOST) {
            hosts.entry(backend.clone()).or_default().insert(host.clone());
        }
    }
    Ok(Some(hosts))
}

/// `None`: a direct read shows that it has gone since it was listed.
pub async fn read(reader: &Reader<'_>, entry: &Entry) -> error::Result<Option<Row>> {
    let mut row = Row { entry: entry.clone(), own: None, inherited: Rc::default(), gap: None };
    let Some(listed) = &entry.backend else {
        for neg in &entry.negs {
            if reader.get::<IgnoredAny>(&NEGS, neg).await?.is_some() {
                return Ok(Some(row));
            }
        }
        return Ok(None);
    };
    let read = reader.get::<BackendService>(&BACKEND_SERVICES, &listed.self_link).await?;
    let Some(backend) = read else { return Ok(None) };
    row.entry.backend = Some(backend.clone());
    match read_policies(reader, &backend, &mut row).await {
        Err(error) if error.class.is_passing() => return Err(error),
        // A denial is the same for every row, but for the backend service that it names.
        Err(error) => match error.advice.as_ref().filter(|_| error.class == Class::Denied) {
            Some(advice) => row.gap = Some(format!("a policy cannot be read. {advice}")),
            None => row.gap = Some(error.to_string()),
        },
        Ok(()) => {}
    }
    Ok(Some(row))
}

async fn read_policies(
    reader: &Reader<'_>,
    backend: &BackendService,
    row: &mut Row,
) -> error::Result<()> {
    if backend.cannot_have_iap() {
        return Ok(());
    }
    let project = reader.iap_project().await?;
    let policy = Rc::new(reader.api().iap_policy(&project, backend).await?);
    let roles = inherited::roles_in(reader, &policy.bindings, Level::Backend).await?;
    row.own = Some((Layer { level: Level::Backend, holder: backend.to_string(), policy }, roles));
    row.inherited = inherited::read(reader, &project, backend.region()).await?;
    Ok(())
}
