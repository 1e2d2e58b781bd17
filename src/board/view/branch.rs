//! The page of one branch.

use std::collections::{BTreeSet, HashMap};

use git_workit::{
    BranchChanges, BranchCommit, BranchReview, ChangeScope, CheckResult, FileChange, Hold, Notice,
    Obstacle, Overlap, Review, Shortfall, Stage, Task,
};
use maud::{Markup, html};

use super::standing::pull_request;
use super::task::list;
use super::{Site, advice, badge, diff, escape, words};
use crate::board::acts::Act;
use crate::board::address::scope_word;
use crate::board::lists;
use crate::render::branch::{distance, prospects, shared_specs, size};
use crate::render::{count, some_of};

/// What there is to know that is not in its way.
pub fn remarks(site: &Site, row: &BranchReview) -> Vec<Markup> {
    let prospects = site.review().into_iter().flat_map(|review| prospects(review, row));
    let notices = row.notices.iter().map(|notice| match *notice {
        Notice::Needs { task, need, .. } if row.task.as_ref().is_some_and(|it| it.id == task) => {
            site.hold(&site.holds, Hold::Need(need), |_| false)
        }
        _ => words(&notice.to_string()),
    });
    prospects.map(|it| words(&it)).chain(notices).collect()
}

/// What is in its way, and the remarks.
pub fn obstacles(site: &Site, row: &BranchReview) -> Markup {
    let finding = |obstacle: &Obstacle| match obstacle {
        Obstacle::Finding { id, .. } | Obstacle::Disputed { id, .. } => row
            .task
            .iter()
            .find_map(|task| Some((task.id, task.findings.iter().find(|it| it.id == *id)?))),
        _ => None,
    };
    html! {
        @if !row.advice.is_empty() { ul.obstacles aria-label="In the way" { @for it in &row.advice { li {
            p { (words(&it.message)) @if let Some((task, finding)) = finding(&it.obstacle) { " " (site.resolve(task, finding)) } }
            p.quiet { (advice(&it.hint)) }
        } } } }
        @for remark in remarks(site, row) { p.quiet { (remark) } }
    }
}

fn landed(task: &Task) -> Markup {
    html! { @if let Some(it) = task.landed.as_ref().filter(|_| task.stage == Some(Stage::Landed)) {
        p.notice.good { strong { "Landed in " code { (it.commit.short()) } "." } }
    } }
}

fn its_task(site: &Site, task: &Task) -> Markup {
    html! { p.parent { "Task: " (site.task(task)) " " (site.state(task)) " " (pull_request(task)) } }
}

/// For a branch that has no row any more.
pub fn gone(site: &Site, name: &str, task: &Task) -> Markup {
    html! { article {
        h2.title { (words(name)) }
        (its_task(site, task))
        (landed(task))
        p.quiet { "The branch has no worktree here, and does not wait to land." }
    } }
}

/// The script leaves the change as it is once this differs, so that no unread line counts as reviewed.
fn pin(row: &BranchReview, scope: ChangeScope) -> Option<&str> {
    row.head.as_ref().filter(|_| scope != ChangeScope::Disk).map(|it| it.as_str())
}

pub fn page(
    site: &Site,
    review: &Review,
    row: &BranchReview,
    scope: ChangeScope,
    changes: &Result<BranchChanges, String>,
) -> Markup {
    let mut overlaps = Vec::from_iter(&row.overlaps);
    overlaps.sort_by_key(|it| it.conflicts.is_empty());
    let approvals = row.task.iter().flat_map(|it| &it.approvals).filter(|it| !it.revoked).rev();
    let pin = pin(row, scope).filter(|_| site.is_served());
    html! { article {
        h2.title { (words(&site.row_name(row))) }
        div.facts {
            (badge(site.verdict(row)))
            span { (distance(row)) " against " (escape(&review.main_name)) }
            span { (size(row)) }
            @if let Some(path) = row.path.as_ref().filter(|_| site.is_served()) { code { (words(&path.to_string())) } }
        }
        @if let Some(task) = &row.task { (its_task(site, task)) (landed(task)) }
        div.standing { (obstacles(site, row)) }
        (list(site, "Checks", row.checks.iter().map(|it| check(site, it))))
        (list(site, "Approvals", approvals.map(|it| html! { li.line {
            span { (escape(&it.actor.to_string())) " approved " code { (it.change.head.short()) } }
            @if row.head.as_ref() != Some(&it.change.head) { span.quiet { "which is an earlier commit" } }
            (site.time(it.at))
        } })))
        @if !overlaps.is_empty() { div.overlaps {
            h3 { "Overlaps " span.count { (overlaps.len()) } }
            div.panel { (site.rows(lists::OVERLAPS, overlaps, |it| overlap(site, it))) }
        } }
        div.change data-pin=[pin] { @match changes {
            Ok(changes) => { (commits(site, changes)) (choices(site, row, scope, changes)) (files(site, row, scope, changes)) }
            Err(why) => p.bad { (escape(why)) },
        } }
    } }
}

fn check(site: &Site, check: &CheckResult) -> Markup {
    html! { li.line {
        @match check.shortfall {
            None => { span.badge.good { "passed" } strong { (escape(&check.name)) } }
            Some(Shortfall::Failed) => { span.badge.bad { "failed" } strong { (escape(&check.name)) } }
            Some(why) => { span.badge.warn { "does not count" } span { strong { (escape(&check.name)) } " " (advice(&why.to_string())) } }
        }
        @if let Some(address) = check.task.and_then(|task| site.task_address(task)) { a href=(address) { "Command and output" } }
    } }
}

fn overlap(site: &Site, other: &Overlap) -> Markup {
    let things =
        Vec::from_iter(shared_specs(other).chain(other.files.iter().map(ToString::to_string)));
    html! { li {
        (site.branch(site.rows[other.row]))
        @if !other.conflicts.is_empty() { div.bad { (site.text(&format!("conflicts in {}", some_of(&other.conflicts, usize::MAX)))) } }
        @if !things.is_empty() { div.quiet { (site.text(&format!("Both change {}", things.join(", ")))) } }
    } }
}

fn commits(site: &Site, BranchChanges { commits, commit_count, .. }: &BranchChanges) -> Markup {
    html! { @if !commits.is_empty() { div.commits {
        h3 { "Commits " span.count { (commit_count) } }
        div.panel {
            ul.rows { @for BranchCommit { commit, subject, author, at, .. } in commits {
                li.line id=[site.id("commit", commit)] { code { (commit.short()) } span { (words(subject)) } span.quiet { (escape(author)) } (site.time(*at)) }
            } }
            (site.rest(lists::COMMITS, commits.len(), *commit_count))
        }
    } } }
}

/// Which change is shown, which others there are, and what can be done about it.
fn choices(site: &Site, row: &BranchReview, scope: ChangeScope, changes: &BranchChanges) -> Markup {
    let Some(head) = &row.head else { return html! {} };
    let is_since = matches!(scope, ChangeScope::SinceReview(_));
    let choice = |it: ChangeScope, is_shown: bool, label: &str| {
        html! {
            a href=(site.request.with("scope", &scope_word(it))) aria-current=[is_shown.then_some("page")] { (label) }
        }
    };
    html! { div.choices {
        @if site.is_served() { div.line.actions {
            nav.tabs aria-label="Which change" {
                (choice(ChangeScope::Commit, scope == ChangeScope::Commit, &format!("Commit {}", head.short())))
                @if let Some(at) = changes.last_review { (choice(ChangeScope::SinceReview(at), is_since, "Since my last review")) }
                @if row.path.is_some() { (choice(ChangeScope::Disk, scope == ChangeScope::Disk, "With uncommitted edits")) }
            }
            @if let Some(task) = &row.task { (site.find(task, pin(row, scope))) }
            @if scope != ChangeScope::Disk { (site.approve(row)) }
        } }
        @match &changes.since {
            Some(since) => p.quiet {
                "Since " code { (since.head.short()) } ", which you reviewed " (site.time(since.at)) ", leaving out any rebase."
                @if !since.conflicts.is_empty() { " The rebase had conflicts in " (words(&some_of(&since.conflicts, 3))) "; this shows how they were resolved." }
                @if changes.files.is_empty() { " Nothing has changed." }
            },
            None if is_since => p.warn { "It cannot be compared with what you last saw, so this is the whole change." },
            None => {}
        }
        @if scope != ChangeScope::Disk && !row.uncommitted.is_empty() {
            p.quiet { "Not shown: " (count(row.uncommitted.len(), "uncommitted file")) " in its worktree." }
        }
        @if site.writer.is_some() && !changes.files.is_empty() { p.quiet {
            @if row.task.is_some() { "Click a line to add a finding, or move to it with the arrow keys and press Enter." }
            @else { "The branch has no task, so it takes no finding and no approval." }
        } }
    } }
}

fn files(site: &Site, row: &BranchReview, scope: ChangeScope, changes: &BranchChanges) -> Markup {
    let nodes: HashMap<_, _> = row.ops.iter().map(|op| (&op.path, &op.node)).collect();
    let counted = row.files.iter().filter(|_| changes.since.is_none());
    let counts: HashMap<_, _> =
        counted.filter_map(|it| Some((&it.path, it.added.zip(it.removed)?))).collect();
    let dirty = BTreeSet::from_iter(row.uncommitted.iter().filter(|_| scope == ChangeScope::Disk));
    let conflicts = BTreeSet::from_iter(row.obstacles.iter().flat_map(|it| match it {
        Obstacle::Conflict { files, .. } => &files[..],
        _ => &[],
    }));
    let shown = &changes.files[..changes.files.len().min(site.length(lists::FILES))];
    let (name, task) = (site.row_name(row), row.task.as_ref().filter(|_| site.writer.is_some()));
    let file = |file: &FileChange| {
        let path = file.path.to_string();
        let flags = html! {
            @if let Some(node) = nodes.get(&file.path) { span.badge.quiet { (escape(node)) } " " }
            @if dirty.contains(&file.path) { span.badge.warn { "not committed" } " " }
            @else if let Some((added, removed)) = counts.get(&file.path).filter(|it| **it != (0, 0)) { span.quiet { "+" (added) " −" (removed) } " " }
            @if conflicts.contains(&file.path) { span.badge.bad { "conflicts with main" } }
        };
        let post = task.zip(file.diff.as_ref()).map(|(task, diff)| {
            let (commit, version) = (pin(row, scope), &diff.version);
            Act::FindAt { commit, name: &name, scope, file: &path, version }.encode(task.id)
        });
        diff::file(
            site,
            file,
            flags,
            &Vec::from_iter(changes.findings.iter().filter(|it| it.file == path)),
            post,
        )
    };
    let (specs, code): (Vec<_>, Vec<_>) = shown.iter().partition(|it| nodes.contains_key(&it.path));
    let paths = BTreeSet::from_iter(shown.iter().map(|it| it.path.to_string()));
    let elsewhere = Vec::from_iter(changes.findings.iter().filter(|it| !paths.contains(&it.file)));
    html! {
        @for (title, files) in [("Specs", specs), ("Files", code)] { @if !files.is_empty() {
            div id=[site.id("all", title)] { h3 { (title) " " span.count { (files.len()) } } @for it in files { (file(it)) } }
        } }
        (site.rest(lists::FILES, shown.len(), changes.files.len()))
        @if !elsewhere.is_empty() { div.elsewhere {
            h3 { "Findings in other files" }
            @for it in elsewhere { details.file.panel open { summary { code { (words(&it.file)) } } (diff::apart(site, it)) } }
        } }
    }
}
