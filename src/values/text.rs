//! Helpers for splitting lists and writing messages. Text from outside the program goes through
//! `one_line`, `visible` or `quote`, which redact secrets and escape control characters.

use std::fmt::Display;

pub use humantime::format_duration as duration;

use crate::values::secret::redact;

/// Makes outside text safe to print: one line, no terminal escapes, no secrets.
pub fn one_line(text: &str) -> String {
    let mut line = String::new();
    for c in redact(text).chars() {
        match c {
            '\t' | '\n' | '\r' | '\u{2028}' | '\u{2029}' => line.push(' '),
            _ if is_invisible(c) && (c.is_control() || !c.is_whitespace()) => {
                line.extend(c.escape_default())
            }
            _ => line.push(c),
        }
    }
    line
}

pub fn shorten(text: &str, max_chars: usize) -> String {
    let text = one_line(text);
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// Whether a character is invisible, or looks like an ordinary space but is not one.
pub fn is_invisible(c: char) -> bool {
    let is_zero_width = matches!(
        c,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}'
    );
    c != ' ' && (c.is_whitespace() || c.is_control() || is_zero_width || c == '\u{feff}')
}

/// Outside text with its invisible characters escaped, so that a reader can find them.
pub fn visible(text: &str, max_chars: usize) -> String {
    let mut shown = String::new();
    for c in redact(text).chars().take(max_chars + 1) {
        if is_invisible(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shorten(&shown, max_chars)
}

/// Removes a URL's query, which may hold a secret.
pub fn without_query(url: &str) -> &str {
    url.split('?').next().unwrap_or_default()
}

/// Puts outside text in backticks for a message, made safe and cut short.
pub fn quote(text: &str) -> String {
    format!("`{}`", visible(text, 80))
}

/// Outside text as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return text.to_owned();
    }
    format!("'{}'", one_line(text).replace('\'', r"'\''"))
}

/// Splits a list in a variable: a JSON array of strings, or words between commas and white space.
pub fn split_values(text: &str) -> Vec<String> {
    match serde_json::from_str::<Vec<String>>(text) {
        Ok(items) => items.into_iter().filter(|item| !item.trim().is_empty()).collect(),
        Err(_) => split_list(text).map(str::to_owned).collect(),
    }
}

pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty())
}

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// A list for a sentence, cut short when it is long.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    const MAX_SHOWN: usize = 20;
    let mut items = items.into_iter();
    let shown = join(items.by_ref().take(MAX_SHOWN), ", ");
    match items.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Groups the values by key. The keys stay in the order of their first appearance.
pub fn grouped<K: PartialEq, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}

/// The known word that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = shorten(word, 100).to_lowercase();
    known
        .into_iter()
        .map(|candidate| (strsim::jaro(&word, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Whether `given` may be a typo for `found`, or only a part of that name.
pub fn is_near(given: &str, found: &str) -> bool {
    let max_edits = if given.len() < 6 { 1 } else { 2 };
    let is_typo = given.len().abs_diff(found.len()) <= max_edits
        && strsim::osa_distance(given, found) <= max_edits;
    given != found && (is_typo || found.contains(given))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::values::secret::Secret;

    #[test]
    fn a_secret_is_blanked_before_text_is_cut() {
        let _ = Secret::from("ya29.abcdefghijklmnop".to_owned());
        assert_eq!(shorten("bad ya29.abcdefghijklmnop\n\x1b[2J", 14), r"bad [secret] \...");
    }

    #[test]
    fn a_quoted_value_shows_what_is_invisible_and_no_password() {
        assert_eq!(quote("a\u{a0}b\u{200b}\té"), r"`a\u{a0}b\u{200b}\té`");
        assert_eq!(quote("https://ana:p@w@host/a@b"), "`https://[secret]@host/a@b`");
    }

    #[test]
    fn near_names() {
        let near = ["wbe", "we", "web-v2", "my-web", "api", "web"].map(|name| is_near("web", name));
        assert_eq!(near, [true, true, true, true, false, false]);
    }

    #[test]
    fn long_lists_are_cut() {
        assert!(list(1..=25).ends_with("19, 20 and 5 more"));
        assert_eq!(list(1..1), "none");
    }
}
