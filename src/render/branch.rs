//! Reviews: a table of all rows, or the detail of one.

use std::collections::{BTreeMap, BTreeSet};

use git_workit::text::headline;
use git_workit::{BranchReview, Overlap, Review, ReviewState, Timestamp};

use super::page::{BAD, BRANCH, DIM, GOOD, Overflow, PLAIN, Page, Span, WARN, plain, span};
use super::review::{op, specs};
use super::task::{Depth, TaskView};
use super::{count, in_words, some_of};

/// Where a row stands, in a word or two.
pub fn state(review: &Review, row: &BranchReview) -> Span {
    let style = match row.state {
        ReviewState::Ready if row.is_main() => return span(WARN, "not pushed"),
        ReviewState::Error | ReviewState::Conflict => BAD,
        ReviewState::Landed | ReviewState::NoChanges => DIM,
        ReviewState::Dirty => PLAIN,
        _ if review.would_land(row) => GOOD,
        _ => WARN,
    };
    span(style, in_words(row.state))
}

/// What there is to know of a row beside its obstacles.
pub fn remarks(review: &Review, row: &BranchReview) -> Vec<String> {
    let notices = row.notices.iter().map(ToString::to_string);
    prospects(review, row).into_iter().chain(notices).collect()
}

/// How it stands towards main and the other rows.
pub fn prospects(review: &Review, row: &BranchReview) -> Vec<String> {
    let mut remarks = Vec::new();
    let other = Some(&row.onto)
        .filter(|onto| !format!("/{}", review.main_name).ends_with(&format!("/{onto}")));
    let is_ready = row.state == ReviewState::Ready && !row.is_main();
    if is_ready && !row.checks.is_empty() && !row.merge_checked {
        remarks.push(format!("ready, not yet tested with {}", other.unwrap_or(&review.main_name)));
    }
    remarks.extend(other.map(|onto| format!("lands on {onto}")));
    remarks.extend((is_ready && !row.submitted).then(|| "not submitted".into()));
    remarks.extend(row.stacked_on.as_ref().map(|base| format!("stacked on {base}")));
    for other in row.overlaps.iter().filter(|other| !other.conflicts.is_empty()) {
        let is_first = |name: &String| review.order().contains(name);
        let is_passed_over = is_ready && !is_first(&row.name()) && is_first(&other.name());
        let sequel = if is_passed_over { ", which lands first" } else { "" };
        remarks.push(format!(
            "conflicts in {} with {}{sequel}",
            some_of(&other.conflicts, 3),
            other.name()
        ));
    }
    remarks
}

/// The landing order, in a line.
pub fn order(review: &Review) -> String {
    match review.order() {
        [] => "No branch can land.".into(),
        names => {
            let marked = names.iter().map(|name| {
                let mut rows = review.rows().filter(|row| row.name() == *name);
                match (rows.clone().any(|it| it.submitted), rows.any(|it| review.would_land(it))) {
                    (true, true) => name.clone(),
                    (true, false) => format!("{name} (in doubt)"),
                    (false, _) => format!("{name} (not submitted)"),
                }
            });
            format!("Can land, in this order: {}", Vec::from_iter(marked).join(", "))
        }
    }
}

/// Its name, or its path if another row has the same name.
pub fn distinct_name(review: &Review, row: &BranchReview) -> String {
    let has_namesake =
        review.rows().any(|other| other.row != row.row && other.name() == row.name());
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
    row.obstacles.iter().map(ToString::to_string).collect()
}

/// Each spec that two rows both change, with the requirements that they both touch.
pub fn shared_specs(overlap: &Overlap) -> impl Iterator<Item = String> {
    overlap.specs.iter().map(|node| {
        let its = overlap.requirements.iter().filter(|it| it.spec == *node);
        match &Vec::from_iter(its.map(|it| format!("“{}”", headline(&it.name, 60))))[..] {
            [] => format!("spec {node}"),
            names => format!("spec {node} ({})", some_of(names, 3)),
        }
    })
}

/// Each set of rows that touches the same things, with those things: specs first, then files.
pub fn overlaps(review: &Review) -> Vec<(String, Vec<String>)> {
    let mut rows_of: BTreeMap<(bool, String), BTreeSet<_>> = BTreeMap::new();
    for row in review.rows() {
        for overlap in &row.overlaps {
            let is_spec = |path: &&git_workit::GitPath| {
                row.ops.iter().any(|op| op.path == **path || op.from.as_ref() == Some(*path))
            };
            let files = overlap
                .files
                .iter()
                .filter(|path| !is_spec(path))
                .map(|path| (true, path.to_string()));
            for thing in shared_specs(overlap).map(|spec| (false, spec)).chain(files) {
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

/// The first few lines about each row, under its name.
fn by_row(review: &Review, lines: impl Fn(&BranchReview) -> Vec<String>) -> Vec<Vec<Span>> {
    const MOST: usize = 4;
    let mut table = Vec::new();
    for row in review.rows() {
        let mut lines = lines(row);
        if lines.len() > MOST {
            let more = lines.split_off(MOST - 1).len();
            lines.push(format!("and {more} more"));
        }
        let names =
            [distinct_name(review, row)].into_iter().chain(std::iter::repeat(String::new()));
        table.extend(names.zip(lines).map(|(name, line)| vec![span(BRANCH, name), plain(line)]));
    }
    table
}

pub fn table(page: &mut Page, review: &Review) {
    let summary = |row: &BranchReview| {
        let title = row.task.as_ref().map(|task| headline(&task.title, 80)).unwrap_or_default();
        let specs = if row.ops.is_empty() { String::new() } else { count(row.ops.len(), "spec") };
        vec![
            span(BRANCH, distinct_name(review, row)),
            state(review, row),
            span(DIM, distance(row)),
            span(DIM, size(row)),
            span(DIM, specs),
            plain(title),
        ]
    };
    page.table("", review.rows().map(summary).collect(), Overflow::Clip);
    page.gap();
    page.paragraph(if review.order().is_empty() { DIM } else { GOOD }, order(review));
    page.section("In the way", by_row(review, problems), Overflow::Wrap);
    page.section("Notes", by_row(review, |row| remarks(review, row)), Overflow::Wrap);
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
        state(review, row),
        span(DIM, format!("  {} against {}  {}", distance(row), review.main_name, size(row))),
    ]);
    let mut hints = BTreeSet::new();
    for git_workit::Advice { obstacle, hint, .. } in &row.advice {
        let hint = Some(hint).filter(|&hint| hints.insert(hint));
        page.table("  ", vec![vec![span(WARN, obstacle)]], Overflow::Wrap);
        page.table("    ", Vec::from_iter(hint.map(|hint| vec![span(DIM, hint)])), Overflow::Wrap);
    }
    let remarks = remarks(review, row).into_iter().map(|remark| vec![plain(remark)]);
    page.table("  ", remarks.collect(), Overflow::Wrap);
    if let Some(task) = &row.task {
        page.gap();
        TaskView { task, related, now, depth: Depth::Status }.render(page);
    }
    specs(page, Some("Specs"), &row.ops);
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
        let things = shared_specs(other).chain(other.files.iter().map(ToString::to_string));
        vec![span(BRANCH, name.unwrap_or_default()), plain(some_of(&Vec::from_iter(things), 5))]
    });
    page.section("Overlaps", overlaps.collect(), Overflow::Wrap);
    page.section(
        "Uncommitted",
        row.uncommitted.iter().map(|path| vec![plain(path)]).collect(),
        Overflow::Wrap,
    );
}
