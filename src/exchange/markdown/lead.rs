//! The first line of an item or a heading: its box, its number, its tags and its words.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::bytes::Regex;

use super::pattern;

/// A first line this long that ends no sentence has been wrapped.
const WRAPPED_CHARS: usize = 60;
const CHECK: &str = "(?:✅|✔|✓|☑|√)(?:\u{fe0f})?";
/// Any other word in brackets is a tag.
const WORD: &str =
    "(?i:done|todo|wip|in[ -]progress|pending|blocked|skip(?:ped)?|deferred|cancell?ed|n/a)";
/// One character, of any length in UTF-8.
const CHARACTER: &str = r"(?:[!-O&&[^0-9]]|[Q-Z^-~]|[\xC2-\xF4][\x80-\xBF]+)(?:\xEF\xB8\x8F)?";

/// Kiro marks work in progress with `-`, and an optional task with a `*` after the box.
static BOX: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^\[ ?({CHARACTER}|{WORD}|) ?\](\\?\*)?(?:\s+|$)")));
static LAST_BOX: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"\s\[({CHECK}|[ xX]|(?i:done))\]$")));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[*_`]*(T\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)+[a-z]?|\d+[.)])[*_`.:]*(\s+|$)")
});
/// As spec-kit writes them: `[P]` for a task that can run in parallel, and its user story.
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[(P|US\d+)\]\s*"));
static DONE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{CHECK}|[xX]|(?i:done))$")));
static FIRST_SIGN: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^(?:({CHECK}|DONE:)|☐|⬜)\s*")));
static LAST_SIGN: LazyLock<Regex> = LazyLock::new(|| {
    let word = "(?i:done|completed?)";
    pattern(&format!(
        r"\s+(?:(?:-|–|—)\s+)?(?:{CHECK}(?:\s*\(?{word}\)?)?|[*_]?\({word}(?: [\d-]+)?\)[*_]?|DONE|COMPLETED?)$"
    ))
});
static TASK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?i:task|step|unit)[ -]#?\d"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tick {
    Empty,
    Begun,
    Done,
}

/// Where on its line a box stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoxAt {
    Start,
    End,
}

#[derive(Clone, Debug, Default)]
pub struct Lead {
    /// Such as `T012` or `2.1`.
    pub number: Option<String>,
    /// Less the marks, the number and the tags.
    pub words: String,
    pub labels: Vec<String>,
    /// By a box, or by another sign.
    pub tick: Option<Tick>,
    pub box_at: Option<BoxAt>,
    /// What looks like a tick, and is not taken for one.
    pub doubt: Option<String>,
    /// The lines of its paragraph that are no part of the words.
    pub rest: String,
}

impl Lead {
    pub fn read(paragraph: &str) -> Self {
        let (mut lead, text) = (Self::default(), without_bold(paragraph));
        let mut lines = text.lines().map(str::trim);
        let mut first = lines.next().unwrap_or_default();
        lead.take_box(&mut first);
        let sign = lead.tick.is_none().then(|| take(&FIRST_SIGN, &mut first)).flatten();
        let is_struck = first.starts_with("~~") && first[2..].contains("~~");
        first = first.strip_prefix("~~").filter(|_| is_struck).unwrap_or(first);
        lead.number =
            take(&NUMBER, &mut first).map(|[it, _]| it.trim_end_matches(['.', ')']).into());
        lead.take_tags(&mut first);
        if lead.number.is_some() {
            lead.take_box(&mut first);
            lead.take_tags(&mut first);
        }
        let (mut words, mut last) = (vec![first], first);
        while last.chars().count() >= WRAPPED_CHARS
            && !last.ends_with(['.', ':', '!', '?'])
            && let Some(next) = lines.next()
        {
            words.push(next);
            last = next;
        }
        (lead.words, lead.rest) = (words.join(" "), Vec::from_iter(lines).join("\n"));
        if is_struck {
            lead.words = lead.words.replacen("~~", "", 1);
        }
        lead.take_last_mark(is_struck);
        lead.tick =
            lead.tick.or(sign.map(|[it, _]| if it.is_empty() { Tick::Empty } else { Tick::Done }));
        lead
    }

    pub fn title(&self) -> String {
        let number = self.number.iter().map(String::as_str);
        Vec::from_iter(number.chain([self.words.as_str()])).join(" ").trim().into()
    }

    /// Whether it calls itself a task, as `T012` and `Task 3` do.
    pub fn is_called_task(&self) -> bool {
        self.number.as_ref().is_some_and(|it| it.starts_with('T'))
            || TASK.is_match(self.words.as_bytes())
    }

    fn take_box(&mut self, text: &mut &str) {
        let Some([mark, star]) = self.box_at.is_none().then(|| take(&BOX, text)).flatten() else {
            return;
        };
        self.box_at = Some(BoxAt::Start);
        self.labels.extend((!star.is_empty()).then(|| "optional".into()));
        self.tick = Some(match mark {
            "" => Tick::Empty,
            "-" | "~" | "/" => Tick::Begun,
            _ if DONE.is_match(mark.as_bytes()) => Tick::Done,
            _ => {
                self.doubt = Some(format!("the mark [{mark}] is not understood"));
                Tick::Empty
            }
        });
    }

    fn take_tags(&mut self, text: &mut &str) {
        while let Some([tag, _]) = take(&TAG, text) {
            self.labels.push(if tag == "P" { "parallel" } else { tag }.into());
        }
    }

    /// A box at the start has the say.
    fn take_last_mark(&mut self, is_struck: bool) {
        let words = self.words.as_bytes();
        let boxed = LAST_BOX.captures(words).map(|it| (it[0].len(), &it[1] != b" "));
        let mark = boxed.or(LAST_SIGN.find(words).map(|it| (it.len(), true)));
        let says_done = mark.map_or(is_struck, |(_, is_done)| is_done);
        match self.tick {
            None if mark.is_some() || is_struck => {
                self.tick = Some(if says_done { Tick::Done } else { Tick::Empty });
                self.box_at = boxed.and(Some(BoxAt::End));
                self.words.truncate(self.words.len() - mark.map_or(0, |(length, _)| length));
            }
            Some(Tick::Empty | Tick::Begun) if says_done => {
                self.doubt = Some("it is struck out or called done, but its box has no tick".into())
            }
            _ => {}
        }
    }
}

/// Moves past a match at the start, and gives its first two groups.
fn take<'a>(pattern: &Regex, text: &mut &'a str) -> Option<[&'a str; 2]> {
    let (whole, found) = (*text, pattern.captures(text.as_bytes())?);
    *text = &whole[found[0].len()..];
    Some([1, 2].map(|n| found.get(n).map_or("", |it| &whole[it.range()])))
}

/// The stars in code, in `src/**/*.rs` and in `2**8` stay.
fn without_bold(text: &str) -> String {
    if !text.contains("**") {
        return text.into();
    }
    let is_apart = |c: Option<char>| c.is_none_or(|c| !c.is_ascii_alphanumeric() && c != '/');
    let mut marks = Vec::new();
    for (event, range) in Parser::new(text).into_offset_iter() {
        if event == Event::Start(Tag::Strong)
            && text[range.clone()].starts_with("**")
            && is_apart(text[..range.start].chars().next_back())
        {
            marks.extend([range.start, range.end - 2]);
        }
    }
    marks.sort_unstable();
    let starts = [0].into_iter().chain(marks.iter().map(|at| at + 2));
    starts
        .zip(marks.iter().copied().chain([text.len()]))
        .filter_map(|(a, b)| text.get(a..b))
        .collect()
}
