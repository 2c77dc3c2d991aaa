//! The messages between targets and a resource's worker. A target puts a `Request` with its `Wish`
//! in the resource's `Inbox`, and the worker sends back an `Answer`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::outcome::Ending;
use super::progress::{Phase, Row};
use super::run::Run;
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::kinds::change::Change;
use crate::kinds::demand::clash;
use crate::kinds::kind::{Kind, Reading, ResourceId, Wishes};
use crate::reason::Reason;

/// One target's wish for one resource.
pub struct Wish<K: Kind> {
    pub target: Rc<K>,
    pub row: Rc<Row>,
    pub id: ResourceId,
    pub resource: K::Resource,
}

/// A target asks for its wish to be fulfilled now.
pub struct Request<K: Kind> {
    pub wish: Rc<Wish<K>>,
    pub reader: Reader,
    /// Reads lag, so "already removed" is believed only from a read that began at this time or
    /// later.
    pub settled_from: Instant,
    pub reply: oneshot::Sender<Answer<K>>,
}

/// `Ok(None)` if the resource is as asked. Under `plan`, `Ok(Some(_))` is the change that is due.
pub type Verdict = Result<Option<Change>, Reason>;

/// What a worker tells a target.
pub struct Answer<K: Kind> {
    pub at: Instant,
    /// `None`: the resource could not be read.
    pub reading: Option<Rc<Reading<K>>>,
    pub result: Verdict,
    /// The other targets that may still change the resource. Filled only if this target's verdict
    /// depends on them, and the verdict is then provisional.
    pub unfinished: Vec<Rc<Row>>,
}

/// Every target of one kind.
pub type Targets<K> = RefCell<Vec<(Rc<K>, Rc<Row>)>>;

/// What is kept of one resource for the whole run, also while its worker is not running.
pub struct Inbox<K: Kind> {
    pub run: Rc<Run>,
    targets: Rc<Targets<K>>,
    /// The latest wish of each target that has selected the resource. They are in the order of the
    /// targets' ids, so that their order in the config decides nothing.
    pub wishes: RefCell<BTreeMap<String, Rc<Wish<K>>>>,
    /// The requests that the worker has not taken yet.
    pub requests: RefCell<Vec<Request<K>>>,
    pub has_a_worker: Cell<bool>,
    pub suspects: Suspects,
    /// When the last write to the resource ended, or its reply was lost.
    pub last_write: Cell<Option<Instant>>,
}

impl<K: Kind> Answer<K> {
    pub fn without_reading(reason: Reason) -> Self {
        Self { at: Instant::now(), reading: None, result: Err(reason), unfinished: Vec::new() }
    }
}

impl<K: Kind> Inbox<K> {
    pub fn new(run: &Rc<Run>, targets: &Rc<Targets<K>>) -> Rc<Self> {
        let (wishes, requests, has_a_worker, suspects, last_write) = Default::default();
        let (run, targets) = (run.clone(), targets.clone());
        Rc::new(Self { run, targets, wishes, requests, has_a_worker, suspects, last_write })
    }

    /// Notes a wish. If another target asks the opposite, both fail.
    pub fn accept(&self, wish: &Rc<Wish<K>>) {
        let (row, mut wishes) = (&wish.row, self.wishes.borrow_mut());
        row.finished_with.borrow_mut().remove(&wish.id.key);
        let is_new = wishes.insert(row.id.clone(), wish.clone()).is_none();
        let Some(resource) = wish.id.name.as_ref().filter(|_| is_new) else { return };
        let demand = row.demand.borrow();
        for other in wishes.values().map(|other| &other.row).filter(|it| !Rc::ptr_eq(it, row)) {
            let sides = [(&*other.id, &*other.demand.borrow()), (&*row.id, &*demand)];
            if let Some(reason) = clash(resource, sides) {
                self.run.progress.end(other, Ending::Failed(reason.clone()));
                self.run.progress.end(row, Ending::Failed(reason));
            }
        }
    }

    /// The targets that may turn out to mean this resource, but have not selected it.
    fn undecided(&self, resource: &K::Resource) -> Vec<(Rc<K>, Rc<Row>)> {
        let may_mean_it = |(target, row): &&(Rc<K>, Rc<Row>)| {
            matches!(row.phase.get(), Phase::Selecting | Phase::InDoubt)
                && target.may_select(&row.place, resource)
        };
        self.targets.borrow().iter().filter(may_mean_it).cloned().collect()
    }

    pub fn wishes(&self, resource: &K::Resource) -> Wishes<K> {
        let mut wishes = Wishes { in_force: Vec::new(), possible: Vec::new() };
        for Wish { target, row, .. } in self.wishes.borrow().values().map(Rc::as_ref) {
            let list = if row.has_failed() { &mut wishes.possible } else { &mut wishes.in_force };
            list.push(target.clone());
        }
        wishes.possible.extend(self.undecided(resource).into_iter().map(|(target, _)| target));
        wishes
    }

    /// Sends these verdicts, each with the targets that could still overturn it.
    pub fn answer(&self, verdicts: Vec<(Request<K>, Verdict)>, reading: Option<&Rc<Reading<K>>>) {
        let Some((first, _)) = verdicts.first() else { return };
        let is_an_error =
            |verdict: &Verdict| verdict.as_ref().is_err_and(|it| it.error().is_some());
        // A target that met an error may ask again. The others have finished with this resource.
        let key = &first.wish.id.key;
        for (request, _) in verdicts.iter().filter(|(_, verdict)| !is_an_error(verdict)) {
            self.run.progress.finish_with(&request.wish.row, key);
        }
        let mut unfinished = Vec::from_iter(self.wishes.borrow().values().map(|it| it.row.clone()));
        unfinished.extend(self.undecided(&first.wish.resource).into_iter().map(|(_, row)| row));
        unfinished.retain(|row| row.may_yet_change(key));

        for (Request { wish, reply, .. }, result) in verdicts {
            let depends = wish.target.depends_on_others() && !is_an_error(&result);
            let unfinished = if depends { unfinished.clone() } else { Vec::new() };
            let (at, reading) = (Instant::now(), reading.cloned());
            let _ = reply.send(Answer { at, reading, result, unfinished });
        }
    }
}
