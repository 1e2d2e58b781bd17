//! What a line says of order: "T3 depends on T1 and T2", "T1 → T2", "Blocked by: Task 1".

use super::super::outline::Line;
use super::Statement;
use super::names::{Miss, Names, telling};
use super::words::{Force, Negated, Reference, Relation, Token};

const NOTHING: [&str; 5] = ["none", "nothing", "no", "n", "na"];
/// After one of these, a clause names what is not needed.
const ASIDES: [&str; 8] =
    ["but", "except", "excluding", "independent", "not", "parallel", "so", "unlike"];

pub struct Reader<'a> {
    pub names: &'a Names<'a>,
    pub line: &'a Line<'a>,
    /// Whether the line is its owner's first, and so begins with that one's own name.
    pub is_lead: bool,
    pub statements: Vec<Statement>,
    pub doubts: Vec<String>,
}

/// What one side of a relation names.
#[derive(Default)]
struct Side {
    entries: Vec<usize>,
    misses: Vec<String>,
    /// Whether it begins with a name that can be nothing else.
    is_direct: bool,
    /// Whether some part of it is words that name nothing.
    is_vague: bool,
}

impl Reader<'_> {
    pub fn read(&mut self, tokens: &[Token]) {
        let mut tokens = tokens.to_vec();
        inherit_labels(&mut tokens);
        let topic =
            tokens.split(|it| *it == Token::Colon).next().filter(|it| it.len() < tokens.len());
        let topic = topic.filter(|it| !it.iter().any(|it| matches!(it, Token::Relation(_))));
        let (mut subject, mut start) = (self.side(topic.unwrap_or_default()).entries, 0);
        for (at, token) in tokens.iter().enumerate() {
            let Token::Relation(relation) = *token else { continue };
            let (before, after) =
                (clause_before(&tokens[start.min(at)..at]), clause_after(&tokens[at + 1..]));
            let is_remark = is_in_brackets(&tokens[..at]);
            let own = self.subject(before, before.len() == at, relation, &subject);
            // In "T1 → must finish before T2", the arrow only leads to the words that say it.
            let next = tokens.get(at + 1 + after.len());
            let is_idle = matches!(next, Some(Token::Relation(it)) if it.force != Force::Arrow)
                && relation.force != Force::Plain
                && !after.iter().any(|it| matches!(it, Token::Reference(_)));
            if let Some(relation) = as_meant(relation, before, after).filter(|_| !is_idle) {
                self.relate(&own, relation, after, is_remark);
                if next.is_some_and(|it| is_one_of(it, &["except", "excluding"])) {
                    self.doubts.push("an exception is stated here that is not understood".into());
                }
            }
            // An arrow goes on from what the last one led to.
            let is_chain = matches!(next, Some(Token::Relation(it)) if it.force == Force::Arrow);
            start = at + 1 + if is_chain { 0 } else { after.len() };
            if !is_remark {
                subject = own.entries;
            }
        }
    }

    /// Who the relation is said of. `earlier` is that of the clause before, or the line's topic.
    fn subject(
        &self,
        before: &[Token],
        is_first: bool,
        relation: Relation,
        earlier: &[usize],
    ) -> Side {
        let named = self.side(before);
        let is_silent =
            telling(before).is_empty() && named.entries.is_empty() && named.misses.is_empty();
        let of = |entries: &[usize]| Side { entries: entries.into(), ..Side::default() };
        match self.line.owner {
            _ if relation.force == Force::Arrow && !self.is_lead => named,
            _ if relation.force == Force::Arrow => Side::default(),
            // "Note that T7 is blocked by T1" speaks of another task.
            Some(_) if !is_first && !named.entries.is_empty() && ends_with_name(before) => named,
            Some(owner) if self.is_lead => of(&[owner]),
            Some(_) if named.is_direct => named,
            // A heading's text speaks of many tasks.
            Some(owner) if is_silent || !self.names.has_children(owner) => of(&[owner]),
            Some(_) => Side::default(),
            None if named.entries.is_empty() && named.misses.is_empty() => of(earlier),
            None => named,
        }
    }

    fn relate(&mut self, subject: &Side, relation: Relation, after: &[Token], is_remark: bool) {
        let Line { owner, is_on_order, .. } = *self.line;
        let is_plain = relation.force == Force::Plain;
        let object =
            self.side_with(after, subject.entries.first().copied(), is_plain || is_on_order);
        let is_meant = match relation.force {
            Force::Plain => owner.is_some() || is_on_order || subject.is_direct,
            _ if is_on_order && !is_remark => true,
            Force::Loose => object.is_direct && (owner.is_some() || subject.is_direct),
            Force::Arrow => object.is_direct && subject.is_direct,
        };
        let names_any = |side: &Side| !side.entries.is_empty() || !side.misses.is_empty();
        let is_empty = telling(after).is_empty() && !names_any(&object);
        if !is_meant || is_empty || !(is_plain || names_any(subject) || names_any(&object)) {
            return;
        }
        self.doubts.extend(subject.misses.iter().chain(&object.misses).cloned());
        if !names_any(subject) || !names_any(&object) || (is_plain && object.is_vague) {
            self.doubts.push("an order is stated here that is not understood".into());
        }
        let (mut waiters, mut needs) = (subject.entries.clone(), object.entries);
        if !relation.subject_waits {
            std::mem::swap(&mut waiters, &mut needs);
        }
        self.statements.push(Statement {
            line: self.line.number,
            waiters,
            needs,
            force: relation.force,
        });
    }

    fn side(&self, tokens: &[Token]) -> Side {
        self.side_with(tokens, None, self.line.is_on_order)
    }

    fn side_with(&self, tokens: &[Token], subject: Option<usize>, takes_bare: bool) -> Side {
        let first = tokens.iter().find(|it| **it != Token::Colon);
        let is_direct = matches!(first, Some(Token::Reference(it)) if !it.is_bare || it.first.number.contains('.'));
        let mut side = Side { is_direct, ..Side::default() };
        for part in parts(tokens) {
            let (outside, inside) = split_brackets(part);
            let mut found = references(&outside, takes_bare);
            if found.is_empty() && !inside.iter().any(is_aside) {
                found = references(&inside, false);
            }
            if found.is_empty() {
                let named = self.names.find_words(&outside, subject);
                side.is_vague |= named.is_empty() && !telling(&outside).is_empty();
                side.entries.extend(named);
            }
            self.look_up(&found, &mut side);
        }
        side
    }

    /// In "step 2 of Phase 1", the section only says where to look.
    fn look_up(&self, found: &[&Reference], side: &mut Side) {
        let from = self.line.within;
        if let [a, b] = *found {
            for (outer, inner) in [(a, b), (b, a)] {
                if let Ok(&[outer]) = self.names.find(outer, from).as_deref()
                    && let Ok(all) = self.names.find(inner, Some(outer))
                    && all.iter().all(|&it| it != outer && self.names.has_within(outer, it))
                {
                    return side.entries.extend(all);
                }
            }
        }
        for it in found {
            match self.names.find(it, from) {
                Ok(all) => side.entries.extend(all),
                Err(Miss::Unknown) => {
                    side.misses.push(format!("it names {}, which is not in the file", it.text))
                }
                Err(Miss::Several) => {
                    side.misses.push(format!("it names {}, which could be any of several", it.text))
                }
            }
        }
    }
}

/// In "Phases 1, 2 and 4" and "Phases 1 → 2", each number is a phase's.
fn inherit_labels(tokens: &mut [Token]) {
    let (mut label, mut depth) = (None, 0usize);
    for token in tokens {
        match token {
            Token::Open => depth += 1,
            Token::Close => depth = depth.saturating_sub(1),
            Token::Reference(it) if !it.is_bare => label = Some((it.first.label.clone(), depth)),
            Token::Reference(it) => {
                if let Some((label, _)) = label.clone().filter(|(_, at)| *at == depth) {
                    (it.first.label, it.is_bare) = (label, false);
                }
            }
            Token::Joint | Token::Relation(Relation { force: Force::Arrow, .. }) => {}
            _ => label = label.filter(|(_, at)| *at < depth),
        }
    }
}

fn is_one_of(token: &Token, words: &[&str]) -> bool {
    matches!(token, Token::Word(word) if words.contains(&word.as_str()))
}

fn is_aside(token: &Token) -> bool {
    is_one_of(token, &ASIDES)
}

fn ends_with_name(clause: &[Token]) -> bool {
    let last = clause.iter().rfind(|it| !is_one_of(it, &["is", "are", "must", "be"]));
    matches!(last, Some(Token::Reference(it)) if !it.is_bare)
}

/// Each token, with how many brackets are open around it. One that closes what was open before is -1.
fn depths(tokens: &[Token]) -> impl Iterator<Item = (i32, &Token)> {
    tokens.iter().scan(0, |depth, token| {
        *depth += i32::from(*token == Token::Open) - i32::from(*token == Token::Close);
        Some((*depth, token))
    })
}

fn is_in_brackets(before: &[Token]) -> bool {
    depths(before).last().is_some_and(|(depth, _)| depth > 0)
}

/// Back to the start of the sentence, the last colon or the bracket that is open.
fn clause_before(tokens: &[Token]) -> &[Token] {
    let tokens = tokens.strip_suffix(&[Token::Colon]).unwrap_or(tokens);
    let mut depth = 0;
    let start = tokens.iter().rposition(|token| {
        depth += i32::from(*token == Token::Close) - i32::from(*token == Token::Open);
        depth < 0
            || (depth == 0 && matches!(token, Token::Stop | Token::Colon | Token::Relation(_)))
    });
    let clause = &tokens[start.map_or(0, |at| at + 1)..];
    clause.strip_prefix(&[Token::Joint]).unwrap_or(clause)
}

/// Up to the end of the sentence or of the bracket, or to where another clause begins.
fn clause_after(tokens: &[Token]) -> &[Token] {
    let ends = |(n, (depth, token)): &(usize, (i32, &Token))| match token {
        Token::Stop | Token::Relation(_) => *depth == 0,
        Token::Colon => *depth == 0 && *n > 0,
        _ => *depth < 0 || (*depth == 0 && is_aside(token)),
    };
    let end = depths(tokens).enumerate().find(ends).map_or(tokens.len(), |(n, _)| n);
    let clause = &tokens[..end];
    let joint = depths(clause).enumerate().filter(|(_, it)| *it == (0, &Token::Joint)).last();
    match (tokens.get(end), joint.map(|(n, _)| n)) {
        (Some(Token::Relation(Relation { force: Force::Arrow, .. })), _) => clause,
        // "T2 depends on T1, T3 depends on T2", or "Dependencies: T1, Risks: none".
        (Some(Token::Relation(_) | Token::Colon), Some(joint)) => &clause[..joint],
        _ => clause,
    }
}

/// What the words around a relation leave of it.
fn as_meant(relation: Relation, before: &[Token], after: &[Token]) -> Option<Relation> {
    let is_no = |token: &Token| {
        is_one_of(token, &["not", "no", "never", "cannot", "without"])
            || matches!(token, Token::Word(word) if word.ends_with("n't"))
    };
    // "Do not start T2 before T1" has a name among them.
    let is_near = |it: &&Token| match it {
        Token::Reference(_) => relation.negated != Negated::Void,
        _ => matches!(it, Token::Word(_)),
    };
    let near = || before.iter().rev().take(4).take_while(is_near);
    let has = |words: &[&str]| near().any(|it| is_one_of(it, words));
    let first = after.iter().find(|it| **it != Token::Colon);
    let is_likeness = before
        .last()
        .is_some_and(|it| is_one_of(it, &["modelled", "modeled", "named", "patterned"]));
    if is_likeness || first.is_some_and(|it| is_one_of(it, &NOTHING)) {
        return None;
    }
    match (
        relation.negated,
        near().take(if relation.negated == Negated::Void { 3 } else { 4 }).any(is_no),
    ) {
        (Negated::Reversed, true) if has(&["no", "without", "have", "necessarily"]) => None,
        (Negated::Reversed, true) => Some(Relation { subject_waits: true, ..relation }),
        (Negated::Reversed, false) if has(&["can", "may", "could"]) => None,
        (Negated::Meant, false) if has(&["blocked", "wait", "waits", "deferred"]) => Some(relation),
        (Negated::Void, true) | (Negated::Meant, false) => None,
        _ => Some(relation),
    }
}

/// The items of a list.
fn parts(tokens: &[Token]) -> Vec<&[Token]> {
    let mut depths = depths(tokens).map(|(depth, _)| depth);
    tokens.split(|token| depths.next() == Some(0) && *token == Token::Joint).collect()
}

/// What stands outside brackets, and what stands in them and is no clause of its own.
fn split_brackets(tokens: &[Token]) -> (Vec<Token>, Vec<Token>) {
    let (outside, inside): (Vec<_>, Vec<_>) = depths(tokens).partition(|(depth, _)| *depth == 0);
    let inside = inside.into_iter().take_while(|(_, it)| !matches!(it, Token::Relation(_)));
    (outside.into_iter().map(|it| it.1.clone()).collect(), inside.map(|it| it.1.clone()).collect())
}

/// A bare number counts only if it has a dot or stands alone, unlike that of "3 services".
fn references(tokens: &[Token], takes_bare: bool) -> Vec<&Reference> {
    let first = tokens.iter().position(|it| *it != Token::Colon);
    let counts = |at, it: &Reference| {
        let has_dot = it.first.number.contains('.');
        !it.is_bare
            || (Some(at) == first && (has_dot || (takes_bare && telling(tokens).is_empty())))
    };
    let all = tokens.iter().enumerate().filter_map(|(at, token)| match token {
        Token::Reference(it) if counts(at, it) => Some(it),
        _ => None,
    });
    all.collect()
}
