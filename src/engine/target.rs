//! The loop of one target: it selects its resources, asks their workers to bring them to the wanted
//! state, and then checks its waits.
//!
//! One trip through those stages is a *pass*. A target makes passes until it ends. `Stage` lists
//! the states. Work that a worker has finished in one pass is not repeated in the next.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::{Instant, sleep_until};

use super::inbox::{Answer, Wish};
use super::outcome::Ending;
use super::progress::{Phase, Row};
use super::retry::Retries;
use super::run::Run;
use super::worker::Workers;
use crate::google::error::Class;
use crate::inventory::reader::Reader;
use crate::kinds::kind::{Kind, Selection};
use crate::reason::{Reason, Sort};
use crate::values::text::list;

/// A listing may show the project as it was this long ago.
const LISTING_LAG: Duration = Duration::from_secs(1);
/// How many of one target's resources are worked on at once. Each is finished before another is
/// begun, so that under a tight quota the first writes do not wait for the last reads.
const RESOURCES_AT_ONCE: usize = 64;
/// After a pause this long, the workers' earlier answers count as out of date.
const LONG_PAUSE: Duration = Duration::from_secs(1);
/// A waiting target's resources are read again about this often, in case somebody has undone a
/// change that the wait depends on. With many targets the period is longer, to fit the budget.
const REFRESH: Duration = Duration::from_secs(30);
const REFRESH_FOR_EACH_TARGET: Duration = Duration::from_secs(2);
/// A retry uses the reads that succeeded before the error, if they are no older than this.
const MAX_READ_AGE: Duration = Duration::from_secs(60);

/// Where a target is in its pass.
enum Stage<K: Kind> {
    /// Begins a pass by picking its resources from the round's reads.
    Select,
    /// Asks the worker of each resource that is not yet known to be as asked.
    Converge(Pass<K>),
    /// The resources are as asked, so the target checks its waits. Only this stage ends in `Done`.
    Check(Pass<K>),
    /// Listings lag, so an absence or a set of matches counts only if a later listing agrees. The
    /// target pauses, then selects again.
    ListAgain,
    /// Other targets may change what the check depends on. The target waits for them, then selects
    /// again.
    AwaitOthers(Vec<Awaited>),
    /// The target cannot go on. The retry table says whether it pauses and selects again, or ends.
    WaitOrEnd(Reason),
    End(Ending),
}

/// A target that this one waits for.
struct Awaited {
    row: Rc<Row>,
    /// The resource that they share. Without one, this target waits for all the other's changes.
    key: Option<String>,
    /// Whether this target would fail as things are. Only then is a target in doubt waited for.
    would_fail: bool,
}

impl Awaited {
    fn is_busy(&self) -> bool {
        let Some(key) = &self.key else { return self.row.may_yet_write() };
        self.row.may_yet_change(key) && (self.would_fail || self.row.phase.get() != Phase::InDoubt)
    }
}

struct Pass<K: Kind> {
    reader: Reader,
    found: K::Found,
    wishes: Vec<Rc<Wish<K>>>,
    is_a_set: bool,
    doubt: Option<Reason>,
}

/// What the latest passes have all seen, and when it was first seen.
struct Sighting {
    /// The message that says what is absent, or `None` if the target found its resources.
    absent: Option<String>,
    first_seen: Instant,
}

pub struct Target<K: Kind> {
    run: Rc<Run>,
    workers: Rc<Workers<K>>,
    kind: Rc<K>,
    row: Rc<Row>,
    memory: K::Memory,
    retries: Retries,
    pass_began: Instant,
    /// The target uses no read that began before this time.
    since: Instant,
    /// Whether this pass repeats a check, and so keeps to the request budget.
    is_waiting: bool,
    sighting: Option<Sighting>,
    /// By resource: what its worker last answered.
    answers: BTreeMap<String, Answer<K>>,
    /// By resource: the ending, if the target has given up on that resource.
    given_up: BTreeMap<String, Ending>,
    /// Set once the target has paused for so long that its `answers` are out of date. The workers
    /// are asked again before it succeeds and, unless it selects a set, also at this time.
    refresh_at: Option<Instant>,
}

/// A target, whatever its kind.
pub trait Work {
    /// Makes passes until the target ends.
    fn finish(&mut self) -> LocalBoxFuture<'_, ()>;
    /// Prepares the target for the last check, by forgetting its ending and its workers' answers.
    fn reopen(&mut self);
}

impl<K: Kind> Work for Target<K> {
    fn finish(&mut self) -> LocalBoxFuture<'_, ()> {
        self.make_passes().boxed_local()
    }

    fn reopen(&mut self) {
        self.row.reopen();
        self.answers.clear();
        self.given_up.clear();
        self.since = self.run.cloud.rounds.began();
        self.is_waiting = false;
    }
}

impl<K: Kind> Target<K> {
    pub fn boxed(
        run: &Rc<Run>,
        workers: &Rc<Workers<K>>,
        kind: &Rc<K>,
        row: &Rc<Row>,
    ) -> Box<dyn Work> {
        workers.targets.borrow_mut().push((kind.clone(), row.clone()));
        Box::new(Self {
            run: run.clone(),
            workers: workers.clone(),
            kind: kind.clone(),
            row: row.clone(),
            memory: K::Memory::default(),
            retries: run.retries(),
            pass_began: Instant::now(),
            since: run.cloud.rounds.began(),
            is_waiting: false,
            sighting: None,
            answers: BTreeMap::new(),
            given_up: BTreeMap::new(),
            refresh_at: None,
        })
    }

    async fn make_passes(&mut self) {
        let mut stage = Stage::Select;
        // A target that asks the opposite can end this one at any stage.
        while !self.row.has_ended() {
            // The larger stages are boxed, so that thousands of waiting targets stay small.
            stage = match stage {
                Stage::Select => Box::pin(self.select()).await,
                Stage::Converge(pass) => Box::pin(self.converge(pass)).await,
                Stage::Check(pass) => Box::pin(self.check(pass)).await,
                Stage::ListAgain => self.list_again().await,
                Stage::AwaitOthers(others) => self.await_others(others).await,
                Stage::WaitOrEnd(reason) => self.wait_or_end(reason).await,
                Stage::End(ending) => return self.end(ending),
            };
            self.row.log_warnings();
        }
    }

    async fn select(&mut self) -> Stage<K> {
        self.pass_began = Instant::now();
        let reader = match self.reader().await {
            Ok(reader) => reader,
            Err(reason) => return Stage::WaitOrEnd(reason),
        };
        let Selection { found, resources, is_a_set, doubt } =
            match self.kind.select(&reader, &self.memory).await {
                Ok(selection) => selection,
                Err(reason) => return self.after_no_selection(reason),
            };
        self.note_sighting(None);
        let wish = |(id, resource)| {
            Rc::new(Wish { target: self.kind.clone(), row: self.row.clone(), id, resource })
        };
        let wishes: Vec<_> = resources.into_iter().map(wish).collect();
        // An incomplete selection may have missed a resource, so the work done on that one is kept.
        if doubt.is_none() {
            let keys: HashSet<&String> = wishes.iter().map(|wish| &wish.id.key).collect();
            self.answers.retain(|key, _| keys.contains(key));
            self.given_up.retain(|key, _| keys.contains(key));
        }
        Stage::Converge(Pass { reader, found, wishes, is_a_set, doubt })
    }

    async fn reader(&self) -> Result<Reader, Reason> {
        let (cloud, ended) = (self.run.cloud.clone(), self.row.ended.get());
        Ok(Reader {
            place: Rc::new(cloud.place(&self.row.scope).await?),
            cloud,
            skips_missing: self.row.skips_missing,
            since: self.since,
            is_waiting: self.is_waiting,
            trusts_earlier_probes: ended > self.run.last_write.get(),
            warnings: self.row.warnings.clone(),
        })
    }

    fn after_no_selection(&mut self, reason: Reason) -> Stage<K> {
        self.row.outputs.take();
        if reason.is_absent() {
            self.run.progress.enter(&self.row, Phase::FoundNothing);
            self.note_sighting(Some(reason.cause.clone()));
        } else if reason.error().is_none() {
            // A failed request says nothing about the resource. Any other reason means that the
            // situation has changed, so the two listings must start over.
            self.sighting = None;
            self.run.progress.enter(&self.row, Phase::InDoubt);
        }
        match reason.sort {
            _ if !self.row.skips_missing => Stage::WaitOrEnd(reason),
            Sort::Absent { .. } if !self.has_listed_twice() => Stage::ListAgain,
            Sort::Absent { .. } | Sort::Deleting => Stage::End(Ending::Skipped(reason)),
            _ => Stage::WaitOrEnd(reason),
        }
    }

    fn note_sighting(&mut self, absent: Option<String>) {
        if self.sighting.as_ref().is_none_or(|earlier| earlier.absent != absent) {
            self.sighting = Some(Sighting { absent, first_seen: Instant::now() });
        }
    }

    /// A listing that begins at this time or later shows all that existed at the first sighting.
    fn second_listing_from(&self) -> Instant {
        self.sighting.as_ref().map_or_else(Instant::now, |it| it.first_seen) + LISTING_LAG
    }

    fn has_listed_twice(&self) -> bool {
        self.since >= self.second_listing_from()
    }

    async fn list_again(&mut self) -> Stage<K> {
        self.since = self.second_listing_from().max(Instant::now());
        self.is_waiting = false;
        sleep_until(self.since).await;
        Stage::Select
    }

    async fn converge(&mut self, mut pass: Pass<K>) -> Stage<K> {
        let asked = self.wishes_to_ask(&pass);
        self.ask_workers(&pass.reader, &asked).await;
        self.take_in_readings(&mut pass);
        let trouble = self.sort_out_troubles(&asked);
        // A rate limit on the selection is waited out first, since that keeps the other reads. Any
        // other pause would repeat them all, and might use up the quota again.
        let limit = pass.doubt.clone().filter(|doubt| doubt.class() == Some(Class::RateLimited));
        if let Some(reason) = limit.or(trouble) {
            return Stage::WaitOrEnd(reason);
        }
        self.run.progress.enter(&self.row, Phase::Converged);

        if let Some(stage) = self.await_unfinished_targets(false) {
            return stage;
        }
        // A set of matches is confirmed by a later listing that leaves nothing to ask for.
        let is_confirmed = asked.is_empty() && self.has_listed_twice();
        if pass.is_a_set && !is_confirmed {
            return Stage::ListAgain;
        }
        match (Ending::of_all(self.given_up.values()), &pass.doubt) {
            (None, _) => Stage::Check(pass),
            // More resources may appear. A failure on one must not keep the target from changing
            // those.
            (Some(_), Some(doubt)) => Stage::WaitOrEnd(doubt.clone()),
            (Some(ending), None) => Stage::End(ending),
        }
    }

    fn wishes_to_ask(&mut self, pass: &Pass<K>) -> Vec<Rc<Wish<K>>> {
        let refreshes = !pass.is_a_set && self.refresh_at.is_some_and(|at| at <= Instant::now());
        if refreshes || self.answers.is_empty() {
            self.refresh_at = None;
        }
        let is_open = |wish: &&Rc<Wish<K>>| {
            let is_done = self.answers.get(&wish.id.key).is_some_and(|it| it.result.is_ok());
            (refreshes || !is_done) && !self.given_up.contains_key(&wish.id.key)
        };
        pass.wishes.iter().filter(is_open).cloned().collect()
    }

    async fn ask_workers(&mut self, reader: &Reader, wishes: &[Rc<Wish<K>>]) {
        if !wishes.is_empty() {
            self.run.progress.enter(&self.row, Phase::Converging);
        }
        // Every wish is handed in at once, so that it can join another target's write.
        let ask = |wish: &Rc<Wish<K>>| {
            let is_repeated = self.answers.contains_key(&wish.id.key);
            let reader = reader.waiting(reader.is_waiting && is_repeated);
            let answer = self.workers.ask(&self.run, wish, reader, self.pass_began);
            let key = wish.id.key.clone();
            answer.map(|answer| (key, answer))
        };
        let asked = Vec::from_iter(wishes.iter().map(ask));
        let mut answers = stream::iter(asked).buffer_unordered(RESOURCES_AT_ONCE);
        while let Some((key, answer)) = answers.next().await {
            self.answers.insert(key, answer);
        }
    }

    /// Passes the workers' reads to the kind, oldest first, and publishes the outputs. Does nothing
    /// while the answers are out of date, because the selection is then newer.
    fn take_in_readings(&self, pass: &mut Pass<K>) {
        if self.refresh_at.is_some() {
            return;
        }
        let is_outdated = |answer: &Answer<K>| {
            answer.result.as_ref().is_err_and(|it| it.class() == Some(Class::Outdated))
        };
        let mut readings = Vec::new();
        for (index, wish) in pass.wishes.iter().enumerate() {
            let answer = self.answers.get(&wish.id.key).filter(|answer| !is_outdated(answer));
            readings.extend(answer.and_then(|it| Some((it.at, index, it.reading.as_ref()?))));
        }
        readings.sort_by_key(|(at, ..)| *at);
        for (_, index, reading) in &readings {
            self.kind.update(&mut pass.found, *index, reading);
        }
        // A listing may be stale, so outputs are published only if every resource was read
        // directly.
        if readings.len() == pass.wishes.len() {
            self.publish_outputs(&pass.found);
        } else {
            self.row.outputs.take();
        }
    }

    fn publish_outputs(&self, found: &K::Found) {
        self.row.outputs.replace(K::OUTPUTS.iter().map(|(key, of)| (*key, of(found))).collect());
    }

    /// Gives up on each resource whose problem is permanent. Returns the first problem that is
    /// worth waiting for.
    fn sort_out_troubles(&mut self, asked: &[Rc<Wish<K>>]) -> Option<Reason> {
        let answered = asked.iter().filter_map(|it| self.answers.get_key_value(&it.id.key));
        let mut temporary = Vec::new();
        for (key, answer) in answered {
            // The verdict is provisional while other targets may still change the resource.
            let is_early = !answer.unfinished.is_empty();
            match answer.result.as_ref().err().map(|reason| (reason, self.retries.ending(reason))) {
                Some((reason, None)) => temporary.push(reason.clone()),
                Some((_, Some(ending))) if !is_early => {
                    self.run.progress.finish_with(&self.row, key);
                    self.given_up.insert(key.clone(), ending);
                }
                _ => {}
            }
        }
        self.row.worst_given_up.replace(Ending::of_all(self.given_up.values()));
        if !temporary.is_empty() {
            self.retries.forget_all_but(&temporary);
        }
        temporary.into_iter().next()
    }

    /// Returns a stage if this target must wait for others. The answers that those targets could
    /// change are dropped, so that the workers are asked again afterwards.
    fn await_unfinished_targets(&mut self, check_failed: bool) -> Option<Stage<K>> {
        let mut others = Vec::new();
        for (key, answer) in &self.answers {
            let would_fail = check_failed || answer.result.is_err();
            // If a target in doubt changes the resource later, the last check sees that.
            let matters = |row: &&Rc<Row>| would_fail || row.phase.get() != Phase::InDoubt;
            for row in answer.unfinished.iter().filter(matters).cloned() {
                others.push(Awaited { row, key: Some(key.clone()), would_fail });
            }
        }
        for key in others.iter().filter_map(|other| other.key.as_ref()) {
            self.answers.remove(key);
        }
        if !others.is_empty() {
            return Some(Stage::AwaitOthers(others));
        }
        let others =
            self.run.progress.must_finish_before(&self.row).filter(|row| row.may_yet_write());
        let awaited = |row: &Rc<Row>| Awaited { row: row.clone(), key: None, would_fail: false };
        let others = Vec::from_iter(others.map(awaited));
        if others.is_empty() {
            return None;
        }
        self.answers.clear();
        Some(Stage::AwaitOthers(others))
    }

    async fn await_others(&mut self, others: Vec<Awaited>) -> Stage<K> {
        let busy = || others.iter().filter(|other| other.is_busy()).map(|other| &other.row.id);
        if busy().next().is_some() {
            let names = list(BTreeSet::from_iter(busy()));
            self.row.waiting(Reason::not_yet(format!("{names} must finish first")));
            self.run.progress.until(|| busy().next().is_none()).await;
        }
        self.since = Instant::now();
        self.is_waiting = false;
        Stage::Select
    }

    async fn check(&mut self, mut pass: Pass<K>) -> Stage<K> {
        let has_old_answers = self.refresh_at.is_some();
        if !has_old_answers {
            self.kind.warnings(&pass.found).into_iter().for_each(|it| self.row.warn(it));
        }
        let made = self.row.record.borrow().confirmed();
        let checked = self.kind.check(&pass.reader, &mut pass.found, &self.memory, &made).await;
        self.publish_outputs(&pass.found);
        let checked = checked.and(pass.doubt.clone().map_or(Ok(()), Err));

        let is_temporary = |reason: &Reason| reason.is_not_yet() || reason.error().is_some();
        match checked {
            Err(reason) if is_temporary(&reason) => self.after_unmet_wait(reason),
            // Old answers are good enough to keep waiting, but not to end. Ask the workers again.
            _ if has_old_answers => {
                self.answers.clear();
                Stage::Converge(pass)
            }
            Err(drift) if matches!(drift.sort, Sort::Unmet) && self.run.progress.is_plan => {
                Stage::End(Ending::NotYet(drift))
            }
            Err(reason) => self.await_unfinished_targets(true).unwrap_or(Stage::WaitOrEnd(reason)),
            Ok(()) => {
                self.row.caveats.replace(self.kind.caveats(&pass.found));
                Stage::End(Ending::Done(self.kind.summary(&pass.found, &made)))
            }
        }
    }

    /// If a target that had to finish first has failed, the wait is unlikely to end, so this target
    /// fails too.
    fn after_unmet_wait(&mut self, reason: Reason) -> Stage<K> {
        if reason.class() == Some(Class::Outdated) {
            self.answers.clear();
        }
        let failed = self.run.progress.must_finish_before(&self.row).find(|row| row.has_failed());
        if let Some(failed) = failed.filter(|_| reason.is_not_yet()) {
            let cause = format!("target {} failed, so this was tried only once", failed.id);
            let refusal = Reason::refused(cause).detail(reason.to_string());
            return Stage::WaitOrEnd(refusal.hint("Fix that first"));
        }
        self.retries.forget_all_but(std::slice::from_ref(&reason));
        Stage::WaitOrEnd(reason)
    }

    async fn wait_or_end(&mut self, reason: Reason) -> Stage<K> {
        if let Some(ending) = self.retries.ending(&reason) {
            return Stage::End(ending);
        }
        self.row.waiting(reason.clone());
        let (cloud, start) = (&self.run.cloud, Instant::now());
        match reason.error() {
            // The target stays in this round and keeps its reads, so that only the refused request
            // is repeated.
            Some(error) if error.class == Class::RateLimited => {
                cloud.api.http.wait_out(error).await;
                self.since = self.since.max(start.checked_sub(MAX_READ_AGE).unwrap_or(self.since));
            }
            _ => cloud.rounds.wait_for_next().await,
        }
        // The budget slows repeated checks. It does not slow the retry of a failed request.
        let has_failed = matches!(reason.class(), Some(Class::RateLimited | Class::Broken));
        self.is_waiting |= !has_failed;
        let has_waited = reason.is_not_yet() || start.elapsed() >= LONG_PAUSE;
        self.row.has_waited.update(|earlier| earlier || has_waited);
        // After a rate limit, asking every worker again could use up the quota once more.
        let keeps_answers = reason.class() == Some(Class::RateLimited)
            && self.answers.values().any(|answer| answer.at.elapsed() < MAX_READ_AGE);
        if has_waited && !keeps_answers {
            let period = REFRESH.max(REFRESH_FOR_EACH_TARGET * self.run.progress.rows.len() as u32);
            // The jitter keeps the targets from all reading at once.
            self.refresh_at.get_or_insert_with(|| start + period.mul_f32(0.5 + fastrand::f32()));
        }
        Stage::Select
    }

    fn end(&mut self, ending: Ending) {
        let ending = Ending::of_all(self.given_up.values().chain([&ending])).unwrap_or(ending);
        let due = self.answers.values().filter_map(|answer| answer.result.clone().ok()?);
        self.run.progress.end(&self.row, ending.with_changes_due(due.collect()));
    }
}
