//! The changes to an adopted project that `plan` must catch.

use super::Model;
use crate::case::*;
use crate::state::{LiveApp, State};
use crate::support::admission::UNEXPIRED;

impl Grant {
    /// Whether it admits its member whenever the other grant does.
    fn includes(&self, other: &Grant) -> bool {
        let is_longer =
            (self.expression(), other.expression()) == (Some(UNEXPIRED), Some(UNTIL_2098));
        let lasts =
            self.condition.is_none() || self.expression() == other.expression() || is_longer;
        self.admits() && self.member == other.member && lasts
    }
}

impl<'a> Model<'a> {
    /// The apps that `*/*` must reach, and so `list` too.
    pub fn every_app(&self) -> Vec<&'a LiveApp> {
        let backend = Backend { service: Some("*/*"), ..Backend::default() };
        let kind = Kind::Backend(backend.clone());
        let target = Target { id: String::new(), cluster: None, skips_if_missing: false, kind };
        self.select(&target, &backend).required
    }

    fn is_open(&self, app: &LiveApp) -> bool {
        !self.is_protected(app, self.state.grants_on(&app.policy()))
    }

    /// How the later state opens an app, admits somebody new to one, or lengthens a grant.
    pub fn widening(&self, later: &State) -> Option<String> {
        let later = Model { state: later, ..*self };
        let apps = self.every_app();
        let adopted = Vec::from_iter(apps.iter().filter(|app| app.is_iap_on));
        // `allow_inherited` does not say on which of the higher levels a grant is.
        let above = Vec::from_iter(adopted.iter().flat_map(|app| self.inherited_by(app)));

        for app in later.every_app() {
            let (number, before) = (app.number, apps.iter().find(|it| it.number == app.number));
            if later.is_open(app) && before.is_none_or(|app| !self.is_open(app)) {
                return Some(format!("app {number} is open"));
            }
            let Some(before) = before.filter(|app| app.is_iap_on) else { continue };
            let held = [self.state.grants_on(&app.policy()), self.inherited_by(before)].concat();
            let mut inherited = later.inherited_by(app);
            inherited.retain(|grant| !above.iter().any(|it| it.includes(grant)));
            for grant in [later.state.grants_on(&app.policy()), inherited].concat() {
                let is_somebody = grant.admits() && !grant.member.starts_with("deleted:");
                if is_somebody && !held.iter().any(|it| it.includes(&grant)) {
                    return Some(format!("app {number} admits {grant}"));
                }
            }
        }
        None
    }
}
