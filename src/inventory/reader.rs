//! What the targets of one run share: the API, the pace, and what has been read or proven.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::routing::Routing;
use crate::google::api::cluster::Cluster;
use crate::google::api::frontends::{URL_MAPS, UrlMap};
use crate::google::api::iap::IapProject;
use crate::google::api::listing::{Collection, Gaps};
use crate::google::api::{Api, Link};
use crate::google::error::{Result, optional};
use crate::google::pace::Pace;
use crate::google::reads::{Caller, Reads, Slots};
use crate::values::scope::{Place, Scope};

pub struct Cloud {
    pub api: Api,
    waiting_api: Api,
    pub pace: Rc<Pace>,
    /// False for `plan` and `--timeout 0`, whose first look is their only one.
    pub waits: bool,
    /// Set in the Action's post step, whose clusters are where its main step found them.
    pub locations_are_known: Cell<bool>,
    /// Set if a target uses `self`.
    pub own_address: Cell<Option<Ipv4Addr>>,
    reads: Reads,
    /// What has been learnt for the whole run.
    pub slots: Slots,
    /// A cluster's identity → its `cluster-uid`.
    proven_uids: RefCell<HashMap<String, String>>,
}

/// One target's view of the cloud for one pass.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub cloud: &'a Rc<Cloud>,
    pub place: &'a Place,
    /// Whether an absence would end the target, so that it must be no slip.
    pub skips_missing: bool,
    /// It shares any read that began at this time or later.
    pub since: Instant,
    /// Whether it only repeats an earlier look, so that its requests keep to the budget.
    pub is_waiting: bool,
    /// Targets that wait in numbers take turns at the reads that they can do without.
    pub has_turn: bool,
    pub memory: &'a Memory,
}

/// What a target carries from one look to the next.
#[derive(Default)]
pub struct Memory {
    slots: Slots,
    /// Those that the engine has yet to log.
    pub warnings: RefCell<Vec<String>>,
}

#[derive(Default)]
pub struct UrlMaps {
    pub all: Vec<(UrlMap, Rc<Routing>)>,
    pub gaps: Gaps,
}

impl Memory {
    /// Its one value of this type.
    pub fn of<T: Default + 'static>(&self) -> Rc<T> {
        self.slots.get("")
    }
}

impl Cloud {
    pub fn new(api: Api, waits: bool) -> Rc<Self> {
        let pace = Rc::new(Pace::new(&api.http.timing));
        Rc::new(Self {
            waiting_api: api.at_pace(pace.clone()),
            pace,
            api,
            waits,
            locations_are_known: Cell::new(false),
            own_address: Cell::new(None),
            reads: Reads::default(),
            slots: Slots::default(),
            proven_uids: RefCell::default(),
        })
    }

    pub async fn place(&self, scope: &Scope) -> Result<Place> {
        if scope.project.is_some() {
            return Ok(scope.offline_place());
        }
        Ok(scope.place(&self.credentials_project().await?))
    }

    async fn credentials_project(&self) -> Result<Rc<String>> {
        let Api { credentials, http, .. } = &self.api;
        // The token is fetched alongside, to save a round trip.
        let read =
            async { tokio::join!(credentials.own_project(http), credentials.token(http, None)).0 };
        let caller = Caller { since: self.pace.round_start(), is_waiting: false };
        self.reads.get("own project", caller, |_| true, read).await
    }

    pub fn proven_uid(&self, cluster: &Cluster) -> Option<String> {
        self.proven_uids.borrow().get(&cluster.identity()).cloned()
    }

    pub fn prove_uid(&self, cluster: &Cluster, uid: &str) {
        self.proven_uids.borrow_mut().insert(cluster.identity(), uid.to_owned());
    }
}

impl<'a> Reader<'a> {
    /// A look that is no part of waiting, and shares this round's reads.
    pub fn new(cloud: &'a Rc<Cloud>, place: &'a Place, memory: &'a Memory) -> Self {
        let since = cloud.pace.round_start();
        Self {
            cloud,
            place,
            skips_missing: false,
            since,
            is_waiting: false,
            has_turn: true,
            memory,
        }
    }

    pub fn api(&self) -> &Api {
        if self.is_waiting { &self.cloud.waiting_api } else { &self.cloud.api }
    }

    /// Makes `read`, unless another target has made the read of this key and type recently enough.
    pub async fn shared<T: 'static>(
        &self,
        key: &str,
        read: impl Future<Output = Result<T>>,
    ) -> Result<Rc<T>> {
        self.kept_if(key, |_| false, read).await
    }

    /// As `shared`, but a value for which `lasts` holds serves for the whole run.
    pub async fn kept_if<T: 'static>(
        &self,
        key: &str,
        lasts: impl Fn(&T) -> bool,
        read: impl Future<Output = Result<T>>,
    ) -> Result<Rc<T>> {
        let caller = Caller { since: self.since, is_waiting: self.is_waiting };
        self.cloud.reads.get(key, caller, lasts, read).await
    }

    /// A direct read of one of Compute's resources. `None`: it is not there.
    pub async fn get<T: DeserializeOwned + 'static>(
        &self,
        collection: &Collection,
        link: &Link,
    ) -> Result<Option<Rc<T>>> {
        optional(self.shared(link.path(), self.api().get(collection, link)).await)
    }

    pub async fn url_maps(&self, project: &str) -> Result<Rc<UrlMaps>> {
        let read = async {
            let mut all = Vec::new();
            let keep = |map| {
                let routing = Rc::new(Routing::of(&map));
                all.push((map, routing));
            };
            let gaps = self.api().list(&URL_MAPS, project, keep).await?;
            Ok(UrlMaps { all, gaps })
        };
        self.shared(project, read).await
    }

    pub async fn iap_project(&self) -> Result<IapProject> {
        let id = self.place.project.clone();
        let (key, read) = (format!("number of {id}"), self.api().project_number(&id));
        let number = self.kept_if(&key, |_| true, read).await?;
        Ok(IapProject { number: number.to_string(), id })
    }

    /// The same look, content with any read of this round.
    pub fn of_round(&self) -> Self {
        Self { since: self.since.min(self.cloud.pace.round_start()), ..*self }
    }

    pub fn warn(&self, warning: String) {
        self.memory.warnings.borrow_mut().push(warning);
    }
}
