//! The last step of a search: turns the verdicts into the backend services or NEGs that a target
//! acts on, or into the reason why there are none. Ambiguity is refused here. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::candidates::Candidate;
use super::index::Creator;
use super::judge::{Finding, Inventory, Verdict};
use super::kubernetes::Kubernetes;
use super::labels::{self, is_gkes_own};
use super::owners::Owner;
use crate::google::api::Link;
use crate::google::api::cluster::Cluster;
use crate::google::api::compute::BackendService;
use crate::google::error::{ApiError, Class};
use crate::reason::Reason;
use crate::values::names::region_of;
use crate::values::text::{join, list};

const MAX_NAMED: usize = 5;

type OnGroup<'a> = HashMap<&'a Link, &'a Finding>;

pub struct Match {
    pub backend: Rc<BackendService>,
    /// The backend service's groups that belong to the wanted Service in the named cluster.
    pub groups: Vec<Link>,
    /// The Services that it serves, in words. More than one means that the backend service is
    /// shared.
    pub serves: BTreeSet<String>,
    /// The Services that its description and its NEGs name, each with its port if that is known.
    pub services: BTreeSet<(String, Option<u16>)>,
    /// The `cluster-uid`s of its NEGs.
    pub cluster_uids: BTreeSet<String>,
    /// The cluster that is proven to own it, if the search names one.
    pub cluster: Option<Rc<Cluster>>,
}

/// How many backend services a wildcard does not reach.
#[derive(Default)]
pub struct Unreached {
    pub of_other_clusters: usize,
    /// The backend services that are behind IAP, but lead to no cluster.
    pub not_gkes: usize,
}

impl Match {
    pub fn is_gkes_own(&self) -> bool {
        !self.services.is_empty() && self.services.iter().all(|(service, _)| is_gkes_own(service))
    }

    /// The app as people know it: by its Service, or else by its backend service.
    pub fn app(&self) -> String {
        let services = BTreeSet::from_iter(self.services.iter().map(|(service, _)| service));
        if services.is_empty() { self.title() } else { join(services, " and ") }
    }

    /// The backend service, after its Service if that is known.
    pub fn title(&self) -> String {
        let service = self.services.first().map(|(service, _)| format!("{service}'s "));
        format!("{}backend service {}", service.unwrap_or_default(), self.backend)
    }

    /// The NEG's name. An additional subnet adds a second NEG, and then this is the first by name.
    pub fn neg(&self) -> &str {
        self.groups.iter().filter(|link| link.is_neg()).map(Link::name).min().unwrap_or_default()
    }
}

impl Inventory<'_> {
    /// Returns at least one match. An inner error concerns only that one backend service.
    pub fn backend_services(
        &self,
        takes_a_mesh: bool,
    ) -> Result<Vec<Result<Match, Reason>>, Reason> {
        let load_balancer = self.kubernetes.objects().and_then(|it| it.load_balancer.as_ref());
        let mut ours: Vec<_> = self.ours().filter_map(|it| it.candidate.backend.as_ref()).collect();
        ours.sort_by_key(|backend| (&backend.name, backend.scope(), &backend.id));
        ours.dedup_by_key(|backend| &backend.id);
        ours.retain(|backend| takes_a_mesh || !backend.is_mesh());
        let exists_in_compute = !ours.is_empty();
        ours.retain(|backend| load_balancer.is_none_or(|named| named.includes(backend)));
        if ours.is_empty() || self.lacks().is_some() {
            return Err(self.no_match(exists_in_compute));
        }
        if self.search.wildcard.is_none() {
            self.require_settled(&ours)?;
        }
        let on_group =
            self.findings.iter().filter_map(|it| Some((&it.candidate.group.as_ref()?.link, it)));
        let on_group: OnGroup = on_group.collect();
        Ok(ours.into_iter().map(|backend| self.as_match(backend, &on_group)).collect())
    }

    /// Fails unless these backend services are of one port in one cluster, and none is about to be
    /// replaced.
    fn require_settled(&self, ours: &[&Rc<BackendService>]) -> Result<(), Reason> {
        ours.iter().try_for_each(|backend| self.require_no_successor(backend))?;

        let is_used = |found: &&Finding| {
            ours.iter().any(|backend| {
                found.candidate.backend.as_ref().is_some_and(|it| it.id == backend.id)
            })
        };
        // A NEG that has no backend service yet may get one, so it counts when checking for a
        // second port or cluster. It does not count if a key narrows the match.
        let is_narrowed = !self.search.narrowing().is_empty();
        let is_in_the_running =
            |found: &&Finding| is_used(found) || !(is_narrowed || found.candidate.is_mesh());
        let in_the_running: Vec<&Finding> = self.ours().filter(is_in_the_running).collect();
        // One backend service that serves several clusters is not ambiguous. The kind checks
        // `allow_shared` for it.
        let is_only_shared = ours.len() <= 1 && in_the_running.iter().all(is_used);
        if !is_only_shared {
            self.require_one_cluster(&in_the_running)?;
        }
        if self.search.takes_every_port { Ok(()) } else { self.require_one_port(&in_the_running) }
    }

    /// Returns at least one NEG. NEGs that only a mesh uses count only if there are no others.
    pub fn negs(&self) -> Result<Vec<&Finding>, Reason> {
        let (meshes, others): (Vec<_>, Vec<_>) = self.ours().partition(|it| it.candidate.is_mesh());
        let negs = if others.is_empty() { meshes } else { others };
        if negs.is_empty() || self.lacks().is_some() {
            return Err(self.no_match(!negs.is_empty()));
        }
        self.require_one_cluster(&negs)?;
        self.require_one_port(&negs)?;
        Ok(negs)
    }

    /// The backend services that may be ours but are not proven to be, each with the reason.
    pub fn unproven_backend_services(&self) -> Vec<(Match, Reason)> {
        let proven = backend_ids(self.ours());
        let mut unproven: BTreeMap<&String, (&Rc<BackendService>, Vec<&Finding>)> = BTreeMap::new();
        for found in self.unproven() {
            let backend = found.candidate.backend.as_ref();
            if let Some(backend) = backend.filter(|it| !it.is_mesh() && !proven.contains(&it.id)) {
                unproven.entry(&backend.id).or_insert((backend, Vec::new())).1.push(found);
            }
        }
        let with_reason = |(backend, findings): (_, Vec<_>)| {
            let doubts = self.doubts(findings.into_iter()).into_iter().map(Reason::not_yet);
            Some((self.bare_match(backend), self.in_doubt(doubts.reduce(Reason::and)?)))
        };
        unproven.into_values().filter_map(with_reason).collect()
    }

    pub fn unreached(&self) -> Unreached {
        let reached = backend_ids(self.ours().chain(self.unproven()));
        let theirs = self.findings.iter().filter(|it| matches!(it.verdict, Verdict::Theirs(_)));
        let of_other_clusters = backend_ids(theirs).difference(&reached).count();
        if self.search.namespace().is_some() {
            return Unreached { of_other_clusters, not_gkes: 0 };
        }
        let apps = self.listings.of_project().into_iter().filter(Candidate::is_an_app);
        let apps = BTreeSet::from_iter(apps.filter_map(|app| Some(app.backend?.id.clone())));
        let all = self.listings.backends.by_name.values().flatten();
        let not_gkes = all.filter(|it| it.iap_enabled() && !apps.contains(&it.id)).count();
        Unreached { of_other_clusters, not_gkes }
    }

    /// A message, if the search requires a Kubernetes object that the cluster does not have.
    fn lacks(&self) -> Option<&String> {
        self.kubernetes.objects().filter(|_| self.search.needs_kubernetes())?.lacks.as_ref()
    }

    /// Says why there is no match. Only this function declares a Service's resource absent, which
    /// ends a target under `if_missing: skip`.
    ///
    /// Nothing counts as absent while a listing is incomplete, a candidate is unproven, a request
    /// to Kubernetes is under way, or one of ours still `exists_in_compute`. A Kubernetes API that
    /// is out of reach does not prevent it.
    fn no_match(&self, exists_in_compute: bool) -> Reason {
        let (search, port) = (self.search, self.search.service_and_port());
        let is_in_cluster = |found: &&Finding| found.is_on_port && found.owner == Owner::Ours;
        let in_cluster: Vec<&Finding> = self.findings.iter().filter(is_in_cluster).collect();
        let is_unused = |it: &&Finding| it.candidate.backend.is_none() || it.candidate.is_mesh();
        let doubts = self.doubts(self.unproven());
        let missing = match self.lacks() {
            Some(lacks) => lacks.clone(),
            None if search.is_by_name() => {
                format!("no backend service with {}", join(search.narrowing(), ", "))
            }
            None if self.ours().next().is_none() && !doubts.is_empty() => {
                format!("no proven NEG for {port}")
            }
            None if in_cluster.is_empty() => format!("no NEG for {port}"),
            None if in_cluster.iter().all(is_unused) => {
                let negs = in_cluster.iter().filter_map(|it| it.candidate.neg());
                let names = list(BTreeSet::from_iter(negs.map(|neg| neg.link.name())));
                format!("no backend service uses NEG {names} of {port} yet")
            }
            None => format!("no backend service for {search}"),
        };
        if let Some(error) = &self.incomplete {
            error.clone().into()
        } else if !doubts.is_empty() {
            self.in_doubt(doubts.into_iter().fold(Reason::not_yet(missing), Reason::detail))
        } else if exists_in_compute || matches!(self.kubernetes, Kubernetes::NoAnswerYet) {
            Reason::not_yet(missing)
        } else {
            Reason::absent(missing)
        }
    }

    fn doubts<'s>(&self, findings: impl Iterator<Item = &'s Finding>) -> Vec<String> {
        let doubt = |found: &Finding| {
            let Verdict::Unproven(why) = found.verdict else { return None };
            let what = if found.owner == Owner::Ours { "the wanted one" } else { "this cluster's" };
            Some(format!("{} is not proven to be {what}: {why}", found.subject()))
        };
        BTreeSet::from_iter(findings.filter_map(doubt)).into_iter().take(MAX_NAMED).collect()
    }

    /// Returns `reason`, unless a read that the proof needs was denied. Waiting would then not
    /// help, so the denial is returned instead.
    pub fn in_doubt(&self, reason: Reason) -> Reason {
        self.denial.clone().map_or(reason, Reason::from)
    }

    /// Waits while a new backend service may be about to replace `old`, because a change to `old`
    /// would be lost with it. The controller makes the new one without groups, links the groups,
    /// and only then deletes the old one.
    fn require_no_successor(&self, old: &BackendService) -> Result<(), Reason> {
        let is_on_negs = |backend: &BackendService| backend.groups().any(Link::is_neg);
        let succeeds = |new: &&Rc<BackendService>| {
            let controllers = labels::controller(&old.name).zip(labels::controller(&new.name));
            let is_older = new.created().zip(old.created()).is_some_and(|(new, old)| new < old);
            let is_next = match new.groups().next() {
                None => !is_older,
                Some(_) => is_on_negs(new) && !is_on_negs(old) && new.scope() == old.scope(),
            };
            is_next
                && new.id != old.id
                && self.listings.backends.description(new).is_some()
                && controllers.is_none_or(|(old, new)| old == new)
        };
        let possible = self.ours().chain(self.unproven()).filter(|_| !self.search.is_by_name());
        match possible.filter_map(|found| found.candidate.backend.as_ref()).find(succeeds) {
            Some(new) => Err(Reason::not_yet(format!(
                "backend service {new} is new for {}, and may be about to replace {old}",
                self.search.service_and_port()
            ))),
            None => Ok(()),
        }
    }

    fn require_one_cluster(&self, findings: &[&Finding]) -> Result<(), Reason> {
        let groups = || findings.iter().filter_map(|found| found.candidate.group.as_ref());
        let mut creators: BTreeSet<&Creator> = groups().map(|group| &group.creator).collect();
        // Once ownership is proven, a UID and a generated name may be the same cluster. Two
        // different UIDs never are.
        if self.evidence.is_needed() {
            creators.retain(|creator| matches!(creator, Creator::Cluster(_)));
        }
        if creators.len() <= 1 {
            return Ok(());
        }
        let names = groups().map(|group| format!("{} ({})", group.link.name(), group.creator));
        let (service, names) = (self.search.service_and_port(), list(BTreeSet::from_iter(names)));
        let cause = format!("{service} is in more than one cluster: {names}");
        Err(Reason::refused(cause).hint(format!("Set {}", self.search.spelling.spell("cluster"))))
    }

    fn require_one_port(&self, findings: &[&Finding]) -> Result<(), Reason> {
        let ports = findings.iter().filter_map(|found| found.candidate.port.as_ref());
        let ports: BTreeSet<String> = ports.map(|port| port.to_string()).collect();
        if ports.len() <= 1 {
            return Ok(());
        }
        let service = self.search.service_and_port();
        let cause = format!("{service} is load balanced on ports {}", list(ports));
        Err(Reason::refused(cause).hint(format!("Set {}", self.search.spelling.spell("port"))))
    }

    fn as_match(&self, backend: &Rc<BackendService>, on_group: &OnGroup) -> Result<Match, Reason> {
        // A wildcard with no cluster means every cluster's, so nothing is shared with an outsider.
        let means_all = self.search.wildcard.is_some() && !self.evidence.is_needed();
        let groups = backend.groups().filter(|_| !means_all);
        let serves = groups.map(|link| self.served_by(link, on_group.get(link).copied()));
        let is_ours = |link: &&Link| {
            self.search.is_by_name()
                || on_group.get(*link).is_some_and(|it| it.owner == Owner::Ours)
        };
        Ok(Match {
            groups: backend.groups().filter(is_ours).cloned().collect(),
            serves: serves.collect::<Result<_, _>>()?,
            cluster: self.evidence.cluster().cloned(),
            ..self.bare_match(backend)
        })
    }

    /// A match with only what the listings say. The fields that need proof are left empty.
    fn bare_match(&self, backend: &Rc<BackendService>) -> Match {
        let (mut services, mut cluster_uids) = (BTreeSet::new(), BTreeSet::new());
        for neg in backend.groups().filter_map(|link| self.listings.negs.by_link.get(link)) {
            let port = neg.serves.as_ref().map(|serves| serves.port);
            services.extend(neg.service().map(|service| (service.clone(), port)));
            cluster_uids.extend(neg.serves.as_ref().map(|serves| serves.cluster_uid.clone()));
        }
        let described = self.listings.backends.description(backend).filter(|_| services.is_empty());
        services.extend(described.map(|described| (described.service.clone(), None)));
        let (groups, serves, cluster) = Default::default();
        Match { backend: backend.clone(), groups, serves, services, cluster_uids, cluster }
    }

    /// Names the Service that a group serves. Two groups get the same text exactly when they are
    /// known to serve one Service in one cluster.
    fn served_by(&self, link: &Link, found: Option<&Finding>) -> Result<String, Reason> {
        let negs = &self.listings.negs;
        if negs.should_have(link) {
            // Compute deletes no NEG that is in use, so this one is newer than the listing.
            let region = region_of(link.zone());
            let may_be_ours =
                self.search.is_by_name() || self.evidence.region.as_deref() == Some(region);
            match negs.gaps.require_none_in(Some(region)) {
                Ok(()) => {
                    let action = format!("tell whose NEG {} is", link.name());
                    let error = ApiError::new(Class::Outdated, action, "it is not listed yet");
                    return Err(error.into());
                }
                Err(gap) if may_be_ours => return Err(gap.into()),
                // The NEG is not in the cluster's region, so it is somebody else's.
                Err(_) => {}
            }
        }
        let (group, service) = (negs.group(link), self.search.service_and_port());
        Ok(match (found, &group.serves, &group.creator) {
            (Some(found), ..) if self.evidence.is_needed() && found.owner == Owner::Ours => {
                format!("{service} in this cluster")
            }
            (_, Some(serves), creator) => format!("{} ({creator})", serves.service),
            (Some(_), None, creator @ Creator::Controller(_)) => format!("{service} ({creator})"),
            _ => format!("{} in project {}", link.name(), link.project()),
        })
    }
}

fn backend_ids<'a>(findings: impl Iterator<Item = &'a Finding>) -> BTreeSet<&'a String> {
    findings.filter_map(|found| Some(&found.candidate.backend.as_ref()?.id)).collect()
}
