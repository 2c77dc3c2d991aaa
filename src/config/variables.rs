//! The `LATCH_` variables: which there are, and where each goes in the config.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tracing::warn;

use crate::values::env::Env;
use crate::values::parse::list_items;
use crate::values::text::{nearest, quote, shorten};
use crate::values::variables::{AUTHORIZE, IF_MISSING, SHORTHANDS, Shorthand, TOP_LEVEL, Variable};
use crate::yaml::expand;
use crate::yaml::node::{ConfigError, Node, Origin, Value};
use crate::yaml::parser;

pub const PREFIX: &str = "LATCH_";

/// Those that steer a run, and have no key in the file.
pub const CONTROLS: [&str; 11] = [
    "LATCH_COMMAND",
    "LATCH_CONFIG",
    "LATCH_CONFIG_YAML",
    "LATCH_ONLY",
    "LATCH_OUTPUT_DIR",
    "LATCH_LOG",
    "LATCH_LOG_FORMAT",
    "LATCH_REQUEST_TIMEOUT",
    "LATCH_PROPAGATION_GRACE",
    "LATCH_POST_RELEASE",
    "LATCH_ADDRESS_URL",
];

/// With those that make targets, these say what a run does, where, and whom it trusts.
const NEVER_EMPTY: [&str; 7] = [
    "LATCH_COMMAND",
    "LATCH_PROJECT",
    "LATCH_CLUSTER",
    "LATCH_CONFIG",
    "LATCH_CONFIG_YAML",
    "LATCH_ONLY",
    "LATCH_ADDRESS_URL",
];

fn of_targets() -> impl Iterator<Item = &'static Variable> {
    SHORTHANDS.iter().flat_map(|shorthand| shorthand.variables)
}

pub fn known() -> impl Iterator<Item = &'static str> {
    let keyed = TOP_LEVEL.iter().chain(of_targets()).map(|variable| variable.name);
    CONTROLS.into_iter().chain(keyed).chain([IF_MISSING.name])
}

/// The name that a variable has as an Action input or in an `external` query.
pub fn input_name(variable: &str) -> String {
    variable.trim_start_matches(PREFIX).to_lowercase()
}

pub fn require_utf8(env: &Env) -> Result<(), ConfigError> {
    match known().find(|name| env.is_garbled(name)) {
        Some(name) => Err(ConfigError::at(Origin::Named(name), "it is not UTF-8; set it anew")),
        None => Ok(()),
    }
}

/// The known variable that `name` comes near.
pub fn meant_by(name: &str) -> Option<String> {
    let bare = known().map(|known| known.trim_start_matches(PREFIX));
    nearest(name.strip_prefix(PREFIX)?, bare).map(|near| format!("{PREFIX}{near}"))
}

/// A run that ignored a slip would do less than was asked. The `config` may have names of its own.
pub fn require_no_slip(env: &Env, config: &Node) -> Result<(), ConfigError> {
    for name in env.names().filter(|name| name.starts_with(PREFIX)) {
        if known().any(|known| known == name) || expand::mentions(config, name) {
            continue;
        }
        let unknown = format!("{} is not a known variable", shorten(name, 80));
        match meant_by(name) {
            Some(meant) => {
                let advice = format!("did you mean {meant}? Rename it, or unset it");
                return Err(ConfigError::new(format!("{unknown}; {advice}")));
            }
            None => warn!("{unknown}, and is ignored"),
        }
    }
    Ok(())
}

/// What the command line says.
#[derive(Default)]
pub struct Flags {
    pub config: Option<PathBuf>,
    pub only: Option<String>,
    pub keys: Vec<KeyFlag>,
}

impl Flags {
    fn beats(&self, variable: &str) -> bool {
        match variable {
            "LATCH_CONFIG" | "LATCH_CONFIG_YAML" => self.config.is_some(),
            "LATCH_ONLY" => self.only.is_some(),
            _ => self.keys.iter().any(|flag| flag.variable == variable),
        }
    }
}

/// A flag that beats a variable which sets a key.
pub struct KeyFlag {
    pub name: &'static str,
    pub variable: &'static str,
    pub text: String,
}

/// The variables, and the flags that beat them.
pub struct Given<'a> {
    pub env: &'a Env,
    pub flags: &'a Flags,
}

impl Given<'_> {
    /// The text for a variable, and the name of the flag or variable that gave it.
    fn get(&self, variable: &Variable) -> Option<(&'static str, &str)> {
        let flag = self.flags.keys.iter().find(|flag| flag.variable == variable.name);
        match flag {
            Some(flag) => Some((flag.name, &flag.text)),
            None => Some((variable.name, self.env.get(variable.name)?)),
        }
    }

    /// The flag or variable that gives this top-level variable's value, if either does.
    pub fn source_of(&self, name: &str) -> Option<&'static str> {
        self.get(TOP_LEVEL.iter().find(|variable| variable.name == name)?).map(|(source, _)| source)
    }

    /// The first variable or flag that makes a target.
    pub fn first_of_a_target(&self) -> Option<&'static str> {
        of_targets().find_map(|variable| self.get(variable)).map(|(origin, _)| origin)
    }

    pub fn overlay_top_level(&self, root: &mut Node) -> Result<(), ConfigError> {
        TOP_LEVEL.iter().try_for_each(|variable| self.set(root, "", variable).map(drop))
    }

    /// Lays the targets' variables over the file's tree, and gives the ids of those targets.
    pub fn overlay_targets(&self, root: &mut Node) -> Result<Vec<&'static str>, ConfigError> {
        let mut ids = Vec::new();
        for &Shorthand { section, id, variables } in SHORTHANDS {
            let target = format!("{section}.{id}.");
            let mut is_made = false;
            for variable in variables {
                is_made |= self.set(root, &target, variable)?;
            }
            if is_made {
                self.set(root, &target, &IF_MISSING)?;
                ids.push(id);
            }
        }
        if ids.is_empty() && self.get(&IF_MISSING).is_some() {
            warn!("LATCH_IF_MISSING is ignored: a target in a config takes the key `if_missing`");
        }
        Ok(ids)
    }

    /// An empty one is the output of an earlier step that gave nothing. A port is looked up.
    pub fn require_none_empty(&self) -> Result<(), ConfigError> {
        let targets = of_targets().map(|one| one.name).filter(|name| *name != "LATCH_PORT");
        let mut names = NEVER_EMPTY.into_iter().chain(targets);
        match names.find(|name| self.env.is_blank(name) && !self.flags.beats(name)) {
            Some(name) => Err(ConfigError::new(format!(
                "{name} is set but empty, as if an earlier step gave nothing. Give it a value; to \
                 leave it out, unset it or set it to `(unset)`"
            ))),
            None => Ok(()),
        }
    }

    /// Whether the variable was given.
    fn set(&self, root: &mut Node, below: &str, variable: &Variable) -> Result<bool, ConfigError> {
        let Some((origin, text)) = self.get(variable) else { return Ok(false) };
        let mistake = |message| ConfigError::at(Origin::Named(origin), message);
        let items = list_items(text).map_err(mistake)?;
        if items.is_empty() {
            let advice = "give one, or leave it out";
            return Err(mistake(format!("{} holds no value; {advice}", quote(text))));
        }
        let path = format!("{below}{}", variable.key);
        // Setting a key below something that is not a map would hide that mistake.
        for (end, _) in path.match_indices('.') {
            root.closest(&path[..end]).entries()?;
        }
        if variable.name == AUTHORIZE.name {
            root.set(&path, for_an_hour(origin, &items));
        } else {
            root.set(&path, Node::of_variable(origin, text));
        }
        Ok(true)
    }
}

fn for_an_hour(origin: &'static str, addresses: &[String]) -> Node {
    let entry = |address: &String| {
        let mut entry = Node::empty_map(Origin::Named(origin));
        entry.set("cidr", Node::of_variable(origin, address));
        entry.set("expires_after", Node::of_variable(origin, "1h"));
        entry
    };
    Node {
        origin: Origin::Named(origin),
        value: Value::List(addresses.iter().map(entry).collect()),
    }
}

/// Sets the variables that Terraform's `external` data source sends as a JSON object.
pub fn add_query(env: &mut Env, query: impl std::io::Read) -> Result<(), ConfigError> {
    let bytes = parser::read_bounded(Ok(query), "the query on stdin")?;
    let query: BTreeMap<String, Option<String>> =
        serde_json::from_slice(&bytes).map_err(|error| {
            let example = r#"{"service": "shop/web"}"#;
            let message = format!("stdin must be a JSON object of strings, such as {example}");
            ConfigError::new(format!("{message}: {error}"))
        })?;
    let inputs: Vec<String> = known().map(input_name).collect();
    for (key, value) in query {
        // Terraform hides the warnings of a program that succeeds, so this is an error.
        if !inputs.contains(&key) {
            let near = nearest(&key, inputs.iter().map(String::as_str));
            let advice = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            let message = format!("unknown key {} in the query{advice}", quote(&key));
            return Err(ConfigError::new(message));
        }
        // A query cannot leave a key out by a condition, so there an empty value does that.
        if let Some(value) = value.filter(|value| !value.trim().is_empty()) {
            env.set(&format!("{PREFIX}{}", key.to_uppercase()), &value);
        }
    }
    Ok(())
}
