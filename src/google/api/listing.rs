//! Lists any of Compute's collections across all zones and regions, or reads one of its resources.
//! `compute` and `frontends` define the collections. A listing also returns its `Gaps`, so that an
//! outage is never mistaken for a resource being absent.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::pager::Pages;
use super::{Api, Call, Link};
use crate::google::error::{ApiError, Class, Result};
use crate::values::names::region_of;
use crate::values::text::list;

/// From this API version on, a listing returns partial results in an outage. gcloud asks for it
/// too.
const PARTIAL_RESULTS_VERSION: &str = "2026-09-01";
const UNKNOWN_SCOPE: &str = "part of the project";

pub struct Collection {
    /// The collection's name in a URL.
    pub name: &'static str,
    pub noun: &'static str,
    pub fields: &'static str,
    /// The permission prefix for global or zonal resources, then any other prefix for regional
    /// ones.
    pub permissions: &'static [&'static str],
}

impl Collection {
    pub fn list_permissions(&self) -> Vec<String> {
        self.permissions.iter().map(|start| format!("{start}.list")).collect()
    }

    /// The permissions to read a resource in `region`, which may be `global`. `None` means either.
    pub fn get_permissions(&self, region: Option<&str>) -> Vec<String> {
        match region {
            None => vec![self.get_permission(false), self.get_permission(true)],
            Some(region) => vec![self.get_permission(region != "global")],
        }
    }

    pub fn get_permission(&self, is_regional: bool) -> String {
        let start = if is_regional { self.permissions.last() } else { self.permissions.first() };
        format!("{}.get", start.unwrap_or(&self.name))
    }
}

/// The zones and regions that a listing could not reach. A resource may exist there unlisted.
#[derive(Default)]
pub struct Gaps {
    action: String,
    scopes: BTreeSet<String>,
}

impl Gaps {
    pub fn new(action: &str, scopes: impl IntoIterator<Item = String>) -> Self {
        Self { action: action.to_owned(), scopes: scopes.into_iter().collect() }
    }

    /// Fails if the listing missed `global`, `region` or one of its zones. With no `region`, it
    /// fails if the listing missed anything.
    pub fn require_none_in(&self, region: Option<&str>) -> Result<()> {
        let matters = |scope: &&String| {
            let location = scope.rsplit('/').next().unwrap_or_default();
            let is_regional = location.contains('-');
            !is_regional || region.is_none_or(|region| region_of(location) == region)
        };
        let missing: Vec<_> = self.scopes.iter().filter(matters).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let reason = format!("the listing is incomplete; no answer from {}", list(missing));
        Err(ApiError::new(Class::Busy, &self.action, reason))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound = "T: DeserializeOwned")]
struct Aggregated<T> {
    #[serde(default)]
    items: BTreeMap<String, Scoped<T>>,
    #[serde(default)]
    unreachables: Vec<String>,
    #[serde(default)]
    warning: Warning,
}

#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
struct Scoped<T> {
    #[serde(default, alias = "backendServices", alias = "networkEndpointGroups")]
    #[serde(alias = "urlMaps", alias = "targetHttpProxies", alias = "targetHttpsProxies")]
    #[serde(alias = "forwardingRules", alias = "sslCertificates")]
    #[serde(alias = "targetPools", alias = "instanceGroups")]
    resources: Vec<T>,
    #[serde(default)]
    warning: Warning,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Warning {
    code: String,
}

impl Warning {
    fn is_partial(&self) -> bool {
        matches!(self.code.as_str(), "UNREACHABLE" | "PARTIAL_SUCCESS")
    }
}

/// One page of a listing that is not aggregated.
#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
pub(super) struct Items<T> {
    #[serde(default)]
    pub items: Vec<T>,
}

impl Api {
    /// For a collection that has only global resources, and so no aggregated listing.
    pub async fn list_global<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        project: &str,
    ) -> Result<Vec<T>> {
        let Collection { name, noun, fields, .. } = collection;
        let action = format!("list {noun}s in project {project}");
        let call =
            Call::new(action, &self.endpoints.compute, &["projects", project, "global", name])?
                .needs(&collection.list_permissions().join(" and "), project)
                .query("fields", &format!("items({fields}),nextPageToken"));
        let mut items = Vec::new();
        let mut pages = Pages::new(self, call);
        while let Some(page) = pages.next::<Items<T>>().await? {
            items.extend(page.items);
        }
        Ok(items)
    }

    /// Hands each resource of the project to `keep`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        project: &str,
        mut keep: impl FnMut(T),
    ) -> Result<Gaps> {
        let Collection { name, noun, fields, .. } = collection;
        let action = format!("list {noun}s in project {project}");
        // This one listing has no top-level `warning`, and Google refuses an unknown field.
        let warning = if *name == "targetHttpProxies" { "" } else { ",warning/code" };
        let items = format!("items/*/{name}({fields}),items/*/warning/code");
        let mask = format!("{items},nextPageToken,unreachables{warning}");
        let path = ["projects", project, "aggregated", name];
        let call = Call::new(action.clone(), &self.endpoints.compute, &path)?
            .needs(&collection.list_permissions().join(" and "), project)
            .query("fields", &mask);
        let call = Call { version: Some(PARTIAL_RESULTS_VERSION), ..call };

        let mut missing = Vec::new();
        let mut is_partial = false;
        let mut pages = Pages::new(self, call);
        while let Some(page) = pages.next::<Aggregated<T>>().await? {
            is_partial |= page.warning.is_partial();
            missing.extend(page.unreachables);
            for (scope, scoped) in page.items {
                if scoped.warning.is_partial() {
                    missing.push(scope);
                }
                scoped.resources.into_iter().for_each(&mut keep);
            }
        }
        if is_partial && missing.is_empty() {
            missing.push(UNKNOWN_SCOPE.to_owned());
        }
        Ok(Gaps::new(&action, missing))
    }

    /// Reads one resource by name. If it has been recreated, the reply has a new id.
    pub async fn get<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        link: &Link,
    ) -> Result<T> {
        let action = format!("read {} {}", collection.noun, link.name());
        let call = self.call_on(action, collection, link, None)?;
        self.json(call.query("fields", collection.fields)).await
    }

    /// A call on one resource, or to one of its methods that only read.
    pub(super) fn call_on(
        &self,
        action: String,
        collection: &Collection,
        link: &Link,
        method: Option<&str>,
    ) -> Result<Call> {
        let mut path = vec!["projects", link.project()];
        match (link.get("zones"), link.get("regions")) {
            (Some(zone), _) => path.extend(["zones", zone]),
            (None, Some(region)) => path.extend(["regions", region]),
            (None, None) => path.push("global"),
        }
        path.extend([collection.name, link.name()]);
        path.extend(method);
        let permission = collection.get_permission(link.get("regions").is_some());
        Ok(Call::new(action, &self.endpoints.compute, &path)?.needs(&permission, link.project()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_gap_that_touches_the_region_matters() {
        let table = [
            ("regions/us-east4", Some("europe-west1"), true),
            ("zones/europe-west10-a", Some("europe-west1"), true),
            ("zones/europe-west1-c", Some("europe-west1"), false),
            ("europe-west1", Some("europe-west1"), false),
            ("global", Some("europe-west1"), false),
            (UNKNOWN_SCOPE, Some("europe-west1"), false),
            ("regions/us-east4", Some("global"), true),
            ("regions/us-east4", None, false),
        ];
        for (scope, region, is_complete) in table {
            let gaps = Gaps::new("list", [scope.to_owned()]);
            assert_eq!(gaps.require_none_in(region).is_ok(), is_complete, "{scope} {region:?}");
        }
    }
}
