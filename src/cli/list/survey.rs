//! `list` as a kind of target, so that it shares the engine's retries and limits. It selects every
//! app, and the workers read their policies. Nothing is written.
//!
//! Each result is noted as soon as it is read, so that a run which is cut short can still print
//! rows.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::entries::{self, Entry};
use super::rows::{Hosts, Row};
use crate::google::api::cluster::Cluster;
use crate::google::api::compute::BackendService;
use crate::google::error::{self, ApiError, Class};
use crate::inventory::gather::{self, SearchMemory};
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::inventory::routing::ANY_HOST;
use crate::inventory::search::{Search, Wanted};
use crate::kinds::backend::access::{Layer, Roles};
use crate::kinds::backend::inherited::{self, Inherited};
use crate::kinds::backend::policy;
use crate::kinds::change::Change;
use crate::kinds::kind::{Kind, Output, ResourceId, Selection, Wishes};
use crate::reason::Reason;

#[derive(Default)]
pub struct Survey(RefCell<Notes>);

#[derive(Default)]
struct Notes {
    /// `None` until the project's resources have been listed.
    project: Option<String>,
    entries: Vec<Entry>,
    clusters: Vec<Rc<Cluster>>,
    hosts: Option<Hosts>,
    /// By backend service id.
    policies: HashMap<String, error::Result<(Layer, Roles)>>,
    /// By region, or `global`.
    inherited: BTreeMap<String, error::Result<Rc<Inherited>>>,
}

pub struct Listing {
    pub project: String,
    pub rows: Vec<Row>,
    /// The project's clusters, if they had to be listed.
    pub clusters: Vec<Rc<Cluster>>,
    pub hosts: Option<Hosts>,
}

pub enum Resource {
    /// The URL maps, which tell each app's hosts.
    Hosts,
    Policy(Rc<BackendService>),
    /// The policies that are inherited by every backend service in this one's region.
    LevelsAbove(Rc<BackendService>),
}

pub fn search() -> Search {
    Search { wanted: Wanted::Rows, ..Search::default() }
}

impl Kind for Survey {
    type Found = ();
    type Resource = Resource;
    type Stored = ();
    type Memory = SearchMemory;

    const OUTPUTS: &[Output<()>] = &[];

    async fn select(
        &self,
        reader: &Reader,
        memory: &SearchMemory,
    ) -> Result<Selection<Self>, Reason> {
        let search = search();
        let inventory = gather::inventory(reader, &search, memory).await?;
        let unlisted = inventory.clusters_listed.clone().and_then(Result::err);
        if let Some(error) = inventory.denial.as_ref().or(unlisted.as_ref()) {
            reader.warn(format!("cannot tell which cluster some NEGs belong to: {error}"));
        }
        let entries = entries::entries(&inventory);
        // A row for a NEG that nothing uses can be confirmed only by listing the NEGs again.
        if entries.iter().all(|entry| entry.backend.is_some()) {
            memory.keep_listings(&inventory);
        }

        let (mut levels, mut policies) = (BTreeMap::new(), BTreeMap::new());
        let backends = entries.iter().filter_map(|entry| entry.backend.as_ref());
        for backend in backends.filter(|backend| !backend.cannot_have_iap()) {
            levels.insert(backend.scope(), Resource::LevelsAbove(backend.clone()));
            policies.insert(backend.id.as_str(), Resource::Policy(backend.clone()));
        }
        let resources = [("hosts", Resource::Hosts)].into_iter().chain(levels).chain(policies);
        let resources = resources.map(|(key, it)| (ResourceId::to_read(key), it)).collect();
        let mut notes = self.0.borrow_mut();
        notes.project = Some(reader.place.project.clone());
        notes.entries = entries;
        notes.clusters = inventory.evidence.clusters;
        let doubt = inventory.incomplete.map(Reason::from);
        Ok(Selection { found: (), resources, is_a_set: true, doubt })
    }

    async fn read(
        reader: &Reader,
        resource: &Resource,
        wishes: &Wishes<Self>,
        _: &Suspects,
    ) -> Result<(), Reason> {
        let Some(survey) = wishes.in_force.first() else { return Ok(()) };
        let error = match resource {
            Resource::Hosts => {
                let hosts = hosts(reader).await?;
                survey.0.borrow_mut().hosts = hosts;
                None
            }
            Resource::Policy(backend) => {
                let read = own_policy(reader, backend).await;
                survey.0.borrow_mut().policies.insert(backend.id.clone(), read.clone());
                read.err()
            }
            Resource::LevelsAbove(backend) => {
                let read = async {
                    inherited::read(reader, &reader.iap_project().await?, backend.region()).await
                };
                let read = read.await.map(Rc::new);
                survey.0.borrow_mut().inherited.insert(backend.scope().to_owned(), read.clone());
                read.err()
            }
        };
        // The engine retries a temporary error. Any other error is shown as a gap in the rows.
        let is_temporary = |it: &ApiError| it.class.is_passing() || it.class == Class::Propagating;
        error.filter(is_temporary).map_or(Ok(()), |error| Err(error.into()))
    }

    fn summary(&self, (): &(), _: &[Change]) -> String {
        String::new()
    }
}

impl Survey {
    /// Takes all that has been read so far. `None` if the project was never listed.
    pub fn listing(&self) -> Option<Listing> {
        let Notes { project, entries, clusters, hosts, policies, inherited } = self.0.take();
        let is_deleted = |entry: &Entry| {
            let policy = entry.backend.as_ref().and_then(|backend| policies.get(&backend.id));
            matches!(policy, Some(Err(ApiError { class: Class::Outdated, .. })))
        };
        let entries = entries.into_iter().filter(|entry| !is_deleted(entry));
        let row = |entry: Entry| {
            let mut row = Row { entry, own: None, inherited: Rc::default(), gap: None };
            let backend = row.entry.backend.clone().filter(|it| !it.cannot_have_iap());
            if let Some(backend) = backend {
                let (own, above) =
                    (noted(policies.get(&backend.id)), noted(inherited.get(backend.scope())));
                row.gap = own.clone().err().or(above.clone().err());
                row.own = own.ok().cloned();
                row.inherited = above.cloned().unwrap_or_default();
            }
            row
        };
        Some(Listing { project: project?, rows: entries.map(row).collect(), clusters, hosts })
    }
}

/// What was read, or why it is missing.
fn noted<T>(read: Option<&error::Result<T>>) -> Result<&T, Reason> {
    match read {
        Some(Ok(value)) => Ok(value),
        None => Err(Reason::not_yet("the run ended before every policy was read")),
        // Google's message names the backend service. It is left out so that all denials merge into
        // one.
        Some(Err(ApiError { class: Class::Denied, advice: Some(advice), .. })) => {
            Err(Reason::refused("a policy cannot be read").hint(advice))
        }
        Some(Err(error)) => Err(error.clone().into()),
    }
}

async fn own_policy(reader: &Reader, backend: &BackendService) -> error::Result<(Layer, Roles)> {
    policy::read_with_roles(reader, &reader.iap_project().await?, backend).await
}

/// The hosts of each backend service. `None` if reading the URL maps is denied.
async fn hosts(reader: &Reader) -> error::Result<Option<Hosts>> {
    let maps = match reader.url_maps(&reader.place.project).await {
        Err(error) if error.class == Class::Denied => {
            reader.warn(format!("hosts are blank: {error}"));
            return Ok(None);
        }
        maps => maps?,
    };
    let mut hosts = Hosts::new();
    for (_, routing) in &maps.all {
        for backend in routing.backends() {
            let named = routing.hosts(backend).into_iter().filter(|host| *host != ANY_HOST);
            hosts.entry(backend.clone()).or_default().extend(named.map(str::to_owned));
        }
    }
    Ok(Some(hosts))
}
