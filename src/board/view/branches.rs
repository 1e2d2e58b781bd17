//! All the rows of the review: what can land, what conflicts, and which specs they change.

use std::collections::{BTreeMap, BTreeSet};

use git_workit::{BranchReview, Review, ReviewState};
use maud::{Markup, html};

use super::branch::remarks;
use super::overview::{listed, panel};
use super::standing::pull_request;
use super::{Site, badge, escape, gist, key, words};
use crate::render::branch::{distance, size};
use crate::render::{count, some_of};

/// How many obstacles, and how many remarks, a row shows before its own page is opened.
const SHOWN: usize = 3;

pub fn table(site: &Site) -> Markup {
    let review = match &site.reviewed.review {
        Ok(review) => review,
        Err(why) => return panel("worktrees", html! { "Branches" }, listed([], &escape(why))),
    };
    let mut rows = site.rows.clone();
    rows.sort_by_cached_key(|row| {
        let (name, is_idle) =
            (row.name(), matches!(row.state, ReviewState::Landed | ReviewState::NoChanges));
        (is_idle, review.order().iter().position(|it| *it == name).unwrap_or(usize::MAX))
    });
    let title = html! { "Branches " small { "against " (escape(&review.main_name)) " at " code { (review.main.short()) } } };
    let rows = rows.into_iter().map(|it| row(site, it));
    html! { (order(site, review)) (panel("worktrees", title, listed(rows, "There is no worktree."))) }
}

fn order(site: &Site, review: &Review) -> Markup {
    let rows = site.rows.iter().filter(|row| review.would_land(row));
    let by_name: BTreeMap<_, _> = rows.map(|row| (row.name(), row)).collect();
    panel(
        "landing",
        html! { "Landing order" },
        html! {
            @if review.order().is_empty() { p.none { "No branch can land." } }
            @else if by_name.is_empty() { p.none { "No branch is sure to land." } }
            @else {
                ol.order { @for row in review.order().iter().filter_map(|name| by_name.get(name)) { li { (site.branch(row)) @if !row.submitted { " (not submitted)" } } } }
            }
        },
    )
}

fn row(site: &Site, row: &BranchReview) -> Markup {
    let overlaps = Vec::from_iter(
        row.overlaps.iter().filter(|it| it.conflicts.is_empty()).map(|it| it.name()),
    );
    let mut remarks = remarks(site, row);
    remarks.extend(
        (!overlaps.is_empty()).then(|| words(&format!("overlaps {}", some_of(&overlaps, 4)))),
    );
    let hidden = row.obstacles.len().saturating_sub(SHOWN) + remarks.len().saturating_sub(SHOWN);
    html! { li.worktree id={ "row-" (key(site.row_name(row))) } {
        div.state { (badge(site.verdict(row))) }
        div {
            div.line { (site.branch(row)) @if let Some(task) = &row.task { (pull_request(task)) } span.figures { span { (size(row)) } " " span { (distance(row)) } } }
            @if let Some(task) = &row.task {
                p { (site.task(task)) @if let Some(next) = &task.progress.next { span.quiet { " · next: " (words(&gist(next, 120))) } } }
            }
            @if !row.obstacles.is_empty() {
                ul.obstacles aria-label="In the way" { @for it in row.obstacles.iter().take(SHOWN) { li { (words(&it.to_string())) } } }
            }
            @for remark in remarks.iter().take(SHOWN) { p.quiet { (remark) } }
            @if hidden > 0 { p { a href=(site.branch_address(row)) { "and " (hidden) " more" } } }
        }
    } }
}

/// One spec, as the rows change it.
#[derive(Default)]
struct Spec<'a> {
    /// By position: each row, and what it does.
    rows: BTreeMap<usize, (&'a BranchReview, BTreeSet<String>)>,
    overlapping: BTreeSet<usize>,
    requirements: BTreeSet<&'a str>,
}

pub fn specs(site: &Site) -> Markup {
    let mut specs = BTreeMap::<&str, Spec>::new();
    for &row in &site.rows {
        for op in row.ops.iter().filter(|op| op.dirty || !row.landed) {
            let rows = &mut specs.entry(&op.node).or_default().rows;
            rows.entry(row.row).or_insert((row, BTreeSet::new())).1.insert(op.op.to_string());
        }
        for overlap in &row.overlaps {
            for node in &overlap.specs {
                let spec = specs.entry(node).or_default();
                spec.overlapping.extend([row.row, overlap.row]);
                let its = overlap.requirements.iter().filter(|it| it.spec == *node);
                spec.requirements.extend(its.map(|it| &*it.name));
            }
        }
    }
    let mut specs = Vec::from_iter(specs);
    specs.sort_by_key(|(_, spec)| std::cmp::Reverse(spec.overlapping.len()));
    let row = |(node, spec): &(&str, Spec)| {
        html! { li.overlap[!spec.overlapping.is_empty()] id={ "spec-" (key(node)) } {
            div.line {
                strong { (words(node)) }
                @if !spec.overlapping.is_empty() { span.badge.bad { (count(spec.overlapping.len(), "worktree")) " overlap" } }
            }
            p { @for (n, (row, ops)) in spec.rows.values().enumerate() {
                @if n > 0 { ", " }
                (site.branch(row)) span.quiet { " " (some_of(&Vec::from_iter(ops), usize::MAX)) }
            } }
            @if !spec.requirements.is_empty() {
                (site.text(&format!("More than one touches: {}", some_of(&Vec::from_iter(&spec.requirements), usize::MAX))))
            }
        } }
    };
    panel("specs", html! { "Specs" }, listed(specs.iter().map(row), "No branch changes a spec."))
}
