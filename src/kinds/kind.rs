//! The `Kind` trait: what the engine asks of each kind of target.
//!
//! A kind only reads and decides. The engine does all the writing, pausing and retrying. The
//! methods are listed in the order in which the engine calls them. A resource's worker calls those
//! from `read` to `may_select`, and the target's own loop calls the rest.

use std::rc::Rc;

use super::change::Change;
use crate::google::api::write::Write;
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::reason::Reason;
use crate::values::scope::Place;

/// An output's key, without the target's id, and how to get its value.
pub type Output<Found> = (&'static str, fn(&Found) -> String);

pub trait Kind: Sized + 'static {
    /// What a target has found, from which its checks, its summary and its outputs follow.
    type Found;
    /// One of the resources that a target has selected.
    type Resource;
    /// A direct read of such a resource.
    type Stored;
    /// What a target keeps from one pass to the next.
    type Memory: Default;

    const OUTPUTS: &[Output<Self::Found>];

    /// Picks the target's resources, from the reads that all targets share.
    async fn select(
        &self,
        reader: &Reader,
        memory: &Self::Memory,
    ) -> Result<Selection<Self>, Reason>;

    /// Reads a resource directly, once for all the targets that have selected it.
    async fn read(
        reader: &Reader,
        resource: &Self::Resource,
        wishes: &Wishes<Self>,
        suspects: &Suspects,
    ) -> Result<Self::Stored, Reason>;

    /// Whether this target's own wish needs a write. `written` is the write that is being read
    /// back, if this wish was part of it.
    fn decide(
        &self,
        _resource: &Self::Resource,
        _stored: &Self::Stored,
        _wishes: &Wishes<Self>,
        _written: Option<&Write>,
    ) -> Result<Decision, Reason> {
        Ok(Decision::AsAsked)
    }

    /// The one write that fulfils every wish that is `due`.
    fn merge(
        _resource: &Self::Resource,
        _stored: &Self::Stored,
        _due: &[&Self],
        _wishes: &Wishes<Self>,
    ) -> Result<Write, Reason> {
        Err(Reason::refused("this kind of target changes nothing"))
    }

    /// Fails if the first read that shows a write also shows that a neighbouring setting was lost.
    fn require_others_kept(
        _written: &Write,
        _stored: &Self::Stored,
        _wishes: &Wishes<Self>,
    ) -> Result<(), Reason> {
        Ok(())
    }

    /// Whether the target's verdict depends on what other targets want of the same resource. If so,
    /// it is checked only after they have made their changes.
    fn depends_on_others(&self) -> bool {
        false
    }

    /// Whether a target that has not selected anything yet may turn out to change this resource.
    fn may_select(&self, _place: &Place, _resource: &Self::Resource) -> bool {
        false
    }

    /// Takes in what the worker has read of the resource at `index` in the selection.
    fn update(&self, _found: &mut Self::Found, _index: usize, _reading: &Reading<Self>) {}

    /// The checks and waits that follow the target's changes, and so never delay them.
    async fn check(
        &self,
        _reader: &Reader,
        _found: &mut Self::Found,
        _memory: &Self::Memory,
        _made: &[Change],
    ) -> Result<(), Reason> {
        Ok(())
    }

    /// Describes the final state, for the report. `made` are this target's changes.
    fn summary(&self, found: &Self::Found, made: &[Change]) -> String;

    /// What the target leaves undone even when it succeeds. `plan` reports these too.
    fn caveats(&self, _found: &Self::Found) -> Vec<String> {
        Vec::new()
    }

    /// Warnings about risks that the target sees but does not change.
    fn warnings(&self, _found: &Self::Found) -> Vec<String> {
        Vec::new()
    }
}

pub struct Selection<K: Kind> {
    pub found: K::Found,
    pub resources: Vec<(ResourceId, K::Resource)>,
    /// Whether the target is about everything that matches, as a wildcard is. No direct read can
    /// show that no match was missed, so the engine confirms that with a second listing.
    pub is_a_set: bool,
    /// Why there may be more to select. The target works on what it has, but cannot succeed yet.
    pub doubt: Option<Reason>,
}

impl<K: Kind> Selection<K> {
    pub fn new(found: K::Found, resources: Vec<(ResourceId, K::Resource)>) -> Self {
        Self { found, resources, is_a_set: false, doubt: None }
    }
}

/// Identifies a resource. Targets whose resources have the same `key` share one worker.
pub struct ResourceId {
    /// The same however the config spells the resource, but different if the resource is deleted
    /// and made again under the same name.
    pub key: String,
    /// The name in the message about targets that ask opposite things. `None` if it is only read.
    pub name: Option<String>,
    /// The cluster or network that it is part of, on which Google runs one write at a time.
    pub part_of: Option<String>,
}

impl ResourceId {
    /// For a resource that is only read.
    pub fn to_read(key: &str) -> Self {
        Self { key: format!("a read of {key}"), name: None, part_of: None }
    }
}

/// What the run wants of one resource.
pub struct Wishes<K> {
    /// The targets that have selected it, and have not failed.
    pub in_force: Vec<Rc<K>>,
    /// The targets that may mean it too, but have failed or have not selected anything yet.
    pub possible: Vec<Rc<K>>,
}

/// What a worker has read of its resource.
pub struct Reading<K: Kind> {
    pub stored: K::Stored,
    /// Under `plan`, the write that all the targets together would make.
    pub planned: Option<Write>,
    pub wishes: Wishes<K>,
}

pub enum Decision {
    AsAsked,
    /// The resource is as asked because something is absent. A lagging read could show that too, so
    /// the worker confirms it with a later read.
    AsAskedByAbsence,
    Change(Change),
}

impl Decision {
    /// The decision when nothing must change. `removes` says that the target asks for something to
    /// be absent.
    pub fn as_asked(removes: bool) -> Self {
        if removes { Self::AsAskedByAbsence } else { Self::AsAsked }
    }
}
