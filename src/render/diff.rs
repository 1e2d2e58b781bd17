//! A task's change, with its findings at their lines.

use git_workit::text::{headline, is_control};
use git_workit::{DiffFinding, TaskDiff, Timestamp};

use super::page::{BAD, BOLD, BRANCH, DIM, ID, Overflow, Page, WARN, plain, span};
use super::task::finding_row;
use super::{relative, some_of};

pub fn diff(page: &mut Page, diff: &TaskDiff, now: Timestamp) {
    let lines = Vec::from_iter(diff.patch.split_terminator('\n'));
    let styled = diff.styled.as_ref().map(|it| Vec::from_iter(it.split_terminator('\n')));
    // Another program lays the change out in its own way, which has no place for a finding.
    let is_foreign = styled.as_ref().is_some_and(|it| {
        let first = it.first().map(|line| anstream::adapter::strip_str(line).to_string());
        it.len() != lines.len() || first.as_deref() != lines.first().copied()
    });
    let foreign = styled.as_ref().filter(|_| is_foreign && lines.iter().all(|it| is_harmless(it)));
    let place = |it: &DiffFinding| it.patch_line.filter(|_| foreign.is_none());

    heading(page, diff, now);
    let apart = diff.findings.iter().filter(|it| place(it).is_none());
    let apart = apart.map(|it| finding_row(&it.finding, str::to_owned));
    page.section("Open findings", apart.collect(), Overflow::Wrap);
    let resolved = diff.resolved.iter().map(|it| finding_row(it, str::to_owned));
    page.section("Resolved", resolved.collect(), Overflow::Wrap);
    page.gap();
    if let Some(lines) = foreign {
        return lines.iter().for_each(|line| page.verbatim(line));
    }
    for (at, line) in lines.iter().enumerate() {
        match styled.as_ref().filter(|_| !is_foreign) {
            _ if !is_harmless(line) => page.line([plain(line)]),
            Some(styled) => page.verbatim(styled[at]),
            None => page.verbatim(line),
        }
        for DiffFinding { finding, .. } in diff.findings.iter().filter(|it| place(it) == Some(at)) {
            let label =
                format!("finding {} by {}: {}", finding.id.short(), finding.actor, finding.text);
            label.lines().for_each(|line| page.line([span(BAD.bold(), ">>> "), span(BAD, line)]));
        }
    }
    if lines.is_empty() {
        page.paragraph(
            DIM,
            if diff.since.is_some() { "Nothing has changed." } else { "No changes." },
        );
    }
}

/// A file could hide its own lines from a reviewer with a terminal's codes.
fn is_harmless(line: &str) -> bool {
    !line.strip_suffix('\r').unwrap_or(line).contains(|c| c != '\t' && is_control(c))
}

fn heading(page: &mut Page, diff: &TaskDiff, now: Timestamp) {
    let task = diff.task.map(|it| format!("{} ", it.short())).unwrap_or_default();
    let title = diff.title.as_ref().map(|it| format!("{}  ", headline(it, 72))).unwrap_or_default();
    let stage = if diff.submitted { ", submitted" } else { "" };
    let base = diff.stacked_on.as_ref().map(|it| format!(", on top of {it}")).unwrap_or_default();
    let place = span(DIM, format!(" at {}{stage}{base}", diff.head.short()));
    page.line([span(ID, task), span(BOLD, title), span(BRANCH, &diff.branch), place]);
    if let Some(since) = &diff.since {
        let (commit, when) = (since.head.short(), relative(since.at, now));
        page.paragraph(
            DIM,
            format!("Since {commit}, which you saw {when}, leaving out any rebase."),
        );
        if !since.conflicts.is_empty() {
            let files = some_of(&since.conflicts, 3);
            page.paragraph(
                WARN,
                format!("The rebase had conflicts in {files}; this shows how they were resolved."),
            );
        }
    }
    diff.remarks.iter().for_each(|remark| page.paragraph(WARN, remark));
}
