//! The waits until an app serves: `iap`, `healthy`, `address` and `certificate` under `wait_for`,
//! and `url`. They are checked after the target's IAP change, and so never delay it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::rc::Rc;

use futures_util::future::{join_all, try_join_all};

use super::certificates::judge::may_take_long;
use super::frontends;
use super::keys::{BackendSettings, Wait};
use super::state::{Found, Memory, Serving, State, confirm};
use super::url::{self, AppUrl};
use super::{certificates, sign_in};
use crate::explain::probe;
use crate::google::api::Link;
use crate::google::api::compute::{BackendService, Health};
use crate::google::api::frontends::ForwardingRule;
use crate::google::error::{self, ApiError, Class};
use crate::inventory::frontends::{Front, Frontends};
use crate::inventory::reader::Reader;
use crate::inventory::routing::{ANY_HOST, answering};
use crate::reason::{Reason, both, every};
use crate::values::text::list;

/// Checks every wait, so that the reason names all that are unmet.
pub async fn require_serving(
    target: &BackendSettings,
    reader: &Reader,
    state: &mut State,
    memory: &Memory,
) -> Result<(), Reason> {
    let backends: Vec<_> = state.backends().cloned().collect();
    let iap = match state.iap_is_off() {
        Some(off) if target.waits_for(Wait::Iap) => Err(Reason::not_yet(off).hint(
            "gke-latch never turns IAP on: use a BackendConfig (Ingress) or a GCPBackendPolicy \
             (Gateway)",
        )),
        _ => Ok(()),
    };
    let State { found, serving: Serving { health, front, answer }, .. } = state;
    let healthy = async {
        if !target.waits_for(Wait::Healthy) {
            return Ok(());
        }
        *health = try_join_all(found.iter().map(|found| read_health(reader, found))).await?;
        let verdicts =
            backends.iter().zip(health).map(|(it, sum)| require_healthy(reader, it, *sum, memory));
        every(join_all(verdicts).await)
    };
    let mut listed = None;
    let reached = async {
        if !target.waits_for(Wait::Address) {
            return Ok(());
        }
        let frontends = frontends::list(reader, target.waits_for(Wait::Certificate)).await?;
        listed = Some(frontends.clone());
        require_front(reader, &frontends, &backends, front).await
    };
    let answered = async {
        let Some(url) = &target.url else { return Ok(()) };
        *answer = Some(require_url(target, reader, url, found, memory).await?);
        Ok(())
    };
    let (healthy, reached, answered) = tokio::join!(healthy, reached, answered);
    every([iap, healthy, reached, answered])?;

    // The listings may be stale, so the front ends are now read directly. Doing that last spares a
    // long wait those requests.
    if let Some(listed) = listed {
        let confirmed = frontends::confirm(reader, &listed, &backends).await?;
        require_front(reader, &confirmed, &backends, front).await?;
        front.warnings.iter().for_each(|warning| reader.warn(warning.clone()));
    }
    Ok(())
}

async fn require_front(
    reader: &Reader,
    frontends: &Frontends,
    backends: &[Rc<BackendService>],
    front: &mut Front,
) -> Result<(), Reason> {
    *front = Front::default();
    let mut verdicts = Vec::new();
    for backend in backends {
        let mut verdict = frontends.judge(backend, front);
        if frontends.certificates.is_some() {
            verdict = match verdict {
                Ok(()) => match certificates::require_serving(reader, frontends, backend).await {
                    Err(reason) if reason.is_not_yet() && backends.len() > 1 => {
                        Err(Reason { cause: format!("for {backend}, {}", reason.cause), ..reason })
                    }
                    result => result.map(|warnings| front.warnings.extend(warnings)),
                },
                Err(reason) => Err(may_take_long(reason)),
            };
        }
        verdicts.push(verdict);
    }
    every(verdicts)
}

/// Checks the `url` wait, and returns a sentence for the summary. In the last check, a URL that has
/// answered for the same backend services is not fetched again.
async fn require_url(
    target: &BackendSettings,
    reader: &Reader,
    url: &AppUrl,
    found: &[Found],
    memory: &Memory,
) -> Result<String, Reason> {
    let matches =
        Vec::from_iter(found.iter().map(|it| (it.backend.id.clone(), it.backend.iap_enabled())));
    if let Some((earlier, answer)) = &*memory.url_answer.borrow()
        && *earlier == matches
        && reader.trusts_earlier_probes
    {
        return Ok(answer.clone());
    }

    let is_public = target.written_iap().is_some_and(|iap| iap.admits_anybody());
    let has_iap = target.wants_iap() || found.iter().any(|found| found.backend.iap_enabled());
    let (routed, answer) = tokio::join!(
        require_routed(reader, url, found),
        url::require_answer(reader, url, has_iap && !is_public, &memory.url_was_open)
    );
    let (maps_with_host, answer) = both(routed, answer)?;
    if let Some(address) = answer.address.filter(|_| maps_with_host > 1) {
        require_own_address(reader, url, address, found).await?;
    }
    let finding = match &target.sign_in_as {
        Some(account) => {
            let member = format!("serviceAccount:{account}");
            let is_member = target.written_iap().is_some_and(|iap| iap.grants(&member));
            sign_in::require_admitted(reader, url, &answer, account, is_member).await?
        }
        None if answer.is_challenge() => format!("{url} is behind IAP"),
        None => format!("{url} answers {answer}"),
    };
    memory.url_answer.replace(Some((matches, finding.clone())));
    Ok(finding)
}

/// Fails if the answer came from another of the project's load balancers. While an app moves
/// between clusters, both load balancers have its host, and DNS picks one.
async fn require_own_address(
    reader: &Reader,
    url: &AppUrl,
    address: IpAddr,
    found: &[Found],
) -> Result<(), Reason> {
    let frontends = frontends::list(reader, false).await?;
    let has_address = |rule: &&ForwardingRule| rule.address().parse() == Ok(address);
    let ours = found.iter().flat_map(|found| frontends.all_rules(&found.backend));
    let ours = Vec::from_iter(ours);
    // An address that is not the project's may be a CDN's or a proxy's, and so proves nothing.
    match frontends.rules().find(has_address) {
        Some(other) if !ours.iter().any(has_address) => {
            let (host, rule) = (url.host(), other.self_link.name());
            let cause = format!("{host} is answered by another load balancer, {rule} at {address}");
            let addresses = list(BTreeSet::from_iter(ours.iter().map(|rule| rule.address())));
            Err(Reason::not_yet(cause).hint(format!("DNS must give this one's: {addresses}")))
        }
        _ => Ok(()),
    }
}

/// Requires the URL maps to send the URL to this app, because a challenge from another app proves
/// nothing. A host that no map names is accepted, since a proxy may route it. Returns the number of
/// maps that name the host.
async fn require_routed(reader: &Reader, url: &AppUrl, found: &[Found]) -> Result<usize, Reason> {
    let maps = reader.url_maps(&reader.place.project).await?;
    found.iter().try_for_each(|found| maps.gaps.require_none_in(Some(found.backend.scope())))?;
    let (host, path) = (url.host(), url.path());
    let rules = maps.all.iter().filter_map(|(map, routing)| Some((map, routing.rule_for(host)?.0)));
    let rules: Vec<_> = rules.filter(|(_, rule)| *rule != ANY_HOST).collect();
    let leads_to: BTreeSet<Link> =
        rules.iter().flat_map(|(map, rule)| answering(map, rule, path)).collect();
    if rules.is_empty() || found.iter().any(|found| leads_to.contains(&found.backend.self_link)) {
        return Ok(rules.len());
    }
    let (others, ours) =
        (list(leads_to.iter().map(|it| it.name())), list(found.iter().map(|it| &it.backend)));
    let cause = format!("{host}{path} leads to backend service {others}, and not to {ours}");
    Err(Reason::not_yet(cause))
}

/// Sums the health of the backend service's groups in the named cluster. Other clusters' healthy
/// Pods do not count.
async fn read_health(
    reader: &Reader,
    Found { matched, backend, .. }: &Found,
) -> error::Result<Health> {
    let of_group = async |group: &Link| {
        let key = format!("{} {}", backend.id, group.path());
        reader.shared(|reads| &reads.health, &key, reader.api().health(backend, group)).await
    };
    let groups: error::Result<Vec<Rc<Health>>> =
        join_all(matched.groups.iter().map(of_group)).await.into_iter().collect();
    match groups {
        Ok(groups) => Ok(groups.into_iter().map(|health| *health).sum()),
        // The backend service, or one of its groups, has gone since it was read.
        Err(error) if error.class == Class::NotFound => {
            Err(ApiError { class: Class::Outdated, ..error })
        }
        // Compute calls a group invalid if it is not linked to the backend service, whether no
        // longer or not yet. `confirm` catches the first case.
        Err(error) if error.class == Class::Fatal => {
            confirm(reader, backend).await?;
            Err(ApiError { class: Class::Propagating, ..error })
        }
        Err(error) => Err(error),
    }
}

async fn require_healthy(
    reader: &Reader,
    backend: &BackendService,
    health: Health,
    memory: &Memory,
) -> Result<(), Reason> {
    match health {
        Health { endpoints: 0, .. } => Err(Reason::not_yet(format!(
            "{backend} has no endpoint yet: no Pod is behind it, or its health checks have not \
             begun"
        ))),
        Health { healthy: 0, .. } => Err(Reason::not_yet(format!(
            "{health} endpoints of {backend} are healthy: its health check must get a 200 from a \
             Pod"
        ))
        .explained(probe::describe(reader, backend, &memory.health_check).await)),
        _ => Ok(()),
    }
}
