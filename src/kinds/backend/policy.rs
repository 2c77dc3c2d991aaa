//! A backend service's IAP policy: reading it, and checking who is still admitted.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use super::access::{self, Layer, Level, Roles};
use super::binding::{self, Context};
use super::iap::Iap;
use super::inherited;
use super::state::{Found, State, outdated};
use crate::google::api::compute::{BACKEND_SERVICES, BackendService};
use crate::google::api::iap::{Binding, IapProject, Policy};
use crate::google::error::{self, Class};
use crate::inventory::reader::Reader;
use crate::reason::Reason;
use crate::values::text::join;

const MAX_NAMED: usize = 10;

pub async fn read(
    reader: &Reader,
    project: &IapProject,
    listed: &BackendService,
) -> error::Result<Rc<Policy>> {
    let read = reader.api().iap_policy(project, listed);
    match reader.shared(|reads| &reads.policy, &listed.id, read).await {
        // IAP says the same of a backend service that is too new for it, and of a deleted one.
        Err(error) if error.class == Class::Propagating => {
            let now =
                reader.get(|reads| &reads.backend, &BACKEND_SERVICES, &listed.self_link).await?;
            let is_there = now.is_some_and(|now| now.id == listed.id);
            Err(if is_there { error } else { outdated(listed) })
        }
        result => result,
    }
}

/// The bindings that targets with a condition or another role ask for.
pub fn own_bindings<'a>(targets: impl Iterator<Item = &'a Iap>) -> Vec<Binding> {
    let own = |iap: &Iap| binding::own(iap, iap.demand().wants.into_iter().collect());
    targets.filter(|iap| iap.is_for_one_binding()).map(own).collect()
}

pub fn context(policy: &Policy, roles: &Roles, asked: Vec<Binding>) -> Context {
    let admitting =
        asked.into_iter().filter(|it| access::admits(it, policy, Level::Backend, roles));
    Context { roles: roles.clone(), granted: admitting.flat_map(|it| it.members).collect() }
}

/// Under `plan` it judges each policy as it would be.
pub async fn require_shut_out(reader: &Reader, iap: &Iap, state: &State) -> Result<(), Reason> {
    let (mut left, mut named, mut by_region) = (Vec::new(), HashSet::new(), BTreeMap::new());
    for Found { backend, access, .. } in &state.found {
        let Some(read) = access.as_ref().filter(|_| iap.revokes()) else { continue };
        let holder = format!("backend service {backend}");
        let own = Layer { level: Level::Backend, holder, policy: read.policy.clone() };
        let region = backend.region();
        if iap.shuts_out() && !by_region.contains_key(&region) {
            by_region.insert(region, inherited::read(reader, &state.project, region).await?);
        }
        let mut grants = access::admitted([&own], &read.context.roles);
        grants.retain(|grant| iap.shuts_out() || binding::is_ours(iap, grant.binding));
        if let Some(above) = by_region.get(&region) {
            grants.extend(access::admitted(&above.layers, &above.roles));
        }
        for line in binding::still_admitted(iap, &grants, &read.context) {
            if named.insert(line.clone()) {
                left.push(line);
            }
        }
    }
    let more = match left.len().saturating_sub(MAX_NAMED) {
        _ if left.is_empty() => return Ok(()),
        0 => String::new(),
        more => format!(". And {more} more; `gke-latch list` shows all"),
    };
    Err(Reason::unmet(format!("still admitted: {}{more}", join(left.iter().take(MAX_NAMED), ". "))))
}
