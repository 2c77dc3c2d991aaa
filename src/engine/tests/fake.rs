//! A kind whose resource is one switch, with the Google that stores it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::Instant;

use crate::engine::run::{Answer, Writer};
use crate::google::api::operation::{Operation, Polled};
use crate::google::api::write::{ClusterUpdate, Write};
use crate::google::error::{ApiError, Class};
use crate::inventory::reader::Reader;
use crate::kinds::change::Diff;
use crate::kinds::claim::Resource;
use crate::kinds::decision::{Change, Decision};
use crate::kinds::kind::{Kind, Output};
use crate::kinds::permissions::Permissions;
use crate::reason::Reason;
use crate::values::scope::Place;

pub const NEVER: Duration = Duration::from_secs(1_000_000);
/// Of every read, so that no two in a row begin at the same instant.
const LATENCY: Duration = Duration::from_millis(10);

/// What becomes of a write.
#[derive(Clone, Copy)]
pub enum Fate {
    Stored,
    /// Accepted, and then taken back.
    Undone,
    StoredButReplyLost,
    Error(Class),
    /// Stored by an operation, which is not found at first.
    Operation {
        unknown_for: Duration,
        takes: Duration,
    },
}

/// Times count from `start`.
pub struct Google {
    pub start: Instant,
    pub is_there: fn(Duration) -> bool,
    /// How old the switch's state is in a read.
    pub lag: Duration,
    /// When the switch was set, and to what. It starts off.
    pub history: RefCell<Vec<(Duration, bool)>>,
    /// Of each write in turn. The last one stands for all the rest.
    pub fates: RefCell<VecDeque<Fate>>,
    pub writes: RefCell<Vec<Duration>>,
    pub requests: RefCell<Vec<Duration>>,
    pub listings: RefCell<Vec<Duration>>,
    /// When the latest operation is first found, and when it ends.
    pub operation: Cell<(Duration, Duration)>,
}

impl Default for Google {
    fn default() -> Self {
        Self {
            start: Instant::now(),
            is_there: |_| true,
            lag: Duration::ZERO,
            history: RefCell::default(),
            fates: RefCell::new([Fate::Stored].into()),
            writes: RefCell::default(),
            requests: RefCell::default(),
            listings: RefCell::default(),
            operation: Cell::default(),
        }
    }
}

impl Google {
    pub fn with(fates: &[Fate]) -> Self {
        Self { fates: RefCell::new(fates.iter().copied().collect()), ..Self::default() }
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn is_on_at(&self, time: Duration) -> bool {
        let history = self.history.borrow();
        history.iter().filter(|(at, _)| *at <= time).max().is_some_and(|(_, on)| *on)
    }

    async fn request(&self) {
        self.requests.borrow_mut().push(self.now());
        tokio::time::sleep(LATENCY).await;
    }

    async fn read(&self, look: &Reader<'_>) {
        look.api().take_turn().await;
        self.request().await;
    }

    fn next_fate(&self) -> Fate {
        let mut fates = self.fates.borrow_mut();
        if fates.len() == 1 { fates[0] } else { fates.pop_front().unwrap() }
    }
}

fn error(class: Class) -> ApiError {
    ApiError::new(class, "ask", format!("{class:?}"))
}

fn wanted(write: &Write) -> bool {
    matches!(write, Write::Cluster { update: ClusterUpdate::DnsAccess(true), .. })
}

impl Writer for Google {
    fn write<'a>(&'a self, write: &'a Write) -> Answer<'a, Option<Operation>> {
        let answer = async {
            self.request().await;
            let now = self.now();
            self.writes.borrow_mut().push(now);
            let store_at = |time| self.history.borrow_mut().push((time, wanted(write)));
            match self.next_fate() {
                Fate::Stored => store_at(now),
                Fate::Undone => {}
                Fate::StoredButReplyLost => {
                    store_at(now);
                    return Err(error(Class::Broken));
                }
                Fate::Error(class) => return Err(error(class)),
                Fate::Operation { unknown_for, takes } => {
                    store_at(now + takes);
                    self.operation.set((now + unknown_for, now + takes));
                    return Ok(Some(Operation::example()));
                }
            }
            Ok(None)
        };
        answer.boxed_local()
    }

    fn poll<'a>(&'a self, _: &'a Operation) -> Answer<'a, Polled> {
        let answer = async {
            self.request().await;
            let (found, end) = self.operation.get();
            match self.now() {
                now if now < found => Err(error(Class::NotFound)),
                now if now < end => Ok(Polled::Running),
                _ => Ok(Polled::Succeeded),
            }
        };
        answer.boxed_local()
    }
}

#[derive(Clone, Default)]
pub struct Switch {
    pub google: Rc<Google>,
    /// `None`: it only finds.
    pub wanted: Option<bool>,
    /// The second before which `locate` does not find it.
    pub found_at: u64,
    /// The second before which `verify` says "not yet".
    pub serves_at: u64,
    /// What each `verify` sends, unshared.
    pub checks: u32,
}

impl Kind for Switch {
    const OUTPUTS: &[Output<bool>] = &[];

    type State = bool;

    fn permissions(&self, _: &Place, _: &mut Permissions) {}

    async fn locate(&self, look: &Reader<'_>) -> Result<bool, Reason> {
        let list = self.google.read(look).map(|()| Ok(self.google.now()));
        let listed_at = *look.shared("listing", list).await?;
        self.google.listings.borrow_mut().push(listed_at);
        if !(self.google.is_there)(listed_at) || listed_at.as_secs() < self.found_at {
            return Err(Reason::absent("no switch"));
        }
        Ok(false)
    }

    async fn read(&self, look: &Reader<'_>, _: &bool) -> Result<bool, Reason> {
        let google = &self.google;
        let is_on = |()| Ok(google.is_on_at(google.now().saturating_sub(google.lag)));
        Ok(*look.shared("switch", google.read(look).map(is_on)).await?)
    }

    fn summary(&self, is_on: &bool, _: &[Diff]) -> String {
        is_on.to_string()
    }

    fn decide(&self, is_on: &bool, _: Option<&Write>) -> Result<Decision, Reason> {
        let change = self.wanted.filter(|on| on != is_on).map(|on| Change {
            diff: Diff { resource: "the switch".to_owned(), ..Diff::default() },
            write: Write::Cluster { cluster: Rc::default(), update: ClusterUpdate::DnsAccess(on) },
        });
        Ok(Decision::of_changes(Vec::from_iter(change), self.wanted == Some(false)))
    }

    fn shows(&self, is_on: &bool, write: &Write) -> bool {
        *is_on == wanted(write)
    }

    fn resources(&self, _: &bool) -> Vec<Resource> {
        vec![Resource { identity: "switch".to_owned(), name: "the switch".to_owned() }]
    }

    async fn verify(&self, look: &Reader<'_>, _: &mut bool) -> Result<(), Reason> {
        join_all((0..self.checks).map(|_| self.google.read(look))).await;
        if self.google.now().as_secs() < self.serves_at {
            return Err(Reason::not_yet("it does not serve"));
        }
        Ok(())
    }
}
