//! Spec deltas and reachability.

use git_workit::{Deltas, Op, Reach, SpecOp};

use super::count;
use crate::cli::page::{BAD, BRANCH, DIM, GOOD, Overflow, Page, Span, WARN, plain, span};

pub fn op(op: Op) -> Span {
    match op {
        Op::Added => span(GOOD, op),
        Op::Deleted => span(BAD, op),
        _ => span(WARN, op),
    }
}

/// Whether a change is committed, dirty and diverged, in words.
pub fn flags(change: &SpecOp) -> String {
    let flags =
        [(change.committed, "committed"), (change.dirty, "dirty"), (change.diverged, "diverged")];
    flags.iter().filter(|(is_set, _)| *is_set).map(|(_, word)| *word).collect::<Vec<_>>().join(", ")
}

pub fn spec_rows(ops: &[SpecOp]) -> Vec<Vec<Span>> {
    let row = |change: &SpecOp| {
        let from = change.from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
        let style = if change.diverged { WARN } else { DIM };
        vec![
            op(change.op),
            plain(&change.node),
            span(style, flags(change)),
            span(DIM, format!("{from}{}", change.path)),
        ]
    };
    ops.iter().map(row).collect()
}

pub fn deltas(page: &mut Page, deltas: &Deltas) {
    let (changed, unchanged): (Vec<_>, Vec<_>) =
        deltas.worktrees.iter().partition(|row| row.error.is_some() || !row.ops.is_empty());
    for row in changed {
        page.gap();
        page.line([
            span(BRANCH.bold(), row.name()),
            span(DIM, row.path.as_ref().map(|path| format!("  {path}")).unwrap_or_default()),
        ]);
        page.table(
            "  ",
            row.error.iter().map(|error| vec![span(BAD, error)]).collect(),
            Overflow::Wrap,
        );
        page.table("  ", spec_rows(&row.ops), Overflow::Wrap);
    }
    if let Some(first) = unchanged.first() {
        page.gap();
        let rows =
            count(unchanged.len(), if first.path.is_some() { "worktree" } else { "revision" });
        page.line([span(DIM, format!("{rows} with no spec changes against {}", deltas.main_name))]);
    }
}

pub fn reach(page: &mut Page, answers: &[Reach]) {
    let row = |answer: &Reach| {
        let verdict = match answer.reachable {
            Some(true) => span(GOOD, "yes"),
            Some(false) => span(BAD, "no"),
            None => span(WARN, "unknown"),
        };
        let reason =
            answer.reason.as_ref().map(|reason| format!("  ({reason})")).unwrap_or_default();
        vec![verdict, plain(format!("{} → {}{reason}", answer.ancestor, answer.descendant))]
    };
    page.table("", answers.iter().map(row).collect(), Overflow::Wrap);
}
