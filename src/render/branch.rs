//! Reviews: a table of all rows, or the detail of one.

use git_workit::text::headline;
use git_workit::{BranchReview, Merge, Review, ReviewState, Timestamp};

use super::page::{BAD, BRANCH, DIM, GOOD, Overflow, PLAIN, Page, Span, WARN, plain, span};
use super::review::{op, spec_rows};
use super::task::{Depth, TaskView};
use super::{count, in_words, some_of};

/// Where a row stands, in a word or two.
pub fn state(row: &BranchReview) -> Span {
    let style = match row.state() {
        ReviewState::Error | ReviewState::Conflict => BAD,
        ReviewState::Landed | ReviewState::NoChanges => DIM,
        ReviewState::Dirty => PLAIN,
        ReviewState::Ready => GOOD,
        _ => WARN,
    };
    span(style, in_words(row.state()))
}

/// Its name, or its path if another row has the same name.
fn distinct_name(review: &Review, row: &BranchReview) -> String {
    let has_namesake =
        review.worktrees.iter().any(|other| other.row != row.row && other.name() == row.name());
    row.path.as_ref().filter(|_| has_namesake).map_or_else(|| row.name(), ToString::to_string)
}

pub fn distance(row: &BranchReview) -> String {
    row.ahead
        .zip(row.behind)
        .map(|(ahead, behind)| format!("↑{ahead} ↓{behind}"))
        .unwrap_or_default()
}

pub fn size(row: &BranchReview) -> String {
    let lines = |pick: fn(&git_workit::ChangedFile) -> Option<u64>| {
        row.files.iter().filter_map(pick).sum::<u64>()
    };
    let committed = (!row.files.is_empty()).then(|| {
        format!(
            "{} +{} -{}",
            count(row.files.len(), "file"),
            lines(|file| file.added),
            lines(|file| file.removed)
        )
    });
    let dirty = (!row.uncommitted.is_empty()).then(|| format!("{} dirty", row.uncommitted.len()));
    committed.into_iter().chain(dirty).collect::<Vec<_>>().join(", ")
}

/// What keeps a row from landing.
pub fn problems(row: &BranchReview) -> Vec<String> {
    let conflict = (row.merge == Merge::Conflict)
        .then(|| format!("conflicts in {}", some_of(&row.conflicts, 3)));
    row.error
        .iter()
        .cloned()
        .chain(conflict)
        .chain(row.objections().map(ToString::to_string))
        .collect()
}

/// Each set of rows that touches the same things, with those things: specs first, then files.
pub fn overlaps(review: &Review) -> Vec<(String, Vec<String>)> {
    use std::collections::{BTreeMap, BTreeSet};
    let mut rows_of: BTreeMap<(bool, String), BTreeSet<_>> = BTreeMap::new();
    for row in &review.worktrees {
        for overlap in &row.overlaps {
            let is_spec = |path: &&git_workit::GitPath| {
                row.ops.iter().any(|op| op.path == **path || op.from.as_ref() == Some(*path))
            };
            let files = overlap
                .files
                .iter()
                .filter(|path| !is_spec(path))
                .map(|path| (true, path.to_string()));
            for thing in
                overlap.specs.iter().map(|node| (false, format!("spec {node}"))).chain(files)
            {
                rows_of
                    .entry(thing)
                    .or_default()
                    .extend([(row.row, row.name()), (overlap.row, overlap.name())]);
            }
        }
    }
    let mut things_of: BTreeMap<_, Vec<_>> = BTreeMap::new();
    rows_of.into_iter().for_each(|((is_file, thing), rows)| {
        things_of.entry((is_file, rows)).or_default().push(thing)
    });
    things_of
        .into_iter()
        .map(|((_, rows), things)| {
            (some_of(&things, 2), rows.into_iter().map(|(_, name)| name).collect())
        })
        .collect()
}

pub fn table(page: &mut Page, review: &Review) {
    let summary = |row: &BranchReview| {
        let title = row.task.as_ref().map(|task| headline(&task.title, 80)).unwrap_or_default();
        let specs = if row.ops.is_empty() { String::new() } else { count(row.ops.len(), "spec") };
        vec![
            span(BRANCH, distinct_name(review, row)),
            state(row),
            span(DIM, distance(row)),
            span(DIM, size(row)),
            span(DIM, specs),
            plain(title),
        ]
    };
    page.table("", review.worktrees.iter().map(summary).collect(), Overflow::Clip);
    let problems = review
        .worktrees
        .iter()
        .map(|row| (row, problems(row)))
        .filter(|(_, problems)| !problems.is_empty());
    page.section(
        "In the way",
        problems
            .map(|(row, problems)| vec![span(BRANCH, row.name()), plain(problems.join("; "))])
            .collect(),
        Overflow::Wrap,
    );
    let overlaps = overlaps(review);
    let title = if overlaps.len() > 20 {
        format!("Overlaps (20 of {}; `--json` has all)", overlaps.len())
    } else {
        "Overlaps".into()
    };
    page.section(
        &title,
        overlaps
            .iter()
            .take(20)
            .map(|(things, rows)| vec![span(WARN, things), plain(some_of(rows, 8))])
            .collect(),
        Overflow::Wrap,
    );
    page.gap();
    let flag = if review.worktrees.iter().any(|row| row.path.is_some()) { "-w " } else { "" };
    let (name, commit) = (&review.main_name, review.main.short());
    page.paragraph(
        DIM,
        format!("Against {name} ({commit}). `git workit review {flag}BRANCH` has the detail."),
    );
}

pub fn detail(
    page: &mut Page,
    review: &Review,
    row: &BranchReview,
    related: &[git_workit::Summary],
    now: Timestamp,
) {
    page.line([
        span(BRANCH.bold(), row.name()),
        plain("  "),
        state(row),
        span(DIM, format!("  {} against {}  {}", distance(row), review.main_name, size(row))),
    ]);
    page.table(
        "  ",
        problems(row).into_iter().map(|problem| vec![span(WARN, problem)]).collect(),
        Overflow::Wrap,
    );
    if let Some(task) = &row.task {
        page.gap();
        TaskView { task, related, now, depth: Depth::Status }.render(page);
    }
    page.section("Specs", spec_rows(&row.ops), Overflow::Wrap);
    let files = row.files.iter().map(|file| {
        let lines = file
            .added
            .zip(file.removed)
            .map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"));
        let from = file.from.as_ref().map(|from| format!("{from} → ")).unwrap_or_default();
        vec![op(file.status), span(DIM, lines), plain(format!("{from}{}", file.path))]
    });
    page.section("Files", files.collect(), Overflow::Wrap);
    let overlaps = row.overlaps.iter().map(|other| {
        let name = other.branch.clone().or(other.path.as_ref().map(ToString::to_string));
        vec![span(BRANCH, name.unwrap_or_default()), plain(some_of(&other.files, 5))]
    });
    page.section("Overlaps", overlaps.collect(), Overflow::Wrap);
    page.section(
        "Uncommitted",
        row.uncommitted.iter().map(|path| vec![plain(path)]).collect(),
        Overflow::Wrap,
    );
}
