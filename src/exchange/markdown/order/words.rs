//! A line of a plan, as the words that bear on order.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::super::pattern;

/// What a plan calls a task or a section: a label such as `phase`, which is empty for a task, and a number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub label: String,
    pub number: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub first: Name,
    /// The number that a range ends at. It is empty in "Phase 3+".
    pub last: Option<String>,
    /// Whether it is a number alone, which could be any number.
    pub is_bare: bool,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relation {
    /// Whether what stands before it waits for what stands after it, and not the other way.
    pub subject_waits: bool,
    pub force: Force,
    pub negated: Negated,
}

/// What a "not" before a relation makes of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Negated {
    /// "Does not depend on".
    Void,
    /// "Do not start before".
    Reversed,
    /// "Cannot start until", which says nothing of order without it.
    Meant,
}

/// How surely a word speaks of order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Force {
    /// "Depends on".
    Plain,
    /// "After", "blocks".
    Loose,
    Arrow,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Reference(Reference),
    Relation(Relation),
    /// In lower case.
    Word(String),
    Joint,
    Colon,
    Open,
    Close,
    Stop,
}

const LABELS: [(&str, &[&str]); 4] = [
    ("", &["t", "task", "tasks", "item", "items"]),
    ("phase", &["phase", "phases"]),
    ("story", &["us", "story", "stories"]),
    ("step", &["step", "steps"]),
];
const OTHER_LABELS: [&str; 7] = ["unit", "stage", "section", "part", "milestone", "wave", "group"];
const NUMBER: &str = r"\d+(?:\.\d+)*[a-z]?\b";

static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let groups = [
        r"(?P<plain>\b(?:depends?|dependent|depending)(?: directly| only)?[ -](?:up)?on\b|\bblocked[ -]by\b|\bdepends\b)",
        r"(?P<field>\b(?:dependency|dependencies|deps) *:)",
        r"(?P<earlier>\b(?:before|prior to)\b)|(?P<until>\buntil\b)",
        r"(?P<before>\b(?:blocks?|unblocks?|precedes?|required by|prerequisites? (?:for|of|to))\b)",
        r"(?P<after>\b(?:after|once|requires?|needs?|waits? (?:for|on))\b|\bprerequisites? *:)",
        r"(?P<arrow>(?:-|─)*(?:→|⟶|➔|➜)|(?:-|=|─)+(?:>|►|▶)|⇒)|(?P<back>←|<-+)",
        r"(?P<joint>[,;&+/]|\b(?:and|or|plus)\b)|(?P<colon>:)|(?P<open>[(\[])|(?P<close>[)\]])",
        r"(?P<stop>[.!?](?:\s|$)|\||\s(?:-|–|—)+\s|—|。)",
        r"(?P<word>(?:[a-z0-9]|’|[\xC3-\xE1\xE4-\xEE][\x80-\xBF]+)(?:[a-z0-9']|’|[\xC3-\xE1\xE4-\xEE][\x80-\xBF]+|\.\d)*)",
    ];
    pattern(&format!("(?i){}", groups.join("|")))
});
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let to = r" *(?:-|–|—|\.\.+|…| to | through ) *";
    pattern(&format!(
        r"(?i)^(?:user )?(?:([a-z]+)(-| ?#?))?({NUMBER})(?:{to}(?:([a-z]+)[ -]?)?({NUMBER})|(\+)\))?"
    ))
});
/// Code that is more than one word quotes something else.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"`[^`]*`"));

static STRUCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"~~[^~]+~~"));

/// The one spelling of a label that any plan may use.
fn usual_label(word: &str) -> Option<&'static str> {
    let plain = OTHER_LABELS.into_iter().find(|it| word.strip_suffix('s').unwrap_or(word) == *it);
    LABELS.iter().find(|(_, all)| all.contains(&word)).map(|it| it.0).or(plain)
}

/// The reference that `text` begins with, and its length. `is_label` knows a plan's own prefixes,
/// such as the `AUTH` of `AUTH-01`.
pub fn reference(text: &str, is_label: &dyn Fn(&str) -> bool) -> Option<(Reference, usize)> {
    let found = REFERENCE.captures(text.as_bytes())?;
    let part = |n| found.get(n).map(|it| text[it.range()].to_lowercase());
    let label = |word: String| {
        let is_own = part(2).is_none_or(|gap| gap != " ") && is_label(&word);
        usual_label(&word).map(String::from).or(is_own.then_some(word))
    };
    let number = |text: String| {
        let digits = text.trim_start_matches('0');
        if digits.starts_with(|c: char| c.is_ascii_digit()) {
            digits.into()
        } else {
            format!("0{digits}")
        }
    };
    let first =
        Name { label: part(1).map_or(Some(String::new()), label)?, number: number(part(3)?) };
    let is_range = part(4).is_none_or(|word| label(word).as_ref() == Some(&first.label));
    let last = part(5).filter(|_| is_range).map(number).or(part(6).map(|_| String::new()));
    let end =
        [6, 5, 3].into_iter().filter(|&n| n != 5 || is_range).find_map(|n| found.get(n))?.end();
    Some((Reference { first, last, is_bare: part(1).is_none(), text: text[..end].into() }, end))
}

pub fn tokens(line: &str, is_label: &dyn Fn(&str) -> bool) -> Vec<Token> {
    let unquote = |code: &regex::bytes::Captures| {
        let inside = String::from_utf8_lossy(&code[0]).replace('`', "");
        let is_name =
            reference(&inside, is_label).is_some_and(|(_, length)| length == inside.len());
        if is_name { inside.into_bytes() } else { b"code".to_vec() }
    };
    let line = String::from_utf8_lossy(&QUOTED.replace_all(line.as_bytes(), unquote)).into_owned();
    let line = String::from_utf8_lossy(&STRUCK.replace_all(line.as_bytes(), b"")).into_owned();
    let line = line.replace(['*', '~'], "").replace('_', " ");
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(found) = PIECE.captures_at(line.as_bytes(), at) {
        let (piece, has) =
            (found.get(0).expect("it has matched"), |name| found.name(name).is_some());
        let negated = match () {
            () if has("earlier") => Negated::Reversed,
            () if has("until") => Negated::Meant,
            () => Negated::Void,
        };
        let relation =
            |subject_waits, force| Token::Relation(Relation { subject_waits, force, negated });
        let begins_clause = !matches!(tokens.last(), Some(Token::Word(_)));
        at = piece.end();
        tokens.push(match () {
            () if has("plain") || (has("field") && begins_clause) => relation(true, Force::Plain),
            () if has("after") || has("field") || has("until") => relation(true, Force::Loose),
            () if has("before") || has("earlier") => relation(false, Force::Loose),
            () if has("arrow") || has("back") => relation(has("back"), Force::Arrow),
            () if has("joint") => Token::Joint,
            () if has("colon") => Token::Colon,
            () if has("open") => Token::Open,
            () if has("close") => Token::Close,
            () if has("stop") => Token::Stop,
            () if let Some((found, length)) = reference(&line[piece.start()..], is_label) => {
                at = piece.start() + length;
                Token::Reference(found)
            }
            () => Token::Word(line[piece.range()].to_lowercase().replace('’', "'")),
        });
    }
    tokens
}
