//! Which entries a number or some words mean.

use std::collections::{HashMap, HashSet};

use super::super::outline::Entry;
use super::words::{Name, Reference, Token, reference, tokens};

/// They say nothing of which entry is meant.
const FILLER: [&str; 26] = [
    "cannot",
    "do",
    "don't",
    "not",
    "all",
    "any",
    "are",
    "be",
    "being",
    "can",
    "complete",
    "completed",
    "completes",
    "completion",
    "desired",
    "done",
    "finished",
    "is",
    "must",
    "of",
    "phase",
    "phases",
    "start",
    "task",
    "tasks",
    "the",
];
/// A heading is known by this many of its first words at most.
const MOST_WORDS: usize = 6;

pub struct Names<'a> {
    entries: &'a [Entry],
    own: Vec<Option<Name>>,
    /// These lists are in the order of the file.
    by_name: HashMap<Name, Vec<usize>>,
    by_words: HashMap<Vec<String>, Vec<usize>>,
    stories: Vec<usize>,
    labels: HashSet<String>,
    /// The position after each entry's last descendant.
    ends: Vec<usize>,
}

/// Why a reference means nothing.
pub enum Miss {
    Unknown,
    Several,
}

impl<'a> Names<'a> {
    pub fn of(entries: &'a [Entry]) -> Self {
        let mut names = Self {
            entries,
            own: Vec::new(),
            by_name: HashMap::new(),
            by_words: HashMap::new(),
            stories: Vec::new(),
            labels: HashSet::new(),
            ends: Vec::from_iter(1..=entries.len()),
        };
        entries.iter().enumerate().for_each(|(n, entry)| names.add(n, entry));
        for (n, entry) in entries.iter().enumerate().rev() {
            entry
                .parent
                .into_iter()
                .for_each(|it| names.ends[it] = names.ends[it].max(names.ends[n]));
        }
        names
    }

    fn add(&mut self, n: usize, entry: &Entry) {
        let title = entry.title();
        let title = title.trim_start_matches(|c: char| !c.is_alphanumeric());
        let named =
            reference(title, &|_| true).filter(|(it, _)| !it.is_bare || entry.number.is_some());
        let (own, length) = named.map_or((None, 0), |(it, length)| (Some(it.first), length));
        let ordinal = entry.ordinal.clone().map(|number| Name { label: "#".into(), number });
        let words = tokens(&title[length..], &|_| false);
        let story = words.iter().filter(|_| entry.is_heading).find_map(|it| match it {
            Token::Reference(it) if it.first.label == "story" => Some(it.first.clone()),
            _ => None,
        });
        // "Tests for User Story 1" is only a part of that story.
        let is_above = |name: &Name| {
            let mut named = self.by_name.get(name).into_iter().flatten().rev().take(1);
            named.any(|&it| self.lineage(n).any(|above| above == it))
        };
        let story = story.filter(|it| !is_above(it));
        self.stories.extend(story.iter().chain(&own).find(|it| it.label == "story").map(|_| n));
        self.labels.extend(own.iter().map(|it| it.label.clone()));
        for name in own.iter().cloned().chain(story).chain(ordinal) {
            self.by_name.entry(name).or_default().push(n);
        }
        self.own.push(own);
        let words = telling(words.split(|it| *it == Token::Open).next().unwrap_or_default());
        let lengths = if entry.is_heading {
            1..=words.len().min(MOST_WORDS)
        } else {
            words.len()..=words.len()
        };
        lengths.for_each(|length| self.by_words.entry(words[..length].into()).or_default().push(n));
    }

    pub fn tokens(&self, line: &str) -> Vec<Token> {
        tokens(line, &|word| self.labels.contains(word))
    }

    pub fn lineage(&self, n: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(n), |&at| self.entries[at].parent)
    }

    pub fn has_children(&self, n: usize) -> bool {
        self.ends[n] > n + 1
    }

    pub fn has_within(&self, outer: usize, n: usize) -> bool {
        (outer..self.ends[outer]).contains(&n)
    }

    /// Sections reuse numbers, so the one that is nearest to the entry `from` is meant.
    fn one(&self, name: &Name, from: Option<usize>) -> Result<usize, Miss> {
        // "Phase 2" may be the heading "2. Walls", "task 2" the second item of a list, and "3.3" a phase.
        let last = if name.number.contains('.') { "phase" } else { "#" };
        let labels = [&name.label[..], "", last].map(String::from);
        let mut lists = labels
            .into_iter()
            .filter_map(|label| self.by_name.get(&Name { label, number: name.number.clone() }));
        let all = lists.next().ok_or(Miss::Unknown)?;
        let around =
            from.into_iter().flat_map(|it| self.lineage(it)).map(|it| it + 1..self.ends[it]);
        for range in around.chain(std::iter::once(0..self.entries.len())) {
            let [start, end] =
                [range.start, range.end].map(|at| all.partition_point(|&it| it < at));
            let is_section = !["", "step"].contains(&&*name.label);
            let mut fitting =
                all[start..end].iter().filter(|&&it| self.entries[it].is_heading == is_section);
            match (&all[start..end], fitting.next(), fitting.next()) {
                ([], ..) => {}
                ([only], ..) | (_, Some(only), None) => return Ok(*only),
                _ => return Err(Miss::Several),
            }
        }
        Err(Miss::Unknown)
    }

    pub fn find(&self, it: &Reference, from: Option<usize>) -> Result<Vec<usize>, Miss> {
        let first = self.one(&it.first, from)?;
        let (last, end) = match it.last.clone() {
            None => return Ok(vec![first]),
            Some(number) if number.is_empty() => (None, self.entries.len()),
            Some(number) => {
                let last = self.one(&Name { number, ..it.first.clone() }, Some(first))?;
                (Some(last), Some(last).filter(|&it| it >= first).ok_or(Miss::Unknown)?)
            }
        };
        let sort =
            |n: usize| (self.own[n].as_ref().map(|it| &it.label), self.entries[n].is_heading);
        // What holds the end of the range has more in it than the range does.
        let is_in =
            |&n: &usize| sort(n) == sort(first) && last.is_none_or(|it| !self.has_within(n, it));
        Ok((first..end).filter(is_in).chain(last).collect())
    }

    /// What words with no number mean, as "Setup completion" or "all previous phases" after `subject`.
    pub fn find_words(&self, tokens: &[Token], subject: Option<usize>) -> Vec<usize> {
        let words = telling(tokens);
        match Vec::from_iter(words.iter().map(String::as_str))[..] {
            [] => Vec::new(),
            ["user", "stories"] => self.stories.clone(),
            ["previous" | "prior" | "earlier" | "preceding" | "above"]
                if tokens.contains(&Token::Word("all".into())) =>
            {
                let lineage = Vec::from_iter(subject.into_iter().flat_map(|it| self.lineage(it)));
                let is_beside =
                    |n: usize| self.entries[n].parent.is_none_or(|it| lineage.contains(&it));
                (0..subject.unwrap_or(0))
                    .filter(|&n| is_beside(n) && !lineage.contains(&n))
                    .collect()
            }
            _ => {
                self.by_words.get(&words).filter(|all| all.len() == 1).cloned().unwrap_or_default()
            }
        }
    }
}

/// The words that are no filler.
pub fn telling(tokens: &[Token]) -> Vec<String> {
    let word = |token: &Token| match token {
        Token::Word(word) if !FILLER.contains(&word.as_str()) => Some(word.clone()),
        _ => None,
    };
    tokens.iter().filter_map(word).collect()
}
