//! The properties that every case must have. Each compares the program's runs with the model.

mod access;
mod adoption;
mod listing;

use std::collections::BTreeSet;

use simulator::Exchange;

use crate::case::*;
use crate::generate;
use crate::model::contradictions::{self, Contradiction};
use crate::model::{Model, Verdict, backends};
use crate::stage::{Record, Stage, is_for};
use crate::state::{Edit, LiveApp, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Property {
    /// After exit 0, everything that was asked is true.
    SuccessIsTrue,
    /// That includes whatever others changed well before the run ended.
    LastCheckIsFresh,
    /// That includes an app that came before a wildcard's second listing.
    WildcardListsAgain,
    /// Whatever the exit code, nothing else has changed.
    NothingElseChanges,
    /// After exit 0, no revoked member is admitted.
    RevokedAreOut,
    /// Nobody gains or loses access, unless a target names them or is `exclusive`.
    OthersKeepTheirAccess,
    /// A config whose targets contradict each other is refused, and no other is.
    ContradictionsAreRefused,
    /// Once the project settles, each target succeeds, or fails or waits for a reason.
    Finishes,
    /// Shuffling the targets changes neither the exit code nor the final state.
    OrderDoesNotMatter,
    /// A lasting error on one resource changes nothing for the others.
    ResourcesAreIndependent,
    /// A passing error repeats no work on the policies that did not meet it.
    ErrorsRepeatLittle,
    /// Wishes that are ready together make one write.
    WritesAreMerged,
    /// A target is `changed` only if its own wish needed a write.
    ChangesAreReported,
    /// A run after a successful one writes nothing.
    SecondRunWritesNothing,
    /// `plan` writes nothing, and exits 0 exactly when `apply` would have nothing to do.
    PlanAgrees,
    /// Waiting costs at most 300 requests a minute.
    WaitingStaysInBudget,
    /// `list` shows the cluster's apps, and proves only what is true.
    ListIsTrue,
    /// `list` prints every row that it can, and exits 0 unless one is incomplete.
    ListPrintsWhatItHas,
    /// The config that `list` writes has a clean plan, and applying it writes nothing.
    AdoptionIsClean,
    /// That plan exits 4 after any one change that widens access or opens an app.
    DriftIsCaught,
    /// The same seed gives the same requests in the same order.
    SeedDecidesEverything,
    /// Neither the program nor the simulation panics.
    NothingPanics,
}

use Property::*;

#[derive(Clone, Debug)]
pub struct Violation {
    pub property: Property,
    pub detail: String,
}

/// A last check is over within this time, unless requests fail or listings have many pages.
const LONGEST_LAST_CHECK: u64 = 20_000;
const MINUTE: u64 = 60_000;
const REQUESTS_A_MINUTE: usize = 300;

#[derive(Default)]
pub struct Findings {
    pub violations: Vec<Violation>,
    /// The outcomes that the targets had, such as `changed`.
    pub outcomes: BTreeSet<String>,
}

pub fn check(case: &Case, shows_log: bool) -> Findings {
    let mut checker = Checker { case, shows_log, findings: Findings::default() };
    if !case.targets.is_empty() {
        checker.check_config();
    }
    // These runs do not depend on the config, so a share of the cases is enough.
    if case.seed.is_multiple_of(4) || case.targets.is_empty() {
        checker.check_list();
    }
    if generate::is_adopted(case.seed) {
        checker.check_adoption();
    }
    checker.findings
}

struct Checker<'a> {
    case: &'a Case,
    shows_log: bool,
    findings: Findings,
}

impl Checker<'_> {
    fn report(&mut self, property: Property, detail: String) {
        self.findings.violations.push(Violation { property, detail });
    }

    fn verdict(&self, target: &Target, state: &State) -> Verdict {
        let broken = self.case.history.lasting_error.as_ref().map(|error| &error.resource);
        Model { case: self.case, state, broken }.verdict(target)
    }

    /// The target's verdict in each state that the run may have seen.
    fn verdicts(&self, target: &Target, record: &Record) -> Vec<Verdict> {
        record.moments.iter().map(|moment| self.verdict(target, &moment.state)).collect()
    }

    fn check_config(&mut self) {
        let case = self.case;
        let mut stage = Stage::new(case, self.shows_log);
        let contradiction = contradictions::in_config(case);
        if contradiction.is_none() && case.seed % 4 == 2 {
            self.plan_agrees(&stage.run("plan"));
        }
        let record = stage.apply_through_history(&case.targets);
        self.contradictions_are_refused(&record, contradiction);
        self.others_keep_their_access(&record);
        if record.run.code == 0 {
            self.revoked_are_out(&record);
        }
        if contradiction.is_some() || record.run.code == 2 {
            return;
        }

        self.nothing_else_changes(&record);
        self.waiting_stays_in_budget(&record);
        self.writes_are_merged(&record);
        for target in &case.targets {
            let verdicts = self.verdicts(target, &record);
            if record.run.code == 0 {
                self.success_is_true(&record, target, &verdicts);
            }
            self.findings.outcomes.insert(record.run.outcome(&target.id).to_owned());
            self.finishes(&record, target, &verdicts);
            self.changes_are_reported(&record, target, &verdicts);
        }

        stage.end_history();
        let plan = stage.run("plan");
        self.plan_agrees(&plan);
        if record.run.code == 0 && plan.run.code == 0 {
            self.second_run_writes_nothing(&stage.run("apply"));
        }
        drop(stage);

        if case.history.is_uneventful() {
            self.compare_with_other_runs(&record);
        }
        if case.seed % 8 == 3 {
            self.seed_decides_everything(&record);
        }
    }

    fn contradictions_are_refused(&mut self, record: &Record, expected: Option<Contradiction>) {
        let is_refused = record.run.code == 2 && record.requests.is_empty();
        match expected {
            Some(Contradiction::Evident) if !is_refused => {
                self.report(ContradictionsAreRefused, format!("exit {}", record.run.code))
            }
            None if record.run.code == 2 => {
                self.report(ContradictionsAreRefused, format!("exit 2: {}", record.run.stderr))
            }
            _ => {}
        }
    }

    fn nothing_else_changes(&mut self, record: &Record) {
        let verdicts = self.case.targets.iter().flat_map(|target| self.verdicts(target, record));
        let allowed = BTreeSet::from_iter(verdicts.flat_map(|verdict| verdict.allowed));
        for edit in edits_by_program(record).into_iter().filter(|edit| !allowed.contains(edit)) {
            self.report(NothingElseChanges, format!("no target asks to {edit}"));
        }
    }

    fn success_is_true(&mut self, record: &Record, target: &Target, verdicts: &[Verdict]) {
        let objections = verdicts.last().expect("a first state").objections();
        if let Some(objection) = objections.first() {
            let property = match last_upset(record, verdicts) {
                None => Some(SuccessIsTrue),
                Some((time, event)) => self.duty_to_notice(record, target, time, event),
            };
            if let Some(property) = property {
                self.report(property, format!("exit 0, but for {}, {objection}", target.id));
            }
        }

        let key = if matches!(target.kind, Kind::Neg { .. }) { "name" } else { "id" };
        let output = record.run.json["outputs"][format!("{}_{key}", target.id)].as_str();
        if matches!(target.kind, Kind::Neg { .. } | Kind::Backend(_)) {
            for value in output.unwrap_or_default().split_terminator(',') {
                let mut apps = record.moments.iter().flat_map(|moment| &moment.state.apps);
                let is_right = apps.any(|app| match target.kind {
                    Kind::Neg { service } => {
                        (Some(app.cluster.name), app.service) == (target.cluster, service)
                            && app.neg_name.as_deref() == Some(value)
                    }
                    _ => backends::fits(target, app) && app.backend_id.as_deref() == Some(value),
                });
                if !is_right {
                    self.report(SuccessIsTrue, format!("{} outputs another's {value}", target.id));
                }
            }
        }
    }

    /// No run can see what happens after its last read. This names the property by which the run
    /// had to see an event, if there is one.
    fn duty_to_notice(
        &self,
        record: &Record,
        target: &Target,
        time: u64,
        event: &Event,
    ) -> Option<Property> {
        let history = &self.case.history;
        let lag = history.lag.unwrap_or_default();
        let is_new_app = matches!(event, Event::CreateApp(_));

        // An absence is seen twice, a second apart, which outlasts a listing's lag.
        let claims_absence = matches!(target.kind, Kind::Gone { .. })
            || record.run.outcome(&target.id) == "not_applicable";
        if claims_absence && is_new_app && time == 0 && lag.reads.as_secs() == 0 {
            return Some(SuccessIsTrue);
        }

        let is_wildcard = target.backend().is_some_and(Backend::is_wildcard);
        let visible_at = time + lag.reads.max(lag.listings).as_millis() as u64;
        let first_read = record.requests.iter().find(|(_, exchange)| {
            let mut apps = record.final_state().apps.iter();
            apps.any(|app| {
                let id = app.backend_id.as_deref();
                backends::fits(target, app) && is_for(&exchange.request, &app.policy(), id)
            })
        });
        // The second listing comes at least a second after the first.
        let listed_again_at = first_read.map_or(0, |(read, _)| *read).max(1_000);
        if is_wildcard && is_new_app && visible_at < listed_again_at {
            return Some(WildcardListsAgain);
        }

        // Repeating a request is not waiting, so a slow run may need no last check.
        let project = &self.case.project;
        let may_be_slow = history.has_errors()
            || project.quirks.contains(&Quirk::SmallPages)
            || project.clusters.iter().any(|it| it.control_plane == ControlPlane::Silent);
        // A target that the last check sends back to waiting calls for no further check.
        let mut others = self.case.targets.iter().filter(|other| other.id != target.id);
        let may_follow_last_check = others.any(|other| {
            let verdicts = self.verdicts(other, record);
            let holds = Vec::from_iter(verdicts.iter().map(|it| it.objections().is_empty()));
            holds.windows(2).any(|pair| pair == [true, false]) && holds.last() == Some(&true)
        });
        let is_probed_once = target.backend().is_some_and(Backend::has_url);
        let is_old = time + LONGEST_LAST_CHECK < record.ended_at;
        let is_excused = may_be_slow || may_follow_last_check || is_probed_once;
        (is_old && !is_excused).then_some(LastCheckIsFresh)
    }

    /// A target that would fail waits for any other that is still searching, and might repair it.
    fn has_a_searching_sibling(&self, record: &Record, target: &Target) -> bool {
        self.case.targets.iter().filter(|other| other.id != target.id).any(|other| {
            let id = record.run.json["outputs"][format!("{}_id", other.id)].as_str();
            record.run.outcome(&other.id) == "pending"
                && id.is_none_or(str::is_empty)
                && other.backend().is_some()
                && self.verdict(other, record.final_state()).can_wait()
        })
    }

    /// A sibling that ended before an app came has made no edit there, and so repairs nothing.
    fn fails_alone_on_a_late_app(&self, record: &Record, target: &Target) -> bool {
        let case = Case { targets: vec![target.clone()], ..self.case.clone() };
        let model = Model { case: &case, state: record.final_state(), broken: None };
        let first_apps = &record.moments.first().expect("a first state").state.apps;
        let is_late = |app: &&LiveApp| first_apps.iter().all(|it| it.backend_id != app.backend_id);
        let mut late_apps = model.state.apps.iter().filter(is_late);
        late_apps.any(|app| backends::fits(target, app)) && model.verdict(target).can_fail()
    }

    fn finishes(&mut self, record: &Record, target: &Target, verdicts: &[Verdict]) {
        let has_lasting_error = self.case.history.lasting_error.is_some();
        let property = if has_lasting_error { ResourcesAreIndependent } else { Finishes };
        let (id, last) = (&target.id, verdicts.last().expect("a first state"));
        let outcome = record.run.outcome(id);
        let is_undisturbed = last_upset(record, verdicts).is_none();
        let has_right_outcome = match outcome {
            "failed" => {
                verdicts.iter().any(Verdict::can_fail)
                    || self.fails_alone_on_a_late_app(record, target)
            }
            "pending" => {
                last.can_wait() || last.can_fail() && self.has_a_searching_sibling(record, target)
            }
            // A run that does not exit 0 has no last check, so it need not see later changes.
            _ => record.run.code == 0 || !is_undisturbed || last.objections().is_empty(),
        };
        if !has_right_outcome {
            let (message, objections) = (record.run.message(id), last.objections());
            let detail = format!("{id} is {outcome} ({message}); the model has {objections:?}");
            return self.report(property, detail);
        }

        // A target that failed early need not make the edits that only became possible later.
        let is_always_owed = |edit: &&Edit| verdicts.iter().all(|it| it.owed.contains(edit));
        if let Some(edit) = last.owed.iter().find(is_always_owed)
            && record.run.code != 0
        {
            self.report(property, format!("{id} is {outcome}, and did not {edit}"));
        }

        let code = match outcome {
            "failed" => [1].as_slice(),
            "pending" => &[1, 3],
            _ => &[0, 1, 3],
        };
        if !code.contains(&record.run.code) {
            self.report(Finishes, format!("{id} is {outcome}, but exit {}", record.run.code));
        }
    }

    fn changes_are_reported(&mut self, record: &Record, target: &Target, verdicts: &[Verdict]) {
        let needed_write = verdicts.iter().any(|verdict| !verdict.allowed.is_empty());
        if record.run.outcome(&target.id) == "changed" && !needed_write {
            self.report(ChangesAreReported, format!("{} had nothing to change", target.id));
        }
        let has_changed = !edits_by_program(record).is_empty();
        let is_one_run = self.case.history.kill_at.is_none();
        if has_changed && is_one_run && record.run.output("changed") != "true" {
            self.report(ChangesAreReported, "it wrote, but `changed` is false".into());
        }
    }

    fn waiting_stays_in_budget(&mut self, record: &Record) {
        // A first check, a write, a retry and the reads that confirm an ending are not waiting.
        let has_failed = |exchange: &Exchange| {
            exchange.status.is_some_and(|status| status == 403 || status == 429 || status >= 500)
        };
        let work = record.requests.iter().filter(|(_, it)| it.request.is_write() || has_failed(it));
        let changes = record.moments.iter().map(|moment| moment.time);
        let last_work = work.map(|(time, _)| *time).chain(changes).max().unwrap_or_default();
        let waiting = last_work + MINUTE..record.ended_at.saturating_sub(LONGEST_LAST_CHECK);

        let times = record.requests.iter().map(|(time, _)| *time);
        let times = Vec::from_iter(times.filter(|time| waiting.contains(time)));
        let mut bursts = times.windows(REQUESTS_A_MINUTE + 1);
        if let Some(burst) = bursts.find(|burst| burst[REQUESTS_A_MINUTE] - burst[0] < MINUTE) {
            self.report(WaitingStaysInBudget, format!("too many requests after {} ms", burst[0]));
        }
    }

    fn writes_are_merged(&mut self, record: &Record) {
        let history = &self.case.history;
        if !history.is_uneventful() || history.has_errors() || record.run.code != 0 {
            return;
        }
        let edits = edits_by_program(record);
        for resource in BTreeSet::from_iter(edits.iter().map(|edit| &edit.fact().resource)) {
            let app = record.final_state().apps.iter().find(|app| app.policy() == *resource);
            // Targets that find a backend service in different ways may not be ready together.
            let ways = self.case.targets.iter().filter_map(|target| {
                let backend = target.backend().filter(|_| backends::fits(target, app.unwrap()))?;
                Some((backend.service, backend.name, backend.port, target.cluster))
            });
            let needed = match resource {
                Resource::Policy(_) => BTreeSet::from_iter(ways).len(),
                Resource::Cluster(_) => {
                    let own = edits.iter().filter(|edit| edit.fact().resource == *resource);
                    BTreeSet::from_iter(own.map(updated_field)).len()
                }
                _ => 1,
            };
            let backend_id = app.and_then(|app| app.backend_id.as_deref());
            let writes = record.writes().filter(|(_, write)| {
                write.status == Some(200) && is_for(&write.request, resource, backend_id)
            });
            // A busy network may accept a write and then fail its operation.
            let may_repeat = matches!(resource, Resource::Peering(_))
                && self.case.project.quirks.contains(&Quirk::BusyInOperation);
            let count = writes.count();
            if count > needed && !may_repeat {
                self.report(WritesAreMerged, format!("{count} writes to {resource:?}"));
            }
        }
    }

    fn plan_agrees(&mut self, plan: &Record) {
        let model = Model { case: self.case, state: plan.final_state(), broken: None };
        let verdicts = Vec::from_iter(self.case.targets.iter().map(|it| model.verdict(it)));
        let objection = verdicts.iter().flat_map(Verdict::objections).next();
        let is_open =
            verdicts.iter().any(|it| it.may_wait || it.may_fail || !it.allowed.is_empty());
        match (plan.run.code, objection) {
            (0, Some(objection)) => self.report(PlanAgrees, format!("exit 0, but {objection}")),
            (code @ 1.., None) if !is_open => {
                let detail = format!("exit {code} with nothing to do: {}", plan.run.stdout);
                self.report(PlanAgrees, detail)
            }
            _ => {}
        }
        if plan.writes().next().is_some() {
            self.report(PlanAgrees, "it wrote".into());
        }
    }

    fn second_run_writes_nothing(&mut self, second: &Record) {
        let (code, writes) = (second.run.code, second.writes().count());
        if code != 0 || writes > 0 {
            self.report(SecondRunWritesNothing, format!("exit {code}, after {writes} writes"));
        }
    }

    /// Runs the targets in another order, and without the passing errors.
    fn compare_with_other_runs(&mut self, record: &Record) {
        let mut other = self.case.clone();
        other.history.passing_errors.clear();
        let mut targets = other.targets.clone();
        fastrand::Rng::with_seed(other.seed).shuffle(&mut targets);
        if targets == other.targets {
            targets.reverse();
        }
        if targets == other.targets && other == *self.case {
            return;
        }
        let shuffled = Stage::new(&other, self.shows_log).apply_through_history(&targets);

        let order = Vec::from_iter(targets.iter().map(|target| &target.id));
        let (code, other_code) = (record.run.code, shuffled.run.code);
        if code != other_code {
            let detail = format!("exit {code}, but exit {other_code} in the order {order:?}");
            self.report(OrderDoesNotMatter, detail);
        } else if let Some(edit) = record.final_state().edits_to(shuffled.final_state()).first() {
            self.report(OrderDoesNotMatter, format!("the order {order:?} would also {edit}"));
        } else if code == 0 && other != *self.case {
            self.errors_repeat_little(record, &shuffled);
        }
    }

    fn errors_repeat_little(&mut self, record: &Record, without_errors: &Record) {
        // A lost reply has a status too, so only errors with a reply can be told from the log.
        let has_only_replies = self.case.history.passing_errors.iter().all(|error| match error {
            PassingError::Storm { .. } => false,
            PassingError::Once { error, .. } => *error != Error::LostReply,
            PassingError::Quota { .. } => true,
        });
        for app in record.final_state().apps.iter().filter(|_| has_only_replies) {
            let statuses = |record: &Record| {
                let exchanges = record.requests.iter().map(|(_, exchange)| exchange);
                let id = app.backend_id.as_deref();
                let own = exchanges.filter(|it| is_for(&it.request, &app.policy(), id));
                Vec::from_iter(own.map(|exchange| exchange.status))
            };
            let (statuses, usual) = (statuses(record), statuses(without_errors).len());
            // A slower run may need two last checks, and may miss a chance to share a request.
            let targets = self.case.targets.iter().filter(|it| backends::fits(it, app)).count();
            // A policy is read together with its backend service, and again if that read fails.
            let failed_reads = record.requests.iter().filter(|(_, it)| {
                it.request.path.contains("/backendServices/") && it.status != Some(200)
            });
            let limit = usual + 2 + 3 * targets.saturating_sub(1) + failed_reads.count();
            if statuses.iter().all(|status| *status == Some(200)) && statuses.len() > limit {
                let (number, count) = (app.number, statuses.len());
                let detail =
                    format!("app {number} met no error, but got {count} requests for {usual}");
                self.report(ErrorsRepeatLittle, detail);
            }
        }
    }

    fn seed_decides_everything(&mut self, first: &Record) {
        let second = Stage::new(self.case, false).apply_through_history(&self.case.targets);
        let [first, second] = [first, &second].map(|record| {
            let lines = record.requests.iter().map(|(time, Exchange { request, .. })| {
                format!("{time} ms: {} {:?} {}", request.path, request.query, request.body)
            });
            Vec::from_iter(lines)
        });
        if first != second {
            let difference = first.iter().zip(&second).find(|(one, other)| one != other);
            self.report(SeedDecidesEverything, format!("the runs differ at {difference:?}"));
        }
    }
}

fn edits_by_program(record: &Record) -> Vec<Edit> {
    let steps = record.moments.windows(2).filter(|pair| pair[1].event.is_none());
    steps.flat_map(|pair| pair[0].state.edits_to(&pair[1].state)).collect()
}

/// The last event that gave the model a new objection to a target, and its time.
fn last_upset<'a>(record: &'a Record, verdicts: &[Verdict]) -> Option<(u64, &'a Event)> {
    let mut steps = record.moments[1..].iter().zip(verdicts.windows(2)).rev();
    steps.find_map(|(moment, pair)| {
        let is_worse = !pair[1].objections().is_subset(&pair[0].objections());
        Some((moment.time, moment.event.as_ref().filter(|_| is_worse)?))
    })
}

/// GKE takes one field of a cluster in each update.
fn updated_field(edit: &Edit) -> Name {
    match edit.fact().setting {
        Setting::Switch(key @ ("dns_access" | "global_access")) => key,
        _ => "authorized_networks",
    }
}
