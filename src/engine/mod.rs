//! The engine. Targets say what is wanted, and the unit of work is the resource.
//!
//! Each target selects its resources (`target`). One worker for each resource merges the wishes of
//! the targets that selected it, and is the only writer (`worker`). Each target then checks its
//! waits. Last, this file confirms that what was done early still holds.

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

/// A wait calls for at most this many last checks, or a flapping app would never let the run end.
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

/// The last check. What was true before another target's wait may be true no longer, so the targets
/// that ended earlier make one more pass, on fresh reads. Any that no longer holds goes back to
/// work.
async fn confirm(run: &Run, targets: &mut [Box<dyn Work>]) {
    let rows = &run.progress.rows;
    for checks_made in 0.. {
        let calls_for_a_check = |row: &&Rc<Row>| {
            let (has_waited, has_written) = (row.has_waited.get(), row.has_written.get());
            has_waited && checks_made < LAST_CHECKS_AFTER_WAITS || has_written && checks_made > 0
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
