//! Finds and parses the config: a file that is named, inline YAML, or `latch.yaml` in the working
//! directory. This is the first step of `Config::load`.

use std::path::PathBuf;

use super::controls::{Command, Controls};
use super::variables::Given;
use crate::yaml::expand::mentions;
use crate::yaml::node::{ConfigError, Node, Origin};
use crate::yaml::parser;

const DEFAULT_FILES: [&str; 2] = ["latch.yaml", "latch.yml"];
const INLINE: &str = "LATCH_CONFIG_YAML";

/// Returns the config's tree, and where it came from, for the log. Any of the `SHARED_NAMES` that
/// the config uses as `${VAR}` is removed from `given`.
pub fn read(
    command: Command,
    given: &mut Given,
    controls: &Controls,
) -> Result<(Node, String), ConfigError> {
    let defaults = DEFAULT_FILES.iter().map(|name| given.env.resolve(name));
    let present: Vec<_> = defaults.filter(|path| path.exists()).collect();
    let flag = given.flags.path("LATCH_CONFIG");
    let (root, path) = match (flag, controls.config.as_deref(), &controls.config_yaml) {
        (Some(path), _, _) | (None, Some(path), None) => {
            let path = given.env.resolve(path);
            (Some(parser::read_file(&path)?), Some(path))
        }
        (None, Some(_), Some(_)) => {
            let advice = format!("LATCH_CONFIG and {INLINE} are both set; unset one");
            return Err(ConfigError::new(advice));
        }
        (None, None, Some(text)) => (Some(parser::parse(INLINE, text)?), None),
        (None, None, None) => default_file(command, given, &present)?.unzip(),
    };
    *given = given.leaving_to_config(|name| root.as_ref().is_some_and(|it| mentions(it, name)));

    let mut origin = match (&path, &root) {
        (Some(path), _) => path.display().to_string(),
        (None, Some(_)) => INLINE.to_owned(),
        (None, None) => "variables and flags".to_owned(),
    };
    if root.is_some() && given.first_of_a_target().is_some() {
        origin += " and variables";
    }
    let used = path.and_then(|path| path.canonicalize().ok());
    // An empty file is not worth a mention: `list > latch.yaml` makes one before it starts.
    let has_content = |file: &&PathBuf| file.metadata().is_ok_and(|it| it.len() > 0);
    for ignored in present.iter().filter(has_content).filter(|it| it.canonicalize().ok() != used) {
        origin += &format!("; {} is ignored", ignored.display());
        if let (None, Some(name)) = (&root, replacement(command, given)) {
            origin += &format!(", since {name} is given");
        }
    }
    Ok((root.unwrap_or(Node::empty_map(Origin::Unknown)), origin))
}

/// The file in the working directory, unless flags or variables are used in its place.
fn default_file(
    command: Command,
    given: &Given,
    present: &[PathBuf],
) -> Result<Option<(Node, PathBuf)>, ConfigError> {
    let is_replaced = |given: Given| replacement(command, &given).is_some();
    // The `SHARED_NAMES` are ignored at first. Only the file can tell whether they are settings.
    if is_replaced(given.leaving_to_config(|_| true)) {
        return Ok(None);
    }
    if present.len() > 1 {
        let advice = "both latch.yaml and latch.yml are here; choose one with --config";
        return Err(ConfigError::new(advice));
    }
    let Some(path) = present.first() else { return Ok(None) };
    let root = parser::read_file(path)?;
    let is_used = !is_replaced(given.leaving_to_config(|name| mentions(&root, name)));
    Ok(is_used.then(|| (root, path.clone())))
}

/// The flag or variable, if any, because of which the default file is ignored. `list` needs only a
/// project from the file, so a given project is enough.
fn replacement(command: Command, given: &Given) -> Option<String> {
    given.source_of_project().filter(|_| command == Command::List).or(given.first_of_a_target())
}
