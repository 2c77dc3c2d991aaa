//! A target's IAP policies: reading them, and checking who is still admitted.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use tokio::sync::RwLock;

use super::access::{self, Layer, Level};
use super::binding::{self, Context};
use super::iap::Iap;
use super::inherited;
use super::state::{Found, State, Stored, confirm};
use crate::google::api::iap::{Binding, IapProject};
use crate::google::error::{self, Class};
use crate::inventory::matching::Match;
use crate::inventory::reader::Reader;
use crate::reason::Reason;
use crate::values::member::identity;
use crate::values::text::join;

const MAX_NAMED: usize = 10;

/// The bindings that targets with one of their own ask for on one backend service.
#[derive(Default)]
struct Granted(RefCell<Vec<Binding>>);

/// The members of one such target, for as long as it waits for its backend services.
#[derive(Default)]
struct Unplaced(RefCell<HashSet<String>>);

#[derive(Default)]
struct Granting {
    /// Those targets hold it while they look for their backend services.
    looking: RwLock<()>,
    unplaced: RefCell<Vec<Rc<Unplaced>>>,
}

/// Runs `find`, so that a revocation knows what the run's other targets grant on its matches.
pub async fn in_step(
    reader: &Reader<'_>,
    iap: Option<&Iap>,
    find: impl Future<Output = Result<State, Reason>>,
) -> Result<State, Reason> {
    let granting = reader.cloud.slots.get::<Granting>("");
    let Some(iap) = iap.filter(|iap| iap.is_for_one_binding()) else {
        let state = find.await?;
        if iap.is_some_and(Iap::shuts_out) {
            drop(granting.looking.write().await);
        }
        return Ok(state);
    };
    let _looking = granting.looking.read().await;
    let found = find.await;
    let (unplaced, wants) = (reader.memory.of::<Unplaced>(), iap.demand().wants);
    if found.as_ref().is_err_and(|it| it.is_not_yet() || it.class().is_some_and(Class::is_passing))
    {
        if unplaced.0.replace(wants.iter().cloned().collect()).is_empty() {
            granting.unplaced.borrow_mut().push(unplaced);
        }
        return found;
    }
    unplaced.0.take();
    let asked = binding::own(iap, wants.into_iter().collect());
    for backend in found.iter().flat_map(State::backends) {
        let granted = reader.cloud.slots.get::<Granted>(&backend.id);
        if !granted.0.borrow().contains(&asked) {
            granted.0.borrow_mut().push(asked.clone());
        }
    }
    found
}

pub async fn read(
    reader: &Reader<'_>,
    iap: &Iap,
    project: &IapProject,
    matched: &Rc<Match>,
) -> error::Result<Found> {
    let listed = &matched.backend;
    // IAP's rate limit ends both reads. Any other error waits for the backend service's, since it
    // says nothing more if that is gone.
    let policy = async {
        match reader.shared(&listed.id, reader.api().iap_policy(project, listed)).await {
            Err(error) if error.class == Class::RateLimited => Err(error),
            result => Ok(result),
        }
    };
    let (policy, backend) = tokio::try_join!(policy, confirm(reader, listed))?;
    let policy = policy?;
    let mut context = Context::default();
    if iap.shuts_out() {
        context.roles = inherited::roles_in(reader, &policy.bindings, Level::Backend).await?;
        let asked = reader.cloud.slots.get::<Granted>(&backend.id).0.borrow().clone();
        for target in reader.cloud.slots.get::<Granting>("").unplaced.borrow().iter() {
            context.unplaced.extend(target.0.borrow().iter().cloned());
        }
        context.roles.extend(inherited::roles_in(reader, &asked, Level::Backend).await?);
        for binding in asked {
            if access::admits(&binding, &policy, Level::Backend, &context.roles) {
                context.granted.extend(binding.members);
            }
        }
    }
    let edited = binding::edit(iap, &policy, &context).map(Rc::new);
    Ok(Found {
        matched: matched.clone(),
        backend,
        stored: Some(Stored { policy, edited, context }),
    })
}

/// Under `plan` it judges each policy as it would be.
pub async fn require_shut_out(reader: &Reader<'_>, iap: &Iap, state: &State) -> Result<(), Reason> {
    let (mut left, mut named, mut is_early) = (Vec::new(), HashSet::new(), false);
    for Found { backend, stored, .. } in &state.found {
        let Some(stored) = stored.as_ref().filter(|_| iap.revokes()) else { continue };
        let holder = format!("backend service {backend}");
        let own = Layer { level: Level::Backend, holder, policy: stored.outcome().clone() };
        let above = match iap.shuts_out() {
            true => inherited::read(reader, &state.project, backend.region()).await?,
            false => Rc::default(),
        };
        let mut grants = access::admitted([&own], &stored.context.roles);
        grants.retain(|grant| iap.shuts_out() || binding::is_ours(iap, grant.binding));
        grants.extend(access::admitted(&above.layers, &above.roles));
        is_early |= grants.iter().any(|it| stored.context.unplaced.contains(&identity(it.member)));
        for line in binding::still_admitted(iap, &grants, &stored.context) {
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
    let reason = format!("still admitted: {}{more}", join(left.iter().take(MAX_NAMED), ". "));
    // Another target may turn out to grant that member here.
    Err(if is_early { Reason::not_yet(reason) } else { Reason::unmet(reason) })
}
