//! Text for people. All of it passes through here, so stored text never reaches a terminal raw.

use std::fmt::{Display, Write as _};

use anstyle::{AnsiColor, Style};
use git_workit::text::is_control;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const ID: Style = AnsiColor::Magenta.on_default();
pub const BRANCH: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

const GAP: &str = "  ";
/// A squeezed column keeps at least this many characters.
const NARROWEST: usize = 20;

/// Text in one style.
#[derive(Clone, Debug, Default)]
pub struct Span {
    pub style: Style,
    pub text: String,
}

pub fn span(style: Style, text: impl Display) -> Span {
    Span { style, text: text.to_string() }
}

pub fn plain(text: impl Display) -> Span {
    span(PLAIN, text)
}

/// `text` on one line, with each control character spelled out.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => escaped.push_str("    "),
            c if is_control(c) => escaped.extend(c.escape_default()),
            c => escaped.push(c),
        }
    }
    escaped
}

#[derive(Default)]
pub struct Page {
    text: String,
    /// The terminal's width, if there is one to fit.
    width: Option<usize>,
    is_coloured: bool,
}

/// What becomes of the last column where a row is too wide, or has several lines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    Clip,
    Wrap,
}

impl Page {
    pub fn new(width: Option<usize>, is_coloured: bool) -> Self {
        Self { text: String::new(), width, is_coloured }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    fn put(&mut self, style: Style, escaped: &str) {
        let style = if self.is_coloured && !escaped.is_empty() { style } else { PLAIN };
        let _ = write!(self.text, "{style}{escaped}{style:#}");
    }

    fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    pub fn line(&mut self, spans: impl IntoIterator<Item = Span>) {
        for span in spans {
            self.put(span.style, &escape(&span.text));
        }
        self.end_line();
    }

    /// As [`Self::line`], cut off before the screen's last column.
    pub fn clipped_line(&mut self, spans: impl IntoIterator<Item = Span>) {
        let mut room = self.width.map_or(usize::MAX, |width| width.saturating_sub(1));
        for span in spans {
            let text = if room == 0 { break } else { clip(escape(&span.text), room) };
            room = room.saturating_sub(text.width());
            self.put(span.style, &text);
        }
        self.end_line();
    }

    /// A line that is known to hold nothing that a terminal should not get.
    pub fn verbatim(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }

    /// Text that is wrapped to the screen.
    pub fn paragraph(&mut self, style: Style, text: impl Display) {
        self.table("", vec![vec![span(style, text)]], Overflow::Wrap);
    }

    /// An empty line, unless the page is empty or already ends in one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// A titled table, or nothing if it has no rows.
    pub fn section(&mut self, title: &str, rows: Vec<Vec<Span>>, overflow: Overflow) {
        if !rows.is_empty() {
            self.gap();
            self.line([span(BOLD, title)]);
            self.table(GAP, rows, overflow);
        }
    }

    /// Aligned columns. One that is empty in every row takes no room.
    pub fn table(&mut self, indent: &str, rows: Vec<Vec<Span>>, overflow: Overflow) {
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0).saturating_sub(1)];
        for row in &rows {
            widths
                .iter_mut()
                .zip(row)
                .for_each(|(width, cell)| *width = escape(&cell.text).width().max(*width));
        }
        let taken = |widths: &[usize]| {
            indent.len()
                + widths
                    .iter()
                    .filter(|&&width| width > 0)
                    .map(|width| width + GAP.len())
                    .sum::<usize>()
        };
        // The widest columns give way until the last one has a third of the screen.
        while self.width.is_some_and(|screen| taken(&widths) > screen * 2 / 3)
            && let Some(widest) = widths.iter_mut().max().filter(|width| **width > NARROWEST)
        {
            *widest -= 1;
        }
        let margin = taken(&widths);
        let room = self.width.map(|screen| screen.saturating_sub(margin).max(NARROWEST));
        for mut row in rows {
            row.resize(widths.len() + 1, Span::default());
            let last = row.pop().unwrap_or_default();
            self.text.push_str(indent);
            for (cell, &width) in row.iter().zip(&widths).filter(|(_, width)| **width > 0) {
                let text = clip(escape(&cell.text), width);
                self.put(cell.style, &text);
                self.text.extend(std::iter::repeat_n(
                    ' ',
                    width.saturating_sub(text.width()) + GAP.len(),
                ));
            }
            let lines = match overflow {
                Overflow::Clip => vec![clip(escape(&last.text), room.unwrap_or(usize::MAX))],
                Overflow::Wrap => last
                    .text
                    .lines()
                    .flat_map(|line| wrap(&escape(line), room.unwrap_or(usize::MAX)))
                    .collect(),
            };
            for (n, line) in lines.iter().enumerate() {
                if n > 0 {
                    self.end_line();
                    self.text.extend(std::iter::repeat_n(' ', margin));
                }
                self.put(last.style, line);
            }
            self.end_line();
        }
    }
}

/// `text`, cut or padded to `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    let text = clip(escape(text), width);
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

fn clip(text: String, room: usize) -> String {
    if text.width() <= room {
        return text;
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// Breaks at spaces only, so that a path or an id can still be copied.
fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut lines = vec![(String::new(), 0)];
    for word in text.split_inclusive(' ') {
        match lines.last_mut() {
            Some((line, used)) if *used == 0 || *used + word.trim_end().width() <= room => {
                line.push_str(word);
                *used += word.width();
            }
            _ => lines.push((word.into(), word.width())),
        }
    }
    lines.into_iter().map(|(line, _)| line.trim_end().into()).collect()
}
