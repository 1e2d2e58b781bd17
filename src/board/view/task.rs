//! The page of one task.

use std::collections::BTreeSet;

use git_workit::text::{clip, decode};
use git_workit::{Evidence, Finding, Lack, Shortfall, Summary, TaskDetail, TaskId, TreeRow, Unmet};
use maud::{Markup, html};

use super::overview::progress;
use super::{Site, badge, branch, cards, escape, headline, lines, pictures, prose, tone, words};
use crate::render::list::{holder, state};
use crate::render::task::{Depth, TaskView};
use crate::render::{self, finding_text, verdict};

/// How many of each list a page shows.
const MOST: usize = 100;
/// How much of the end of a check's output it shows, when it is served and in a written file.
const SERVED_OUTPUT: usize = 64 << 10;
const WRITTEN_OUTPUT: usize = 4 << 10;
/// A plan that is deeper than this is not indented further.
const DEEPEST: usize = 8;

pub fn page(site: &Site, detail: &TaskDetail, plan: &[TreeRow]) -> Markup {
    let task = &detail.task;
    let fields = TaskView { task, related: &[], now: site.now, depth: Depth::Show }.fields();
    html! { article {
        @if let Some(parent) = task.parent { p.parent { "Part of " (other(site, detail, parent)) } }
        h2.title { (words(&task.title)) }
        div.facts {
            code { (task.id.short()) } (badge(state(task))) (cards::priority(task))
            @for fact in task.planning.task_type.iter().chain(&task.branch) { span { (words(fact)) } }
            (cards::labels(site, &task.labels))
        }
        @if !task.body.is_empty() { (prose::markdown(&task.body)) }
        @if !fields.is_empty() {
            dl { @for field in &fields { @if let [name, value] = &field[..] {
                dt { (name.text) } dd class=(tone(value)) { (lines(&value.text)) }
            } } }
        }
        (in_the_way(site, detail))
        (checks(site, detail))
        (list("Findings", task.findings.iter().rev().map(|it| finding(site, it))))
        (list("Decisions", task.decisions.iter().rev().filter(|it| !it.revoked).map(|it| html! {
            li.text { p { (lines(&it.text)) } @if let Some(why) = &it.why { p.quiet { (lines(why)) } } }
        })))
        (self::plan(site, detail, plan))
        (dependencies(site, detail))
        (timeline(site, detail))
    } }
}

fn list(title: &str, rows: impl Iterator<Item = Markup>) -> Markup {
    let rows = Vec::from_iter(rows);
    html! { @if !rows.is_empty() {
        h3 { (title) @if rows.len() > MOST { " " small { (MOST) " of " (rows.len()) } } }
        ul.panel.rows { @for row in rows.iter().take(MOST) { (row) } }
    } }
}

fn other(site: &Site, detail: &TaskDetail, id: TaskId) -> Markup {
    html! { @match detail.related.get(&id) {
        Some(task) => { (site.task(task)) " " (badge(state(task))) }
        None => { code { (id.short()) } " is deleted, or not fetched yet" }
    } }
}

fn in_the_way(site: &Site, detail: &TaskDetail) -> Markup {
    let task = &detail.task;
    let unmet = task.unmet.iter().filter(|_| task.outcome.is_none());
    let (children, unmet): (Vec<_>, Vec<_>) =
        unmet.partition(|it| matches!(it, Unmet::Child { .. }));
    let children = (!children.is_empty())
        .then(|| html! { li { "Children that are not closed: " (children.len()) } });
    let unmet = unmet.into_iter().map(|unmet| {
        html! { li { @match unmet {
            Unmet::Finding { id, .. } => {
                (unmet)
                @if let Some(it) = task.findings.iter().find(|it| it.id == *id) { ": " (words(&headline(&finding_text(it), 300))) }
            }
            _ => (words(&unmet.to_string())),
        } } }
    });
    html! {
        (list("Why it cannot close", unmet.chain(children)))
        @for row in site.rows_of.get(&task.id).into_iter().flatten().take(5) {
            h3 { @if row.obstacles.is_empty() { "Branch" } @else { "Why it cannot land" } }
            div.panel {
                p.line.head { (badge(render::branch::state(row))) (site.branch(row)) }
                @if !row.obstacles.is_empty() { (branch::obstacles(&row.advice)) }
            }
        }
    }
}

fn checks(site: &Site, detail: &TaskDetail) -> Markup {
    let task = &detail.task;
    let missing = task.requirements.iter().filter(|name| task.lack(name) == Some(Lack::Missing));
    let of_the_gate = site.rows_of.get(&task.id).into_iter().flatten().flat_map(|row| &row.checks);
    let of_the_gate = of_the_gate.filter(|it| it.shortfall == Some(Shortfall::Missing));
    let missing = BTreeSet::from_iter(missing.chain(of_the_gate.map(|it| &it.name)));
    let missing = missing.into_iter().map(|name| html! { li.line { strong { (escape(name)) } span.warn { "required, not run yet" } } });
    list(
        "Checks",
        task.latest_evidence().into_iter().map(|it| check(site, detail, it)).chain(missing),
    )
}

fn check(site: &Site, detail: &TaskDetail, evidence: &Evidence) -> Markup {
    let (mark, verdict) = verdict(&detail.task, evidence);
    let most = if site.is_served() { SERVED_OUTPUT } else { WRITTEN_OUTPUT };
    let output = detail.outputs.get(&evidence.id).filter(|bytes| !bytes.is_empty());
    html! { li {
        div.line {
            strong { (escape(&evidence.name)) }
            span class=(tone(&mark)) { (mark.text) " " (words(&verdict)) }
            (site.time(evidence.at))
        }
        p.quiet { (lines(&evidence.summary)) }
        @if !evidence.command.is_empty() { code.command { (escape(&shell_words::join(&evidence.command))) } }
        @if let Some(bytes) = output {
            @let end = &bytes[bytes.len().saturating_sub(most)..];
            details open[tone(&mark) == "bad"] {
                summary { @if end.len() < bytes.len() { "The end of its output" } @else { "Output" } }
                pre.output tabindex="0" role="group" aria-label="Output" { (lines(&decode(&anstream::adapter::strip_bytes(end).into_vec()))) }
            }
        }
    } }
}

fn finding(site: &Site, finding: &Finding) -> Markup {
    html! { li {
        div.line {
            @match finding.resolution { Some(how) => span.badge.quiet { (how) }, None => span.badge.bad { "open" } }
            code { (finding.id.short()) } span.quiet { (escape(&finding.actor.to_string())) } (site.time(finding.at))
        }
        p.text { (lines(&finding_text(finding))) }
        @if let Some(why) = &finding.why { p.quiet { (lines(why)) } }
    } }
}

/// The tasks below it, or only its children where `plan` is empty.
fn plan(site: &Site, detail: &TaskDetail, plan: &[TreeRow]) -> Markup {
    let Some((top, parts)) = plan.split_first() else {
        return list(
            "Children",
            detail.task.children.iter().map(|&id| html! { li { (other(site, detail, id)) } }),
        );
    };
    let tasks = Vec::from_iter(parts.iter().map(|row| &row.task));
    html! {
        h3 { "Plan " small { (progress(top)) } }
        div.panel {
            @if let Some(picture) = pictures::dependencies(site, &tasks, top.task.id) { (picture) }
            ul.rows { @for row in parts {
                li.line style={ "--depth:" (row.depth.clamp(1, DEEPEST) - 1) } {
                    (badge(state(&row.task))) (site.task(&row.task))
                    @if let Some(holder) = holder(&row.task) { span.quiet { (escape(&holder)) } }
                    @if row.parts > 0 { (progress(row)) }
                }
            } }
        }
    }
}

fn dependencies(site: &Site, detail: &TaskDetail) -> Markup {
    let task = &detail.task;
    let near = task.needs.iter().take(MOST).chain(detail.needed_by.iter().take(MOST));
    let tasks: Vec<&Summary> =
        [&task.summary].into_iter().chain(near.filter_map(|id| detail.related.get(id))).collect();
    let rows = |how: &str, ids: &[TaskId]| {
        html! { @for &id in ids.iter().take(MOST) {
            li.line { span.quiet { (how) } span { (other(site, detail, id)) } }
        } }
    };
    html! { @if !task.needs.is_empty() || !detail.needed_by.is_empty() {
        h3 { "Dependencies" }
        div.panel {
            @if let Some(picture) = pictures::dependencies(site, &tasks, task.id) { (picture) }
            ul.rows { (rows("Needs", &task.needs)) (rows("Needed by", &detail.needed_by)) }
        }
    } }
}

fn timeline(site: &Site, TaskDetail { task, events, related, .. }: &TaskDetail) -> Markup {
    // An event names another task by its short id.
    let with_titles = |text: &str| {
        let named = related.values().filter(|it| text.len() < 200 && text.contains(&it.id.short()));
        named.fold(text.to_owned(), |text, it| {
            text.replace(&it.id.short(), &format!("“{}”", headline(&it.title, 80)))
        })
    };
    html! {
        h3 { "Timeline" @if task.event_count > events.len() as u64 { " " small { "the last " (events.len()) " of " (task.event_count) } } }
        ul.panel.rows { @for event in events.iter().rev() {
            li id=[site.is_served().then(|| format!("event-{}", event.id))] {
                div.line { strong { (escape(&render::in_words(&event.kind))) } span.quiet { (escape(&event.actor.to_string())) } (site.time(event.at)) }
                p.text[event.kind == "note"] { (lines(&with_titles(&clip(&event.description, 4000)))) }
            }
        } }
    }
}
