//! Where the config comes from.

use super::controls::Controls;
use super::variables::Given;
use crate::yaml::node::{ConfigError, Node, Origin};
use crate::yaml::parser;

const DEFAULT_FILES: [&str; 2] = ["latch.yaml", "latch.yml"];
const INLINE: &str = "LATCH_CONFIG_YAML";

/// The file's tree, and where the config came from, for the log.
pub fn read(given: &Given, controls: &Controls) -> Result<(Node, String), ConfigError> {
    let defaults = DEFAULT_FILES.iter().map(|name| given.env.resolve(name));
    let present: Vec<_> = defaults.filter(|path| path.exists()).collect();
    let target_variable = given.first_of_a_target();
    let path =
        match (given.flags.path("LATCH_CONFIG"), controls.config.as_deref(), &controls.config_yaml)
        {
            (Some(path), _, _) | (None, Some(path), None) => Some(given.env.resolve(path)),
            (None, Some(_), Some(_)) => {
                return Err(ConfigError::new(format!(
                    "LATCH_CONFIG and {INLINE} are both set; unset one"
                )));
            }
            (None, None, Some(_)) => None,
            (None, None, None) if target_variable.is_some() => None,
            (None, None, None) if present.len() > 1 => {
                let advice = "both latch.yaml and latch.yml are here; choose one with --config";
                return Err(ConfigError::new(advice));
            }
            (None, None, None) => present.first().cloned(),
        };
    let (root, mut origin) = match (&path, &controls.config_yaml) {
        (Some(path), _) => (parser::read_file(path)?, path.display().to_string()),
        (None, Some(text)) => (parser::parse(INLINE, text)?, INLINE.to_owned()),
        (None, None) => (Node::empty_map(Origin::Unknown), "variables and flags".to_owned()),
    };
    let has_file = path.is_some() || controls.config_yaml.is_some();
    if has_file && target_variable.is_some() {
        origin += " and variables";
    }
    let used = path.and_then(|path| path.canonicalize().ok());
    for ignored in present.iter().filter(|file| file.canonicalize().ok() != used) {
        origin += &format!("; {} is ignored", ignored.display());
        if let (false, Some(name)) = (has_file, &target_variable) {
            origin += &format!(", since {name} is given");
        }
    }
    Ok((root, origin))
}
