//! Parses a config file into a tree of `Node`s, within limits on its size and depth. Scalars stay
//! text, exactly as written. `typed` later converts each to the type of its key.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{RenderOptions, SnippetMode, Spanned, UserMessageFormatter};

use super::node::{ConfigError, Node, Origin, Source, Value};
use crate::values::text::is_invisible;

pub const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 16;
/// The most keys, values, lists and maps that a config may have, with every alias written out.
const MAX_NODES: usize = 500_000;

pub fn read_file(path: &Path) -> Result<Node, ConfigError> {
    let name = path.display().to_string();
    let bytes = read_bounded(std::fs::File::open(path), &name)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        let message = format!("{name} is neither UTF-8 nor UTF-16 with a BOM; save it as UTF-8");
        return Err(ConfigError::new(message));
    }
    parse(&name, &text)
}

pub fn read_bounded(input: std::io::Result<impl Read>, name: &str) -> Result<Vec<u8>, ConfigError> {
    let mut bytes = Vec::new();
    input
        .and_then(|input| input.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| ConfigError::new(format!("cannot read {name}: {error}")))?;
    if bytes.len() > MAX_BYTES {
        return Err(ConfigError::new(format!(
            "{name} is larger than 1 MiB; split it over several runs"
        )));
    }
    Ok(bytes)
}

pub fn parse(name: &str, text: &str) -> Result<Node, ConfigError> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let source = Rc::new(Source { name: name.to_owned(), text });
    let budget = serde_saphyr::budget! {
        max_depth: MAX_DEPTH,
        max_nodes: MAX_NODES,
        max_events: 3 * MAX_NODES,
        max_aliases: MAX_NODES,
        max_total_scalar_bytes: 8 * MAX_BYTES,
        enforce_alias_anchor_ratio: false,
    };
    let options = serde_saphyr::options! {
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        reject_unsupported_tags: true,
        budget: budget,
    };
    match serde_saphyr::from_str_with_options::<Spanned<Raw>>(&source.text, options) {
        Ok(raw) => Ok(to_node(raw, &source)),
        Err(error) => Err(explain(&error, source)),
    }
}

/// Turns the YAML parser's error into a `ConfigError`, with advice for the common mistakes.
fn explain(error: &serde_saphyr::Error, source: Rc<Source>) -> ConfigError {
    let message = match error.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => {
            format!("the YAML nests too deeply; the limit is {MAX_DEPTH} levels")
        }
        Some(_) => format!(
            "the YAML repeats aliases too often; written out, it may hold {MAX_NODES} values and \
             8 MiB. Split it over several runs"
        ),
        None => {
            let mut options = RenderOptions::new(&UserMessageFormatter);
            options.snippets = SnippetMode::Off;
            let rendered = error.render_with_options(options);
            let cause = rendered.split(" at line ").next().unwrap_or_default();
            let advice = match cause {
                _ if cause.contains("flow") => "; a ${VAR} inside [ ] or { } needs quotes",
                _ if cause.contains("tab") => "; indent with spaces",
                _ if cause.contains("``") => "; remove the ``` lines around the config",
                _ => "",
            };
            format!("invalid YAML: {cause}{advice}")
        }
    };
    match error.location() {
        Some(location) => {
            let number = line_to_show(&source.text, location.line() as usize);
            ConfigError::at(Origin::Line(source, number), message)
        }
        None => ConfigError::new(format!("{}: {message}", source.name)),
    }
}

/// The line to quote for an error at line `blamed`. An invisible character can make the parser
/// blame a neighbouring line, so a line nearby that has such a character is preferred.
fn line_to_show(text: &str, blamed: usize) -> usize {
    let without_comments = text.lines().map(|line| line.split('#').next().unwrap_or_default());
    let lines: Vec<(usize, &str)> =
        (1..).zip(without_comments).filter(|(_, line)| !line.trim().is_empty()).collect();
    let at = lines.partition_point(|(number, _)| *number < blamed);
    let mut near = [at, at.saturating_sub(1), at + 1].into_iter().filter_map(|at| lines.get(at));
    near.find(|(_, line)| line.trim_end().contains(is_invisible)).map_or(blamed, |found| found.0)
}

fn to_node(raw: Spanned<Raw>, source: &Rc<Source>) -> Node {
    let line = |location: serde_saphyr::Location| {
        Origin::Line(source.clone(), (location.line() as usize).max(1))
    };
    let span = raw.defined.span();
    let written = span
        .byte_offset()
        .zip(span.byte_len())
        .and_then(|(start, len)| source.text.get(start as usize..(start + len) as usize))
        .unwrap_or_default();
    let value = match raw.value {
        Raw::Null if written == "~" || written.eq_ignore_ascii_case("null") => Value::Null,
        Raw::Null => Value::Blank,
        Raw::Typed => Value::Text(written.to_owned()),
        Raw::Text(text) => Value::Text(text),
        Raw::List(items) => {
            // A list inside a list is flattened, so that an alias can stand for several items.
            let flatten = |item| match to_node(item, source) {
                Node { value: Value::List(inner), .. } => inner,
                single => vec![single],
            };
            Value::List(items.into_iter().flat_map(flatten).collect())
        }
        Raw::Map(entries) => {
            // An entry's line is its key's: a nested map begins on the line below.
            let entry = |(key, value): (Spanned<String>, _)| {
                let node = Node { origin: line(key.defined), ..to_node(value, source) };
                (key.value.trim_start_matches(' ').trim_end().to_owned(), node)
            };
            Value::Map(entries.into_iter().map(entry).collect())
        }
    };
    Node { origin: line(raw.defined), value }
}

enum Raw {
    Null,
    /// A scalar that YAML reads as a number or a boolean. Its source text is used in place of that
    /// value, because a cluster may be called `1e3` or `no`.
    Typed,
    Text(String),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list or a map")
    }

    fn visit_unit<E: Error>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<Raw, E> {
        Ok(Raw::Typed)
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<Raw, E> {
        Ok(Raw::Typed)
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<Raw, E> {
        Ok(Raw::Typed)
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<Raw, E> {
        Ok(Raw::Typed)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::Map)
    }
}
