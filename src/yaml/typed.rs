//! Reads the config's tree into typed structs, as a serde `Deserializer`. The type of each field
//! decides how its text is read, and every error carries the line or variable that it came from.

use serde::de::value::{MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use super::node::{ConfigError, Node, Origin, Value};
use crate::values::parse::list_items;
use crate::values::text::{join, nearest, quote, split_values};

type Result<T> = std::result::Result<T, ConfigError>;

/// `siblings` are keys of the same map that were read elsewhere. They are offered for a typo.
pub fn read<T: DeserializeOwned>(node: &Node, siblings: &[&'static str]) -> Result<T> {
    T::deserialize(Reader { node, siblings }).map_err(|error| error.or_at(&node.origin))
}

/// Reads the text of one variable or flag as a config value.
pub fn read_text<T: DeserializeOwned>(origin: Origin, text: &str) -> Result<T> {
    read(&Node { origin, value: Value::Expanded(text.to_owned()) }, &[])
}

/// Finds `word` among the `known` keys or values, ignoring case. The error suggests the nearest.
fn choose(
    what: &str,
    word: &str,
    known: &[&'static str],
    siblings: &[&'static str],
) -> Result<&'static str> {
    known.iter().copied().find(|name| name.eq_ignore_ascii_case(word)).ok_or_else(|| {
        let all = || known.iter().chain(siblings).copied();
        let advice = match nearest(word, all()) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("the choices are {}", join(all(), ", ")),
        };
        ConfigError::new(format!("unknown {what} {}; {advice}", quote(word)))
    })
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    siblings: &'a [&'static str],
}

impl<'a> Reader<'a> {
    fn of(node: &'a Node) -> Self {
        Self { node, siblings: &[] }
    }

    fn text(self) -> Result<&'a str> {
        match &self.node.value {
            Value::Text(text) | Value::Expanded(text) => Ok(text.trim()),
            Value::Blank | Value::Null => {
                Err(self.node.error("a value is missing; give one, or remove the key"))
            }
            Value::List(_) => Err(self.node.error("expected one value, not a list")),
            Value::Map(_) => Err(self
                .node
                .error("expected one value, not `key: value`; look for a space after a colon")),
        }
    }

    fn items(self) -> Result<Vec<Node>> {
        let split = |node: &Node, text| {
            let items = list_items(text).map_err(|message| node.error(message))?;
            let item = |item| Node { origin: node.origin.clone(), value: Value::Text(item) };
            Ok(items.into_iter().map(item).collect())
        };
        match &self.node.value {
            Value::List(written) => {
                let mut items = Vec::new();
                for item in written {
                    match &item.value {
                        Value::Expanded(text) => items.append(&mut split(item, text)?),
                        _ => items.push(item.clone()),
                    }
                }
                Ok(items)
            }
            Value::Map(_) => Ok(vec![self.node.clone()]),
            Value::Text(text) if split_values(text).is_empty() => {
                Err(self.node.error("the list is blank; for an empty one, write []"))
            }
            _ => split(self.node, self.text()?),
        }
    }

    fn here<T>(self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.or_at(&self.node.origin))
    }
}

impl<'de, 'a> IntoDeserializer<'de, ConfigError> for Reader<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.here(visitor.visit_str(self.text()?))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.text()?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => visitor.visit_bool(true),
            "false" | "no" | "off" | "0" => visitor.visit_bool(false),
            other => Err(self
                .node
                .error(format!("{} is not a boolean; use true or false", quote(other)))),
        }
    }

    /// serde reads a `usize` through this method. No key has another type of number.
    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let text = self.text()?;
        let mistake = || format!("{} is not a whole number that this key takes", quote(text));
        self.here(visitor.visit_u64(text.parse().map_err(|_| self.node.error(mistake()))?))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.here(visitor.visit_some(self))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.here(visitor.visit_seq(SeqDeserializer::new(self.items()?.iter().map(Reader::of))))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if let Value::Text(text) | Value::Expanded(text) = &self.node.value {
            // Only a `TextOrMap` has a short form. Any other visitor refuses text.
            return self.here(visitor.visit_str(text.trim()));
        }
        let mut entries = Vec::new();
        for (key, node) in self.node.entries()? {
            let field = choose("key", key, fields, self.siblings)
                .map_err(|error| error.or_at(&node.origin))?;
            // `${VAR:-}` is how a config says "absent unless set".
            if node.is_absent() {
                continue;
            }
            if entries.iter().any(|(earlier, _)| *earlier == field) {
                return Err(node.error(format!("duplicate key `{field}`; keep one")));
            }
            entries.push((field, Reader::of(node)));
        }
        self.here(visitor.visit_map(MapDeserializer::new(entries.into_iter())))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let variant = self.here(choose("value", self.text()?, variants, &[]))?;
        visitor.visit_enum(StrDeserializer::new(variant))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct map identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_a_whole_number() {
        assert_eq!(read_text::<usize>(Origin::Unknown, "7").unwrap(), 7);
        let error = read_text::<usize>(Origin::Unknown, "-7").unwrap_err().to_string();
        assert_eq!(error, "`-7` is not a whole number that this key takes");
    }
}
