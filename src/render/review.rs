//! Spec deltas, drift and reachability.

use git_workit::{Deltas, Drift, DriftCommit, LineRange, Op, Reach, SpecOp};

use super::page::{BAD, BOLD, BRANCH, DIM, GOOD, ID, Overflow, Page, Span, WARN, plain, span};
use super::{count, some_of};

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

pub fn drift(page: &mut Page, drift: &Drift) {
    const MOST_COMMITS: usize = 10;
    let lines = |range: &LineRange| match range.lines {
        0 | 1 => range.start.to_string(),
        lines => format!("{}-{}", range.start, range.start + lines - 1),
    };
    let commit = |change: &DriftCommit| {
        let files = change.files.iter().map(|file| {
            let ranges = some_of(&file.ranges.iter().map(lines).collect::<Vec<_>>(), 3);
            format!("{}:{ranges}", file.path).trim_end_matches(':').to_owned()
        });
        vec![
            span(ID, change.commit.short()),
            plain(&change.subject),
            span(DIM, some_of(&files.collect::<Vec<_>>(), 3)),
        ]
    };
    let (drifted, current): (Vec<_>, Vec<_>) =
        drift.specs.iter().partition(|spec| spec.needs_attention());
    for spec in &drifted {
        page.gap();
        page.line([
            span(BOLD, &spec.node),
            span(WARN, format!("  {} since the spec", count(spec.commits, "commit"))),
            span(DIM, format!("  {}", spec.path)),
        ]);
        spec.error.iter().for_each(|error| page.line([span(BAD, format!("  {error}"))]));
        spec.unmatched
            .iter()
            .for_each(|claim| page.line([span(BAD, format!("  {claim} matches no file"))]));
        spec.whole_file.iter().for_each(|claim| {
            page.line([span(DIM, format!("  {claim} counts for its whole file"))])
        });
        page.table(
            "  ",
            spec.changes.iter().take(MOST_COMMITS).map(commit).collect(),
            Overflow::Clip,
        );
        if spec.commits > MOST_COMMITS {
            page.line([span(
                DIM,
                format!("  and {} more; `--json` has all", spec.commits - MOST_COMMITS),
            )]);
        }
    }
    page.gap();
    let up_to_date = format!("{} up to date.", count(current.len(), "spec"));
    let summary = match drifted.iter().find(|spec| spec.commits > 0) {
        _ if drift.specs.is_empty() => {
            "No spec at HEAD claims code under `code:` in its front matter.".into()
        }
        Some(spec) => {
            let trailer = shell_words::quote(&format!("Spec-OK: {}", spec.node)).into_owned();
            let confirm =
                format!("git commit --allow-empty -m 'Confirm the spec' --trailer {trailer}");
            format!("{up_to_date} Update the others, or confirm one that still holds:\n  {confirm}")
        }
        None => up_to_date,
    };
    page.paragraph(DIM, summary);
    let whole: Vec<_> = current.iter().flat_map(|spec| &spec.whole_file).collect();
    if !whole.is_empty() {
        page.paragraph(DIM, format!("Counted for their whole files: {}", some_of(&whole, 5)));
    }
    if drift.shallow {
        let warning = "This clone is shallow, so the counts can be too low";
        page.paragraph(WARN, format!("{warning}; `git fetch --unshallow` completes it."));
    }
}
