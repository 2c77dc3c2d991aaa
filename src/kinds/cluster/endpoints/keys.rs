//! The keys of a `control_planes` target.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::kinds::check::{Context, Mistake};
use crate::kinds::demand::Demand;
use crate::values::variables::Spelling;

pub const DNS_ACCESS: &str = "dns_access";
pub const GLOBAL_ACCESS: &str = "global_access";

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

    pub fn check_rules(&mut self, context: &Context) -> Result<(), Mistake> {
        self.spelling = context.spelling;
        self.only_waits = context.ignored.is_some();
        context.require_cluster("", "a control_planes target")?;
        context.forbid_skip(DNS_ACCESS, self.dns_access == Some(true))?;
        context.forbid_skip(GLOBAL_ACCESS, self.global_access == Some(true))?;
        context.forbid_skip("reachable", self.reachable)
    }
}
