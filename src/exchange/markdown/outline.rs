//! The headings and list items of a document that stand for tasks.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::blocks::{Block, Document, Shape};
use super::lead::{Lead, Tick};
use super::{Warn, pattern};

/// A heading under which a plan says what comes first.
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\bdependenc(?:y|ies)\b|\b(?:execution|implementation|task) order\b|critical path")
});
/// It has a group if the status is done.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)^[-* ]*status\**:[* ]*(?:((?:✅ ?)?(?:done|completed?|implemented)[*. ]*(?:✅|\([^)\n]*\))?)|(?:not |in.progress|todo|pending|blocked|wip).*)$",
    )
});
static STRAY_BOX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[\s>]*(?:[-*+]|•|\d+[.)])?\s*\[[ xX]\]([^(:]|$)|^\s*\|(?:.*\|)?\s*(?:\[[ xX]\]|✅|⬜)\s*\|",
    )
});

#[derive(Debug, Default)]
pub struct Entry {
    pub line: usize,
    /// The position of its parent, which comes earlier.
    pub parent: Option<usize>,
    pub lead: Lead,
    pub body: String,
    /// Whether a line of its own text calls it done, or unfinished.
    pub status: Option<bool>,
    pub is_heading: bool,
    /// Its number in an ordered list.
    pub ordinal: Option<String>,
}

impl Entry {
    /// Unlike a heading, which many plans may share.
    pub fn is_work(&self) -> bool {
        !self.is_heading || self.is_called_task()
    }
}

impl std::ops::Deref for Entry {
    type Target = Lead;

    fn deref(&self) -> &Lead {
        &self.lead
    }
}

/// A line of the document, and what it stands under.
#[derive(Clone, Debug, Default)]
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    /// The entry whose own text it is.
    pub owner: Option<usize>,
    /// That entry, or else the nearest above it.
    pub within: Option<usize>,
    pub is_code: bool,
    /// Whether it is under a heading such as "Dependencies".
    pub is_on_order: bool,
}

pub struct Outline<'a> {
    pub entries: Vec<Entry>,
    pub lines: Vec<Line<'a>>,
}

/// `text` has only LF for line ends.
pub fn read<'a>(text: &'a str, warn: Warn) -> Outline<'a> {
    let document = Document::read(text);
    let blocks = &document.blocks;
    let leads = Vec::from_iter(blocks.iter().map(|it| Lead::read(&text[it.lead.clone()])));
    let mut is_on_order = vec![false; blocks.len()];
    for (n, block) in blocks.iter().enumerate() {
        let says_so = || !leads[n].is_called_task() && ORDER.is_match(leads[n].words.as_bytes());
        is_on_order[n] = block.parent.is_some_and(|it| is_on_order[it])
            || (block.shape == Shape::Heading && says_so());
    }
    let mut is_task = choose_tasks(blocks, &leads, &is_on_order);
    let mut inner = vec![Vec::new(); blocks.len()];
    for (n, block) in blocks.iter().enumerate().rev() {
        if let Some(parent) = block.parent.filter(|_| is_task[n]) {
            is_task[parent] = true;
            inner[parent].push(block.extent.clone());
        }
    }
    let mut lines = document.lines(text);
    let (mut entries, mut places) = (Vec::<Entry>::new(), Vec::<Line>::new());
    for (n, (block, lead)) in blocks.iter().zip(leads).enumerate() {
        let above = block.parent.map(|it| places[it].clone()).unwrap_or_default();
        let line = document.line_of(block.lead.start);
        let mut place = Line { is_on_order: is_on_order[n] && !is_task[n], ..above.clone() };
        if is_task[n] && !lead.title().is_empty() {
            (place.owner, place.within) = (Some(entries.len()), Some(entries.len()));
            let body = body(text, block, &lead, inner[n].iter().rev());
            let (is_heading, ordinal) = (block.shape == Shape::Heading, block.ordinal(text));
            let (parent, status) = (above.within, status_in(&body));
            entries.push(Entry { line, parent, lead, body, status, is_heading, ordinal });
        } else if block.shape == Shape::Heading {
            // A task's own subsection, such as its dependencies, still speaks of it.
            let is_tasks = |it: &usize| entries[*it].is_called_task();
            place.owner = above.owner.filter(is_tasks);
            if above.within.is_none() && block.parent.is_none() && !is_task[n] && !is_on_order[n] {
                warn(line, format!("the section {:?} has no task, and is left out", lead.title()));
            }
        }
        let [first, last] = [block.extent.start, block.extent.end.saturating_sub(1)];
        for line in
            lines.get_mut(document.line_of(first) - 1..document.line_of(last)).into_iter().flatten()
        {
            (line.owner, line.within) = (place.owner, place.within);
            line.is_on_order = place.is_on_order;
        }
        places.push(place);
    }
    nest_by_number(&mut entries);
    follow_status(&mut entries, warn);
    warn_of_strays(&entries, &lines, warn);
    Outline { entries, lines }
}

/// Which blocks are tasks in their own right. Whatever holds one is a task too.
fn choose_tasks(blocks: &[Block], leads: &[Lead], is_on_order: &[bool]) -> Vec<bool> {
    let all = || blocks.iter().zip(leads);
    let is_boxed =
        |(block, lead): (&Block, &Lead)| block.shape != Shape::Paragraph && lead.box_at.is_some();
    let is_named =
        |(block, lead): (&Block, &Lead)| block.shape == Shape::Heading && lead.is_called_task();
    let checklists = BTreeSet::from_iter(all().filter(|&it| is_boxed(it)).map(|it| it.0.parent));
    let has_others = !checklists.is_empty() || all().any(is_named);
    let has_paragraphs = blocks.iter().any(|it| it.shape == Shape::Paragraph);
    let mut seen = BTreeSet::new();
    let is_task = |(n, it @ (block, lead)): (usize, (&Block, &Lead))| {
        let is_new = lead.number.as_ref().is_none_or(|number| seen.insert(number.clone()));
        match block.shape {
            _ if is_boxed(it) => true,
            _ if is_on_order[n] => false,
            Shape::Heading => is_named(it),
            Shape::Paragraph => !has_others,
            // Beside boxes, a plain item is prose, unless it is marked or numbered as they are.
            Shape::Item if has_others || has_paragraphs => {
                let is_listed = block.parent.is_none_or(|it| blocks[it].shape == Shape::Heading);
                is_listed
                    && is_new
                    && checklists.contains(&block.parent)
                    && (lead.tick.is_some() || lead.is_called_task())
            }
            Shape::Item => true,
        }
    };
    all().enumerate().map(is_task).collect()
}

fn body<'a>(
    text: &str,
    block: &Block,
    lead: &Lead,
    inner: impl Iterator<Item = &'a std::ops::Range<usize>>,
) -> String {
    let (mut rest, mut from) = (String::new(), block.rest);
    for task in inner.cloned().chain(std::iter::once(block.extent.end..block.extent.end)) {
        rest += text.get(from..task.start).unwrap_or_default();
        from = from.max(task.end);
    }
    tidy(&format!("{}{}", lead.rest, dedent(&rest)))
}

fn status_in(body: &str) -> Option<bool> {
    let own_text = body.split("\n#").next().unwrap_or_default();
    STATUS.captures(own_text.as_bytes()).map(|it| it.get(1).is_some())
}

/// A line such as "Status: done" ticks an entry with no box, and so does such a tick above it.
fn follow_status(entries: &mut [Entry], warn: Warn) {
    for n in 0..entries.len() {
        let above = entries[n].parent.filter(|&it| entries[it].box_at.is_none());
        let is_done = above.is_some_and(|it| entries[it].tick == Some(Tick::Done))
            || entries[n].status == Some(true);
        entries[n].lead.tick = entries[n].tick.or(is_done.then_some(Tick::Done));
    }
    for n in (0..entries.len()).rev() {
        let is_open = entries[n].tick != Some(Tick::Done);
        if let Some(above) = entries[n].parent.map(|it| &mut entries[it].lead)
            && (is_open, above.tick, above.box_at) == (true, Some(Tick::Done), None)
        {
            above.tick = None;
            above.doubt = Some("it is called done, but a box below it has no tick".into());
        }
    }
    for entry in entries {
        entry.doubt.iter().for_each(|doubt| warn(entry.line, format!("{doubt}, so it is open")));
    }
}

/// One warning for each run of lines.
fn warn_of_strays(entries: &[Entry], lines: &[Line], warn: Warn) {
    let starts = BTreeSet::from_iter(entries.iter().map(|it| it.line));
    let numbers = BTreeSet::from_iter(entries.iter().filter_map(|it| it.number.as_deref()));
    let is_stray = |line: &Line| {
        let words = line.text.trim_start_matches([' ', '\t', '-', '*', '|', '#']);
        let words =
            words.strip_prefix('[').and_then(|it| it.split_once("] ")).map_or(words, |it| it.1);
        let is_unknown = |number: String| !numbers.contains(&*number);
        let has_number =
            || words.starts_with('T') && Lead::read(words).number.is_some_and(is_unknown);
        !line.is_code
            && !starts.contains(&line.number)
            && (STRAY_BOX.is_match(line.text.as_bytes()) || (!line.is_on_order && has_number()))
    };
    let strays = Vec::from_iter(lines.iter().filter(|it| is_stray(it)).map(|it| it.number));
    for run in strays.chunk_by(|a, b| a + 1 == *b) {
        warn(run[0], "this looks like a task, and is none; write it as `- [ ] TITLE`".into());
    }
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
    let mut latest = HashMap::new();
    for (n, entry) in entries.iter_mut().enumerate() {
        let Some(number) =
            entry.number.clone().filter(|_| entry.box_at.is_some() && !entry.is_heading)
        else {
            continue;
        };
        let section = entry.parent;
        if let Some((above, _)) = number.rsplit_once('.') {
            entry.parent = latest.get(&(section, above.to_owned())).copied().or(section);
        }
        latest.insert((section, number), n);
    }
}
