//! The page of one branch.

use std::collections::{BTreeSet, HashMap};

use git_workit::{Advice, BranchChanges, BranchReview, CheckResult, FileChange, Shortfall};
use maud::{Markup, html};

use super::{Site, advice, badge, diff, escape, words};
use crate::render::branch::{distance, remarks, shared_specs, size, state};
use crate::render::some_of;

/// A page lists no more files than this.
const MOST_FILES: usize = 500;

pub fn obstacles(obstacles: &[Advice]) -> Markup {
    html! { ul.rows.obstacles { @for obstacle in obstacles {
        li { p { (words(&obstacle.message)) } p.quiet { (advice(&obstacle.hint)) } }
    } } }
}

pub fn page(site: &Site, row: &BranchReview, changes: &Result<BranchChanges, String>) -> Markup {
    let remarks = site.review().map(|review| remarks(review, row)).unwrap_or_default();
    html! { article {
        h2.title { (words(&site.row_name(row))) }
        div.facts {
            (badge(state(row)))
            @if let Some(review) = site.review() { span { (distance(row)) " against " (escape(&review.main_name)) } }
            span { (size(row)) }
            @if let Some(path) = row.path.as_ref().filter(|_| site.is_served()) { code { (words(&path.to_string())) } }
        }
        @if let Some(task) = &row.task { p.parent { "Task: " (site.task(task)) } }
        @for remark in &remarks { p.quiet { (words(remark)) } }
        @if !row.obstacles.is_empty() { h3 { "In the way" } div.panel { (obstacles(&row.advice)) } }
        @if !row.checks.is_empty() { h3 { "Checks" } ul.panel.rows { @for it in &row.checks { (check(site, it)) } } }
        (overlaps(site, row))
        @match changes {
            Ok(changes) => { (commits(site, row, changes)) (files(site, row, changes)) }
            Err(why) => p.bad { (escape(why)) },
        }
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

fn overlaps(site: &Site, row: &BranchReview) -> Markup {
    const MOST: usize = 20;
    let mut overlaps = Vec::from_iter(&row.overlaps);
    overlaps.sort_by_key(|it| it.conflicts.is_empty());
    html! { @if !overlaps.is_empty() {
        h3 { "Overlaps " span.count { (overlaps.len()) } }
        ul.panel.rows { @for other in overlaps.iter().take(MOST) {
            li {
                div.line {
                    (site.branch(site.rows[other.row]))
                    @if !other.conflicts.is_empty() { span.bad { "conflicts in " (words(&some_of(&other.conflicts, 5))) } }
                }
                @let things = Vec::from_iter(shared_specs(other).chain(other.files.iter().map(ToString::to_string)));
                p.quiet { "Both change " (words(&some_of(&things, 8))) }
            }
        } }
    } }
}

fn commits(site: &Site, row: &BranchReview, changes: &BranchChanges) -> Markup {
    html! { @if !changes.commits.is_empty() {
        h3 { "Commits " span.count { (row.ahead.unwrap_or_default()) } }
        ul.panel.rows { @for it in &changes.commits {
            li.line { code { (it.commit.short()) } span { (words(&it.subject)) } span.quiet { (escape(&it.author)) } (site.time(it.at)) }
        } }
    } }
}

fn files(site: &Site, row: &BranchReview, changes: &BranchChanges) -> Markup {
    let nodes: HashMap<_, _> = row.ops.iter().map(|op| (&op.path, &op.node)).collect();
    let counts: HashMap<_, _> =
        row.files.iter().map(|it| (&it.path, it.added.zip(it.removed))).collect();
    let (dirty, conflicts) =
        (BTreeSet::from_iter(&row.uncommitted), BTreeSet::from_iter(&row.conflicts));
    let shown = &changes.files[..changes.files.len().min(MOST_FILES)];
    let is_in = |file: &FileChange, name: &Option<String>| {
        name.as_deref().map(str::as_bytes) == Some(file.path.as_bytes())
    };
    let file = |file: &FileChange| {
        let flags = html! {
            @if let Some(node) = nodes.get(&file.path) { span.badge.quiet { (escape(node)) } " " }
            @if dirty.contains(&file.path) { span.badge.warn { "not committed" } " " }
            @else if let Some(Some((added, removed))) = counts.get(&file.path) { span.quiet { "+" (added) " −" (removed) } " " }
            @if conflicts.contains(&file.path) { span.badge.bad { "conflicts with main" } }
        };
        diff::file(
            site,
            file,
            flags,
            &Vec::from_iter(changes.findings.iter().filter(|it| is_in(file, &it.finding.file))),
        )
    };
    let (specs, code): (Vec<_>, Vec<_>) = shown.iter().partition(|it| nodes.contains_key(&it.path));
    let elsewhere = changes
        .findings
        .iter()
        .filter(|it| !shown.iter().any(|file| is_in(file, &it.finding.file)));
    html! {
        @for (title, files) in [("Specs", specs), ("Files", code)] { @if !files.is_empty() {
            h3 { (title) " " span.count { (files.len()) } }
            @for it in files { (file(it)) }
        } }
        @if changes.files.len() > shown.len() { p.quiet { "And " (changes.files.len() - shown.len()) " more files." } }
        @for (n, it) in elsewhere.enumerate() {
            @if n == 0 { h3 { "Findings in other files" } }
            details.file.panel open { summary { code { (words(it.finding.file.as_deref().unwrap_or_default())) } } (diff::apart(site, it)) }
        }
    }
}
