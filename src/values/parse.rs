//! Lets the config reader and the schema use any type that parses from text.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use crate::values::text::{quote, split_values};

/// Makes a `FromStr` type a config value: read from text, and a string in the schema.
macro_rules! from_text {
    ($($type:ident),+) => {$(
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let visitor = $crate::values::parse::Parse(std::marker::PhantomData);
                deserializer.deserialize_str(visitor)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": ["string", "number"]})
            }
        }
    )+};
}
pub(crate) use from_text;

/// Parses inside the visitor, where the reader can still add the line to an error.
pub struct Parse<T>(pub PhantomData<T>);

impl<T: FromStr<Err = String>> serde::de::Visitor<'_> for Parse<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

pub fn is_not(text: &str, what: &str) -> String {
    format!("{} is not {what}", quote(text))
}

/// Splits a list that is written as one text. Text that starts like JSON must be a JSON array.
pub fn list_items(text: &str) -> Result<Vec<String>, String> {
    let is_json = serde_json::from_str::<Vec<String>>(text).is_ok();
    if text.trim_start().starts_with('[') && !is_json {
        let what = r#"a JSON array of strings; write ["a", "b"], or just a,b"#;
        return Err(is_not(text, what));
    }
    Ok(split_values(text))
}
