//! The data of a `backends` target. `State` is what one pass has found, and `Memory` is what lasts
//! between passes. `Resource` is what a target gives a worker, and `Stored` what the worker reads.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::access::{Layer, Roles, describe, has_expired, title};
use super::rule::Wanted;
use crate::explain::causes::Objects;
use crate::explain::probe::HealthCheck;
use crate::google::api::compute::{BACKEND_SERVICES, BackendService, Health};
use crate::google::api::iap::{IapProject, Policy};
use crate::google::error::{self, ApiError, Class};
use crate::inventory::frontends::Front;
use crate::inventory::gather::SearchMemory;
use crate::inventory::matching::{Match, Unreached};
use crate::inventory::reader::Reader;
use crate::kinds::change::name_apps;
use crate::reason::Reason;
use crate::round::background::Background;
use crate::values::member::identity;
use crate::values::text::{join, list};

#[derive(Default)]
pub struct State {
    pub project: Rc<IapProject>,
    pub found: Vec<Found>,
    pub serving: Serving,
    /// For a wildcard's summary: the apps that its revoked members can still enter, and what it
    /// did not reach at all.
    pub open_apps: BTreeSet<String>,
    pub unreached: Unreached,
}

pub struct Found {
    pub matched: Rc<Match>,
    /// The latest read of the backend service.
    pub backend: Rc<BackendService>,
    /// Set once its policy has been read, if the target needs that.
    pub access: Option<Access>,
}

pub struct Access {
    /// The policy as it is or, under `plan`, as it would be.
    pub layer: Layer,
    pub roles: Roles,
    pub wanted: Wanted,
}

/// A backend service that a target has selected.
pub struct Resource {
    pub project: Rc<IapProject>,
    pub matched: Rc<Match>,
    /// Set if the backend service is not proven to be the target's. It is then read, but never
    /// written.
    pub unproven: Option<Reason>,
}

/// What a worker has read of a backend service.
pub struct Stored {
    /// `None` if no direct read was needed: the backend service is unproven or was selected only by
    /// wildcards, and there is nothing to change.
    pub backend: Option<Rc<BackendService>>,
    /// `None` if no target needs the policy.
    pub policy: Option<Rc<Policy>>,
    pub roles: Roles,
}

#[derive(Default)]
pub struct Memory {
    pub search: SearchMemory,
    pub explanation: Background<Rc<Objects>>,
    pub health_check: Background<HealthCheck>,
    /// The ids of the backend services whose policies last admitted the public.
    pub public_policies: RefCell<BTreeSet<String>>,
    pub url_was_open: Cell<bool>,
    pub url_answer: RefCell<Option<UrlAnswer>>,
}

/// The id of each match and whether it had IAP on, with what the URL then answered.
type UrlAnswer = (Vec<(String, bool)>, String);

impl State {
    pub fn backends(&self) -> impl Iterator<Item = &Rc<BackendService>> {
        self.found.iter().map(|found| &found.backend)
    }

    pub fn each(&self, value: impl Fn(&BackendService) -> String) -> String {
        join(self.backends().map(|backend| value(backend)), ",")
    }

    pub fn audience(&self, backend: &BackendService) -> String {
        let (number, scope) = (&self.project.number, backend.scope());
        format!("/projects/{number}/{scope}/backendServices/{}", backend.id)
    }

    /// Describes the roles that the `revoked` members still hold on the target's apps.
    pub fn roles_kept_by(&self, revoked: &BTreeSet<String>) -> Vec<String> {
        let mut kept: BTreeMap<(&String, String), BTreeSet<String>> = BTreeMap::new();
        for found in &self.found {
            let Some(Access { layer: Layer { policy, .. }, .. }) = &found.access else { continue };
            for binding in policy.bindings.iter().filter(|it| !has_expired(it, policy)) {
                for member in binding.members.iter().filter(|it| revoked.contains(&identity(it))) {
                    let role = describe(&binding.role, title(binding));
                    kept.entry((member, role)).or_default().insert(found.matched.app());
                }
            }
        }
        let clause =
            |((member, role), apps)| format!("{member} keeps {role} on {}", name_apps(&apps));
        kept.into_iter().map(clause).collect()
    }

    /// A message that names the open apps, if IAP is off on any match.
    pub fn iap_is_off(&self) -> Option<String> {
        let open = Vec::from_iter(self.found.iter().filter(|found| !found.backend.iap_enabled()));
        let apps = BTreeSet::from_iter(open.iter().map(|found| found.matched.app()));
        let verb = if apps.len() == 1 { "is" } else { "are" };
        (!open.is_empty()).then(|| {
            format!(
                "{} {verb} open to anybody, since IAP is off on the backend service {}",
                list(apps),
                list(open.iter().map(|found| &found.backend))
            )
        })
    }
}

/// What the waits have seen.
#[derive(Default)]
pub struct Serving {
    /// The health of each match, in the order of `State::found`.
    pub health: Vec<Health>,
    pub front: Front,
    /// What the URL answered, once that is the expected answer.
    pub answer: Option<String>,
}

impl Serving {
    pub fn findings(&self, waited_for_a_certificate: bool) -> Vec<String> {
        let mut findings = Vec::new();
        if !self.health.is_empty() {
            findings.push(format!("{} endpoints healthy", list(&self.health)));
        }
        if !self.front.addresses.is_empty() {
            findings.push(format!("address {}", list(&self.front.addresses)));
        }
        if waited_for_a_certificate {
            findings.push("certificate ready".to_owned());
        }
        findings.extend(self.answer.clone());
        findings
    }
}

/// A direct read of a backend service that a listing has shown.
pub async fn confirm(
    reader: &Reader,
    listed: &BackendService,
) -> error::Result<Rc<BackendService>> {
    let read = reader.get(|reads| &reads.backend, &BACKEND_SERVICES, &listed.self_link).await?;
    require_same(listed, read.as_ref()).cloned()
}

/// Requires a direct read to show the same id and groups as the listing. Ownership was proven for
/// those, so the proof is void if either has changed.
pub fn require_same<'a>(
    listed: &BackendService,
    now: Option<&'a Rc<BackendService>>,
) -> error::Result<&'a Rc<BackendService>> {
    let is_same = |now: &&Rc<BackendService>| {
        now.id == listed.id
            && BTreeSet::from_iter(now.groups()) == BTreeSet::from_iter(listed.groups())
    };
    now.filter(is_same).ok_or_else(|| outdated(listed))
}

pub fn outdated(listed: &BackendService) -> ApiError {
    let action = format!("confirm backend service {listed}");
    ApiError::new(Class::Outdated, action, "it has changed since it was listed")
}
