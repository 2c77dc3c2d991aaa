//! Reading the hosts' files, and the code in the manual's pages.

use serde_json::Value;

use crate::support::read;

pub fn parse(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

pub fn load(file: &str) -> Value {
    parse(&read(file))
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn pairs(map: &Value) -> impl Iterator<Item = (String, String)> {
    map.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value)))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A Markdown page's fenced blocks in one language.
pub fn blocks(page: &str, language: &str) -> Vec<String> {
    blocks_in(&read(page), language)
}

pub fn blocks_in(markdown: &str, language: &str) -> Vec<String> {
    let block = |rest: &str| rest.split("```").next().unwrap().to_owned();
    markdown.split(&format!("```{language}\n")).skip(1).map(block).collect()
}

/// The text below one of a page's headings of the second level.
pub fn section(page: &str, heading: &str) -> String {
    let text = read(page);
    let (_, below) = text.split_once(&format!("\n## {heading}\n")).expect(heading);
    below.split("\n## ").next().unwrap().to_owned()
}
