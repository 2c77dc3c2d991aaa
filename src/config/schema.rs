//! The config's JSON Schema, generated from the types that read the config. The command `schema`
//! prints it, and `unknown` searches it for the key that a variable may have meant.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::targets::{Access, Common};
use super::waits::Waits;
use crate::kinds::{SECTIONS, Section};
use crate::values::scope::Scope;

pub fn schema() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = &mut settings.into_generator();
    let mut root = Value::from(Waits::json_schema(generator));
    add_keys::<Scope>(&mut root, generator);
    add_keys::<Access>(&mut root, generator);
    for section in SECTIONS {
        root["properties"][section.name] = of_section(section, generator);
    }
    let mut schema = json_schema!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "gke-latch config",
        "type": "object",
        "properties": root["properties"],
        "patternProperties": {"^x-": true},
    });
    RecursiveTransform(match_the_reader).transform(&mut schema);
    RecursiveTransform(allow_nested_lists).transform(&mut schema);
    schema.into()
}

fn of_section(section: &Section, generator: &mut SchemaGenerator) -> Value {
    let mut target = Value::from((section.schema)(generator));
    add_keys::<Scope>(&mut target, generator);
    add_keys::<Common>(&mut target, generator);
    target["type"] = json!(["object", "null"]);
    json!({
        "description": target["description"],
        "type": ["object", "null"],
        "propertyNames": {"pattern": "^[A-Za-z][A-Za-z0-9_-]*$"},
        "additionalProperties": target,
    })
}

fn add_keys<S: JsonSchema>(schema: &mut Value, generator: &mut SchemaGenerator) {
    let more = Value::from(S::json_schema(generator));
    for (key, value) in more["properties"].as_object().into_iter().flatten() {
        schema["properties"][key] = value.clone();
    }
}

/// Makes the schema agree with the config reader, which refuses unknown keys, and accepts text such
/// as `${VAR}` in place of any list, number or boolean.
fn match_the_reader(schema: &mut Schema) {
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".to_owned(), false.into());
    }
    if let Some(Value::Array(choices)) = schema.get_mut("oneOf") {
        choices.push(json!({"pattern": "\\$\\{", "type": "string"}));
    }
    let mut types = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        other => other.into_iter().cloned().collect(),
    };
    if types.iter().any(|name| name == "array" || name == "boolean" || name == "integer") {
        types.push("string".into());
        schema.insert("type".to_owned(), types.into());
    }
}

fn allow_nested_lists(schema: &mut Schema) {
    if let Some(item) = schema.get_mut("items") {
        *item = json!({"anyOf": [item, {"type": "array"}]});
    }
}
