//! What `land` and `prune` did.

use std::collections::BTreeSet;

use git_workit::{LandReport, Obstacle, PruneReport, RestackReport, SetAside, TaskId};

use super::page::{BRANCH, DIM, GOOD, ID, Overflow, Page, WARN, plain, span};
use super::{count, some_of, some_tasks};

/// How many of a failed check's last lines are shown. Its finding has more.
const OUTPUT_LINES: usize = 8;

pub fn landing(page: &mut Page, report: &LandReport, dry_run: bool) {
    let task = |task: Option<TaskId>| {
        span(DIM, task.map(|it| format!("task {}", it.short())).unwrap_or_default())
    };
    let landed = report.landed.iter().map(|it| {
        let commit = it.commit.as_ref().map(|commit| commit.short()).unwrap_or_default();
        vec![
            span(BRANCH, &it.branch),
            span(ID, commit),
            task(it.task),
            span(DIM, format!("on {}", it.onto)),
        ]
    });
    page.section(
        if dry_run { "Would be tested, and land" } else { "Landed" },
        landed.collect(),
        Overflow::Wrap,
    );
    quoted(&report.output).into_iter().for_each(|line| page.line([span(DIM, line)]));
    let queued = report.queued.iter().map(|it| vec![span(BRANCH, &it.branch), span(DIM, &it.url)]);
    page.section("In the host's merge queue", queued.collect(), Overflow::Wrap);
    let already = report.already_landed.iter().map(|branch| vec![span(BRANCH, branch)]);
    page.section("On main already", already.collect(), Overflow::Wrap);

    let (mut refused, mut last) = (Vec::new(), None);
    for branch in &report.refused {
        let mut name = branch.branch.as_str();
        for git_workit::Advice { obstacle, hint, .. } in &branch.advice {
            refused.push(vec![span(BRANCH, std::mem::take(&mut name)), span(WARN, obstacle)]);
            if last.replace((obstacle, hint)) != Some((obstacle, hint)) {
                let more = output(obstacle).into_iter().chain([hint.clone()]);
                refused.extend(more.map(|line| vec![plain(""), span(DIM, line)]));
            }
        }
    }
    page.section(if dry_run { "Would be refused" } else { "Refused" }, refused, Overflow::Wrap);
    page.gap();
    let (main, runs) = (report.main.short(), count(report.runs, "run"));
    match (&report.landed[..], &report.refused[..]) {
        ([], []) if report.already_landed.is_empty() && report.queued.is_empty() => {
            page.paragraph(DIM, format!("Nothing is submitted. Main is at {main}."));
        }
        _ if dry_run => page.paragraph(DIM, "No check was run, and nothing was changed."),
        ([], _) => page.paragraph(DIM, format!("Main is at {main}, after {runs} of checks.")),
        _ => page.paragraph(GOOD, format!("Main is at {main}, after {runs} of checks.")),
    }
    if report.unpushed {
        let moved = Vec::from_iter(BTreeSet::from_iter(report.landed.iter().map(|it| &it.onto)));
        let moved = some_of(&moved, 3);
        page.paragraph(
            WARN,
            format!("Only this clone has that. Push {moved}, or next time use `land --push`."),
        );
    }
}

fn output(obstacle: &Obstacle) -> Vec<String> {
    let mut lines = quoted(obstacle.output());
    let shown = if matches!(obstacle, Obstacle::Failed(_)) { OUTPUT_LINES } else { lines.len() };
    lines.split_off(lines.len().saturating_sub(shown))
}

fn quoted(output: &str) -> Vec<String> {
    let text = anstream::adapter::strip_str(output).to_string();
    text.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("| {line}")).collect()
}

pub fn restacking(page: &mut Page, report: &RestackReport, is_whole: bool) {
    let moved = report.restacked.iter().map(|it| {
        vec![
            span(BRANCH, &it.branch),
            plain(format!("onto {}", it.onto.short())),
            span(DIM, format!("was {}", it.was.short())),
        ]
    });
    page.section("Restacked", moved.collect(), Overflow::Wrap);
    page.gap();
    for name in report.restacked.iter().flat_map(|it| &it.saved) {
        page.line([plain(format!(
            "Commits that their own task no longer has are left out, and kept on {name}."
        ))]);
    }
    if !report.restacked.is_empty() {
        page.paragraph(
            DIM,
            "Run `git workit check` and `git workit submit` there once the work is finished.",
        );
    } else if is_whole {
        page.paragraph(DIM, "Nothing had to move.");
    }
}

pub fn pruning(page: &mut Page, report: &PruneReport, dry_run: bool) {
    if !report.closed.is_empty() {
        let verb = if dry_run { "Would close" } else { "Closed" };
        page.line([plain(format!(
            "{verb} what has reached main: {}",
            some_tasks(&report.closed, 10)
        ))]);
    }
    let removed = report.removed.iter().map(|it| {
        let worktree = it.worktree.as_ref().map(ToString::to_string).unwrap_or_default();
        vec![
            span(BRANCH, &it.branch),
            span(DIM, format!("was {}", it.head.short())),
            plain(worktree),
        ]
    });
    page.section(
        if dry_run { "Would remove" } else { "Removed" },
        removed.collect(),
        Overflow::Wrap,
    );
    let mut ignored = Vec::new();
    for (name, files) in
        report.removed.iter().filter_map(|it| Some((&it.branch, it.ignored.as_ref()?)))
    {
        let fates = [
            (&files.saved, DIM, format!("saved for {} days in {}", SetAside::DAYS, files.folder)),
            (&files.too_large, WARN, "too large to save whole".into()),
        ];
        for (paths, style, fate) in fates.into_iter().filter(|it| !it.0.is_empty()) {
            ignored.push(vec![
                span(BRANCH, name),
                span(style, format!("{}: {fate}", some_of(paths, 3))),
            ]);
        }
    }
    page.section(
        if dry_run { "Ignored files would be" } else { "Ignored files" },
        ignored,
        Overflow::Wrap,
    );
    let kept =
        report.kept.iter().map(|it| vec![span(BRANCH, &it.branch.branch), span(WARN, &it.message)]);
    page.section("Landed, and kept", kept.collect(), Overflow::Wrap);
    if report.closed.is_empty() && report.removed.is_empty() && report.kept.is_empty() {
        page.paragraph(DIM, "No local branch has landed.");
    }
}

pub fn reverting(page: &mut Page, report: &git_workit::RevertReport) {
    let id = report.reverted.id.short();
    let Some(task) = &report.task else {
        return page.paragraph(GOOD, format!("Main has lost that work already. Task {id} has the reason as a finding, and is {}.", report.reverted.status));
    };
    let pushed = report.pushed.as_ref().map(|it| format!("Pushed to {it}, and submitted"));
    super::task::confirm(page, pushed.as_deref().unwrap_or("Submitted"), task);
    let push = if report.pushed.is_some() { " --push" } else { "" };
    let land = format!("git workit land {}{push}", task.id.short());
    page.paragraph(
        DIM,
        format!("Main is as it was until `{land}`, which also opens task {id} again."),
    );
}
