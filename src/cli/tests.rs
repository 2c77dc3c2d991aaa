//! Generates the manual's reference pages and the Action's inputs, and fails if they are stale.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::arguments::program;
use crate::config::schema;
use crate::kinds::SECTIONS;
use crate::kinds::check::Context;
use crate::values::text::join;
use crate::values::variables::{
    self, COMMON, CONTROLS, Flag, SHORTHANDS, Setting, TOP_LEVEL, flag_name, input_name,
};

const REWRITE: &str = "INSTA_UPDATE=always cargo test --lib reference";

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap_or_default()
}

/// The variable that accepts new snapshots also rewrites the file.
#[track_caller]
fn assert_current(path: &str, generated: &str) {
    if std::env::var("INSTA_UPDATE").as_deref() == Ok("always") {
        fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(path), generated).unwrap();
    }
    assert!(read(path) == generated, "{path} is stale; run: {REWRITE}");
}

fn page(source: &str, parts: &[String]) -> String {
    format!("<!-- Generated from {source}. To rewrite: {REWRITE} -->\n\n{}\n", parts.join("\n\n"))
}

fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let cell = |text: &String| text.replace('\n', " ").replace('|', r"\|");
    let rows = rows.into_iter().map(|row| format!("| {} |", join(row.iter().map(cell), " | ")));
    format!("| {} |\n|{}\n{}", head.join(" | "), "---|".repeat(N), join(rows, "\n"))
}

fn code(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("`{text}`") }
}

const SETTINGS_INTRODUCTION: &str = "\
# Flags, variables and inputs

A setting can be a flag, a variable, or an input of the [Action](../github-actions.md). A flag
beats an input, which beats a variable, which beats the [key](keys.md) in the config. The query
of `external` takes the names of the inputs.

- Flags may stand before or after the command.
- A flag shown with `...` takes a list, and may be repeated. In a flag or a variable, a list is
  split on commas and white space, or is a JSON array.
- A flag shown with `[=false]` is true when it stands alone. Its variable takes true or false.
- [Empty and misspelt variables](environment.md#empty-and-misspelt-variables) can be exit 2.";

fn settings_table(settings: &[Setting]) -> String {
    let row = |setting: &Setting| {
        let name = flag_name(setting.variable);
        let flag = match setting.flag {
            Flag::Absent => String::new(),
            Flag::One(word) | Flag::Path(word) => format!("{name} {word}"),
            Flag::List(word) => format!("{name} {word}..."),
            Flag::Switch => format!("{name}[=false]"),
        };
        let input = input_name(setting.variable);
        let [flag, variable, input] = [&flag, setting.variable, &input].map(code);
        let meaning = match setting.key {
            key if key.is_empty() || key == input_name(setting.variable) => setting.help.to_owned(),
            key => format!("{} Sets `{key}`.", setting.help),
        };
        [flag, variable, input, meaning]
    };
    table(["Flag", "Variable", "Input", "Meaning"], settings.iter().map(row))
}

/// The commands, and the flags that only one of them has.
fn command_tables() -> [String; 2] {
    let (mut commands, mut flags) = (Vec::new(), Vec::new());
    for command in program().get_subcommands() {
        let name = code(command.get_name());
        commands.push([name.clone(), format!("{}.", command.get_about().unwrap())]);
        for flag in command.get_arguments().filter(|flag| !flag.is_hide_set()) {
            let id = flag.get_id().as_str();
            if variables::all().all(|setting| flag_name(setting.variable) != id) {
                flags.push([code(id), name.clone(), format!("{}.", flag.get_help().unwrap())]);
            }
        }
    }
    [table(["Command", "Does"], commands), table(["Flag", "Command", "Meaning"], flags)]
}

#[test]
fn the_reference_of_settings_is_current() {
    let [commands, their_flags] = command_tables();
    let mut parts = vec![
        SETTINGS_INTRODUCTION.to_owned(),
        format!("## Commands\n\n{commands}"),
        format!(
            "`gke-latch help COMMAND` shows a command's flags and an example.\n\n{their_flags}"
        ),
        format!("## Where, and for how long\n\n{}", settings_table(TOP_LEVEL)),
        format!("## The run\n\n{}", settings_table(CONTROLS)),
        "## Targets\n\nAny setting in a table below makes that table's target, and **turns the \
         default `latch.yaml` off**.\nA file that you name with `--config` is merged with them. \
         Each sets the key of its own name, unless\nits row names another."
            .to_owned(),
    ];
    for shorthand in SHORTHANDS {
        let (id, section) = (shorthand.id, shorthand.section);
        parts.push(format!("### {}", shorthand.subject));
        parts.push(format!("These make the target `{id}` in [`{section}`](keys.md#{section})."));
        parts.push(settings_table(shorthand.settings));
    }
    parts.push("## Every target above".to_owned());
    parts.push("This makes no target, and goes to each one that the settings above make.".into());
    parts.push(settings_table(COMMON));
    assert_current("docs/reference/settings.md", &page("src/values/variables.rs", &parts));
}

#[test]
fn the_actions_inputs_follow_the_reference() {
    let input = |setting: &Setting| {
        let (name, help) = (input_name(setting.variable), Value::from(setting.help));
        format!("  {name}:\n    description: {help}\n    default: (unset)\n")
    };
    let action = read("action.yml");
    let (before, rest) = action.split_once("\ninputs:\n").unwrap();
    let (_, after) = rest.split_once("\n\n").unwrap();
    let inputs = join(variables::all().map(input), "");
    assert_current("action.yml", &format!("{before}\ninputs:\n{inputs}\n{after}"));
}

const KEYS_INTRODUCTION: &str = "\
# Keys of latch.yaml

[Config](config.md) explains the file, with an example of each section and the rules that span
several keys. A dotted key is nested: `iap.members` is `members` under `iap`. A key after `[]`
belongs to an item of that list. A setting that you leave out stays as it is in the cloud.";

/// The schema and every alternative or item that it has, at any depth, but not its keys.
fn forms(schema: &Value) -> Vec<&Value> {
    let lists = ["anyOf", "oneOf"].into_iter().filter_map(|word| schema[word].as_array());
    let inner = lists.flatten().chain(schema.get("items"));
    [schema].into_iter().chain(inner.flat_map(forms)).collect()
}

fn type_of(schema: &Value) -> &'static str {
    let is = |name: &str| match &schema["type"] {
        Value::Array(names) => names.contains(&name.into()),
        single => single == name,
    };
    let names =
        [("array", "list"), ("object", "map"), ("boolean", "boolean"), ("integer", "number")];
    names.into_iter().find(|(name, _)| is(name)).map_or("text", |(_, word)| word)
}

/// A row for each key that `is_wanted`, followed by those of the keys below it.
fn key_rows(schema: &Value, prefix: &str, is_wanted: &dyn Fn(&str) -> bool) -> Vec<[String; 3]> {
    let mut rows = Vec::new();
    let keys = schema["properties"].as_object().into_iter().flatten();
    for (key, value) in keys.filter(|(key, _)| is_wanted(key)) {
        let path = format!("{prefix}{key}");
        let describe = |schema: &Value| {
            let text = schema["description"].as_str();
            text.unwrap_or_else(|| panic!("{path} needs a doc comment")).to_owned()
        };
        let mut meaning = describe(value);
        if schema["required"].as_array().is_some_and(|keys| keys.contains(&key.as_str().into())) {
            meaning += " Required.";
        }
        for form in forms(value) {
            if let Some(word) = form["const"].as_str() {
                meaning += &format!("<br>`{word}`: {}", describe(form));
            }
        }
        rows.push([code(&path), type_of(value).to_owned(), meaning]);
        let below = format!("{path}{}.", if type_of(value) == "list" { "[]" } else { "" });
        rows.extend(forms(value).into_iter().flat_map(|form| key_rows(form, &below, &|_| true)));
    }
    rows
}

#[test]
fn the_reference_of_keys_is_current() {
    let schema = schema();
    let keys = |schema: &Value, is_wanted: &dyn Fn(&str) -> bool| {
        table(["Key", "Type", "Meaning"], key_rows(schema, "", is_wanted))
    };
    let target_of = |section: &str| &schema["properties"][section]["additionalProperties"];
    let is_a_section = |key: &str| SECTIONS.iter().any(|section| section.name == key);
    let mut parts = vec![
        KEYS_INTRODUCTION.to_owned(),
        format!("## Top level\n\n{}", keys(&schema, &|key| !is_a_section(key))),
        "The sections below are top-level keys too. Each maps an id of your choice to a target."
            .to_owned(),
        "## Any target\n\nA target may set its own `project`, `cluster` and `location`, and this:"
            .to_owned(),
        keys(target_of("backends"), &|key| key == "if_missing"),
    ];
    for section in SECTIONS {
        let target = target_of(section.name);
        parts.push(format!("## {}\n\n{}", section.name, target["description"].as_str().unwrap()));
        parts.push(keys(target, &|key| !Context::COMMON_KEYS.contains(&key)));
    }
    let source = "the doc comments that latch.schema.json is made from";
    assert_current("docs/reference/keys.md", &page(source, &parts));
}
