//! The two promises about access, in their own words rather than through the model's verdicts.

use super::Property::*;
use super::{Checker, edits_by_program};
use crate::case::*;
use crate::model::Model;
use crate::model::backends::fits;
use crate::stage::Record;
use crate::state::{Edit, LiveApp, State};

impl Checker<'_> {
    /// What others changed during the run is left to `LastCheckIsFresh`.
    pub(super) fn revoked_are_out(&mut self, record: &Record) {
        let last_event = record.moments.iter().rposition(|moment| moment.event.is_some());
        for target in &self.case.targets {
            let ways_in = |state| self.ways_in(target, state);
            let mut ways = ways_in(record.final_state());
            for moment in &record.moments[..last_event.map_or(0, |index| index + 1)] {
                let earlier = ways_in(&moment.state);
                ways.retain(|way| earlier.contains(way));
            }
            if let Some((_, app, grant)) = ways.first() {
                let id = &target.id;
                self.report(
                    RevokedAreOut,
                    format!("exit 0 for {id}, but app {app} admits {grant}"),
                );
            }
        }
    }

    /// Each backend service's id and number, with each grant that admits a revoked member there.
    fn ways_in(&self, target: &Target, state: &State) -> Vec<(Option<String>, usize, Grant)> {
        let Some(backend) = target.backend().filter(|it| it.role.is_none()) else { return vec![] };
        let model = Model { case: self.case, state, broken: None };
        if model.without_cluster(target).is_some() {
            return vec![];
        }
        let mut ways = Vec::new();
        for app in model.select(target, backend).required {
            let asked = model.asked_of(app);
            let own = state.grants_on(&app.policy()).into_iter().filter(|it| !asked.contains(it));
            let inherited = model.inherited_by(app).into_iter().map(|grant| (grant, false));
            for (grant, is_own) in own.map(|grant| (grant, true)).chain(inherited) {
                let is_checked = !backend.allows_all_others;
                let is_edited = is_own && backend.condition.is_none();
                let counts_if_open = is_checked
                    && !(is_own && backend.is_wildcard())
                    && !backend.allow_others.contains(&grant.member.as_str());
                let is_way_in = backend.remove_members.iter().any(|member| {
                    (grant.member == *member && (is_checked || is_edited))
                        || (grant.is_open_to(member) && counts_if_open)
                });
                if is_way_in && grant.admits() {
                    ways.push((app.backend_id.clone(), app.number, grant));
                }
            }
        }
        ways
    }

    /// This holds whatever the exit code, and even if the targets contradict each other.
    pub(super) fn others_keep_their_access(&mut self, record: &Record) {
        for edit in edits_by_program(record) {
            let Fact { resource, setting: Setting::Grant(grant) } = edit.fact() else { continue };
            let apps = record.moments.iter().flat_map(|moment| &moment.state.apps);
            let apps: Vec<&LiveApp> = apps.filter(|app| app.policy() == *resource).collect();
            let targets = self.case.targets.iter();
            let targets = targets.filter(|target| apps.iter().any(|app| fits(target, app)));
            let is_meant = targets.filter_map(Target::backend).any(|backend| match edit {
                Edit::Add(_) => backend.grants().contains(grant),
                Edit::Remove(_) => {
                    let moves = backend.members.contains(&grant.member.as_str());
                    backend.remove_members.iter().any(|member| grant.is_to(member))
                        || (grant.is_in_binding_of(backend) && (backend.exclusive || moves))
                }
            });
            if !is_meant {
                self.report(OthersKeepTheirAccess, format!("no target means to {edit}"));
            }
        }
    }
}
