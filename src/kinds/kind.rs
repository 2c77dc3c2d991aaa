//! What the engine asks of a kind of target.
//!
//! A kind reads and concludes. It never writes, pauses or retries: the engine does that. Its
//! methods come in the order in which the engine calls them.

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
    /// One of the resources that it has selected.
    type Resource;
    /// A direct read of such a resource.
    type Stored;
    /// What it keeps from one pass to the next.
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

    /// Whether its verdict depends on what other targets want of the same resource. It is then
    /// checked only after they have converged.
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

    /// How things stand at the end. `made` are this target's changes.
    fn summary(&self, found: &Self::Found, made: &[Change]) -> String;

    /// The dangers that it sees and leaves alone.
    fn warnings(&self, _found: &Self::Found) -> Vec<String> {
        Vec::new()
    }
}

pub struct Selection<K: Kind> {
    pub found: K::Found,
    pub resources: Vec<(ResourceId, K::Resource)>,
    /// Whether the target speaks of everything that matches. No direct read can show that nothing
    /// is missing, so a second listing must.
    pub is_a_set: bool,
    /// Why there may be more to select. The target works on what it has, but cannot succeed yet.
    pub doubt: Option<Reason>,
}

impl<K: Kind> Selection<K> {
    pub fn new(found: K::Found, resources: Vec<(ResourceId, K::Resource)>) -> Self {
        Self { found, resources, is_a_set: false, doubt: None }
    }
}

/// Which worker a resource has.
pub struct ResourceId {
    /// Equal however the config spells the resource, and different for a namesake made later.
    pub key: String,
    /// For the message about targets that ask opposite things. `None`: it is only read.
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
    /// It is as asked only because something is absent, which a lagging read could show too.
    AsAskedByAbsence,
    Change(Change),
}

impl Decision {
    /// `removes`: the target asks for something to be absent.
    pub fn as_asked(removes: bool) -> Self {
        if removes { Self::AsAskedByAbsence } else { Self::AsAsked }
    }
}
