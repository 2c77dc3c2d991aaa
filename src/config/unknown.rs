//! Catches typos in the names of `LATCH_` variables. A run that ignored a misspelt setting would do
//! less than it was asked to, and still succeed.

use serde_json::Value;
use tracing::warn;

use super::schema::schema;
use super::variables::known;
use crate::values::env::Env;
use crate::values::text::{nearest, shorten};
use crate::values::variables::{PREFIX, input_name};
use crate::yaml::expand;
use crate::yaml::node::{ConfigError, Node};

/// Refuses an unknown variable that resembles a setting, and warns of any other. A variable that
/// the `config` uses as `${VAR}` is accepted.
pub fn check(env: &Env, config: &Node) -> Result<(), ConfigError> {
    for name in env.names().filter(|name| name.starts_with(PREFIX)) {
        if known().any(|known| known == name) || expand::mentions(config, name) {
            continue;
        }
        let unknown = format!("{} is not a known variable", shorten(name, 80));
        match advice(name) {
            Some(advice) => return Err(ConfigError::new(format!("{unknown}; {advice}"))),
            None => warn!("{unknown}, and is ignored"),
        }
    }
    Ok(())
}

/// Whether a variable is a setting, or would be refused as a misspelt setting.
pub fn is_meant_to_count(name: &str) -> bool {
    known().any(|known| known == name) || advice(name).is_some()
}

/// The advice for an unknown variable that resembles a known one, or that spells a config key.
fn advice(name: &str) -> Option<String> {
    let word = name.strip_prefix(PREFIX)?;
    let rename = |meant: &str| format!("did you mean {PREFIX}{meant}? Rename it, or unset it");
    let words = || known().map(|known| known.trim_start_matches(PREFIX));
    if let Some(meant) = words().find(|known| known.strip_prefix("IAP_") == Some(word)) {
        return Some(rename(meant));
    }
    let key = input_name(name);
    let is_known_in_another_case = words().any(|known| known.eq_ignore_ascii_case(word));
    match dotted_key(&schema(), &key).filter(|_| !is_known_in_another_case) {
        Some(key) => Some(format!("put `{key}` in the config, and unset the variable")),
        None => nearest(word, words()).map(rename),
    }
}

/// The key that `word` spells, at any depth of the schema: `iap_role` gives `iap.role`.
fn dotted_key(schema: &Value, word: &str) -> Option<String> {
    let keys = schema["properties"].as_object().into_iter().flatten();
    for (key, below) in keys {
        if word == key {
            return Some(key.clone());
        }
        let rest = word.strip_prefix(&format!("{key}_"));
        if let Some(rest) = rest.and_then(|rest| dotted_key(below, rest)) {
            return Some(format!("{key}.{rest}"));
        }
    }
    match schema {
        Value::Object(parts) => parts.values().find_map(|part| dotted_key(part, word)),
        Value::Array(parts) => parts.iter().find_map(|part| dotted_key(part, word)),
        _ => None,
    }
}
