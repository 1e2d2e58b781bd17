//! A Markdown document as nested sections and list items.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::bytes::Regex;

use super::outline::Line;
use super::pattern;

/// The parser would take any text between two rules for this, anywhere in the file.
static FRONT_MATTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\A---[ \t]*\n(?:#.*\n|\n)*[\w-]+:(?s:.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\z)")
});
static NO_YAML: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(?:[ \t]*[-*+] \[.?\]|## )"));
static NUMBERED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\**(?:T\d+[a-z]?|Task \d+(?:\.\d+)*)\**[.:]\**\s"));
/// Below that of any heading.
const PARAGRAPH_LEVEL: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Heading,
    /// One that begins as `T001.` does, and so heads what follows it.
    Paragraph,
    Item,
}

/// A heading with its section, or an item with all that is nested in it.
pub struct Block {
    pub parent: Option<usize>,
    pub shape: Shape,
    pub extent: Range<usize>,
    /// Its first paragraph, or the heading's own words.
    pub lead: Range<usize>,
    /// Where the rest begins.
    pub rest: usize,
}

impl Block {
    pub fn ordinal(&self, text: &str) -> Option<String> {
        let marker = text.get(self.extent.start..self.lead.start)?.trim();
        marker.strip_suffix(['.', ')']).map(String::from)
    }
}

pub struct Document {
    /// Parents first.
    pub blocks: Vec<Block>,
    /// What is fenced, or hidden from a reader.
    code: Vec<Range<usize>>,
    line_starts: Vec<usize>,
}

impl Document {
    pub fn read(text: &str) -> Self {
        let front =
            FRONT_MATTER.find(text.as_bytes()).filter(|it| !NO_YAML.is_match(it.as_bytes()));
        let start = front.map_or(0, |it| it.end());
        let (mut blocks, mut code) = (Vec::<Block>::new(), Vec::from_iter(Some(0..start)));
        let (mut headings, mut items, mut quotes) = (Vec::new(), Vec::new(), 0);
        // The block whose lead is being read.
        let mut leading: Option<usize> = None;
        for (event, range) in
            Parser::new_ext(&text[start..], Options::ENABLE_TABLES).into_offset_iter()
        {
            let range = start + range.start..start + range.end;
            let source = &text[range.clone()];
            let is_hidden =
                matches!(event, Event::Start(Tag::HtmlBlock)) && source.starts_with("<!--");
            if is_hidden || matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
            {
                code.push(range.clone());
            }
            let section = match event {
                _ if !items.is_empty() => None,
                Event::Start(Tag::Heading { level, .. }) => Some((level as usize, Shape::Heading)),
                Event::Start(Tag::Paragraph) if NUMBERED.is_match(source.as_bytes()) => {
                    Some((PARAGRAPH_LEVEL, Shape::Paragraph))
                }
                _ => None,
            };
            let lead = range.start..range.start;
            match event {
                Event::Start(Tag::BlockQuote(_)) => (quotes, leading) = (quotes + 1, None),
                Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
                _ if quotes > 0 => {}
                _ if let Some((level, shape)) = section => {
                    while let Some((_, ended)) = headings.pop_if(|(open, _)| *open >= level) {
                        let ended: &mut Block = &mut blocks[ended];
                        ended.extent.end = range.start;
                    }
                    let (parent, extent) =
                        (headings.last().map(|it| it.1), range.start..text.len());
                    headings.push((level, blocks.len()));
                    leading = Some(blocks.len());
                    blocks.push(Block { parent, shape, extent, lead, rest: range.end });
                }
                Event::Start(Tag::Item) => {
                    let parent = items.last().copied().or(headings.last().map(|it| it.1));
                    leading = Some(blocks.len());
                    items.extend(leading);
                    blocks.push(Block {
                        parent,
                        shape: Shape::Item,
                        lead,
                        rest: range.end,
                        extent: range,
                    });
                }
                Event::End(TagEnd::Item) => (_, leading) = (items.pop(), None),
                // An item's words read as a heading when a rule follows them at once.
                Event::Start(Tag::Paragraph | Tag::Heading { .. })
                    if leading.is_some_and(|at| blocks[at].lead.is_empty()) => {}
                Event::Start(
                    Tag::List(_)
                    | Tag::CodeBlock(_)
                    | Tag::HtmlBlock
                    | Tag::Table(_)
                    | Tag::Paragraph
                    | Tag::Heading { .. },
                )
                | Event::End(TagEnd::Paragraph | TagEnd::Heading(_))
                | Event::Rule => leading = None,
                _ => {
                    let Some(block) = leading.map(|at| &mut blocks[at]) else { continue };
                    let start = if block.lead.is_empty() { range.start } else { block.lead.start };
                    block.lead = start..range.end.max(block.lead.end);
                    if block.shape == Shape::Item {
                        block.rest = block.lead.end;
                    }
                }
            }
        }
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        Self { blocks, code, line_starts: line_starts.collect() }
    }

    /// From 1.
    pub fn line_of(&self, byte: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= byte)
    }

    /// With no owners yet.
    pub fn lines<'a>(&self, text: &'a str) -> Vec<Line<'a>> {
        let line = |(text, number)| Line { number, text, ..Line::default() };
        let mut lines = Vec::from_iter(text.split('\n').zip(1..).map(line));
        for code in self.code.iter().filter(|it| !it.is_empty()) {
            let within = &mut lines[self.line_of(code.start) - 1..self.line_of(code.end - 1)];
            within.iter_mut().for_each(|line| line.is_code = true);
        }
        lines
    }
}
