//! Builds the smallest custom role that a config needs in each project, for the `permissions`
//! command. Each kind adds the permissions for its own requests.

use std::collections::{BTreeMap, BTreeSet};

use crate::explain::objects;
use crate::google::api::compute::{BACKEND_SERVICES, FIREWALLS, LIST_INSTANCES, NEGS};
use crate::google::api::container::{GET_CLUSTER, LIST_CLUSTERS, LIST_OPERATIONS};
use crate::google::api::frontends::{FORWARDING_RULES, HTTP_PROXIES, HTTPS_PROXIES, URL_MAPS};
use crate::google::api::kubernetes::{CONNECT, GATEWAY, GET_NAMESPACE, INGRESS, SERVICE};
use crate::google::api::listing::Collection;
use crate::google::api::operation::GET_CLUSTER_OPERATION;
use crate::google::api::write::UPDATE_CLUSTER;
use crate::inventory::parts;
use crate::inventory::search::{Discovery, Search, Wanted};
use crate::values::scope::{Place, UNKNOWN_PROJECT};

const FIREWALLS_OF_HOST: &str =
    "Under Shared VPC, grant compute.firewalls.get and .list in the host project too.";
/// The collections that lie between an address and a backend service.
pub const FRONT_ENDS: [Collection; 4] = [URL_MAPS, HTTP_PROXIES, HTTPS_PROXIES, FORWARDING_RULES];

#[derive(Default)]
struct Role {
    needed: BTreeSet<String>,
    optional: BTreeSet<String>,
    notes: BTreeSet<String>,
}

pub struct Permissions {
    writes: bool,
    roles: BTreeMap<String, Role>,
}

impl Permissions {
    pub fn new(writes: bool) -> Self {
        Self { writes, roles: BTreeMap::new() }
    }

    /// Each project, with its role as a file for `gcloud iam roles create --file`.
    pub fn roles(&self) -> Vec<(&str, String)> {
        let roles = self.roles.iter().filter(|(_, role)| !role.needed.is_empty());
        roles.map(|(project, role)| (project.as_str(), role.render(project))).collect()
    }

    fn role(&mut self, project: &str) -> &mut Role {
        self.roles.entry(project.to_owned()).or_default()
    }

    pub fn read(&mut self, project: &str, permissions: impl IntoIterator<Item: Into<String>>) {
        self.role(project).needed.extend(permissions.into_iter().map(Into::into));
    }

    /// Permissions that only `apply` uses.
    pub fn write(&mut self, project: &str, permissions: impl IntoIterator<Item: Into<String>>) {
        if self.writes {
            self.read(project, permissions);
        }
    }

    /// Adds permissions that are only used to explain a wait.
    pub fn optional(&mut self, project: &str, permissions: impl IntoIterator<Item: Into<String>>) {
        self.role(project).optional.extend(permissions.into_iter().map(Into::into));
    }

    pub fn note(&mut self, project: &str, note: &str) {
        self.role(project).notes.insert(note.to_owned());
    }

    /// Adds what `if_missing: skip` needs, to check that a missing cluster is not just at another
    /// location.
    pub fn skip(&mut self, place: &Place) {
        self.read(place.cluster_project(), place.cluster.as_ref().map(|_| LIST_CLUSTERS));
    }

    pub fn find_cluster(&mut self, place: &Place) {
        let Some(cluster) = &place.cluster else { return };
        self.read(&cluster.project, [GET_CLUSTER]);
        match cluster.location {
            Some(_) => self.optional(&cluster.project, [LIST_CLUSTERS]),
            None => self.read(&cluster.project, [LIST_CLUSTERS]),
        }
    }

    pub fn cluster_setting(&mut self, place: &Place, is_read_only: bool) {
        self.find_cluster(place);
        if !is_read_only {
            self.read(place.cluster_project(), [LIST_OPERATIONS]);
            self.write(place.cluster_project(), [UPDATE_CLUSTER, GET_CLUSTER_OPERATION]);
        }
    }

    /// Adds what the inventory needs for a search, and for reading its results directly.
    pub fn search(&mut self, place: &Place, search: &Search) {
        let project = if search.is_by_name() { &place.project } else { place.cluster_project() };
        self.read(project, NEGS.list_permissions());
        if !search.skips_backends {
            self.read(&place.project, BACKEND_SERVICES.list_permissions());
        }
        if search.wanted != Wanted::Negs {
            self.read(&place.project, BACKEND_SERVICES.get_permissions(search.region.as_deref()));
        }
        if search.is_by_name() {
            return;
        }
        let outputs_negs = search.wanted == Wanted::Negs || !search.is_for_a_match();
        if outputs_negs || place.cluster.is_some() {
            self.read(project, [NEGS.get_permission(false)]);
        }
        if search.wanted == Wanted::Rows {
            self.read(project, LIST_INSTANCES.into_iter().chain([LIST_CLUSTERS]));
        }
        if place.cluster.is_none() {
            return;
        }
        self.read(project, [GET_CLUSTER, LIST_CLUSTERS]);
        if search.wanted != Wanted::Negs {
            self.read(project, LIST_INSTANCES);
        }
        if search.wants_parts(place) {
            for collection in parts::collections(search).iter().chain([&FIREWALLS]) {
                self.read(project, collection.list_permissions());
                self.read(project, collection.get_permissions(None));
            }
            // With these, the commands that delete leftovers include their front ends.
            for collection in FRONT_ENDS {
                self.optional(&place.project, collection.list_permissions());
            }
            self.note(project, FIREWALLS_OF_HOST);
        }
        if search.discovery == Discovery::Compute {
            return;
        }
        self.read(project, [CONNECT, GET_NAMESPACE]);
        if search.is_for_a_match() {
            self.read(project, [SERVICE.permission("get")]);
            self.read(project, search.ingress.as_ref().map(|_| INGRESS.permission("get")));
            self.read(project, search.gateway.as_ref().map(|_| GATEWAY.permission("get")));
            self.optional(project, objects::permissions());
        } else if search.wanted == Wanted::Leftovers {
            self.optional(project, [SERVICE.permission("get")]);
        }
    }
}

impl Role {
    fn render(&self, project: &str) -> String {
        let mut text =
            format!("# gcloud iam roles create NEW_ROLE --project {project} --file THIS_FILE\n");
        if project == UNKNOWN_PROJECT {
            text += "# PROJECT is the credentials' own project, since the config names none.\n";
        }
        let notes = self.notes.iter().flat_map(|note| note.lines());
        text.extend(notes.map(|line| format!("# {line}\n")));
        text += "title: gke-latch\n\
                 description: What gke-latch needs for one config\n\
                 stage: GA\n\
                 includedPermissions:\n";
        text.extend(self.needed.iter().map(|permission| format!("- {permission}\n")));
        let optional: Vec<_> = self.optional.difference(&self.needed).collect();
        if !optional.is_empty() {
            text += "# Optional. With these it explains a wait:\n";
            text.extend(optional.iter().map(|permission| format!("# - {permission}\n")));
        }
        text
    }
}
