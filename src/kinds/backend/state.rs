//! The backend services that a target has matched, and what it has read of them.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::binding::Context;
use super::frontends::Front;
use crate::google::api::compute::{BACKEND_SERVICES, BackendService, Health};
use crate::google::api::iap::{IapProject, Policy};
use crate::google::error::{self, ApiError, Class};
use crate::inventory::matching::Match;
use crate::inventory::reader::Reader;
use crate::reason::Reason;
use crate::values::text::{join, list};

#[derive(Default)]
pub struct State {
    pub project: IapProject,
    pub found: Vec<Found>,
    pub serving: Serving,
    /// Why a revocation may have missed a backend service.
    pub doubt: Option<Reason>,
}

pub struct Found {
    pub matched: Rc<Match>,
    /// The latest read of it.
    pub backend: Rc<BackendService>,
    /// Read only if there is an `iap` block.
    pub stored: Option<Stored>,
}

pub struct Stored {
    pub policy: Rc<Policy>,
    /// `None`: it is as asked.
    pub edited: Option<Rc<Policy>>,
    pub context: Context,
}

impl Stored {
    /// The policy once any change is made.
    pub fn outcome(&self) -> &Rc<Policy> {
        self.edited.as_ref().unwrap_or(&self.policy)
    }
}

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

    /// What to say, if IAP is off on any match.
    pub fn iap_is_off(&self) -> Option<String> {
        let open: Vec<_> = self.backends().filter(|backend| !backend.iap_enabled()).collect();
        (!open.is_empty()).then(|| {
            format!(
                "IAP is off on the backend service {}, so its policy protects nothing",
                list(open)
            )
        })
    }
}

/// What the waits have seen.
#[derive(Default)]
pub struct Serving {
    /// Of each match.
    pub health: Vec<Health>,
    pub front: Front,
    /// What the URL answered, once that will do.
    pub answer: Option<String>,
}

impl Serving {
    pub fn findings(&self) -> Vec<String> {
        let mut findings = Vec::new();
        if !self.health.is_empty() {
            findings.push(format!("{} endpoints healthy", list(&self.health)));
        }
        if !self.front.addresses.is_empty() {
            findings.push(format!("address {}", list(&self.front.addresses)));
        }
        findings.extend(self.answer.clone());
        findings
    }
}

/// The proof was about one id and its groups. If either has changed, it is void.
pub async fn confirm(
    reader: &Reader<'_>,
    listed: &BackendService,
) -> error::Result<Rc<BackendService>> {
    let is_same = |now: &Rc<BackendService>| {
        now.id == listed.id
            && BTreeSet::from_iter(now.groups()) == BTreeSet::from_iter(listed.groups())
    };
    reader.get(&BACKEND_SERVICES, &listed.self_link).await?.filter(is_same).ok_or_else(|| {
        let action = format!("confirm backend service {listed}");
        ApiError::new(Class::Outdated, action, "it has changed since it was listed")
    })
}
