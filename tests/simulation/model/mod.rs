//! What gke-latch must do, as a pure function of the config and the project's true state.
//!
//! It is written from the manual and shares no code with the program. Where the manual leaves an
//! outcome open, a verdict says what may happen instead of what must.

pub mod access;
pub mod backends;
pub mod contradictions;
mod drift;
pub mod evidence;
mod settings;

use std::collections::BTreeSet;

use crate::case::*;
use crate::state::{Edit, State};

#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub case: &'a Case,
    pub state: &'a State,
    /// The resource on which an error lasts.
    pub broken: Option<&'a Resource>,
}

/// What is right for one target in one state.
#[derive(Default)]
pub struct Verdict {
    /// The edits without which the target does not hold.
    pub due: BTreeSet<Edit>,
    /// The edits that a run must make, however it ends.
    pub owed: BTreeSet<Edit>,
    /// The edits that a run may make.
    pub allowed: BTreeSet<Edit>,
    /// What the target must wait for.
    pub waits: BTreeSet<String>,
    /// Why the target must fail.
    pub failures: BTreeSet<String>,
    pub may_wait: bool,
    pub may_fail: bool,
}

impl Verdict {
    fn waiting_for(reason: &str) -> Self {
        Self { waits: [reason.to_owned()].into(), ..Self::default() }
    }

    fn failing_since(reason: &str) -> Self {
        Self { failures: [reason.to_owned()].into(), ..Self::default() }
    }

    fn open() -> Self {
        Self { may_wait: true, may_fail: true, ..Self::default() }
    }

    /// Everything that keeps the target from holding.
    pub fn objections(&self) -> BTreeSet<String> {
        let edits = self.due.iter().map(|edit| format!("it has yet to {edit}"));
        edits.chain(self.waits.iter().chain(&self.failures).cloned()).collect()
    }

    pub fn can_wait(&self) -> bool {
        self.may_wait || !self.waits.is_empty()
    }

    pub fn can_fail(&self) -> bool {
        self.may_fail || !self.failures.is_empty()
    }
}

impl Model<'_> {
    pub fn verdict(&self, target: &Target) -> Verdict {
        if let Kind::Gone { service } = target.kind {
            return self.gone(target, service);
        }
        if let Some(verdict) = self.without_cluster(target) {
            return verdict;
        }
        match &target.kind {
            Kind::Backend(backend) => self.backend(target, backend),
            Kind::Neg { service } => self.neg(target, service),
            _ => self.settings(target),
        }
    }

    /// The verdict on a target whose cluster is absent or is being deleted.
    pub fn without_cluster(&self, target: &Target) -> Option<Verdict> {
        match self.state.cluster(target.cluster?) {
            Some(cluster) if cluster.presence != Presence::Stopping => None,
            _ if target.skips_if_missing => Some(Verdict::default()),
            Some(_) => Some(Verdict::failing_since("its cluster is being deleted")),
            None => Some(Verdict::waiting_for("its cluster does not exist")),
        }
    }

    /// Adds an edit that the target needs, unless it has been made.
    fn require(&self, verdict: &mut Verdict, edit: Edit) {
        let is_broken = self.broken == Some(&edit.fact().resource);
        verdict.may_wait |= is_broken;
        verdict.may_fail |= is_broken;
        if self.state.facts.contains(edit.fact()) == matches!(edit, Edit::Add(_)) {
            return;
        }
        if !is_broken {
            verdict.owed.insert(edit.clone());
        }
        verdict.allowed.insert(edit.clone());
        verdict.due.insert(edit);
    }
}
