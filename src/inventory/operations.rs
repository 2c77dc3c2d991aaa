//! Waits for cluster operations that may be an earlier write of gke-latch's own.
//!
//! A killed run, or a write whose reply was lost, can leave an update running that the cluster does
//! not show yet. A decision made meanwhile could be wrong. So the operations that were running at
//! the first listing are *suspects*, and the worker waits for them to end. Later operations are
//! other jobs', and matter only if GKE refuses our write because of them.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use super::reader::Reader;
use crate::google::api::cluster::Cluster;
use crate::google::api::container::{ClusterOperation, Operations};
use crate::google::error::{ApiError, Class};
use crate::reason::Reason;

/// The `Date` header drops the fraction of its second.
const DATE_PRECISION: SignedDuration = SignedDuration::from_secs(1);

#[derive(Default)]
pub struct Suspects {
    first_listing: RefCell<Option<FirstListing>>,
    have_ended: Cell<bool>,
}

struct FirstListing {
    running: HashSet<String>,
    at: Option<Timestamp>,
}

impl Suspects {
    /// After a lost reply, whatever runs now may be our own write.
    pub fn start_over(&self) {
        self.first_listing.take();
        self.have_ended.set(false);
    }

    /// Makes the next read list the operations again. Listings lag, so the first may have missed an
    /// operation that had already started.
    pub fn check_again(&self) {
        self.have_ended.set(false);
    }

    fn running<'a>(&self, listing: &'a Operations) -> Vec<&'a ClusterOperation> {
        let running = || listing.of_cluster.iter().filter(|operation| operation.is_running());
        let mut first = self.first_listing.borrow_mut();
        let first = first.get_or_insert_with(|| FirstListing {
            running: running().map(|operation| operation.name.clone()).collect(),
            at: listing.listed_at,
        });
        let had_started = |operation: &&ClusterOperation| {
            let times = operation.started().zip(first.at);
            first.running.contains(&operation.name)
                || times.is_some_and(|(started, at)| started.duration_since(at) < DATE_PRECISION)
        };
        running().filter(had_started).collect()
    }
}

impl Reader {
    /// Reads the cluster after every suspect that `matters` has ended, and fails as busy until
    /// then. `matters` also gets the operation's age, by Google's clock.
    pub async fn settled_cluster(
        &self,
        found: &Cluster,
        suspects: &Suspects,
        matters: impl Fn(&ClusterOperation, SignedDuration) -> bool,
    ) -> Result<Rc<Cluster>, Reason> {
        if suspects.have_ended.get() {
            return self.reread_cluster(found).await;
        }
        let path = found.path();
        let read = async { Ok((self.api().operations(&path).await?, Instant::now())) };
        let read = self.shared(|reads| &reads.operations, &path.to_string(), read).await?;
        let (listing, received) = &*read;
        for operation in suspects.running(listing) {
            let times = listing.listed_at.zip(operation.started());
            let age = times.map(|(now, started)| now.duration_since(started));
            if matters(operation, age.unwrap_or_default()) {
                let ClusterOperation { name, operation_type, .. } = operation;
                let action = format!("get a settled view of cluster {}", found.name);
                let reason = format!("{name} ({operation_type}) is still running");
                return Err(ApiError::new(Class::Busy, action, reason).into());
            }
        }
        suspects.have_ended.set(true);
        self.since(*received).reread_cluster(found).await
    }
}
