//! What the flags and the `LATCH_` variables give, and where each value goes in the config.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use tracing::warn;

use crate::values::env::Env;
use crate::values::parse::list_items;
use crate::values::text::{nearest, quote, shorten};
use crate::values::variables::{
    self, COMMON, PREFIX, SHORTHANDS, Setting, Shorthand, TOP_LEVEL, flag_name, input_name,
    of_targets,
};
use crate::yaml::expand;
use crate::yaml::node::{ConfigError, Node, Origin, Value};
use crate::yaml::parser;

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

fn known() -> impl Iterator<Item = &'static str> {
    variables::all().map(|setting| setting.variable)
}

pub fn require_utf8(env: &Env) -> Result<(), ConfigError> {
    match known().find(|name| env.is_garbled(name)) {
        Some(name) => Err(ConfigError::of(name, "it is not UTF-8; set it anew")),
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

/// The values on the command line, by the variable that each flag beats.
#[derive(Default)]
pub struct Flags(pub BTreeMap<&'static str, OsString>);

impl Flags {
    pub fn has(&self, variable: &str) -> bool {
        self.0.contains_key(variable)
    }

    pub fn path(&self, variable: &str) -> Option<&Path> {
        self.0.get(variable).map(Path::new)
    }
}

/// The variables, and the flags that beat them.
pub struct Given<'a> {
    pub env: &'a Env,
    pub flags: &'a Flags,
}

impl Given<'_> {
    /// The name of the flag or variable that gives a setting, and its text.
    pub fn get(&self, variable: &str) -> Option<(String, &str)> {
        match self.flags.0.get(variable) {
            Some(text) => Some((flag_name(variable), text.to_str()?)),
            None => Some((variable.to_owned(), self.env.get(variable)?)),
        }
    }

    /// The name of the flag or variable that gives a setting.
    pub fn source_of(&self, variable: &str) -> Option<String> {
        self.get(variable).map(|(name, _)| name)
    }

    /// The first variable or flag that makes a target.
    pub fn first_of_a_target(&self) -> Option<String> {
        of_targets().find_map(|setting| self.source_of(setting.variable))
    }

    pub fn overlay_top_level(&self, root: &mut Node) -> Result<(), ConfigError> {
        TOP_LEVEL.iter().try_for_each(|setting| self.set(root, "", setting))
    }

    /// Lays the targets' settings over the file's tree, and gives the ids of those targets.
    pub fn overlay_targets(&self, root: &mut Node) -> Result<Vec<&'static str>, ConfigError> {
        let mut ids = Vec::new();
        for &Shorthand { section, id, settings, .. } in SHORTHANDS {
            if settings.iter().all(|setting| self.get(setting.variable).is_none()) {
                continue;
            }
            for setting in settings.iter().chain(COMMON) {
                self.set(root, &format!("{section}.{id}."), setting)?;
            }
            ids.push(id);
        }
        if let Some(name) = self.source_of("LATCH_IF_MISSING").filter(|_| ids.is_empty()) {
            warn!("{name} is ignored: a target in a config takes the key `if_missing`");
        }
        Ok(ids)
    }

    /// An empty one is the output of an earlier step that gave nothing. A port is looked up.
    pub fn require_none_empty(&self) -> Result<(), ConfigError> {
        let targets = of_targets().map(|one| one.variable).filter(|name| *name != "LATCH_PORT");
        let mut names = NEVER_EMPTY.into_iter().chain(targets);
        // `--config` beats the inline config too.
        let is_beaten = |name: &str| self.flags.has(name.trim_end_matches("_YAML"));
        match names.find(|name| self.env.is_blank(name) && !is_beaten(name)) {
            Some(name) => Err(ConfigError::new(format!(
                "{name} is set but empty, as if an earlier step gave nothing. Give it a value; to \
                 leave it out, unset it or set it to `(unset)`"
            ))),
            None => Ok(()),
        }
    }

    fn set(&self, root: &mut Node, below: &str, setting: &Setting) -> Result<(), ConfigError> {
        let Some((name, text)) = self.get(setting.variable) else { return Ok(()) };
        let items = items_of(&name, text)?;
        let path = format!("{below}{}", setting.key);
        // Setting a key below something that is not a map would hide that mistake.
        for (end, _) in path.match_indices('.') {
            root.closest(&path[..end]).entries()?;
        }
        if setting.variable == "LATCH_AUTHORIZE" {
            root.set(&path, for_an_hour(&name, &items));
        } else {
            root.set(&path, Node::of_variable(&name, text));
        }
        Ok(())
    }
}

/// The items in the value of the flag or variable `name`, which must have at least one.
pub fn items_of(name: &str, text: &str) -> Result<Vec<String>, ConfigError> {
    let items = list_items(text).map_err(|message| ConfigError::of(name, message))?;
    if items.is_empty() {
        let advice = "give one, or leave it out";
        return Err(ConfigError::of(name, format!("{} holds no value; {advice}", quote(text))));
    }
    Ok(items)
}

fn for_an_hour(name: &str, addresses: &[String]) -> Node {
    let origin = Origin::Named(name.to_owned());
    let entry = |address: &String| {
        let mut entry = Node::empty_map(origin.clone());
        entry.set("cidr", Node::of_variable(name, address));
        entry.set("expires_after", Node::of_variable(name, "1h"));
        entry
    };
    Node { value: Value::List(addresses.iter().map(entry).collect()), origin }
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
