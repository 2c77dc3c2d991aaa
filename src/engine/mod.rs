//! The engine, which works on a config's targets until each has ended.
//!
//! A *target* is one entry of the config. A *resource* is one thing that can be written, such as an
//! IAP policy, a peering or a node pool's tags. Several targets may want something of the same
//! resource, so targets never write. Each hands a *wish* to the resource's *worker*, which merges
//! the wishes into one write. The engine knows the kinds of target only through the `Kind` trait
//! (`kinds/kind.rs`). Everything runs on one thread.
//!
//! Read the files in this order:
//!
//! - `target`: the loop of one target. It selects resources, asks their workers, checks its waits,
//!   and then ends or pauses until the next round.
//! - `worker`: the loop of one resource. It reads, decides, writes and reads back. This is the only
//!   code that sends a write.
//! - `inbox`: the requests and answers that pass between targets and a worker.
//! - `retry`: which errors are retried, and for how long.
//! - `confirm`, below: the *last check*, that what was done early in a long run still holds.
//!
//! The other files hold state. `run` has what all targets share, `progress` each target's row in
//! the report, `record` its writes, and `outcome` the ways in which it can end. `journal` groups
//! the log's lines.

mod inbox;
pub mod journal;
pub mod outcome;
pub mod progress;
mod record;
mod retry;
pub mod run;
mod target;
mod worker;

use std::rc::Rc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use self::progress::Row;
use self::run::Run;
use self::target::{Target, Work};
use self::worker::Workers;
use crate::kinds::AnyKind;
use crate::kinds::kind::Kind;

/// Waits cause the first last check, and at most one more. Otherwise an app whose health keeps
/// changing would never let the run end.
const LAST_CHECKS_AFTER_WAITS: usize = 2;

/// Works on the targets, one for each of the run's rows, until all have ended.
pub async fn converge(run: &Rc<Run>, kinds: impl Iterator<Item = &AnyKind>) {
    let (backends, gone, negs, peerings, networks, tags, control_planes) = Default::default();
    let target = |(kind, row): (&AnyKind, _)| match kind {
        AnyKind::Backend(kind) => Target::boxed(run, &backends, kind, row),
        AnyKind::Gone(kind) => Target::boxed(run, &gone, kind, row),
        AnyKind::Neg(kind) => Target::boxed(run, &negs, kind, row),
        AnyKind::Peering(kind) => Target::boxed(run, &peerings, kind, row),
        AnyKind::AuthorizedNetworks(kind) => Target::boxed(run, &networks, kind, row),
        AnyKind::NodeTags(kind) => Target::boxed(run, &tags, kind, row),
        AnyKind::ControlPlane(kind) => Target::boxed(run, &control_planes, kind, row),
    };
    let mut targets: Vec<Box<dyn Work>> = kinds.zip(&run.progress.rows).map(target).collect();
    finish(targets.iter_mut()).await;
    confirm(run, &mut targets).await;
}

/// Works on a single target of any kind, such as that of `list`.
pub async fn converge_one<K: Kind>(run: &Rc<Run>, kind: &Rc<K>, row: &Rc<Row>) {
    Target::boxed(run, &Rc::new(Workers::default()), kind, row).finish().await;
}

async fn finish(targets: impl Iterator<Item = &mut Box<dyn Work>>) {
    FuturesUnordered::from_iter(targets.map(|target| target.finish())).collect().await
}

/// The last check. While one target waits, somebody may undo what another target has finished. So
/// the targets that ended earlier make one more pass on fresh reads, and repair what they find.
///
/// If that pass writes, the other targets are checked again. A wait in it does the same, but only
/// once. There is no last check if a target has not succeeded, because the result is then known.
async fn confirm(run: &Run, targets: &mut [Box<dyn Work>]) {
    let rows = &run.progress.rows;
    for checks_made in 0.. {
        let calls_for_a_check = |row: &&Rc<Row>| {
            let wait_counts = row.has_waited.get() && checks_made < LAST_CHECKS_AFTER_WAITS;
            let wrote_in_a_check = row.has_written.get() && checks_made > 0;
            wait_counts || wrote_in_a_check
        };
        let last = rows.iter().filter(calls_for_a_check).max_by_key(|row| row.ended.get());
        let Some(last) = last.filter(|_| run.progress.has_succeeded()) else { return };

        let ended_earlier = |row: &Rc<Row>| !Rc::ptr_eq(row, last) && row.ended <= last.ended;
        let mut stale = Vec::new();
        run.cloud.rounds.begin_next();
        for (target, row) in targets.iter_mut().zip(rows) {
            row.has_waited.set(false);
            row.has_written.set(false);
            if ended_earlier(row) {
                target.reopen();
                stale.push(target);
            }
        }
        finish(stale.into_iter()).await;
    }
}
