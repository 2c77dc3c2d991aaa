//! Which load balancers a target is about, and what it waits for.

use super::evidence::{is_owner_evident, is_port_evident};
use super::{Model, Verdict, access};
use crate::case::*;
use crate::state::LiveApp;

/// The backend services that a target acts on.
#[derive(Default)]
pub struct Selection<'a> {
    /// The target holds only if it holds on each of these.
    pub required: Vec<&'a LiveApp>,
    /// The target may act on these, but need not find them.
    pub optional: Vec<&'a LiveApp>,
    /// These may hold it up, since nothing shows whose they are or what they will become.
    pub doubtful: Vec<&'a LiveApp>,
}

/// Whether a `service` key, which may be a wildcard, covers this Service.
pub fn covers(pattern: &str, service: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => pattern == "*/*" || service.starts_with(start),
        None => pattern == service,
    }
}

/// A NEG without a description does not say whether it is in the namespace of `NAMESPACE/*`.
fn hides_namespace(pattern: &str, app: &LiveApp) -> bool {
    pattern.ends_with("/*") && pattern != "*/*" && app.sort == Sort::Undescribed
}

impl Backend {
    /// Whether `service`, `name` and `except` leave the app in, whatever its port and cluster.
    fn reaches(&self, app: &App) -> bool {
        // What somebody made by hand has no Service.
        let has = |pattern| {
            covers(pattern, app.service) && (app.sort != Sort::HandMade || pattern == "*/*")
        };
        let is_excepted = self.except.iter().any(|exception| match *exception {
            Exception::Service(pattern) => has(pattern),
            Exception::NameOf(number) => number == app.number,
        });
        self.service.is_none_or(has) && self.name.is_none_or(|it| it == app.number) && !is_excepted
    }

    pub fn picks(&self, app: &App) -> bool {
        self.reaches(app) && self.port.is_none_or(|port| port == app.port)
    }
}

fn is_own(target: &Target, app: &LiveApp) -> bool {
    target.cluster.is_none_or(|name| name == app.cluster.name)
}

/// Whether the target's cluster, Service, port and name fit the app.
pub fn fits(target: &Target, app: &LiveApp) -> bool {
    is_own(target, app) && target.backend().is_some_and(|it| it.picks(&app.origin))
}

impl<'a> Model<'a> {
    pub fn is_evident(&self, target: &Target, app: &LiveApp) -> bool {
        let cluster = target.cluster.and_then(|name| self.state.cluster(name));
        let has_port = target.backend().is_some_and(|backend| backend.port.is_some());
        cluster.is_none_or(|cluster| is_owner_evident(self.state, app, cluster))
            && (!has_port || is_port_evident(app))
    }

    pub fn select(&self, target: &Target, backend: &Backend) -> Selection<'a> {
        let mut selection = Selection::default();
        let excepts_services = backend.except.iter().any(|it| matches!(it, Exception::Service(_)));
        let is_hidden = |app: &LiveApp| {
            backend.service.is_some_and(|it| hides_namespace(it, app))
                || excepts_services && app.sort == Sort::Undescribed
        };
        let candidates = self.state.apps.iter().filter(|app| {
            // A port that is given by name may turn out to be any.
            let may_fit = backend.reaches(&app.origin) && !is_port_evident(app);
            backend.picks(&app.origin) || may_fit || is_hidden(app)
        });
        let candidates = Vec::from_iter(candidates);
        let own = Vec::from_iter(candidates.iter().filter(|app| fits(target, app)));

        for app in &candidates {
            let is_evident = self.is_evident(target, app);
            let is_unfinished = app.backend_id.is_none() || app.sort == Sort::NoGroups;
            // An unproven backend service holds up a revocation only if it has something to revoke.
            // One without groups may be about to replace a named match, which waits for that.
            let is_harmless = backend.has_only_remove_members()
                && (app.sort != Sort::NoGroups || backend.is_wildcard())
                && (app.backend_id.is_some() || backend.is_wildcard())
                && self.access_edits(backend, app).is_empty();
            let is_unsettled = !is_evident || (is_unfinished && fits(target, app));
            if (is_unsettled && !is_harmless) || is_hidden(app) {
                selection.doubtful.push(app);
            }
            if !fits(target, app) || app.backend_id.is_none() {
                continue;
            }

            let is_hard_to_find = match app.sort {
                _ if backend.service.is_none() => false,
                Sort::CustomNeg => {
                    backend.is_wildcard() || app.cluster.control_plane != ControlPlane::Answers
                }
                Sort::HandMade => !is_evident || app.cluster.pools == Pools::Hidden,
                _ => false,
            };
            // GKE replaces an Ingress's instance groups with NEGs, and a grant goes to what stays.
            let is_outgoing = app.sort == Sort::InstanceGroups
                && own.iter().any(|other| matches!(other.sort, Sort::Ingress | Sort::NoGroups));
            if is_outgoing {
                selection.doubtful.extend(own.iter().copied());
            }
            let may_be_passed_over = if backend.has_only_remove_members() {
                is_harmless && !is_evident
            } else {
                // A grant goes ahead on a proven match.
                own.len() > 1 && (is_outgoing || !is_evident)
            };
            if is_hard_to_find || may_be_passed_over || app.cluster.is_deleted() {
                selection.optional.push(app);
            } else {
                selection.required.push(app);
            }
        }
        selection
    }

    /// The target's edits, without the checks and waits that follow them.
    fn edits(&self, target: &Target, backend: &Backend, selection: &Selection) -> Verdict {
        let Selection { required, optional, doubtful } = selection;
        let takes_all_ports = backend.is_wildcard() || backend.has_only_remove_members();
        let takes_several = backend.matches_all || takes_all_ports;
        let has_several_ports = required.iter().any(|app| app.port != required[0].port);
        let needs_port = has_several_ports && !takes_all_ports;
        if needs_port || (required.len() > 1 && !takes_several) {
            let mut verdict = Verdict::failing_since("several backend services match");
            verdict.may_wait = !doubtful.is_empty() || !optional.is_empty();
            return verdict;
        }

        let mut verdict = Verdict::default();
        for app in required {
            for edit in self.access_edits(backend, app) {
                self.require(&mut verdict, edit);
            }
        }
        for app in optional {
            verdict.allowed.extend(self.access_edits(backend, app));
        }

        let is_own_doubtful = doubtful.iter().any(|app| fits(target, app));
        let is_match_open = !takes_several && (is_own_doubtful || !optional.is_empty());
        verdict.may_fail |= is_match_open;
        // An unproven backend service that has no groups yet may be about to replace the match.
        let may_be_replaced = doubtful.iter().any(|app| app.sort == Sort::NoGroups);
        verdict.may_wait |= is_match_open || is_own_doubtful || may_be_replaced;
        let needs_every_match = backend.takes_access_away() || backend.is_wildcard();
        verdict.may_wait |= needs_every_match && !doubtful.is_empty();
        verdict.owed.retain(|edit| {
            let is_doubtful = doubtful.iter().any(|app| app.policy() == edit.fact().resource);
            !is_doubtful && (backend.is_wildcard() || !(is_match_open || may_be_replaced))
        });
        // Found by name alone, groups with different names may be different clusters'.
        if backend.service.is_none() && required.iter().any(|app| app.sort == Sort::HandMade) {
            verdict.may_fail = true;
            verdict.owed.clear();
        }
        if backend.members.contains(&OUTSIDER) && !required.is_empty() {
            verdict.failures.insert("Google refuses one of its members".into());
            verdict.owed.clear();
        }
        verdict
    }

    pub(super) fn backend(&self, target: &Target, backend: &Backend) -> Verdict {
        let selection = self.select(target, backend);
        let mut verdict = self.edits(target, backend, &selection);

        let accepts_no_match = target.skips_if_missing || backend.service == Some("*/*");
        if selection.required.is_empty() && !accepts_no_match {
            verdict.may_wait = true;
            if selection.optional.is_empty() {
                verdict.waits.insert("no backend service matches".into());
            }
        }
        // `if_missing: skip` needs evidence of absence, which an unproven backend service is not.
        let is_unproven =
            |app: &LiveApp| backend.picks(&app.origin) && !self.is_evident(target, app);
        if selection.required.is_empty() && backend.service != Some("*/*") {
            verdict.may_wait |= self.state.apps.iter().any(is_unproven);
        }
        for app in &selection.required {
            verdict.waits.extend(self.unmet_waits(backend, app));
            let problems = self.access_problems(backend, app);
            verdict.failures.extend(problems.certain);
            verdict.may_fail |= problems.is_possible;
        }
        for app in &selection.optional {
            verdict.may_wait |= !self.unmet_waits(backend, app).is_empty();
            let problems = self.access_problems(backend, app);
            verdict.may_fail |= problems.is_possible || !problems.certain.is_empty();
            verdict.may_fail |= backend.members.contains(&OUTSIDER);
        }

        let apps = Vec::from_iter(selection.required.iter().chain(&selection.optional));
        let is_broken = |app: &LiveApp| self.broken == Some(&app.policy());
        // Even another cluster's policy may be read, to learn whether it has something to revoke.
        let reads_broken = self.state.apps.iter().any(|app| {
            let is_read = fits(target, app) || !self.is_evident(target, app);
            is_broken(app) && backend.picks(&app.origin) && is_read
        });
        let is_url_open = backend.has_url()
            && apps.iter().any(|app| app.sort != Sort::Ingress || self.is_public(app));
        if reads_broken || is_url_open {
            verdict.may_wait = true;
            verdict.may_fail = true;
        }
        verdict
    }

    /// The app's own grants, once every target has made the edits that it owes.
    pub(super) fn grants_after_edits(&self, backend: &Backend, app: &LiveApp) -> Vec<Grant> {
        let mut edits = self.access_edits(backend, app);
        for sibling in self.case.targets.iter().filter(|sibling| fits(sibling, app)) {
            let wish = sibling.backend().expect("a backend target");
            if self.without_cluster(sibling).is_none() {
                edits.extend(self.edits(sibling, wish, &self.select(sibling, wish)).owed);
            }
        }
        access::edited(self.state.grants_on(&app.policy()), &app.policy(), &edits)
    }

    fn is_public(&self, app: &LiveApp) -> bool {
        self.state.grants_on(&app.policy()).iter().any(|grant| grant.member == "allUsers")
    }

    fn unmet_waits(&self, backend: &Backend, app: &LiveApp) -> Vec<String> {
        let mut waits = backend.waits.clone();
        if !backend.members.is_empty() && !backend.accepts_iap_off {
            waits.push(Wait::Iap);
        }
        waits.retain(|wait| match wait {
            Wait::Iap => !app.is_iap_on,
            Wait::Protected => !self.is_protected(app, self.grants_after_edits(backend, app)),
            Wait::Healthy => !app.is_healthy,
            Wait::Address | Wait::Certificate => !app.has_front_end,
            Wait::Url => !(app.has_front_end && app.is_iap_on),
            Wait::SignIn => !(app.has_front_end && app.is_iap_on && app.is_healthy),
        });
        waits.iter().map(|wait| format!("app {} does not meet {wait:?}", app.number)).collect()
    }

    pub(super) fn neg(&self, target: &Target, service: Name) -> Verdict {
        let own = self.state.apps.iter().find(|app| {
            let has_negs = app.neg_name.is_some() && app.sort != Sort::PassthroughOnNegs;
            is_own(target, app) && (app.service, app.port) == (service, 80) && has_negs
        });
        let Some(app) = own else { return Verdict::waiting_for("there is no NEG") };
        let is_hidden =
            app.sort == Sort::CustomNeg && app.cluster.control_plane != ControlPlane::Answers;
        Verdict { may_wait: is_hidden || !self.is_evident(target, app), ..Verdict::default() }
    }

    pub(super) fn gone(&self, target: &Target, service: Option<Name>) -> Verdict {
        if target.cluster.and_then(|name| self.state.cluster(name)).is_none() {
            return match (target.skips_if_missing, self.state.apps.is_empty()) {
                (true, true) => Verdict::default(),
                (true, false) => Verdict::open(),
                (false, _) => {
                    Verdict { may_wait: true, ..Verdict::failing_since("no such cluster") }
                }
            };
        }
        let mut verdict = Verdict::default();
        for app in &self.state.apps {
            let is_covered = match service {
                Some(pattern) => covers(pattern, app.service) && app.has_own_parts,
                None => true,
            };
            verdict.may_wait |= service.is_some_and(|pattern| hides_namespace(pattern, app));
            let is_not_gkes = matches!(app.sort, Sort::CustomNeg | Sort::HandMade);
            if is_covered && is_own(target, app) && !is_not_gkes {
                verdict.waits.insert(format!("a part of app {} is left", app.number));
            }
            verdict.may_wait |=
                is_covered && (is_own(target, app) || !self.is_evident(target, app));
        }
        verdict
    }
}
