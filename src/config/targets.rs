//! Reads the targets from the config's sections. Each kind checks its own keys. This module applies
//! `--only`, fills in each target's scope, and refuses targets that contradict each other.

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;
use std::rc::Rc;

use schemars::JsonSchema;
use serde::Deserialize;
use tracing::subscriber::NoSubscriber;

use super::variables::WrittenTargets;
use crate::kinds::backend::iap::{AllowedInherited, InheritedGrant};
use crate::kinds::backend::{BackendSettings, Surroundings};
use crate::kinds::check::{Checked, Context};
use crate::kinds::demand::{Demand, clash};
use crate::kinds::{AnyKind, SECTIONS, Section};
use crate::values::job::Step;
use crate::values::names::Id;
use crate::values::scope::{ClusterName, ClusterQuery, Scope};
use crate::values::text::{list, quote};
use crate::values::variables::Spelling;
use crate::yaml::expand::Expander;
use crate::yaml::node::{ConfigError, Node, Origin};
use crate::yaml::shorthand::TextOrMap;
use crate::yaml::typed;

pub const MAX_TARGETS: usize = 2000;

pub struct TargetConfig {
    pub id: Id,
    pub section: &'static Section,
    pub scope: Scope,
    pub skips_missing: bool,
    pub kind: AnyKind,
    pub checked: Checked,
    origin: Origin,
    /// Whether its keys ask for a change, even if this command ignores them.
    asks_for_a_change: bool,
    /// The project, cluster and location as the target itself gives them, without the top level's.
    own_scope: Scope,
}

/// The top-level key about access.
#[derive(Deserialize, JsonSchema)]
pub struct Access {
    /// The grants above the backend services, such as on the project, that `exclusive` accepts. An
    /// item is a member, or a map of `member` and `expression`.
    #[serde(default)]
    pub allow_inherited: Vec<TextOrMap<InheritedGrant>>,
}

/// What any target takes, beside its scope.
#[derive(Deserialize, JsonSchema)]
pub struct Common {
    /// What to do if the cluster or the resource is not there. Default: wait.
    #[serde(default)]
    if_missing: IfMissing,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum IfMissing {
    /// Wait for it.
    #[default]
    Wait,
    /// Report not_applicable. For steps that clean up.
    Skip,
}

/// A target whose keys have not been read yet.
struct Unread<'a> {
    id: Id,
    section: &'static Section,
    node: &'a Node,
}

pub struct TargetReader<'a> {
    /// The top-level scope.
    pub outer: &'a Scope,
    pub own_cluster: Option<&'a ClusterName>,
    /// True under `wait` and `external`, which ignore the keys that ask for a change.
    pub finds_only: bool,
    /// The targets that flags or variables have made.
    pub written: &'a WrittenTargets,
    pub expander: Expander<'a>,
    pub step: Option<&'a Step>,
    pub allow_inherited: Rc<AllowedInherited>,
    /// Where the top level's project came from, unless it was given to gke-latch itself.
    pub project_came_from: Option<&'static str>,
}

/// Takes the scope's keys out of `node`. Returns the scope as it is written there, and the same
/// scope filled in from `outer`. `own_cluster` replaces `self`, once that cluster is known.
pub fn take_scope(
    node: &mut Node,
    outer: &Scope,
    own_cluster: Option<&ClusterName>,
) -> Result<(Scope, Scope), ConfigError> {
    let keys = node.take(&Scope::KEYS);
    let mut written: Scope = typed::read(&keys, &[])?;
    if written.has_own_cluster() && own_cluster.is_some() {
        written.cluster = own_cluster.cloned();
    }
    let blamed = keys.get("location").or(keys.get("cluster")).unwrap_or(&keys);
    let filled_in = written.clone().within(outer).map_err(|message| blamed.error(message))?;
    Ok((written, filled_in))
}

impl TargetReader<'_> {
    pub fn read(
        mut self,
        sections: &Node,
        only: Option<&(String, Vec<String>)>,
    ) -> Result<Vec<TargetConfig>, ConfigError> {
        let (chosen, omitted) = choose(gather(sections)?, only)?;
        let targets = chosen.into_iter().map(|unread| self.read_one(unread));
        let targets = targets.collect::<Result<Vec<_>, _>>()?;
        require_distinct_outputs(&targets)?;
        require_agreement(&targets, None)?;

        // The targets that `--only` omits are read too, so that their grants are recognised. Their
        // mistakes and unset variables are ignored.
        let read_omitted =
            || Vec::from_iter(omitted.into_iter().filter_map(|it| self.read_one(it).ok()));
        let omitted = tracing::subscriber::with_default(NoSubscriber::default(), read_omitted);
        let omitted: Rc<[_]> = backends(&omitted)
            .map(|(it, backend)| (it.scope.offline_place(), backend.clone()))
            .collect();
        for (target, backend) in backends(&targets) {
            let is_placed = target.own_scope.project.is_some() || target.scope.cluster.is_some();
            backend.surroundings.get_or_init(|| Surroundings {
                allow_inherited: self.allow_inherited.clone(),
                omitted: omitted.clone(),
                project_came_from: self.project_came_from.filter(|_| !is_placed),
            });
        }
        Ok(targets)
    }

    fn read_one(&mut self, unread: Unread) -> Result<TargetConfig, ConfigError> {
        let Unread { id, section, node } = unread;
        let mut keys = node.clone();
        let mut ignored = self.finds_only.then(|| keys.take(section.desired));
        self.expander.expand(&mut keys)?;
        if let Some(ignored) = &mut ignored {
            // A variable in an ignored key need not be set.
            let _ = self.expander.expand(ignored);
        }
        let asks_for_a_change =
            section.desired.iter().any(|key| node.get(key).is_some_and(|it| !it.is_absent()));
        let (own_scope, scope) = take_scope(&mut keys, self.outer, self.own_cluster)?;
        let common: Common = typed::read(&keys.take(&["if_missing"]), &[])?;
        let skips_missing = common.if_missing == IfMissing::Skip;
        let (kind, checked) = (section.read)(&Context {
            id: &id,
            place: &scope.offline_place(),
            keys: &keys,
            ignored: ignored.as_ref(),
            skips_missing,
            step: self.step,
            spelling: Spelling {
                section: section.name,
                written: self.written.get(&*id).copied().unwrap_or_default(),
            },
        })?;
        Ok(TargetConfig {
            id,
            section,
            scope,
            skips_missing,
            kind,
            checked,
            origin: keys.origin,
            asks_for_a_change,
            own_scope,
        })
    }
}

fn backends(
    targets: &[TargetConfig],
) -> impl Iterator<Item = (&TargetConfig, &Rc<BackendSettings>)> {
    targets.iter().filter_map(|target| match &target.kind {
        AnyKind::Backend(backend) => Some((target, backend)),
        _ => None,
    })
}

/// Refuses a cluster from a flag or a variable, if the run would change another cluster instead.
pub fn require_cluster_used(
    targets: &[TargetConfig],
    given: &ClusterQuery,
    given_by: &str,
) -> Result<(), ConfigError> {
    let changing = || targets.iter().filter(|target| target.asks_for_a_change);
    let is_used =
        changing().any(|it| it.own_scope.cluster.is_none() && !it.checked.ignores_cluster);
    // A target that selects by name ignores the given cluster, so it is checked even if other
    // targets use that cluster.
    for target in changing().filter(|target| !is_used || target.checked.ignores_cluster) {
        let own = target.own_scope.cluster.as_ref().and(target.scope.offline_place().cluster);
        if let Some(own) = own.filter(|own| !own.may_be(given)) {
            let message = format!(
                "{given_by} gives {given}, but target {} names {own} and would change that one. \
                 Leave {given_by} out, or choose other targets with --only",
                target.id
            );
            return Err(ConfigError::at(target.origin.clone(), message));
        }
    }
    Ok(())
}

fn require_distinct_outputs(targets: &[TargetConfig]) -> Result<(), ConfigError> {
    let mut owners = HashMap::new();
    for TargetConfig { id, checked, origin, .. } in targets {
        for key in checked.output_keys.iter().map(|suffix| id.key(suffix)) {
            if let Some(other) = owners.insert(key.clone(), id) {
                let message =
                    format!("targets {other} and {id} would both write output {key}; rename one");
                return Err(ConfigError::at(origin.clone(), message));
            }
        }
    }
    Ok(())
}

/// Refuses targets that ask for opposite things. It is called again once `own`, the runner's
/// address, is known.
pub fn require_agreement(
    targets: &[TargetConfig],
    own: Option<Ipv4Addr>,
) -> Result<(), ConfigError> {
    let mut by_resource: HashMap<&String, Vec<(&Id, Demand)>> = HashMap::new();
    for TargetConfig { id, checked, origin, .. } in targets {
        let Some(resource) = &checked.resource else { continue };
        let demand = checked.demand_at(own);
        let mistake = |message| Err(ConfigError::at(origin.clone(), message));
        if let Some(item) = demand.denied_by(&demand) {
            return mistake(format!("target {id} both adds and removes {item}; keep one"));
        }
        let earlier = by_resource.entry(resource).or_default();
        let against =
            |(other, theirs): &(&Id, _)| clash(resource, [(other, theirs), (id, &demand)]);
        if let Some(reason) = earlier.iter().find_map(against) {
            return mistake(reason.to_string());
        }
        earlier.push((id, demand));
    }
    for (wildcard, keys) in backends(targets).filter(|(_, keys)| keys.is_wildcard()) {
        let place = wildcard.scope.offline_place();
        for (other, its_keys) in backends(targets) {
            let sides = [wildcard, other].map(|it| (&*it.id, &it.checked.demand));
            let reason = other.checked.resource.as_ref().and_then(|name| clash(name, sides));
            if let Some(reason) = reason
                && keys.reaches(&place, its_keys, &other.scope.offline_place())
            {
                return Err(ConfigError::at(other.origin.clone(), reason));
            }
        }
    }
    Ok(())
}

fn gather(sections: &Node) -> Result<Vec<Unread<'_>>, ConfigError> {
    let mut all = Vec::new();
    let mut ids = HashSet::new();
    for (name, targets) in sections.entries()? {
        let named = SECTIONS.iter().find(|section| section.name.eq_ignore_ascii_case(name));
        let Some(section) = named else { continue };
        for (id, node) in targets.entries()? {
            let id: Id = id.parse().map_err(|message| node.error(message))?;
            let is_new = ids.insert(id.clone());
            if !is_new {
                return Err(node.error(format!("two targets have the id {id}; rename one")));
            }
            if ids.len() > MAX_TARGETS {
                let advice = "split them over several files";
                return Err(node.error(format!("more than {MAX_TARGETS} targets; {advice}")));
            }
            all.push(Unread { id, section, node });
        }
    }
    if all.is_empty() {
        return Err(ConfigError::new(
            "there is no target; give a flag such as --service, set a variable such as \
             LATCH_SERVICE, or write a latch.yaml. To see what a project has, run `gke-latch list`",
        ));
    }
    Ok(all)
}

/// Splits the targets into those that `--only` picks and those that it omits.
fn choose<'a>(
    all: Vec<Unread<'a>>,
    only: Option<&(String, Vec<String>)>,
) -> Result<(Vec<Unread<'a>>, Vec<Unread<'a>>), ConfigError> {
    let Some((given_by, chosen)) = only else { return Ok((all, Vec::new())) };
    let unknown = chosen.iter().find(|id| !all.iter().any(|target| *target.id == **id));
    if let Some(unknown) = unknown {
        return Err(ConfigError::new(format!(
            "{given_by}: no target {}; the ids are {}",
            quote(unknown),
            list(all.iter().map(|target| &target.id))
        )));
    }
    Ok(all.into_iter().partition(|target| chosen.iter().any(|id| **id == *target.id)))
}
