//! Picks a target's backend services from the inventory's matches. Also tells whether a target
//! could mean a backend service that another has selected, so that neither undoes the other's
//! grants.

use std::rc::Rc;

use super::iap::Iap;
use super::keys::{BackendSettings, Wait};
use super::state::{Found, Memory, Resource, State};
use crate::explain::near_misses;
use crate::google::api::iap::IapProject;
use crate::inventory::gather;
use crate::inventory::judge::Inventory;
use crate::inventory::matching::Match;
use crate::inventory::reader::Reader;
use crate::inventory::search::Wanted;
use crate::kinds::kind::{ResourceId, Selection};
use crate::reason::{Reason, both};
use crate::values::names::Port;
use crate::values::scope::{Place, may_be_one_project};
use crate::values::text::list;

impl BackendSettings {
    /// Selects the target's backend services. The selection's resources start with those of
    /// `State::found`, in the same order, and end with the unproven ones.
    pub(super) async fn find(
        &self,
        reader: &Reader,
        memory: &Memory,
    ) -> Result<Selection<Self>, Reason> {
        let search = self.search();
        let inventory = gather::inventory(reader, &search, &memory.search);
        let (inventory, project) = tokio::join!(inventory, reader.iap_project());
        let (inventory, project) = both(inventory, project.map(Rc::new))?;

        let mut doubt = inventory.incomplete.clone().map(Reason::from);
        let mut state = State { project: project.clone(), ..State::default() };
        let mut resources = Vec::new();
        for matched in self.matches(reader, &inventory)? {
            match matched.map(Rc::new) {
                Ok(matched) if self.excepts(&matched) => {}
                Ok(matched) => {
                    resources.push(self.resource(&project, &matched, None));
                    let backend = matched.backend.clone();
                    state.found.push(Found { backend, matched, access: None });
                }
                // Under a wildcard, an error about one app does not delay the others.
                Err(reason) if self.is_wildcard() => doubt = Some(reason),
                Err(reason) => return Err(reason),
            }
        }
        self.require_count(&state)?;

        if search.wanted == Wanted::AllBackendServices {
            let hints = near_misses::owners(&inventory);
            for (unproven, why) in inventory.unproven_backend_services() {
                let why = why.explained(hints.clone());
                resources.push(self.resource(&project, &Rc::new(unproven), Some(why)));
            }
        }
        if self.is_wildcard() {
            state.unreached = inventory.unreached();
            if doubt.is_none() {
                memory.search.keep_listings(&inventory);
            }
        }
        let is_a_set = self.is_wildcard() || self.iap.as_ref().is_some_and(Iap::only_revokes);
        Ok(Selection { found: state, resources, is_a_set, doubt })
    }

    fn matches(
        &self,
        reader: &Reader,
        inventory: &Inventory,
    ) -> Result<Vec<Result<Match, Reason>>, Reason> {
        let is_for_every_app = self.is_wildcard() && inventory.search.namespace().is_none();
        let reason = match inventory.backend_services(self.takes_a_mesh()) {
            Ok(matches) => return Ok(matches),
            Err(reason) => reason,
        };
        match &self.surroundings().project_came_from {
            // `*/*` cannot be misspelt, so in the right project it may match nothing.
            None if is_for_every_app && self.min_matches.is_none() => Ok(Vec::new()),
            Some(origin) if is_for_every_app && reason.is_absent() && !reader.skips_missing => {
                let project = &reader.place.project;
                let cause =
                    format!("*/* matches nothing in project {project}, which came from {origin}");
                let hint = "If that is the right project, name it with --project or LATCH_PROJECT";
                Err(Reason::refused(cause).hint(hint))
            }
            _ => {
                let reason = reason.explained(near_misses::owners(inventory));
                Err(reason.near(near_misses::instead(reader, inventory)))
            }
        }
    }

    /// A backend service that several Services share is spared if any of them is excepted.
    fn excepts(&self, matched: &Match) -> bool {
        let services = matched.services.iter().map(|(service, _)| service);
        self.except.iter().any(|item| services.clone().any(|service| item.has_service(service)))
    }

    /// GKE's own default backends are not apps, so a wildcard never reports them as open.
    pub(super) fn counts_as_an_app(&self, matched: &Match) -> bool {
        !(self.is_wildcard() && matched.is_gkes_own())
    }

    fn resource(
        &self,
        project: &Rc<IapProject>,
        matched: &Rc<Match>,
        unproven: Option<Reason>,
    ) -> (ResourceId, Resource) {
        let backend = &matched.backend;
        let id = match (&unproven, &self.iap) {
            (Some(_), _) => ResourceId::to_read(&format!("unproven policy {}", backend.id)),
            (None, Some(_)) => ResourceId {
                key: format!("{backend} {}", backend.id),
                name: Some(format!("the IAP policy of {backend}, id {}", backend.id)),
                part_of: None,
            },
            _ if self.waits_for(Wait::Protected) => {
                ResourceId::to_read(&format!("policy {}", backend.id))
            }
            _ => ResourceId::to_read(&backend.id),
        };
        (id, Resource { project: project.clone(), matched: matched.clone(), unproven })
    }

    fn require_count(&self, state: &State) -> Result<(), Reason> {
        let (search, count, names) = (self.search(), state.found.len(), list(state.backends()));
        if count > 1 && !self.takes_several() {
            let keys = match self.service {
                Some(_) => "`name`, `region`, `ingress` or `gateway`",
                None => "`region`",
            };
            let cause = format!("{count} backend services match {search}: {names}");
            let all = self.spelling.spell("match: all");
            return Err(Reason::refused(cause).hint(format!("Narrow it with {keys}, or set {all}")));
        }
        match self.min_matches.filter(|min| count < *min) {
            Some(min) => Err(Reason::not_yet(format!(
                "{count} of {min} backend services for {search}: {names}"
            ))),
            None => Ok(()),
        }
    }

    /// Whether this target could mean a backend service that another target has selected, going by
    /// its project, cluster, Service, port and name. Whatever is unknown counts as fitting.
    pub(super) fn fits(&self, place: &Place, project: &IapProject, matched: &Match) -> bool {
        let search = self.search();
        let is_wanted = |(service, port): &(String, Option<u16>)| {
            let is_on_port = match (&self.port, port) {
                (Some(Port::Number(wanted)), Some(port)) => wanted == port,
                _ => true,
            };
            search.covers(Some(service)) && is_on_port
        };
        let has_uid =
            |uid: &str| matched.cluster_uids.is_empty() || matched.cluster_uids.contains(uid);
        let is_in_cluster = matched.cluster.as_ref().is_none_or(|it| it.may_be_at(place))
            && self.cluster_uid.as_deref().is_none_or(has_uid);
        may_be_one_project(&place.project, &project.id)
            && search.fits(&matched.backend)
            && !self.excepts(matched)
            && (is_in_cluster || search.is_by_name())
            && (matched.services.is_empty() || matched.services.iter().any(is_wanted))
    }

    /// Whether the config alone shows that this target is a wildcard that includes `other`'s
    /// Service.
    pub fn reaches(&self, place: &Place, other: &Self, other_place: &Place) -> bool {
        let Some(service) = other.search().service.filter(|_| self.is_wildcard()) else {
            return false;
        };
        let is_in_place = place.project == other_place.project
            && (place.cluster.is_none() || place.cluster == other_place.cluster);
        let is_narrowed = self.region.is_some() || self.cluster_uid.is_some();
        let may_be_excepted =
            self.except.iter().any(|it| it.namespace().is_none() || it.has_service(&service));
        is_in_place && !is_narrowed && !may_be_excepted && self.search().covers(Some(&service))
    }
}
