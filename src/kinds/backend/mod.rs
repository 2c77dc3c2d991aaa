//! A backend service: its IAP binding, and the waits until it serves.

pub mod access;
mod binding;
mod certificates;
mod frontends;
mod iap;
pub mod inherited;
mod keys;
pub mod policy;
mod serving;
mod sign_in;
mod state;
mod url;

use std::rc::Rc;

use self::binding::Context as EditContext;
use self::iap::Iap;
pub use self::keys::BackendSettings;
use self::keys::{Matching, Wait};
use self::state::{Access, Found, Memory, Resource, State, Stored, confirm, require_same};
use crate::explain::{near_misses, objects};
use crate::google::api::iap::Policy;
use crate::google::api::write::Write;
use crate::inventory::gather;
use crate::inventory::matching::Match;
use crate::inventory::operations::Suspects;
use crate::inventory::reader::Reader;
use crate::inventory::search::Wanted;
use crate::kinds::change::Change;
use crate::kinds::check::{Checked, Context, Keys, Mistake};
use crate::kinds::kind::{Decision, Kind, Output, Reading, ResourceId, Selection, Wishes};
use crate::reason::{Reason, both};
use crate::values::names::Port;
use crate::values::scope::Place;
use crate::values::text::{join, list};

impl Keys for BackendSettings {
    const DESIRED: &[&str] = &["iap"];

    fn check(&mut self, context: &Context) -> Result<Checked, Mistake> {
        self.check_rules(context)?;
        let resource = self.iap.as_ref().map(|_| self.in_config(context.place));
        let demand = self.iap.as_ref().map(Iap::demand).unwrap_or_default();
        Ok(Checked { resource, demand, ..Checked::with_outputs(Self::OUTPUTS) })
    }
}

impl Kind for BackendSettings {
    const OUTPUTS: &[Output<State>] = &[
        ("name", |state| state.each(|backend| backend.name.clone())),
        ("id", |state| state.each(|backend| backend.id.clone())),
        ("region", |state| state.each(|backend| backend.region().unwrap_or_default().into())),
        ("audience", |state| state.each(|backend| state.audience(backend))),
        ("iap_enabled", |state| state.each(|backend| backend.iap_enabled().to_string())),
        ("neg", |state| join(state.found.iter().map(|found| found.matched.neg()), ",")),
        ("security_policy", |state| state.each(|backend| backend.security_policy().into())),
        ("oauth_client_id", |state| state.each(|backend| backend.oauth_client_id().into())),
        ("address", |state| join(&state.serving.front.addresses, ",")),
        ("hosts", |state| join(&state.serving.front.hosts, ",")),
        ("healthy", |state| join(&state.serving.health, ",")),
    ];

    type Found = State;
    type Resource = Resource;
    type Stored = Stored;
    type Memory = Memory;

    async fn select(&self, reader: &Reader, memory: &Memory) -> Result<Selection<Self>, Reason> {
        let (matches, project) = tokio::join!(self.matches(reader, memory), reader.iap_project());
        let ((matches, doubt), project) = match both(matches, project) {
            Ok(found) => found,
            Err(reason) => return Err(self.explain(reader, memory, reason).await),
        };
        let mut state = State { project: Rc::new(project), ..State::default() };
        let mut resources = Vec::new();
        for matched in matches.into_iter().map(Rc::new) {
            let (project, backend) = (state.project.clone(), matched.backend.clone());
            let id = match self.iap {
                None => ResourceId::to_read(&backend.id),
                Some(_) => ResourceId {
                    key: format!("{backend} {}", backend.id),
                    name: format!("the IAP policy of {backend}, id {}", backend.id),
                    part_of: None,
                },
            };
            resources.push((id, Resource { project, matched: matched.clone() }));
            state.found.push(Found { matched, backend, access: None });
        }
        let is_a_set = self.iap.as_ref().is_some_and(Iap::only_revokes);
        Ok(Selection { found: state, resources, is_a_set, doubt })
    }

    async fn read(
        reader: &Reader,
        Resource { project, matched }: &Resource,
        wishes: &Wishes<Self>,
        _: &Suspects,
    ) -> Result<Stored, Reason> {
        let (listed, targets) = (&matched.backend, &wishes.in_force);
        let iaps = || targets.iter().filter_map(|target| target.iap.as_ref());
        // A wildcard's listing is confirmed by a second one, which spares Compute's quota.
        let confirms = !targets.iter().all(|target| target.is_wildcard());
        let backend =
            async { if confirms { confirm(reader, listed).await.map(Some) } else { Ok(None) } };
        if iaps().next().is_none() {
            return Ok(Stored { backend: backend.await?, policy: None, roles: Default::default() });
        }
        let (policy, backend) = tokio::try_join!(policy::read(reader, project, listed), backend)?;
        let mut stored =
            Stored { backend, policy: Some(policy.clone()), roles: Default::default() };
        if iaps().any(Iap::shuts_out) {
            let bindings = [&policy.bindings[..], &own_bindings(wishes)].concat();
            stored.roles = inherited::roles_in(reader, &bindings, access::Level::Backend).await?;
        }
        let needs_a_write = || targets.iter().any(|it| it.edit(&policy, &stored, wishes).is_some());
        if stored.backend.is_none() && needs_a_write() {
            stored.backend = Some(confirm(reader, listed).await?);
        }
        Ok(stored)
    }

    fn decide(
        &self,
        Resource { matched, .. }: &Resource,
        stored: &Stored,
        wishes: &Wishes<Self>,
        _: Option<&Write>,
    ) -> Result<Decision, Reason> {
        let edited = stored.policy.as_ref().and_then(|policy| self.edit(policy, stored, wishes));
        let backend = match stored.backend.is_some() || edited.is_some() {
            true => require_same(&matched.backend, stored.backend.as_ref())?,
            false => &matched.backend,
        };
        let (Some(iap), Some(policy)) = (&self.iap, &stored.policy) else {
            return Ok(Decision::AsAsked);
        };
        let Some(edited) = edited else {
            return Ok(Decision::as_asked(!iap.remove_members.is_empty() || iap.only_revokes()));
        };
        if matched.serves.len() > 1 && !self.allow_shared {
            let cause = format!(
                "backend service {backend} is shared by {}, and an IAP change would apply to all",
                list(&matched.serves)
            );
            let key = self.spelling.spell("allow_shared: true");
            return Err(Reason::refused(cause).hint(format!("If that is meant, set {key}")));
        }
        policy.require_etag(backend)?;
        Ok(Decision::Change(binding::change(iap, policy, &edited, backend)))
    }

    fn merge(
        Resource { project, matched }: &Resource,
        stored: &Stored,
        due: &[&Self],
        wishes: &Wishes<Self>,
    ) -> Result<Write, Reason> {
        let mut policy = stored.policy.clone().ok_or(Reason::refused("its policy was not read"))?;
        for target in due {
            policy = target.edit(&policy, stored, wishes).map_or(policy, Rc::new);
        }
        Ok(Write::IapPolicy { project: project.clone(), backend: matched.backend.clone(), policy })
    }

    /// Another target may grant a member that this one would revoke, or revoke one that fails it.
    fn depends_on_others(&self) -> bool {
        self.iap.as_ref().is_some_and(Iap::revokes)
    }

    fn may_select(&self, place: &Place, Resource { matched, .. }: &Resource) -> bool {
        let search = self.search();
        let is_wanted = |(service, port): &(String, Option<u16>)| {
            let is_on_port = match (&self.port, port) {
                (Some(Port::Number(wanted)), Some(port)) => wanted == port,
                _ => true,
            };
            search.covers(Some(service)) && is_on_port
        };
        let is_in_cluster = matched.cluster.as_ref().is_none_or(|it| it.may_be_at(place));
        self.iap.is_some()
            && search.fits(&matched.backend)
            && (is_in_cluster || search.is_by_name())
            && (matched.services.is_empty() || matched.services.iter().any(is_wanted))
    }

    fn update(state: &mut State, index: usize, reading: &Reading<Self>) {
        let (Some(found), stored) = (state.found.get_mut(index), &reading.stored) else { return };
        found.backend = stored.backend.clone().unwrap_or_else(|| found.backend.clone());
        let policy = match &reading.planned {
            Some(Write::IapPolicy { policy, .. }) => Some(policy),
            _ => stored.policy.as_ref(),
        };
        found.access = policy.map(|policy| Access {
            policy: policy.clone(),
            context: Rc::new(policy::context(policy, &stored.roles, own_bindings(&reading.wishes))),
        });
    }

    async fn check(
        &self,
        reader: &Reader,
        state: &mut State,
        memory: &Memory,
        _: &[Change],
    ) -> Result<(), Reason> {
        if let Some(iap) = &self.iap {
            policy::require_shut_out(reader, iap, state).await?;
        }
        match serving::require_serving(self, reader, state, memory).await {
            Ok(()) => Ok(()),
            Err(reason) => Err(self.explain(reader, memory, reason).await),
        }
    }

    fn summary(&self, state: &State, made: &[Change]) -> String {
        let owner =
            self.service.as_ref().map(|_| format!("{} has ", self.search().service_and_port()));
        let owner = owner.unwrap_or_default();
        let is_on = state.backends().all(|backend| backend.iap_enabled());
        let is_off = state.backends().all(|backend| !backend.iap_enabled());
        let mut parts = vec![
            match state.found.len() {
                count if self.is_wildcard() => format!("{owner}{count} backend services"),
                _ => format!("{owner}backend service {}", list(state.backends())),
            },
            format!(
                "IAP is {}",
                if is_on {
                    "on"
                } else if is_off {
                    "off"
                } else {
                    "off on some"
                }
            ),
        ];
        if self.written_iap().is_none_or(|iap| iap.members().is_empty() && !iap.revokes()) {
            parts.push("nothing was granted".to_owned());
        }
        let idle = self.iap.as_ref().map(|iap| binding::idle(iap, made)).unwrap_or_default();
        if !idle.is_empty() {
            parts.push(format!("nothing to revoke from {}", list(idle)));
        }
        parts.extend(state.serving.findings());
        join(parts, "; ")
    }

    fn warnings(&self, state: &State) -> Vec<String> {
        let mut warnings = Vec::new();
        let Some(iap) = &self.iap else { return warnings };
        for Found { backend, access, .. } in &state.found {
            let public = access.iter().flat_map(|it| binding::unasked_public(iap, &it.policy));
            warnings.extend(public.map(|member| {
                format!(
                    "{member} holds {} on {backend}, which opens it to the public. That is left \
                     alone; {} would revoke it",
                    iap.role,
                    self.spelling.spell("iap.remove_members")
                )
            }));
        }
        warnings.extend(state.iap_is_off().filter(|_| !self.waits_for(Wait::Iap)));
        warnings
    }
}

fn own_bindings(wishes: &Wishes<BackendSettings>) -> Vec<crate::google::api::iap::Binding> {
    let targets = wishes.in_force.iter().chain(&wishes.possible);
    policy::own_bindings(targets.filter_map(|target| target.iap.as_ref()))
}

impl BackendSettings {
    /// The policy with this target's wish fulfilled. `None`: it is so already.
    fn edit(&self, policy: &Policy, stored: &Stored, wishes: &Wishes<Self>) -> Option<Policy> {
        let iap = self.iap.as_ref()?;
        let context = match iap.shuts_out() {
            true => policy::context(policy, &stored.roles, own_bindings(wishes)),
            false => EditContext::default(),
        };
        binding::edit(iap, policy, &context)
    }

    /// The backend services that it has found, and why there may be more.
    async fn matches(
        &self,
        reader: &Reader,
        memory: &Memory,
    ) -> Result<(Vec<Match>, Option<Reason>), Reason> {
        let search = self.search();
        let inventory = gather::inventory(reader, &search, &memory.search).await?;
        let with_owners = |reason: Reason| reason.explained(near_misses::owners(&inventory));
        let found = inventory.backend_services(self.takes_a_mesh());
        let found = found
            .map_err(|reason| with_owners(reason).near(near_misses::instead(reader, &inventory)))?;
        let (mut matches, mut doubt) = (Vec::new(), None);
        for one in found {
            match one {
                Ok(matched) => matches.push(matched),
                Err(reason) if self.is_wildcard() => doubt = Some(reason),
                Err(reason) => return Err(reason),
            }
        }
        if search.wanted == Wanted::AllBackendServices {
            doubt = doubt.or_else(|| inventory.other_backend_services().map(with_owners));
        }
        if doubt.is_none() || !matches.is_empty() {
            self.require_count(&matches)?;
        }
        if self.is_wildcard() && doubt.is_none() {
            memory.search.keep_listings(&inventory);
        }
        Ok((matches, doubt))
    }

    fn require_count(&self, matches: &[Match]) -> Result<(), Reason> {
        let (search, count, min) = (self.search(), matches.len(), self.min_matches.unwrap_or(1));
        let names = list(matches.iter().map(|found| &found.backend));
        if count > 1 && self.matching == Matching::One && !self.is_wildcard() {
            let keys = match self.service {
                Some(_) => "`name`, `region`, `ingress` or `gateway`",
                None => "`region`",
            };
            return Err(Reason::refused(format!(
                "{count} backend services match {search}: {names}"
            ))
            .hint(format!("Narrow it with {keys}, or set {}", self.spelling.spell("match: all"))));
        }
        if count < min {
            return Err(Reason::not_yet(format!(
                "{count} of {min} backend services for {search}: {names}"
            )));
        }
        Ok(())
    }

    async fn explain(&self, reader: &Reader, memory: &Memory, reason: Reason) -> Reason {
        // For a target that is cleaning up, absence is no mistake.
        if reader.skips_missing || !reason.is_not_yet() {
            return reason;
        }
        reason.explained(
            objects::explain(reader, &self.search(), self.wants_iap(), &memory.explanation).await,
        )
    }
}

#[cfg(test)]
mod tests;
