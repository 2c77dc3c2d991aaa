//! The sections of the tree → the chosen targets, checked one by one and against each other.

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::kinds::check::{Checked, Context};
use crate::kinds::demand::{Demand, clash};
use crate::kinds::{AnyKind, SECTIONS, Section};
use crate::values::job::Step;
use crate::values::names::Id;
use crate::values::scope::Scope;
use crate::values::text::{list, quote, split_values};
use crate::values::variables::Spelling;
use crate::yaml::expand::Expander;
use crate::yaml::node::{ConfigError, Node, Origin};
use crate::yaml::typed;

const MAX_TARGETS: usize = 2000;

pub struct TargetConfig {
    pub id: Id,
    pub section: &'static Section,
    pub scope: Scope,
    pub skips_missing: bool,
    pub kind: AnyKind,
    pub checked: Checked,
    origin: Origin,
}

/// What any target takes, beside its scope.
#[derive(Deserialize, JsonSchema)]
pub struct Common {
    /// What to do if the cluster or the resource is not there.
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

struct Unread<'a> {
    id: Id,
    section: &'static Section,
    node: &'a Node,
}

pub struct TargetReader<'a> {
    pub outer: &'a Scope,
    pub finds_only: bool,
    /// The ids of the targets that variables have made.
    pub by_variables: Vec<&'static str>,
    pub expander: Expander<'a>,
    pub step: Option<&'a Step>,
}

pub fn take_scope(node: &mut Node, outer: &Scope) -> Result<Scope, ConfigError> {
    let keys = node.take(&Scope::KEYS);
    let scope: Scope = typed::read(&keys, &[])?;
    let blamed = keys.get("location").or(keys.get("cluster")).unwrap_or(&keys);
    scope.within(outer).map_err(|message| blamed.error(message))
}

impl TargetReader<'_> {
    pub fn read(
        mut self,
        sections: &Node,
        only: Option<&str>,
    ) -> Result<Vec<TargetConfig>, ConfigError> {
        let chosen = choose(gather(sections)?, only)?.into_iter();
        let targets = chosen.map(|unread| self.read_one(unread)).collect::<Result<Vec<_>, _>>()?;
        require_distinct_outputs(&targets)?;
        require_agreement(&targets, None)?;
        Ok(targets)
    }

    fn read_one(&mut self, unread: Unread) -> Result<TargetConfig, ConfigError> {
        let Unread { id, section, node } = unread;
        let mut keys = node.clone();
        let mut ignored = self.finds_only.then(|| keys.take(section.desired));
        self.expander.expand(&mut keys)?;
        if let Some(ignored) = &mut ignored {
            // Their variables need not be set.
            let _ = self.expander.expand(ignored);
        }
        let scope = take_scope(&mut keys, self.outer)?;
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
                by_variables: self.by_variables.contains(&&*id),
            },
        })?;
        Ok(TargetConfig { id, section, scope, skips_missing, kind, checked, origin: keys.origin })
    }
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

/// Refuses targets that ask opposite things. It is run again once `own` is known.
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
            if !ids.insert(id.clone()) {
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
            "there is no target; set a variable such as LATCH_SERVICE or \
             LATCH_EXPORT_CUSTOM_ROUTES, or put one in latch.yaml. To see what a project has, run \
             `gke-latch list`",
        ));
    }
    Ok(all)
}

fn choose<'a>(
    mut all: Vec<Unread<'a>>,
    only: Option<&str>,
) -> Result<Vec<Unread<'a>>, ConfigError> {
    let Some(only) = only else { return Ok(all) };
    let chosen = split_values(only);
    let unknown = chosen.iter().find(|id| !all.iter().any(|target| *target.id == **id));
    if unknown.is_some() || chosen.is_empty() {
        return Err(ConfigError::new(format!(
            "--only (LATCH_ONLY): no target {}; the ids are {}",
            quote(unknown.map_or("", String::as_str)),
            list(all.iter().map(|target| &target.id))
        )));
    }
    all.retain(|target| chosen.iter().any(|id| **id == *target.id));
    Ok(all)
}
