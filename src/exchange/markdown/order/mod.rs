//! The order that a plan states, in a task's own text or in a section on dependencies.

mod clauses;
mod names;
#[cfg(test)]
mod tests;
mod waves;
mod words;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

use self::clauses::Reader;
use self::names::Names;
use self::words::{Force, Token};
use super::lead::Tick;
use super::outline::{Entry, Line, Outline};
use super::{Warn, pattern};
use crate::{Error, Result};

/// Two ranges give a need for each pair, and each need that points ahead takes a walk of the rest.
const MOST_STEPS: usize = 5_000_000;
const MOST_NEEDS: usize = 200_000;
/// A longer line is prose, or data.
const MOST_TOKENS: usize = 2000;

static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\s>]*(?:[-*+]|#+|\d+[.)])\s+"));
/// Most lines have none of this, and are not looked into.
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)dep|block|before|prior|until|once|after|requir|need|wait|prereq|preced|>|<-|→|←|⟶|➔|➜|⇒|►|▶",
    )
});
static GOES_ON: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:[,:]|\b(?:and|on|by|depends))[*_ ]*$"));
static COLUMN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^[\s*]*(?:depends?(?: on)?|dependenc(?:y|ies)|deps|blocked by)[\s*]*$")
});

/// Each of `waiters` needs each of `needs`.
struct Statement {
    line: usize,
    waiters: Vec<usize>,
    needs: Vec<usize>,
    force: Force,
}

/// For each entry, the positions of those that it needs.
pub fn find(Outline { entries, lines }: &Outline, warn: Warn) -> Result<Vec<BTreeSet<usize>>> {
    let (names, mut statements) = (Names::of(entries), Vec::new());
    for run in
        lines.chunk_by(|a, b| a.is_code == b.is_code && !(a.is_code && is_fence(a) && is_fence(b)))
    {
        let code =
            Vec::from_iter(run.iter().filter(|it| it.is_code && !is_fence(it)).map(|it| it.text));
        if code.iter().any(|it| it.contains("\"waves\"")) {
            let (found, listed) = waves::read(&code.join("\n"), run[0].number, &names, warn);
            statements.extend(found);
            warn_of_unlisted(entries, &names, &listed, warn);
        } else if !run[0].is_code || run[0].is_on_order {
            read_lines(run, entries, &names, &mut statements, warn);
        }
    }
    // Where a plan contradicts itself, its plainest words stand.
    statements.sort_by_key(|it| it.force);
    let mut graph = Graph::new(entries, &names);
    statements.iter().try_for_each(|it| graph.add(it, warn))?;
    Ok(graph.needs)
}

fn is_fence(line: &Line) -> bool {
    ["```", "~~~"].iter().any(|it| line.text.trim_start().starts_with(it))
}

fn read_lines(
    run: &[Line],
    entries: &[Entry],
    names: &Names,
    all: &mut Vec<Statement>,
    warn: Warn,
) {
    let (mut column, mut is_drawn, mut taken) = (None, false, 0);
    for (at, line) in run.iter().enumerate() {
        let cells = Vec::from_iter(
            line.text.trim().strip_prefix('|').into_iter().flat_map(|it| it.split('|')),
        );
        column = column.filter(|_| !cells.is_empty());
        let (mut line, is_lead) =
            (line.clone(), line.owner.is_some_and(|it| entries[it].line == line.number));
        let mut tokens = match column {
            None if let Some(found) =
                cells.iter().position(|it| COLUMN.is_match(it.as_bytes())) =>
            {
                column = Some(found);
                if cells.iter().any(|it| it.trim_matches([' ', '*']).eq_ignore_ascii_case("blocks"))
                {
                    warn(line.number, "the column \"Blocks\" is not read".into());
                }
                continue;
            }
            Some(column) => {
                (line.owner, line.is_on_order) = (None, true);
                names.tokens(&format!(
                    "{} depends on {}",
                    cells[0],
                    cells.get(column).unwrap_or(&"")
                ))
            }
            None if at < taken => continue,
            None if line.is_code || HINT.is_match(line.text.as_bytes()) => {
                names.tokens(unbulleted(&line))
            }
            None => continue,
        };
        let has_relation = tokens.iter().any(|it| matches!(it, Token::Relation(_)));
        taken = at + 1;
        // A list of needs may go on in the next line, or be a list of its own.
        let is_list = line.text.trim_end_matches(['*', '_', ' ']).ends_with(':');
        while let Some(next) =
            run.get(taken).filter(|it| it.owner == line.owner && has_relation && !it.is_code)
            && (is_list || GOES_ON.is_match(run[taken - 1].text.as_bytes()))
            && let more = names.tokens(unbulleted(next))
            && (!is_list || matches!(more[..], [Token::Reference(_), ..]))
            && (!is_list || !more.iter().any(|it| matches!(it, Token::Relation(_))))
            && (is_list || !BULLET.is_match(next.text.as_bytes()))
            && !more.is_empty()
        {
            tokens.extend(
                (is_list && taken > at + 1).then_some(Token::Joint).into_iter().chain(more),
            );
            taken += 1;
        }
        tokens.truncate(MOST_TOKENS);
        let mut reader =
            Reader { names, line: &line, is_lead, statements: Vec::new(), doubts: Vec::new() };
        reader.read(&tokens);
        let Reader { statements, doubts, .. } = reader;
        let has_strokes = line.text.contains(['│', '├', '└', '┌', '┐', '┘', '┤', '┬', '↓', '▼']);
        is_drawn |= line.is_code && (has_strokes || !doubts.is_empty());
        // In a drawing, what a line means depends on those around it.
        all.extend(statements.into_iter().filter(|it| !(has_strokes && it.force == Force::Arrow)));
        if !line.is_code && line.owner.is_none_or(|it| entries[it].tick != Some(Tick::Done)) {
            BTreeSet::from_iter(doubts).into_iter().for_each(|doubt| warn(line.number, doubt));
        }
    }
    if is_drawn {
        warn(run[0].number, "the order that is drawn here is not understood".into());
    }
}

fn unbulleted<'a>(line: &Line<'a>) -> &'a str {
    &line.text[BULLET.find(line.text.as_bytes()).map_or(0, |it| it.end())..]
}

/// Kiro leaves its checkpoints out of the waves.
fn warn_of_unlisted(entries: &[Entry], names: &Names, listed: &BTreeSet<usize>, warn: Warn) {
    for (n, entry) in entries.iter().enumerate().filter(|_| !listed.is_empty()) {
        let is_open = !names.has_children(n) && entry.tick != Some(Tick::Done);
        if is_open && !names.lineage(n).any(|it| listed.contains(&it)) {
            warn(entry.line, "it is in no wave, so it waits for none".into());
        }
    }
}

struct Graph<'a> {
    names: &'a Names<'a>,
    needs: Vec<BTreeSet<usize>>,
    children: Vec<Vec<usize>>,
    /// Whether any need comes later in the file than what needs it. Until then there is no circle.
    points_ahead: bool,
    count: usize,
    steps: usize,
}

impl<'a> Graph<'a> {
    fn new(entries: &[Entry], names: &'a Names) -> Self {
        let mut children = vec![Vec::new(); entries.len()];
        for (n, entry) in entries.iter().enumerate() {
            entry.parent.into_iter().for_each(|it| children[it].push(n));
        }
        let needs = vec![BTreeSet::new(); entries.len()];
        Self { names, needs, children, points_ahead: false, count: 0, steps: 0 }
    }

    fn add(
        &mut self,
        Statement { line, waiters, needs, .. }: &Statement,
        warn: Warn,
    ) -> Result<()> {
        self.count += waiters.len().saturating_mul(needs.len());
        let mut has_circle = false;
        for &need in needs {
            if self.count > MOST_NEEDS || self.steps > MOST_STEPS {
                return Err(Error::invalid(
                    format!(
                        "by line {line}, the plan's order is past the limit of {MOST_NEEDS} needs, or too tangled"
                    ),
                    "have one section wait for another, and not each task for each",
                ));
            }
            // A parent waits for its children, so neither can need the other.
            let is_kin = |n| {
                self.names.lineage(n).any(|it| it == need)
                    || self.names.lineage(need).any(|it| it == n)
            };
            let waiters = Vec::from_iter(waiters.iter().copied().filter(|&it| !is_kin(it)));
            self.points_ahead |= waiters.iter().any(|&it| it < need);
            let awaited = if self.points_ahead { self.awaited_by(need) } else { BTreeSet::new() };
            for waiter in waiters {
                if awaited.contains(&waiter) {
                    has_circle = true;
                } else {
                    self.needs[waiter].insert(need);
                }
            }
        }
        if has_circle {
            warn(
                *line,
                "this order would have tasks wait for each other, so some of it is left out".into(),
            );
        }
        Ok(())
    }

    /// The entries whose needs must all be met before `start` can be finished.
    fn awaited_by(&mut self, start: usize) -> BTreeSet<usize> {
        let (mut finished, mut begun, mut next) = (BTreeSet::new(), BTreeSet::new(), vec![start]);
        while let Some(n) = next.pop() {
            self.steps += 1;
            if finished.insert(n) {
                next.extend(&self.children[n]);
                for above in self.names.lineage(n).take_while(|&it| begun.insert(it)) {
                    next.extend(&self.needs[above]);
                }
            }
        }
        begun
    }
}
