//! One target's access to the cloud. A `Reader` knows the target's project and cluster, how fresh
//! its reads must be, and whether they count against the request budget for waiting. The engine
//! makes a new one for each pass.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::cloud::{Cloud, Reads};
use super::routing::{Routing, UrlMaps};
use crate::google::api::frontends::URL_MAPS;
use crate::google::api::iap::IapProject;
use crate::google::api::listing::Collection;
use crate::google::api::{Api, Link};
use crate::google::error::{Result, optional};
use crate::round::background::Background;
use crate::round::shared::{Freshness, Shared};
use crate::values::scope::Place;

/// How long a target that will check again waits for a read that it starts in the background.
const BRIEF_PATIENCE: Duration = Duration::from_millis(200);
/// The same wait in a run that checks only once. It is longer than a connection's timeout.
const FULL_PATIENCE: Duration = Duration::from_secs(7);

/// Picks one sort of read from `Reads`.
pub type Sort<T> = fn(&Reads) -> &Shared<T>;

#[derive(Clone)]
pub struct Reader {
    pub cloud: Rc<Cloud>,
    pub place: Rc<Place>,
    /// True under `if_missing: skip`. An absence then ends the target, so it needs more evidence.
    pub skips_missing: bool,
    /// The target uses another's read only if that began at this time or later.
    pub since: Instant,
    /// Whether the target is repeating a check. Its requests then keep to the budget.
    pub is_waiting: bool,
    /// True in the last check, if nothing was written since the target ended. A URL or a control
    /// plane that has answered is then not probed again.
    pub trusts_earlier_probes: bool,
    /// The warnings that the engine has yet to log.
    pub warnings: Rc<RefCell<Vec<String>>>,
}

impl Reader {
    pub fn api(&self) -> &Api {
        if self.is_waiting { &self.cloud.waiting_api } else { &self.cloud.api }
    }

    /// The same reader, for reads that begin at `since` or later.
    pub fn since(&self, since: Instant) -> Self {
        Self { since, ..self.clone() }
    }

    /// A copy of this reader that accepts any read of this round.
    pub fn of_round(&self) -> Self {
        self.since(self.since.min(self.cloud.rounds.began()))
    }

    /// The same reader, for requests that do or do not keep to the budget.
    pub fn waiting(&self, is_waiting: bool) -> Self {
        Self { is_waiting, ..self.clone() }
    }

    /// Makes `read`, unless another target has read this key recently enough.
    pub fn shared<T: 'static>(
        &self,
        sort: Sort<T>,
        key: &str,
        read: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<Rc<T>>> {
        let Self { cloud, since, is_waiting, .. } = self;
        let freshness =
            Freshness { round: cloud.rounds.number(), since: *since, is_waiting: *is_waiting };
        // Boxed, or every target would carry room for each read that it might make.
        Box::pin(sort(&cloud.reads).get(key, freshness, read))
    }

    /// Reads one Compute resource directly. Returns `None` if it does not exist.
    pub async fn get<T: DeserializeOwned + 'static>(
        &self,
        sort: Sort<T>,
        collection: &Collection,
        link: &Link,
    ) -> Result<Option<Rc<T>>> {
        optional(self.shared(sort, link.path(), self.api().get(collection, link)).await)
    }

    /// Runs `read` in the background, and returns its latest result if there is one yet.
    pub async fn in_background<T: Clone + 'static>(
        &self,
        job: &Background<T>,
        subject: &str,
        max_age: Duration,
        read: impl AsyncFnOnce(Reader) -> Result<T> + 'static,
    ) -> Option<Result<T>> {
        let reader = self.clone();
        let read = async move {
            if reader.api().has_a_budget() {
                reader.cloud.rounds.admit_background_read().await;
            }
            Box::pin(read(reader)).await
        };
        let patience = if self.cloud.waits { BRIEF_PATIENCE } else { FULL_PATIENCE };
        job.latest(subject, max_age, patience, read).await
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
        self.shared(|reads| &reads.url_maps, project, read).await
    }

    pub async fn iap_project(&self) -> Result<IapProject> {
        let id = self.place.project.clone();
        if let Some(number) = self.cloud.known.borrow().project_numbers.get(&id) {
            return Ok(IapProject { number: number.to_string(), id });
        }
        let read = self.api().project_number(&id);
        let number = self.shared(|reads| &reads.project_number, &id, read).await?;
        self.cloud.known.borrow_mut().project_numbers.insert(id.clone(), number.clone());
        Ok(IapProject { number: number.to_string(), id })
    }

    pub fn warn(&self, warning: String) {
        self.warnings.borrow_mut().push(warning);
    }
}
