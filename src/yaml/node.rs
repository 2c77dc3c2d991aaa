//! The config as an untyped tree, and `ConfigError`. Every value remembers its line, variable or
//! flag, so that an error can say where the mistake is.

use std::fmt::{self, Display};
use std::rc::Rc;

use serde::de::{Expected, Unexpected};

use crate::values::text::{one_line, quote, shorten, split_values, visible};

pub struct Source {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Default)]
pub enum Origin {
    #[default]
    Unknown,
    Line(Rc<Source>, usize),
    /// A variable or a flag.
    Named(String),
}

#[derive(Clone)]
pub struct Node {
    pub origin: Origin,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    /// `key:` with nothing after it.
    Blank,
    /// `null` or `~`, which reads as if the key were absent.
    Null,
    Text(String),
    /// Text that came from a variable. If the key takes a list, the text is split into items.
    Expanded(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn empty_map(origin: Origin) -> Self {
        Self { origin, value: Value::Map(Vec::new()) }
    }

    pub fn of_variable(name: &str, text: &str) -> Self {
        Self { origin: Origin::Named(name.to_owned()), value: Value::Expanded(text.to_owned()) }
    }

    pub fn list(name: &str, items: impl Iterator<Item = Self>) -> Self {
        Self { origin: Origin::Named(name.to_owned()), value: Value::List(items.collect()) }
    }

    pub fn error(&self, message: impl Display) -> ConfigError {
        ConfigError::at(self.origin.clone(), message)
    }

    pub fn entries(&self) -> Result<&[(String, Node)], ConfigError> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            Value::Blank | Value::Null => Ok(&[]),
            _ => Err(self.error("expected `key: value` lines here")),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let entries = self.entries().ok()?;
        entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, node)| node)
    }

    /// The node at a dotted path, or the last one on the way there that exists.
    pub fn closest(&self, path: &str) -> &Node {
        path.split('.').fold(self, |node, key| node.get(key).unwrap_or(node))
    }

    /// Puts `node` at a dotted path, replacing what was there.
    pub fn set(&mut self, path: &str, node: Node) {
        let (key, node) = match path.split_once('.') {
            None => (path, node),
            Some((key, rest)) => {
                let mut child =
                    self.get(key).cloned().unwrap_or_else(|| Node::empty_map(node.origin.clone()));
                child.set(rest, node);
                (key, child)
            }
        };
        self.take(&[key]);
        match &mut self.value {
            Value::Map(entries) => entries.push((key.to_owned(), node)),
            other => *other = Value::Map(vec![(key.to_owned(), node)]),
        }
    }

    /// Moves the entries with these keys into a map of their own.
    pub fn take(&mut self, keys: &[&str]) -> Node {
        self.take_if(|name| keys.iter().any(|key| name.eq_ignore_ascii_case(key)))
    }

    pub fn take_if(&mut self, is_wanted: impl Fn(&str) -> bool) -> Node {
        let taken = match &mut self.value {
            Value::Map(entries) => entries.extract_if(.., |(key, _)| is_wanted(key)).collect(),
            _ => Vec::new(),
        };
        Node { origin: self.origin.clone(), value: Value::Map(taken) }
    }

    /// Whether its key reads as if it were not there.
    pub fn is_absent(&self) -> bool {
        matches!(self.value, Value::Null) || self.is_unset()
    }

    /// Whether the value consists only of variables that expanded to nothing, as `${VAR:-}` can.
    pub fn is_unset(&self) -> bool {
        match &self.value {
            Value::Expanded(text) => split_values(text).is_empty(),
            Value::List(items) => !items.is_empty() && items.iter().all(Node::is_unset),
            _ => false,
        }
    }
}

/// A mistake in the config or the usage. It is found before any request is made.
#[derive(thiserror::Error)]
pub struct ConfigError {
    origin: Origin,
    message: String,
}

impl ConfigError {
    pub fn new(message: impl Display) -> Self {
        Self::at(Origin::Unknown, message)
    }

    /// A mistake in the variable or flag of this name.
    pub fn of(name: &str, message: impl Display) -> Self {
        Self::at(Origin::Named(name.to_owned()), message)
    }

    pub fn at(origin: Origin, message: impl Display) -> Self {
        Self { origin, message: shorten(&message.to_string(), 1000) }
    }

    /// Sets the error's origin, unless it already has a more precise one.
    pub fn or_at(mut self, origin: &Origin) -> Self {
        if matches!(self.origin, Origin::Unknown) {
            self.origin = origin.clone();
        }
        self
    }
}

impl Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = &self.message;
        match &self.origin {
            Origin::Unknown => write!(f, "{message}"),
            Origin::Named(name) => write!(f, "{name}: {message}{}", retyping(message)),
            Origin::Line(source, number) => {
                let line = source.text.lines().nth(number.saturating_sub(1)).unwrap_or_default();
                let (name, line) = (one_line(&source.name), visible(line, 120));
                let before_comment = line.split(" #").next().unwrap_or_default();
                let advice = retyping(&format!("{message} {before_comment}"));
                write!(f, "{name}, line {number}: {message}{advice}\n{number:>5} | {line}")
            }
        }
    }
}

/// Advice for text that shows an escaped character, which the user's editor probably hides.
fn retyping(shown: &str) -> String {
    match shown.split_once("\\u{").and_then(|(_, rest)| rest.split_once('}')) {
        Some(("a0", _)) => r" (\u{a0} is a no-break space; replace it with a plain one)".to_owned(),
        Some((code, _)) => format!(" (\\u{{{code}}} is an invisible character; delete it)"),
        None => String::new(),
    }
}

impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl serde::de::Error for ConfigError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        match found {
            Unexpected::Str(text) => Self::new(format!("expected {expected}, not {}", quote(text))),
            _ => Self::new(format!("expected {expected}, not {found}")),
        }
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("`{key}` is missing; add it"))
    }
}
