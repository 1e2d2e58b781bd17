//! The text of a file's change, with findings at their lines.

use std::collections::HashMap;

use git_workit::{DiffLine, FileChange, Hunk, PlacedFinding};
use maud::{Markup, html};

use super::{Site, badge, escape, key, words};
use crate::board::lists;
use crate::render::page;
use crate::render::review::{op, whereabouts};

/// The endings of files whose lines are paragraphs.
const PROSE: [&str; 6] = [".md", ".mdx", ".markdown", ".txt", ".rst", ".adoc"];

/// An id for each line, which stays the same while lines are added and removed around it.
pub fn line_ids(path: &str, hunk: &Hunk) -> impl Iterator<Item = String> {
    let (mut old, mut above, mut twins) = (0, None, HashMap::new());
    hunk.lines.iter().map(move |line| {
        let text = String::from_iter(line.text.chars().take(200));
        old = line.old.unwrap_or(old);
        // An added line has no number that lasts, and may have many equals.
        let before = above.replace(text.clone()).filter(|_| line.old.is_none() && text.len() < 20);
        let name = format!("{path} {old} {} {text} {before:?}", line.old.is_some());
        let count = twins.entry(name.clone()).and_modify(|it| *it += 1).or_insert(0);
        format!("line-{}", key(format!("{name} {count}")))
    })
}

fn finding(site: &Site, PlacedFinding { task, finding, line, .. }: &PlacedFinding) -> Markup {
    html! { div.finding id=[site.id("finding", finding.id)] {
        div.line {
            span.badge.bad { "finding" } code { (finding.id.short()) }
            span.quiet { (escape(&finding.actor.to_string())) }
            @if let (Some(then), None) = (finding.line, line) {
                span.quiet { "on line " (then) @if finding.line_reach.is_some() { ", at or near which the text" } @else { ", which" } " has changed since"
                    @if !site.is_served() && finding.line_digest.is_some() { ", or is not committed" }
                }
            }
            (site.time(finding.at))
            (site.resolve(*task, finding))
        }
        (site.text(&finding.text))
    } }
}

fn row(site: &Site, line: &DiffLine, id: Option<String>, findings: &[&PlacedFinding]) -> Markup {
    html! {
        div.code.added[line.old.is_none()].removed[line.new.is_none()] id=[&id] tabindex=[id.as_ref().map(|_| -1)] {
            span.number { @if let Some(number) = line.new.or(line.old) { (number) } }
            (line.sign()) (page::escape(&line.text))
        }
        @for it in findings.iter().filter(|it| it.line.is_some() && it.line == line.new) { (finding(site, it)) }
    }
}

fn code(path: &str, post: Option<String>, content: Markup) -> Markup {
    let is_prose = PROSE.iter().any(|it| path.ends_with(it));
    html! { div.diff.wrapped[is_prose] tabindex="0" role="group" aria-label=(escape(path)) data-lines=[post] { div { (content) } } }
}

/// A finding that no hunk shows, with the lines around it.
pub fn apart(site: &Site, it: &PlacedFinding) -> Markup {
    let lines = html! { div.hunk { "Around a finding" } @for line in &it.excerpt { (row(site, line, None, &[it])) } };
    html! { div.apart { @if it.excerpt.is_empty() { (finding(site, it)) } @else { (code(&it.file, None, lines)) } } }
}

/// `post` is what a click on one of its lines sends, if that adds a finding.
pub fn file(
    site: &Site,
    file: &FileChange,
    flags: Markup,
    findings: &[&PlacedFinding],
    post: Option<String>,
) -> Markup {
    let (path, hunks) = (file.path.to_string(), file.diff.as_ref().map_or(&[][..], |it| &it.hunks));
    let all = || hunks.iter().flat_map(|hunk| &hunk.lines);
    let is_shown = |it: &PlacedFinding| it.line.is_some() && all().any(|line| line.new == it.line);
    let (notice, is_cut) = match &file.diff {
        Some(diff) => {
            (diff.notice.as_deref().or(diff.is_cut.then_some("Long lines are cut.")), diff.is_cut)
        }
        None => (Some("Not shown: other files have filled the page."), true),
    };
    html! { details.file.panel id=[site.id("file", key(&path))] open {
        summary {
            (badge(op(file.status))) " "
            code { @if let Some(from) = &file.from { (words(&from.to_string())) " → " } (words(&path)) }
            " " (flags)
        }
        @for it in findings.iter().filter(|it| !is_shown(it)) { (apart(site, it)) }
        @if !hunks.is_empty() {
            (code(&path, post, html! { @for hunk in hunks {
                @let ids = Vec::from_iter(line_ids(&path, hunk).filter(|_| site.is_served()));
                div.hunk id=[ids.first().map(|it| format!("hunk-{it}"))] { (escape(&whereabouts(hunk))) }
                @for (n, line) in hunk.lines.iter().enumerate() { (row(site, line, ids.get(n).cloned(), findings)) }
            } }))
        }
        @if let Some(notice) = notice { p.none {
            (escape(notice)) " "
            @if is_cut && site.is_served() { a href=(site.request.and("whole", &path)) data-more { "Show all of it" } }
            @else if is_cut || notice.starts_with("Not shown") { code { "git workit " (lists::LINES.command) } " has what is committed of it." }
        } }
    } }
}
