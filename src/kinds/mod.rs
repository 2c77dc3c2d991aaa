//! The kinds of target, and the one list of the sections that make them.

pub mod backend;
pub mod change;
pub mod check;
pub mod claim;
pub mod cluster;
pub mod decision;
pub mod erased;
mod gone;
pub mod kind;
mod neg;
mod peering;
pub mod permissions;
pub mod section;

use self::section::Section;

pub const SECTIONS: &[Section] = &[
    Section::of::<peering::PeeringSettings>("peerings", "peering"),
    Section::of::<backend::BackendSettings>("backends", "backend"),
    Section::of::<neg::NegSettings>("negs", "neg"),
    Section::of::<cluster::AuthorizedNetworksSettings>(
        "authorized_networks",
        "authorized_networks",
    ),
    Section::of::<cluster::NodeTagsSettings>("node_tags", "node_tags"),
    Section::of::<cluster::ControlPlaneSettings>("control_planes", "control_plane"),
];
