//! Lays the flags and the `LATCH_` variables over the config's tree. A flag overrides its variable,
//! which overrides the file. The table in `values::variables` says which key each one sets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use tracing::warn;

use crate::values::env::Env;
use crate::values::parse::list_items;
use crate::values::scope::ClusterName;
use crate::values::text::{nearest, quote};
use crate::values::variables::{
    self, COMMON, PREFIX, SHORTHANDS, Setting, Shorthand, TOP_LEVEL, Written, flag_name,
    input_name, of_targets,
};
use crate::yaml::node::{ConfigError, Node, Origin};
use crate::yaml::parser;

/// These variables, like those that make a target, decide what a run does and where. So an empty
/// value is refused, where elsewhere it would mean the default.
const NEVER_EMPTY: [&str; 7] = [
    "LATCH_COMMAND",
    "LATCH_PROJECT",
    "LATCH_CLUSTER",
    "LATCH_CONFIG",
    "LATCH_CONFIG_YAML",
    "LATCH_ONLY",
    "LATCH_ADDRESS_URL",
];

/// A config may use these names for its own values, as in `${LATCH_MATCH}`. A variable that is used
/// in this way is not also read as a setting.
const SHARED_NAMES: [&str; 5] = [
    "LATCH_IAP_EXCLUSIVE",
    "LATCH_IAP_ALLOW_OTHERS",
    "LATCH_EXCEPT",
    "LATCH_MATCH",
    "LATCH_CLUSTER_UID",
];

pub fn known() -> impl Iterator<Item = &'static str> {
    variables::all().map(|setting| setting.variable)
}

pub fn require_utf8(env: &Env) -> Result<(), ConfigError> {
    match known().find(|name| env.is_garbled(name)) {
        Some(name) => Err(ConfigError::of(name, "it is not UTF-8; set it anew")),
        None => Ok(()),
    }
}

/// The values on the command line, by the name of each flag's variable.
#[derive(Default)]
pub struct Flags(pub BTreeMap<&'static str, Vec<OsString>>);

impl Flags {
    pub fn has(&self, variable: &str) -> bool {
        self.0.contains_key(variable)
    }

    pub fn path(&self, variable: &str) -> Option<&Path> {
        self.0.get(variable)?.first().map(Path::new)
    }
}

pub type WrittenTargets = BTreeMap<&'static str, Written>;

/// The variables, and the flags that override them.
pub struct Given<'a> {
    pub env: Env,
    pub flags: &'a Flags,
}

impl Given<'_> {
    /// A copy without the `SHARED_NAMES` that the config `uses`.
    pub fn leaving_to_config(&self, uses: impl Fn(&str) -> bool) -> Self {
        let mut env = self.env.clone();
        for name in SHARED_NAMES.into_iter().filter(|name| uses(name)) {
            env.remove(name);
        }
        Self { env, flags: self.flags }
    }

    /// The name of the flag or variable that gives a setting, and its values. Only a repeated flag
    /// has more than one.
    fn get(&self, variable: &str) -> Option<(String, Vec<&str>)> {
        match self.flags.0.get(variable) {
            Some(values) => {
                Some((flag_name(variable), values.iter().filter_map(|it| it.to_str()).collect()))
            }
            None => Some((variable.to_owned(), vec![self.env.get(variable)?])),
        }
    }

    /// As `get`, with each value split into items. A value with no item is a mistake.
    pub fn items(&self, variable: &str) -> Result<Option<(String, Vec<String>)>, ConfigError> {
        let Some((name, values)) = self.get(variable) else { return Ok(None) };
        let mut all = Vec::new();
        for text in values {
            let items = list_items(text).map_err(|message| ConfigError::of(&name, message))?;
            if items.is_empty() {
                let message = format!("{} holds no value; give one, or leave it out", quote(text));
                return Err(ConfigError::of(&name, message));
            }
            all.extend(items);
        }
        Ok(Some((name, all)))
    }

    /// The name of the flag or variable that gives a setting.
    pub fn source_of(&self, variable: &str) -> Option<String> {
        self.get(variable).map(|(name, _)| name)
    }

    /// The flag or variable that gives the project, either directly or through the cluster.
    pub fn source_of_project(&self) -> Option<String> {
        let has_project = |text: &&str| text.parse().is_ok_and(|it: ClusterName| it.has_project());
        let cluster = self.get("LATCH_CLUSTER").filter(|(_, texts)| texts.iter().any(has_project));
        self.source_of("LATCH_PROJECT").or(cluster.map(|(name, _)| name))
    }

    /// The first variable or flag that makes a target.
    pub fn first_of_a_target(&self) -> Option<String> {
        of_targets().find_map(|setting| self.source_of(setting.variable))
    }

    pub fn overlay_top_level(&self, root: &mut Node) -> Result<(), ConfigError> {
        TOP_LEVEL.iter().try_for_each(|setting| self.set(root, "", setting))
    }

    /// Lays the targets' settings over the file's tree. Returns, by target id, whether flags or
    /// variables were used, so that advice can use the same form.
    pub fn overlay_targets(&self, root: &mut Node) -> Result<WrittenTargets, ConfigError> {
        let mut targets = BTreeMap::new();
        for &Shorthand { section, id, settings, .. } in SHORTHANDS {
            if settings.iter().all(|setting| self.get(setting.variable).is_none()) {
                continue;
            }
            for setting in settings.iter().chain(COMMON) {
                self.set(root, &format!("{section}.{id}."), setting)?;
            }
            let has_a_flag = settings.iter().chain(COMMON).any(|it| self.flags.has(it.variable));
            targets.insert(id, if has_a_flag { Written::AsFlags } else { Written::AsVariables });
        }
        if let Some(name) = self.source_of("LATCH_IF_MISSING").filter(|_| targets.is_empty()) {
            warn!("{name} is ignored: a target in a config takes the key `if_missing`");
        }
        Ok(targets)
    }

    /// Refuses an important variable that is set but empty, which usually means that an earlier
    /// step produced nothing. LATCH_PORT may be empty, because the port is then looked up.
    pub fn require_none_empty(&self) -> Result<(), ConfigError> {
        let targets = of_targets().map(|one| one.variable).filter(|name| *name != "LATCH_PORT");
        let mut names = NEVER_EMPTY.into_iter().chain(targets);
        // `--config` overrides LATCH_CONFIG_YAML as well as LATCH_CONFIG.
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
        let Some((name, items)) = self.items(setting.variable)? else { return Ok(()) };
        let path = format!("{below}{}", setting.key);
        // Each parent must be a map. Overwriting one that is not would hide a mistake in the file.
        for (end, _) in path.match_indices('.') {
            root.closest(&path[..end]).entries()?;
        }
        let node = match self.get(setting.variable).unwrap_or_default().1[..] {
            _ if setting.variable == "LATCH_AUTHORIZE" => {
                Node::list(&name, items.iter().map(|address| for_an_hour(&name, address)))
            }
            [text] => Node::of_variable(&name, text),
            _ => Node::list(&name, items.iter().map(|item| Node::of_variable(&name, item))),
        };
        root.set(&path, node);
        Ok(())
    }
}

/// An entry of `--authorize`, which always expires after an hour.
fn for_an_hour(name: &str, address: &str) -> Node {
    let mut entry = Node::empty_map(Origin::Named(name.to_owned()));
    entry.set("cidr", Node::of_variable(name, address));
    entry.set("expires_after", Node::of_variable(name, "1h"));
    entry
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
        // This is an error, because Terraform hides the warnings of a program that succeeds.
        if !inputs.contains(&key) {
            let near = nearest(&key, inputs.iter().map(String::as_str));
            let advice = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            let message = format!("unknown key {} in the query{advice}", quote(&key));
            return Err(ConfigError::new(message));
        }
        // Terraform cannot easily leave a key out of a query, so an empty value counts as left out.
        if let Some(value) = value.filter(|value| !value.trim().is_empty()) {
            env.set(&format!("{PREFIX}{}", key.to_uppercase()), &value);
        }
    }
    Ok(())
}
