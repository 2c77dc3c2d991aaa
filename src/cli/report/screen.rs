//! Lays out text and tables for a terminal or a pipe. Only a terminal has a width or colours, and
//! this is the only file that writes colours.

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use crate::values::env::Env;
use crate::values::text::{join, one_line};

pub const PLAIN: Style = Style::new();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

const GAP: &str = "  ";
/// No column is padded beyond this width. A wider cell shifts only its own row.
const MAX_COLUMN: usize = 72;
/// The last column has the prose, which is hard to read in less room than this.
const MIN_LAST_COLUMN: usize = 40;

/// Where text goes. The default is a file or a pipe.
#[derive(Clone, Copy, Default)]
pub struct Screen {
    /// `None` if the text does not go to a terminal.
    pub width: Option<usize>,
    pub takes_escapes: bool,
    has_colour: bool,
}

/// Escapes text so that a CI runner finds no command in it, and a terminal no escape sequence.
pub fn inert(text: &str) -> String {
    let line = |line| {
        let line = one_line(line).replace("##[", "## [");
        if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line }
    };
    join(text.split('\n').map(line), "\n")
}

/// Breaks lines at spaces, and not at the hyphens in names.
fn wrapping(width: usize) -> Options<'static> {
    Options::new(width).word_splitter(WordSplitter::NoHyphenation)
}

impl Screen {
    pub fn new(width: Option<usize>, env: &Env) -> Self {
        let takes_escapes = width.is_some() && env.get("TERM") != Some("dumb");
        Self { width, takes_escapes, has_colour: takes_escapes && env.get("NO_COLOR").is_none() }
    }

    pub fn paint(self, style: Style, text: &str) -> String {
        if self.has_colour { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }

    /// Wraps each line to the terminal's width. A long word is not broken, since it may be a URL. A
    /// line that is indented by four spaces is a command to copy, and is not wrapped.
    pub fn wrap(self, text: &str) -> String {
        let Some(width) = self.width else { return inert(text) };
        let fill = |line: &str| match line.starts_with("    ") {
            true => line.to_owned(),
            false => {
                textwrap::fill(line, wrapping(width).break_words(false).subsequent_indent("    "))
            }
        };
        inert(&join(text.split('\n').map(fill), "\n"))
    }
}

pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn new(text: &str, style: Style) -> Self {
        Self { text: inert(text), style }
    }

    pub fn plain(text: &str) -> Self {
        Self::new(text, PLAIN)
    }
}

/// The first row has the headings.
pub struct Table(Vec<Vec<Cell>>);

impl Table {
    pub fn new(headings: &[&str], rows: impl Iterator<Item = Vec<Cell>>) -> Self {
        let headings = headings.iter().map(|heading| Cell::new(heading, PLAIN.bold())).collect();
        Self([headings].into_iter().chain(rows).collect())
    }

    /// Removes these columns, in order, until the table fits. Returns the removed headings.
    pub fn drop_to_fit<'a>(&mut self, screen: Screen, headings: &[&'a str]) -> Vec<&'a str> {
        let mut dropped = Vec::new();
        for heading in headings {
            let fits = screen.width.is_none_or(|width| total(&self.least_widths()) <= width);
            let column = self.0[0].iter().position(|cell| cell.text == *heading);
            if let Some(column) = column.filter(|_| !fits) {
                for row in &mut self.0 {
                    row.remove(column);
                }
                dropped.push(*heading);
            }
        }
        dropped
    }

    /// The width that each column needs, if only the last one wraps, and only between words.
    fn least_widths(&self) -> Vec<usize> {
        let columns = self.0[0].len();
        let width = |column: usize| {
            let widest = |separators: &[char]| {
                let parts = self.0.iter().flat_map(|row| row[column].text.split(separators));
                parts.map(display_width).max().unwrap_or(0).min(MAX_COLUMN)
            };
            let (line, word) = (widest(&['\n']), widest(&['\n', ' ']));
            if column + 1 == columns { line.min(MIN_LAST_COLUMN).max(word) } else { line }
        };
        (0..columns).map(width).collect()
    }

    /// The last column gets any spare room. If the screen is too narrow, the widest columns shrink.
    fn widths(&self, screen: Screen) -> Vec<usize> {
        let mut widths = self.least_widths();
        let Some(room) = screen.width else { return widths };
        let spare = room.saturating_sub(total(&widths));
        for _ in room..total(&widths) {
            if let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > 1) {
                *widest -= 1;
            }
        }
        if let Some(last) = widths.last_mut() {
            *last += spare;
        }
        widths
    }

    /// The text of each row, which on a terminal may have several lines.
    pub fn render(&self, screen: Screen) -> Vec<String> {
        let widths = self.widths(screen);
        self.0.iter().map(|row| render_row(row, &widths, screen)).collect()
    }
}

fn total(widths: &[usize]) -> usize {
    widths.iter().sum::<usize>() + GAP.len() * widths.len().saturating_sub(1)
}

fn render_row(row: &[Cell], widths: &[usize], screen: Screen) -> String {
    let wrapped = |(cell, width): (&Cell, &usize)| match screen.width {
        Some(_) => inert(&textwrap::fill(&cell.text, wrapping(*width))),
        None => cell.text.clone(),
    };
    let texts = Vec::from_iter(row.iter().zip(widths).map(wrapped));
    let mut lines =
        vec![String::new(); texts.iter().map(|it| it.lines().count()).max().unwrap_or(0)];
    for ((cell, text), width) in row.iter().zip(&texts).zip(widths) {
        let mut parts = text.lines();
        for line in &mut lines {
            let part = parts.next().unwrap_or_default();
            if !part.is_empty() {
                *line += &screen.paint(cell.style, part);
            }
            *line += &" ".repeat(width.saturating_sub(display_width(part)) + GAP.len());
        }
    }
    join(lines.iter().map(|line| line.trim_end()), "\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_command_and_a_long_word_are_never_broken() {
        let screen = Screen { width: Some(12), ..Screen::default() };
        let text =
            screen.wrap("see https://example.com/a-b now\n    gcloud compute firewall-rules");
        assert_eq!(
            text,
            "see\n    https://example.com/a-b\n    now\n    gcloud compute firewall-rules"
        );
    }

    proptest! {
        #![proptest_config(crate::values::seeded())]

        #[test]
        fn a_table_fits_any_terminal_and_loses_nothing(
            cells in prop::collection::vec("[a-z 語é-]{0,90}", 6),
            width in 0..200usize,
        ) {
            let rows = cells.chunks(3).map(|row| row.iter().map(|it| Cell::plain(it)).collect());
            let screen = Screen { width: Some(width), ..Screen::default() };
            let text = Table::new(&["A", "B", "C"], rows).render(screen).join("\n");
            let letters = |text: &str| text.chars().filter(|c| !c.is_whitespace()).count();
            assert_eq!(letters(&text), letters(&cells.concat()) + 3);
            // Below that, a column may be narrower than one wide character.
            assert!(width < 12 || text.lines().all(|line| display_width(line) <= width), "{text}");
        }
    }
}
