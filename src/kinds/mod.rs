//! The kinds of target. A kind defines its config keys, selects its resources, decides what must
//! change, and checks its waits. The engine does the writing, the pausing and the retrying.
//!
//! Start with `kind`, the trait that the engine calls. `backend`, `gone`, `neg`, `peering` and
//! `cluster` implement it, and `neg` is the simplest. `check` validates keys, `demand` finds
//! targets that contradict each other, `change` describes an edit, and `permissions` builds the
//! role that a config needs. `SECTIONS`, below, maps the config's sections to kinds.

pub mod backend;
pub mod change;
pub mod check;
pub mod cluster;
pub mod demand;
pub mod gone;
pub mod kind;
pub mod neg;
pub mod peering;
pub mod permissions;

use std::rc::Rc;

use schemars::{Schema, SchemaGenerator};

use self::backend::{BackendSettings, Wait};
use self::check::{Checked, Context, Keys};
use self::cluster::{AuthorizedNetworksSettings, ControlPlaneSettings, NodeTagsSettings};
use self::gone::Gone;
use self::neg::NegSettings;
use self::peering::PeeringSettings;
use self::permissions::Permissions;
use crate::values::scope::Place;
use crate::yaml::node::ConfigError;
use crate::yaml::typed;

/// A target of any kind.
pub enum AnyKind {
    Backend(Rc<BackendSettings>),
    Gone(Rc<Gone>),
    Neg(Rc<NegSettings>),
    Peering(Rc<PeeringSettings>),
    AuthorizedNetworks(Rc<AuthorizedNetworksSettings>),
    NodeTags(Rc<NodeTagsSettings>),
    ControlPlane(Rc<ControlPlaneSettings>),
}

pub struct Section {
    pub name: &'static str,
    /// What reports call one of its targets.
    pub kind: &'static str,
    /// The keys that ask for a change.
    pub desired: &'static [&'static str],
    pub read: Read,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

type Read = fn(&Context) -> Result<(AnyKind, Checked), ConfigError>;

pub const SECTIONS: &[Section] = &[
    Section::of::<PeeringSettings>("peerings", "peering", |it| read(it, AnyKind::Peering)),
    Section::of::<BackendSettings>("backends", "backend", |it| read(it, backend_or_gone)),
    Section::of::<NegSettings>("negs", "neg", |it| read(it, AnyKind::Neg)),
    Section::of::<AuthorizedNetworksSettings>("authorized_networks", "authorized_networks", |it| {
        read(it, AnyKind::AuthorizedNetworks)
    }),
    Section::of::<NodeTagsSettings>("node_tags", "node_tags", |it| read(it, AnyKind::NodeTags)),
    Section::of::<ControlPlaneSettings>("control_planes", "control_plane", |it| {
        read(it, AnyKind::ControlPlane)
    }),
];

impl Section {
    const fn of<K: Keys>(name: &'static str, kind: &'static str, read: Read) -> Self {
        Self { name, kind, desired: K::DESIRED, read, schema: K::json_schema }
    }
}

fn read<K: Keys>(
    context: &Context,
    as_any: fn(Rc<K>) -> AnyKind,
) -> Result<(AnyKind, Checked), ConfigError> {
    let mut keys: K = typed::read(context.keys, &Context::COMMON_KEYS)?;
    let checked = keys.check(context).map_err(|mistake| mistake.in_keys(context.keys))?;
    Ok((as_any(Rc::new(keys)), checked))
}

fn backend_or_gone(keys: Rc<BackendSettings>) -> AnyKind {
    match keys.waits_for(Wait::Gone) {
        true => AnyKind::Gone(Rc::new(Gone(keys.search()))),
        false => AnyKind::Backend(keys),
    }
}

impl AnyKind {
    /// Adds what a target at `place` needs.
    pub fn permissions(&self, place: &Place, needs: &mut Permissions) {
        match self {
            Self::Backend(target) => target.permissions(place, needs),
            Self::Gone(target) => needs.search(place, &target.0),
            Self::Neg(target) => target.permissions(place, needs),
            Self::Peering(target) => target.permissions(place, needs),
            Self::AuthorizedNetworks(target) => needs.cluster_setting(place, target.is_read_only),
            Self::NodeTags(target) => needs.cluster_setting(place, target.is_read_only()),
            Self::ControlPlane(target) => target.permissions(place, needs),
        }
    }
}
