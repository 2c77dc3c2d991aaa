//! What the tasks of one run share: where writes go, and who may write to a resource now.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;

use super::progress::{Progress, Row};
use crate::google::api::write::Write;
use crate::google::api::{Api, operation};
use crate::google::error::ApiError;
use crate::inventory::reader::Cloud;
use crate::kinds::claim::Claims;

pub struct Run<'a> {
    pub cloud: &'a Rc<Cloud>,
    pub writer: &'a dyn Writer,
    pub progress: &'a Progress<'a>,
    /// How many targets have yet to end.
    pub open: Cell<usize>,
    pub claims: RefCell<Claims>,
    /// By the identity of a resource.
    pub locks: RefCell<HashMap<String, Arc<Mutex<LastWrite>>>>,
}

pub type Answer<'a, T> = LocalBoxFuture<'a, Result<T, ApiError>>;

/// Where writes go. Tests have their own, since a paused clock does not wait for a socket.
pub trait Writer {
    fn write<'a>(&'a self, write: &'a Write) -> Answer<'a, Option<operation::Operation>>;
    fn poll<'a>(&'a self, started: &'a operation::Operation) -> Answer<'a, operation::Polled>;
}

impl Writer for Api {
    fn write<'a>(&'a self, write: &'a Write) -> Answer<'a, Option<operation::Operation>> {
        Api::write(self, write).boxed_local()
    }

    fn poll<'a>(&'a self, started: &'a operation::Operation) -> Answer<'a, operation::Polled> {
        Api::poll(self, started).boxed_local()
    }
}

/// When this run last wrote to a resource.
pub type LastWrite = Option<Instant>;

/// The right to write to a resource. Only a target with a change to make takes one.
pub struct Lock {
    pub subject: String,
    pub last_write: OwnedMutexGuard<LastWrite>,
}

impl<'a> Run<'a> {
    pub fn new(cloud: &'a Rc<Cloud>, progress: &'a Progress<'a>) -> Self {
        let (open, claims, locks) = Default::default();
        Self { cloud, writer: &cloud.api, progress, open, claims, locks }
    }

    pub async fn lock(&self, subject: String, row: &Row<'_>) -> Lock {
        let mutex = self.locks.borrow_mut().entry(subject.clone()).or_default().clone();
        // For the message, should the run end meanwhile.
        let reason = "its change waits for another target's, to the same resource";
        let last_seen = row.last_seen.replace(Some(reason.to_owned()));
        let last_write = mutex.lock_owned().await;
        row.last_seen.replace(last_seen);
        Lock { subject, last_write }
    }
}
