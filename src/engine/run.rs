//! What the targets and workers of one run share.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;

use super::progress::Progress;
use super::retry::Retries;
use crate::google::api::write::Write;
use crate::google::error::Result;
use crate::inventory::cloud::Cloud;

/// Called just before each write, which is not sent if this fails.
pub type BeforeWrite = Box<dyn Fn(&Write) -> Result<()>>;

/// The lock on writing to one cluster or network. Its value is when the last write there ended.
pub type Turn = OwnedMutexGuard<Option<Instant>>;

pub struct Run {
    pub cloud: Rc<Cloud>,
    pub progress: Rc<Progress>,
    pub(super) before_write: BeforeWrite,
    /// When the run last sent a write.
    pub(super) last_write: Cell<Option<Instant>>,
    /// By cluster or network. Google runs one write at a time on each, so their workers queue.
    queues: RefCell<HashMap<String, Arc<Mutex<Option<Instant>>>>>,
}

impl Run {
    pub fn new(cloud: &Rc<Cloud>, progress: &Rc<Progress>, before_write: BeforeWrite) -> Rc<Self> {
        let (cloud, progress) = (cloud.clone(), progress.clone());
        let (last_write, queues) = Default::default();
        Rc::new(Self { cloud, progress, before_write, last_write, queues })
    }

    pub(super) fn retries(&self) -> Retries {
        Retries::new(self.cloud.api.http.timing, self.cloud.waits)
    }

    pub(super) async fn turn_to_write(&self, cluster_or_network: &str) -> Turn {
        let queue = self.queues.borrow_mut().entry(cluster_or_network.into()).or_default().clone();
        queue.lock_owned().await
    }
}
