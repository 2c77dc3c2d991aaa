//! The keys of a `control_planes` target.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::kinds::check::{Checked, Context, Keys, Mistake};
use crate::kinds::cluster::setting;
use crate::kinds::demand::Demand;
use crate::kinds::kind::Kind;
use crate::values::variables::Spelling;

pub const DNS_ACCESS: &str = "dns_access";
pub const GLOBAL_ACCESS: &str = "global_access";
pub const SETTING: &str = "endpoints";
/// The kinds that can open or close a way in.
const OPENERS: &[&str] = &["peering", "authorized_networks", "control_plane"];

/// The endpoints of a cluster's control plane, and whether it answers this runner.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "keys such as `reachable`")]
pub struct ControlPlaneSettings {
    /// Whether the DNS endpoint takes outside traffic. Closing a cluster's last way in is refused.
    /// Absent: left alone.
    pub dns_access: Option<bool>,
    /// Whether the private endpoint answers other regions. Absent: left alone.
    pub global_access: Option<bool>,
    /// Wait until the Kubernetes API itself answers this runner.
    pub reachable: bool,
    #[serde(skip)]
    pub spelling: Spelling,
    /// Set by `wait` and `external`, which open nothing.
    #[serde(skip)]
    pub only_waits: bool,
}

impl ControlPlaneSettings {
    pub fn is_read_only(&self) -> bool {
        self.dns_access.is_none() && self.global_access.is_none()
    }

    pub fn demand(&self) -> Demand {
        let mut demand = Demand::default();
        demand.flag(DNS_ACCESS, self.dns_access);
        demand.flag(GLOBAL_ACCESS, self.global_access);
        demand
    }
}

impl Keys for ControlPlaneSettings {
    const DESIRED: &[&str] = &[DNS_ACCESS, GLOBAL_ACCESS];

    fn check(&mut self, context: &Context) -> Result<Checked, Mistake> {
        self.spelling = context.spelling;
        self.only_waits = context.ignored.is_some();
        context.require_cluster("", "a control_planes target")?;
        context.forbid_skip(DNS_ACCESS, self.dns_access == Some(true))?;
        context.forbid_skip(GLOBAL_ACCESS, self.global_access == Some(true))?;
        context.forbid_skip("reachable", self.reachable)?;

        let (resource, demand) = (setting::in_config(SETTING, context.place), self.demand());
        let follows = if self.reachable { OPENERS } else { &[] };
        Ok(Checked { resource, demand, follows, ..Checked::with_outputs(Self::OUTPUTS) })
    }
}
