//! The headings and list items of a document that stand for tasks.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::bytes::{Regex, RegexBuilder};

/// A first line this long that ends no sentence has been wrapped.
const WRAPPED_CHARS: usize = 60;

pub(super) fn pattern(text: &str) -> Regex {
    RegexBuilder::new(text).unicode(false).build().expect("the pattern is a constant")
}

/// Kiro marks work in progress with `-`, and an optional task with a `*` after the box.
static BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[([ xX~/-]?)\](\\?\*)?(\s+|$)"));
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[*_`]*(T\d+[a-z]?|\d+(?:\.\d+)+[a-z]?|\d+[.)])[*_`.:]*(\s+|$)"));
/// As spec-kit writes them: `[P]` for a task that can run in parallel, and its user story.
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[(P|US\d+)\]\s*"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tick {
    Empty,
    Begun,
    Done,
}

#[derive(Debug, Default)]
pub struct Entry {
    pub line: usize,
    /// The position of its parent, which comes earlier.
    pub parent: Option<usize>,
    /// Such as `T012` or `2.1`.
    pub number: Option<String>,
    /// Its first line, less the box, the number and the tags.
    pub words: String,
    pub body: String,
    pub labels: Vec<String>,
    /// `None` for a heading, and for an item with no box.
    pub tick: Option<Tick>,
    pub is_heading: bool,
}

impl Entry {
    pub fn title(&self) -> String {
        let number = self.number.iter().map(String::as_str);
        Vec::from_iter(number.chain([self.words.as_str()])).join(" ").trim().into()
    }
}

/// A heading with its section, or an item with all that is nested in it.
struct Block {
    parent: Option<usize>,
    is_heading: bool,
    extent: Range<usize>,
    /// Its first paragraph, or the heading's own words.
    lead: Range<usize>,
    /// Where the rest begins.
    rest: usize,
}

/// `text` has only LF for line ends.
pub fn read(text: &str) -> Vec<Entry> {
    let blocks = blocks(text);
    let has_box =
        |block: &Block| !block.is_heading && BOX.is_match(text[block.lead.clone()].as_bytes());
    let is_checklist = blocks.iter().any(has_box);
    // Beside boxes, a plain item is prose, unless it holds some of them.
    let is_leaf = |block: &Block| if is_checklist { has_box(block) } else { !block.is_heading };
    let mut is_task = Vec::from_iter(blocks.iter().map(is_leaf));
    let mut inner = vec![Vec::new(); blocks.len()];
    for (n, block) in blocks.iter().enumerate().rev() {
        if let Some(parent) = block.parent.filter(|_| is_task[n]) {
            is_task[parent] = true;
            inner[parent].push(block.extent.clone());
        }
    }
    let (mut entries, mut positions) = (Vec::<Entry>::new(), vec![None; blocks.len()]);
    let (mut line, mut counted) = (1, 0);
    for (n, block) in blocks.iter().enumerate().filter(|(n, _)| is_task[*n]) {
        line += text[std::mem::replace(&mut counted, block.extent.start)..block.extent.start]
            .matches('\n')
            .count();
        let parent = block.parent.and_then(|parent| positions[parent]);
        let entry = Entry { line, parent, ..describe(text, block, inner[n].iter().rev()) };
        let is_blank = entry.title().is_empty();
        positions[n] = if is_blank { parent } else { Some(entries.len()) };
        entries.extend((!is_blank).then_some(entry));
    }
    nest_by_number(&mut entries);
    entries
}

fn blocks(text: &str) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    let (mut headings, mut items, mut quotes) = (Vec::new(), Vec::new(), 0);
    // The block whose lead is being read.
    let mut leading: Option<usize> = None;
    let options = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS | Options::ENABLE_TABLES;
    for (event, range) in Parser::new_ext(text, options).into_offset_iter() {
        let mut open = |parent, is_heading, extent: Range<usize>, rest| {
            blocks.push(Block {
                parent,
                is_heading,
                lead: extent.start..extent.start,
                extent,
                rest,
            });
            blocks.len() - 1
        };
        match event {
            Event::Start(Tag::BlockQuote(_)) => (quotes, leading) = (quotes + 1, None),
            Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
            _ if quotes > 0 => {}
            Event::Start(Tag::Heading { level, .. }) if items.is_empty() => {
                let ended: Vec<_> =
                    std::iter::from_fn(|| headings.pop_if(|(open, _)| *open >= level)).collect();
                let parent = headings.last().map(|&(_, at)| at);
                let at = open(parent, true, range.start..text.len(), range.end);
                ended
                    .into_iter()
                    .for_each(|(_, at): (_, usize)| blocks[at].extent.end = range.start);
                headings.push((level, at));
                leading = Some(at);
            }
            Event::Start(Tag::Item) => {
                let parent = items.last().copied().or(headings.last().map(|&(_, at)| at));
                leading = Some(open(parent, false, range.clone(), range.end));
                items.extend(leading);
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
                if !block.is_heading {
                    block.rest = block.lead.end;
                }
            }
        }
    }
    blocks
}

fn describe<'a>(text: &str, block: &Block, inner: impl Iterator<Item = &'a Range<usize>>) -> Entry {
    let mut entry = Entry { is_heading: block.is_heading, ..Entry::default() };
    let mut lead = &text[block.lead.clone()];
    let mut take = |pattern: &Regex| {
        let found = pattern.captures(lead.as_bytes())?;
        let part = |n| found.get(n).map_or("", |it| &lead[it.range()]);
        let parts = [part(1), part(2)];
        lead = &lead[found[0].len()..];
        Some(parts)
    };
    if let Some([mark, star]) = (!block.is_heading).then(|| take(&BOX)).flatten() {
        entry.tick = Some(match mark {
            "x" | "X" => Tick::Done,
            "" | " " => Tick::Empty,
            _ => Tick::Begun,
        });
        entry.labels.extend((!star.is_empty()).then(|| "optional".into()));
    }
    entry.number = take(&NUMBER).map(|[number, _]| number.trim_end_matches(['.', ')']).into());
    while let Some([tag, _]) = take(&TAG) {
        entry.labels.push(if tag == "P" { "parallel" } else { tag }.into());
    }
    let mut lines = lead.lines().map(str::trim);
    let mut last = lines.next().unwrap_or_default();
    let mut words = vec![last];
    while last.chars().count() >= WRAPPED_CHARS
        && !last.ends_with(['.', ':', '!', '?'])
        && let Some(next) = lines.next()
    {
        words.push(next);
        last = next;
    }
    entry.words = words.join(" ").replace("**", "");
    let (mut rest, mut from) = (String::new(), block.rest);
    for task in inner.cloned().chain(std::iter::once(block.extent.end..block.extent.end)) {
        rest += text.get(from..task.start).unwrap_or_default();
        from = from.max(task.end);
    }
    let paragraph = Vec::from_iter(lines).join("\n");
    entry.body = tidy(&format!("{paragraph}{}", dedent(&rest)));
    entry
}

fn dedent(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let least = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    text.lines()
        .map(|line| line.get(least..).unwrap_or_default().trim_end().to_owned() + "\n")
        .collect()
}

/// Without the gaps and rules that stood between the tasks.
fn tidy(text: &str) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    lines.dedup_by(|line, before| line.is_empty() && before.is_empty());
    lines.join("\n").trim().trim_end_matches("\n---").trim_start_matches("---").trim().into()
}

/// Kiro does not always indent `2.1` under `2`.
fn nest_by_number(entries: &mut [Entry]) {
    let mut latest = std::collections::HashMap::new();
    for (n, entry) in entries.iter_mut().enumerate() {
        let Some(number) = entry.number.clone().filter(|_| entry.tick.is_some()) else { continue };
        let section = entry.parent;
        if let Some((above, _)) = number.rsplit_once('.') {
            entry.parent = latest.get(&(section, above.to_owned())).copied().or(section);
        }
        latest.insert((section, number), n);
    }
}
