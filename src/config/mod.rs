//! Turns the config file, the variables and the flags into one checked `Config`.
//!
//! `source` finds and parses the file. `variables` lays the variables and flags over its tree, key
//! by key. `targets` then reads each target, and checks the targets against each other. No request
//! is made here, and a mistake is a `ConfigError`.

pub mod controls;
pub mod project;
mod schema;
mod source;
mod targets;
pub mod unknown;
pub mod variables;
mod waits;

use std::collections::HashSet;

use self::controls::{Command, Controls};
pub use self::schema::schema;
pub use self::targets::{MAX_TARGETS, TargetConfig, require_agreement};
use self::variables::{Flags, Given, WrittenTargets};
use self::waits::read_timing;
use crate::google::timing::Timing;
use crate::kinds::SECTIONS;
use crate::kinds::backend::iap::AllowedInherited;
use crate::values::env::Env;
use crate::values::scope::{ClusterName, Scope};
use crate::yaml::expand::Expander;
use crate::yaml::node::{ConfigError, Node};
use crate::yaml::typed;

const ALLOW_INHERITED: &str = "allow_inherited";

pub struct Config {
    /// Where the config came from, for the log.
    pub origin: String,
    pub scope: Scope,
    pub timing: Timing,
    /// Empty for `list`.
    pub targets: Vec<TargetConfig>,
    /// Set if a cluster is `self`. The draft is checked again once that cluster is known.
    pub unplaced: Option<Draft>,
}

/// The file's tree with the flags and variables laid over it, before any value is checked.
#[derive(Clone)]
pub struct Draft {
    command: Command,
    root: Node,
    origin: String,
    written: WrittenTargets,
    /// The name under which `--only` was given, and the ids that it picks.
    only: Option<(String, Vec<String>)>,
    /// The flag or variable that gives the cluster.
    cluster_given_by: Option<String>,
}

impl Config {
    pub fn load(
        command: Command,
        flags: &Flags,
        controls: &Controls,
        env: &Env,
    ) -> Result<Self, ConfigError> {
        let mut given = Given { env: env.clone(), flags };
        let (mut root, origin) = source::read(command, &mut given, controls)?;
        given.require_none_empty()?;
        unknown::check(env, &root)?;
        require_distinct_keys(&root)?;
        // Keys that start with `x-` only hold YAML anchors, so they are dropped.
        root.take_if(|key| key.to_lowercase().starts_with("x-"));
        given.overlay_top_level(&mut root)?;
        let written = given.overlay_targets(&mut root)?;
        let (only, cluster_given_by) =
            (given.items("LATCH_ONLY")?, given.source_of("LATCH_CLUSTER"));
        let draft = Draft { command, root, origin, written, only, cluster_given_by };
        Self::check(draft, None, controls, env)
    }

    /// Checks every value. `own_cluster` is the cluster that `self` means. Until it is known, the
    /// checks that compare clusters or need a project are left for a second call.
    pub fn check(
        draft: Draft,
        own_cluster: Option<&ClusterName>,
        controls: &Controls,
        env: &Env,
    ) -> Result<Self, ConfigError> {
        let (command, mut root) = (draft.command, draft.root.clone());
        // The sections are set aside before `${VAR}` is expanded, because only the chosen targets
        // need their variables to be set.
        let section_names: Vec<&str> = SECTIONS.iter().map(|section| section.name).collect();
        let sections = root.take(&section_names);
        let mut expander = Expander::new(env);
        expander.expand(&mut root)?;
        let (_, mut scope) = targets::take_scope(&mut root, &Scope::default(), own_cluster)?;
        let access: targets::Access = typed::read(&root.take(&[ALLOW_INHERITED]), &[])?;
        let other_keys = [&Scope::KEYS[..], &[ALLOW_INHERITED], &section_names].concat();
        let timing = read_timing(&root, &other_keys, controls)?;
        let default_project = project::from_env(env);
        let project_came_from = scope.project.is_none().then(|| project::origin(env));
        if let (None, Ok(project)) = (&scope.project, &default_project) {
            scope.project = project.clone();
        }
        let mut targets = Vec::new();
        if command != Command::List {
            let finds_only = matches!(command, Command::Wait | Command::External);
            let step = controls.step.as_ref();
            let reader = targets::TargetReader {
                outer: &scope,
                own_cluster,
                finds_only,
                written: &draft.written,
                expander,
                step,
                allow_inherited: AllowedInherited::new(&access.allow_inherited).into(),
                project_came_from,
            };
            targets = reader.read(&sections, draft.only.as_ref())?;
        }
        if targets.iter().any(|target| target.checked.uses_self) {
            controls.address_url()?;
        }
        let config = Self { origin: draft.origin.clone(), scope, timing, targets, unplaced: None };
        let is_given_as_self = draft.cluster_given_by.is_some() && config.scope.has_own_cluster();
        if is_given_as_self || config.scopes().iter().any(|scope| scope.has_own_cluster()) {
            return Ok(Self { unplaced: Some(draft), ..config });
        }
        let cluster = config.scope.offline_place().cluster;
        if let Some((given_by, cluster)) = draft.cluster_given_by.zip(cluster) {
            targets::require_cluster_used(&config.targets, &cluster, &given_by)?;
        }
        // A mistake in the default project is reported only if the run needs that default.
        if config.scopes().iter().any(|scope| scope.project.is_none()) {
            default_project?;
        }
        Ok(config)
    }

    /// The scope of each target or, if there is no target, the top-level scope.
    pub fn scopes(&self) -> Vec<&Scope> {
        if self.targets.is_empty() {
            return vec![&self.scope];
        }
        self.targets.iter().map(|target| &target.scope).collect()
    }
}

/// The parser refuses equal keys, but not those that differ only in case.
fn require_distinct_keys(root: &Node) -> Result<(), ConfigError> {
    let mut keys = HashSet::new();
    for (key, node) in root.entries()? {
        let is_new = keys.insert(key.to_lowercase());
        if !is_new {
            return Err(node.error(format!("duplicate key `{key}`; keep one")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_timing() {
        let env = Env::from_iter([("LATCH_SERVICE", "web")]);
        let config = Config::load(Command::Apply, &Flags::default(), &Controls::default(), &env);
        let timing = config.unwrap().timing;
        let Timing { timeout, permission_grace, propagation_grace, request_timeout, .. } = timing;
        let all =
            [timeout, timing.usual_pause(), permission_grace, propagation_grace, request_timeout];
        assert_eq!(all.map(|duration| duration.as_secs()), [540, 3, 0, 120, 30]);
    }
}
