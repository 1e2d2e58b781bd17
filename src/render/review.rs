//! Spec deltas and reachability.

use git_workit::{Delta, Deltas, Hunk, Op, Reach, SpecOp, TextDiff};

use super::count;
use super::page::{BAD, BOLD, BRANCH, DIM, GOOD, Overflow, PLAIN, Page, Span, WARN, plain, span};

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

fn spec_rows(ops: &[SpecOp]) -> Vec<Vec<Span>> {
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

/// Where a hunk is: its line, and the headings that it falls under.
pub fn whereabouts(hunk: &Hunk) -> String {
    let first = hunk.lines.first().and_then(|line| line.new.or(line.old)).unwrap_or_default();
    format!("@@ line {first} @@ {}", hunk.headings.join(" › ")).trim_end().into()
}

fn patch(page: &mut Page, patch: &TextDiff) {
    for hunk in &patch.hunks {
        page.line([plain("    "), span(BRANCH, whereabouts(hunk))]);
        for line in &hunk.lines {
            let style = match line.sign() {
                '+' => GOOD,
                '-' => BAD,
                _ => PLAIN,
            };
            page.line([plain("    "), span(style, format!("{}{}", line.sign(), line.text))]);
        }
    }
    patch.notice.iter().for_each(|notice| page.line([span(WARN, format!("    {notice}"))]));
}

/// A table of the changes, or where they have their text, each with that.
pub fn specs(page: &mut Page, title: Option<&str>, ops: &[SpecOp]) {
    if let Some(title) = title.filter(|_| !ops.is_empty()) {
        page.gap();
        page.line([span(BOLD, title)]);
    }
    for ops in
        ops.split_inclusive(|op| op.patch.as_ref().is_some_and(|it| *it != TextDiff::default()))
    {
        page.table("  ", spec_rows(ops), Overflow::Wrap);
        ops.iter().flat_map(|op| &op.patch).for_each(|it| patch(page, it));
    }
}

fn has_news(row: &Delta) -> bool {
    row.error.is_some() || !row.ops.is_empty()
}

pub fn delta(page: &mut Page, row: &Delta) {
    if has_news(row) {
        page.gap();
        let path = row.path.as_ref().map(|path| format!("  {path}")).unwrap_or_default();
        page.line([span(BRANCH.bold(), row.name()), span(DIM, path)]);
        let error = row.error.iter().map(|error| vec![span(BAD, error)]);
        page.table("  ", error.collect(), Overflow::Wrap);
        specs(page, None, &row.ops);
    }
}

pub fn deltas(page: &mut Page, deltas: &Deltas) {
    deltas.worktrees.iter().for_each(|row| delta(page, row));
    let unchanged: Vec<_> = deltas.worktrees.iter().filter(|row| !has_news(row)).collect();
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
