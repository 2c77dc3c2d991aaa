//! The properties of the config that `list` writes.

use super::Checker;
use super::Property::*;
use crate::case::*;
use crate::describe;
use crate::model::Model;
use crate::stage::Stage;

impl Checker<'_> {
    pub(super) fn check_adoption(&mut self) {
        if self.case.project.clusters.iter().any(|it| it.presence == Presence::Stopping) {
            return;
        }
        let stage = Stage::new(self.case, self.shows_log);
        let list = stage.run_with_config("list --project shop --format config", "");
        let (config, state) = (&list.run.stdout, list.final_state());
        let model = Model { case: self.case, state, broken: None };
        if list.run.code != 0 {
            if model.every_app().iter().any(|app| app.is_iap_on) {
                self.report(AdoptionIsClean, format!("list fails: {}", list.run.stderr));
            }
            return;
        }
        for command in ["plan", "apply --timeout 0"] {
            let record = stage.run_with_config(command, config);
            if record.run.code != 0 || record.writes().next().is_some() {
                let (code, log) = (record.run.code, record.run.stdout + &record.run.stderr);
                let detail = format!("{command} exits {code}: {log}\n{config}");
                return self.report(AdoptionIsClean, detail);
            }
        }
        drop(stage);

        for drift in &self.case.drifts {
            let stage = Stage::new(self.case, self.shows_log);
            let later = stage.change(drift);
            let Some(widening) = model.widening(&later) else { continue };
            // A second load balancer makes its Service's target ambiguous, which is a failure.
            let is_ambiguous = later.apps.iter().any(|new| {
                drift.contains(&Event::CreateApp(new.number))
                    && state.apps.iter().any(|app| app.service == new.service)
            });
            let code = stage.run_with_config("plan", config).run.code;
            if code != 4 && !(code == 1 && is_ambiguous) {
                let drift = describe::drift(drift);
                let detail = format!("exit {code}, but {widening}, since {drift}\n{config}");
                self.report(DriftIsCaught, detail);
            }
        }
    }
}
