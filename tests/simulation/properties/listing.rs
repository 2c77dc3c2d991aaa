//! The properties of `list`, which depend on the project and not on the config.

use serde_json::Value;

use super::Checker;
use super::Property::*;
use crate::case::*;
use crate::model::evidence::is_owner_evident;
use crate::stage::Stage;
use crate::state::LiveApp;

impl Checker<'_> {
    pub(super) fn check_list(&mut self) {
        let mut stage = Stage::new(self.case, self.shows_log);
        stage.begin_history();
        let Some(prod) = self
            .case
            .project
            .clusters
            .iter()
            .find(|cluster| cluster.name == "prod" && cluster.presence == Presence::Running)
        else {
            return;
        };
        let record = stage.run_with_config("list --project shop --cluster prod --format json", "");
        let rows: Vec<Value> = serde_json::from_str(&record.run.stdout).unwrap_or_default();
        let row_of = |app: &LiveApp| {
            rows.iter().find(|row| app.backend_id.as_ref().is_some_and(|id| row["id"] == *id))
        };
        let broken = self.case.history.lasting_error.as_ref().filter(|error| error.hits_reads);
        if record.run.code != 0 && broken.is_none() {
            let detail = format!("exit {}: {}", record.run.code, record.run.stderr);
            return self.report(ListPrintsWhatItHas, detail);
        }

        let states = Vec::from_iter(record.moments.iter().map(|moment| &moment.state));
        for app in states.iter().flat_map(|state| &state.apps) {
            let is_proven = row_of(app).map(|row| row["proven"] == true);
            let is_steady = states.iter().all(|state| state.apps.contains(app));
            let is_findable = app.backend_id.is_some()
                && !matches!(app.sort, Sort::CustomNeg | Sort::HandMade | Sort::Undescribed)
                && broken.is_none_or(|error| error.resource != app.policy());
            let is_evident = states.iter().all(|state| is_owner_evident(state, app, prod));
            let (property, problem) = match is_proven {
                Some(true) if app.cluster != *prod => (ListIsTrue, "is another's, but is proven"),
                _ if app.cluster != *prod || !is_steady || !is_findable => continue,
                None if broken.is_some() => (ListPrintsWhatItHas, "has no row"),
                None => (ListIsTrue, "has no row"),
                Some(false) if is_evident => (ListIsTrue, "is not proven"),
                Some(_) => continue,
            };
            return self.report(property, format!("app {} {problem}", app.number));
        }
    }
}
