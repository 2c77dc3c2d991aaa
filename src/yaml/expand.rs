//! Replaces `${VAR}` and `${VAR:-default}` in the config's tree. This is done after parsing, so a
//! variable's value cannot add keys or other structure.

use super::node::{ConfigError, Node, Value};
use crate::values::env::Env;

/// YAML aliases can repeat a large variable, so the expanded total needs a limit of its own.
const MAX_BYTES: usize = 8 << 20;

pub struct Expander<'a> {
    env: &'a Env,
    room: usize,
}

impl<'a> Expander<'a> {
    pub fn new(env: &'a Env) -> Self {
        Self { env, room: MAX_BYTES }
    }

    pub fn expand(&mut self, node: &mut Node) -> Result<(), ConfigError> {
        match &mut node.value {
            Value::Text(text) if text.contains('$') => {
                let expanded = self.expand_text(text).map_err(|message| node.error(message))?;
                node.value = Value::Expanded(expanded);
                Ok(())
            }
            Value::List(items) => items.iter_mut().try_for_each(|item| self.expand(item)),
            Value::Map(entries) => entries.iter_mut().try_for_each(|(_, value)| self.expand(value)),
            _ => Ok(()),
        }
    }

    fn expand_text(&mut self, mut rest: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once('$') {
            expanded.push_str(before);
            if let Some(reference) = after.strip_prefix('{') {
                let (inside, after) = reference
                    .split_once('}')
                    .ok_or("`${` has no closing `}`; write `$$` for a plain `$`")?;
                let value = look_up(self.env, inside)?;
                self.room = self
                    .room
                    .checked_sub(value.len())
                    .ok_or("variables expand to more than 8 MiB; use smaller ones")?;
                expanded.push_str(value);
                rest = after;
            } else {
                expanded.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
        }
        Ok(expanded + rest)
    }
}

/// Whether any value below `node` refers to the variable `name`.
pub fn mentions(node: &Node, name: &str) -> bool {
    match &node.value {
        Value::Text(text) => {
            text.contains(&format!("${{{name}}}")) || text.contains(&format!("${{{name}:-"))
        }
        Value::List(items) => items.iter().any(|item| mentions(item, name)),
        Value::Map(entries) => entries.iter().any(|(_, value)| mentions(value, name)),
        _ => false,
    }
}

fn look_up<'a>(env: &'a Env, reference: &'a str) -> Result<&'a str, String> {
    let (name, default) = match reference.split_once(":-") {
        Some((name, default)) => (name, Some(default)),
        None => (reference, None),
    };
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_name || reference.contains("${") {
        return Err(format!(
            "`${{{reference}}}` is neither ${{VAR}} nor ${{VAR:-default}}, and they do not nest"
        ));
    }
    if env.is_garbled(name) {
        return Err(format!("variable {name} is not UTF-8; set it again"));
    }
    let fault = if env.is_blank(name) { "empty" } else { "not set" };
    env.get(name)
        .or(default)
        .ok_or_else(|| format!("variable {name} is {fault}; set it, or write ${{{name}:-default}}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn expand(text: &str, value: &str) -> Result<String, String> {
        Expander::new(&Env::from_iter([("A", value)])).expand_text(text)
    }

    #[test]
    fn forms() {
        assert_eq!(expand("${A}/${B:-b}/$${A}/$A/$", "a").unwrap(), "a/b/${A}/$A/$");
        assert_eq!(expand("${A:-x}", " ").unwrap(), "x");
        for text in ["${B}", "${A", "${}", "${A-x}", "${B:-${A}}"] {
            assert!(expand(text, "a").is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::values::seeded())]

        #[test]
        fn values_and_escaped_text_are_never_expanded(text in r"(\$|\{|\}|A|:-|é){1,9}") {
            assert_eq!(expand("${A}", &text).unwrap(), text);
            assert_eq!(expand(&text.replace('$', "$$"), "a").unwrap(), text);
        }
    }
}
