//! The text of a file's change, with findings at their lines.

use git_workit::{DiffLine, FileChange, PlacedFinding};
use maud::{Markup, html};

use super::{Site, badge, escape, lines, words};
use crate::render::page;
use crate::render::review::{op, whereabouts};

fn finding(site: &Site, PlacedFinding { finding, line, .. }: &PlacedFinding) -> Markup {
    html! { div.finding {
        div.line {
            span.badge.bad { "finding" } code { (finding.id.short()) }
            span.quiet { (escape(&finding.actor.to_string())) }
            @if let (Some(then), None) = (finding.line, line) { span.quiet { "on line " (then) ", which has changed since" } }
            (site.time(finding.at))
        }
        p { (lines(&finding.text)) }
    } }
}

fn rows(site: &Site, lines: &[DiffLine], findings: &[&PlacedFinding]) -> Markup {
    html! { @for line in lines {
        div.added[line.old.is_none()].removed[line.new.is_none()] {
            span.number { @if let Some(number) = line.new.or(line.old) { (number) } }
            (line.sign()) (page::escape(&line.text))
        }
        @for it in findings.iter().filter(|it| it.line.is_some() && it.line == line.new) { (finding(site, it)) }
    } }
}

fn code(path: &str, content: Markup) -> Markup {
    html! { div.diff tabindex="0" role="group" aria-label=(escape(path)) { div { (content) } } }
}

/// A finding that no hunk shows, with the lines around it.
pub fn apart(site: &Site, it: &PlacedFinding) -> Markup {
    let path = it.finding.file.as_deref().unwrap_or_default();
    let excerpt = html! { div.hunk { "Around a finding" } (rows(site, &it.excerpt, &[it])) };
    if it.excerpt.is_empty() { finding(site, it) } else { code(path, excerpt) }
}

pub fn file(site: &Site, file: &FileChange, flags: Markup, findings: &[&PlacedFinding]) -> Markup {
    let hunks = file.diff.as_ref().map_or(&[][..], |diff| &diff.hunks);
    let all = || hunks.iter().flat_map(|hunk| &hunk.lines);
    let is_shown = |it: &PlacedFinding| it.line.is_some() && all().any(|line| line.new == it.line);
    let notice = match &file.diff {
        Some(diff) => diff.notice.as_deref(),
        None => Some("Not shown: the files above have filled the page."),
    };
    let (path, key) = (file.path.to_string(), xxhash_rust::xxh3::xxh3_64(file.path.as_bytes()));
    html! { details.file.panel id=[site.is_served().then(|| format!("file-{key}"))] open {
        summary {
            (badge(op(file.status))) " "
            code { @if let Some(from) = &file.from { (words(&from.to_string())) " → " } (words(&path)) }
            " " (flags)
        }
        @for it in findings.iter().filter(|it| !is_shown(it)) { (apart(site, it)) }
        @if !hunks.is_empty() {
            (code(&path, html! { @for hunk in hunks {
                div.hunk { (escape(&whereabouts(hunk))) }
                (rows(site, &hunk.lines, findings))
            } }))
        }
        @if let Some(notice) = notice { p.none { (escape(notice)) } }
    } }
}
