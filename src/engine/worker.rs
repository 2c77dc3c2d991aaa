//! The worker of one resource. It reads, decides, writes, follows the operation and reads back, for
//! all the targets that have selected the resource. No other code sends a write.
//!
//! `Step` lists its states. A worker runs only while it has a request to answer. It retries rate
//! limits, conflicts and lost replies by itself. Any other error goes back to its targets, which
//! decide whether to ask again.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};

use super::inbox::{Answer, Inbox, Request, Targets, Wish};
use super::progress::Row;
use super::record::MAX_WRITES;
use super::retry::Retries;
use super::run::{Run, Turn};
use crate::google::api::operation::{Operation, Polled};
use crate::google::api::write::Write;
use crate::google::error::{ApiError, Class};
use crate::google::timing::Pauses;
use crate::inventory::reader::Reader;
use crate::kinds::change::Change;
use crate::kinds::kind::{Decision, Kind, Reading, Wishes};
use crate::reason::Reason;

/// A direct read may show the resource as it was this long ago.
const READ_LAG: Duration = Duration::from_secs(2);
/// The pause between read-backs, while they may be too early to show the write.
const LAG_PAUSE: Duration = Duration::from_millis(250);
/// The worker retries this many conflicts or broken requests. It hands the next to its targets.
const MAX_SETBACKS: u32 = 3;
/// An operation that takes this long counts as a wait, and so causes the last check.
const LONG_OPERATION: Duration = Duration::from_secs(1);
/// The server that is polled may not know a new operation for this long. After that, the write
/// counts as one whose reply was lost.
const MAX_UNKNOWN: Duration = Duration::from_secs(30);

/// The targets of one kind, and the inbox of each resource that they have selected.
pub struct Workers<K: Kind> {
    pub targets: Rc<Targets<K>>,
    inboxes: RefCell<HashMap<String, Rc<Inbox<K>>>>,
}

/// What a worker does next.
enum Step<K: Kind> {
    /// Reads the resource, by a request that begins at this time or later.
    Read(Instant),
    /// Answers each request that needs no write, and merges the others into one.
    Decide(K::Stored),
    /// Waits until no other worker is writing to the same cluster or network, then reads again.
    Queue(String),
    /// Sends the write. Success leads to the read-back, and so does a lost reply.
    Write(Batch),
    /// Polls the write's operation until it ends.
    Follow(Batch, Operation),
    /// Every request has been answered.
    Idle,
}

/// A write, and the targets whose wishes it fulfils, each with its own change.
struct Batch {
    write: Write,
    changes: Vec<(Rc<Row>, Change)>,
}

/// A worker lives from the first request in its inbox until it has answered the last.
struct Worker<K: Kind> {
    inbox: Rc<Inbox<K>>,
    key: String,
    /// The requests that the worker has taken from the inbox and not answered yet.
    open: Vec<Request<K>>,
    /// The latest read began at this time or later.
    since: Instant,
    reading: Option<Rc<Reading<K>>>,
    /// A write that may have been made, and that no read has shown yet.
    unconfirmed: Option<Batch>,
    /// The lock on the cluster or network. It is held until the read-back, or another worker's
    /// write could be mistaken for a side effect of this one.
    turn: Option<Turn>,
    /// Set once a merged write has failed, or could not be put together. Each wish is then written
    /// alone, so that one target's typo blocks no other.
    writes_alone: bool,
    /// The conflicts and lost replies that the worker has retried by itself.
    setbacks: Vec<ApiError>,
    retries: Retries,
    pauses: Pauses,
}

impl<K: Kind> Default for Workers<K> {
    fn default() -> Self {
        Self { targets: Rc::default(), inboxes: RefCell::default() }
    }
}

impl<K: Kind> Workers<K> {
    /// Puts a request in the resource's inbox at once. The worker starts only when the answer is
    /// awaited, so a target can hand in all its wishes and still limit how many workers run.
    pub fn ask(
        &self,
        run: &Rc<Run>,
        wish: &Rc<Wish<K>>,
        reader: Reader,
        pass_began: Instant,
    ) -> impl Future<Output = Answer<K>> + use<K> {
        let (key, mut inboxes) = (wish.id.key.clone(), self.inboxes.borrow_mut());
        let inbox = inboxes.entry(key.clone()).or_insert_with(|| Inbox::new(run, &self.targets));
        let inbox = inbox.clone();
        inbox.accept(wish);
        let (reply, answer) = oneshot::channel();
        let settled_from = pass_began + READ_LAG;
        let request = Request { wish: wish.clone(), reader, settled_from, reply };
        inbox.requests.borrow_mut().push(request);
        async move {
            if !inbox.has_a_worker.get() {
                inbox.has_a_worker.set(true);
                tokio::task::spawn_local(Worker::new(inbox, key).work());
            }
            let stopped = |_| Answer::without_reading(Reason::refused("its worker has stopped"));
            answer.await.unwrap_or_else(stopped)
        }
    }
}

impl<K: Kind> Worker<K> {
    fn new(inbox: Rc<Inbox<K>>, key: String) -> Self {
        let cloud = &inbox.run.cloud;
        Self {
            key,
            open: Vec::new(),
            since: cloud.rounds.began(),
            reading: None,
            unconfirmed: None,
            turn: None,
            writes_alone: false,
            setbacks: Vec::new(),
            retries: inbox.run.retries(),
            pauses: cloud.api.http.timing.pauses(),
            inbox,
        }
    }

    async fn work(mut self) {
        let mut step = Step::Idle;
        loop {
            step = match step {
                Step::Read(since) => Box::pin(self.read(since)).await,
                Step::Decide(stored) => self.decide(stored),
                Step::Queue(part_of) => self.queue(&part_of).await,
                Step::Write(batch) => Box::pin(self.write(batch)).await,
                Step::Follow(batch, operation) => Box::pin(self.follow(batch, operation)).await,
                Step::Idle => match self.inbox.requests.borrow().first() {
                    Some(request) => Step::Read(request.reader.since),
                    None => return self.inbox.has_a_worker.set(false),
                },
            };
        }
    }

    async fn read(&mut self, mut since: Instant) -> Step<K> {
        if since > Instant::now() {
            sleep_until(since).await;
        }
        self.open.append(&mut self.inbox.requests.borrow_mut());
        self.open.sort_by(|a, b| a.wish.row.id.cmp(&b.wish.row.id));
        for Request { reader, settled_from, .. } in &self.open {
            since = since.max(reader.since);
            if *settled_from <= Instant::now() {
                since = since.max(*settled_from);
            }
        }
        self.since = since.max(self.inbox.last_write.get().unwrap_or(since));
        let Some(Request { wish, reader, .. }) = self.open.first() else { return self.rest() };

        let is_first = self.reading.is_none();
        let is_waiting = is_first && self.open.iter().all(|request| request.reader.is_waiting);
        let reader = reader.since(self.since).waiting(is_waiting);
        let wishes = self.inbox.wishes(&wish.resource);
        let read = K::read(&reader, &wish.resource, &wishes, &self.inbox.suspects).await;
        // Other targets may be about to select this resource. Yielding lets them hand in their
        // wishes, so that one write serves them all.
        if !wishes.possible.is_empty() {
            tokio::task::yield_now().await;
        }
        match read {
            // More wishes came during the read. Reading again takes them in, and costs no request
            // where the result is cached.
            Ok(_) if !self.inbox.requests.borrow().is_empty() => Step::Read(self.since),
            Ok(stored) => Step::Decide(stored),
            Err(reason) => self.after_failed_read(reason).await,
        }
    }

    async fn after_failed_read(&mut self, reason: Reason) -> Step<K> {
        // After a write to a cluster or network, only this read-back can tell whether the write
        // reset another setting. So the worker retries the read, and keeps its lock meanwhile.
        let must_read_back = self.unconfirmed.is_some() && self.turn.is_some();
        let retries = match reason.class() {
            None | Some(Class::Outdated) => false,
            Some(class) => class == Class::RateLimited || must_read_back,
        };
        if let Some(error) = reason.error().filter(|_| retries) {
            let has_paused = self.pause_after(error).await;
            if has_paused {
                return Step::Read(self.since);
            }
        }
        for Request { reply, .. } in self.open.drain(..) {
            let _ = reply.send(Answer::without_reading(reason.clone()));
        }
        self.rest()
    }

    /// Releases the lock and forgets the last write.
    fn rest(&mut self) -> Step<K> {
        self.unconfirmed = None;
        self.turn = None;
        Step::Idle
    }

    fn decide(&mut self, stored: K::Stored) -> Step<K> {
        let Some(first) = self.open.first().map(|it| it.wish.clone()) else { return self.rest() };
        let wishes = self.inbox.wishes(&first.resource);
        let mut decisions = Vec::new();
        for request in &self.open {
            decisions.push(self.decide_one(&request.wish, &stored, &wishes));
        }
        self.fail_if_write_lost_a_setting(&stored, &wishes, &mut decisions);
        let is_plan = self.inbox.run.progress.is_plan;
        let planned = if is_plan { self.planned_write(&first, &stored, &wishes) } else { None };
        let reading = Rc::new(Reading { stored, planned, wishes });
        self.reading = Some(reading.clone());

        let (mut answers, mut due) = (Vec::new(), Vec::new());
        for (request, decision) in std::mem::take(&mut self.open).into_iter().zip(decisions) {
            match decision {
                Ok(Decision::Change(change)) if is_plan => {
                    answers.push((request, Ok(Some(change))))
                }
                Ok(Decision::Change(change)) => {
                    due.push((request.wish.clone(), change));
                    self.open.push(request);
                }
                Ok(Decision::AsAskedByAbsence) if self.since < request.settled_from => {
                    self.open.push(request);
                }
                Ok(_) => answers.push((request, Ok(None))),
                Err(reason) => answers.push((request, Err(reason))),
            }
        }
        self.inbox.answer(answers, self.reading.as_ref());
        if !due.is_empty() {
            return self.prepare_write(due, &reading);
        }
        self.rest();
        let Some(settled) = self.open.iter().map(|it| it.settled_from).min() else {
            return Step::Idle;
        };
        // The requests that are left depend on an absence, so they need a later read to confirm it.
        // Another job's update of the cluster may still add the entry, so look for one again.
        self.inbox.suspects.check_again();
        Step::Read(settled)
    }

    /// Decides for one target. If the resource is as asked, the target's record is updated too.
    fn decide_one(
        &self,
        wish: &Wish<K>,
        stored: &K::Stored,
        wishes: &Wishes<K>,
    ) -> Result<Decision, Reason> {
        if wish.row.has_failed() {
            return Err(Reason::refused("another target asks the opposite"));
        }
        let written = self.unconfirmed.as_ref().filter(|batch| batch.includes(&wish.row));
        let write = written.map(|batch| &batch.write);
        match wish.target.decide(&wish.resource, stored, wishes, write)? {
            change @ Decision::Change(_) => Ok(change),
            as_asked => {
                wish.row.record.borrow_mut().confirm(&self.key);
                // An absence needs no second read if this read shows the target's own write,
                // because the read is then known to be current.
                Ok(if written.is_some() { Decision::AsAsked } else { as_asked })
            }
        }
    }

    /// If the read shows the unconfirmed write, checks that the write changed nothing else.
    fn fail_if_write_lost_a_setting(
        &mut self,
        stored: &K::Stored,
        wishes: &Wishes<K>,
        decisions: &mut [Result<Decision, Reason>],
    ) {
        let Some(batch) = &self.unconfirmed else { return };
        let all = self.open.iter().zip(decisions);
        let written = all.filter(|(request, _)| batch.includes(&request.wish.row));
        let written = Vec::from_iter(written.map(|(_, decision)| decision));
        let is_shown = written.iter().any(|it| matches!(it, Ok(Decision::AsAsked)));
        if is_shown && let Err(loss) = K::require_others_kept(&batch.write, stored, wishes) {
            written.into_iter().for_each(|decision| *decision = Err(loss.clone()));
        }
    }

    /// Under `plan`: the write that all the resource's targets together would cause.
    fn planned_write(&self, any: &Wish<K>, stored: &K::Stored, all: &Wishes<K>) -> Option<Write> {
        let wishes = self.inbox.wishes.borrow();
        let mut due = Vec::new();
        for wish in wishes.values() {
            if let Ok(Decision::Change(_)) = self.decide_one(wish, stored, all) {
                due.push(&*wish.target);
            }
        }
        (!due.is_empty()).then(|| K::merge(&any.resource, stored, &due, all).ok()).flatten()
    }

    /// Answers the chosen targets with `reason`, and goes on with the other targets.
    fn turn_down(&mut self, is_meant: impl Fn(&Rc<Row>) -> bool, reason: Reason) -> Step<K> {
        let meant = self.open.extract_if(.., |request| is_meant(&request.wish.row));
        let answers = Vec::from_iter(meant.map(|request| (request, Err(reason.clone()))));
        self.inbox.answer(answers, self.reading.as_ref());
        self.unconfirmed = None;
        self.setbacks.clear();
        Step::Read(self.since)
    }

    /// Merges the changes that are `due` into one write, unless it is too early to write or a
    /// target has tried too often.
    fn prepare_write(&mut self, mut due: Vec<(Rc<Wish<K>>, Change)>, read: &Reading<K>) -> Step<K> {
        // A read soon after a write may not show it yet, so read again instead of writing twice.
        let was_written = |wish: &Wish<K>| wish.row.record.borrow().was_written(&self.key);
        let may_lag = self.inbox.last_write.get().is_some_and(|at| self.since < at + READ_LAG);
        if may_lag && due.iter().any(|(wish, _)| was_written(wish)) {
            return Step::Read(Instant::now().max(self.since + LAG_PAUSE));
        }
        self.unconfirmed = None;
        let has_tried_enough =
            |wish: &Wish<K>| wish.row.record.borrow().has_tried_enough(&self.key);
        if let Some((wish, change)) = due.iter().find(|(wish, _)| has_tried_enough(wish)) {
            wish.row.record.borrow_mut().undone(&self.key);
            return self.turn_down(|row| Rc::ptr_eq(row, &wish.row), does_not_stick(change));
        }
        // Removals come first, since a revocation is the most urgent change.
        due.sort_by_key(|(_, change)| change.removed.is_empty());
        due.truncate(if self.writes_alone { 1 } else { usize::MAX });
        let Some((first, _)) = due.first() else { return self.rest() };
        if let (Some(part_of), None) = (&first.id.part_of, &self.turn) {
            return Step::Queue(part_of.clone());
        }

        let targets = Vec::from_iter(due.iter().map(|(wish, _)| &*wish.target));
        match K::merge(&first.resource, &read.stored, &targets, &read.wishes) {
            Ok(write) => {
                let changes = due.into_iter().map(|(wish, change)| (wish.row.clone(), change));
                Step::Write(Batch { write, changes: changes.collect() })
            }
            Err(reason) if due.len() == 1 => {
                self.turn_down(|row| Rc::ptr_eq(row, &first.row), reason)
            }
            Err(_) => {
                self.writes_alone = true;
                Step::Read(self.since)
            }
        }
    }

    async fn queue(&mut self, part_of: &str) -> Step<K> {
        let cause = "its change waits for another, to the same cluster or network";
        self.open.iter().for_each(|request| request.wish.row.note(Reason::not_yet(cause)));
        let turn = self.inbox.run.turn_to_write(part_of).await;
        let since = self.since.max(turn.unwrap_or(self.since));
        self.turn = Some(turn);
        Step::Read(since)
    }

    async fn write(&mut self, batch: Batch) -> Step<K> {
        let run = self.inbox.run.clone();
        if let Some(error) = self.setbacks.get(MAX_SETBACKS as usize).cloned() {
            return self.turn_down(|row| batch.includes(row), error.into());
        }
        for (row, change) in &batch.changes {
            row.changing(&self.key, change);
        }
        run.last_write.set(Some(Instant::now()));
        let sent = async {
            (run.before_write)(&batch.write)?;
            run.cloud.api.write(&batch.write).await
        };
        match sent.await {
            Ok(None) => self.after_success(batch),
            Ok(Some(operation)) => Step::Follow(batch, operation),
            Err(error) if error.class == Class::Broken => self.after_lost_reply(batch, error),
            Err(error) => self.after_refusal(batch, error).await,
        }
    }

    async fn follow(&mut self, batch: Batch, operation: Operation) -> Step<K> {
        let (cloud, start) = (self.inbox.run.cloud.clone(), Instant::now());
        let mut pauses = cloud.api.http.timing.pauses();
        let running = Reason::not_yet(format!("operation {} is running", operation.name));
        batch.rows().for_each(|row| row.note(running.clone()));
        loop {
            let polled = cloud.api.poll(&operation).await;
            if start.elapsed() >= LONG_OPERATION {
                batch.rows().for_each(|row| row.has_waited.set(true));
            }
            match polled {
                Ok(Polled::Running) => sleep(pauses.next()).await,
                Ok(Polled::Succeeded) => return self.after_success(batch),
                // An operation that fails as busy, in conflict or not found has changed nothing.
                Ok(Polled::Failed(error)) if error.class != Class::Fatal => {
                    return self.after_refusal(batch, error).await;
                }
                Ok(Polled::Failed(error)) => {
                    self.note_end_of_write();
                    return self.write_alone_or_turn_down(&batch, error);
                }
                Err(error) if error.class == Class::NotFound && start.elapsed() > MAX_UNKNOWN => {
                    let lost = ApiError { class: Class::Broken, ..error };
                    return self.after_lost_reply(batch, lost);
                }
                Err(error) if error.class == Class::NotFound => sleep(pauses.next()).await,
                Err(error) => {
                    let has_paused = self.pause_after(&error).await;
                    if !has_paused {
                        return self.turn_down(|row| batch.includes(row), error.into());
                    }
                }
            }
        }
    }

    fn note_end_of_write(&mut self) {
        self.since = Instant::now();
        self.inbox.last_write.set(Some(self.since));
        if let Some(turn) = &mut self.turn {
            **turn = Some(self.since);
        }
    }

    fn after_success(&mut self, batch: Batch) -> Step<K> {
        batch.rows().for_each(|row| row.record.borrow_mut().accepted(&self.key));
        self.note_end_of_write();
        self.setbacks.clear();
        self.unconfirmed = Some(batch);
        Step::Read(self.since)
    }

    /// The write may or may not have been made. Only a read can tell, once the lag has passed.
    fn after_lost_reply(&mut self, batch: Batch, error: ApiError) -> Step<K> {
        self.note_end_of_write();
        self.inbox.suspects.start_over();
        if self.retries.ending(&error.clone().into()).is_some() {
            return self.turn_down(|row| batch.includes(row), error.into());
        }
        batch.rows().for_each(|row| row.waiting(error.clone().into()));
        self.setbacks.push(error);
        self.unconfirmed = Some(batch);
        Step::Read(self.since + READ_LAG)
    }

    /// Handles a write that Google refused without changing anything.
    async fn after_refusal(&mut self, batch: Batch, mut error: ApiError) -> Step<K> {
        batch.rows().for_each(|row| row.record.borrow_mut().refused(&self.key));
        match error.class {
            Class::Conflict => {
                self.setbacks.push(error);
                return Step::Read(Instant::now());
            }
            Class::RateLimited => {
                let has_paused = self.pause_after(&error).await;
                if has_paused {
                    return Step::Read(self.since);
                }
            }
            // The resource was deleted after the read, so its targets must select again.
            Class::NotFound => error.class = Class::Outdated,
            Class::Fatal | Class::Precondition | Class::Propagating => {
                return self.write_alone_or_turn_down(&batch, error);
            }
            _ => {}
        }
        self.turn_down(|row| batch.includes(row), error.into())
    }

    /// One bad wish may have spoiled a merged write, so each wish is then tried alone.
    fn write_alone_or_turn_down(&mut self, batch: &Batch, error: ApiError) -> Step<K> {
        if batch.changes.len() == 1 {
            return self.turn_down(|row| batch.includes(row), error.into());
        }
        self.writes_alone = true;
        Step::Read(self.since)
    }

    /// Pauses before a request is repeated. Returns false, without pausing, if the retry table says
    /// not to repeat it.
    async fn pause_after(&mut self, error: &ApiError) -> bool {
        let reason = Reason::from(error.clone());
        if self.retries.ending(&reason).is_some() {
            return false;
        }
        self.open.iter().for_each(|request| request.wish.row.waiting(reason.clone()));
        match error.class {
            Class::RateLimited => self.inbox.run.cloud.api.http.wait_out(error).await,
            _ => {
                sleep(self.pauses.next()).await;
                self.since = Instant::now();
            }
        }
        true
    }
}

impl Batch {
    fn rows(&self) -> impl Iterator<Item = &Rc<Row>> {
        self.changes.iter().map(|(row, _)| row)
    }

    fn includes(&self, row: &Rc<Row>) -> bool {
        self.rows().any(|own| Rc::ptr_eq(own, row))
    }
}

fn does_not_stick(change: &Change) -> Reason {
    let Change { resource, stored, .. } = change;
    let stores = stored.as_ref().map(|it| format!(", but stores: {it}")).unwrap_or_default();
    Reason::refused(format!("Google accepted {MAX_WRITES} writes to {resource}{stores}"))
        .hint(format!("Still due: {}", change.summary()))
        .hint("Something is undoing the change, or Google keeps it under another spelling")
}
