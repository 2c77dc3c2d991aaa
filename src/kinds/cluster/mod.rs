//! The kinds that change a cluster's own settings: `endpoints`, authorized `networks` and node
//! `tags`. They share `setting`, and the first two also share `read_back`.

pub mod endpoints;
pub mod networks;
mod read_back;
mod setting;
mod tags;

pub use self::endpoints::keys::ControlPlaneSettings;
pub use self::networks::keys::AuthorizedNetworksSettings;
pub use self::tags::NodeTagsSettings;
