//! What the program does not do yet, and how the simulation passes over it.
//!
//! `SIMULATION_ON` turns these on by name. `engine` and `access` each stand for one of the two
//! lists, and `all` for both.

use crate::case::*;
use crate::model::Model;
use crate::model::backends::{covers, fits};
use crate::properties::Property;
use crate::stage::Stage;
use crate::state::LiveApp;

/// These properties are not checked.
const ENGINE_PROPERTIES_OFF: &[Property] = &[
    Property::Finishes,
    Property::OrderDoesNotMatter,
    Property::ResourcesAreIndependent,
    Property::ErrorsRepeatLittle,
    Property::WritesAreMerged,
    Property::WildcardListsAgain,
    Property::LastCheckIsFresh,
    Property::ListPrintsWhatItHas,
];

/// A target whose outcome one of these rules decides is left out of its case.
const ACCESS_RULES_OFF: &[AccessRule] = &[
    AccessRule::Versions,
    AccessRule::Conditions,
    AccessRule::Openness,
    AccessRule::AllowOthers,
    AccessRule::AcceptedGrants,
    AccessRule::AllPorts,
    AccessRule::WildcardReach,
    AccessRule::WildcardContradiction,
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AccessRule {
    /// `remove_members` and `exclusive` reach every version of the target's binding.
    Versions,
    /// A target with a `condition` is checked like any other.
    Conditions,
    /// IAP that is off, a public member or a `domain:` fails a target that takes access away.
    Openness,
    /// `allow_others` never narrows an edit, and never excuses a revoked member.
    AllowOthers,
    /// Another target's grant is accepted only in that very binding, and no edit takes it away.
    AcceptedGrants,
    /// A revocation takes all of its Service's ports and load balancers.
    AllPorts,
    /// `*/*` reaches hand-made backend services and may match nothing. An unproven backend service
    /// with nothing to revoke holds up no revocation.
    WildcardReach,
    /// A wildcard revocation contradicts every grant to its member.
    WildcardContradiction,
}

pub struct Switches {
    /// The value of `SIMULATION_ON`.
    pub turned_on: String,
}

impl Switches {
    pub fn new(turned_on: String) -> Self {
        let properties = ENGINE_PROPERTIES_OFF.iter().map(|property| format!("{property:?}"));
        let known =
            Vec::from_iter(properties.chain(ACCESS_RULES_OFF.iter().map(|it| format!("{it:?}"))));
        for name in turned_on.split_terminator(',') {
            let is_list = ["engine", "access", "all"].contains(&name);
            assert!(is_list || known.iter().any(|it| it == name), "{name} is not among {known:?}");
        }
        Self { turned_on }
    }

    fn is_turned_on(&self, list: &str, switch: impl std::fmt::Debug) -> bool {
        self.turned_on.split(',').any(|name| ["all", list, &format!("{switch:?}")].contains(&name))
    }

    pub fn checks(&self, property: Property) -> bool {
        !ENGINE_PROPERTIES_OFF.contains(&property) || self.is_turned_on("engine", property)
    }

    /// The case without the targets whose outcome a rule that is off would decide.
    pub fn restrict(&self, mut case: Case) -> Case {
        let mut off = ACCESS_RULES_OFF.to_vec();
        off.retain(|rule| !self.is_turned_on("access", rule));
        if off.is_empty() || case.targets.iter().all(|target| target.backend().is_none()) {
            return case;
        }
        let states = Stage::rehearse(&case);
        // Leaving one target out can change what the others accept, so they go one at a time.
        loop {
            let decided = case.targets.iter().position(|target| {
                states.iter().any(|state| {
                    let model = Model { targets: &case.targets, state, broken: None };
                    off.iter().any(|rule| rule.decides(&model, target))
                })
            });
            match decided {
                Some(index) => drop(case.targets.remove(index)),
                None => return case,
            }
        }
    }
}

impl AccessRule {
    fn decides(self, model: &Model, target: &Target) -> bool {
        let Some(backend) = target.backend() else { return false };
        let apps = model.state.apps.iter().filter(|app| fits(target, app));
        let apps = Vec::from_iter(apps.filter(|app| app.backend_id.is_some()));
        match self {
            Self::AllPorts => {
                let has_several = apps.iter().any(|app| app.port != apps[0].port)
                    || (apps.len() > 1 && !backend.matches_all);
                backend.has_only_remove_members() && !backend.is_wildcard() && has_several
            }
            Self::WildcardReach => {
                let selection = model.select(target, backend);
                let has_unproven = model.state.apps.iter().any(|app| {
                    let is_sure = model.is_evident(target, app) && app.sort != Sort::NoGroups;
                    covers(backend.service, app.service) && !is_sure
                });
                let is_wider = backend.service == "*/*"
                    && (selection.required.is_empty()
                        || apps.iter().any(|app| app.sort == Sort::HandMade));
                is_wider || (backend.has_only_remove_members() && has_unproven)
            }
            Self::WildcardContradiction => {
                let mut others = model.targets.iter().filter_map(Target::backend);
                backend.is_wildcard()
                    && others.any(|other| {
                        (other.condition.is_some() || other.role.is_some())
                            && other.members.iter().any(|it| backend.remove_members.contains(it))
                    })
            }
            _ => apps.iter().any(|app| self.decides_on(model, backend, app)),
        }
    }

    fn decides_on(self, model: &Model, backend: &Backend, app: &LiveApp) -> bool {
        let own = model.state.grants_on(&app.policy());
        let inherited = model.inherited_by(app);
        let all = [own.clone(), inherited.clone()].concat();
        let is_revoked = |grant: &Grant| backend.remove_members.iter().any(|it| grant.is_to(it));
        match self {
            Self::Versions => own.iter().any(|grant| {
                let is_other_version =
                    grant.is_in_binding_of(backend) && grant.condition != backend.condition;
                is_other_version && (backend.takes_access_away() || grant.has_expired())
            }),
            Self::Conditions => {
                backend.condition.is_some()
                    && !model.access_problems(backend, app).certain.is_empty()
            }
            Self::Openness => {
                let is_open = all.iter().any(|grant| {
                    grant.admits() && backend.remove_members.iter().any(|it| grant.is_open_to(it))
                });
                let is_off = !app.is_iap_on && backend.members.is_empty() && !backend.is_wildcard();
                is_open || (is_off && backend.takes_access_away())
            }
            Self::AllowOthers => all.iter().any(|grant| {
                let is_allowed = backend.allows_all_others
                    || backend.allow_others.iter().any(|member| grant.is_to(member));
                is_allowed && is_revoked(grant)
            }),
            Self::AcceptedGrants => {
                let asked = model.asked_of(app);
                let is_asked_for = |grant: &Grant| asked.iter().any(|it| grant.is_to(&it.member));
                let unasked = own.iter().filter(|grant| !asked.contains(grant));
                let mut others = unasked.chain(&inherited);
                others.any(|grant| (backend.exclusive || is_revoked(grant)) && is_asked_for(grant))
            }
            _ => false,
        }
    }
}
