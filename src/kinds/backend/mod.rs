//! A backend service: its IAP binding, and the waits until it serves.

pub mod access;
mod binding;
mod certificates;
mod frontends;
mod iap;
pub mod inherited;
mod keys;
mod policy;
mod serving;
mod sign_in;
mod state;
mod url;

use std::rc::Rc;

use futures_util::{StreamExt, stream};

use self::iap::Iap;
pub use self::keys::BackendSettings;
use self::keys::{Matching, Wait};
use self::state::{Found, State, Stored, confirm};
use crate::explain::{near_misses, objects};
use crate::google::api::compute::BackendService;
use crate::google::api::write::Write;
use crate::google::error::Class;
use crate::inventory::gather;
use crate::inventory::matching::Match;
use crate::inventory::reader::Reader;
use crate::inventory::search::Wanted;
use crate::kinds::change::Diff;
use crate::kinds::check::{Context, Mistake};
use crate::kinds::claim::Resource;
use crate::kinds::decision::{Change, Decision};
use crate::kinds::gone::Gone;
use crate::kinds::kind::{Kind, Output};
use crate::kinds::permissions::Permissions;
use crate::kinds::section::{Keys, Target};
use crate::reason::{Reason, both};
use crate::values::scope::Place;
use crate::values::text::{join, list};

const READS_AT_ONCE: usize = 16;

impl Keys for BackendSettings {
    const DESIRED: &[&str] = &["iap"];

    fn check(mut self, context: &Context) -> Result<Target, Mistake> {
        self.check_rules(context)?;
        if self.waits_for(Wait::Gone) {
            // It has the same keys as any other backend, all empty.
            let output_keys = Self::OUTPUTS.iter().map(|(key, _)| *key).collect();
            return Ok(Target { output_keys, ..Target::new(Gone(self.search())) });
        }
        let resource = self.iap.as_ref().map(|_| self.in_config(context.place));
        let demand = self.iap.as_ref().map(Iap::demand).unwrap_or_default();
        Ok(Target { resource, demand, ..Target::new(self) })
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

    type State = State;

    fn permissions(&self, place: &Place, needs: &mut Permissions) {
        self.needs(place, needs);
    }

    async fn locate(&self, reader: &Reader<'_>) -> Result<State, Reason> {
        match policy::in_step(reader, self.iap.as_ref(), self.find(reader)).await {
            Ok(state) => Ok(state),
            Err(reason) => Err(self.explain(reader, reason).await),
        }
    }

    async fn read(&self, reader: &Reader<'_>, known: &State) -> Result<State, Reason> {
        let reads = stream::iter(&known.found).map(async |Found { matched, .. }| match &self.iap {
            Some(iap) => policy::read(reader, iap, &known.project, matched).await,
            None => {
                let backend = confirm(reader, &matched.backend).await?;
                Ok(Found { matched: matched.clone(), backend, stored: None })
            }
        });
        let mut reads = reads.buffered(READS_AT_ONCE);
        let (project, doubt) = (known.project.clone(), known.doubt.clone());
        let mut state = State { project, doubt, ..State::default() };
        while let Some(read) = reads.next().await {
            match read {
                Ok(found) => state.found.push(found),
                // A leaver is first taken out of all the others.
                Err(error) if self.is_wildcard() && error.class == Class::Propagating => {
                    state.doubt = Some(error.into());
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(state)
    }

    fn decide(&self, state: &State, _: Option<&Write>) -> Result<Decision, Reason> {
        let Some(iap) = &self.iap else { return Ok(Decision::Done) };
        let (mut changes, mut refusal) = (Vec::new(), None);
        for Found { matched, backend, stored } in &state.found {
            let Some(Stored { policy, edited: Some(edited), .. }) = stored else { continue };
            if matched.serves.len() > 1 && !self.allow_shared {
                refusal = Some(
                    Reason::refused(format!(
                        "backend service {backend} is shared by {}, and an IAP change would apply \
                         to all",
                        list(&matched.serves)
                    ))
                    .hint(format!(
                        "If that is meant, set {}",
                        self.spelling.spell("allow_shared: true")
                    )),
                );
                continue;
            }
            policy.require_etag(backend)?;
            let diff = binding::diff(iap, policy, edited, backend);
            let (project, backend, policy) =
                (state.project.clone(), backend.clone(), edited.clone());
            changes.push(Change { diff, write: Write::IapPolicy { project, backend, policy } });
        }
        // A leaver is first taken out of all the others.
        if let Some(refusal) = refusal.filter(|_| changes.is_empty() || !self.is_wildcard()) {
            return Err(refusal);
        }
        let rests_on_absence = !iap.remove_members.is_empty() || iap.only_revokes();
        Ok(Decision::of_changes(changes, rests_on_absence))
    }

    fn shows(&self, state: &State, write: &Write) -> bool {
        let Write::IapPolicy { backend, .. } = write else { return false };
        let written = state.found.iter().find(|found| found.backend.id == backend.id);
        written.and_then(|found| found.stored.as_ref()).is_some_and(|it| it.edited.is_none())
    }

    fn resources(&self, state: &State) -> Vec<Resource> {
        let policy = |backend: &Rc<BackendService>| Resource {
            identity: format!("IAP policy {}", backend.id),
            name: format!("the IAP policy of {backend}, id {}", backend.id),
        };
        state.backends().filter(|_| self.iap.is_some()).map(policy).collect()
    }

    async fn verify(&self, reader: &Reader<'_>, state: &mut State) -> Result<(), Reason> {
        if let Some(iap) = &self.iap {
            policy::require_shut_out(reader, iap, state).await?;
        }
        state.doubt.clone().map_or(Ok(()), Err)?;
        match serving::require_serving(self, reader, state).await {
            Ok(()) => Ok(()),
            Err(reason) => Err(self.explain(reader, reason).await),
        }
    }

    fn summary(&self, state: &State, made: &[Diff]) -> String {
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

    fn warnings(&self, state: &State, _: &[Diff]) -> Vec<String> {
        let mut warnings = Vec::new();
        let Some(iap) = &self.iap else { return warnings };
        for Found { backend, stored, .. } in &state.found {
            let public = stored.iter().flat_map(|it| binding::unasked_public(iap, it.outcome()));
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

impl BackendSettings {
    async fn find(&self, reader: &Reader<'_>) -> Result<State, Reason> {
        let (matches, project) = tokio::join!(self.matches(reader), reader.iap_project());
        let ((matches, doubt), project) = both(matches, project)?;
        let found = |matched: Match| Found {
            backend: matched.backend.clone(),
            matched: Rc::new(matched),
            stored: None,
        };
        let found = matches.into_iter().map(found).collect();
        Ok(State { project, found, doubt, ..State::default() })
    }

    async fn matches(&self, reader: &Reader<'_>) -> Result<(Vec<Match>, Option<Reason>), Reason> {
        let search = self.search();
        let inventory = gather::inventory(reader, &search).await?;
        let with_owners = |reason: Reason| reason.explained(near_misses::owners(&inventory));
        let matches = inventory.backend_services(self.takes_a_mesh());
        let matches = matches
            .map_err(|reason| with_owners(reason).near(near_misses::instead(reader, &inventory)))?;
        self.require_count(&matches)?;
        let doubt = inventory.other_backend_services().map(with_owners);
        Ok((matches, doubt.filter(|_| search.wanted == Wanted::AllBackendServices)))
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

    async fn explain(&self, reader: &Reader<'_>, reason: Reason) -> Reason {
        // For a target that is cleaning up, absence is no mistake.
        if reader.skips_missing || !reason.is_not_yet() {
            return reason;
        }
        reason.explained(objects::explain(reader, &self.search(), self.wants_iap()).await)
    }
}

#[cfg(test)]
mod tests;
