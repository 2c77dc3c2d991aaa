//! The keys of a `peerings` target.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::google::api::networks::Flag;
use crate::kinds::check::{Checked, Context, Keys, Mistake};
use crate::kinds::demand::Demand;
use crate::kinds::kind::Kind;
use crate::values::names::PeeringPattern;
use crate::values::scope::{NetworkName, Place};
use crate::values::variables::Spelling;

/// A VPC peering, and the route exchange flags that it should have.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, expecting = "a peering's keys")]
pub struct PeeringSettings {
    /// The peering's name. With a trailing `*`, it must match exactly one. Default: the peering of
    /// the cluster's control plane.
    pub name: Option<PeeringPattern>,
    /// The network, by name, path or URL. Default: the cluster's, even in a Shared VPC host. Beside
    /// `name`, a network's plain name is looked for in `project`.
    pub network: Option<NetworkName>,
    /// Send custom routes to the peer. Absent: left alone.
    export_custom_routes: Option<bool>,
    /// Accept the peer's custom routes. Absent: left alone.
    import_custom_routes: Option<bool>,
    /// Send subnet routes with public addresses. Absent: left alone.
    export_subnet_routes_with_public_ip: Option<bool>,
    /// Accept the peer's subnet routes with public addresses. Absent: left alone.
    import_subnet_routes_with_public_ip: Option<bool>,
    /// Fail if the cluster has no peering, instead of reporting not_applicable.
    pub required: bool,
    #[serde(skip)]
    pub spelling: Spelling,
}

pub const fn key(flag: Flag) -> &'static str {
    match flag {
        Flag::ExportCustom => "export_custom_routes",
        Flag::ImportCustom => "import_custom_routes",
        Flag::ExportPublic => "export_subnet_routes_with_public_ip",
        Flag::ImportPublic => "import_subnet_routes_with_public_ip",
    }
}

impl PeeringSettings {
    pub fn wanted(&self, flag: Flag) -> Option<bool> {
        match flag {
            Flag::ExportCustom => self.export_custom_routes,
            Flag::ImportCustom => self.import_custom_routes,
            Flag::ExportPublic => self.export_subnet_routes_with_public_ip,
            Flag::ImportPublic => self.import_subnet_routes_with_public_ip,
        }
    }

    /// The flags that the config gives.
    pub fn flags(&self) -> Vec<(Flag, bool)> {
        Flag::ALL.into_iter().filter_map(|flag| Some((flag, self.wanted(flag)?))).collect()
    }

    /// The peering, in the config's words.
    fn in_config(&self, place: &Place) -> Option<String> {
        let resource = match (&self.name, &self.network) {
            (Some(name), Some(network)) => {
                let project = network.project.as_deref().unwrap_or(&place.project);
                format!("peering {name} of network {} in project {project}", network.name)
            }
            (Some(name), None) => {
                format!("peering {name} in the network of {}", place.cluster.as_ref()?)
            }
            (None, _) => format!("the peering of {}", place.cluster.as_ref()?),
        };
        Some(resource)
    }
}

impl Keys for PeeringSettings {
    const DESIRED: &[&str] = &[
        key(Flag::ExportCustom),
        key(Flag::ImportCustom),
        key(Flag::ExportPublic),
        key(Flag::ImportPublic),
    ];

    fn check(&mut self, context: &Context) -> Result<Checked, Mistake> {
        self.spelling = context.spelling;
        context.forbid_skip("required", self.required)?;
        let mut demand = Demand::default();
        for (flag, is_on) in self.flags() {
            demand.flag(key(flag), Some(is_on));
            context.forbid_skip(key(flag), is_on)?;
        }
        match (&self.name, &self.network) {
            (None, _) => context.require_cluster("", "a peering without `name`")?,
            (_, None) => context.require_cluster("name", "a peering without `network`")?,
            _ => {}
        }

        let resource = self.in_config(context.place);
        let mut checked = Checked { resource, demand, ..Checked::with_outputs(Self::OUTPUTS) };
        checked.ignores_cluster = self.name.is_some() && self.network.is_some();
        // Only a cluster's own peering has endpoints.
        checked.output_keys.retain(|key| self.name.is_none() || !key.ends_with("_endpoint"));
        Ok(checked)
    }
}
